"""Recognise what stands around a text's subject: a date and sender, a greeting, a publisher's name,
a heading of a form, quoted mail and a signature.

Each function takes a range of UTF-8 bytes, from `start` up to `stop`, and judges by it alone.
"""

import numpy as np

from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.text.letters import (
    UNSPACED,
    hash_letters,
    hash_of,
    is_capital,
    is_digit,
    letter_at,
)
from l3m_fast.engine.text.lexicon import ADDRESSEE, CALENDAR, GREETING, PLEA, SIGN_OFF, classes_of

_NEWLINE, _SPACE, _COLON, _COMMA, _DOT, _BANG, _QUERY = b"\n :,.!?"
_DASH, _BAR, _HASH, _STAR, _SLASH, _QUOTE = b"-|#*/>"
_WROTE, _FROM = hash_of("wrote"), hash_of("from")

_SHORT_LINE = 48
"""The most bytes in a greeting, a sign-off, a sender's name or a heading."""

_TITLE = 300
"""The most bytes in a line that may end in a publisher's name."""

_UNSPACED_WORD = 15
"""In a script without spaces, this many bytes count as one more word."""


@kernel
def word_end(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The next blank byte, or `stop`."""
    while start < stop and data[start] > _SPACE:
        start += 1
    return start


@kernel
def word_start(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The next byte that is not blank, or `stop`."""
    while start < stop and data[start] <= _SPACE:
        start += 1
    return start


@kernel
def find_byte(data: Vec[np.uint8], start: int, stop: int, byte: int) -> int:
    """Where a byte next occurs, or `stop`."""
    while start < stop and data[start] != byte:
        start += 1
    return start


@kernel
def _clause_end(data: Vec[np.uint8], start: int, stop: int) -> int:
    for at in range(start, stop):
        byte = data[at]
        if (byte == _COMMA) | (byte == _DOT) | (byte == _BANG) | (byte == _QUERY):
            return at
        if (byte == _COLON) | (byte == _NEWLINE):
            return at
    return stop


@kernel
def after_sender(data: Vec[np.uint8], start: int, stop: int) -> int:
    """Skip a date and time, and a sender after them, as in "14/03/2026, 10:00 - Ana: ..."."""
    at, digits, clock = start, 0, False
    while at < stop:
        end, before = word_end(data, at, stop), digits
        for place in range(at, end):
            digits += is_digit(data[place])
            clock |= place > at and data[place] == _COLON and is_digit(data[place + 1])
        key = hash_letters(data, at, end) if digits == before else 0
        if key and not classes_of(key) & CALENDAR:
            break
        at = word_start(data, end, stop)
    if not clock or digits < 6 or at == stop:
        return start
    last = min(at + _SHORT_LINE, stop)
    colon = min(find_byte(data, at, last, _COLON), find_byte(data, at, last, _QUOTE))
    return colon + 1 if colon < last and data[colon + 1] == _SPACE else at


@kernel
def after_greeting(data: Vec[np.uint8], start: int, stop: int) -> int:
    """Skip a first clause such as "Hi team,", but not one such as "Hello Kitty turns 50,".

    After the greeting may come one word, or two that start with capitals, or up to four that end
    in a word such as "team", or that end the line with a comma.
    """
    at = word_end(data, start, stop)
    second = word_end(data, word_start(data, at, stop), stop)
    if classes_of(hash_letters(data, start, second)) & GREETING:
        at = second
    elif not classes_of(hash_letters(data, start, at)) & GREETING:
        return start
    end, words, capitals, last = _clause_end(data, start, stop), 0, 0, 0
    at = word_start(data, at, end)
    while at < end:
        after = word_end(data, at, end)
        words, capitals = words + 1, capitals + is_capital(data, at)
        last, at = classes_of(hash_letters(data, at, after)), word_start(data, after, end)
    own_line = data[end] == _COMMA and data[end + 1] < _SPACE
    addressed = words < 2 or words == capitals == 2 or own_line or last & ADDRESSEE != 0
    return end + 1 if end < stop and words < 5 and addressed else start


@kernel
def _closing(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The classes of the closing phrases that make up a range, with at most a name; else 0."""
    found = 0
    while start < stop:
        end = _clause_end(data, start, min(stop, start + _SHORT_LINE))
        classes = classes_of(hash_letters(data, start, end)) & (SIGN_OFF | PLEA)
        if not classes:
            break
        found, start = found | classes, end + 1
    for _ in range(2 if found else 0):
        start = word_end(data, word_start(data, start, stop), stop)
    return found if start >= stop else 0


@kernel
def before_sign_off(data: Vec[np.uint8], start: int, stop: int) -> int:
    """Where a line ends without closing words such as "Please help. Thanks, Ana"."""
    at = _clause_end(data, max(start, stop - _SHORT_LINE), stop)
    while at < stop and (data[at] == _COLON or not _closing(data, at + 1, stop)):
        at = _clause_end(data, at + 1, stop)
    return at


@kernel
def ends_message(data: Vec[np.uint8], start: int, stop: int) -> bool:
    """Whether a line starts a signature, or an earlier mail that is quoted without ">"."""
    if stop - start == 2 and data[start] == _DASH and data[start + 1] == _DASH:
        return True
    if stop - start > 6 and data[start + 4] == _COLON:
        return hash_letters(data, start, start + 4) == _FROM
    if stop - start > 6 and data[stop - 1] == _COLON:
        return hash_letters(data, stop - 6, stop) == _WROTE and data[stop - 7] == _SPACE
    return stop - start < _SHORT_LINE and _closing(data, start, stop) & SIGN_OFF != 0


@kernel
def is_aside(data: Vec[np.uint8], start: int, stop: int) -> bool:
    """Whether a line is quoted with ">", is a short heading as forms have them, or is a plea."""
    first, last = data[start], data[stop - 1]
    if first == _QUOTE or stop - start >= _SHORT_LINE:
        return bool(first == _QUOTE)
    marked = first == _HASH and (data[start + 1] == _HASH or data[start + 1] == _SPACE)
    heading = marked or last == _COLON or (first == _STAR and last == _STAR)
    return bool(heading or _closing(data, start, stop) == PLEA)


@kernel
def _is_separator(data: Vec[np.uint8], start: int, stop: int) -> bool:
    """A hyphen, a bar, or an en or em dash."""
    if stop - start == 3:
        return bool(
            data[start] == 0xE2 and data[start + 1] == 0x80 and data[start + 2] in (0x93, 0x94)
        )
    return bool(stop - start == 1 and (data[start] == _DASH or data[start] == _BAR))


@kernel
def find_publisher(data: Vec[np.uint8], start: int, stop: int) -> int:
    """Where the dash or bar stands in a line such as "Fares to rise - The Orrin Post"; else `stop`.

    It needs three words before it. After it, links aside, come one word, or up to six of which the
    first and last have capitals, or up to three where the line or its script has no capitals.
    """
    if stop - start > _TITLE:
        return stop
    found, words, since, at = stop, 0, 0, start
    cased = opens = closes = False
    while at < stop:
        end = word_end(data, at, stop)
        if _is_separator(data, at, end):
            found, since = at if words >= 3 else stop, 0
        elif found == stop or find_byte(data, at, end, _SLASH) == end:
            capital = is_capital(data, at)
            if data[at] == _HASH or (since == 0 and is_digit(data[at]) and end - at < 5):
                found = stop  # a hashtag, or a score such as "2 - 1"
            cased, opens = cased | capital, capital if since == 0 else opens
            closes = capital or not ord("A") <= int(data[at]) < 0x80
            unspaced = letter_at(data, at) >= UNSPACED
            cased &= not (unspaced and since == 0)
            unspaced |= int(data[max(end - 3, at)]) > 0xE2  # or it ends in kana or an ideograph
            size = 1 + (end - at) // _UNSPACED_WORD * unspaced
            words, since = words + size, since + size
        at = word_start(data, end, stop)
    named = since == 1 or (since <= 3 and not cased) or (opens and closes)
    return found if 1 <= since <= 6 and named else stop
