"""The rules that decide from link scores alone: best, mass, sample and sum."""

import math

from l3m_fast.engine.decide.answers import answer, begin, keep_option
from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.plan import SAMPLE, SUM, Plan
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import top_of
from l3m_fast.engine.scan.rough_rows import mass_ratio, rough_error, sharpen
from l3m_fast.engine.scan.scan_rows import weigh_row
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream

_OPTIONS = 4
"""Clusters kept for an explanation."""


@entry
def decide_best(core: Core, start: int, stop: int) -> None:
    """Join the cluster of the best link, if that beats the dummy."""
    block = core.block
    refocus(core.plan, core.scratch[0])
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, first = core.streams[arrival.stream], index * core.plan.shortlist
        link = begin(core, index)
        if arrival.links and block.links[first].score > core.plan.dummy:
            link = block.links[first].item
        for at in range(first, first + arrival.links if block.keep_options else first):
            keep_option(block, stream, index, block.links[at].item, block.links[at].score)
        answer(core, index, link, 1.0)


@kernel
def _total_with(stream: Stream, row: Vec[float], at: int, slot: int) -> float:
    """Add up a row over one cluster. The link to j is at `row[at + j]`, here and below."""
    total, j = 0.0, newest(stream, slot)
    while j >= 0:
        total += row[at + j]
        j = older(stream, j)
    return total


@kernel
def _total_all(stream: Stream, row: Vec[float], at: int, i: int, work: Scratch) -> None:
    """List every live cluster in `work.listed`, and item i's total for it in `work.masses`."""
    slots, totals, count = work.listed, work.masses, 0
    totals.stretch(0)
    totals.resize(len(stream.clusters))
    slots.stretch(len(totals))
    for j in range(stream.items[i].first - stream.base, i):
        totals[int(stream.slots[j])] += row[at + j]
    for slot in range(len(totals)):
        slots[count], totals[count] = slot, totals[slot]
        count += (stream.clusters[slot].size > 0) & (stream.clusters[slot].id >= 0)
    slots.stretch(count)
    totals.stretch(count)


@kernel
def _total_some(
    stream: Stream, row: Vec[float], at: int, i: int, work: Scratch, strong: Vec[int]
) -> bool:
    """The same for the clusters of the `strong` links; False if `_total_all` would be quicker."""
    slots, low = work.listed, stream.items[i].first - stream.base
    slots.stretch(0)
    work.masses.stretch(0)
    steps = (i - low) >> 3
    for link in range(len(strong)):
        slot, known = int(stream.slots[strong[link]]), False
        for at_slot in range(len(slots)):
            known |= slots[at_slot] == slot
        steps -= len(slots) + (0 if known else stream.clusters[slot].size)
        if steps < 0:
            return False
        if not known:
            slots.append(slot)
            work.masses.append(_total_with(stream, row, at, slot))
    return True


@kernel
def _is_clear(
    plan: Plan, stream: Stream, work: Scratch, dummy: float, rest: float, error: float
) -> bool:
    """Whether the same one of the listed clusters and the dummy wins, whatever the links' errors.

    `rest` is the most that any other cluster's rough total can be.
    """
    totals, ratio = work.masses, 1.0 if plan.rule == SUM else mass_ratio(plan, error) ** 2
    each, assured = error if plan.rule == SUM else 0.0, dummy
    for at in range(len(totals)):
        assured = max(assured, totals[at] - each * stream.clusters[work.listed[at]].size)
    rivals = int(dummy >= assured * ratio)
    for at in range(len(totals)):
        rivals += totals[at] + each * stream.clusters[work.listed[at]].size >= assured * ratio
    return rivals == 1 and rest < assured * ratio


@kernel
def _sharpen_listed(core: Core, stream: Stream, i: int, at: int) -> None:
    """Make exact the scores of item i's links into the listed clusters."""
    work = core.scratch[0]
    work.pairs.items.stretch(0)
    for listed in range(len(work.listed)):
        j = newest(stream, work.listed[listed])
        while j >= 0:
            work.pairs.items.append(j)
            j = older(stream, j)
    sharpen(core.plan, stream, work, i, core.block.scores, at)


