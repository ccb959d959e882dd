"""Every rule and signal against the naive twin, for any block size, thread count and window."""

import math
from collections import Counter

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from tests import streams
from tests.naive import Naive

TEXT = {"kind": "text", "weights": [6.0]}
VECTOR = {"kind": "vector", "weights": [4.0]}
SAME_AUTHOR = {"kind": "same", "field": "author"}
SIGNALS = {
    "words": [TEXT],
    "chars": [TEXT | {"terms": "chars", "limit": 20}],
    "stems": [TEXT | {"terms": "stems"}],
    "long": [TEXT | {"terms": "long"}],
    "capitals": [TEXT | {"terms": "capitals"}],
    "overlap": [TEXT, {"kind": "overlap"}],
    "vector": [VECTOR],
    "background": [VECTOR | {"background": True}, {"kind": "gap", "field": "time"}],
    "repelling vector": [VECTOR | {"weights": [-4.0]}],
    "text and vector": [TEXT, VECTOR, TEXT | {"terms": "chars", "weights": [-1.0]}],
    "gaps": [
        TEXT,
        *({"kind": "gap", "field": f, "knots": 4} for f in ("position", "time", "page")),
    ],
    "fields": [
        TEXT,
        SAME_AUTHOR,
        {"kind": "same", "field": "text", "pattern": r"\w+"},
        {"kind": "same", "field": "text", "other": "author"},
        {"kind": "latest", "field": "author"},
        {"kind": "latest", "field": "kind", "when": [SAME_AUTHOR]},
        {"kind": "gap", "unless": [{"kind": "matches", "pattern": r"\?", "of": "j"}]},
    ],
    "tables": [
        VECTOR,
        *(
            {"kind": "table", "field": "kind", "values": ["a", "b"], "of": of}
            for of in ("i", "j", "both")
        ),
    ],
    "properties": [
        {"kind": kind, "field": field, "of": of, **extra}
        for of in "ij"
        for kind, field, extra in (
            ("length", "text", {}),
            ("number", "page", {}),
            ("since", "author", {}),
            ("matches", "text", {"pattern": "the"}),
        )
    ],
    "names": [
        {"kind": "gap"},
        {"kind": "names", "whom": "same"},
        *(
            {"kind": "names", "who": who, "whom": whom}
            for who in "ij"
            for whom in ("other", "anyone")
        ),
    ],
}


def assert_naive(model, items, window=None, sizes=(1, 37, 10_000)):
    clusters, links, probabilities = Naive(model.settled("vector" in items[0]), items, window).run()
    for size, threads in zip(sizes, (1, 2, 3), strict=False):
        got = streams.in_blocks(model, items, size, window=window, threads=threads)
        assert got.link == links
        assert got.cluster.tolist() == clusters
        assert got.new.tolist() == [link is None for link in links]
        np.testing.assert_allclose(got.probability, probabilities, rtol=1e-7)


@pytest.mark.parametrize("window", [None, 25, "5h"])
@pytest.mark.parametrize("rule", ["best", "mass", "sum"])
@pytest.mark.parametrize("name", SIGNALS)
def test_every_signal_and_rule_gives_the_naive_answers(name, rule, window):
    rng = np.random.default_rng([*name.encode(), len(rule)])
    model = streams.model_of(rng, SIGNALS[name], rule=rule, gamma=0.4, bias=-2.1)
    assert_naive(model, streams.records(rng, 110), window)


@pytest.mark.parametrize("gamma", [0, 5e-324, 1e-300, 1e-9, 1e-3, 1])
def test_the_mass_rule_is_safe_for_any_gamma(gamma):
    rng = np.random.default_rng(3)
    model = streams.model_of(
        rng, [TEXT | {"weights": [900.0]}], rule="mass", gamma=gamma, bias=-300
    )
    assert_naive(model, streams.records(rng, 120))


def test_sampled_links_follow_the_models_distribution():
    rng = np.random.default_rng(0)
    items = [{"vector": row} for row in rng.normal(size=(6, 3))]
    model = streams.model_of(rng, [VECTOR | {"weights": [1.0]}], gamma=0.6, bias=-0.2)
    masses = {j: math.exp(s / 0.6) for j, s in Naive(model, items).scores(5).items()} | {None: 1}
    runs = 1500
    draws = Counter(
        Clusterer(model, sample=True, seed=s).add_many(items).link[5] for s in range(runs)
    )
    for link, mass in masses.items():
        share = mass / sum(masses.values())
        assert abs(draws[link] / runs - share) < 4 * math.sqrt(share * (1 - share) / runs)


@pytest.mark.parametrize("window", [None, 20])
def test_a_draw_depends_only_on_the_seed_and_reports_its_clusters_probability(window):
    rng = np.random.default_rng(1)
    items, model = streams.records(rng, 300), streams.model_of(rng, [TEXT], gamma=1, bias=-4)
    settings = {"sample": True, "window": window}
    one, many = (streams.in_blocks(model, items, n, seed=7, **settings) for n in (1, 300))
    assert list(one) == list(many)
    assert one.link != streams.in_blocks(model, items, 300, seed=8, **settings).link
    naive = Naive(model, items, window)
    for i in range(0, 300, 7):
        masses = {j: math.exp(s) for j, s in naive.scores(i).items()}
        taken = sum(m for j, m in masses.items() if one.cluster[j] == one.cluster[i]) + one.new[i]
        assert one.probability[i] == pytest.approx(taken / (1 + sum(masses.values())))


def test_the_latest_of_tied_links_wins_and_the_dummy_beats_a_tie():
    rows = np.array([[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, -1]])
    for rule in ("best", "mass"):
        feed = Clusterer(Model.threshold(0.5).replace(rule=rule))
        assert feed.add_many(rows).link == [None, 0, 1, None]
