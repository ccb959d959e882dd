"""Many kinds of feed, cut from the labelled news sets: short and long, sparse and dense, mixed.

Most feeds keep their real times, unless those are an artefact of the crawl. Some others get made-up
ones that state our own prior: a story runs for hours or days, and the same subject weeks later is
another story.
"""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import numpy as np
from threadpoolctl import threadpool_limits

from bench.data import Record
from l3m_fast import Model
from l3m_fast.clusterer import cores
from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.training import labelled_reader
from l3m_fast.records import Fields, chunks

DAY = 86400
HORIZON = 30 * DAY
CRAWLED = ("uci_news", "uci_news_dense")
"""Their times are cut to the day of the crawl, on which nearly every story ends."""
Feed = list[Record]
Pool = list[tuple[str, Feed]]
"""Feeds, each with the name of its kind."""
Rng = np.random.Generator
WORD = re.compile(r"[^\W\d_]+")
_WORD_OR_LINK = re.compile(rf"(https?://\S+|@\w+|\bRT\b)|{WORD.pattern}")
_READ = 3000
"""More characters than the presets read of a text."""

TIME_GAP = {
    "kind": "gap",
    "field": "time",
    "weights": [0] * 20 + [-0.2, -0.5, -1, -1.5, -2, -2.5, -3],
}
"""Level for three days, so that old look-alikes do not crowd the shortlist."""


def _within_the_horizon(model: Model) -> Model:
    """The model, with TIME_GAP falling so far from 24 days to 48 that no link is listed.

    Training meets few such links, so what the join scorer makes of them is left to chance.
    """
    fields = model.to_dict()
    (gap,) = (signal for signal in fields["signals"] if signal["kind"] == "gap")
    gap["weights"] = [*gap["weights"][:-4], -20, -20, -20, -20]
    return Model.from_dict(fields)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def stories(feed: Feed) -> list[Feed]:
    by_label = defaultdict(list)
    for record in feed:
        by_label[record["label"]].append(record)
    return list(by_label.values())


def reworded(feed: Feed, change: Callable[[str], str]) -> Feed:
    """With each word changed, other than in links and handles."""

    def rewritten(text: str) -> str:
        return _WORD_OR_LINK.sub(lambda found: found[1] or change(found[0]), text[:_READ])

    return [r | {f: rewritten(r[f]) for f in ("title", "text") if r.get(f)} for r in feed]


def untimed(feed: Feed) -> Feed:
    return [record | {"time": None, "day": ""} for record in feed]


def shuffled(feed: Feed, rng: Rng) -> Feed:
    return untimed([feed[at] for at in rng.permutation(len(feed))])


def some_days(records: Feed, rng: Rng) -> Feed:
    """Of a long crawl, days well apart: its labels end every story at midnight."""
    days = sorted({record["day"] for record in records})
    step = rng.integers(2, 6)
    kept = set(days[rng.integers(step) :: step]) if len(days) > 20 else set(days)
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
    if rng.random() < 0.7 * (len(records) < 1000):
        feed = shuffled(feed, rng)  # or its one order would be learned by heart
    return feed[: int(log_uniform(rng, 4, 200))] if rng.random() < 0.35 else feed


def handful(records: Feed, rng: Rng) -> Feed:
    """A few items of a few stories, too few to show which words are common."""
    found = stories(records)
    picked = [found[at] for at in rng.permutation(len(found))[: rng.integers(2, 9)]]
    feed = [
        story[at] for story in picked for at in rng.permutation(len(story))[: rng.integers(1, 4)]
    ]
    return shuffled(feed, rng)


def mixed(feeds: Sequence[Feed]) -> Feed:
    """Several feeds as one, each in its own order."""
    placed = [(at / len(feed), record) for feed in feeds for at, record in enumerate(feed)]
    return untimed([record for _, record in sorted(placed, key=lambda pair: pair[0])])


