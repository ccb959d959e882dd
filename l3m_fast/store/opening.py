"""Open a state file for reading, whatever its format."""

import sqlite3
from contextlib import ExitStack, closing, suppress

from l3m_fast.store import database
from l3m_fast.store.database import FORMAT, StateError, reporting
from l3m_fast.store.lock import WriterLock
from l3m_fast.store.migration import migrate


def open_for_reading(path: str) -> sqlite3.Connection:
    """A connection to a state in the current format.

    An older file is migrated. If it is being written, or cannot be, a temporary copy is instead.
    """
    with ExitStack() as stack, reporting(path):
        db = stack.enter_context(closing(database.connect(path, create=False)))
        if not (version := database.format_of(db, path)):
            raise StateError(f"{path}: the state file is empty")
        if version < FORMAT and not _migrated_in_place(db, path):
            copy = stack.enter_context(closing(database.connect_to("")))
            db.backup(copy)
            db.close()
            migrate(db := copy, path)
        stack.pop_all()
        return db


def _migrated_in_place(db: sqlite3.Connection, path: str) -> bool:
    with suppress(StateError, sqlite3.OperationalError), ExitStack() as stack:
        stack.callback(WriterLock(path).release)
        migrate(db, path)
    return database.format_of(db, path) == FORMAT
