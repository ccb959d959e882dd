"""`l3m train --state`: learning from the corrections made in a state."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from bench import data
from l3m_fast import Clusterer, Model, metrics
from l3m_fast.commands import main
from l3m_fast.learn.corrected import train_from_state
from tests.learn.labelled import stories
from tests.shared_data import needs_data


def correct(path, items, count, kind, **settings):
    """Cluster the items, and mend the `count` largest mixed stories or the most split labels."""
    with Clusterer(state=path, **settings) as feed:
        found = feed.add_many(items).story.tolist()
        groups = defaultdict(lambda: defaultdict(list))
        for at, (item, story) in enumerate(zip(items, found, strict=True)):
            outer, inner = (story, item["label"]) if kind == "split" else (item["label"], story)
            groups[outer][inner].append(item.get("id", at))
        wrong = sorted(groups.values(), key=len, reverse=True)[:count]
        for parts in (parts for parts in wrong if len(parts) > 1):
            if kind == "merge":
                feed.merge(*parts)
            for ids in sorted(parts.values(), key=len)[:-1] if kind == "split" else ():
                feed.move(ids)


def b3(model, items, **settings):
    found = Clusterer(model, **settings).add_many(items).story
    return metrics.b3([item["label"] for item in items], found)


@needs_data
@pytest.mark.parametrize(("kind", "measure"), [("split", "precision"), ("merge", "recall")])
def test_splits_make_later_stories_finer_and_merges_coarser(kind, measure, tmp_path):
    correct(tmp_path / "s.db", data.load("uci_news", "train")[:3000], 15, kind)
    later = data.load("uci_news", "dev")
    before, after = b3("news", later), b3(train_from_state(tmp_path / "s.db"), later)
    assert getattr(after, measure) > getattr(before, measure)
    assert after.f1 > before.f1 - 0.02


def test_the_command_learns_from_stored_vectors_under_the_states_granularity(tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(30, size=600)
    topics, events = rng.normal(size=(15, 32)), rng.normal(size=(30, 32))
    rows = topics[labels // 2] + 0.4 * events[labels] + 0.2 * rng.normal(size=(600, 32))
    items = [{"vector": row, "label": int(n)} for row, n in zip(rows, labels, strict=True)]
    state, output = str(tmp_path / "s.db"), str(tmp_path / "model.json")
    correct(state, items[:300], 15, "split", granularity=-1)
    result = CliRunner().invoke(main, ["train", "--state", state, "-o", output])
    assert "the state's stories" in result.output
    scores = [b3(m, items[300:], granularity=-1) for m in ("vectors", Model.load(output))]
    assert scores[1].precision > scores[0].precision + 0.05


def test_a_model_that_was_nudged_towards_one_correction_can_be_saved(tmp_path):
    lines = (Path(__file__).parents[2] / "examples/feed.jsonl").read_bytes().splitlines()
    with Clusterer(state=tmp_path / "s.db") as feed:
        answers = feed.add_many(list(map(json.loads, lines)))
        largest = np.flatnonzero(answers.story == np.bincount(answers.story).argmax())
        feed.move([answers.id[largest[-1]]])
    model = train_from_state(tmp_path / "s.db")
    model.save(tmp_path / "model.json")
    assert Model.load(tmp_path / "model.json") == model


def test_a_threshold_state_gets_a_trained_model(tmp_path):
    correct(tmp_path / "s.db", stories(300), 100, "merge", threshold=0.7)
    later = stories(300, 1)
    assert b3(train_from_state(tmp_path / "s.db"), later).f1 > b3(Model.threshold(0.7), later).f1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "no corrections"), (["--like", "news"], "--like does not go"), (["-"], "either TRAIN")],
)
def test_a_state_that_cannot_be_learned_from_is_refused(arguments, message, tmp_path):
    state = str(tmp_path / "s.db")
    correct(state, stories(20), 0, "split")
    output = ["-o", str(tmp_path / "model.json")]
    result = CliRunner().invoke(main, ["train", "--state", state, *output, *arguments])
    assert result.exit_code
    assert message in result.output
