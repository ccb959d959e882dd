"""Encode texts as TF-IDF rows, with the frequencies of the live items as of each arrival."""

import math

import numpy as np

from l3m_fast.engine.block import COPY, Core, Scratch
from l3m_fast.engine.instructions import prefetch
from l3m_fast.engine.jit import entry, kernel
from l3m_fast.engine.letters import CAPITAL, SPACE, read_letters
from l3m_fast.engine.memory import Vec
from l3m_fast.engine.plan import CAPITALS, GRAMS, SENTENCES
from l3m_fast.engine.stream import UNIT, Terms
from l3m_fast.engine.table import start_of
from l3m_fast.engine.terms import (
    find_term,
    gram_keys,
    number_terms,
    sentence_end,
    sentence_key,
    word_keys,
)

_LOGS = np.log(np.maximum(np.arange(2048), 1))

PRIOR = 6
"""Unseen items added to the total, so that a young stream's shared words do not seem common."""

_RELATED = 0.4


@kernel
def _log(count: int) -> float:
    return float(_LOGS[np.uint64(count)]) if count < 2048 else math.log(count)


@kernel
def forget(text: Terms, base: int, first: int) -> None:
    """Take the items before serial `first` out of the counts."""
    for at in range(start_of(text.ends, text.expired - base), start_of(text.ends, first - base)):
        text.vocabulary[int(text.terms[at])].count -= np.int32(1)
    text.expired = first


@kernel
def count_row(text: Terms, item: int, indexed: bool) -> None:
    """Enter an item's row in the counts and the index."""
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
def _add_row(text: Terms, keys: Vec[int], live: int, weights: Vec[float]) -> None:
    """Append the row (1 + log tf) * log((live + PRIOR) / df), scaled to unit length."""
    number_terms(text, keys)
    start, size = len(text.terms), 0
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
    text.terms.stretch(start + size)
    text.weights.stretch(start + size)
    text.counts.stretch(start + size)
    top, square = _log(live + PRIOR), 0.0
    for at in range(size):
        count = int(text.vocabulary[int(text.terms[start + at])].count)
        text.counts[start + at] = np.uint16(count if count < 65535 else 65535)
        weights[at] = (1 + _log(int(weights[at]))) * (top - _log(count + 1))
        square += weights[at] * weights[at]
    scale = UNIT / math.sqrt(square)
    for at in range(size):
        text.weights[start + at] = np.uint16(weights[at] * scale + 0.999999)
    text.lengths.append(np.float32(math.sqrt(square) / top))
    text.ends.append(start + size)


@kernel
def first_from(text: Terms, term: int, item: int) -> int:
    """The first of a term's postings from `item` on."""
    postings = text.postings[term]
    size = len(postings)
    if item == 0 or size == 0 or postings[size - 1].item < item:
        return size if item else 0
    low = 0
    while size > 1:
        half = size >> 1
        low += half & int(postings[low + half - 1].item - item) >> 63
        size -= half
    return low


@kernel
def _share_in(text: Terms, keys: Vec[int], item: int, live: int, marks: Vec[np.int32]) -> float:
    """The IDF-weighted share of `keys` that an item's row has. `marks` is left all zero."""
    if len(marks) < len(text.vocabulary):
        marks.resize(len(text.vocabulary))
    for at in range(start_of(text.ends, item), text.ends[item]):
        marks[int(text.terms[at])] = np.int32(1)
    found = total = 0.0
    for index in range(len(keys)):
        term = find_term(text, keys[index])
        rarity = _log(live + 2) - (_log(int(text.vocabulary[term].count) + 1) if term >= 0 else 0)
        total += rarity
        found += rarity if term >= 0 and marks[term] else 0
    for at in range(start_of(text.ends, item), text.ends[item]):
        marks[int(text.terms[at])] = np.int32(0)
    return found / total if total else 1.0


