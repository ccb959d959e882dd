"""One worker's part of a stream's history, and the merge of all parts' best links.

Of n shards, the k-th keeps the items whose position is k modulo n, under serials of its own. To
find an arrival's links, a shard appends it as a *guest*: an item that is in no count, index or
screen, and is taken off again after the scan. A score depends only on its two items, so the best of
the shards' best links are exactly the best links of the whole history.
"""

import numpy as np

from l3m_fast.engine.codec.parcel import fill
from l3m_fast.engine.codec.segments import pack_items, unpack_items
from l3m_fast.engine.plan import POSITION, Plan
from l3m_fast.engine.runtime.hashing import latest, note, start_of
from l3m_fast.engine.runtime.jit import Floats, Ints, entry, kernel
from l3m_fast.engine.runtime.lowering import copy, release, swap
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.admit import open_item
from l3m_fast.engine.state.block import FRESH, Core
from l3m_fast.engine.state.retract import retract
from l3m_fast.engine.state.stream import Stream, Terms
from l3m_fast.engine.text.terms import find_term, number_terms
from l3m_fast.engine.text.weights import count_row
from l3m_fast.engine.vectors.vectors import add_vector

SHARD, INBOX = range(2)
"""A worker's two streams: what it keeps, and the rows that it was last sent."""


@entry
def pack_run(core: Core, start: int, stop: int) -> None:
    """Pack what the link scorer reads of some items of the only stream."""
    core.parcel.data.stretch(0)
    pack_items(core, core.streams[0], start, stop, False)


@kernel
def _position(plan: Plan, stream: Stream, item: int) -> int:
    return int(stream.numbers[item * plan.numbers + POSITION])


@kernel
def _first_at(plan: Plan, shard: Stream, position: int) -> int:
    """The index of a shard's first item at or after a position."""
    low, high = 0, len(shard.items)
    while low < high:
        middle = (low + high) >> 1
        earlier = _position(plan, shard, middle) < position
        low, high = (middle + 1, high) if earlier else (low, middle)
    return low


@kernel
def _copy_row(source: Terms, item: int, text: Terms, kept: bool, terms: Vec[int]) -> None:
    """A guest brings only the terms that the shard knows: no other adds to a product."""
    start = start_of(source.ends, item)
    terms.stretch(source.ends[item] - start)
    for at in range(len(terms)):
        key = source.vocabulary[int(source.terms[start + at])].key
        terms[at] = key if kept else find_term(text, key)
    if kept:
        number_terms(text, terms)
    for at in range(len(terms)):
        if kept or terms[at] >= 0:
            text.terms.append(np.int32(terms[at]))
            text.weights.append(source.weights[start + at])
            text.counts.append(np.uint16(min(int(text.vocabulary[terms[at]].count), 65535)))
    text.lengths.append(source.lengths[item])
    text.ends.append(len(text.terms))


@kernel
def _copy_item(core: Core, source: Stream, item: int, shard: Stream, kept: bool) -> int:
    """Append all that the link scorer reads of an item, and return its index."""
    plan, columns = core.plan, len(core.plan.columns)
    to = open_item(plan, shard)
    shard.blank[to], shard.items[to].until = source.blank[item], source.items[item].until
    shard.retired |= source.retired
    shard.ids.ends.append(0)
    numbers, values = source.numbers.address(item * plan.numbers), source.values
    copy(shard.numbers.address(to * plan.numbers), numbers, 8 * plan.numbers)
    copy(shard.values.address(to * columns), values.address(item * columns), 8 * columns)
    for channel in range(len(plan.channels)):
        if len(source.texts[channel].ends):
            _copy_row(source.texts[channel], item, shard.texts[channel], kept, core.parcel.words)
            if kept:
                count_row(shard.texts[channel], to, plan.channels[channel].indexed)
    if plan.vectors:
        add_vector(plan, shard, source.dense.rows.address(item * plan.width), plan.width)
        if plan.background:
            shard.dense.backgrounds.append(source.dense.backgrounds[item])
    return to


@kernel
def _drop_expired(core: Core, shard: Stream, spare: Stream) -> None:
    """Once a third of a shard has expired, copy the rest. That also drops unused terms."""
    expired = shard.first - shard.base
    if expired >= 16 and 3 * expired >= len(shard.items):
        spare.base = spare.first = shard.first
        for item in range(expired, len(shard.items)):
            _copy_item(core, shard, item, spare, True)
        swap(spare.latest, shard.latest)
        swap(spare, shard)
        release(spare)


