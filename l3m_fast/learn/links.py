"""Fit the link scorer: L3M, and the paper's two baselines."""

from typing import Literal

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.history.labelled import LabelledHistory, LinkDescent
from l3m_fast.history.planning import link_weights
from l3m_fast.learn.examples import NO_LABELS, NO_WRONG, NONE_NEAR
from l3m_fast.model import Model, kinds

METHODS: dict[str, Literal["mass", "sum", "best"]] = {
    "l3m": "mass",
    "sum-link": "sum",
    "bin-left-link": "best",
}
"""Each method, and the rule that its models decide by."""

_RATE = 0.2
_COSINE_RATE = 1.5
"""Cosines are small numbers, so their weights have further to go."""
_RUN = 16
"""Adjacent items that stay together when a pass is shuffled, and share one read of the vectors."""


class LinkFit(LinkDescent):
    """A descent that starts from a model's link weights, and gives a model."""

    def __init__(
        self, history: LabelledHistory, start: Model, method: str, gamma: float, penalty: float
    ) -> None:
        self._start = structs.replace(
            start.untrained(),
            signals=start.signals,
            rule=METHODS[method],
            gamma=gamma * (method == "l3m"),
        )
        cosines = (kinds.Text, kinds.Vector)
        rates = [
            _COSINE_RATE if isinstance(s, cosines) else _RATE
            for s in start.signals
            if s.link
            for _ in range(s.size)
        ]
        super().__init__(history, method, gamma, penalty, link_weights(start), [_RATE, *rates])

    def run(self, count: int, rng: np.random.Generator | None = None, share: float = 1.0) -> None:
        """One pass over the block's `count` arrivals: in order, or a shuffled share of them."""
        starts = np.arange(0, count, _RUN)
        if rng is not None:
            starts = rng.permutation(starts)[: int(np.ceil(share * len(starts)))]
        self.step_through(starts, np.minimum(starts + _RUN, count))

    def run_as_read(self, rows: NDArray[np.int64]) -> None:
        """One pass in the order of the arrivals' input `rows`, however their streams interleave."""
        order = rows.argsort()
        cuts = np.flatnonzero((np.diff(order, prepend=-2) != 1) | (order % _RUN == 0))
        self.step_through(order[cuts], order[cuts] + np.diff(cuts, append=len(order)))

    def model(self) -> Model:
        """The model with each weight averaged over the steps so far."""
        steps, correct, wrong = self.counts()
        if not (correct and wrong):
            one_label = f"all items within a window share one label{NO_WRONG}"
            fault = one_label if correct else NONE_NEAR if steps else NO_LABELS
            raise ValueError(f"cannot train: {fault}")
        mean, evidence = self.averages()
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
    """A curve's weights, where each knot that no example reached takes its neighbours' level."""
    seen = evidence > 1e-3
    places = np.arange(len(weights))
    filled = weights.copy()
    if seen[1:].any():
        filled[1:] = np.interp(places[1:], places[1:][seen[1:]], weights[1:][seen[1:]])
    else:
        filled[1:] = weights[0]
    filled[0] = weights[evidence.argmax()] if not seen[0] else weights[0]
    return filled
