"""Find an arrival's best links through the inverted index.

A term's postings list the items that have it. Reading them for each of the arrival's terms sums its
product with every item in `work.dots`. The leaders are the items with the highest sums so far.
"""

import math

import numpy as np

from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.instructions import lowest_bit, prefetch, reaching
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.scan.score import refocus, text_cosine
from l3m_fast.engine.scan.shortlist import (
    lowest_cosine,
    offer_between,
    offer_range,
    settle,
    unbeatable,
    upper_part,
)
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import UNIT, Terms
from l3m_fast.engine.text.weights import first_from

_SHORT = 192
"""A list of up to this many postings is always read: that is cheaper than trying to skip it."""

_WORTH = 256
"""Skipping pays if the long lists hold more postings than this for each place on the shortlist."""

_TRIAL = 2048
"""With this many postings more, it also pays to raise the cut first, by scoring the leaders."""

_SKIPPED = 0.6
"""The share of the cut that skipped terms may account for. More leaves too much to verify."""

_LONG_ROW, _CHANCE = 40, 0.22
"""Texts with more terms than this reach a cosine like this by chance, and are slow to verify. So
for them, the terms that are read must account for at least that much of the cut."""

_LEADERS = 64
"""Items fall into this many classes by their index, and each class's best so far is kept."""

_LEADING = 250
"""Postings after which the leaders are good enough, and long lists no longer update them."""

_SWEEP = 24
"""About this many items can be swept in the time that one posting takes."""

_TAKEN = -(2**31)
"""Marks a scored item's product. No sum of further terms lifts it to 0."""


@kernel
def open_dots(work: Scratch, count: int) -> None:
    """Get ready to accumulate over `count` items."""
    if len(work.dots) < count + 64:
        work.dots.resize(count + 64)
    work.ends.stretch(0)
    work.sums.stretch(0)
    work.sums.resize(_LEADERS + 1)


@kernel
def accumulate(text: Terms, work: Scratch, at: int, low: int, high: int) -> None:
    """Add the row entry `at` times each posting from `low` up to `high` into `work.dots`.

    `work.ends` notes the postings read, and `work.sums` the leaders, as product * 2**32 + item,
    and then how many postings were read.
    """
    term, weight = int(text.terms[at]), int(text.weights[at])
    if term >= len(text.postings):
        return
    postings, dots, leaders = text.postings[term], work.dots, work.sums
    start, stop = first_from(text, term, low), len(postings)
    leading = leaders[_LEADERS] < _LEADING or stop - start <= _SHORT
    for index in range(start, len(postings)):
        item = int(postings[index].item)
        if item >= high:
            stop = index
            break
        product = dots[item] = np.int32(dots[item] + weight * postings[index].weight)
        if leading:
            entry, leader = int(product) << 32 | item, leaders[item & _LEADERS - 1]
            leaders[item & _LEADERS - 1] = entry if entry > leader else leader
    leaders[_LEADERS] += stop - start
    work.ends.append(term)
    work.ends.append(start)
    work.ends.append(stop)


@kernel
def _score_leaders(core: Core, work: Scratch, index: int, known: bool) -> None:
    """The leaders hold most of the best links, so scoring them first raises the cut."""
    pending, leaders, count = work.pending[0], work.sums, 0
    pending.items.stretch(_LEADERS)
    pending.bounds.stretch(_LEADERS)
    needed = max(int(pending.cut * UNIT**2), 1)
    for at in range(_LEADERS):
        item = pending.items[count] = leaders[at] & 0xFFFFFFFF
        product = int(work.dots[item]) if leaders[at] else 0
        pending.bounds[count] = text_cosine(product)
        count += product >= needed
        leaders[at] = 0
    pending.items.stretch(count)
    pending.bounds.stretch(count)
    offer_between(core, work, index, pending, upper_part(pending, core.plan.shortlist), 2.0, known)
    for at in range(len(work.pairs.items)):
        work.dots[work.pairs.items[at]] = np.int32(_TAKEN)
    pending.items.stretch(0)
    pending.bounds.stretch(0)


