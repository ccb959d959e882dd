"""Small operations that Numba lacks, written in portable LLVM."""

from functools import partial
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


def joined(builder: Any, vectors: list[Any]) -> Any:
    """Emit one vector with the lanes of several, whose number is a power of two."""
    while len(vectors) > 1:
        count = 2 * vectors[0].type.count
        picks = ir.VectorType(I32, count)(list(range(count)))
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [builder.shuffle_vector(*pair, picks) for pair in pairs]
    return vectors[0]


def splat(builder: Any, value: Any, count: int) -> Any:
    """Emit a vector with `value` in every lane."""
    one = builder.insert_element(ir.VectorType(value.type, 1)(None), value, I32(0))
    return lanes(builder, one, [0] * count)


def call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Emit a call to an LLVM intrinsic or the C library."""
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def emitted(signature: Any, body: Any) -> tuple[Any, Any]:
    """What an `instruction` returns, if `body(builder, *arguments)` emits its code."""
    return signature, lambda context, builder, _, values: body(builder, *values)


@instruction
def load_word(typing: Any, address: Any) -> Any:
    """The eight bytes at an address."""
    return emitted(types.int64(types.int64), lambda b, address: load(b, address, I64))


@instruction
def store_int32(typing: Any, address: Any, number: Any) -> Any:
    """Write a number at an address as an int32."""
    signature = types.none(types.int64, types.int64)
    return emitted(signature, lambda b, address, number: store(b, b.trunc(number, I32), address))


def fetch(builder: Any, address: Any, nearness: int) -> None:
    """Emit a prefetch: into the first cache for a `nearness` of 3, and the second for 2."""
    pointer = builder.inttoptr(address, cgutils.voidptr_t)
    call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, I32(0), I32(nearness), I32(1))


def _prefetcher(nearness: int) -> Any:
    body = partial(fetch, nearness=nearness)
    return instruction(lambda typing, address: emitted(types.none(types.int64), body))


prefetch, prefetch_far = _prefetcher(3), _prefetcher(2)
"""Start loading an address into the first or second cache, so that misses can overlap."""


@instruction
def bits_of(typing: Any, number: Any) -> Any:
    """A float's bit pattern."""
    return emitted(types.int64(types.float64), lambda b, number: b.bitcast(number, I64))


@instruction
def float_of(typing: Any, bits: Any) -> Any:
    """The float with a bit pattern."""
    return emitted(types.float64(types.int64), lambda b, bits: b.bitcast(bits, F64))


@instruction
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest set bit; 64 if there is none."""
    return emitted(
        types.int64(types.int64), lambda b, x: call(b, "llvm.cttz.i64", I64, x, cgutils.false_bit)
    )


@instruction
def count_bits(typing: Any, bits: Any) -> Any:
    """The number of set bits."""
    return emitted(types.int64(types.int64), lambda b, bits: b.ctpop(bits))


def _comparer(test: str, count: int) -> Any:
    def body(b: Any, address: Any, key: Any) -> Any:
        keys = load(b, address, ir.VectorType(I32, count))
        passed = b.icmp_signed(test, keys, splat(b, b.trunc(key, I32), count))
        return b.zext(b.bitcast(passed, ir.IntType(count)), I64)

    signature = types.int64(types.int64, types.int64)
    return instruction(lambda typing, address, key: emitted(signature, body))


matches, reaching = _comparer("==", 8), _comparer(">=", 64)
"""Compare the 32-bit integers at an address with a key, and return a mask with one bit for each.
`matches` tests 8 of them for equality, and `reaching` tests whether 64 are at least the key."""
