"""Measure how common each word is in everyday English, for `JoinScorer.common`.

A young or narrow stream cannot show that "morning" says less than "Keibler". A word's rate in a set
is its share of the distinct words of that set's stories. Its commonness is the third highest of its
rates in unlike sets, so that no set's own subjects count.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import load, text_of
from bench.presets.committee import corpus_of
from l3m_fast import Model
from l3m_fast.engine.decide.rarity import LEVELS, PLACES

OTHER_SETS = ("slack", "apache_bugs", "irc_ubuntu")
_LEAST, _OCTAVES = 1e-5, 7
"""The rate at which a word begins to count as common, and the doublings up to the top level."""


def common_words(signal: dict[str, object], sets: Sequence[str], data: Path) -> tuple[int, ...]:
    """For a text signal's terms, from the train splits of some sets and of OTHER_SETS."""
    model, rates = Model.from_dict({"format": 2, "signals": [signal | {"link": True}]}), []
    for name in (*sets, *OTHER_SETS):
        records = [r for r in load(name, "train", data) if r["label"] is not None][:15_000]
        items = [{"text": text_of(r), "label": r["label"], "stream": 0} for r in records]
        corpus = corpus_of(model, items)
        text = corpus.history.core.streams[0].texts[0]
        labels = np.repeat(corpus.labels, np.diff(text.ends.view(), prepend=0))
        terms = np.unique(labels << 32 | text.terms.view()) & 0xFFFFFFFF
        places = text.vocabulary.view()["key"][terms] >> 32 & PLACES - 1
        rates.append(np.maximum(np.bincount(places, minlength=PLACES) - 1, 0) / len(terms))
    octaves = np.log2(np.maximum(np.sort(rates, axis=0)[-3], _LEAST) / _LEAST)
    levels = np.minimum(np.ceil(octaves / _OCTAVES * LEVELS), LEVELS - 1).astype(int)
    return tuple((np.flatnonzero(levels) * LEVELS + levels[levels > 0]).tolist())
