"""`tickets`: bug reports and support requests, most of which have no duplicate.

It learns from a whole tracker, from single projects, and from small samples such as a new help desk
would have. The bug reports are mostly long, so short tickets are made up from their words.
"""

from collections.abc import Sequence
from datetime import datetime
from operator import itemgetter
from pathlib import Path

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from bench.data import load
from bench.presets import feeds
from bench.presets.committee import corpus_of
from bench.presets.feeds import DAY, Feed, Rng
from bench.presets.signals import JOIN_ONLY, matches
from l3m_fast import Model
from l3m_fast.learn import joining, network

WORDS = {"kind": "text", "tokeniser": 2, "floor": 0.15, "limit": 150}
SIGNALS = [
    WORDS | {"emphasis": 2, "weights": [10]},
    WORDS | JOIN_ONLY | {"emphasis": 20, "terms": "parts", "limit": 120},
    {"kind": "gap", "field": "time"} | JOIN_ONLY,
    {"kind": "same", "field": "source"} | JOIN_ONLY,
    matches(r"\S", field="source") | JOIN_ONLY,
]
LINKS = {
    "format": 2,
    "gamma": 0.25,
    "copies": 1e15,
    "measures": ["pairwise"],
    "bias": -3,
    "signals": SIGNALS,
}
SIZES = {"shortlist": 8, "candidates": 3, "share": 0.1, "floor": -1.0}

MISSED = 5.5
"""What a missed duplicate costs, if a wrong join costs 1. Developers link only some duplicates."""
STEPS, DECAY, UNITS, MEMBERS = 2500, 1e-3, 16, 4

FIRST_YEAR = "2011"
"""Earlier reports have hardly any links."""


def reports(data: Path, splits: Sequence[str]) -> Feed:
    """The splits as one tracker, up to the last report that begins a story.

    A story lies whole in one split, so all that come later are duplicates. A model would learn to
    know them by their slow pace.
    """
    records = [
        record | {"time": datetime.fromisoformat(record["time"]).timestamp()}
        for split in splits
        for record in load("apache_bugs", split, data)
        if record["time"] >= FIRST_YEAR
    ]
    records.sort(key=itemgetter("time"))
    end = max(story[0]["time"] for story in feeds.stories(records))
    return [record for record in records if record["time"] <= end]


def _restyled(feed: Feed, rng: Rng) -> Feed:
    """Sometimes without times or projects, with short texts, or with no title apart."""
    dropped = [
        field for field, chance in (("time", 0.25), ("source", 0.5)) if rng.random() < chance
    ]
    length = rng.choice([0, 100, 300, 10_000], p=[0.1, 0.15, 0.15, 0.6])
    feed = [r | dict.fromkeys(dropped) | {"text": r["text"][:length]} for r in feed]
    if rng.random() < 0.15:
        return [r | {"title": None, "text": f"{r['title']}\n{r['text']}"} for r in feed]
    return feed


def _sample(stories: list[Feed], size: int, share: float, rng: Rng) -> Feed:
    """Some stories in order of time, of which about `share` have several reports."""
    several = np.array([len(story) > 1 for story in stories])
    chances = np.where(several, share / several.sum(), (1 - share) / (~several).sum())
    picked = rng.choice(len(stories), size, replace=False, p=chances)
    return sorted((r for at in picked for r in stories[at]), key=lambda record: record["time"])


def _short_tickets(words: Sequence[str], rng: Rng) -> Feed:
    """A handful, over minutes or months. Duplicates share most of a title, and any may share words
    of their texts, as a help desk's customers do."""

    def some(least: int, most: int) -> list[str]:
        return [words[at] for at in rng.integers(len(words), size=rng.integers(least, most + 1))]

    subjects, common, tickets = [some(1, 6) for _ in range(rng.integers(2, 12))], some(1, 5), []
    span = feeds.log_uniform(rng, 0.005, 365) * DAY
    for time in np.sort(rng.uniform(0, span, rng.integers(2, 12))):
        story = rng.integers(len(subjects))
        subject = subjects[story]
        title = [*rng.permutation(subject)[: max(len(subject) - rng.integers(2), 2)], *some(0, 1)]
        text = some(0, 4) + [word for word in (*common, *subject) if rng.random() < 0.6]
        fields = {"title": " ".join(title), "text": " ".join(text), "time": 1.7e9 + time}
        tickets.append(fields | {"label": str(story)})
    return tickets


def trackers(records: Feed, rng: Rng) -> list[Feed]:
    """The whole tracker with and without its projects' names, each project, and small samples."""
    projects = sorted({record["source"] for record in records})
    stories = feeds.stories(records)
    parts = [[r for r in records if r["source"] == project] for project in projects]
    sizes = (int(feeds.log_uniform(rng, 3, 600)) for _ in range(150))
    parts += [_sample(stories, size, rng.uniform(0.05, 0.4) / size**0.2, rng) for size in sizes]
    unsourced = [record | {"source": None} for record in records]
    return [records, unsourced, *(_restyled(part, rng) for part in parts)]


@threadpool_limits.wrap(1, "blas")
def trained(links: Model, found: list[Feed], rng: Rng, **sizes: float) -> Model:
    """The join scorer, fitted to the decisions of its own earlier versions."""
    corpus = corpus_of(links, [r | {"stream": at} for at, feed in enumerate(found) for r in feed])
    tracker = np.array([len(feed) > 1000 for feed in found])[corpus.streams]
    model = joining.untrained(links, corpus, None)
    model = joining.shifted(model.replace(join=model.to_dict()["join"] | sizes), -3)
    logged = []
    for members in (1, 1, MEMBERS):
        choices = joining.decisions(corpus, model, np.where(tracker, 1.0, 2.0)).joins
        choices.regrets[choices.weights == choices.weights.min(), -1] *= MISSED
        logged.append(choices)
        settings = {"steps": STEPS, "decay": DECAY, "units": UNITS, "warm": False, "anchor": None}
        pooled = network.Choices.pooled(logged)
        fits = [network.fit(model.join, pooled, rng, **settings) for _ in range(members)]
        model = structs.replace(model, join=network.mean_of(fits))
    return joining.calibrated(model, corpus)


def built_from(records: Feed) -> Model:
    rng = np.random.default_rng(0)
    words = sorted({w for r in records for w in r["title"].lower().split() if w.isalpha()})
    found = trackers(records, rng)
    found += [_restyled(_short_tickets(words, rng), rng) for _ in range(600)]
    return trained(Model.from_dict(LINKS), found, rng, **SIZES)


def build(data: Path) -> Model:
    """Linked duplicates are scarce, so the preset learns from both splits."""
    return built_from(reports(data, ("train", "dev")))
