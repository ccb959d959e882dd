"""What each logged option would have gained over a new cluster, in B³ precision plus recall.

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
was merged into another is worth starting afresh."""


class Part(Struct):
    """A cluster's members with one label."""

    label: int
    count: int
    after: int  # the cluster's next part + 1


class Tally(Struct):
    """A cluster. Parts whose label has no item to come are dropped, and only summed here."""

    first: int  # part + 1
    size: float
    square: float


class Ledger(Struct):
    totals: Vec[int]  # by label
    seen: Vec[int]
    tallies: Vec[Tally]
    parts: Vec[Part]
    gains: Vec[float]  # by option; NaN where the item, or all of the cluster, has no label


@kernel
def _gain(ledger: Ledger, tally: Tally, label: int) -> float:
    total, seen = ledger.totals[label], ledger.seen[label]
    each = (total - seen - 1) / (seen + _PULL)
    moved, mates, size, square = 1 + _PULL * each, 0.0, tally.size, tally.square
    at = tally.first
    while at:
        part = ledger.parts[at - 1]
        grown = part.count * ledger.totals[part.label] / ledger.seen[part.label]
        if part.label == label:
            grown = mates = part.count * (1 + each)
        size, square, at = size + grown, square + grown * grown, part.after
    if not size:
        return math.nan
    precision = (square + (2 * mates + moved) * moved) / (size + moved) - square / size - moved
    return precision + 2 * mates * moved / total


@kernel
def _count_in(ledger: Ledger, tally: Tally, label: int) -> None:
    at, tally.first, found = tally.first, 0, False
    while at:
        part = ledger.parts[at - 1]
        after = part.after
        found |= part.label == label
        part.count += part.label == label
        if ledger.seen[part.label] == ledger.totals[part.label]:
            tally.size += part.count
            tally.square += part.count * part.count
        else:
            part.after, tally.first = tally.first, at
        at = after
    if not found:
        part = ledger.parts.push()
        part.label, part.count, part.after = label, 1, tally.first
        tally.first = len(ledger.parts)
    ledger.seen[label] += 1


@entry
def empty_ledger(ledger: Ledger) -> None:
    release(ledger)


@entry
def find_gains(core: Core, ledger: Ledger, labels: Ints, clusters: Ints, named: Ints) -> None:
    """Fill an empty ledger from the decided block, whose options were kept.

    `labels` and `clusters` are by arrival and `named` by option. All number across streams, below
    the count of arrivals, and a label is -1 for none.
    """
    options, option = core.block.options, 0
    ledger.totals.resize(len(labels))
    ledger.seen.resize(len(labels))
    ledger.tallies.resize(len(labels))
    for label in labels:
        ledger.totals[max(label, 0)] += label >= 0
    for index, label in enumerate(labels):
        while option < len(options) and options[option].arrival == index:
            tally = ledger.tallies[named[option]]
            ledger.gains.append(_gain(ledger, tally, label) if label >= 0 else math.nan)
            option += 1
        if label >= 0:
            _count_in(ledger, ledger.tallies[clusters[index]], label)
