import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from bench import data
from l3m_fast import Model, OnlineTrainer, train
from l3m_fast.learn import link_tuning as search
from tests.learn.labelled import LINK_METHODS, TEXT, b3, stories
from tests.shared_data import needs_data

METHODS = ["join", *LINK_METHODS]


def sparsely_labelled(items, count):
    kept = set(np.random.default_rng(0).choice(len(items), count, replace=False).tolist())
    return [item if at in kept else item | {"label": None} for at, item in enumerate(items)]


@pytest.mark.parametrize("method", METHODS)
def test_a_few_hundred_labels_among_many_items_train_a_useful_model(method):
    model = train(sparsely_labelled(stories(2000), 400), like=TEXT, method=method, window=100)
    assert b3(model, stories(600, 1)) > 0.9
    assert model.window == 100
    assert model.report["score"] > model.report["start score"]


@needs_data
@pytest.mark.parametrize("method", METHODS)
def test_a_few_hundred_labelled_headlines_are_useful(method):
    items = data.load("uci_news", "train")[:2000]
    items = items[:400] + [item | {"label": None} for item in items[400:]]
    dev = data.load("uci_news", "dev")
    model = train(items, like=[{"kind": "text"}], method=method)
    assert b3(model, dev) > b3(Model.threshold(0.5), dev)


@pytest.mark.parametrize("method", ["join", "l3m"])
def test_a_seed_gives_the_same_model_on_any_number_of_threads(method):
    def trained(threads, seed):
        with threadpool_limits(threads):
            settings = {"method": method, "passes": 2, "seed": seed, "threads": threads}
            return train(stories(200), like=[*TEXT, {"kind": "same", "field": "text"}], **settings)

    assert trained(1, 5) == trained(2, 5) != trained(1, 6)


def test_retraining_a_model_on_a_few_labels_does_not_enlarge_it():
    start = Model.preset("news")
    model = train(stories(60), like=start)
    assert model.report["adapted"]
    assert len(model.join.first) == len(start.join.first)


def test_the_report_has_the_scores_that_clustering_dev_gives():
    start, dev = Model.threshold(0.9), stories(200, 1)
    model = train(stories(300), dev, like=start, method="l3m", gamma=0.4, passes=2)
    assert (model.rule, model.gamma, model.report["passes"]) == ("mass", 0.4, 2)
    assert model.report["score"] == pytest.approx(b3(model, dev), abs=1e-4)
    assert model.report["start score"] == pytest.approx(b3(start, dev), abs=1e-4)


def test_a_start_that_is_better_on_dev_is_kept_unless_another_rule_was_asked_for(caplog):
    start, dev = Model.threshold(0.3), stories(200, 1)
    noise = [item | {"label": at % 7} for at, item in enumerate(stories(150))]
    kept = train(noise, dev, like=start, method="bin-left-link")
    assert b3(kept, dev) == b3(start, dev)
    assert "its weights are kept" in caplog.text
    assert train(noise, dev, like=start, method="sum-link").rule == "sum"


def test_a_large_set_is_searched_on_a_part_and_scored_whole(monkeypatch):
    monkeypatch.setattr(search, "_SEARCH_LINKS", 20_000)
    dev = stories(500, 1)
    model = train(stories(800), dev, like=TEXT, method="l3m")
    assert model.report["score"] == pytest.approx(b3(model, dev), abs=1e-4)
    assert model.report["score"] > 0.9


@pytest.mark.parametrize("method", ["join", "l3m"])
@pytest.mark.parametrize(
    ("label", "message"),
    [
        (lambda at: None, "no item has a label"),
        (lambda at: 7, "single cluster"),
        (str, "singletons"),
    ],
)
def test_labels_that_teach_nothing_are_refused(method, label, message):
    items = [item | {"label": label(at)} for at, item in enumerate(stories(30))]
    with pytest.raises(ValueError, match=f"cannot train: .*{message}"):
        train(items, method=method)
    with pytest.raises(ValueError, match=f"dev items: .*{message}"):
        train(stories(60), items, method=method)


@pytest.mark.parametrize("method", ["join", "l3m"])
def test_a_window_too_short_for_any_correct_link_is_refused(method):
    items = [item | {"label": at % 20} for at, item in enumerate(stories(100))]
    with pytest.raises(ValueError, match="no two items within a window share a label"):
        train(items, like=TEXT, method=method, window=5)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"like": [*TEXT, {"kind": "colour"}]}, "signal 3, .*colour.*the kinds are"),
        ({"like": [{"kind": "same"}]}, "signal 1, .*field"),
        ({"like": [{"kind": "same", "field": "label"}]}, "signal 1, .*no signal may read"),
        ({"like": [{"kind": "given", "index": 0}]}, "signal 1 is 'given'"),
        ({"like": "nope"}, "neither a file nor a preset"),
        ({"method": "svm"}, "method must be"),
        ({"gamma": 2}, "gamma must be"),
        ({"gamma": 0.5, "method": "sum-link"}, "has no gamma"),
        ({"passes": 0}, "passes must be"),
    ],
)
def test_a_wrong_setting_is_named(settings, message):
    with pytest.raises(ValueError, match=message):
        train(stories(60), **settings)


def test_fields_that_no_item_has_are_pointed_out(caplog):
    gated = {"kind": "gap", "field": "time", "when": [{"kind": "same", "field": "author"}]}
    train(stories(60), like=[*TEXT, gated], method="sum-link")
    assert "has 'time' or 'author', which" in caplog.text


@pytest.mark.parametrize(
    ("like", "extra", "start"),
    [
        ("tickets", {}, "tickets-embed"),
        (None, {"issue_key": None}, "tickets-embed"),
        (None, {}, "news-embed"),
    ],
)
def test_with_an_encoder_training_starts_from_the_preset_that_clustering_picks(like, extra, start):
    def digits(texts):
        return [[text.count(digit) for digit in "0123456789"] for text in texts]

    items = [item | extra | {"title": "t"} for item in stories(60)]
    assert train(items, like=like, embed=digits, method="sum-link").report["start"] == start


def test_a_duration_window_needs_a_time_only_on_each_streams_first_item():
    items = [
        item | {"stream": at % 2, "time": 1.7e9 + 60 * at if at % 6 < 2 else None}
        for at, item in enumerate(stories(120))
    ]
    assert train(items, like=TEXT, key="stream", window="7d").report["score"] > 0.8
    with pytest.raises(ValueError, match="a stream starts without one"):
        train(items[3:], like=TEXT, key="stream", window="7d")


def test_ambiguous_dates_are_read_in_the_given_order():
    items = [item | {"time": "03/04/2026"} for item in stories(60)]
    assert train(items, method="sum-link", date_order="dmy").rule == "sum"
    OnlineTrainer(date_order="dmy").add_many(items)


@pytest.mark.parametrize("like", ["chat", "tickets"])
def test_a_presets_optional_fields_are_not_asked_for(like, caplog):
    train([item | {"author": "ana"} for item in stories(60)], like=like, method="sum-link")
    assert "No training item has" not in caplog.text
