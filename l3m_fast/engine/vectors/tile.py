"""The screen's inner loops, which bound the cosines of queries with a tile of 64 items.

A tile starts with FACTS rows of 64 float32. Then, for each group of four dimensions, it has 64
times four bytes, each plus BYTE_OFFSET. A query is a row of signed bytes, and a row of facts.
The dimensions are cut into STAGES equal runs, and a bound at depth d reads the first d + 1 of them.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.instructions import F32, call, emitted, load, splat, store
from l3m_fast.engine.runtime.lowering import I32, I64, instruction
from l3m_fast.engine.runtime.processor import LANES
from l3m_fast.engine.vectors.panels import PANEL
from l3m_fast.engine.vectors.products import (
    BYTE_OFFSET,
    BYTES,
    FLOATS,
    INTS,
    SHORT_SUMS,
    lane_sums,
    multiply_add,
    products,
)

TILE, STAGES = PANEL, 16
SCALE, OFFSET, ERROR, NORM, TAILS = range(5)
"""A vector's facts, which `screen` defines. TAILS + d is the norm of what depth d leaves unread."""
FACTS = TAILS + STAGES
SUMS = FACTS
"""A query has more facts: SUMS + d is the sum of the bytes that depth d reads."""
QUERY_FACTS = SUMS + STAGES
HEAD = 4 * TILE * FACTS

LARGEST_BYTE = 63 if SHORT_SUMS else 127
"""With 16-bit sums, two products of a query's byte and a tile's must not saturate."""
LARGEST_SQUARE = 32767 if SHORT_SUMS else 1 << 30
"""Of a rounded vector's norm. It bounds the true sum, so wrap-around on the way is harmless."""


def _mine(b: Any, facts: Any, depth: Any) -> dict[int, Any]:
    """Load a query's facts at a depth, each into every lane."""
    staged = b.add(facts, b.mul(depth, I64(4)))
    return {
        fact: splat(b, load(b, staged if fact >= TAILS else facts, F32, 4 * fact), LANES)
        for fact in (SCALE, OFFSET, ERROR, NORM, TAILS, SUMS)
    }


def _bounds(b: Any, mine: dict[int, Any], theirs: Callable[[int], Any], sums: Any) -> Any:
    """The bound that `screen` derives, without the terms that depend on the query alone."""
    sums = b.sub(sums, b.mul(b.fptosi(mine[SUMS], INTS), INTS([BYTE_OFFSET] * LANES)))
    if SHORT_SUMS:
        sums = b.ashr(b.shl(sums, INTS([16] * LANES)), INTS([16] * LANES))
    bound = theirs(OFFSET)
    for fact, other in ((ERROR, NORM), (NORM, ERROR), (TAILS, TAILS)):
        bound = multiply_add(b, bound, mine[fact], theirs(other))
    return multiply_add(b, bound, mine[SCALE], b.fmul(b.sitofp(sums, FLOATS), theirs(SCALE)))


def _sift(count: int) -> Any:
    def body(b: Any, tile: Any, queries: Any, facts: Any, groups: Any, depth: Any) -> Any:
        def theirs(item: int, fact: int) -> Any:
            start = b.add(tile, b.mul(depth, I64(4 * TILE))) if fact == TAILS else tile
            return load(b, start, FLOATS, 4 * (TILE * fact + item))

        rows, facts = cgutils.unpack_tuple(b, queries), cgutils.unpack_tuple(b, facts)
        columns, masks = b.add(tile, I64(HEAD)), [I64(0)] * count
        for query, item, sums in products(b, BYTES, rows, I64(4), columns, I64(256), TILE, groups):
            mine = _mine(b, facts[query], depth)
            reached = b.fcmp_ordered(
                ">=", _bounds(b, mine, partial(theirs, item), sums), mine[OFFSET]
            )
            bits = b.zext(b.bitcast(reached, ir.IntType(LANES)), I64)
            masks[query] = b.or_(masks[query], b.shl(bits, I64(item)))
        return cgutils.pack_array(b, masks)

    each = types.UniTuple(types.int64, count)
    signature = each(types.int64, each, each, types.int64, types.int64)
    return instruction(lambda typing, tile, queries, facts, groups, depth: emitted(signature, body))


sift_one, sift_four = _sift(1), _sift(4)
"""Bound a tile's cosines with a tuple of queries, by reading `groups` groups, which make `depth`.

Returns a mask for each query, with a bit for each item whose bound reaches the query's OFFSET fact.
"""


@instruction
def copy_strip(typing: Any, tile: Any, first: Any, out: Any, stride: Any) -> Any:
    """Write the bytes of LANES items from `first` on as rows at `out`, `stride` bytes apart.

    Each row is filled up to the stride with whatever follows the tile.
    """

    def body(b: Any, tile: Any, first: Any, out: Any, stride: Any) -> None:
        halves = [
            INTS([half + lane // 2 + lane % 2 * LANES for lane in range(LANES)])
            for half in (0, LANES // 2)
        ]
        with cgutils.for_range_slice(b, I64(0), stride, I64(4 * LANES)) as (at, _):
            start = b.add(tile, b.add(b.mul(at, I64(TILE)), b.mul(first, I64(4))))
            square = [load(b, start, INTS, HEAD + 4 * TILE * group) for group in range(LANES)]
            for _ in range(LANES.bit_length() - 1):  # so many perfect shuffles transpose it
                pairs = zip(square[: LANES // 2], square[LANES // 2 :], strict=True)
                square = [b.shuffle_vector(*pair, half) for pair in pairs for half in halves]
            for item, row in enumerate(square):
                store(b, row, b.add(b.add(out, at), b.mul(stride, b.add(first, I64(item)))))

    return emitted(types.none(*[types.int64] * 4), body)


@instruction
def full_bound(
    typing: Any, tile: Any, item: Any, row: Any, query: Any, facts: Any, size: Any
) -> Any:
    """The bound at full depth for one item of a tile, whose `size` bytes are also at `row`."""

    def body(b: Any, tile: Any, item: Any, row: Any, query: Any, facts: Any, size: Any) -> Any:
        def theirs(fact: int) -> Any:
            value = load(b, b.add(tile, b.mul(item, I64(4))), F32, 4 * TILE * fact)
            return FLOATS(None) if fact == TAILS else splat(b, value, LANES)

        total = cgutils.alloca_once_value(b, BYTES.total(None))
        with cgutils.for_range_slice(b, I64(0), size, I64(4 * LANES)) as (at, _):
            words = (load(b, b.add(start, at), INTS) for start in (row, query))
            b.store(BYTES.add(b, b.load(total), *words), total)
        whole = call(b, f"llvm.vector.reduce.add.v{LANES}i32", I32, lane_sums(b, b.load(total)))
        bounds = _bounds(b, _mine(b, facts, I64(STAGES - 1)), theirs, splat(b, whole, LANES))
        return b.extract_element(bounds, I32(0))

    return emitted(types.float32(*[types.int64] * 6), body)


@instruction
def count_bits(typing: Any, bits: Any) -> Any:
    return emitted(types.int64(types.int64), lambda b, bits: b.ctpop(bits))
