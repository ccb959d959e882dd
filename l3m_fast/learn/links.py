"""Fit the link scorer: L3M, and the paper's two baselines."""

import weakref
from typing import Literal

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.engine.train import losses
from l3m_fast.engine.train.descent import Descent, descend, empty_descent
from l3m_fast.history.history import History
from l3m_fast.history.planning import link_weights
from l3m_fast.learn.examples import NO_LABELS, NO_WRONG, NONE_NEAR
from l3m_fast.model import Model, kinds

Method = Literal["l3m", "sum-link", "bin-left-link"]
METHODS: dict[str, tuple[int, Literal["mass", "sum", "best"]]] = {
    "l3m": (losses.L3M, "mass"),
    "sum-link": (losses.SUM_LINK, "sum"),
    "bin-left-link": (losses.BIN_LEFT_LINK, "best"),
}

_RATE = 0.2
_COSINE_RATE = 1.5
"""Cosines are small numbers, so their weights have further to go."""
_RUN = 16
"""Adjacent items that stay together when a pass is shuffled, and share one read of the vectors."""


class LinkFit:
    """A descent from a model's weights, over the blocks that a labelled history takes in."""

    def __init__(
        self, history: History, start: Model, method: str, gamma: float, penalty: float
    ) -> None:
        code, rule = METHODS[method]
        self._history = history
        self._start = structs.replace(
            start, rule=rule, gamma=gamma * (method == "l3m"), granularity=0.0, join=None
        )
        self.weights = np.array([*link_weights(start), 0.0])
        self.state = state = Descent.create()
        empty_descent(state)
        weakref.finalize(self, empty_descent, state).atexit = False
        state.method, state.gamma, state.penalty = code, gamma, penalty
        cosines = (kinds.Text, kinds.Vector)
        rates = [
            _COSINE_RATE if isinstance(s, cosines) else _RATE
            for s in start.signals
            if s.link
            for _ in range(s.size)
        ]
        state.rates.assign([_RATE, *rates, 0.0])
        state.mean.assign(self.weights)
        state.squares.resize(len(self.weights))
        state.evidence.resize(len(self.weights))

    def share_by_stream(self, streams: NDArray[np.int64], labelled: NDArray[np.bool_]) -> None:
        """Average losses within each stream and then over streams, as the objective does."""
        counts = np.bincount(streams, labelled)
        self.state.shares.assign(counts[counts > 0].mean() / np.maximum(counts, 1))

    def run(self, count: int, rng: np.random.Generator | None = None, share: float = 1.0) -> None:
        """One pass over the block's `count` arrivals: in order, or a shuffled share of them."""
        starts = np.arange(0, count, _RUN)
        if rng is not None:
            starts = rng.permutation(starts)[: int(np.ceil(share * len(starts)))]
        self._run(starts, np.minimum(starts + _RUN, count))

    def run_as_read(self, rows: NDArray[np.int64]) -> None:
        """One pass in the order of the arrivals' input `rows`, however their streams interleave."""
        order = rows.argsort()
        cuts = np.flatnonzero((np.diff(order, prepend=-2) != 1) | (order % _RUN == 0))
        self._run(order[cuts], order[cuts] + np.diff(cuts, append=len(order)))

    def _run(self, starts: NDArray[np.int64], stops: NDArray[np.int64]) -> None:
        weights = self._history.core.plan.weights
        weights.assign(self.weights)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            self._descend(start, stop)
        self.weights = weights.view().copy()

    def _descend(self, start: int, stop: int) -> None:
        self._history.pipeline.open_rows(start, stop)
        descend(self._history.core, self.state, start, stop)

    def _fault(self) -> str | None:
        """Why the steps so far can have taught nothing, if so."""
        if not self.state.steps:
            return NO_LABELS
        if not self.state.correct:
            return NONE_NEAR
        return None if self.state.wrong else f"all items within a window share one label{NO_WRONG}"

    def model(self) -> Model:
        """With the averaged weights so far."""
        if fault := self._fault():
            raise ValueError(f"cannot train: {fault}")
        mean, evidence = self.state.mean.view(), self.state.evidence.view()
        signals, at = [], 1
        for signal in self._start.signals:
            if signal.link:
                weights = mean[at : at + signal.size]
                if isinstance(signal, kinds.Curve) and not signal.weights:
                    weights = _filled(weights, evidence[at : at + signal.size])
                at += signal.size
                signal = structs.replace(signal, weights=rounded(weights))
            signals.append(signal)
        return structs.replace(self._start, bias=rounded(mean[:1])[0], signals=tuple(signals))


def rounded(numbers: NDArray[np.floating]) -> tuple[float, ...]:
    """To five digits, which keeps model files small."""
    return tuple(float(f"{number:.5g}") for number in numbers.tolist())


def _filled(weights: NDArray[np.float64], evidence: NDArray[np.float64]) -> NDArray[np.float64]:
    """A curve that goes on level where no example fell, rather than back to its starting 0."""
    seen = evidence > 1e-3
    places = np.arange(len(weights))
    filled = weights.copy()
    if seen[1:].any():
        filled[1:] = np.interp(places[1:], places[1:][seen[1:]], weights[1:][seen[1:]])
    else:
        filled[1:] = weights[0]
    filled[0] = weights[evidence.argmax()] if not seen[0] else weights[0]
    return filled
