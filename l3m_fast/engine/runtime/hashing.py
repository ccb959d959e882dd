"""Hashes, a table from a hash to the latest item that had it, and lists of byte strings."""

import numpy as np

from l3m_fast.engine.runtime.instructions import load_word
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.lowering import copy, release, swap
from l3m_fast.engine.runtime.memory import Struct, Vec

ODD = -7046029254386353131
"""2**64 over the golden ratio, as a signed integer."""


class Table(Struct):
    """Maps a hash to the serial of the latest item that had it, by open addressing."""

    used: int  # pairs that are not free
    cells: Vec[int]  # pairs of key and serial; key 0 is free
    spare: Vec[int]  # holds the old cells during a rebuild


class Ragged(Struct):
    """Byte strings laid end to end in `data`. String k ends at `ends[k]`."""

    ends: Vec[int]
    data: Vec[np.uint8]


@kernel
def mix(x: int) -> int:
    """Scramble an integer, so that each of its bits affects every bit of the result."""
    x = (x ^ ((x >> 32) & 0xFFFFFFFF)) * ODD
    x = (x ^ ((x >> 29) & 0x7FFFFFFFF)) * ODD
    return x ^ ((x >> 32) & 0xFFFFFFFF)


@kernel
def _with_word(h: int, address: int) -> int:
    h = (h ^ int(load_word(address))) * ODD
    return h ^ (h >> 32) & 0xFFFFFFFF


@kernel
def _with_rest(h: int, address: int, size: int) -> int:
    """Finish the hash of `size` bytes, whose whole words are in `h`."""
    if size & 7:
        h ^= load_word(address + (size & ~7)) & ((1 << 8 * (size & 7)) - 1)
    return mix(h) | 1 << 62


@kernel
def hash_bytes(seed: int, address: int, size: int) -> int:
    """A non-zero hash. Up to seven bytes past the end are read, and ignored."""
    h = mix(seed ^ size)
    for at in range(size >> 3):
        h = _with_word(h, address + 8 * at)
    return _with_rest(h, address, size)


@kernel
def hash_four(address: int, size: int, out: Vec[int], at: int) -> None:
    """`hash_bytes` with seed 0 of four adjacent strings, in about the time that one takes."""
    a = b = c = d = mix(size)
    for word in range(address, address + (size & ~7), 8):
        a, b = _with_word(a, word), _with_word(b, word + size)
        c, d = _with_word(c, word + 2 * size), _with_word(d, word + 3 * size)
    for place in range(min(4, len(out) - at)):
        out[at + place] = _with_rest((a, b, c, d)[place], address + place * size, size)


@kernel
def _cell(cells: Vec[int], key: int) -> int:
    """Where a key is, or else the free cell where it belongs."""
    mask = len(cells) - 2
    at = key & mask
    while cells[at] != key and cells[at] != 0:
        at = (at + 2) & mask
    return at


@kernel
def latest(table: Table, key: int, first: int) -> int:
    """The serial of the latest item with `key`, or -1 if none from `first` on has it."""
    if key == 0 or table.used == 0:
        return -1
    at = _cell(table.cells, key)
    return table.cells[at + 1] if table.cells[at] == key and table.cells[at + 1] >= first else -1


@kernel
def _rebuild(table: Table, first: int) -> None:
    """Resize the table to fit the items from serial `first` on, and drop the others."""
    old, cells = table.spare, table.cells
    swap(old, cells)
    table.used = 0
    for at in range(0, len(old), 2):
        table.used += old[at] != 0 and old[at + 1] >= first
    size = 16
    while size < 5 * table.used:
        size *= 2
    cells.resize(size)
    for at in range(0, len(old), 2):
        if old[at] != 0 and old[at + 1] >= first:
            to = _cell(cells, old[at])
            cells[to], cells[to + 1] = old[at], old[at + 1]
    release(old)


@kernel
def note(table: Table, key: int, serial: int, first: int) -> None:
    """Record the latest item with `key`. Items before `first` are forgotten when space runs out."""
    if key != 0:
        if 10 * table.used >= 3 * len(table.cells):
            _rebuild(table, first)
        at = _cell(table.cells, key)
        table.used += table.cells[at] == 0
        table.cells[at], table.cells[at + 1] = key, serial


@kernel
def start_of(ends: Vec[int], index: int) -> int:
    """Where a row starts, given where each row ends."""
    return ends[index - 1] if index else 0


@kernel
def extend(data: Vec[np.uint8], address: int, size: int) -> None:
    """Append the bytes at an address."""
    data.stretch(len(data) + size)
    copy(data.address(len(data) - size), address, size)


@kernel
def extend_from(data: Vec[np.uint8], strings: Ragged, index: int) -> None:
    """Append one of the strings."""
    start = start_of(strings.ends, index)
    extend(data, strings.data.address(start), strings.ends[index] - start)
