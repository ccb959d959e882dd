"""The words of stored texts, as the engine cuts them, and those that mark a cluster."""

import math
from collections import Counter
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from l3m_fast.engine.pipeline import new_core
from l3m_fast.engine.text.spelling import find_words
from l3m_fast.store.pages import Item

_FOR_TERMS = 1000
"""Characters of a text that its cluster's terms are taken from."""
_FUNCTION_WORDS = frozenset(
    """about after all also am an and any are as at be because been before being but by can could
    did do does for from had has have he her here him his how if in into is it its just me more my
    no not of off on or our out over said says she should so some than that the their them then
    there these they this those to too until up was we were what when where which while why will
    with would you your""".split()  # noqa: SIM905
)
"""A state of a few items cannot tell by its counts that these say nothing."""


class Words:
    """For one thread at a time."""

    def __init__(self) -> None:
        self._core = new_core(self)
        self._core.scratch.resize(1)
        self._found = self._core.scratch[0].ends

    def of(self, item: Item, limit: int | None = None) -> dict[int, str]:
        """Each word of an item's title and text, by its key."""
        text = f"{item.title or ''} {item.text or ''}"[:limit]
        data = f"{normalize('NFKC', text)} ".encode()
        find_words(self._core, data)
        found = np.frombuffer(self._found.tobytes(), np.int64).reshape(-1, 3).tolist()
        return {key: data[start:stop].decode().lower() for key, start, stop in found}

    def counts(self, items: Iterable[Item]) -> Counter[str]:
        """How many of the items have each word."""
        return Counter(word for item in items for word in self.of(item, _FOR_TERMS).values())


def letters_of(key: int) -> str:
    """A run of four letters, which its key holds in full."""
    codes = [key >> shift & 0xFFFF for shift in (48, 32, 16, 0)]
    return (
        "".join(" " if code == 1 else chr(code) for code in codes).encode(errors="replace").decode()
    )


def key_terms(inside: Counter[str], size: int, everywhere: Counter[str], total: int) -> list[str]:
    """The words of `size` members, those most out of proportion to all `total` items first."""

    def weight(word: str) -> float:
        return inside[word] / size * math.log((total + 2) / (everywhere[word] + 1)) ** 2

    words = (word for word in inside if len(word) > 1 and word not in _FUNCTION_WORDS)
    return sorted(words, key=weight, reverse=True)
