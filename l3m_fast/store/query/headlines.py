"""Describe a story by a sample of its members: its key terms, and the member that speaks for it."""

import math
import sqlite3
from collections import Counter
from itertools import chain
from typing import NamedTuple, TypeVar

from l3m_fast.history.function_words import FUNCTION_WORDS
from l3m_fast.store.query.answers import Item
from l3m_fast.store.query.bodies import MEMBERS, load_items
from l3m_fast.store.query.words import without_outlet, words_of

T = TypeVar("T")

SAMPLE = 16
_LARGE = 500
"""A larger story has twice the sample, which `entries_by_lot` gives without reading the rest."""
_LEAD = 240
"""Characters of a text that its words are taken from."""
_TERMS = 6
_EMPTY_WORDS = FUNCTION_WORDS | {"rt", "amp"}  # the marks of a retweet and of an HTML entity
_RUNS, _RUN = 200, 4
"""Rarity is counted in so many runs of so many items."""


class Worded(NamedTuple):
    """An item with the distinct words of its headline, and of that and the start of its text."""

    item: Item
    headline: list[str]
    words: list[str]

    @classmethod
    def of(cls, item: Item) -> "Worded":
        headline = _content_words(headline_of(item))
        lead = _content_words(item.text) if item.title and item.text else None
        return cls(item, headline, list(dict.fromkeys(headline + lead)) if lead else headline)


def headline_of(item: Item) -> str:
    return without_outlet(item.title, item.source) if item.title else item.text or ""


def _content_words(text: str) -> list[str]:
    words = words_of(text[:_LEAD])
    if len(text) > _LEAD:
        del words[-1:]  # it may have been cut
    return [word for word in dict.fromkeys(words) if word not in _EMPTY_WORDS]


def spread(values: list[T], count: int) -> list[T]:
    """Up to `count` of the values, evenly spaced.

    >>> spread(list(range(10)), 3)
    [1, 5, 8]
    """
    count = min(count, len(values))
    return [values[(2 * at + 1) * len(values) // (2 * count)] for at in range(count)]


def sample(db: sqlite3.Connection, stream: int, story: int, size: int) -> list[int]:
    """The numbers of the few members that stand for a story, in order of arrival."""
    members = f"SELECT number {MEMBERS}"
    lot = "number * 40503 % 65521"
    rows, count = [], SAMPLE * 2 if size > _LARGE else SAMPLE
    if size > _LARGE:
        query = f"{members} AND {lot} < 4096 ORDER BY {lot} LIMIT {count}"
        rows = sorted(db.execute(query, (story, stream)))
    if len(rows) < SAMPLE:
        rows = db.execute(f"{members} ORDER BY number", (story, stream)).fetchall()
    return [number for (number,) in spread(rows, count)]


def background(db: sqlite3.Connection) -> range:
    """The numbers to count rarity in: all, rounded down so that the range seldom changes."""
    ends = "(SELECT min(number) FROM entries), (SELECT max(number) + 1 FROM entries)"
    [(start, stop, items)] = db.execute(f"SELECT {ends}, items FROM progress")
    if not items:
        return range(0)
    dropped = max((stop - start).bit_length() - 4, 0) if items > _RUNS else 0
    return range(start, start + (stop - start >> dropped << dropped))


class Rarity(dict[str, float]):
    """Each word's inverse frequency, among items from all over a range of `numbers`."""

    def __init__(self, db: sqlite3.Connection, path: str, numbers: range) -> None:
        self.numbers = numbers
        run = "SELECT number FROM entries WHERE number >= ? AND number < ? ORDER BY number LIMIT ?"
        starts = (numbers[len(numbers) * at // _RUNS] for at in range(_RUNS if numbers else 0))
        found = {n for start in starts for (n,) in db.execute(run, (start, numbers.stop, _RUN))}
        items = load_items(db, path, sorted(found))
        counts = Counter(chain.from_iterable(Worded.of(item).words for item in items))
        self._unseen = math.log(len(items) + 2)
        self.update({word: self._unseen - math.log(count + 1) for word, count in counts.items()})

    def __missing__(self, word: str) -> float:
        return self._unseen


def summarise(members: list[Worded], rarity: Rarity) -> tuple[list[str], Item]:
    """A story's key terms, and the member whose headline best says what most members say.

    A word's weight grows faster than the number of members that have it, and is tiny if only one
    does. So the words of the majority outweigh those of a few, however alike those few are. Rarity
    has a floor, since a story that fills its state makes its own words common.
    """
    counts = Counter(chain.from_iterable(member.words for member in members))
    weights = {word: (count - 0.99) ** 1.5 * (rarity[word] + 1) for word, count in counts.items()}

    def fit(member: Worded) -> float:
        length = len(member.headline)
        return sum(map(weights.__getitem__, member.headline)) / math.pow(length + 4, 0.3)

    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[: 4 * _TERMS]
    terms = [word for word in ranked if len(word) > 1 and not word.isdecimal()]
    return terms[:_TERMS], max(members, key=fit).item
