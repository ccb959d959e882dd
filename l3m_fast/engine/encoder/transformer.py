"""BERT's forward pass, over the tokens of several texts laid end to end.

Nearly all the work is in the linear layers. Their inputs and weights are rounded to 16-bit
integers, each token and each unit by a scale of its own. So no text affects another's vectors.
"""

import math

import numpy as np
from numpy import float32 as f32

from l3m_fast.engine.runtime.instructions import prefetch_far
from l3m_fast.engine.runtime.jit import Ints, Vectors, entry, kernel, unordered_kernel
from l3m_fast.engine.runtime.lowering import copy, release
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.runtime.numeric import nearest_single
from l3m_fast.engine.vectors.panels import PANEL, Panels, panel_at
from l3m_fast.engine.vectors.products import (
    FLOAT_COLUMNS,
    FLOAT_ROWS,
    float_product,
    six_by_panel,
)

INPUT_NORM, WEIGHT_NORM = 32767, 65000
"""The lengths that rows are scaled to. By Cauchy-Schwarz, their products then fit in 32 bits."""

_ERF = tuple(map(f32, (4.30638e-5, 2.765672e-4, 1.520143e-4, 9.2705272e-3, 0.04228201, 0.07052308)))
"""Formula 7.1.28 of Abramowitz and Stegun: `_falling` with these is 1 - erf(x), within 3e-7."""
_EXP = tuple(f32(16.0**-power / math.factorial(power)) for power in range(6, 0, -1))
"""Taylor's series of exp(x / 16): `_falling` with these is exp(-x)."""


class Linear(Struct):
    panels: Panels  # a column for each unit
    scales: Vec[np.float32]  # by unit, padded to whole panels: what 1 stands for in its column
    biases: Vec[np.float32]


class Norm(Struct):
    scales: Vec[np.float32]
    biases: Vec[np.float32]


class Layer(Struct):
    attend: Linear  # gives the queries, already divided by the root of a head's size, keys, values
    mix: Linear
    mix_norm: Norm
    expand: Linear
    shrink: Linear
    shrink_norm: Norm


class Bert(Struct):
    heads: int
    epsilon: float
    norm: Norm
    layers: Vec[Layer]


class Workspace(Struct):
    tokens: Vec[np.float32]  # (tokens, width): each layer's input, and at last the result
    rounded: Vec[np.int16]  # a linear layer's input
    steps: Vec[np.float32]  # by token: what 1 stands for there
    sums: Vec[np.float32]  # that layer's output
    queries: Vec[np.float32]  # (width, FLOAT_COLUMNS): a few tokens' queries, transposed
    shares: Vec[np.float32]  # (keys, heads, FLOAT_COLUMNS): their attention to each token
    totals: Vec[np.float32]  # (heads, FLOAT_COLUMNS)
    mixed: Vec[np.float32]  # (FLOAT_COLUMNS, width and padding): their mixes of the values


@entry
def free_bert(bert: Bert) -> None:
    release(bert)


@entry
def free_workspace(work: Workspace) -> None:
    release(work)


@kernel
def _falling(x: f32, a: f32, b: f32, c: f32, d: f32, e: f32, f: f32) -> f32:
    """(1 + f x + e x**2 + ... + a x**6) ** -16."""
    p = f32(1) + x * (f + x * (e + x * (d + x * (c + x * (b + x * a)))))
    for _ in range(4):
        p *= p
    return f32(1) / p


@unordered_kernel
def _moments(row: Vec[f32], start: int, size: int) -> tuple[f32, f32]:
    """The sum of some numbers, and of their squares."""
    total = square = f32(0)
    for at in range(start, start + size):
        total += row[at]
        square += row[at] * row[at]
    return total, square


@kernel
def _round(work: Workspace, token: int, row: Vec[f32], start: int, size: int) -> None:
    """Make some numbers a token's input to the next linear layer."""
    step = f32(math.sqrt(_moments(row, start, size)[1]) * (1.0001 / INPUT_NORM) + 1e-30)
    work.steps[token], scale = step, f32(1) / step
    for at in range(size):
        whole = nearest_single(row[start + at] * scale)
        work.rounded[token * size + at] = np.int16(np.int32(whole))


