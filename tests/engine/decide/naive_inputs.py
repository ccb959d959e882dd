"""The join scorer's inputs by name, each worked out afresh from a cluster's members."""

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
    for story, mine in list(listed.items())[: join.candidates]:
        members, (score, j) = [j for j in live if stories[j] == story], mine[0]
        rival = next((s for s, other in links if stories[other] != story), links[-1][0])
        inputs = {
            "link": score,
            "link_lead": score - rival,
            "link_height": score - links[-1][0],
            "mass": masses[story] / masses.total(),
            "log_links": log(len(mine)),
            "listed_share": len(mine) / min(len(members), join.shortlist),
            "log_size": log(len(members)),
            "log_live": log(len(live)),
            "log_mean_size": log((len(live) + 8) / (len({stories[j] for j in live}) + 8)),
            "log_idle": log(i - members[-1]),
        }
        for number, signal in enumerate(naive.model.signals, 1):
            own = {"value": value_of(naive, signal, i, j)}
            if isinstance(signal, kinds.Text):
                own |= of_text(naive, signal, i, members)
            elif isinstance(signal, kinds.Vector):
                own |= of_vector(naive, signal, i, members)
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


def scored(network, rows):
    first, inputs = np.array(network.first), np.clip(rows, network.low, network.high)
    hidden = np.maximum(inputs @ first[:, :-1].T + first[:, -1], 0)
    return hidden @ network.second[:-1] + network.second[-1]
