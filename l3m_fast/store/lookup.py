"""The writer's index: which pages hold an id, and how many items a cluster was given.

An entry in an SQLite index for each item would cost more than clustering it. So the entries of the
latest pages stay in memory, and are written only once there are many, as a row for each bucket.
They all follow from the pages, so a crash loses nothing. A Bloom filter answers for most new ids
without reading a bucket.
"""

import sqlite3
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store import pages
from l3m_fast.store.changes import Ints
from l3m_fast.store.database import LISTED, Totals, checksum, to_json, verify
from l3m_fast.store.pages import FORGOTTEN, ITEM, PLACE, Places

_ENTRY = np.dtype([("key", "<u8"), ("value", "<i8")])
"""The value of an id is its page, followed by the low bits of its identity. A cluster's is a count.
"""

_IDENTITY_BITS = 24
_LOW = (1 << _IDENTITY_BITS) - 1
_BUCKET_BITS = 10
_UNWRITTEN_ITEMS, _UNWRITTEN_PAGES = 1 << 17, 1 << 13
"""The most that is left unwritten, and so must be read from the pages after opening."""
_MOST_FILTER_BITS = 22
"""The filter has up to 2**22 words, or 32 MB. Past 20 million ids it lets more and more through."""

_CLUSTERS = 1 << 61
"""Sets cluster ids apart from positions, which stand for the ids of items that have none."""
_ODD, _STREAM_STEP = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)

Keys = NDArray[np.uint64]


def _keys(streams: Ints, numbers: Ints) -> Keys:
    """Hashes whose high bits are well spread."""
    return (numbers.astype(np.uint64) + streams.astype(np.uint64) * _STREAM_STEP) * _ODD


def _keys_of(places: Places) -> Keys:
    return _keys(places["stream"], np.where(places["name"], places["name"], places["position"]))


def _entries(page_ids: Ints, places: Places) -> NDArray[np.void]:
    entered = (places["kind"] == ITEM) | (places["kind"] == FORGOTTEN)
    if not entered.all():
        page_ids, places = page_ids[entered], places[entered]
    clusters = _keys(places["stream"], places["cluster"] + _CLUSTERS)
    clusters, sizes = np.unique(clusters, return_counts=True)
    entries = np.empty(len(places) + len(clusters), _ENTRY)
    entries["key"] = np.append(_keys_of(places), clusters)
    entries["value"] = np.append(page_ids << _IDENTITY_BITS | places["identity"] & _LOW, sizes)
    return entries


def _among(keys: Keys, wanted: Keys) -> Ints:
    """The indexes of the `keys` that are in `wanted`, which is sorted and not empty."""
    # A table of some of their bits rules out most keys, at a tenth of a binary search's cost.
    table = np.zeros(1 << 18, bool)
    table[(wanted >> 32 & len(table) - 1).view(np.int64)] = True
    maybe = np.flatnonzero(table[(keys >> 32 & len(table) - 1).view(np.int64)])
    return maybe[wanted.take(wanted.searchsorted(keys[maybe]), mode="clip") == keys[maybe]]


