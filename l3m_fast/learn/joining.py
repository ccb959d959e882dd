"""Train the join and merge scorers on the model's own clusterings, to meet its mistakes."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.history.labelled import Logged
from l3m_fast.history.planning import feature_count, merge_input_names, most_added
from l3m_fast.learn import network
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.links import rounded
from l3m_fast.learn.network import AnyNetwork, Choices
from l3m_fast.model import Model, kinds
from l3m_fast.model.model import JoinScorer, MergeScorer

Weights = NDArray[np.floating] | None
"""How much each arrival's decisions count; None for all alike."""

ROUNDS = 3
CAUTION = -0.15
"""Added to a trained scorer's scores: a wrong join also misleads the decisions after it."""
_BOLD = 1.5
"""Added to the scores in every other late round, so that it meets over-joined clusters."""
_DAMPING = 0.8
"""Regrets are raised to this power, so that a few large stories do not outweigh the rest."""
_MISSED_JOIN, _MISSED_MERGE = 0.35, 0.65
"""With merges, a gain past that of one item is raised to these powers. A piece of a story that
grows large gets more chances to be merged with the rest, while a wrong join is for good."""
_MERGE_CHANCES = 0.5
"""The share of its regret that a missed merge counts for, since a pair may be compared again."""
_RIVAL = -4.0
_DECAY, _DECAY_RECENT = 10.0, 100.0
"""Weight decay times the labelled items. Recent members add many inputs, and need more."""
_MERGE_UNITS, _MERGE_DECAY = 64, 4.0
"""The merge scorer has few large cases to learn from, so its decay is this many times stronger."""
_ANCHORED = 10.0
"""How much harder an adapted network is drawn to its start than a fresh one is to zero."""
_LEAST_COSINE = 0.07
"""Where only content and gaps are read, links with less in common are never listed."""


class Decisions(NamedTuple):
    joins: Choices
    merges: Choices


def floor_at(links: Model, cosine: float) -> float | None:
    """The best score of a link whose first cosine is `cosine` and whose others are 0, if any."""
    leads = [s for kind in (kinds.Vector, kinds.Text) for s in links.signals if isinstance(s, kind)]
    lead = next((s for s in leads if s.link and s.weights[0] > 0), None)
    others = sum(most_added(s) for s in links.signals if s not in leads)
    return links.bias + others + cosine * lead.weights[0] if lead and others < np.inf else None


def untrained(links: Model, corpus: Corpus, like: JoinScorer | None, merges: bool = False) -> Model:
    """The join rule over a link scorer, with a network that follows the best link.

    With `merges` it has context, and a merge scorer that refuses every pair.
    """
    floor, (shortlist, candidates, recent) = None, (32, 8, 8)
    if corpus.history.content_only:
        floor, candidates, recent = floor_at(links, _LEAST_COSINE), 6, 0
    if like is not None:
        shortlist, candidates = max(shortlist, like.shortlist), max(candidates, like.candidates)
        recent = like.recent
    join = JoinScorer(
        shortlist=shortlist,
        floor=floor,
        candidates=candidates,
        recent=recent,
        context=merges,
        common=like.common if like and merges else (),
        **network.first_input(feature_count(links.signals, recent, merges), 1.0, -1e-3),
    )
    refusal = network.first_input(len(merge_input_names(links.signals)), 0.0, -10.0)
    merge = MergeScorer(rival=_RIVAL, **refusal) if merges else None
    return structs.replace(links, rule="join", join=join, merge=merge)


def widened(model: Model, like: Model) -> Model:
    """The model with the shortlist of another, since a preset's may be cut short for speed."""
    assert model.join is not None
    assert like.join is not None
    sizes = {name: getattr(like.join, name) for name in ("shortlist", "candidates", "share")}
    return structs.replace(model, join=structs.replace(model.join, **sizes))


def _choices(logged: Logged, groups: NDArray[np.int64], weights: Weights, by_b3: bool) -> Choices:
    """Make each group of logged rows one decision, leaving out rows that labels cannot judge."""
    known = ~np.isnan(logged.gains)
    arrivals, features, gains = logged.arrivals[known], logged.inputs[known], logged.gains[known]
    _, first, row = np.unique(groups[known], return_index=True, return_inverse=True)
    cells = row, np.arange(len(row)) - first[row]
    shape = len(first), cells[1].max(initial=0) + 1
    candidates, gained = np.full(shape, -1), np.zeros((shape[0], shape[1] + 1))
    candidates[cells], gained[cells] = np.arange(len(row)), gains
    regrets = (gained.max(axis=1, keepdims=True) - gained).round(6)
    # Other measures weigh a small cluster like a large one, and do best if all mistakes are equal.
    regrets = (regrets / 2) ** _DAMPING if by_b3 else regrets > 0
    shares = np.ones(len(first)) if weights is None else weights[arrivals[first]]
    shares = shares / max(shares.sum(), 1e-9) * len(shares)
    return Choices(features, candidates, regrets.astype(np.float32), shares.astype(np.float32))


