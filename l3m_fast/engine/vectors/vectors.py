"""Store vectors, and take their exact cosines."""

import math

import numpy as np

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.instructions import prefetch_far
from l3m_fast.engine.runtime.jit import Vectors, entry, kernel, unordered_kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import nearest
from l3m_fast.engine.state.block import COPY, Core
from l3m_fast.engine.state.stream import UNIT, Dense, Stream
from l3m_fast.engine.state.thread_ranges import share
from l3m_fast.engine.vectors.dots import dot, dots_of_pairs

HIGHEST_BACKGROUND = 0.85
"""A stream more alike than this is taken to be about one thing, not to have a high background."""

_TWO_PAGES = 2048
"""Of memory, in float32."""


@kernel
def normalised(product: float, left: float, right: float) -> float:
    """A cosine, from a dot product and two squared norms. A copy's is exactly 1."""
    value = product / math.sqrt(left * right if left * right > 0 else 1.0)
    return value if value < 1 else 1.0


@kernel
def _prefetch_row(address: int, width: int) -> None:
    for line in range(address, address + 4 * width, 64):
        prefetch_far(line)


@kernel
def prefetch_arrival(core: Core, index: int) -> None:
    """Start to load an arrival's stored vector, if the block has such an arrival."""
    if index < len(core.block.arrivals):
        arrival, width = core.block.arrivals[index], core.plan.width
        _prefetch_row(core.streams[arrival.stream].dense.rows.address(arrival.item * width), width)


@kernel
def four_rows(dense: Dense, width: int, items: Vec[int], at: int) -> tuple[int, int, int, int]:
    """The addresses of the vectors of four items from `items[at]` on. The last may be repeated."""
    rows, last = dense.rows, len(items) - 1
    return (
        rows.address(items[at] * width),
        rows.address(items[min(at + 1, last)] * width),
        rows.address(items[min(at + 2, last)] * width),
        rows.address(items[min(at + 3, last)] * width),
    )


@kernel
def cosines(dense: Dense, width: int, i: int, items: Vec[int], out: Vec[float], at: int) -> None:
    """Write item i's cosines with some items from `out[at]` on. Three more may be overwritten."""
    row, size = dense.rows.address(i * width), len(out)
    out.stretch(size + 3)  # the last four may reach past the end
    out.stretch(size)
    for pair in range(0, len(items), 4):
        for later in range(pair + 4, min(pair + 8, len(items))):
            _prefetch_row(dense.rows.address(items[later] * width), width)
        others = four_rows(dense, width, items, pair)
        dots_of_pairs((row, row, row, row), others, width, out.address(at + pair))
    for pair in range(len(items)):
        out[at + pair] = normalised(out[at + pair], dense.squares[i], dense.squares[items[pair]])


@kernel
def whole_unit(dense: Dense, width: int, item: int, unit: Vec[float]) -> None:
    """Scale an item's vector to length UNIT and round it, so that sums of such are exact."""
    scale = UNIT / math.sqrt(dense.squares[item]) if dense.squares[item] else 0.0
    unit.stretch(width)
    for at in range(width):
        unit[at] = nearest(float(dense.rows[item * width + at]) * scale)


@kernel
def rounded_units(dense: Dense, width: int, items: Vec[int], out: Vec[np.int16]) -> None:
    """The same for several items, as rows of 16-bit integers, and room for five more rows."""
    out.stretch((len(items) + 5) * width)
    for row in range(len(items)):
        square, start = dense.squares[items[row]], items[row] * width
        scale = UNIT / math.sqrt(square) if square else 0.0
        for at in range(width):
            whole = np.int32(nearest(float(dense.rows[start + at]) * scale))
            out[row * width + at] = np.int16(whole)


@unordered_kernel
def whole_dot(left: Vec[float], right: Vec[float]) -> float:
    """The dot product of two vectors of whole numbers."""
    total = 0.0
    for at in range(min(len(left), len(right))):
        total += left[at] * right[at]
    return total


