"""The join rule: its features against centroids summed afresh, and its guarantees."""

import math
from collections import Counter

import numpy as np
import pytest

from l3m_fast import Clusterer
from l3m_fast.engine.decide.features import OF_CLUSTER, OF_TEXT
from l3m_fast.engine.state.stream import UNIT
from tests import streams
from tests.naive import Naive

SIGNALS = [
    {"kind": "text", "weights": [7.0]},
    {"kind": "vector", "background": True, "weights": [2.0]},
    {"kind": "same", "field": "author", "weights": [0.3]},
    {"kind": "text", "terms": "chars", "link": False},
]


def model_and_items(count, recent=0):
    rng = np.random.default_rng(0)
    links = streams.model_of(rng, SIGNALS, bias=-0.5)
    return streams.joining(rng, links, recent=recent), streams.records(rng, count)


@pytest.mark.parametrize("window", [None, 60, "12h"])
def test_each_decision_is_that_of_a_naive_join(window):
    model, items = model_and_items(260)
    naive, feed, clusters, largest = (
        Naive(model, items, window),
        Clusterer(model, window=window),
        [],
        0,
    )
    words, vector = model.signals[:2]
    block, first = feed._stages.history.core.block, np.array(model.join.first)
    block.keep_options = block.keep_features = True
    for i, item in enumerate(items):
        answer = feed.add(item)
        best_links = {}
        for _, j in naive.shortlist(i, 8, -math.inf):
            best_links.setdefault(clusters[j], j)
        candidates = list(best_links.items())[:4]
        assert block.options.view()["cluster"].tolist() == [cluster for cluster, _ in candidates]

        features = block.features.view().reshape(len(candidates), first.shape[1] - 1)
        for (cluster, _), row in zip(candidates, features, strict=True):
            members = [j for j in range(naive.firsts[i], i) if clusters[j] == cluster]
            largest = max(largest, len(members))
            centroid = sum((Counter(naive.rows[words][j][0]) for j in members), Counter())
            product = sum(w * centroid[t] for t, w in naive.rows[words][i][0].items()) / UNIT
            cosine = product / (math.hypot(*centroid.values()) or 1)
            assert row[OF_CLUSTER + 1] == pytest.approx(cosine, abs=1e-6)
            mean, level = (
                np.mean(naive.units[members] @ naive.units[i]),
                naive.background(vector, i),
            )
            assert row[OF_CLUSTER + OF_TEXT + 4] == pytest.approx(
                (mean - level) / (1 - level), abs=1e-5
            )

        hidden = np.maximum(np.clip(features, -50, 50) @ first[:, :-1].T + first[:, -1], 0)
        scores = np.append(hidden @ model.join.second[:-1] + model.join.second[-1], 0)
        assert answer.link == [*(j for _, j in candidates), None][scores.argmax()]
        assert answer.probability == pytest.approx(
            1 / np.exp(scores - scores.max()).sum(), abs=2e-3
        )
        clusters.append(answer.cluster)
    assert largest >= 8, "no cluster grew large enough to get a table"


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
