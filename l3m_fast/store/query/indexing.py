"""Derive the indexed tables of derived.sql from a state's pages and changes.

The writer only appends to those two logs, since indexing each item would halve its speed.
The table `progress` says how far the derived tables have followed. An item is always filed under
the story that it is in now, so following a merge or a move only has to refile older entries.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path
from string import Template
from typing import Any, cast
from zlib import crc32

from l3m_fast.store import pages
from l3m_fast.store.changes import AUTO, EDIT, FORGET, MERGE, MOVE, SETTINGS, Change, stored_changes
from l3m_fast.store.database import LISTED, run_script, stored_totals
from l3m_fast.store.pages import FORGOTTEN, ITEM, PAGE, Row
from l3m_fast.store.query.full_text import FullText

_CURSOR_BITS = 24
"""A cursor is a page's id, and then a row of it, or a count of the changes that came after it."""
_ERA = 12_000
"""Entries after which the next step starts a new era."""
_BYTES = 8_000_000
"""A step reads about this many bytes of pages at most, which bounds its memory."""
_THESE = f"number IN {LISTED}"
# An item that was replaced or forgotten has a null story, and so is left out. Any other form of
# this statement makes SQLite journal the pages of each row, which takes four times as long.
_ENTER = """
    INSERT OR IGNORE INTO entries VALUES (?1, ?2, (
        SELECT coalesce(aliases.story, iif(position IS NULL, ?4, amended.story))
        FROM (SELECT 1) LEFT JOIN amended ON amended.stream = ?2 AND position = ?3
        LEFT JOIN aliases
            ON aliases.stream = ?2 AND aliases.cluster = iif(position IS NULL, ?4, amended.story)
    ), ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, (SELECT max(start) FROM eras), 1,
    zeroblob(4))"""


def create(db: sqlite3.Connection, schema: str = "main") -> None:
    """Make the derived tables, empty, inside the caller's transaction."""
    names = {name: f"json_extract(json, '$[{at}]')" for at, name in enumerate(Row._fields)}
    for file in ["derived.sql", "items.sql"] if schema == "main" else ["derived.sql"]:
        script = Template(Path(__file__).with_name(file).read_text("utf-8"))
        run_script(db, script.safe_substitute(names, schema=schema))


def pages_changed(db: sqlite3.Connection, path: str, page_ids: Iterable[int]) -> None:
    """The writer has just rewritten or deleted these pages: keep nothing that they have lost."""
    [(covered,)] = db.execute("SELECT page FROM progress")
    if indexed := [page for page in page_ids if page <= covered]:
        Indexer(db, path).reread(indexed)


def rebuild_id_index(db: sqlite3.Connection) -> None:
    """Write the whole index of ids afresh, to be sure that it keeps no copy of an erased one.

    `Indexer._relist` is far quicker, but it cannot empty the pages that several eras share.
    """
    # SQLite sorts runs that are as long as its cache. Short ones, sorted on other threads while
    # this one reads on, take half the time.
    [(usual,)] = db.execute("PRAGMA cache_size")
    run_script(db, "PRAGMA cache_size = -4096;\nPRAGMA threads = 2;")
    try:
        db.execute("REINDEX entries_by_id")
    finally:
        run_script(db, f"PRAGMA cache_size = {usual};\nPRAGMA threads = 0;")


def erase_sources(db: sqlite3.Connection, sources: Iterable[str | None]) -> None:
    """If a source has lost its last item, write `outlets` afresh, to leave no copy of its name."""
    query = "SELECT 1 FROM outlets WHERE source = ? LIMIT 1"
    if not all(db.execute(query, (source,)).fetchall() for source in sources if source):
        db.execute("DELETE FROM outlets")
        db.execute(
            "INSERT INTO outlets SELECT stream, story, source, count(*) FROM entries "
            "WHERE source IS NOT NULL GROUP BY stream, story, source"
        )


def first_page_for(db: sqlite3.Connection, stream: int, position: int) -> int:
    """The page of the item at a position if it has an entry, and else the first that has none."""
    query = (
        f"SELECT coalesce((SELECT number / {PAGE} FROM entries WHERE stream = ? AND position = ?), "
        "page + 1) FROM progress"
    )
    return int(db.execute(query, (stream, position)).fetchall()[0][0])


def sql_value(id: Any) -> Any:
    """An id or key as SQLite can hold it: a number of over 64 bits becomes text."""
    return str(id) if type(id) is int and not -(1 << 63) <= id < 1 << 63 else id


