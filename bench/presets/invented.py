"""Feeds of made-up words, for kinds of stream that the labelled sets have few of."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bench.presets import feeds
from bench.presets.feeds import Feed, Rng
from bench.presets.languages import letters


def made_up(style: int, rng: Rng) -> str:
    """By `style`: a word, a name, a code or a small number."""
    word = letters(rng, 4, 8)
    return [word, word.title(), f"{word[:3]}{rng.integers(99)}", str(rng.integers(9999))][style]


def bursts(records: Feed, rng: Rng) -> Feed:
    """A few texts, each repeated with some words of its own: alone, or in or after other news."""
    others = feeds.some_days([r | {"day": r.get("time", "")[:10]} for r in records], rng)
    start, found = rng.integers(len(others)), []
    others = others[start : start + int(feeds.log_uniform(rng, 10, 1500)) * (rng.random() < 0.7)]
    words = " ".join(record["text"] for record in records[:2000]).split()
    for at in rng.integers(len(records), size=rng.choice([1, 1, 2, 4])):
        text, burst = records[at]["text"], []
        most, before = rng.integers(1, 2 + len(text.split()) // 4), rng.random() < 0.5
        styles = rng.integers(5, size=most) if rng.random() < 0.5 else [rng.integers(5)] * most
        for _ in range(int(feeds.log_uniform(rng, 20, 3000))):
            own = [made_up(s, rng) if s < 4 else words[rng.integers(len(words))] for s in styles]
            parts = [*own, text] if before else [text, *own]
            burst.append(records[at] | {"text": " ".join(parts), "burst": True})
        found.append(burst)
    if rng.random() < 0.5:
        return feeds.untimed([*others, *(record for burst in found for record in burst)])
    return feeds.mixed([others, *found])


def sentences(rng: Rng) -> Feed:
    """A few sentences in a made-up language, most with short function words in plenty."""

    def words(count: int, shortest: int, longest: int) -> list[str]:
        return [letters(rng, shortest, longest) for _ in range(count)]

    function, length = words(12, 2, 3), rng.integers(3, 9)
    topics = [words(int(length * rng.uniform(1.2, 3)), 3, 9) for _ in range(rng.integers(2, 9))]
    if rng.random() < 0.4:  # unrelated words that start alike
        starts = words(int(length * rng.uniform(1.5, 5)), 4, 4)
        topics = [[rng.choice(starts) + word[:5] for word in topic] for topic in topics]
    style, feed = rng.choice([0, 0.3, 1]), []
    topics = [[w.title() if rng.random() < style else w for w in topic] for topic in topics]
    function = function if rng.random() < 0.7 else [""] * len(function)
    for story in rng.integers(len(topics), size=rng.integers(2, 9)):
        glue = [
            function[int(13 ** rng.random() ** 1.5) - 1] for _ in range(length + rng.integers(3))
        ]
        rest = rng.permutation([*rng.permutation(topics[story])[:length], *glue[1:]])
        feed.append({"text": " ".join([glue[0].title(), *rest]), "label": str(story)})
    return feed


def generated(rng: Rng, count: int) -> Feed:
    """Made-up words: each story's own, among common ones. These feeds can be long and sparse."""
    codes = rng.integers(97, 123, (40_000, 9), np.uint8)
    sizes = np.minimum(2 + np.log(np.arange(1, 40_001)) / 1.5, rng.integers(4, 10, 40_000)).astype(
        int
    )
    words = [row[:size].tobytes().decode() for row, size in zip(codes, sizes, strict=True)]
    if rng.random() < 0.3:  # unrelated words that start alike
        starts = rng.integers(200, 200 + feeds.log_uniform(rng, 300, 3000), len(words))
        words = [
            words[at][:4] + w[2:] if len(w) > 5 else w for at, w in zip(starts, words, strict=True)
        ]
    own = int(feeds.log_uniform(rng, 3, 12 if count > 2000 else 80))
    common = int(own * rng.uniform(0.2, 2.5))
    stories = max(int(count / feeds.log_uniform(rng, 1, 30)), 2)
    topics = rng.integers(100, len(words), (stories, int(own * rng.uniform(1.2, 2))))
    feed = []
    for story in rng.integers(stories, size=count):
        picks = [
            *rng.permutation(topics[story])[:own],
            *(len(words) ** rng.random(common) - 1).astype(int),
        ]
        feed.append({"text": " ".join(words[at] for at in picks), "label": str(story)})
    return feed


