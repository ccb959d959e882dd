"""Answers and their items' fields, stored 256 to a page.

A table row for each item would cost more than clustering it. A page has three parts: its rows as
JSON, which SQL can unfold; an array of `PLACE`, to search and count by; and the packed reasons.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, repeat
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.records import Id
from l3m_fast.store.database import LISTED, checksum, damaged, sealed, to_json, verify

PAGE = 256
ROLES = ("title", "text", "author", "source", "url")

ITEM, REPEAT, ERROR, FORGOTTEN = range(4)
"""The kinds of row. Repeats and errors are stored only so that a file can be answered again."""

NO_LINK, SEE_ROW = -1, -2
"""In `PLACE`: the row names no other item, or it names one whose position is not known."""

PLACE = np.dtype(
    [
        ("stream", "<i4"),
        ("row", "u1"),  # its slot in the page's JSON
        ("kind", "u1"),
        ("reason", "<u2"),  # how many bytes of the page's reasons are its own
        ("position", "<i8"),
        ("cluster", "<i8"),
        ("link", "<i8"),  # the position of the link that its reason explains
        ("time", "<f8"),
        ("probability", "<f4"),
        ("name", "<i8"),  # a hash of its id; 0 if it came without one
        ("identity", "<i8"),  # a hash of its id and content; 0 if not known
    ]
)
LOCATED = np.dtype([*PLACE.descr, ("page", "<i8")])
"""A place with the id of its page."""

Places = NDArray[np.void]
Located = NDArray[np.void]

_encode = msgspec.json.Encoder().encode
split_rows = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Row(NamedTuple):
    """A stored answer. The format fixes this order, and empty columns at the end are left out."""

    id: Any
    cluster: int
    new: bool
    link: Id | None
    probability: float
    key: Id | None
    position: int
    time: float | None = None
    title: str | None = None
    text: str | None = None
    author: str | None = None
    source: str | None = None
    url: str | None = None
    stream: int | None = None
    score: float | None = None
    merged: list[int] | None = None
    edit: bool | None = None
    repeat: bool | None = None
    error: str | None = None


@dataclass
class Page:
    """A row of the table `pages`. An `index` counts in `places`, which lacks the pruned rows."""

    id: int
    settings: int
    cursor: int | None
    record: int | None
    places: Places
    reasons: bytes | memoryview
    answers: bytes

    @cached_property
    def _slots(self) -> list[msgspec.Raw]:
        return split_rows(self.answers)

    @cached_property
    def _ends(self) -> list[int]:
        return [0, *self.places["reason"].cumsum().tolist()]

    def slot(self, slot: int) -> Row:
        return Row(*msgspec.json.decode(self._slots[slot]))

    def row(self, index: int) -> Row:
        return self.slot(self.places["row"][index])

    def rows(self) -> list[Row]:
        return [Row(*row) for row in msgspec.json.decode(self.answers) if row is not None]

    def reason(self, index: int) -> bytes:
        """The packed reason of an item; empty for any other kind of row."""
        return bytes(self.reasons[self._ends[index] : self._ends[index + 1]])

    def rewritten(
        self, places: Places, rows: Mapping[int, Row], reasons: Mapping[int, bytes]
    ) -> "Page":
        """A copy with only these places, and with new rows and reasons for some slots."""
        old_reasons = (self.reasons[start:stop] for start, stop in pairwise(self._ends))
        why = dict(zip(self.places["row"].tolist(), old_reasons, strict=True)) | dict(reasons)
        kept = {slot: rows.get(slot) or self._slots[slot] for slot in places["row"].tolist()}
        places["reason"] = [len(why[slot]) for slot in kept]
        answers = _encode(list(map(kept.get, range(len(self._slots)))))
        parts = places, b"".join(why[slot] for slot in kept), answers
        return Page(self.id, self.settings, self.cursor, self.record, *parts)

    def checksum(self) -> int:
        content = checksum(self.answers, self.reasons)
        return int(sealed(self.id, self.settings, self.cursor, self.record, content)[-1])


def encode_rows(columns: Mapping[str, list[Any] | None]) -> list[bytes]:
    """The JSON of each page, from the columns of `Row` by name. A column of nulls may be None."""
    ordered = [columns.get(name) for name in Row._fields]
    while ordered and not ordered[-1]:
        ordered.pop()
    rows = zip(*(column or repeat(None) for column in ordered), strict=False)
    return [_encode(list(islice(rows, PAGE))) for _ in range(0, len(columns["id"] or ()), PAGE)]


def note_reasons(
    places: Places, sizes: NDArray[np.int64], links: NDArray[np.int64], new: NDArray[np.bool_]
) -> None:
    """Fill in `reason` and `link`, from the size and link of each item's reason, and `Row.new`."""
    items = places["kind"] == ITEM
    places["link"] = NO_LINK
    places["reason"][items], places["link"][items] = sizes, links
    places["link"][(places["link"] < 0) & ~new & (places["kind"] != ERROR)] = SEE_ROW


