import math

import numpy as np
import pytest

from bench.reordered import ReorderedCorpus
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.given import decode
from l3m_fast.learn.network import loss_gradients
from tests.learn.labelled import examples_of, item_loss
from tests.naive import Naive
from tests.streams import model_of, records

AUTHOR = {"kind": "same", "field": "author"}
FIELDS = [
    {"kind": "gap"},
    {"kind": "gap", "field": "time", "when": [AUTHOR]},
    {"kind": "length", "of": "j", "knots": 3},
    {"kind": "since", "field": "author", "knots": 3},
    {"kind": "table", "field": "kind", "values": ["a", "b"], "unless": [AUTHOR]},
    {"kind": "latest", "field": "author"},
    {"kind": "names"},
    {"kind": "overlap"},
    AUTHOR,
]
SIGNALS = {
    "fields": [{"kind": "text"}, *FIELDS],
    "text": [{"kind": "text"}, {"kind": "text", "terms": "chars"}, {"kind": "gap"}],
    "vectors": [{"kind": "vector", "background": True}, {"kind": "gap"}],
}
METHODS = [("l3m", 0), ("l3m", 0.2), ("l3m", 1), ("sum-link", 0), ("bin-left-link", 0)]


def case(signals, window, count=50):
    rng = np.random.default_rng(1)
    items = [
        item | {"label": None if rng.random() < 0.2 else item["label"]}
        for item in records(rng, count)
    ]
    return model_of(rng, SIGNALS[signals], window=window, bias=-0.3), items


def loss_and_gradient(corpus, model, method, gamma, nudge=0):
    """Summed over the items, with steps of size 0."""
    fit = corpus.fit(model, method, gamma, 0)
    fit.state.rates.view()[:] = 0
    fit.weights += nudge
    gradient = np.zeros(len(fit.weights))
    for at in range(len(corpus)):
        steps = fit.state.steps
        fit.step_through(np.array([at]), np.array([at + 1]))
        gradient += fit.state.gradient.view() if fit.state.steps > steps else 0
    return fit.state.loss, gradient


def check_gradient(corpus, model, method, gamma):
    gradient = loss_and_gradient(corpus, model, method, gamma)[1]
    assert np.count_nonzero(gradient) > 3
    for direction in np.random.default_rng(2).normal(size=(3, len(gradient))):
        direction[-1] = 0  # the padding
        up, down = (
            loss_and_gradient(corpus, model, method, gamma, step * direction)[0]
            for step in (1e-6, -1e-6)
        )
        assert (up - down) / 2e-6 == pytest.approx(gradient @ direction, rel=1e-4, abs=1e-3)


@pytest.mark.parametrize("window", [None, 7, "2h"])
@pytest.mark.parametrize("signals", SIGNALS)
def test_losses_match_their_definitions_and_gradients_match_finite_differences(signals, window):
    model, items = case(signals, window)
    corpus = Corpus(model, examples_of(model, items), 1)
    naive, labels = Naive(model, items, window), [item["label"] for item in items]
    rows = {i: naive.scores(i) for i, label in enumerate(labels) if label is not None}
    for method, gamma in METHODS:
        expected = sum(item_loss(method, gamma, row, labels, i) for i, row in rows.items())
        assert loss_and_gradient(corpus, model, method, gamma)[0] == pytest.approx(expected)
        check_gradient(corpus, model, method, gamma)


@pytest.mark.parametrize("signals", ["text", "vectors"])
def test_gradients_hold_over_rows_longer_than_a_chunk(signals):
    model, items = case(signals, None, 400)
    check_gradient(Corpus(model, examples_of(model, items), 2), model, "l3m", 1)


def test_losses_are_averaged_within_each_stream_first():
    model, items = case("text", None, 80)
    parts = items[:20], items[20:]
    counts = [sum(item["label"] is not None for item in part) for part in parts]
    means = [
        loss_and_gradient(Corpus(model, examples_of(model, part), 1), model, "l3m", 0.5)[0] / count
        for part, count in zip(parts, counts, strict=True)
    ]
    keyed = [item | {"stream": int(at < 20)} for at, item in enumerate(items)]
    both = Corpus(model, examples_of(model, keyed, "stream"), 1)
    loss = loss_and_gradient(both, model, "l3m", 0.5)[0]
    assert loss / sum(counts) == pytest.approx(np.mean(means))


@pytest.mark.parametrize("window", [None, 9])
@pytest.mark.parametrize("signals", ["fields", "vectors"])
def test_in_randomised_order_every_pair_keeps_its_original_score(signals, window):
    model, items = case(signals, window)
    corpus = ReorderedCorpus(model, examples_of(model, items), np.random.default_rng(3))
    order, naive = corpus.orders[0].tolist(), Naive(model, items, window)
    assert order != sorted(order)
    labels, rows = [items[i]["label"] for i in order], [naive.scores(i) for i in range(len(items))]
    scores = np.array([[rows[max(i, j)].get(min(i, j), -math.inf) for j in order] for i in order])
    for method, gamma in METHODS:
        expected = sum(
            item_loss(method, gamma, dict(enumerate(scores[i, :i])), labels, i)
            for i in range(len(order))
        )
        assert loss_and_gradient(corpus, model, method, gamma)[0] == pytest.approx(expected)
        check_gradient(corpus, model, method, gamma)
    found = corpus.cluster(model.replace(rule="mass", gamma=0.5))
    assert found.tolist() == decode(scores, 0.5).cluster.tolist()


@pytest.mark.parametrize(("method", "gamma"), METHODS)
def test_unshuffled_streams_train_as_ordinary_ones(method, gamma):
    model, items = case("fields", 9, 90)
    keyed = [item | {"stream": at % 3} for at, item in enumerate(items)]
    examples, weights = examples_of(model, keyed, "stream"), []
    for corpus in (Corpus(model, examples, 1), ReorderedCorpus(model, examples, None)):
        fit = corpus.fit(model, method, gamma, 1e-4)
        fit.run(len(corpus))
        weights.append(fit.weights)
    assert weights[0] == pytest.approx(weights[1])


def test_the_join_networks_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    present = rng.random((30, 4)) < 0.7
    regrets = (rng.random((30, 5)) < 0.7) * rng.random((30, 1))  # equal, so weights are constant
    regrets[:, -1] *= (present & (regrets[:, :-1] == 0)).any(axis=1)
    inputs = np.column_stack([rng.normal(size=(present.sum(), 5)), np.ones(present.sum())])
    layers = [rng.normal(size=shape) * 0.5 for shape in ((6, 7), (7,), (1,))]
    data = inputs, present, regrets, rng.random(30)
    for layer, gradient in zip(layers, loss_gradients(layers, *data)[1], strict=True):
        for cell in np.ndindex(layer.shape):
            losses = []
            for step in (1e-6, -2e-6, 1e-6):
                layer[cell] += step
                losses.append(loss_gradients(layers, *data)[0])
            assert (losses[0] - losses[1]) / 2e-6 == pytest.approx(gradient[cell], abs=1e-6)
