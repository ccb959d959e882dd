"""Choose a method's settings by the score on held-out streams."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.model import Model

PENALTIES = (1e-5, 1e-6, 1e-4, 1e-3)
"""The first is used while gamma is chosen."""

_JOIN_GAMMA = 0.4
_JOIN_PAIRS = 5e7
"""A link scorer that only shortlists has learned enough after about this many pairs a pass."""
_JOIN_ITEMS = 32_000
"""Fewer items than this are thinned into several streams, for the network to see more cases."""
_ENOUGH, _ENOUGH_RECENT = 150, 5000
"""Labelled items from which a fresh network is about as good; more if it has many inputs."""
_TRUSTED = 60
"""Held-out clusters that count as much as training does."""


class Scored(NamedTuple):
    score: float
    model: Model
    settings: dict[str, float]


def best_shift(model: Model, dev: Corpus, step: float) -> tuple[float, float]:
    """The score, and the shift of the threshold that gives it.

    Scores are smoothed over neighbouring shifts, since a lone peak on held-out data is luck.
    """
    shifts = step * np.arange(-6, 7)
    scores = np.array([dev.score(joining.shifted(model, shift)) for shift in shifts.tolist()])
    smooth = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid") / 9
    best = int((smooth - 2e-4 * abs(shifts / step)).argmax())
    return float(scores[best]), float(shifts[best])


def _head_start(model: Model, labelled: int) -> float:
    """What adapting is expected to gain over training afresh, before held-out items are heard.

    They are a noisy guide, and flatter a start that was trained on them.
    """
    enough = _ENOUGH_RECENT if model.join and model.join.recent else _ENOUGH
    return float(np.clip(0.02 * np.log2(enough / labelled), -0.05, 0.05))


def _trust(held: Examples) -> float:
    """How far to follow held-out items on the join scorer's threshold, which training nearly sets.

    A few large clusters sway a score as one item each, so they are counted by their shares.
    """
    sizes = np.bincount(held.labels[held.labels >= 0])
    clusters = float(sizes.sum() ** 2 / (sizes @ sizes))
    return clusters / (clusters + _TRUSTED)


@dataclass
class Tuner:
    """Trains on `head` and scores on `dev`. If `head` is part of `whole`, ends on all of it."""

    like: Model
    whole: Examples
    head: Examples
    dev: Corpus
    seed: int
    threads: int
    progress: Callable[[float], object]
    """Takes the share of the work just done."""

    def join(self, held: Examples, gamma: float | None, passes: int | None) -> Scored:
        """Train afresh and, if there is a trained join scorer to start from, also adapt that.

        `held` is what `dev` was made from.
        """
        rng, like = np.random.default_rng(self.seed), self.like
        adaptable = like.join is not None and gamma is None
        share = 1 / (2 + (1 + adaptable + (self.head is not self.whole)) * joining.ROUNDS)
        labelled = int((self.head.labels >= 0).sum())

        tick = partial(self.progress, share)
        fitted = partial(joining.fit_join, rng=rng, labelled=labelled, tick=tick)

        def adapted(corpus: Corpus) -> Model:
            return fitted(joining.widened(like, fresh), corpus, adapt=True)

        def judged(model: Model, adapted: bool) -> Scored:
            model = joining.shifted(model, joining.CAUTION)
            score = judge.score(model) + adapted * _head_start(model, labelled)
            return Scored(score, model, {"adapted": adapted})

        corpus, judge = self._varied(self.head, rng), self.dev
        if judge.core.plan.content_only:
            judge = self._varied(held.from_first_label(), rng)
        fresh = joining.untrained(self._links(corpus, gamma, passes, rng), corpus, like.join)
        self.progress(share)
        found = [judged(fitted(fresh, corpus), False)]
        if adaptable:
            found.append(judged(adapted(corpus), True))
        _, model, settings = max(found, key=lambda scored: scored.score)
        settings["shift"] = _trust(held) * best_shift(model, judge, 0.25)[1]
        self.progress(share)
        model = joining.shifted(model, settings["shift"])
        score = self.dev.score(model)
        if self.head is self.whole:
            return Scored(score, joining.calibrated(model, self.dev), settings)
        corpus = self._varied(self.whole, rng)
        again = adapted(corpus) if settings["adapted"] else fitted(fresh, corpus)
        again = joining.shifted(again, joining.CAUTION + settings["shift"])
        # Averaging adapted networks would double a model's size each time it is retrained.
        model = again if settings["adapted"] else joining.averaged(model, again)
        return Scored(score, joining.calibrated(model, corpus), settings)

    def _links(
        self, corpus: Corpus, gamma: float | None, passes: int | None, rng: np.random.Generator
    ) -> Model:
        gamma = _JOIN_GAMMA if gamma is None else gamma
        fit = corpus.fit(self.like.untrained(), "l3m", gamma, PENALTIES[0])
        reach = np.minimum(corpus.arrivals()["item"], corpus.core.plan.window)
        share = min(1.0, _JOIN_PAIRS / max(reach[corpus.labels >= 0].sum(), 1))
        for _ in range(passes or 3):
            fit.run(len(corpus), rng, share)
        return fit.model()

    def _varied(self, examples: Examples, rng: np.random.Generator) -> Corpus:
        """One order of one stream is a small sample: a single early join can sway its score."""
        copies = min(_JOIN_ITEMS // len(examples), 30) if self.dev.core.plan.content_only else 1
        return Corpus(self.like, examples.thinned(max(copies, 1), rng), self.threads)
