"""Rows that start from 16-bit cosines, and are made exact wherever that could change an answer.

With a long history, most links are too weak to matter, and 16-bit products take a quarter of the
time. Such a *rough* score is within a known error of the exact one. The links that carry much of
the mass are scored again, and so is the whole row if the decision is within that error. So
clusters and links are those of exact arithmetic, and only a probability's last digits are not.
"""

import math

import numpy as np
from numpy import float32 as f32

from l3m_fast.engine.plan import VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.instructions import float_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import exp, inverse, nearest_single, top_of
from l3m_fast.engine.scan.score import score
from l3m_fast.engine.state.block import Scratch
from l3m_fast.engine.state.stream import UNIT, Stream
from l3m_fast.engine.vectors.screen import FEWEST_SHORTS
from l3m_fast.engine.vectors.vectors import background

_LN2, _LOG2_E = f32(math.log(2)), f32(1 / math.log(2))


@kernel
def rough_error(plan: Plan, stream: Stream, i: int) -> float:
    """How far off item i's rough scores can be; 0 if its row is exact from the start."""
    live = stream.base + i - stream.items[i].first
    if live < FEWEST_SHORTS or plan.lead < 0 or not plan.width:
        return 0.0
    usable = plan.signals[plan.lead].kind == VECTOR_COSINE
    for index in range(plan.linked):  # a cosine that gates another signal has no simple error
        signal = plan.signals[index]
        for gate in range(len(signal.when)):
            usable &= signal.when[gate] != plan.lead
        for gate in range(len(signal.unless)):
            usable &= signal.unless[gate] != plan.lead
    slope = abs(plan.weights[plan.signals[plan.lead].offset]) / (1 - background(plan, stream, i))
    return slope * 1.01 * math.sqrt(plan.width) / UNIT if usable else 0.0


@kernel
def rough_exp(x: f32) -> float:
    """exp(x) for x <= 0, to five digits; 0 below -60."""
    y = (x if x > f32(-60) else f32(-60)) * _LOG2_E
    whole = nearest_single(y)
    r = (y - whole) * _LN2
    p = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    p = f32(1) + r * (f32(1) + r * (f32(1 / 2) + r * p))
    return np.float64(p) * float_of(int(np.int32(whole)) + 1023 << 52) if x > f32(-60) else 0.0


@kernel
def mass_ratio(plan: Plan, error: float) -> float:
    """The least that a rough mass over the exact one can be, or the exact over the rough."""
    return exp(-error * inverse(plan.gamma) - 2e-5)


@kernel
def list_reaching(row: Vec[float], at: int, low: int, high: int, bar: float, out: Vec[int]) -> None:
    """List each item j from `low` up to `high` whose `row[at + j]` reaches the bar."""
    out.stretch(0)
    for start in range(low, high, 256):
        stop = min(start + 256, high)
        for j in range(start, stop if top_of(row, at + start, at + stop, -math.inf) >= bar else 0):
            if row[at + j] >= bar:
                out.append(j)


@kernel
def sharpen(plan: Plan, stream: Stream, work: Scratch, i: int, row: Vec[float], at: int) -> None:
    """Make `row[at + j]` the exact score of i's link to j, for each j in `work.pairs.items`."""
    score(plan, stream, work, i)
    for pair in range(len(work.pairs.items)):
        row[at + work.pairs.items[pair]] = work.pairs.scores[pair]
