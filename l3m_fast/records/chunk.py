"""Blocks of raw input rows, and how Python objects are cut into them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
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
            errors={row - start: why for row, why in self.errors.items() if start <= row < stop},
        )


def chunks(items: Any, size: int = CHUNK_ROWS) -> Iterator[Chunk]:
    """Cut an iterable, a 2-D array, or a pandas, Polars or Arrow table or series into chunks."""
    if isinstance(items, str | bytes | Mapping):
        raise ValueError(
            f"expected many items, not one {type(items).__name__}: put it in a list, or use add()"
        )
    if hasattr(items, "read_next_batch"):
        for batch in items:
            yield from chunks(batch, size)
    elif (whole := _whole(items)) is not None:
        for start in range(0, len(whole), size):
            yield whole.slice(start, start + size)
    elif isinstance(items, Iterable):
        stream = iter(items)
        # A generator may fill the same dict or array again for each item.
        while rows := [
            item.copy() if type(item) in (dict, np.ndarray, list) else item
            for item in islice(stream, size)
        ]:
            yield Chunk(rows)
    else:
        raise ValueError(f"expected an iterable, an array or a table, not {type(items).__name__}")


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
