"""Take a block in: move the window, store each item's fields, and spot those that need no scoring.

Those are repeats, copies, small edits, replies to a known item, and the lines of a stack trace.
"""

import math

import numpy as np

from l3m_fast.engine.plan import FIRST_NAME, HANDLE, INFORMAL, NAMED, PLAIN, POSITION, TIME, Plan
from l3m_fast.engine.runtime.hashing import Table, extend, latest, note
from l3m_fast.engine.runtime.instructions import float_of, load_word
from l3m_fast.engine.runtime.jit import Floats, Ints, Vectors, entry, kernel
from l3m_fast.engine.runtime.lowering import copy, release
from l3m_fast.engine.state.block import (
    AS_COPY,
    AS_EDIT,
    AS_REPLY,
    COPY,
    FRESH,
    REPEAT,
    UNDATED,
    Arrival,
    Block,
    Core,
)
from l3m_fast.engine.state.cells import (
    ID,
    bounds_of,
    content_of,
    hash_cell,
    identity_of,
    name_in,
    read_cells,
    sketch_of,
)
from l3m_fast.engine.state.clock import is_running, tick
from l3m_fast.engine.state.edits import version_of
from l3m_fast.engine.state.stream import REUSED, REVISED, Stream
from l3m_fast.engine.text.log_terms import is_sequel, line_content
from l3m_fast.engine.text.names import find_names, first_name, handle
from l3m_fast.engine.vectors.vectors import widen


@kernel
def open_item(plan: Plan, stream: Stream) -> int:
    """Append an empty item, and return its index."""
    item = len(stream.items)
    stream.latest.resize(len(plan.columns))
    stream.texts.resize(len(plan.channels))
    record = stream.items.push()
    record.first, record.replaces = stream.first, -1
    stream.blank.append(np.uint8(plan.content_only))
    stream.numbers.resize((item + 1) * plan.numbers)
    stream.values.resize((item + 1) * len(plan.columns))
    return item


@kernel
def register(plan: Plan, stream: Stream, item: int) -> None:
    """Make an item the latest with its id, its content and so on, and retire what it replaces."""
    record, serial, base = stream.items[item], stream.base + item, stream.base
    note(stream.names, record.name, serial, base)
    note(stream.identities, record.identity, serial, base)
    note(stream.parents, record.parent, serial, base)
    record.copy = latest(stream.contents, record.content, base)
    if plan.copies >= 0:
        note(stream.contents, record.content, serial, base)
    if record.replaces >= base and not stream.items[record.replaces - base].until:
        stream.items[record.replaces - base].until, stream.retired = serial, True
    for column in range(len(plan.columns)):
        number = plan.columns[column].number
        if number >= 0:
            value = stream.values[item * len(plan.columns) + column]
            stream.numbers[item * plan.numbers + number] = math.inf if value else -1.0
            last = latest(stream.latest[column], value, base)
            if last >= 0:
                stream.numbers[(last - base) * plan.numbers + number] = serial
            note(stream.latest[column], value, serial, base)


@kernel
def register_again(plan: Plan, stream: Stream) -> None:
    """Rebuild the tables of latest items, after some items' hashes were changed."""
    release(stream.names)
    release(stream.identities)
    release(stream.parents)
    release(stream.contents)
    for column in range(len(stream.latest)):
        release(stream.latest[column])
    for item in range(len(stream.items)):
        register(plan, stream, item)


@kernel
def _fill_values(plan: Plan, block: Block, stream: Stream, row: int, item: int) -> None:
    """Hash the fields that signals compare, and note how long ago each tracked value last came."""
    for index in range(len(plan.columns)):
        column, here = plan.columns[index], item * len(plan.columns) + index
        start, stop = bounds_of(block, column.cell, row)
        if column.kind == NAMED or column.kind == INFORMAL:
            find_names(stream, block.data, start, stop, index, column.kind == INFORMAL)
        elif column.kind == FIRST_NAME:
            name = first_name(block.data, start, stop)
            taken = latest(stream.latest[index + 1], name, stream.first) >= 0
            stream.values[here] = 0 if taken else name
        elif column.kind == HANDLE:
            stream.values[here] = handle(block.data, start, stop)
        if column.kind <= HANDLE and (column.kind == PLAIN or stream.values[here] == 0):
            stream.values[here] = hash_cell(block, 0, column.cell, row)
        if column.number >= 0:
            last = latest(stream.latest[index], stream.values[here], stream.first)
            since = stream.base + item - last if last >= 0 else math.nan
            stream.numbers[item * plan.numbers + column.number + 1] = since


