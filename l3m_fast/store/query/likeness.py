"""Estimate whether two groups of stored items are one story, from their words as they are now."""

import math
import sqlite3
from collections import Counter
from itertools import chain

import numpy as np

from l3m_fast.store.query.bodies import load_items
from l3m_fast.store.query.headlines import Rarity, Worded, spread

_SIDE = 8
"""Items whose words stand for a group."""

# A logistic regression, fitted on the review's candidates in the labelled news and chat sets.
_CONSTANT, _MODEL, _NOW_APART = -2.5, 0.17, -1.86
_IN_SMALL, _IN_LARGE, _LOG_SMALL, _LOG_USUAL = 2.79, 3.29, -0.61, 0.9
_LARGEST_USUAL = 60


class Likeness:
    """Compares groups of items, each given by their numbers, by the words of a few of them.

    `cover[a, b]` is how far b's items have the words that mark a, from 0 to about 1. A word marks a
    group by the cube of the share of its items that have it, times its rarity.
    """

    def __init__(
        self, db: sqlite3.Connection, path: str, rarity: Rarity, groups: list[list[int]]
    ) -> None:
        groups = [spread(group, _SIDE) for group in groups]
        numbers = sorted(set(chain.from_iterable(groups)))
        worded = dict(zip(numbers, map(Worded.of, load_items(db, path, numbers)), strict=True))
        counts = [Counter(word for n in group for word in worded[n].words) for group in groups]
        everywhere = Counter(chain.from_iterable(counts))
        shared = [word for word, groups_with_it in everywhere.items() if groups_with_it > 1]
        column = {word: at for at, word in enumerate(shared)}
        shares = np.zeros((len(groups), len(shared)), np.float32)
        own = np.zeros(len(groups), np.float32)
        for at, (group, words) in enumerate(zip(groups, counts, strict=True)):
            kept = [word for word in words if word in column]
            shares[at, [column[word] for word in kept]] = [words[w] / len(group) for w in kept]
            own[at] = sum((count / len(group)) ** 4 * rarity[w] for w, count in words.items())
        marks = shares * shares * shares * np.array([rarity[word] for word in shared], np.float32)
        self.cover = marks @ shares.T / np.maximum(own, 1e-9)[:, None]
        [(usual_size,)] = db.execute("SELECT max(1, 1.0 * items / max(stories, 1)) FROM progress")
        self._wordless, self._usual = own == 0, math.log(min(usual_size, _LARGEST_USUAL))

    def same(
        self, groups: tuple[int, int], sizes: tuple[int, int], model: float, apart: bool
    ) -> float:
        """The chance that two groups are one story, given the `model`'s own chance.

        They are `apart` if they are two stories now.
        """
        small, large = groups if sizes[0] <= sizes[1] else groups[::-1]
        model = min(max(model, 0.01), 0.99)
        if self._wordless[small] or self._wordless[large]:
            return model
        odds = _CONSTANT + _MODEL * math.log(model / (1 - model)) + _NOW_APART * apart
        odds += _IN_SMALL * math.sqrt(self.cover[large, small])
        odds += _IN_LARGE * math.sqrt(self.cover[small, large])
        odds += _LOG_SMALL * math.log(min(sizes)) + _LOG_USUAL * self._usual
        return 1 / (1 + math.exp(-odds))
