"""Encoded rows as bytes, and back into a stream without scoring.

A segment is a run of one stream's items: `pack_rows`, then `pack_decisions`. It holds only what was
frozen on arrival. Every running statistic is an exact sum over live rows, and is summed again.
State files depend on this layout: a change here needs a new format version.
"""

import numpy as np

from l3m_fast.engine.codec.parcel import (
    fill,
    put,
    put_float,
    put_string,
    take,
    take_float,
    take_string,
    take_word,
)
from l3m_fast.engine.decide.centroids import update_centroids
from l3m_fast.engine.decide.clusters import enter, open_cluster
from l3m_fast.engine.plan import JOIN, SENTENCES, Plan
from l3m_fast.engine.runtime.hashing import extend, start_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.admit import open_item, register
from l3m_fast.engine.state.block import COPY, Core, Parcel, Scratch
from l3m_fast.engine.state.stream import Stream, Terms
from l3m_fast.engine.text.terms import number_terms
from l3m_fast.engine.text.weights import count_row
from l3m_fast.engine.vectors.vectors import add_scaled, add_vector, whole_unit, widen

_SHORT = 1 << 16


@kernel
def _pack_text(parcel: Parcel, text: Terms, start: int, stop: int, work: Scratch) -> None:
    """The keys of the terms used, then the rows by place in that list, 16 bits at a time."""
    low, size = start_of(text.ends, start), text.ends[stop - 1] - start_of(text.ends, start)
    places, used, shorts = work.dots, work.touched, parcel.shorts
    if len(places) < len(text.vocabulary):
        places.resize(len(text.vocabulary))
    used.stretch(size + 1)
    shorts.stretch(2 * size)
    count = 0
    for at in range(size):
        term = used[count] = text.terms[low + at]
        place = int(places[int(term)])
        count += place == 0
        place = place if place else count
        places[int(term)] = np.int32(place)
        shorts[at], shorts[size + at] = np.uint16(place - 1), np.uint16(place - 1 >> 16)
    put(parcel, count)
    put(parcel, size)
    for at in range(count):
        put(parcel, text.vocabulary[int(used[at])].key)
        places[int(used[at])] = np.int32(0)
    used.stretch(0)
    extend(parcel.data, shorts.address(0), size * (4 if count > _SHORT else 2))
    extend(parcel.data, text.weights.address(low), 2 * size)
    extend(parcel.data, text.lengths.address(start), 4 * (stop - start))
    for item in range(start, stop):
        put(parcel, text.ends[item] - low)


@kernel
def _unpack_text(parcel: Parcel, text: Terms, count: int, indexed: bool) -> None:
    terms, shorts, low, first = parcel.words, parcel.shorts, len(text.terms), len(text.ends)
    known, size = take_word(parcel), take_word(parcel)
    keys, halves = take(parcel, known, 8), 2 if known > _SHORT else 1
    terms.stretch(known)
    copy(terms.address(0), keys, 8 * known)
    number_terms(text, terms)
    places = take(parcel, size, 2 * halves)
    shorts.stretch(halves * size)
    copy(shorts.address(0), places, 2 * halves * size)
    text.terms.stretch(low + size)
    text.weights.stretch(low + size)
    text.counts.stretch(low + size)
    text.lengths.stretch(first + count)
    copy(text.weights.address(low), take(parcel, size, 2), 2 * size)
    copy(text.lengths.address(first), take(parcel, count, 4), 4 * count)
    for item in range(first, first + count):
        text.ends.append(low + take_word(parcel))
        if not start_of(text.ends, item) <= text.ends[item] <= low + size:
            raise ValueError("a row is out of place")
        for at in range(start_of(text.ends, item), text.ends[item]):
            high = int(np.int64(shorts[size + at - low])) if halves > 1 else 0
            place = high << 16 | int(np.int64(shorts[at - low]))
            if place >= known:
                raise ValueError("a term is unknown")
            text.terms[at] = np.int32(terms[place])
            # Past its arrival, a row's counts only guide the order of a scan.
            text.counts[at] = np.uint16(min(int(text.vocabulary[terms[place]].count), _SHORT - 1))
        count_row(text, item, indexed)


@kernel
def pack_rows(core: Core, stream: Stream, start: int, stop: int, whole: bool) -> None:
    """Append the stream's header and some items to `core.parcel`: `whole`, or only for a scan."""
    plan, parcel, columns = core.plan, core.parcel, len(core.plan.columns)
    for word in (stream.base + start, stop - start, stream.first, len(stream.times)):
        put(parcel, word)
    extend(parcel.data, stream.times.address(0), 8 * len(stream.times))
    put_float(parcel, stream.clock)
    put_float(parcel, stream.origin)
    for item in range(start, stop):
        record = stream.items[item]
        for word in (record.first, record.identity, record.content, record.copy):
            put(parcel, word)
        put_float(parcel, record.clock)
        parcel.data.append(stream.blank[item])
        extend(parcel.data, stream.numbers.address(item * plan.numbers), 8 * plan.numbers)
        extend(parcel.data, stream.values.address(item * columns), 8 * columns)
        put_string(parcel, stream.ids, item)
    for channel in range(len(plan.channels)):
        scanned = plan.channels[channel].linked and plan.channels[channel].unit != SENTENCES
        encoded = whole or scanned
        put(parcel, int(encoded))
        if encoded:
            _pack_text(parcel, stream.texts[channel], start, stop, core.scratch[0])
    if plan.vectors:
        dense, count = stream.dense, stop - start
        put(parcel, plan.width)
        extend(parcel.data, dense.rows.address(start * plan.width), 4 * plan.width * count)
        if plan.background:
            extend(parcel.data, dense.backgrounds.address(start), 8 * count)


