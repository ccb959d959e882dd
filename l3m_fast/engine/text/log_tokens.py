"""Cut a line of a log into tokens, and tell its fixed words from its values.

A value is what changes between lines of one kind: a number, id, path, address, date or name. It is
recognised by its shape or by the words around it, so no format has to be described. Saved states
depend on these rules, so they must not change.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import ODD
from l3m_fast.engine.runtime.instructions import load_word
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.text.frames import find_byte, word_end, word_start
from l3m_fast.engine.text.letters import hash_letters, hash_of, is_digit
from l3m_fast.engine.text.lexicon import (
    CALENDAR,
    GRAMMAR,
    LEVEL,
    LITERAL,
    MESSAGE,
    PREPOSITION,
    ROUTINE,
    STATUS,
    THING,
    UNIT,
    classes_of,
)

VALUE = 0
"""The key of a run of values. A token is three numbers: its key, its first byte and its end."""

NAME, SPLICE = 1, 2
"""The last two bits of a word's key. NAME marks a word that may be a value after all, and SPLICE
one that may be part of a longer value: it follows a preposition, or has a sign such as "-"."""

DATED, LEVELLED, CALM = 1, 2, 4
"""What a line's header has: a time, a level, and a level that reports no trouble."""

_LETTER, _HEX, _DIGIT, _PATH, _DOT, _SIGN, _WIDE = (1 << bit for bit in range(7))
_ALNUM = _LETTER | _HEX | _DIGIT | _WIDE
_SPACE, _COLON, _COMMA, _EQUALS, _QUOTE, _TICK, _OPEN, _CLOSE, _ROUND = b" :,=\"'[]("
_SLASH, _DASH = b"/-"
_USER, _FOR, _API, _NOT_FOUND = map(hash_of, ("user", "for", "api", "404"))
_ED, _ING, _ERROR, _EXCEPTION = (
    int.from_bytes(ending, "little") for ending in (b"ed", b"ing", b"Error", b"ception")
)


def _byte_kinds() -> np.ndarray[tuple[int], np.dtype[np.uint8]]:
    """0 for a byte that ends a token. _WIDE starts a character of a script without spaces."""
    kinds = np.zeros(256, np.uint8)
    kinds[0x80:0xE3], kinds[0xE3:] = _LETTER, _WIDE
    for kind, characters in (
        (_LETTER, b"ghijklmnopqrstuvwxyzGHIJKLMNOPQRSTUVWXYZ"),
        (_HEX, b"abcdefABCDEF"),
        (_DIGIT, b"0123456789"),
        (_PATH, b"/\\@"),
        (_DOT, b"."),
        (_SIGN, b"-_+%$#&~?"),
    ):
        kinds[list(characters)] = kind
    return kinds


_KINDS = _byte_kinds()


@kernel
def _ends_in(data: Vec[np.uint8], start: int, end: int, ending: int, size: int) -> bool:
    """Whether a token is longer than an ending of `size` bytes, given as a number, and has it."""
    return (
        end - start > size and load_word(data.address(end - size)) & (1 << 8 * size) - 1 == ending
    )


@kernel
def is_exception(data: Vec[np.uint8], start: int, end: int) -> bool:
    """Whether a token is a class's name such as "ValueError" or "java.io.IOException"."""
    return _ends_in(data, start, end, _ERROR, 5) or _ends_in(data, start, end, _EXCEPTION, 7)


@kernel
def _scan_token(data: Vec[np.uint8], at: int, stop: int) -> tuple[int, int, int]:
    """The end of the token at `at`, the kinds of byte in it, and its hash without letter case."""
    kinds = key = 0
    if _KINDS[data[at]] == _WIDE:
        while data[at] >= 0x80:
            key, at = (key ^ int(data[at])) * ODD, at + 1
        return at, _LETTER, key
    while True:
        kind = int(_KINDS[data[at]])
        if kind == 0 or kind == _WIDE or (kind == _DOT and not _KINDS[data[at + 1]] & _ALNUM):
            break
        kinds, key, at = kinds | kind, (key ^ (int(data[at]) | 32)) * ODD, at + 1
    if kinds & _PATH or (data[at] == _COLON and _KINDS[data[at + 1]] == _PATH):
        while at < stop and data[at] > _SPACE and data[at] not in (_QUOTE, _COMMA, _OPEN, _CLOSE):
            at += 1  # a path or an address may hold ":" and "="
        kinds |= _PATH
    return at, kinds, key