@kernel
def _apply(linear: Linear, work: Workspace, count: int) -> int:
    """Run a linear layer from `work.rounded` into `work.sums`. Returns the length of a row."""
    inputs, units = linear.panels.width, len(linear.scales)
    for first in range(0, units, PANEL):
        panel = panel_at(linear.panels, first)
        for top in range(0, count, 6):
            rows, out = work.rounded.address(top * inputs), top * units + first
            for line in range(4 * 6):  # the cache lines of the result
                prefetch_far(work.sums.address(out + (line >> 2) * units + (line & 3) * 16))
            six_by_panel(rows, panel, inputs, work.sums.address(out), units, top // 6)
            for token in range(top, min(top + 6, count)):
                step, start = work.steps[token], token * units
                for unit in range(first, first + PANEL):
                    value = work.sums[start + unit] * step * linear.scales[unit]
                    work.sums[start + unit] = value + linear.biases[unit]
    return units


@kernel
def _normalise(bert: Bert, norm: Norm, work: Workspace, token: int) -> None:
    width, row = len(norm.scales), work.tokens
    start = token * width
    mean = _moments(row, start, width)[0] / f32(width)
    for at in range(start, start + width):
        row[at] -= mean
    scale = f32(1 / math.sqrt(_moments(row, start, width)[1] / width + bert.epsilon))
    for at in range(width):
        row[start + at] = row[start + at] * scale * norm.scales[at] + norm.biases[at]
    _round(work, token, row, start, width)


@kernel
def _add_and_normalise(bert: Bert, linear: Linear, norm: Norm, work: Workspace, count: int) -> None:
    width, units = len(norm.scales), _apply(linear, work, count)
    for token in range(count):
        for at in range(width):
            work.tokens[token * width + at] += work.sums[token * units + at]
        _normalise(bert, norm, work, token)


@kernel
def _softmax(shares: Vec[f32], totals: Vec[f32], keys: int) -> None:
    """Down each column of `shares`, but without the division by `totals`, the columns' sums."""
    size = len(totals)
    for at in range(size):
        totals[at] = shares[at]
    for key in range(1, keys):
        for at in range(size):
            totals[at] = (
                shares[key * size + at] if shares[key * size + at] > totals[at] else totals[at]
            )
    for key in range(keys):
        for at in range(size):
            below = totals[at] - shares[key * size + at]
            shares[key * size + at] = _falling(below if below < f32(50) else f32(50), *_EXP)
    for at in range(size):
        totals[at] = shares[at]
    for key in range(1, keys):
        for at in range(size):
            totals[at] += shares[key * size + at]


@kernel
def _attend(bert: Bert, work: Workspace, units: int, first: int, start: int, stop: int) -> None:
    """Attention for a few tokens from `first` on, in the text that runs from `start` to `stop`.

    Products are taken in whole blocks, and what lies past the tokens or a head is never used.
    """
    width, sums, shares, mixed = len(bert.norm.scales), work.sums, work.shares, work.mixed
    size, count, keys = width // bert.heads, min(stop - first, FLOAT_COLUMNS), stop - start
    columns, stride = len(work.totals), width + FLOAT_COLUMNS
    shares.resize((keys + FLOAT_ROWS) * columns)
    for token in range(count):
        for at in range(width):
            work.queries[at * FLOAT_COLUMNS + token] = sums[(first + token) * units + at]
    for head in range(bert.heads):
        queries = work.queries.address(head * size * FLOAT_COLUMNS), FLOAT_COLUMNS
        for key in range(0, keys, FLOAT_ROWS):
            left = sums.address((start + key) * units + width + head * size), units, 1
            out = shares.address(key * columns + head * FLOAT_COLUMNS), columns
            float_product(left, queries, size, out)
    _softmax(shares, work.totals, keys)
    for head in range(bert.heads):
        for token in range(0, count, FLOAT_ROWS):
            left = shares.address(head * FLOAT_COLUMNS + token), 1, columns
            for at in range(head * size, (head + 1) * size, FLOAT_COLUMNS):
                values = sums.address(start * units + 2 * width + at), units
                float_product(left, values, keys, (mixed.address(token * stride + at), stride))
    for token in range(count):
        for head in range(bert.heads):
            scale = f32(1) / work.totals[head * FLOAT_COLUMNS + token]
            for at in range(token * stride + head * size, token * stride + (head + 1) * size):
                mixed[at] *= scale
        _round(work, first + token, mixed, token * stride, width)


@kernel
def _expand(layer: Layer, work: Workspace, count: int) -> None:
    """The wide linear layer, and GELU on its output."""
    units, row = _apply(layer.expand, work, count), work.sums
    for token in range(count):
        for at in range(token * units, (token + 1) * units):
            x = row[at]
            tail = f32(0.5) * abs(x) * _falling(abs(x) * f32(0.5**0.5), *_ERF)
            row[at] = (x if x > f32(0) else f32(0)) - tail
        _round(work, token, row, token * units, layer.shrink.panels.width)


@entry
def forward(bert: Bert, work: Workspace, embeddings: Vectors, edges: Ints) -> None:
    """Fill `work.tokens`. Text k has the rows of `embeddings` from `edges[k]` to `edges[k + 1]`."""
    count, width = embeddings.shape
    widest = max(len(bert.layers[0].attend.scales), len(bert.layers[0].expand.scales))
    work.tokens.stretch(count * width)
    work.steps.stretch(count)
    work.rounded.resize((count + 6) * widest)
    work.sums.resize((count + FLOAT_ROWS) * widest)
    work.queries.resize(width * FLOAT_COLUMNS)
    work.totals.stretch(bert.heads * FLOAT_COLUMNS)
    work.mixed.stretch(FLOAT_COLUMNS * (width + FLOAT_COLUMNS))
    copy(work.tokens.address(0), np.int64(embeddings.ctypes.data), 4 * count * width)
    for token in range(count):
        _normalise(bert, bert.norm, work, token)
    for number in range(len(bert.layers)):
        layer = bert.layers[number]
        units = _apply(layer.attend, work, count)
        for text in range(len(edges) - 1):
            for first in range(edges[text], edges[text + 1], FLOAT_COLUMNS):
                _attend(bert, work, units, first, edges[text], edges[text + 1])
        _add_and_normalise(bert, layer.mix, layer.mix_norm, work, count)
        _expand(layer, work, count)
        _add_and_normalise(bert, layer.shrink, layer.shrink_norm, work, count)
