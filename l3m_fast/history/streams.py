"""The streams of one model: checked columns go in, and answers come out."""

import ctypes
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.decide.answers import only_answer
from l3m_fast.engine.pipeline import Pipeline
from l3m_fast.engine.runtime.memory import dump, restore
from l3m_fast.engine.state.block import REPEAT, UNDATED
from l3m_fast.engine.state.cells import fingerprint
from l3m_fast.engine.state.retract import begin_trial, end_trial
from l3m_fast.history.inputs import id_cells
from l3m_fast.history.planning import lay_out, set_scorers
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Batch
from l3m_fast.results import Assignment, Assignments, Id, canonical

Ints = NDArray[np.int64]

_UNDATED = (
    "a duration window needs times, and no item so far has one; --field time=NAME picks the field"
)
_NO_VECTORS = np.zeros((1, 0), np.float32)
_FIRST_STREAM = np.zeros(2, np.int64)
_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


class Stored(NamedTuple):
    """An item that a state holds, and that has left memory."""

    position: int
    story: int
    id: Id | None
    link: Id | None
    time: float | None
    title: str | None
    text: str | None


class Recalled(NamedTuple):
    """What a state found for one row: the latest item with its id, and that with its parent's."""

    earlier: Stored | None = None
    parent: Stored | None = None


Recollection = Mapping[int, Recalled]


