"""The paper's randomised order: items arrive shuffled, while every pair keeps its features."""

from collections.abc import Sequence

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.engine.state.block import FRESH
from l3m_fast.engine.train.descent import descend_reordered
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.given import given_examples, given_model
from l3m_fast.learn.links import LinkFit
from l3m_fast.model import Model
from l3m_fast.model.window import Window

Rows = NDArray[np.int64]


class ReorderedCorpus(Corpus):
    """The labelled items of each stream, shuffled by `rng` or, without one, as they came.

    Streams are encoded as they came, context included. Two items can link only if one was then
    in the other's window. `labels`, `streams` and `cluster` follow the new order.
    """

    def __init__(self, model: Model, examples: Examples, rng: np.random.Generator | None) -> None:
        super().__init__(structs.replace(model, copies=None), examples, 1)
        items, arrivals = self.arrivals()["item"].copy(), np.flatnonzero(self.labels >= 0)
        parts = np.split(arrivals, np.flatnonzero(np.diff(self.streams[arrivals])) + 1)
        parts = parts if rng is None else [rng.permutation(part) for part in parts]
        self.orders = {int(self.streams[part[0]]): items[part] for part in parts}
        """By stream: its items' indices, in their new order."""
        self._parts, self._cells = parts, list[Rows]()
        labels = [self.labels[part].tolist() for part in parts]
        self._decoder = Corpus(given_model([1.0]), given_examples(labels, 1, Window().count), 1)
        order = np.concatenate(parts)
        self.labels, self.streams = self.labels[order], self.streams[order]
        self._scored: tuple[object, list[NDArray[np.float64]]] = None, []

    def __len__(self) -> int:
        return len(self.labels)

    def fit(self, start: Model, method: str, gamma: float, penalty: float) -> LinkFit:
        fit = _ReorderedFit(self.history, start, method, gamma, penalty)
        fit.follow(self)
        return fit

    def cluster(self, model: Model) -> Rows:
        if self._scored[0] != model.signals:
            self._scored = model.signals, self._scores(model)
        # To a cluster's sum, a pair that cannot link adds nothing.
        absent = 0 if model.rule == "sum" else -np.inf
        for stream, scores in enumerate(self._scored[1]):
            links = np.where(scores > -np.inf, scores + model.bias, absent)
            self._decoder.core.streams[stream].given.assign(links)
        return self._decoder.cluster(given_model([1.0], rule=model.rule, gamma=model.gamma))

    def _scores(self, model: Model) -> list[NDArray[np.float64]]:
        """By stream: the scores without the bias, as the lower triangle in the new order."""
        self.history.set_model(structs.replace(model, rule="sum", bias=0.0))
        rows, start, count = [], 0, len(self.rows)
        while start < count:
            stop = self.pipeline.open_rows(start, count)
            self.pipeline.scan(self.core, 0, start, stop)
            rows.append(self.core.block.scores.view().copy())
            start = stop
        scores = np.concatenate([*rows, [-np.inf]])
        self._cells = self._cells or self._find_cells(self._parts)
        return [scores[cells] for cells in self._cells]

    def _find_cells(self, parts: Sequence[Rows]) -> list[Rows]:
        """Where each pair's score lies among all arrivals' rows; -1 outside the window."""
        arrivals = self.arrivals()
        items, sizes = arrivals["item"], np.zeros(len(arrivals), np.int64)
        for stream in range(len(self.core.streams)):
            firsts = self.core.streams[stream].items.view()["first"]
            mine = np.flatnonzero((arrivals["stream"] == stream) & (arrivals["state"] == FRESH))
            sizes[mine] = items[mine] - firsts + 1
        dummies, found = np.cumsum(sizes) - 1, []
        for part in parts:
            one, other = (part[side] for side in np.tril_indices(len(part), -1))
            later, gap = np.maximum(one, other), abs(items[one] - items[other])
            found.append(np.where(gap < sizes[later], dummies[later] - gap, -1))
        return found


class _ReorderedFit(LinkFit):
    def follow(self, corpus: ReorderedCorpus) -> None:
        self.share_by_stream(corpus.streams, corpus.labels >= 0)
        self._orders, self._streams = corpus.orders, corpus.streams
        self._starts = np.searchsorted(corpus.streams, corpus.streams)
        _, firsts, cluster = np.unique(corpus.labels, return_index=True, return_inverse=True)
        self._groups = firsts[cluster] - self._starts

    def _descend(self, start: int, stop: int) -> None:
        while start < stop:
            stream, base = int(self._streams[start]), int(self._starts[start])
            order = self._orders[stream]
            end = min(stop, base + len(order))
            core, groups = self._history.core, self._groups[base:]
            descend_reordered(core, self.state, stream, order, groups, start - base, end - base)
            start = end
