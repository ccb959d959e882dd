"""Who brings the derived tables up to date, and when.

A reader does before it answers, in transactions short enough to let a writer in between. A writer
does only with time that a slow feed leaves it, so that a bulk load pays nothing.
"""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from l3m_fast.store.database import StateError, error_code, stored_totals
from l3m_fast.store.pages import PAGE
from l3m_fast.store.query import indexing
from l3m_fast.store.query.indexing import Indexer

_STEP = 8192
"""Items that are indexed at a time."""
_LONGEST_HOLD = 2.0
"""Seconds that a reader's transaction may last. Long ones write less."""
_LONGEST_RETRY = 0.11
"""SQLite tries a lock again at least this often, in seconds."""
_ANNOUNCED_PAGES = 500
_UNWRITABLE = {
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
}
_TABLES = ("progress", "entries", "eras", "bodies", "stories", "outlets", "spellings")


@contextmanager
def _transaction(db: sqlite3.Connection, begin: str) -> Iterator[None]:
    """A transaction of its own, unless the connection is a writer's that has one open."""
    if db.in_transaction:
        yield
        return
    db.execute(begin)
    with db:
        yield


class Follower:
    """Brings the derived tables up to date for a reader.

    If the file cannot be written, it works on temporary copies. They have the same names as the
    file's tables, so this connection's queries read them instead.
    """

    def __init__(self, db: sqlite3.Connection, path: str) -> None:
        self._db, self._path, self.indexer = db, path, Indexer(db, path)
        self._copied: tuple[int, int] | None = None

    def catch_up(self, words: bool) -> None:
        """Index all that has been committed by now; with `words`, for searching too."""
        if self._copied is None:
            try:
                self._follow(words, "BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error_code(error) not in _UNWRITABLE:
                    raise
        with _transaction(self._db, "BEGIN"):
            if self._copied != (erasures := self._erasures()):
                self._copy()
            self._follow(words, "BEGIN")
        self._copied = erasures

    def _follow(self, words: bool, begin: str) -> None:
        indexer, (page, change) = self.indexer, self.indexer.log_end()

        def done() -> bool:
            return indexer.covers(page, change) and (not words or indexer.words.is_whole())

        if not indexer.covers(page - _ANNOUNCED_PAGES, 0):
            logging.getLogger("l3m_fast").info("Indexing the new items of %s.", self._path)
        hold, end = _LONGEST_RETRY, None
        while not done():
            with _transaction(self._db, begin):
                # The longer a writer has been idle, the longer it may be kept out.
                before, end = end, indexer.log_end()
                hold = min(2 * hold, _LONGEST_HOLD) if end == before else _LONGEST_RETRY
                deadline = time.monotonic() + hold
                page, change = map(min, (page, change), end)  # the last may have been pruned
                while not done() and time.monotonic() < deadline:
                    step = indexer.words.step if indexer.covers(page, change) else indexer.step
                    step(_STEP)
            if not done() and not self._db.in_transaction:
                time.sleep(_LONGEST_RETRY)

    def _erasures(self) -> tuple[int, int]:
        """Changes when the writer erases items, which it does in the file's tables only."""
        [(forget,)] = self._db.execute("SELECT max(id) FROM changes WHERE kind = 'forget'")
        return stored_totals(self._db, self._path).pruned, forget

    def _copy(self) -> None:
        self.indexer = Indexer(self._db, self._path, "temp")
        if self._db.execute("SELECT 1 FROM sqlite_temp_master").fetchall():
            shards = [shard.table for shard in self.indexer.words.shards()]
            for table in (*shards, "shards", *_TABLES):
                self._db.execute(f"DROP TABLE temp.{table}")
        indexing.create(self._db, "temp")
        self._db.execute("PRAGMA temp.cache_size = -16384")
        self._db.execute("DELETE FROM temp.progress")
        for table in _TABLES:
            self._db.execute(f"INSERT INTO temp.{table} SELECT * FROM main.{table}")


class Upkeep:
    """Lets a writer index with a share of the time that its feed leaves over.

    So a live state is ready for a query at any time, while a fast load earns no time at all.
    """

    _SHARE = 0.1
    """Of the spare time, the part that may go to indexing."""
    _ITEM_SECONDS = 200e-6
    """A feed earns time only while its items come further apart than this."""
    _LEAST, _MOST = 0.01, 0.05
    """Seconds of indexing that are worth a transaction, and that may hold up one answer."""
    _SMALL_PAGES, _AT_CLOSE = 20, 0.2
    """Closing indexes the last pages if there are at most so many, for at most so many seconds."""

    def __init__(self, db: sqlite3.Connection, path: str, items: int) -> None:
        self._db, self._indexer, self._items = db, Indexer(db, path), items
        self._earned, self._then = 0.0, time.monotonic()

    def after_commit(self, items: int) -> None:
        """Call this outside a transaction, with the number of items ever stored."""
        if items == self._items:
            return
        now = time.monotonic()
        spare = now - self._then - (items - self._items) * self._ITEM_SECONDS
        self._earned = min(max(self._earned + self._SHARE * spare, 0), self._MOST)
        if self._earned >= self._LEAST:
            self._index(now + self._earned)
            self._earned -= time.monotonic() - now
        self._items, self._then = items, time.monotonic()

    def at_close(self) -> None:
        """Finish the index if little is missing, so that a small state is left with a whole one."""
        [(waiting,)] = self._db.execute(
            "SELECT count(*) FROM (SELECT 1 FROM pages WHERE id > (SELECT page FROM progress) "
            "LIMIT ?)",
            (self._SMALL_PAGES + 1,),
        )
        if waiting <= self._SMALL_PAGES:
            self._index(time.monotonic() + self._AT_CLOSE)

    def _index(self, deadline: float) -> None:
        """A failure is left for a reader to meet, since the items themselves are safely stored."""
        indexer, end = self._indexer, self._indexer.log_end()
        if indexer.covers(*end) and indexer.words.is_whole():
            return
        with suppress(sqlite3.Error, StateError), _transaction(self._db, "BEGIN IMMEDIATE"):
            while time.monotonic() < deadline and not indexer.covers(*end):
                indexer.step(PAGE)
            # An emptied shard is left to a search, since the next pruning may empty it again.
            while time.monotonic() < deadline and indexer.words.extend(PAGE):
                pass
