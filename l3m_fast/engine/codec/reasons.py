"""The reasons for a decision as bytes: their layout, the kernels that write it, and its reader.

State files hold these bytes. A reason has the parts below, in that order, with no padding.
"""

import math
from collections.abc import Iterator
from io import BytesIO
from struct import Struct
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.codec.parcel import put, put_float
from l3m_fast.engine.plan import GRAMS, LONG, TABLE, WORDS, Plan
from l3m_fast.engine.runtime.hashing import extend, start_of
from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.scan.score import focus_on, is_placed, refocus, score, weight_at
from l3m_fast.engine.state.block import COPY, Core
from l3m_fast.engine.state.stream import UNIT, Stream

_HEAD = Struct("<4B")  # see `_OUTRIGHT`; which parts follow; the number of options; of terms
_HAS_LINK, _HAS_MERGE = 1, 2
_LINK = "<q{}f"  # the link's position, then each link signal's value and its share of the score
_MERGE = Struct("<4qdq")  # two clusters, their sizes, the merge scorer's score, a count of inputs
_INPUT = Struct("<f")  # so many of these follow a merge
_OPTION = Struct("<qqd")  # a cluster, the position of the best link into it, and its score
_TERM = Struct("<qf")  # the key of a term shared with the link, and its part of their cosine
_MOST_OPTIONS, _MOST_TERMS = 4, 10

Outright = Literal["copy", "reply", "edit"]
_OUTRIGHT: tuple[Outright | None, ...] = (None, "copy", "reply", "edit")
"""By the first byte: an item was scored, or else it is 1 + `Arrival.outright`."""


class MergeReason(NamedTuple):
    """Two clusters that were merged as an item arrived, the smaller first."""

    clusters: tuple[int, int]
    sizes: tuple[int, int]
    score: float
    inputs: list[float]


class Reason(NamedTuple):
    """One reason, unpacked. Items are given by position, and terms by key."""

    outright: Outright | None
    link: int | None
    figures: list[tuple[float, float]]
    merge: MergeReason | None
    options: list[tuple[int, int, float]]
    terms: list[tuple[int, float]]


def split_reasons(data: bytes, signals: int) -> Iterator[bytes]:
    """Cut apart reasons of format 1, which hold no merge and were stored without their sizes."""
    link_size, start = Struct(_LINK.format(2 * signals)).size, 0
    while start < len(data):
        _, linked, options, terms = _HEAD.unpack_from(data, start)
        size = _HEAD.size + linked * link_size + options * _OPTION.size + terms * _TERM.size
        yield data[start : start + size]
        start += size


def unpack_reason(data: bytes, signals: int) -> Reason:
    """`signals` is the number of link signals of the model that gave the reason."""
    read = BytesIO(data).read
    outright, parts, options, terms = _HEAD.unpack(read(_HEAD.size))
    link = Struct(_LINK.format(2 * signals))
    position, *figures = link.unpack(read(link.size)) if parts & _HAS_LINK else (None,)
    merge = None
    if parts & _HAS_MERGE:
        small, large, few, many, score, count = _MERGE.unpack(read(_MERGE.size))
        inputs = [value for (value,) in _INPUT.iter_unpack(read(count * _INPUT.size))]
        merge = MergeReason((small, large), (few, many), score, inputs)
    return Reason(
        _OUTRIGHT[outright],
        position,
        list(zip(figures[::2], figures[1::2], strict=True)),
        merge,
        list(_OPTION.iter_unpack(read(options * _OPTION.size))),
        list(_TERM.iter_unpack(read(terms * _TERM.size))),
    )


def reason_links(data: bytes, ends: NDArray[np.int64]) -> NDArray[np.int64]:
    """The position of each packed reason's link, taken or refused; -1 if it has none."""
    starts, links = np.append(0, ends)[:-1], np.full(len(ends), -1)
    linked = np.frombuffer(data, np.uint8)[starts + 1] & _HAS_LINK != 0
    if linked.any():
        word_at = np.ndarray(len(data) - 7, "<i8", data, strides=1)
        links[linked] = word_at[starts[linked] + _HEAD.size]
    return links


