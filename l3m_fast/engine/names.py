"""Who a message names: "ana: try this", "thanks @Ana", "<@U123> look"."""

import numpy as np

from l3m_fast.engine.jit import kernel
from l3m_fast.engine.letters import IGNORED, char_size, letter_at
from l3m_fast.engine.memory import Vec
from l3m_fast.engine.stream import Stream
from l3m_fast.engine.table import ODD, latest, mix

_AT, _COLON, _COMMA, _BAR, _SPACE = b"@:,| "


@kernel
def handle(data: Vec[np.uint8], start: int, stop: int) -> int:
    """The hash of a name's letters and digits, so that "Ana_" is "ana"; 0 if it has none."""
    key = 0
    while start < stop:
        code = letter_at(data, start)
        key = (key ^ code) * ODD if code > IGNORED else key
        start += char_size(int(data[start]))
    return mix(key) | 1 << 62 if key else 0


@kernel
def _token_end(data: Vec[np.uint8], at: int, stop: int) -> int:
    tagged = False
    while at < stop and data[at] > _SPACE and data[at] != _COLON and data[at] != _COMMA:
        if tagged and data[at] == _BAR:
            break
        tagged |= bool(data[at] == _AT)
        at += 1
    return at


@kernel
def find_names(stream: Stream, data: Vec[np.uint8], start: int, stop: int, column: int) -> None:
    """Fill three columns of the newest item: the first two people that it names, and its partner.

    The column before them holds the authors. A word or two is a name if it is a live author's, or
    is marked by "@" or as "name:" at the start. The partner is the first named or, failing that,
    whoever the author last named or was named by.
    """
    columns, values, first = len(stream.latest), stream.values, stream.first
    here = len(values) - columns + column
    authors, author = stream.latest[column - 1], values[here - 1]
    found, at = 0, start
    while at < stop and found < 2:
        end = _token_end(data, at, stop)
        name = handle(data, at, end)
        if end < stop and data[end] == _SPACE:
            longer = _token_end(data, end + 1, stop)
            if latest(authors, handle(data, at, longer), first) >= 0 and name:
                name = handle(data, at, longer)
        marked = data[at] == _AT or (at + 1 < end and data[at + 1] == _AT)
        marked |= at == start and data[end] == _COLON and data[end + 1] <= _SPACE
        known = marked or latest(authors, name, first) >= 0
        if known and name and name != author and name != values[here]:
            values[here + found] = name
            found += 1
        at = end + 1
    spoke, named = latest(authors, author, first), latest(stream.latest[column], author, first)
    if found:
        values[here + 2] = values[here]
    elif named > spoke:
        values[here + 2] = values[(named - stream.base) * columns + column - 1]
    elif spoke >= 0:
        values[here + 2] = values[(spoke - stream.base) * columns + column + 2]
