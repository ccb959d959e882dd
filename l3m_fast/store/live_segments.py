"""Keep the table `live` equal to a history's window, and bring a history back from it."""

import sqlite3
from collections import Counter, defaultdict, deque
from itertools import islice

from l3m_fast.history.history import History
from l3m_fast.store.database import checksum, damaged, sealed, stored_keys
from l3m_fast.store.pages import encode

Span = tuple[int, int]
"""The first and the last page of one transaction."""

Segment = tuple[int, int, int, int, memoryview]
"""A stream, its live positions from and up to, and the checksum and bytes of its new rows."""


def segments(history: History) -> list[Segment]:
    """What the decided block added."""
    return [
        (history.streams[s.key], s.kept, s.stop, checksum(s.rows), memoryview(s.rows))
        for s in history.pack()
    ]


class LiveRows:
    """`held` counts, for each span, the stored segments that were written with it."""

    def __init__(self, db: sqlite3.Connection, path: str) -> None:
        self._db, self._path = db, path
        self._segments: dict[int, deque[tuple[int, int, Span]]] = defaultdict(deque)
        self._streams = self._last = 0
        self.held: Counter[Span] = Counter()

    def restore(self, history: History, items: int) -> None:
        """Fill an empty history. `items` is how many ever entered it."""
        keys: dict[str | int | None, int] = {}
        stored_keys(self._db, self._path, keys)
        self._streams, found = len(keys), defaultdict(list)
        for id, stream, stop, first, last, crc, rows in self._db.execute(
            "SELECT * FROM live ORDER BY id"
        ):
            try:
                # Kernels trust their indexes, so only the very bytes that were written reach them.
                if crc != sealed(checksum(rows), stream, stop, first, last)[-1]:
                    raise ValueError("a checksum is wrong")
                found[stream].append(rows)
            except (ValueError, TypeError) as error:
                raise damaged(self._path, error) from None
            self._keep(id, stream, stop, (first, last))
        for key, stream in keys.items():
            history.load(key, found[stream], lambda _, clusters: clusters)
        if sum(kept[-1][1] for kept in self._segments.values()) != items:
            raise damaged(self._path, "some rows are missing")

    def write(self, history: History, new: list[Segment], span: Span) -> list[Span]:
        """Store the decided block's rows, and delete the expired. Returns the spans set free."""
        fresh = islice(reversed(history.streams.items()), len(history.streams) - self._streams)
        keys = [sealed(number, encode(key).decode()) for key, number in fresh]
        self._db.executemany("INSERT INTO streams VALUES (?, ?, ?)", keys[::-1])
        self._streams = len(history.streams)
        added, expired, freed = [], [], []
        for stream, first, stop, crc, rows in new:
            crc = sealed(crc, stream, stop, *span)[-1]
            added.append((self._last + 1, stream, stop, *span, crc, rows))
            self._keep(self._last + 1, stream, stop, span)
            kept = self._segments[stream]
            while kept[0][1] <= first:
                id, _, old = kept.popleft()
                expired.append((id,))
                self.held[old] -= 1
                if not self.held[old]:
                    del self.held[old]
                    freed.append(old)
        self._db.executemany("DELETE FROM live WHERE id = ?", expired)
        self._db.executemany("INSERT INTO live VALUES (?, ?, ?, ?, ?, ?, ?)", added)
        return freed if added else [span]

    def _keep(self, id: int, stream: int, stop: int, span: Span) -> None:
        self._segments[stream].append((id, stop, span))
        self.held[span] += 1
        self._last = id
