"""Time in a state: its clock, the periods that queries ask about, and a story's activity."""

import math
import re
import sqlite3
import time
from datetime import date, timedelta
from itertools import pairwise
from typing import cast

import numpy as np

from l3m_fast.model.window import Window
from l3m_fast.records.times import seconds
from l3m_fast.store.query.answers import Activity
from l3m_fast.store.query.bodies import MEMBERS

Since = str | float | date | timedelta
_DAY = 86_400.0
_PAUSE = 90 * _DAY
"""A longer jump that ends in the future is taken for a wrong date."""
_LAG = 5
"""The engine's clock may be this many items behind."""
_WRONG_DATES = 128
"""The longest run of wrongly dated items that `clock` can see past."""
_RECENT = 1000
"""In a stream without times, this many items count as recent."""


def latest_entries(stream: int | None, columns: str, count: int) -> str:
    """SQL for some columns of the last entries to arrive, the last first."""
    order = "ORDER BY number" if stream is None else f"WHERE stream = {stream} ORDER BY position"
    return f"SELECT {columns} FROM entries {order} DESC LIMIT {count}"


def clock(db: sqlite3.Connection, stream: int | None) -> float | None:
    """The time that one stream has reached, or the latest of all.

    The engine's clock waits for a few items before it believes a jump, and must not read the wall
    clock. A query can do better at the very end of a stream: it believes the last item at once
    unless that is far ahead and in the future, and it does not believe a run of future dates.
    """
    tomorrow = time.time() + _DAY
    [(now,)] = db.execute(
        "SELECT coalesce(max(clock) FILTER (WHERE clock < ?), max(clock)) FROM streams "
        + ("" if stream is None else f"WHERE id = {stream}"),
        (tomorrow,),
    )
    times = [
        t for (t,) in db.execute(latest_entries(stream, "time", _WRONG_DATES)) if t is not None
    ]
    if now is None or not times:
        return cast(float | None, now)
    if now > tomorrow > min(times) and now - max(t for t in times if t < tomorrow) > _PAUSE:
        return float(max(t for t in times if t < tomorrow))
    if times[0] < max(tomorrow, now + _PAUSE):
        now = max(now, *(t for t in times[:_LAG] if t < times[0] + _DAY))
    return float(now)


class Period:
    """The items whose moments or, in an undated stream, whose numbers lie in a range."""

    def __init__(self, db: sqlite3.Connection, low: float, high: float, dated: bool = True) -> None:
        self._db, self._range = db, (low, high)
        column, first, last = (
            ("moment", "earliest", "latest") if dated else ("number", "first", "last")
        )
        condition = "latest >= ? AND latest > -9e999" if dated else "last >= ?"
        self.reached = condition, low, f"stories_by_{last}"
        """The filter for the stories that end in the period or after it."""
        inside = f"""
            FROM entries WHERE story = stories.id AND stream = stories.stream
            AND {column} BETWEEN ?1 AND ?2"""
        self._any = f"SELECT EXISTS (SELECT 1 {inside}) FROM stories WHERE ref = ?3"
        self._count = f"""
            SELECT iif({first} >= ?1 AND {last} <= ?2, size, (SELECT count(*) {inside}))
            FROM stories WHERE ref = ?3"""

    @classmethod
    def since(cls, db: sqlite3.Connection, stream: int | None, since: Since) -> "Period":
        """From a date on, or for a duration that ends at the stream's clock."""
        now = clock(db, stream)
        try:
            if isinstance(since, timedelta) or re.fullmatch(r"[\d.]+ ?[a-zA-Z]", str(since)):
                duration = Window.parse(since).seconds  # type: ignore[arg-type]
                period = cls._until(db, now or 0.0, duration)
            elif re.fullmatch(r"\d{1,7}", str(since)) and isinstance(since, str):
                raise ValueError("a duration without its unit, or a year, but hardly an epoch")
            elif math.isnan(start := seconds(since)):
                raise ValueError("no time")
            else:
                period = cls(db, start, math.inf)
        except ValueError:
            raise ValueError(
                "since must be a duration such as 6h (s, m, h, d or w) "
                f"or a date such as 2026-03-01, not {since!r}"
            ) from None
        if now is None and db.execute("SELECT items FROM progress").fetchone()[0]:
            raise ValueError("since needs times, and no item has one")
        return period

    @classmethod
    def recent(cls, db: sqlite3.Connection, stream: int | None) -> "Period":
        """The last day or, without times, the last thousand items."""
        if (now := clock(db, stream)) is not None:
            return cls._until(db, now, _DAY)
        [(first,)] = db.execute(
            f"SELECT min(number) FROM ({latest_entries(stream, 'number', _RECENT)})"
        )
        return cls(db, first or 0, 1 << 62, dated=False)

    @classmethod
    def _until(cls, db: sqlite3.Connection, now: float, duration: float) -> "Period":
        """Items dated well past the clock are left out."""
        return cls(db, now - duration, now + _DAY)

    def has_items(self, ref: int) -> bool:
        return bool(self._db.execute(self._any, (*self._range, ref)).fetchone()[0])

    def growth(self, ref: int) -> int:
        """How many of a story's items are in the period."""
        return int(self._db.execute(self._count, (*self._range, ref)).fetchone()[0])


