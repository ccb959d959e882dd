"""A matrix of 16-bit integers, laid out as the panels that `products` multiplies."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Struct, Vec

PANEL = 64
"""A *panel* is this many columns: for each pair of dimensions in turn, every column's pair."""


class Panels(Struct):
    width: int  # of a column; it is even
    shift: int  # where the first panel starts, which is on a cache line
    numbers: Vec[np.int16]


def set_columns(panels: Panels, columns: NDArray[Any]) -> None:
    """Round each row of an array, and make it a column. The last panel is padded with zeros."""
    count, width = columns.shape
    whole = np.zeros((count + -count % PANEL, width), np.int16)
    whole[:count] = np.rint(columns)
    pairs = whole.view(np.int32).reshape(-1, PANEL, width // 2).transpose(0, 2, 1)
    panels.numbers.stretch(whole.size + 32)
    panels.width, panels.shift = width, -panels.numbers.address(0) % 64 // 2
    panels.numbers.view()[panels.shift :][: whole.size] = pairs.ravel().view(np.int16)


@kernel
def panel_at(panels: Panels, column: int) -> int:
    """The address of the panel that starts with a column."""
    return panels.numbers.address(panels.shift + column * panels.width)
