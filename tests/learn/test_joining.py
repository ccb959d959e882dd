"""What the join scorer is trained towards."""

from collections import Counter

import numpy as np
import pytest

from l3m_fast import Clusterer, metrics, train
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


def test_a_merges_gain_is_the_change_in_b3_once_later_items_have_followed():
    rng, items = np.random.default_rng(0), stories(300)
    model = streams.merging(rng, streams.model_of(rng, TEXT, bias=-0.5))
    model = model.replace(signals=[{"kind": "text", "weights": [6.0]}, {"kind": "gap"}])
    corpus, answers = Corpus(model, examples_of(model, items), 1), Clusterer(model).add_many(items)
    assert metrics.ari(corpus.history.cluster_again(model, log=True), answers.story) == 1
    labels, expected = corpus.labels.tolist(), []
    pairs = corpus.history.core.block.comparisons.view()[["arrival", "small", "large"]].tolist()
    for i, *pair in pairs:
        totals, seen, parts = Counter(labels), Counter(labels[:i]), [Counter(), Counter()]
        for label, story in zip(labels, Clusterer(model).add_many(items[:i]).story, strict=False):
            if story in pair:
                parts[pair.index(story)][label] += totals[label] / seen[label]
        expected.append(summed_b3([parts[0] + parts[1]], totals) - summed_b3(parts, totals))
    assert answers.merged and min(expected) < 0 < max(expected)
    assert corpus.history.logged(corpus.labels)[1].gains == pytest.approx(expected)


def test_training_learns_to_merge_a_story_that_starts_in_pieces():
    def in_pieces(count, seed):
        """Each story starts as two halves with no word in common, and then has items with both."""
        rng, items = np.random.default_rng(seed), []
        for story in range(count):
            for turn, halves in enumerate(["a", "b", "a", "b", "ab", "ab", "ab"]):
                words = [f"{h}{story}x{w}" for h in halves for w in rng.choice(5, 4, replace=False)]
                noise = [f"c{word}" for word in rng.integers(80, size=2)]
                place = 7 * story + 9 * turn + rng.random()
                items.append({"text": " ".join(words + noise), "label": story, "place": place})
        return sorted(items, key=lambda item: item["place"])

    later = in_pieces(40, 1)
    answers = Clusterer(train(in_pieces(60, 0), like=[{"kind": "text"}])).add_many(later)
    labels = [item["label"] for item in later]
    assert (
        metrics.b3(labels, answers.story).f1 > 0.95 > 0.85 > metrics.b3(labels, answers.cluster).f1
    )


def test_averaging_a_model_with_itself_changes_no_cluster():
    model, items = random_join(1), stories(200)
    twice = joining.averaged(joining.shifted(model, 0.5), joining.shifted(model, -0.5))
    assert len(twice.join.first) == 2 * len(model.join.first)
    first, second = (Clusterer(m).add_many(items).cluster for m in (model, twice))
    assert first.tolist() == second.tolist()
