"""The lock that lets a state file have only one writer."""

import os
import sqlite3
from contextlib import suppress

from l3m_fast.store.database import StateError


class WriterLock:
    """Held for a writer's life. The system drops it if the writer is killed.

    It is SQLite's own lock, taken on an empty file beside the state. The state file itself cannot
    carry it: SQLite unlocks that at each commit, and opening it in any other way would drop this
    process's locks on it.
    """

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path) + "-lock"
        self.db = self._take(path)
        # A writer that has just ended may have deleted the file after it was opened here. A lock
        # on that file would keep nobody out.
        while not os.path.exists(self._path):
            self.db.close()
            self.db = self._take(path)

    def _take(self, state: str) -> sqlite3.Connection:
        db = sqlite3.connect(self._path, 0, isolation_level=None, check_same_thread=False)
        try:
            db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            db.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StateError(
                f"{state}: another clusterer is writing this state; there can be only one"
            ) from None
        return db

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self.db.close()
