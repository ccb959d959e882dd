import json
from pathlib import Path

import pytest

from l3m_fast import Clusterer, Model

FEED = Path(__file__).parents[2] / "examples" / "feed.jsonl"


@pytest.fixture
def records():
    return [json.loads(line) for line in FEED.read_text("utf-8").splitlines()]


@pytest.fixture
def state_of(tmp_path):
    """Clusters items into a new state. Gives its path and the answers."""

    def build(items, model=0.15, **settings):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        model = Model.threshold(model) if isinstance(model, float) else model
        with Clusterer(model, state=path, **settings) as feed:
            answers = feed.add_many(items)
        return path, answers

    return build