@kernel
def _keep(work: Scratch, item: int, slack: float) -> None:
    work.pending[0].items.append(item)
    work.pending[0].bounds.append(text_cosine(int(work.dots[item])) + slack)


@kernel
def _collect(text: Terms, work: Scratch, low: int, high: int, slack: float) -> None:
    """Clear the products, making pending those that reach the cut if unread terms add `slack`.

    They are found through the postings again or, if those were many, by sweeping all items.
    """
    dots, needed = work.dots, max(int((work.pending[0].cut - slack) * UNIT**2), 1)
    if _SWEEP * work.sums[_LEADERS] > high - low:
        for start in range(low, high, 64):
            mask = reaching(dots.address(start), needed)
            while mask:
                _keep(work, start + lowest_bit(mask), slack)
                mask ^= 1 << lowest_bit(mask)
            for lane in range(64):
                dots[start + lane] = np.int32(0)
        return
    for read in range(0, len(work.ends), 3):
        postings = text.postings[work.ends[read]]
        for index in range(work.ends[read + 1], work.ends[read + 2]):
            item = int(postings[index].item)
            if dots[item] >= needed:
                _keep(work, item, slack)
            dots[item] = np.int32(0)


@kernel
def _scan(core: Core, work: Scratch, index: int, text: Terms, low: int, high: int) -> None:
    """Fill one arrival's shortlist from the items `low` up to `high`, reading few long lists.

    By Cauchy-Schwarz, unread terms add at most the norm of their weights to any cosine. So the
    longest lists are skipped while that norm is well below the cut. The few items that the other
    terms bring near the cut are then scored from their rows.
    """
    arrival, pending, long = core.block.arrivals[index], work.pending[0], work.order
    long.stretch(0)
    unread, start = 0, start_of(text.ends, arrival.item)
    for at in range(start, text.ends[arrival.item]):
        if text.terms[at] < len(text.postings):
            prefetch(text.postings[int(text.terms[at])].address(0))
    for at in range(start, text.ends[arrival.item]):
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
        long[place] = size << 40 | at  # so that `long` is sorted, the longest list first

    if unread > _TRIAL + _WORTH * core.plan.shortlist:
        _score_leaders(core, work, index, False)
    slack = _SKIPPED * pending.cut if unread > _WORTH * core.plan.shortlist else 0.0
    if text.ends[arrival.item] - start > _LONG_ROW:
        slack = min(slack, pending.cut - _CHANCE)
    allowed, skipped = (max(slack, 0.0) * UNIT) ** 2, 0.0
    for place in range(len(long)):
        square = float(text.weights[long[place] & (1 << 40) - 1]) ** 2
        if skipped + square < allowed:
            skipped += square
            long[place] = -1
    for place in range(len(long) - 1, -1, -1):
        if long[place] >= 0:
            accumulate(text, work, long[place] & (1 << 40) - 1, low, high)
    _score_leaders(core, work, index, skipped == 0)
    # Rounding up can lengthen a row of n terms by sqrt(n) / UNIT, far below this margin.
    _collect(text, work, low, high, 1.05 * math.sqrt(skipped) / UNIT)
    settle(core, work, index, pending, skipped == 0)


@entry
def scan_text(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill the shortlists of some arrivals, under a model whose lead is a text cosine."""
    plan, work = core.plan, core.scratch[thread]
    refocus(plan, work)
    work.pending.resize(1)
    for index in range(start, stop):
        arrival = core.block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        if arrival.state != FRESH or stream.blank[i]:
            continue
        low, high = stream.items[i].first - stream.base, arrival.high
        if plan.shortlist == 1 and high > low:  # a run of copies needs no index
            offer_range(core, work, index, high - 1, high)
            if unbeatable(core, index):
                continue
        open_dots(work, high)
        work.pending[0].cut = lowest_cosine(core, index)
        _scan(core, work, index, stream.texts[plan.signals[plan.lead].left], low, high)
        if work.pending[0].cut <= 0:  # even an item with no term in common may reach the shortlist
            arrival.links = 0
            offer_range(core, work, index, low, high)
