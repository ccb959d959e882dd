"""The join rule: its inputs against a naive twin, and its guarantees."""

import numpy as np
import pytest

from l3m_fast import Clusterer
from l3m_fast.history.planning import input_names
from tests import streams
from tests.engine.decide import naive_inputs
from tests.naive import Naive

SIGNALS = [
    {"kind": "text", "weights": [7.0]},
    {"kind": "vector", "background": True, "weights": [2.0]},
    {"kind": "same", "field": "author", "weights": [0.3]},
    {"kind": "gap", "field": "time", "weights": [-0.01 * knot for knot in range(27)]},
    {"kind": "text", "terms": "chars", "link": False},
]


def model_and_items(count, recent=0):
    rng = np.random.default_rng(0)
    links = streams.model_of(rng, SIGNALS, bias=-0.5)
    join = streams.joining(rng, links, recent=recent).to_dict()["join"]
    first = np.array(join["first"]) / 10  # or all items might join one cluster
    first[0, 0] = 0.3
    return links.replace(rule="join", join=join | {"first": first}), streams.records(rng, count)


@pytest.mark.parametrize(("window", "recent"), [(None, 0), (60, 3), ("12h", 0)])
def test_each_input_and_decision_is_that_of_a_naive_join(window, recent):
    model, items = model_and_items(150, recent)
    naive, feed, clusters = Naive(model, items, window), Clusterer(model, window=window), []
    history = feed._stages.history
    block, names = history.core.block, input_names(model.signals, history.wiring.places, recent)
    block.keep_options = block.keep_features = True
    for i, item in enumerate(items):
        answer, candidates = feed.add(item), naive_inputs.candidates_of(naive, i, clusters)
        assert block.options.view()["cluster"].tolist() == [found[0] for found in candidates]
        rows = block.features.view().reshape(len(candidates), len(names))
        for (_, _, inputs), row in zip(candidates, rows.tolist(), strict=True):
            assert dict(zip(names, row, strict=True)) == pytest.approx(inputs, abs=3e-3)
        scores = np.append(naive_inputs.scored(model.join, rows), 0)
        assert answer.link == [*(found[1] for found in candidates), None][scores.argmax()]
        expected = 1 / np.exp(scores - scores.max()).sum()
        assert answer.probability == pytest.approx(expected, abs=2e-3)
        clusters.append(answer.cluster)
    assert np.bincount(clusters).max() >= 8, "no cluster grew large enough to get a table"


@pytest.mark.parametrize("window", [None, 150])
@pytest.mark.parametrize("preset", [None, "news", "vectors", "chat"])
def test_blocks_and_threads_change_no_answer(preset, window):
    model, items = model_and_items(1500, recent=3)
    runs = [
        list(streams.in_blocks(preset or model, items, size, window=window, threads=threads))
        for size, threads in ((1, 1), (90, 2), (5000, 3))
    ]
    assert runs[0] == runs[1] == runs[2]
    assert 10 < len({answer.cluster for answer in runs[0]}) < 1490