def is_address(id: Id | None) -> bool:
    """Whether an id is an address, of the web or of mail, and so itself says something."""
    return isinstance(id, str) and ("/" in id or "@" in id)


def column_sql() -> str:
    """The SQL that names the columns of a row, given the row as `slot.value`."""
    return ",\n".join(
        f"json_extract(slot.value, '$[{at}]') AS {name}" for at, name in enumerate(Row._fields)
    )


def save(db: sqlite3.Connection, pages: Iterable[Page]) -> None:
    """Add pages, or replace those with the same ids."""
    rows = []
    for page in pages:
        places = page.places.tobytes()
        head = page.id, page.settings, page.cursor, page.record, page.checksum(), checksum(places)
        rows.append((*head, places, page.reasons, page.answers))
    db.executemany(
        "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT)) "
        "ON CONFLICT DO UPDATE SET (crc, places_crc, places, reasons, answers) = "
        "(excluded.crc, excluded.places_crc, excluded.places, excluded.reasons, excluded.answers)",
        rows,
    )


def load(db: sqlite3.Connection, path: str, id: int) -> Page:
    found = db.execute(
        "SELECT settings, cursor, record, crc, places_crc, places, CAST(reasons AS BLOB), "
        "CAST(answers AS BLOB) FROM pages WHERE id = ?",
        (id,),
    ).fetchone()
    if found is None:
        raise damaged(path, "a page is missing")
    settings, cursor, record, crc, places_crc, places, reasons, answers = found
    verify(path, places_crc, places)
    page = Page(id, settings, cursor, record, np.frombuffer(places, PLACE), reasons, answers)
    if page.checksum() != crc:
        raise damaged(path, "a checksum is wrong")
    return page


def scan(
    db: sqlite3.Connection, path: str, where: str = "1", *parameters: Any, after: int = 0
) -> Iterator[Located]:
    """The places of the pages that meet a condition, in order, a few whole pages at a time.

    The caller may change those pages before it goes on.
    """
    query = f"SELECT id, places_crc, places FROM pages WHERE id > ? AND {where} ORDER BY id LIMIT ?"
    while found := db.execute(query, (after, *parameters, PAGE)).fetchall():
        for _, crc, places in found:
            verify(path, crc, places)
        ids, _, parts = zip(*found, strict=True)
        counts = [len(part) // PLACE.itemsize for part in parts]
        located = np.empty(sum(counts), LOCATED)
        as_bytes = located.view(np.uint8).reshape(-1, LOCATED.itemsize)[:, : PLACE.itemsize]
        as_bytes[:] = np.frombuffer(b"".join(parts), np.uint8).reshape(as_bytes.shape)
        located["page"], after = np.repeat(ids, counts), ids[-1]
        yield located


def scan_these(db: sqlite3.Connection, path: str, ids: NDArray[np.int64]) -> Iterator[Located]:
    """`scan` over the pages with these ids."""
    listed = sorted(set(ids.tolist()))
    for start in range(0, len(listed), PAGE):
        yield from scan(db, path, f"id IN {LISTED}", to_json(listed[start : start + PAGE]))


def parts_with(places: Located, marked: NDArray[np.bool_]) -> Iterator[tuple[int, slice]]:
    """Each page of a scan that has a marked place, with the slice that its places fill."""
    ids = np.ascontiguousarray(places["page"])
    for id in sorted(set(ids[marked].tolist())):
        yield id, slice(*ids.searchsorted([id, id + 1]))


def rows_at(db: sqlite3.Connection, path: str, places: Located) -> Iterator[Row]:
    """The row of each place. A run of places in one page reads it once."""
    page = None
    for id, slot in places[["page", "row"]].tolist():
        if page is None or page.id != id:
            page = load(db, path, id)
        yield page.slot(slot)
