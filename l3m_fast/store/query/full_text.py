"""The full-text index, on FTS5: keeping it, and finding the stories that have some words.

It is cut into shards, each an FTS5 table for a run of arrivals. FTS5 keeps a deleted word until
the whole table is rewritten, so to erase an item its shard is emptied, and filled again when it is
next needed. A row's id is its story's `ref` and then the item's place in the shard. A search
therefore learns the stories without reading another table, and can ask about one story by a range.
"""

import re
import sqlite3
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from l3m_fast.store.database import LISTED
from l3m_fast.store.pages import PAGE
from l3m_fast.store.query.bodies import decode_row
from l3m_fast.store.query.words import search_tokens, searchable, without_outlet

_PLACE_BITS = 24
_PLACES = 1 << _PLACE_BITS
_LETTERS = 4_000_000
"""The text in a full shard. More means fewer tables to search, and more work after an erasure."""
_HITS = 40_000
"""Matching items that a search reads at once. For the rest it asks story by story."""
_PROBING = 0.05
"""Seconds of asking story by story, after which reading all the hits is likely to be quicker."""
_LONGEST_SEARCH = 1000
_TEXTS = """
    SELECT number, ref, json FROM entries JOIN bodies USING (number)
    JOIN stories ON stories.stream = entries.stream AND stories.id = story"""


class Shard(NamedTuple):
    """A row of the table `shards`."""

    start: int
    stop: int
    letters: int | None

    @property
    def table(self) -> str:
        return f"words_{self.start}"


class FullText:
    """Keeps the shards. The caller holds a transaction for each change."""

    def __init__(self, db: sqlite3.Connection, schema: str) -> None:
        self._db, self._schema = db, schema

    def shards(self) -> list[Shard]:
        return list(map(Shard._make, self._db.execute("SELECT * FROM shards ORDER BY start")))

    def is_whole(self) -> bool:
        """Whether every entry can be found."""
        [(whole,)] = self._db.execute(
            "SELECT count(*) = count(letters) AND coalesce(max(stop), 0) > "
            "coalesce((SELECT max(number) FROM entries), -1) FROM shards"
        )
        return bool(whole)

    def step(self, items: int) -> None:
        """Fill an emptied shard again or, if there is none, index up to that many new entries."""
        shard = next((shard for shard in self.shards() if shard.letters is None), None)
        if shard is None:
            self.extend(items)
        elif not self._fill(shard, shard.start, shard.stop):
            self._db.execute(f"DROP TABLE {shard.table}")
            self._db.execute("DELETE FROM shards WHERE start = ?", (shard.start,))

    def extend(self, items: int) -> bool:
        """Index up to that many new entries. Returns whether it could index any."""
        shard = (self.shards() or [Shard(0, 0, _LETTERS)])[-1]
        [(start,)] = self._db.execute(
            "SELECT min(number) FROM entries WHERE number >= ?", (shard.stop,)
        )
        if start is None or shard.letters is None:
            return False
        if shard.letters >= _LETTERS or start >= shard.start + _PLACES:
            shard = Shard(start, start, 0)
            self._db.execute(
                f"CREATE VIRTUAL TABLE {self._schema}.{shard.table} "
                "USING fts5(title, text, content='', columnsize=0, tokenize='ascii')"
            )
        return self._fill(shard, start, shard.start + _PLACES, items) > 0

    def _fill(self, shard: Shard, start: int, stop: int, most: int | None = None) -> int:
        """Add the entries of a range; with `most`, only as many as fit. Returns how many."""
        letters, rows, number = shard.letters or 0, [], start
        found = self._db.execute(
            f"{_TEXTS} WHERE number >= ? AND number < ? ORDER BY number", (start, stop)
        )
        for number, ref, json in found:
            rows.append(row := _document(shard, number, ref, json))
            letters += len(row[1]) + len(row[2])
            if most and (len(rows) >= most or letters >= _LETTERS):
                break
        found.close()
        # FTS5 writes out what it has gathered whenever an id is lower than the one before.
        self._insert(shard, sorted(rows))
        if letters >= _LETTERS:
            self._command(shard, "optimize")
        self._db.execute(
            "INSERT OR REPLACE INTO shards VALUES (?, ?, ?)",
            (shard.start, max(shard.stop, number + 1), letters),
        )
        return len(rows)

    def add(self, numbers: list[int]) -> None:
        """Put entries back after `remove`, under the stories that they are in now."""
        for shard, rows in self._documents(numbers):
            self._insert(shard, rows)

    def remove(self, numbers: list[int]) -> None:
        """Stop finding these entries. Their words stay in the file."""
        for shard, rows in self._documents(numbers):
            columns = f"{shard.table}, rowid, title, text"
            self._db.executemany(
                f"INSERT INTO {shard.table} ({columns}) VALUES ('delete', ?, ?, ?)", rows
            )

    def erase(self, pages: Iterable[int]) -> None:
        """Leave no word of these pages in the file."""
        shards = [shard for shard in self.shards() if shard.letters is not None]
        ranges = [(page * PAGE, (page + 1) * PAGE) for page in pages]
        for shard in shards:
            if any(start < shard.stop and shard.start < stop for start, stop in ranges):
                self._command(shard, "delete-all")
                self._db.execute("UPDATE shards SET letters = NULL WHERE start = ?", (shard.start,))

    def _insert(self, shard: Shard, rows: list[tuple[int, str, str]]) -> None:
        query = f"INSERT INTO {shard.table} (rowid, title, text) VALUES (?, ?, ?)"
        self._db.executemany(query, rows)

    def _command(self, shard: Shard, command: str) -> None:
        self._db.execute(f"INSERT INTO {shard.table} ({shard.table}) VALUES (?)", (command,))

    def _documents(self, numbers: list[int]) -> Iterator[tuple[Shard, list[tuple[int, str, str]]]]:
        for shard in self.shards():
            inside = [number for number in numbers if shard.start <= number < shard.stop]
            if inside and shard.letters is not None:
                query = f"{_TEXTS} WHERE number IN {LISTED}"
                found = self._db.execute(query, (str(inside),))
                yield shard, sorted(_document(shard, *row) for row in found)


