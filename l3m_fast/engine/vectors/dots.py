"""Exact dot products of float32 rows, several at a time."""

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.instructions import F32, F64, call, emitted, lanes, load, store
from l3m_fast.engine.runtime.lowering import I32, I64, instruction


def _dots(b: Any, pairs: list[tuple[Any, Any]], width: Any) -> list[Any]:
    """The dot products of pairs of float32 rows, up to eight to a vector.

    Products of two float32 are exact in float64, and each pair's are summed in one fixed order
    (eight lanes, then halves), so the result is the same for any rows and on any processor.
    """
    wide, narrow = ir.VectorType(F64, 8), ir.VectorType(F32, 8)
    cells = [cgutils.alloca_once_value(b, wide(None)) for _ in pairs]
    with cgutils.for_range(b, b.ashr(width, I64(3))) as loop:
        at, rows = b.mul(loop.index, I64(32)), dict.fromkeys(itertools.chain(*pairs))
        parts = {row: b.fpext(load(b, b.add(row, at), narrow), wide) for row in rows}
        for cell, (x, y) in zip(cells, pairs, strict=True):
            b.store(call(b, "llvm.fmuladd.v8f64", wide, parts[x], parts[y], b.load(cell)), cell)
    sums = list(map(b.load, cells))
    for half in (4, 2, 1):
        lower = [at for at in range(sums[0].type.count * len(sums[:2])) if not at & half]
        masks = [ir.VectorType(I32, len(lower))([at + by for at in lower]) for by in (0, half)]
        twos = zip(sums[::2], sums[1::2] or sums, strict=True)
        sums = [b.fadd(*(b.shuffle_vector(*two, mask) for mask in masks)) for two in twos]
    return sums


@instruction
def dot(typing: Any, left: Any, right: Any, width: Any) -> Any:
    """The dot product of the float32 rows at two addresses; `width` is a multiple of 8."""
    return emitted(
        types.float64(types.int64, types.int64, types.int64),
        lambda b, x, y, width: b.extract_element(_dots(b, [(x, y)], width)[0], I32(0)),
    )


@instruction
def dots_of_pairs(typing: Any, lefts: Any, rights: Any, width: Any, out: Any) -> Any:
    """`dot` for four pairs of rows, from two tuples of addresses. The products go at `out`."""

    def body(b: Any, lefts: Any, rights: Any, width: Any, out: Any) -> None:
        pairs = zip(cgutils.unpack_tuple(b, lefts), cgutils.unpack_tuple(b, rights), strict=True)
        store(b, _dots(b, list(pairs), width)[0], out)

    four = types.UniTuple(types.int64, 4)
    return emitted(types.none(four, four, types.int64, types.int64), body)


def _by_four(count: int) -> Any:
    def body(b: Any, lefts: Any, right: Any, last: Any, width: Any, out: Any, stride: Any) -> None:
        starts = (b.add(right, b.mul(width, I64(4 * row))) for row in range(4))
        rights = [call(b, "llvm.umin.i64", I64, start, last) for start in starts]
        sums = _dots(b, list(itertools.product(cgutils.unpack_tuple(b, lefts), rights)), width)
        for row in range(count):
            four = lanes(b, sums[row // 2], range(row % 2 * 4, row % 2 * 4 + 4))
            store(b, four, b.add(out, b.mul(stride, I64(row))))

    signature = types.none(types.UniTuple(types.int64, count), *[types.int64] * 5)
    return instruction(
        lambda typing, lefts, right, last, width, out, stride: emitted(signature, body)
    )


dots_of_one, dots_of_four = _by_four(1), _by_four(4)
"""`dot` for a tuple of one or four rows by four adjacent ones from `right` on.

The products go in rows at `out`, `stride` bytes apart. The row at `last` stands in for any past it.
"""