def crowded(feed: Feed, rng: Rng) -> Feed:
    """The same dated stories, each at its own pace, but started so close that they overlap."""
    found = stories(feed)
    lasting = np.median([story[len(story) // 2]["time"] - story[0]["time"] for story in found])
    span, moved = len(found) * max(lasting, DAY) * log_uniform(rng, 0.1, 3), []
    for story in found:
        shift = rng.uniform(0, span) // DAY * DAY - story[0]["time"] // DAY * DAY
        moved += [record | {"time": record["time"] + shift} for record in story]
    return sorted(moved, key=lambda record: record["time"])


def searched(records: Feed, rng: Rng) -> Feed:
    """What a search for one word finds: several stories, whose items all have that word."""
    records = some_days(records, rng)
    words = [{w for w in r["text"].lower().split()[:40] if len(w) > 4} for r in records]
    uses = {(word, r["label"]) for r, own in zip(records, words, strict=True) for word in own}
    labels = Counter(word for word, _ in uses)
    word = rng.choice(sorted(labels, key=lambda w: (-labels[w], w))[:60])
    return [record for record, own in zip(records, words, strict=True) if word in own]


def spread(feed: Feed, rng: Rng) -> Feed:
    """Crawled days, with made-up times: each story fades over hours or days from its first."""
    fading, grain, timed = log_uniform(rng, 0.1, 1) * DAY, rng.choice([1, DAY]), []
    for story in stories(feed):
        start = datetime.fromisoformat(story[0]["day"]).timestamp() + rng.uniform(0, DAY)
        times = start + np.sort(rng.exponential(fading * log_uniform(rng, 0.4, 2.5), len(story)))
        timed += [
            r | {"time": t // grain * grain} for r, t in zip(story, times.tolist(), strict=True)
        ]
    return sorted(timed, key=lambda record: record["time"])


def dated(feed: Feed, rng: Rng) -> Feed:
    """With made-up times; in a long feed, some stories come back weeks later as new ones."""
    if feed[0].get("day") and rng.random() < 0.8:
        return spread(feed, rng)
    if rng.random() < 0.5:
        span, grain = log_uniform(rng, 0.02, 8) * DAY, rng.choice([1, 60, DAY])
        return [r | {"time": at / len(feed) * span // grain * grain} for at, r in enumerate(feed)]
    span, timed = log_uniform(rng, 1, 4) * DAY, []
    for story in stories(feed):
        parts = [story] if len(story) < 2 or rng.random() < 0.6 else [story[::2], story[1::2]]
        start = rng.uniform(0, span)
        for number, part in enumerate(parts):
            times = np.sort(start + rng.uniform(0, log_uniform(rng, 0.1, 7) * DAY, len(part)))
            label = f"{part[0]['label']}#{number}"
            timed += [
                r | {"time": time, "label": label}
                for r, time in zip(part, times.tolist(), strict=True)
            ]
            start = times[-1] + log_uniform(rng, 10, 300) * DAY
    return sorted(timed, key=lambda record: record["time"])


def paced(feed: Feed, rng: Rng, fastest: float, slowest: float) -> Feed:
    """Half of the time, with times at one pace. That is a mean gap between two limits."""
    if rng.random() >= 0.5:
        return feed
    times = np.cumsum(rng.exponential(log_uniform(rng, fastest, slowest), len(feed))).tolist()
    return [record | {"time": time} for record, time in zip(feed, times, strict=True)]


def with_small_ones_dated(feeds: Pool, rng: Rng) -> Pool:
    """Give half of the tiny feeds times, or every dated start would be that of a long feed."""
    return [(name, paced(f, rng, 10, DAY / 4) if len(f) < 25 else f) for name, f in feeds]


def varied(
    sets: dict[str, Feed],
    rng: Rng,
    size: int,
    restyle: Callable[[Feed, Rng], Feed] = lambda feed, _: feed,
) -> Pool:
    """Feeds of about `size` items in all from each set, each with its set's name.

    A set of long texts gives half as many.
    """
    plain = {
        name: [
            {
                "title": r.get("title"),
                "text": r["text"],
                "vector": r.get("vector"),
                "time": datetime.fromisoformat(r["time"]).timestamp()
                if "time" in r and name not in CRAWLED
                else None,
                "day": r["time"] if name in CRAWLED else "",
                "label": f"{name}/{r['label']}",
            }
            for r in records
        ]
        for name, records in sets.items()
    }
    feeds = []
    for name, records in plain.items():
        feeds += [("handfuls", restyle(handful(records, rng), rng)) for _ in range(size // 100)]
        feeds += [("searches", restyle(searched(records, rng), rng)) for _ in range(size // 1500)]
        left = wanted = size // (2 if records[0]["title"] else 1)
        while left > 0:
            feed = cut(records, rng) if left < wanted else some_days(records, rng)
            if feed and feed[0]["time"] is not None and left < wanted:
                style = rng.choice([list, untimed, None], p=[0.35, 0.3, 0.35])
                feed = style(feed) if style else crowded(feed, rng)
            feed = restyle(feed, rng) if left < wanted else feed
            left -= max(min(len(feed), wanted // 12), 1)
            if rng.random() < 0.1:
                others = [
                    restyle(cut(other, rng), rng)
                    for other in plain.values()
                    if other is not records
                ]
                feed = mixed([feed, *(other[: 2 * len(feed)] for other in others)])
            if feed:
                feeds.append(
                    (
                        name,
                        dated(feed, rng)
                        if feed[0]["time"] is None
                        and rng.random() < (0.6 if name in CRAWLED else 0.35)
                        else feed,
                    )
                )
    return feeds


def encoded(
    links: Model, feeds: Pool, counts: Mapping[str, float] = {}
) -> tuple[Corpus, np.ndarray]:
    """The feeds as one corpus, and each item's weight.

    The feeds of one name count 1 together, times what `counts` gives each of its words. Among them,
    the items of short feeds count more.
    """
    feeds = [(name, feed) for name, feed in feeds if feed]
    records = [r | {"feed": at} for at, (_, feed) in enumerate(feeds) for r in feed]
    examples = Examples.read(chunks(records), labelled_reader(links, Fields(key="feed"), None, 1))
    corpus = Corpus(links, examples, cores())
    lengths = np.array([len(feed) for _, feed in feeds], float)
    names, kinds = np.unique([name for name, _ in feeds], return_inverse=True)
    shares = 1 / np.sqrt(lengths + 100)
    totals = np.bincount(kinds, shares * lengths) / [
        math.prod(counts.get(word, 1) for word in name.split()) for name in names
    ]
    return corpus, (shares / totals[kinds])[corpus.streams]


@threadpool_limits.wrap(1, "blas")
def trained(
    links: Model,
    feeds: Pool,
    counts: Mapping[str, float],
    rounds: int = 6,
    shift: float = joining.CAUTION,
    labelled: int = 60_000,
    units: int = 128,
    rival: float | None = None,
    **sizes: object,
) -> Model:
    """The join and merge scorers over a fixed link scorer, which has TIME_GAP.

    `shift` moves the threshold, as the dev splits chose. `labelled` and `units` are as in
    `fit_join`. `rival` and `sizes` are fields of the merge scorer and of the join scorer.
    """
    corpus, weights = encoded(links, feeds, counts)
    model = joining.untrained(links, corpus, None, merges=True)
    model = model.replace(join=model.to_dict()["join"] | sizes)
    model = joining.fit_join(
        model,
        corpus,
        np.random.default_rng(0),
        rounds=rounds,
        weights=weights,
        labelled=labelled,
        units=units,
    )
    if rival is not None:
        model = model.replace(merge=model.to_dict()["merge"] | {"rival": rival})
    return _within_the_horizon(joining.shifted(joining.calibrated(model, corpus), shift))
