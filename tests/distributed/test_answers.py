import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.distributed.remote import Host
from l3m_fast.history import sharded
from l3m_fast.records import Chunk
from tests import streams
from tests.distributed.cases import ITEMS, MODELS, rows

pytestmark = pytest.mark.filterwarnings("ignore:.*were not clustered")
KEYS = pytest.mark.parametrize("key", [None, "room"])


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(sharded, "RUN", 150)


def in_parts(feed, cuts=(1, 40, 700)):
    edges = zip((0, *cuts), (*cuts, None), strict=True)
    return [row for start, stop in edges for row in rows(feed.add_many(ITEMS[start:stop]))]


def held(client):
    """How many items each of a cluster's shards or groups of streams holds."""

    def count(dask_worker):
        return [len(host.resident) for host in dask_worker.state.actors.values()]

    return [size for sizes in client.run(count).values() for size in sizes]


@KEYS
@pytest.mark.parametrize("name", MODELS)
def test_any_number_of_workers_gives_the_answers_of_one_process(client_of, name, key):
    windows = ["all", 300, "12h", 20]
    for workers in (1, 2, 3):
        window = windows[(workers + list(MODELS).index(name)) % 4]
        expected = rows(Clusterer(MODELS[name], window=window, key=key).add_many(ITEMS))
        with Clusterer(MODELS[name], window=window, key=key, client=client_of(workers)) as feed:
            assert in_parts(feed) == expected


def test_tied_links_in_different_shards_go_to_the_most_recent(three):
    vectors = streams.vectors(np.random.default_rng(0), 600, 9, "one-hot")
    with Clusterer(Model.threshold(0.5), client=three, threads=2) as feed:
        assert feed.add_many(vectors).link == Clusterer(Model.threshold(0.5)).add_many(vectors).link


def test_keyed_streams_may_use_any_rule(three):
    settings = {"sample": True, "seed": 5, "key": "room"}
    with Clusterer("news", client=three, **settings) as feed:
        assert in_parts(feed) == rows(Clusterer("news", **settings).add_many(ITEMS))


@KEYS
@pytest.mark.parametrize("name", ["text, join", "vectors, join", "chat"])
def test_single_items_and_look_ups_are_answered_as_in_one_process(three, name, key):
    plain = Clusterer(MODELS[name], window=60, key=key)
    with Clusterer(MODELS[name], window=60, key=key, client=three) as feed:
        assert feed.lookup(ITEMS[1]) == plain.lookup(ITEMS[1])
        assert rows(feed.add_many(ITEMS[:135])) == rows(plain.add_many(ITEMS[:135]))
        for item, other in zip(ITEMS[135:155], ITEMS[500:], strict=False):
            other = other | {"room": "unseen"} if "kind" not in other else other
            assert feed.lookup(other) == plain.lookup(other)
            assert feed.add(item) == plain.add(item)
        with pytest.raises(ValueError, match="colour"):
            feed.add({"colour": "red"})
        assert rows(feed.add_many(ITEMS[155:400])) == rows(plain.add_many(ITEMS[155:400]))


@KEYS
def test_undated_items_under_a_duration_window_are_errors_in_their_places(three, key):
    items = [{**item, "time": None} if at < 30 else item for at, item in enumerate(ITEMS[:200])]
    with Clusterer("news", window="1d", key=key, client=three) as feed:
        assert rows(feed.add_many(items)) == rows(
            Clusterer("news", window="1d", key=key).add_many(items)
        )


@KEYS
@pytest.mark.parametrize("name", ["text, join", "vectors, best", "chat"])
def test_a_state_moves_between_any_numbers_of_workers(client_of, tmp_path, name, key):
    def run(state, counts):
        answers = []
        for start, workers in zip(range(0, 1400, 350), counts, strict=True):
            client = client_of(workers) if workers else None
            with Clusterer(MODELS[name], window=400, key=key, state=state, client=client) as feed:
                answers += rows(feed.add_many(ITEMS[start : start + 350]))
        with closing(sqlite3.connect(state)) as db:
            stored = [db.execute(f"SELECT * FROM {t}").fetchall() for t in ("pages", "streams")]
        return answers, stored

    assert run(tmp_path / "moved.db", [2, 0, 3, 1]) == run(tmp_path / "plain.db", [0] * 4)


@pytest.mark.parametrize("key", [None, "user"])
def test_each_worker_holds_its_share_of_the_window_until_closed(client_of, key):
    vectors = streams.vectors(np.random.default_rng(1), 6000, 8)
    items = [{"vector": vector, "user": at % 10} for at, vector in enumerate(vectors)]
    client = client_of(2)
    with Clusterer("vectors", window=100 if key else 1000, key=key, client=client) as feed:
        for start in range(0, 6000, 200):
            feed.add_many(items[start : start + 200])
        sizes = held(client)
    assert len(sizes) == 2
    assert all(500 <= size <= 900 for size in sizes)
    assert any(not held(client) or time.sleep(0.1) for _ in range(100))


@KEYS
@pytest.mark.parametrize(("name", "window"), [("news", 90), ("vectors", "all"), ("chat", "6h")])
def test_chunks_sent_ahead_and_items_added_between_them_keep_their_order(three, name, window, key):
    order, answered = [], []

    def read():
        for at in range(1, 1300, 60):
            order.extend(ITEMS[at : at + 60])
            yield Chunk(ITEMS[at : at + 60])
            if at % 7 == 0:
                feed.lookup(ITEMS[2])
                order.append(ITEMS[-1] | {"id": "between"})
                feed.add(order[-1])

    with Clusterer(name, window=window, key=key, client=three) as feed:
        for _, answers in feed.add_file(read):
            answered += rows(answers)
    expected = rows(Clusterer(name, window=window, key=key).add_many(order))
    assert answered == [row for row in expected if row[0] != "between"]


def test_chunks_sent_ahead_are_answered_before_a_reader_s_failure(three):
    def read():
        yield from (Chunk(ITEMS[at : at + 50]) for at in range(0, 600, 50))
        raise ValueError("cut short")

    answered = []
    with Clusterer(key="room", client=three) as feed, pytest.raises(ValueError, match="cut short"):
        for _, answers in feed.add_file(read):
            answered += rows(answers)
    assert answered == rows(Clusterer(key="room").add_many(ITEMS[:600]))


@KEYS
@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_chunks_sent_ahead_are_answered_before_an_encoder_s_failure(three, key, failure):
    def encoder(texts):
        if "bad" in texts:
            raise failure
        return [[1, len(text)] for text in texts]

    def read():
        return (Chunk([{"text": text, "room": 1}]) for text in ("a", "b", "bad"))

    answered = []
    with Clusterer(threshold=0.5, embed=encoder, key=key, client=three) as feed:
        with pytest.raises(failure):
            for _, answers in feed.add_file(read):
                answered += answers.id
        assert (answered, feed.add({"text": "c", "room": 1}).id) == ([0, 1], 2)


def test_calls_that_overtake_each_other_run_in_order():
    host = Host(list)
    assert host.run(2, "copy") == host.run(1, "append", "b") == []
    assert host.run(0, "append", "a") == [None, None, ["a", "b"]]
