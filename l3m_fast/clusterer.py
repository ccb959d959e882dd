"""The public object: it takes items from any thread, and answers only what is committed."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from numbers import Integral
from operator import length_hint
from typing import TYPE_CHECKING, Any, Self, TypeVar

from l3m_fast.distributed import hire
from l3m_fast.distributed.ahead import answer_ahead
from l3m_fast.history.reading import EncoderLike
from l3m_fast.history.stages import Stages
from l3m_fast.model import Model, kinds
from l3m_fast.model.settings import ModelLike, Settings
from l3m_fast.model.window import Window, WindowLike
from l3m_fast.records import Chunk, Fields, chunks
from l3m_fast.records.chunk import CHUNK_ROWS, LONG_CHUNK_ROWS
from l3m_fast.results import Assignment, Assignments
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.database import MEMORY
from l3m_fast.store.replay import Answered, Read, answer_file
from l3m_fast.store.writer import Marks, Store

if TYPE_CHECKING:
    from l3m_fast.store.query.reader import StateReader

T = TypeVar("T")

_CLOSED = "this clusterer is closed"


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def warn_of(errors: dict[int, str], rows: int) -> None:
    """Give the caller's caller one warning for all bad rows."""
    if errors:
        row, why = next(iter(errors.items()))
        count = f"{len(errors)} of {rows} items"
        warnings.warn(f"{count} were not clustered; the first, row {row}: {why}", stacklevel=3)


