"""The one scoring function: s(i, j) = w . phi(i, j), for one item i and a list of earlier ones.

A signal gives each pair a value and a place. It adds the value times its weight at that place:
one weight for a plain signal, a cell of a table, or a point on a piecewise-linear curve.
"""

import math

import numpy as np

from l3m_fast.engine.plan import (
    CURVE,
    GAP,
    GIVEN,
    LATEST,
    NUMBER,
    OVERLAP,
    POSITION,
    PRESENT,
    SAME,
    TABLE,
    TEXT_COSINE,
    VECTOR_COSINE,
    Plan,
    Signal,
)
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.instructions import prefetch
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.state.block import Focus, Pairs, Scratch
from l3m_fast.engine.state.stream import UNIT, Stream, Terms
from l3m_fast.engine.vectors.vectors import background, cosines


@kernel
def refocus(plan: Plan, work: Scratch) -> None:
    """Forget which rows are in focus. Call it before scoring if items may have moved in memory."""
    work.focus.resize(len(plan.channels))
    for channel in range(len(plan.channels)):
        work.focus[channel].owner = 0


@kernel
def focus_on(focus: Focus, stream: Stream, text: Terms, item: int) -> None:
    """Spread an item's row out by term, so that one pass over any other row multiplies the two."""
    if focus.owner == stream.items.address(item):
        return
    focus.owner = stream.items.address(item)
    for at in range(len(focus.terms)):
        focus.where[int(focus.terms[at])] = np.int32(0)
    if len(focus.where) < len(text.vocabulary):
        focus.where.resize(len(text.vocabulary))
    start = start_of(text.ends, item)
    size = text.ends[item] - start
    focus.terms.stretch(size)
    focus.weights.stretch(size + 1)
    focus.weights[0] = np.int32(0)
    for at in range(size):
        term = focus.terms[at] = text.terms[start + at]
        focus.weights[at + 1] = np.int32(text.weights[start + at])
        focus.where[int(term)] = np.int32(at + 1)


@kernel
def text_cosine(product: int) -> float:
    """The cosine for a product of rows. It is capped at 1, since weights are rounded up."""
    return product * (1 / UNIT**2) if product < UNIT**2 else 1.0


@kernel
def _text(signal: Signal, stream: Stream, work: Scratch, i: int, out: int) -> None:
    """TEXT_COSINE multiplies two rows. OVERLAP sums i's unscaled weights of the shared terms."""
    pairs, text, focus = work.pairs, stream.texts[signal.left], work.focus[signal.left]
    focus_on(focus, stream, text, i)
    overlap, scale = signal.kind == OVERLAP, float(text.lengths[i]) / UNIT
    for pair in range(len(pairs.items)):
        start = start_of(text.ends, pairs.items[pair])
        prefetch(text.terms.address(start))
        prefetch(text.weights.address(start))
    for pair in range(len(pairs.items)):
        j, total = pairs.items[pair], 0
        for at in range(start_of(text.ends, j), text.ends[j]):
            mine = int(focus.weights[int(focus.where[int(text.terms[at])])])
            total += mine if overlap else mine * int(text.weights[at])
        pairs.values[out + pair] = total * scale if overlap else text_cosine(total)


@kernel
def _numbers(plan: Plan, signal: Signal, stream: Stream, pairs: Pairs, i: int, out: int) -> None:
    """GAP is a curve over |x_i - x_j|, and CURVE one over a single item's number.

    A curve's place 0 is for a missing number, and place 1 + k for 2**k - 1. A TABLE's place comes
    from the two items' codes. NUMBER is one item's number, GIVEN is read from the caller's array,
    and LATEST is 1 if no item between the two has j's value.
    """
    numbers, stride, kind = stream.numbers, plan.numbers, signal.kind
    size, values, places = len(pairs.items), pairs.values, pairs.places
    mine = numbers[i * stride + signal.left] if signal.left >= 0 else 0.0
    if signal.right < 0 or kind == GIVEN:
        for pair in range(size):
            places[out + pair] = 0
    else:
        for pair in range(size):
            places[out + pair] = numbers[pairs.items[pair] * stride + signal.right]
    if kind == GIVEN:
        start = int(mine) + signal.right
        for pair in range(size):
            values[out + pair] = stream.given[start + pairs.items[pair] * signal.right_count]
    elif kind == NUMBER:
        for pair in range(size):
            values[out + pair] = mine + places[out + pair]
    elif kind == LATEST:
        position = numbers[i * stride + POSITION]
        for pair in range(size):
            values[out + pair] = places[out + pair] >= position
    elif kind == TABLE:
        for pair in range(size):
            values[out + pair] = 1
            places[out + pair] += mine * signal.right_count
    else:
        last = signal.right_count - 1.0
        for pair in range(size):
            gap = abs(mine - places[out + pair])
            place = 1 + octaves(1 + gap)
            values[out + pair] = 1
            places[out + pair] = 0 if gap != gap else place if place < last else last


