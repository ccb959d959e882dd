"""Open a state file safely, and turn SQLite's failures into messages."""

import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec

from l3m_fast.model.settings import Settings
from l3m_fast.results import Id

FORMAT = 1
"""Covers the schema, the packed rows and reasons, the tokeniser and the hashes."""

MEMORY = ":memory:"
_APPLICATION = int.from_bytes(b"L3MF")
_PATIENCE = 30.0
"""Seconds to wait for a lock that another connection holds for a moment."""
_pack = msgspec.msgpack.Encoder().encode


class StateError(ValueError):
    """A state file cannot be read or written."""


def damaged(path: str, why: object) -> StateError:
    return StateError(f"{path}: the state file is damaged ({why}); restore it from a backup")


def checksum(*parts: bytes | memoryview) -> int:
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def verify(path: str, crc: int, *parts: bytes) -> None:
    """SQLite notices broken structure, but not changed content."""
    if not all(isinstance(part, bytes) for part in parts) or checksum(*parts) != crc:
        raise damaged(path, "a checksum is wrong")


def sealed(*row: Any) -> tuple[Any, ...]:
    """A small row, with its checksum as a last column."""
    return *row, zlib.crc32(_pack(row))


def unsealed(path: str, rows: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    for row in list(rows):  # a query left half read would hold the file open
        if sealed(*row[:-1]) != row:
            raise damaged(path, "a checksum is wrong")
        yield row[:-1]


@contextmanager
def reporting(path: str) -> Iterator[None]:
    """Raise StateError in place of SQLite's errors."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_NOTADB:
                raise _foreign(path) from None
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_ERROR:
                raise damaged(path, error) from None
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                raise StateError(
                    f"{path}: {error}. All that was answered is stored; "
                    "make room on the disk, and run again"
                ) from None
            case 0 if isinstance(error, sqlite3.OperationalError):  # Python's own: not UTF-8
                raise damaged(path, "some text is unreadable") from None
        raise StateError(f"{path}: {error}") from None


def _foreign(path: str) -> StateError:
    return StateError(f"{path}: this is not a state file of l3m-fast")


def connect(path: str, create: bool) -> sqlite3.Connection:
    """A connection for any thread, which starts no transaction by itself."""
    if not create and not os.path.exists(path):
        raise StateError(f"{path}: there is no such state file")
    uri = f"{Path(path).absolute().as_uri()}?mode={'rwc' if create else 'rw'}"
    return sqlite3.connect(
        MEMORY if path == MEMORY else uri,
        _PATIENCE,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )


def is_blank(db: sqlite3.Connection, path: str) -> bool:
    """Whether the file is yet to be made a state. Raises if it is something else."""
    application, version, tables = db.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version, "
        "(SELECT count(*) FROM sqlite_master)"
    ).fetchone()
    # SQLite takes a file of one byte for an empty one.
    if not (application or version or tables) and (path == MEMORY or os.path.getsize(path) != 1):
        return True
    if application != _APPLICATION:
        raise _foreign(path)
    if version != FORMAT:
        raise StateError(
            f"{path}: state format {version} needs a newer l3m-fast; this one reads {FORMAT}"
        )
    return False


def stored_settings(db: sqlite3.Connection, path: str) -> Settings:
    row = db.execute("SELECT crc, CAST(json AS BLOB) FROM settings").fetchone()
    if row is None:
        raise damaged(path, "it has no settings")
    verify(path, *row)
    return Settings.from_json(row[1])


def stored_totals(db: sqlite3.Connection, path: str) -> tuple[int, int, int]:
    """The items and the pages ever written, and the pages pruned."""
    for row in unsealed(path, db.execute("SELECT * FROM totals")):
        return row
    raise damaged(path, "it has no totals")


def stored_keys(db: sqlite3.Connection, path: str, keys: dict[Id | None, int]) -> None:
    """Add the streams that are not yet in `keys`."""
    rows = db.execute("SELECT * FROM streams WHERE id >= ? ORDER BY id", (len(keys),))
    for number, key in unsealed(path, rows):
        keys[msgspec.json.decode(key)] = number


def begin_schema(db: sqlite3.Connection) -> None:
    """Create the tables, in a transaction that the caller ends."""
    db.executescript(
        "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE;"
        f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};"
        f"{Path(__file__).with_name('schema.sql').read_text('utf-8')}"
        f"INSERT INTO totals VALUES {sealed(0, 0, 0)};"
    )


class WriterLock:
    """Held for a writer's life, and dropped by the system if it is killed.

    It is SQLite's own lock, on an empty file beside the state: the state's is given up at each
    commit, and opening the state in any other way would drop this process's locks on it.
    """

    def __init__(self, path: str) -> None:
        self._path = os.path.realpath(path) + "-lock"
        self._db = sqlite3.connect(self._path, 0, isolation_level=None, check_same_thread=False)
        try:
            self._db.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            self._db.close()
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise StateError(
                f"{path}: another clusterer is writing this state; there can be only one"
            ) from None

    def release(self) -> None:
        with suppress(OSError):
            os.unlink(self._path)
        self._db.close()
