"""`news`: headlines, snippets and whole articles, from their text and times alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import NEWS_SETS, load
from bench.presets import feeds
from bench.presets.feeds import Feed, Rng
from l3m_fast import Model

WORDS = {"kind": "text", "boilerplate": True}
CHARS = {"kind": "text", "terms": "chars", "limit": 240, "link": False}
CAPITALS = {"kind": "text", "terms": "capitals", "limit": 120, "link": False}
LINKS = {
    "format": 1,
    "gamma": 0.25,
    "copies": feeds.DAY,
    "bias": -3,
    "signals": [WORDS | {"weights": [10]}, feeds.TIME_GAP, CHARS, CAPITALS],
}


def recased(feed: Feed, rng: Rng) -> Feed:
    """Sometimes in lower case, as many scripts and feeds are, or in title case."""
    if rng.random() < 0.7:
        return feed
    styles = [[str.lower], [str.lower], [str.title], [str, str.title, str.lower]][rng.integers(4)]
    picks = (styles[at] for at in rng.integers(len(styles), size=len(feed)))
    return [
        r | {field: style(r[field]) for field in ("title", "text") if r[field]}
        for r, style in zip(feed, picks, strict=True)
    ]


def restyled(feed: Feed, rng: Rng) -> Feed:
    """Sometimes with articles cut down, or a story's short items run together."""
    feed = recased(feed, rng)
    if rng.random() < 0.7:
        return feed
    if any(record["title"] for record in feed):
        lengths = rng.choice([0, 200, 600, 10_000], rng.integers(1, 3))
        return [r | {"text": r["text"][: rng.choice(lengths)]} for r in feed]
    longer, open_items, chance = [], {}, rng.uniform(0.4, 0.8)
    for record in feed:
        item = open_items.get(record["label"])
        if item is not None and rng.random() < chance:
            item["text"] += ". " + record["text"]
        else:
            longer.append(dict(record))
            open_items[record["label"]] = longer[-1]
    return longer


def build(data: Path, sets: Sequence[str] = NEWS_SETS) -> Model:
    rng = np.random.default_rng(0)
    pool = feeds.varied({name: load(name, "train", data) for name in sets}, rng, 25_000, restyled)
    return feeds.trained(Model.from_dict(LINKS), pool, rng, shortlist=24, candidates=4, share=0.04)
