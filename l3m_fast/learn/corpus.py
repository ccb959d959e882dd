"""Labelled streams, encoded once and then clustered under many models."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from l3m_fast import metrics
from l3m_fast.history.labelled import LabelledHistory
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.links import LinkFit
from l3m_fast.model import Model


class Corpus:
    """All examples as one block of a history. Its arrays are by arrival, stream after stream."""

    def __init__(self, model: Model, examples: Examples, threads: int) -> None:
        self.history = LabelledHistory(model, threads)
        self.rows = self.history.take(examples.batch)
        self.streams = examples.streams[self.rows]
        self.labels = np.where(self.history.entered(), examples.labels[self.rows], -1)

    def __len__(self) -> int:
        return len(self.rows)

    def fit(self, start: Model, method: str, gamma: float, penalty: float) -> LinkFit:
        """A descent over these streams, which has taken no step yet."""
        fit = LinkFit(self.history, start, method, gamma, penalty)
        fit.share_by_stream(self.streams, self.labels >= 0)
        return fit

    def cluster(self, model: Model) -> NDArray[np.int64]:
        """Each arrival's story, numbered across streams. The signals must be the same."""
        return self.history.cluster_again(model)

    def score(self, model: Model) -> float:
        """The mean of the model's measures over the labelled items."""
        return float(np.mean(self.measured(model, model.measures)))

    def measured(self, model: Model, measures: Sequence[str]) -> list[float]:
        scored, clusters = self.labels >= 0, self.cluster(model)
        columns = self.labels[scored], clusters[scored], self.streams[scored]
        found = [getattr(metrics, name)(*columns) for name in measures]
        return [getattr(value, "f1", value) for value in found]
