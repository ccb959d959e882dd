"""The writer's index: which pages hold an id, and how many items a cluster was given.

An entry in an SQLite index for each item would cost more than clustering it. So the entries of the
latest pages stay in memory, and are written only once there are many, as a row for each bucket.
They all follow from the pages, so a crash loses nothing. A Bloom filter answers for most new ids
without reading a bucket.
"""

import math
import sqlite3
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store import pages
from l3m_fast.store.bloom import BloomFilter, Keys
from l3m_fast.store.changes import Ints
from l3m_fast.store.database import LISTED, Settled, Totals, checksum, to_json, verify
from l3m_fast.store.pages import FORGOTTEN, ITEM, LOCATED, Located, Page, Places

Entries = NDArray[np.void]
_ENTRY = np.dtype([("key", "<u8"), ("value", "<i8")])
"""An id's value is its page, followed by the low bits of its identity. A cluster's is a count."""

_NOTHING = np.zeros(0, LOCATED)
_IDENTITY_BITS = 24
_LOW = (1 << _IDENTITY_BITS) - 1
_BUCKET_BITS = 10
_UNWRITTEN_ITEMS, _UNWRITTEN_PAGES = 1 << 17, 1 << 13
"""The most that is left unwritten, and so must be read from the pages after opening."""

_CLUSTERS = 1 << 61
"""Sets cluster ids apart from positions, which stand for the ids of items that have none."""
_ODD, _STREAM_STEP = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)


