from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from l3m_fast import LeftLinkingTrees, decode, metrics, train_pairs
from tests.learn.labelled import LINK_METHODS
from tests.naive import Naive


class GivenNaive(Naive):
    def __init__(self, matrix, window, **model):
        self.items, self.window, self.model = matrix, window, SimpleNamespace(**model)

    def scores(self, i):
        return {j: self.items[i, j] for j in range(max(i - (self.window or i), 0), i)}


def stream(seed, size=80):
    """A telling feature, a rare telling flag, noise and a constant."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(size // 5, size=size)
    same, noise = labels[:, None] == labels, rng.normal(size=(3, size, size))
    parts = same + 0.15 * noise[0], same & (noise[1] > 1), noise[2], np.ones_like(same)
    return np.stack(parts, axis=-1), labels.tolist()


@pytest.mark.parametrize("window", [None, 6])
@pytest.mark.parametrize(("rule", "gamma"), [("best", 0), ("mass", 0), ("mass", 0.6), ("sum", 0)])
def test_decoding_a_matrix_matches_a_naive_loop(rule, gamma, window):
    rng = np.random.default_rng(0)
    scores = np.where(rng.random((300, 300)) < 0.05, -np.inf, rng.normal(-1, 1, (300, 300)))
    scores[np.triu_indices(300)] = np.nan
    clusters, links, probabilities = GivenNaive(scores, window, rule=rule, gamma=gamma).run()
    found = decode(scores, gamma, rule=rule, window=window)
    assert (found.cluster.tolist(), found.link) == (clusters, links)
    assert found.probability == pytest.approx(probabilities)


def test_sampled_links_follow_the_tree_model():
    scores = np.random.default_rng(0).normal(size=(4, 4)) * 0.5
    drawn = Counter(decode(scores, 0.8, rule="sample", seed=seed).link[3] for seed in range(400))
    expected = LeftLinkingTrees(scores, 0.8).link_marginals()[3, [0, 1, 2, -1]]
    assert [drawn[link] / 400 for link in (0, 1, 2, None)] == pytest.approx(expected, abs=0.08)


def test_tiny_matrices_decode():
    assert len(decode(np.zeros((0, 0)))) == 0
    assert decode([[5]]).cluster.tolist() == [0]


@pytest.mark.parametrize("method", LINK_METHODS)
def test_features_of_any_scale_train_alike(method):
    (features, labels), (unseen, gold) = stream(0), stream(1)
    scale, offset = np.array([1e-7, 1e6, 1e9, 0.1]), np.array([1e-4, -5e6, 0, 0])
    plain = train_pairs(features, labels, method=method)
    scaled = train_pairs(features * scale + offset, labels, method=method)
    found = scaled.decode(unseen * scale + offset).cluster
    assert metrics.b3(gold, found).f1 > 0.9
    assert metrics.b3(plain.decode(unseen).cluster, found).f1 > 0.97


@pytest.mark.parametrize("window", [None, 30])
def test_many_streams_with_context_report_their_dev_score(window):
    features, labels = zip(*(stream(seed, 30 + 5 * seed) for seed in range(6)), strict=True)
    labels = [[np.nan, None, *names[2:]] for names in labels]
    unseen, gold = stream(9, 40)
    model = train_pairs(features, labels, (unseen, gold), gamma=0.5, window=window)
    assert model.report["score"] == pytest.approx(metrics.b3(gold, model.decode(unseen).cluster).f1)
    assert train_pairs(features, labels, window=window).report["score"] > 0.9
    best = LeftLinkingTrees(model.scores(unseen), 0).best_tree()
    assert (LeftLinkingTrees.clusters(best) == model.decode(unseen, rule="best").cluster).all()


def test_bad_input_is_named():
    features, labels = stream(0, 20)
    broken = features.copy()
    broken[7, 3, 1] = np.nan
    for call, message in [
        (lambda: train_pairs(broken, labels), r"features\[7, 3\] holds nan"),
        (lambda: train_pairs(features[:, :5], labels), r"shape \(n, n, d\)"),
        (lambda: train_pairs(features, labels[1:]), "20 items, but 19 labels"),
        (lambda: train_pairs(features, labels, (features[..., :2], labels)), r"\(n, n, 4\)"),
        (lambda: train_pairs(features, range(20)), "singletons"),
        (lambda: train_pairs(features, labels, method="join"), "method must be"),
        (lambda: decode(broken[..., 1]), r"scores\[7, 3\] holds nan"),
        (lambda: decode(features), "square matrix"),
        (lambda: decode([[0]], rule="sample"), "gamma is above 0"),
        (lambda: decode([[0]], window="7d"), "must be a count"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_a_data_frames_missing_label_marks_context():
    features, labels = stream(0, 30)
    labels[3] = None
    assert train_pairs(features, pd.array(labels, "Int64")) == train_pairs(features, labels)