def firehose(rng: Rng, count: int) -> Feed:
    """Very many small stories that come and go, in short texts whose words others use too."""
    size = int(feeds.log_uniform(rng, 10_000, 80_000))
    words = [letters(rng, n, n + 2) for n in 2 + np.log(np.arange(size) + 1).astype(int) // 2]
    per_story, lasting = feeds.log_uniform(rng, 2, 30), feeds.log_uniform(rng, 100, 5000)
    own, common, named = rng.integers(3, 9), rng.uniform(1, 6), rng.uniform(0.1, 0.5)

    @cache
    def topic(story: int) -> list[str]:
        places = size ** rng.uniform(0.35, 1, 2 * own)
        return [letters(rng, 5, 9) if rng.random() < named else words[int(at)] for at in places]

    feed = []
    for story in (np.arange(count) - rng.exponential(lasting, count)) // per_story:
        picks = [topic(story)[at] for at in rng.integers(2 * own, size=2 + rng.poisson(own - 1))]
        picks += [words[int(at) - 1] for at in size ** rng.random(rng.poisson(common))]
        feed.append({"text": " ".join(rng.permutation(picks)), "label": str(story)})
    return feed


def _posts(everyday: Sequence[str], vocabulary: Sequence[str], rng: Rng) -> list[str]:
    """Short remarks on one event. Each names it by some of a few words, and some are passed on."""
    subjects = [letters(rng, 4, 9).title() for _ in range(rng.integers(2, 6))]
    subjects += [vocabulary[at] for at in rng.integers(len(vocabulary), size=rng.integers(1, 3))]
    rates = rng.uniform(0.3, 0.8) / rng.permutation(np.arange(1, len(subjects) + 1)) ** 0.7
    details = [
        letters(rng, 4, 9).title() if rng.random() < 0.25 else vocabulary[at]
        for at in rng.integers(len(vocabulary), size=300)
    ]
    own, chatter, passed_on = rng.uniform(1, 4), rng.uniform(2, 7), rng.uniform(0, 0.4)
    posts: list[str] = []
    for _ in range(int(feeds.log_uniform(rng, 60, 900))):
        if posts and rng.random() < passed_on:
            words = posts[-int(feeds.log_uniform(rng, 1, len(posts) + 1))].split()
            words = [word for word in words if rng.random() < 0.9]
        else:
            named = rng.random(len(rates)) < rates
            named[rng.choice(len(rates), p=rates / rates.sum())] |= not named.any()
            ranks = [int(feeds.log_uniform(rng, 4, 304)) for _ in range(rng.poisson(own))]
            words = [
                *(word for word, used in zip(subjects, named, strict=True) if used),
                *(details[rank - 4] for rank in ranks),
                *(everyday[at] for at in rng.integers(len(everyday), size=rng.poisson(chatter))),
            ]
            words = [words[at] for at in rng.permutation(len(words))]
        posts.append(" ".join(w.lower() if rng.random() < 0.2 else w for w in words))
    return posts


def live_events(everyday: Sequence[str], rng: Rng) -> Feed:
    """Posts on a few events, each of which fills the stream for a while and then fades."""
    vocabulary, feed, start = sorted(set(everyday)), [], 0.0
    for event in range(rng.integers(1, 6)):
        posts, fading = (
            _posts(everyday, vocabulary, rng),
            feeds.log_uniform(rng, 0.1, 3) * feeds.DAY,
        )
        times = start + np.sort(
            rng.exponential(fading, len(posts)) * rng.lognormal(0, 0.7, len(posts))
        )
        feed += [
            {"text": text, "time": time, "label": str(event)}
            for text, time in zip(posts, times.tolist(), strict=True)
        ]
        start += fading * feeds.log_uniform(rng, 0.3, 20)
    feed.sort(key=lambda record: record["time"])
    return feed if rng.random() < 0.75 else feeds.untimed(feed)
