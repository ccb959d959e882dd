import copy
import multiprocessing
import os
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from tests import streams

HALF = Model.threshold(0.5)
DAY = 86400


def test_the_first_good_record_picks_the_preset():
    text, vectors = Clusterer(), Clusterer()
    with pytest.raises(ValueError, match="'colour'"):
        text.add({"colour": "red"})
    assert text.model is None
    assert text.add("hello").id == 0
    vectors.add({"text": "hello", "vector": [1, 2]})
    assert (text.model.name, vectors.model.name) == ("news", "vectors")


@pytest.mark.parametrize("model", [None, Model.threshold(-1), HALF.replace(rule="sum", bias=1)])
@pytest.mark.parametrize(("full", "empty"), [("red apple", ""), (np.ones(4), np.zeros(4))])
def test_an_empty_item_starts_a_cluster_and_attracts_nothing(model, full, empty):
    answers = Clusterer(model).add_many([empty, full, empty, empty, full])
    assert answers.cluster.tolist() == [0, 1, 2, 3, 1]


@pytest.mark.parametrize("bad", [[np.nan, 1, 1], [1, np.inf, 1], [1, 1], [1, 1, 1, 1]])
def test_a_bad_vector_is_an_error_that_changes_nothing(bad):
    rows = list(streams.vectors(np.random.default_rng(0), 60, 3))
    feed, clean = Clusterer(window=20), Clusterer(window=20).add_many(rows)
    feed.add_many(rows[:30])
    with pytest.raises(ValueError, match="vector"):
        feed.add(np.array(bad))
    with pytest.warns(UserWarning, match="1 of 31 items") as warned:
        answers = feed.add_many([np.array(bad), *rows[30:]])
    assert len(warned) == 1
    assert (answers.cluster[0], list(answers.errors)) == (-1, [0])
    assert list(answers)[1:] == list(clean)[30:]


def test_arrays_of_any_type_and_layout_give_the_same_answers():
    rows = np.rint(streams.vectors(np.random.default_rng(1), 100, 10) * 9)
    frozen = rows.copy()
    frozen.flags.writeable = False
    forms = [rows.astype(t) for t in (np.float16, np.float64, np.int16, ">f4")]
    forms += [
        np.asfortranarray(rows),
        np.repeat(rows, 2, 1)[:, ::2],
        frozen,
        rows * np.float64(2.0**900),
    ]
    expected = Clusterer(HALF).add_many(rows).link
    for form in forms:
        feed = Clusterer(HALF)
        assert [feed.add(row).link for row in form] == expected
        assert Clusterer(HALF).add_many(form).link == expected


@pytest.mark.parametrize(
    "texts",
    [
        ["东京发生强烈地震", "央行宣布下调利率", "东京今晨发生地震"],
        ["東京で強い地震が発生", "日銀は金利を下げた", "東京で地震が発生した"],
        ["ПОЖАР в Порту Казани", "Сборная выиграла кубок", "пожар в порту"],
        ["แผ่นดินไหวที่โตเกียว", "ธนาคารลดดอกเบี้ย", "เกิดแผ่นดินไหวโตเกียว"],
        ["Café Zoë fermé", "train strike", "Cafe\u0301 ZOE\u0308, ferme\u0301!"],
    ],
)
def test_text_clusters_in_any_script(texts):
    assert Clusterer(Model.threshold(0.4)).add_many(texts).cluster.tolist() == [0, 1, 0]


@pytest.mark.parametrize("wild", [0, 5, 20])
@pytest.mark.parametrize("years", [-40, 40])
def test_one_wild_date_neither_expires_the_history_nor_stops_the_clock(wild, years):
    items = [{"text": f"story{n}", "time": 1.7e9 + n * 60} for n in range(30)]
    items[wild]["time"] += years * 365 * DAY
    feed = Clusterer(HALF, window=timedelta(days=1))
    feed.add_many(items)
    assert feed.add({"text": "story1", "time": 1.7e9}).link == 1
    feed.add_many([{"text": "later", "time": 1.7e9 + 3 * DAY}] * 9)
    assert feed.add({"text": "story2"}).new


def test_a_duration_window_without_times_is_an_error():
    feed = Clusterer(HALF, window="7d")
    with pytest.raises(ValueError, match="needs times"):
        feed.add("no date")
    with pytest.warns(UserWarning, match="needs times"):
        answers = feed.add_many(["no date", {"text": "a", "time": 1.7e9}, "a"])
    assert (answers.cluster.tolist(), answers.id, answers.link) == (
        [-1, 0, 0],
        [None, 0, 1],
        [None, None, 0],
    )