@kernel
def _drop_boilerplate(
    words: Terms, seen: Terms, codes: Vec[np.int32], start: int, stop: int, low: int, work: Scratch
) -> None:
    """Blank the sentences that a text shares with an unrelated one, and append its sentence row.

    A repeated sentence is either quoted, as in a wire story, or boilerplate. It is quoted if the
    text's opening and its new sentences are mostly found in the oldest live item that has it.
    """
    live = len(words.ends) - low
    sentences, fresh, carriers = work.sums, work.order, work.touched
    sentences.stretch(0)
    fresh.stretch(0)
    carriers.stretch(0)
    opening = at = sentence_end(codes, start, stop)
    while at < stop:
        end = sentence_end(codes, at, stop)
        key = sentence_key(codes, at, end)
        term = find_term(seen, key) if key else -1
        if key:
            sentences.append(key)
        if term >= 0 and seen.vocabulary[term].count > 0:
            carriers.append(np.int32(at - start))
            carriers.append(seen.postings[term][first_from(seen, term, low)].item)
        elif key:
            word_keys(codes, at, end, 0, fresh)
        at = end
    if len(carriers):
        word_keys(codes, start, opening, 0, fresh)
    judged, quoted = -1, False
    for index in range(0, len(carriers), 2):
        if carriers[index + 1] != judged:
            judged = int(carriers[index + 1])
            quoted = _share_in(words, fresh, judged, live, work.dots) >= _RELATED
        if not quoted:
            begin = start + int(carriers[index])
            for at in range(begin, sentence_end(codes, begin, stop)):
                codes[at] = np.int32(SPACE)
    _add_row(seen, sentences, live, work.floats)


@kernel
def _encode(core: Core, work: Scratch, number: int, index: int) -> None:
    block, channel = core.block, core.plan.channels[number]
    stream, item = core.streams[block.arrivals[index].stream], block.arrivals[index].item
    text, letters = stream.texts[number], block.letters[channel.text]
    start, stop = start_of(letters.ends, index), letters.ends[index]
    first = stream.items[item].first
    low = first - stream.base
    forget(text, stream.base, first)
    if channel.sentences >= 0:
        seen = stream.texts[channel.sentences]
        forget(seen, stream.base, first)
        _drop_boilerplate(text, seen, letters.codes, start, stop, low, work)
        if not block.trial:
            count_row(seen, item, True)
    keys = work.order
    keys.stretch(0)
    if channel.unit == GRAMS:
        gram_keys(letters.codes, start, stop, channel.limit, keys)
    else:
        word_keys(letters.codes, start, stop, CAPITAL if channel.unit == CAPITALS else 0, keys)
    keys.stretch(len(keys) if len(keys) < channel.limit else channel.limit)
    _add_row(text, keys, item - low, work.floats)
    if channel.linked and len(keys):
        stream.blank[item] = np.uint8(0)
    if not block.trial:
        count_row(text, item, channel.indexed)


@kernel
def _read_texts(core: Core) -> None:
    """Fill `Block.letters`."""
    plan, block = core.plan, core.block
    block.letters.resize(len(plan.texts))
    for source in range(len(plan.texts)):
        letters = block.letters[source]
        letters.ends.stretch(0)
        letters.codes.stretch(0)
        for index in range(len(block.arrivals)):
            read_letters(block, block.arrivals[index].row, plan.texts[source], letters)
            letters.ends.append(len(letters.codes))


@entry
def encode_texts(core: Core, thread: int, start: int, stop: int, early: bool, late: bool) -> None:
    """Encode some arrivals, in order: `early` in the link scorer's channels, `late` in the others.

    One thread may do the late channels behind another that does the early ones.
    """
    plan, block = core.plan, core.block
    if early and start == 0:
        _read_texts(core)
    for number in range(len(plan.channels)):
        channel = plan.channels[number]
        if (early if channel.linked else late) and channel.unit != SENTENCES:
            for index in range(start, stop):
                if block.arrivals[index].state <= COPY:
                    _encode(core, core.scratch[thread], number, index)
