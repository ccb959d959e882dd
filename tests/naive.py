"""A slow, obvious twin of the clusterer, for one stream."""

import math
import re
import statistics
from collections import Counter

import numpy as np

from l3m_fast.engine.state.stream import UNIT
from l3m_fast.engine.text.weights import PRIOR
from l3m_fast.model import kinds
from l3m_fast.model.window import Window


def histories(items, window):
    """Each item's oldest live item, and its time."""
    count, seconds = Window.parse(window)
    firsts, times, recent, arrived, slack = [], [], [], [], min(seconds / 16, 86400)
    clock, leapt, settled, proposed, votes, first, kept = math.nan, -math.inf, -math.inf, 0, 0, 0, 0

    def oldest(start, now, stop):
        for j in range(start, stop):
            if now - arrived[j] >= seconds:
                start = j + 1
            elif arrived[j] <= now + slack:
                break
        return start

    for i, item in enumerate(items):
        kept = max(kept, i - count)
        if "time" in item:
            recent = [*recent[-8:], item["time"]]
            median = statistics.median_low(recent)
            leapt = median if len(recent) > 3 and median > clock + slack else leapt
            clock = median if len(recent) <= 3 else max(clock, median)
        if "time" in item and len(recent) >= 3:
            arrived += [clock] * (i - len(arrived))
            back = max(item["time"], settled)
            if back < leapt - slack or back < clock - 4 * slack:
                clock, leapt, first = back, -math.inf, kept
            votes += 1 if item["time"] >= proposed - slack else -1
            if votes > 100:
                settled = max(settled, min(proposed, clock))
                kept = oldest(kept, settled, i)
            if not 0 < votes <= 100:
                proposed, votes = item["time"], 1
            first = oldest(max(first, kept), clock, i)
        if len(recent) >= 3:
            arrived.append(clock)
        first = max(first, kept)
        firsts.append(first)
        times.append(item.get("time", clock))
    return firsts, times


def terms(item, bag):
    words = [w for field in bag.fields for w in re.findall(r"[^\W_]+", item.get(field, ""))]
    if bag.terms == "capitals":
        words = [w for w in words if any(c.isupper() or c.isdigit() for c in w)]
    if bag.terms == "long":
        words = [w for w in words if len(w) > 3]
    if bag.terms == "stems":
        words = [w if re.search("[0-9]", w) else w[:4] for w in words]
    if bag.terms == "chars":
        words = [f" {w} "[at : at + 4] for w in words if len(w) > 3 for at in range(len(w) - 1)]
    return [word.lower() for word in words[: bag.limit]]


def unseen(term, bag):
    long = bag.terms == "chars" or (bag.terms == "stems" and len(term) == 4)
    return 0 if long else min(max(5 - len(term), 0), 3)


def rows(items, firsts, bag):
    """Each item's whole-number TF-IDF weights, and their length before scaling."""
    bags, found = [Counter(terms(item, bag)) for item in items], []
    for i, counts in enumerate(bags):
        live = bags[firsts[i] : i]
        top = math.log(len(live) + PRIOR)
        row = {
            term: (1 + math.log(tf))
            * (top - math.log(1 + unseen(term, bag) + sum(term in other for other in live)))
            for term, tf in counts.items()
        }
        norm = math.hypot(*row.values())
        found.append(({t: int(w * UNIT / norm + 0.999999) for t, w in row.items()}, norm / top))
    return found


def curve(signal, number):
    if math.isnan(number):
        return signal.weights[0]
    return np.interp(abs(number), 2.0 ** np.arange(signal.size - 1) - 1, signal.weights[1:])


