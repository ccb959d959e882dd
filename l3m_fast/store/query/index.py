"""Where each stored item lies, kept in memory so that writing needs no index."""

import sqlite3
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store.database import verify
from l3m_fast.store.pages import PLACE

_CLUSTER_BITS = 38


def code_of(stream: Any, cluster: Any) -> Any:
    """One number for a stream's cluster."""
    return stream << _CLUSTER_BITS | cluster


class Index:
    """Items are numbered in order of arrival, and groups (clusters) in order of their codes.

    `order[starts[g]:starts[g + 1]]` are the items of group g, oldest first.
    """

    def __init__(self, pruned: int) -> None:
        self.pruned, self.last_page = pruned, 0
        self.places = np.zeros(0, PLACE)
        self.order = np.zeros(0, np.int64)
        self.starts = np.zeros(1, np.int64)
        self.codes = np.zeros(0, np.int64)
        self._sorted = np.zeros(0, np.int64)
        self._room = self.places
        self._pages = np.zeros(0, np.int64)
        self._ends = np.zeros(0, np.int64)

    def catch_up(self, db: sqlite3.Connection, path: str) -> None:
        """Take in the pages written since the last call."""
        rows = db.execute(
            "SELECT id, places_crc, places FROM pages WHERE id > ? ORDER BY id", (self.last_page,)
        ).fetchall()
        if not rows:
            return
        for _, crc, places in rows:
            verify(path, crc, places)
        ids, _, parts = zip(*rows, strict=True)
        new, old = np.frombuffer(b"".join(parts), PLACE), len(self.places)
        ends = np.cumsum([len(part) // PLACE.itemsize for part in parts])
        entered = new["cluster"] >= 0
        if not entered.all():
            new, ends = new[entered], entered.cumsum()[ends - 1]
        if old + len(new) > len(self._room):
            self._room = np.empty((old + len(new)) * 5 // 4, PLACE)
            self._room[:old] = self.places
        self.places = self._room[: old + len(new)]
        self.places[old:] = new
        self._pages, self._ends = np.append(self._pages, ids), np.append(self._ends, old + ends)
        self.last_page = ids[-1]

        codes = code_of(new["stream"].astype(np.int64), new["cluster"])
        order = codes.argsort(kind="stable")
        at = self._sorted.searchsorted(codes[order], "right")
        self.order = np.insert(self.order, at, old + order)
        self._sorted = np.insert(self._sorted, at, codes[order])
        self.starts = np.flatnonzero(np.diff(self._sorted, prepend=-1, append=-2))[
            : None if len(self.order) else 1
        ]
        self.codes = self._sorted[self.starts[:-1]]

    def groups_of(self, stream: int) -> slice:
        return slice(*self.codes.searchsorted([code_of(stream, 0), code_of(stream + 1, 0)]))

    def group(self, stream: int, cluster: int) -> int | None:
        if not 0 <= cluster < 1 << _CLUSTER_BITS:
            return None
        at = int(self.codes.searchsorted(code := code_of(stream, cluster)))
        return at if at < len(self.codes) and self.codes[at] == code else None

    def members(self, group: int) -> NDArray[np.int64]:
        return self.order[self.starts[group] : self.starts[group + 1]]

    def find(self, stream: int, cluster: int, position: int) -> int | None:
        """The item at a position, which is known to be of this cluster."""
        if (group := self.group(stream, cluster)) is None:
            return None
        members = self.members(group)
        found = members[self.places["position"][members] == position]
        return int(found[0]) if len(found) else None

    def locate(self, items: Iterable[int]) -> list[tuple[int, int]]:
        """Each item's page, and its rank among the items that entered the history there."""
        numbers = np.fromiter(items, np.int64)
        at = self._ends.searchsorted(numbers, "right")
        ranks = numbers - np.where(at > 0, self._ends[at - 1], 0)
        return list(zip(self._pages[at].tolist(), ranks.tolist(), strict=True))


def largest(values: NDArray[Any], offset: int, limit: int | None) -> NDArray[np.int64]:
    """A page of the indices of `values`, largest first; of equal ones, the earliest first."""
    if offset < 0 or (limit is not None and limit < 0):
        raise ValueError("offset and limit must be 0 or more")
    stop = len(values) if limit is None else min(offset + limit, len(values))
    if stop <= offset:
        return np.zeros(0, np.int64)
    bar = np.partition(values, -stop)[-stop]
    above = np.flatnonzero(values > bar)
    top = np.append(above, np.flatnonzero(values == bar)[: stop - len(above)])
    return top[(-values[top]).argsort(kind="stable")][offset:]
