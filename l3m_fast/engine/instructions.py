"""Small operations that Numba has no word for, written in portable LLVM."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.lowering import I32, I64, instruction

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


def _dots(b: Any, left: Any, right: Any, width: Any, side: int) -> list[Any]:
    """Dot products of `side` adjacent float32 rows with `side` others.

    Products of two float32 are exact in float64, and each pair's are summed in one fixed order
    (eight lanes, then halves), so the result is the same for any `side` and on any processor.
    """
    wide = ir.VectorType(F64, 8)
    sums = [cgutils.alloca_once_value(b, wide(None)) for _ in range(side * side)]
    with cgutils.for_range(b, b.ashr(width, I64(3))) as loop:

        def part(start: Any, row: int) -> Any:
            at = b.add(b.mul(width, I64(4 * row)), b.mul(loop.index, I64(32)))
            return b.fpext(load(b, b.add(start, at), ir.VectorType(F32, 8)), wide)

        lefts, rights = ([part(start, row) for row in range(side)] for start in (left, right))
        for at, total in enumerate(sums):
            x, y = lefts[at // side], rights[at % side]
            b.store(call(b, "llvm.fmuladd.v8f64", wide, x, y, b.load(total)), total)
    results = []
    for total in map(b.load, sums):
        for half in (4, 2, 1):
            total = b.fadd(lanes(b, total, range(half)), lanes(b, total, range(half, 2 * half)))
        results.append(b.extract_element(total, I32(0)))
    return results


@instruction
def dot(typing: Any, left: Any, right: Any, width: Any) -> Any:
    """The dot product of the float32 rows at two addresses; `width` is a multiple of 8."""
    signature = types.float64(types.int64, types.int64, types.int64)
    return _simple(signature, lambda b, x, y, width: _dots(b, x, y, width, 1)[0])


@instruction
def dots(typing: Any, left: Any, right: Any, width: Any, out: Any, stride: Any) -> Any:
    """`dot` for four adjacent rows by four, as float64 rows at `out`, `stride` bytes apart."""

    def body(b: Any, left: Any, right: Any, width: Any, out: Any, stride: Any) -> None:
        for at, result in enumerate(_dots(b, left, right, width, 4)):
            store(b, result, b.add(out, b.mul(stride, I64(at // 4))), 8 * (at % 4))

    return _simple(types.none(*[types.int64] * 5), body)
