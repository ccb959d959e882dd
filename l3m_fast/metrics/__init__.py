"""Measures of a clustering against gold labels.

Each measure takes `gold` and `predicted`, with one label per item, and optionally `streams`, with
each item's stream. Labels mean nothing across streams, and the streams' counts are pooled.
An item whose gold label is None or NaN is not scored. One whose predicted label is None, NaN or
-1 (a bad row of `add_many`) is a cluster of its own.

>>> b3(["a", "a", "b", "b"], [0, 0, 0, 0]).precision
0.5
"""

from collections.abc import Callable, Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Labels = Collection[Any]
Integers = NDArray[np.int64]
Result = TypeVar("Result")


class Score(NamedTuple):
    precision: float
    recall: float

    @property
    def f1(self) -> float:
        return _ratio(2 * self.precision * self.recall, self.precision + self.recall)


@dataclass(frozen=True)
class Overlap:
    """The sparse table of two clusterings: a cell per gold and predicted cluster that meet."""

    gold: Integers
    predicted: Integers
    shared: Integers
    """Per cell: its gold cluster, its predicted cluster, and the items that they share."""
    gold_sizes: Integers
    predicted_sizes: Integers

    @classmethod
    def of_labels(cls, gold: Labels, predicted: Labels, streams: Labels | None = None) -> "Overlap":
        for name, labels in (("predicted", predicted), ("streams", streams)):
            if labels is not None and len(labels) != len(gold):
                raise ValueError(f"gold has {len(gold)} items, but {name} has {len(labels)}")
        rows, columns = _codes(gold), _codes(predicted, null=-1)
        alone, scored = columns < 0, rows >= 0
        if not scored.any():
            raise ValueError("nothing to score: no item has a gold label")
        columns[alone] = columns.max() + 1 + np.arange(alone.sum())
        if streams is not None:
            stream = _codes(streams) + 1
            rows, columns = (codes + stream * (codes.max() + 1) for codes in (rows, columns))
        rows, columns = _codes(rows[scored]), _codes(columns[scored])
        return cls._of_items(rows, columns, np.bincount(rows), np.bincount(columns))

    @classmethod
    def of_clusters(
        cls, gold: Iterable[Collection[Hashable]], predicted: Iterable[Collection[Hashable]]
    ) -> "Overlap":
        """From lists of members. One side may hold mentions that the other lacks.

        Only the measures with a precision and a recall, and `conll`, are defined then.
        """
        sides = [[members for members in side if len(members)] for side in (gold, predicted)]
        sizes = [np.array([len(members) for members in side], np.int64) for side in sides]
        row, column = (
            {m: at for at, members in enumerate(side) for m in members} for side in sides
        )
        if (len(row), len(column)) != (sizes[0].sum(), sizes[1].sum()):
            raise ValueError("a mention is listed twice in the same clustering")
        both = np.array([(row[m], column[m]) for m in row if m in column], np.int64).reshape(-1, 2)
        return cls._of_items(both[:, 0], both[:, 1], sizes[0], sizes[1])

    @classmethod
    def _of_items(
        cls, rows: Integers, columns: Integers, gold_sizes: Integers, predicted_sizes: Integers
    ) -> "Overlap":
        cells, shared = np.unique(rows * len(predicted_sizes) + columns, return_counts=True)
        return cls(*np.divmod(cells, len(predicted_sizes)), shared, gold_sizes, predicted_sizes)

    @property
    def items(self) -> int:
        """The number of scored items."""
        count = int(self.shared.sum())
        if not count or not count == self.gold_sizes.sum() == self.predicted_sizes.sum():
            raise ValueError("this measure needs the same items in both clusterings")
        return count

    def heaviest_matching(self, weights: NDArray[Any]) -> float:
        from l3m_fast.metrics.matching import heaviest_matching  # SciPy is slow to import.

        return heaviest_matching(self.gold, self.predicted, weights.astype(float))


class Measure(Generic[Result]):
    """A function of an `Overlap`, which `.of` calls. Calling the measure itself takes labels."""

    def __init__(self, of: Callable[[Overlap], Result]) -> None:
        self.of, self.__name__, self.__doc__ = of, of.__name__, of.__doc__

    def __call__(self, gold: Labels, predicted: Labels, streams: Labels | None = None) -> Result:
        return self.of(Overlap.of_labels(gold, predicted, streams))


@Measure
def muc(table: Overlap) -> Score:
    """The share of the links needed to span one side's clusters that the other side has."""
    return _score(table, (table.shared - 1).sum(), lambda sizes: (sizes - 1).sum())


@Measure
def b3(table: Overlap) -> Score:
    """B³: the share of an item's cluster that is with it on the other side, over all items."""

    def mean_share(sizes: Integers, clusters: Integers) -> float:
        return _ratio((table.shared**2 / sizes[clusters]).sum(), sizes.sum())

    return Score(
        mean_share(table.predicted_sizes, table.predicted), mean_share(table.gold_sizes, table.gold)
    )


@Measure
def ceafe(table: Overlap) -> Score:
    """CEAF-e: the Dice similarity of clusters under their best one-to-one matching."""
    sizes = table.gold_sizes[table.gold] + table.predicted_sizes[table.predicted]
    return _score(table, table.heaviest_matching(2 * table.shared / sizes), len)