def _document(shard: Shard, number: int, ref: int, json: str) -> tuple[int, str, str]:
    row = decode_row(json)
    title, text = without_outlet(row.title or "", row.source), row.text or ""
    return ref << _PLACE_BITS | number - shard.start, searchable(title), searchable(text)


def expression(search: str) -> str:
    """What a person typed, as an FTS5 query in which nothing of theirs is syntax.

    >>> print(expression('covid-19 "New York" NEAR vacc*'))
    "covid 19" "new york" "near" "vacc"*
    """
    if len(search) > _LONGEST_SEARCH:
        raise ValueError(f"a search can have up to {_LONGEST_SEARCH:,} characters")
    parts = re.findall(r'"[^"]*"\*?|[^\s"]+', re.sub("[“”„«»]", '"', search))
    phrases = [(" ".join(search_tokens(part)), part.endswith("*")) for part in parts]
    return " ".join(f'"{words}"{"*" * prefix}' for words, prefix in phrases if words) or '""'


class Matches:
    """The items that have some words, within one read transaction.

    `found` has a matching item's number for each story's ref. It is `complete` unless the words are
    so common that the older shards were left unread.
    """

    def __init__(self, db: sqlite3.Connection, shards: list[Shard], search: str) -> None:
        self._db, self._unread, self._query = db, list(shards), expression(search)
        self.found: dict[int, int] = {}
        self._probing = 0.0

    @property
    def complete(self) -> bool:
        return not self._unread

    def read_some(self) -> None:
        """Read shards, the newest first, unless the words turn out to be common."""
        left = _HITS
        while self._unread and left > 0:
            most = min(left, _HITS // 8)
            hits = self._read_shard(most)
            left = 0 if hits == most else left - hits

    def _read_shard(self, most: int = -1) -> int:
        """Read up to `most` hits of the newest unread shard. Returns how many it read."""
        shard = self._unread[-1]
        ids = np.array(self._hits(shard, 0, 1 << 62, most), np.int64)
        if len(ids):
            refs, first = np.unique(ids >> _PLACE_BITS, return_index=True)
            numbers = ids[first] % _PLACES + shard.start
            self.found.update(zip(refs.tolist(), numbers.tolist(), strict=True))
        if len(ids) != most:
            self._unread.pop()
        return len(ids)

    def has(self, ref: int) -> bool:
        """Whether a story has a matching item. If so, it is in `found` afterwards."""
        while self._unread and self._probing > _PROBING:
            self._read_shard()
        if ref not in self.found and self._unread:
            started = time.perf_counter()
            for number in self.members(ref, 1):
                self.found[ref] = number
                break
            self._probing += time.perf_counter() - started
        return ref in self.found

    def members(self, ref: int, most: int = -1) -> Iterator[int]:
        """The numbers of a story's matching items in the unread shards, up to `most` from each."""
        [(first, last)] = self._db.execute("SELECT first, last FROM stories WHERE ref = ?", (ref,))
        for shard in self._unread[bisect_right(self._unread, first, key=lambda s: s.stop) :]:
            if shard.start > last:
                break
            for id in self._hits(shard, ref * _PLACES, (ref + 1) * _PLACES, most):
                yield id % _PLACES + shard.start

    def _hits(self, shard: Shard, low: int, high: int, most: int) -> list[int]:
        [(ids,)] = self._db.execute(
            f"SELECT json_group_array(rowid) FROM (SELECT rowid FROM {shard.table}(?) "
            "WHERE rowid >= ? AND rowid < ? LIMIT ?)",
            (self._query, low, high, most),
        )
        return msgspec.json.decode(ids, type=list[int])
