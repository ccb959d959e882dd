"""Weigh a text's terms by TF-IDF.

A row is one item's terms and weights. It is made on arrival, from the document frequencies of the
items that are live then, and never changes.
"""

import math

import numpy as np

from l3m_fast.engine.plan import GRAMS, SENTENCES, Channel
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.instructions import prefetch
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.stream import UNIT, Terms
from l3m_fast.engine.text.terms import NUMBER, number_terms

_LOGS = np.log(np.maximum(np.arange(2048), 1))

PRIOR = 6
"""Unseen items added to the total, so that a young stream's shared words do not seem common."""

_NUMBERS = 0.25
"""The most that the squared weights of words with digits come to, beside those of the others."""


@kernel
def log_of(count: int) -> float:
    """The natural logarithm, from a table where the count is small."""
    return float(_LOGS[np.uint64(count)]) if count < 2048 else math.log(count)


@kernel
def count_from(text: Terms, base: int, first: int) -> None:
    """Make the counts cover the items from serial `first` on. It may lie either way of the last."""
    old, new = start_of(text.ends, text.expired - base), start_of(text.ends, first - base)
    for at in range(min(old, new), max(old, new)):
        text.vocabulary[int(text.terms[at])].count += np.int32(1 if new < old else -1)
    text.expired = first


@kernel
def count_row(text: Terms, item: int, indexed: bool) -> None:
    """Add an item's row to the document frequencies and, if `indexed`, to the inverted index."""
    if indexed:
        text.postings.resize(len(text.vocabulary))
        for at in range(start_of(text.ends, item), text.ends[item]):
            postings = text.postings[int(text.terms[at])]
            prefetch(postings.address(len(postings)))
    for at in range(start_of(text.ends, item), text.ends[item]):
        term = int(text.terms[at])
        text.vocabulary[term].count += np.int32(1)
        if indexed:
            posting = text.postings[term].push()
            posting.item, posting.weight = np.int32(item), np.int32(text.weights[at])


@kernel
def append_row(text: Terms, weights: Vec[float], unseen: float) -> None:
    """End a row whose terms are in place, by scaling its weights to unit length.

    `unseen` is the weight that a word would have if no live item had it.
    """
    start, square = len(text.weights), 0.0
    text.weights.stretch(len(text.terms))
    text.counts.stretch(len(text.terms))
    for at in range(len(weights)):
        count = int(text.vocabulary[int(text.terms[start + at])].count)
        text.counts[start + at] = np.uint16(count if count < 65535 else 65535)
        square += weights[at] * weights[at]
    scale = UNIT / math.sqrt(square)
    for at in range(len(weights)):
        text.weights[start + at] = np.uint16(weights[at] * scale + 0.999999)
    text.lengths.append(np.float32(math.sqrt(square) / unseen))
    text.ends.append(len(text.terms))


@kernel
def _limit_numbers(text: Terms, start: int, size: int, weights: Vec[float]) -> None:
    """Scale down a row's words with digits, if together they outweigh their share of the others."""
    numbers = others = 0.0
    for at in range(size):
        marked = text.vocabulary[int(text.terms[start + at])].key & NUMBER == NUMBER
        numbers += weights[at] * weights[at] if marked else 0.0
        others += 0.0 if marked else weights[at] * weights[at]
    if numbers > _NUMBERS * others > 0:
        scale = math.sqrt(_NUMBERS * others / numbers)
        for at in range(size):
            if text.vocabulary[int(text.terms[start + at])].key & NUMBER == NUMBER:
                weights[at] *= scale


@kernel
def add_row(
    text: Terms, keys: Vec[int], head: int, live: int, channel: Channel, weights: Vec[float]
) -> None:
    """Append the row (1 + log tf) * log((live + PRIOR) / df), scaled to unit length.

    Short words are common in every language. So up to three of the PRIOR items count as having
    a short one, and the channel's floor on the second factor is lower for it. The first `head` keys
    get the channel's emphasis. `keys` and `weights` are overwritten.
    """
    number_terms(text, keys)
    start, size, stressed = len(text.terms), 0, 0
    text.terms.stretch(start + len(keys))
    weights.stretch(len(keys))
    for index in range(len(keys)):
        term = keys[index]
        at = int(text.vocabulary[term].at)
        if at < size and text.terms[start + at] == term:
            weights[at] += 1
        else:
            text.vocabulary[term].at = np.int32(size)
            text.terms[start + size], weights[size] = np.int32(term), 1
            size += 1
            stressed += index < head
    text.terms.stretch(start + size)
    weights.stretch(size)
    top = log_of(live + PRIOR)
    words = channel.unit != GRAMS and channel.unit != SENTENCES
    for at in range(size):
        entry = text.vocabulary[int(text.terms[start + at])]
        unseen = entry.key & 3 if words else 0
        rarity = top - log_of(int(entry.count) + 1 + unseen)
        least = top * channel.floor * (1 - unseen / 4)
        weights[at] = (1 + log_of(int(weights[at]))) * (rarity if rarity > least else least)
    for at in range(stressed):
        weights[at] *= channel.emphasis
    if channel.tokeniser > 1 and words:
        _limit_numbers(text, start, size, weights)
    append_row(text, weights, top)


@kernel
def first_from(text: Terms, term: int, item: int) -> int:
    """The index of a term's first posting for `item` or a later one, by binary search."""
    postings = text.postings[term]
    size = len(postings)
    if item == 0 or size == 0 or postings[size - 1].item < item:
        return size if item else 0
    low = 0
    while size > 1:
        half = size >> 1
        low += half & int(postings[low + half - 1].item - item) >> 63  # add half if that is older
        size -= half
    return low