@kernel
def _group_end(data: Vec[np.uint8], at: int, stop: int) -> int:
    """The byte after the "]" that matches the "[" at `at`, or `stop`."""
    depth = 0
    for place in range(at, stop):
        depth += int(data[place] == _OPEN) - int(data[place] == _CLOSE)
        if depth == 0:
            return place + 1
    return stop


@kernel
def _is_host(data: Vec[np.uint8], line: int, end: int, stop: int) -> bool:
    """Whether the word that ends at `end`, the first after a time, is a host as syslog gives it."""
    program = word_end(data, word_start(data, end, stop), stop)
    if data[end] != _SPACE or program == stop or end - line < 12:
        return False
    named_month = not is_digit(data[line]) and data[line + 3] == _SPACE
    tagged = data[program - 1] == _COLON and data[line + 10] == ord("T")
    return bool(
        named_month or tagged or (data[program - 1] == _COLON and data[program - 2] == _CLOSE)
    )


@kernel
def _add_token(tokens: Vec[int], key: int, start: int, end: int) -> None:
    """A list of any length gives the same tokens as one member.

    So a value lengthens a value before it, even across a word that also stood before that one.
    """
    size = len(tokens)
    if key == VALUE and size >= 9 and tokens[size - 6] == VALUE:
        size -= 3 * (tokens[size - 3] >> 2 == tokens[size - 9] >> 2)
    if key == VALUE and size and tokens[size - 3] == VALUE:
        tokens.stretch(size)
        tokens[size - 1] = end
    else:
        tokens.stretch(size + 3)
        tokens[size], tokens[size + 1], tokens[size + 2] = key, start, end


@kernel
def mask_last(tokens: Vec[int]) -> None:
    """Make the last token a value."""
    start, end = tokens[len(tokens) - 2], tokens[len(tokens) - 1]
    tokens.stretch(len(tokens) - 3)
    _add_token(tokens, VALUE, start, end)


@kernel
def read_header(data: Vec[np.uint8], start: int, stop: int, tokens: Vec[int]) -> tuple[int, int]:
    """Skip the time, host, thread and the like that open a line, and append its level's token.

    Returns where the message starts and what the header has. A line with neither a time nor a
    level has no header.
    """
    at, found, digits, named = start, 0, 0, False
    while at < stop:
        if not _KINDS[data[at]] & ~_DOT:
            end = _group_end(data, at, stop) if data[at] == _OPEN and found else stop
            level = end < stop and classes_of(_scan_token(data, at + 1, stop)[2]) & LEVEL
            at = end if word_start(data, end, stop) < stop and not level else at + 1
            continue
        end, kinds, key = _scan_token(data, at, stop)
        classes = 0 if kinds & _DIGIT else classes_of(key)
        if kinds & _DIGIT:
            digits += end - at if is_digit(data[at]) and data[start] > _SPACE else 0
            clock = data[end] == _COLON and is_digit(data[end + 1])
            found |= DATED if clock or digits >= 6 else 0
        elif classes & LEVEL and not found & LEVELLED and (found or data[at + 1] < ord("a")):
            found |= LEVELLED | (CALM if classes & ROUTINE else 0)
            _add_token(tokens, key & ~3, at, end)
        elif found == DATED and not named and _is_host(data, start, end, stop):
            named = not classes & CALENDAR
        elif kinds != _SIGN and not classes & CALENDAR:
            break
        if found == DATED and kinds & _DIGIT and not is_digit(data[at]):
            named = True  # a host with a digit in its name
        at = end
    return at if found else start, found


@kernel
def _has_value_shape(data: Vec[np.uint8], at: int, end: int, kinds: int) -> bool:
    """A path, a dotted name, hexadecimal digits, or a word in quotes."""
    before, after = data[at - 1], data[end]
    if kinds & _DOT:
        called = after in (_ROUND, _EQUALS)
        return not (called or is_exception(data, at, end) or _ends_in(data, at, end, _ED, 2))
    if kinds == _HEX and (end - at > 6 or (end - at > 1 and _COLON in (before, after))):
        return end - at > 6 or bool(_KINDS[data[at - 2 if before == _COLON else end + 1]] & _ALNUM)
    return before == after and before in (_QUOTE, _TICK) and data[end + 1] != _COLON


