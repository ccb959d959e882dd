"""Many streams: each lives whole on one worker, and this process deals out rows and collects."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np

from l3m_fast.distributed.pool import Pool
from l3m_fast.distributed.remote import Remote
from l3m_fast.history.history import History
from l3m_fast.history.storing import Segment, Stories
from l3m_fast.history.streams import Ints, Recollection
from l3m_fast.model import Model
from l3m_fast.model.window import Window
from l3m_fast.records import Batch
from l3m_fast.results import COLUMNS, Assignment, Assignments, Id, canonical

_OF_ONE_KEY = ("span", "repack", "story", "find", "merge", "move", "forget")
"""The methods of `History` that take a key first, and that its worker answers alone."""


class Part(NamedTuple):
    """A worker's share of a block: the answers and, for a state, all that it stores."""

    answers: Assignments
    reasons: tuple[bytes, Ints] = b"", np.zeros(0, np.int64)
    segments: tuple[Segment, ...] = ()


class Resident:
    """The streams on one worker, as `Pool.hire` makes it. `recall` is None without a state."""

    def __init__(
        self,
        place: int,
        places: int,
        threads: int,
        model: Model,
        window: Window,
        seed: int,
        recall: bool | None,
    ) -> None:
        self._history, self._stored = History(model, window, threads, seed), recall is not None
        if recall is not None:
            self._history.keep_for_state(recall)

    def __len__(self) -> int:
        return self._history.held()

    def ask(self, method: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
        """Call a method. A refusal is returned, as raising it would stop the calls behind it."""
        try:
            return getattr(self._history, method)(*arguments, **named)
        except (KeyError, ValueError) as refusal:
            return refusal

    def add(self, batch: Batch, recalled: Recollection) -> Part:
        history = self._history
        answers = replace(history.add_batch(batch, recalled), key=None, _ids=None)
        if not self._stored:
            return Part(answers)
        reasons = history.reasons()
        return Part(answers, reasons, tuple(s._replace(rows=bytes(s.rows)) for s in history.pack()))


class KeyedHistory:
    """Stands in for a `History`. `streams` gives each key's worker.

    If a worker is lost, `reload` is called to load the keys again from the state.
    """

    def __init__(
        self,
        model: Model,
        window: Window,
        seed: int,
        pool: Pool,
        reload: Callable[[History], None] | None,
    ) -> None:
        self._settings, self._pool, self._reload = (model, window, seed), pool, reload
        self._empty = empty = History(model, window, 1, seed)
        self.inputs, self.fingerprints = empty.inputs, empty.fingerprints
        self.names_of, self.threads = empty.names_of, 1
        self.streams: dict[str | None, int] = {}
        self._loads: Counter[int] = Counter()
        self._recall: bool | None = None
        self._parts: list[tuple[Ints, Part]] = []
        """Of the last block: each worker's rows, and what it made of them."""

    def __getattr__(self, name: str) -> Any:
        if name not in _OF_ONE_KEY:
            raise AttributeError(name)
        return partial(self._ask, name)

    def keep_for_state(self, recall: bool = True) -> None:
        self._recall = recall

    def add_batch(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        return self._pool.surviving(lambda: self._deal(batch, recalled or {})(), self._reopen)

    def send(self, batch: Batch) -> Callable[[], Assignments]:
        """Start on a batch; what is returned waits for its answers. Only without a state."""
        collect = self._pool.surviving(lambda: self._deal(batch, {}), self._reopen)
        return lambda: self._pool.surviving(collect, self._reopen)

    def add_one(self, id: Id | None, key: Id | None, *fields: Any) -> Assignment | str:
        self._house({canonical(key): 1})
        return cast(Assignment | str, self._call(key, "add_one", id, key, *fields))

    def try_one(self, batch: Batch, recalled: Recollection | None = None) -> Assignments:
        key = batch.keys[0] if batch.keys else None
        return cast(Assignments, self._call(key, "try_one", batch, recalled))

    def reasons(self) -> tuple[bytes, Ints]:
        found: dict[int, bytes] = {}
        for rows, (answers, (data, ends), _) in self._parts:
            entered = rows[(answers.cluster >= 0) & ~answers.repeat].tolist()
            cuts = pairwise([0, *ends.tolist()])
            found.update(zip(entered, (data[start:end] for start, end in cuts), strict=True))
        ordered = [found[row] for row in sorted(found)]
        return b"".join(ordered), np.cumsum(list(map(len, ordered)), dtype=np.int64)

    def pack(self) -> Iterator[Segment]:
        return (segment for _, part in self._parts for segment in part.segments)

    def load(
        self, key: Id | None, packed: Iterable[bytes], stories: Stories, *more: Any, **named: Any
    ) -> None:
        """The stream is loaded here first, since only this process can ask for its `stories`."""
        found, rows = [], list(packed)

        def noted(positions: Ints, clusters: Ints) -> Ints:
            found.append(stories(positions, clusters))
            return found[0]

        self._empty.load(key, rows, noted, *more, **named)
        self._empty.evict(key)
        self._house({canonical(key): len(found[0])})
        self._ask("load", key, rows, partial(_known, found[0]), *more, **named)

    def evict(self, key: Id | None) -> None:
        if canonical(key) in self.streams:
            self._ask("evict", key)
            self.streams.pop(canonical(key), None)

    def _ask(self, method: str, key: Id | None, *arguments: Any, **named: Any) -> Any:
        return self._call(key, method, key, *arguments, **named)

    def _call(self, key: Id | None, method: str, *arguments: Any, **named: Any) -> Any:
        def step() -> Any:
            worker = self._workers()[self.streams.get(canonical(key), 0)]
            return worker.call("ask", method, arguments, named)()

        result = self._pool.surviving(step, self._reopen)
        if isinstance(result, Exception):
            raise result
        return result

    def _reopen(self) -> None:
        assert self._reload is not None
        self.streams.clear()
        self._loads.clear()
        self._reload(cast(History, self))

    def _workers(self) -> list[Remote]:
        return self._pool.hire(Resident, *self._settings, self._recall)

    def _house(self, counts: dict[str | None, int]) -> None:
        """Count some keys' new items. New keys, largest first, go to the least loaded worker."""
        homes, loads = self.streams, self._loads
        for key in counts.keys() & homes.keys():
            loads[homes[key]] += counts[key]
        if new := [key for key in counts if key not in homes]:
            lightest = sorted((loads[place], place) for place in range(len(self._workers())))
            for key in sorted(new, key=counts.__getitem__, reverse=True):
                home = homes[key] = lightest[0][1]
                loads[home] += counts[key]
                heapq.heapreplace(lightest, (loads[home], home))

    def _homes(self, keys: list[Id | None]) -> Ints:
        """The worker for each of some new items, given their keys."""
        spellings, counts = Counter(keys), Counter[str | None]()
        for key, count in spellings.items():
            counts[canonical(key)] += count
        self._house(counts)
        homes = {key: self.streams[canonical(key)] for key in spellings}
        return np.fromiter(map(homes.__getitem__, keys), np.int64, len(keys))

    def _deal(self, batch: Batch, recalled: Recollection) -> Callable[[], Assignments]:
        size, ids, given, errors = batch.size, batch.ids, batch.keys, batch.errors
        good = np.delete(np.arange(size), list(errors))
        keys: list[Any] = given or [None] * size
        homes = self._homes([keys[row] for row in good.tolist()] if errors else keys)
        calls, workers = [], self._workers()
        for home in np.flatnonzero(np.bincount(homes)).tolist():
            rows = good[homes == home]
            places = np.flatnonzero(np.isin(rows, list(recalled))).tolist()
            own = {at: recalled[rows[at]] for at in places}
            calls.append((rows, workers[home].call("add", batch.take(rows), own)))

        def collect() -> Assignments:
            self._parts = [(rows, part()) for rows, part in calls]
            return replace(_in_order(size, errors, self._parts), key=given, _ids=ids)

        return collect


def _known(stories: Ints, *_: Ints) -> Ints:
    return stories


def _in_order(size: int, errors: dict[int, str], parts: list[tuple[Ints, Part]]) -> Assignments:
    """The workers' answers, back in the input's order."""
    whole, errors, linked = Assignments.refused(size, {}), dict(errors), 0
    for rows, (answers, *_) in parts:
        for name in COLUMNS:
            getattr(whole, name)[rows] = getattr(answers, name)
        order = np.arange(len(rows)) if answers._link_order is None else answers._link_order
        whole._link_order[rows] = linked + order  # type: ignore[index]
        errors.update((int(rows[row]), why) for row, why in answers.errors.items())
        whole.merged.update((int(rows[row]), ids) for row, ids in answers.merged.items())
        linked += len(rows)
    whole._links = b"".join(part.answers._links for _, part in parts)
    whole.errors = dict(sorted(errors.items()))
    return whole
