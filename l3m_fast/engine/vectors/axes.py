"""Turn a long stream's vectors onto its principal axes, before they enter the screen.

A rotation changes no cosine. But embeddings vary far more in some directions than in others, and
with those first, the screen can rule most items out after reading a small part of their bytes.
The axes affect only speed, so it does not matter when they are fitted, or by which BLAS.
"""

import math

import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Core, Scratch
from l3m_fast.engine.state.stream import UNIT, Dense
from l3m_fast.engine.vectors.panels import PANEL, panel_at, set_columns
from l3m_fast.engine.vectors.products import one_by_panel, six_by_panel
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
    """Fit the axes of the block's streams that have grown eightfold since their last fit."""
    while (number := _next_due(core)) >= 0:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # Idle BLAS threads spin, and would take the scan's cores.
            _fit(core.streams[number].dense, core.plan.width)


def _scatter(dense: Dense, width: int) -> NDArray[np.float32]:
    """The covariance of a sample of the unit vectors, up to a factor."""
    rows, squares = dense.rows.view().reshape(-1, width), dense.squares.view()
    sample = np.arange(0, len(rows), max(len(rows) // (10 * width), 1))
    scatter, total = np.zeros((width, width), np.float32), np.zeros(width, np.float32)
    for part in np.array_split(sample, 40):  # malloc would keep the memory of one large copy
        units = (rows[part] / (np.sqrt(squares[part, None]) + 1e-300)).astype(np.float32)
        scatter += units.T @ units
        total += units.sum(axis=0)
    scatter -= np.outer(total, total / len(sample))
    return scatter


def _fit(dense: Dense, width: int) -> None:
    scatter = _scatter(dense, width)
    # Half of the axes hold at most (1 + s) / 2 of the variance, if s is the variances' standard
    # deviation over their mean. That rules out a flat spectrum before the costly step.
    spread = 2 * _WORTHWHILE - 1
    if width * np.linalg.norm(scatter) ** 2 <= (1 + spread**2) * scatter.trace() ** 2:
        return
    variances, vectors = np.linalg.eigh(scatter.astype(np.float64))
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
    out.stretch((len(items) + 5) * stride)
    if not axes.width:
        for row in range(len(items)):
            square, start = dense.squares[items[row]], items[row] * width
            scale = 1 / math.sqrt(square) if square else 0.0
            for at in range(width):
                out[row * stride + at] = np.float32(float(dense.rows[start + at]) * scale)
        return stride
    rounded_units(dense, width, items, work.shorts)
    for column in range(0, width, PANEL):
        for row in range(0, len(items), 6):
            rows, to = work.shorts.address(row * width), out.address(row * stride + column)
            if len(items) == 1:
                one_by_panel(rows, panel_at(axes, column), width, to, stride, 0)
            else:
                six_by_panel(rows, panel_at(axes, column), width, to, stride, row // 6)
    for at in range(len(items) * stride):
        out[at] *= np.float32(1 / UNIT**2)
    return stride
