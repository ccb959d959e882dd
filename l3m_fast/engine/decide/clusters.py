"""Keep each item's cluster as items enter, expire, move and merge."""

import numpy as np

from l3m_fast.engine.decide.centroids import drop_centroids, update_centroids
from l3m_fast.engine.decide.members import chain, unchain
from l3m_fast.engine.plan import JOIN
from l3m_fast.engine.runtime.hashing import latest, note
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.stream import Stream


@kernel
def _count(core: Core, stream: Stream, item: int, sign: int) -> None:
    """Count a chained, live item into (+1) or out of (-1) its cluster's size and centroids."""
    cluster = stream.clusters[int(stream.slots[item])]
    stream.alive -= cluster.size > 0
    cluster.size += sign > 0
    if core.plan.rule == JOIN:
        update_centroids(core.plan, stream, core.scratch[0], item, sign)
    cluster.size -= sign < 0
    stream.alive += cluster.size > 0


@kernel
def follow_window(core: Core, stream: Stream, first: int) -> None:
    """Make the clusters hold the items from serial `first` on, which may lie either way."""
    while stream.expired != first:
        sign = 1 if stream.expired > first else -1
        stream.expired -= sign > 0
        _count(core, stream, stream.expired - stream.base, sign)
        stream.expired += sign < 0


@kernel
def open_cluster(stream: Stream, cluster_id: int) -> int:
    """The slot of a new, empty cluster."""
    cluster = stream.clusters.push()
    cluster.id, cluster.last = cluster_id, -1
    return len(stream.clusters) - 1


@kernel
def story_of(stream: Stream, cluster_id: int) -> int:
    """The id that another leads to, through the merges that the stream remembers."""
    while latest(stream.aliases, cluster_id + 1, 0) >= 0:
        cluster_id = latest(stream.aliases, cluster_id + 1, 0)
    return cluster_id


@kernel
def slot_of(stream: Stream, story: int) -> int:
    """The slot of a story. One that has no item in memory gets a new slot."""
    for slot in range(len(stream.clusters) - 1, -1, -1):
        if stream.clusters[slot].id == story:
            return slot
    return open_cluster(stream, story)


@kernel
def _put(core: Core, stream: Stream, slot: int, item: int, newer: int) -> None:
    chain(stream, slot, item, newer)
    if stream.base + item >= stream.expired:
        _count(core, stream, item, 1)


@kernel
def enter(core: Core, stream: Stream, slot: int) -> None:
    """Put the first undecided item into a cluster."""
    stream.slots.append(np.int32(slot))
    _put(core, stream, slot, len(stream.slots) - 1, -1)


@kernel
def move(core: Core, stream: Stream, item: int, slot: int) -> None:
    """Take a decided item out of its cluster, and put it into another."""
    if stream.base + item >= stream.expired:
        _count(core, stream, item, -1)
    unchain(stream, item)
    _put(core, stream, slot, item, -1)


@kernel
def set_aside(core: Core, stream: Stream, item: int) -> None:
    """Take an item that no longer counts out of its story, into a cluster that has no id."""
    move(core, stream, item, open_cluster(stream, -1))


@kernel
def _is_pinned(stream: Stream, story: int) -> bool:
    return latest(stream.pinned, story + 1, 0) >= 0


@kernel
def pin(stream: Stream, story: int) -> None:
    """Note that a person has corrected a story."""
    note(stream.pinned, story + 1, 0, 0)


@kernel
def may_merge(stream: Stream, slot: int, other: int) -> bool:
    """Two stories that people have both corrected are never merged by the model."""
    one, two = stream.clusters[slot].id, stream.clusters[other].id
    return slot != other and not (_is_pinned(stream, one) and _is_pinned(stream, two))


@kernel
def is_larger(stream: Stream, slot: int, other: int) -> bool:
    """Whether a cluster keeps its id in a merge: by its live members, and then by its age."""
    one, two = stream.clusters[slot], stream.clusters[other]
    return one.size > two.size or (one.size == two.size and one.id < two.id)


@kernel
def absorb(core: Core, stream: Stream, slot: int, other: int, survivor: int) -> None:
    """Move all members of `other` to `slot`. The two go on under the id `survivor`."""
    kept, gone = stream.clusters[slot], stream.clusters[other]
    absorbed = gone.id if survivor == kept.id else kept.id
    note(stream.aliases, absorbed + 1, survivor, 0)
    if _is_pinned(stream, absorbed):
        pin(stream, survivor)
    serial, newer = gone.last, -1
    stream.alive -= gone.size > 0
    kept.id, gone.id, gone.size, gone.last = survivor, -1, 0, -1
    drop_centroids(stream, other)
    while serial >= stream.base:
        item = serial - stream.base
        serial = stream.items[item].member
        _put(core, stream, slot, item, newer)
        newer = item


@kernel
def merge_clusters(core: Core, index: int, slot: int, other: int) -> int:
    """Merge two clusters while an arrival is decided, before or after its answer is written.

    Returns the survivor's slot. A lookup merges nothing, but learns which that would be.
    """
    block, arrival = core.block, core.block.arrivals[index]
    stream = core.streams[arrival.stream]
    if not is_larger(stream, slot, other):
        slot, other = other, slot
    absorbed, survivor = stream.clusters[other].id, stream.clusters[slot].id
    if arrival.cluster == absorbed:
        arrival.cluster = arrival.story = stream.items[arrival.item].cluster = survivor
    if not block.trial:
        merge = block.merges.push()
        merge.arrival, merge.absorbed, merge.survivor = index, absorbed, survivor
        absorb(core, stream, slot, other, survivor)
    return slot
