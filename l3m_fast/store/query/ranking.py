"""Choose stories and put them in order, reading as few rows as the filters allow.

Where a filter leaves few stories, they are read by its index and sorted. Where every filter leaves
many, the index of the order is walked, and a page is full after a short way.
"""

import heapq
import sqlite3
from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice
from typing import Any, NamedTuple

from l3m_fast.store.database import LISTED
from l3m_fast.store.query.full_text import Matches
from l3m_fast.store.query.periods import Period

_FEW = 5000
_ORDERS = {
    "size": ("stories_by_size", "size DESC, last DESC"),
    "recent": ("stories_by_last", "last DESC"),
    "cursor": ("stories_by_cursor", "cursor"),
}


class Filter(NamedTuple):
    """A condition on the table `stories`, with one parameter, and the index that serves it."""

    condition: str
    value: Any
    by: str | None


def story_filters(
    stream: int | None, min_size: int, min_sources: int, changed_after: int | None
) -> list[Filter]:
    filters = []
    if stream is not None:
        filters.append(Filter("stream = ?", stream, "stories_by_id"))
    if changed_after is not None:
        filters.append(Filter("cursor > ?", changed_after, "stories_by_cursor"))
    if min_size or changed_after is None:
        by = "stories_by_size" if min_size > 1 else None
        filters.append(Filter("size >= ?", max(min_size, 1), by))
    if min_sources > 1:
        filters.append(Filter("sources >= ? AND sources > 1", min_sources, "stories_by_sources"))
    elif min_sources:
        filters.append(Filter("sources >= ?", 1, None))
    return filters


class Ranking:
    """The stories that pass some filters, have some words, and have an item in a period."""

    def __init__(
        self,
        db: sqlite3.Connection,
        filters: list[Filter],
        matches: Matches | None = None,
        period: Period | None = None,
    ) -> None:
        self._db, self._filters, self._matches, self._period = db, filters, matches, period

    def page(self, order: str, offset: int, stop: int) -> list[int]:
        """The refs of the stories from `offset` to before `stop`."""
        with closing(self._walk(order, self._period)) as stories:
            refs = (ref for ref, _ in stories if not self._period or self._period.has_items(ref))
            return list(islice(refs, offset, stop))

    def by_growth(self, period: Period, offset: int, stop: int) -> list[int]:
        """The same, by the number of items in `period`. Those with none follow, latest first."""
        best: list[tuple[int, int, int]] = []
        with closing(self._walk("size", period)) as stories:
            for rank, (ref, size) in enumerate(stories):
                # No story has grown by more than its size, and sizes only fall from here on.
                if len(best) == stop and (not best or size <= best[0][0]):
                    break
                if growth := period.growth(ref):
                    push = heapq.heappushpop if len(best) == stop else heapq.heappush
                    push(best, (growth, -rank, ref))
        growing = [ref for _, _, ref in sorted(best, reverse=True)]
        if self._period is not None:
            return growing[offset:]
        with closing(self._walk("recent", None)) as stories:
            listed = set(growing)
            rest = (ref for ref, _ in stories if ref not in listed)
            return list(islice(chain(growing, rest), offset, stop))

    def _walk(self, order: str, period: Period | None) -> Generator[tuple[int, int], None, None]:
        """Each story's ref and size. With a period, only those that end in it or after it."""
        filters, matches = list(self._filters), self._matches
        if period is not None:
            filters.append(Filter(*period.reached))
        index, by = _ORDERS[order]
        if matches is not None and matches.complete and len(matches.found) < _FEW:
            refs = str(list(matches.found))
            filters.append(Filter(f"ref IN {LISTED}", refs, None))
            source = "NOT INDEXED"
        else:
            counts = [(self._count(f), f.by) for f in filters if f.by is not None]
            count, narrowest = min(counts, default=(_FEW, None))
            source = f"INDEXED BY {narrowest if count < _FEW else index}"
        where = " AND ".join(f.condition for f in filters)
        query = f"SELECT ref, size FROM stories {source} WHERE {where} ORDER BY {by}"
        with closing(self._db.execute(query, [f.value for f in filters])) as rows:
            yield from (row for row in rows if matches is None or matches.has(row[0]))

    def _count(self, by: Filter) -> int:
        """How many stories pass one filter, up to `_FEW`."""
        rows = f"SELECT 1 FROM stories INDEXED BY {by.by} WHERE {by.condition} LIMIT {_FEW}"
        return int(self._db.execute(f"SELECT count(*) FROM ({rows})", (by.value,)).fetchone()[0])
