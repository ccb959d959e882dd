"""Corrections, edits and wrong dates give the same answers on workers as in one process."""

import numpy as np
import pytest

from l3m_fast.distributed import hire
from l3m_fast.history import sharded
from l3m_fast.history.history import History
from l3m_fast.model.window import Window
from tests.history.test_corrections import Stories, add, correct, feed, model_of


@pytest.mark.parametrize("window", [None, 60, "6h"])
@pytest.mark.parametrize("keyed", [False, True])
def test_workers_follow_corrections(three, monkeypatch, keyed, window):
    monkeypatch.setattr(sharded, "RUN", 40)
    rng, model, window = np.random.default_rng(4), model_of("join"), Window.parse(window)
    team = hire(None, three, 1, 1)
    histories = [History(model, window, 1), team.history(model, window, 0, keyed, None)]
    items, stories, ids = feed(rng, 700), Stories(), []
    for start in range(0, len(items), 100):
        part = items[start : start + 100]
        here, there = (add(history, part) for history in histories)
        assert list(here) == list(there)
        stories.take(here)
        ids += [item["id"] for item, again in zip(part, here.repeat, strict=True) if not again]
        for _ in range(2):
            correct(rng, histories, stories, ids)
    team.close()
