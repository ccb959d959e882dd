"""Many streams: each lives whole on one worker, and this process deals out rows and collects."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from l3m_fast.distributed.pool import Pool
from l3m_fast.distributed.remote import Remote
from l3m_fast.engine.runtime.jit import Ints
from l3m_fast.history.history import History
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Batch
from l3m_fast.results import Assignment, Assignments, Id

_LOADING = 1 << 23
"""Bytes of a reopened history that are sent at a time."""


class Part(NamedTuple):
    """A worker's share of a block: the answers and, for a state, all that it stores."""

    answers: Assignments
    reasons: tuple[bytes, Ints] = b"", np.zeros(0, np.int64)
    segments: tuple[tuple[int, int, int, bytes], ...] = ()


class Streams:
    """A worker's streams. Their keys are the numbers that the deciding process gave them."""

    def __init__(
        self, _: int, __: int, threads: int, model: Model, window: Window, seed: int, stored: bool
    ) -> None:
        self._history = history = History(model, window, threads, seed)
        self.add_one, self.try_one = history.add_one, history.try_one
        self._stored = stored
        if stored:
            history.keep_reasons()

    def __len__(self) -> int:
        """The items held."""
        streams = self._history.core.streams
        return sum(len(streams[at].items) for at in range(len(streams)))

    def add(self, batch: Batch) -> Part:
        history = self._history
        answers = replace(history.add_batch(batch), key=None, _ids=None)
        if not self._stored:
            return Part(answers)
        assert batch.keys is not None
        numbers: dict[int, Any] = {history.streams[key]: key for key in batch.keys}
        reasons = history.reasons()
        packed = [(numbers[own], *live, bytes(rows)) for own, *live, rows in history.pack()]
        return Part(answers, reasons, tuple(packed))  # type: ignore[arg-type]

    def load(self, segments: list[tuple[int, bytes]]) -> None:
        known = self._history.streams
        for number, rows in segments:
            self._history.unpack(known.setdefault(number, len(known)), rows)


