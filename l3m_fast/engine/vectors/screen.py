"""The screen: small copies of a stream's vectors, in tiles of 64 items.

Under the best and join rules the copies are bytes, which bound the cosines from above. A unit
vector, turned onto the stream's `axes`, is c + r for the stream's centre c. So

    cos(q, j) = q.c + c.r_j + r_q.r_j

Each r is rounded to bytes, leaving an error e. Let h be the part of r in the dimensions that are
read, with e likewise, and t the rest. By Cauchy-Schwarz, r_q.r_j exceeds the product of the bytes
read by at most |t_q| |t_j| + |e_q| n_j + n_q |e_j|, where n = |h| + |e|. By Cauchy-Schwarz again,
that is at most u_q u_j for any k > 0, where

    u**2 = |t|**2 + k |e|**2 + n**2 / k

A vector's *facts* are the step of its rounding (SCALE), c.r (OFFSET), and u at each depth (UNSEEN).

The other rules need every cosine. For them a tile is a panel of 16-bit unit vectors.
"""

import math

import numpy as np

from l3m_fast.engine.plan import BEST, JOIN
from l3m_fast.engine.runtime.instructions import load_word, store_int32
from l3m_fast.engine.runtime.jit import entry, kernel, unordered_kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import nearest_single
from l3m_fast.engine.runtime.processor import SPARE_ADDERS
from l3m_fast.engine.state.block import Core, Reach, Scratch
from l3m_fast.engine.state.stream import Dense, Screen
from l3m_fast.engine.vectors.axes import turn
from l3m_fast.engine.vectors.products import BYTE_OFFSET, SHORT_SUMS
from l3m_fast.engine.vectors.tile import (
    EXCESS,
    FACTS,
    HEAD,
    LARGEST_BYTE,
    LARGEST_SQUARE,
    OFFSET,
    QUERY_FACTS,
    SCALE,
    STAGES,
    TILE,
    UNSEEN,
)
from l3m_fast.engine.vectors.vectors import rounded_units

_SHORTS, _BYTES = 1, 2 + BYTE_OFFSET + SHORT_SUMS
"""Values of `Screen.layout`. A screen that a pickle brings from another processor is rebuilt."""

FEWEST_BYTES, FEWEST_SHORTS = 48, 1024
"""Streams with fewer vectors have no screen of that kind."""

_FEWEST_TRIPLED, _FEWEST_QUERIES = 8192, 32
"""Triples need so many vectors to repay their coarser bytes, and so many queries at a time."""

_SPARE = 64 * TILE
"""Bytes after the last tile: for aligning the first, and for what `copy_strip` reads past one."""

MARGIN = 1e-4
"""Covers the float32 rounding in a bound."""


@kernel
def read_at(width: int, depth: int) -> int:
    """The dimensions that a depth reads: whole groups of four."""
    return width * (depth + 1) // STAGES & ~3


@kernel
def query_size(width: int) -> int:
    """A query's bytes are padded with zeros to whole cache lines."""
    return (width + 63) & -64


@kernel
def query_start(work: Scratch, width: int, slot: int) -> int:
    """Where a slot's bytes start in `work.queries`."""
    return (-work.queries.address(0) & 63) + slot * query_size(width)


@kernel
def _tile_size(screen: Screen, width: int) -> int:
    return 2 * TILE * width if screen.layout == _SHORTS else HEAD + TILE * width


@kernel
def tile_address(screen: Screen, width: int, tile: int) -> int:
    return screen.tiles.address(screen.shift + tile * _tile_size(screen, width))


@unordered_kernel
def _product(left: Vec[np.float32], right: Vec[np.float32], start: int, stop: int) -> float:
    total = 0.0
    for at in range(start, stop):
        total += float(left[at]) * float(right[at])
    return total


@kernel
def _round(residual: Vec[np.float32], step: float, out: Vec[np.int8], start: int) -> int:
    """Write the bytes from `out[start]` on, and return the sum of their squares."""
    square, scale = np.int32(0), np.float32(1 / step)
    for at in range(len(residual)):
        byte = np.int32(nearest_single(residual[at] * scale))
        out[start + at] = np.int8(byte)
        square = np.int32(square + byte * byte)
    return int(square)


