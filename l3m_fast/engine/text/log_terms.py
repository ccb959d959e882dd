"""The template of a log line as a hash and as terms, and whether a line continues the one before.

A template is a line's fixed words, in order, with a mark for each run of values. Lines with one
template are copies of one another, so most need no scoring. The first of them gets a row with a
term for its template, and one for each variant of it in which a single word is taken for a value.
A row's cosine with another is then high if they have the same template, low but above the
preset's threshold if one is a variant of the other, and lower still if they only share a variant.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import ODD, mix
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import COPY, Arrival, Core, Scratch
from l3m_fast.engine.state.cells import bounds_of, copy_input
from l3m_fast.engine.state.stream import Terms
from l3m_fast.engine.text.frames import find_byte, word_end, word_start
from l3m_fast.engine.text.letters import hash_letters, hash_of, is_digit
from l3m_fast.engine.text.log_tokens import (
    CALM,
    DATED,
    LEVELLED,
    NAME,
    SPLICE,
    VALUE,
    is_exception,
    read_header,
    read_message,
    read_request,
)
from l3m_fast.engine.text.terms import find_term, number_terms
from l3m_fast.engine.text.weights import append_row

_HEADED, _CALM, _INDENTED, _IN_TRACE = (1 << bit for bit in range(56, 60))
"""Bits of an item's content hash, for the next line to read. The first three describe the line
that began the entry, and the last is set within a stack trace."""
_TEMPLATE = (1 << 56) - 1
"""The other bits, which are 0 for a line that continues another."""
_SOME = 1 << 62

_STRONG = 8.0
"""The weight of a row's template, and of its trusted variants. Other variants weigh 1."""
_TRUSTED = 8
"""A variant is trusted once this many live templates have it: that word is evidently a value."""
_VARIANTS = 48

_NEWLINE, _TAB, _SPACE, _COLON, _DOT = b"\n\t :."
_TRACEBACK, _AT, _GOROUTINE = map(hash_of, ("traceback", "at", "goroutine"))
_SEQUELS = tuple(map(hash_of, ("caused by", "during handling", "the above", "stack trace")))


@kernel
def _read_line(data: Vec[np.uint8], start: int, stop: int, tokens: Vec[int]) -> int:
    """Append the tokens of a text's first line, and return what its header has.

    A text that is a whole Python traceback is known by its exception instead.
    """
    end = find_byte(data, start, stop, _NEWLINE)
    traceback = end < stop and hash_letters(data, start, word_end(data, start, end)) == _TRACEBACK
    while end + 1 < stop and (traceback or word_start(data, start, end) == end):
        start, end = end + 1, find_byte(data, end + 1, stop, _NEWLINE)
        traceback &= int(data[start]) <= _SPACE
    at, header = read_header(data, start, end, tokens)
    size = len(tokens)
    if not (header & DATED and read_request(data, start, end, tokens)):
        read_message(data, at, end, tokens)
    if len(tokens) == size + 3 and tokens[size] == VALUE:  # it may be an event such as "user.login"
        tokens[size] = _dotted_name(data, tokens[size + 1], tokens[size + 2])
    return header


@kernel
def _dotted_name(data: Vec[np.uint8], start: int, stop: int) -> int:
    """A key for the first word if it is only lower-case letters and dots; else VALUE."""
    end = word_end(data, start, stop)
    for at in range(start, end):
        if data[at] < ord("_") and data[at] != _DOT:
            return VALUE
    return hash_letters(data, start, end) & ~3


@kernel
def _template_key(tokens: Vec[int], blanked: int) -> int:
    """The hash of a template, with the token at `blanked` taken for a value.

    Values at the start are left out, since they cannot be told from a header.
    """
    key, last = 1, VALUE
    for at in range(0, len(tokens), 3):
        token = VALUE if at == blanked else tokens[at] & ~3
        key = key if token == last == VALUE else (key ^ key >> 31 ^ token) * ODD
        last = token
    return mix(key) & _TEMPLATE | 1


@kernel
def _is_indented(data: Vec[np.uint8], start: int) -> bool:
    """One space is not enough: many messages begin with a stray one."""
    return bool(data[start] == _TAB or (data[start] == _SPACE and data[start + 1] <= _SPACE))


@kernel
def _continues(data: Vec[np.uint8], start: int, stop: int, previous: int) -> int:
    """For a line without a header: its bits if it continues the line with `previous`, else 0."""
    same = _SOME | previous & (_HEADED | _CALM | _INDENTED)
    if _is_indented(data, start) or (data[start] == _SPACE and previous & _IN_TRACE):
        return 0 if previous & _INDENTED else same | _IN_TRACE
    start = word_start(data, start, stop)
    end = word_end(data, start, stop)
    first, second = hash_letters(data, start, end), word_end(data, min(end + 1, stop), stop)
    if first == _TRACEBACK:  # after a routine line, it is a crash that nothing caught
        return 0 if previous & _CALM else same | _HEADED | _IN_TRACE
    last = data[stop - 1]
    frame = first == _AT and last == ord(")") and find_byte(data, end, second, _DOT) < second
    frame |= first == _GOROUTINE and last == _COLON
    frame |= (
        not first and data[start] == _DOT and end < stop and is_digit(data[end + 1])
    )  # "... 3 more"
    if frame or hash_letters(data, start, second) in _SEQUELS:
        return same | _IN_TRACE
    thrown = is_exception(data, start, end - (data[end - 1] == _COLON))
    return same if previous & _HEADED and (thrown or previous & _IN_TRACE) else 0