class Naive:
    def __init__(self, model, items, window=None):
        self.model, self.items = model, items
        self.firsts, self.times = histories(items, window)
        bags = [s for s in model.signals if isinstance(s, kinds.Bag)]
        self.rows = {bag: rows(items, self.firsts, bag) for bag in bags}
        if any(isinstance(s, kinds.Vector) for s in model.signals):
            vectors = np.array([item["vector"] for item in items], np.float32).astype(float)
            products = vectors @ vectors.T
            squares = np.outer(products.diagonal(), products.diagonal())
            self.cosines = np.minimum(products / np.sqrt(np.where(squares > 0, squares, 1)), 1)
            lengths = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), 1))
            self.units = np.rint(vectors * UNIT / lengths[:, None]) / UNIT
        self.blank = [self.is_blank(i) for i in range(len(items))]

    def is_blank(self, i):
        signals = self.model.signals
        if not all(isinstance(s, kinds.Bag | kinds.Vector | kinds.Gap) for s in signals):
            return False
        if any(getattr(s, "field", None) == "page" for s in signals):
            return False
        text = any(rows[i][0] for rows in self.rows.values())
        return not text and not (hasattr(self, "units") and self.units[i].any())

    def background(self, signal, i):
        live = self.units[self.firsts[i] : i]
        mean = live.sum(axis=0) @ self.units[i] / (len(live) + 1)
        return np.clip(mean, 0, 0.85) if signal.background else 0

    def part(self, i, field, pattern=None):
        text = self.items[i].get(field, "")
        if pattern:
            text = found[0] if (found := re.search(pattern, text)) else ""
        return text.strip().lower() or None

    def number(self, i, field):
        return {"position": i, "time": self.times[i]}.get(field, self.items[i].get(field, math.nan))

    def first_name(self, i, signal):
        """None if it is the whole name of someone live."""
        first, dot, _ = (self.part(i, signal.field) or "").partition(".")
        taken = any(self.part(j, signal.field) == first for j in range(self.firsts[i], i))
        return first if dot and not taken else None

    def named(self, i, signal):
        live = {self.part(j, signal.field) for j in range(self.firsts[i], i)}
        tokens = self.items[i][signal.text].lower().split()
        names = [t.strip("@") for t in tokens if t[0] == "@" or t in live]
        if signal.informal:
            earlier = range(self.firsts[i], i)
            whole = {self.first_name(j, signal): self.part(j, signal.field) for j in earlier}
            names = [n if n in live else whole.get(n, n) for n in names if n != "here"]
        return list(dict.fromkeys(n for n in names if n != self.part(i, signal.field)))[:2]

    def value(self, s, i, j):
        """What a signal adds to a link, or with no weights its value."""
        one = i if getattr(s, "of", "i") == "i" else j
        weight = s.weights[0] if s.weights else 1
        match s:
            case kinds.Text():
                mine, theirs = self.rows[s][i][0], self.rows[s][j][0]
                product = sum(w * theirs.get(t, 0) for t, w in mine.items())
                value = weight * min(product * (1 / UNIT**2), 1)
            case kinds.Overlap():
                (mine, length), theirs = self.rows[s][i], self.rows[s][j][0]
                common = sum(w for t, w in mine.items() if t in theirs)
                value = weight * common * float(np.float32(length)) / UNIT
            case kinds.Vector():
                level = self.background(s, i) if s.background else 0
                value = weight * ((self.cosines[i, j] - level) / (1 - level))
            case kinds.Gap():
                value = curve(s, self.number(i, s.field) - self.number(j, s.field))
            case kinds.Length():
                value = curve(s, len(self.items[one].get(s.field, "").split()))
            case kinds.Number():
                value = curve(s, self.number(one, s.field))
            case kinds.Since():
                mine = self.part(one, s.field)
                same = [k for k in range(self.firsts[one], one) if self.part(k, s.field) == mine]
                value = curve(s, one - same[-1] if same and mine else math.nan)
            case kinds.Same():
                mine = self.part(i, s.field, s.pattern)
                value = weight * (
                    bool(mine) and mine == self.part(j, s.other or s.field, s.pattern)
                )
            case kinds.Latest():
                later = [self.part(k, s.field) for k in range(j + 1, i)]
                value = weight * (self.part(j, s.field) not in [None, *later])
            case kinds.Matches():
                value = weight * bool(re.search(s.pattern, self.items[one].get(s.field, "")))
            case kinds.Table():
                left, right = (
                    s.values.index(v) + 1
                    if (v := self.part(k, s.field, s.pattern)) in s.values
                    else 0
                    for k in (one if s.of != "both" else i, j)
                )
                value = s.weights[left * (len(s.values) + 1) + right if s.of == "both" else left]
            case kinds.Names():
                who, other = (i, j) if s.who == "i" else (j, i)
                named = set(self.named(who, s))
                if s.whom == "same":
                    named &= set(self.named(other, s))
                elif s.whom == "other":
                    unheard = s.informal and s.who == "j" and self.first_name(i, s)
                    named &= {self.part(other, s.field), unheard}
                value = weight * bool(named)
        gates = [self.value(g, i, j) for g in s.when] + [1 - self.value(g, i, j) for g in s.unless]
        return value * math.prod(gates)

    def scores(self, i):
        """By earlier live item."""
        linked = [s for s in self.model.signals if s.link]
        return {
            j: -math.inf
            if self.blank[i] or self.blank[j]
            else sum((self.value(s, i, j) for s in linked), self.model.bias)
            for j in range(self.firsts[i], i)
        }

    def shortlist(self, i, size, floor):
        ranked = sorted(((s, j) for j, s in self.scores(i).items() if s > floor), reverse=True)
        return ranked[:size]

    def decide(self, i, clusters):
        """The link, or None, and the probability."""
        model, scores = self.model, self.scores(i)
        if model.rule == "best" or (model.rule == "mass" and model.gamma == 0):
            best = self.shortlist(i, 1, 0)
            return (best[0][1] if best else None), 1.0
        dummy, weights = 0.0, scores
        if model.rule == "mass":
            top = max([0, *scores.values()])
            dummy = math.exp(-top / model.gamma)
            weights = {j: math.exp((s - top) / model.gamma) for j, s in scores.items()}
        totals = Counter()
        for j, weight in weights.items():
            totals[clusters[j]] += weight
        total, _, link = max(
            ((totals[clusters[j]], s, j) for j, s in scores.items()), default=(0, 0, 0)
        )
        whole = dummy + sum(weights.values())
        return link if total > dummy else None, max(
            total, dummy
        ) / whole if model.rule == "mass" else 1.0

    def run(self):
        """Each item's cluster, link and probability."""
        clusters, links, probabilities = [], [], []
        for i in range(len(self.items)):
            link, probability = self.decide(i, clusters)
            clusters.append(max(clusters, default=-1) + 1 if link is None else clusters[link])
            links.append(link)
            probabilities.append(probability)
        return clusters, links, probabilities
