"""Train the join scorer on clusterings that the model itself made, to meet its own mistakes."""

from collections.abc import Callable

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.history.planning import feature_count, most_added
from l3m_fast.learn import network
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.links import rounded
from l3m_fast.learn.network import Choices
from l3m_fast.model import Model, kinds
from l3m_fast.model.model import JoinScorer

ROUNDS = 3
CAUTION = -0.15
"""Added to a trained scorer's scores: a wrong join also misleads the decisions after it."""
_BOLD = 1.5
"""Added to the scores in one round of a long training, so that it meets over-joined clusters."""
_DAMPING = 0.8
"""Regrets are raised to this power, so that a few large stories do not outweigh the rest."""
_DECAY, _DECAY_RECENT = 10.0, 100.0
"""Weight decay times the labelled items. Recent members add many inputs, and need more."""
_ANCHORED = 10.0
"""How much harder an adapted network is drawn to its start than a fresh one is to zero."""
_LEAST_COSINE = 0.07
"""Where only content and gaps are read, links with less in common are never listed."""


def floor_at(links: Model, cosine: float) -> float | None:
    """The best score of a link whose first cosine is `cosine` and whose others are 0, if any."""
    leads = [s for kind in (kinds.Vector, kinds.Text) for s in links.signals if isinstance(s, kind)]
    lead = next((s for s in leads if s.link and s.weights[0] > 0), None)
    others = sum(most_added(s) for s in links.signals if s not in leads)
    return links.bias + others + cosine * lead.weights[0] if lead and others < np.inf else None


def untrained(links: Model, corpus: Corpus, like: JoinScorer | None) -> Model:
    """The join rule over a link scorer, with a network that follows the best link."""
    floor, (shortlist, candidates, recent) = None, (32, 8, 8)
    if corpus.history.content_only:
        floor, candidates, recent = floor_at(links, _LEAST_COSINE), 6, 0
    if like is not None:
        shortlist, candidates = max(shortlist, like.shortlist), max(candidates, like.candidates)
        recent = like.recent
    inputs = feature_count(links.signals, recent)
    join = JoinScorer(
        shortlist=shortlist,
        floor=floor,
        candidates=candidates,
        recent=recent,
        low=(-1e3,) * inputs,
        high=(1e3,) * inputs,
        first=((1.0, *[0.0] * inputs),),
        second=(1.0, -1e-3),
    )
    return structs.replace(links, rule="join", join=join)


def widened(model: Model, like: Model) -> Model:
    """The model with the shortlist of another, since a preset's may be cut short for speed."""
    assert model.join is not None
    assert like.join is not None
    sizes = {name: getattr(like.join, name) for name in ("shortlist", "candidates", "share")}
    return structs.replace(model, join=structs.replace(model.join, **sizes))


def choices(corpus: Corpus, model: Model, weights: NDArray[np.floating] | None = None) -> Choices:
    """Cluster the corpus, and log its decisions.

    Unlabelled items, and candidates with no labelled member, are left out.
    """
    most = model.join.candidates if model.join else 0
    corpus.history.cluster_again(model, log=True)
    logged = corpus.history.logged(corpus.labels)
    arrivals, features, gains = (part[~np.isnan(logged.gains)] for part in logged)
    deciders, first, row = np.unique(arrivals, return_index=True, return_inverse=True)
    cells = row, np.arange(len(row)) - first[row]
    candidates, gained = np.full((len(deciders), most), -1), np.zeros((len(deciders), most + 1))
    candidates[cells], gained[cells] = np.arange(len(row)), gains
    regrets = (gained.max(axis=1, keepdims=True) - gained).round(6)
    # Other measures weigh a small cluster like a large one, and do best if all mistakes are equal.
    regrets = (regrets / 2) ** _DAMPING if model.measures == ("b3",) else regrets > 0
    shares = np.ones(len(deciders)) if weights is None else weights[deciders]
    return Choices(
        features,
        candidates,
        regrets.astype(np.float32),
        (shares / max(shares.sum(), 1e-9) * len(shares)).astype(np.float32),
    )


def fit_join(
    model: Model,
    corpus: Corpus,
    rng: np.random.Generator,
    *,
    adapt: bool = False,
    rounds: int = ROUNDS,
    labelled: int | None = None,
    units: int = 64,
    weights: NDArray[np.floating] | None = None,
    tick: Callable[[], object] = lambda: None,
) -> Model:
    """Alternate clustering and fitting. With `adapt`, stay close to the model's own network.

    `labelled` is how many distinct items the corpus was made from: the fewer, the more decay.
    """
    assert model.join is not None
    join = model.join
    anchor = join if adapt else None
    strength = _DECAY_RECENT if join.recent else _DECAY
    decay = strength * (_ANCHORED if adapt else 1) / (labelled or len(corpus))
    logged: list[Choices] = []
    for turn in range(rounds):
        # The untrained network's clusterings are unlike any later ones, so they are soon dropped.
        logged = logged[-2:] if adapt or turn > 1 else []
        bold = _BOLD if turn > 1 and turn + 2 == rounds else 0.0
        logged.append(choices(corpus, shifted(model, bold), weights))
        pooled = sum(logged[1:], logged[0])
        if len(pooled.candidates):
            steps = int(np.clip(len(logged[-1].candidates) // 25, 300, 8000)) * (
                1 + (turn + 1 == rounds)
            )
            join = network.fit(
                join,
                pooled,
                rng,
                steps=steps,
                warm=adapt or turn > 0,
                anchor=anchor,
                decay=decay,
                units=units,
            )
        model = structs.replace(model, join=join)
        tick()
    return model


def shifted(model: Model, shift: float) -> Model:
    """With every cluster's score raised, or under the other rules every link's."""
    if model.rule != "join" or model.join is None:
        return structs.replace(model, bias=model.bias + shift)
    second = (*model.join.second[:-1], round(model.join.second[-1] + shift, 5))
    return structs.replace(model, join=structs.replace(model.join, second=second))


def averaged(model: Model, other: Model) -> Model:
    """The model with the mean of both networks' scores, which varies less than either."""
    assert model.join is not None
    assert other.join is not None
    return structs.replace(model, join=network.mean_of([model.join, other.join]))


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
