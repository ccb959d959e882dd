"""Merges, moves, erasures and edits, against a naive twin and against a history loaded afresh."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pytest

from l3m_fast import Assignments, Clusterer, Model
from l3m_fast.history.history import History
from l3m_fast.model.window import Window
from l3m_fast.records import Chunk, Fields
from tests import streams
from tests.naive import Naive

SIGNALS = [
    {"kind": "text", "weights": [7.0]},
    {"kind": "vector", "background": True, "weights": [2.0]},
    {"kind": "latest", "field": "author", "weights": [0.3]},
    {"kind": "text", "terms": "chars", "link": False},
]


def batch_of(history, items):
    return Fields().batch(Chunk(items), history.inputs.wants)


def add(history, items, size=10_000):
    parts = (items[at : at + size] for at in range(0, len(items), size))
    return Assignments.concatenate([history.add_batch(batch_of(history, p)) for p in parts])


def model_of(rule):
    rng = np.random.default_rng(0)
    links = streams.model_of(rng, SIGNALS, bias=-2.5, gamma=0.3, copies=3600)
    return streams.joining(rng, links, recent=2) if rule == "join" else links.replace(rule=rule)


def feed(rng, count):
    """Items with ids, some edits, and runs of dates that lie far ahead."""
    items = [item | {"id": f"n{at}x"} for at, item in enumerate(streams.records(rng, count))]
    for at in rng.integers(10, count, count // 10):
        earlier = items[at - rng.integers(1, 10)]
        items[at] |= {"id": earlier["id"]}
        if rng.random() < 0.5:
            items[at] |= {"text": f"{earlier['text']} e{at}"}
    for start in rng.integers(count, size=3):
        for item in items[start : start + rng.integers(5, 20)]:
            item["time"] = 1.8e9
    return items


class Stories:
    """Each position's story, kept the obvious way."""

    def __init__(self):
        self.of, self.pinned = [], set()

    def take(self, answers):
        for row in np.flatnonzero(~answers.repeat):
            self.merge(answers.merged.get(row, ()), answers.cluster[row])
            self.of.append(int(answers.cluster[row]))

    def merge(self, absorbed, survivor):
        self.of = [survivor if story in absorbed else story for story in self.of]
        self.pinned = {survivor if story in absorbed else story for story in self.pinned}


def correct(rng, histories, stories, ids):
    kept, stop, *_ = histories[0].span(None)
    picked = rng.integers(kept, stop, 3).tolist()
    match rng.integers(4):
        case 0:
            some = [stories.of[at] for at in picked]
            (survivor,) = {history.merge(None, some) for history in histories}
            stories.merge(some, survivor)
        case 1:
            for history in histories:
                history.forget(None, picked, [ids[at] for at in picked])
        case kind:
            to = stories.of[picked.pop()] if kind == 2 else None
            sources = [stories.of[at] for at in picked]
            (story,) = {history.move(None, picked, to, sources) for history in histories}
            stories.pinned |= {story, *sources}
            for at in picked:
                stories.of[at] = story


