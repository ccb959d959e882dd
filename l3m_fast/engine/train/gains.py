"""What each logged join or merge would have gained, in B³ precision plus recall, summed over items.

A wrong join costs little late in a story, and a whole story at its start, because later items
follow earlier ones. So each label's items yet to come are shared out among its items so far, and
B³ is taken on the clusters that would result. If x is a label's part of a cluster, the cluster adds
Σx² / Σx to the summed precision, and x² / (the label's items) to the summed recall.
"""

import math

from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.runtime.lowering import release
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.state.block import Core

_PULL = 3.0
"""The deciding item draws as many later ones as this many earlier items do. Above 1, a story that
was joined to another is worth starting afresh."""


class Part(Struct):
    """A cluster's members with one label."""

    label: int
    count: int


class Ledger(Struct):
    totals: Vec[int]  # by label: its items
    seen: Vec[int]  # by label: its items so far
    amounts: Vec[float]  # by label; all zero between uses
    clusters: Vec[Vec[Part]]
    joins: Vec[float]  # by option: its gain over a new cluster; NaN where labels are lacking
    merges: Vec[float]  # by comparison: its gain over keeping the two apart, or NaN


@kernel
def _grown(ledger: Ledger, part: Part) -> float:
    """A part's size once it has its share of the items to come."""
    return part.count * ledger.totals[part.label] / ledger.seen[part.label]


@kernel
def _join_gain(ledger: Ledger, parts: Vec[Part], label: int) -> float:
    if label < 0 or not len(parts):
        return math.nan
    total, seen = ledger.totals[label], ledger.seen[label]
    each = (total - seen - 1) / (seen + _PULL)
    moved, mates, size, square = 1 + _PULL * each, 0.0, 0.0, 0.0
    for at in range(len(parts)):
        grown = _grown(ledger, parts[at])
        if parts[at].label == label:
            grown = mates = parts[at].count * (1 + each)
        size, square = size + grown, square + grown * grown
    precision = (square + (2 * mates + moved) * moved) / (size + moved) - square / size - moved
    return precision + 2 * mates * moved / total


@kernel
def _merge_gain(ledger: Ledger, one: Vec[Part], two: Vec[Part]) -> float:
    if not (len(one) and len(two)):
        return math.nan
    size = square = other_size = other_square = cross = recall = 0.0
    for at in range(len(one)):
        grown = ledger.amounts[one[at].label] = _grown(ledger, one[at])
        size, square = size + grown, square + grown * grown
    for at in range(len(two)):
        grown, label = _grown(ledger, two[at]), two[at].label
        other_size, other_square = other_size + grown, other_square + grown * grown
        cross += 2 * grown * ledger.amounts[label]
        recall += 2 * grown * ledger.amounts[label] / ledger.totals[label]
    for at in range(len(one)):
        ledger.amounts[one[at].label] = 0
    together = (square + other_square + cross) / (size + other_size)
    return together - square / size - other_square / other_size + recall


@kernel
def _count_in(parts: Vec[Part], label: int, count: int) -> None:
    for at in range(len(parts) - 1, -1, -1):
        if parts[at].label == label:
            parts[at].count += count
            return
    part = parts.push()
    part.label, part.count = label, count


@entry
def empty_ledger(ledger: Ledger) -> None:
    release(ledger)


@entry
def find_gains(core: Core, ledger: Ledger, labels: Ints, starts: Ints) -> None:
    """Fill an empty ledger from the decided block, whose options and comparisons were kept.

    Both arrays are by arrival. `labels` number across streams, below the count of arrivals, with -1
    for none. `starts` has the first arrival of the same stream.
    """
    block, clusters, merged = core.block, ledger.clusters, 0
    options, comparisons, merges = block.options, block.comparisons, block.merges
    ledger.totals.resize(len(labels))
    ledger.seen.resize(len(labels))
    ledger.amounts.resize(len(labels))
    clusters.resize(len(labels))
    for label in labels:
        ledger.totals[max(label, 0)] += label >= 0
    for index, label in enumerate(labels):
        start = starts[index]
        while len(ledger.joins) < len(options) and options[len(ledger.joins)].arrival == index:
            parts = clusters[start + options[len(ledger.joins)].cluster]
            ledger.joins.append(_join_gain(ledger, parts, label))
        for at in range(len(ledger.merges), len(comparisons)):
            if comparisons[at].arrival != index:
                break
            small, large = start + comparisons[at].small, start + comparisons[at].large
            ledger.merges.append(_merge_gain(ledger, clusters[small], clusters[large]))
        while merged < len(merges) and merges[merged].arrival == index:
            parts = clusters[start + merges[merged].absorbed]
            for at in range(len(parts)):
                _count_in(
                    clusters[start + merges[merged].survivor], parts[at].label, parts[at].count
                )
            merged += 1
        if label >= 0:
            _count_in(clusters[start + block.arrivals[index].cluster], label, 1)
            ledger.seen[label] += 1