def decisions(corpus: Corpus, model: Model, weights: Weights = None) -> Decisions:
    """Cluster the corpus, and log the decisions of both scorers."""
    corpus.history.cluster_again(model, log=True)
    options, pairs = corpus.history.logged(corpus.labels)
    by_b3 = model.measures == ("b3",)
    for gains, power in ((options.gains, _MISSED_JOIN), (pairs.gains, _MISSED_MERGE)):
        large = gains > (2 if model.merge else np.inf)
        gains[large] = 2 * (gains[large] / 2) ** power
    merges = _choices(pairs, np.arange(len(pairs.gains)), weights, by_b3)
    merges.regrets[:, -1] *= _MERGE_CHANCES
    return Decisions(_choices(options, options.arrivals, weights, by_b3), merges)


def fit_join(
    model: Model,
    corpus: Corpus,
    rng: np.random.Generator,
    *,
    adapt: bool = False,
    rounds: int = ROUNDS,
    labelled: int | None = None,
    units: int = 64,
    weights: Weights = None,
    tick: Callable[[], object] = lambda: None,
) -> Model:
    """Alternate clustering and fitting. With `adapt`, stay close to the model's own networks.

    `labelled` is how many distinct items the corpus was made from: the fewer, the more decay.
    `units` are those of a new join scorer.
    """
    assert model.join is not None
    start, join, merge = model, model.join, model.merge
    strength = _DECAY_RECENT if join.recent else _DECAY
    decay = strength * (_ANCHORED if adapt else 1) / (labelled or len(corpus))

    def fitted(scorer: AnyNetwork, anchor: AnyNetwork | None, parts: list[Choices]) -> AnyNetwork:
        pooled, joins = Choices.pooled(parts), isinstance(scorer, JoinScorer)
        if not pooled.regrets.any():
            return scorer
        steps = max(len(parts[-1].weights) // 25, 300)
        return network.fit(
            scorer,
            pooled,
            rng,
            steps=min(steps, 4000) if turn + 1 < rounds else min(2 * steps, 32_000),
            warm=adapt or len(scorer.first) > 1,
            anchor=anchor if adapt else None,
            decay=decay if joins else decay * _MERGE_DECAY,
            units=units if joins else _MERGE_UNITS,
        )

    logged: list[Decisions] = []
    for turn in range(rounds):
        # The untrained network's clusterings are unlike any later ones, so they are soon dropped.
        logged = logged[-2:] if adapt or turn > 1 else []
        bold = (turn > 1 or (adapt and merge is not None)) and (rounds - turn) % 2 == 0
        logged.append(decisions(corpus, shifted(model, _BOLD * bold), weights))
        join = fitted(join, start.join, [some.joins for some in logged])
        if merge and (adapt or turn):
            merge = fitted(merge, start.merge, [some.merges for some in logged])
        model = structs.replace(model, join=join, merge=merge)
        tick()
    return model


def shifted(model: Model, shift: float, merges: float = 0.0) -> Model:
    """Raise every cluster's score, or under the other rules every link's; and every merge's."""
    if model.rule != "join" or model.join is None:
        return structs.replace(model, bias=model.bias + shift)
    merge = model.merge and network.raised(model.merge, merges)
    return structs.replace(model, join=network.raised(model.join, shift), merge=merge)


def levelled(model: Model) -> Model:
    """Much the same model with a granularity of 0, which is what training scores against."""
    lowered = shifted(model, -model.granularity, -model.granularity)
    return structs.replace(lowered, granularity=0.0)


def averaged(model: Model, other: Model) -> Model:
    """The model with the mean of both models' scores, which varies less than either."""
    assert model.join is not None
    assert other.join is not None
    merge = model.merge and other.merge and network.mean_of([model.merge, other.merge])
    return structs.replace(model, join=network.mean_of([model.join, other.join]), merge=merge)


def outcomes(
    corpus: Corpus, model: Model
) -> tuple[NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_]]:
    """For each decision that the labels can judge: its probability, if it is new, and if correct.

    A link is correct if it shares the item's label, and a new cluster if no live item does.
    """
    corpus.cluster(model)
    history, labels = corpus.history, corpus.labels
    arrivals, entered = history.arrivals, np.flatnonzero(history.entered())
    new = arrivals["new"].copy()
    starts = np.searchsorted(corpus.streams[entered], corpus.streams)
    linked = labels[entered[np.minimum(starts + np.maximum(arrivals["link"], 0), len(entered) - 1)]]
    judged = (labels >= 0) & history.scored() & (new | (linked >= 0))
    return (
        arrivals["probability"][judged],
        new[judged],
        np.where(new, history.first_of_label(), linked == labels)[judged],
    )


def calibrated(model: Model, corpus: Corpus) -> Model:
    """Fit the reported probability to how often such decisions were correct, by Platt scaling."""
    assert model.join is not None
    raw = structs.replace(model.join, calibration=(1.0, 0.0, 1.0, 0.0))
    probability, new, correct = outcomes(corpus, structs.replace(model, join=raw))
    odds = np.log(probability / np.maximum(1 - probability, 1e-4))
    fitted: list[float] = []
    for part in (~new, new):
        inputs, prior = np.column_stack([odds[part], np.ones(part.sum())]), np.array([1.0, 0.0])
        line = np.zeros(2)
        for _ in range(30):  # Newton's method, drawn a little towards no change
            guess = 1 / (1 + np.exp(-inputs @ line))
            curvature = (inputs.T * guess * (1 - guess)) @ inputs + np.eye(2)
            line -= np.linalg.solve(curvature, inputs.T @ (guess - correct[part]) + line - prior)
        fitted += rounded(line)
    return structs.replace(model, join=structs.replace(model.join, calibration=tuple(fitted)))