@kernel
def add_scaled(total: Vec[float], part: Vec[float], factor: float) -> None:
    total.resize(len(part))
    for at in range(len(part)):
        total[at] += factor * part[at]


@kernel
def background(plan: Plan, stream: Stream, item: int) -> float:
    """The cosine that an item has with unrelated ones: its mean cosine with its history, or 0."""
    if not plan.background:
        return 0.0
    live = stream.base + item - stream.items[item].first + int(stream.items[item].elsewhere)
    mean = stream.dense.backgrounds[item] / (live + 1)
    return 0.0 if mean < 0 else mean if mean < HIGHEST_BACKGROUND else HIGHEST_BACKGROUND


@kernel
def _sum_from(plan: Plan, stream: Stream, first: int, unit: Vec[float]) -> None:
    """Make the total cover the items from serial `first` on, which may lie either way."""
    dense = stream.dense
    if plan.background:
        for serial in range(min(dense.expired, first), max(dense.expired, first)):
            whole_unit(dense, plan.width, serial - stream.base, unit)
            add_scaled(dense.total, unit, 1 if first < dense.expired else -1)
    dense.expired = first


@kernel
def _set_count(dense: Dense, width: int, count: int) -> None:
    if not len(dense.rows) and count * width >= _TWO_PAGES:
        dense.rows.stretch(2 * count * width)  # room for a second block costs nothing until used
    dense.rows.stretch(count * width)
    dense.squares.stretch(count)


@kernel
def _set_vector(dense: Dense, width: int, item: int, address: int, size: int) -> None:
    row = dense.rows.address(item * width)
    copy(row, address, 4 * size)
    for at in range(size, width):
        dense.rows[item * width + at] = np.float32(0)
    dense.squares[item] = dot(row, row, width)


@kernel
def add_vector(plan: Plan, stream: Stream, address: int, size: int) -> None:
    """Append the `size` float32 at an address as the next row."""
    item = len(stream.dense.squares)
    _set_count(stream.dense, plan.width, item + 1)
    _set_vector(stream.dense, plan.width, item, address, size)


@kernel
def widen(core: Core, size: int) -> None:
    """When the first vector comes, set the width and give all earlier items rows of zeros."""
    if size > core.plan.width:
        core.plan.width = (size + 7) & ~7
        for index in range(len(core.streams)):
            dense = core.streams[index].dense
            dense.rows.resize(len(dense.squares) * core.plan.width)


@kernel
def _add_background(core: Core, stream: Stream, item: int, unit: Vec[float]) -> None:
    plan, dense = core.plan, stream.dense
    _sum_from(plan, stream, stream.items[item].first, unit)
    if plan.background:
        whole_unit(dense, plan.width, item, unit)
        dense.backgrounds.append(whole_dot(dense.total, unit) / UNIT**2)
        if not core.block.trial:
            add_scaled(dense.total, unit, 1)


@entry
def encode_vectors(core: Core, thread: int, threads: int, phases: int, vectors: Vectors) -> None:
    """In three phases: make room, store the vectors, and take their backgrounds."""
    block, width, size = core.block, core.plan.width, vectors.shape[1]
    source = int(np.int64(vectors.ctypes.data))
    for phase in (1, 2, 4):
        if not phases & phase:
            continue
        for index in share(block, thread, threads, phase != 2):
            arrival = block.arrivals[index]
            stream, item = core.streams[arrival.stream], arrival.item
            if arrival.state > COPY:
                continue
            if phase == 1:
                _set_count(stream.dense, width, len(stream.items))
            elif phase == 2:
                later = block.arrivals[min(index + 2, len(block.arrivals) - 1)]
                _prefetch_row(source + 4 * size * later.row, size)  # with keys, rows lie far apart
                _set_vector(stream.dense, width, item, source + 4 * size * arrival.row, size)
                if stream.dense.squares[item]:
                    stream.blank[item] = np.uint8(0)
            else:
                if core.plan.background:
                    prefetch_arrival(core, index + 2)
                _add_background(core, stream, item, core.scratch[thread].unit)
