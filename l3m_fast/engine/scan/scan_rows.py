"""Score every link of an arrival, where none can be ruled out.

The mass, sample and sum rules need a row: an arrival's scores with all its live items, oldest
first, and then the dummy's. The other rules keep only the best links.
"""

import math

import numpy as np

from l3m_fast.engine.plan import SUM, TEXT_COSINE, VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.instructions import bits_of, float_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import exp, inverse
from l3m_fast.engine.scan.scan_text import accumulate, open_dots
from l3m_fast.engine.scan.score import refocus, score, text_cosine
from l3m_fast.engine.scan.shortlist import CHUNK, offer_range
from l3m_fast.engine.state.block import COPY, FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream

_ROOM = 1 << 20
"""Scores held at once, unless a few rows are longer."""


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
def _ordered(bits: int) -> int:
    """Map a float's bits to an integer that sorts as the float does, or back again."""
    return bits ^ bits >> 63 & 0x7FFFFFFFFFFFFFFF


@kernel
def top_of(row: Vec[float], start: int, stop: int, top: float) -> float:
    """The largest of `top` and a range of a row. Comparing integers lets the loop vectorise."""
    best = _ordered(bits_of(top))
    for at in range(start, stop):
        best = max(best, _ordered(bits_of(row[at])))
    return float(float_of(_ordered(best)))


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


@entry
def make_room(core: Core, start: int, limit: int) -> int:
    """Lay out the rows of as many of a range of arrivals as fit, and return where they end."""
    block, size, stop = core.block, 0, start
    while stop < limit and (size < _ROOM or stop - start < 16):
        arrival = block.arrivals[stop]
        arrival.scores = size
        if arrival.state <= COPY:
            stream = core.streams[arrival.stream]
            size += stream.base + arrival.item - stream.items[arrival.item].first + 1
        stop += 1
    block.scores.stretch(size)
    block.masses.stretch(size)
    return stop


@entry
def scan_rows(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill some arrivals' rows of scores and masses, each with the dummy's at its end."""
    plan, block, work = core.plan, core.block, core.scratch[thread]
    refocus(plan, work)
    kind = plan.signals[plan.lead].kind if plan.lead >= 0 else -1
    for index in range(start, stop):
        arrival = block.arrivals[index]
        if arrival.state != FRESH:
            continue
        stream, i, at = core.streams[arrival.stream], arrival.item, arrival.scores
        if kind == TEXT_COSINE:
            text_row(plan, stream, work, i, block.scores, at)
        score_row(plan, stream, work, i, block.scores, at, 0 <= kind <= VECTOR_COSINE)
        end = at + stream.base + i - stream.items[i].first + 1
        block.scores[end - 1] = plan.dummy
        if plan.rule != SUM:
            top, scale = top_of(block.scores, at, end, -math.inf), inverse(plan.gamma)
            for place in range(at, end):
                block.masses[place] = exp((block.scores[place] - top) * scale)
            arrival.mass = _total(block.masses, at, end)
