"""New settings keep every id, and later items still join the earlier ones."""

import json
from pathlib import Path

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from tests.store.states import STATE, sql, stories

pytestmark = pytest.mark.usefixtures("scratch")
FEED = Path(__file__).parents[2] / "examples" / "feed.jsonl"
RECORDS = list(map(json.loads, FEED.read_text("utf-8").splitlines()))


class Letters:
    """An encoder that counts some letters, and notes what it is asked."""

    def __init__(self, letters):
        self.digest, self.asked = letters, []

    def __call__(self, texts):
        self.asked += texts
        counts = np.array([[text.count(c) for c in self.digest] for text in texts], float)
        return counts - counts.mean(axis=1, keepdims=True)


def assert_copies_join_their_originals(feed, records):
    before = stories()
    for record in records:
        assert feed.lookup(record | {"id": "copy"}).cluster == before[record["id"]]


@pytest.mark.parametrize(
    "changes",
    [
        {"threshold": 0.5},
        {"granularity": 1},
        {"window": "7d"},
        {"window": 20},
        {"embed": Letters("aeioustrnlfk")},
        {"threshold": 0.99, "embed": Letters("aeioustrnlfk")},
    ],
    ids=lambda changes: "+".join(changes),
)
def test_every_id_is_kept_and_old_answers_keep_their_explanations(changes):
    with Clusterer("news", state=STATE) as feed:
        feed.add_many(RECORDS)
        feed.merge(0, 1)
        feed.move([RECORDS[-1]["id"]])
        before, why = stories(), feed.stored.explain("n02")
        feed.reconfigure(**changes)
        assert (stories(), feed.stored.explain("n02")) == (before, why)
        assert_copies_join_their_originals(feed, RECORDS[-9:])
    with Clusterer(state=STATE, **changes) as feed:
        assert_copies_join_their_originals(feed, RECORDS[-9:])
        assert feed.add_many(RECORDS).repeat.all()


@pytest.mark.parametrize("state", [None, STATE])
def test_a_new_threshold_and_window_decide_later_items(state):
    with Clusterer(threshold=0.95, state=state) as feed:
        feed.add_many(["red apple pie", "train strike ends", "cup final tonight"])
        assert feed.merge(0, 2) == 0
        assert feed.lookup("train strike").new
        feed.reconfigure(threshold=0.3, window=2)
        answers = feed.add_many(["train strike", "cup final", "red apple pie"])
        assert (answers.cluster.tolist(), feed.story(2)) == ([1, 0, 3], 0)


def test_new_fields_add_to_the_stored_ones():
    with Clusterer(threshold=0.3, state=STATE, fields={"id": "ref"}) as feed:
        feed.add({"ref": "a", "text": "rail strike"})
        feed.reconfigure(fields={"text": "words"})
    with Clusterer(state=STATE) as feed:
        assert feed.add({"ref": "b", "words": "rail strike ends"})[:4] == ("b", 0, False, "a")


def test_only_another_encoder_embeds_again_and_only_the_window():
    old, new = Letters("aeiou"), Letters("strnlfk")
    with Clusterer(threshold=0.99, embed=old, state=STATE, window=10) as feed:
        feed.add_many(RECORDS)
        feed.reconfigure("news-embed", embed=old)
        assert len(old.asked) == len(RECORDS)
        feed.reconfigure(embed=new)
        assert len(new.asked) == 10


def test_an_encoder_with_other_weights_is_refused():
    with Clusterer(threshold=0.9, embed=Letters("aeiou"), state=STATE) as feed:
        feed.add("rail strike")
    with pytest.raises(ValueError, match="no longer has the weights"):
        Clusterer(embed=Letters("eaiou"), state=STATE)


def test_a_failing_encoder_leaves_the_old_settings_in_force():
    def broken(texts):
        raise RuntimeError("out of memory")

    with Clusterer("news", state=STATE) as feed:
        feed.add_many(RECORDS)
        with pytest.raises(RuntimeError):
            feed.reconfigure(embed=broken)
        assert feed.model == Model.preset("news")
        assert_copies_join_their_originals(feed, RECORDS[-3:])
    assert sql("SELECT count(*) FROM settings") == [(1,)]


def test_a_pruned_state_keeps_a_window():
    with Clusterer(state=STATE, window=9, prune=True) as feed:
        feed.reconfigure(window=5)
        feed.add_many(RECORDS)
        with pytest.raises(ValueError, match="pruning needs a window"):
            feed.reconfigure(window="all")
    assert sql("SELECT count(*) FROM items") == [(6,)]
