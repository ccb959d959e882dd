"""The figures that the page is drawn from."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from l3m_fast import Clusterer, Model, StateReader
from l3m_fast.report import content, render

START = 1_900_000_000


def data_of(path):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', render(path))[1])


def test_a_small_state_is_shown_whole_with_the_links_that_were_answered(state_of, records):
    path, answers = state_of(records)
    stories = data_of(path)["stories"]
    assert {s["cluster"]: s["size"] for s in stories} == Counter(answers.cluster.tolist())
    assert [s["size"] for s in stories] == sorted((s["size"] for s in stories), reverse=True)
    links = {
        item["id"]: None if item["parent"] is None else story["items"][item["parent"]]["id"]
        for story in stories
        for item in story["items"]
    }
    assert links == dict(zip(answers.id, answers.link, strict=True))


def test_a_link_to_an_id_that_came_twice_goes_to_the_right_one(state_of):
    texts = [("a", "red green blue"), ("a", "red green cyan pink"), ("a", "cyan pink grey")]
    texts += [("b", "blue red green"), ("c", "grey pink cyan")]
    path, _ = state_of([{"id": id, "text": text} for id, text in texts], 0.1)
    [story] = data_of(path)["stories"]
    assert [item["parent"] for item in story["items"]] == [None, 0, 1, 0, 2]


def test_a_large_state_keeps_the_largest_the_latest_and_each_end_of_a_giant(state_of, monkeypatch):
    for name, limit in {"ITEMS": 30, "LARGEST": 2, "LATEST": 1, "DOUBTS": 0}.items():
        monkeypatch.setattr(content, name, limit)
    path, _ = state_of(np.eye(30)[[0] * 100 + [1] * 5 + list(range(2, 30))], 0.5)
    giant, second, latest = data_of(path)["stories"]
    assert (giant["size"], len(second["items"]), latest["cluster"]) == (100, 5, 29)
    assert [item["position"] for item in giant["items"]] == [*range(18), *range(94, 100)]
    assert giant["items"][18]["parent"] is None and giant["items"][18]["link"] == "93"


def test_an_item_up_for_review_stays_in_its_story(state_of, monkeypatch):
    monkeypatch.setattr(content, "ITEMS", 60)
    monkeypatch.setattr(content, "DOUBTS", 1)
    data = data_of(state_of([np.array([1.0, at == 70]) for at in range(100)], 0.5)[0])
    assert data["doubts"][0]["item"]["id"] == "70"
    assert "70" in [item["id"] for item in data["stories"][0]["items"]]


def test_doubts_are_the_least_probable_decisions(state_of, records):
    path, answers = state_of(records, sample=True, model="news")
    shown = [doubt["item"]["probability"] for doubt in data_of(path)["doubts"]]
    assert len(shown) > 10
    assert shown == pytest.approx(sorted(answers.probability)[: len(shown)], abs=1e-4)


def test_where_all_is_certain_doubts_are_the_closest_calls(state_of):
    cosines = [0.9, 0.52, 0.49]
    rows = [np.eye(6)[2 * at] for at in range(3)]
    rows += [
        c * np.eye(6)[2 * at] + (1 - c * c) ** 0.5 * np.eye(6)[2 * at + 1]
        for at, c in enumerate(cosines)
    ]
    refused, joined, _ = doubts = data_of(state_of(rows, 0.5)[0])["doubts"]
    assert [doubt["margin"] for doubt in doubts] == pytest.approx([0.01, 0.02, 0.4], abs=1e-4)
    assert (refused["link"], refused["rival"]["id"]) == (None, "2")
    assert (joined["link"]["id"], joined["rival"]) == ("1", None)


def test_a_wild_or_missing_date_does_not_squeeze_the_timeline(state_of):
    times = [START + 60 * at for at in range(8)] + [86_400, None]
    items = [{"text": f"ferry aground {at}", "time": time} for at, time in enumerate(times)]
    timeline = data_of(state_of(items)[0])["timeline"]
    assert timeline["span"] == [START, START + 420]
    assert (sum(timeline["rows"][0]), timeline["outside"]) == (8, 2)


@pytest.mark.parametrize("time", [None, START])
def test_without_differing_times_the_timeline_follows_arrivals(state_of, time):
    timeline = data_of(state_of([{"text": "ferry aground", "time": time}] * 3)[0])["timeline"]
    assert (timeline["dated"], timeline["span"], sum(timeline["rows"][0])) == (False, [1, 3], 3)


def test_long_texts_are_cut_and_long_ids_are_exact(state_of):
    path, _ = state_of([{"id": 2**62 + 1, "title": "ferry " * 9000, "text": "fog " * 9000}])
    [item] = data_of(path)["stories"][0]["items"]
    assert item["id"] == str(2**62 + 1)
    assert len(item["headline"]) <= 200 and len(item["text"]) <= 280 and item["text"][-1] == "…"


def test_a_pruned_state_counts_what_is_gone(tmp_path):
    with Clusterer(Model.threshold(0.5), window=5, prune=True, state=tmp_path / "s.db") as feed:
        for at in range(40):
            feed.add(f"ferry aground fog {at % 2}")
        data = data_of(tmp_path / "s.db")
    with StateReader(tmp_path / "s.db") as reader:
        assert data["totals"]["pruned"] == reader.totals().pruned > 0
    assert sum(len(story["items"]) for story in data["stories"]) == 40 - data["totals"]["pruned"]


def test_the_demo_ends_with_its_report(tmp_path, monkeypatch, capsys, records):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "demo.py"))
    report = tmp_path / "build" / "report.html"
    assert capsys.readouterr().out.endswith(f"{report.as_uri()}\n")
    assert all(record["title"] in report.read_text("utf-8") for record in records)
