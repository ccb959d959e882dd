"""Change a stream between blocks, as a person asks: merge, move and forget."""

import math

import numpy as np

from l3m_fast.engine.decide.clusters import (
    absorb,
    is_larger,
    move,
    pin,
    set_aside,
    slot_of,
    story_of,
)
from l3m_fast.engine.plan import TIME, Plan
from l3m_fast.engine.runtime.hashing import Ragged, Table, latest, note, start_of
from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.runtime.lowering import copy, release
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.admit import register_again
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.cells import name_among
from l3m_fast.engine.state.stream import FORGOTTEN, Stream, Terms
from l3m_fast.engine.text.terms import number_terms
from l3m_fast.engine.text.weights import first_from
from l3m_fast.engine.vectors.screen import erase_copy
from l3m_fast.engine.vectors.vectors import add_scaled, whole_unit

_NO_TERM = 0x5EA1ED5EA1ED5EA1
"""The key that stands in a forgotten row for each of its terms. No text has it."""


@entry
def find_story(core: Core, number: int, cluster_id: int) -> int:
    return story_of(core.streams[number], cluster_id)


@entry
def merge_stories(core: Core, number: int, survivor: int, absorbed: int) -> None:
    stream = core.streams[number]
    refocus(core.plan, core.scratch[0])
    larger, smaller = slot_of(stream, survivor), slot_of(stream, absorbed)
    if not is_larger(stream, larger, smaller):  # the smaller one's members are moved
        larger, smaller = smaller, larger
    absorb(core, stream, larger, smaller, survivor)


@entry
def move_items(core: Core, number: int, positions: Ints, story: int, pinned: Ints) -> None:
    """Put some items into a story. Their old stories, and those in `pinned`, count as corrected."""
    stream = core.streams[number]
    refocus(core.plan, core.scratch[0])
    for corrected in pinned:
        pin(stream, corrected)
    slot = slot_of(stream, story) if len(positions) else -1
    for position in positions:
        item = position - stream.base
        if item >= 0 and not stream.items[item].until:
            pin(stream, stream.clusters[int(stream.slots[item])].id)
            move(core, stream, item, slot)


@kernel
def _blank_row(text: Terms, item: int, counted: bool, indexed: bool, keys: Vec[int]) -> None:
    """Take a row out of the counts and the index. It keeps its length, but has no weight left."""
    keys.stretch(0)
    keys.append(_NO_TERM)
    number_terms(text, keys)
    for at in range(start_of(text.ends, item), text.ends[item]):
        term = int(text.terms[at])
        text.vocabulary[term].count -= np.int32(counted)
        if indexed:
            postings, place = text.postings[term], first_from(text, term, item)
            size = postings.address(len(postings)) - postings.address(place + 1)
            copy(postings.address(place), postings.address(place + 1), size)
            postings.stretch(len(postings) - 1)
        text.terms[at], text.weights[at] = np.int32(keys[0]), np.uint16(0)
    text.lengths[item] = np.float32(0)


@kernel
def _blank_vector(plan: Plan, stream: Stream, item: int, unit: Vec[float]) -> None:
    dense = stream.dense
    if plan.background:
        dense.backgrounds[item] = 0
        if stream.base + item >= dense.expired:
            whole_unit(dense, plan.width, item, unit)
            add_scaled(dense.total, unit, -1)
    for at in range(item * plan.width, (item + 1) * plan.width):
        dense.rows[at] = np.float32(0)
    dense.squares[item] = 0
    erase_copy(dense.screen, plan.width, item)


@kernel
def erase(core: Core, stream: Stream, item: int) -> None:
    """Leave an item that is in no story with nothing but its position and its time."""
    plan, work, record = core.plan, core.scratch[0], stream.items[item]
    for channel in range(len(plan.channels)):
        text = stream.texts[channel]
        counted = stream.base + item >= text.expired
        _blank_row(text, item, counted, plan.channels[channel].indexed, work.order)
    if plan.vectors:
        _blank_vector(plan, stream, item, work.unit)
    for at in range(TIME + 1, plan.numbers):
        stream.numbers[item * plan.numbers + at] = 0
    for at in range(len(plan.columns)):
        stream.values[item * len(plan.columns) + at] = 0
    record.name = record.identity = record.sketch = record.parent = record.content = 0
    record.until, record.score, stream.retired = FORGOTTEN, math.nan, True
    stream.blank[item] = np.uint8(1)


@kernel
def _drop_ids(stream: Stream, ids: Ragged, names: Table, changed: Vec[int]) -> None:
    """Empty the entries of forgotten items, and those that hash to one of the `names`.

    The serials of the items whose entries were emptied are appended to `changed`.
    """
    before = len(changed)
    for item in range(len(ids.ends)):
        gone = stream.items[item].until == FORGOTTEN and ids.ends[item] > start_of(ids.ends, item)
        if gone or (names.used and latest(names, name_among(ids, item), 0) >= 0):
            changed.append(stream.base + item)
    start = size = 0
    for item in range(len(ids.ends)):
        if before < len(changed) and changed[before] == stream.base + item:
            before += 1
        else:
            copy(ids.data.address(size), ids.data.address(start), ids.ends[item] - start)
            size += ids.ends[item] - start
        start, ids.ends[item] = ids.ends[item], size
    ids.data.stretch(size)


@kernel
def _table_of(names: Ints, table: Table) -> None:
    release(table)
    for name in names:
        note(table, name, 0, 0)


@entry
def forget_items(core: Core, number: int, positions: Ints, names: Ints) -> None:
    """Erase some items, and every link to an id with one of the `names`.

    `Parcel.words` gets the positions of all items that changed.
    """
    stream, changed, table = core.streams[number], core.parcel.words, core.parcel.table
    refocus(core.plan, core.scratch[0])
    for position in positions:
        item = position - stream.base
        if item >= 0 and stream.items[item].until != FORGOTTEN:
            set_aside(core, stream, item)
            erase(core, stream, item)
    changed.stretch(0)
    release(table)
    _drop_ids(stream, stream.ids, table, changed)
    _table_of(names, table)
    _drop_ids(stream, stream.links, table, changed)
    register_again(core.plan, stream)


@entry
def find_items(core: Core, number: int, names: Ints) -> None:
    """Give `Parcel.words` the position and the name of each live item with one of the `names`."""
    stream, found, table = core.streams[number], core.parcel.words, core.parcel.table
    _table_of(names, table)
    found.stretch(0)
    for item in range(stream.kept - stream.base, len(stream.items)):
        name = name_among(stream.ids, item)
        if latest(table, name, 0) >= 0:
            found.append(stream.base + item)
            found.append(name)