@kernel
def _quantise(screen: Screen, work: Scratch, slot: int, source: int) -> None:
    """Round the vector at `work.turned[source]` into a slot of `work.queries` and `work.facts`."""
    residual, out, facts, centre = work.residual, work.queries, work.facts, screen.centre
    width = len(centre)
    row, start, wide = slot * QUERY_FACTS, query_start(work, width, slot), width - screen.narrow
    residual.stretch(width)
    peak = np.int32(0)  # a narrow dimension counts double, so that its byte stays within 63
    for at in range(width):
        residual[at] = work.turned[source + at] - centre[at]
        scale = np.float32((1 << 28) * (1 if at < wide else 127 / 63))
        peak = max(peak, np.int32(abs(residual[at]) * scale))  # integers vectorise
    square = 0.0
    for depth in range(STAGES):  # for now, the UNSEEN facts hold each stage's squared norm
        part = _product(residual, residual, read_at(width, depth - 1), read_at(width, depth))
        facts[row + UNSEEN + depth], square = np.float32(part), square + part
    step = max((int(peak) + 1) / (LARGEST_BYTE << 28), math.sqrt(square / LARGEST_SQUARE) * 1.002)
    while _round(residual, step, out, start) > LARGEST_SQUARE:
        step *= 1.02
    facts[row + SCALE] = np.float32(step)
    facts[row + OFFSET] = np.float32(_product(centre, residual, 0, width))
    for at in range(width):
        residual[at] -= np.float32(step) * np.float32(out[start + at])
    k = 1 / max(0.01, math.sqrt(width / 12 / LARGEST_SQUARE))  # the usual n / |e| is the best
    head = error = 0.0
    for depth in range(STAGES):
        head += float(facts[row + UNSEEN + depth])
        error += _product(residual, residual, read_at(width, depth - 1), read_at(width, depth))
        tail, n = max(square - head, 0.0) + 1e-7 * square, math.sqrt(head) + math.sqrt(error)
        facts[row + UNSEEN + depth] = np.float32(math.sqrt(tail + k * error + n * n / k))


@kernel
def _quantise_all(dense: Dense, width: int, items: Vec[int], work: Scratch) -> None:
    stride = turn(dense, width, items, work)
    work.queries.stretch(0)
    work.queries.resize(len(items) * query_size(width) + 64)
    work.facts.stretch(len(items) * QUERY_FACTS)
    for slot in range(len(items)):
        _quantise(dense.screen, work, slot, slot * stride)


@kernel
def _set_reaches(screen: Screen, width: int, queries: int, reaches: Vec[Reach]) -> None:
    """Say what each depth reads: as many whole triples as fit in its 7-bit dimensions."""
    narrow = screen.narrow if SPARE_ADDERS and queries >= _FEWEST_QUERIES else 0
    reaches.stretch(STAGES)
    for depth in range(STAGES):
        reach = reaches[depth]
        reach.groups, reach.begin = read_at(width, depth) >> 2, (width - narrow) >> 2
        reach.stop = reach.begin + max(reach.groups - reach.begin, 0) // 3 * 3


@kernel
def _set_excess(work: Scratch, width: int, slot: int) -> None:
    """Write a query's EXCESS facts. A triple adds u v, and multiplies no BYTE_OFFSET by its v."""
    queries, start = work.queries, query_start(work, width, slot)
    out, total, pairs = work.facts.address(slot * QUERY_FACTS + EXCESS), 0, 0
    group = work.reaches[0].begin
    for depth in range(STAGES):
        for at in range(read_at(width, depth - 1), read_at(width, depth)):
            total += int(queries[start + at])
        while group < work.reaches[depth].stop:
            for at in range(start + 4 * group, start + 4 * group + 4):
                pairs += (int(queries[at]) - BYTE_OFFSET) * int(queries[at + 4])
            group += 3
        store_int32(out + 4 * depth, BYTE_OFFSET * total + pairs)
    store_int32(out + 4 * STAGES, BYTE_OFFSET * total)


@kernel
def make_queries(dense: Dense, width: int, items: Vec[int], work: Scratch) -> None:
    """Write items' bytes and facts in `work`, and in `work.floats` what to add to their bounds."""
    _quantise_all(dense, width, items, work)
    centre = dense.screen.centre
    shared = _product(centre, centre, 0, width) + MARGIN + dense.axes.slack
    _set_reaches(dense.screen, width, len(items), work.reaches)
    work.floats.stretch(len(items))
    for slot in range(len(items)):
        work.floats[slot] = float(work.facts[slot * QUERY_FACTS + OFFSET]) + shared
        _set_excess(work, width, slot)


@kernel
def _recentre(dense: Dense, width: int, work: Scratch) -> None:
    """Make the centre the mean of a sample of the vectors, and start the screen again."""
    screen, count, sample = dense.screen, len(dense.squares), work.listed
    sample.stretch(0)
    for item in range(0, count, 1 + (count >> 8)):
        sample.append(item)
    stride = turn(dense, width, sample, work)
    screen.centre.stretch(0)
    screen.centre.resize(width)
    for row in range(len(sample)):
        for at in range(width):
            screen.centre[at] += work.turned[row * stride + at] * np.float32(1 / len(sample))
    screen.built, screen.count = count, 0


