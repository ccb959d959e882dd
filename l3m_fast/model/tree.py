"""The left-linking tree model: every item picks one earlier parent, or the dummy."""

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

DUMMY = -1


class LeftLinkingTrees:
    """The distribution over trees in which a tree's weight is exp(Σ s / gamma) over its links.

    `scores` is n by n. Only `scores[i, j]` with j < i is read, and -inf forbids that link. The
    dummy scores 0. A tree is an array of n parents, with -1 for the dummy. At gamma 0 the best
    tree has probability 1.

    >>> trees = LeftLinkingTrees([[0, 0, 0], [2, 0, 0], [-1, -3, 0]], gamma=0.5)
    >>> trees.best_tree().tolist()
    [-1, 0, -1]
    """

    def __init__(self, scores: ArrayLike, gamma: float) -> None:
        given = np.asarray(scores, float)
        if given.ndim != 2 or given.shape[0] != given.shape[1]:
            raise ValueError(f"scores must be a square matrix, not of shape {given.shape}")
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must be between 0 and 1, not {gamma}")
        self.gamma = float(gamma)
        self._items = np.arange(len(given))
        # The dummy takes the last column, so that a parent of -1 indexes it.
        links = np.full((len(given), len(given) + 1), -np.inf)
        np.copyto(links[:, :DUMMY], given, where=np.tri(len(given), k=-1, dtype=bool))
        links[:, DUMMY] = 0
        for i, j in np.argwhere(~(links < np.inf))[:1]:
            raise ValueError(f"scores[{i}, {j}] is {links[i, j]}: a score is finite or -inf")

        # Searching from the right gives ties to the dummy, then to the most recent link.
        self._best: Integers = len(given) - links[:, ::-1].argmax(axis=1)
        self._best[self._best == len(given)] = DUMMY
        self._best_scores = links[self._items, self._best]
        if self.gamma:
            # Subtract before dividing: at a tiny gamma only the losers overflow, to -inf.
            with np.errstate(over="ignore"):
                links -= self._best_scores[:, None]
                links /= self.gamma
        else:
            links[:] = -np.inf
            links[self._items, self._best] = 0
        self._log_mass = _log_sum_exp(links)
        links -= self._log_mass[:, None]
        self._log_links: Floats = links

    def log_partition(self) -> float:
        """log Z = Σ log Z_i. At gamma 0, the limit of gamma · log Z: the best tree's score."""
        return float(self._best_scores.sum()) / (self.gamma or 1) + float(self._log_mass.sum())

    def link_marginals(self) -> Floats:
        """n by n + 1: `[i, j]` is P(j ← i), and the last column, `[i, -1]`, is the dummy's."""
        return np.exp(self._log_links)

    def best_tree(self) -> Integers:
        """Each item's best link. The dummy wins a tie, and else the most recent item."""
        return self._best.copy()

    def sample(self, count: int | None = None, seed: int | np.random.Generator = 0) -> Integers:
        """One tree drawn exactly or, given `count`, that many as the rows of an array."""
        draws = np.random.default_rng(seed).random(
            (1 if count is None else count, len(self._items))
        )
        trees = np.empty(draws.shape, np.int64)
        for i, row in enumerate(self._log_links):
            mass = np.cumsum(np.exp(row[np.arange(DUMMY, i)]))
            trees[:, i] = DUMMY + np.searchsorted(mass / mass[-1], draws[:, i], side="right")
        return trees[0] if count is None else trees

    def tree_log_probability(self, parents: ArrayLike) -> float:
        tree = _checked(parents)
        self._check_length(tree, "parents")
        return float(self._log_links[self._items, tree].sum())

    def clustering_log_probability(self, labels: Iterable[Hashable]) -> float:
        """log Π_i Σ_j P(j ← i) C(i, j), which is also the total over the trees that yield it."""
        firsts: dict[Hashable, int] = {}
        first = np.array([firsts.setdefault(label, i) for i, label in enumerate(labels)], np.int64)
        self._check_length(first, "labels")
        correct = np.column_stack([first[:, None] == first, first == self._items])
        return float(_log_sum_exp(np.where(correct, self._log_links, -np.inf)).sum())

    @staticmethod
    def clusters(parents: ArrayLike) -> Integers:
        """Each item's cluster under a tree, numbered from 0 in order of birth."""
        tree = _checked(parents)
        cluster: Integers = np.cumsum(tree == DUMMY) - 1
        for i in np.flatnonzero(tree != DUMMY):
            cluster[i] = cluster[tree[i]]
        return cluster

    def _check_length(self, values: Integers, name: str) -> None:
        if len(values) != len(self._items):
            raise ValueError(f"there are {len(self._items)} items, but {len(values)} {name}")


def _checked(parents: ArrayLike) -> Integers:
    tree = np.asarray(parents)
    if tree.ndim != 1 or (tree.size and tree.dtype.kind not in "iu"):
        raise ValueError("a tree is a list of integers: each item's parent, or -1 for the dummy")
    for i in np.flatnonzero((tree < DUMMY) | (tree >= np.arange(len(tree))))[:1]:
        raise ValueError(f"item {i} has parent {tree[i]}: a parent is an earlier item, or -1")
    return tree.astype(np.int64)


def _log_sum_exp(rows: Floats) -> Floats:
    """Per row, and -inf for a row of -inf."""
    top = np.nan_to_num(rows.max(axis=1), neginf=0)
    with np.errstate(divide="ignore"):
        total: Floats = top + np.log(np.exp(rows - top[:, None]).sum(axis=1))
    return total
