"""Rewrite a feed in a made-up language, since nearly all the labelled feeds are in English.

In another language no word is known to be common, function words may be left in, and unrelated
words may share their parts. A scorer that has never met this takes any two articles for one story.
"""

import re
from collections.abc import Callable
from functools import cache
from string import ascii_lowercase

import numpy as np

from bench.presets.feeds import Feed, Rng, log_uniform, reworded
from l3m_fast.history.function_words import FUNCTION_WORDS

Spelling = Callable[[str], str]
"""Gives a language's form of a word in lower case."""

_FIRST_CHARACTER = 0x4E00


def letters(rng: Rng, shortest: int, longest: int) -> str:
    return rng.integers(97, 123, rng.integers(shortest, longest + 1), np.uint8).tobytes().decode()


def _inflected(rng: Rng) -> Spelling:
    """Other letters, often with an ending that varies, or with one of a few prefixes."""
    cipher = str.maketrans(ascii_lowercase, "".join(rng.permutation(list(ascii_lowercase))))
    endings = [letters(rng, 0, 2) for _ in range(rng.choice([1, 1, 3, 6]))]
    prefixes = ["", *(letters(rng, 2, 3) for _ in range(rng.choice([0, 0, 2, 8])))]
    prefix = cache(lambda _: prefixes[rng.integers(len(prefixes)) * (rng.random() < 0.5)])

    def spell(word: str) -> str:
        ending = endings[int(rng.random() ** 2 * len(endings))] if len(word) > 3 else ""
        return prefix(word[:4]) * (len(word) > 3) + word.translate(cipher) + ending

    return spell


def _of_syllables(rng: Rng, syllable: Callable[[int], str], space: str) -> Spelling:
    """Each word is one or two of a few thousand syllables, some much more used than others."""
    shares = np.cumsum(1 / (np.arange(int(log_uniform(rng, 1000, 6000))) + rng.uniform(10, 80)))

    @cache
    def spell(root: str) -> str:
        picks = np.searchsorted(shares, rng.random(1 + (len(root) > 4)) * shares[-1])
        return space.join(map(syllable, picks.tolist()))

    return lambda word: spell(word[:6])


def translated(feed: Feed, rng: Rng) -> Feed:
    """In words with endings, in spaced syllables, or in characters without spaces."""
    script = rng.choice(["words", "syllables", "characters"], p=[0.5, 0.3, 0.2])
    if script == "words":
        spell = _inflected(rng)
    elif script == "syllables":
        spell = _of_syllables(rng, cache(lambda _: letters(rng, 2, 5)), " ")
    else:
        spell = _of_syllables(rng, lambda at: chr(_FIRST_CHARACTER + at), "")
    # An English function word stands for one that the tokeniser knows, and so drops.
    known_share, all_capitals = rng.choice([0, 0.6, 0.9]), rng.random() < 0.15
    known = cache(lambda word: word in FUNCTION_WORDS and rng.random() < known_share)
    cased = rng.random() < 0.8

    def translate(word: str) -> str:
        if known(lower := word.lower()):
            return word
        capital = word[0].isupper() or (all_capitals and len(word) > 6)
        return spell(lower).title() if cased and capital else spell(lower)

    feed = reworded(feed, translate)
    if script != "characters":
        return feed
    spaces = re.compile(r"(?<=[^\0-\x7f]) (?=[^\0-\x7f])")
    return [r | {f: spaces.sub("", r[f]) for f in ("title", "text") if r.get(f)} for r in feed]
