"""Blocks of raw input rows, and how Python objects are cut into them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, Sized
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from l3m_fast.records import tables

CHUNK_ROWS = 4096
LONG_CHUNK_ROWS = 4 * CHUNK_ROWS
"""For texts and keyed streams, which cluster faster in long chunks. Vectors would take too much
memory at this length."""


@dataclass(slots=True)
class Chunk:
    """A block of rows as a reader or caller gave them: either `rows` or `columns`."""

    rows: Any = ()
    """A list of mappings, strings or vectors, or a 2-D array."""
    columns: dict[str, Any] | None = None
    """Columns of equal length: lists, or NumPy, pandas, Polars or Arrow arrays."""
    source: str | None = None
    lines: Sequence[int] | None = None
    """Each row's line in `source` or, in a format without lines, its number from 1."""
    errors: dict[int, str] = field(default_factory=dict)
    """Why a row could not be read. Such a row holds a placeholder."""
    cells: bool = False
    """Whether the values are CSV cells, in which a word such as NULL means a missing value."""
    progress: float | None = None
    """How much of the whole input has been read, from 0 to 1, if its size is known."""
    sources: Sequence[str] | None = None
    """Each row's source, if the rows come from several."""
    given: dict[str, Any] = field(default_factory=dict)
    """Columns that came beside the rows, by role. They stand in for the rows' own fields."""
    genre: str | None = None
    """What the reader knows the input to be, such as "logs" or "chat"."""
    continues: bool = False
    """It follows another chunk of the same Python object, which has no `source` to tell it by."""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())) if self.columns else self.rows)

    def place(self, row: int) -> tuple[str | None, int | None]:
        """A row's source and line."""
        source = self.source if self.sources is None else self.sources[row]
        return source, None if self.lines is None else self.lines[row]

    def slice(self, start: int, stop: int) -> "Chunk":
        """The rows from `start` up to `stop`, with their lines and errors."""
        return replace(
            self,
            rows=self.rows[start:stop],
            columns=self.columns and {name: c[start:stop] for name, c in self.columns.items()},
            lines=None if self.lines is None else self.lines[start:stop],
            sources=self.sources and self.sources[start:stop],
            given={role: column[start:stop] for role, column in self.given.items()},
            errors={row - start: why for row, why in self.errors.items() if start <= row < stop},
        )


def chunks(
    items: Any, size: int = CHUNK_ROWS, *, ids: Any = None, times: Any = None
) -> Iterator[Chunk]:
    """Cut an iterable, a 2-D array, or a pandas, Polars or Arrow table or series into chunks.

    `ids` and `times`, if given, have a value for each item.
    """
    named = {"id": ids, "time": times}
    given = {role: _beside(role, column) for role, column in named.items() if column is not None}
    if isinstance(items, Sized):
        _check_lengths(given, len(items))
    done = 0
    for chunk in _cut(items, size):
        chunk.given = {role: column[done : done + len(chunk)] for role, column in given.items()}
        chunk.continues = done > 0
        done += len(chunk)
        _check_lengths(given, done, at_least=True)
        yield chunk
    _check_lengths(given, done)


def _beside(role: str, column: Any) -> tables.Column:
    if isinstance(column, str | bytes | Mapping | Set) or not isinstance(column, Iterable):
        raise ValueError(f"{role}s must be a list or an array, not {type(column).__name__}")
    return tables.values(column if hasattr(column, "__array__") else list(column))


def _check_lengths(given: dict[str, Any], items: int, at_least: bool = False) -> None:
    for role, column in given.items():
        if len(column) < items or (len(column) > items and not at_least):
            count = f"{'at least ' * at_least}{items:,}"
            raise ValueError(f"there are {len(column):,} {role}s for {count} items")


def _cut(items: Any, size: int) -> Iterator[Chunk]:
    if isinstance(items, str | bytes | Mapping):
        raise ValueError(
            f"expected many items, not one {type(items).__name__}: put it in a list, or use add()"
        )
    if hasattr(items, "read_next_batch"):
        for batch in items:
            yield from _cut(batch, size)
    elif (whole := _whole(items)) is not None:
        for start in range(0, len(whole), size):
            yield whole.slice(start, start + size)
    elif isinstance(items, Iterable):
        yield from _lazily(iter(items), size)
    else:
        raise ValueError(f"expected an iterable, an array or a table, not {type(items).__name__}")


def _lazily(items: Iterator[Any], size: int) -> Iterator[Chunk]:
    """If `items` raises, the rows already taken from it still come first."""
    while True:
        rows = []
        try:
            for item in islice(items, size):
                # A generator may fill the same dict or array again for each item.
                rows.append(item.copy() if type(item) in (dict, np.ndarray, list) else item)
        except Exception:
            if rows:
                yield Chunk(rows)
            raise
        if not rows:
            return
        yield Chunk(rows)


def _whole(items: Any) -> Chunk | None:
    """One chunk over input that is already in memory, or None for a lazy iterable."""
    if isinstance(items, list | tuple):
        return Chunk(items)
    if (columns := tables.columns(items)) is not None:
        return Chunk(columns=columns)
    if not hasattr(items, "__array__"):
        return None
    rows = tables.values(items)
    if isinstance(rows, np.ndarray) and rows.ndim != 2:
        if rows.ndim and not len(rows):
            return Chunk()
        raise ValueError(
            f"expected a 2-D array with one vector a row, not shape {rows.shape}; "
            "add() takes a single vector"
        )
    return Chunk(rows)
