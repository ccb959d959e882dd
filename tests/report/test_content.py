"""What the offline file holds."""

import json
import re
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from l3m_fast import Clusterer, Model, StateReader
from l3m_fast.report import content, render


def data_of(path, **filters):
    page = render(path, **filters)
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_a_small_state_is_held_whole_with_the_links_that_were_answered(state_of, records):
    path, answers = state_of(records)
    data = data_of(path)
    assert {s["id"]: s["size"] for s in data["stories"]} == Counter(answers.story.tolist())
    links = {item["id"]: item.get("link") for s in data["stories"] for item in s["members"]}
    assert links == dict(zip(answers.id, answers.link, strict=True)) and data["complete"]


@pytest.mark.parametrize(
    "filters",
    [{"search": "ferry"}, {"since": "6h"}, {"min_sources": 4}, {"order": "recent", "limit": 3}],
    ids=str,
)
def test_filters_choose_the_same_stories_as_a_query_and_no_other_text(state_of, records, filters):
    path, answers = state_of(records)
    with StateReader(path) as reader:
        expected = [story.id for story in reader.clusters(**filters)]
    assert [story["id"] for story in data_of(path, **filters)["stories"]] == expected
    page = render(path, **filters)
    held = [record["title"] in page for record in records]
    assert held == np.isin(answers.story, expected).tolist() and not all(held)


def test_a_large_state_keeps_the_largest_the_latest_and_each_end_of_a_giant(state_of, monkeypatch):
    for name, limit in {"ITEMS": 33, "STORIES": 5, "_FIRST": 1, "DOUBTS": 0}.items():
        monkeypatch.setattr(content, name, limit)
    data = data_of(state_of(np.eye(30)[[0] * 100 + [1] * 5 + list(range(2, 30))], 0.5)[0])
    giant, second, *rest = data["stories"]
    assert (giant["size"], len(second["members"]), data["complete"]) == (100, 5, False)
    assert 29 in [story["id"] for story in rest] and len(rest) <= 4
    held = [item["position"] for item in giant["members"]]
    assert held[:18] == [*range(18)] and held[-6:] == [*range(94, 100)] and len(held) <= 25


def test_an_item_up_for_review_stays_in_its_story(state_of, monkeypatch):
    monkeypatch.setattr(content, "ITEMS", 60)
    monkeypatch.setattr(content, "DOUBTS", 1)
    data = data_of(state_of([np.array([1.0, 1.6 * (at == 70)]) for at in range(100)], 0.5)[0])
    assert data["doubts"][0]["item"]["id"] == 70
    assert 70 in [item["id"] for item in data["stories"][0]["members"]]


def test_texts_are_whole_until_they_outgrow_the_file(state_of, monkeypatch):
    path, _ = state_of([{"title": "ferry", "text": "fog " * 9000 + "lifts"}])
    assert data_of(path)["stories"][0]["members"][0]["text"].endswith("lifts")
    monkeypatch.setattr(content, "CHARACTERS", 105)
    [item] = data_of(path)["stories"][0]["members"]
    assert (item["title"], len(item["text"]), item["cut"]) == ("ferry", 101, True)


def test_a_pruned_state_counts_what_is_gone(tmp_path):
    with Clusterer(Model.threshold(0.5), window=5, prune=True, state=tmp_path / "s.db") as feed:
        for at in range(40):
            feed.add(f"ferry aground fog {at % 2}")
        data = data_of(tmp_path / "s.db")
    assert data["totals"]["pruned"] > 0
    assert sum(len(story["members"]) for story in data["stories"]) == 40 - data["totals"]["pruned"]


def test_the_demo_ends_with_its_report(tmp_path, monkeypatch, capsys, records):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "demo.py"))
    report = tmp_path / "build" / "report.html"
    assert capsys.readouterr().out.endswith(f"{report.as_uri()}\n")
    assert all(record["title"] in report.read_text("utf-8") for record in records)
