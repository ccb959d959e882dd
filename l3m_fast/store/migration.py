"""Turn a state of format 1 into one of format 2, in a single transaction.

Nothing is scored or embedded again. A kill at any moment leaves one format or the other, whole.
"""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import msgspec
import numpy as np

from l3m_fast.history.history import History
from l3m_fast.history.reasons import reason_links, split_reasons
from l3m_fast.model import Model
from l3m_fast.results import canonical
from l3m_fast.store import database, live_segments, pages
from l3m_fast.store.database import Stream, Totals, checksum, damaged, sealed, unsealed, verify
from l3m_fast.store.lookup import Lookup
from l3m_fast.store.pages import ERROR, ITEM, PLACE, REPEAT, Page, Row
from l3m_fast.store.schema import create_tables
from l3m_fast.store.stored_rows import batch_of, live_rows

_TABLES = ("settings", "totals", "streams", "live", "pages", "cursors", "marks")
_COLUMNS = (
    *("id", "cluster", "new", "link", "probability", "key", "repeat", "position", "error"),
    *("time", "title", "text", "author", "source", "url"),
)
_PLACE = np.dtype(
    [
        ("stream", "<i4"),
        ("probability", "<f4"),
        ("position", "<i8"),
        ("cluster", "<i8"),
        ("time", "<f8"),
    ]
)


def migrate(db: sqlite3.Connection, path: str) -> None:
    """Migrate the file if it is of format 1. The caller holds the writer's lock."""
    with db:
        db.execute("BEGIN IMMEDIATE")
        if database.format_of(db, path) != 1:
            return
        settings = database.stored_settings(db, path)
        database.run_script(db, "DROP VIEW items;\nDROP INDEX cursors_by_head;")
        for table in _TABLES:
            db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
        create_tables(db)
        database.save_settings(db, 1, settings)
        for table in ("cursors", "marks"):
            db.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")
        totals = _old_totals(db, path)
        if totals.items:
            model = settings.adjusted(settings.find_model("news"))
            history = History(model, settings.window_of(model), 1, settings.seed or 0)
            history.keep_for_state()
            stored = _copy_pages(db, path, history, model)
            _copy_streams(db, path, history, totals.items)
            totals = totals._replace(pruned=totals.items - stored)
            totals = Lookup(lambda: nullcontext(db), db, path, totals).write(totals)
        database.save_totals(db, totals)
        for table in _TABLES:
            db.execute(f"DROP TABLE old_{table}")
    database.vacuum(db, path)  # format 1 left the text of pruned items in its free space


def _old_totals(db: sqlite3.Connection, path: str) -> Totals:
    for items, page_count, _ in unsealed(path, db.execute("SELECT * FROM old_totals")):
        return Totals(items, page_count, unclean=1)
    raise damaged(path, "it has no totals")


def _copy_pages(db: sqlite3.Connection, path: str, history: History, model: Model) -> int:
    """Returns how many items they hold."""
    signals, stored = sum(signal.link for signal in model.signals), 0
    for id, cursor, record, crc, places_crc, places, reasons, answers in db.execute(
        "SELECT id, cursor, record, crc, places_crc, places, reasons, CAST(answers AS BLOB) "
        "FROM old_pages ORDER BY id"
    ):
        verify(path, crc, answers, reasons)
        verify(path, places_crc, places)
        old, new = np.frombuffer(places, _PLACE), np.zeros(len(places) // _PLACE.itemsize, PLACE)
        for name in _PLACE.names or ():
            new[name] = old[name]
        columns: dict[str, Any] = dict(
            zip(_COLUMNS, zip(*msgspec.json.decode(answers), strict=True), strict=True)
        )
        columns["stream"] = old["stream"].tolist()
        entered = old["cluster"] >= 0
        new["row"], new["cluster"] = np.arange(len(new)), columns["cluster"]
        new["kind"] = np.where(entered, ITEM, np.where(columns["repeat"], REPEAT, ERROR))
        for name in ("time", *pages.ROLES):  # only an item's own row keeps its fields
            pairs = zip(columns[name], entered, strict=True)
            columns[name] = [value if is_item else None for value, is_item in pairs]
        batch = batch_of(history.inputs.wants, columns, len(new))
        new["name"], identities = history.fingerprints(batch)
        # An item without text is known by its vector, which the pages do not have.
        texts = [
            columns[name] for name in ("title", "text") if name in history.inputs.wants.strings
        ]
        known = [any(column[row] for column in texts) for row in range(len(new))]
        new["identity"] = np.where(known, identities, 0)
        sizes = np.fromiter(map(len, split_reasons(reasons, signals)), np.int64)
        links = reason_links(reasons, sizes.cumsum())
        pages.note_reasons(new, sizes, links, np.array(columns["new"]))
        pages.save(db, [Page(id, 1, cursor, record, new, reasons, pages.encode_rows(columns)[0])])
        stored += len(sizes)
    return stored


def _copy_streams(db: sqlite3.Connection, path: str, history: History, items: int) -> None:
    segments: dict[int, list[int]] = defaultdict(list)
    for id, stream in db.execute("SELECT id, stream FROM old_live ORDER BY id").fetchall():
        segments[stream].append(id)
    streams, keys = [], set()
    for id, spelled in unsealed(path, db.execute("SELECT * FROM old_streams ORDER BY id")):
        key = canonical(msgspec.json.decode(spelled))
        while key in keys:  # format 1 told 7 from "7": the later of the two keeps its quotes
            key = f'"{key}"'
        if id in segments:
            keys.add(key)
            _load(db, path, history, key, segments[id])
            streams.append(live_segments.advanced(Stream(id, key), history.span(key)))
            history.evict(key)
    if sum(stream.stop for stream in streams) != items:
        raise damaged(path, "some rows are missing")
    rows = live_rows(db, path, streams)
    for stream in streams:
        _load(db, path, history, stream.key, segments[stream.id])
        columns = dict(zip(Row._fields, zip(*rows.pop(stream.id), strict=True), strict=True))
        batch = batch_of(history.inputs.wants, columns, stream.stop - stream.kept)
        history.refingerprint(stream.key, batch)
        live_segments.save_whole(db, history, stream)
        history.evict(stream.key)


def _load(
    db: sqlite3.Connection, path: str, history: History, key: str | None, ids: list[int]
) -> None:
    def segments() -> Iterator[bytes]:
        for id in ids:
            query = (
                "SELECT stream, stop, first_page, last_page, crc, rows FROM old_live WHERE id = ?"
            )
            *head, crc, rows = db.execute(query, (id,)).fetchone()
            if crc != sealed(checksum(rows), *head)[-1]:
                raise ValueError("a checksum is wrong")
            yield rows

    try:
        history.load(key, segments(), lambda _, clusters: clusters, legacy=True)
    except (ValueError, TypeError) as error:
        raise damaged(path, error) from None
