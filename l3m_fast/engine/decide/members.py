"""A cluster's members, as a chain from the latest back.

The chain also holds members that have left the window but are still in memory, since they may come
back. `newest` and `older` pass over those:

    item = newest(stream, slot)
    while item >= 0:
        ...
        item = older(stream, item)
"""

import numpy as np

from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.state.stream import Stream


@kernel
def newest(stream: Stream, slot: int) -> int:
    """The index of a cluster's latest live member, or -1."""
    serial = stream.clusters[slot].last
    return serial - stream.base if serial >= stream.expired else -1


@kernel
def older(stream: Stream, item: int) -> int:
    """The index of the live member before this one, or -1."""
    serial = stream.items[item].member
    return serial - stream.base if serial >= stream.expired else -1


@kernel
def _after(stream: Stream, slot: int, newer: int) -> int:
    """The serial that follows the item `newer` in a chain, or that starts the chain for -1."""
    return stream.items[newer].member if newer >= 0 else stream.clusters[slot].last


@kernel
def _set_after(stream: Stream, slot: int, newer: int, serial: int) -> None:
    if newer >= 0:
        stream.items[newer].member = serial
    else:
        stream.clusters[slot].last = serial


@kernel
def _just_newer(stream: Stream, slot: int, item: int, newer: int) -> int:
    """The oldest member that is newer than an item, or -1. The search starts at `newer`."""
    while _after(stream, slot, newer) > stream.base + item:
        newer = _after(stream, slot, newer) - stream.base
    return newer


@kernel
def chain(stream: Stream, slot: int, item: int, newer: int) -> None:
    """Put an item in its place in a chain. `newer` is any newer member, or -1 if none is known."""
    newer = _just_newer(stream, slot, item, newer)
    stream.items[item].member = _after(stream, slot, newer)
    _set_after(stream, slot, newer, stream.base + item)
    stream.slots[item] = np.int32(slot)


@kernel
def unchain(stream: Stream, item: int) -> None:
    slot = int(stream.slots[item])
    _set_after(stream, slot, _just_newer(stream, slot, item, -1), stream.items[item].member)
