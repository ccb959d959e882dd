"""`news`: headlines, snippets and whole articles, from their text and times alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import STORY_SETS, load
from bench.presets import feeds
from bench.presets.common_words import common_words
from bench.presets.feeds import Feed, Rng
from l3m_fast import Model

PROSE = ("ecbplus", "vietnamese_mds")
SHORT = ("ecbplus", "uci_news_dense", "googlenews_ts")
WHOLE = ("allsides", "gun_violence", "vietnamese_mds")
ENGLISH_PROSE = ("ecbplus", "allsides", "gun_violence")
TEXT = {"kind": "text", "tokeniser": 2, "floor": 0.25}
STEMS = TEXT | {"terms": "stems", "limit": 150, "boilerplate": True}
LONG = TEXT | {"terms": "long", "limit": 150, "link": False}
CAPITALS = TEXT | {"terms": "capitals", "limit": 60, "link": False}
COUNTS = {
    "ecbplus": 2,
    "crisislex": 2,
    "uci_news": 2,
    "phrases": 1.5,
    "beats": 0.5,
    "clauses": 0.4,
    "sentences": 0.5,
}
"""Hard kinds of feed count more in training, and those that only guard against a fault less."""
LINKS = {
    "format": 2,
    "gamma": 0.25,
    "horizon": feeds.HORIZON,
    "copies": feeds.DAY,
    "bias": -3,
    "signals": [STEMS | {"weights": [10]}, feeds.TIME_GAP, LONG, CAPITALS],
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


def bursts(records: Feed, rng: Rng) -> Feed:
    """A few texts, each repeated with some words of its own: alone, or in or after other news."""
    others = feeds.some_days([r | {"day": r.get("time", "")[:10]} for r in records], rng)
    start, found = rng.integers(len(others)), []
    others = others[start : start + int(feeds.log_uniform(rng, 10, 1500)) * (rng.random() < 0.7)]
    words = " ".join(record["text"] for record in records[:2000]).split()
    for at in rng.integers(len(records), size=rng.choice([1, 1, 2, 4])):
        text, burst = records[at]["text"], []
        most, before = rng.integers(1, 2 + len(text.split()) // 4), rng.random() < 0.5
        styles = rng.integers(5, size=most)
        for _ in range(int(feeds.log_uniform(rng, 20, 1500))):
            own = [made_up(s, rng) if s < 4 else words[rng.integers(len(words))] for s in styles]
            parts = [*own, text] if before else [text, *own]
            burst.append(records[at] | {"text": " ".join(parts), "burst": True})
        found.append(burst)
    if rng.random() < 0.5:
        return feeds.untimed([*others, *(record for burst in found for record in burst)])
    return feeds.mixed([others, *found])


def made_up(style: int, rng: Rng) -> str:
    """By `style`: a word, a name, a code or a small number."""
    word = rng.integers(97, 123, rng.integers(4, 9), np.uint8).tobytes().decode()
    return [word, word.title(), f"{word[:3]}{rng.integers(99)}", str(rng.integers(9999))][style]


def tagged(feed: Feed, rng: Rng) -> Feed:
    """With the name of one of a few publishers or sections run into each text, unmarked."""
    tags = [
        " ".join(made_up(1, rng) for _ in range(rng.integers(1, 4)))
        for _ in range(rng.integers(1, 6))
    ]
    return [r | {"text": f"{tags[rng.integers(len(tags))]} {r['text']}"} for r in feed]


def everyday_words(sets: Sequence[Feed]) -> list[str]:
    """The longer words of some prose that are no names, each as often as it is used."""
    words = (word for records in sets for r in records[:300] for word in r["text"].split())
    return [word for word in words if len(word) > 3 and word.islower()]


def phrased(records: Feed, everyday: Sequence[str], rng: Rng) -> Feed:
    """A handful of items, most with one set phrase of everyday words, such as "Need advice"."""
    picks = rng.integers(len(everyday), size=rng.integers(1, 4))
    phrase = " ".join(everyday[at] for at in picks).capitalize()
    return [
        {"text": f"{phrase}. {r['text']}" if rng.random() < 0.8 else r["text"], "label": r["label"]}
        for r in feeds.handful(records, rng)
    ]


def sentences(rng: Rng) -> Feed:
    """A few sentences in a made-up language, most with short function words in plenty."""

    def words(count: int, shortest: int, longest: int) -> list[str]:
        sizes = rng.integers(shortest, longest + 1, count)
        return [rng.integers(97, 123, size, np.uint8).tobytes().decode() for size in sizes]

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
    letters = rng.integers(97, 123, (40_000, 9), np.uint8)
    sizes = np.minimum(2 + np.log(np.arange(1, 40_001)) / 1.5, rng.integers(4, 10, 40_000)).astype(
        int
    )
    words = [row[:size].tobytes().decode() for row, size in zip(letters, sizes, strict=True)]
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


def training_feeds(data: Path, sets: Sequence[str], rng: Rng) -> list[tuple[str, Feed]]:
    loaded = {name: load(name, "train", data) for name in sets}
    pool = feeds.varied(loaded, rng, 25_000, restyled)
    again = feeds.varied({name: loaded[name] for name in PROSE if name in loaded}, rng, 20_000)
    pool += [(f"{name} as it is", feed) for name, feed in again if name in PROSE]
    prose = [records for name, records in loaded.items() if name in PROSE]
    pool += [("clauses", feed) for records in prose for feed in clauses(records, rng)]
    short = [records for name, records in loaded.items() if name in SHORT]
    filler = " ".join(r["text"] for records in short for r in records[:3000]).split()
    pool += [("articles", articles(records, filler, rng)) for records in short for _ in range(40)]
    whole = [records for name, records in loaded.items() if name in WHOLE]
    pool += [("excerpts", excerpts(records, rng)) for records in whole for _ in range(20)]
    for records in whole:  # long feeds on one beat, which a single story might swallow
        parts = (records, *(records[rng.integers(len(records) // 2) :][:600] for _ in range(3)))
        pool += [("beats", feeds.untimed(part)) for part in parts]
    headlines = [records for name, records in loaded.items() if name.startswith("uci")]
    for feed in (bursts(records, rng) for records in headlines for _ in range(40)):
        pool.append(("bursts", feeds.dated(feed, rng) if rng.random() < 0.4 else feed))
    everyday = everyday_words([loaded[name] for name in ENGLISH_PROSE if name in loaded])
    for records in (*short, *headlines):
        pool += [("set phrases", phrased(records, everyday, rng)) for _ in range(250)]
    pool += [("sentences", sentences(rng)) for _ in range(2500)]
    counts = [int(feeds.log_uniform(rng, 5, 2000)) for _ in range(60)]
    pool += [("generated", generated(rng, n)) for n in (*counts, *range(4000, 24_000, 6000))]
    return feeds.with_small_ones_dated(pool, rng)


def build(data: Path, sets: Sequence[str] = STORY_SETS) -> Model:
    rng = np.random.default_rng(0)
    pool = training_feeds(data, sets, rng)
    return feeds.trained(
        Model.from_dict(LINKS),
        pool,
        COUNTS,
        rounds=8,
        shortlist=16,
        candidates=4,
        share=0.05,
        common=common_words(LONG, sets, data),
    )