class Indexer:
    """Changes the derived tables. The caller holds a transaction for each change."""

    def __init__(self, db: sqlite3.Connection, path: str, schema: str = "main") -> None:
        self._db, self._path, self.words = db, path, FullText(db, schema)

    def log_end(self) -> tuple[int, int]:
        """The last page and the last change that have been written."""
        ends = "(SELECT max(id) FROM pages), (SELECT max(id) FROM changes)"
        [(page, change)] = self._db.execute(f"SELECT {ends}")
        return page or 0, change or 0

    def covers(self, page: int, change: int) -> bool:
        query = "SELECT page >= ? AND change >= ? FROM progress"
        return bool(self._db.execute(query, (page, change)).fetchall()[0][0])

    def step(self, items: int) -> None:
        """Follow the log for about that many more items, with the changes among them."""
        [(page, change)] = self._db.execute("SELECT page, change FROM progress")
        read: list[pages.Page] = []
        size, before = 0, 1 << 62
        for (id,) in self._db.execute(
            "SELECT id FROM pages WHERE id > ? ORDER BY id LIMIT ?", (page, items + 1)
        ).fetchall():
            if items <= 0 or size > _BYTES:
                before = id
                break
            read.append(pages.load(self._db, self._path, page := id))
            items, size = items - len(read[-1].places), size + len(read[-1].answers)
        later = "SELECT id FROM changes WHERE id > ?1 AND page >= ?2 ORDER BY id"
        among = f"id > ?1 AND id < coalesce(({later}), 1 << 62) ORDER BY id"
        for next_change in stored_changes(self._db, self._path, among, change, before):
            self._follow(next_change)
            change = next_change.id
        self._enter(read)
        self._db.execute("UPDATE progress SET page = ?, change = ?", (page, change))

    def _follow(self, change: Change) -> None:
        """Apply one change to the entries so far, and give its stories new cursors."""
        page, kind, stream, position, story, other = cast(tuple[Any, ...], change[:6])
        if kind == SETTINGS:
            return
        touched = [story, other] if kind == MOVE else [story]
        if kind in (AUTO, MERGE):
            numbers = self._numbers("story = ? AND stream = ?", other, stream)
        else:
            numbers = self._numbers("stream = ? AND position = ?", stream, position)
        if numbers:
            self.words.remove(numbers)
            if kind in (EDIT, FORGET):
                touched += [id for _, id in self._delete(numbers) if id != story]
            else:
                self._refile(numbers, stream, self._story_now(stream, story))
        if kind in (AUTO, MERGE):
            self._db.execute("DELETE FROM stories WHERE stream = ? AND id = ?", (stream, other))
        self._touch(page, [(stream, self._story_now(stream, id)) for id in touched])

    def _refile(self, numbers: list[int], stream: int, story: int) -> None:
        left = self._uncount(numbers)
        refile = f"UPDATE entries SET story = ?, slack = NULL WHERE {_THESE}"
        self._db.execute(refile, (story, str(numbers)))
        self._find_ends(left)
        self._count(_THESE, str(numbers))
        self.words.add(numbers)

    def _delete(self, numbers: list[int]) -> list[tuple[int, int]]:
        """Take out entries. Returns the stream and id of each story that lost some."""
        left = self._uncount(numbers)
        for statement in "DELETE FROM entries", "UPDATE bodies SET crc = 0, json = ''":
            self._db.execute(f"{statement} WHERE {_THESE}", (str(numbers),))
        self._find_ends(left)
        return left

    def _touch(self, page: int, stories: list[tuple[int, int]]) -> None:
        """Give stories new cursors, which lie between those of `page` and of the next page."""
        [(cursor,)] = self._db.execute("SELECT cursor FROM progress")
        cursor = max(cursor, page << _CURSOR_BITS | PAGE)
        self._db.executemany(
            "INSERT INTO stories (stream, id, cursor) VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET cursor = max(cursor, excluded.cursor)",
            [(*story, cursor + 1 + at) for at, story in enumerate(stories)],
        )
        self._db.execute("UPDATE progress SET cursor = ?", (cursor + len(stories),))

    def _enter(self, read: list[pages.Page]) -> None:
        """Add the items of new pages."""
        if not read:
            return
        self._db.execute(
            "INSERT INTO eras SELECT ? WHERE NOT EXISTS (SELECT 1 FROM eras) OR EXISTS ("
            "SELECT 1 FROM entries WHERE listed AND era = (SELECT max(start) FROM eras) "
            f"LIMIT 1 OFFSET {_ERA})",
            (read[0].id * PAGE,),
        )
        moments: dict[int, float] = {}
        latest: dict[int, int] = {}
        for page in read:
            self._db.executemany(_ENTER, entries := list(self._entries(page, moments)))
            latest.update((entry[1], entry[0]) for entry in entries)
        self._db.executemany("UPDATE spellings SET last = ?2 WHERE stream = ?1", latest.items())
        kept = set(self._numbers("number >= ?", read[0].id * PAGE))
        for page in read:
            self._copy(page, kept)
        self._count("number >= ?", read[0].id * PAGE)
        end = read[-1].id << _CURSOR_BITS | PAGE
        self._db.execute("UPDATE progress SET cursor = max(cursor, ?)", (end,))

    def _entries(self, page: pages.Page, moments: dict[int, float]) -> Iterator[tuple[Any, ...]]:
        """A page's items as rows of `entries`, less the story. `moments` has each stream's last."""
        places = page.places[["kind", "row", "stream", "link", "name"]].tolist()
        for (kind, at, stream, link, name), row in zip(places, page.rows(), strict=True):
            if kind != ITEM:
                continue
            if stream not in moments:
                moments[stream] = self._open_stream(stream, row.key)
            if row.time is not None:
                moments[stream] = row.time
            certainty: float | None = row.probability
            if row.probability >= 1:
                certainty = None if row.new or row.score is None else 1 + max(row.score, 0)
            place = page.id * PAGE + at, stream, row.position, row.cluster, link, row.new
            names = row.source or None, sql_value(row.id), name != 0
            yield *place, row.time, moments[stream], certainty, *names

    def _open_stream(self, stream: int, key: Any) -> float:
        """Note how a stream's key is spelled. Returns the moment of its last entry."""
        self._db.execute(
            "INSERT OR IGNORE INTO spellings VALUES (?, ?, 0)", (stream, sql_value(key))
        )
        last = self._db.execute(
            "SELECT moment FROM entries WHERE stream = ? ORDER BY position DESC LIMIT 1", (stream,)
        ).fetchall()
        return float(last[0][0]) if last else -math.inf

    def _copy(self, page: pages.Page, numbers: set[int]) -> None:
        """Put a page's rows in `bodies`, where they have those numbers and are not there yet."""
        rows = enumerate(map(bytes, pages.split_rows(page.answers)), page.id * PAGE)
        self._db.executemany(
            "INSERT OR IGNORE INTO bodies VALUES (?, ?, CAST(? AS TEXT), zeroblob(5)) "
            "ON CONFLICT DO UPDATE SET crc = excluded.crc, json = excluded.json, slack = NULL "
            "WHERE json != excluded.json",
            [(number, crc32(json), json) for number, json in rows if number in numbers],
        )

    def _count(self, condition: str, value: Any) -> None:
        """Add some entries to their stories' figures."""
        entries = f"FROM entries NOT INDEXED WHERE {condition}"
        self._count_outlets(entries, value, 1)
        self._add_totals(entries, value, 1)
        self._db.execute(
            f"""INSERT INTO stories
                (stream, id, cursor, size, sources, first, last, earliest, latest)
            SELECT stream, story, (max(number) / {PAGE} << {_CURSOR_BITS}) + max(number) % {PAGE},
                count(*),
                (SELECT count(*) FROM outlets
                 WHERE outlets.stream = entries.stream AND outlets.story = entries.story),
                min(number), max(number), min(moment), max(moment)
            {entries} GROUP BY stream, story
            ON CONFLICT DO UPDATE SET
                cursor = max(cursor, excluded.cursor),
                size = size + excluded.size,
                sources = excluded.sources,
                first = iif(size, min(first, excluded.first), excluded.first),
                last = iif(size, max(last, excluded.last), excluded.last),
                earliest = iif(size, min(earliest, excluded.earliest), excluded.earliest),
                latest = iif(size, max(latest, excluded.latest), excluded.latest)""",
            (value,),
        )

    def _uncount(self, numbers: list[int]) -> list[tuple[int, int]]:
        """Take some entries out of their stories' counts. Returns those stories."""
        entries, value = f"FROM entries NOT INDEXED WHERE {_THESE}", str(numbers)
        lost = self._db.execute(
            f"SELECT count(*), stream, story {entries} GROUP BY stream, story", (value,)
        ).fetchall()
        stories = [(stream, story) for _, stream, story in lost]
        self._count_outlets(entries, value, -1)
        self._db.executemany(
            "DELETE FROM outlets WHERE stream = ? AND story = ? AND items = 0", stories
        )
        self._db.executemany(
            "UPDATE stories SET size = size - ?1, sources = "
            "(SELECT count(*) FROM outlets WHERE stream = ?2 AND story = ?3) "
            "WHERE stream = ?2 AND id = ?3",
            lost,
        )
        self._add_totals(entries, value, -1)
        return stories

    def _count_outlets(self, entries: str, value: Any, sign: int) -> None:
        self._db.execute(
            f"INSERT INTO outlets SELECT stream, story, source, {sign} * count(*) {entries} "
            "AND source IS NOT NULL GROUP BY stream, story, source "
            "ON CONFLICT DO UPDATE SET items = items + excluded.items",
            (value,),
        )

    def _add_totals(self, entries: str, value: Any, sign: int) -> None:
        """Count some entries, and their stories that have no other member, in or out."""
        self._db.execute(
            f"""UPDATE progress SET (items, stories) = (
                SELECT items + {sign} * total(part.size),
                    stories + {sign} * total(coalesce(others.size, 0) = 0)
                FROM (SELECT stream, story, count(*) AS size {entries} GROUP BY 1, 2) AS part
                LEFT JOIN stories AS others ON others.stream = part.stream AND id = story)""",
            (value,),
        )

    def _find_ends(self, stories: list[tuple[int, int]]) -> None:
        """Look up again the first and last members of stories that have lost some."""
        members = "FROM entries WHERE story = ?2 AND stream = ?1"
        self._db.executemany(
            f"""UPDATE stories SET
                first = (SELECT min(number) {members}), last = (SELECT max(number) {members}),
                earliest = (SELECT min(moment) {members}), latest = (SELECT max(moment) {members})
            WHERE stream = ?1 AND id = ?2 AND size > 0""",
            stories,
        )

    def reread(self, page_ids: list[int]) -> None:
        """Make the entries of these pages agree with them again."""
        gone: list[int] = []  # the numbers of entries; the other three lists hold pages
        thinned, forgotten, deleted = [], [], []
        for id in page_ids:
            numbers = set(self._numbers("number BETWEEN ?1 AND ?1 + ?2", id * PAGE, PAGE - 1))
            kept: set[int] = set()
            slots = 1
            if self._db.execute("SELECT 1 FROM pages WHERE id = ?", (id,)).fetchall():
                page = pages.load(self._db, self._path, id)
                kinds, slots = page.places["kind"], len(pages.split_rows(page.answers))
                kept = {id * PAGE + row for row in page.places["row"][kinds == ITEM].tolist()}
                self._copy(page, numbers & kept)
                forgotten += [id] * bool((kinds == FORGOTTEN).any())
            else:
                deleted.append((id,))
            gone += sorted(numbers - kept)
            # A version that an edit replaced has no entry, but its words may still be in a shard.
            if len(kept) < slots:
                thinned.append(id)
        self.words.erase(thinned)
        self._drop_leftovers()
        self._touch(0, self._delete(gone))
        self._relist(forgotten)
        self._db.executemany(  # only pruning deletes a page, and a VACUUM follows that
            f"DELETE FROM bodies WHERE number BETWEEN ?1 * {PAGE} AND ?1 * {PAGE} + {PAGE - 1}",
            deleted,
        )

    def _drop_leftovers(self) -> None:
        """Keep a pruned file flat: drop empty eras, and all but the latest emptied stories."""
        if stored_totals(self._db, self._path).pruned:
            emptied = "FROM stories INDEXED BY stories_by_size WHERE size = 0"
            self._db.execute(
                f"DELETE {emptied} AND cursor <= (SELECT cursor {emptied} "
                "ORDER BY cursor DESC LIMIT 1 OFFSET (SELECT items + 1000 FROM progress))"
            )
            self._db.execute(
                "DELETE FROM eras WHERE NOT EXISTS "
                "(SELECT 1 FROM entries WHERE listed AND era = start)"
            )

    def _relist(self, page_ids: list[int]) -> None:
        """Take the eras of these pages out of the index of ids, and put them back.

        When SQLite splits a page of an index, it can leave a copy of a key in unused space, which
        deleting the key does not reach. Emptying a page does overwrite it.
        """
        ranges = self._db.execute(
            """SELECT DISTINCT (SELECT max(start) FROM eras WHERE start <= value),
                (SELECT coalesce(min(start), 1 << 62) FROM eras WHERE start > value)
            FROM json_each(?)""",
            (str([id * PAGE for id in page_ids]),),
        ).fetchall()
        for listed in (0, 1):
            self._db.executemany(
                f"UPDATE entries SET listed = {listed} WHERE number >= ? AND number < ?", ranges
            )

    def _numbers(self, condition: str, *values: int) -> list[int]:
        query = f"SELECT number FROM entries WHERE {condition}"
        return [number for (number,) in self._db.execute(query, values)]

    def _story_now(self, stream: int, id: int) -> int:
        query = "SELECT coalesce((SELECT story FROM aliases WHERE stream = ? AND cluster = ?2), ?2)"
        return int(self._db.execute(query, (stream, id)).fetchall()[0][0])
