"""Tell an edit from another item that only has the same id.

An id such as an address names one article, so whatever comes under it later replaces that article.
But many files number their rows afresh each day, and a few give one id to many rows. Taking those
for edits would lose items, which is worse than counting an article twice.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Recalled
from l3m_fast.engine.state.cells import unquoted
from l3m_fast.engine.state.stream import PLAIN_ID, REUSED, REVISED, REWRITTEN, Stream

_ALIKE = 0.4
"""The share of their bits that two sketches must have in common, if one text edits the other."""

_SECONDS_APART, _ROWS_APART = 12 * 3600, 20
"""How far apart two items under one id must be, to suggest that they are from two days' files."""

_DIGITS = 9
"""A longer number is no row number."""


@kernel
def _bits(word: int) -> int:
    count = 0
    while word:
        word, count = word & word - 1, count + 1
    return count


@kernel
def _last_number(data: Vec[np.uint8], start: int, stop: int) -> tuple[int, bool]:
    """The short number that an id ends in, or -1; and whether that is the whole id."""
    start, stop = unquoted(data, start, stop)
    at, number, scale = stop, 0, 1
    while at > start and 48 <= data[at - 1] <= 57 and stop - at <= _DIGITS:
        at, number, scale = at - 1, number + scale * (int(data[at - 1]) - 48), scale * 10
    return (number, at == start) if 0 < stop - at <= _DIGITS else (-1, False)


@kernel
def _number_of(stream: Stream, item: int) -> tuple[int, bool]:
    return _last_number(stream.ids.data, start_of(stream.ids.ends, item), stream.ids.ends[item])


@kernel
def version_of(stream: Stream, item: int, time: float, earlier: Recalled) -> int:
    """Whether the newest item is REVISED or REWRITTEN from an `earlier` one, or has REUSED its id.

    A row number marks an edit only if the words are alike and the times are close. Any other id
    does unless both are far apart, or its items keep changing entirely, or the id before it did. A
    number above 1 that comes again with the same time, down to its seconds, is a database's id and
    no row number.
    """
    number, is_row_number = _number_of(stream, item)
    previous = stream.items[item - 1].version if item else PLAIN_ID
    before = _number_of(stream, item - 1)[0] if previous >= REWRITTEN else -1
    if previous == REUSED and before >= 0 and (number > before or 0 <= number <= 1):
        return REUSED  # a renumbered file goes on
    sketch, gap = stream.items[item].sketch, abs(time - earlier.time)
    if number > 1 and gap == 0 and time % 60 and not stream.items[item].undated:
        is_row_number = False
    alike = _bits(sketch & earlier.sketch) > _ALIKE * _bits(sketch | earlier.sketch)
    rows = stream.base + item - earlier.position
    far = gap > _SECONDS_APART if gap == gap else 0 <= number <= 1 and rows >= _ROWS_APART
    if alike:
        return REUSED if is_row_number and far else REVISED
    live = earlier.position >= stream.first
    restless = live and stream.items[earlier.position - stream.base].version >= REWRITTEN
    counting = before >= 0 and number == before + 1
    return REUSED if is_row_number or far or restless or counting else REWRITTEN
