"""Keep each item's cluster, and write the answers."""

import numpy as np

from l3m_fast.engine.runtime.hashing import extend_from
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.state.block import REPEAT, UNDATED, Block, Core
from l3m_fast.engine.state.stream import Stream

_COMMA = ord(",")
_NULL = tuple(b"null")


@kernel
def leave(stream: Stream) -> None:
    """Take the oldest item still in a cluster out of it."""
    slot = int(stream.slots[stream.expired - stream.base])
    cluster = stream.clusters[slot]
    cluster.size -= 1
    if cluster.size == 0:
        cluster.last, stream.free = stream.free, slot + 1
        stream.alive -= 1
    stream.expired += 1


@kernel
def open_cluster(stream: Stream, cluster_id: int) -> int:
    """A slot for a cluster with no live member yet."""
    slot = stream.free - 1
    if slot < 0:
        slot = len(stream.clusters)
        stream.clusters.push()
    else:
        stream.free = stream.clusters[slot].last
    stream.clusters[slot].id, stream.clusters[slot].last = cluster_id, -1
    stream.alive += 1
    return slot


@kernel
def enter(stream: Stream, slot: int) -> None:
    """Put the first undecided item into a cluster."""
    item, cluster = len(stream.slots), stream.clusters[slot]
    stream.items[item].member, cluster.last = cluster.last, stream.base + item
    cluster.size += 1
    stream.slots.append(np.int32(slot))


@kernel
def _add_null(block: Block) -> None:
    for byte in _NULL:
        block.link_ids.append(np.uint8(byte))


@kernel
def answer(core: Core, index: int, link: int, probability: float) -> None:
    """Give an arrival the cluster of `link`, or a new one for -1. A repeat gets its old answer."""
    block, arrival = core.block, core.block.arrivals[index]
    stream, item = core.streams[arrival.stream], arrival.item
    arrival.link, arrival.position, arrival.cluster = link, stream.base + item, -1
    start = len(block.link_ids)
    if arrival.state == REPEAT:
        extend_from(block.link_ids, stream.links, item)
        arrival.cluster = stream.clusters[int(stream.slots[item])].id
        arrival.new, arrival.probability = stream.items[item].new, stream.items[item].probability
    elif arrival.state != UNDATED:
        arrival.new, arrival.probability = link < 0, probability
        arrival.cluster = stream.born if link < 0 else stream.clusters[int(stream.slots[link])].id
        if link >= 0:
            extend_from(block.link_ids, stream.ids, link)
        if not block.trial:
            enter(
                stream, open_cluster(stream, stream.born) if link < 0 else int(stream.slots[link])
            )
            stream.born += link < 0
            stream.items[item].new, stream.items[item].probability = link < 0, probability
            if link >= 0:
                extend_from(stream.links.data, stream.ids, link)
            stream.links.ends.append(len(stream.links.data))
    if len(block.link_ids) == start:
        _add_null(block)
    block.link_ids.append(np.uint8(_COMMA))


@kernel
def keep_option(block: Block, stream: Stream, index: int, item: int, score: float) -> None:
    option = block.options.push()
    option.arrival, option.item, option.score = index, item, score
    option.cluster = stream.clusters[int(stream.slots[item])].id


@entry
def only_answer(core: Core) -> tuple[int, int, int, bool, float, int, int]:
    """A block of one: its state, position, cluster, novelty, probability, and where its link is."""
    arrival, link = core.block.arrivals[0], core.block.link_ids
    found = arrival.state, arrival.position, arrival.cluster, arrival.new, arrival.probability
    return found[0], found[1], found[2], found[3], found[4], link.address(0), len(link) - 1
