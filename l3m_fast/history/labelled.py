"""What training needs of the engine: a history that knows labels, and a descent over its links."""

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.state.block import COPY, FRESH, UNDATED
from l3m_fast.engine.train import losses
from l3m_fast.engine.train.descent import Descent, descend, empty_descent, forget_decisions
from l3m_fast.engine.train.gains import Ledger, empty_ledger, find_gains
from l3m_fast.history.history import History
from l3m_fast.history.planning import link_weights
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Id

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

_LOSSES = {"l3m": losses.L3M, "sum-link": losses.SUM_LINK, "bin-left-link": losses.BIN_LEFT_LINK}


class Logged(NamedTuple):
    """The candidates that a scorer saw, in order: clusters to join, or pairs to merge."""

    arrivals: Ints
    inputs: NDArray[np.float32]
    gains: Floats
    """What each would have gained in B³ over the dummy; NaN where the labels cannot say."""


class LabelledHistory(History):
    """Reads a label with each item. Arrays are by arrival of the latest block, stream by stream."""

    def __init__(self, model: Model, threads: int, seed: int = 0) -> None:
        super().__init__(model, Window.parse(model.window), threads, seed, labelled=True)
        self._shortlisted: object = None

    @property
    def content_only(self) -> bool:
        """Whether the model reads only content and gaps, so that items may be reordered."""
        return self.core.plan.content_only

    @property
    def arrivals(self) -> NDArray[Any]:
        """A view of the block's `engine.state.block.Arrival` records."""
        return self.core.block.arrivals.view()

    def entered(self) -> Flags:
        """Which arrivals are no repeats. Raises ValueError if a window could not place one."""
        states: Ints = self.arrivals["state"]
        if (states == UNDATED).any():
            raise ValueError("a duration window needs times, and a stream starts without one")
        return states <= COPY

    def scored(self) -> Flags:
        """Which arrivals the model decides, rather than a rule for copies or repeats."""
        fresh: Flags = self.arrivals["state"] == FRESH
        return fresh

    def first_of_label(self) -> Flags:
        """Which arrivals had no live item with their label. The block must be the only one."""
        plan, streams = self.core.plan, self.core.streams
        since = plan.columns[plan.label].number + 1
        gaps = [streams[at].numbers.view()[since :: plan.numbers] for at in range(len(streams))]
        first = np.zeros(len(self.arrivals), np.bool_)
        first[self.entered()] = np.isnan(np.concatenate(gaps))
        return first

    def give(self, stream: int, features: Floats) -> None:
        """Set the pair features that a stream's `given` signals read."""
        self.core.streams[stream].given.assign(features)

    def leave_alone(self) -> None:
        """Make each unscanned arrival a singleton, since only decided items can expire."""
        self.pipeline.decide(0, len(self.arrivals))

    def cluster_again(self, model: Model, log: bool = False) -> Ints:
        """Cluster the only block under a model with the same signals.

        Returns each arrival's story, numbered across streams. Shortlists are reused if they can
        be. With `log`, `logged` can be called afterwards.
        """
        self.set_model(model)
        self.core.block.keep_options = self.core.block.keep_features = log
        join = model.join if model.rule == "join" else None
        shortlisted = join and (link_weights(model), join.shortlist, join.floor)
        count, reused = len(self.arrivals), join is not None and shortlisted == self._shortlisted
        forget_decisions(self.core, not reused)
        if reused:
            self.pipeline.decide(0, count)
        else:
            self.pipeline.finish(count)
        self._shortlisted = shortlisted
        merges, starts = self.core.block.merges.view(), self._starts()
        stories, offsets = np.arange(count), starts[merges["arrival"]]
        stories[offsets + merges["absorbed"]] = offsets + merges["survivor"]
        while (stories != stories[stories]).any():
            stories = stories[stories]
        clusters: Ints = starts + self.arrivals["cluster"]
        return stories[clusters]

    def logged(self, labels: Ints) -> tuple[Logged, Logged]:
        """What the join scorer and the merge scorer saw in the last clustering.

        `labels` are numbered across streams, with -1 for none.
        """
        block, plan, ledger = self.core.block, self.core.plan, Ledger.create()
        find_gains(self.core, ledger, labels, self._starts())
        joins, merges = (
            Logged(
                notes.view()["arrival"],
                inputs.view().reshape(len(notes), network.inputs),
                gains.view().copy(),
            )
            for notes, inputs, network, gains in (
                (block.options, block.features, plan.network, ledger.joins),
                (block.comparisons, block.compared, plan.merger, ledger.merges),
            )
        )
        empty_ledger(ledger)
        return joins, merges

    def _starts(self) -> Ints:
        """For each arrival, the first of its stream."""
        streams = self.arrivals["stream"].copy()
        return np.searchsorted(streams, streams)


class StoredVectors(History):
    """A history that is loaded from a state only to read its vectors back."""

    def vector(self, key: Id | None, position: int) -> NDArray[np.float32]:
        stream, width = self._stream(key), self.core.plan.width
        return np.array(stream.dense.rows.view().reshape(-1, width)[position - stream.base])


class LinkDescent:
    """Stochastic gradient descent on the link weights, over the blocks that a history takes in."""

    def __init__(
        self,
        history: LabelledHistory,
        method: str,
        gamma: float,
        penalty: float,
        weights: Sequence[float],
        rates: Sequence[float],
    ) -> None:
        self.history = history
        self.weights = np.array([*weights, 0.0])  # the engine reads one weight past the last
        self.state = state = Descent.create()
        empty_descent(state)  # compiled now, since the garbage collector must not compile
        weakref.finalize(self, empty_descent, state).atexit = False
        state.method, state.gamma, state.penalty = _LOSSES[method], gamma, penalty
        state.rates.assign([*rates, 0.0])
        state.mean.assign(self.weights)
        state.squares.resize(len(self.weights))
        state.evidence.resize(len(self.weights))

    def share_by_stream(self, streams: Ints, labelled: Flags) -> None:
        """Average losses within each stream and then over streams, as the objective does."""
        counts = np.bincount(streams, labelled)
        self.state.shares.assign(counts[counts > 0].mean() / np.maximum(counts, 1))

    def step_through(self, starts: Ints, stops: Ints) -> None:
        """Take a step for each labelled arrival in some ranges."""
        weights = self.history.core.plan.weights
        weights.assign(self.weights)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            self._descend(start, stop)
        self.weights = weights.view().copy()

    def _descend(self, start: int, stop: int) -> None:
        self.history.pipeline.open_rows(start, stop)
        descend(self.history.core, self.state, start, stop)

    def counts(self) -> tuple[int, int, int]:
        """The steps taken, and the correct and the wrong links that they saw."""
        return self.state.steps, self.state.correct, self.state.wrong

    def averages(self) -> tuple[Floats, Floats]:
        """Each weight averaged over the steps, and the summed size of its gradients."""
        return self.state.mean.view(), self.state.evidence.view()
