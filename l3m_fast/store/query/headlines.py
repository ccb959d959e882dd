"""Describe a story by a sample of its members: its key terms, and the member that speaks for it."""

import math
import sqlite3
from collections import Counter
from itertools import chain
from typing import NamedTuple, TypeVar

from l3m_fast.history.function_words import FUNCTION_WORDS
from l3m_fast.store.query.answers import Item
from l3m_fast.store.query.bodies import load_items
from l3m_fast.store.query.words import without_outlet, words_of

T = TypeVar("T")

SAMPLE = 16
_LISTED_WHOLE = 400
"""A larger story is sampled by the index `entries_by_lot`, without reading all its numbers."""
_LEAD = 240
"""Characters of a text that its words are taken from."""
_TERMS = 6
_EMPTY_WORDS = FUNCTION_WORDS | {"rt", "amp"}  # the marks of a retweet and of an HTML entity
_BACKGROUND_RUNS, _BACKGROUND_RUN = 200, 4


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
    """The numbers of up to `SAMPLE` members that stand for a story, in order of arrival."""
    members = "SELECT number FROM entries WHERE story = ? AND stream = ?"
    lot = "number * 40503 % 65521"
    rows = []
    if size > _LISTED_WHOLE:
        query = f"{members} AND {lot} < 4096 ORDER BY {lot} LIMIT {SAMPLE}"
        rows = sorted(db.execute(query, (story, stream)))
    if len(rows) < SAMPLE // 2:
        rows = db.execute(f"{members} ORDER BY number", (story, stream)).fetchall()
    return [number for (number,) in spread(rows, SAMPLE)]


class Rarity(dict[str, float]):
    """Each word's inverse frequency, among items from all over a state."""

    def __init__(self, db: sqlite3.Connection, path: str, as_of: int) -> None:
        self.as_of = as_of
        """The number of items that had ever been stored when the words were counted."""
        [(first, last)] = db.execute(
            "SELECT (SELECT min(number) FROM entries), (SELECT max(number) FROM entries)"
        )
        run = (
            f"SELECT number FROM entries WHERE number >= ? ORDER BY number LIMIT {_BACKGROUND_RUN}"
        )
        steps = range(_BACKGROUND_RUNS if first is not None else 0)
        starts = (first + (last - first) * step // len(steps) for step in steps)
        numbers = {number for start in starts for (number,) in db.execute(run, (start,))}
        items = load_items(db, path, sorted(numbers))
        counts = Counter(chain.from_iterable(Worded.of(item).words for item in items))
        self._unseen = math.log(len(items) + 2)
        self.update({word: self._unseen - math.log(count + 1) for word, count in counts.items()})

    def __missing__(self, word: str) -> float:
        return self._unseen


def summarise(members: list[Worded], rarity: Rarity) -> tuple[list[str], Item]:
    """A story's key terms, and the member whose headline best says what most members say.

    A word counts by the square of the share of members that have it. So the words of the majority
    outweigh those of a few members, however alike those few are. Rarity has only a small say,
    since a story that fills its state makes its own words common.
    """
    counts = Counter(chain.from_iterable(member.words for member in members))
    weights = {word: count**2 * (rarity[word] + 1) for word, count in counts.items()}

    def fit(member: Worded) -> float:
        shared = sum((counts[word] - 1) ** 2 * (rarity[word] + 3) for word in member.headline)
        return shared / math.sqrt(len(member.headline) + 4) if member.headline else -1

    ranked = sorted(weights, key=weights.__getitem__, reverse=True)[: 4 * _TERMS]
    terms = [word for word in ranked if len(word) > 1 and not word.isdecimal()]
    return terms[:_TERMS], max(members, key=fit).item