@kernel
def _unpack_item(plan: Plan, stream: Stream, parcel: Parcel) -> None:
    item, columns = open_item(plan, stream), len(plan.columns)
    record = stream.items[item]
    record.first, record.identity = take_word(parcel), take_word(parcel)
    record.content, record.copy = take_word(parcel), take_word(parcel)
    record.clock = take_float(parcel)
    if max(record.first - 1, record.copy) >= stream.base + item:
        raise ValueError("an item refers to a later one")
    copy(stream.blank.address(item), take(parcel, 1, 1), 1)
    numbers, values = take(parcel, plan.numbers, 8), take(parcel, columns, 8)
    copy(stream.numbers.address(item * plan.numbers), numbers, 8 * plan.numbers)
    copy(stream.values.address(item * columns), values, 8 * columns)
    take_string(parcel, stream.ids)
    stream.first = max(record.first, stream.base)
    register(plan, stream, item)


@kernel
def unpack_rows(core: Core, stream: Stream) -> None:
    """Append what `pack_rows` wrote, and count it. The items are in no cluster yet."""
    plan, parcel, unit = core.plan, core.parcel, core.scratch[0].unit
    serial, count, first = take_word(parcel), take_word(parcel), take_word(parcel)
    start, times = len(stream.items), take_word(parcel)
    if start == 0:
        stream.base = stream.expired = stream.dense.expired = serial
        stream.texts.resize(len(plan.channels))
        for channel in range(len(plan.channels)):
            stream.texts[channel].expired = serial
    if serial != stream.base + start or count < 1 or first >= serial + count or not 0 <= times <= 9:
        raise ValueError("some rows are missing")
    stream.times.stretch(times)
    copy(stream.times.address(0), take(parcel, times, 8), 8 * times)
    stream.clock, stream.origin = take_float(parcel), take_float(parcel)
    for _ in range(count):
        _unpack_item(plan, stream, parcel)
    stream.first = max(first, stream.base)
    for channel in range(len(plan.channels)):
        if take_word(parcel):
            _unpack_text(parcel, stream.texts[channel], count, plan.channels[channel].indexed)
    if plan.vectors:
        width = take_word(parcel)
        rows = take(parcel, width, 4 * count)
        widen(core, width)
        for item in range(start, start + count):
            add_vector(plan, stream, rows + 4 * width * (item - start), width)
            if plan.background:
                stream.dense.backgrounds.append(take_float(parcel))
                whole_unit(stream.dense, plan.width, item, unit)
                add_scaled(stream.dense.total, unit, 1)


@kernel
def pack_decisions(parcel: Parcel, stream: Stream, start: int, stop: int) -> None:
    """An item that has expired since may show any cluster; `pack_block` leaves those out."""
    put(parcel, stream.born)
    for item in range(start, stop):
        put(parcel, stream.clusters[int(stream.slots[item])].id)
        put(parcel, stream.items[item].member)
        put_float(parcel, stream.items[item].probability)
        put_string(parcel, stream.links, item)


@kernel
def unpack_decisions(core: Core, stream: Stream) -> None:
    """Enter each undecided item in the cluster that `pack_decisions` wrote for it."""
    parcel, work = core.parcel, core.scratch[0]
    refocus(core.plan, work)
    stream.born = take_word(parcel)
    for item in range(len(stream.slots), len(stream.items)):
        cluster, member = take_word(parcel), take_word(parcel) - stream.base
        if member >= item:
            raise ValueError("an item refers to a later one")
        stream.items[item].probability = take_float(parcel)
        take_string(parcel, stream.links)
        stream.items[item].new = stream.links.ends[item] == start_of(stream.links.ends, item)
        enter(stream, int(stream.slots[member]) if member >= 0 else open_cluster(stream, cluster))
        if core.plan.rule == JOIN:
            update_centroids(core.plan, stream, work, item, 1)


@entry
def pack_block(core: Core) -> None:
    """Pack a segment of the decided block's live items for each stream that it added to.

    `cuts` gets four numbers for each: the stream, the serial of its oldest live item, the serial
    past its last, and where the segment ends.
    """
    arrivals, parcel = core.block.arrivals, core.parcel
    parcel.data.stretch(0)
    parcel.cuts.stretch(0)
    added = 0
    for index in range(len(arrivals)):
        number = arrivals[index].stream
        added += arrivals[index].state <= COPY
        if added and (index + 1 == len(arrivals) or arrivals[index + 1].stream != number):
            stream = core.streams[number]
            stop = len(stream.items)
            start, added = max(stop - added, stream.first - stream.base), 0
            pack_rows(core, stream, start, stop, True)
            pack_decisions(parcel, stream, start, stop)
            for word in (number, stream.first, stream.base + stop, len(parcel.data)):
                parcel.cuts.append(word)


@entry
def unpack_segment(core: Core, number: int, data: bytes) -> int:
    """Append a segment to a stream, and count its items. A malformed one raises ValueError."""
    fill(core.parcel, data)
    if number >= len(core.streams):
        core.streams.resize(number + 1)
    stream = core.streams[number]
    before = len(stream.items)
    unpack_rows(core, stream)
    unpack_decisions(core, stream)
    return len(stream.items) - before