@kernel
def _values(plan: Plan, signal: Signal, stream: Stream, pairs: Pairs, i: int, out: int) -> None:
    """SAME is 1 if the two share a value, and PRESENT if one item has any."""
    values, stride, size = stream.values, len(plan.columns), len(pairs.items)
    if signal.kind == PRESENT:
        column = signal.left if signal.left >= 0 else signal.right
        for pair in range(size):
            item = i if signal.left >= 0 else pairs.items[pair]
            pairs.values[out + pair] = values[item * stride + column] != 0
        return
    for pair in range(size):
        pairs.values[out + pair] = 0
    for left in range(signal.left, signal.left + signal.left_count):
        mine = values[i * stride + left]
        for right in range(signal.right, signal.right + (signal.right_count if mine else 0)):
            for pair in range(size):
                same = values[pairs.items[pair] * stride + right] == mine
                pairs.values[out + pair] = 1 if same else pairs.values[out + pair]


@kernel
def measure(plan: Plan, stream: Stream, work: Scratch, i: int, count: int) -> None:
    """The values and places of the first `count` signals, for the links to `work.pairs.items`."""
    pairs = work.pairs
    size, values = len(pairs.items), pairs.values
    values.stretch(count * size)
    pairs.places.stretch(count * size)
    for index in range(count):
        signal, out = plan.signals[index], index * size
        kind = signal.kind
        if index == plan.lead and len(pairs.known):
            for pair in range(size):
                values[out + pair] = pairs.known[pair]
        elif kind == TEXT_COSINE and index >= plan.linked and not plan.recent:
            for pair in range(size):  # the centroids say all that these would, at less cost
                values[out + pair] = 0
        elif kind <= OVERLAP:
            _text(signal, stream, work, i, out)
        elif kind == VECTOR_COSINE:
            cosines(stream.dense, plan.width, i, pairs.items, values, out)
        elif kind == SAME or kind == PRESENT:  # noqa: SIM109
            _values(plan, signal, stream, pairs, i, out)
        else:
            _numbers(plan, signal, stream, pairs, i, out)
        if kind == VECTOR_COSINE and plan.background:
            level = background(plan, stream, i)
            for pair in range(size):
                values[out + pair] = (values[out + pair] - level) / (1 - level)
        for gate in range(len(signal.when)):
            for pair in range(size):
                values[out + pair] *= values[signal.when[gate] * size + pair]
        for gate in range(len(signal.unless)):
            for pair in range(size):
                values[out + pair] *= 1 - values[signal.unless[gate] * size + pair]
    pairs.known.stretch(0)


@kernel
def is_placed(signal: Signal) -> bool:
    """Whether a signal has several weights, among which a pair's place chooses."""
    return signal.kind == GAP or signal.kind == CURVE or signal.kind == TABLE


@kernel
def weight_at(plan: Plan, signal: Signal, place: float) -> float:
    """Interpolate between two weights. At the last place, the next is read but multiplied by 0."""
    knot = int(place)
    below = plan.weights[signal.offset + knot]
    return below + (place - knot) * (plan.weights[signal.offset + knot + 1] - below)


@kernel
def score(plan: Plan, stream: Stream, work: Scratch, i: int) -> None:
    """Score the links to `work.pairs.items`. A link from or to a blank item scores -inf."""
    measure(plan, stream, work, i, plan.linked)
    pairs = work.pairs
    size, scores, values = len(pairs.items), pairs.scores, pairs.values
    scores.stretch(size)
    constant = -math.inf if stream.blank[i] else plan.weights[0]
    for pair in range(size):
        scores[pair] = -math.inf if stream.blank[pairs.items[pair]] else constant
    for pair in range(size if stream.retired else 0):  # an edit's earlier version has no links
        if 0 < stream.items[pairs.items[pair]].until <= stream.numbers[i * plan.numbers + POSITION]:
            scores[pair] = -math.inf
    for index in range(plan.linked):
        signal, out = plan.signals[index], index * size
        if signal.size and is_placed(signal) and signal.right < 0 and size:
            weight = weight_at(plan, signal, pairs.places[out])  # of item i alone
            for pair in range(size):
                scores[pair] += values[out + pair] * weight
        elif signal.size and signal.kind == TABLE:
            for pair in range(size):
                weight = plan.weights[signal.offset + int(pairs.places[out + pair])]
                scores[pair] += values[out + pair] * weight
        elif signal.size and is_placed(signal):
            for pair in range(size):
                scores[pair] += values[out + pair] * weight_at(
                    plan, signal, pairs.places[out + pair]
                )
        elif signal.size:
            weight = plan.weights[signal.offset]
            for pair in range(size):
                scores[pair] += values[out + pair] * weight
