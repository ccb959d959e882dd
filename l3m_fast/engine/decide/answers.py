"""What every rule does before and after it chooses an arrival's link."""

import math

import numpy as np

from l3m_fast.engine.decide.clusters import (
    enter,
    follow_window,
    open_cluster,
    set_aside,
    slot_of,
    story_of,
)
from l3m_fast.engine.runtime.hashing import extend, extend_from
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.scan.score import score
from l3m_fast.engine.state.block import AS_EDIT, COPY, FRESH, REPEAT, Arrival, Block, Core
from l3m_fast.engine.state.cells import bounds_of
from l3m_fast.engine.state.stream import Stream

_COMMA = ord(",")
_NULL = tuple(b"null")


@kernel
def begin(core: Core, index: int) -> int:
    """Move the clusters' window to an arrival's. Returns the link that it has outright, or -1."""
    arrival = core.block.arrivals[index]
    arrival.cluster = -1
    if arrival.state > COPY:
        return -1
    stream = core.streams[arrival.stream]
    follow_window(core, stream, stream.items[arrival.item].first)
    if arrival.state == FRESH:
        _retire_earlier(core, stream, arrival.item)
    return arrival.original


@kernel
def _retire_earlier(core: Core, stream: Stream, item: int) -> None:
    earlier = stream.items[item].replaces - stream.base
    if earlier >= 0 and not core.block.trial:
        set_aside(core, stream, earlier)


@kernel
def _link_score(core: Core, index: int, link: int) -> float:
    """The link's score, less `Plan.zero`; NaN if either item is blank."""
    plan, block, work = core.plan, core.block, core.scratch[0]
    arrival, start = block.arrivals[index], index * plan.shortlist
    for at in range(start, start + arrival.links):
        if block.links[at].item == link:
            return block.links[at].score - plan.zero
    work.pairs.items.stretch(0)
    work.pairs.items.append(link)
    score(plan, core.streams[arrival.stream], work, arrival.item)
    return work.pairs.scores[0] - plan.zero if work.pairs.scores[0] > -math.inf else math.nan


@kernel
def _answer_again(block: Block, stream: Stream, arrival: Arrival) -> None:
    record = stream.items[arrival.item]
    extend_from(block.link_ids, stream.links, arrival.item)
    arrival.cluster, arrival.new = record.cluster, record.new
    arrival.probability, arrival.score = record.probability, record.score
    story = stream.clusters[int(stream.slots[arrival.item])].id
    arrival.story = story if story >= 0 else story_of(stream, record.cluster)


@kernel
def _add_recalled_link(core: Core, arrival: Arrival) -> None:
    """Give an edit or a reply the link that the state found, as its original has left memory."""
    block, column = core.block, core.plan.cells + (1 if arrival.outright == AS_EDIT else 2)
    start, stop = bounds_of(block, column, arrival.row)
    if block.data[start] != _NULL[0]:
        extend(block.link_ids, block.data.address(start), stop - start)


@kernel
def _answer_first(core: Core, index: int, link: int, probability: float) -> None:
    block, arrival = core.block, core.block.arrivals[index]
    stream, start = core.streams[arrival.stream], len(block.link_ids)
    record, slot = stream.items[arrival.item], int(stream.slots[link]) if link >= 0 else -1
    arrival.new, arrival.probability = link < 0 and arrival.state == FRESH, probability
    arrival.replaces = record.replaces
    if link >= 0 and arrival.state == COPY and arrival.outright == AS_EDIT:
        extend_from(block.link_ids, stream.links, link)  # an edit keeps its earlier version's link
        arrival.link = -1
    elif link >= 0:
        extend_from(block.link_ids, stream.ids, link)
        if stream.base + link >= record.first:  # an older parent may or may not be in memory
            arrival.score = _link_score(core, index, link)
    elif arrival.state == COPY:
        _add_recalled_link(core, arrival)
    if link >= 0:
        arrival.story = stream.clusters[slot].id
    else:
        arrival.story = stream.born if arrival.new else story_of(stream, arrival.story)
    arrival.cluster = record.cluster = arrival.story
    if block.trial:
        return
    if arrival.new:
        slot = open_cluster(stream, stream.born)
        stream.born += 1
    enter(core, stream, slot if slot >= 0 else slot_of(stream, arrival.story))
    if arrival.state == COPY:
        _retire_earlier(core, stream, arrival.item)
    record.new, record.probability, record.score = arrival.new, probability, arrival.score
    extend(stream.links.data, block.link_ids.address(start), len(block.link_ids) - start)
    stream.links.ends.append(len(stream.links.data))


@kernel
def answer(core: Core, index: int, link: int, probability: float) -> None:
    """Give an arrival the cluster of `link`, or a new one for -1. A repeat gets its old answer."""
    block, arrival = core.block, core.block.arrivals[index]
    stream, start = core.streams[arrival.stream], len(block.link_ids)
    arrival.link, arrival.position = link, stream.base + arrival.item
    arrival.replaces, arrival.score = -1, math.nan
    if arrival.state == REPEAT:
        _answer_again(block, stream, arrival)
    elif arrival.state <= COPY:
        _answer_first(core, index, link, probability)
    if len(block.link_ids) == start:
        for byte in _NULL:
            block.link_ids.append(np.uint8(byte))
    block.link_ids.append(np.uint8(_COMMA))


@kernel
def keep_option(block: Block, stream: Stream, index: int, item: int, score: float) -> None:
    """Note a cluster that an arrival could have joined, by its best link there."""
    option = block.options.push()
    option.arrival, option.item, option.score = index, item, score
    option.cluster = stream.clusters[int(stream.slots[item])].id


@entry
def only_answer(core: Core) -> tuple[int, int, int, bool, float, float, int, int, int, int]:
    """The answer to a block of one, more cheaply than Python could read it from the record.

    It ends with the number of merges, and the address and size of the link's JSON.
    """
    block, one = core.block, core.block.arrivals[0]
    return (
        one.state,
        one.position,
        one.cluster,
        one.new,
        one.probability,
        one.score,
        one.replaces,
        len(block.merges),
        block.link_ids.address(0),
        len(block.link_ids) - 1,
    )
