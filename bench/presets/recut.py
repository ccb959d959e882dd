"""Feeds made by cutting, joining and restyling the texts of the labelled sets."""

from collections.abc import Sequence

import numpy as np

from bench.data import Record
from bench.presets import feeds
from bench.presets.feeds import Feed, Rng
from bench.presets.invented import made_up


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


def tagged(feed: Feed, rng: Rng) -> Feed:
    """With the name of one of a few publishers or sections run into each text, unmarked."""
    tags = [
        " ".join(made_up(1, rng) for _ in range(rng.integers(1, 4)))
        for _ in range(rng.integers(1, 6))
    ]
    return [r | {"text": f"{tags[rng.integers(len(tags))]} {r['text']}"} for r in feed]


def restyled(feed: Feed, rng: Rng) -> Feed:
    """Sometimes with articles cut down, or a story's short items run together."""
    feed = recased(tagged(feed, rng) if rng.random() < 0.1 else feed, rng)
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


def clauses(records: Feed, rng: Rng) -> list[Feed]:
    """Handfuls of short stretches of prose, whose function words headlines lack."""
    found = []
    for _ in range(300):
        start, size = rng.integers(6), rng.integers(6, 20)
        feed = [story[0] for story in feeds.stories(feeds.handful(records, rng))]
        texts = [" ".join(record["text"].split()[start : start + size]) for record in feed]
        found.append(
            [{"text": text, "label": r["label"]} for text, r in zip(texts, feed, strict=True)]
        )
    return found


def articles(records: Feed, filler: Sequence[str], rng: Rng) -> Feed:
    """Long texts, each some items of one story among words that have nothing to do with it."""
    found = feeds.stories(records)
    count, parts = int(feeds.log_uniform(rng, 3, 80)), int(feeds.log_uniform(rng, 2, 12))
    length, most, feed = feeds.log_uniform(rng, 100, 700), int(feeds.log_uniform(rng, 2, 40)), []
    for story in (found[at] for at in rng.permutation(len(found))[:count]):
        for _ in range(min(rng.integers(1, most + 1), len(story))):
            own = (story[at]["text"] for at in rng.permutation(len(story))[:parts])
            words = " ".join(own).split()[: int(length * rng.uniform(0.15, 0.6))]
            size = int(len(words) * rng.uniform(0.7, 3))
            words += [filler[at] for at in rng.integers(len(filler), size=size)]
            feed.append({"text": " ".join(rng.permutation(words)), "label": story[0]["label"]})
    return [feed[at] for at in rng.permutation(len(feed))]


def excerpts(records: Feed, rng: Rng) -> Feed:
    """Articles cut into parts, each an item: prose whose stories are larger than in any set."""
    found, feed = feeds.stories(records), []
    found = [story for story in found if sum(len(r["text"]) for r in story) > 6000]
    length = int(feeds.log_uniform(rng, 50, 250))
    for at in rng.permutation(len(found))[: int(feeds.log_uniform(rng, 3, 25))]:
        for record in found[at]:
            words, lead = record["text"].split(), rng.random() < 0.7
            for start in range(0, min(len(words) - length + 1, 8 * length), length):
                known = rng.permutation(words[:80])[: 25 * lead]  # a follow-up retells some
                text = " ".join([*known, *words[start : start + length]])
                feed.append({"text": text, "label": record["label"]})
    return feeds.shuffled(feed, rng)


def everyday_words(sets: Sequence[Feed]) -> list[str]:
    """The longer words of some prose that are no names, each as often as it is used."""
    words = (word for records in sets for r in records[:300] for word in r["text"].split())
    return [word for word in words if len(word) > 3 and word.islower()]


def on_one_beat(records: Feed, everyday: Sequence[str], rng: Rng) -> Feed:
    """A long feed of small stories, all with some of a few everyday words, as a trade has them."""
    start, size = rng.integers(len(records) // 2), int(feeds.log_uniform(rng, 150, 1500))
    most = int(feeds.log_uniform(rng, 1, 8))
    found = feeds.stories(records[start : start + 4 * size])
    kept = {id(record) for story in found for record in story[: rng.integers(1, most + 1)]}
    feed = [record for record in records[start : start + 4 * size] if id(record) in kept][:size]
    words = [everyday[at] for at in rng.integers(len(everyday), size=int(rng.integers(3, 40)))]
    rates = rng.uniform(0.2, 0.8) / np.arange(1, len(words) + 1) ** rng.uniform(0.7, 1.2)
    length = rng.integers(3, 10)

    def text(record: Record) -> str:
        own = (record.get("title") or record["text"]).split()[:length]
        used = [words[at] for at in np.flatnonzero(rng.random(len(words)) < rates)]
        return " ".join([*own, *used])

    return [{"text": text(record), "label": record["label"]} for record in feed]


def phrased(records: Feed, everyday: Sequence[str], rng: Rng) -> Feed:
    """A handful of items, most with one set phrase of everyday words, such as "Need advice"."""
    picks = rng.integers(len(everyday), size=rng.integers(1, 4))
    phrase = " ".join(everyday[at] for at in picks).capitalize()
    return [
        {"text": f"{phrase}. {r['text']}" if rng.random() < 0.8 else r["text"], "label": r["label"]}
        for r in feeds.handful(records, rng)
    ]
