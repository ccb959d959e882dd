"""Find the best links through the screen, in three steps that each leave fewer of them.

A *query* is an arrival's bytes, and its *slot* is its place in the batch. First, four queries at a
time are bounded with a whole tile, by a part of the dimensions. Then each pair that survives is
bounded by all of them. What still survives is scored exactly.
"""

import math

import numpy as np

from l3m_fast.engine.runtime.instructions import count_bits, lowest_bit, prefetch_far
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.processor import LANES
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.scan.shortlist import lowest_cosine, offer_range, settle, thin_out, unbeatable
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.vectors.screen import (
    make_queries,
    query_size,
    query_start,
    tile_address,
)
from l3m_fast.engine.vectors.tile import (
    HEAD,
    OFFSET,
    QUERY_FACTS,
    STAGES,
    TILE,
    copy_strip,
    correct,
    full_bound,
    sift_four,
    sift_one,
)
from l3m_fast.engine.vectors.vectors import prefetch_arrival

BATCH = 1024
"""Queries that share one pass over the tiles."""

_PARTS, _SURVIVORS = 32, 1
"""Each four queries learn a depth, counted in parts of 1 / _PARTS. It rises when a tile leaves them
more than _SURVIVORS, and falls when it leaves fewer. The first two steps then cost the least."""

_WAITING = 4
"""Pending links for each place on the shortlist, at which the best are scored to raise the cut."""


@kernel
def _set_cut(core: Core, work: Scratch, slot: int) -> None:
    """Make a query's OFFSET fact what a tile's bound must reach."""
    pending = work.pending[slot]
    pending.done = unbeatable(core, work.order[slot])  # tiles are read from the latest back
    needed = math.inf if pending.done else pending.cut - work.floats[slot]
    work.facts[slot * QUERY_FACTS + OFFSET] = np.float32(needed)


@kernel
def _corrections_at(work: Scratch, depth: int) -> int:
    """The address of a tile's corrections for the triples of a depth. At -1 they are all zero."""
    return (work.corrections.address(0) + 63 & -64) + 4 * TILE * (depth + 1)


@kernel
def _sift(work: Scratch, width: int, tile: int, pace: int) -> int:
    """The first step, for the tile at an address. `pace` is how fast depths move.

    `work.listed` has the slots that are not done, and `work.sums` the depth of each four. Each slot
    with survivors goes in `work.ends`, followed by their mask. Returns how many words that is.
    """
    slots, masks, count, size = work.listed, work.ends, len(work.listed), HEAD + TILE * width
    queries, stride = work.queries.address(query_start(work, width, 0)), query_size(width)
    facts, step, last = work.facts.address(0), 4 * QUERY_FACTS, count - 1
    # While the groups read this tile, each fetches its share of the next one, which lies before it.
    ahead, lines = tile - size, size // (16 * count) + 1 if count >= 32 else 0
    penalty = 1 + 32 // count  # few queries share the cost of `copy_strip`
    deepest, corrected, stop = work.reaches[STAGES - 1], 0, work.reaches[0].begin
    tripled, used = deepest.stop > deepest.begin, 0
    masks.stretch(2 * count + 2)
    for at in range(0, count, 4):
        for _ in range(lines):
            prefetch_far(ahead)
            ahead += 64
        parts = work.sums[at >> 2]
        depth = parts // _PARTS if width >= 64 else STAGES - 1
        while tripled and corrected <= depth:
            start, stop = stop, work.reaches[corrected].stop
            correct(tile, start, stop, _corrections_at(work, corrected))
            corrected += 1
        read, corrections = work.reaches[depth], _corrections_at(work, depth if tripled else -1)
        reach = depth, read.groups, read.begin, read.stop
        a, b = slots[at], slots[min(at + 1, last)]
        c, d = slots[min(at + 2, last)], slots[min(at + 3, last)]
        rows = (
            queries + a * stride,
            queries + b * stride,
            queries + c * stride,
            queries + d * stride,
        )
        four = facts + a * step, facts + b * step, facts + c * step, facts + d * step
        if at == last and not tripled:
            found = sift_one(tile, (rows[0],), (four[0],), reach, corrections)[0], 0, 0, 0
        else:
            found = sift_four(tile, rows, four, reach, corrections)
        survivors = 0
        for place in range(4):
            mask = found[place] if at + place < count else 0
            masks[used], masks[used + 1] = (a, b, c, d)[place], mask
            used += 2 * (mask != 0)
            survivors += penalty * count_bits(mask)
        parts += min(pace * (survivors - _SURVIVORS), 2 * _PARTS)
        work.sums[at >> 2] = max(min(parts, STAGES * _PARTS - 1), 0)
    return used


@kernel
def _list(work: Scratch, used: int) -> int:
    """Write the masks' survivors in `work.touched`, as slot * TILE + lane, and return how many.

    They are written four at a time, even past the last, so that the branches are easy to predict.
    """
    size = 0
    for at in range(0, used, 2):
        slot, mask, to = work.ends[at], work.ends[at + 1], size
        size += count_bits(mask)
        while to < size:
            for place in range(4):
                work.touched[to + place] = np.int32(slot * TILE + lowest_bit(mask))
                mask &= mask - 1
            to += 4
    return size