def usual_span(
    db: sqlite3.Connection, rows: str, values: tuple[int, ...], size: int
) -> tuple[float, float] | None:
    """The lowest and highest of some times, without wild ones that would dwarf the rest.

    `rows` selects them as `t`, from an index in their order. `size` is about how many there are.
    """

    def edge(condition: str, order: str, skip: int = 0) -> float | None:
        query = f"SELECT t FROM ({rows}) WHERE {condition} ORDER BY t {order} LIMIT 1 OFFSET {skip}"
        return next((float(t) for (t,) in db.execute(query, values).fetchall()), None)

    skip, reach = min(math.ceil(size / 50), (size - 1) // 2, 1000), math.inf
    low, high = edge("1", "ASC", skip), edge("1", "DESC", skip)
    if low is not None and high is not None and low < high:
        reach = max(10 * (high - low), 30 * _DAY)
        start, end = edge(f"t >= {low - reach}", "ASC"), edge(f"t <= {high + reach}", "DESC")
    else:
        start, end = edge("1", "ASC"), edge("1", "DESC")
    return None if start is None or end is None else (start, end)


def activity(
    db: sqlite3.Connection,
    stream: int,
    story: int,
    size: int,
    bins: int,
    span: tuple[float, float] | None,
) -> Activity:
    """Count a story's members in equal steps, over `span` or over its own."""
    if not 1 <= bins <= 10_000:
        raise ValueError("bins must be from 1 to 10,000")
    moments = f"SELECT moment AS t {MEMBERS} AND moment > -9e999"
    times = usual_span(db, moments, (story, stream), size)
    if times is None:
        ends = (f"(SELECT position {MEMBERS} ORDER BY number {way})" for way in ("ASC", "DESC"))
        own = db.execute(f"SELECT {', '.join(ends)}", (story, stream) * 2).fetchone()
    start, end = span or times or (own[0] or 0, own[1] or 0)
    edges = [*np.linspace(start, end, bins + 1)[:-1].tolist(), math.nextafter(end, math.inf)]
    if times is None:
        numbered = "SELECT number FROM entries WHERE stream = ? AND position >= ? ORDER BY position"
        query = f"SELECT coalesce(({numbered}), 1 << 62)"
        edges = [db.execute(query, (stream, edge)).fetchone()[0] for edge in edges]
    column = "number" if times is None else "moment"
    count = f"SELECT count(*) {MEMBERS} AND {column} >= ? AND {column} < ?"
    counts = [db.execute(count, (story, stream, *step)).fetchone()[0] for step in pairwise(edges)]
    return Activity(times is not None, start, end, counts)
