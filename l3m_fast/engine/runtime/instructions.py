"""Small operations that Numba has no word for, written in portable LLVM."""

import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.lowering import I32, I64, instruction

F32, F64 = ir.FloatType(), ir.DoubleType()


def load(builder: Any, address: Any, kind: Any, offset: int = 0) -> Any:
    """Emit an unaligned load from an integer address."""
    return builder.load(_pointer(builder, address, kind, offset), align=1)


def store(builder: Any, value: Any, address: Any, offset: int = 0) -> None:
    """Emit an unaligned store to an integer address."""
    builder.store(value, _pointer(builder, address, value.type, offset), align=1)


def _pointer(builder: Any, address: Any, kind: Any, offset: int) -> Any:
    start = builder.inttoptr(address, cgutils.voidptr_t)
    return builder.bitcast(builder.gep(start, [I64(offset)]), kind.as_pointer())


def lanes(builder: Any, vector: Any, picks: Any) -> Any:
    """Emit a vector of the picked lanes."""
    picks = list(picks)
    return builder.shuffle_vector(vector, vector, ir.VectorType(I32, len(picks))(picks))


def splat(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector with `value` in every lane."""
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return lanes(builder, one, [0] * count)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call to an LLVM intrinsic or the C library."""
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _simple(signature: Any, body: Any) -> tuple[Any, Any]:
    return signature, lambda context, builder, _, values: body(builder, *values)


@instruction
def load_word(typing: Any, address: Any) -> Any:
    """The eight bytes at an address."""
    return _simple(types.int64(types.int64), lambda b, address: load(b, address, I64))


def _prefetcher(nearness: int) -> Any:
    def body(b: Any, address: Any) -> None:
        pointer = b.inttoptr(address, cgutils.voidptr_t)
        call(b, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(nearness), I32(1))

    return instruction(lambda typing, address: _simple(types.none(types.int64), body))


prefetch, prefetch_far = _prefetcher(3), _prefetcher(2)
"""Start loading an address into the first or second cache, so that misses can overlap."""


@instruction
def bits_of(typing: Any, number: Any) -> Any:
    """A float's bit pattern."""
    return _simple(types.int64(types.float64), lambda b, number: b.bitcast(number, I64))


@instruction
def float_of(typing: Any, bits: Any) -> Any:
    """The float with a bit pattern."""
    return _simple(types.float64(types.int64), lambda b, bits: b.bitcast(bits, F64))


@instruction
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""
    return _simple(
        types.int64(types.int64), lambda b, x: call(b, "llvm.cttz.i64", I64, x, cgutils.false_bit)
    )


def _comparer(test: str, count: int) -> Any:
    def body(b: Any, address: Any, key: Any) -> Any:
        keys = load(b, address, ir.VectorType(I32, count))
        passed = b.icmp_signed(test, keys, splat(b, b.trunc(key, I32), count))
        return b.zext(b.bitcast(passed, ir.IntType(count)), I64)

    signature = types.int64(types.int64, types.int64)
    return instruction(lambda typing, address, key: _simple(signature, body))


matches, reaching = _comparer("==", 8), _comparer(">=", 64)
"""A bit for each 32-bit integer at an address: of 8 that equal a key, or of 64 that reach it."""


def _dots(b: Any, lefts: list[Any], rights: list[Any], width: Any) -> list[Any]:
    """The dot products of each left float32 row with each right one, up to eight to a vector.

    Products of two float32 are exact in float64, and each pair's are summed in one fixed order
    (eight lanes, then halves), so the result is the same for any rows and on any processor.
    """
    wide, narrow = ir.VectorType(F64, 8), ir.VectorType(F32, 8)
    cells = [cgutils.alloca_once_value(b, wide(None)) for _ in range(len(lefts) * len(rights))]
    with cgutils.for_range(b, b.ashr(width, I64(3))) as loop:
        at = b.mul(loop.index, I64(32))
        xs, ys = (
            [b.fpext(load(b, b.add(row, at), narrow), wide) for row in rows]
            for rows in (lefts, rights)
        )
        for cell, (x, y) in zip(cells, itertools.product(xs, ys), strict=True):
            b.store(call(b, "llvm.fmuladd.v8f64", wide, x, y, b.load(cell)), cell)
    sums = list(map(b.load, cells))
    for half in (4, 2, 1):
        lower = [at for at in range(sums[0].type.count * len(sums[:2])) if not at & half]
        masks = [ir.VectorType(I32, len(lower))([at + by for at in lower]) for by in (0, half)]
        pairs = zip(sums[::2], sums[1::2] or sums, strict=True)
        sums = [b.fadd(*(b.shuffle_vector(*pair, mask) for mask in masks)) for pair in pairs]
    return sums


@instruction
def dot(typing: Any, left: Any, right: Any, width: Any) -> Any:
    """The dot product of the float32 rows at two addresses; `width` is a multiple of 8."""
    return _simple(
        types.float64(types.int64, types.int64, types.int64),
        lambda b, x, y, width: b.extract_element(_dots(b, [x], [y], width)[0], I32(0)),
    )


@instruction
def dots_of_listed(typing: Any, left: Any, rows: Any, listed: Any, width: Any, out: Any) -> Any:
    """`dot` for one row by the four of `rows` whose indexes are at `listed`."""

    def body(b: Any, left: Any, rows: Any, listed: Any, width: Any, out: Any) -> None:
        size = b.mul(width, I64(4))
        rights = [b.add(rows, b.mul(size, load(b, listed, I64, 8 * at))) for at in range(4)]
        store(b, _dots(b, [left], rights, width)[0], out)

    return _simple(types.none(*[types.int64] * 5), body)


def _by_four(count: int) -> Any:
    def body(b: Any, left: Any, right: Any, last: Any, width: Any, out: Any, stride: Any) -> None:
        def rows(start: Any, count: int) -> list[Any]:
            starts = (b.add(start, b.mul(width, I64(4 * row))) for row in range(count))
            return [call(b, "llvm.umin.i64", I64, start, last) for start in starts]

        sums = _dots(b, rows(left, count), rows(right, 4), width)
        for row in range(count):
            four = lanes(b, sums[row // 2], range(row % 2 * 4, row % 2 * 4 + 4))
            store(b, four, b.add(out, b.mul(stride, I64(row))))

    signature = types.none(*[types.int64] * 6)
    return instruction(
        lambda typing, left, right, last, width, out, stride: _simple(signature, body)
    )


dots_of_one, dots_of_four = _by_four(1), _by_four(4)
"""`dot` for one or four adjacent rows by four others, as rows at `out`, `stride` bytes apart.
The row at `last` stands in for any beyond it."""
