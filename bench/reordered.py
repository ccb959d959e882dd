"""The paper's randomised order: items arrive shuffled, while every pair keeps its features."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.scan.scan_rows import score_row
from l3m_fast.engine.scan.score import refocus, score
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.train.descent import (
    NEGLIGIBLE,
    Descent,
    add_gradient,
    open_row,
    take_loss,
    update_weights,
)
from l3m_fast.engine.train.losses import Row
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.given import given_examples, given_model
from l3m_fast.learn.links import LinkFit
from l3m_fast.model import Model
from l3m_fast.model.window import Window

Rows = NDArray[np.int64]


@kernel
def _score_reordered(plan: Plan, stream: Stream, work: Scratch, row: Row, order: Ints) -> None:
    """Score the links of item `order[len(row.scores) - 1]` to those before it in `order`.

    Each pair is scored from its originally later item, and only if it was inside that one's window.
    """
    size, pairs = len(row.scores) - 1, work.pairs
    i = order[size]
    pairs.items.stretch(1)
    for at in range(size):
        row.scores[at] = -math.inf
        if stream.items[order[at]].first <= i < order[at]:
            pairs.items[0] = i
            score(plan, stream, work, order[at])
            row.scores[at] = pairs.scores[0]
    low = stream.items[i].first
    row.slopes.stretch(i - low)  # borrowed, for the scores of its whole window
    score_row(plan, stream, work, i, row.slopes, 0, False)
    for at in range(size):
        if low <= order[at] < i:
            row.scores[at] = row.slopes[order[at] - low]
    row.slopes.stretch(size + 1)


@entry
def descend_reordered(
    core: Core, state: Descent, which: int, order: Ints, groups: Ints, start: int, stop: int
) -> None:
    """Take the steps from `start` to `stop` as if a stream's items had come in `order`.

    Every pair keeps the features that it has in the stream's own order. `groups` has, for each
    place in `order`, the first place with the same label. The stream was never compacted.
    """
    plan, stream, work, row = core.plan, core.streams[which], core.scratch[0], state.row
    refocus(plan, work)
    for size in range(start, stop):
        i = order[size]
        open_row(row, size)
        _score_reordered(plan, stream, work, row, order)
        for at in range(size):
            row.groups[at] = groups[at]
            row.right[at] = row.scores[at] if groups[at] == groups[size] else -math.inf
        loss = take_loss(state, len(plan.weights))
        work.pairs.items.stretch(0)
        work.floats.stretch(0)
        for at in range(size):
            if order[at] < i and abs(row.slopes[at]) > NEGLIGIBLE:
                work.pairs.items.append(order[at])
                work.floats.append(row.slopes[at])
        add_gradient(plan, stream, work, state, i)
        for at in range(size):
            if order[at] > i and abs(row.slopes[at]) > NEGLIGIBLE:
                work.pairs.items.append(i)
                work.floats.append(row.slopes[at])
                add_gradient(plan, stream, work, state, order[at])
        update_weights(plan.weights, state, which, loss)


class ReorderedCorpus(Corpus):
    """The labelled items of each stream, shuffled by `rng` or, without one, as they came.

    Streams are encoded as they came, context included. Two items can link only if one was then
    in the other's window. `labels`, `streams` and `cluster` follow the new order.
    """

    def __init__(self, model: Model, examples: Examples, rng: np.random.Generator | None) -> None:
        super().__init__(structs.replace(model, copies=None), examples, 1)
        items, arrivals = self.history.arrivals["item"].copy(), np.flatnonzero(self.labels >= 0)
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
            self._decoder.history.give(stream, links)
        return self._decoder.cluster(given_model([1.0], rule=model.rule, gamma=model.gamma))

    def _scores(self, model: Model) -> list[NDArray[np.float64]]:
        """By stream: the scores without the bias, as the lower triangle in the new order."""
        self.history.set_model(structs.replace(model, rule="sum", bias=0.0))
        rows, start, count = [], 0, len(self.rows)
        while start < count:
            stop = self.history.pipeline.open_rows(start, count)
            self.history.pipeline.scan(self.history.core, 0, start, stop)
            rows.append(self.history.core.block.scores.view().copy())
            start = stop
        scores = np.concatenate([*rows, [-np.inf]])
        self._cells = self._cells or self._find_cells(self._parts)
        return [scores[cells] for cells in self._cells]

    def _find_cells(self, parts: Sequence[Rows]) -> list[Rows]:
        """Where each pair's score lies among all arrivals' rows; -1 outside the window."""
        arrivals = self.history.arrivals
        items, sizes = arrivals["item"], np.zeros(len(arrivals), np.int64)
        for stream in range(len(self.history.core.streams)):
            firsts = self.history.core.streams[stream].items.view()["first"]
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
            core, groups = self.history.core, self._groups[base:]
            descend_reordered(core, self.state, stream, order, groups, start - base, end - base)
            start = end
