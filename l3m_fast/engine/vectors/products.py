"""Multiply a few rows by a block of columns, with the processor's best instruction for the type.

Everything is read as 32-bit words: a float, two 16-bit integers or four bytes. At each step, one
word of a row is multiplied with one word of every column, and the columns' words lie side by side.

Where the processor has adders to spare, steps on bytes are taken in *triples*. The first two of a
triple share one multiplication, by Winograd's identity for a column's x, y and a row's u, v:

    x u + y v = (x + v) (y + u) - x y - u v

The last two terms depend on one side alone, so the caller takes them off. The sums are exact as
long as x + v and y + u fit in a byte.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.instructions import (
    F32,
    call,
    emitted,
    fetch,
    lanes,
    load,
    splat,
    store,
)
from l3m_fast.engine.runtime.lowering import I32, I64, instruction
from l3m_fast.engine.runtime.processor import FAMILY, LANES, REGISTERS, allow_dot_product
from l3m_fast.engine.vectors.panels import PANEL

INTS, FLOATS = ir.VectorType(I32, LANES), ir.VectorType(F32, LANES)
_BYTES, _SHORTS = (ir.VectorType(ir.IntType(bits), LANES * 32 // bits) for bits in (8, 16))
_PAIRS = ir.VectorType(I32, 2 * LANES)
_VNNI, _X86 = FAMILY.endswith("vnni"), FAMILY.startswith("avx")

BYTE_OFFSET = 128 if _X86 else 0
"""Added to the columns' bytes, because x86 multiplies an unsigned byte by a signed one."""
SHORT_SUMS = _X86 and not _VNNI
"""Without VNNI, x86 sums products of bytes in 16 bits. Only the low 16 bits of a sum are right."""

FLOAT_COLUMNS, FLOAT_ROWS = 16, 8


class Arithmetic(NamedTuple):
    """`add(builder, total, columns, row)` adds one step's products to a sum of type `total`."""

    add: Callable[[Any, Any, Any, Any], Any]
    total: Any


class Triples(NamedTuple):
    """Where steps are taken in threes. Each column's sum starts from its int32 at `start`."""

    begin: Any  # the first step of the first triple
    stop: Any  # the step after the last one
    start: Any


def _add_bytes(b: Any, total: Any, columns: Any, row: Any) -> Any:
    pair = b.bitcast(columns, _BYTES), b.bitcast(row, _BYTES)
    if _VNNI:
        return call(b, f"llvm.x86.avx512.vpdpbusd.{32 * LANES}", INTS, total, *pair)
    if _X86:
        name = "avx512.pmaddubs.w.512" if LANES == 16 else "avx2.pmadd.ub.sw"
        return b.add(total, call(b, f"llvm.x86.{name}", _SHORTS, *pair))
    if FAMILY == "dotprod":
        allow_dot_product(b)
        return call(b, "llvm.aarch64.neon.sdot.v4i32.v16i8", INTS, total, *pair)
    # Take the even bytes and then the odd ones as 16-bit integers. Two products fit in 16 bits.
    eight, halves = _SHORTS([8] * 2 * LANES), [b.bitcast(x, _SHORTS) for x in pair]
    even = b.mul(*(b.ashr(b.shl(x, eight), eight) for x in halves))
    both = b.add(even, b.mul(*(b.ashr(x, eight) for x in halves)))
    return b.add(total, b.sext(both, _PAIRS))


def _add_shorts(b: Any, total: Any, columns: Any, row: Any) -> Any:
    pair = b.bitcast(columns, _SHORTS), b.bitcast(row, _SHORTS)
    if _VNNI:
        return call(b, f"llvm.x86.avx512.vpdpwssd.{32 * LANES}", INTS, total, *pair)
    if _X86:
        name = "avx512.pmaddw.d.512" if LANES == 16 else "avx2.pmadd.wd"
        return b.add(total, call(b, f"llvm.x86.{name}", INTS, *pair))
    return b.add(total, b.mul(*(b.sext(x, _PAIRS) for x in pair)))


def add_pair(b: Any, total: Any, columns: Sequence[Any], row: Sequence[Any]) -> Any:
    """Emit `total + (x + v) (y + u)`. The first factor keeps its BYTE_OFFSET."""
    x, y, u, v = (b.bitcast(word, _BYTES) for word in (*columns, *row))
    return _add_bytes(b, total, b.add(x, v), b.add(y, b.sub(u, _BYTES([BYTE_OFFSET] * 4 * LANES))))


def multiply_add(b: Any, total: Any, left: Any, right: Any) -> Any:
    """Emit `total + left * right` for a register of floats."""
    pair = b.bitcast(left, FLOATS), b.bitcast(right, FLOATS)
    return call(b, f"llvm.fmuladd.v{LANES}f32", FLOATS, *pair, total)


BYTES = Arithmetic(_add_bytes, _SHORTS if SHORT_SUMS else _PAIRS if FAMILY == "portable" else INTS)
SHORTS = Arithmetic(_add_shorts, INTS if _X86 else _PAIRS)


def lane_sums(b: Any, total: Any) -> Any:
    """Emit one sum for each 32-bit lane, from a sum that an `Arithmetic` keeps in two parts."""
    if total.type == _SHORTS:
        total = b.bitcast(total, INTS)
        return b.add(total, b.lshr(total, INTS([16] * LANES)))
    if total.type == _PAIRS:
        return b.add(*(lanes(b, total, range(odd, 2 * LANES, 2)) for odd in (0, 1)))
    return total