@kernel
def read_request(data: Vec[np.uint8], start: int, stop: int, tokens: Vec[int]) -> bool:
    """Append a line's tokens if it records a request, as in `"GET /api/v1/orders/7" 200`.

    They are the method, the path up to the first part that names something, and the status. The
    rest says who asked, and is a value.
    """
    method = find_byte(data, start, stop, _QUOTE) + 1
    if method >= stop or not ord("A") <= data[method] <= ord("Z"):
        return False
    path, status = word_end(data, method, stop) + 1, find_byte(data, method, stop, _QUOTE) + 2
    if not (path < status <= stop - 3 and data[path] == _SLASH and is_digit(data[status])):
        return False
    part, end, key = path, path, _API
    while data[end] == _SLASH and (
        key == _API or (data[end - 2] == ord("v") and is_digit(data[end - 1]))
    ):
        part = end = end + 1
        while _KINDS[data[end]] & _ALNUM or data[end] == _DASH:
            end += 1
        key = hash_letters(data, part, end)
    digits = 0
    for at in range(part, end):
        digits += is_digit(data[at])
    missing = hash_letters(data, status, status + 3) == _NOT_FOUND  # such paths are endless
    end = path if missing or digits > 1 or _KINDS[data[end]] == _DOT else end
    _add_token(tokens, hash_letters(data, method, path) & ~3, method, path - 1)
    if end > path:
        _add_token(tokens, (hash_letters(data, path, end) ^ ODD) & ~3, path, end)
    _add_token(tokens, VALUE, end + (data[end] == _SPACE), status - 2)
    _add_token(tokens, hash_letters(data, status, status + 3) & ~3, status, status + 3)
    _add_token(tokens, VALUE, min(status + 4, stop), stop)
    return True


@kernel
def read_message(data: Vec[np.uint8], start: int, stop: int, tokens: Vec[int]) -> None:
    """Append the tokens of a line after its header.

    Besides the tokens with a value's shape, these are values: what follows "name=", a unit after a
    number, the members of a list, and X in "user X", "on host X" and "for X from".
    """
    at, first = start, len(tokens)
    last = earlier = last_key = earlier_key = 0  # the classes and keys of the last two tokens
    last_end = start - 1
    listing = named = False
    while at < stop:
        if not _KINDS[data[at]] & ~_DOT:
            at += 1
            continue
        end, kinds, key = _scan_token(data, at, stop)
        if not kinds & (_ALNUM | _PATH):
            at = end
            continue
        classes, before, after = 0, data[at - 1], data[end]
        value, name = kinds & (_DIGIT | _PATH) != 0, False
        if before == _QUOTE and at - 2 == last_end and data[at - 2] == _EQUALS:
            if not last & MESSAGE:
                end, value = find_byte(data, at, stop, _QUOTE), True
        elif not value:
            classes = classes_of(key)
            verb = _ends_in(data, at + 2, end, _ED, 2) or _ends_in(data, at + 2, end, _ING, 3)
            name = not (verb or classes & (GRAMMAR | STATUS | PREPOSITION | LEVEL))
            masked, spaced = last_key == VALUE and len(tokens) > first, at == last_end + 1
            value = classes & LITERAL != 0 or (masked and classes & (UNIT | CALENDAR) != 0)
            value |= classes & CALENDAR != 0 and after in (_SPACE, _COMMA) and name
            if not last & MESSAGE:
                value |= before == _EQUALS or _has_value_shape(data, at, end, kinds)
            if name and spaced and before == _SPACE and after != _EQUALS:
                value |= last_key == _USER or (last & THING != 0 and earlier & PREPOSITION != 0)
                value |= last & PREPOSITION != 0 and after == _COLON and is_digit(data[end + 1])
            closed = end == stop or after in (_COMMA, _CLOSE, ord(")"), ord("}"))
            if listing and name and closed and data[last_end] == _COMMA:
                mask_last(tokens)
                value = True
            if classes & PREPOSITION and earlier_key == _FOR and named:
                mask_last(tokens)
        opened = last & GRAMMAR or data[last_end] in (_COLON, _COMMA) or before in (_OPEN, _ROUND)
        listing, named = name and bool(opened), name
        doubtful = (name or last & THING != 0 or last_key == _FOR) and len(tokens) > first
        marks = doubtful * (NAME | (SPLICE if last & PREPOSITION or kinds & _SIGN else 0))
        _add_token(tokens, VALUE if value else key & ~3 | marks, at, end)
        earlier, earlier_key, last_end = last, last_key, end
        last, last_key, at = classes, VALUE if value else key, end
