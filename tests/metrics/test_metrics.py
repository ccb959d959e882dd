import json
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from l3m_fast import metrics
from l3m_fast.metrics import Overlap, evaluate

CASES = Path(__file__).resolve().parents[3] / "shared" / "data" / "scorer_cases.jsonl"
NAMES = ["muc", "b3", "ceafe", "conll", "vi", "scaled_vi", "one_to_one", "exact_f1", "pairwise"]
NAMES += ["ari", "nmi"]


def random_labels(seed, most_items=60, most_clusters=12):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, most_items)
    return [rng.integers(rng.integers(1, most_clusters), size=count) for _ in range(2)]


def blanc(table):
    """The scorer's BLANC is made of pairwise scores, so it checks ours."""

    def apart(sizes):
        return (sizes.sum() ** 2 - (sizes**2).sum()) / 2

    by_side = [np.bincount(side, table.shared) for side in (table.gold, table.predicted)]
    right = sum(map(apart, by_side)) - apart(table.shared)
    totals = apart(table.predicted_sizes), apart(table.gold_sizes)
    parts = [metrics.pairwise.of(table)] if table.gold_sizes.max() > 1 else []
    if totals[1]:
        parts.append(metrics.Score(*(right / total if total else 0 for total in totals)))
    return np.mean([(part.recall, part.precision, part.f1) for part in parts], axis=0)


@pytest.mark.skipif(not CASES.exists(), reason="../shared/data/scorer_cases.jsonl is absent")
def test_every_case_of_the_conll_scorer_is_reproduced():
    cases = [json.loads(line) for line in CASES.read_text().splitlines()]
    assert cases
    for case in cases:
        table = Overlap.of_clusters(case["key"], case["response"])
        matched = table.heaviest_matching(table.shared)
        scores = {
            "muc": metrics.muc.of(table),
            "bcub": metrics.b3.of(table),
            "ceafe": metrics.ceafe.of(table),
            "ceafm": metrics.Score(
                matched / table.predicted_sizes.sum(), matched / table.gold_sizes.sum()
            ),
        }
        found = {name: (s.recall, s.precision, s.f1) for name, s in scores.items()}
        found["blanc"] = blanc(table)
        for name, expected in case["expected"].items():
            assert list(found[name]) == pytest.approx(expected, abs=1e-4), (case["id"], name)


@pytest.mark.parametrize("seed", range(40))
def test_measures_agree_with_scikit_learn(seed):
    gold, predicted = random_labels(seed)
    found = evaluate(gold, predicted)
    assert found["ari"] == pytest.approx(sk.adjusted_rand_score(gold, predicted))
    assert found["nmi"] == pytest.approx(sk.normalized_mutual_info_score(gold, predicted))
    information = sk.mutual_info_score
    vi = information(gold, gold) + information(predicted, predicted)
    assert found["vi"] == pytest.approx(vi - 2 * information(gold, predicted), abs=1e-12)
    (_, extra), (missed, right) = sk.pair_confusion_matrix(gold, predicted)
    assert found["pairwise_precision"] == pytest.approx(right / max(right + extra, 1))
    assert found["pairwise_recall"] == pytest.approx(right / max(right + missed, 1))


@pytest.mark.parametrize("seed", range(20))
def test_matched_measures_are_the_best_over_every_matching(seed):
    gold, predicted = random_labels(seed, 25, 6)
    rows, columns = ([set(np.flatnonzero(x == c)) for c in range(5)] for x in (gold, predicted))

    def best(weight):
        return max(sum(map(weight, rows, order)) for order in permutations(columns))

    assert metrics.one_to_one(gold, predicted) == best(lambda a, b: len(a & b)) / len(gold)
    dice = best(lambda a, b: 2 * len(a & b) / max(len(a) + len(b), 1))
    assert metrics.ceafe(gold, predicted).recall == pytest.approx(dice / len(set(gold)))


def test_a_worked_example():
    found = evaluate(list("aabbbcdd"), [0, 0, 1, 1, 2, 3, 4, 4])
    assert found["exact_f1_precision"] == found["exact_f1_recall"] == pytest.approx(2 / 3)
    assert found["vi"] == pytest.approx((2 * np.log(3 / 2) + np.log(3)) / 8)
    assert found["scaled_vi"] == pytest.approx(1 - found["vi"] / np.log(8))
    assert found["conll"] == pytest.approx((found["muc"] + found["b3"] + found["ceafe"]) / 3)


@pytest.mark.parametrize("name", NAMES)
def test_each_measure_alone_equals_its_entry_in_evaluate(name):
    gold, predicted = random_labels(3)
    alone = getattr(metrics, name)(gold, predicted)
    assert getattr(alone, "f1", alone) == evaluate(gold, predicted)[name]


@pytest.mark.parametrize(
    "gold",
    [
        ["a", None, "a", "b", None],
        np.array([1, np.nan, 1, 2, np.nan]),
        pd.Series(["a", None, "a", "b", None], dtype="string"),
        pd.Series([1, None, 1, 2, None], dtype="Int64"),
    ],
)
def test_items_with_a_null_label_are_not_scored(gold):
    assert evaluate(gold, [0, 0, 1, 1, 2]) == evaluate(list("aab"), [0, 1, 1])


@pytest.mark.parametrize("predicted", [[0, None, None], [0, -1, -1], np.array([0, -1, -1])])
def test_unassigned_items_are_singletons(predicted):
    assert evaluate(list("aaa"), predicted) == evaluate(list("aaa"), [0, 1, 2])


def test_streams_are_pooled_and_share_no_clusters():
    pooled = evaluate(list("aabaab"), [0, 0, 0, 0, 1, 1], streams=list("xxxyyy"))
    assert pooled == pytest.approx(evaluate(list("aabccd"), [0, 0, 0, 1, 2, 2]))


def test_a_chain_of_overlaps_needs_no_dense_table():
    items = np.arange(400_000)
    found = evaluate(items // 4, (items + 2) // 4)
    assert found["one_to_one"] == 0.5
    assert found["ceafe"] == pytest.approx(0.5, abs=1e-4)


def test_input_that_cannot_be_scored_is_refused():
    with pytest.raises(ValueError, match="gold has 2 items, but predicted has 1"):
        evaluate([1, 2], [1])
    with pytest.raises(ValueError, match="no item has a gold label"):
        evaluate([None], [1])
    with pytest.raises(ValueError, match="listed twice"):
        Overlap.of_clusters([["a"], ["a"]], [["a"]])
    with pytest.raises(ValueError, match="same items"):
        metrics.ari.of(Overlap.of_clusters([["a", "b"]], [["a"]]))


def test_calibration_error_is_the_mean_gap_within_ranges():
    assert metrics.calibration_error([0.75] * 4, [1, 1, 1, 0]) == 0
    assert metrics.calibration_error([1, 1, 0.25, 0.25], [1, 0, 1, 0]) == (1 + 0.5) / 4
    with pytest.raises(ValueError, match="between 0 and 1"):
        metrics.calibration_error([np.nan], [True])
