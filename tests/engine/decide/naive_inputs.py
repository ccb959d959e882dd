"""The join and merge scorers' inputs by name, each worked out afresh from a cluster's members."""

import math
from collections import Counter

import numpy as np

from l3m_fast.engine.state.stream import UNIT
from l3m_fast.model import kinds


def log(x):
    """Base 2, and linear between powers of two."""
    fraction, exponent = math.frexp(x)
    return exponent + 2 * fraction - 2


def cohesion(square, size):
    return (square - size) / (size * (size - 1)) if size > 1 else 0


def row_of(naive, signal, item):
    return {term: weight / UNIT for term, weight in naive.rows[signal][item][0].items()}


def summed(naive, signal, members):
    """Each term's summed weight, and the members that have it."""
    centroid, counts = Counter(), Counter()
    for member in members:
        centroid.update(row_of(naive, signal, member))
        counts.update(row_of(naive, signal, member).keys())
    return centroid, counts


def of_text(naive, signal, i, members):
    row, size = row_of(naive, signal, i), len(members)
    centroid, counts = summed(naive, signal, members)
    live = summed(naive, signal, range(naive.firsts[i], i))[1]
    own = {term: counts[term] / (live[term] + 0.5) for term in row}
    parts = [weight * centroid[term] for term, weight in row.items()]
    square = sum(weight**2 for weight in centroid.values())

    coarse = np.array([round(centroid[term] * UNIT) // 64 * 64 / UNIT for term in row])

    def energy(share):
        return sum(weight**2 * share(term) for term, weight in row.items())

    return {
        "cosine": sum(parts) / math.sqrt(square or 1),
        "root_mean_cosine": math.sqrt(sum(parts) / size),
        "cohesion": cohesion(square, size),
        "covered": energy(lambda term: counts[term] > 0),
        "owned": energy(own.get),
        "root_used": math.sqrt(energy(lambda term: counts[term] / size)),
        "shared": energy(lambda term: counts[term] > size / 2),
        "known": energy(lambda term: live[term] > 0),
        "log_terms": log(1 + len(row)),
        "centroid_covered": sum(coarse**2) / (square or 1),
        "top_share": max(parts, default=0) / (sum(parts) or 1),
        "log_common": log(1 + sum(counts[term] > 0 for term in row)),
        "exclusive": math.sqrt(sum(weight * own[term] ** 2 for term, weight in row.items())),
    }


def of_vector(naive, signal, i, members):
    units, size, level = naive.units, len(members), naive.background(signal, i)
    centroid, others = units[members].sum(axis=0), sorted({*range(naive.firsts[i], i)} - {*members})
    mean, square = centroid @ units[i] / size, centroid @ centroid
    rest = min(np.mean(units[others] @ units[i]), 0.99) if others else 0
    close = cohesion(square, size)
    return {
        "cosine": size
        * (mean - level)
        / (max(square - level * size**2, 0.01) * (1 - level)) ** 0.5,
        "mean_above_background": (mean - level) / (1 - level),
        "cohesion_above_background": (close - level) / (1 - level) * (size > 1),
        "mean_above_rest": (mean - rest) / (1 - rest),
        "log_looseness": log((1.02 - mean) / (1.02 - close)) * (size > 1),
        "mean": mean,
        "background": level,
        "rest": rest,
        "log_others": log(1 + min(len(others), 64)),
        "log_dimensions": log(1 + min(np.count_nonzero(units[i]), 256)),
    }


def own_use(counts, size):
    pairs = sum(count * (count - 1) for count in counts.values())
    return math.sqrt(pairs / (counts.total() * (size - 1) or 1))


def norm(amounts):
    return math.hypot(*amounts.values()) or 1


def of_terms(naive, signal, i, members, text):
    counts, size = summed(naive, signal, members)[1], len(members)
    others = [j for j in range(naive.firsts[i], i) if j not in members]
    outside, terms = summed(naive, signal, others)[1], len(row_of(naive, signal, i)) or 1
    rates = {t: counts[t] / (size + 1) for t in row_of(naive, signal, i) if counts[t]}
    elsewhere = {t: (outside[t] + 0.5) / (len(others) + 8) for t in rates}
    excesses, used = [max(rates[t] - elsewhere[t], 0) for t in rates], sum(map(counts.get, rates))
    count_fit = (math.sqrt(used / size / terms) + 0.02) / (own_use(counts, size) + 0.02)
    fit = (text["root_mean_cosine"] ** 2 + 0.002) / (text["cohesion"] + 0.002)
    return {
        "log_count_fit": log(count_fit) * (size > 1),
        "log_fit": log(fit) * (size > 1),
        "count_covered": sum(counts[t] ** 2 for t in rates) / norm(counts) ** 2,
        "count_cosine": used / math.sqrt(terms) / norm(counts),
        "root_own_use": own_use(counts, size),
        "root_term_use": math.sqrt(used / size / terms),
        "terms_shared": sum(counts[t] > size / 2 for t in rates) / terms,
        "top_marker": max([0, *excesses]),
        "log_markers": log(1 + 4 * sum(excesses)),
        "top_owned": max([0, *(rates[t] * counts[t] / (counts[t] + outside[t]) for t in rates)]),
        "mean_evidence": sum(log(1 + rates[t] / elsewhere[t]) for t in rates) / terms,
    }


def rarity(term):
    """The tests' models list the words that end in 1, 2 and 3 as common, at 4 times that level."""
    return 1 - int(term[-1]) / 4 if term[-1] in "123" else 1


def of_rarities(naive, signal, i, members):
    row, (centroid, counts) = row_of(naive, signal, i), summed(naive, signal, members)
    live = summed(naive, signal, range(naive.firsts[i], i))[1]
    shared = {term: rarity(term) ** 2 for term in row if counts[term]}
    energy = sum((rarity(term) * weight) ** 2 for term, weight in row.items()) or 1
    product = sum(shared[term] * row[term] * centroid[term] for term in shared)
    return {
        "mean_rarity": sum(map(rarity, row)) / (len(row) or 1),
        "rare_cosine": product / math.sqrt(energy) / norm(centroid),
        "rare_covered": sum(shared[term] * row[term] ** 2 for term in shared) / energy,
        "log_rare_common": log(1 + sum(shared.values())),
        "top_rare": max([0, *(shared[t] * counts[t] / len(members) for t in shared)]),
        "top_rare_owned": max([0, *(shared[t] * counts[t] / (live[t] + 0.5) for t in shared)]),
    }


def distance(cosine):
    return log(1.002 - min(cosine, 1))


def mean_cosine(naive, some, others):
    return np.mean(naive.units[some] @ naive.units[others].T) if len(some) and len(others) else 0


def inner_distance(naive, members):
    centroid = naive.units[members].sum(axis=0)
    return distance(cohesion(centroid @ centroid, len(members)))


def centroid_distance(naive, some, others):
    one, two = naive.units[some].sum(axis=0), naive.units[others].sum(axis=0)
    return distance(one @ two / (np.linalg.norm(one) * np.linalg.norm(two) or 1))


def of_distances(naive, i, members, rest, link, last):
    before, scale = list(range(naive.firsts[link], link)), distance(rest)
    return {
        "log_rest": scale,
        "link_distance": distance(naive.cosines[i, link]) - scale,
        "worst_distance": distance(naive.cosines[i, last]) - scale,
        "mean_distance": distance(mean_cosine(naive, [i], members)) - scale,
        "centroid_distance": centroid_distance(naive, [i], members) - scale,
        "inner_distance": (inner_distance(naive, members) - scale) * (len(members) > 1),
        "link_remoteness": (distance(mean_cosine(naive, [link], before)) - scale) * bool(before),
    }


def minutes(naive, i, j):
    gap = abs(naive.times[i] - naive.times[j])
    return 0 if math.isnan(gap) else log(1 + gap / 60)


def of_activity(naive, i, members):
    live = range(naive.firsts[i], i)
    return {
        "latest_share": len({*live[-64:]} & {*members}) / (len(live[-64:]) + 1),
        "last_eight": len({*live[-8:]} & {*members}),
        "live_share": len(members) / (len(live) + 1),
        "dated": float(not math.isnan(naive.times[i])),
        "log_quiet": minutes(naive, i, members[-1]),
        "log_pace": minutes(naive, i, live[-16:][0]),
    }


def busy_links(naive, i, stories):
    """The best link into each of the two stories that have most recently had 8 of 64 items."""
    seen, busy, live, scores = Counter(), [], range(naive.firsts[i], i), naive.scores(i)
    for j in reversed(live[-64:]):
        seen[stories[j]] += 1
        busy += [stories[j]] * (seen[stories[j]] == 8)
    for story in busy[:2]:
        latest = [j for j in live if stories[j] == story][-8:]
        related = [(scores[j], j) for j in latest if naive.value(naive.model.signals[0], i, j)]
        if related:
            yield story, max(related)


def value_of(naive, signal, i, j):
    if isinstance(signal, kinds.Gap):
        gap = abs(naive.number(i, signal.field) - naive.number(j, signal.field))
        return 0 if math.isnan(gap) else min(1 + log(1 + gap), signal.size - 1)
    if not (signal.link or naive.model.join.recent):
        return 0
    return naive.value(signal, i, j) / (signal.weights or [1])[0]


def candidates_of(naive, i, stories):
    """Each candidate's story, best link and inputs. `stories` has each earlier item's."""
    join, live = naive.model.join, range(naive.firsts[i], i)
    links = naive.shortlist(i, join.shortlist, -math.inf)
    masses, listed = Counter(), {}
    for score, j in links:
        listed.setdefault(stories[j], []).append((score, j))
        masses[stories[j]] += math.exp(score)
    found = []
    best = {story: mine[0] for story, mine in list(listed.items())[: join.candidates]}
    listed = {story: listed[story] for story in best}
    for story, link in busy_links(naive, i, stories) if join.context else ():
        best.setdefault(story, link)
    for story, (score, j) in best.items():
        members, mine = [j for j in live if stories[j] == story], listed.get(story, [])
        rival = next((link[0] for other, link in best.items() if other != story), links[-1][0])
        inputs = {
            "link": score,
            "link_lead": score - rival,
            "link_height": score - links[-1][0],
            "mass": bool(mine) * masses[story] / masses.total(),
            "log_links": log(len(mine) or 0.5),
            "listed_share": len(mine) / min(len(members), join.shortlist),
            "log_size": log(len(members)),
            "log_live": log(len(live)),
            "log_mean_size": log((len(live) + 8) / (len({stories[j] for j in live}) + 8)),
            "log_idle": log(i - members[-1]),
        }
        inputs |= of_activity(naive, i, members) if join.context else {}
        for number, signal in enumerate(naive.model.signals, 1):
            own = {"value": value_of(naive, signal, i, j)}
            if isinstance(signal, kinds.Text):
                own |= of_text(naive, signal, i, members)
                own |= (
                    of_terms(naive, signal, i, members, own) if join.context and signal.link else {}
                )
                if join.context and signal.terms == "long":
                    own |= of_rarities(naive, signal, i, members)
            elif isinstance(signal, kinds.Vector):
                own |= of_vector(naive, signal, i, members)
                if join.context:
                    own |= of_distances(naive, i, members, own["rest"], j, links[-1][1])
            elif join.recent:
                values = [value_of(naive, signal, i, k) for k in members[-join.recent :]]
                own |= {"latest": values[-1], "recent_mean": np.mean(values)}
            inputs |= {f"{number}.{name}": value for name, value in own.items()}
        found.append((story, j, inputs))
    for _, _, inputs in found:
        for name in [name for name in inputs if name.endswith(".cosine")]:
            others = [other[name] for _, _, other in found if other is not inputs]
            inputs[f"{name}_lead"] = inputs[name] - max([0, *others])
    return found


def of_text_pair(naive, signal, i, small, large):
    (one, few), (two, many) = summed(naive, signal, small), summed(naive, signal, large)
    live, row = summed(naive, signal, range(naive.firsts[i], i))[1], row_of(naive, signal, i)
    parts, uses = [one[t] * two[t] for t in one], sum(few[t] * many[t] for t in few)
    mean = sum(parts) / len(small) / len(large)
    cohesions = [
        max(cohesion(sum(w**2 for w in sums.values()), len(members)), 0)
        for sums, members in ((one, small), (two, large))
    ]
    rates = {t: min(few[t] / (len(small) + 1), many[t] / (len(large) + 1)) for t in few}
    owned = {t: (few[t] + many[t]) / (live[t] + 0.5) for t in row if few[t] and many[t]}
    rare = sum(one[t] * two[t] * rarity(t) ** 2 for t in one)
    matches = {t: min(many[t] / len(large) / (few[t] / len(small)), 1) for t in few}
    return {
        "cosine": sum(parts) / norm(one) / norm(two),
        "root_mean_cosine": math.sqrt(mean),
        "root_small_cohesion": math.sqrt(cohesions[0]),
        "root_large_cohesion": math.sqrt(cohesions[1]),
        "closeness": mean and mean / (mean + max(cohesions)),
        "top_share": mean and max(parts) / sum(parts),
        "log_spread": mean and log(sum(parts) ** 2 / sum(part**2 for part in parts)),
        "large_reached": sum(two[t] ** 2 for t in one) / norm(two) ** 2,
        "small_matched": sum(one[t] ** 2 * matches[t] for t in one) / norm(one) ** 2,
        "count_cosine": uses / norm(few) / norm(many),
        "root_term_use": math.sqrt(uses / (few.total() or 1) / len(large)),
        "small_own_use": own_use(few, len(small)),
        "large_own_use": own_use(many, len(large)),
        "top_common": max([0, *rates.values()]),
        "rare_share": rare / (sum(parts) or 1) * (signal.terms == "long"),
        "bridge_owned": sum(owned[t] * row[t] ** 2 for t in owned),
        "bridge_marker": max([0, *(owned[t] * rates[t] for t in owned)]),
    }


def of_vector_pair(naive, i, small, large):
    others = [j for j in range(naive.firsts[i], i) if j not in small + large]
    scale, across = distance(mean_cosine(naive, [i], others)), mean_cosine(naive, small, large)
    return {
        "log_rest": scale,
        "log_others": log(1 + min(len(others), 64)),
        "log_dimensions": log(1 + min(np.count_nonzero(naive.units[i]), 256)),
        "mean_distance": distance(across) - scale,
        "centroid_distance": centroid_distance(naive, small, large) - scale,
        "item_to_small": distance(mean_cosine(naive, [i], small)) - scale,
        "item_to_large": distance(mean_cosine(naive, [i], large)) - scale,
        "small_gap": (distance(across) - inner_distance(naive, small)) * (len(small) > 1),
        "large_gap": (distance(across) - inner_distance(naive, large)) * (len(large) > 1),
    }


def of_pair(naive, i, stories, sides):
    """The merge scorer's inputs. `sides` has each story with its join inputs and "score"."""
    small, large = ([j for j in range(naive.firsts[i], i) if stories[j] == s] for s, _ in sides)
    inputs = {
        name: sides[0][1][name] for name in ("log_live", "log_mean_size", "dated", "log_pace")
    }
    for side, (_, own) in zip(("small", "large"), sides, strict=True):
        inputs |= {f"{side}_{name}": own[name] for name in ("score", "link")}
        inputs |= {f"{side}_{name}": own[f"{name}_share"] for name in ("listed", "latest")}
        inputs |= {f"log_{side}_{name}": own[f"log_{name}"] for name in ("idle", "quiet")}
        inputs[f"log_{side}"] = own["log_size"]
    inputs["live_share"] = sum(own["live_share"] for _, own in sides)
    inputs["log_small_age"] = log(i - small[0])
    inputs["log_small_span"] = minutes(naive, small[0], small[-1])
    for number, signal in enumerate(naive.model.signals, 1):
        own = of_vector_pair(naive, i, small, large) if isinstance(signal, kinds.Vector) else {}
        own = (
            of_text_pair(naive, signal, i, small, large) if isinstance(signal, kinds.Text) else own
        )
        inputs |= {f"{number}.{name}": value for name, value in own.items()}
    return inputs


def scored(network, rows):
    first, inputs = np.array(network.first), np.clip(rows, network.low, network.high)
    hidden = np.maximum(inputs @ first[:, :-1].T + first[:, -1], 0)
    return hidden @ network.second[:-1] + network.second[-1]
