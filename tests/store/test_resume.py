"""Stopping and resuming, and looking up, change no answer."""

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.engine.runtime.memory import dump
from tests import streams
from tests.engine.decide.test_rules import SIGNALS as ENGINE_SIGNALS
from tests.engine.decide.test_rules import TEXT, VECTOR

SIGNALS = ENGINE_SIGNALS | {
    "boilerplate": [TEXT | {"boilerplate": True}, TEXT | {"terms": "chars", "link": False}],
    "partners": [{"kind": "names", "carry": True}, {"kind": "latest", "field": "author"}],
}
RULES = ["best", "mass", "sum", "sample", "join"]
FOOTERS = ["Subscribe to our newsletter today.", "All rights reserved by the owner.", ""]


def case(name, rule, count=150):
    """A model, and items with copies, repeats, missing ids and bad records."""
    rng = np.random.default_rng([*name.encode(), *rule.encode()])
    model = streams.model_of(rng, SIGNALS[name], gamma=0.4, bias=-2.1, copies=3600)
    model = streams.joining(rng, model, recent=2) if rule == "join" else model.replace(rule=rule)
    items = streams.records(rng, count)
    for at, item in enumerate(items):
        item |= {"room": at * 7 % 11 // 4, "id": f"i{at}" if at % 3 else None}
        if name == "boilerplate":
            item["text"] += f". {rng.choice(FOOTERS)}"
    for at in rng.integers(20, count, 10):
        items[at] = items[at - rng.integers(1, 20)] if at % 3 else {"room": 0, "time": "soon"}
    return rng, model, items


def rows(answers):
    return [answers.errors.get(at) or answer for at, answer in enumerate(answers)]


@pytest.mark.filterwarnings("ignore:.*not clustered")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", SIGNALS)
def test_reopening_at_any_moment_gives_the_answers_of_an_unbroken_run(name, rule, tmp_path):
    rng, model, items = case(name, rule)
    for at, (window, key) in enumerate([(None, None), (12, "room"), ("5h", None)]):
        settings, path = {"window": window, "key": key, "seed": 5}, tmp_path / f"{at}.db"
        # An unpruned state also knows a repeat whose original has left the window.
        unbroken = Clusterer(model, state=":memory:" if window == "5h" else None, **settings)
        expected, got = rows(unbroken.add_many(items)), []
        Clusterer(model, state=path, **settings).close()
        for part in np.split(np.array(items), sorted(rng.integers(len(items), size=4))):
            with Clusterer(state=path, prune=window == 12) as feed:
                for some in np.array_split(part, 2):
                    got += rows(feed.add_many(some.tolist()))
        assert got == expected


@pytest.mark.filterwarnings("ignore:.*not clustered")
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", SIGNALS)
def test_a_lookup_gives_the_answer_of_add_and_changes_no_later_one(name, rule):
    rng, model, items = case(name, rule, 90)
    for window, key in (None, None), (12, "room"), ("5h", None):
        expected = rows(Clusterer(model, window=window, key=key).add_many(items))
        feed = Clusterer(model, window=window, key=key)
        for item, answer in zip(items, expected, strict=True):
            stranger = {"text": f"w1 new{rng.integers(99)}", "room": 9, "time": 2e9, "author": "x"}
            feed.lookup(stranger | {"vector": rng.normal(size=12)})
            if isinstance(answer, str):
                with pytest.raises(ValueError):
                    feed.lookup(item)
                continue
            looked = feed.lookup(item)
            assert feed.add(item) == answer
            assert looked == answer or window == "5h"


def size_of(dumped):
    if isinstance(dumped, list):
        return sum(map(size_of, dumped))
    return len(dumped) if isinstance(dumped, bytes) else 1


def test_lookups_leave_nothing_behind():
    _, model, items = case("boilerplate", "join")
    feed = Clusterer(model, key="room")
    feed.add_many([item for item in items if "text" in item])
    sizes = []
    for at in range(200):
        feed.lookup({"text": f"first{at}. A second sentence {at}.", "room": at if at % 2 else 0})
        sizes.append(size_of(dump(feed._stages.history.core.streams)))
    assert sizes[-1] == sizes[5]


def test_a_lookup_settles_neither_the_model_nor_the_width():
    feed = Clusterer()
    assert feed.lookup(np.ones(3)).new
    assert feed.model is None
    feed = Clusterer(streams.model_of(None, [TEXT, VECTOR]))
    feed.add("red")
    feed.lookup({"text": "red", "vector": [1, 2]})
    assert feed.add({"vector": [1, 2, 3]}).id == 1


def test_a_lookup_does_not_settle_how_times_are_read():
    feed = Clusterer(state=":memory:")
    feed.add("undated")
    feed.lookup({"text": "red", "time": 5})
    feed.add({"id": "a", "text": "red", "time": 20260101})
    assert feed.stored.item("a").time == 1767225600


def test_items_before_the_first_vector_and_a_huge_vocabulary_come_back(tmp_path):
    model = streams.model_of(None, [TEXT, VECTOR | {"background": True}], bias=-2.0)
    long = [" ".join(f"w{at}" for at in range(start, start + 40_000)) for start in (0, 40_000)]
    items = [*({"text": text} for text in long), {"vector": [1, 2, 3]}]
    items += [{"text": long[1][-200_000:]}, {"vector": [1, 2, 4]}]
    got = []
    for part in items[:2], items[2:3], items[3:]:
        with Clusterer(model, state=tmp_path / "feed.db") as feed:
            got += feed.add_many(part)
    assert got == list(Clusterer(model).add_many(items))
    assert [answer.link for answer in got[3:]] == [1, 2]


def test_reopening_embeds_nothing_again(tmp_path):
    asked = []

    def encoder(texts):
        asked.extend(texts)
        return np.array([[text.count("a"), text.count("b")] for text in texts], float)

    path = tmp_path / "feed.db"
    with Clusterer(Model.threshold(0.9), embed=encoder, state=path) as feed:
        feed.add_many(["aaa", "bbb"])
    with pytest.raises(ValueError, match="function as its encoder"):
        Clusterer(state=path)
    with Clusterer(embed=encoder, state=path) as feed:
        assert feed.add("bb").link == 1
    assert asked == ["aaa", "bbb", "bb"]
