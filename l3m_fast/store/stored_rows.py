"""Read stored items back as input, for a history that must encode or fingerprint them again."""

import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from l3m_fast.records import Batch, Wants
from l3m_fast.store import pages
from l3m_fast.store.database import Stream
from l3m_fast.store.pages import ITEM, ROLES, Row

_MISSING = Row(None, -1, False, None, 0.0, None, -1)


def live_rows(db: sqlite3.Connection, path: str, streams: list[Stream]) -> dict[int, list[Row]]:
    """For each stream, a row for every position from `kept` on. A forgotten item's is empty."""
    rows = {stream.id: [_MISSING] * (stream.stop - stream.kept) for stream in streams}
    kept = np.zeros(max(rows, default=0) + 1, np.int64)
    kept[list(rows)] = [stream.kept for stream in streams]
    for places in pages.scan(db, path):
        offsets = places["position"] - kept.take(places["stream"], mode="clip")
        live = (places["kind"] == ITEM) & (offsets >= 0)
        found = pages.rows_at(db, path, places[live])
        for stream, offset, row in zip(places["stream"][live], offsets[live], found, strict=True):
            rows[stream][offset] = row
    return rows


def batch_of(wants: Wants, columns: Mapping[str, Sequence[Any]], size: int) -> Batch:
    """A batch from the columns of `Row`. Any other field that is wanted is missing."""
    strings = [list(columns[name]) if name in ROLES else None for name in wants.strings]
    numbers = np.full((size, len(wants.numbers)), np.nan)
    if "time" in wants.numbers:
        numbers[:, wants.numbers.index("time")] = np.array(columns["time"], np.float64)
    return Batch(size, list(columns["id"]), None, strings, numbers, None, {})
