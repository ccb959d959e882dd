"""Elementary functions that vectorise, and give the same bits on every processor."""

import math

import numpy as np

from l3m_fast.engine.runtime.hashing import mix
from l3m_fast.engine.runtime.instructions import bits_of, float_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec

_LN2 = math.log(2)
_ROUND = 1.5 * 2**52
"""Floats of this size have no fraction, so adding it rounds a number into the lowest bits."""


@kernel
def exp(x: float) -> float:
    """exp(x) for x <= 0, to about 12 digits; exactly 1 at 0, and 0 below -700."""
    # exp(x) = 2**k * exp(r), for a whole k and a small r. Taylor's series gives exp(r).
    y = x if x > -700.0 else -700.0
    shifted = y * (1 / _LN2) + _ROUND
    r = y - (shifted - _ROUND) * _LN2
    p = 1 / 720 + r * (1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800))))
    p = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * p)))))
    return p * float_of(((bits_of(shifted) + 1023) & 2047) << 52) if x > -700.0 else 0.0


@kernel
def octaves(x: float) -> float:
    """log2(x) for x > 0, exact at powers of two and linear between them."""
    return float(bits_of(x)) * 2.0**-52 - 1023


@kernel
def inverse(gamma: float) -> float:
    """1 / gamma, kept finite so that 0 / gamma is 0."""
    return 1 / gamma if gamma > 1e-300 else 1e300


@kernel
def uniform(seed: int, position: int) -> float:
    """A draw from [0, 1) that depends only on the seed and the position."""
    return (mix(mix(seed ^ 0x5DEECE66D) ^ mix(~position)) & (1 << 53) - 1) * 2.0**-53


@kernel
def nearest(x: float) -> float:
    """The nearest whole number, for |x| below 2**51."""
    return (x + _ROUND) - _ROUND


@kernel
def nearest_single(x: np.float32) -> np.float32:
    """The same in float32, for |x| below 2**22."""
    return (x + np.float32(1.5 * 2**23)) - np.float32(1.5 * 2**23)


@kernel
def _ordered(bits: int) -> int:
    """Map a float's bits to an integer that sorts as the float does, or back again."""
    return bits ^ bits >> 63 & 0x7FFFFFFFFFFFFFFF


@kernel
def top_of(row: Vec[float], start: int, stop: int, top: float) -> float:
    """The largest of `top` and a range of a row. Comparing integers lets the loop vectorise."""
    best = _ordered(bits_of(top))
    for at in range(start, stop):
        best = max(best, _ordered(bits_of(row[at])))
    return float(float_of(_ordered(best)))
