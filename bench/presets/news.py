"""`news`: headlines, snippets and whole articles, from their text and times alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.data import STORY_SETS, load
from bench.presets import feeds, invented, recut
from bench.presets.common_words import common_words
from bench.presets.feeds import CRAWLED, Feed, Pool, Rng
from bench.presets.languages import translated
from bench.presets.lookalikes import formulas, names_in, with_lookalikes, with_strays
from l3m_fast import Model

PROSE = ("ecbplus", "vietnamese_mds")
SHORT = ("ecbplus", "uci_news_dense", "googlenews_ts")
WHOLE = ("allsides", "gun_violence", "vietnamese_mds")
ENGLISH_PROSE = ("ecbplus", "allsides", "gun_violence")
CASED = (*CRAWLED, *ENGLISH_PROSE)
PACED = ("generated", "firehose", "trades")
UNTRANSLATED = ("vietnamese_mds", "generated", "firehose", "sentences", "bursts", "alike")
OFTEN_TRANSLATED = ("allsides", "gun_violence", "uci_news", "beats", "excerpts", "handfuls")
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
    "strays": 0.5,
    "clauses": 0.4,
    "sentences": 0.5,
    "events": 1.5,
    "bursts": 1.5,
    "translated": 0.4,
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


def from_sets(sets: dict[str, Feed], rng: Rng) -> Pool:
    """Feeds whose stories are those of the labelled sets."""

    def some(names: Sequence[str]) -> dict[str, Feed]:
        return {name: sets[name] for name in names if name in sets}

    pool = feeds.varied(sets, rng, 25_000, recut.restyled)
    again = feeds.varied(some(PROSE), rng, 20_000)
    pool += [(f"{name} as it is", feed) for name, feed in again if name in PROSE]
    names = names_in(list(some(CASED).values()))
    for name, feed in feeds.varied(some(CASED), rng, 8000):
        if name != "searches":
            pool.append((f"alike {name}", with_lookalikes(feed, names, rng)))
    for name, feed in feeds.varied(some(CRAWLED), rng, 15_000):
        pool.append((f"strays {name}", with_strays(feed, names, rng)))
    for records in some(CRAWLED).values():
        for start in rng.integers(len(records) - 400, size=400):
            pool.append(("formulas", formulas(records[start : start + 400], names, rng)))
    for records in some(PROSE).values():
        pool += [("clauses", feed) for feed in recut.clauses(records, rng)]
    short = some(SHORT).values()
    filler = " ".join(r["text"] for records in short for r in records[:3000]).split()
    for records in short:
        pool += [("articles", recut.articles(records, filler, rng)) for _ in range(40)]
    for records in some(WHOLE).values():
        pool += [("excerpts", recut.excerpts(records, rng)) for _ in range(20)]
        # Long feeds on one beat, which a single story might swallow.
        parts = (records, *(records[rng.integers(len(records) // 2) :][:600] for _ in range(3)))
        pool += [("beats", feeds.untimed(part)) for part in parts]
        for style in (list, feeds.untimed) * 4:
            part = records[rng.integers(len(records) // 2) :][: rng.integers(300, 2000)]
            pool.append(("titles", style([r | {"text": ""} for r in part if r["title"]])))
    return pool


def generated_feeds(sets: dict[str, Feed], rng: Rng) -> Pool:
    """Feeds whose stories, or whose shared phrases, are generated."""
    pool = []
    headlines = [sets[name] for name in CRAWLED if name in sets]
    for feed in (invented.bursts(records, rng) for records in headlines for _ in range(40)):
        pool.append(("bursts", feeds.dated(feed, rng) if rng.random() < 0.4 else feed))
    everyday = recut.everyday_words([sets[name] for name in ENGLISH_PROSE if name in sets])
    for records in (*(sets[name] for name in SHORT if name in sets), *headlines):
        pool += [("set phrases", recut.phrased(records, everyday, rng)) for _ in range(250)]
        pool += [("trades", recut.on_one_beat(records, everyday, rng)) for _ in range(12)]
    pool += [("events", invented.live_events(everyday, rng)) for _ in range(50)]
    pool += [("sentences", invented.sentences(rng)) for _ in range(2500)]
    counts = [int(feeds.log_uniform(rng, 5, 2000)) for _ in range(60)]
    counts += range(4000, 24_000, 6000)
    pool += [("generated", invented.generated(rng, count)) for count in counts]
    pool += [("firehose", invented.firehose(rng, count)) for count in (5000, 15_000, 40_000) * 3]
    # Without fast feeds of small stories, the scorer takes any fast feed for one live event.
    return [(n, feeds.paced(f, rng, 0.2, 300) if n in PACED else f) for n, f in pool]


def training_feeds(data: Path, sets: Sequence[str], rng: Rng) -> Pool:
    loaded = {name: load(name, "train", data) for name in sets}
    pool = feeds.with_small_ones_dated(from_sets(loaded, rng) + generated_feeds(loaded, rng), rng)
    return pool + [
        (f"translated {name}", translated(feed[:1500], rng))
        for name, feed in pool
        if name.split()[0] not in UNTRANSLATED
        and rng.random() < (0.5 if name in OFTEN_TRANSLATED else 0.2)
    ]


def build(data: Path, sets: Sequence[str] = STORY_SETS) -> Model:
    rng = np.random.default_rng(0)
    pool = training_feeds(data, sets, rng)
    return feeds.trained(
        Model.from_dict(LINKS),
        pool,
        COUNTS,
        rounds=8,
        shift=0.2,  # at 0.15, a short stream splits two wordings of one headline
        labelled=35_000,
        units=64,
        rival=-2.0,
        shortlist=16,
        candidates=4,
        share=0.05,
        common=common_words(LONG, sets, data),
    )
