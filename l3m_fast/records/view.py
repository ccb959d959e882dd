"""A chunk seen as named columns, whatever form its rows have."""

from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count
from operator import is_
from typing import Any

import numpy as np

from l3m_fast.records import tables
from l3m_fast.records.chunk import Chunk
from l3m_fast.records.layouts import Layout, Path, follow
from l3m_fast.records.tables import Column
from l3m_fast.records.values import NULL_CELLS, shown


def as_record(item: Any, text: str = "text", vector: str = "vector") -> dict[Any, Any]:
    """An item as a dict, in which a bare string or vector gets the given field name."""
    if isinstance(item, str):
        return {text: item}
    if isinstance(item, np.ndarray):
        return {vector: item}
    if isinstance(item, Mapping):
        return dict(item)
    if hasattr(item, "_asdict"):
        return dict(item._asdict())
    if tables.index(item) is not None and item.ndim == 1 and item.dtype.kind == "O":
        return dict(item.items())  # a row of a pandas table
    if isinstance(item, list | tuple) or len(getattr(item, "shape", ())):
        return {vector: item}
    raise ValueError(f"a record must be an object, a string or a vector, not {shown(item)}")


class View:
    """The fields of a chunk. `errors` starts with the rows that are no record at all.

    Each row is read by its own layout, and so in the same way whichever rows share its chunk.
    """

    def __init__(
        self, chunk: Chunk, layout_of: Callable[[tuple[Any, ...]], Layout], text: str, vector: str
    ) -> None:
        self.size = len(chunk)
        self.errors = dict(chunk.errors)
        self.given, self.is_table = chunk.given, bool(chunk.columns)
        self._cells, self._layout_of = chunk.cells, layout_of
        self._columns = chunk.columns or {}
        self._rows: list[dict[Any, Any]] = []
        if isinstance(chunk.rows, np.ndarray):
            self._columns = {vector: chunk.rows}
        elif (kinds := set(map(type, chunk.rows))) == {str}:
            self._columns = {text: chunk.rows}
        elif kinds == {np.ndarray}:
            self._columns = {vector: chunk.rows}
        elif kinds == {dict}:
            self._rows = chunk.rows
        else:
            for row, item in enumerate(chunk.rows):
                try:
                    self._rows.append(as_record(item, text, vector))
                except ValueError as error:
                    self._rows.append({})
                    self.errors.setdefault(row, str(error))
        self.layouts = self._group()
        """Each layout with its rows, which are None if they are all the rows."""
        self._flatten()

    def names_in(self, row: int) -> Collection[Any]:
        """The fields of one row, with those of its inner objects if they were looked into."""
        return self._rows[row] if self._rows else self._columns

    def layout_in(self, row: int) -> Layout:
        return self._layout_of(tuple(self._rows[row] if self._rows else self._columns))

    def choices(self, options: Callable[[Layout], list[Any]]) -> Iterator[tuple[Any, Any]]:
        """Every layout's first option, then every second one, and so on, each with its rows."""
        ranked = [(options(layout), rows) for layout, rows in self.layouts.items()]
        if len(ranked) == 1:
            yield from ((option, None) for option in ranked[0][0])
            return
        for rank in count():
            merged: dict[Any, list[int]] = {}
            for found, rows in ranked:
                if rank < len(found):
                    merged.setdefault(found[rank], []).extend(rows or ())
            if not merged:
                return
            for option, rows in merged.items():
                yield option, None if len(rows) == self.size else sorted(rows)

    def column(self, path: Path) -> Column:
        """The values at `path`, with None where a row lacks it."""
        name = path[0]
        if self._rows:
            column: Column = [record.get(name) for record in self._rows]
        else:
            column = tables.values(self._columns[name])
        if self._cells:
            column = list(map(str.strip, column))
            # Lengths are cheaper to look at than hashes, and no null word is long.
            if min(map(len, column), default=0) < 5 and not NULL_CELLS.isdisjoint(column):
                column = ["" if cell in NULL_CELLS else cell for cell in column]
        return [follow(value, path[1:]) for value in column] if path[1:] else column

    def _group(self) -> dict[Layout, list[int] | None]:
        names = tuple(self._rows[0] if self._rows else self._columns)
        if not self._rows or len(set().union(*self._rows)) == min(map(len, self._rows)):
            return {self._layout_of(names): None}
        groups: dict[tuple[Any, ...], list[int]] = {}
        for row, names in enumerate(map(tuple, self._rows)):
            groups.setdefault(names, []).append(row)
        return {self._layout_of(names): rows for names, rows in groups.items()}

    def _is_flat(self, layout: Layout) -> bool:
        """Whether `flattened` would change no row of this layout, found without a call for each."""
        if not layout.may_nest or layout.decisive is None:
            return not layout.may_nest
        return dict not in map(type, self.column((layout.decisive,)))

    def _flatten(self) -> None:
        if self._cells or all(map(self._is_flat, self.layouts)):
            return
        if not self._rows:
            columns = list(map(tables.values, self._columns.values()))
            if not any(
                isinstance(column, list) and dict in map(type, column) for column in columns
            ):
                return
            cells = zip(*columns, strict=True)
            self._rows = [dict(zip(self._columns, row, strict=True)) for row in cells]
        flat = list(self._rows)
        for layout, rows in self.layouts.items():
            for row in (rows or range(self.size)) if layout.may_nest else ():
                flat[row] = layout.flattened(flat[row])
        if not all(map(is_, flat, self._rows)):
            self._rows = flat
            self.layouts = self._group()
