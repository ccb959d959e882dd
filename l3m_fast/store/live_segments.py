"""Keep the tables `live` and `streams` equal to a history, and load its keys when they are needed.

A key that has been idle for long leaves memory, and comes back from its segments as it was.
"""

import math
import sqlite3
from collections import OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import partial

from l3m_fast.history.history import History
from l3m_fast.history.storing import Segment, Span
from l3m_fast.store import changes
from l3m_fast.store.database import (
    Settled,
    StateError,
    Stream,
    checksum,
    damaged,
    sealed,
    stored_streams,
    stream_of,
)

MOST_KEYS, _IDLE_ITEMS = 1 << 14, 1 << 18
"""A key leaves memory once this many other keys, or this many items, have come after it."""
_NEWCOMERS = 1 << 11
"""A new key leaves once this many newer ones have come, since most such keys never return."""


def load(db: sqlite3.Connection, path: str, history: History, stream: Stream) -> None:
    """Bring one stream into a history."""

    def segments() -> Iterator[bytes]:
        query = "SELECT start, stop, crc, rows FROM live WHERE stream = ? ORDER BY stop"
        for start, stop, crc, rows in db.execute(query, (stream.id,)).fetchall():
            # Kernels trust their indexes, so only the very bytes that were written may reach them.
            if crc != sealed(stream.id, start, stop, checksum(rows))[-1]:
                raise ValueError("a checksum is wrong")
            yield rows

    stories = partial(changes.stories_of, db, stream.id)
    pinned = changes.corrected_stories(db, path, stream.id)
    try:
        history.load(stream.key, segments(), stories, pinned, stream.born)
        if history.span(stream.key).stop != stream.stop:
            raise ValueError("some rows are missing")
    except (ValueError, TypeError) as error:
        raise damaged(path, error) from None


def advanced(stream: Stream, span: Span | Segment) -> Stream:
    """A stream's row once its history has got as far as `span`."""
    clock = None if math.isnan(span.clock) else span.clock
    return Stream(stream.id, stream.key, span.kept, span.stop, span.born, clock)


def save(
    db: sqlite3.Connection,
    streams: list[Stream],
    segments: Iterable[tuple[int, int, int, bytes | memoryview]],
) -> None:
    """Store some streams' rows and new segments: stream, start, stop, bytes. Expired ones go."""
    db.executemany(
        "INSERT INTO streams VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        "(kept, stop, born, clock, crc) = (?3, ?4, ?5, ?6, ?7)",
        [sealed(*stream) for stream in streams],
    )
    db.executemany(
        "DELETE FROM live WHERE stream = ? AND stop <= ?",
        [(stream.id, stream.kept) for stream in streams if stream.kept],
    )
    db.executemany(
        "INSERT INTO live VALUES (NULL, ?, ?, ?, ?, ?)",
        ((*head, sealed(*head, checksum(rows))[-1], rows) for *head, rows in segments),
    )


def save_whole(db: sqlite3.Connection, history: History, stream: Stream) -> None:
    """Store a stream afresh, in segments that are short enough to repack quickly."""
    stream, length = advanced(stream, history.span(stream.key)), 1 << 14
    starts = range(stream.kept, stream.stop, length)
    spans = [(start, min(start + length, stream.stop)) for start in starts]
    db.execute("DELETE FROM live WHERE stream = ?", (stream.id,))
    save(db, [stream], ((stream.id, *span, history.repack(stream.key, *span)) for span in spans))


class Residents:
    """The streams that are in a history's memory, from the longest idle on."""

    def __init__(self, settled: Settled, db: sqlite3.Connection, path: str) -> None:
        self._settled, self._db, self._path = settled, db, path
        self._streams: OrderedDict[str | None, tuple[Stream, int]] = OrderedDict()
        self._newcomers: deque[str | None] = deque()
        self._items = self._next_id = 0
        self._unsaved = False
        """Whether the history has a correction that loading it again would undo."""
        self.crowded = True
        """Whether keys had to leave after the last block, or there has been no block yet."""

    def clear(self) -> None:
        """Go on with an empty history."""
        self._streams.clear()

    def open(self, history: History, items: int) -> None:
        """Start on an empty history, for a state of so many items, with the latest stream."""
        stored, last = self._db.execute("SELECT total(stop), max(id) FROM streams").fetchone()
        if stored != items:
            raise damaged(self._path, "some rows are missing")
        self._next_id = 0 if last is None else last + 1
        latest = "id = coalesce((SELECT stream FROM live ORDER BY id DESC LIMIT 1), 0)"
        found = stored_streams(self._db, self._path, latest)
        if items and not found:
            raise damaged(self._path, "some rows belong to no stream")
        for stream in found:
            self.fetch(history, stream.key)

    def fetch(self, history: History, key: str | None) -> Stream:
        """A key's stream, which is then in memory. A new key's has no items."""
        if key in self._streams:
            stream = self._streams.pop(key)[0]
        else:
            with self._settled() as db:
                if found := stream_of(db, self._path, key):
                    load(db, self._path, history, stream := found)
                else:
                    stream, self._next_id = Stream(self._next_id, key), self._next_id + 1
                    self._newcomers.append(key)
        self._streams[key] = stream, self._items
        return stream

    def reload(self, history: History) -> None:
        """Fill a history again after it has lost its memory."""
        if self._unsaved:
            raise StateError(f"{self._path}: a worker was lost during a correction; make it again")
        for stream, _ in self._streams.values():
            if stream.stop:
                load(self._db, self._path, history, stream)

    def append(self, segments: Iterable[Segment]) -> None:
        """Store what a block added."""
        streams, rows = [], []
        for segment in segments:
            before = self._streams[segment.key][0]
            self._items += segment.stop - before.stop
            streams.append(advanced(before, segment))
            rows.append((before.id, max(before.stop, segment.kept), segment.stop, segment.rows))
        self._streams.update((stream.key, (stream, self._items)) for stream in streams)
        save(self._db, streams, rows)

    def repack(self, history: History, key: str | None, positions: Iterable[int] = ()) -> None:
        """After a correction, store a stream's row again, and the segments with these positions."""
        (stream, used), self._unsaved = self._streams[key], True
        stream = advanced(stream, history.span(key))
        self._streams[key] = stream, used
        spans, stop = [], 0
        for position in sorted(positions):
            if position >= stop:
                id, start, stop = self._db.execute(
                    "SELECT id, start, stop FROM live WHERE stream = ? AND stop > ? ORDER BY stop",
                    (stream.id, position),
                ).fetchone()
                self._db.execute("DELETE FROM live WHERE id = ?", (id,))
                spans.append((max(start, stream.kept), stop))
        save(self._db, [stream], ((stream.id, *span, history.repack(key, *span)) for span in spans))
        self._unsaved = False

    def evict_idle(self, history: History) -> None:
        leaving = [self._newcomers.popleft() for _ in range(len(self._newcomers) - _NEWCOMERS)]
        for key in leaving:
            self._streams.pop(key, None)
        while self._streams:
            _, used = next(iter(self._streams.values()))
            if len(self._streams) <= MOST_KEYS and self._items - used <= _IDLE_ITEMS:
                break
            leaving.append(self._streams.popitem(last=False)[0])
        for key in leaving:
            history.evict(key)
        self.crowded = bool(leaving)
