"""Every release opens the model and state files of every earlier format."""

import json
import shutil
from pathlib import Path

import pytest

from l3m_fast import Clusterer
from l3m_fast.store.database import FORMAT

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT + 1))


@pytest.fixture
def folder(version, tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures" / f"v{version}", tmp_path / "v")


@pytest.fixture
def expected(folder):
    return json.loads((folder / "expected.json").read_text("utf-8"))


def assert_same(answers, rows):
    assert [list(answer[:4]) for answer in answers] == [row[:4] for row in rows]
    assert answers.probability.tolist() == pytest.approx([row[4] for row in rows], abs=1e-5)


def test_an_old_model_gives_its_old_answers(folder, expected):
    answers = Clusterer(folder / "model.json", window=30).add_many(expected["records"])
    assert_same(answers, expected["answers"])
    assert 10 < answers.new.sum() < 50


def test_an_old_state_goes_on_as_it_would_have(folder, expected):
    stored, records = expected["stored"], expected["records"]
    with Clusterer(state=folder / "state.db") as feed:
        assert feed.add(records[stored - 1]).repeat
        assert_same(feed.add_many(records[stored:]), expected["answers"][stored:])
        assert feed.stored.explain(records[1]["id"]).to_dict() == expected["explanation"]