@kernel
def _total_contenders(core: Core, index: int, row: Vec[float], at: int) -> None:
    """List the clusters that could win. A rough row is made exact if it leaves any doubt."""
    plan, arrival, work = core.plan, core.block.arrivals[index], core.scratch[0]
    stream, i = core.streams[arrival.stream], arrival.item
    error, dummy = rough_error(plan, stream, i), row[at + i]
    if error and _total_some(stream, row, at, i, work, core.block.strong[arrival.strong]):
        rest = -math.inf if plan.rule == SUM else arrival.mass * (1 + 1e-9) - dummy
        for listed in range(len(work.masses) if plan.rule != SUM else 0):
            rest -= work.masses[listed]
        if _is_clear(plan, stream, work, dummy, rest, error):
            return
        if plan.rule == SUM:  # no other cluster can win
            _sharpen_listed(core, stream, i, at)
            error = 0.0
    _total_all(stream, row, at, i, work)
    if error and not _is_clear(plan, stream, work, dummy, -math.inf, error):
        weigh_row(core, work, index, False, 0.0)
        _total_all(stream, row, at, i, work)


@kernel
def _best_link(core: Core, index: int, top: float) -> int:
    """The best link into the listed clusters whose total is `top`, the latest in a tie."""
    arrival, scores, work = core.block.arrivals[index], core.block.scores, core.scratch[0]
    stream, close, best = core.streams[arrival.stream], work.pairs.items, -math.inf
    at = arrival.scores + stream.base - stream.items[arrival.item].first
    margin = 2 * rough_error(core.plan, stream, arrival.item)
    close.stretch(0)
    for listed in range(len(work.masses)):
        j = newest(stream, work.listed[listed]) if work.masses[listed] == top else -1
        while j >= 0:
            best = max(best, scores[at + j])
            if scores[at + j] >= best - margin:
                close.append(j)
            j = older(stream, j)
    if margin:
        sharpen(core.plan, stream, work, arrival.item, scores, at)
    link, best = -1, -math.inf
    for member in range(len(close)):
        j = close[member]
        if scores[at + j] > best or (scores[at + j] == best and j > link):
            link, best = j, scores[at + j]
    return link


@kernel
def _keep_options(core: Core, stream: Stream, index: int, whole: float) -> None:
    """Note the listed clusters with the largest totals, as shares of `whole`."""
    slots, totals = core.scratch[0].listed, core.scratch[0].masses
    for _ in range(_OPTIONS):
        top = top_of(totals, 0, len(totals), -math.inf)
        if top > -math.inf:
            link = _best_link(core, index, top)
            keep_option(core.block, stream, index, link, top / whole)
            for at in range(len(slots)):
                totals[at] = -math.inf if slots[at] == stream.slots[link] else totals[at]


@entry
def decide_rows(core: Core, start: int, stop: int) -> None:
    """Join the cluster with the most mass or the largest sum, or that of a link drawn by mass."""
    plan, block, work = core.plan, core.block, core.scratch[0]
    row = block.scores if plan.rule == SUM else block.masses
    refocus(plan, work)
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        link, probability = begin(core, index), 1.0
        if arrival.state == FRESH:
            at = arrival.scores + stream.base - stream.items[i].first
            if plan.rule == SAMPLE:
                link = arrival.link
            else:
                _total_contenders(core, index, row, at)
                top = top_of(work.masses, 0, len(work.masses), -math.inf)
                link = _best_link(core, index, top) if top > row[at + i] else -1
            if plan.rule != SUM:
                taken = (
                    _total_with(stream, row, at, int(stream.slots[link]))
                    if link >= 0
                    else row[at + i]
                )
                probability = min(taken / arrival.mass, 1.0)
            if block.keep_options:
                _total_all(stream, row, at, i, work)
                _keep_options(core, stream, index, 1.0 if plan.rule == SUM else arrival.mass)
        answer(core, index, link, probability)
