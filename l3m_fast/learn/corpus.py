"""Labelled streams, encoded once and then clustered under many models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast import metrics
from l3m_fast.engine.state.block import COPY, UNDATED
from l3m_fast.engine.train.descent import forget_decisions
from l3m_fast.history.history import History
from l3m_fast.history.planning import link_weights
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.links import LinkFit
from l3m_fast.model import Model
from l3m_fast.model.window import Window


def dated_states(history: History) -> NDArray[np.int64]:
    """What became of each arrival of the block. One that a window cannot place is an error."""
    states: NDArray[np.int64] = history.core.block.arrivals.view()["state"]
    if (states == UNDATED).any():
        raise ValueError("a duration window needs times, and a stream starts without one")
    return states


class Corpus:
    """All examples as one block of a history. Its arrays are by arrival, stream after stream."""

    def __init__(self, model: Model, examples: Examples, threads: int) -> None:
        self.history = History(model, Window.parse(model.window), threads, labelled=True)
        self.core, self.pipeline = self.history.core, self.history.pipeline
        self.rows = self.history.take(examples.batch)
        states = dated_states(self.history)
        self.streams = examples.streams[self.rows]
        self.labels = np.where(states <= COPY, examples.labels[self.rows], -1)
        self._scanned: object = None

    def __len__(self) -> int:
        return len(self.rows)

    def arrivals(self) -> NDArray[Any]:
        return self.core.block.arrivals.view()

    def fit(self, start: Model, method: str, gamma: float, penalty: float) -> LinkFit:
        """A descent over these streams, which has taken no step yet."""
        fit = LinkFit(self.history, start, method, gamma, penalty)
        fit.share_by_stream(self.streams, self.labels >= 0)
        return fit

    def cluster(self, model: Model) -> NDArray[np.int64]:
        """Each arrival's cluster, numbered across streams. The signals must be the same."""
        self.history.set_model(model)
        join = model.join if model.rule == "join" else None
        shortlists = join and (link_weights(model), join.shortlist, join.floor)
        scanned = shortlists is not None and shortlists == self._scanned
        forget_decisions(self.core, not scanned)
        if scanned:
            self.pipeline.decide(0, len(self))
        else:
            self.pipeline.finish(len(self))
        self._scanned = shortlists
        return self.across_streams(np.arange(len(self)), self.arrivals()["cluster"])

    def across_streams(
        self, arrivals: NDArray[np.int64], numbers: NDArray[np.int64]
    ) -> NDArray[np.int64]:
        """Numbers that count within the arrivals' streams, made distinct across streams."""
        starts: NDArray[np.int64] = np.searchsorted(self.streams, self.streams[arrivals])
        return starts + numbers

    def score(self, model: Model) -> float:
        """The mean of the model's measures over the labelled items."""
        return float(np.mean(self.measured(model, model.measures)))

    def measured(self, model: Model, measures: Sequence[str]) -> list[float]:
        scored, clusters = self.labels >= 0, self.cluster(model)
        columns = self.labels[scored], clusters[scored], self.streams[scored]
        found = [getattr(metrics, name)(*columns) for name in measures]
        return [getattr(value, "f1", value) for value in found]
