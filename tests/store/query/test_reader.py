"""Clusters, members and explanations, against the answers given and the naive twin."""

import math
import sqlite3
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest

from l3m_fast import Clusterer, Model, StateError, StateReader
from l3m_fast.results import Position
from tests import streams
from tests.fixtures.make import records as example_feed
from tests.naive import Naive
from tests.store.test_resume import ENGINE_SIGNALS, case


@pytest.mark.filterwarnings("ignore:.*not clustered")
def test_clusters_and_members_follow_a_writer(tmp_path):
    _, model, items = case("words", "mass", 900)
    groups, entered = defaultdict(list), []
    with (
        Clusterer(model, key="room", state=tmp_path / "feed.db") as feed,
        StateReader(tmp_path / "feed.db") as reader,
    ):
        assert reader.clusters() == reader.uncertain() == []
        for part in items[:1], items[1:600], items[600:]:
            for answer in feed.add_many(part):
                if answer.cluster >= 0 and not answer.repeat:
                    groups[answer.key, answer.cluster].append(answer)
                    entered.append(answer)
            assert reader.totals()[:2] == (len(entered), len(groups))
            by_size = reader.clusters(limit=None)
            assert [c.size for c in by_size] == sorted(map(len, groups.values()), reverse=True)
            assert reader.clusters(limit=7, offset=5) == by_size[5:12]
            latest = list(dict.fromkeys((a.key, a.cluster) for a in reversed(entered)))
            assert [(c.key, c.id) for c in reader.clusters("recent", 9)] == latest[:9]
        assert reader.clusters(key=1, limit=None) == [c for c in by_size if c.key == 1]
        for (key, cluster), answers in groups.items():
            assert [m[:6] for m in reader.members(cluster, key)] == [a[:6] for a in answers]
        big = by_size[0]
        assert reader.members(big.id, big.key, 2, 1) == reader.members(big.id, big.key)[1:3]
        times = reader.times(big.id, big.key)
        assert (big.start, big.end) == (np.nanmin(times), np.nanmax(times))
        lowest = sorted(answer.probability for answer in entered)[:5]
        assert [item.probability for item in reader.uncertain(5)] == pytest.approx(lowest)


@pytest.mark.parametrize("name", ENGINE_SIGNALS)
def test_an_explanation_has_the_figures_of_the_decision_as_it_was_made(name):
    rng = np.random.default_rng(list(name.encode()))
    model = streams.model_of(rng, ENGINE_SIGNALS[name], rule="mass", gamma=0.4, bias=-2.1)
    items = streams.records(rng, 80)
    feed, naive = Clusterer(model, window=25, state=":memory:"), Naive(model, items, 25)
    answers = feed.add_many(items)
    for i in range(1, 80, 3):
        why, scores = feed.stored.explain(i), naive.scores(i)
        masses = defaultdict(float)
        for j, score in scores.items():
            masses[answers.cluster[j]] += math.exp(score / 0.4)
        if not any(masses.values()):
            continue
        assert why.item.new or why.link.id == answers.link[i]
        assert why.score == pytest.approx(scores[why.link.id], abs=1e-4)
        assert len(why.signals) == len(model.signals) + 1
        shares = sorted(mass / (1 + sum(masses.values())) for mass in masses.values())[::-1]
        got = [why.cluster_score] * (not why.item.new) + [c.score for c in why.runners_up]
        assert got == pytest.approx(shares[:4], abs=1e-6)
        assert all(other.link.cluster == other.cluster for other in why.runners_up)


@pytest.mark.parametrize("rule", ["best", "sum", "sample", "join"])
def test_every_rule_explains_its_link_and_its_runners_up(rule):
    _, model, items = case("text and vector", rule)
    feed = Clusterer(model, state=":memory:")
    answers = feed.add_many([item | {"id": None} for item in items if "text" in item])
    whys = [feed.stored.explain(answer.id) for answer in answers]
    assert any(why.runners_up for why in whys)
    assert any(why.copy for why in whys)
    for answer, why in zip(answers, whys, strict=True):
        assert answer.new or why.link.id == answer.link
        if rule != "sample" and not why.copy:
            bar = why.needed if answer.new else why.cluster_score
            assert bar >= max([why.needed, *(other.score for other in why.runners_up)])


