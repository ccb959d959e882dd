"""Take a block in: spot repeats and copies, move the window, and store each item's fields."""

import math

import numpy as np

from l3m_fast.engine.plan import FIRST_NAME, HANDLE, INFORMAL, NAMED, PLAIN, POSITION, TIME, Plan
from l3m_fast.engine.runtime.hashing import extend, hash_bytes, latest, note
from l3m_fast.engine.runtime.instructions import float_of, load_word, lowest_bit
from l3m_fast.engine.runtime.jit import Floats, Ints, Vectors, entry, kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import COPY, FRESH, REPEAT, UNDATED, Arrival, Block, Core
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.text.names import find_names, first_name, handle
from l3m_fast.engine.vectors.vectors import widen

_ONES = 0x0101010101010101
_NULL = ord("n")


@kernel
def _split(block: Block, cells: int) -> None:
    """Find the cells' starts, eight bytes at a time."""
    block.data.resize(len(block.data) + 16)
    block.starts.stretch(cells + 1)
    at = block.starts[0] = 0
    for cell in range(cells):
        step = 8
        while step == 8:
            word = load_word(block.data.address(at))
            step = (
                lowest_bit(np.int64(np.uint64(word) - np.uint64(_ONES)) & ~word & _ONES << 7) >> 3
            )
            at += step
        at += 1
        block.starts[cell + 1] = at


@kernel
def _hash_cell(block: Block, seed: int, cell: int, row: int) -> int:
    """`seed` if the cell is empty, else a hash of both. Cell -1 is the id."""
    at = (cell + 1) * block.size + row
    size = block.starts[at + 1] - 1 - block.starts[at]
    return hash_bytes(seed, block.data.address(block.starts[at]), size) if size else seed


@kernel
def _hash_cells(block: Block, seed: int, cells: Vec[int], row: int) -> int:
    for index in range(len(cells)):
        seed = _hash_cell(block, seed, cells[index], row)
    return seed


@kernel
def _median(times: Vec[float]) -> float:
    """The lower median; NaN of none."""
    for at in range(len(times)):
        below = same = 0
        for other in range(len(times)):
            below += times[other] < times[at]
            same += times[other] == times[at]
        if below <= (len(times) - 1) >> 1 < below + same:
            return times[at]
    return math.nan


@kernel
def _tick(stream: Stream, time: float) -> None:
    """The clock is the running maximum of the median of the last nine times.

    It starts at the third, as a median of fewer could be one wild date.
    """
    times = stream.times
    if len(times) == 9:
        times.drop(1)
    times.append(time)
    median = _median(times)
    if len(times) <= 3:
        stream.origin = stream.clock = median
    elif median > stream.clock:
        stream.clock = median


@kernel
def _expire(plan: Plan, stream: Stream) -> None:
    count = len(stream.items)
    while len(stream.times) >= 3 and stream.first - stream.base < count:
        arrived = stream.items[stream.first - stream.base].clock
        if stream.clock - (arrived if arrived == arrived else stream.origin) < plan.duration:
            break
        stream.first += 1


@kernel
def _original(plan: Plan, stream: Stream, item: int) -> int:
    """The latest live item that this one copies closely enough in time, or -1."""
    time = stream.numbers[item * plan.numbers + TIME]
    serial = stream.items[item].copy
    while serial >= stream.first:
        other = serial - stream.base
        if not abs(time - stream.numbers[other * plan.numbers + TIME]) > plan.copies:
            return other
        serial = stream.items[other].copy
    return -1


@kernel
def open_item(plan: Plan, stream: Stream) -> int:
    """Append an empty item, and return its index."""
    item = len(stream.items)
    stream.latest.resize(len(plan.columns))
    stream.texts.resize(len(plan.channels))
    stream.items.push().first = stream.first
    stream.blank.append(np.uint8(plan.content_only))
    stream.numbers.resize((item + 1) * plan.numbers)
    stream.values.resize((item + 1) * len(plan.columns))
    return item


@kernel
def register(plan: Plan, stream: Stream, item: int) -> None:
    """Make an item the latest with its identity, its content and each of its tracked values."""
    serial, first = stream.base + item, stream.first
    note(stream.identities, stream.items[item].identity, serial, first)
    if plan.copies >= 0:
        note(stream.contents, stream.items[item].content, serial, first)
    for column in range(len(plan.columns)):
        number = plan.columns[column].number
        if number >= 0:
            value = stream.values[item * len(plan.columns) + column]
            last = latest(stream.latest[column], value, first)
            if last >= 0:
                position = stream.numbers[item * plan.numbers + POSITION]
                stream.numbers[(last - stream.base) * plan.numbers + number] = position
            note(stream.latest[column], value, serial, first)


