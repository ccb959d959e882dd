"""Pack a run of one stream's items as bytes, and put them back into a stream without scoring them.

Such a run is a *segment*. It holds only what was fixed when each item arrived: first the items,
then their answers. Word counts, centroids and the like are exact sums, which are summed again.

State files depend on this layout. A `legacy` segment is one of format 1, which has fewer fields.
"""

import math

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
from l3m_fast.engine.decide.clusters import enter, open_cluster
from l3m_fast.engine.plan import SENTENCES, Plan
from l3m_fast.engine.runtime.hashing import extend, start_of
from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.admit import open_item, register
from l3m_fast.engine.state.block import COPY, Core, Parcel, Scratch
from l3m_fast.engine.state.cells import name_among
from l3m_fast.engine.state.clock import RECENT
from l3m_fast.engine.state.inherit import start_at
from l3m_fast.engine.state.stream import FORGOTTEN, Stream, Terms
from l3m_fast.engine.text.terms import number_terms
from l3m_fast.engine.text.weights import count_row
from l3m_fast.engine.vectors.vectors import add_scaled, add_vector, whole_unit, widen

_SHORT = 1 << 16


@kernel
def _pack_text(parcel: Parcel, text: Terms, start: int, stop: int, work: Scratch) -> None:
    """Pack the keys of the terms in some rows, then the rows, with terms as places in that list.

    A place takes 16 bits, or 32 if there are more terms than that can count.
    """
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
def pack_items(core: Core, stream: Stream, start: int, stop: int, whole: bool) -> None:
    """Append the stream's window, its clock and some items: `whole`, or only what a scan reads."""
    plan, parcel, columns, clock = core.plan, core.parcel, len(core.plan.columns), stream.clock
    for word in (stream.base + start, stop - start, stream.first, len(clock.times)):
        put(parcel, word)
    extend(parcel.data, clock.times.address(0), 8 * len(clock.times))
    for time in (clock.now, clock.origin, clock.leapt, clock.settled, clock.proposed):
        put_float(parcel, time)
    put(parcel, clock.votes)
    put(parcel, stream.kept)
    for item in range(start, stop):
        record = stream.items[item]
        for word in (record.first, record.identity, record.content, record.replaces):
            put(parcel, word)
        put_float(parcel, record.clock)
        put(parcel, record.sketch)
        put(parcel, record.parent)
        flags = 8 * record.undated + 2 * record.version + (record.until == FORGOTTEN)
        parcel.data.append(np.uint8(flags))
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
def _take_byte(parcel: Parcel) -> int:
    take(parcel, 1, 1)
    return int(parcel.data[parcel.at - 1])


@kernel
def _unpack_item(plan: Plan, stream: Stream, parcel: Parcel, legacy: bool) -> None:
    item, columns = open_item(plan, stream), len(plan.columns)
    record = stream.items[item]
    record.first, record.identity = take_word(parcel), take_word(parcel)
    record.content, replaces = take_word(parcel), take_word(parcel)
    record.clock = take_float(parcel)
    if not legacy:
        record.replaces = replaces
        record.sketch, record.parent = take_word(parcel), take_word(parcel)
        flags = _take_byte(parcel)
        record.version, record.until = np.uint8(flags >> 1 & 3), FORGOTTEN * (flags & 1)
        record.undated = flags & 8 != 0
    if max(record.first - 1, replaces) >= stream.base + item:
        raise ValueError("an item refers to a later one")
    stream.blank[item] = np.uint8(_take_byte(parcel))
    numbers, values = take(parcel, plan.numbers, 8), take(parcel, columns, 8)
    copy(stream.numbers.address(item * plan.numbers), numbers, 8 * plan.numbers)
    copy(stream.values.address(item * columns), values, 8 * columns)
    take_string(parcel, stream.ids)
    record.name = name_among(stream.ids, item) if record.identity else 0
    register(plan, stream, item)


