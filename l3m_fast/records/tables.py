"""Columns of NumPy, pandas, Polars and Arrow tables, read without importing the last three."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Column = list[Any] | NDArray[Any]
"""Python values, or an array: of numbers, of datetime64, or 2-D with one vector a row."""


def _library(value: Any) -> str | None:
    """The table library that defines the class of `value` or one of its bases, if any."""
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next((name for name in ("pandas", "polars", "pyarrow") if name in roots), None)


def columns(table: Any) -> dict[str, Any] | None:
    """A table's columns, still in its library's form, or None if `table` is not a table."""
    if isinstance(table, np.ndarray):
        return {name: table[name] for name in table.dtype.names} if table.dtype.names else None
    library = _library(table)
    if library == "pyarrow" and hasattr(table, "column_names"):
        return dict(zip(table.column_names, table.columns, strict=True))
    if library == "polars" and hasattr(table, "get_columns"):
        return {column.name: column for column in table.get_columns()}
    if library == "pandas" and table.ndim == 2:
        if table.columns.dtype.kind == "i" and all(d.kind in "fiub" for d in table.dtypes):
            return None  # DataFrame(matrix): its rows are vectors
        index = {name: table.index.get_level_values(name) for name in table.index.names if name}
        return index | dict(table.reset_index(drop=True).items())
    return None


def index(items: Any) -> Any:
    """The index of a pandas table or series, or None for any other input."""
    return getattr(items, "index", None) if _library(items) == "pandas" else None


def values(column: Any) -> Column:
    """A column in a form that needs no table library."""
    if isinstance(column, list):
        return column
    if isinstance(column, tuple):
        return list(column)
    library = _library(column)
    if library == "pyarrow":
        column = _from_arrow(column)
    elif library == "polars":
        column = _from_polars(column)
    elif library == "pandas" and column.ndim == 1:
        column = _from_pandas(column)
    if isinstance(column, list):
        return column
    array = np.asarray(column)
    return array if array.dtype.kind in "fiubM" or not array.ndim else array.tolist()


def _from_pandas(column: Any) -> Any:
    if column.dtype.kind == "M":
        return column.to_numpy(dtype="datetime64[us]", na_value=np.datetime64("NaT"))
    if isinstance(column.dtype, np.dtype):
        return column.to_numpy()
    return column.astype(object).to_numpy(na_value=None)


def _from_polars(column: Any) -> Any:
    kind = column.dtype.base_type().__name__
    if kind == "Datetime":
        return column.to_numpy()
    if not column.null_count() and len(column):
        if kind == "List" and (lengths := column.list.len()).min() == lengths.max() != 0:
            column, kind = column.list.to_array(lengths.max()), "Array"
        if kind == "Array" and column.dtype.inner.is_numeric():
            return column.to_numpy()
    return column.to_list()


def _from_arrow(column: Any) -> Any:
    if hasattr(column, "chunks"):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if hasattr(column.type, "shape"):  # a tensor, which is stored as a list
        column = column.storage
    kind = str(column.type)
    if kind.startswith(("timestamp", "string", "large_string")):
        return column.to_numpy(zero_copy_only=False)
    if hasattr(column, "value_lengths") and not column.null_count and len(column):
        lengths = column.value_lengths().to_numpy()
        if not kind.startswith("map") and lengths.min() == lengths.max() != 0:
            flat = column.flatten().to_numpy(zero_copy_only=False)
            if flat.dtype.kind in "fiub":
                return flat.reshape(len(column), -1)
    return column.to_pylist()
