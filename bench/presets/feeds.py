"""Many kinds of feed, cut from the labelled news sets: short and long, sparse and dense, mixed.

Real times are dropped, since most are crawl artefacts. Some feeds get made-up ones that state our
own prior: a story runs for hours or days, and the same subject weeks later is another story.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from bench.data import Record
from l3m_fast import Model
from l3m_fast.clusterer import cores
from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.training import labelled_reader
from l3m_fast.records import Fields, chunks

DAY = 86400
Feed = list[Record]
Rng = np.random.Generator

TIME_GAP = {
    "kind": "gap",
    "field": "time",
    "weights": [0] * 20 + [-0.2, -0.5, -1, -1.5, -2, -2.5, -3],
}
"""Level for three days, so that old look-alikes do not crowd the shortlist."""


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def stories(feed: Feed) -> list[Feed]:
    by_label = defaultdict(list)
    for record in feed:
        by_label[record["label"]].append(record)
    return list(by_label.values())


def some_days(records: Feed, rng: Rng) -> Feed:
    """Of a long crawl, days well apart: its labels end every story at midnight."""
    days = sorted({record["day"] for record in records})
    kept = set(days[rng.integers(5) :: 5]) if len(days) > 20 else set(days)
    return [record for record in records if record["day"] in kept]


def cut(records: Feed, rng: Rng) -> Feed:
    """A stretch of a set, with some of its stories and some of each one's items."""
    records = some_days(records, rng)
    if rng.random() < 0.5:
        size = int(log_uniform(rng, min(200, len(records) / 2), len(records)))
        start = rng.integers(len(records) - size + 1)
        records = records[start : start + size]
    story_share = 1.0 if rng.random() < 0.3 else log_uniform(rng, 0.15, 1)
    style = rng.choice(["whole", "thin", "uneven"], p=[0.5, 0.2, 0.3])
    share, kept = log_uniform(rng, 0.05, 1), set()
    for story in stories(records):
        if rng.random() < story_share:
            size = {"whole": len(story), "thin": 1 + share * len(story), "uneven": rng.zipf(1.7)}[
                style
            ]
            kept |= {id(story[at]) for at in rng.permutation(len(story))[: int(size)]}
    feed = [record for record in records if id(record) in kept]
    if len(records) < 1000 and rng.random() < 0.7:  # or its one order would be learned by heart
        feed = [feed[at] for at in rng.permutation(len(feed))]
    return feed[: int(log_uniform(rng, 4, 200))] if rng.random() < 0.35 else feed


def handful(records: Feed, rng: Rng) -> Feed:
    """A few items of a few stories, too few to show which words are common."""
    found = stories(records)
    picked = [found[at] for at in rng.permutation(len(found))[: rng.integers(2, 9)]]
    feed = [
        story[at] for story in picked for at in rng.permutation(len(story))[: rng.integers(1, 4)]
    ]
    return [feed[at] for at in rng.permutation(len(feed))]


def mixed(feeds: Sequence[Feed]) -> Feed:
    """Several feeds as one, each in its own order."""
    placed = [(at / len(feed), record) for feed in feeds for at, record in enumerate(feed)]
    return [record for _, record in sorted(placed, key=lambda pair: pair[0])]


def dated(feed: Feed, rng: Rng) -> Feed:
    """With made-up times; in a long feed, some stories come back weeks later as new ones."""
    if rng.random() < 0.5:
        span, grain = log_uniform(rng, 0.02, 8) * DAY, rng.choice([1, 60, DAY])
        return [r | {"time": at / len(feed) * span // grain * grain} for at, r in enumerate(feed)]
    span, timed = log_uniform(rng, 1, 4) * DAY, []
    for story in stories(feed):
        parts = [story] if len(story) < 2 or rng.random() < 0.6 else [story[::2], story[1::2]]
        start = rng.uniform(0, span)
        for number, part in enumerate(parts):
            times = np.sort(start + rng.uniform(0, rng.uniform(0.1, 7) * DAY, len(part)))
            label = f"{part[0]['label']}#{number}"
            timed += [
                r | {"time": time, "label": label}
                for r, time in zip(part, times.tolist(), strict=True)
            ]
            start = times[-1] + log_uniform(rng, 10, 300) * DAY
    return sorted(timed, key=lambda record: record["time"])


def varied(
    sets: dict[str, Feed],
    rng: Rng,
    size: int,
    restyle: Callable[[Feed, Rng], Feed] = lambda feed, _: feed,
) -> list[tuple[str, Feed]]:
    """Feeds of about `size` items in all from each set, each with its set's name."""
    plain = {
        name: [
            {
                "title": r.get("title"),
                "text": r["text"],
                "vector": r.get("vector"),
                "day": r.get("time", "")[:10],
                "label": f"{name}/{r['label']}",
            }
            for r in records
        ]
        for name, records in sets.items()
    }
    feeds = []
    for name, records in plain.items():
        feeds += [("handfuls", restyle(handful(records, rng), rng)) for _ in range(size // 100)]
        left = size
        while left > 0:
            feed = restyle(cut(records, rng), rng) if left < size else some_days(records, rng)
            left -= max(min(len(feed), size // 12), 1)
            if rng.random() < 0.1:
                others = [
                    restyle(cut(other, rng), rng)
                    for other in plain.values()
                    if other is not records
                ]
                feed = mixed([feed, *(other[: 2 * len(feed)] for other in others)])
            if feed:
                feeds.append((name, dated(feed, rng) if rng.random() < 0.35 else feed))
    return feeds


def trained(
    links: Model, feeds: Sequence[tuple[str, Feed]], rng: Rng, **sizes: float | None
) -> Model:
    """The join scorer over a fixed link scorer. Sets count alike, and short feeds count more."""
    records = [r | {"feed": at} for at, (_, feed) in enumerate(feeds) for r in feed]
    examples = Examples.read(chunks(records), labelled_reader(links, Fields(key="feed"), None, 1))
    corpus = Corpus(links, examples, cores())
    lengths = np.array([len(feed) for _, feed in feeds], float)
    names = np.unique([name for name, _ in feeds], return_inverse=True)[1]
    shares = 1 / np.sqrt(lengths + 100)
    weights = (shares / np.bincount(names, shares * lengths)[names])[corpus.streams]
    model = joining.untrained(links, corpus, None)
    model = model.replace(join=model.to_dict()["join"] | sizes)
    model = joining.fit_join(
        model, corpus, rng, rounds=5, weights=weights, labelled=40_000, units=128
    )
    return joining.calibrated(joining.shifted(model, joining.CAUTION), corpus)
