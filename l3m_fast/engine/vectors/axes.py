"""Turn a long stream's vectors onto its principal axes, before they enter the screen.

A rotation changes no cosine. But embeddings vary far more in some directions than in others, and
with those first, the screen can rule most items out after reading a small part of their bytes.
The axes affect only speed, so it does not matter when they are fitted, or by which BLAS.
"""

import math

import numpy as np

from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Core, Scratch
from l3m_fast.engine.state.stream import UNIT, Dense
from l3m_fast.engine.vectors.panels import PANEL, panel_at, set_columns
from l3m_fast.engine.vectors.products import four_by_panel, one_by_panel
from l3m_fast.engine.vectors.vectors import rounded_units

_SHORTEST, _PER_DIMENSION = 8192, 32
"""A stream needs this many items, and this many per dimension, to repay the time of a fit."""

_WORTHWHILE = 0.7
"""The share of the variance that the first half of the axes must hold. By chance it is near 0.6."""


@entry
def _next_due(core: Core) -> int:
    """A stream of the block that is due for a fit, or -1."""
    length = max(_SHORTEST, _PER_DIMENSION * core.plan.width)
    for index in range(len(core.block.arrivals) if 64 <= core.plan.width <= 2048 else 0):
        stream = core.streams[core.block.arrivals[index].stream]
        count = len(stream.dense.squares)
        if count >= length and stream.base + count >= stream.dense.axes.due:
            stream.dense.axes.due = stream.base + 8 * count
            return core.block.arrivals[index].stream
    return -1


def update_axes(core: Core) -> None:
    while (number := _next_due(core)) >= 0:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # Idle BLAS threads spin, and would take the scan's cores.
            _fit(core.streams[number].dense, core.plan.width)


def _fit(dense: Dense, width: int) -> None:
    step = max(len(dense.squares) // (10 * width), 1)
    lengths = np.sqrt(dense.squares.view()[::step, None]) + 1e-300
    sample = (dense.rows.view().reshape(-1, width)[::step] / lengths).astype(np.float32)
    sample -= sample.mean(axis=0)
    variances, vectors = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    if variances[width // 2 :].sum() <= _WORTHWHILE * variances.sum():
        return
    axes, first = vectors.T[::-1].copy(), width // 8
    # Mix the first few, or the largest would set the step with which all are rounded to bytes.
    axes[:first] = (
        np.linalg.qr(np.random.default_rng(0).normal(size=(first, first)))[0] @ axes[:first]
    )
    error = np.rint(axes * UNIT) / UNIT - axes
    # A turned vector is off by at most the spectral norm of that error, plus its own rounding.
    off = np.linalg.norm(error.T @ error) ** 0.5 + 0.501 * math.sqrt(width) / UNIT
    set_columns(dense.axes.panels, axes * UNIT)
    dense.axes.slack, dense.screen.built = 2 * off + off**2, 0


@kernel
def turn(dense: Dense, width: int, items: Vec[int], work: Scratch) -> int:
    """Write some items' unit vectors as rows of `work.turned`. Returns the length of a row."""
    out, axes, stride = work.turned, dense.axes.panels, (width + PANEL - 1) & -PANEL
    out.stretch((len(items) + 3) * stride)
    if not axes.width:
        for row in range(len(items)):
            square, start = dense.squares[items[row]], items[row] * width
            scale = 1 / math.sqrt(square) if square else 0.0
            for at in range(width):
                out[row * stride + at] = np.float32(float(dense.rows[start + at]) * scale)
        return stride
    rounded_units(dense, width, items, work.shorts)
    for column in range(0, width, PANEL):
        for row in range(0, len(items), 4):
            rows, to = work.shorts.address(row * width), out.address(row * stride + column)
            if len(items) == 1:
                one_by_panel(rows, panel_at(axes, column), width, to, stride)
            else:
                four_by_panel(rows, panel_at(axes, column), width, to, stride)
    for at in range(len(items) * stride):
        out[at] *= np.float32(1 / UNIT**2)
    return stride