def products(
    b: Any,
    kind: Arithmetic,
    rows: list[Any],
    row_step: Any,
    columns: Any,
    column_step: Any,
    count: int,
    steps: Any,
    triples: Triples | None = None,
    ahead: Any = None,
) -> Iterator[tuple[int, int, Any]]:
    """Emit the products of some rows with `count` columns; all are given by their addresses.

    A step moves on by `row_step` and `column_step` bytes. The columns are taken in as few passes
    as the registers allow. Each step prefetches a cache line from `ahead` on, if that is given.
    Yields a row's number, a column's, and LANES sums from that column on.
    """

    def multiply(step: Any, size: int, places: range, totals: list[list[Any]]) -> None:
        """Add the products of one step, or of a pair."""
        taken = [b.add(step, I64(more)) for more in range(size)]
        starts = [b.add(columns, b.mul(at, column_step)) for at in taken]
        words = [[load(b, start, INTS, 4 * place) for start in starts] for place in places]
        if ahead is not None:
            fetch(b, b.add(ahead, b.mul(step, I64(64))), 2)
        for row, cells in zip(rows, totals, strict=True):
            own = [splat(b, load(b, b.add(row, b.mul(at, row_step)), I32), LANES) for at in taken]
            for cell, column in zip(cells, words, strict=True):
                if size == 1:
                    b.store(kind.add(b, b.load(cell), *column, *own), cell)
                else:
                    b.store(add_pair(b, b.load(cell), column, own), cell)

    room = REGISTERS * 3 // 4 // len(rows) // (2 if kind.total == _PAIRS else 1)
    together = min(count, LANES << max(room.bit_length() - 1, 0))
    for first in range(0, count, together):
        places = range(first, first + together, LANES)
        starts = [
            load(b, triples.start, INTS, 4 * place) if triples else kind.total(None)
            for place in places
        ]
        totals = [[cgutils.alloca_once_value(b, start) for start in starts] for _ in rows]
        begin, stop = triples[:2] if triples else (steps, steps)
        with cgutils.for_range(b, b.sub(steps, b.sub(stop, begin))) as loop:  # outside the triples
            skipped = b.select(b.icmp_signed(">=", loop.index, begin), b.sub(stop, begin), I64(0))
            multiply(b.add(loop.index, skipped), 1, places, totals)
        if triples:
            with cgutils.for_range_slice(b, begin, stop, I64(3)) as (step, _):
                multiply(step, 2, places, totals)
                multiply(b.add(step, I64(2)), 1, places, totals)
        for number, cells in enumerate(totals):
            for place, total in zip(places, map(b.load, cells), strict=True):
                yield number, place, lane_sums(b, total)


def _panel_product(count: int) -> Any:
    def body(b: Any, rows: Any, panel: Any, width: Any, out: Any, stride: Any, part: Any) -> None:
        starts = [b.add(rows, b.mul(width, I64(2 * row))) for row in range(count)]
        steps, quarter = b.ashr(width, I64(1)), b.mul(width, I64(PANEL // 2))
        ahead = b.add(panel, b.mul(quarter, b.add(b.and_(part, I64(3)), I64(4))))
        ahead = ahead if count > 1 else None
        found = products(b, SHORTS, starts, I64(4), panel, I64(256), PANEL, steps, ahead=ahead)
        for row, at, sums in found:
            store(b, b.sitofp(sums, FLOATS), b.add(out, b.mul(stride, I64(4 * row))), 4 * at)

    signature = types.none(*[types.int64] * 6)
    return instruction(lambda _, rows, panel, width, out, stride, part: emitted(signature, body))


one_by_panel, six_by_panel = map(_panel_product, (1, 6))
"""Multiply one row of `width` 16-bit integers, or six adjacent ones, by a panel.

The sums must fit in 32 bits. They are exact, and are then written as float32 rows at `out`,
`stride` floats apart. Meanwhile six rows prefetch a quarter of the next panel, chosen by `part`.
"""


@instruction
def float_product(typing: Any, left: Any, right: Any, steps: Any, out: Any) -> Any:
    """Multiply FLOAT_ROWS rows of `steps` float32 by FLOAT_COLUMNS columns.

    Each matrix is a tuple of its address and its strides, in floats: `left` has one between rows
    and one along them, while `right` and `out` have only the first.
    """

    def body(b: Any, left: Any, right: Any, steps: Any, out: Any) -> None:
        def unpack(matrix: Any) -> list[Any]:
            address, *strides = cgutils.unpack_tuple(b, matrix)
            return [address, *(b.mul(stride, I64(4)) for stride in strides)]

        (start, between, along), (to, stride) = unpack(left), unpack(out)
        rows = [b.add(start, b.mul(between, I64(row))) for row in range(FLOAT_ROWS)]
        kind, (columns, down) = Arithmetic(multiply_add, FLOATS), unpack(right)
        for row, at, sums in products(b, kind, rows, along, columns, down, FLOAT_COLUMNS, steps):
            store(b, sums, b.add(to, b.mul(stride, I64(row))), 4 * at)

    two, three = (types.UniTuple(types.int64, size) for size in (2, 3))
    return emitted(types.none(three, two, types.int64, two), body)
