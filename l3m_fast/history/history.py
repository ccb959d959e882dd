"""The streams of one settled model: checked columns go in, and answers come out."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.codec.reasons import pack_reasons
from l3m_fast.engine.codec.segments import pack_block, unpack_segment
from l3m_fast.engine.decide.clusters import only_answer
from l3m_fast.engine.pipeline import Pipeline
from l3m_fast.engine.plan import BEST
from l3m_fast.engine.runtime.memory import dump, restore
from l3m_fast.engine.state.block import REPEAT, UNDATED
from l3m_fast.engine.state.retract import begin_trial, end_trial
from l3m_fast.history.planning import lay_out, set_scorers
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Batch
from l3m_fast.results import Assignment, Assignments, Id

_UNDATED = (
    "a duration window needs times, and no item so far has one; --field time=NAME picks the field"
)
_NO_VECTORS = np.zeros((1, 0), np.float32)
_FIRST = np.zeros(2, np.int64)
_RUNNERS_UP = 8
_NEAR = 0.05
"""How far below the bar, as a cosine, the best rule looks for clusters that were nearly joined."""
_decode = msgspec.json.Decoder().decode


class History:
    """Everything that a clusterer remembers. `streams` numbers the keys in order of arrival."""

    def __init__(
        self,
        model: Model,
        window: Window,
        threads: int,
        seed: int = 0,
        labelled: bool = False,
        pipeline: Pipeline | None = None,
    ) -> None:
        self._settings = model, window, threads, seed, labelled
        self.pipeline = pipeline or Pipeline(threads)
        self.core = self.pipeline.core
        self.wiring = lay_out(self.core.plan, model, window, labelled)
        self.inputs = self.wiring.inputs
        self.streams: dict[Id | None, int] = {}
        self.set_model(model, seed)

    def set_model(self, model: Model, seed: int = 0) -> None:
        """Score with other weights or another rule, over the same signals."""
        set_scorers(self.wiring, model, seed)
        self.pipeline.prepare()

    def __getstate__(self) -> tuple[Any, ...]:
        return (
            self._settings,
            self.streams,
            self.pipeline.seen,
            dump(self.core.streams),
            dump(self.core.plan),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        History.__init__(self, *state[0])
        self.streams, self.pipeline.seen = state[1:3]
        restore(self.core.streams, state[3])
        restore(self.core.plan, state[4])

    def take(self, batch: Batch) -> NDArray[np.int64]:
        """Admit and encode a batch's good rows. Returns each arrival's row."""
        rows = np.arange(batch.size)
        if batch.errors:
            rows = np.delete(rows, list(batch.errors))
        route = np.zeros((len(rows), 2), np.int64)
        if batch.keys is not None:
            keys = [batch.keys[row] for row in rows.tolist()] if batch.errors else batch.keys
            known = self.streams
            streams = np.array([known.setdefault(key, len(known)) for key in keys], np.int64)
            order = streams.argsort(kind="stable")
            rows, route[:, 1] = rows[order], streams[order]
        elif len(rows):
            self.streams[None] = 0
        route[:, 0] = rows
        vectors = (
            _NO_VECTORS
            if batch.vectors is None
            else np.ascontiguousarray(batch.vectors, np.float32)
        )
        self.pipeline.take(*self.inputs.of_batch(batch), vectors, route.ravel())
        return rows

    def add_batch(self, batch: Batch) -> Assignments:
        rows = self.take(batch)
        self.pipeline.finish(len(rows))
        return self.answers(batch, rows)

    def send(self, batch: Batch) -> Callable[[], Assignments]:
        """`add_batch` in two steps, between which workers may run."""
        answers = self.add_batch(batch)
        return lambda: answers

    def answers(self, batch: Batch, rows: NDArray[np.int64]) -> Assignments:
        """The decided block's answers, in input order."""
        block = self.core.block
        arrivals, errors = block.arrivals.view(), batch.errors
        undated = arrivals["state"] == UNDATED
        if undated.any():
            errors = dict(
                sorted((errors | dict.fromkeys(rows[undated].tolist(), _UNDATED)).items())
            )
        answers = Assignments.refused(batch.size, errors)
        answers.key, answers._ids, answers._links = batch.keys, batch.ids, block.link_ids.tobytes()
        where: Any = rows
        if errors or batch.keys is not None:
            answers._link_order[rows] = np.arange(len(rows))  # type: ignore[index]
            where, arrivals = rows[~undated], arrivals[~undated]
        else:
            where, answers._link_order = slice(None), None
        for name in ("cluster", "new", "probability", "position"):
            getattr(answers, name)[where] = arrivals[name]
        answers.repeat[where] = arrivals["state"] == REPEAT
        return answers

    def add_one(
        self,
        id: Id | None,
        key: Id | None,
        strings: list[str | None],
        numbers: list[float],
        vector: Any,
    ) -> Assignment | str:
        """A block of one, without the arrays of a batch. Returns the message for a bad item."""
        stream = self.streams.setdefault(key, len(self.streams))
        data, row = self.inputs.of_one(id, strings, numbers)
        vectors = _NO_VECTORS if vector is None else np.ascontiguousarray(vector, np.float32)[None]
        self.pipeline.take(data, row, vectors, np.array((0, stream)) if stream else _FIRST)
        self.pipeline.finish(1)
        state, position, cluster, new, probability, address, size = only_answer(self.core)
        if state == UNDATED:
            return _UNDATED
        link = None if new else _decode(ctypes.string_at(address, size))
        return Assignment(
            position if id is None else id, cluster, new, link, probability, key, state == REPEAT
        )

    def try_one(self, batch: Batch) -> Assignments:
        """Answer a batch of one good item, and leave no trace of it."""
        known, seen = len(self.streams), self.pipeline.seen
        begin_trial(self.core, self.streams.get(batch.keys[0] if batch.keys else None, known))
        answers = self.add_batch(batch)
        end_trial(self.core)
        self.pipeline.seen = seen
        if len(self.streams) > known:
            self.streams.popitem()
        return answers

    def keep_reasons(self) -> None:
        """From now on, note the clusters that each arrival could have joined."""
        plan = self.core.plan
        self.core.block.keep_options = True
        if plan.rule == BEST:
            plan.shortlist = _RUNNERS_UP
            lead = plan.weights[plan.signals[plan.lead].offset] if plan.lead >= 0 else 0.0
            plan.floor = plan.dummy - (_NEAR * lead if lead > 0 else np.inf)

    def reasons(self) -> tuple[bytes, NDArray[np.int64]]:
        """For the decided block's new items, in input order: their reasons, and where each ends."""
        return pack_reasons(self.core)

    def row_streams(self, size: int) -> NDArray[np.int64]:
        """The stream of each of the block's input rows."""
        arrivals, streams = self.core.block.arrivals.view(), np.zeros(size, np.int64)
        streams[arrivals["row"]] = arrivals["stream"]
        return streams

    def pack(self) -> Iterator[tuple[int, int, int, memoryview]]:
        """For each stream that the block added to: its number, live positions and new rows."""
        pack_block(self.core)
        data, cuts = self._parcel()
        start, whole = 0, memoryview(data)
        for stream, first, stop, end in cuts.reshape(-1, 4).tolist():
            yield stream, first, stop, whole[start:end]
            start = end

    def unpack(self, stream: int, rows: bytes) -> None:
        """Take back rows from `pack`, without scoring them."""
        if not 0 <= stream < len(self.streams):
            raise ValueError("some rows belong to no stream")
        self.pipeline.seen += unpack_segment(self.core, stream, rows)

    def _parcel(self) -> tuple[bytes, NDArray[np.int64]]:
        parcel = self.core.parcel
        return parcel.data.tobytes(), np.frombuffer(parcel.cuts.tobytes(), np.int64)
