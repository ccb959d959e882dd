"""The screen's inner loop: bound the cosines of a few queries with a tile of 64 items.

A tile starts with FACTS rows of 64 float32. Then, for each group of four dimensions, it has 64
times four unsigned bytes, offset by 128. A query is a row of signed bytes, and a row of facts.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.instructions import F32, call, lanes, load, splat, store
from l3m_fast.engine.runtime.lowering import I8, I32, I64, instruction
from l3m_fast.engine.runtime.processor import FAMILY

TILE = 64
SCALE, OFFSET, ERROR, NORM, TAILS = range(5)
"""Facts of a vector. TAILS + d is the norm of what lies past the first d + 1 eighths."""
FACTS = 12
SUMS = FACTS
"""A query has more facts: SUMS + d is the sum of its bytes in the first d + 1 eighths."""
QUERY_FACTS = 20
HEAD = 4 * TILE * FACTS

_VNNI, _AVX2 = FAMILY == "avx512vnni", FAMILY in ("avx512bw", "avx2", "avxvnni")

LARGEST_BYTE = 63 if _AVX2 else 127
"""Under AVX2, two products of a query byte and an offset byte must not saturate 16 bits."""
LARGEST_SQUARE = 32767 if _AVX2 else 1 << 30
"""Of a rounded vector's norm. It bounds the true sum, so wrap-around on the way is harmless."""

_INTS, _FLOATS = ir.VectorType(I32, 16), ir.VectorType(F32, 16)
_SHORTS = ir.VectorType(ir.IntType(16), 32)


def _multiply_add(b: Any, total: Any, items: Any, query: Any) -> Any:
    """Add, for each of 16 items, its four bytes times the query's four."""
    if _VNNI:
        as_bytes = binding.llvm_version_info >= (22,)
        pair = [b.bitcast(x, ir.VectorType(I8, 64)) if as_bytes else x for x in (items, query)]
        return call(b, "llvm.x86.avx512.vpdpbusd.512", _INTS, total, *pair)
    if _AVX2:
        half, short = ir.VectorType(I8, 32), ir.VectorType(ir.IntType(16), 16)
        parts = []
        for picks in (range(8), range(8, 16)):
            pair = [b.bitcast(lanes(b, x, picks), half) for x in (items, query)]
            parts.append(call(b, "llvm.x86.avx2.pmadd.ub.sw", short, *pair))
        both = b.shuffle_vector(*parts, ir.VectorType(I32, 32)(list(range(32))))
        return b.bitcast(b.add(b.bitcast(total, _SHORTS), both), _INTS)
    for shift in range(0, 32, 8):
        item = b.and_(b.lshr(items, _INTS([shift] * 16)), _INTS([255] * 16))
        signed = b.ashr(b.shl(query, _INTS([24 - shift] * 16)), _INTS([24] * 16))
        total = b.add(total, b.mul(item, signed))
    return total


def _products(b: Any, total: Any, query_sum: Any) -> Any:
    """The signed products, without the bytes' offset."""
    if _AVX2:
        total = b.add(total, b.lshr(total, _INTS([16] * 16)))
    total = b.sub(total, splat(b, b.shl(b.fptosi(query_sum, I32), I32(7)), 16))
    if _AVX2:
        total = b.ashr(b.shl(total, _INTS([16] * 16)), _INTS([16] * 16))
    return b.sitofp(total, _FLOATS)


def _emit(b: Any, count: int, values: list[Any]) -> Any:
    tile, queries, facts, width, groups, depth, out = values
    together = 4 if _VNNI or count == 1 else 1  # sixteens of items, as the registers allow
    staged = b.mul(depth, I64(4))
    masks = [I64(0)] * count
    for first in range(0, 4, together):
        cells = [(q, part) for q in range(count) for part in range(first, first + together)]
        totals = {cell: cgutils.alloca_once_value(b, _INTS(None)) for cell in cells}
        with cgutils.for_range(b, groups) as loop:
            row = b.add(tile, b.mul(loop.index, I64(4 * TILE)))
            for (q, part), total in totals.items():
                at = b.add(queries, b.add(b.mul(width, I64(q)), b.mul(loop.index, I64(4))))
                items, query = load(b, row, _INTS, HEAD + 64 * part), splat(b, load(b, at, I32), 16)
                b.store(_multiply_add(b, b.load(total), items, query), total)
        for (q, part), total in totals.items():

            def mine(fact: int, q: int = q) -> Any:
                start = b.add(facts, staged) if fact >= TAILS else facts
                return load(b, start, F32, 4 * (q * QUERY_FACTS + fact))

            def theirs(fact: int, part: int = part) -> Any:
                start = b.add(tile, b.mul(staged, I64(TILE))) if fact >= TAILS else tile
                return load(b, start, _FLOATS, 4 * TILE * fact + 64 * part)

            products = b.fmul(_products(b, b.load(total), mine(SUMS)), theirs(SCALE))
            bound = theirs(OFFSET)
            terms = ((ERROR, theirs(NORM)), (NORM, theirs(ERROR)), (TAILS, theirs(TAILS)))
            for fact, other in (*terms, (SCALE, products)):
                factor = splat(b, mine(fact), 16)
                bound = call(b, "llvm.fmuladd.v16f32", _FLOATS, factor, other, bound)
            store(b, bound, out, 4 * TILE * q + 64 * part)
            reached = b.fcmp_ordered(">=", bound, splat(b, mine(OFFSET), 16))
            bits = b.zext(b.bitcast(reached, ir.IntType(16)), I64)
            masks[q] = b.or_(masks[q], b.shl(bits, I64(16 * part)))
    union = I64(0)
    for q, mask in enumerate(masks):
        store(b, mask, out, 4 * TILE * 4 + 8 * q)
        union = b.or_(union, mask)
    return union


def _bound_tile(count: int) -> Any:
    @instruction
    def bound_tile(
        typing: Any,
        tile: Any,
        queries: Any,
        facts: Any,
        width: Any,
        groups: Any,
        depth: Any,
        out: Any,
    ) -> Any:
        """Read `groups` groups, which are `depth` + 1 eighths of the width.

        At `out` go four rows of 64 bounds, and then a mask per query of the bounds that reach its
        OFFSET fact. Returns the masks' union.
        """
        signature = types.int64(*[types.int64] * 7)
        return signature, lambda context, builder, _, values: _emit(builder, count, values)

    return bound_tile


bound_one, bound_four = _bound_tile(1), _bound_tile(4)