@kernel
def unpack_items(core: Core, stream: Stream, legacy: bool) -> None:
    """Append what `pack_items` wrote. The items are in no cluster yet."""
    plan, parcel, unit, clock = core.plan, core.parcel, core.scratch[0].unit, stream.clock
    serial, count, first = take_word(parcel), take_word(parcel), take_word(parcel)
    start, times = len(stream.items), take_word(parcel)
    if start == 0:
        start_at(core, stream, serial)
    if serial != stream.base + start or count < 1 or not 0 <= times <= RECENT:
        raise ValueError("some rows are missing")
    clock.times.stretch(times)
    copy(clock.times.address(0), take(parcel, times, 8), 8 * times)
    clock.now, clock.origin = take_float(parcel), take_float(parcel)
    clock.leapt, clock.settled, kept = -math.inf, -math.inf, first
    if not legacy:
        clock.leapt = take_float(parcel)
        clock.settled, clock.proposed = take_float(parcel), take_float(parcel)
        clock.votes, kept = take_word(parcel), take_word(parcel)
    stream.first, stream.kept = max(first, stream.base), max(kept, stream.base)
    for _ in range(count):
        _unpack_item(plan, stream, parcel, legacy)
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
def _pack_answers(parcel: Parcel, stream: Stream, start: int, stop: int) -> None:
    put(parcel, stream.born)
    for item in range(start, stop):
        record = stream.items[item]
        put(parcel, 2 * record.cluster + record.new)
        put_float(parcel, record.score)
        put_float(parcel, record.probability)
        put_string(parcel, stream.links, item)


@kernel
def _unpack_answers(parcel: Parcel, stream: Stream, legacy: bool) -> None:
    stream.born = max(stream.born, take_word(parcel))
    for item in range(len(stream.links.ends), len(stream.items)):
        record, word = stream.items[item], take_word(parcel)
        record.cluster, record.new = word >> 1, word & 1 == 1
        record.score, record.probability = take_float(parcel), take_float(parcel)
        take_string(parcel, stream.links)
        if legacy:
            record.cluster, record.score = word, math.nan
            record.new = stream.links.ends[item] == start_of(stream.links.ends, item)


@kernel
def _pack_segment(core: Core, stream: Stream, start: int, stop: int) -> None:
    """The serials from `start` up to `stop`, without any that have expired for good."""
    start, stop = max(start, stream.kept) - stream.base, stop - stream.base
    pack_items(core, stream, start, stop, True)
    _pack_answers(core.parcel, stream, start, stop)


@entry
def pack_segment(core: Core, stream: Stream, start: int, stop: int) -> None:
    core.parcel.data.stretch(0)
    _pack_segment(core, stream, start, stop)


@entry
def pack_block(core: Core) -> None:
    """Pack a segment for each stream that the decided block added to."""
    arrivals, parcel = core.block.arrivals, core.parcel
    parcel.data.stretch(0)
    parcel.segments.stretch(0)
    added = 0
    for index in range(len(arrivals)):
        number = arrivals[index].stream
        added += arrivals[index].state <= COPY
        if added and (index + 1 == len(arrivals) or arrivals[index + 1].stream != number):
            stream = core.streams[number]
            stop = stream.base + len(stream.items)
            _pack_segment(core, stream, stop - added, stop)
            segment, added = parcel.segments.push(), 0
            segment.stream, segment.end = number, len(parcel.data)
            segment.kept, segment.stop, segment.born, segment.clock = _span(stream)


@kernel
def _span(stream: Stream) -> tuple[int, int, int, float]:
    now = stream.clock.now if len(stream.clock.times) else math.nan
    return stream.kept, stream.base + len(stream.items), stream.born, now


@entry
def span_of(stream: Stream) -> tuple[int, int, int, float]:
    """A stream's kept serials from and up to, the ids that it has given out, and its clock."""
    return _span(stream)


@entry
def unpack_segment(core: Core, stream: Stream, data: bytes, legacy: bool) -> None:
    """Append a segment to a stream. A malformed one raises ValueError."""
    fill(core.parcel, data)
    unpack_items(core, stream, legacy)
    _unpack_answers(core.parcel, stream, legacy)


@entry
def regroup(core: Core, stream: Stream, stories: Ints, slots: Ints) -> None:
    """Put all items of a stream that has no clusters yet into `stories[slots[item]]`."""
    refocus(core.plan, core.scratch[0])
    for story in stories:
        open_cluster(stream, story)
    for item in range(len(stream.items)):
        enter(core, stream, open_cluster(stream, -1) if stream.items[item].until else slots[item])
