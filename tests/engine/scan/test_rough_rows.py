"""Rows that start from 16-bit cosines end in the decisions of exact arithmetic."""

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.engine.runtime.jit import entry
from l3m_fast.engine.runtime.numeric import uniform
from tests import streams

THRESHOLD, COUNT = 0.6, 1700


@entry
def draw(position: int) -> float:
    return uniform(0, position)


def near_ties(rng):
    """Stories, then items that lie almost midway between two items, or almost at the threshold."""
    rows = streams.vectors(rng, COUNT, 40) + rng.normal(size=(COUNT, 40)) / 100
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    for i in range(1100, COUNT, 2):
        a, b = rows[rng.integers(i - 1000, i, size=2)]
        nudge = rng.choice([-1, 1]) * 10 ** rng.uniform(-6, -3)
        away = rng.normal(size=40)
        away -= (away @ a) * a
        row = (
            a + (1 + nudge) * b if i % 4 else (0.6 + nudge) * a + 0.8 * away / np.linalg.norm(away)
        )
        rows[i] = row / np.linalg.norm(row)
    return rows.astype(np.float32)


def exact_answers(rows, rule, gamma, window):
    """Each item's link and probability."""
    units = rows / np.linalg.norm(rows.astype(float), axis=1, keepdims=True)
    clusters, answers = np.zeros(len(rows), int), []
    for i, unit in enumerate(units):
        low = max(i - (window or i), 0)
        scores = np.append(units[low:i] @ unit - THRESHOLD, 0)
        weights = scores if rule == "sum" else np.exp((scores - scores.max()) / gamma)
        totals = np.bincount(clusters[low:i], weights[:-1], minlength=1)
        link, taken = None, weights[-1]
        if rule == "sample":
            drawn = np.searchsorted(weights.cumsum(), weights.sum() * draw(i), "right")
            link = low + drawn if low + drawn < i else None
        elif totals.max() > taken:
            link = low + np.where(clusters[low:i] == totals.argmax(), scores[:-1], -9).argmax()
        clusters[i] = clusters[: i + 1].max() + 1 if link is None else clusters[link]
        taken = taken if link is None else totals[clusters[i]]
        answers.append((link, 1 if rule == "sum" else taken / weights.sum()))
    return zip(*answers, strict=True)


@pytest.mark.parametrize("window", [None, 1050])
@pytest.mark.parametrize(
    ("rule", "gamma"),
    [
        ("sum", 0),
        ("mass", 1e-6),
        ("mass", 0.002),
        ("mass", 0.05),
        ("sample", 0.03),
        ("sample", 0.2),
    ],
)
def test_links_are_exact_and_the_same_for_any_blocks(rule, gamma, window):
    rows = near_ties(np.random.default_rng(3))
    model = Model.threshold(THRESHOLD).replace(rule="sum" if rule == "sum" else "mass", gamma=gamma)
    settings = {"window": window, "sample": rule == "sample"}
    whole = Clusterer(model, threads=3, **settings).add_many(rows)
    links, probabilities = exact_answers(rows, rule, gamma, window)
    assert whole.link == list(links)
    np.testing.assert_allclose(whole.probability, probabilities, atol=1e-4)
    assert list(streams.in_blocks(model, rows, 5, threads=1, **settings)) == list(whole)


def test_a_state_gives_the_same_answers_although_it_weighs_every_cluster(tmp_path):
    rows = near_ties(np.random.default_rng(4))
    model = Model.threshold(THRESHOLD).replace(rule="mass", gamma=0.05)
    with Clusterer(model, state=tmp_path / "state.db") as feed:
        assert list(feed.add_many(rows)) == list(Clusterer(model).add_many(rows))
