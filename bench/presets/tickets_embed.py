"""`tickets-embed`: the signals of `tickets`, behind a sentence embedding that finds paraphrases."""

from pathlib import Path

import numpy as np

from bench.data import MINILM, text_of, vectors_of
from bench.presets import feeds, tickets
from bench.presets.feeds import DAY, Feed, Rng
from l3m_fast import Model

VECTOR = {"kind": "vector", "background": True, "subject": True, "weights": [10]}
SIGNALS = [VECTOR, tickets.SIGNALS[0] | {"weights": [3]}, *tickets.SIGNALS[1:]]
LINKS = tickets.LINKS | {"bias": -5, "signals": SIGNALS}
SIZES = tickets.SIZES | {"floor": -2.0}

FIRST_TIME = 1_357_000_000
"""The start of 2013. Embedding the earlier reports would double the time, for few duplicates."""


def embedded(records: Feed) -> Feed:
    vectors = vectors_of([text_of(record)[:500] for record in records], MINILM)
    return [record | {"vector": vector} for record, vector in zip(records, vectors, strict=True)]


def help_desks(rng: Rng) -> list[Feed]:
    """Small streams of short tickets, whose duplicates share few words."""
    lines = (Path(__file__).parent / "help_desk.txt").read_text().splitlines()
    written = [
        dict(zip(("title", "text"), wording.split(" > "), strict=True)) | {"label": str(label)}
        for label, line in enumerate(lines)
        for wording in line.split(" | ")
        if not line.startswith("#")
    ]
    records, found = embedded(written), []
    for _ in range(500):
        some = [records[at] for at in rng.permutation(len(records))[: rng.integers(4, 100)]]
        feed = feeds.handful(records, rng) if rng.random() < 0.8 else some
        times = np.sort(rng.uniform(0, feeds.log_uniform(rng, 0.01, 365) * DAY, len(feed)))
        found.append([r | {"time": 1.7e9 + time} for r, time in zip(feed, times, strict=True)])
    return [[r | {"time": None} for r in feed] if rng.random() < 0.25 else feed for feed in found]


def built_from(records: Feed) -> Model:
    rng = np.random.default_rng(0)
    found = tickets.trackers(records, rng) + help_desks(rng)
    return tickets.trained(Model.from_dict(LINKS), found, rng, **SIZES).replace(embed=MINILM)


def build(data: Path) -> Model:
    records = tickets.reports(data, ("train", "dev"))
    return built_from(embedded([record for record in records if record["time"] >= FIRST_TIME]))