class Streams:
    """`streams` gives the place in the engine of each key, in its `canonical` spelling."""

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
        self.threads, self.pipeline = threads, pipeline or Pipeline(threads)
        self.core = self.pipeline.core
        self.wiring = lay_out(self.core.plan, model, window, labelled)
        self.inputs = self.wiring.inputs
        self.streams: dict[str | None, int] = {}
        self._keys: dict[int, str | None] = {}
        self._vacant: list[int] = []
        self._fingerprinted: tuple[Batch, tuple[bytes, NDArray[np.float64]]] | None = None
        self.set_model(model, seed)

    def set_model(self, model: Model, seed: int = 0) -> None:
        """Score with other weights or another rule, over the same signals."""
        set_scorers(self.wiring, model, seed)
        self.pipeline.prepare()

    def __getstate__(self) -> tuple[Any, ...]:
        core = self.core
        places = self.streams, self._keys, self._vacant
        return self._settings, places, self.pipeline.seen, dump(core.streams), core.plan.width

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        Streams.__init__(self, *state[0])
        _, places, self.pipeline.seen, streams, self.core.plan.width = state
        self.streams, self._keys, self._vacant = places
        restore(self.core.streams, streams)

    def held(self) -> int:
        """How many items are in memory."""
        streams = self.core.streams
        return sum(len(streams[number].items) for number in range(len(streams)))

    def add_batch(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        """Cluster a batch's good rows. A state passes what it `recalled` for some of them."""
        rows = self.take(batch, self._recall(recalled, batch.size) if recalled else b"")
        self.pipeline.finish(len(rows))
        return self.answers(batch, rows)

    def send(self, batch: Batch) -> Callable[[], Assignments]:
        """`add_batch` in two steps, between which workers may run."""
        answers = self.add_batch(batch)
        return lambda: answers

    def add_one(
        self,
        id: Id | None,
        key: Id | None,
        strings: list[str | None],
        numbers: list[float],
        vector: Any,
        parent: Id | None = None,
    ) -> Assignment | str:
        """A block of one, without the arrays of a batch. Returns the message for a bad item."""
        number = self._place(key)
        data, row = self.inputs.of_one(id, strings, numbers)
        data += b"n\0" if parent is None else _encode(parent) + b"\0"
        vectors = _NO_VECTORS if vector is None else np.ascontiguousarray(vector, np.float32)[None]
        self.pipeline.take(data, row, vectors, np.array((0, number)) if number else _FIRST_STREAM)
        self.pipeline.finish(1)
        state, position, cluster, new, probability, score, replaces, merges, address, size = (
            only_answer(self.core)
        )
        if state == UNDATED:
            return _UNDATED
        return Assignment(
            position if id is None else id,
            cluster,
            new,
            None if new else _decode(ctypes.string_at(address, size)),
            probability,
            key,
            state == REPEAT,
            score if score == score else None,
            tuple(self.core.block.merges.view()["absorbed"].tolist()) if merges else (),
            replaces >= 0,
        )

    def try_one(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        """Answer a batch of one item, and leave no trace of it."""
        if batch.errors:  # the engine would have no arrival to take out again
            return self.add_batch(batch)
        key, seen = canonical(batch.keys[0] if batch.keys else None), self.pipeline.seen
        known = key in self.streams
        begin_trial(self.core, self._place(key))
        answers = self.add_batch(batch, recalled)
        end_trial(self.core)
        self.pipeline.seen = seen
        if not known:
            self._vacant.append(self.streams.pop(key))
        return answers

    def take(self, batch: Batch, recalled_links: bytes = b"") -> Ints:
        """Admit and encode a batch's good rows. Returns each arrival's row."""
        rows = np.arange(batch.size)
        if batch.errors:
            rows = np.delete(rows, list(batch.errors))
        route = np.zeros((len(rows), 2), np.int64)
        if batch.keys is not None:
            keys = [batch.keys[row] for row in rows.tolist()] if batch.errors else batch.keys
            places = {key: self._place(key) for key in dict.fromkeys(keys)}
            streams = np.fromiter(map(places.__getitem__, keys), np.int64, len(keys))
            order = streams.argsort(kind="stable")
            rows, route[:, 1] = rows[order], streams[order]
        elif len(rows):
            route[:, 1] = self._place(None)
        route[:, 0] = rows
        ready, self._fingerprinted = self._fingerprinted, None
        data, numbers = ready[1] if ready and ready[0] is batch else self.inputs.of_batch(batch)
        data += id_cells(batch.parents, batch.size) + recalled_links
        self.pipeline.take(data, numbers, _vectors_of(batch), route.ravel())
        return rows

    def answers(self, batch: Batch, rows: Ints) -> Assignments:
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
            if undated.any():
                where, arrivals = rows[~undated], arrivals[~undated]
        else:
            where, answers._link_order = slice(None), None
        for name in ("cluster", "new", "probability", "position", "score", "replaces"):
            getattr(answers, name)[where] = arrivals[name]
        answers._story[where] = arrivals["story"]
        answers.repeat[where] = arrivals["state"] == REPEAT
        merges = block.merges.view()
        for row, id in zip(
            rows[merges["arrival"]].tolist(), merges["absorbed"].tolist(), strict=True
        ):
            answers.merged.setdefault(row, []).append(id)
        return answers

    def fingerprints(self, batch: Batch) -> tuple[Ints, Ints]:
        """For each row, a hash of its id, and one that only its repeats share; 0 without an id."""
        self._fingerprinted = batch, self.inputs.of_batch(batch)
        return self._hashed(self._fingerprinted[1][0], batch.size, _vectors_of(batch), False)

    def names_of(self, ids: Sequence[Id | None]) -> Ints:
        """The hashes of some ids, as `fingerprints` gives them."""
        data = id_cells(ids, len(ids)) + bytes(len(ids) * self.core.plan.cells)
        return self._hashed(data, len(ids), _NO_VECTORS, True)[0]

    def _hashed(self, data: bytes, rows: int, vectors: Any, sketches: bool) -> tuple[Ints, Ints]:
        fingerprint(self.core, data, rows, vectors, sketches)
        first, second = self._words().reshape(-1, 2).T.copy()
        return first, second

    def _words(self) -> Ints:
        return np.frombuffer(self.core.parcel.words.tobytes(), np.int64)

    def _place(self, key: Id | None) -> int:
        """The place of a key's stream, which is made if there is none."""
        key = canonical(key)
        if key not in self.streams:
            self.streams[key] = self._vacant.pop() if self._vacant else len(self.streams)
            self._keys[self.streams[key]] = key
        return self.streams[key]

    def _recall(self, recalled: Recollection, size: int) -> bytes:
        """Tell the engine of the recalled items. Returns the cells of the links that they give."""
        found = {
            2 * row + side: item
            for row, pair in recalled.items()
            for side, item in enumerate(pair)
            if item is not None
        }
        places, items = list(found), list(found.values())
        texts = {"title": [item.title for item in items], "text": [item.text for item in items]}
        strings = [texts.get(name) for name in self.inputs.wants.strings]
        numbers = np.zeros((len(items), len(self.inputs.wants.numbers)))
        data = self.inputs.of_batch(Batch(len(items), None, None, strings, numbers, None, {}))[0]
        self.core.block.recalled.resize(2 * size)
        table = self.core.block.recalled.view()
        table["position"] = -1
        table["position"][places] = [item.position for item in items]
        table["story"][places] = [item.story for item in items]
        table["time"][places] = [math.nan if item.time is None else item.time for item in items]
        table["sketch"][places] = self._hashed(data, len(items), _NO_VECTORS, True)[1]
        links: list[Id | None] = [None] * (2 * size)
        for row, (earlier, parent) in recalled.items():
            links[row] = earlier.link if earlier else None
            links[size + row] = parent.id if parent else None
        return id_cells(links, 2 * size)


def _vectors_of(batch: Batch) -> NDArray[np.float32]:
    return _NO_VECTORS if batch.vectors is None else np.ascontiguousarray(batch.vectors, np.float32)
