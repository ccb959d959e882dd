"""Read a block's input, and hash it.

The input is a table of *cells*, each a run of bytes that ends in a zero byte. It is laid out column
after column: the ids as JSON, then the `Plan.cells` columns that the model reads, then the parents'
ids as JSON. If a state has recalled items for the block, two more columns hold the links that a row
takes as an edit of one, and as a reply to one.
"""

import numpy as np

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.hashing import ODD, Ragged, hash_bytes, hash_four, start_of
from l3m_fast.engine.runtime.instructions import load_word, lowest_bit
from l3m_fast.engine.runtime.jit import Vectors, entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Block, Core

ID = -1
"""The column of the ids."""

_ONES = 0x0101010101010101
_QUOTE, _NULL = b'"n'
_SKETCHED = 16


@kernel
def copy_input(block: Block, data: bytes) -> None:
    """Put bytes in `block.data`, with zeros after them so that whole words can be read."""
    block.data.stretch(len(data))
    for at in range(len(data)):
        block.data[at] = np.uint8(data[np.uint64(at)])
    block.data.resize(len(data) + 16)


@kernel
def read_cells(block: Block, data: bytes, columns: int, rows: int) -> None:
    """Copy the input, and find where each cell starts."""
    block.size = rows
    copy_input(block, data)
    block.starts.stretch(columns * rows + 1)
    at = block.starts[0] = 0
    for cell in range(columns * rows):
        step = 8
        while step == 8:
            word = load_word(block.data.address(at))
            # The top bit of the word's first zero byte is the lowest bit that stays set.
            zeros = np.int64(np.uint64(word) - np.uint64(_ONES)) & ~word & _ONES << 7
            step = lowest_bit(zeros) >> 3
            at += step
        at += 1
        block.starts[cell + 1] = at


@kernel
def bounds_of(block: Block, column: int, row: int) -> tuple[int, int]:
    """Where a cell starts and ends in `block.data`."""
    at = (column + 1) * block.size + row
    return block.starts[at], block.starts[at + 1] - 1


@kernel
def hash_cell(block: Block, seed: int, column: int, row: int) -> int:
    """`seed` if the cell is empty, else a hash of both."""
    start, stop = bounds_of(block, column, row)
    return hash_bytes(seed, block.data.address(start), stop - start) if stop > start else seed


@kernel
def unquoted(data: Vec[np.uint8], start: int, stop: int) -> tuple[int, int]:
    """The bounds of an id in JSON without its quotes, so that 7 and "7" are one id."""
    if start == stop or data[start] == _NULL:
        return start, start
    return (start + 1, stop - 1) if data[start] == _QUOTE else (start, stop)


@kernel
def _name(data: Vec[np.uint8], start: int, stop: int) -> int:
    start, stop = unquoted(data, start, stop)
    return hash_bytes(0, data.address(start), stop - start) if stop > start else 0


@kernel
def name_in(block: Block, column: int, row: int) -> int:
    """The hash of the id in a cell; 0 for none."""
    start, stop = bounds_of(block, column, row)
    return _name(block.data, start, stop)


@kernel
def name_among(ids: Ragged, index: int) -> int:
    """The same for an id in a list."""
    size = len(ids.data)
    ids.data.stretch(size + 8)  # hashing reads a few bytes past the end
    ids.data.stretch(size)
    return _name(ids.data, start_of(ids.ends, index), ids.ends[index])


@kernel
def _copy_vector(vectors: Vectors, row: int, spare: Vec[np.float32], place: int) -> bool:
    """Copy a row to one of four places in `spare`, with -0 as 0. False if it is all zeros."""
    width, used = vectors.shape[1], False
    spare.stretch(4 * width + 2)
    for at in range(width):
        number = vectors[np.uint64(row), np.uint64(at)] + np.float32(0)
        spare[place * width + at] = number
        used |= bool(number != 0)
    return used


@kernel
def _hash_vector(vectors: Vectors, row: int, spare: Vec[np.float32]) -> int:
    """0 for a zero vector."""
    used = _copy_vector(vectors, row, spare, 0)
    return hash_bytes(0, spare.address(0), 4 * vectors.shape[1]) if used else 0


@entry
def hash_vectors(core: Core, thread: int, threads: int, vectors: Vectors) -> None:
    """Fill a thread's share of `Block.vector_hashes`."""
    hashes, spare = core.block.vector_hashes, core.scratch[thread].residual
    fours = (len(hashes) + 3) >> 2
    for four in range(fours * thread // threads, fours * (thread + 1) // threads):
        first, count, used = 4 * four, min(4, len(hashes) - 4 * four), 0
        for place in range(count):
            used |= _copy_vector(vectors, first + place, spare, place) << place
        hash_four(spare.address(0), 4 * vectors.shape[1], hashes, first)
        for place in range(count):
            hashes[first + place] *= used >> place & 1


@kernel
def content_of(core: Core, vectors: Vectors, row: int) -> int:
    """A hash of all that the model compares; 0 if that is empty."""
    plan, hashes = core.plan, core.block.vector_hashes
    content = hashes[row] if len(hashes) else _hash_vector(vectors, row, core.scratch[0].residual)
    for index in range(len(plan.content)):
        content = hash_cell(core.block, content, plan.content[index], row)
    return content


@kernel
def identity_of(plan: Plan, block: Block, row: int, name: int, content: int) -> int:
    """What a repeat shares with its original: the id, the title and the text.

    That is the same under every model. The `content` counts too where there is no such text, or
    where the model compares other fields.
    """
    prose, others = name, len(plan.content)
    for index in range(len(plan.prose) if name else 0):
        prose = hash_cell(block, prose, plan.prose[index], row)
        for other in range(len(plan.content)):
            others -= plan.content[other] == plan.prose[index]
    return (prose * ODD ^ content) | 1 << 62 if name and (others or prose == name) else prose


@kernel
def sketch_of(plan: Plan, block: Block, row: int) -> int:
    """One of 64 bits for each of the first words of the title and text."""
    sketch = word = words = 0
    for index in range(len(plan.prose)):
        start, stop = bounds_of(block, plan.prose[index], row)
        ends = -1
        for at in range(start, stop + 1):
            byte = int(block.data[at])
            # Scripts without spaces take three bytes a letter, and each letter counts as a word.
            ends = at + 2 if byte >= 0xE3 else ends
            inside = (byte >= 0x80) | (97 <= byte | 32 <= 122) | (48 <= byte <= 57)
            word = (word ^ (byte | 32)) * ODD if inside else word
            if word and (at == ends or not inside):
                sketch, word, words = sketch | 1 << (word >> 58 & 63), 0, words + 1
                if words == _SKETCHED:
                    return sketch
    return sketch


@entry
def fingerprint(core: Core, data: bytes, rows: int, vectors: Vectors, sketches: bool) -> None:
    """Give `Parcel.words` each row's name, and then its identity or else its sketch."""
    plan, block, found = core.plan, core.block, core.parcel.words
    read_cells(block, data, plan.cells + 1, rows)
    found.stretch(2 * rows)
    for row in range(rows):
        name = found[2 * row] = name_in(block, ID, row)
        if sketches:
            found[2 * row + 1] = sketch_of(plan, block, row)
        else:
            content = content_of(core, vectors, row) if name else 0
            found[2 * row + 1] = identity_of(plan, block, row, name, content)
