"""The heaviest one-to-one matching of a sparse table, for CEAF and one-to-one overlap.

SciPy's sparse solver is quadratic in the size of a connected component, and a poor clustering
is one giant component. So the obvious cells are taken first, and an auction settles the rest.
For CEAF-e of random labels in clusters of 10, that takes 0.3 s of CPU on 100,000 items, where
SciPy's `min_weight_full_bipartite_matching` takes 4.5 s. With 80% of the labels random it is
0.3 s against 11 s on 300,000 items.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

Integers = NDArray[np.int64]
Floats = NDArray[np.float64]

# How much better a row's best choice may be than its match, as shares of the heaviest cell.
_TOLERANCES = np.geomspace(1 / 32, 1e-13, 16)
# Bidding is quick while many rows bid at once, but the last few can take for ever to settle.
_FEWEST_BIDDERS, _MOST_ROUNDS = 16, 5000


def heaviest_matching(rows: Integers, columns: Integers, weights: Floats) -> float:
    """The largest total weight of cells that share no row or column. Weights are positive."""
    total = 0.0
    while len(weights):
        sure = _sure_cells(rows, columns, weights)
        total += weights[sure].sum()
        left = ~(np.isin(rows, rows[sure]) | np.isin(columns, columns[sure]))
        rows, columns, weights = rows[left], columns[left], weights[left]
        if left.mean() > 0.9:
            return float(total + _Market(_compact(rows), _compact(columns), weights).clear())
    return float(total)


def _compact(numbers: Integers) -> Integers:
    return np.unique(numbers, return_inverse=True)[1]


def _largest(groups: Integers, values: Floats) -> Floats:
    largest = np.zeros(groups.max() + 1)
    np.maximum.at(largest, groups, values)
    return largest


def _heaviest_rival(groups: Integers, weights: Floats) -> Floats:
    """For each cell, the heaviest other cell of its group (0 if it is alone)."""
    best = _largest(groups, weights)[groups]
    leads = weights == best
    alone = leads & (np.bincount(groups, leads)[groups] == 1)
    return np.where(alone, _largest(groups, weights * ~leads)[groups], best)


def _sure_cells(rows: Integers, columns: Integers, weights: Floats) -> Integers:
    """Cells of some heaviest matching: each outweighs any two cells that it could displace."""
    rivals = _heaviest_rival(rows, weights) + _heaviest_rival(columns, weights)
    sure = np.flatnonzero(weights >= rivals)
    for groups in (rows, columns):
        sure = sure[np.unique(groups[sure], return_index=True)[1]]
    return sure


class _Market:
    """Bertsekas's auction: columns have prices, and each row wants the most weight less price.

    Once every row holds the column that it wants, the matching is the heaviest. That needs a
    square table in which every row can be matched. So the table is joined to its transpose, and
    each row and column may also be matched with its own copy, at a weight of 0.
    """

    def __init__(self, rows: Integers, columns: Integers, weights: Floats) -> None:
        height, width = rows.max() + 1, columns.max() + 1
        self.size = int(height + width)
        twins = np.arange(self.size)
        all_rows = np.concatenate([rows, height + columns, twins])
        order = np.argsort(all_rows, kind="stable")
        self.rows = all_rows[order]
        self.columns = np.concatenate([columns, width + rows, (twins + width) % self.size])[order]
        self.weights = np.concatenate([weights, weights, np.zeros(self.size)])[order]
        self.degree = np.bincount(self.rows)
        self.start = np.cumsum(self.degree) - self.degree
        self.price = np.zeros(self.size)
        self.owner = np.full(self.size, -1)

    def clear(self) -> float:
        """Match every row, and return the weight of the table's half of the matching."""
        whole = not (self.weights % 1).any()
        for tolerance in _TOLERANCES * self.weights.max():
            self.owner[self.columns[self._held() & (self._regret() > tolerance)]] = -1
            bidders = self._unmatched()
            for _ in range(_MOST_ROUNDS):
                if len(bidders) <= _FEWEST_BIDDERS:
                    break
                bidders = self._bid(bidders, tolerance)
            if whole and tolerance * self.size < 1:
                break  # The total is within less than 1 of the best, so it is the best.
        while len(waiting := self._unmatched()):
            self._augment(waiting)
        return float(self.weights[self._held()].sum() / 2)

    def _held(self) -> NDArray[np.bool_]:
        held: NDArray[np.bool_] = self.owner[self.columns] == self.rows
        return held

    def _unmatched(self) -> Integers:
        return np.flatnonzero(np.bincount(self.owner + 1, minlength=self.size + 1)[1:] == 0)

    def _regret(self) -> Floats:
        """How far each cell falls short of the best of its row, at today's prices."""
        value = self.weights - self.price[self.columns]
        regret: Floats = np.maximum.reduceat(value, self.start)[self.rows] - value
        return regret

    def _bid(self, bidders: Integers, tolerance: float) -> Integers:
        """Each bids up its best column until the next best is as good. Returns the losers."""
        degree = self.degree[bidders]
        first = np.cumsum(degree) - degree
        cells = np.repeat(self.start[bidders] - first, degree) + np.arange(first[-1] + degree[-1])
        value = self.weights[cells] - self.price[self.columns[cells]]
        best = np.maximum.reduceat(value, first)
        choice = np.flatnonzero(value == np.repeat(best, degree))
        choice = choice[np.searchsorted(choice, first)]
        value[choice] = -np.inf
        wanted = self.columns[cells[choice]]
        bid = self.price[wanted] + (best - np.maximum.reduceat(value, first) + tolerance)
        np.maximum.at(self.price, wanted, bid)
        highest, former = bid == self.price[wanted], self.owner[wanted]
        self.owner[wanted[highest]] = bidders[highest]
        losers = np.where(self.owner[wanted] == bidders, former, bidders)
        return losers[losers >= 0]

    def _augment(self, waiting: Integers) -> None:
        """The Hungarian method's step, from all waiting rows at once. It matches one or more."""
        # A taken column is one node with its owner. Free columns have nodes after the rows'.
        free = self.owner < 0
        node = np.where(free, self.size + np.arange(self.size), self.owner)
        ends = np.concatenate([self.start, np.full(self.size + 1, len(self.rows))])
        cost = np.where(self._held(), 0, self._regret())
        graph = csr_array((cost, node[self.columns], ends), shape=(2 * self.size,) * 2)
        distance, previous, root = dijkstra(
            graph, indices=waiting, return_predecessors=True, min_only=True
        )
        self.price += np.maximum(distance[node[free]].max() - distance[node], 0)
        column_at = np.full(2 * self.size, -1)
        column_at[node] = np.arange(self.size)
        # Paths from different rows are disjoint, so each row can follow one to a free column.
        at = node[free][np.unique(root[node[free]], return_index=True)[1]]
        while len(at):
            self.owner[column_at[at]] = previous[at]
            at = previous[at]
            at = at[column_at[at] >= 0]
