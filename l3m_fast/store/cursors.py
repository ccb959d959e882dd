"""Know a file by its records, so that one which was read before is not counted again."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from l3m_fast.records import Chunk, tables

_pack = msgspec.msgpack.Encoder(enc_hook=ascii).encode


def _spell(value: Any) -> bytes:
    try:
        return _pack(value)
    except (ValueError, OverflowError):  # half a surrogate pair, or an integer past 64 bits
        return ascii(value).encode()


def _spelled(column: Any) -> bytes:
    values = tables.values(column)
    if isinstance(values, np.ndarray):
        return values.tobytes()
    try:
        packed = _pack(values)
    except (ValueError, OverflowError):
        return b"".join(map(_spell, values))
    return packed[1 if len(values) < 16 else 3 if len(values) < 1 << 16 else 5 :]


class Digest:
    """Of the records so far, however they were cut into chunks."""

    def __init__(self) -> None:
        self.records = 0
        self._columns: dict[str, Any] = {}

    def update(self, chunk: Chunk) -> "Digest":
        self.records += len(chunk)
        for name, column in (chunk.columns or {"": chunk.rows}).items() if len(chunk) else ():
            self._columns.setdefault(name, hashlib.sha256()).update(_spelled(column))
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
    return Digest().update(chunk.slice(0, 1)).value()


@dataclass
class Cursor:
    """One run's way through one file. The fields before `seen` are a row of `cursors`."""

    id: int | None = None
    parent: int | None = None
    head: bytes = b""
    records: int = 0
    digest: bytes = b""
    first_page: int = 0
    last_page: int = 0
    alone: bool = False
    seen: Digest = field(default_factory=Digest)

    def row(self) -> tuple[Any, ...]:
        return tuple(vars(self).values())[:-1]

    def advance(self, chunk: Chunk, errors: dict[int, str]) -> None:
        """Stop short of bad records at the end: they may be a line that is still being written."""
        good = len(chunk)
        while good - 1 in errors:
            good -= 1
        self.head = self.head or head_of(chunk)
        if good:
            self.seen.update(chunk.slice(0, good))
            self.records, self.digest = self.seen.records, self.seen.value()
        self.seen.update(chunk.slice(good, len(chunk)))


def cut_at(chunks: Iterable[Chunk], places: Iterable[int]) -> Iterator[Chunk]:
    """The same records, with a chunk ending at each of the ascending `places`."""
    ahead, done = iter(places), 0
    place = next(ahead, None)
    for chunk in chunks:
        start = 0
        while place is not None and place < done + len(chunk):
            if place > done + start:
                yield chunk.slice(start, place - done)
                start = place - done
            place = next(ahead, None)
        if start < len(chunk):
            yield chunk.slice(start, len(chunk)) if start else chunk
        done += len(chunk)


def stored_prefix(
    db: sqlite3.Connection, first: Chunk, read: Callable[[], Iterator[Chunk]]
) -> list[Cursor]:
    """The runs that read the longest stored prefix of a file, oldest first.

    The file is `read` only if some stored file starts with the same record as `first`. The last
    cursor has the prefix's digest as `seen`.
    """
    rows = db.execute("SELECT * FROM cursors WHERE head = ? AND records > 0", (head_of(first),))
    known = {row[0]: Cursor(*row) for row in rows}
    ends = {(cursor.records, cursor.digest): cursor for cursor in reversed(known.values())}
    places, digest = {records for records, _ in ends}, Digest()
    best, farthest = None, max(places, default=0)
    for chunk in cut_at(read(), sorted(places)) if known else ():
        digest.update(chunk)
        if digest.records in places and (found := ends.get((digest.records, digest.value()))):
            best, found.seen = found, digest.copy()
        if digest.records >= farthest:
            break
    chain = []
    while best:
        chain.append(best)
        best = known.get(best.parent)
    return chain[::-1]
