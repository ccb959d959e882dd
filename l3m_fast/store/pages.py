"""Answers and role fields, packed a page at a time: a row each would cost more than clustering."""

from collections.abc import Callable, Iterator
from itertools import islice, repeat
from typing import Any, NamedTuple
from zlib import crc32

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.records import Batch, Chunk, Fields, Wants
from l3m_fast.results import Assignments, Id
from l3m_fast.store.database import checksum

PAGE = 256
ROLES = ("title", "text", "author", "source", "url")
PLACE = np.dtype(
    [
        ("stream", "<i4"),
        ("probability", "<f4"),
        ("position", "<i8"),
        ("cluster", "<i8"),
        ("time", "<f8"),
    ]
)
"""What a reader sorts and counts by. A repeat or a bad record has cluster -1."""

encode = msgspec.json.Encoder().encode


class Item(NamedTuple):
    """A stored answer, with the item's role fields."""

    id: Id
    cluster: int
    new: bool
    link: Id | None
    probability: float
    key: Id | None
    position: int
    time: float | None
    """Seconds since 1970, in UTC."""
    title: str | None
    text: str | None
    author: str | None
    source: str | None
    url: str | None

    @classmethod
    def of_row(cls, row: list[Any]) -> "Item":
        return cls._make((*row[:6], row[7], *row[9:]))


class Page(NamedTuple):
    """The columns of the table `pages`, from `crc` on."""

    crc: int
    places_crc: int
    places: bytes
    ids: bytes
    reasons: bytes | memoryview
    answers: bytes


class Roles:
    """Reads the role fields that the model does not. A value that is no text is left out."""

    def __init__(self, fields: Fields, wants: Wants) -> None:
        self._fields, self._known = fields, wants.strings
        self._own = Fields(fields.mapping | {"id": ""})
        self._wants = Wants(tuple(role for role in ROLES if role not in wants.strings))

    def columns(self, chunk: Chunk, batch: Batch) -> list[list[str | None] | None]:
        found = dict(zip(self._known, batch.strings, strict=True))
        more = self._own.batch(chunk, self._wants).strings
        found.update(zip(self._wants.strings, more, strict=True))
        for role, names in self._own.used.items():
            if role in self._fields.mapping:
                self._fields.used[role] = names
        return [found[role] for role in ROLES]


def paginate(
    answers: Assignments,
    places: NDArray[Any],
    roles: list[list[str | None] | None],
    reasons: Callable[[], tuple[bytes, NDArray[np.int64]]],
    every_row: bool,
) -> Iterator[Page]:
    """Pages of all rows, or of those that entered the history, which alone have `reasons`.

    Those are asked for last, as another thread may be packing them.
    """
    entered = places["cluster"] >= 0
    times = places["time"]
    columns: list[Any] = [
        answers.id,
        answers.cluster.tolist(),
        answers.new.tolist(),
        answers.link,
        answers.probability.tolist(),
        answers.key,
        answers.repeat.tolist(),
        answers.position.tolist(),
        answers.error if answers.errors else None,
        None if np.isnan(times).all() else times.tolist(),
        *roles,
    ]
    if not every_row and not entered.all():
        kept = np.flatnonzero(entered).tolist()
        columns = [column and [column[row] for row in kept] for column in columns]
        places, entered = places[entered], entered[entered]
    rows = zip(*(column or repeat(None) for column in columns), strict=False)
    starts = range(0, len(places), PAGE)
    texts = [encode(list(islice(rows, PAGE))) for _ in starts]
    sums = list(map(checksum, texts))
    data, ends = reasons()
    cuts = np.append(0, ends)[np.append(0, entered.cumsum())]
    for start, text, crc in zip(starts, texts, sums, strict=True):
        stop = min(start + PAGE, len(places))
        index, why = places[start:stop].tobytes(), memoryview(data)[cuts[start] : cuts[stop]]
        ids = b",%b," % encode(columns[0][start:stop])[1:-1]
        yield Page(crc32(why, crc), checksum(index), index, ids, why, text)


def assignments(rows: list[list[Any]]) -> Assignments:
    """Stored rows as the answers that they were."""
    ids, cluster, new, link, probability, key, repeated, position, error = islice(
        zip(*rows, strict=True), 9
    )
    return Assignments(
        np.array(cluster, np.int64),
        np.array(new, bool),
        np.array(probability, np.float64),
        np.array(repeated, bool),
        np.array(position, np.int64),
        None if all(value is None for value in key) else list(key),
        {row: why for row, why in enumerate(error) if why is not None},
        list(ids),
        encode(link)[1:-1] + b",",
        replayed=True,
    )
