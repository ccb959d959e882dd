"""One stream: every worker scans a shard of the history, and this process merges and decides."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from l3m_fast.distributed.pool import Pool
from l3m_fast.engine import shard
from l3m_fast.engine.block import COPY, FRESH
from l3m_fast.engine.jit import Floats, Ints
from l3m_fast.engine.pipeline import Pipeline
from l3m_fast.engine.plan import TEXT_COSINE
from l3m_fast.engine.scan_rows import scan_all
from l3m_fast.engine.scan_vectors import scan_vectors
from l3m_fast.engine.screen import update_screens
from l3m_fast.history import History
from l3m_fast.model import Model
from l3m_fast.window import Window

RUN = 1024
"""Arrivals to a call: a block's first run is decided while the workers scan the next."""

_LOADING = 8
"""Runs of a reopened history that may be on their way at once."""

_NONE = np.zeros(0, np.int64)
Links = tuple[Ints, Ints, Floats]


class Shard:
    """A worker's part of the history."""

    def __init__(
        self, place: int, places: int, threads: int, model: Model, window: Window, reasons: bool
    ) -> None:
        self._place, self._places = place, places
        self._history = History(model, window, threads)
        if reasons:
            self._history.keep_reasons()

    def __len__(self) -> int:
        """The items held."""
        streams = self._history.core.streams
        return len(streams[shard.SHARD].items) if len(streams) else 0

    def scan(self, rows: bytes, asked: Ints, keep: bool) -> Links:
        """Take in a run, and find the best links of those of its positions that are `asked`."""
        core, pipeline = self._history.core, self._history.pipeline
        shard.keep_share(core, rows, asked, self._place if keep else -1, self._places)
        if pipeline.scan is scan_vectors:
            update_screens(core)
        pipeline.seen = kept = shard.seat_guests(core)
        if len(asked):
            pipeline.spread(pipeline.scan, 0, len(asked), lambda *_: None)
        shard.dismiss_guests(core, kept)
        return (
            core.block.arrivals.view()["links"].copy() if len(asked) else _NONE,
            np.frombuffer(core.parcel.cuts.tobytes(), np.int64),
            np.frombuffer(core.block.scores.tobytes()),
        )


class ShardedPipeline(Pipeline):
    """Admits, encodes and decides as ever, but has the workers scan."""

    def __init__(self, pool: Pool, model: Model, window: Window) -> None:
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
        if count:
            self._pool.surviving(partial(self._finish, count), self._reopen)

    def _reopen(self) -> None:
        """This process holds all the rows that the state does, so new shards are cut from them."""
        self._sent = 0

    def _finish(self, count: int) -> None:
        arrivals = self.core.block.arrivals.view()
        arrivals["links"][self._decided :] = 0
        runs = []
        for start in range(self._decided, count, RUN):
            run = arrivals[start : start + RUN]
            entered, fresh = run["item"][run["state"] <= COPY], run["state"] == FRESH
            pending = []
            if len(entered):
                self._catch_up(int(entered[0]))
                items = int(entered[0]), int(entered[-1]) + 1
                pending = self._send(*items, run["item"][fresh], not self.core.block.trial)
            runs.append((start + len(run), start + np.flatnonzero(fresh), pending))
        for stop, asked, pending in runs:
            for links in pending:
                shard.merge_links(self.core, asked, *links())
            self.decide(self._decided, stop)
            self._decided = stop

    def _catch_up(self, item: int) -> None:
        """Send what the shards lack of an item's history: all of it, after opening or a loss."""
        stream = self.core.streams[0]
        pending: deque[list[Callable[[], Any]]] = deque()
        for start in range(max(self._sent, stream.items[item].first) - stream.base, item, RUN):
            pending.append(self._send(start, min(start + RUN, item), _NONE, True))
            while len(pending) > (_LOADING if start + RUN < item else 0):
                for done in pending.popleft():
                    done()

    def _send(self, start: int, stop: int, asked: Ints, keep: bool) -> list[Callable[[], Links]]:
        core, base = self.core, self.core.streams[0].base
        shards = self._pool.hire(Shard, self._model, self._window, core.block.keep_options)
        shard.pack_run(core, start, stop)
        rows = core.parcel.data.tobytes()
        self._sent = base + (stop if keep else start)
        return [remote.call("scan", rows, base + asked, keep) for remote in shards]
