"""The `news` and `vectors` presets, with no options."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from bench import data
from bench import streams as generated
from l3m_fast import Clusterer, Model, metrics
from l3m_fast.sklearn import StreamClustering
from tests.shared_data import needs_data

FEED = [
    json.loads(line)
    for line in (Path(__file__).parents[3] / "examples/feed.jsonl").read_text("utf-8").splitlines()
]
LABELS = [item["label"] for item in FEED]
DAY = 86400
FOOTER = (
    " Thank you for reading the Harbour Gazette, your independent local voice. Subscribe today for"
    " unlimited digital access and our morning newsletter. All rights reserved; no part may be"
    " reproduced without written permission. We use cookies to personalise content and advertising."
    " Send tips and corrections to the editorial desk, which answers on weekdays."
)


def b3(items, labels=LABELS, **settings):
    return metrics.b3(labels, Clusterer(**settings).add_many(items).story)


@pytest.mark.parametrize("fields", [("title", "text", "time"), ("title", "text"), ("text",)])
def test_a_small_feed_falls_into_its_stories(fields):
    assert b3([{name: item[name] for name in fields} for item in FEED]).f1 > 0.85


@pytest.mark.parametrize("form", ["{text}{footer}", "{footer} {text}", "{bare} {plain}"])
@pytest.mark.parametrize("publishers", [1, 4])
def test_boilerplate_joins_no_articles(publishers, form):
    items, unpunctuated = [], FOOTER.replace(".", "")
    for at, item in enumerate(FEED):
        text = item["text"]
        marked = form.format(text=text, bare=text.rstrip("."), footer=FOOTER, plain=unpunctuated)
        items.append(item | {"text": text if at % publishers else marked})
    assert b3(items).precision >= b3(FEED).precision - 0.02
    assert b3(items).f1 > 0.8


def test_a_wire_story_under_another_headline_is_not_boilerplate():
    body = " ".join(item["text"] for item in FEED if item["label"] == LABELS[0])
    first, second = [item["title"] for item in FEED if item["label"] == LABELS[0]][:2]
    others = [item for item in FEED if item["label"] != LABELS[0]]
    answers = Clusterer().add_many(
        [{"title": first, "text": body}, *others, {"title": second, "text": body}]
    )
    assert answers.cluster[-1] == 0


@pytest.mark.parametrize(
    "texts",
    [
        ["The storm is closing the bridge", "A rate of 4% is held by the bank"],
        ["The mayor of the city is in the hospital", "The price of oil is in the news"],
        ["Le maire de la ville est à la gare", "Le prix de la farine est en hausse"],
    ],
)
def test_function_words_join_nothing_in_a_new_stream(texts):
    assert Clusterer().add_many(texts).new.all()


@pytest.mark.parametrize(
    "texts",
    [
        ["น้ำท่วมหนักที่เชียงใหม่", "ธนาคารกลางขึ้นดอกเบี้ย", "ทีมชาติไทยชนะเวียดนาม", "นายกรัฐมนตรีเยือนญี่ปุ่น"],
        ["INC0012345 VPN down", "INC0012399 printer jam"],
        ["Congress passes immigration reform", "Congo passenger ferry sinks"],
        ["Internet outage hits Australia", "International court convicts Austrian general"],
    ],
    ids=["thai", "tickets", "stems", "more stems"],
)
def test_texts_that_share_only_letters_stay_apart(texts):
    assert Clusterer().add_many(texts).new.all()


def test_thai_headlines_on_one_story_join():
    texts = ["น้ำท่วมหนักที่เชียงใหม่", "ธนาคารกลางขึ้นดอกเบี้ย", "เชียงใหม่น้ำท่วมหนักหลายอำเภอ"]
    assert Clusterer().add_many(texts).cluster.tolist() == [0, 1, 0]


def test_a_story_over_three_days_stays_one_cluster():
    story = [item for item in FEED if item["label"] == max(LABELS, key=LABELS.count)]
    others = [item | {"time": 1.7e9} for item in FEED if item not in story]
    spread = [
        item | {"time": 1.7e9 + 3 * DAY * at / (len(story) - 1)} for at, item in enumerate(story)
    ]
    assert len(set(Clusterer().add_many(others + spread).cluster[len(others) :])) == 1


@pytest.mark.parametrize("days", [45, 100, 365])
@pytest.mark.parametrize("model", ["news", "news-embed", "vectors"])
def test_the_same_subject_many_weeks_later_is_another_story(model, days):
    rng = np.random.default_rng(0)
    centres = {label: rng.normal(size=64) for label in LABELS}
    items = [
        {"text": item["text"], "vector": centres[item["label"]] + 0.3 * rng.normal(size=64)}
        | {"time": 1.7e9 + 60 * at + later * DAY}
        for later in (0, days)
        for at, item in enumerate(FEED)
    ]
    stories = Clusterer(Model.preset(model).replace(embed=None)).add_many(items).story
    assert not {*stories[: len(FEED)]} & {*stories[len(FEED) :]}


@pytest.mark.parametrize("content", [{"text": "ok"}, {"text": "?!"}, {"vector": [1, 2, 3]}])
def test_a_copy_within_a_day_joins_its_original(content):
    feed = Clusterer()
    times = (1.7e9, 1.7e9 + 400 * DAY, 1.7e9 + DAY)
    answers = feed.add_many([content | {"time": time} for time in times])
    assert (answers.link[2], answers.probability[2]) == (0, 1)
    assert Clusterer().add_many([content] * 50).cluster.max() == 0


def test_granularity_makes_clusters_finer_or_coarser():
    counts = [Clusterer(granularity=g).add_many(FEED).cluster.max() for g in (-6, 0, 6)]
    assert counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("gap", [None, 1])
def test_no_cluster_swallows_a_long_synthetic_feed(gap):
    rng = np.random.default_rng(0)
    labels = np.arange(40_000) // 20 + rng.integers(50, size=40_000)
    topics = rng.integers(50_000, size=(labels.max() + 1, 8))
    words = np.hstack(
        [
            np.take_along_axis(topics[labels], rng.integers(8, size=(40_000, 6)), 1),
            rng.zipf(1.3, (40_000, 5)),
        ]
    )
    texts = [" ".join(f"w{w}" for w in row) for row in words]
    clusters = Clusterer().add_many(texts, times=gap and 1.7e9 + gap * np.arange(40_000)).story
    assert np.bincount(clusters).max() < 200
    assert metrics.b3(labels, clusters).f1 > 0.85


def test_no_story_swallows_a_fast_feed_of_small_ones():
    assert np.bincount(Clusterer().add_many(generated.records(60_000)).story).max() < 100


@pytest.mark.parametrize("offset", [0, 2, 4])
@pytest.mark.parametrize(
    ("width", "clusters", "noise"), [(16, 5, 0.2), (64, 20, 0.5), (768, 300, 0.7)]
)
def test_vectors_adapt_to_their_background(width, clusters, noise, offset):
    rng = np.random.default_rng(width)
    labels = rng.integers(clusters, size=1500)
    rows = rng.normal(size=(clusters, width))[labels] + noise * rng.normal(size=(1500, width))
    assert b3(rows + offset * rng.normal(size=width), labels).f1 > 0.93


@needs_data
def test_all_the_news_sets_as_one_stream_keep_their_stories():
    sets = [(name, record) for name in data.STORY_SETS for record in data.load(name, "dev")]
    labels = [f"{name} {record['label']}" for name, record in sets]
    clusters = Clusterer().add_many([record for _, record in sets]).story
    assert np.bincount(clusters).max() < 0.06 * len(sets)
    assert metrics.b3(labels, clusters).f1 > 0.8


@needs_data
@pytest.mark.parametrize("titles_alone", [False, True])
@pytest.mark.parametrize("name", ["uci_news", "allsides", "gun_violence"])
def test_no_story_swallows_a_sparse_feed_without_times(name, titles_alone):
    records = data.load(name, "dev")
    items = [r.get("title") or r["text"] for r in records] if titles_alone else records
    stories = Clusterer(fields={"time": ""}).add_many(items).story
    assert np.bincount(stories).max() < 0.08 * len(records)


@needs_data
def test_granularity_moves_smoothly_where_one_story_fills_the_stream():
    records = data.load("crisislex", "dev")
    labels = [record["label"] for record in records]
    scores = [b3(records, labels, granularity=g).f1 for g in (-1, -0.5, 0, 0.5, 1)]
    assert scores[2] > 0.95
    assert abs(np.diff(scores)).max() < 0.15


@pytest.mark.parametrize(("window", "live"), [(None, 4096), ("all", 9000), (5000, 5000)])
def test_the_horizon_keeps_a_dated_feed_flat_unless_a_window_is_given(window, live):
    items = [{"text": f"word{at}", "time": 1.7e9 + at * DAY / 20} for at in range(9000)]
    for feed, expected in ((items, live), ([item["text"] for item in items], window or "all")):
        clusterer = Clusterer(window=window)
        clusterer.add_many(feed)
        kept, stop, *_ = clusterer._stages.history.span(None)
        assert stop - kept == pytest.approx(9000 if expected == "all" else expected, abs=200)


def test_a_vectorisers_output_is_clustered_with_no_threshold():
    texts = [f"{item['title']} {item['text']}" for item in FEED]
    found = make_pipeline(TfidfVectorizer(), StreamClustering()).fit_predict(texts)
    assert metrics.b3(LABELS, found).f1 > 0.8


@needs_data
def test_long_articles_join_though_most_of_their_words_are_off_the_story():
    rng, items, labels = np.random.default_rng(0), [], []
    filler = " ".join(record["text"] for record in data.load("uci_news", "dev")).split()
    excerpts = [r for r in data.load("ecbplus", "dev") if r["label"].endswith("ecb")]
    for label in dict.fromkeys(record["label"] for record in excerpts):
        own = [record["text"] for record in excerpts if record["label"] == label]
        for at in range(0, len(own) - 2, 3):
            items.append(" ".join([*own[at : at + 3], *rng.choice(filler, 100)]))
            labels.append(label)
    order = rng.permutation(len(items))
    assert b3([items[at] for at in order], [labels[at] for at in order]).f1 > 0.85


def test_blank_texts_are_empty_and_no_copies_of_one_another():
    texts, feed = [" ", " ", "\n", "\n", "\u00a0", "\u00a0"], Clusterer("news")
    assert feed.add_many(texts).new.all()
    assert all(feed.add(text).new for text in texts)
