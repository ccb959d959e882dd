"""A Bloom filter over 64-bit hashes, which takes and tests whole arrays of them."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.uint64]

_MOST_BITS = 22
"""It has up to 2**22 words, or 32 MB. Past 20 million keys it lets more and more through."""
_KEYS_A_WORD = 3
"""With no more than this, about one absent key in 500 gets through."""

_MIXED = np.arange(1, 1 + (1 << 14), dtype=np.uint64) ** 3 * np.uint64(0x9E3779B97F4A7C15)
_PATTERNS = np.bitwise_or.reduce([np.uint64(1) << (_MIXED >> at & 63) for at in range(34, 64, 6)])


class BloomFilter:
    """A key's high bits pick a word, and its middle bits a pattern of five bits to set there."""

    def __init__(self, keys: int) -> None:
        self._bits = min(max(keys // 2, 1 << 16).bit_length(), _MOST_BITS)
        self._words = np.zeros(1 << self._bits, np.uint64)
        self._room = _KEYS_A_WORD << self._bits

    @property
    def outgrown(self) -> bool:
        """Whether a new one, made for the keys so far, would be better."""
        return self._room < 0 and self._bits < _MOST_BITS

    def add(self, keys: Keys) -> None:
        self._room -= len(keys)
        np.bitwise_or.at(self._words, *self._spots(keys))

    def may_hold(self, keys: Keys) -> NDArray[np.bool_]:
        words, patterns = self._spots(keys)
        return np.asarray(self._words[words] & patterns == patterns)

    def _spots(self, keys: Keys) -> tuple[NDArray[np.int64], Keys]:
        patterns = _PATTERNS[(keys >> 28 & len(_PATTERNS) - 1).view(np.int64)]
        return (keys >> 64 - self._bits).view(np.int64), patterns
