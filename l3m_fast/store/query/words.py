"""The words of stored texts, and those that mark a cluster."""

import math
import re
from collections import Counter
from collections.abc import Iterable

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


def word_counts(items: Iterable[Item]) -> Counter[str]:
    """How many of the items have each word."""
    texts = (f"{item.title or ''} {item.text or ''}"[:_FOR_TERMS].lower() for item in items)
    return Counter(word for text in texts for word in dict.fromkeys(re.findall(r"\w+", text)))


def key_terms(inside: Counter[str], size: int, everywhere: Counter[str], total: int) -> list[str]:
    """The words of `size` members, those most out of proportion to all `total` items first."""

    def weight(word: str) -> float:
        return inside[word] / size * math.log((total + 2) / (everywhere[word] + 1)) ** 2

    words = (word for word in inside if len(word) > 1 and word not in _FUNCTION_WORDS)
    return sorted(words, key=weight, reverse=True)