@pytest.mark.parametrize(
    ("terms", "texts", "shared"),
    [
        ("words", ["Zoë's FERRY sank", "ferry sa\u00adved: ZOË"], {"ferry", "zoë"}),
        ("words", ["東京Fog港 x", "東京fog港 y"], {"東", "京", "東京", "fog", "港"}),
        ("chars", ["ferry", "Ferris"], {" fer", "ferr"}),
    ],
)
def test_shared_terms_are_spelled_and_add_up_to_the_cosine(terms, texts, shared):
    model = streams.model_of(None, [{"kind": "text", "terms": terms, "weights": [2.0]}])
    feed = Clusterer(model, state=":memory:")
    feed.add_many(texts)
    why = feed.stored.explain(1)
    assert set(dict(why.terms)) == shared
    assert sum(dict(why.terms).values()) == pytest.approx(why.signals[0].value)
    assert why.signals[0].share == pytest.approx(2 * why.signals[0].value)


def test_key_terms_and_the_example_tell_of_the_story():
    feed = Clusterer(Model.threshold(0.15), state=":memory:")
    feed.add_many([record | {"vector": None} for record in example_feed()])
    ferry = feed.stored.cluster(0)
    assert {"ferry", "petrel"} <= set(ferry.terms)
    assert not {"the", "of", "in"} & {t for c in feed.stored.clusters(limit=5) for t in c.terms}
    assert ferry.example in feed.stored.members(0)


def test_role_fields_are_kept_and_a_bad_one_that_the_model_ignores_is_no_error(tmp_path):
    good = {"id": 7, "title": "T", "body": "b", "user": {"name": "u"}, "publisher": "p"}
    items = [good | {"link": "https://example.org/7", "time": 1e9}, {"text": "c", "source": [[]]}]
    with Clusterer(state=tmp_path / "feed.db") as feed:
        assert list(feed.add_many(items)) == list(Clusterer().add_many(items))
        first, second = (feed.stored.explain(id).item for id in ("7", 1))
    assert first[7:13] == (1e9, "T", "b", "u", "p", "https://example.org/7")
    assert second[7:13] == (None, None, "c", None, None, None)
    with closing(sqlite3.connect(tmp_path / "feed.db")) as db:
        assert db.execute("SELECT * FROM items").fetchall() == [first, second]


def test_a_reader_forgets_what_is_pruned():
    feed = Clusterer(Model.threshold(0.5), window=2, state=":memory:", prune=True)
    for text in "red apple", "blue sky", "red apple", "green tea", "black cat":
        feed.add(text)
        totals = feed.stored.totals()
    assert (totals.items, totals.pruned) == (3, 2)
    why = feed.stored.explain(2)
    assert (why.item.link, why.link, why.score) == (0, None, pytest.approx(0.5, abs=0.01))
    with pytest.raises(KeyError, match="pruned"):
        feed.stored.explain(0)


def test_what_is_not_there_is_named(tmp_path):
    with pytest.raises(ValueError, match=":memory:"):
        Clusterer().stored.clusters()
    with pytest.raises(StateError, match="no such state"):
        StateReader(tmp_path / "feed.db")
    feed = Clusterer(key="room", state=":memory:")
    feed.add({"room": "a", "text": "hello"})
    for arguments, message in [((0,), "split by 'room'"), ((0, "b"), "key 'b'"), ((9, "a"), "9")]:
        with pytest.raises(KeyError, match=message):
            feed.stored.cluster(*arguments)


def test_key_terms_of_a_tiny_state_hold_no_function_words():
    with Clusterer(state=":memory:") as feed:
        feed.add("The rate is held by the bank")
        assert feed.stored.cluster(0).terms == ["rate", "held", "bank"]
    with pytest.raises(ValueError, match="is closed"):
        feed.stored.totals()


def test_where_ids_repeat_a_position_names_one_item():
    with Clusterer(state=":memory:") as feed:
        for day, text in enumerate(["ferry runs aground in fog", "council votes on the budget"]):
            feed.add({"id": 1, "text": text, "time": 1.7e9 + day * 86_400})
        assert feed.stored.item("1").position == 1
        assert feed.stored.explain(Position(0)).item.text == "ferry runs aground in fog"
        with pytest.raises(KeyError, match="the position 2"):
            feed.stored.item(Position(2))
