"""Read items: by number from the copies in the table `bodies`, or by position from their pages."""

import sqlite3
from collections.abc import Iterable
from zlib import crc32

import msgspec

from l3m_fast.store import pages
from l3m_fast.store.changes import stories_of
from l3m_fast.store.database import damaged
from l3m_fast.store.pages import ITEM, PAGE, Row
from l3m_fast.store.query.answers import Item

MEMBERS = "FROM entries WHERE story = ? AND stream = ?"

_decode = msgspec.json.Decoder().decode
_SHARED = Item._fields.index("story")
"""So many fields of an `Item` are the first of a `Row`."""


def decode_row(json: str | bytes) -> Row:
    return Row(*_decode(json))


def _item(row: Row, story: int) -> Item:
    return Item._make((*row[:_SHARED], story, row.score, bool(row.edit)))


def load_items(db: sqlite3.Connection, path: str, numbers: Iterable[int]) -> list[Item]:
    """The items with these numbers, in the same order."""
    found = db.execute(
        "SELECT story, crc, CAST(bodies.json AS BLOB) FROM json_each(?) "
        "CROSS JOIN entries ON entries.number = value CROSS JOIN bodies USING (number)",
        (str(list(numbers)),),
    ).fetchall()
    if any(crc32(json) != crc for _, crc, json in found):
        raise damaged(path, "a checksum is wrong")
    return [_item(decode_row(json), story) for story, _, json in found]


def item_at(db: sqlite3.Connection, path: str, stream: int, position: int | None) -> Item | None:
    """The item at a position, even if an edit has replaced it. None if it was erased."""
    if position is None:
        return None
    nearest = "SELECT number FROM entries WHERE stream = ?1 AND position {} ?2 ORDER BY position {}"
    [(before, after)] = db.execute(
        f"SELECT ({nearest.format('<=', 'DESC')}), ({nearest.format('>=', 'ASC')})",
        (stream, position),
    )
    if before == after is not None:
        return load_items(db, path, [before])[0]
    replaced = "SELECT 1 FROM amended WHERE stream = ? AND position = ?"
    if db.execute(replaced, (stream, position)).fetchall():
        between = (before or 0) // PAGE, (after or 1 << 62) // PAGE
        for places in pages.scan(db, path, "id BETWEEN ? AND ?", *between):
            at = (places["position"] == position) & (places["stream"] == stream)
            at &= places["kind"] == ITEM
            for row in pages.rows_at(db, path, places[at]):
                story = stories_of(db, stream, places["position"][at], places["cluster"][at])
                return _item(row, int(story[0]))
    return None
