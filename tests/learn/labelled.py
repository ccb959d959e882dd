"""Seeded labelled streams, and the paper's losses written out slowly."""

import math

import numpy as np
from scipy.special import logsumexp

from l3m_fast import Clusterer, metrics
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.training import labelled_reader
from l3m_fast.records import Fields, chunks

LINK_METHODS = ["l3m", "sum-link", "bin-left-link"]
TEXT = [{"kind": "text"}, {"kind": "gap"}]


def stories(count, seed=0):
    """Texts in stories of about six, which share some rare words and stay near one another."""
    rng = np.random.default_rng(seed)
    items = []
    for label in ((np.arange(count) + rng.integers(60, size=count)) // 6).tolist():
        own = [f"s{seed}x{label}w{word}" for word in rng.choice(6, 4, replace=False)]
        common = [f"c{word}" for word in rng.integers(60, size=4)]
        items.append({"text": " ".join(own + common), "label": label})
    return items


def b3(model, items):
    clusters = Clusterer(model).add_many(items).story
    return metrics.b3([item["label"] for item in items], clusters).f1


def examples_of(model, items, key=None):
    return Examples.read(chunks(items), labelled_reader(model, Fields(key=key), None, 1))


def item_loss(method, gamma, scores, labels, i):
    """`scores` has item i's links by earlier item, oldest first."""
    scores = {j: s for j, s in scores.items() if labels[j] is not None and s > -math.inf}
    mates = [j for j in scores if labels[j] == labels[i]]
    if method == "bin-left-link":
        if not mates:
            return 0
        between = [s for j, s in scores.items() if j > mates[-1]]
        return max(0, 1 - scores[mates[-1]]) + sum(max(0, 1 + s) for s in between)
    if method == "sum-link":
        totals = {None: 0}
        for j, score in scores.items():
            totals[labels[j]] = totals.get(labels[j], 0) + score
        correct = labels[i] if mates else None
        return max(total + (label != correct) for label, total in totals.items()) - totals[correct]

    def soft_max(values):
        return gamma * logsumexp(np.array(values) / gamma) if gamma else max(values)

    raised = [s + (j not in mates) for j, s in scores.items()]
    return soft_max([*raised, bool(mates)]) - soft_max([scores[j] for j in mates] or [0])
