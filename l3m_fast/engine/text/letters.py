"""From UTF-8 to folded letters, in any script.

Folding drops case, and turns all that is no letter or digit into SPACE, STOP or IGNORED. Saved
states hold hashes of folded words, so what a character folds to must never change.
"""

import unicodedata

import numpy as np

from l3m_fast.engine.runtime.hashing import ODD
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec

SPACE, STOP, IGNORED = range(3)
"""What a code point that is no letter folds to. STOP ends a sentence."""

UNSPACED = 1 << 24
"""Marks a letter of a script whose words are not set apart by spaces."""

CAPITAL = 1 << 23
"""Marks a letter that was a capital, or a digit."""

DIGITS = (CAPITAL | ord("0")) >> 4
"""The ASCII digits are the only letters with this value of `code >> 4`."""

SYLLABIC = 0x3040
"""From here on a letter has no case, and stands for a syllable or a word."""


def _folding() -> np.ndarray[tuple[int], np.dtype[np.int32]]:
    # The frozen edition of the Unicode tables makes terms the same under every Python.
    category = unicodedata.ucd_3_2_0.category
    table = list(range(SYLLABIC))
    for code, char in enumerate(map(chr, table)):
        kind = category(char)
        if kind[0] in "PSZ" or kind == "Cc":
            table[code] = STOP if char in ".!?|\n\u0964\u061f\u2022\u3002" else SPACE
        elif kind == "Cf":
            table[code] = SPACE if char == "\u200b" else IGNORED
        elif kind[0] == "L" and kind != "Lo":
            table[code] = ord(char.casefold()[0]) | CAPITAL * (kind == "Lu")
        elif kind == "Nd":
            table[code] = code | CAPITAL
    folded = np.array(table, np.int32)
    for start, stop in ((0x0E00, 0x1000), (0x1000, 0x10A0), (0x1780, 0x1800)):
        part = folded[start:stop]  # Thai, Lao and Tibetan; Burmese; Khmer
        part[part > IGNORED] |= UNSPACED
    return folded


_FOLDED = _folding()


@kernel
def char_size(lead: int) -> int:
    """The bytes of the character that starts with `lead`."""
    return 1 if lead < 0x80 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4


@kernel
def _marked_letter(data: Vec[np.uint8], at: int) -> int:
    """The folded character at a byte offset, with its CAPITAL mark."""
    code = int(data[at])
    if code >= 0x80:
        size = char_size(code)
        code &= 0x7F >> size
        for more in range(1, size):
            code = code << 6 | int(data[at + more]) & 0x3F
        if code >= SYLLABIC:
            if 0xFE00 <= code < 0xFE10 or code == 0xFEFF:
                return IGNORED
            # Kana, ideographs, Hangul (whose particles cling to words) and emoji.
            return SPACE if code == 0x30FB else code | UNSPACED
    return int(_FOLDED[np.uint32(code)])


@kernel
def letter_at(data: Vec[np.uint8], at: int) -> int:
    """The folded character at a byte offset."""
    return _marked_letter(data, at) & ~CAPITAL


@kernel
def is_capital(data: Vec[np.uint8], at: int) -> bool:
    return _marked_letter(data, at) & CAPITAL != 0


@kernel
def is_digit(byte: np.uint8) -> bool:
    return ord("0") <= int(byte) <= ord("9")


@kernel
def hash_letters(data: Vec[np.uint8], start: int, stop: int) -> int:
    """A hash of the folded letters and digits in a range of bytes; 0 if it has none."""
    key = 0
    while start < stop:
        code = letter_at(data, start)
        key = (key ^ code) * ODD if code > IGNORED else key
        start += char_size(int(data[start]))
    return key


def hash_of(phrase: str) -> int:
    """What `hash_letters` gives for a phrase, computed without compiling anything."""
    key = 0
    for point in map(ord, phrase):
        code = int(_FOLDED[point]) & ~CAPITAL if point < SYLLABIC else point | UNSPACED
        key = ((key ^ code) * ODD + 2**63) % 2**64 - 2**63 if code > IGNORED else key
    return key


@kernel
def append_letters(
    data: Vec[np.uint8], start: int, stop: int, last: int, codes: Vec[np.int32]
) -> None:
    """Append the folded characters of a range of bytes, and then the code `last`."""
    at, end = start, len(codes)
    codes.stretch(end + stop - start + 1)
    while at < stop:
        byte = data[at]
        if byte < 0x80:
            codes[end] = _FOLDED[byte]
            at += 1
            end += 1
        else:
            code = _marked_letter(data, at)
            codes[end] = np.int32(code)
            at += char_size(int(byte))
            end += code != IGNORED
    codes[end] = np.int32(last)
    codes.stretch(end + 1)
