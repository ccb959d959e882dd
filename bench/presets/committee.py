"""Train a join scorer that is made of several small networks.

The labelled streams are few, so one network's score depends on its seed, and unlike cases (a
pronoun and a name) compete for its units. So each case gets the mean of some networks of its own.
Together they are still one network with one hidden layer.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from msgspec import structs
from threadpoolctl import threadpool_limits

from bench.data import Record
from bench.presets.signals import Signal
from l3m_fast import Model
from l3m_fast.history.planning import input_names
from l3m_fast.learn import joining, network
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.training import described, labelled_reader
from l3m_fast.model.model import JoinScorer
from l3m_fast.records import Fields, chunks

SHIFTS = (-0.7, 0.0, 0.7)
"""The members learn from clusterings that are too fine, about right and too coarse."""

Case = dict[int, bool]
"""The values that some of the network's inputs must have."""


def corpus_of(model: Model, items: list[Record]) -> Corpus:
    reader = labelled_reader(model, Fields(key="stream"), None, 1)
    return Corpus(model, Examples.read(chunks(items), reader), 1)


def only_in(case: Case, scorer: JoinScorer) -> list[tuple[float, ...]]:
    """The scorer's units and one that is always 1, all silent outside the case."""
    units = np.array([*scorer.first, [0] * len(scorer.low) + [1]])
    low, high = np.array([*scorer.low, 1]), np.array([*scorer.high, 1])
    most = np.ceil(np.maximum(units * low, units * high).sum(axis=1).clip(0))
    for at, value in case.items():
        units[:, at] += most if value else -most
        units[:, -1] -= most * value
    return list(map(tuple, units.round(5).tolist()))


@dataclass
class Committee:
    like: dict[str, Any]
    join: dict[str, Any]
    """Settings of the join scorer, where they are not training's own."""
    members: int
    """For each case."""
    units: int
    """Of each member. Each case takes one more, for its constant."""
    steps: int
    decay: float
    shift: float
    """Of the threshold, as cross-validation on the train split chose it."""
    context: bool = False
    """Whether the join scorer also sees how busy the stream and each cluster are."""
    flags: list[Signal] = field(default_factory=list)
    """Listed signals of the arriving item. Its case is the first of them that is 1, if any."""

    @threadpool_limits.wrap(1, "blas")
    def train(self, items: list[Record], held: list[Record], seed: int = 0) -> Model:
        """`held` only calibrates the probabilities."""
        rng, like = np.random.default_rng(seed), described(self.like)
        corpus = corpus_of(like, items)
        links = corpus.fit(like.untrained(), "l3m", 0.4, 1e-5)
        for _ in range(3):
            links.run(len(corpus), rng)
        model = joining.untrained(links.model(), corpus, None, merges=self.context)
        model = structs.replace(model, join=structs.replace(model.join, **self.join), merge=None)
        model = joining.fit_join(model, corpus, rng, rounds=2)
        model = structs.replace(model, join=self._convened(model, corpus, rng))
        return joining.calibrated(joining.shifted(model, self.shift), corpus_of(like, held))

    def _cases(self, model: Model, corpus: Corpus) -> list[Case]:
        places = corpus.history.wiring.places
        names = input_names(model.signals, places, model.join.recent, self.context)
        inputs = [names.index(f"{self.like['signals'].index(f) + 1}.value") for f in self.flags]
        return [
            {at: number == chosen for number, at in enumerate(inputs[: chosen + 1])}
            for chosen in range(len(inputs) + 1)
        ]

    def _convened(self, model: Model, corpus: Corpus, rng: np.random.Generator) -> JoinScorer:
        logged = [joining.decisions(corpus, joining.shifted(model, by)).joins for by in SHIFTS]
        choices, first, second = network.Choices.pooled(logged), [], []
        settings = {"steps": self.steps, "decay": self.decay / len(corpus), "units": self.units}
        for case in self._cases(model, corpus):
            flags = choices.features[np.ix_(choices.candidates[:, 0], list(case))]
            mine = (flags == list(case.values())).all(axis=1)
            # All features stay, so that every member clips its inputs alike.
            own = network.Choices(choices.features, *(part[mine] for part in choices[1:]))
            fit = partial(network.fit, model.join, own, rng, warm=False, anchor=None, **settings)
            mean = network.mean_of([fit() for _ in range(self.members)])
            first += only_in(case, mean)
            second += mean.second
        return structs.replace(mean, first=tuple(first), second=(*second, 0.0))