@kernel
def _supersede(plan: Plan, inbox: Stream, item: int, shard: Stream, serial: int) -> None:
    """Note that an item follows the shard's earlier ones with its id or its tracked values.

    Its `serial` is -1 if another shard keeps it.
    """
    replaces = inbox.items[item].replaces
    earlier = _first_at(plan, shard, replaces) if replaces >= 0 else len(shard.items)
    if earlier < len(shard.items) and _position(plan, shard, earlier) == replaces:
        shard.items[earlier].until, shard.retired = inbox.base + item, True
    for column in range(len(shard.latest)):
        number = plan.columns[column].number
        if number >= 0:
            value = inbox.values[item * len(plan.columns) + column]
            last = latest(shard.latest[column], value, shard.first)
            if last >= 0:
                shard.numbers[(last - shard.base) * plan.numbers + number] = inbox.base + item
            note(shard.latest[column], value, serial, shard.first)


@entry
def keep_share(core: Core, rows: bytes, asked: Ints, kept: int, place: int, shards: int) -> None:
    """Take in a packed run, and keep the items of the shard at `place`; none if that is -1.

    `asked` has the ascending positions of those that need links, which become the arrivals.
    No item before the position `kept` will be linked to again.
    """
    plan, arrivals = core.plan, core.block.arrivals
    core.streams.resize(2)
    shard, inbox = core.streams[SHARD], core.streams[INBOX]
    release(inbox)
    shard.first = shard.base + _first_at(plan, shard, kept)
    _drop_expired(core, shard, inbox)
    fill(core.parcel, rows)
    unpack_items(core, inbox, False)
    arrivals.stretch(0)
    for item in range(len(inbox.items)):
        position, high = inbox.base + item, len(shard.items)
        if len(arrivals) < len(asked) and asked[len(arrivals)] == position:
            arrival = arrivals.push()
            arrival.state, arrival.row, arrival.high = FRESH, item, high
            # `seat_guests` finds the serial of its oldest live item here.
            arrival.position = shard.base + _first_at(plan, shard, inbox.items[item].first)
        if position % shards == place:
            _copy_item(core, inbox, item, shard, True)
            _supersede(plan, inbox, item, shard, shard.base + high)
        elif place >= 0:
            _supersede(plan, inbox, item, shard, -1)


@entry
def seat_guests(core: Core) -> int:
    """Append the arrivals to the shard, ready for any scan. Returns how many items it keeps."""
    shard, inbox, arrivals = core.streams[SHARD], core.streams[INBOX], core.block.arrivals
    kept = len(shard.items)
    core.block.links.stretch(len(arrivals) * core.plan.shortlist)
    for index in range(len(arrivals)):
        arrival = arrivals[index]
        arrival.item = _copy_item(core, inbox, arrival.row, shard, False)
        guest, live = shard.items[arrival.item], inbox.base + arrival.row
        live -= inbox.items[arrival.row].first
        guest.first = arrival.position
        guest.elsewhere = np.int32(live - (shard.base + arrival.item - guest.first))
    return kept


@entry
def dismiss_guests(core: Core, kept: int) -> None:
    """Take the guests off, leaving their links in `Parcel.words` and scores in `Block.scores`."""
    plan, block, shard = core.plan, core.block, core.streams[SHARD]
    core.parcel.words.stretch(0)
    block.scores.stretch(0)
    for index in range(len(block.arrivals)):
        start = index * plan.shortlist
        for at in range(start, start + block.arrivals[index].links):
            core.parcel.words.append(_position(plan, shard, block.links[at].item))
            block.scores.append(block.links[at].score)
    retract(plan, shard, kept)


@entry
def merge_links(core: Core, asked: Ints, counts: Ints, positions: Ints, scores: Floats) -> None:
    """Merge one shard's links, `counts` for each of the arrivals `asked`, into their shortlists."""
    links, size, base, start = core.block.links, core.plan.shortlist, core.streams[0].base, 0
    for number in range(len(asked)):
        arrival, first = core.block.arrivals[asked[number]], asked[number] * size
        mine, theirs = arrival.links, counts[number]
        arrival.links = min(mine + theirs, size)
        while theirs:  # from the worst up, so that no link is overwritten before it is read
            item, score = positions[start + theirs - 1] - base, scores[start + theirs - 1]
            own = links[first + max(mine - 1, 0)]
            if mine and (own.score < score or (own.score == score and own.item < item)):
                item, score, mine = own.item, own.score, mine - 1
            else:
                theirs -= 1
            if mine + theirs < size:
                links[first + mine + theirs].item, links[first + mine + theirs].score = item, score
        start += counts[number]


@entry
def swap_blocks(core: Core, other: Core) -> None:
    swap(core.block, other.block)
