"""Recognise a file by its records, so that one which was read before is not counted again."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec
import numpy as np

from l3m_fast.records import Chunk, tables
from l3m_fast.store.database import sealed, unsealed

_pack = msgspec.msgpack.Encoder(enc_hook=ascii).encode


def _packed_value(value: Any) -> bytes:
    try:
        return _pack(value)
    except (ValueError, OverflowError):  # half a surrogate pair, or an integer past 64 bits
        return ascii(value).encode()


def _packed_column(column: Any) -> bytes:
    """A column's values, one after another. The list's own header would tell where chunks end."""
    values = tables.values(column)
    if isinstance(values, np.ndarray):
        return values.tobytes()
    try:
        packed = _pack(values)
    except (ValueError, OverflowError):
        return b"".join(map(_packed_value, values))
    # MessagePack starts a list with 1, 3 or 5 bytes, by its length.
    return packed[1 if len(values) < 16 else 3 if len(values) < 1 << 16 else 5 :]


class Digest:
    """A digest of the records so far, which does not depend on how they were cut into chunks."""

    def __init__(self) -> None:
        self.records = 0
        self._columns: dict[str, Any] = {}

    def update(self, chunk: Chunk) -> "Digest":
        self.records += len(chunk)
        for name, column in (chunk.columns or {"": chunk.rows}).items() if len(chunk) else ():
            self._columns.setdefault(name, hashlib.sha256()).update(_packed_column(column))
        return self

    def copy(self) -> "Digest":
        twin = Digest()
        twin.records = self.records
        twin._columns = {name: hashed.copy() for name, hashed in self._columns.items()}
        return twin

    def value(self) -> bytes:
        parts = [(ascii(name), hashed.digest()) for name, hashed in self._columns.items()]
        return hashlib.sha256(_pack(parts)).digest()


def head_of(chunk: Chunk) -> bytes:
    """The digest of the first record."""
    return Digest().update(chunk.slice(0, 1)).value()


def _texts(record: Chunk) -> list[str]:
    """A table's cells, or a plain line. Only such a record can be cut short and still be good."""
    if record.cells and record.columns:
        return [column[0] for column in record.columns.values()]
    return [row for row in record.rows if isinstance(row, str)]


def _cut(record: Chunk, size: int) -> Chunk:
    """A record as it was when only `size` characters of its `_texts` had been written."""
    kept = []
    for text in _texts(record):
        kept.append([text[:size]])
        size -= len(kept[-1][0])
    if record.columns:
        return replace(record, columns=dict(zip(record.columns, kept, strict=True)))
    return replace(record, rows=kept[0])


@dataclass
class Cursor:
    """How far one run has read one file. The fields before `seen` are a row of `cursors`."""

    id: int | None = None
    parent: int | None = None
    head: bytes = b""
    records: int = 0
    digest: bytes = b""
    tail: int = 0
    first_page: int = 0
    last_page: int = 0
    alone: bool = False
    seen: Digest = field(default_factory=Digest)
    """Of all records read, including any bad ones at the end, which `digest` leaves out."""

    def save(self, db: sqlite3.Connection) -> None:
        if self.id is None:
            self.id = db.execute("SELECT coalesce(max(id), 0) + 1 FROM cursors").fetchone()[0]
        progress = self.records, self.digest, self.tail, self.first_page, self.last_page
        row = sealed(self.id, self.parent, self.head, *progress, int(self.alone))
        db.execute("INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)

    def advance(self, chunk: Chunk, errors: dict[int, str]) -> None:
        """Move past a chunk, but not past bad records at its end: one may be half written."""
        good = len(chunk)
        while good - 1 in errors:
            good -= 1
        self.head = self.head or head_of(chunk)
        if good:
            self.seen.update(chunk.slice(0, good))
            self.records, self.digest = self.seen.records, self.seen.value()
            self.tail = sum(map(len, _texts(chunk.slice(good - 1, good))))
        self.seen.update(chunk.slice(good, len(chunk)))

    def step_back(self, db: sqlite3.Connection, before: Digest) -> None:
        """Move back before a last record that was only half a line. Its answer stays stored."""
        # Later runs that found only bad records end on the same line.
        db.execute("DELETE FROM cursors WHERE head = ? AND digest = ?", (self.head, self.digest))
        self.records, self.digest, self.tail, self.seen = before.records, before.value(), 0, before
        self.save(db)


def piece(chunk: Chunk, start: int, stop: int) -> Chunk:
    """Some rows of a chunk, to be read under the date order that the rows before them settled."""
    if stop - start == len(chunk):
        return chunk
    return replace(chunk.slice(start, stop), continues=chunk.continues or start > 0)


def cut_at(chunks: Iterable[Chunk], places: Iterable[int]) -> Iterator[Chunk]:
    """The same records, with a chunk ending at each of the ascending `places`."""
    ahead, done = iter(places), 0
    place = next(ahead, None)
    for chunk in chunks:
        start = 0
        while place is not None and place < done + len(chunk):
            if place > done + start:
                yield piece(chunk, start, place - done)
                start = place - done
            place = next(ahead, None)
        if start < len(chunk):
            yield piece(chunk, start, len(chunk))
        done += len(chunk)


def stored_prefix(
    db: sqlite3.Connection, path: str, first: Chunk, read: Callable[[], Iterator[Chunk]]
) -> tuple[list[Cursor], Digest | None]:
    """The runs that read the longest stored prefix of a file, oldest first.

    The file is `read` only if a stored file starts with the same record as the chunk `first`. The
    last run's `seen` is set to the prefix's digest. If that run ended on a half-written line that
    has grown since, the digest of the records before that line is returned too.
    """
    rows = db.execute("SELECT * FROM cursors WHERE head = ?", (head_of(first),))
    stored = (Cursor(*row) for row in unsealed(path, rows))
    known = {cursor.id: cursor for cursor in stored if cursor.records}
    ends = {(cursor.records, cursor.digest): cursor for cursor in reversed(known.values())}
    # A line that another run went on from was whole.
    whole = {
        parent.digest
        for cursor in known.values()
        if (parent := known.get(cursor.parent)) and parent.records < cursor.records
    }
    tails: dict[int, set[int]] = {records: set() for records, _ in ends}
    for cursor in ends.values():
        if cursor.tail and cursor.digest not in whole:
            tails[cursor.records].add(cursor.tail)
    best, before_half, digest, farthest = None, None, Digest(), max(tails, default=0)
    for chunk in cut_at(read(), sorted(tails)) if known else ():
        if (end := digest.records + len(chunk)) not in tails:
            digest.update(chunk)
            continue
        before = digest.update(chunk.slice(0, len(chunk) - 1)).copy()
        last = chunk.slice(len(chunk) - 1, len(chunk))
        if found := ends.get((end, digest.update(last).value())):
            best, before_half, found.seen = found, None, digest.copy()
        elif _texts(last):
            for tail in tails[end]:
                if found := ends.get((end, before.copy().update(_cut(last, tail)).value())):
                    best, before_half = found, before
        if end == farthest:
            break
    chain = []
    while best:
        chain.append(best)
        best = known.pop(best.parent, None)
    return chain[::-1], before_half