def without_terms(reason: bytes) -> bytes:
    """A packed reason, less the terms that its item shares with its link."""
    *head, terms = _HEAD.unpack_from(reason)
    return _HEAD.pack(*head, 0) + reason[_HEAD.size : len(reason) - terms * _TERM.size]


@kernel
def _put_float32(core: Core, number: float) -> None:
    cell = core.scratch[0].facts
    cell.stretch(1)
    cell[0] = np.float32(number)
    extend(core.parcel.data, cell.address(0), 4)


@kernel
def _put_link(core: Core, stream: Stream, i: int, j: int) -> None:
    """Score the link from i to j again, and write it down signal by signal.

    The value of a curve is the gap or number that it read. A table has no value.
    """
    plan, work, numbers = core.plan, core.scratch[0], stream.numbers
    work.pairs.items.stretch(0)
    work.pairs.items.append(j)
    score(plan, stream, work, i)
    put(core.parcel, stream.base + j)
    for index in range(plan.linked):
        signal, value = plan.signals[index], work.pairs.values[index]
        if signal.size:
            place = work.pairs.places[index] if is_placed(signal) else 0.0
            share = value * weight_at(plan, signal, place)
            if is_placed(signal):
                mine = numbers[i * plan.numbers + signal.left] if signal.left >= 0 else 0.0
                other = numbers[j * plan.numbers + signal.right] if signal.right >= 0 else 0.0
                value = math.nan if signal.kind == TABLE else abs(mine - other)
            _put_float32(core, value)
            _put_float32(core, share)
    work.pairs.items.stretch(0)


@kernel
def _put_merge(core: Core, index: int) -> bool:
    """Write the merge that an arrival caused, which is its best comparison, if it has any."""
    notes, low, high = core.block.comparisons, 0, len(core.block.comparisons)
    while low < high:  # they are in order of arrival
        middle = (low + high) // 2
        low, high = (middle + 1, high) if notes[middle].arrival < index else (low, middle)
    best = low
    while high < len(notes) and notes[high].arrival == index:
        best, high = high if notes[high].score > notes[best].score else best, high + 1
    if high == low:
        return False
    note, inputs = notes[best], core.plan.merger.inputs
    for word in (note.small, note.large, note.small_size, note.large_size):
        put(core.parcel, word)
    put_float(core.parcel, note.score)
    put(core.parcel, inputs)
    extend(core.parcel.data, core.block.compared.address(best * inputs), 4 * inputs)
    return True


@kernel
def _spelled_channel(plan: Plan) -> int:
    """The channel whose shared terms are kept: the first of words, else of letters, else -1."""
    for unit in (WORDS, LONG, GRAMS):
        for channel in range(len(plan.channels)):
            if plan.channels[channel].unit == unit:
                return channel
    return -1


@kernel
def _put_terms(core: Core, stream: Stream, channel: int, i: int, j: int) -> int:
    """Write the shared terms that add most to the cosine of i and j. Returns how many."""
    text, work, parcel = stream.texts[channel], core.scratch[0], core.parcel
    focus, best = work.focus[channel], work.order  # `best` holds product << 32 | term, descending
    focus_on(focus, stream, text, i)
    best.stretch(0)
    for at in range(start_of(text.ends, j), text.ends[j]):
        term = int(text.terms[at])
        product = int(focus.weights[int(focus.where[term])]) * int(text.weights[at])
        if product:
            place = len(best)
            best.append(0)
            while place and best[place - 1] >> 32 < product:
                best[place] = best[place - 1]
                place -= 1
            best[place] = product << 32 | term
            best.stretch(min(len(best), _MOST_TERMS))
    for at in range(len(best)):
        put(parcel, text.vocabulary[best[at] & 0xFFFFFFFF].key)
        _put_float32(core, (best[at] >> 32) / UNIT**2)
    return len(best)


