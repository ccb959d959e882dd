"""Tell an edit from another item that only has the same id.

An id such as an address names one article, so whatever comes under it later replaces that article.
But many files number their rows afresh each day, and a few give one id to many rows. Taking those
for edits would lose items, which is worse than counting an article twice.
"""

from l3m_fast.engine.runtime.hashing import Ragged, start_of
from l3m_fast.engine.runtime.instructions import count_bits
from l3m_fast.engine.runtime.jit import kernel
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
def _split_id(ids: Ragged, item: int) -> tuple[int, int, int]:
    """The short number that an id ends in, or -1; and the bounds of what stands before it."""
    data = ids.data
    start, stop = unquoted(data, start_of(ids.ends, item), ids.ends[item])
    at, number, scale = stop, 0, 1
    while at > start and 48 <= data[at - 1] <= 57 and stop - at <= _DIGITS:
        at, number, scale = at - 1, number + scale * (int(data[at - 1]) - 48), scale * 10
    return (number, start, at) if 0 < stop - at <= _DIGITS else (-1, start, stop)


@kernel
def _starts_again(ids: Ragged, item: int) -> bool:
    """Whether an id ends in 0 or 1, and the one before it differs only by a higher number."""
    number, start, stop = _split_id(ids, item)
    if not (item and 0 <= number <= 1):
        return False
    before, other, other_stop = _split_id(ids, item - 1)
    same = before > number and stop - start == other_stop - other
    for at in range(stop - start if same else 0):
        same &= bool(ids.data[start + at] == ids.data[other + at])
    return same


@kernel
def version_of(stream: Stream, item: int, time: float, earlier: Recalled) -> int:
    """Whether the newest item is REVISED or REWRITTEN from an `earlier` one, or has REUSED its id.

    With words that are alike it is revised, unless the id is a row number and the two are far
    apart. With other words it is rewritten, unless one of these suggests another item:

    - the id is a row number, or the two are far apart;
    - the earlier one had itself come under a known id with other words;
    - so had the item just before this one, and this id's number is the next;
    - there are no times to go by, and the numbering starts again, as in row-8, row-1.

    A number above 1 that comes again with the same time, down to its seconds, is a database's id
    and no row number.
    """
    number, start, stop = _split_id(stream.ids, item)
    is_row_number = number >= 0 and start == stop
    previous = stream.items[item - 1].version if item else PLAIN_ID
    before = _split_id(stream.ids, item - 1)[0] if previous >= REWRITTEN else -1
    if previous == REUSED and before >= 0 and (number > before or 0 <= number <= 1):
        return REUSED  # a renumbered file goes on
    sketch, gap = stream.items[item].sketch, abs(time - earlier.time)
    if number > 1 and gap == 0 and time % 60 and not stream.items[item].undated:
        is_row_number = False
    alike = count_bits(sketch & earlier.sketch) > _ALIKE * count_bits(sketch | earlier.sketch)
    rows = stream.base + item - earlier.position
    far = gap > _SECONDS_APART if gap == gap else 0 <= number <= 1 and rows >= _ROWS_APART
    if alike:
        return REUSED if is_row_number and far else REVISED
    live = earlier.position >= stream.first
    restless = live and stream.items[earlier.position - stream.base].version >= REWRITTEN
    counting = before >= 0 and number == before + 1
    restarted = gap != gap and _starts_again(stream.ids, item)
    return REUSED if is_row_number or far or restless or counting or restarted else REWRITTEN