class Clusterer:
    """Assigns each item, as it arrives, to a cluster whose id never changes.

    >>> feed = Clusterer(Model.threshold(0.5))
    >>> feed.add_many(["red apple pie", "train strike", "Red apple pie!"]).cluster
    array([0, 1, 0])
    >>> feed.add("train strike ends").link
    1

    Args:
        model: a `Model`, a preset's name or a path. By default `vectors` if the first good record
            has a vector, else `news`.
        window: link only to this many items, or this far back ("7d"). By default the model's.
        key: a field whose values split the input into independent streams.
        fields: where to find a role, such as {"text": "payload.body"}.
        sample: draw each link from the model's distribution, by `seed` and position.
        granularity: above 0 makes clusters finer, and below 0 coarser.
        embed: an encoder's name or folder, or any function from a list of texts to a 2-D array.
        threads: by default, every core. They change no answer.
        state: a file that keeps all of this, and every answer; or ":memory:". A setting that is
            left out is then the stored one.
        prune: delete the stored answers of items that have left the window.
        date_order: "dmy" or "mdy", for dates such as 03/04/2026.
        workers: spread the history over this many local Dask workers. They change no answer.
        client: or over an existing cluster: a `distributed.Client`, or a scheduler's address.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        window: WindowLike | None = None,
        key: str | None = None,
        fields: Mapping[str, str] | None = None,
        sample: bool | None = None,
        seed: int | None = None,
        granularity: float | None = None,
        embed: EncoderLike | None = None,
        threads: int | None = None,
        state: str | os.PathLike[str] | None = None,
        prune: bool = False,
        date_order: str | None = None,
        workers: int | None = None,
        client: Any = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, Integral) and threads >= 1):
            raise ValueError(f"threads must be 1 or more, not {threads!r}")
        if prune and state is None:
            raise ValueError("there is nothing to prune without a state")
        Fields(fields, key, date_order)  # bad ones fail before a state is opened
        settings = Settings.given(
            model, window, fields, embed, key, date_order, sample, seed, granularity
        )
        self._lock = threading.RLock()
        self._unusable: str | None = None
        self._stored: StateReader | None = None
        self._team = team = hire(workers, client, threads, cores())
        self._store = store = None if state is None else Store(os.fspath(state), prune)
        with store.opening() if store else nullcontext(), team.opening() if team else nullcontext():
            settings = store.agree(settings) if store else settings
            self._stages = stages = Stages(
                settings, embed, min(int(threads or cores()), 256), team, store
            )
            if prune and settings.window_of(stages.asked) == Window():
                raise ValueError("pruning needs a window, such as 50000 or 7d")
            if team is not None:
                team.vetted()
            if store is not None:
                store.start(stages.settings, stages.history if stages.model else None)

    @property
    def model(self) -> Model | None:
        """The model in use. If none was named, it is None until the first good record."""
        return self._stages.model or (self._stages.asked if self.settings.model else None)

    @property
    def settings(self) -> Settings:
        """Those given, or the stored ones."""
        return self._stages.settings

    @property
    def fields(self) -> Fields:
        """Where each role is read from."""
        return self._stages.fields

    def add(self, item: Any) -> Assignment:
        """Cluster a mapping, a string or a 1-D array. A bad one raises ValueError."""
        with self._lock:
            stages = self._stages
            if stages.model is not None and stages.reader.encoder is None and self._store is None:
                record = stages.fields.one(item, stages.reader.wants)
                answer = self._guarded(stages.history.add_one, *record)
            else:
                answers = self.add_chunk(Chunk([item]))
                answer = answers.errors[0] if answers.errors else answers[0]
        if isinstance(answer, str):
            raise ValueError(answer)
        return answer

    def add_many(self, items: Any) -> Assignments:
        """Cluster an iterable, data frame or 2-D array. Bad items get errors, and a warning."""
        text = self.model and not any(
            isinstance(s, kinds.Vector | kinds.Cosine) for s in self.model.signals
        )
        size = LONG_CHUNK_ROWS if text or self.fields.key else CHUNK_ROWS
        if self.fields.key and self._team is None:
            # Each chunk fetches every key's history again, so there should be few.
            size = min(max(size, length_hint(items) // 4), 8 * size)
        answers = Assignments.concatenate([part for _, part in self._add_all(chunks(items, size))])
        warn_of(answers.errors, len(answers))
        return answers

    def add_chunk(
        self, chunk: Chunk, marks: Marks | Callable[[Assignments], Marks] | None = None
    ) -> Assignments:
        """Cluster one block from a reader, without a warning.

        A state stores `marks` ({source: {name: value}}) in the same transaction. They may be a
        function of the answers.
        """
        with self._lock:
            answers = self._add_chunk(chunk, None)
            if callable(marks):
                marks = self._guarded(marks, answers)
            if self._store is not None:
                self._guarded(self._store.commit, marks)
            return answers

    def add_file(self, read: Read) -> Answered:
        """Each chunk that `read()` gives, with its answers. A stored prefix is only replayed."""
        if self._store is None:
            return self._add_all(read())
        return answer_file(self._store, read, self._add_all, lambda: self._twin().add_chunk)

    def marks(self, source: str) -> dict[str, Any]:
        """What a source has stored through `add_chunk`; nothing without a state."""
        with self._lock:
            return {} if self._store is None else self._guarded(self._store.marks, source)

    def lookup(self, item: Any) -> Assignment:
        """Where `add` would put an item now, without adding it. The clock does not move."""
        with self._lock:
            stages = self._stages
            if stages.model is None or not stages.history.streams:
                return self._guarded(self._twin).add(item)
            width = self.fields.width
            batch = stages.reader.batch(Chunk([item]))
            if width is None:  # it has no vector to be compared with, and must not fix the width
                self.fields.width = batch.vectors = None
            errors = (
                batch.errors or (answers := self._guarded(stages.history.try_one, batch)).errors
            )
        if errors:
            raise ValueError(errors[0])
        return answers[0]

    @property
    def stored(self) -> "StateReader":
        """The clusters with their terms and members, and explanations. It needs a state."""
        from l3m_fast.store.query.reader import StateReader

        with self._lock:
            if self._store is None:
                raise ValueError(
                    "a clusterer keeps no texts or reasons without a state: "
                    'give it state="feed.db", or state=":memory:"'
                )
            if self._unusable == _CLOSED:
                raise ValueError(f"{_CLOSED}; StateReader(path) reads its state")
            if self._stored is None:
                shared = (self._store.db, self._lock) if self._store.path == MEMORY else None
                self._stored = StateReader(self._store.path, _shared=shared)
            return self._stored

    def close(self, *, finished: bool = True) -> None:
        """Take no more items, and let go of the state. Only a `finished` run prunes its files."""
        with self._lock:
            sound, self._unusable = self._unusable is None, _CLOSED
            if self._stored is not None:
                self._stored.close()
                self._stored = None
            if self._team is not None:
                self._team.close()
            if self._store is not None:
                self._store.close(finished and sound)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close(finished=kind is None)

    def __getstate__(self) -> dict[str, Any]:
        if self._store is not None:
            raise TypeError("a clusterer with a state cannot be copied; open the state again")
        if self._team is not None:
            raise TypeError("a clusterer with workers cannot be copied; give it a state instead")
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def _add_all(self, chunks: Iterable[Chunk], cursor: Cursor | None = None) -> Answered:
        """With a state, a chunk is committed while the next is clustered, and answered then."""
        if self._store is None and self._team is not None:
            yield from answer_ahead(chunks, self._send)
            return
        if self._store is None:
            yield from ((chunk, self.add_chunk(chunk)) for chunk in chunks)
            return
        waiting: list[tuple[Chunk, Assignments]] = []
        for chunk in chunks:
            with self._lock:
                answers = self._add_chunk(chunk, cursor)
                self._guarded(self._store.commit_behind)
            yield from waiting
            waiting = [(chunk, answers)]
        with self._lock:
            self._guarded(self._store.settle)
        yield from waiting

    def _send(self, chunk: Chunk) -> Callable[[], Assignments]:
        with self._lock:
            batch = self._stages.read(chunk)
            if isinstance(batch, Assignments):
                return lambda: batch
            collect = self._guarded(self._stages.history.send, batch)

        def receive() -> Assignments:
            with self._lock:
                return self._guarded(collect)

        return receive

    def _add_chunk(self, chunk: Chunk, cursor: Cursor | None) -> Assignments:
        return self._guarded(self._stages.add, self._stages.read(chunk), chunk, cursor)

    def _twin(self) -> "Clusterer":
        twin = Clusterer()
        twin._stages = self._stages.twin()
        return twin

    def _guarded(self, step: Callable[..., T], *arguments: Any) -> T:
        """Run a step that changes the history. One cut short must not lead to wrong answers."""
        if self._unusable:
            raise ValueError(self._unusable)
        self._unusable = "this clusterer was interrupted inside a block; start a new one"
        result = step(*arguments)
        self._unusable = None
        return result
