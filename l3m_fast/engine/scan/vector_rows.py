"""Whole rows of vector cosines, for the rules that sum over every link and for training."""

from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.state.block import FRESH, Block, Core, Scratch
from l3m_fast.engine.vectors.dots import dots_of_four, dots_of_one
from l3m_fast.engine.vectors.vectors import normalised


@kernel
def _group_size(block: Block, index: int, stop: int) -> int:
    """How many arrivals from `index` on, up to four, are fresh items of one stream."""
    count = 0
    while count < 4 and index + count < stop:
        arrival = block.arrivals[index + count]
        if arrival.state != FRESH or arrival.stream != block.arrivals[index].stream:
            break
        count += 1
    return count


@kernel
def _fill(core: Core, work: Scratch, index: int, count: int, start: int, stop: int) -> None:
    """Write the cosines of a group of arrivals with the items in a range."""
    block, width, i = core.block, core.plan.width, core.block.arrivals[index].item
    stream = core.streams[block.arrivals[index].stream]
    dense, products = stream.dense, work.floats
    first = stream.items[i].first
    for member in range(1, count):
        first = min(first, stream.items[i + member].first)
    start, stop = max(start, first - stream.base), min(stop, i + count - 1)
    size = max(stop - start + 3, 0) & ~3
    products.stretch(4 * size)
    left, last = dense.rows.address(i * width), dense.rows.address((i + count - 1) * width)
    for place in range(0, size, 4):
        right, out = dense.rows.address((start + place) * width), products.address(place)
        if count == 1:
            dots_of_one(left, right, last, width, out, 0)
        else:
            dots_of_four(left, right, last, width, out, 8 * size)
    for member in range(count):
        low, square = stream.items[i + member].first - stream.base, dense.squares[i + member]
        at = block.arrivals[index + member].scores - low
        for j in range(start if start > low else low, stop if stop < i + member else i + member):
            product = products[member * size + j - start]
            block.scores[at + j] = normalised(product, square, dense.squares[j])


@entry
def vector_rows(core: Core, thread: int, threads: int, start: int, stop: int) -> None:
    """Write one thread's share of some arrivals' cosines, a cache's worth of history at a time.

    Threads share out the history and not the arrivals, so that each vector is fetched once.
    """
    block, step, longest = core.block, (1 << 16) // (core.plan.width + 64) + 8 & ~7, 0
    for index in range(start, stop):
        longest = max(longest, block.arrivals[index].item)
    for low in range(thread * step, longest, threads * step):
        index = start
        while index < stop:
            count = _group_size(block, index, stop)
            if count:
                _fill(core, core.scratch[thread], index, count, low, low + step)
            index += max(count, 1)
