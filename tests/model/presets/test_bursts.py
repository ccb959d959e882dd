"""With no options, a burst is one story, and what is not an item's subject joins nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from bench import data
from bench import streams as generated
from l3m_fast import Clusterer, metrics
from l3m_fast.commands import main
from tests.shared_data import needs_data

CASES = Path(__file__).parents[2] / "cases"
HEADLINE = "Ferry runs aground in fog off Tarnwick harbour, dozens rescued"


def letters(rng, count):
    return rng.integers(97, 123, count, np.uint8).tobytes().decode()


BURSTS = {
    "links": lambda rng: f"{HEADLINE} https://t.co/{letters(rng, 8)}",
    "retweets": lambda rng: f"RT @{letters(rng, 7)}: {HEADLINE}",
    "requests": lambda rng: f"ERROR payment gateway timed out for request {rng.integers(10**8)}",
    "short numbers": lambda rng: f"Connection refused on request {rng.integers(3000)}",
    "codes": lambda rng: f"Upload failed: checksum mismatch in {letters(rng, 3)}{rng.integers(99)}",
    "names": lambda rng: f"{letters(rng, 6).title()} {letters(rng, 7).title()} shared: {HEADLINE}",
}


def largest_share(stories):
    return np.bincount(stories).max() / len(stories)


@pytest.mark.parametrize("window", [None, 300])
@pytest.mark.parametrize("kind", BURSTS)
def test_a_burst_alone_is_one_story(kind, window):
    rng = np.random.default_rng(0)
    burst = [BURSTS[kind](rng) for _ in range(2000)]
    assert largest_share(Clusterer("news", window=window).add_many(burst).story) >= 0.99


@pytest.mark.parametrize("place", ["after", "among"])
@pytest.mark.parametrize("kind", BURSTS)
def test_a_burst_in_a_feed_is_one_story_and_takes_in_no_other(kind, place):
    rng = np.random.default_rng(1)
    feed, inside = iter(generated.texts(2000)), np.arange(4000) >= 2000
    inside = rng.permutation(inside) if place == "among" else inside
    items = [BURSTS[kind](rng) if flag else next(feed) for flag in inside]
    stories = Clusterer("news", window=1000).add_many(items).story
    assert largest_share(stories[inside]) >= 0.99
    assert np.isin(stories[~inside], stories[inside]).mean() < 0.01


@pytest.mark.parametrize(
    ("name", "apart"), [("google-news.rss", 6), ("whatsapp.txt", 9), ("tickets.csv", 3)]
)
def test_a_publisher_sender_or_greeting_joins_nothing(name, apart):
    result = CliRunner().invoke(main, ["cluster", str(CASES / name), "-q"])
    answers = [json.loads(line) for line in result.stdout.splitlines()]
    assert [answer["cluster"] for answer in answers[:apart]] == list(range(apart))


@needs_data
def test_a_minority_languages_function_words_join_nothing():
    french = list(map(json.loads, (CASES / "french-unrelated.jsonl").read_bytes().splitlines()))
    english = [{"title": record["text"]} for record in data.load("uci_news", "dev")]
    assert len(set(Clusterer().add_many(english + french).story[len(english) :])) == len(french)


@needs_data
@pytest.mark.parametrize("form", ["{text} - {source}", "{text} | {source}"])
def test_publishers_names_cost_headlines_little(form):
    records = data.load("uci_news", "dev")[:300]
    labels = [record["label"] for record in records]
    plain, named = (
        metrics.b3(labels, Clusterer().add_many([f.format(**r) for r in records]).story).f1
        for f in ("{text}", form)
    )
    assert named > plain - 0.04
