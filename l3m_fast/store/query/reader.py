"""`StateReader`: the queries to a state file, which another process may be writing."""

import operator
import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from l3m_fast.model.settings import Settings
from l3m_fast.results import Id, Position
from l3m_fast.store import changes, database
from l3m_fast.store.database import LISTED, reporting, stored_settings, stored_totals
from l3m_fast.store.opening import open_for_reading
from l3m_fast.store.query import periods
from l3m_fast.store.query.answers import Activity, Cluster, Correction, Doubt, Item, Totals
from l3m_fast.store.query.bodies import MEMBERS, load_items
from l3m_fast.store.query.describing import Describer
from l3m_fast.store.query.explanations import Explanation
from l3m_fast.store.query.full_text import Matches
from l3m_fast.store.query.indexing import sql_value
from l3m_fast.store.query.periods import Period, Since
from l3m_fast.store.query.ranking import Ranking, story_filters
from l3m_fast.store.query.review import Review
from l3m_fast.store.query.upkeep import Follower

# The derived tables can be made again, so their commits need not wait for the disk.
_PRAGMAS = "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -16384"
_LARGEST = (1 << 62) - 1


class StateReader:
    """Reads a state file. Each call sees all that was committed before it; threads may share one.

    A story can be named by any id that leads to it. An unknown story, item or key raises KeyError.
    docs/queries.md describes the queries.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        _shared: tuple[sqlite3.Connection, AbstractContextManager[Any]] | None = None,
    ) -> None:
        self.path = os.fspath(path)
        self._lock: AbstractContextManager[Any]
        with ExitStack() as stack, reporting(self.path):
            self._db, self._lock = _shared or (
                stack.enter_context(closing(open_for_reading(self.path))),
                threading.RLock(),
            )
            if not _shared:
                self._db.executescript(_PRAGMAS)
            self._owned = stack.pop_all()
        self._follower = Follower(self._db, self.path)
        self._describer = Describer(self._db, self.path)
        self._inside = False

    def close(self) -> None:
        with self._lock:
            self._owned.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def catch_up(self) -> None:
        """Index the new items now, so that the next query does not have to."""
        with self.snapshot():
            pass

    def snapshot(self) -> AbstractContextManager[None]:
        """Calls inside this block all see one moment of the state."""
        return self._reading(words=True)

    @contextmanager
    def _reading(self, words: bool = False) -> Iterator[None]:
        """Catch up, with `words` for searching too, and hold a read transaction."""
        with self._lock, reporting(self.path), ExitStack() as stack:
            while not self._inside:
                self._follower.catch_up(words)
                if not self._db.in_transaction:
                    self._db.execute("BEGIN")
                    stack.callback(self._db.rollback)
                if not words or self._follower.indexer.words.is_whole():
                    self._inside = True
                    stack.callback(setattr, self, "_inside", False)
                else:  # another connection has just added entries, or erased a shard
                    stack.close()
            yield

    def settings(self) -> Settings:
        with self._lock, reporting(self.path):
            return stored_settings(self._db, self.path)

    def totals(self) -> Totals:
        with self._reading():
            db = self._db
            [(items, stories, cursor)] = db.execute("SELECT items, stories, cursor FROM progress")
            [(streams,)] = db.execute("SELECT count(*) FROM streams")
            times = "SELECT time AS t FROM entries WHERE time NOT NULL"
            span = periods.usual_span(db, times, (), items) or (None, None)
            pruned = stored_totals(db, self.path).pruned
            return Totals(items, stories, streams, pruned, cursor, periods.clock(db, None), *span)

    def keys(self, limit: int = 100) -> list[Id]:
        """The values of the key, the last to have had an item first."""
        with self._reading():
            query = "SELECT key FROM spellings WHERE key NOT NULL ORDER BY last DESC LIMIT ?"
            return [key for (key,) in self._db.execute(query, (_paging(limit, 0)[0],))]

    def clusters(
        self,
        order: Literal["size", "recent", "growth"] = "size",
        limit: int | None = 100,
        offset: int = 0,
        key: Id | None = None,
        *,
        search: str | None = None,
        since: Since | None = None,
        min_size: int | None = None,
        min_sources: int | None = None,
        changed_after: int | None = None,
    ) -> list[Cluster]:
        """A page of the stories that pass every filter given, of all keys or of one.

        With `changed_after` they come in the order of their cursors, and emptied ones come too.
        """
        if order not in ("size", "recent", "growth"):
            raise ValueError(f"order must be 'size', 'recent' or 'growth', not {order!r}")
        limit, offset = _paging(limit, offset)
        with self._reading(words=bool(search)):
            db, stream = self._db, None if key is None else self._stream(key)
            filters = story_filters(
                stream,
                _count("min_size", min_size or 0),
                _count("min_sources", min_sources or 0),
                None if changed_after is None else _count("changed_after", changed_after),
            )
            period = None if since is None else Period.since(db, stream, since)
            if matches := self._matches(search):
                matches.read_some()
            ranking = Ranking(db, filters, matches, period)
            if changed_after is not None:
                refs = ranking.page("cursor", offset, offset + limit)
            elif order == "growth":
                period = period or Period.recent(db, stream)
                refs = ranking.by_growth(period, offset, offset + limit)
            else:
                refs = ranking.page(order, offset, offset + limit)
            return [
                self._describer.cluster(
                    ref,
                    growth=period.growth(ref) if period else None,
                    match=matches.found[ref] if matches else None,
                )
                for ref in refs
            ]

    def story(self, id: int, key: Id | None = None) -> int:
        """The story that a cluster id leads to, even if its items are no longer stored."""
        with self._lock, reporting(self.path):
            stream = self._stream(key)
            [(born,)] = self._db.execute("SELECT born FROM streams WHERE id = ?", (stream,))
            if not 0 <= int(id) < born:
                raise KeyError(f"there is no cluster {id}")
            return int(changes.resolve(self._db, stream, np.array([int(id)]))[0])

    def cluster(self, id: int, key: Id | None = None) -> Cluster:
        with self._reading():
            return self._describer.cluster(self._find_story(id, key)[0])

    def members(
        self,
        id: int,
        key: Id | None = None,
        limit: int | None = None,
        offset: int = 0,
        *,
        order: Literal["arrival", "time"] = "arrival",
        search: str | None = None,
    ) -> list[Item]:
        """A page of a story's items. In order of time, an undated one follows its predecessor."""
        if order not in ("arrival", "time"):
            raise ValueError(f"order must be 'arrival' or 'time', not {order!r}")
        with self._reading(words=bool(search)):
            ref, stream, story, _ = self._find_story(id, key)
            members: tuple[Any, ...] = MEMBERS, story, stream
            if matches := self._matches(search):
                members = f"FROM entries WHERE number IN {LISTED}", str(list(matches.members(ref)))
            by = "number" if order == "arrival" else "moment, number"
            query = f"SELECT number {members[0]} ORDER BY {by} LIMIT ? OFFSET ?"
            return self._items(self._db.execute(query, (*members[1:], *_paging(limit, offset))))

    def times(self, id: int, key: Id | None = None) -> NDArray[np.float64]:
        """Each member's time, or NaN, in order of arrival."""
        with self._reading():
            _, stream, story, _ = self._find_story(id, key)
            rows = self._db.execute(f"SELECT time {MEMBERS} ORDER BY number", (story, stream))
            return np.array([time for (time,) in rows], np.float64)

    def activity(
        self,
        id: int,
        key: Id | None = None,
        bins: int = 60,
        span: tuple[float, float] | None = None,
    ) -> Activity:
        """A story's items in equal steps of `span`, or of its own without its wild dates."""
        with self._reading():
            return periods.activity(self._db, *self._find_story(id, key)[1:], bins, span)

    def sources(self, id: int, key: Id | None = None) -> list[tuple[str, int]]:
        """A story's sources, or else authors, each with its number of items; most first."""
        with self._reading():
            return self._describer.sources(*self._find_story(id, key)[1:3])

    def item(self, id: Id | Position, key: Id | None = None) -> Item:
        """The item at a position, or the latest with an id. The id 7 also finds "7"."""
        with self._reading():
            return load_items(self._db, self.path, [self._find_item(id, self._stream(key))])[0]

    def items(self, key: Id | None = None) -> Iterator[Item]:
        """Every item, of all keys or of one, in order of arrival. They are read a few at a time."""
        after, column = -1, "number" if key is None else "position"
        while True:
            with self._reading():
                where = "1" if key is None else f"stream = {self._stream(key)}"
                rows = self._db.execute(
                    f"SELECT number, {column} FROM entries WHERE {where} AND {column} > ? "
                    f"ORDER BY {column} LIMIT 1000",
                    (after,),
                ).fetchall()
                found = self._items(rows)
            if not rows:
                return
            yield from found
            after = rows[-1][1]

    def corrections(self) -> list[Correction]:
        """The merges and moves that people have made, in order."""
        with self._reading():
            kinds = changes.MERGE, changes.MOVE
            made = changes.stored_changes(self._db, self.path, "kind IN (?, ?) ORDER BY id", *kinds)
            spelled = "SELECT (SELECT key FROM spellings WHERE stream = ?)"
            keys = [self._db.execute(spelled, (c.stream,)).fetchall()[0][0] for c in made]
            return [
                Correction._make((c.kind, key, c.story, c.other, c.position, c.time))
                for c, key in zip(made, keys, strict=True)
            ]

    def uncertain(self, limit: int | None = 20, offset: int = 0) -> list[Item]:
        """The decisions of the lowest probability. Those of probability 1 are never listed."""
        with self._reading():
            rounded = "CAST(certainty * 50 AS INTEGER)"
            query = (
                f"SELECT number FROM entries WHERE certainty NOT NULL AND {rounded} < 50 "
                f"ORDER BY {rounded}, certainty, number LIMIT ? OFFSET ?"
            )
            return self._items(self._db.execute(query, _paging(limit, offset)))

    def review(self, limit: int | None = 20, offset: int = 0, key: Id | None = None) -> list[Doubt]:
        """Doubtful joins and merges, and stories that look alike; what would mend most first."""
        limit, offset = _paging(limit, offset)
        with self._reading():
            stream = None if key is None else self._stream(key)
            suspects = Review(self._db, self.path, stream, self._describer.rarity()).suspects()
            return list(map(self._describer.doubt, suspects[offset : offset + limit]))

    def explain(self, id: Id | Position, key: Id | None = None) -> Explanation:
        """Why an item went where it did, and what has happened to it since."""
        with self._reading():
            stream = self._stream(key)
            return self._describer.explainer.explain(stream, self._find_item(id, stream))

    def _items(self, rows: Iterable[tuple[int, ...]]) -> list[Item]:
        return load_items(self._db, self.path, [row[0] for row in rows])

    def _matches(self, search: str | None) -> Matches | None:
        if search is None or not search.strip():
            return None
        return Matches(self._db, self._follower.indexer.words.shards(), search)

    def _stream(self, key: Id | None) -> int:
        if (stream := database.stream_of(self._db, self.path, key)) is not None:
            return stream.id
        if not self._db.execute("SELECT 1 FROM streams LIMIT 1").fetchall():
            raise KeyError("the state holds no item yet")
        if key is None:
            raise KeyError(f"the state is split by {self.settings().key!r}: give the key's value")
        raise KeyError(f"no item has the key {key!r}")

    def _find_story(self, id: int, key: Id | None) -> tuple[int, int, int, int]:
        """A story's ref, stream, id and size."""
        query = "SELECT ref, stream, id, size FROM stories WHERE stream = ? AND id IN (?, ?)"
        story = self.story(id, key)
        # The id itself has a row only until the reader has followed the merge that absorbed it.
        for row in self._db.execute(
            f"{query} AND size ORDER BY id = ?3", (self._stream(key), int(id), story)
        ).fetchall():
            return row  # type: ignore[no-any-return]
        raise KeyError(f"story {story} has no items left: they were moved, forgotten or pruned")

    def _find_item(self, id: Id | Position, stream: int) -> int:
        """The number of the item at a position, or of the latest with an id.

        An item that came without an id goes by its position, unless another has that id.
        """
        if isinstance(id, Position):
            what, values = f"position {id.at}", [sql_value(int(id.at))]
            matching = "entries_by_position WHERE position = ?"
        else:
            text = str(id).encode(errors="replace").decode()
            number = sql_value(int(text)) if re.fullmatch(r"0|-?[1-9][0-9]{0,30}", text) else text
            what, values = f"id {id!r}", [text, number]
            matching = "entries_by_id WHERE listed AND era IN eras AND id IN (?, ?)"
        for (found,) in self._db.execute(
            f"SELECT number FROM entries INDEXED BY {matching} AND stream = ? "
            "ORDER BY named DESC, number DESC LIMIT 1",
            (*values, stream),
        ).fetchall():
            return int(found)
        pruned = stored_totals(self._db, self.path).pruned
        raise KeyError(f"no item has the {what}{', or it has been pruned' if pruned else ''}")


def _count(name: str, value: int) -> int:
    """A whole number of 0 or more, within SQLite's range."""
    if operator.index(value) < 0:
        raise ValueError(f"{name} must be 0 or more, not {value}")
    return min(int(value), _LARGEST)


def _paging(limit: int | None, offset: int) -> tuple[int, int]:
    return _LARGEST if limit is None else _count("limit", limit), _count("offset", offset)