@kernel
def _put_options(core: Core, stream: Stream, start: int, stop: int) -> int:
    """Write the best few of a range of options, each cluster once. Returns how many."""
    options, parcel, count = core.block.options, core.parcel, 0
    while count < _MOST_OPTIONS:
        top = -1
        for at in range(start, stop):
            if options[at].cluster >= 0 and (top < 0 or options[at].score > options[top].score):
                top = at
        if top < 0:
            break
        cluster = options[top].cluster
        put(parcel, cluster)
        put(parcel, stream.base + options[top].item)
        put_float(parcel, options[top].score)
        for at in range(start, stop):
            options[at].cluster = -1 if options[at].cluster == cluster else options[at].cluster
        count += 1
    return count


@kernel
def _put_reason(core: Core, index: int, channel: int, start: int, stop: int) -> None:
    """An item that starts a cluster is explained by its link into the nearest one."""
    arrival, data, options = core.block.arrivals[index], core.parcel.data, core.block.options
    stream = core.streams[arrival.stream]
    link, top, head = arrival.link, -math.inf, len(data)
    for at in range(start, stop if link < 0 else start):
        if options[at].score > top:
            link, top = options[at].item, options[at].score
    data.resize(head + 4)
    data[head] = np.uint8(1 + arrival.outright if arrival.state == COPY else 0)
    if link >= 0:
        _put_link(core, stream, arrival.item, link)
    merged = _put_merge(core, index)
    data[head + 1] = np.uint8(_HAS_LINK * (link >= 0) | _HAS_MERGE * merged)
    options_kept = _put_options(core, stream, start, stop)
    data[head + 2] = np.uint8(options_kept)
    if link >= 0 and channel >= 0:
        terms_kept = _put_terms(core, stream, channel, arrival.item, link)
        data[head + 3] = np.uint8(terms_kept)


@entry
def _put_reasons(core: Core, order: Ints) -> int:
    """Write the reasons of the arrivals in `order`, and where each ends to `scratch[0].sums`.

    They are first worked out a stream at a time, which with many keys is far kinder to the cache,
    and then copied into order. Returns where that copy starts.
    """
    block, starts = core.block, core.scratch[0].ends  # where each arrival's options start
    refocus(core.plan, core.scratch[0])
    starts.stretch(0)
    starts.resize(len(block.arrivals) + 1)
    for at in range(len(block.options)):
        starts[block.options[at].arrival + 1] += 1
    for index in range(len(block.arrivals)):
        starts[index + 1] += starts[index]
    data, ends, channel = core.parcel.data, core.scratch[0].sums, _spelled_channel(core.plan)
    data.stretch(0)
    for index in range(len(block.arrivals)):
        first_option, starts[index] = starts[index], len(data)  # now where its reason starts
        if block.arrivals[index].state <= COPY:
            _put_reason(core, index, channel, first_option, starts[index + 1])
    size = starts[len(block.arrivals)] = len(data)
    data.stretch(2 * size)
    ends.stretch(len(order))
    done = 0
    for at in range(len(order)):
        start, stop = starts[order[at]], starts[order[at] + 1]
        copy(data.address(size + done), data.address(start), stop - start)
        done += stop - start
        ends[at] = done
    return size


def pack_reasons(core: Core) -> tuple[bytes, NDArray[np.int64]]:
    """The reasons of the decided block's new items, in input order, and where each one ends.

    It can be called once for a block, since it uses up `Block.options`.
    """
    arrivals = core.block.arrivals.view()
    entered = np.flatnonzero(arrivals["state"] <= COPY)
    start = _put_reasons(core, entered[arrivals["row"][entered].argsort(kind="stable")])
    return core.parcel.data.view()[start:].tobytes(), core.scratch[0].sums.view().copy()
