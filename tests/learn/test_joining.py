"""What the join scorer is trained towards."""

from collections import Counter

import numpy as np
import pytest

from l3m_fast import Clusterer
from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from tests import streams
from tests.learn.labelled import TEXT, examples_of, stories


def summed_b3(parts, totals):
    """Precision plus recall, summed over items, of clusters given as {label: amount}."""
    return sum(
        x * x / part.total() + x * x / totals[label] for part in parts for label, x in part.items()
    )


def naive_gain(labels, clusters, i, cluster, pull=3):
    totals, seen, mine = Counter(labels), Counter(labels[:i]), labels[i]
    each = (totals[mine] - seen[mine] - 1) / (seen[mine] + pull)
    part = Counter()
    for label, other in zip(labels[:i], clusters, strict=False):
        if other == cluster and label >= 0:
            part[label] += 1 + each if label == mine else totals[label] / seen[label]
    if mine < 0 or not part:
        return np.nan
    moved = Counter({mine: 1 + pull * each})
    return summed_b3([part + moved], totals) - summed_b3([part, moved], totals)


def random_join(seed):
    rng = np.random.default_rng(seed)
    return streams.joining(rng, streams.model_of(np.random.default_rng(0), TEXT, bias=-0.5))


def test_gains_are_the_change_in_b3_once_later_items_have_followed():
    items = [
        item | {"label": None} if at % 7 == 3 else item for at, item in enumerate(stories(200))
    ]
    model = random_join(0)
    corpus = Corpus(model, examples_of(model, items), 1)
    clusters = corpus.history.cluster_again(model, log=True)
    options, labels = corpus.history.core.block.options.view(), corpus.labels.tolist()
    expected = [naive_gain(labels, clusters, *option) for option in options[["arrival", "cluster"]]]
    assert min(expected) < -1 and max(expected) > 1
    assert corpus.history.logged(corpus.labels)[0].gains == pytest.approx(expected, nan_ok=True)


def test_averaging_a_model_with_itself_changes_no_cluster():
    model, items = random_join(1), stories(200)
    twice = joining.averaged(joining.shifted(model, 0.5), joining.shifted(model, -0.5))
    assert len(twice.join.first) == 2 * len(model.join.first)
    first, second = (Clusterer(m).add_many(items).cluster for m in (model, twice))
    assert first.tolist() == second.tolist()
