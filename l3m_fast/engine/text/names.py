"""Who a message names: "ana: try this", "thanks @Ana", "<@U123> look"."""

import numpy as np

from l3m_fast.engine.runtime.hashing import latest, mix
from l3m_fast.engine.runtime.instructions import load_word
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.text.letters import (
    IGNORED,
    char_size,
    hash_letters,
    hash_of,
    is_capital,
    letter_at,
)

_AT, _COLON, _COMMA, _BAR, _SPACE, _APOSTROPHE, _S = b"@:,| 's"
_CURLY = int.from_bytes("\u2019".encode(), "little")

_HERE, _CHANNEL, _EVERYONE = map(hash_of, ("here", "channel", "everyone"))


@kernel
def handle(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The hash of a name's letters and digits, so that "Ana_" is "ana"; 0 if it has none."""
    key = hash_letters(data, start, stop)
    return mix(key) | 1 << 62 if key else 0


@kernel
def first_name(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The handle of "Ana" in "Ana Lopez" or "ana.lopez"; 0 for a name of one part."""
    at, begun = start, False
    while at < stop and not (begun and letter_at(data, at) < IGNORED):
        begun |= letter_at(data, at) > IGNORED
        at += char_size(int(data[at]))
    return handle(data, start, at) if hash_letters(data, at, stop) else 0


@kernel
def _token_end(data: Vec[np.uint8], at: int, stop: int) -> int:
    """A token ends at a space, colon or comma, or at the bar in Slack's "<@U123|ana>"."""
    tagged = False
    while at < stop and data[at] > _SPACE and data[at] != _COLON and data[at] != _COMMA:
        if tagged and data[at] == _BAR:
            break
        tagged |= bool(data[at] == _AT)
        at += 1
    return at


@kernel
def _before_possessive(data: Vec[np.uint8], at: int, end: int) -> int:
    """Where a token ends without its "'s" and any punctuation after that."""
    last = end - 1
    while last > at and data[last] < 0x80 and letter_at(data, last) < IGNORED:
        last -= 1
    if last - at < 2 or data[last] != _S:
        return end
    if last - at > 3 and load_word(data.address(last - 3)) & 0xFFFFFF == _CURLY:
        return last - 3
    return last - 1 if data[last - 1] == _APOSTROPHE else end


@kernel
def _meant(stream: Stream, column: int, name: int) -> int:
    """The live author with this whole name, else the latest with this first name, else 0."""
    if latest(stream.latest[column - 1], name, stream.first) >= 0:
        return name
    item = latest(stream.latest[column - 2], name, stream.first) - stream.base
    return stream.values[item * len(stream.latest) + column - 1] if item >= 0 else 0


@kernel
def find_names(
    stream: Stream, data: Vec[np.uint8], start: int, stop: int, column: int, informal: bool
) -> None:
    """Fill three columns of the newest item: the first two people that it names, and its partner.

    The column before them holds the authors and, if `informal`, the one before that their first
    names. A word or two is a name if it is a live author's, or is marked by "@" or as "name:" at
    the start. The partner is the first named or, failing that, whoever the author last named or
    was named by.
    """
    columns, values, first = len(stream.latest), stream.values, stream.first
    here = len(values) - columns + column
    authors, author = stream.latest[column - 1], values[here - 1]
    found, at = 0, start
    while at < stop and found < 2:
        end = longer = _token_end(data, at, stop)
        name = handle(data, at, end)
        marked = data[at] == _AT or (at + 1 < end and data[at + 1] == _AT)
        marked |= at == start and data[end] == _COLON and data[end + 1] <= _SPACE
        if end < stop and data[end] == _SPACE:
            longer = _token_end(data, end + 1, stop)
        if longer > end and name and latest(authors, handle(data, at, longer), first) >= 0:
            name, end = handle(data, at, longer), longer if informal else end
        known = latest(authors, name, first) >= 0
        # A first name may also be a plain word, as in "will do" and "Will this do?".
        stands_out = data[end] == _COMMA if at == start else is_capital(data, at)
        if informal and not known and (marked or stands_out):
            bare = _before_possessive(data, at, end)
            key, name = hash_letters(data, at, bare), handle(data, at, bare)
            meant = _meant(stream, column, name)
            name, known = meant if meant else name, meant != 0
            marked &= key != _HERE and key != _CHANNEL and key != _EVERYONE
        if (marked or known) and name and name != author and name != values[here]:
            values[here + found] = name
            found += 1
        at = end + 1
    spoke, named = latest(authors, author, first), latest(stream.latest[column], author, first)
    if informal:
        named = max(named, latest(stream.latest[column], values[here - 2], first))
    if found:
        values[here + 2] = values[here]
    elif named > spoke:
        values[here + 2] = values[(named - stream.base) * columns + column - 1]
    elif spoke >= 0:
        values[here + 2] = values[(spoke - stream.base) * columns + column + 2]
