"""All the vector cosines of listed arrivals: exactly, or roughly and faster."""

from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.vectors.dots import dots_of_four, dots_of_one
from l3m_fast.engine.vectors.products import one_by_panel, six_by_panel
from l3m_fast.engine.vectors.screen import tile_address
from l3m_fast.engine.vectors.tile import TILE
from l3m_fast.engine.vectors.vectors import four_rows, normalised, rounded_units


@kernel
def _run(core: Core, work: Scratch, indexes: Vec[int], at: int, most: int) -> tuple[int, int]:
    """Put in `work.listed` the items of up to `most` arrivals of one stream, from `indexes[at]` on.

    Returns the range of items that their histories cover.
    """
    arrivals, items = core.block.arrivals, work.listed
    number = arrivals[indexes[at]].stream
    stream = core.streams[number]
    low = len(stream.items)
    items.stretch(0)
    for place in range(at, min(at + most, len(indexes))):
        if arrivals[indexes[place]].stream != number:
            break
        items.append(arrivals[indexes[place]].item)
        low = min(low, stream.items[arrivals[indexes[place]].item].first - stream.base)
    return low, items[len(items) - 1]


@kernel
def _exact_products(stream: Stream, width: int, work: Scratch, start: int, size: int) -> None:
    """Multiply the one to four items in `work.listed` by `size` rows, into `work.floats`."""
    rows, mine = stream.dense.rows, four_rows(stream.dense, width, work.listed, 0)
    work.floats.stretch(4 * size)
    for place in range(0, size, 4):
        right, out = rows.address((start + place) * width), work.floats.address(place)
        if len(work.listed) == 1:
            dots_of_one((mine[0],), right, mine[3], width, out, 0)
        else:
            dots_of_four(mine, right, mine[3], width, out, 8 * size)


@kernel
def exact_cosines(core: Core, work: Scratch, indexes: Vec[int], thread: int, threads: int) -> None:
    """Fill some arrivals' rows. Threads take turns at parts of the history that fit a cache."""
    block, step, longest = core.block, (1 << 16) // (core.plan.width + 64) + 8 & ~7, 0
    for at in range(len(indexes)):
        longest = max(longest, block.arrivals[indexes[at]].item)
    for part in range(thread * step, longest, threads * step):
        at = 0
        while at < len(indexes):
            low, high = _run(core, work, indexes, at, 4)
            stream = core.streams[block.arrivals[indexes[at]].stream]
            low, high, squares = max(low, part), min(high, part + step), stream.dense.squares
            size = max(high - low + 3, 0) & ~3
            _exact_products(stream, core.plan.width, work, low, size)
            for member in range(len(work.listed)):
                i = work.listed[member]
                first, square = stream.items[i].first - stream.base, squares[i]
                row = block.arrivals[indexes[at + member]].scores - first
                for j in range(max(low, first), min(high, i)):
                    product = work.floats[member * size + j - low]
                    block.scores[row + j] = normalised(product, square, squares[j])
            at += len(work.listed)


@kernel
def rough_products(core: Core, work: Scratch, indexes: Vec[int], at: int) -> tuple[int, int, int]:
    """Multiply some arrivals from `indexes[at]` on by the screen's 16-bit vectors.

    Returns `count, start, stride`: how many it took, and that the k-th one's product with item j is
    `work.turned[start + k * stride + j]`. Over UNIT**2, that is within sqrt(width) / UNIT of their
    cosine.
    """
    width, dense = core.plan.width, core.streams[core.block.arrivals[indexes[at]].stream].dense
    low, high = _run(core, work, indexes, at, 48)
    low, count = low & -TILE, len(work.listed)
    stride = (high - low + TILE - 1 & -TILE) + 16
    rounded_units(dense, width, work.listed, work.shorts)
    work.turned.stretch((count + 5) * stride + 16)
    start = (-work.turned.address(0) & 63) // 4 - low
    for first in range(low, high, TILE):
        tile = tile_address(dense.screen, width, first // TILE)
        for top in range(0, count, 6):
            rows = work.shorts.address(top * width)
            out = work.turned.address(start + top * stride + first)
            if count - top == 1:
                one_by_panel(rows, tile, width, out, stride, 0)
            else:
                six_by_panel(rows, tile, width, out, stride, top // 6)
    return count, start, stride


@entry
def vector_rows(core: Core, thread: int, threads: int, start: int, stop: int) -> None:
    """Write one thread's share of the exact cosines of a range of arrivals."""
    work = core.scratch[thread]
    work.order.stretch(0)
    for index in range(start, stop):
        if core.block.arrivals[index].state == FRESH:
            work.order.append(index)
    exact_cosines(core, work, work.order, thread, threads)
