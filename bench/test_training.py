"""Training: one pass against a full-scan clustering pass, and whole runs with their tuning."""

import numpy as np
import pytest

from bench import data, peers, streams
from bench.race import Row, Side
from bench.sides import add_many
from l3m_fast import Model, OnlineTrainer, train

PASS_TARGET, TUNING_SECONDS = 3, 120


def one_pass(model, **settings):
    def run(items):
        trainer = OnlineTrainer(model, gamma=model.gamma, **settings)
        trainer.add_many(items)

    return Side("training pass", run)


def race_a_pass(race, work, preset, items, **settings):
    """Both sides read and encode the items, and score every link, with the link signals alone."""
    like = Model.preset(preset)
    linked = [signal for signal in like.signals if signal.link]
    model = like.replace(rule="mass", join=None, merge=None, signals=linked)
    scan = add_many(model, "mass rule", **settings)
    work = f"one training pass, {len(items):,} {work}"
    race(work, items, one_pass(model, **settings), scan, PASS_TARGET, at_most=True, rounds=2)


@pytest.fixture(scope="module")
def chat(shared):
    return shared(data.load, ["irc_ubuntu"])


def test_pass_chat(race, chat, scaled):
    lines = [line for line in chat[0] if line["label"] is not None]  # context costs training less
    race_a_pass(race, "chat lines", "chat", lines[: scaled(len(lines))], key="stream")


def test_pass_text(race, shared, scaled):
    tweets = shared(data.load, ["mstream_tweets"])[0]
    race_a_pass(race, "tweets", "news", tweets[: scaled(len(tweets))])


def test_pass_vectors(race, shared, scaled):
    labels = [record["label"] for record in shared(data.load, ["mstream_tweets"])[0]]
    labels = np.unique(labels[: scaled(len(labels))], return_inverse=True)[1]
    rows = streams.vectors(len(labels))
    rows += 0.7 * streams.vectors(5 * (labels.max() + 1), seed=1)[labels]
    items = [{"vector": v, "label": label} for v, label in zip(rows, labels.tolist(), strict=True)]
    race_a_pass(race, "vectors", "vectors", items)


@pytest.mark.parametrize("method", ["join", "l3m"])
def test_tuning_chat(benchmark, report, chat, method):
    settings = {"like": "chat", "key": "stream", "method": method, "threads": peers.THREADS}
    train(chat[1], passes=1, **settings)
    benchmark.pedantic(train, chat, settings, rounds=1)
    seconds = benchmark.stats["min"]
    work = f"`train`, {method} with tuning, irc_ubuntu"
    report(Row(work, f"{seconds:.0f} s", f"{TUNING_SECONDS} s", seconds / TUNING_SECONDS, 1, True))
