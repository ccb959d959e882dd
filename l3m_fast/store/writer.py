"""The one writer of a state file."""

import os
import weakref
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.history.history import History
from l3m_fast.model.settings import Settings
from l3m_fast.records import Batch, Chunk
from l3m_fast.results import Assignments, canonical
from l3m_fast.store import database, pages
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.database import (
    MEMORY,
    StateError,
    checksum,
    reporting,
    sealed,
    stored_settings,
    stored_totals,
    unsealed,
)
from l3m_fast.store.live_segments import LiveRows, Segment, Span, segments

Marks = Mapping[str, Mapping[str, Any]]
"""A source's own facts, as JSON values by source and name. None deletes one."""

_FOR_SPEED = """
    PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST; PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 512; PRAGMA journal_size_limit = 33554432;
"""


class Store:
    """Opening changes nothing in the file. `settings` is None for a new one."""

    def __init__(self, path: str, prune: bool) -> None:
        self.path, self._prune = path, prune
        self.settings: Settings | None = None
        self.items = self._pages = self._pruned = 0
        self._cursors_checked = False
        self._commit: Future[Any] | None = None
        if not path or os.path.isdir(path):
            raise StateError(f"the state must be a file, not {path!r}")
        with ExitStack() as stack, reporting(path):
            if path != MEMORY:
                stack.callback(database.WriterLock(path).release)
            self._created = path != MEMORY and not os.path.lexists(path)
            self.db = database.connect(path, create=True)
            stack.callback(self.db.close)
            if not database.is_blank(self.db, path):
                self.settings = stored_settings(self.db, path)
                self.items, self._pages, self._pruned = stored_totals(self.db, path)
            self.db.executescript(_FOR_SPEED)
            self._helper = ThreadPoolExecutor(1, "l3m-state")
            stack.callback(self._helper.shutdown)
            self._live = LiveRows(self.db, path)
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
        """The settings to run with. The stored ones are binding from the first item on."""
        if self.settings is None:
            return given
        if not self.items:
            return given.over(self.settings)
        given.check_against(self.settings, self.path)
        return self.settings

    def start(self, settings: Settings, history: History | None) -> None:
        """Restore `history` if there are items, and else store the settings."""
        if history and self.items:
            with reporting(self.path):
                self._live.restore(history, self.items)
            return
        with reporting(self.path):
            if self.settings is None:
                database.begin_schema(self.db)
        with self.transaction():
            # Records that were all refused bind the state to nothing.
            for table in ("cursors", "pages", "streams"):
                self.db.execute(f"DELETE FROM {table}")
            self._set(settings)
        self.commit()

    def reload(self, history: History) -> None:
        """Fill an empty history with all that has been written."""
        with self.settled():
            LiveRows(self.db, self.path).restore(history, self.items)

    def write(
        self,
        settings: Settings,
        history: History,
        batch: Batch,
        answers: Assignments,
        roles: pages.Roles,
        cursor: Cursor | None,
        chunk: Chunk,
    ) -> None:
        """Add the block that `history` has just decided to the open transaction."""

        def pack() -> tuple[tuple[bytes, NDArray[np.int64]], list[Segment]]:
            return history.reasons(), segments(history)

        # The engine's part holds no GIL, so a second thread does it while this one writes JSON.
        helped = batch.size > pages.PAGE and history.threads > 1
        packed = self._helper.submit(pack).result if helped else cache(pack)
        places = np.zeros(batch.size, pages.PLACE)
        places["cluster"] = np.where(answers.repeat, -1, answers.cluster)
        places["position"], places["probability"] = answers.position, answers.probability
        places["time"], places["stream"] = (
            batch.numbers[:, 0],
            [history.streams.get(canonical(key), 0) for key in batch.keys or [0]],
        )
        columns = roles.columns(chunk, batch)
        made = list(pages.paginate(answers, places, columns, lambda: packed()[0], bool(cursor)))
        with self.transaction():
            span = self._add_pages(made, cursor, chunk, answers)
            freed = self._live.write(history, packed()[1], span)
            self.items += int((places["cluster"] >= 0).sum())
            if self.items:
                self._set(settings)
            if self._prune:
                # A killed run's answers must still be there to replay, unless they can be redone.
                self._delete(
                    freed, "(cursor IS NULL OR (SELECT alone FROM cursors WHERE id = cursor))"
                )

    def write_refused(self, answers: Assignments, cursor: Cursor, chunk: Chunk) -> None:
        """Add a file's records that came before the first good one."""
        places = np.full(len(chunk), -1, pages.PLACE)
        places["time"] = np.nan
        none = b"", np.zeros(0, np.int64)
        with self.transaction():
            made = pages.paginate(answers, places, [None] * len(pages.ROLES), lambda: none, True)
            self._add_pages(list(made), cursor, chunk, answers)

    def _mark(self, marks: Marks) -> None:
        """Add a source's facts to the open transaction."""
        facts = [(source, *fact) for source, some in marks.items() for fact in some.items()]
        with self.transaction():
            self.db.executemany(
                "DELETE FROM marks WHERE source = ? AND name = ?",
                [fact[:2] for fact in facts if fact[2] is None],
            )
            self.db.executemany(
                "INSERT OR REPLACE INTO marks VALUES (?, ?, ?, ?)",
                [
                    sealed(*fact[:2], pages.encode(fact[2]).decode())
                    for fact in facts
                    if fact[2] is not None
                ],
            )

    def marks(self, source: str) -> dict[str, Any]:
        with self.settled():
            rows = self.db.execute("SELECT * FROM marks WHERE source = ?", (source,))
            return {
                name: msgspec.json.decode(value) for _, name, value in unsealed(self.path, rows)
            }

    def commit(self, marks: Marks | None = None) -> None:
        """End the open transaction."""
        if marks:
            self._mark(marks)
        with self.settled():
            self.db.commit()

    def commit_behind(self) -> None:
        """Start to commit: the disk works on while the caller does."""
        self.settle()
        if self.path == MEMORY:
            self.commit()
        else:
            self._commit = self._helper.submit(self.db.commit)

    def settle(self) -> None:
        """Wait for a commit that was left running."""
        with reporting(self.path):
            if self._commit is not None:
                self._commit.result()
                self._commit = None

    def check_cursors(self) -> None:
        """A cursor that its index has lost would let a file be counted again."""
        if not self._cursors_checked:
            if self.db.execute("PRAGMA integrity_check(cursors)").fetchall() != [("ok",)]:
                raise database.damaged(self.path, "an index is wrong")
            self._cursors_checked = True

    def close(self, finished: bool) -> None:
        """A finished run also prunes the answers that were kept for a replay, and older runs'."""
        try:
            if self._prune and finished:
                edges = [0, *(page for span in sorted(self._live.held) for page in span), 1 << 62]
                with self.transaction():
                    gaps = zip(edges[::2], edges[1::2], strict=True)
                    self._delete([(low + 1, high - 1) for low, high in gaps if high - low > 1], "1")
                self.commit()
        finally:
            self._release()

    @contextmanager
    def settled(self) -> Iterator[None]:
        """For reading `db`, which no other thread is then using."""
        self.settle()
        with reporting(self.path):
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Add to the open transaction, or open one. Only `commit` ends it."""
        with self.settled():
            if not self.db.in_transaction:
                self.db.execute("BEGIN IMMEDIATE")
            before = self.items, self._pages, self._pruned
            try:
                yield
                if (totals := (self.items, self._pages, self._pruned)) != before:
                    self.db.execute(
                        "UPDATE totals SET (items, pages, pruned, crc) = (?, ?, ?, ?)",
                        sealed(*totals),
                    )
            except BaseException:
                self.db.rollback()
                raise

    def _set(self, settings: Settings) -> None:
        if settings != self.settings:
            text = settings.to_json()
            self.db.execute("DELETE FROM settings")
            self.db.execute("INSERT INTO settings VALUES (?, ?)", (text.decode(), checksum(text)))
            self.settings = settings

    def _add_pages(
        self, made: list[pages.Page], cursor: Cursor | None, chunk: Chunk, answers: Assignments
    ) -> Span:
        first, self._pages = self._pages + 1, self._pages + len(made)
        record = 0
        if cursor is not None:
            record = cursor.seen.records
            cursor.alone &= not self.items or first == cursor.last_page + 1
            cursor.advance(chunk, answers.errors)
            cursor.first_page = first if cursor.id is None else cursor.first_page
            cursor.last_page = self._pages
            cursor.save(self.db)
        self.db.executemany(
            "INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS TEXT))",
            [
                (first + at, cursor and cursor.id, cursor and record + at * pages.PAGE, *page)
                for at, page in enumerate(made)
            ],
        )
        return first, self._pages

    def _delete(self, spans: list[Span], condition: str) -> None:
        query = f"DELETE FROM pages WHERE id BETWEEN ? AND ? AND {condition}"
        if spans:
            self._pruned += self.db.executemany(query, spans).rowcount