@kernel
def _add_id(stream: Stream, block: Block, row: int, item: int) -> None:
    """An item without an id goes by its serial."""
    ids, serial = stream.ids.data, stream.base + item
    if stream.items[item].name:
        start, stop = bounds_of(block, ID, row)
        extend(ids, block.data.address(start), stop - start)
    else:
        power = 1
        while power * 10 <= serial:
            power *= 10
        while power:
            ids.append(np.uint8(48 + serial // power % 10))
            power //= 10
    stream.ids.ends.append(len(ids))


@kernel
def _known_from(block: Block, stream: Stream) -> int:
    """The oldest serial whose id is looked up here. With a state, older ones are `recalled`."""
    return stream.kept_before if block.recalls else stream.first


@kernel
def _counting(stream: Stream, table: Table, key: int, first: int) -> int:
    """The index of the latest item with a key, if it has not been replaced; else -1."""
    serial = latest(table, key, first)
    return -1 if serial < 0 or stream.items[serial - stream.base].until else serial - stream.base


@kernel
def _join_outright(arrival: Arrival, why: int, original: int, story: int) -> None:
    arrival.state, arrival.outright, arrival.original, arrival.story = COPY, why, original, story


@kernel
def _spot_edit(core: Core, stream: Stream, arrival: Arrival) -> None:
    """Note which item this one replaces, if any. A small edit stays in that item's story."""
    plan, block, record = core.plan, core.block, stream.items[arrival.item]
    other = _counting(stream, stream.names, record.name, _known_from(block, stream))
    earlier = block.earlier
    if other >= 0:
        earlier.position, earlier.sketch = stream.base + other, stream.items[other].sketch
        # A state recalls only an item's own time, so the clock's must not count here either.
        undated = stream.items[other].undated
        earlier.time = math.nan if undated else stream.numbers[other * plan.numbers + TIME]
    elif len(block.recalled) and block.recalled[2 * arrival.row].position >= 0:
        earlier = block.recalled[2 * arrival.row]
    else:
        return
    time = stream.numbers[arrival.item * plan.numbers + TIME]
    record.version = np.uint8(version_of(stream, arrival.item, time, earlier))
    if record.version != REUSED:
        record.replaces = earlier.position
    if record.version == REVISED:
        _join_outright(arrival, AS_EDIT, other, earlier.story)


@kernel
def _spot_reply(block: Block, stream: Stream, arrival: Arrival) -> None:
    """A reply joins its parent or, failing that, the other replies to it. So does a late parent."""
    record, row = stream.items[arrival.item], 2 * arrival.row + 1
    parent = record.parent if record.parent != record.name else 0
    other = _counting(stream, stream.names, parent, _known_from(block, stream))
    if other < 0 and parent and len(block.recalled) and block.recalled[row].position >= 0:
        _join_outright(arrival, AS_REPLY, -1, block.recalled[row].story)
        return
    # Under a reused id, the replies so far were to another item.
    if other < 0 and (parent or record.version != REUSED):
        other = _counting(stream, stream.parents, parent if parent else record.name, stream.first)
    if other >= 0 and stream.base + other != record.replaces:
        _join_outright(arrival, AS_REPLY, other, -1)


@kernel
def _spot_copy(plan: Plan, stream: Stream, arrival: Arrival) -> None:
    """A copy joins the latest live item with its content, if their times are close enough."""
    record, time = stream.items[arrival.item], stream.numbers[arrival.item * plan.numbers + TIME]
    serial = latest(stream.contents, record.content, stream.first)
    while serial >= stream.first:
        other = serial - stream.base
        near = not abs(time - stream.numbers[other * plan.numbers + TIME]) > plan.copies
        if near and not stream.items[other].until and serial != record.replaces:
            _join_outright(arrival, AS_COPY, other, -1)
            return
        serial = stream.items[other].copy


@kernel
def _admit(core: Core, arrival: Arrival, numbers: int, vectors: Vectors) -> None:
    """`numbers` is the address of the arrival's own."""
    plan, block, row = core.plan, core.block, arrival.row
    stream = core.streams[arrival.stream]
    serial = stream.base + len(stream.items)
    name = name_in(block, ID, row)
    content = content_of(core, vectors, row) if name or plan.copies >= 0 else 0
    identity = identity_of(plan, block, row, name, content)
    known = stream.kept_before if block.recalls else max(stream.first, serial - plan.window)
    repeated = latest(stream.identities, identity, known)
    if repeated >= 0:
        arrival.state, arrival.item = REPEAT, repeated - stream.base
        return
    stream.first = max(stream.first, serial - plan.window)
    if not block.trial:  # a state notes `kept` only with a new item, so nothing else may move it
        stream.kept = max(stream.kept, serial - plan.window)
    time = float_of(load_word(numbers))
    undated = time != time
    if not undated and not block.trial:
        tick(plan, stream, time)
    elif undated and len(stream.clock.times):
        time = stream.clock.now
    elif undated and plan.needs_times:
        arrival.state = UNDATED
        return
    item = arrival.item = arrival.high = open_item(plan, stream)
    copy(stream.numbers.address(item * plan.numbers + TIME), numbers, 8 * plan.inputs)
    stream.numbers[item * plan.numbers + POSITION] = serial
    stream.numbers[item * plan.numbers + TIME] = time
    record = stream.items[item]
    record.clock = stream.clock.now if is_running(stream.clock) else math.nan
    record.name, record.identity, record.content, record.undated = name, identity, content, undated
    if plan.templates >= 0:  # lines of a log are copies if they have one template
        follows = serial > stream.first and not stream.items[item - 1].until
        record.content = line_content(core, row, stream.items[item - 1].content if follows else 0)
    record.sketch = sketch_of(plan, block, row) if name else 0
    record.parent = name_in(block, plan.cells, row)
    _fill_values(plan, block, stream, row, item)
    _add_id(stream, block, row, item)
    arrival.state, arrival.original = FRESH, -1
    if name:
        _spot_edit(core, stream, arrival)
    if arrival.state == FRESH and (record.parent or stream.parents.used):
        _spot_reply(block, stream, arrival)
    if arrival.state == FRESH and plan.templates >= 0 and is_sequel(record.content):
        _join_outright(arrival, AS_REPLY, item - 1, -1)
    if arrival.state == FRESH:
        _spot_copy(plan, stream, arrival)
    if not block.trial:
        register(plan, stream, item)


@entry
def admit(core: Core, data: bytes, numbers: Floats, vectors: Vectors, route: Ints) -> None:
    """Start a block.

    `data` holds the cells, `numbers` is (rows, Plan.inputs), and `vectors` is (rows, width) or has
    no columns. `route` holds the row and the stream of each arrival in turn.
    """
    plan, block = core.plan, core.block
    columns = plan.cells + (4 if len(block.recalled) else 2)
    read_cells(block, data, columns, len(numbers) // plan.inputs)
    block.arrivals.stretch(0)
    block.merges.stretch(0)
    block.link_ids.stretch(0)
    block.options.stretch(0)
    block.features.stretch(0)
    block.links.stretch(len(route) // 2 * plan.shortlist)
    widen(core, vectors.shape[1] if plan.vectors else 0)
    for index in range(len(route) // 2):
        arrival = block.arrivals.push()
        row = arrival.row = route[2 * index]
        arrival.stream = route[2 * index + 1]
        if arrival.stream >= len(core.streams):
            core.streams.resize(arrival.stream + 1)
        stream = core.streams[arrival.stream]
        if not index or route[2 * index - 1] != arrival.stream:
            stream.kept_before = stream.kept
            if block.stored:  # the state knows the merges of earlier blocks
                release(stream.aliases)
        _admit(core, arrival, np.int64(numbers.ctypes.data) + 8 * plan.inputs * row, vectors)
    block.recalled.stretch(0)
