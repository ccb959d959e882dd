"""Each cluster's centroids: the sums of its members' text rows, and of their vectors.

The sums are of whole numbers, so they come out the same in whatever order members come and go.
"""

import numpy as np

from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.hashing import ODD, start_of
from l3m_fast.engine.runtime.instructions import lowest_bit, matches, prefetch
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.lowering import release, swap
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.scan.score import focus_on
from l3m_fast.engine.state.block import Focus, Scratch
from l3m_fast.engine.state.stream import Stream, Terms, TextCentroid
from l3m_fast.engine.vectors.vectors import add_scaled, whole_unit

TABLED = 8
"""A cluster of this size gets a hash table of its terms. A smaller one's rows are read instead."""

COUNT_BITS = 24
"""A term's entry holds its summed weight above these bits, and in them how many members have it."""


@kernel
def _home(keys: Vec[np.int32], term: int) -> int:
    return term * ODD >> 32 & len(keys) - 8


@kernel
def _bucket(keys: Vec[np.int32], term: int) -> int:
    """The bucket that has a term, or else has room for it. Buckets fill from the front."""
    mask, at = len(keys) - 8, _home(keys, term)
    while keys[at + 7] != 0 and not matches(keys.address(at), term + 1):
        at = (at + 8) & mask
    return at


@kernel
def _add_term(centroid: TextCentroid, term: int, amount: int) -> int:
    """Returns what the term's entry was."""
    at = _bucket(centroid.keys, term)
    address = centroid.keys.address(at)
    at += lowest_bit(matches(address, term + 1) | matches(address, 0))
    centroid.used += int(centroid.keys[at] == 0)
    centroid.keys[at] = np.int32(term + 1)
    centroid.sums[at] += amount
    return centroid.sums[at] - amount


@kernel
def _add_row(
    centroid: TextCentroid, text: Terms, item: int, sign: int, spare: TextCentroid
) -> tuple[int, int]:
    """Add or subtract a row in the table.

    Returns its product with what was there, and the sum of the counts that its terms had.
    """
    start, stop = start_of(text.ends, item), text.ends[item]
    if 2 * (centroid.used + stop - start) >= len(centroid.keys):
        size = 16
        while 2 * size < 5 * (centroid.used + stop - start):
            size *= 2
        swap(spare.keys, centroid.keys)
        swap(spare.sums, centroid.sums)
        centroid.keys.resize(size)
        centroid.sums.resize(size)
        centroid.used = 0
        for at in range(len(spare.keys)):
            if spare.sums[at]:
                _add_term(centroid, int(spare.keys[at]) - 1, spare.sums[at])
        release(spare)
    product = counts = 0
    for at in range(start, stop):
        weight = int(text.weights[at])
        before = _add_term(centroid, int(text.terms[at]), sign * (weight << COUNT_BITS | 1))
        product += weight * (before >> COUNT_BITS)
        counts += before & (1 << COUNT_BITS) - 1
    return product, counts


@kernel
def gather(stream: Stream, text: Terms, slot: int, focus: Focus, sums: Vec[int]) -> None:
    """Set `sums[1:]` to a cluster's entries for the terms in focus."""
    centroid = text.centroids[slot]
    sums.stretch(0)
    sums.resize(len(focus.weights))
    if len(centroid.keys):
        for place in range(len(focus.terms)):
            at = _home(centroid.keys, int(focus.terms[place]))
            prefetch(centroid.keys.address(at))
            prefetch(centroid.sums.address(at))
        for place in range(len(focus.terms)):
            term = int(focus.terms[place])
            at = _bucket(centroid.keys, term)
            lane = lowest_bit(matches(centroid.keys.address(at), term + 1))
            # No match gives lane 64, which turns the mask from all ones into 0.
            sums[place + 1] = centroid.sums[at + (lane & 7)] & (lane >> 6) - 1
        return
    item = newest(stream, slot) if len(focus.terms) else -1
    while item >= 0:
        for at in range(start_of(text.ends, item), text.ends[item]):
            place = int(focus.where[int(text.terms[at])])
            sums[place] += int(text.weights[at]) << COUNT_BITS | 1
        item = older(stream, item)


@kernel
def _update_text(stream: Stream, channel: int, work: Scratch, item: int, sign: int) -> None:
    text, slot = stream.texts[channel], int(stream.slots[item])
    if slot >= len(text.centroids):
        text.centroids.resize(len(stream.clusters))
    centroid, cluster = text.centroids[slot], stream.clusters[slot]
    if sign < 0 and cluster.size == 1:
        release(centroid)
        return
    own, length = 0, text.ends[item] - start_of(text.ends, item)
    for at in range(start_of(text.ends, item), text.ends[item]):
        own += int(text.weights[at]) ** 2
    product, counts = own, length  # with the whole cluster, this item included
    if len(centroid.keys):
        product, counts = _add_row(centroid, text, item, sign, work.spare)
        product, counts = (product + own, counts + length) if sign > 0 else (product, counts)
    elif cluster.size > 1:
        focus = work.focus[channel]
        focus_on(focus, stream, text, item)
        gather(stream, text, slot, focus, work.sums)
        product = counts = 0
        for place in range(1, len(focus.weights)):
            product += int(focus.weights[place]) * (work.sums[place] >> COUNT_BITS)
            counts += work.sums[place] & (1 << COUNT_BITS) - 1
        member = newest(stream, slot) if cluster.size >= TABLED else -1
        while member >= 0:
            if sign > 0 or member != item:
                _add_row(centroid, text, member, 1, work.spare)
            member = older(stream, member)
    centroid.terms += sign * length
    centroid.pairs += sign * (2 * counts - length)
    low = centroid.low + sign * (2 * product - own)
    centroid.high, centroid.low = centroid.high + (low >> 40), low & (1 << 40) - 1


@kernel
def _update_vector(plan: Plan, stream: Stream, unit: Vec[float], item: int, sign: int) -> None:
    dense, slot = stream.dense, int(stream.slots[item])
    dense.centroids.resize(len(stream.clusters))
    centroid, size = dense.centroids[slot], stream.clusters[slot].size
    if size + sign < 2 if sign < 0 else size < 2:
        release(centroid)
        return
    if size == 2 and sign > 0:
        latest = newest(stream, slot)
        whole_unit(dense, plan.width, older(stream, item) if latest == item else latest, centroid)
    whole_unit(dense, plan.width, item, unit)
    add_scaled(centroid, unit, sign)


@kernel
def update_centroids(plan: Plan, stream: Stream, work: Scratch, item: int, sign: int) -> None:
    """Count in a member that has just entered (+1), or count out one about to leave (-1)."""
    for channel in range(len(plan.channels)):
        if plan.channels[channel].centroids:
            _update_text(stream, channel, work, item, sign)
    if plan.vectors:
        _update_vector(plan, stream, work.unit, item, sign)


@kernel
def drop_centroids(stream: Stream, slot: int) -> None:
    for channel in range(len(stream.texts)):
        if slot < len(stream.texts[channel].centroids):
            release(stream.texts[channel].centroids[slot])
    if slot < len(stream.dense.centroids):
        release(stream.dense.centroids[slot])
