"""`news-embed`: the signals of `news`, behind a sentence embedding in one language or in many."""

from pathlib import Path

import numpy as np

from bench.data import EMBEDDED, MINILM, MULTILINGUAL, STORY_SETS, load, with_vectors
from bench.presets import feeds, invented, news, recut, vectors
from bench.presets.common_words import common_words
from bench.presets.feeds import Feed, Pool, Rng
from l3m_fast import Model

SIGNALS = [*vectors.LINKS["signals"], news.STEMS | {"weights": [5]}, news.LONG, news.CAPITALS]
LINKS = vectors.LINKS | {"bias": -6.5, "signals": SIGNALS}
COUNTS = {
    "crisislex": 0.4,
    "phrases": 2,
    "starts": 2,
    "ecbplus": 1.5,
    "articles": 4,
    "titles": 1.5,
    "bursts": 2,
    "apache_bugs": 0.5,
}


def bursts(records: Feed, rng: Rng) -> Feed:
    """As `invented.bursts`, with each repeat's vector a little way from its original's."""
    feed = invented.bursts(records, rng)
    width, spread = len(records[0]["vector"]), feeds.log_uniform(rng, 0.1, 0.5)
    drift = rng.normal(size=(len(feed), width)) * spread / np.sqrt(width)
    return [
        r | {"vector": r["vector"] + (drift[at] if r.get("burst") else 0)}
        for at, r in enumerate(feed)
    ]


def small_feeds(data: Path, rng: Rng) -> Pool:
    """The start of a feed of headlines on many subjects, with a set phrase or without."""
    headlines = feeds.untimed(load("uci_news", "train", data))
    everyday = recut.everyday_words([load("ecbplus", "train", data)])
    found = [recut.phrased(headlines, everyday, rng) for _ in range(400)]
    embedded = iter(with_vectors([record for feed in found for record in feed], MINILM))
    pool = [("set phrases", [next(embedded) for _ in feed]) for feed in found]
    headlines = feeds.untimed(vectors.sets_of(MINILM, data)["uci_news"])
    for start, size in zip(rng.integers(3400, size=500), rng.integers(4, 24, 500), strict=True):
        pool.append(("starts", headlines[start : start + size]))
    return pool


def beats(data: Path, rng: Rng) -> Pool:
    """Long feeds of titles on one subject, which a single story might swallow."""
    pool = []
    for name in ("gun_violence", "allsides", "apache_bugs"):
        records = [r for r in load(name, "train", data) if r["title"]][:3000]
        titles = [{"text": r["title"], "label": r["label"], "time": r["time"]} for r in records]
        for encoder in EMBEDDED:
            embedded = with_vectors(titles, encoder)
            for turn in range(6):
                part = embedded[rng.integers(len(titles) - 300) :][: rng.integers(100, 1500)]
                part = feeds.paced(feeds.untimed(part), rng, 0.2, 3000) if turn > 1 else part
                pool.append((f"beats {name}", part))
    return pool


def training_feeds(data: Path, rng: Rng) -> Pool:
    pool = []
    for encoder in EMBEDDED:
        sets = vectors.sets_of(encoder, data)
        size = 12_000 if encoder == MINILM else 5000
        pool += [
            (f"{encoder} {n}", feed) for n, feed in feeds.varied(sets, rng, size, recut.recased)
        ]
        if encoder == MINILM:
            pool += [("bursts", bursts(sets["uci_news"], rng)) for _ in range(30)]
    articles = load("ntrex", "train", data)
    titles = [{"text": record["title"], "label": record["label"]} for record in articles]
    translated = {"articles": articles, "titles": titles}
    sets = {name: with_vectors(records, MULTILINGUAL) for name, records in translated.items()}
    pool += [(f"translated {n}", feed) for n, feed in feeds.varied(sets, rng, 8000)]
    return feeds.with_small_ones_dated(pool + small_feeds(data, rng) + beats(data, rng), rng)


def build(data: Path) -> Model:
    rng = np.random.default_rng(0)
    pool = training_feeds(data, rng)
    model = feeds.trained(
        Model.from_dict(LINKS),
        pool,
        COUNTS,
        shift=0.0,
        shortlist=24,
        candidates=5,
        share=0.01,
        common=common_words(news.LONG, STORY_SETS, data),
    )
    return model.replace(embed=MINILM)
