"""Find the best links through the inverted index."""

import math

import numpy as np

from l3m_fast.engine.block import FRESH, Core, Scratch
from l3m_fast.engine.jit import entry, kernel
from l3m_fast.engine.shortlist import lowest_cosine, offer_range, settle
from l3m_fast.engine.signals import refocus
from l3m_fast.engine.stream import UNIT, Terms
from l3m_fast.engine.table import start_of
from l3m_fast.engine.text import first_from

_SHORT = 192
"""A list of postings this short costs less to read than to reason about."""

_SKIPPED = 0.6
"""The share of the cut that skipped terms may account for. More leaves too much to verify."""


@kernel
def accumulate(text: Terms, work: Scratch, at: int, low: int, high: int) -> None:
    """Add the row entry `at` times each posting from `low` up to `high` into `work.dots`."""
    term, weight = int(text.terms[at]), int(text.weights[at])
    if term >= len(text.postings):
        return
    postings, dots, touched = text.postings[term], work.dots, work.touched
    start, count = first_from(text, term, low), len(touched)
    touched.stretch(count + len(postings) - start + 1)
    for index in range(start, len(postings)):
        item = postings[index].item
        if item >= high:
            break
        before = dots[int(item)]
        dots[int(item)] = np.int32(before + weight * postings[index].weight)
        touched[count] = item
        count += int(before == 0)
    touched.stretch(count)


@kernel
def clear(work: Scratch) -> None:
    for at in range(len(work.touched)):
        work.dots[int(work.touched[at])] = np.int32(0)
    work.touched.stretch(0)


@kernel
def _collect(work: Scratch, slack: float) -> None:
    """Make pending the touched items that reach the cut if unread terms add `slack`."""
    pending, touched = work.pending[0], work.touched
    pending.items.stretch(len(touched) + 1)
    needed, count = int((pending.cut - slack) * UNIT**2), 0
    for at in range(len(touched)):
        pending.items[count] = touched[at]
        count += int(work.dots[int(touched[at])] >= needed)
    pending.items.stretch(count)
    pending.bounds.stretch(count)
    for at in range(count):
        pending.bounds[at] = np.float32(work.dots[int(pending.items[at])] * (1 / UNIT**2) + slack)


@kernel
def _scan(core: Core, work: Scratch, index: int, text: Terms, low: int, high: int) -> None:
    """By Cauchy-Schwarz, terms left unread add at most their norm to any cosine.

    So the longest lists are skipped while that norm is well below the cut, and the few items that
    the other terms bring near it are scored from their rows.
    """
    arrival, pending, long = core.block.arrivals[index], work.pending[0], work.order
    long.stretch(0)
    unread = 0
    for at in range(start_of(text.ends, arrival.item), text.ends[arrival.item]):
        size = int(text.counts[at])
        if size <= _SHORT:
            accumulate(text, work, at, low, high)
            continue
        unread += size
        long.append(0)
        place = len(long) - 1
        while place and long[place - 1] >> 40 < size:
            long[place] = long[place - 1]
            place -= 1
        long[place] = size << 40 | at

    if unread > 4096 + 64 * core.plan.shortlist + 2 * len(work.touched):
        # Worth a trial run: the rarer terms' best links show how high the cut will be.
        _collect(work, 0)
        settle(core, work, index, pending, False)
        arrival.links = 0

    allowed, skipped = (_SKIPPED * pending.cut * UNIT) ** 2, 0.0
    for place in range(len(long)):
        at = long[place] & (1 << 40) - 1
        square = float(text.weights[at]) ** 2
        if skipped + square < allowed and pending.cut > 0:
            skipped += square
        else:
            accumulate(text, work, at, low, high)
    # Rounding up can lengthen a row of n terms by sqrt(n) / UNIT, far below this margin.
    _collect(work, 1.05 * math.sqrt(skipped) / UNIT)
    settle(core, work, index, pending, skipped == 0)
    clear(work)


@entry
def scan_text(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill the shortlists of some arrivals, under a model whose lead is a text cosine."""
    plan, work = core.plan, core.scratch[thread]
    refocus(plan, work)
    work.pending.resize(1)
    work.touched.stretch(0)
    for index in range(start, stop):
        arrival = core.block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        if arrival.state != FRESH or stream.blank[i]:
            continue
        low, high = stream.items[i].first - stream.base, arrival.high
        if len(work.dots) < high:
            work.dots.resize(high)
        work.pending[0].cut = lowest_cosine(core, index)
        _scan(core, work, index, stream.texts[plan.signals[plan.lead].left], low, high)
        if work.pending[0].cut <= 0:  # even an item with no term in common may reach the shortlist
            arrival.links = 0
            offer_range(core, work, index, low, high)
