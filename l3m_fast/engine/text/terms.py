"""From letters to terms, and the vocabulary that numbers them.

A key is a 64-bit hash of a word or a run of letters. A term is a key's number in a stream's
vocabulary. Word ends cannot be predicted, so the loops over letters do not branch on them. They
write a key at every letter, and move on to the next place only where a word has ended.
"""

import numpy as np

from l3m_fast.engine.plan import CAPITALS, LONG, STEMS, Channel
from l3m_fast.engine.runtime.hashing import ODD
from l3m_fast.engine.runtime.instructions import prefetch
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.stream import Terms
from l3m_fast.engine.text.letters import CAPITAL, DIGITS, IGNORED, SPACE, SYLLABIC, UNSPACED

NUMBER = 0xFFFFC
"""Under tokeniser 2, the bits that are set in the key of a word with a digit."""

_GAP = 1
"""Stands in a 4-gram for the space before or after a word."""
_STEM = 4
"""Letters in a stem."""
_SHORTNESS = 0b00_01_10_11_11_11
"""A table of two-bit entries: 0 for a word of five letters or more, rising to 3 for two or less."""


@kernel
def number_mark(channel: Channel) -> int:
    return NUMBER if channel.tokeniser > 1 else 0


@kernel
def word_keys(
    codes: Vec[np.int32], start: int, stop: int, unit: int, keys: Vec[int], mark: int
) -> None:
    """Append a key per word; in unspaced scripts, one per letter and per pair of letters.

    CAPITALS takes only the words with a capital or a digit. STEMS cuts a word to four letters,
    unless it has a digit. LONG takes words of four letters or more, and in unspaced scripts only
    the pairs. In an unspaced alphabet, such as Thai, any two texts share most pairs, so STEMS and
    LONG take longer runs of letters there. A key's last two bits say how short the word is, from 0
    to 3, for `add_row`. A stem of four letters counts as long. The key of a word with a digit
    also gets the bits of `mark`.
    """
    needed, longest = CAPITAL if unit == CAPITALS else 0, _STEM if unit == STEMS else 1 << 62
    count, shortest = len(keys), _STEM if unit == LONG else 0
    run_bits = 8 * (_STEM + 2 if unit == LONG else _STEM if unit == STEMS else 0)
    keys.stretch(count + 2 * (stop - start) + 1)
    word = stem = previous = marks = size = digits = 0
    for at in range(start, stop):
        code = int(codes[at])
        shortness = _SHORTNESS >> 2 * min(size + (size == longest), 5) & 3
        keys[count] = (word | mark if digits else stem) & ~3 | shortness
        wanted = (word != 0) & (marks & needed == needed) & (size >= shortest)
        if code < UNSPACED:
            inside = -int(code > IGNORED)  # all ones within a word, so `& inside` resets at its end
            count += wanted & ~inside  # keep the key if a wanted word has just ended
            word = (word ^ code & ~CAPITAL) * ODD & inside
            stem = (word if size < longest else stem) & inside
            digits = (digits | (code >> 4 == DIGITS)) & inside
            marks, size, previous = (marks | code) & inside, size + 1 & inside, 0
            continue
        count += wanted
        word = stem = marks = size = digits = 0
        if run_bits and code < UNSPACED | SYLLABIC:
            # `previous` holds a byte for each of the latest letters, and gives a key once full.
            previous = (previous << 8 | 1 + code % 255) & (1 << run_bits) - 1
            keys[count] = previous * ODD << 2
            count += previous >> run_bits - 8 != 0
            continue
        keys[count] = code << 2 | 1  # the letter alone
        count += not (needed or shortest)
        keys[count] = previous << 32 | code << 2  # the pair that it ends
        count += previous != 0 and not needed
        previous = code
    keys.stretch(count)


@kernel
def split_names(codes: Vec[np.int32], start: int, stop: int, parts: Vec[np.int32]) -> None:
    """Copy a text to `parts`, with "readHTTPHeader" written as "read HTTP Header"."""
    parts.stretch(2 * (stop - start) + 1)
    size = 0
    for at in range(start, stop):
        code = codes[at]
        if code & CAPITAL and code >> 4 != DIGITS and size and parts[size - 1] > IGNORED:
            parts[size] = np.int32(SPACE)
            size += int(parts[size - 1] < CAPITAL or IGNORED < codes[at + 1] < CAPITAL)
        parts[size] = code
        size += 1
    parts.stretch(size)


@kernel
def gram_keys(codes: Vec[np.int32], start: int, stop: int, limit: int, keys: Vec[int]) -> None:
    """Append a key per four letters in a word, its two ends included, up to `limit` of them.

    Words of under four letters are left out: most are function words, and the rest are whole
    terms anyway. A letter of an unspaced script says about twice as much, and counts as two.
    """
    count = first = len(keys)
    keys.stretch(count + 2 * (stop - start) + 1)
    window, kept, size = _GAP, count, 0
    for at in range(start, stop):
        code = int(codes[at])
        inside = -int(code > IGNORED)
        # Shift in the letter, or a gap at a word's end. A full window of four is a key.
        window = window << 16 | code & 0xFFFF & inside | _GAP & ~inside
        keys[count] = window
        count += window >> 48 != 0
        window &= inside | 0xFFFF  # at a word's end, keep only the gap
        count += kept - count & ~inside & size - 4 >> 63  # take back a short word's keys
        kept += count - kept & ~inside  # at a word's end, kept = count
        size = size + 1 + (code >= UNSPACED) & inside
        if code >= UNSPACED:
            window = window << 16 | code & 0xFFFF
            keys[count] = window
            count += window >> 48 != 0
        if kept - first >= limit or count - first > limit + 2:
            break
    keys.stretch(count)


@kernel
def _home(key: int) -> int:
    """Where the search for a key starts, before it is reduced to the size of the lookup."""
    return (key ^ key >> 29) * ODD >> 32


@kernel
def _cell(text: Terms, key: int) -> int:
    """The cell of the lookup that has a key, or the empty one where it would go."""
    lookup, mask = text.lookup, len(text.lookup) - 1
    at = _home(key) & mask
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
    mask = len(text.lookup) - 1
    for index in range(len(keys)):
        term = text.lookup[_home(keys[index]) & mask]
        prefetch(text.vocabulary.address(int(term) - 1))
    for index in range(len(keys)):
        at = _cell(text, keys[index])
        if text.lookup[at] == 0:
            text.vocabulary.push().key = keys[index]
            text.lookup[at] = np.int32(len(text.vocabulary))
        keys[index] = int(text.lookup[at]) - 1


@kernel
def drop_last_term(text: Terms) -> None:
    """Remove the newest term. Emptying its cell is safe: no older term was placed beyond it."""
    last = len(text.vocabulary) - 1
    text.lookup[_cell(text, text.vocabulary[last].key)] = np.int32(0)
    text.vocabulary.stretch(last)