@kernel
def _narrow_dimensions(dense: Dense, width: int) -> int:
    """How many get 7-bit bytes. On principal axes, the first quarter needs all 8 bits."""
    if not SPARE_ADDERS or width < 128 or len(dense.squares) < _FEWEST_TRIPLED:
        return 0
    return width - read_at(width, STAGES // 4 - 1) if dense.axes.panels.width else width


@kernel
def _make_room(dense: Dense, width: int, layout: int, work: Scratch) -> None:
    screen, count = dense.screen, len(dense.squares)
    if screen.layout != layout:
        screen.layout, screen.built, screen.count = layout, 0, 0
    narrow = _narrow_dimensions(dense, width)
    if layout == _BYTES and (count >= 16 * screen.built or narrow != screen.narrow):
        screen.narrow = narrow
        _recentre(dense, width, work)
    size = (count + TILE - 1) // TILE * _tile_size(screen, width)
    if size + _SPARE > len(screen.tiles):
        kept = max(len(screen.tiles) - _SPARE, 0)
        screen.tiles.stretch(size + _SPARE)
        shift = -screen.tiles.address(0) & 63
        if shift != screen.shift:
            copy(screen.tiles.address(shift), screen.tiles.address(screen.shift), kept)
            screen.shift = shift
    screen.filled, screen.count = screen.count, count


@kernel
def _set_column(to: int, source: int, words: int) -> None:
    """Copy 32-bit words down a column of a tile."""
    for word in range(words):
        copy(to + 4 * TILE * word, source + 4 * word, 4)


@kernel
def _set_facts(to: int, source: int) -> None:
    """Write a vector's facts down a column of a tile, rounding up those that share a word."""
    _set_column(to, source, UNSEEN)
    for word in range(UNSEEN, FACTS):
        both = load_word(source + 8 * word - 4 * UNSEEN)
        odd = ((both >> 32) + 0xFFFF) >> 16  # the bits of floats above 0 sort as the floats do
        even = ((both & 0xFFFFFFFF) - odd + 0xFFFF) >> 16
        store_int32(to + 4 * TILE * word, even << 16 | odd)


@kernel
def _fill(dense: Dense, width: int, work: Scratch, tile: int) -> None:
    """Write the items of a tile that it does not have yet."""
    screen, address, items = dense.screen, tile_address(dense.screen, width, tile), work.listed
    items.stretch(0)
    for item in range(max(tile * TILE, screen.filled), min((tile + 1) * TILE, screen.count)):
        items.append(item)
    if screen.layout == _SHORTS:
        rounded_units(dense, width, items, work.shorts)
        for slot in range(len(items)):
            column = address + 4 * (items[slot] % TILE)
            _set_column(column, work.shorts.address(slot * width), width >> 1)
        return
    if tile * TILE >= screen.filled:
        start = address - screen.tiles.address(0)
        for at in range(start, start + HEAD):
            screen.tiles[at] = np.uint8(0)
    _quantise_all(dense, width, items, work)
    for at in range(len(work.queries)):
        work.queries[at] += np.int8(-BYTE_OFFSET)
    for slot in range(len(items)):
        column = address + 4 * (items[slot] % TILE)
        _set_facts(column, work.facts.address(slot * QUERY_FACTS))
        _set_column(column + HEAD, work.queries.address(query_start(work, width, slot)), width >> 2)


@kernel
def erase_copy(screen: Screen, width: int, item: int) -> None:
    """Overwrite an item's column with zeros. The item must be blank, as its bounds mean nothing."""
    if item < screen.count:
        column = tile_address(screen, width, item // TILE) + 4 * (item % TILE)
        for at in range(0, _tile_size(screen, width), 4 * TILE):
            store_int32(column + at, 0)


@entry
def update_screens(core: Core, thread: int, threads: int, phases: int) -> None:
    """In two phases, make room in the screens of the streams in the block, and fill them."""
    arrivals, width, work = core.block.arrivals, core.plan.width, core.scratch[thread]
    layout = _BYTES if core.plan.rule == BEST or core.plan.rule == JOIN else _SHORTS
    for index in range(len(arrivals) if width else 0):
        number = arrivals[index].stream
        if index and arrivals[index - 1].stream == number:
            continue
        dense = core.streams[number].dense
        if len(dense.squares) < (FEWEST_BYTES if layout == _BYTES else FEWEST_SHORTS):
            continue
        if phases & 1 and number % threads == thread:
            _make_room(dense, width, layout, work)
        first, stop = dense.screen.filled // TILE, (dense.screen.count + TILE - 1) // TILE
        for tile in range(first + (thread + number) % threads, stop if phases & 2 else 0, threads):
            _fill(dense, width, work, tile)
