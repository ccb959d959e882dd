"""Find the best links through the screen; only its survivors are scored exactly."""

import math

import numpy as np

from l3m_fast.engine.runtime.instructions import load_word, lowest_bit, prefetch_far
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.scan.shortlist import lowest_cosine, offer_range, settle, unbeatable
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.vectors.screen import MARGIN, centre_square, groups_in, quantise, tile_address
from l3m_fast.engine.vectors.tile import HEAD, OFFSET, QUERY_FACTS, TILE, bound_four, bound_one

_BATCH = 256
"""Queries that share one pass over the tiles."""

_CREDIT = 48
"""Tiles ruled out early before a group of queries tries reading an eighth less."""


@kernel
def _set_cut(core: Core, work: Scratch, index: int, slot: int) -> None:
    """The query's OFFSET fact becomes what a tile's bound must reach."""
    pending = work.pending[slot]
    pending.done = unbeatable(core, index)  # tiles are read from the latest back
    needed = math.inf if pending.done else pending.cut - work.floats[slot]
    work.facts[slot * QUERY_FACTS + OFFSET] = np.float32(needed)


@kernel
def _take(core: Core, work: Scratch, stream: Stream, index: int, slot: int, tile: int) -> None:
    """Make pending the items of a tile that survived for one query."""
    arrival, pending = core.block.arrivals[index], work.pending[slot]
    low = stream.items[arrival.item].first - stream.base
    mask = load_word(work.bounds.address(4 * TILE + 2 * (slot & 3)))
    while mask:
        lane = lowest_bit(mask)
        mask ^= 1 << lane
        if low <= tile * TILE + lane < arrival.high:
            pending.items.append(tile * TILE + lane)
            pending.bounds.append(float(work.bounds[(slot & 3) * TILE + lane]) + work.floats[slot])
    if len(pending.items) >= 8 * core.plan.shortlist - 7:
        settle(core, work, index, pending, False)
        _set_cut(core, work, index, slot)


@kernel
def _bound(work: Scratch, tile: int, width: int, slot: int, count: int, depth: int) -> int:
    queries, facts = work.queries.address(slot * width), work.facts.address(slot * QUERY_FACTS)
    groups, out = groups_in(width, depth), work.bounds.address(0)
    if count == 1:
        return int(bound_one(tile, queries, facts, width, groups, depth, out))
    return int(bound_four(tile, queries, facts, width, groups, depth, out))


@kernel
def _scan(core: Core, work: Scratch, stream: Stream) -> None:
    """Scan for the arrivals in `work.order`, which are of one stream.

    Each group of four queries learns how few eighths of the dimensions rule most tiles out.
    """
    order, arrivals, width = work.order, core.block.arrivals, core.plan.width
    count, screen = len(order), stream.dense.screen
    work.queries.stretch((count + 3) * width)
    work.facts.resize((count + 3) * QUERY_FACTS)
    work.floats.stretch(count)
    work.bounds.stretch(4 * TILE + 8)
    if len(work.pending) < count:
        work.pending.resize(count)
    shared = centre_square(screen) + MARGIN
    for slot in range(count):
        quantise(stream.dense, width, arrivals[order[slot]].item, work, slot)
        work.floats[slot] = float(work.facts[slot * QUERY_FACTS + OFFSET]) + shared
        work.pending[slot].cut, work.pending[slot].done = lowest_cosine(core, order[slot]), False
        _set_cut(core, work, order[slot], slot)
    for slot in range(count, count + 3):
        work.facts[slot * QUERY_FACTS + OFFSET] = np.float32(math.inf)
    credits, full = work.sums, 8 * _CREDIT - 1
    credits.stretch((count + 3) >> 2)
    for group in range(len(credits)):
        credits[group] = 7 * _CREDIT

    low = len(stream.items)
    for slot in range(count):
        low = min(low, stream.items[arrivals[order[slot]].item].first - stream.base)
    waiting = count
    # While the groups read one tile, each fetches its share of the next.
    lines = (HEAD // 64 + width) // len(credits) + 1 if count >= 32 else 0
    for tile in range((arrivals[order[count - 1]].high - 1) // TILE, low // TILE - 1, -1):
        address, ahead = tile_address(screen, width, tile), tile_address(screen, width, tile - 1)
        for slot in range(0, count, 4):
            for _ in range(lines):
                prefetch_far(ahead)
                ahead += 64
            size, credit = count - slot if count - slot < 4 else 4, credits[slot >> 2]
            depth = credit // _CREDIT if width >= 64 else 7
            hits = _bound(work, address, width, slot, size, depth)
            if hits and depth < 7:
                hits = _bound(work, address, width, slot, size, 7)
                if not hits:
                    credit += 8 if credit % _CREDIT < _CREDIT - 8 else _CREDIT
            elif credit:
                credit -= 1
            credits[slot >> 2] = credit if credit < full else full
            for member in range(slot, slot + size if hits else slot):
                if not work.pending[member].done:
                    _take(core, work, stream, order[member], member, tile)
                    waiting -= work.pending[member].done
        if not waiting:
            break
    for slot in range(count):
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
                offer_range(core, work, index, low, arrival.high)
        last = index + 1 == stop or arrivals[index + 1].stream != arrival.stream
        if len(work.order) == _BATCH or (last and len(work.order)):
            _scan(core, work, stream)