@kernel
def _bound_fully(work: Scratch, width: int, tile: int, count: int) -> int:
    """The second step. Keeps some of `work.touched`, with their `work.bounds`; returns how many."""
    pairs, stride, strips, kept = work.touched, query_size(width), 0, 0
    queries = work.queries.address(query_start(work, width, 0))
    rows = (work.shorts.address(0) + 63) & -64
    for at in range(min(count, 32)):  # a strip is LANES items; many survivors need them all
        strips |= 1 << (int(pairs[at]) & TILE - LANES)
    for first in range(0, TILE, LANES):
        if count > 32 or strips >> first & 1:
            copy_strip(tile, first, rows, stride)
    for at in range(count):
        pair = pairs[at]
        slot, lane = int(pair) >> 6, int(pair) & 63
        query, facts = queries + slot * stride, work.facts.address(slot * QUERY_FACTS)
        bound = full_bound(tile, lane, rows + lane * stride, query, facts, stride)
        pairs[kept], work.bounds[kept] = pair, bound
        kept += bound >= work.facts[slot * QUERY_FACTS + OFFSET]
    return kept


@kernel
def _take(core: Core, work: Scratch, stream: Stream, first: int, count: int) -> bool:
    """Make survivors pending, of the tile that starts at item `first`. True if a query is done."""
    pairs, done, most = work.touched, False, _WAITING * (core.plan.shortlist - 1)
    for at in range(count):
        slot, item = int(pairs[at]) >> 6, first + (int(pairs[at]) & 63)
        arrival, pending = core.block.arrivals[work.order[slot]], work.pending[slot]
        if stream.items[arrival.item].first - stream.base <= item < arrival.high:
            pending.items.append(item)
            pending.bounds.append(float(work.bounds[at]) + work.floats[slot])
        last = at + 1 == count or int(pairs[at + 1]) >> 6 != slot
        if last and len(pending.items) > most:
            thin_out(core, work, work.order[slot], pending, False)
            if len(pending.items) > most:
                settle(core, work, work.order[slot], pending, False)
            _set_cut(core, work, slot)
            done |= pending.done
    return done


@kernel
def _regroup(work: Scratch) -> None:
    """Sort the slots by their cuts, so that each four need a like depth, and drop the done ones."""
    slots, count = work.listed, 0
    for at in range(len(slots)):
        slot, place = slots[at], count
        if not work.pending[slot].done:
            while place and work.pending[slots[place - 1]].cut > work.pending[slot].cut:
                slots[place] = slots[place - 1]
                place -= 1
            slots[place], count = slot, count + 1
    slots.stretch(count)


@kernel
def _open(core: Core, work: Scratch, stream: Stream) -> int:
    """Make a query of each arrival in `work.order`. Returns the oldest item that any can see."""
    count, low = len(work.order), len(stream.items)
    work.listed.stretch(count)
    for slot in range(count):
        item = work.listed[slot] = core.block.arrivals[work.order[slot]].item
        low = min(low, stream.items[item].first - stream.base)
    make_queries(stream.dense, core.plan.width, work.listed, work)
    work.touched.stretch(count * TILE + 4)
    work.bounds.stretch(count * TILE)
    work.corrections.resize((STAGES + 1) * TILE + 16)
    work.shorts.stretch(TILE * query_size(core.plan.width) // 2 + 32)
    work.sums.stretch((count + 3) >> 2)
    if len(work.pending) < count:
        work.pending.resize(count)
    for slot in range(count):
        work.listed[slot], work.sums[slot >> 2] = slot, STAGES * _PARTS - 1
        work.pending[slot].cut = lowest_cosine(core, work.order[slot])
        _set_cut(core, work, slot)
    return low


@kernel
def _scan(core: Core, work: Scratch, stream: Stream) -> None:
    """Scan for the arrivals in `work.order`, which are of one stream."""
    width, screen, order = core.plan.width, stream.dense.screen, work.order
    low, high = _open(core, work, stream), core.block.arrivals[order[len(order) - 1]].high
    for tile in range((high - 1) // TILE, low // TILE - 1, -1):
        address = tile_address(screen, width, tile)
        used = _sift(work, width, address, max(_PARTS - (high // TILE - tile), 1))
        count = _bound_fully(work, width, address, _list(work, used))
        if _take(core, work, stream, tile * TILE, count) or tile & 31 == 31:
            _regroup(work)
        if not len(work.listed):
            break
    for slot in range(len(order)):
        settle(core, work, order[slot], work.pending[slot], False)
    order.stretch(0)


@entry
def scan_vectors(core: Core, thread: int, start: int, stop: int) -> None:
    """Fill the shortlists of some arrivals, under a model whose lead is the vector cosine."""
    work, arrivals = core.scratch[thread], core.block.arrivals
    refocus(core.plan, work)
    work.order.stretch(0)
    for index in range(start, stop):
        arrival = arrivals[index]
        stream = core.streams[arrival.stream]
        if arrival.state == FRESH and not stream.blank[arrival.item]:
            low = stream.items[arrival.item].first - stream.base
            if stream.dense.screen.count and arrival.high > low:
                work.order.append(index)
            else:
                prefetch_arrival(core, index + 1)
                offer_range(core, work, index, low, arrival.high)
        last = index + 1 == stop or arrivals[index + 1].stream != arrival.stream
        if len(work.order) == BATCH or (last and len(work.order)):
            _scan(core, work, stream)