class KeyedHistory(History):
    """Holds only the keys. `reload` fills an empty history from the state, if there is one."""

    def __init__(
        self,
        model: Model,
        window: Window,
        seed: int,
        pool: Pool,
        reload: Callable[[History], None] | None,
    ) -> None:
        super().__init__(model, window, 1, seed)
        self._pool, self._reload = pool, reload
        self._arguments = model, window, seed, reload is not None
        self._forget()

    def add_batch(self, batch: Batch) -> Assignments:
        return self._pool.surviving(lambda: self._deal(batch)(), self._reopen)

    def send(self, batch: Batch) -> Callable[[], Assignments]:
        """Start on a batch; what is returned waits for its answers. Only without a state."""
        collect = self._pool.surviving(lambda: self._deal(batch), self._reopen)
        return lambda: self._pool.surviving(collect, self._reopen)

    def add_one(self, id: Id | None, key: Id | None, *fields: Any) -> Assignment | str:
        def step() -> Any:
            number = self.streams.setdefault(key, len(self.streams))
            self._house({number: 1})
            return self._workers()[self._homes[number]].call("add_one", id, number, *fields)()

        answer = self._pool.surviving(step, self._reopen)
        return answer if isinstance(answer, str) else answer._replace(key=key)

    def try_one(self, batch: Batch) -> Assignments:
        def step() -> Assignments:
            number = self.streams.get(batch.keys[0] if batch.keys else None, -1)
            home = self._workers()[self._homes.get(number, 0)]
            answers: Assignments = home.call("try_one", replace(batch, keys=[number]))()
            return answers

        return replace(self._pool.surviving(step, self._reopen), key=batch.keys)

    def reasons(self) -> tuple[bytes, Ints]:
        found: dict[int, bytes] = {}
        for rows, (answers, (data, ends), _) in self._parts:
            entered = rows[(answers.cluster >= 0) & ~answers.repeat].tolist()
            cuts = pairwise([0, *ends.tolist()])
            found.update(zip(entered, (data[start:end] for start, end in cuts), strict=True))
        ordered = [found[row] for row in sorted(found)]
        return b"".join(ordered), np.cumsum(list(map(len, ordered)), dtype=np.int64)

    def row_streams(self, size: int) -> Ints:
        return np.maximum(self._row_streams, 0)

    def pack(self) -> Iterator[tuple[int, int, int, memoryview]]:
        segments = sorted(segment for _, part in self._parts for segment in part.segments)
        return ((stream, first, stop, memoryview(rows)) for stream, first, stop, rows in segments)

    def unpack(self, stream: int, rows: bytes) -> None:
        if not 0 <= stream < len(self.streams):
            raise ValueError("some rows belong to no stream")
        self._house({stream: int.from_bytes(rows[8:16], "little")})  # the segment's item count
        self._unsent.setdefault(self._homes[stream], []).append((stream, rows))
        self._unsent_size += len(rows)
        if self._unsent_size > _LOADING:
            self._workers()

    def _forget(self) -> None:
        self.streams.clear()
        self._homes: dict[int, int] = {}
        self._loads: Counter[int] = Counter()
        self._unsent: dict[int, list[tuple[int, bytes]]] = {}
        self._unsent_size = 0

    def _reopen(self) -> None:
        assert self._reload is not None
        self._forget()
        self._reload(self)

    def _workers(self) -> list[Remote]:
        """The workers, once they have all that was unpacked."""
        workers = self._pool.hire(Streams, *self._arguments)
        for done in [workers[home].call("load", some) for home, some in self._unsent.items()]:
            done()
        self._unsent, self._unsent_size = {}, 0
        return workers

    def _house(self, counts: dict[int, int]) -> None:
        """Count some streams' new items. New streams, largest first, go to the least loaded."""
        homes, loads, new = self._homes, self._loads, []
        for stream, count in counts.items():
            self.pipeline.seen += count
            if stream in homes:
                loads[homes[stream]] += count
            else:
                new.append((-count, stream))
        if new:
            places = range(len(self._pool.hire(Streams, *self._arguments)))
            lightest = sorted((loads[place], place) for place in places)
            for _, stream in sorted(new):
                home = homes[stream] = lightest[0][1]
                loads[home] += counts[stream]
                heapq.heapreplace(lightest, (loads[home], home))

    def _deal(self, batch: Batch) -> Callable[[], Assignments]:
        known, errors, workers = self.streams, batch.errors, self._workers()
        numbers = [
            -1 if row in errors else known.setdefault(key, len(known))
            for row, key in enumerate(batch.keys or [None] * batch.size)
        ]
        counts = Counter(numbers)
        del counts[-1]
        self._house(counts)
        homes = np.array([self._homes.get(number, -1) for number in numbers], np.int64)
        streams, calls = np.array(numbers, np.int64), []
        for home in np.unique(homes[homes >= 0]).tolist():
            rows = np.flatnonzero(homes == home)
            calls.append((rows, workers[home].call("add", _share(batch, rows, streams))))
        size, ids, keys = batch.size, batch.ids, batch.keys

        def collect() -> Assignments:
            self._parts: list[tuple[Ints, Part]] = [(rows, part()) for rows, part in calls]
            self._row_streams = streams
            return replace(_in_order(size, errors, self._parts), key=keys, _ids=ids)

        return collect


def _share(batch: Batch, rows: Ints, streams: Ints) -> Batch:
    """Some good rows of a batch, keyed by their streams' numbers."""
    listed = rows.tolist()

    def picked(column: list[Any] | None) -> list[Any] | None:
        return column and [column[row] for row in listed]

    vectors = None if batch.vectors is None else batch.vectors[rows]
    keys, strings = streams[rows].tolist(), list(map(picked, batch.strings))
    return Batch(len(rows), picked(batch.ids), keys, strings, batch.numbers[rows], vectors, {})


def _in_order(size: int, errors: dict[int, str], parts: list[tuple[Ints, Part]]) -> Assignments:
    """The workers' answers, back in the input's order."""
    whole, errors, linked = Assignments.refused(size, {}), dict(errors), 0
    for rows, (answers, *_) in parts:
        for name in ("cluster", "new", "probability", "repeat", "position"):
            getattr(whole, name)[rows] = getattr(answers, name)
        whole._link_order[rows] = linked + answers._link_order  # type: ignore[index, operator]
        errors.update((int(rows[row]), why) for row, why in answers.errors.items())
        linked += len(rows)
    whole._links = b"".join(part.answers._links for _, part in parts)
    whole.errors = dict(sorted(errors.items()))
    return whole
