"""Connect to a state file, check its rows, and turn SQLite's failures into messages."""

import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from l3m_fast.model.settings import Settings
from l3m_fast.records import Id
from l3m_fast.records.values import encodable
from l3m_fast.results import canonical

FORMAT = 2
"""The version of the schema, of the packed rows and reasons, and of the hashes in them."""

MEMORY = ":memory:"
APPLICATION = int.from_bytes(b"L3MF")
PATIENCE = 30
"""Seconds to wait for a lock that another connection holds."""

LISTED = "(SELECT value FROM json_each(?))"
"""Follows IN, for a parameter that `to_json` made of a list."""

Settled = Callable[[], AbstractContextManager[sqlite3.Connection]]
"""Gives the writer's connection, once it has finished any commit."""

_pack = msgspec.msgpack.Encoder().encode


class StateError(ValueError):
    """A state file cannot be read or written."""


class Totals(NamedTuple):
    """The one row of the table `totals`."""

    items: int = 0
    pages: int = 0
    pruned: int = 0
    indexed: int = 0
    unclean: int = 0


class Stream(NamedTuple):
    """A row of the table `streams`."""

    id: int
    key: str | None
    kept: int = 0
    stop: int = 0
    born: int = 0
    clock: float | None = None


def damaged(path: str, why: object) -> StateError:
    return StateError(f"{path}: the state file is damaged ({why}); restore it from a backup")


def to_json(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def checksum(*parts: bytes | memoryview) -> int:
    crc = 0
    for part in parts:
        crc = zlib.crc32(part, crc)
    return crc


def verify(path: str, crc: int, *parts: bytes) -> None:
    """Raise unless `parts` have this checksum. SQLite itself notices only broken structure."""
    if not all(isinstance(part, bytes) for part in parts) or checksum(*parts) != crc:
        raise damaged(path, "a checksum is wrong")


def sealed(*row: Any) -> tuple[Any, ...]:
    """A small row, with its checksum added as the last column."""
    return *row, zlib.crc32(_pack(row))


def unsealed(path: str, rows: Iterable[Any]) -> Iterator[tuple[Any, ...]]:
    """Check rows that `sealed` made, and give them without their checksums."""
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
        match error_code(error):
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


def error_code(error: sqlite3.Error) -> int:
    """SQLite's primary result code, or 0 for an error of Python's own."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _foreign(path: str) -> StateError:
    return StateError(f"{path}: this is not a state file of l3m-fast")


def connect(path: str, create: bool) -> sqlite3.Connection:
    """A connection that any thread may use, and that starts no transaction by itself."""
    if not create and not os.path.exists(path):
        raise StateError(f"{path}: there is no such state file")
    if path == MEMORY:
        return connect_to(path)
    uri = Path(path).absolute().as_uri()
    try:
        return connect_to(f"{uri}?mode={'rwc' if create else 'rw'}")
    except sqlite3.OperationalError as error:
        # Even a reader must create the files of the write-ahead log, which a read-only folder
        # forbids. If they are not there, then no writer is, and the file alone is the state.
        read_only = error_code(error) in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
        if create or not read_only or os.path.exists(f"{os.path.realpath(path)}-wal"):
            raise
        return connect_to(f"{uri}?immutable=1")


def connect_to(uri: str) -> sqlite3.Connection:
    """Commits reach the disk itself, also on macOS, and what is deleted is overwritten."""
    db = sqlite3.connect(uri, PATIENCE, isolation_level=None, check_same_thread=False, uri=True)
    try:
        db.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
        )
    except sqlite3.Error:
        db.close()
        raise
    return db


def format_of(db: sqlite3.Connection, path: str) -> int:
    """The file's format, or 0 if it is empty. Raises if it is no state that can be read."""
    application, version, tables = db.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version, "
        "(SELECT count(*) FROM sqlite_master)"
    ).fetchone()
    # SQLite takes a file of one byte for an empty one.
    if not (application or version or tables) and (path == MEMORY or os.path.getsize(path) != 1):
        return 0
    if application != APPLICATION or version < 1:
        raise _foreign(path)
    if version > FORMAT:
        raise StateError(
            f"{path}: state format {version} needs a newer l3m-fast; "
            f"this one reads formats 1 to {FORMAT}"
        )
    return int(version)


def run_script(db: sqlite3.Connection, script: str) -> None:
    """Run several statements inside the open transaction, which `executescript` would commit."""
    statement = ""
    for line in script.splitlines(keepends=True):
        if sqlite3.complete_statement(statement := statement + line):
            db.execute(statement)
            statement = ""


def stored_settings(db: sqlite3.Connection, path: str, id: int | None = None) -> Settings:
    """One version of the settings; by default the one in force."""
    row = db.execute(
        "SELECT crc, CAST(json AS BLOB) FROM settings "
        "WHERE rowid = coalesce(?, (SELECT max(rowid) FROM settings))",
        (id,),
    ).fetchone()
    if row is None:
        raise damaged(path, "it has no settings")
    verify(path, *row)
    return Settings.from_json(row[1])


def save_settings(db: sqlite3.Connection, id: int, settings: Settings) -> None:
    text = settings.to_json()
    db.execute("REPLACE INTO settings VALUES (?, ?, ?)", (id, text.decode(), checksum(text)))


def stored_totals(db: sqlite3.Connection, path: str) -> Totals:
    for row in unsealed(path, db.execute("SELECT * FROM totals")):
        return Totals(*row)
    raise damaged(path, "it has no totals")


def save_totals(db: sqlite3.Connection, totals: Totals) -> None:
    names = ", ".join(Totals._fields)
    db.execute(f"UPDATE totals SET ({names}, crc) = (?, ?, ?, ?, ?, ?)", sealed(*totals))


def stored_streams(
    db: sqlite3.Connection, path: str, where: str = "1", *parameters: Any
) -> list[Stream]:
    rows = db.execute(f"SELECT * FROM streams WHERE {where}", parameters)
    return [Stream(*row) for row in unsealed(path, rows)]


def stream_of(db: sqlite3.Connection, path: str, key: Id | None) -> Stream | None:
    """A key's stream, or None if no stored item has the key."""
    spelled = canonical(key)
    found = stored_streams(db, path, "key IS ?", spelled and encodable(spelled))
    return found[0] if found else None


def vacuum(db: sqlite3.Connection, path: str) -> None:
    """Rebuild the file if pages were deleted from it, since they may have left text behind.

    SQLite overwrites a deleted row. But as it closes the gaps it moves other rows, and now and then
    it leaves a copy of one in unused space. Of 70,000 short rows deleted at random, 51 survived so.
    """
    if (totals := stored_totals(db, path)).unclean:
        db.execute("VACUUM")
        save_totals(db, totals._replace(unclean=0))
