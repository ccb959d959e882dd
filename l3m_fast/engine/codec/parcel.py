"""Write numbers and strings to a parcel's bytes, and read them back. Numbers are little-endian."""

import numpy as np

from l3m_fast.engine.runtime.hashing import Ragged, extend, extend_from, start_of
from l3m_fast.engine.runtime.instructions import bits_of, float_of, load_word
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.state.block import Parcel


@kernel
def put(parcel: Parcel, word: int) -> None:
    parcel.words.append(word)
    extend(parcel.data, parcel.words.address(len(parcel.words) - 1), 8)
    parcel.words.stretch(len(parcel.words) - 1)


@kernel
def put_float(parcel: Parcel, number: float) -> None:
    put(parcel, bits_of(number))


@kernel
def put_string(parcel: Parcel, strings: Ragged, index: int) -> None:
    put(parcel, strings.ends[index] - start_of(strings.ends, index))
    extend_from(parcel.data, strings, index)


@kernel
def fill(parcel: Parcel, data: bytes) -> None:
    """Start to read some bytes."""
    parcel.data.stretch(len(data))
    for at in range(len(data)):
        parcel.data[at] = np.uint8(data[np.uint64(at)])
    parcel.at = 0


@kernel
def take(parcel: Parcel, count: int, size: int) -> int:
    """Pass over the next `count` elements of `size` bytes, and return their address."""
    if not 0 <= count <= len(parcel.data) or parcel.at + count * size > len(parcel.data):
        raise ValueError("the rows are cut short")
    parcel.at += count * size
    return parcel.data.address(parcel.at - count * size)


@kernel
def take_word(parcel: Parcel) -> int:
    return int(load_word(take(parcel, 1, 8)))


@kernel
def take_float(parcel: Parcel) -> float:
    return float(float_of(take_word(parcel)))


@kernel
def take_string(parcel: Parcel, strings: Ragged) -> None:
    size = take_word(parcel)
    extend(strings.data, take(parcel, size, 1), size)
    strings.ends.append(len(strings.data))
