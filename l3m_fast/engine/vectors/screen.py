"""The screen: eight-bit copies of the vectors, which bound their cosines from above.

A unit vector is c + r, for the stream's centre c, so cos(q, j) = q.c + c.r_j + r_q.r_j. Each r is
rounded to bytes, leaving an error e. By Cauchy-Schwarz, r_q.r_j is at most the product of the
rounded ones over the first few eighths of the dimensions, plus |e_q| |r_j| + |r_q| |e_j|, plus
the product of the norms of the unread tails.
"""

import math

import numpy as np

from l3m_fast.engine.runtime.jit import entry, kernel, unordered_kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import nearest
from l3m_fast.engine.state.block import Core, Scratch
from l3m_fast.engine.state.stream import Dense, Screen
from l3m_fast.engine.vectors.tile import (
    ERROR,
    FACTS,
    HEAD,
    LARGEST_BYTE,
    LARGEST_SQUARE,
    NORM,
    OFFSET,
    QUERY_FACTS,
    SCALE,
    SUMS,
    TAILS,
    TILE,
)

SMALLEST = 48
"""Streams with fewer vectors have no screen."""

MARGIN = 1e-4
"""Covers the float32 rounding in a bound."""


@kernel
def groups_in(width: int, depth: int) -> int:
    """Groups of four dimensions in the first `depth` + 1 eighths."""
    return (width >> 2) * (depth + 1) >> 3


@kernel
def tile_address(screen: Screen, width: int, tile: int) -> int:
    return screen.tiles.address(screen.shift + tile * (HEAD + TILE * width))


@unordered_kernel
def _product(left: Vec[np.float32], right: Vec[np.float32], start: int, stop: int) -> float:
    total = 0.0
    for at in range(start, stop):
        total += float(left[at]) * float(right[at])
    return total


@kernel
def _round(residual: Vec[np.float32], step: float, out: Vec[np.int8], start: int) -> int:
    square, scale = 0, 1 / step
    for at in range(len(residual)):
        byte = np.int32(nearest(float(residual[at]) * scale))
        out[start + at] = np.int8(byte)
        square += int(byte * byte)
    return square


@kernel
def quantise(dense: Dense, width: int, item: int, work: Scratch, slot: int) -> None:
    """Write a vector's bytes and facts at `slot` of `work.queries` and `work.facts`."""
    residual, centre, out = work.residual, dense.screen.centre, work.queries
    facts, row, start = work.facts, slot * QUERY_FACTS, slot * width
    scale = 1 / math.sqrt(dense.squares[item]) if dense.squares[item] else 0.0
    residual.stretch(width)
    peak = 0
    for at in range(width):
        residual[at] = np.float32(float(dense.rows[item * width + at]) * scale - centre[at])
        size = np.int32(abs(residual[at]) * np.float32(1 << 28))
        peak = int(size) if size > peak else peak
    square = 0.0
    for depth in range(7, -1, -1):
        facts[row + TAILS + depth] = np.float32(math.sqrt(square))
        square += _product(
            residual, residual, 4 * groups_in(width, depth - 1), 4 * groups_in(width, depth)
        )
    step = max((peak + 1) / (LARGEST_BYTE << 28), math.sqrt(square / LARGEST_SQUARE) * 1.002)
    while _round(residual, step, out, start) > LARGEST_SQUARE:
        step *= 1.02
    facts[row + SCALE] = np.float32(step)
    facts[row + OFFSET] = np.float32(_product(centre, residual, 0, width))
    total = 0
    for depth in range(8):
        for at in range(4 * groups_in(width, depth - 1), 4 * groups_in(width, depth)):
            total += int(out[start + at])
        facts[row + SUMS + depth] = np.float32(total)
    for at in range(width):
        residual[at] -= np.float32(step) * np.float32(out[start + at])
    error = math.sqrt(_product(residual, residual, 0, width))
    facts[row + ERROR] = np.float32(error)
    facts[row + NORM] = np.float32(math.sqrt(square) + error)


@kernel
def centre_square(screen: Screen) -> float:
    return _product(screen.centre, screen.centre, 0, len(screen.centre))


@kernel
def _recentre(dense: Dense, width: int) -> None:
    screen, count = dense.screen, len(dense.squares)
    screen.centre.stretch(0)
    screen.centre.resize(width)
    sample = range(0, count, 1 + (count >> 9))
    for item in sample:
        scale = 1 / (math.sqrt(dense.squares[item]) * len(sample)) if dense.squares[item] else 0.0
        for at in range(width):
            screen.centre[at] += np.float32(float(dense.rows[item * width + at]) * scale)
    screen.built, screen.count = count, 0


@kernel
def _make_room(dense: Dense, width: int) -> None:
    screen, count = dense.screen, len(dense.squares)
    if count >= 16 * screen.built:
        _recentre(dense, width)
    size = (count + TILE - 1) // TILE * (HEAD + TILE * width)
    if size + 64 > len(screen.tiles):
        kept = max(len(screen.tiles) - 64, 0)
        screen.tiles.stretch(size + 64)
        shift = -screen.tiles.address(0) & 63
        if shift != screen.shift:
            copy(screen.tiles.address(shift), screen.tiles.address(screen.shift), kept)
            screen.shift = shift
    screen.filled, screen.count = screen.count, count


@kernel
def _fill(dense: Dense, width: int, work: Scratch, tile: int) -> None:
    """Write the items of a tile that it does not have yet."""
    screen, address = dense.screen, tile_address(dense.screen, width, tile)
    work.queries.stretch(width)
    work.facts.stretch(QUERY_FACTS)
    if tile * TILE >= screen.filled:
        start = address - screen.tiles.address(0)
        for at in range(start, start + HEAD):
            screen.tiles[at] = np.uint8(0)
    for item in range(max(tile * TILE, screen.filled), min((tile + 1) * TILE, screen.count)):
        quantise(dense, width, item, work, 0)
        for at in range(width):
            work.queries[at] ^= np.int8(-128)
        cell = address + 4 * (item % TILE)
        for fact in range(FACTS):
            copy(cell + 4 * TILE * fact, work.facts.address(fact), 4)
        for group in range(width >> 2):
            copy(cell + HEAD + 4 * TILE * group, work.queries.address(4 * group), 4)


@entry
def update_screens(core: Core, thread: int, threads: int, phases: int) -> None:
    """In two phases, make room in the screens of the streams in the block, and fill them."""
    arrivals, width = core.block.arrivals, core.plan.width
    for index in range(len(arrivals) if width else 0):
        number = arrivals[index].stream
        if index and arrivals[index - 1].stream == number:
            continue
        dense = core.streams[number].dense
        if len(dense.squares) < SMALLEST:
            continue
        if phases & 1 and number % threads == thread:
            _make_room(dense, width)
        first, stop = dense.screen.filled // TILE, (dense.screen.count + TILE - 1) // TILE
        for tile in range(first + (thread + number) % threads, stop if phases & 2 else 0, threads):
            _fill(dense, width, core.scratch[thread], tile)
