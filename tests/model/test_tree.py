from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from l3m_fast.model.tree import LeftLinkingTrees

pytestmark = pytest.mark.filterwarnings("error")


def random_scores(seed, size=5):
    rng = np.random.default_rng(seed)
    return np.where(rng.random((size, size)) < 0.15, -np.inf, rng.normal(size=(size, size)))


def tree_scores(scores):
    """Every tree, with the sum of its links' scores."""
    trees = product(*(range(-1, i) for i in range(len(scores))))
    return {tree: sum(scores[i, j] for i, j in enumerate(tree) if j >= 0) for tree in trees}


@pytest.mark.parametrize("gamma", [1, 0.6, 0.2, 0.05])
@pytest.mark.parametrize("size", range(1, 7))
def test_theorem_1_holds_over_every_tree(gamma, size):
    scores = random_scores(size, size)
    model = LeftLinkingTrees(scores, gamma)
    weights = {tree: np.exp(score / gamma) for tree, score in tree_scores(scores).items()}
    total = sum(weights.values())
    assert model.log_partition() == pytest.approx(np.log(total))
    by_clustering, marginals = defaultdict(float), np.zeros((size, size + 1))
    for tree, weight in weights.items():
        assert np.exp(model.tree_log_probability(tree)) == pytest.approx(weight / total)
        by_clustering[tuple(model.clusters(tree))] += weight / total
        marginals[range(size), tree] += weight / total
    for labels, probability in by_clustering.items():
        assert np.exp(model.clustering_log_probability(labels)) == pytest.approx(probability)
    np.testing.assert_allclose(model.link_marginals(), marginals)
    assert tuple(model.best_tree()) == max(weights, key=weights.get)


@pytest.mark.parametrize("gamma", [1e-6, 1e-300, 5e-324, 0])
@pytest.mark.parametrize("seed", range(4))
def test_in_the_limit_the_best_tree_takes_all_probability(gamma, seed):
    scores = random_scores(seed)
    model, totals = LeftLinkingTrees(scores, gamma), tree_scores(scores)
    best = max(totals, key=totals.get)
    assert model.log_partition() == pytest.approx(float(totals[best]) / (gamma or 1))
    assert tuple(model.sample(seed=seed)) == best
    for tree in totals:
        labels = model.clusters(tree)
        assert np.exp(model.tree_log_probability(tree)) == (tree == best)
        same = (labels == model.clusters(best)).all()
        assert np.exp(model.clustering_log_probability(labels)) == same


def test_ties_go_to_the_dummy_and_then_to_the_most_recent():
    scores = [[9, 9, 9], [0, 9, 9], [2, 2, 9]]
    assert LeftLinkingTrees(scores, 1).best_tree().tolist() == [-1, -1, 1]
    assert LeftLinkingTrees(scores, 0).link_marginals()[2].tolist() == [0, 1, 0, 0]
    assert LeftLinkingTrees(scores, 1e-300).link_marginals()[2].tolist() == [0.5, 0.5, 0, 0]


def test_sampled_trees_follow_the_distribution():
    model = LeftLinkingTrees(random_scores(1, 4), 0.7)
    drawn = model.sample(40_000, seed=5)
    assert (drawn == model.sample(40_000, seed=5)).all()
    for tree, count in zip(*np.unique(drawn, axis=0, return_counts=True), strict=True):
        expected = np.exp(model.tree_log_probability(tree))
        assert expected > 0
        assert count / len(drawn) == pytest.approx(expected, abs=0.01)


def test_clusters_count_from_0_in_order_of_birth():
    assert LeftLinkingTrees.clusters([-1, -1, 0, 1, -1, 2]).tolist() == [0, 1, 0, 1, 2, 0]


def test_an_empty_stream_has_one_empty_tree():
    model = LeftLinkingTrees(np.empty((0, 0)), 1)
    assert model.log_partition() == model.tree_log_probability(model.best_tree()) == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LeftLinkingTrees(np.zeros((2, 3)), 1), "square"),
        (lambda: LeftLinkingTrees(np.zeros((2, 2)), 1.5), "gamma"),
        (lambda: LeftLinkingTrees(np.full((2, 2), np.nan), 1), r"scores\[1, 0\] is nan"),
        (lambda: LeftLinkingTrees.clusters([-1, 1]), "item 1 has parent 1"),
        (lambda: LeftLinkingTrees([[0]], 1).clustering_log_probability("ab"), "2 labels"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
