"""Evaluate a network with one hidden layer, giving the same bits on every processor."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.plan import Network
from l3m_fast.engine.runtime.instructions import F32, lanes, load, splat
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.lowering import I32, I64, instruction
from l3m_fast.engine.runtime.memory import Vec

UNITS = 64
"""Hidden units evaluated at a time; a network is padded to a multiple."""


@instruction
def _layer(typing: Any, inputs: Any, count: Any, first: Any, second: Any) -> Any:
    """relu(inputs . first + biases) . second for UNITS units, in one fixed order of summation."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        inputs, count, first, second = values
        kind = ir.VectorType(F32, UNITS)

        def row(index: Any) -> Any:
            return load(b, b.add(first, b.mul(index, I64(4 * UNITS))), kind)

        sums = cgutils.alloca_once_value(b, row(count))
        with cgutils.for_range(b, count) as loop:
            value = splat(b, load(b, b.add(inputs, b.mul(loop.index, I64(4))), F32), UNITS)
            b.store(b.fadd(b.load(sums), b.fmul(value, row(loop.index))), sums)
        total = b.load(sums)
        total = b.select(b.fcmp_ordered(">", total, kind(None)), total, kind(None))
        total = b.fmul(total, load(b, second, kind))
        for half in (32, 16, 8, 4, 2, 1):
            total = b.fadd(lanes(b, total, range(half)), lanes(b, total, range(half, 2 * half)))
        return b.extract_element(total, I32(0))

    return types.float32(*[types.int64] * 4), emit


@kernel
def evaluate(network: Network, rows: Vec[np.float32], row: int, clipped: Vec[np.float32]) -> float:
    """The score of one row of inputs. `clipped` is working space."""
    inputs = network.inputs
    clipped.stretch(inputs)
    for at in range(inputs):
        value = rows[row * inputs + at]
        value = value if value > network.low[at] else network.low[at]
        clipped[at] = value if value < network.high[at] else network.high[at]
    total = float(network.second[len(network.second) - 1])
    for unit in range(0, len(network.second) - 1, UNITS):
        first = network.first.address(unit * (inputs + 1))
        total += _layer(clipped.address(0), inputs, first, network.second.address(unit))
    return total