class Lookup:
    """Covers every page. The table `lookup` covers those up to `totals.indexed`.

    Buckets are read through a `spare` connection, so that a block need not wait for the commit of
    the one before it, unless that changed them.
    """

    def __init__(
        self, settled: Settled, spare: sqlite3.Connection, path: str, totals: Totals
    ) -> None:
        self._settled, self._spare, self._path = settled, spare, path
        self._indexed = totals.indexed
        with settled() as db:
            query = "SELECT total(length(places)) FROM pages WHERE id > ?"
            self._rows: float = (
                db.execute(query, (totals.indexed,)).fetchone()[0] / pages.PLACE.itemsize
            )
        """How many rows the later pages have."""
        self._unwritten: Entries | None = None
        """The entries of the later pages, or None until they are first needed."""
        self._new: list[Page] = []
        """The latest pages, whose entries are not yet in `_unwritten`."""
        self._oldest_new = math.inf
        """The lowest position in the `_new` pages. The filter has every item before it."""
        self._filter: BloomFilter | None = None
        self._buckets_read = 0
        self._changed = True
        """Whether the table may have rows that are still being committed."""

    def add(self, new: list[Page]) -> None:
        """Take note of pages that have just been written."""
        self._rows += sum(len(page.places) for page in new)
        if self._unwritten is not None:
            self._new += [Page(page.id, 0, None, None, page.places, b"", b"") for page in new]
            for page in new:
                self._oldest_new = min(self._oldest_new, int(page.places["position"].min()))

    def items(self, streams: Ints, names: Ints) -> Located:
        """The items with these hashes of ids, oldest first, forgotten ones included.

        An item that came without an id is found by its position.
        """
        keys = _keys(streams, names)
        return self._read(keys, np.append(self._in_memory(keys), self._on_disk(keys)))

    def old_items(self, streams: Ints, names: Ints, identities: Ints, before: int) -> Located:
        """Like `items`, but quicker, since it may leave some out.

        It is sure to find an id's latest item, and those with the given identity, if the id has
        an item at a position below `before`.
        """
        keys = _keys(streams, names)
        if (self._buckets_read + len(keys)) >> _BUCKET_BITS:  # by now a filter pays for itself
            self._buckets_read = 1 << _BUCKET_BITS
            if not (likely := self._filter_up_to(before).may_hold(keys)).any():
                return _NOTHING
            keys, identities = keys[likely], identities[likely]
        return self._read(keys, self._latest_and_same(keys, identities))

    def count(self, stream: int, clusters: list[int]) -> int:
        """How many stored items were given one of these clusters on arrival."""
        keys = _keys(np.array([stream]), np.array(clusters) + _CLUSTERS)
        return int(self._in_memory(keys)["value"].sum() + self._on_disk(keys)["value"].sum())

    def write_if_due(self, totals: Totals) -> Totals:
        due = self._rows >= _UNWRITTEN_ITEMS or totals.pages - self._indexed >= _UNWRITTEN_PAGES
        return self.write(totals) if due else totals

    def write(self, totals: Totals) -> Totals:
        """Add the entries in memory to the open transaction. Returns the new totals."""
        entries = self._caught_up()
        buckets = (entries["key"] >> 64 - _BUCKET_BITS).astype(np.uint16)
        data = entries.take(buckets.argsort(kind="stable")).tobytes()
        ends = [0, *(np.bincount(buckets).cumsum() * _ENTRY.itemsize).tolist()]
        parts = (data[start:stop] for start, stop in pairwise(ends))
        with self._settled() as db:
            db.executemany(
                "INSERT INTO lookup VALUES (?, ?, ?)",
                ((bucket, checksum(part), part) for bucket, part in enumerate(parts) if part),
            )
        self._unwritten, self._changed = entries[:0], True
        self._indexed, self._rows = totals.pages, 0
        return totals._replace(indexed=totals.pages)

    def _read(self, keys: Keys, entries: Entries) -> Located:
        """The items with these keys in the pages that some entries name."""
        found = [_NOTHING]
        if len(entries):
            with self._settled() as db:
                for some in pages.scan_these(db, self._path, entries["value"] >> _IDENTITY_BITS):
                    found.append(some[_is_among(_keys_of(some), keys) & _entered(some)])
        return np.concatenate(found)

    def _latest_and_same(self, keys: Keys, identities: Ints) -> Entries:
        """Each key's latest entry, and those with its identity."""
        entries = self._in_memory(keys)
        # Older entries add nothing for a key that is in memory, with its identity if it has one.
        versions = keys ^ (identities & _LOW).view(np.uint64)
        settled = np.where(
            identities, _is_among(versions, _versions(entries)), _is_among(keys, entries["key"])
        )
        entries = np.append(entries, self._on_disk(keys[~settled]))
        entries = entries[np.lexsort((entries["value"], entries["key"]))]
        latest = np.diff(entries["key"], append=np.uint64(0)) != 0
        return entries.compress(latest | _is_among(_versions(entries), versions))

    def _in_memory(self, keys: Keys) -> Entries:
        entries = self._caught_up()
        return entries[_is_among(entries["key"], keys)]

    def _on_disk(self, keys: Keys) -> Entries:
        buckets = list(set((keys >> 64 - _BUCKET_BITS).tolist()))
        self._buckets_read += len(buckets)
        parts = self._stored(f"bucket IN {LISTED}", to_json(buckets))
        return np.concatenate([np.zeros(0, _ENTRY), *(p[_is_among(p["key"], keys)] for p in parts)])

    def _stored(self, where: str, *parameters: str) -> Iterator[Entries]:
        if self._changed:
            with self._settled():
                self._changed = False
        found = self._spare.execute(f"SELECT crc, entries FROM lookup WHERE {where}", parameters)
        while rows := found.fetchmany(512):
            for row in rows:
                verify(self._path, *row)
            yield np.frombuffer(b"".join(entries for _, entries in rows), _ENTRY)

    def _caught_up(self) -> Entries:
        """The entries of all pages that the table does not cover."""
        if self._unwritten is None:
            with self._settled() as db:
                unread = pages.scan(db, self._path, after=self._indexed)
                parts = [_entries(some["page"], some) for some in unread]
            self._unwritten = np.concatenate([np.zeros(0, _ENTRY), *parts])
        elif self._new:
            ids = np.repeat([page.id for page in self._new], [len(p.places) for p in self._new])
            places = np.frombuffer(b"".join(page.places.data for page in self._new), pages.PLACE)
            self._new, self._oldest_new, more = [], math.inf, _entries(ids, places)
            self._unwritten = _extended(self._unwritten, more)
            if self._filter is not None:
                self._filter.add(more["key"])
        return self._unwritten

    def _filter_up_to(self, position: int) -> BloomFilter:
        """A filter with every item before a position, so new pages wait until they grow old."""
        if self._oldest_new < position:
            self._caught_up()
        if self._filter is None or self._filter.outgrown:
            unwritten = self._caught_up()
            with self._settled() as db:
                (size,) = db.execute("SELECT total(length(entries)) FROM lookup").fetchone()
            self._filter = BloomFilter(int(size) // _ENTRY.itemsize + len(unwritten))
            self._filter.add(unwritten["key"])
            for entries in self._stored("1"):
                self._filter.add(entries["key"])
        return self._filter


def _keys(streams: Ints, numbers: Ints) -> Keys:
    """Hashes whose high bits are well spread."""
    return (numbers.astype(np.uint64) + streams.astype(np.uint64) * _STREAM_STEP) * _ODD


def _keys_of(places: Places) -> Keys:
    return _keys(places["stream"], np.where(places["name"], places["name"], places["position"]))


def _entered(places: Places) -> NDArray[np.bool_]:
    return np.asarray((places["kind"] == ITEM) | (places["kind"] == FORGOTTEN))


def _entries(page_ids: Ints, places: Places) -> Entries:
    if not (entered := _entered(places)).all():
        page_ids, places = page_ids[entered], places[entered]
    clusters = _keys(places["stream"], places["cluster"] + _CLUSTERS)
    clusters, sizes = np.unique(clusters, return_counts=True)
    entries = np.empty(len(places) + len(clusters), _ENTRY)
    entries["key"] = np.append(_keys_of(places), clusters)
    entries["value"] = np.append(page_ids << _IDENTITY_BITS | places["identity"] & _LOW, sizes)
    return entries


def _versions(entries: Entries) -> Keys:
    """Each entry's key, mixed with what it has of the identity."""
    return np.asarray(entries["key"] ^ (entries["value"] & _LOW).view(np.uint64))


def _is_among(keys: Keys, wanted: Keys) -> NDArray[np.bool_]:
    """`np.isin`, several times faster: a table of some of their bits rules out most keys."""
    table, wanted = np.zeros(1 << 18, bool), np.sort(wanted)
    table[(wanted >> 32 & len(table) - 1).view(np.int64)] = True
    found = table[(keys >> 32 & len(table) - 1).view(np.int64)]
    if len(maybe := keys[found]):
        found[found.copy()] = wanted.take(wanted.searchsorted(maybe), mode="clip") == maybe
    return found


def _extended(array: Entries, more: Entries) -> Entries:
    """`array` followed by `more`, as the start of a buffer that has room for further calls."""
    size, buffer = len(array) + len(more), array.base
    if buffer is None or len(buffer) < size:
        buffer = np.empty(2 * size, array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = more
    return buffer[:size]
