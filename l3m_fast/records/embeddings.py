"""Convert vectors of any numeric type and memory layout to rows of float32."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.records.values import NO_NUMBER, missing, wrong_type

MAX_WIDTH = 65_536
NOT_FINITE = "holds NaN or infinity"

_NUMBERS = msgspec.json.Decoder(list[float])


def vector(value: Any) -> NDArray[Any] | None:
    """One raw vector as a 1-D array of numbers, or None if it is missing."""
    if isinstance(value, np.ndarray) and value.dtype.kind != "O":
        array = np.asarray(value)
    elif isinstance(value, str):
        if value.strip().lower() in NO_NUMBER:
            return None
        array = _from_text(value)
    elif missing(value):
        return None
    else:
        try:
            array = np.asarray(value.tolist() if isinstance(value, np.ndarray) else value)
        except (ValueError, TypeError):
            raise wrong_type(value, "a flat list of numbers") from None
    if array.ndim != 1 or array.dtype.kind not in "fiub":
        raise wrong_type(value, "a flat list of numbers")
    if not 0 < len(array) <= MAX_WIDTH:
        raise ValueError(f"has {len(array):,} numbers; a vector has from 1 to {MAX_WIDTH:,}")
    return array


def _from_text(text: str) -> NDArray[Any]:
    """A CSV cell: a JSON list, or numbers between commas or, as NumPy prints them, spaces."""
    try:
        if "[" in text and "," in text:
            return np.array(_NUMBERS.decode(text))
        return np.array(text.strip("[]{} ").split("," if "," in text else None), np.float64)
    except ValueError:
        raise wrong_type(text, "a list of numbers") from None


def uniform_matrix(column: Any) -> NDArray[Any] | None:
    """A whole column as a 2-D array if it holds only vectors of one allowed width, else None."""
    if isinstance(column, list) and not set(map(type, column)) <= {list, tuple, np.ndarray}:
        return None
    try:
        matrix = np.asarray(column)
    except (ValueError, TypeError):
        return None
    usable = matrix.ndim == 2 and matrix.dtype.kind in "fiub" and 0 < matrix.shape[1] <= MAX_WIDTH
    return matrix if usable else None


def as_float32(rows: NDArray[Any]) -> NDArray[np.float32]:
    """One vector or a matrix of them as C-ordered float32, copied only if it is not yet that."""
    if rows.dtype.kind != "f" or rows.dtype.itemsize <= 4:
        return np.ascontiguousarray(rows, np.float32)
    # Only direction matters, and scaling by a power of two keeps it exactly.
    exponent = np.frexp(np.abs(rows).max(axis=-1, keepdims=True))[1]
    extreme = np.abs(exponent) > 100
    if extreme.any():
        rows = np.ldexp(rows, np.where(extreme, -exponent, 0))
    with np.errstate(over="ignore"):  # a row with NaN is not rescaled, and is refused later
        return np.ascontiguousarray(rows, np.float32)
