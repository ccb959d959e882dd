"""One stream on many workers: each scans a shard of the history, and this process decides."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from l3m_fast.engine.pipeline import Pipeline, new_core
from l3m_fast.engine.plan import TEXT_COSINE
from l3m_fast.engine.runtime.jit import Floats, Ints
from l3m_fast.engine.scan import shards
from l3m_fast.engine.scan.scan_rows import scan_all
from l3m_fast.engine.state.block import COPY, FRESH
from l3m_fast.engine.state.stream import Stream
from l3m_fast.history.history import History
from l3m_fast.history.streams import Recollection
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Batch
from l3m_fast.results import Assignment, Assignments, Id

RUN = 1024
"""Arrivals to a call: a block's first run is decided while the workers scan the next."""

_LOADING = 8
"""Runs of a reopened history that may be on their way at once."""

_NONE = np.zeros(0, np.int64)
Links = tuple[Ints, Ints, Floats]

T = TypeVar("T")


class Workers(Protocol):
    """What is needed here of `distributed.pool.Pool`."""

    def hire(self, kind: type, *arguments: Any) -> list[Any]: ...
    def dismiss(self) -> None: ...
    def surviving(self, step: Callable[[], T], reopen: Callable[[], None]) -> T: ...


class Run(NamedTuple):
    """A range of arrivals, those of them that need links, and each shard's coming links."""

    start: int
    stop: int
    asked: Ints
    pending: list[Callable[[], Links]]


class Shard:
    """A worker's part of the history."""

    def __init__(
        self, place: int, places: int, threads: int, model: Model, window: Window, reasons: bool
    ) -> None:
        self._place, self._places = place, places
        self._history = History(model, window, threads)
        if reasons:
            self._history.keep_for_state()

    def __len__(self) -> int:
        """The items held."""
        streams = self._history.core.streams
        return len(streams[shards.SHARD].items) if len(streams) else 0

    def scan(self, rows: bytes, asked: Ints, kept: int, keep: bool) -> Links:
        """Take in a run, and find the best links of those of its positions that are `asked`."""
        core, pipeline = self._history.core, self._history.pipeline
        shards.keep_share(core, rows, asked, kept, self._place if keep else -1, self._places)
        pipeline.update_screens(False)
        pipeline.seen = held = shards.seat_guests(core)
        if len(asked):
            pipeline.spread(pipeline.scan, 0, len(asked), lambda *_: None)
        shards.dismiss_guests(core, held)
        return (
            core.block.arrivals.view()["links"].copy() if len(asked) else _NONE,
            np.frombuffer(core.parcel.words.tobytes(), np.int64),
            np.frombuffer(core.block.scores.tobytes()),
        )


