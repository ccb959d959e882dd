"""From letters to terms, and the vocabulary that numbers them."""

import numpy as np

from l3m_fast.engine.jit import kernel
from l3m_fast.engine.letters import IGNORED, SPACE, STOP, UNSPACED
from l3m_fast.engine.memory import Vec
from l3m_fast.engine.stream import Terms
from l3m_fast.engine.table import ODD, mix

SHORTEST_SENTENCE = 12
"""Letters. Shorter stretches between stops are mostly abbreviations and numbers."""


@kernel
def word_keys(codes: Vec[np.int32], start: int, stop: int, keys: Vec[int]) -> None:
    """Append a key per word; in unspaced scripts, one per letter and per pair of letters."""
    count = len(keys)
    keys.stretch(count + 2 * (stop - start) + 1)
    word = previous = 0
    for at in range(start, stop):
        code = int(codes[at])
        if code < UNSPACED:
            # Written without branches: word ends cannot be predicted.
            letter = code > IGNORED
            keys[count] = word
            count += (word != 0) & (not letter)
            word = (word ^ code) * ODD if letter else 0
            previous = 0
        else:
            keys[count] = word
            count += word != 0
            keys[count], keys[count + 1] = code, previous << 32 | code
            count += 2 if previous else 1
            word, previous = 0, code
    keys.stretch(count)


@kernel
def gram_keys(codes: Vec[np.int32], start: int, stop: int, limit: int, keys: Vec[int]) -> None:
    """Append a key per run of four letters or spaces, up to `limit` of them.

    A letter of an unspaced script says about twice as much, and counts as two.
    """
    count = first = len(keys)
    keys.stretch(count + 2 * (stop - start) + 1)
    window, gap = SPACE + 1, True
    for at in range(start, stop):
        code = int(codes[at])
        space = code <= IGNORED
        fresh = not (space & gap)
        window = window << 16 | (SPACE + 1 if space else code & 0xFFFF) if fresh else window
        keys[count] = window
        count += fresh & (window >> 48 != 0)
        gap = space
        if code >= UNSPACED:
            window = window << 16 | code & 0xFFFF
            keys[count] = window
            count += window >> 48 != 0
        if count - first >= limit:
            break
    keys.stretch(count)


@kernel
def sentence_end(codes: Vec[np.int32], start: int, stop: int) -> int:
    """Just past the first STOP from `start` on."""
    while start < stop and codes[start] != STOP:
        start += 1
    return start + 1


@kernel
def sentence_key(codes: Vec[np.int32], start: int, stop: int) -> int:
    """The key of the letters in a stretch, or 0 if they are too few."""
    key = count = 0
    for at in range(start, stop):
        letter = codes[at] > IGNORED
        key = (key ^ int(codes[at])) * ODD if letter else key
        count += int(letter)
    return key if count >= SHORTEST_SENTENCE else 0


@kernel
def _cell(text: Terms, key: int) -> int:
    lookup, mask = text.lookup, len(text.lookup) - 1
    at = mix(key) & mask
    while lookup[at] != 0 and text.vocabulary[int(lookup[at]) - 1].key != key:
        at = (at + 1) & mask
    return at


@kernel
def find_term(text: Terms, key: int) -> int:
    """The term with `key`, or -1."""
    return int(text.lookup[_cell(text, key)]) - 1 if len(text.lookup) else -1


@kernel
def index_vocabulary(text: Terms, room: int) -> None:
    """Rebuild the lookup, with room for that many more terms."""
    size = 16
    while size < 3 * len(text.vocabulary) + 2 * room:
        size *= 2
    text.lookup.drop(len(text.lookup))
    text.lookup.resize(size)
    for term in range(len(text.vocabulary)):
        text.lookup[_cell(text, text.vocabulary[term].key)] = np.int32(term + 1)


@kernel
def number_terms(text: Terms, keys: Vec[int]) -> None:
    """Replace each key by its term, adding those that are new."""
    if 3 * len(text.vocabulary) + 2 * len(keys) > len(text.lookup):
        index_vocabulary(text, len(keys))
    for index in range(len(keys)):
        at = _cell(text, keys[index])
        if text.lookup[at] == 0:
            text.vocabulary.push().key = keys[index]
            text.lookup[at] = np.int32(len(text.vocabulary))
        keys[index] = int(text.lookup[at]) - 1


@kernel
def drop_last_term(text: Terms) -> None:
    """Undo the latest addition. No other term's search runs through the cell of the latest."""
    last = len(text.vocabulary) - 1
    text.lookup[_cell(text, text.vocabulary[last].key)] = np.int32(0)
    text.vocabulary.stretch(last)
