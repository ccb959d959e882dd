"""A chunk seen as named columns, whatever form its rows have."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from l3m_fast.records import tables
from l3m_fast.records.chunk import Chunk
from l3m_fast.records.names import Path, follow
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
    if isinstance(item, list | tuple) or len(getattr(item, "shape", ())):
        return {vector: item}
    raise ValueError(f"a record must be an object, a string or a vector, not {shown(item)}")


class View:
    """The fields of a chunk. `errors` starts with the rows that are no record at all."""

    def __init__(self, chunk: Chunk, text: str = "text", vector: str = "vector") -> None:
        self.size = len(chunk)
        self.errors = dict(chunk.errors)
        self._cells = chunk.cells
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
        self.names: Collection[Any] = self._columns.keys() or set().union(*self._rows)

    def names_in(self, row: int) -> Collection[Any]:
        """The fields of one row."""
        return self._rows[row] if self._rows else self._columns

    def raw(self, name: Any) -> Column:
        """A field's values as they came, with None where a row lacks it."""
        if self._rows:
            return [record.get(name) for record in self._rows]
        return tables.values(self._columns[name])

    def column(self, path: Path) -> Column:
        """The values at `path`."""
        column = self.raw(path[0])
        if self._cells:
            column = list(map(str.strip, column))
            # Lengths are cheaper to look at than hashes, and no null word is long.
            if min(map(len, column), default=0) < 5 and not NULL_CELLS.isdisjoint(column):
                column = ["" if cell in NULL_CELLS else cell for cell in column]
        return [follow(value, path[1:]) for value in column] if path[1:] else column