@kernel
def _read_cells(core: Core, row: int, tokens: Vec[int]) -> tuple[int, int, int]:
    """Fill `tokens` from an input row. Returns its first text's range and header."""
    block, cells = core.block, core.plan.texts[core.plan.channels[core.plan.templates].text]
    tokens.stretch(0)
    start = stop = header = 0
    for index in range(len(cells)):
        first, end = bounds_of(block, cells[index], row)
        if end > first:
            found = _read_line(block.data, first, end, tokens)
            start, stop, header = (start, stop, header) if stop else (first, end, found)
    return start, stop, header


@kernel
def line_content(core: Core, row: int, previous: int) -> int:
    """The content hash of an input row, given that of the item before it or 0."""
    data, tokens = core.block.data, core.scratch[0].ends
    start, stop, header = _read_cells(core, row, tokens)
    if stop == start:
        return 0
    if previous and not header:
        bits = _continues(data, start, stop, previous)
        if bits and find_byte(data, start, stop - 1, _NEWLINE) == stop - 1:
            return bits
    bits = _HEADED if header & (DATED | LEVELLED) else _INDENTED * _is_indented(data, start)
    if (
        data[start] == ord("T")
        and hash_letters(data, start, word_end(data, start, stop)) == _TRACEBACK
    ):
        bits = _HEADED
    return _SOME | bits | (_CALM if header & CALM else 0) | _template_key(tokens, -1)


@kernel
def is_sequel(content: int) -> bool:
    """Whether a hash from `line_content` is of a line that continues the one before it."""
    return content != 0 and content & _TEMPLATE == 0


@kernel
def _live_count(text: Terms, key: int) -> int:
    term = find_term(text, key)
    return int(text.vocabulary[term].count) if term >= 0 else 0


@kernel
def _add_variants(text: Terms, tokens: Vec[int], keys: Vec[int], weights: Vec[float]) -> None:
    """Append a term for each word that may be a value.

    A variant may equal another line's template only if that is good evidence: the line has three
    words, and the word would not simply vanish into a value beside it. Other variants get a key of
    their own, which serves only to count them until they are trusted.
    """
    words = 0
    for at in range(0, len(tokens), 3):
        words += tokens[at] != VALUE
    for at in range(3, len(tokens), 3):
        if tokens[at] & NAME and len(keys) < _VARIANTS:
            key, last = _template_key(tokens, at), at + 3 == len(tokens)
            alone = tokens[at - 3] != VALUE and (last or tokens[at + 3] != VALUE)
            counted = key if words > 2 and (alone or tokens[at] & SPLICE) else -key
            trusted = _live_count(text, counted) >= _TRUSTED
            keys.append(counted)
            weights.append(_STRONG if trusted else 1.0)
            if trusted and counted != key:
                keys.append(key)
                weights.append(_STRONG)


@kernel
def add_template_row(
    core: Core, work: Scratch, text: Terms, arrival: Arrival, content: int
) -> None:
    """Append a line's row. A copy's is empty, unless no live item has its template's term."""
    tokens, keys, weights, key = work.ends, work.order, work.floats, content & _TEMPLATE
    keys.stretch(0)
    weights.stretch(0)
    if key and not (arrival.state == COPY and _live_count(text, key)):
        _read_cells(core, arrival.row, tokens)
        keys.append(key)
        weights.append(_STRONG)
        _add_variants(text, tokens, keys, weights)
        number_terms(text, keys)
    for at in range(len(keys)):
        text.terms.append(np.int32(keys[at]))
    append_row(text, weights, _STRONG)


@entry
def find_tokens(core: Core, text: bytes) -> tuple[bool, bool]:
    """Put a text's tokens in `core.scratch[0].ends`. `text` needs 16 zero bytes at each end.

    Returns whether the first token is a header's level, and whether the text is a line of the kind
    that continues another.
    """
    data, tokens, stop = core.block.data, core.scratch[0].ends, len(text) - 16
    copy_input(core.block, text)
    tokens.stretch(0)
    header = _read_line(data, 16, stop, tokens)
    single = find_byte(data, 16, stop - 1, _NEWLINE) == stop - 1
    return header & LEVELLED != 0, single and not header and _continues(
        data, 16, stop, _HEADED
    ) != 0
