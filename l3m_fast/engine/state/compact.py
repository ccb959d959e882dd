"""Give back the memory of expired items, and of the terms and clusters that went with them."""

import numpy as np

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.hashing import Ragged, start_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import release, swap
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.stream import Stream, Terms
from l3m_fast.engine.text.terms import index_vocabulary
from l3m_fast.engine.text.weights import count_row


@kernel
def _drop_ends(ends: Vec[int], count: int) -> int:
    """Drop the first `count` rows from a list of where rows end. Returns their total length."""
    size = start_of(ends, count)
    ends.drop(count)
    for at in range(len(ends)):
        ends[at] -= size
    return size


@kernel
def _drop_strings(strings: Ragged, count: int) -> None:
    strings.data.drop(_drop_ends(strings.ends, count))


@kernel
def _drop_rows(text: Terms, count: int, indexed: bool, numbers: Vec[int]) -> None:
    """Drop the first `count` rows, and the terms that only they had. `numbers` is working space."""
    size = _drop_ends(text.ends, count)
    text.terms.drop(size)
    text.weights.drop(size)
    text.counts.drop(size)
    text.lengths.drop(count)
    numbers.stretch(0)
    numbers.resize(len(text.vocabulary))
    for at in range(len(text.terms)):
        numbers[int(text.terms[at])] = 1
    kept = 0
    for term in range(len(numbers)):
        text.vocabulary[kept].key = text.vocabulary[term].key
        text.vocabulary[kept].count = np.int32(0)
        numbers[term], kept = kept, kept + numbers[term]
    text.vocabulary.stretch(kept)
    text.vocabulary.drop(0)  # gives back the unused memory
    index_vocabulary(text, 0)
    for at in range(len(text.terms)):
        text.terms[at] = np.int32(numbers[int(text.terms[at])])
    release(text.postings)
    for item in range(len(text.ends)):
        count_row(text, item, indexed)
    for slot in range(len(text.centroids)):  # their tables come back when next needed
        release(text.centroids[slot].keys)
        release(text.centroids[slot].sums)


@kernel
def _renumber_clusters(stream: Stream, numbers: Vec[int]) -> None:
    """Drop the clusters that have no item left in memory."""
    clusters, texts, vectors = stream.clusters, stream.texts, stream.dense.centroids
    numbers.stretch(len(clusters))
    kept = 0
    for slot in range(len(clusters)):
        numbers[slot] = kept if clusters[slot].last >= stream.base else -1
        kept += numbers[slot] >= 0
    for channel in range(len(texts)):
        centroids = texts[channel].centroids
        centroids.resize(len(clusters) if len(centroids) else 0)
    vectors.resize(len(clusters) if len(vectors) else 0)
    for slot in range(len(clusters)):
        if numbers[slot] >= 0:
            swap(clusters[numbers[slot]], clusters[slot])
            for channel in range(len(texts)):
                if len(texts[channel].centroids):
                    swap(texts[channel].centroids[numbers[slot]], texts[channel].centroids[slot])
            if len(vectors):
                swap(vectors[numbers[slot]], vectors[slot])
    for item in range(len(stream.slots)):
        stream.slots[item] = np.int32(numbers[int(stream.slots[item])])
    clusters.stretch(kept)
    clusters.drop(0)
    for channel in range(len(texts)):
        centroids = texts[channel].centroids
        centroids.stretch(min(kept, len(centroids)))
        centroids.drop(0)
    vectors.stretch(min(kept, len(vectors)))
    vectors.drop(0)


@kernel
def _compact(plan: Plan, stream: Stream, count: int, numbers: Vec[int]) -> None:
    stream.base += count
    stream.items.drop(count)
    stream.blank.drop(count)
    stream.slots.drop(count)
    stream.numbers.drop(count * plan.numbers)
    stream.values.drop(count * len(plan.columns))
    _drop_strings(stream.ids, count)
    _drop_strings(stream.links, count)
    for channel in range(len(stream.texts)):
        _drop_rows(stream.texts[channel], count, plan.channels[channel].indexed, numbers)
        stream.texts[channel].expired = stream.base  # every row was counted again
    if plan.vectors:
        dense = stream.dense
        dense.rows.drop(count * plan.width)
        dense.squares.drop(count)
        dense.backgrounds.drop(count if plan.background else 0)
        release(dense.screen)
    _renumber_clusters(stream, numbers)


@entry
def compact(core: Core) -> None:
    """Compact each stream of the last block in which a third of the items have expired for good."""
    for index in range(len(core.block.arrivals)):
        stream = core.streams[core.block.arrivals[index].stream]
        count = min(stream.kept, stream.expired) - stream.base
        if count >= 16 and 3 * count >= len(stream.items):
            _compact(core.plan, stream, count, core.scratch[0].order)


@entry
def empty_stream(stream: Stream) -> None:
    release(stream)
