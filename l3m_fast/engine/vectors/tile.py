"""The screen's inner loops, which bound the cosines of queries with a tile of 64 items.

A tile starts with FACTS rows of 64 words. Then, for each group of four dimensions, it has 64
times four bytes, each plus BYTE_OFFSET. A query is a row of signed bytes, and a row of facts.
The dimensions are cut into STAGES equal runs, and a bound at depth d reads the first d + 1 of them.
From some group on, the groups may be multiplied in triples, as `products` describes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.instructions import F32, call, emitted, joined, load, splat, store
from l3m_fast.engine.runtime.lowering import I32, I64, instruction
from l3m_fast.engine.runtime.processor import LANES, SPARE_ADDERS
from l3m_fast.engine.vectors.panels import PANEL
from l3m_fast.engine.vectors.products import (
    BYTES,
    FLOATS,
    INTS,
    SHORT_SUMS,
    Triples,
    add_pair,
    lane_sums,
    multiply_add,
    products,
)

TILE, STAGES = PANEL, 16
SCALE, OFFSET, UNSEEN = range(3)
"""A vector's float32 facts, which `screen` defines. There is an UNSEEN + d for each depth d."""
FACTS = UNSEEN + STAGES // 2
"""In a tile, two depths share a word. As a float32 it is at least the even one's UNSEEN, and
shifted left by 16 bits it is at least the odd one's."""
EXCESS = UNSEEN + STAGES
"""A query has more facts, which are int32. EXCESS + d is what its own bytes add to each product at
depth d, through BYTE_OFFSET and in triples. EXCESS + STAGES is the same for `full_bound`."""
QUERY_FACTS = EXCESS + STAGES + 1
HEAD = 4 * TILE * FACTS

LARGEST_BYTE = 63 if SHORT_SUMS else 127
"""With 16-bit sums, two products of a query's byte and a tile's must not saturate."""
LARGEST_SQUARE = 32767 if SHORT_SUMS else 1 << 30
"""Of a rounded vector's norm. It bounds the true sum, so wrap-around on the way is harmless."""


def _bounds(
    b: Any, facts: Any, theirs: Callable[[Any], Any], sums: Any, depth: Any, excess: Any
) -> Any:
    """The bound that `screen` derives, without the terms that depend on the query alone."""

    def mine(fact: Any, kind: Any = F32) -> Any:
        return splat(b, load(b, b.add(facts, b.mul(fact, I64(4))), kind), LANES)

    sums, unseen = b.sub(sums, mine(b.add(excess, I64(EXCESS)), I32)), b.add(depth, I64(UNSEEN))
    if SHORT_SUMS:
        sums = b.ashr(b.shl(sums, INTS([16] * LANES)), INTS([16] * LANES))
    shared = b.bitcast(theirs(b.add(b.lshr(depth, I64(1)), I64(UNSEEN))), INTS)
    shift = splat(b, b.trunc(b.mul(b.and_(depth, I64(1)), I64(16)), I32), LANES)
    bound = multiply_add(b, theirs(I64(OFFSET)), mine(unseen), b.shl(shared, shift))
    scaled = b.fmul(b.sitofp(sums, FLOATS), theirs(I64(SCALE)))
    return multiply_add(b, bound, mine(I64(SCALE)), scaled)


def _sift(count: int) -> Any:
    def body(b: Any, tile: Any, queries: Any, facts: Any, reach: Any, corrections: Any) -> Any:
        def theirs(item: int, fact: Any) -> Any:
            return load(b, b.add(tile, b.mul(fact, I64(4 * TILE))), FLOATS, 4 * item)

        rows, facts = cgutils.unpack_tuple(b, queries), cgutils.unpack_tuple(b, facts)
        depth, groups, begin, stop = cgutils.unpack_tuple(b, reach)
        columns = b.add(tile, I64(HEAD))
        reached: list[list[Any]] = [[] for _ in rows]
        triples = Triples(begin, stop, corrections) if SPARE_ADDERS and count > 1 else None
        found = products(b, BYTES, rows, I64(4), columns, I64(256), TILE, groups, triples)
        for query, item, sums in found:
            bounds = _bounds(b, facts[query], partial(theirs, item), sums, depth, depth)
            needed = splat(b, load(b, facts[query], F32, 4 * OFFSET), LANES)
            reached[query].append(b.fcmp_ordered(">=", bounds, needed))
        return cgutils.pack_array(b, [b.bitcast(joined(b, parts), I64) for parts in reached])

    each = types.UniTuple(types.int64, count)
    signature = each(types.int64, each, each, types.UniTuple(types.int64, 4), types.int64)
    return instruction(
        lambda typing, tile, queries, facts, reach, corrections: emitted(signature, body)
    )


sift_one, sift_four = _sift(1), _sift(4)
"""Bound a tile's cosines with a tuple of queries.

`reach` has the depth, its number of groups, and the groups at which its triples begin and stop.
`corrections` is the address of what `correct` gave for those. `sift_one` must have no triples.
Returns a mask for each query, with a bit for each item whose bound reaches the query's OFFSET fact.
"""


@instruction
def correct(typing: Any, tile: Any, start: Any, stop: Any, out: Any) -> Any:
    """Extend a tile's corrections over its triples from group `start` up to `stop`.

    An item's correction is minus its sum of x y. The TILE int32 before `out` hold those for the
    triples up to `start`, and the new ones are written at `out`.
    """

    def body(b: Any, tile: Any, start: Any, stop: Any, out: Any) -> None:
        places = range(0, 4 * TILE if SPARE_ADDERS else 0, 4 * LANES)
        totals = [cgutils.alloca_once_value(b, INTS(None)) for _ in places]
        with cgutils.for_range_slice(b, start, stop, I64(3)) as (group, _):
            address = b.add(tile, b.mul(group, I64(4 * TILE)))
            for at, total in zip(places, totals, strict=True):
                pair = [load(b, address, INTS, HEAD + at + more) for more in (0, 4 * TILE)]
                b.store(add_pair(b, b.load(total), pair, [INTS(None)] * 2), total)
        for at, total in zip(places, totals, strict=True):
            store(b, b.sub(load(b, out, INTS, at - 4 * TILE), b.load(total)), out, at)

    return emitted(types.none(*[types.int64] * 4), body)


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
        def theirs(fact: Any) -> Any:
            place = b.add(item, b.mul(fact, I64(TILE)))
            return splat(b, load(b, b.add(tile, b.mul(place, I64(4))), F32), LANES)

        total = cgutils.alloca_once_value(b, BYTES.total(None))
        with cgutils.for_range_slice(b, I64(0), size, I64(4 * LANES)) as (at, _):
            words = (load(b, b.add(start, at), INTS) for start in (row, query))
            b.store(BYTES.add(b, b.load(total), *words), total)
        whole = call(b, f"llvm.vector.reduce.add.v{LANES}i32", I32, lane_sums(b, b.load(total)))
        bounds = _bounds(b, facts, theirs, splat(b, whole, LANES), I64(STAGES - 1), I64(STAGES))
        return b.extract_element(bounds, I32(0))

    return emitted(types.float32(*[types.int64] * 6), body)
