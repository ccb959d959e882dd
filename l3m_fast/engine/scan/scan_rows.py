"""Score every link of an arrival, where none can be ruled out.

The mass, sample and sum rules need a row: an arrival's scores with all its live items, oldest
first, and then the dummy's. The other rules keep only the best links.
"""

import math

import numpy as np

from l3m_fast.engine.plan import SAMPLE, SUM, TEXT_COSINE, VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import exp, inverse, top_of, uniform
from l3m_fast.engine.scan.rough_rows import (
    list_reaching,
    mass_ratio,
    rough_error,
    rough_exp,
    sharpen,
)
from l3m_fast.engine.scan.scan_text import accumulate, open_dots
from l3m_fast.engine.scan.score import refocus, score, text_cosine
from l3m_fast.engine.scan.shortlist import CHUNK, offer_range
from l3m_fast.engine.scan.vector_rows import exact_cosines, rough_products
from l3m_fast.engine.state.block import COPY, FRESH, Arrival, Core, Scratch
from l3m_fast.engine.state.stream import UNIT, Stream

_ROOM = 1 << 20
"""Scores held at once, unless a few rows are longer."""

_HEAVY = 1 / 256
"""In a rough row, a link with this share of the mass is scored exactly."""


@entry
def scan_all(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill the shortlists of some arrivals by scoring their whole histories."""
    work = core.scratch[thread]
    refocus(core.plan, work)
    for index in range(start, stop):
        arrival = core.block.arrivals[index]
        if arrival.state == FRESH:
            stream = core.streams[arrival.stream]
            low = stream.items[arrival.item].first - stream.base
            offer_range(core, work, index, low, arrival.high)


@kernel
def text_row(plan: Plan, stream: Stream, work: Scratch, i: int, row: Vec[float], at: int) -> None:
    """Write item i's lead cosines with its history, through the index, from `row[at]` on."""
    text, low = stream.texts[plan.signals[plan.lead].left], stream.items[i].first - stream.base
    open_dots(work, i)
    for place in range(start_of(text.ends, i), text.ends[i]):
        accumulate(text, work, place, low, i)
    for j in range(low, i):
        row[at + j - low] = text_cosine(int(work.dots[j]))
        work.dots[j] = np.int32(0)


@kernel
def score_row(
    plan: Plan, stream: Stream, work: Scratch, i: int, row: Vec[float], at: int, known: bool
) -> None:
    """Write item i's scores from `row[at]` on; with `known`, its lead cosines are there."""
    pairs, low = work.pairs, stream.items[i].first - stream.base
    if known and plan.linked == 1 and not (plan.background or stream.retired or stream.blank[i]):
        constant, weight = plan.weights[0], plan.weights[plan.signals[0].offset]
        for j in range(low, i):  # what `score` gives when the lead is the only signal
            value = constant + row[at + j - low] * weight
            row[at + j - low] = -math.inf if stream.blank[j] else value
        return
    for start in range(low, i, CHUNK):
        size, out = i - start if i - start < CHUNK else CHUNK, at + start - low
        pairs.items.stretch(size)
        pairs.known.stretch(size if known else 0)
        for pair in range(size):
            pairs.items[pair] = start + pair
        for pair in range(len(pairs.known)):
            pairs.known[pair] = row[out + pair]
        score(plan, stream, work, i)
        for pair in range(size):
            row[out + pair] = pairs.scores[pair]


@kernel
def _total(row: Vec[float], start: int, stop: int) -> float:
    """The sum of a range, kept as four partial sums so that no addition waits for the last."""
    first = second = third = fourth = 0.0
    rest = stop - (stop - start & 3)
    for at in range(start, rest, 4):
        first, second = first + row[at], second + row[at + 1]
        third, fourth = third + row[at + 2], fourth + row[at + 3]
    for at in range(rest, stop):
        first += row[at]
    return first + second + third + fourth


@kernel
def _row_length(core: Core, arrival: Arrival) -> int:
    if arrival.state > COPY:
        return 0
    stream = core.streams[arrival.stream]
    return stream.base + arrival.item - stream.items[arrival.item].first + 1


@entry
def make_room(core: Core, start: int, limit: int) -> int:
    """Lay out the rows of as many of a range of arrivals as fit, and return where they end."""
    block, size, stop = core.block, 0, start
    while stop < limit and (size < _ROOM or stop - start < 16):
        arrival = block.arrivals[stop]
        arrival.scores = size
        size += _row_length(core, arrival)
        stop += 1
    block.scores.stretch(size)
    block.masses.stretch(size)
    return stop


@entry
def share_room(core: Core, turns: int) -> int:
    """Cut the block into equal slices, and make room for the rows of `turns` slices at a time.

    Slice k + `turns` reuses the room of slice k. Returns the length of a slice.
    """
    arrivals, longest = core.block.arrivals, 1
    for index in range(len(arrivals)):
        longest = max(longest, _row_length(core, arrivals[index]))
    size = max(_ROOM // 8 // longest // 12 * 12, 24)  # whole sixes and fours, as the products take
    for index in range(len(arrivals)):
        arrivals[index].strong = index % (turns * size)
        arrivals[index].scores = arrivals[index].strong * longest
    core.block.strong.resize(max(len(core.block.strong), min(len(arrivals), turns * size)))
    core.block.scores.stretch(min(len(arrivals), turns * size) * longest)
    core.block.masses.stretch(len(core.block.scores))
    return size


@kernel
def _draw(masses: Vec[float], start: int, stop: int, point: float) -> tuple[int, float]:
    """The place of the mass on which `point` falls, and how far that is from the mass's ends.

    The last mass is the dummy's.
    """
    while stop - start > 256:
        part = _total(masses, start, start + 256)
        if part > point:
            break
        start, point = start + 256, point - part
    while stop - start > 1 and masses[start] <= point:
        start, point = start + 1, point - masses[start]
    return start, min(point, masses[start] - point) if stop - start > 1 else point


@kernel
def weigh_row(core: Core, work: Scratch, index: int, known: bool, error: float) -> bool:
    """Fill an arrival's scores and masses; with `known`, its lead cosines are in the row.

    `error` is that of a rough row, or 0. The sample rule's link is drawn here, into `Arrival.link`.
    Returns False if the error leaves that link in doubt.
    """
    plan, arrival, items = core.plan, core.block.arrivals[index], work.pairs.items
    stream, i = core.streams[arrival.stream], arrival.item
    scores, masses, low = core.block.scores, core.block.masses, stream.items[i].first - stream.base
    start, at = arrival.scores, arrival.scores - low
    score_row(plan, stream, work, i, scores, start, known)
    scores[at + i] = plan.dummy
    if plan.rule == SUM:
        return True
    top, scale = top_of(scores, start, at + i + 1, -math.inf), inverse(plan.gamma)
    if error:
        list_reaching(scores, at, low, i, top - 2 * error, items)
        sharpen(plan, stream, work, i, scores, at)
        top = top_of(work.pairs.scores, 0, len(items), plan.dummy)
        for place in range(start, at + i):
            masses[place] = rough_exp(np.float32((scores[place] - top) * scale))
    for place in range(at + i if error else start, at + i + 1):
        masses[place] = exp((scores[place] - top) * scale)
    arrival.mass = _total(masses, start, at + i + 1)
    light = arrival.mass - masses[at + i]
    if error:
        list_reaching(masses, at, low, i, _HEAVY * arrival.mass, items)
        sharpen(plan, stream, work, i, scores, at)
        for pair in range(len(items)):
            place = at + items[pair]
            rough, masses[place] = masses[place], exp((scores[place] - top) * scale)
            arrival.mass, light = arrival.mass + (masses[place] - rough), light - rough
    if plan.rule != SAMPLE:
        return True
    point = arrival.mass * uniform(plan.seed, stream.base + i)
    place, clearance = _draw(masses, start, at + i + 1, point)
    arrival.link = place - at if place < at + i else -1
    # Errors in the light links move the point and the ends, but against each other by no more than
    # their sum: a link before the point counts with the weight 1 - u, and one after it with u.
    shrink = mass_ratio(plan, error)
    return not error or clearance * shrink > (light + 1e-9 * arrival.mass) * (1 - shrink)


@kernel
def _weigh_exactly(core: Core, work: Scratch, indexes: Vec[int]) -> None:
    exact_cosines(core, work, indexes, 0, 1)
    for at in range(len(indexes)):
        weigh_row(core, work, indexes[at], True, 0.0)
    indexes.stretch(0)


@kernel
def _list_strong(core: Core, arrival: Arrival, low: int, error: float) -> None:
    """List a rough row's strong links while it is in this thread's cache.

    Under the sum rule, a cluster with none has a sum below the dummy's score.
    """
    plan, block = core.plan, core.block
    row, bar = block.masses, arrival.mass / 32
    if plan.rule == SUM:
        row, bar = block.scores, min(plan.dummy, 0.0) - error
    list_reaching(row, arrival.scores - low, low, arrival.item, bar, block.strong[arrival.strong])


@kernel
def _weigh_roughly(core: Core, work: Scratch, indexes: Vec[int], doubtful: Vec[int]) -> None:
    block, at = core.block, 0
    while at < len(indexes):
        count, start, stride = rough_products(core, work, indexes, at)
        for member in range(count):
            index = indexes[at + member]
            stream, i = core.streams[block.arrivals[index].stream], block.arrivals[index].item
            low = stream.items[i].first - stream.base
            row, source = block.arrivals[index].scores - low, start + member * stride
            for j in range(low, i):
                block.scores[row + j] = np.float64(work.turned[source + j]) * (1 / UNIT**2)
            error = rough_error(core.plan, stream, i)
            if not weigh_row(core, work, index, True, error):
                doubtful.append(index)
            if core.plan.rule != SAMPLE:
                _list_strong(core, block.arrivals[index], low, error)
        at += count


@entry
def scan_rows(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill some arrivals' rows of scores and masses, each with the dummy's at its end."""
    plan, block, work = core.plan, core.block, core.scratch[thread]
    refocus(plan, work)
    kind = plan.signals[plan.lead].kind if plan.lead >= 0 else -1
    rough, exact = work.order, work.ends
    rough.stretch(0)
    exact.stretch(0)
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream = core.streams[arrival.stream]
        if arrival.state == FRESH and kind == VECTOR_COSINE:
            (rough if rough_error(plan, stream, arrival.item) else exact).append(index)
        elif arrival.state == FRESH:
            if kind == TEXT_COSINE:
                text_row(plan, stream, work, arrival.item, block.scores, arrival.scores)
            weigh_row(core, work, index, kind == TEXT_COSINE, 0.0)
    if kind != VECTOR_COSINE:
        return
    _weigh_exactly(core, work, exact)
    _weigh_roughly(core, work, rough, exact)
    _weigh_exactly(core, work, exact)