class _Filter:
    """A Bloom filter in which a key sets four bits of one word."""

    def __init__(self, keys: int) -> None:
        self._bits = min(max(keys // 2, 1 << 12).bit_length(), _MOST_FILTER_BITS)
        self._words = np.zeros(1 << self._bits, np.uint64)
        self._room = 3 << self._bits

    @property
    def outgrown(self) -> bool:
        return self._room < 0 and self._bits < _MOST_FILTER_BITS

    def add(self, keys: Keys) -> None:
        self._room -= len(keys)
        np.bitwise_or.at(self._words, *self._spots(keys))

    def may_hold(self, keys: Keys) -> NDArray[np.bool_]:
        words, masks = self._spots(keys)
        return self._words[words] & masks == masks  # type: ignore[no-any-return]

    def _spots(self, keys: Keys) -> tuple[Ints, Keys]:
        masks = np.zeros(len(keys), np.uint64)
        for shift in (18, 24, 30, 36):
            masks |= np.uint64(1) << (keys >> shift & 63)
        return (keys >> 64 - self._bits).view(np.int64), masks


class Lookup:
    """Covers every page that `db` sees. The table `lookup` covers those up to `totals.indexed`."""

    def __init__(self, db: sqlite3.Connection, path: str, totals: Totals) -> None:
        self._db, self._path = db, path
        self._last_page = totals.indexed
        self._unwritten = np.zeros(0, _ENTRY)
        self._filter: _Filter | None = None
        self._buckets_read = 0
        self._items_written = totals.items

    def items(
        self, streams: Ints, names: Ints, identities: Ints | None = None
    ) -> tuple[Ints, Places]:
        """The pages and places of the items with these hashes of ids, forgotten ones included.

        An item that came without an id is found by its position. Given `identities`, only each id's
        latest item and those with that identity are sure to be found, which reads fewer pages.
        """
        self._catch_up()
        keys = _keys(streams, names)
        if self._buckets_read >> _BUCKET_BITS:  # by now a filter would have paid for itself
            likely = self._current_filter().may_hold(keys)
            keys, identities = keys[likely], None if identities is None else identities[likely]
        found = [(np.zeros(0, np.int64), np.zeros(0, PLACE))]
        if len(keys):
            wanted = np.unique(keys)
            ids = self._pages_with(keys, identities)
            for page_ids, places in pages.scan_these(self._db, self._path, ids):
                matching = _among(_keys_of(places), wanted)
                matching = matching[np.isin(places["kind"][matching], (ITEM, FORGOTTEN))]
                found.append((page_ids[matching], places[matching]))
        return np.concatenate([part[0] for part in found]), np.concatenate([p[1] for p in found])

    def count(self, stream: int, clusters: list[int]) -> int:
        """How many stored items were given one of these clusters on arrival."""
        self._catch_up()
        keys = np.unique(_keys(np.array([stream]), np.array(clusters) + _CLUSTERS))
        return int(self._in_memory(keys)["value"].sum() + self._on_disk(keys)["value"].sum())

    def write_if_due(self, totals: Totals) -> int:
        """Write the entries in memory, if there are many. Returns the last page that is covered."""
        items, page_count = totals.items - self._items_written, totals.pages - totals.indexed
        if items < _UNWRITTEN_ITEMS and page_count < _UNWRITTEN_PAGES:
            return totals.indexed
        return self.write(totals)

    def write(self, totals: Totals) -> int:
        self._catch_up()
        buckets = (self._unwritten["key"] >> 64 - _BUCKET_BITS).astype(np.uint16)
        data = self._unwritten[buckets.argsort(kind="stable")].tobytes()
        ends = [0, *(np.bincount(buckets).cumsum() * _ENTRY.itemsize).tolist()]
        parts = (data[start:stop] for start, stop in pairwise(ends))
        self._db.executemany(
            "INSERT INTO lookup VALUES (?, ?, ?)",
            ((bucket, checksum(part), part) for bucket, part in enumerate(parts) if part),
        )
        self._unwritten, self._items_written = np.zeros(0, _ENTRY), totals.items
        return totals.pages

    def _pages_with(self, keys: Keys, identities: Ints | None) -> Ints:
        entries = self._in_memory(np.unique(keys))
        if identities is None:
            return np.append(entries, self._on_disk(np.unique(keys)))["value"] >> _IDENTITY_BITS
        # Older entries add nothing for a key whose identity, if it has one, is in memory.
        versions = keys ^ (identities & _LOW).view(np.uint64)
        settled = np.where(
            identities, np.isin(versions, _versions(entries)), np.isin(keys, entries["key"])
        )
        entries = np.sort(np.append(entries, self._on_disk(np.unique(keys[~settled]))))
        latest = np.diff(entries["key"], append=np.uint64(0)) != 0
        return entries["value"][latest | np.isin(_versions(entries), versions)] >> _IDENTITY_BITS

    def _in_memory(self, keys: Keys) -> NDArray[np.void]:
        return self._unwritten[_among(self._unwritten["key"], keys)]

    def _on_disk(self, keys: Keys) -> NDArray[np.void]:
        buckets = np.unique(keys >> 64 - _BUCKET_BITS).tolist()
        self._buckets_read += len(buckets)
        parts = self._stored(f"bucket IN {LISTED}", to_json(buckets))
        return np.concatenate([self._unwritten[:0], *(p[_among(p["key"], keys)] for p in parts)])

    def _stored(self, where: str, *parameters: str) -> Iterator[NDArray[np.void]]:
        found = self._db.execute(f"SELECT crc, entries FROM lookup WHERE {where}", parameters)
        while rows := found.fetchmany(512):
            for row in rows:
                verify(self._path, *row)
            yield np.frombuffer(b"".join(entries for _, entries in rows), _ENTRY)

    def _catch_up(self) -> None:
        """Take in the pages that were written since the last call."""
        new = []
        for page_ids, places in pages.scan(self._db, self._path, after=self._last_page):
            new.append(_entries(page_ids, places))
            self._last_page = int(page_ids[-1])
            if self._filter is not None:
                self._filter.add(new[-1]["key"])
        if new:
            self._unwritten = _extended(self._unwritten, np.concatenate(new))

    def _current_filter(self) -> _Filter:
        if self._filter is None or self._filter.outgrown:
            stored = self._db.execute("SELECT total(length(entries)) FROM lookup").fetchone()[0]
            self._filter = _Filter(int(stored) // _ENTRY.itemsize + len(self._unwritten))
            self._filter.add(self._unwritten["key"])
            for entries in self._stored("1"):
                self._filter.add(entries["key"])
        return self._filter


def _versions(entries: NDArray[np.void]) -> Keys:
    """Each entry's key, mixed with what it has of the identity."""
    return entries["key"] ^ (entries["value"] & _LOW).view(np.uint64)  # type: ignore[no-any-return]


def _extended(array: NDArray[np.void], more: NDArray[np.void]) -> NDArray[np.void]:
    """`array` followed by `more`, as the start of a buffer that has room for further calls."""
    size, buffer = len(array) + len(more), array.base
    if buffer is None or len(buffer) < size:
        buffer = np.empty(2 * size, array.dtype)
        buffer[: len(array)] = array
    buffer[len(array) : size] = more
    return buffer[:size]