@pytest.mark.parametrize("size", [1, 100])
def test_a_repeat_gets_its_first_answer_while_it_is_live(size):
    pairs = [
        ("a", "red apple"),
        ("b", "red apple pie"),
        ("x", "one"),
        ("b", "red apple pie"),
        ("b", "two"),
    ]
    pairs += [("b", "red apple pie"), ("y", "three"), ("b", "red apple pie")]
    items = [{"id": name, "text": text} for name, text in pairs]
    answers = streams.in_blocks(HALF, items, size, window=4)
    assert answers.repeat.tolist() == [0, 0, 0, 1, 0, 1, 0, 1]
    assert answers[7] == answers[1]._replace(repeat=True)
    assert answers[7].link == "a"
    assert not streams.in_blocks(HALF, items, size, window=1).repeat.any()
    assert not Clusterer(HALF).add_many(["same", "same"]).repeat.any()


@pytest.mark.parametrize("model", ["news", "vectors", HALF.replace(rule="mass", gamma=0.1)])
def test_keys_are_independent_streams(model):
    rng = np.random.default_rng(2)
    items = [item | {"room": int(rng.zipf(1.6)) % 9} for item in streams.records(rng, 900)]
    answers = list(streams.in_blocks(model, items, 200, key="room", window=70))
    for room in range(9):
        alone = Clusterer(model, window=70).add_many([i for i in items if i["room"] == room])
        assert [a._replace(key=None) for a in answers if a.key == room] == list(alone)


@pytest.mark.parametrize("model", ["news", "vectors"])
def test_memory_stays_flat_under_a_window(model):
    rng, feed, sizes = np.random.default_rng(0), Clusterer(model, window=500), []
    tracemalloc.start()
    for part in range(30):
        rows = rng.normal(size=(1000, 16))
        words = rng.integers(part * 500, part * 500 + 900, (1000, 4)).tolist()
        feed.add_many(
            [{"id": str(w), "text": str(w), "vector": v} for w, v in zip(words, rows, strict=True)]
        )
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert max(sizes[20:]) < 1.2 * max(sizes[4:10])


def test_a_dropped_clusterer_frees_its_history():
    rows = np.random.default_rng(0).normal(size=(3000, 256)).astype(np.float32)
    Clusterer().add_many(rows[:99])
    tracemalloc.start()
    Clusterer().add_many(rows)
    left = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert left < rows.nbytes / 20


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda feed: pickle.loads(pickle.dumps(feed))])
@pytest.mark.parametrize("model", ["news", "vectors"])
def test_a_copy_goes_on_like_the_original(model, clone):
    items, feed = streams.records(np.random.default_rng(3), 400), Clusterer(model, window=150)
    feed.add_many(items[:300])
    twin = clone(feed)
    assert list(feed.add_many(items[300:])) == list(twin.add_many(items[300:]))


def _links(seed):
    rows = streams.vectors(np.random.default_rng(seed), 2000, 32)
    return Clusterer(HALF, threads=2).add_many(rows).link


def test_clusterers_run_on_two_threads_at_once():
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(_links, range(6))) == [_links(seed) for seed in range(6)]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_clustering_works_after_a_fork():
    expected, fork = _links(0), multiprocessing.get_context("fork")
    child = fork.Process(target=lambda: os._exit(_links(0) != expected))
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_any_function_can_be_the_encoder():
    def letters(texts):
        return np.array([[text.count(c) for c in "abc"] for text in texts])

    feed = Clusterer(Model.threshold(0.9), embed=letters)
    assert feed.add("").new
    assert feed.add_many(["aab", "", "cc", "baa"]).link == [None, None, None, 1]
    assert feed.add({"title": "c"}).link == 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "nwes"}, "neither a file nor a preset"),
        ({"window": "7 years"}, "window must be"),
        ({"window": 0}, "window must be"),
        ({"threads": 0}, "threads must be"),
        ({"model": HALF, "sample": True}, "gamma is above 0"),
        ({"granularity": float("nan")}, "finite"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, message):
    with pytest.raises(ValueError, match=message):
        Clusterer(**settings)


@pytest.mark.parametrize("state", [None, ":memory:"])
@pytest.mark.parametrize("fault", ["iterator", "encoder"])
def test_after_an_exception_the_caller_has_the_answers_so_far_and_can_go_on(fault, state):
    texts, faults = [f"{'a' * (at % 7)} {'b' * (at % 5)} {at}" for at in range(9000)], [fault]

    def items():
        for text in texts:
            if text == texts[5000] and faults == ["iterator"]:
                raise OSError(faults.pop())
            yield text

    def encoder(some):
        if texts[5000] in some and faults == ["encoder"]:
            raise OSError(faults.pop())
        return [[text.count("a") - 3, text.count("b") - 2.5] for text in some]

    feed, source = Clusterer(threshold=0.99, embed=encoder, window=50, state=state), items()
    with pytest.raises(OSError) as raised:
        feed.add_many(source)
    given, unanswered = raised.value.answers, raised.value.unanswered
    rest = [*unanswered, *source] if fault == "encoder" else texts[5000:]
    expected = Clusterer(threshold=0.99, embed=encoder, window=50).add_many(texts)
    assert [*given, *feed.add_many(rest)] == list(expected)


def test_a_named_model_is_known_before_the_first_item():
    assert Clusterer(Model.threshold(0.6), threads=np.int64(1)).model == Model.threshold(0.6)