@Measure
def conll(table: Overlap) -> float:
    """The mean F1 of MUC, B³ and CEAF-e."""
    return _mean_f1(muc.of(table), b3.of(table), ceafe.of(table))


@Measure
def vi(table: Overlap) -> float:
    """Variation of information, in nats. Lower is better."""
    sizes = table.gold_sizes[table.gold] * table.predicted_sizes[table.predicted]
    return float((table.shared * np.log(sizes / table.shared**2)).sum() / table.items)


@Measure
def scaled_vi(table: Overlap) -> float:
    """1 − VI / log n, for n scored items."""
    return max(0.0, 1 - _ratio(vi.of(table), np.log(table.items)))


@Measure
def one_to_one(table: Overlap) -> float:
    """The share of items that the best one-to-one matching of clusters covers."""
    return table.heaviest_matching(table.shared) / table.items


@Measure
def exact_f1(table: Overlap) -> Score:
    """The share of clusters of two or more items that the other side has exactly."""
    larger = np.maximum(table.gold_sizes[table.gold], table.predicted_sizes[table.predicted])
    exact = (table.shared == larger) & (larger > 1)
    return _score(table, exact.sum(), lambda sizes: (sizes > 1).sum())


@Measure
def pairwise(table: Overlap) -> Score:
    """The share of pairs in one cluster that are in one cluster on the other side."""
    return _score(table, _pairs(table.shared), _pairs)


@Measure
def ari(table: Overlap) -> float:
    """The adjusted Rand index."""
    both, gold, predicted = map(_pairs, (table.shared, table.gold_sizes, table.predicted_sizes))
    every = table.items * (table.items - 1) // 2
    room = every * (gold + predicted) - 2 * gold * predicted
    return 2 * (every * both - gold * predicted) / room if room else 1.0


@Measure
def nmi(table: Overlap) -> float:
    """Mutual information over the arithmetic mean of the two entropies."""
    shares = np.concatenate([table.gold_sizes, table.predicted_sizes]) / table.items
    return max(0.0, 1 - _ratio(vi.of(table), -(shares * np.log(shares)).sum()))


def evaluate(gold: Labels, predicted: Labels, streams: Labels | None = None) -> dict[str, float]:
    """Every measure by name: its F1 if it has one, with `NAME_precision` and `NAME_recall`."""
    return all_measures(Overlap.of_labels(gold, predicted, streams))


def all_measures(table: Overlap) -> dict[str, float]:
    """What `evaluate` returns, for a table that is already built."""
    scores = {m.__name__: m.of(table) for m in (muc, b3, ceafe, exact_f1, pairwise)}
    results = {name: score.f1 for name, score in scores.items()}
    results["conll"] = _mean_f1(scores["muc"], scores["b3"], scores["ceafe"])
    results |= {m.__name__: m.of(table) for m in (vi, scaled_vi, one_to_one, ari, nmi)}
    for name, score in scores.items():
        results |= {f"{name}_precision": score.precision, f"{name}_recall": score.recall}
    return results


def calibration_error(probability: ArrayLike, correct: ArrayLike, bins: int = 10) -> float:
    """Expected calibration error: the gap between mean probability and share correct.

    The gap is taken within `bins` equal ranges of probability, and averaged over decisions.
    """
    claimed, right = np.asarray(probability, float), np.asarray(correct, bool)
    if claimed.ndim != 1 or claimed.shape != right.shape or not len(claimed):
        raise ValueError("probability and correct must be equally long, and not empty")
    if not ((claimed >= 0) & (claimed <= 1)).all():
        raise ValueError("probabilities must be between 0 and 1")
    ranges = np.minimum(claimed * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(ranges, claimed - right)).sum() / len(claimed))


def _codes(labels: Any, null: int | None = None) -> Integers:
    """Number the distinct labels from 0, with -1 for None, NaN and `null`."""
    if hasattr(labels, "__array__"):
        labels = np.asarray(labels)
        if labels.ndim != 1:
            raise ValueError(f"expected one label per item, not an array of shape {labels.shape}")
        if labels.dtype.kind in "iu":
            codes = np.unique(labels, return_inverse=True)[1]
            return codes if null is None else np.where(labels == null, -1, codes)
        labels = labels.tolist()
    code = {
        # NaN is the one value unequal to itself; for pandas' NA the comparison is not even a bool.
        label: at if label is not None and (label == label) in {True} and label != null else -1
        for at, label in enumerate(dict.fromkeys(labels))
    }
    return np.fromiter(map(code.__getitem__, labels), np.int64, len(labels))


def _score(table: Overlap, right: Any, total: Callable[[Integers], Any]) -> Score:
    return Score(
        _ratio(right, total(table.predicted_sizes)), _ratio(right, total(table.gold_sizes))
    )


def _mean_f1(*scores: Score) -> float:
    return sum(score.f1 for score in scores) / len(scores)


def _pairs(sizes: Integers) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


def _ratio(part: Any, whole: Any) -> float:
    """0 where there is nothing to count, as in the CoNLL scorer."""
    return float(part / whole) if whole else 0.0
