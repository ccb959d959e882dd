"""Tokeniser 2 for prose: read the letters of a text's subject, and nothing else.

It leaves out what `frames` recognises, links, addresses and @handles, ids and function words. What
it reads of a text depends on that text alone. Saved states depend on it, so it must not change.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import ODD
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.cells import copy_input
from l3m_fast.engine.text.frames import (
    after_greeting,
    after_sender,
    before_sign_off,
    ends_message,
    find_byte,
    find_publisher,
    is_aside,
    word_end,
    word_start,
)
from l3m_fast.engine.text.letters import (
    CAPITAL,
    DIGITS,
    IGNORED,
    SPACE,
    STOP,
    UNSPACED,
    append_letters,
    is_digit,
)
from l3m_fast.engine.text.lexicon import FUNCTION, classes_of

_NEWLINE, _SPACE, _AT, _SLASH, _COLON, _DOT, _DASH, _UNDERSCORE, _HASH, _R, _T = b"\n @/:.-_#RT"


@kernel
def _in_name(byte: np.uint8) -> bool:
    """Whether a byte can be part of a handle or a host name."""
    letter = ord("a") <= int(byte) | 32 <= ord("z")
    return letter or is_digit(byte) or byte in (_DOT, _DASH, _UNDERSCORE)


@kernel
def _link_at(data: Vec[np.uint8], start: int, at: int, stop: int) -> tuple[int, int]:
    """The range of the link, address or handle that has the "/" or "@" at `at`; empty if none."""
    first, end = at - (at > start and data[at - 1] == _COLON), at + 1
    while first > start and _in_name(data[first - 1]):
        first -= 1
    if data[at] == _AT:
        while end < stop and _in_name(data[end]):
            end += 1
        if find_byte(data, at, end - 1, _DOT) < end - 1:
            return first, end
        retweet = at - start >= 3 and data[at - 3] == _R and data[at - 2] == _T
        return at - 3 * (retweet and data[at - 1] == _SPACE), end
    scheme = data[at - 1] == _COLON and data[at + 1] == _SLASH
    host = at - first > 3 and _DOT in (data[at - 3], data[at - 4]) and not is_digit(data[at - 1])
    if not (scheme or host):
        return at, at
    while end < stop and _SPACE < data[end] < 0x80:
        end += 1
    return first, end


@kernel
def _read_line(data: Vec[np.uint8], start: int, stop: int, codes: Vec[np.int32]) -> None:
    """Append the letters between a line's links, and then a STOP. "#StaySafe" is two words."""
    at = start
    while at < stop:
        if (data[at] == _AT) | (data[at] == _SLASH):
            first, end = _link_at(data, start, at, stop)
            if end > first:
                append_letters(data, start, first, SPACE, codes)
                start, at = end, end - 1
        elif data[at] == _HASH:
            while at + 1 < stop and _in_name(data[at + 1]):
                at += 1
                if ord("A") <= data[at] <= ord("Z") and data[at - 1] >= ord("a"):
                    append_letters(data, start, at, SPACE, codes)
                    start = at
        at += 1
    append_letters(data, start, stop, STOP, codes)


@kernel
def _is_sign(code: int) -> bool:
    """Whether a code is an invisible mark, a currency sign or a symbol.

    Folding takes those for letters that are newer than its edition of Unicode.
    """
    return 0x2064 <= code < 0x2070 or 0x20A0 <= code < 0x2100 or 0x2190 <= code < 0x2C00


@kernel
def _drop_empty_words(codes: Vec[np.int32], start: int) -> None:
    """Remove function words, ids and signs from `codes[start:]`.

    An acronym such as "WHO" stays, unless the text around it is in capitals too. An id has five
    digits or more and nothing else, or three among eight characters or more. A word with a digit
    straight after an id is more of it, as in a UUID.
    """
    to = begun = start
    word = capitals = digits = 0
    shouting = is_id = False
    for at in range(start, len(codes)):
        code = int(codes[at])
        if code >> 12 == 2 and _is_sign(code):
            code = SPACE
        if IGNORED < code < UNSPACED:
            word = (word ^ code & ~CAPITAL) * ODD
            capitals += code & CAPITAL != 0
            digits += code >> 4 == DIGITS
        else:
            size, acronym = to - begun, capitals > 1 and not shouting
            is_id = digits == size > 4 or (digits > 2 and size > 7) or (is_id and digits > 0)
            if is_id or (classes_of(word) & FUNCTION and not acronym):
                to = begun
            shouting = capitals - digits > 1 or (shouting and capitals == size)
            if code >= UNSPACED and classes_of(code * ODD) & FUNCTION:
                code = SPACE
            begun, word, capitals, digits = to + 1, 0, 0, 0
        codes[to] = np.int32(code)
        to += 1
    codes.stretch(to)


@kernel
def _without_ending(data: Vec[np.uint8], start: int, stop: int, name: int, size: int) -> int:
    """Where a line ends without the `size` bytes at `name`, if it ends in them."""
    if stop - start < size:
        return stop
    for offset in range(size):
        if data[stop - size + offset] != data[name + offset]:
            return stop
    return stop - size


@kernel
def _find_lines(data: Vec[np.uint8], start: int, stop: int, found: Vec[int]) -> None:
    """Append where each line of one cell's subject starts and ends.

    `found` is empty for a text's first cell, and then first gets the range of its publisher's name.
    Feeds often repeat that name at the end of the next cell.
    """
    opening = True
    at = after_sender(data, word_start(data, start, stop), stop)
    at = after_greeting(data, word_start(data, at, stop), stop)
    at = word_start(data, at, stop)
    while at < stop:
        end = find_byte(data, at, stop, _NEWLINE)
        following = word_start(data, end, stop)
        while data[end - 1] <= _SPACE:
            end -= 1
        if not opening and ends_message(data, at, end):
            break
        if following == stop:
            end = before_sign_off(data, at, end)
        if len(found):
            end = _without_ending(data, at, end, found[0], found[1] - found[0])
        else:
            dash = find_publisher(data, at, end)
            found.append(word_start(data, word_end(data, dash, end), end))
            found.append(end)
            end = dash
        if end > at and ((opening and following == stop) or not is_aside(data, at, end)):
            found.append(at)
            found.append(end)
            opening = False
        at = following


@kernel
def read_prose(
    data: Vec[np.uint8], start: int, stop: int, found: Vec[int], codes: Vec[np.int32]
) -> None:
    """Append the letters of one cell's subject. Empty `found` before a text's first cell."""
    first, earlier = len(codes), max(len(found), 2)
    _find_lines(data, start, stop, found)
    for at in range(earlier, len(found), 2):
        _read_line(data, found[at], found[at + 1], codes)
    _drop_empty_words(codes, first)


@entry
def find_subject(core: Core, cells: bytes) -> None:
    """Put the ranges of a text's lines, as `_find_lines` gives them, in `core.scratch[0].ends`.

    A zero byte stands before each of the text's cells, and after the last.
    """
    data, found = core.block.data, core.scratch[0].ends
    copy_input(core.block, cells)
    found.stretch(0)
    start = 1
    while start < len(cells):
        stop = find_byte(data, start, len(cells), 0)
        _find_lines(data, start, stop, found)
        start = stop + 1
