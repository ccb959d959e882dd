"""Convert a column: in one step if its values are all of one usual type, else value by value."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from l3m_fast.records import values
from l3m_fast.records.markup import plain_text
from l3m_fast.records.tables import Column

Converter = Callable[[Any], Any]


def absent(value: Any) -> bool:
    """Whether a converted value is None, NaN or "", so that the role's next field is tried."""
    return value is None or (type(value) in (float, str) and (value != value or value == ""))


def uniform_strings(column: Column, convert: Converter) -> Column | None:
    """A string or id converter's result for a column that needs no check of each value."""
    if not isinstance(column, list):
        return None
    kinds = set(map(type, column))
    is_id = convert in (values.identifier, values.stream_key)
    if is_id and kinds == {int}:
        return column
    if not kinds <= {str, type(None)} or (is_id and "" in column):
        return None
    joined = "".join(column if kinds == {str} else filter(None, column))
    if len(joined) > values.MAX_RECORD:
        return None
    if not joined.isascii() and (
        convert is values.stream_key or values.encodable(joined) is not joined
    ):
        return None
    if convert is values.prose and ("<" in joined or "&" in joined):
        return [
            plain_text(text) if text and ("<" in text or "&" in text) else text for text in column
        ]
    return column


def uniform_numbers(column: Column) -> Column | None:
    """`values.number` of a whole column if it holds only finite numbers and gaps, else None."""
    if isinstance(column, np.ndarray):
        plain = column.ndim == 1 and column.dtype.kind != "M"
    else:
        plain = set(map(type, column)) <= {int, float, type(None)}
    with suppress(OverflowError):
        if plain and not np.isinf(numbers := np.asarray(column, np.float64)).any():
            return numbers
    return None


def each(column: Column, convert: Converter) -> tuple[list[Any], dict[int, str]]:
    """Convert value by value; a bad one becomes None, and its row gets a message."""
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind != "M":
        column = column.tolist()
    converted, errors = [], {}
    for row, value in enumerate(column):
        try:
            converted.append(None if value is None else convert(value))
        except ValueError as error:
            converted.append(None)
            errors[row] = str(error)
    return converted, errors


def filled(column: Column | None, size: int, rows: list[int], more: Column) -> list[Any]:
    """A copy of `column`, or of `size` Nones, with the values of `more` at `rows`."""
    merged = [None] * size if column is None else _as_list(column)
    for row, value in zip(rows, _as_list(more), strict=True):
        if value is not None:
            merged[row] = value
    return merged


def _as_list(column: Column) -> list[Any]:
    return column.tolist() if isinstance(column, np.ndarray) and column.ndim == 1 else list(column)


def gaps(column: Column) -> list[int]:
    """The rows of a converted column that are absent."""
    if isinstance(column, np.ndarray):
        return np.flatnonzero(np.isnan(column)).tolist() if column.ndim == 1 else []
    return [row for row, value in enumerate(column) if absent(value)]