def reloaded(history, model, window, stories):
    kept, stop, *_ = history.span(None)
    cuts = sorted({kept, (kept + stop) // 2, stop})
    packed = [history.repack(None, *ends) for ends in pairwise(cuts)]
    twin = History(model, window, 1)
    twin.load(None, packed, lambda at, _: np.array(stories.of)[at], stories.pinned)
    return twin


@pytest.mark.parametrize("window", [None, 40, "6h"])
@pytest.mark.parametrize("rule", ["best", "mass", "join"])
def test_corrected_histories_agree_for_any_block_size_and_after_loading(rule, window):
    rng, model, window = np.random.default_rng(1), model_of(rule), Window.parse(window)
    items, stories, ids = feed(rng, 900), Stories(), []
    histories = [History(model, window, threads) for threads in (1, 2, 1)]
    for start in range(0, len(items), 45):
        part = items[start : start + 45]
        runs = [add(h, part, size) for h, size in zip(histories, (1, 45, 7), strict=True)]
        assert list(runs[0]) == list(runs[1])
        assert [a[:4] for a in runs[0]] == [a[:4] for a in runs[2]]
        np.testing.assert_allclose(runs[0].probability, runs[2].probability, rtol=1e-9)
        stories.take(runs[0])
        ids += [item["id"] for item, again in zip(part, runs[0].repeat, strict=True) if not again]
        correct(rng, histories[:2], stories, ids)
        histories[2] = reloaded(histories[0], model, window, stories)
        histories[1] = pickle.loads(pickle.dumps(histories[1]))


@pytest.mark.parametrize("rule", ["best", "mass"])
def test_corrections_steer_later_items_as_in_the_naive_twin(rule):
    """To the twin, a forgotten item is an empty one. Vectors alone have no frozen weights."""
    rng = np.random.default_rng(2)
    model = streams.model_of(rng, [{"kind": "vector", "weights": [4.0]}], rule=rule, bias=-2.1)
    model = model.replace(gamma=0.4)
    items = [{"vector": row} for row in streams.vectors(rng, 240, 12)]
    history, stories = History(model, Window(70), 1), Stories()
    naive = Naive(model, items, 70)
    for start in range(0, len(items), 12):
        answers = add(history, items[start : start + 12])
        for at, answer in enumerate(answers, start):
            link, probability = naive.decide(at, stories.of)
            assert (answer.link, answer.probability) == (link, pytest.approx(probability))
            assert answer.new or answer.cluster == stories.of[link]
            stories.of.append(answer.cluster)
        if start % 36:
            at, other = rng.integers(history.span(None).kept, start + 12, 2).tolist()
            if rng.random() < 0.5:
                some = [stories.of[at], stories.of[other]]
                stories.merge(some, history.merge(None, some))
            else:
                stories.of[at] = history.move(None, [at], rng.choice([None, stories.of[other]]))
        else:
            history.forget(None, [start + 3], [start + 3])
            naive.blank[start + 3] = True


def texts(model=None):
    history = History((model or Model.threshold(0.3)).settled(False), Window(), 1)
    lines = ["storm closes bridge", "rail strike called", "rail strike ends", "Zyxwv ferry sinks"]
    add(history, [{"id": f"https://example.org/{at}/x", "text": t} for at, t in enumerate(lines)])
    return history


def test_the_larger_story_keeps_its_id_and_else_the_older():
    history = texts()
    assert history.merge(None, [2, 0]) == 0
    assert history.merge(None, [1, 2]) == 0
    assert [history.story(None, id) for id in range(3)] == [0, 0, 0]
    assert texts().merge(None, [0, 1]) == 1
    with pytest.raises(KeyError, match="no cluster 3"):
        history.merge(None, [0, 3])


def test_a_forgotten_item_attracts_nothing_and_leaves_no_trace_in_a_segment():
    history, id = texts(), "https://example.org/1/x"
    before = history.repack(None, 0, 4)
    assert history.forget(None, history.find(None, [id]), [id]).tolist() == [0, 1, 2]
    assert id.encode() in before and id.encode() not in history.repack(None, 0, 4)
    assert add(history, [{"text": "called"}]).new[0]
    with pytest.raises(KeyError):
        history.find(None, [id])


@pytest.mark.parametrize("rule", ["best", "mass"])
def test_a_forgotten_vector_leaves_no_copy_in_the_screen(rule):
    rows = np.random.default_rng(0).normal(size=(1100, 16))
    feed = Clusterer(Model.threshold(0.99).replace(rule=rule, gamma=0.001))
    feed.add_many(rows)
    feed.forget([5])
    screen = feed._stages.history.core.streams[0].dense.screen
    words = screen.tiles.view()[screen.shift :][: 8 * 256].view(np.int32).reshape(8, 64)
    assert np.flatnonzero(~words.any(axis=0)).tolist() == [5]
    assert feed.add_many(rows[4:7]).link == [4, None, 6]


def test_another_model_inherits_every_id_and_story():
    old = texts()
    old.merge(None, [0, 2])
    new = History(Model.preset("news"), Window(), 1)
    lines = ["storm closes bridge", "rail strike called", "rail strike ends", "Zyxwv ferry sinks"]
    new.inherit(old, None, batch_of(new, lines))
    again = {"id": "https://example.org/2/x", "text": lines[2]}
    answers = add(new, [again, {"text": lines[3]}, {"text": "cup final tonight"}])
    assert answers.repeat.tolist() == [True, False, False]
    assert answers.cluster.tolist() == [1, 0, 3]
    assert answers.link[1] == "https://example.org/3/x" and math.isfinite(answers.score[0])


def test_an_id_does_not_also_name_the_item_at_that_position():
    feed = Clusterer(threshold=0.5)
    feed.add_many(["apple pie", "rail strike", {"id": 1, "text": "snow in june"}])
    feed.forget([0, 1])
    assert feed.add_many(["apple pie", "rail strike", "snow in june"]).cluster.tolist() == [3, 1, 4]


def test_a_stream_whose_items_were_all_refused_can_be_given_another_window():
    feed = Clusterer(threshold=0.5, window="7d")
    with pytest.raises(ValueError, match="needs times"):
        feed.add("apple pie")
    feed.reconfigure(window=100)
    assert feed.add("apple pie").new