@kernel
def _fill_values(plan: Plan, block: Block, stream: Stream, row: int, item: int) -> None:
    serial = stream.base + item
    for index in range(len(plan.columns)):
        column, here = plan.columns[index], item * len(plan.columns) + index
        at = (column.cell + 1) * block.size + row
        start, stop = block.starts[at], block.starts[at + 1] - 1
        if column.kind == NAMED or column.kind == INFORMAL:
            find_names(stream, block.data, start, stop, index, column.kind == INFORMAL)
        elif column.kind == FIRST_NAME:
            name = first_name(block.data, start, stop)
            taken = latest(stream.latest[index + 1], name, stream.first) >= 0
            stream.values[here] = 0 if taken else name
        elif column.kind == HANDLE:
            stream.values[here] = handle(block.data, start, stop)
        if column.kind <= HANDLE and (column.kind == PLAIN or stream.values[here] == 0):
            stream.values[here] = _hash_cell(block, 0, column.cell, row)
        if column.number >= 0:
            last = latest(stream.latest[index], stream.values[here], stream.first)
            at = item * plan.numbers + column.number
            stream.numbers[at] = math.inf if stream.values[here] else -1.0
            stream.numbers[at + 1] = serial - last if last >= 0 else math.nan


@kernel
def _add_id(stream: Stream, block: Block, row: int, serial: int) -> None:
    ids, start = stream.ids.data, block.starts[row]
    if block.data[start] != _NULL:
        extend(ids, block.data.address(start), block.starts[row + 1] - 1 - start)
    else:
        power = 1
        while power * 10 <= serial:
            power *= 10
        while power:
            ids.append(np.uint8(48 + serial // power % 10))
            power //= 10
    stream.ids.ends.append(len(ids))


@kernel
def _admit(core: Core, arrival: Arrival, numbers: int, vector: int) -> None:
    """`numbers` is the address of the arrival's, and `vector` the hash of its vector."""
    plan, block, row = core.plan, core.block, arrival.row
    stream = core.streams[arrival.stream]
    serial = stream.base + len(stream.items)
    if serial - plan.window > stream.first:
        stream.first = serial - plan.window
    content, identity = _hash_cells(block, vector, plan.content, row), 0
    if block.data[block.starts[row]] != _NULL:
        identity = _hash_cell(block, _hash_cells(block, content, plan.identity, row), -1, row)
    repeated = latest(stream.identities, identity, stream.first)
    if repeated >= 0:
        arrival.state, arrival.item = REPEAT, repeated - stream.base
        return
    time = float_of(load_word(numbers))
    if time == time and not block.trial:
        _tick(stream, time)
        _expire(plan, stream)
    elif time != time and len(stream.times):
        time = stream.clock
    elif time != time and plan.duration < math.inf:
        arrival.state = UNDATED
        return

    item = arrival.item = arrival.high = open_item(plan, stream)
    copy(stream.numbers.address(item * plan.numbers + TIME), numbers, 8 * plan.inputs)
    stream.numbers[item * plan.numbers + POSITION] = serial
    stream.numbers[item * plan.numbers + TIME] = time
    record = stream.items[item]
    record.clock = stream.clock if len(stream.times) >= 3 else math.nan
    record.identity, record.content = identity, content
    record.copy = latest(stream.contents, content, stream.first)
    arrival.original = _original(plan, stream, item)
    arrival.state = FRESH if arrival.original < 0 else COPY
    _fill_values(plan, block, stream, row, item)
    _add_id(stream, block, row, serial)
    if not block.trial:
        register(plan, stream, item)


@kernel
def _hash_vector(address: int, width: int, spare: Vec[np.float32]) -> int:
    """0 for a zero vector."""
    spare.stretch(width + 2)
    copy(spare.address(0), address, 4 * width)
    used = False
    for at in range(width):
        spare[at] += np.float32(0)  # -0 becomes 0
        used |= bool(spare[at] != 0)
    return hash_bytes(0, spare.address(0), 4 * width) if used else 0


@entry
def admit(core: Core, data: bytes, numbers: Floats, vectors: Vectors, route: Ints) -> None:
    """Start a block.

    `data` is as in Block, `numbers` is (rows, Plan.inputs), and `vectors` is (rows, width) or has
    no columns. `route` holds the row and the stream of each arrival in turn.
    """
    plan, block = core.plan, core.block
    block.size = len(numbers) // plan.inputs
    block.data.stretch(len(data))
    for at in range(len(data)):
        block.data[at] = np.uint8(data[np.uint64(at)])
    _split(block, (plan.cells + 1) * block.size)
    block.arrivals.stretch(0)
    block.link_ids.stretch(0)
    block.options.stretch(0)
    block.features.stretch(0)
    block.links.stretch(len(route) // 2 * plan.shortlist)
    width = vectors.shape[1]
    widen(core, width if plan.vectors else 0)
    for index in range(len(route) // 2):
        arrival = block.arrivals.push()
        row = arrival.row = route[2 * index]
        arrival.stream = route[2 * index + 1]
        if arrival.stream >= len(core.streams):
            core.streams.resize(arrival.stream + 1)
        vector = 0
        if width and (plan.copies >= 0 or block.data[block.starts[row]] != _NULL):
            address = np.int64(vectors.ctypes.data) + 4 * width * row
            vector = _hash_vector(address, width, core.scratch[0].residual)
        _admit(core, arrival, np.int64(numbers.ctypes.data) + 8 * plan.inputs * row, vector)
