"""The one writer of a state file: its lock, transactions, settings and marks."""

import ctypes
import os
import sqlite3
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from l3m_fast.history.history import History
from l3m_fast.model.settings import Settings
from l3m_fast.store import database
from l3m_fast.store.database import (
    MEMORY,
    PATIENCE,
    StateError,
    Totals,
    reporting,
    sealed,
    to_json,
    unsealed,
)
from l3m_fast.store.live_segments import Residents
from l3m_fast.store.lock import WriterLock
from l3m_fast.store.lookup import Lookup
from l3m_fast.store.migration import migrate
from l3m_fast.store.query.upkeep import Upkeep
from l3m_fast.store.schema import create_tables

Marks = Mapping[str, Mapping[str, Any]]
"""What sources store for themselves, as JSON values by source and name. None deletes a mark."""

_FOR_SPEED = """
    PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 512;
    PRAGMA journal_size_limit = 33554432;
"""


class Store:
    """Nothing in the file changes before `start`. Until then, a new file's `settings` are None."""

    def __init__(self, path: str, prune: bool) -> None:
        self.path, self.prune = path, prune
        self.settings: Settings | None = None
        self.totals = Totals()
        self.erased = False
        """Whether the write-ahead log may still hold something that was erased."""
        self._cursors_checked = False
        self._commit: Future[Any] | None = None
        if not path or os.path.isdir(path):
            raise StateError(f"the state must be a file, not {path!r}")
        with ExitStack() as stack, reporting(path):
            self._lock = None if path == MEMORY else WriterLock(path)
            if self._lock is not None:
                stack.callback(self._lock.release)
            self._created = path != MEMORY and not os.path.lexists(path)
            self.db = database.connect(path, create=True)
            stack.callback(self.db.close)
            self._format = database.format_of(self.db, path)
            if self._format:
                self.settings = database.stored_settings(self.db, path)
                for items, *_ in unsealed(path, self.db.execute("SELECT * FROM totals")):
                    self.totals = Totals(items)  # every format begins its totals so
            self.db.executescript(_FOR_SPEED)
            self._spare = self.db if path == MEMORY else database.connect(path, create=False)
            stack.callback(self._spare.close)
            self.helper = ThreadPoolExecutor(1, "l3m-state")
            stack.callback(self.helper.shutdown)
            # Through a proxy, so that a store that is dropped lets go of its file at once.
            self._settled = partial(Store.settled, weakref.proxy(self))
            self.residents = Residents(self._settled, self.db, path)
            self._release = weakref.finalize(self, stack.pop_all().close)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """If the block fails, let go of the file, and leave no new one behind."""
        try:
            yield
        except BaseException:
            if self._created:
                Path(self.path).unlink(missing_ok=True)
            self._release()
            raise

    def agree(self, given: Settings) -> Settings:
        """The settings to run with. Once there is an item, they must be the stored ones."""
        if self.settings is None:
            return given
        if not self.totals.items:
            return given.over(self.settings.replace(weights=None))
        given.check_against(self.settings, self.path)
        return self.settings

    def start(self, settings: Settings, history: History | None) -> None:
        """Create or migrate the tables, and connect an empty history to them."""
        with reporting(self.path):
            if self._format == 0:
                self.db.executescript("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL")
                self.db.execute("BEGIN IMMEDIATE")
                create_tables(self.db)
            elif self._format < database.FORMAT:
                migrate(self.db, self.path)
                self.erased = True
            self.totals = database.stored_totals(self.db, self.path)
            (last,) = self.db.execute("SELECT max(id) FROM settings").fetchone()
            self.settings_id: int = last or 1
            self.open_lookup()
            self.upkeep = Upkeep(self.db, self.path, self.totals.items)
            if history is not None:
                self.residents.open(history, self.totals.items)
        with self.transaction():
            if not self.totals.items:  # records that were all refused bind the state to nothing
                database.run_script(self.db, "DELETE FROM cursors;\nDELETE FROM pages;")
            self.keep(settings)
        self.commit()

    def open_lookup(self) -> None:
        """Start on the table `lookup` as it is now."""
        self.lookup = Lookup(self._settled, self._spare, self.path, self.totals)

    def keep(self, settings: Settings) -> None:
        """Store the settings in force, if they have gained a model, a width or a digest."""
        if settings is not self.settings and settings != self.settings:
            database.save_settings(self.db, self.settings_id, settings)
        self.settings = settings

    def reload(self, history: History) -> None:
        """Fill a history again after it has lost a worker."""
        with self.settled():
            self.residents.reload(history)

    def marks(self, source: str) -> dict[str, Any]:
        with self.settled():
            rows = self.db.execute("SELECT * FROM marks WHERE source = ?", (source,))
            return {
                name: msgspec.json.decode(value) for _, name, value in unsealed(self.path, rows)
            }

    def mark(self, marks: Marks) -> None:
        """Add marks to the open transaction."""
        facts = [(source, *fact) for source, some in marks.items() for fact in some.items()]
        with self.transaction():
            self.db.executemany(
                "DELETE FROM marks WHERE source = ? AND name = ?",
                [(source, name) for source, name, value in facts if value is None],
            )
            self.db.executemany(
                "REPLACE INTO marks VALUES (?, ?, ?, ?)",
                [sealed(*where, to_json(value)) for *where, value in facts if value is not None],
            )

    def commit(self, marks: Marks | None = None) -> None:
        """End the open transaction, with these marks in it."""
        if marks:
            self.mark(marks)
        with self.settled():
            self._commit_now()

    def commit_behind(self) -> None:
        """Start to commit on another thread, so that the caller can go on while the disk works."""
        self.settle()
        if self.path == MEMORY:
            self.commit()
        else:
            self._commit = self.helper.submit(self._commit_now)

    def settle(self) -> None:
        """Wait for a commit that was left running. If it failed, every later call raises."""
        if self._commit is not None:
            with reporting(self.path):
                self._commit.result()
            self._commit = None

    def scrub(self, insist: bool = False) -> None:
        """Leave nothing that was erased in any file.

        A reader's open snapshot can prevent that for now. To `insist` is to wait, and then raise.
        """
        with self.settled():
            database.vacuum(self.db, self.path)
            self.totals = self.totals._replace(unclean=0)
            self._empty_log(PATIENCE if insist else 0)
        if insist and self.erased:
            raise StateError(
                f"{self.path}: a reader is holding an old snapshot, so the write-ahead log still "
                "has what was forgotten; close that reader, and forget again"
            )

    def check_cursors(self) -> None:
        """Check the cursors' index once: a cursor that it lost would let a file count twice."""
        if not self._cursors_checked:
            if self.db.execute("PRAGMA integrity_check(cursors)").fetchall() != [("ok",)]:
                raise database.damaged(self.path, "an index is wrong")
            self._cursors_checked = True

    def close(self) -> None:
        self._release()

    def abandon(self) -> None:
        """In a forked child, make sure that nothing ever touches the parent's connections.

        Even closing one could roll back the parent's transaction, or delete its lock.
        """
        self._release.detach()
        self._commit = None
        for db in (self.db, self._spare, self._lock and self._lock.db):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(db))

    @contextmanager
    def settled(self) -> Iterator[sqlite3.Connection]:
        """The connection, once no other thread is using it."""
        self.settle()
        with reporting(self.path):
            yield self.db

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Add to the open transaction, or open one. `commit` ends it, and an error undoes it."""
        with self.settled() as db:
            if not db.in_transaction:
                db.execute("BEGIN IMMEDIATE")
            before = self.totals
            try:
                yield db
                if self.totals != before:
                    database.save_totals(db, self.totals)
            except BaseException:
                db.rollback()
                raise

    def _commit_now(self) -> None:
        self.db.commit()
        if self.erased:
            self._empty_log(0)
        self.upkeep.after_commit(self.totals.items)

    def _empty_log(self, seconds: int) -> None:
        """Move the write-ahead log into the file, waiting so long for readers that still use it."""
        self.db.execute(f"PRAGMA busy_timeout = {1000 * seconds}")
        self.erased = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] == 1
        self.db.execute(f"PRAGMA busy_timeout = {1000 * PATIENCE}")