class ShardedPipeline(Pipeline):
    """Admits, encodes and decides as ever, but has the workers scan."""

    def __init__(self, pool: Workers, model: Model, window: Window) -> None:
        super().__init__(1)
        self._pool, self._model, self._window = pool, model, window
        self._sent = 0
        """The position up to which the shards have been given the history."""
        self._decided = 0

    def prepare(self) -> None:
        """Only a scan reads the index or the screen, so neither is kept here."""
        super().prepare()
        plan, self.scan = self.core.plan, scan_all
        if plan.lead >= 0 and plan.signals[plan.lead].kind == TEXT_COSINE:
            plan.channels[plan.signals[plan.lead].left].indexed = False

    def finish(self, count: int) -> None:
        self._decided = 0
        self._pool.surviving(
            lambda: self.conclude(self.dispatch(self._decided, count)), self.reopen
        )

    def reopen(self) -> None:
        """This process holds all the rows that the state does, so new shards are cut from them."""
        self._pool.dismiss()
        self._sent = 0

    def dispatch(self, first: int, count: int) -> list[Run]:
        """Have the block's arrivals from `first` on scanned."""
        runs = []
        for start in range(first, count, RUN):
            run = self.core.block.arrivals.view()[start : start + RUN]
            run["links"] = 0
            entered, fresh = run["item"][run["state"] <= COPY], run["state"] == FRESH
            pending = []
            if len(entered):
                self._catch_up(int(entered[0]))
                items = int(entered[0]), int(entered[-1]) + 1
                pending = self._send(*items, run["item"][fresh], not self.core.block.trial)
            runs.append(Run(start, start + len(run), start + np.flatnonzero(fresh), pending))
        return runs

    def conclude(self, runs: list[Run]) -> None:
        """Merge and decide each run as its links come back."""
        for start, stop, asked, pending in runs:
            for links in pending:
                shards.merge_links(self.core, asked, *links())
            self.decide(start, stop)
            self._decided = stop

    def _catch_up(self, item: int) -> None:
        """Send what the shards lack of an item's history: all of it, after opening or a loss."""
        stream = self.core.streams[0]
        pending: deque[list[Callable[[], Any]]] = deque()
        for start in range(max(self._sent, stream.kept_before) - stream.base, item, RUN):
            pending.append(self._send(start, min(start + RUN, item), _NONE, True))
            while len(pending) > (_LOADING if start + RUN < item else 0):
                for done in pending.popleft():
                    done()

    def _send(self, start: int, stop: int, asked: Ints, keep: bool) -> list[Callable[[], Links]]:
        core, base, kept = self.core, self.core.streams[0].base, self.core.streams[0].kept_before
        remotes = self._pool.hire(Shard, self._model, self._window, core.block.keep_options)
        shards.pack_run(core, start, stop)
        rows = core.parcel.data.tobytes()
        self._sent = base + (stop if keep else start)
        return [remote.call("scan", rows, base + asked, kept, keep) for remote in remotes]


class ShardedHistory(History):
    """With `send`, a block goes to the workers before the last one is decided, so that none waits.

    To the stream, the two are the same as one longer block. The engine has room for one block, so
    the other is parked in a spare core meanwhile.
    """

    def __init__(self, model: Model, window: Window, seed: int, pool: Workers) -> None:
        self._pool, self._shards = pool, ShardedPipeline(pool, model, window)
        super().__init__(model, window, 1, seed, pipeline=self._shards)
        self._parking = new_core(self)
        self._flight: Callable[[], Assignments] | None = None

    def send(self, batch: Batch) -> Callable[[], Assignments]:
        """It is used only without a state, so a lost worker ends the run."""
        streams, pipeline = self.core.streams, self._shards
        if len(streams) and 3 * (streams[0].kept - streams[0].base) > len(streams[0].items):
            self._land()  # compacting moves items, so it runs only after a decided block
        if earlier := self._flight:
            self._parking.block.arrivals.stretch(0)
            shards.swap_blocks(self.core, self._parking)
        rows = self.take(batch)
        runs = self._pool.surviving(partial(pipeline.dispatch, 0, len(rows)), pipeline.reopen)
        if earlier:
            shards.swap_blocks(self.core, self._parking)
            self._land()
            shards.swap_blocks(self.core, self._parking)
        batch = replace(batch, strings=[], vectors=None)

        @cache
        def answers() -> Assignments:
            self._flight = None
            self._pool.surviving(partial(pipeline.conclude, runs), pipeline.reopen)
            runs.clear()
            return self.answers(batch, rows)

        self._flight = answers
        return answers

    def add_batch(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        self._land()
        return super().add_batch(batch, recalled)

    def add_one(self, *record: Any, **named: Any) -> Assignment | str:
        self._land()
        return super().add_one(*record, **named)

    def try_one(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        self._land()
        return super().try_one(batch, recalled)

    def forget(self, key: Id | None, positions: Iterable[int], ids: Sequence[Id]) -> Ints:
        changed = super().forget(key, positions, ids)
        self._shards.reopen()
        return changed

    def evict(self, key: Id | None) -> None:
        super().evict(key)
        self._shards.reopen()

    def _stream(self, key: Id | None) -> Stream:
        """Every correction starts here, and needs all earlier items decided."""
        self._land()
        return super()._stream(key)

    def _land(self) -> None:
        """Decide the block that is with the workers, if there is one."""
        if self._flight is not None:
            self._flight()
