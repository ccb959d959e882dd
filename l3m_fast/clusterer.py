"""The public object: it takes items and corrections from any thread, one call at a time."""

import os
import threading
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from numbers import Integral
from operator import length_hint
from typing import TYPE_CHECKING, Any, Self, TypeVar

from l3m_fast.distributed import hire
from l3m_fast.distributed.ahead import answer_ahead
from l3m_fast.history.reading import EncoderLike
from l3m_fast.history.stages import Stages, unloaded
from l3m_fast.model import Model, kinds
from l3m_fast.model.settings import ModelLike, Settings
from l3m_fast.model.window import WindowLike
from l3m_fast.records import Chunk, Fields, Id, chunks, tables, values
from l3m_fast.records.chunk import CHUNK_ROWS, LONG_CHUNK_ROWS
from l3m_fast.results import Assignment, Assignments, Position
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.database import MEMORY, StateError
from l3m_fast.store.replay import Answered, Read, answer_file
from l3m_fast.store.stored_stages import StoredStages
from l3m_fast.store.writer import Marks, Store

if TYPE_CHECKING:
    from l3m_fast.store.query.reader import StateReader

T = TypeVar("T")
Items = Iterable[Id | Position] | Id | Position

_CLOSED = "this clusterer is closed"
_INTERRUPTED = "this clusterer was interrupted inside a block; start a new one"
_FORKED = "this clusterer's state belongs to the process that opened it, not to a forked child"
_writers: "weakref.WeakSet[Clusterer]" = weakref.WeakSet()


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def warn_of(errors: dict[int, str], rows: int) -> None:
    """Give one warning for all bad rows, at the line that called the caller."""
    if errors:
        row, why = next(iter(errors.items()))
        count = f"{len(errors)} of {rows} items"
        warnings.warn(f"{count} were not clustered; the first, row {row}: {why}", stacklevel=3)


class Clusterer:
    """Assigns each item, as it arrives, to a cluster whose id leads to its story for ever.

    >>> feed = Clusterer(threshold=0.5)
    >>> feed.add_many(["red apple pie", "train strike", "Red apple pie!"]).cluster
    array([0, 1, 0])
    >>> feed.add("train strike ends").link
    1

    Args:
        model: a `Model`, a preset's name or a path. By default the first good record picks one.
        threshold: instead of a model, join the nearest earlier item if their cosine is above this.
        window: link only to this many items, or this far back ("7d"). By default the model's.
        key: a field whose values split the input into independent streams.
        fields: where to find a role, such as {"text": "payload.body"}.
        sample: draw each link from the model's distribution, by `seed` and position.
        granularity: above 0 makes clusters finer, and below 0 coarser.
        embed: an encoder's name or folder, or any function from a list of texts to a 2-D array.
        threads: by default, every core. They change no answer.
        state: a file that keeps all of this, and every answer; or ":memory:". A setting that is
            left out is then the stored one. An answer is given only once it is on the disk.
        prune: erase the stored items that have left the window.
        date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/26.
        workers: spread the history over this many local Dask workers. They change no answer.
        client: or over an existing cluster: a `distributed.Client`, or a scheduler's address.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        threshold: float | None = None,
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
        named = None if embed is unloaded else embed
        settings = Settings.given(
            model, threshold, window, fields, named, granularity, key, date_order, sample, seed
        )
        self._lock = threading.RLock()
        self._unusable: str | None = None
        self._stored: StateReader | None = None
        self._team = team = hire(workers, client, threads, cores())
        self._store = store = None if state is None else Store(os.fspath(state), prune)
        with store.opening() if store else nullcontext(), team.opening() if team else nullcontext():
            spread = team and partial(team.history, reload=store and store.reload)
            make = partial(StoredStages, store) if store else Stages
            settings = store.agree(settings) if store else settings
            self._stages: Stages = make(settings, embed, min(int(threads or cores()), 256), spread)
            if team is not None:
                self._check_workers(self._stages)
                team.vetted()
            if store is not None:
                store.start(self.settings, self._stages.history if self._stages.model else None)
                _writers.add(self)
        self.fields.mapping.update(fields or {})  # `records` is for this run only, and not stored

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
                # About ten times as fast as a chunk of one, which builds arrays for every field.
                record = stages.fields.one(item, stages.reader.wants)
                answer = self._guarded(stages.history.add_one, *record)
            else:
                answers = self.add_chunk(Chunk([item]))
                answer = answers.errors[0] if answers.errors else answers[0]
        if isinstance(answer, str):
            raise ValueError(answer)
        return answer

    def add_many(self, items: Any, *, ids: Any = None, times: Any = None) -> Assignments:
        """Cluster an iterable, data frame or 2-D array. Bad items get errors, and a warning.

        `ids` and `times` give a value for each item, such as for the rows of an array.

        If the iterable or the encoder raises, the exception gets two attributes: `answers`, for the
        items that were clustered, and `unanswered`, the items that had been taken from an iterator
        and were not. The clusterer can go on from there.
        """
        parts: list[Assignments] = []
        taken: list[Chunk] = []

        def noted() -> Iterator[Chunk]:
            for chunk in chunks(items, self._chunk_size(items), ids=ids, times=times):
                for piece in self._pieces(chunk):
                    taken.append(piece)
                    yield piece

        try:
            for _, part in self._add_all(noted()):
                parts.append(part)
                del taken[0]
        except (Exception, KeyboardInterrupt) as error:
            answers, unanswered = Assignments.concatenate(parts), [r for c in taken for r in c.rows]
            vars(error).update(answers=answers, unanswered=unanswered)
            if parts:
                error.add_note(f"This exception's `answers` are the first {len(answers):,} items'.")
            raise
        answers = Assignments.concatenate(parts)
        answers.index = tables.index(items)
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
            answers = self._guarded(self._stages.add, self._stages.read(chunk))
            if callable(marks):
                marks = self._guarded(marks, answers)
            if self._store is not None:
                self._guarded(self._store.commit, marks)
            return answers

    def add_file(self, read: Read, *, whole: bool = False) -> Answered:
        """Each chunk that `read()` gives, with its answers.

        As far as a state has read the same file before, it gives the stored answers again. If some
        were pruned, they are left out with a warning or, if `whole`, StateError is raised.
        """
        if self._store is None:
            return self._add_all(read())
        return answer_file(
            self._store, read, self._add_all, lambda: self._twin().add_chunk, self.fields, whole
        )

    def marks(self, source: str) -> dict[str, Any]:
        """What a source has stored through `add_chunk`; nothing without a state."""
        with self._lock:
            return {} if self._store is None else self._guarded(self._store.marks, source)

    def lookup(self, item: Any) -> Assignment:
        """Where `add` would put an item now, without adding it. The clock does not move."""
        answers = self.lookup_row(item)
        if answers.errors:
            raise ValueError(answers.errors[0])
        return answers[0]

    def lookup_row(self, item: Any) -> Assignments:
        """`lookup` as one row of answers, which also has its `story`, or an error if it is bad."""
        with self._lock:
            stages = self._stages
            if stages.is_empty:
                return self._guarded(self._twin).add_chunk(Chunk([item]))
            width = self.fields.width
            batch = stages.reader.batch(Chunk([item]))
            if width is None:  # it has no vector to be compared with, and must not fix the width
                self.fields.width = batch.vectors = None
            if batch.errors:
                return Assignments.refused(1, batch.errors)
            return self._guarded(stages.try_one, batch)

    def story(self, cluster: int, *, key: Id | None = None) -> int:
        """The story that a cluster id leads to, after all merges.

        Here and in each correction, `key` names the stream if there are keys. An unknown key, story
        or id raises KeyError, and then nothing has changed.
        """
        return self.stories([cluster], key=key)[0]

    def stories(self, clusters: Iterable[int], *, key: Id | None = None) -> list[int]:
        """The `story` of each of many cluster ids."""
        with self._correcting(key) as stages:
            return self._attempt(stages.stories, key, _whole_numbers("a story's id", clusters))

    def merge(self, story: int, other: int, *more: int, key: Id | None = None) -> int:
        """Make stories one. Returns the surviving id: the largest's, and the oldest in a tie."""
        with self._correcting(key) as stages:
            return self._attempt(
                stages.merge, key, _whole_numbers("a story's id", [story, other, *more])
            )

    def move(self, ids: Items, to: int | None = None, *, key: Id | None = None) -> int:
        """Put the items with these ids into the story `to`, or into a new one. Returns their story.

        Where several items share an id, the latest is moved; `Position(n)` names exactly one.
        Without a state, only the items in the window can be moved or forgotten.
        """
        with self._correcting(key) as stages:
            story = None if to is None else _whole_numbers("a story's id", [to])[0]
            return self._attempt(stages.move, key, _item_ids(ids), story)

    def forget(self, ids: Items, *, key: Id | None = None) -> None:
        """Erase every item with one of these ids, from memory and from all of the state's files."""
        with self._correcting(key) as stages:
            try:
                self._attempt(stages.forget, key, _item_ids(ids))
            finally:  # a call that was cut short may have left this step to the next
                if self._store is not None and not self._unusable and not self._store.scrub():
                    raise StateError(
                        f"{self._store.path}: a reader is holding an old snapshot, so the write-"
                        "ahead log still has what was forgotten; close it, and forget again"
                    )

    def reconfigure(
        self,
        model: ModelLike | None = None,
        *,
        threshold: float | None = None,
        window: WindowLike | None = None,
        granularity: float | None = None,
        fields: Mapping[str, str] | None = None,
        embed: EncoderLike | None = None,
    ) -> None:
        """Go on under other settings, with every id and story kept. Those left out stay.

        With a state, the items in the window are encoded again from their stored texts. Without
        one, a model that reads them in another way raises ValueError, and nothing has changed.
        """
        Fields(fields)
        changes = Settings.given(model, threshold, window, fields, embed, granularity)
        with self._lock:
            successor = self._attempt(self._stages.successor, changes, embed, refusal=Exception)
            if self._team is not None:
                self._check_workers(successor)
            self._stages = self._attempt(self._stages.hand_over, successor, refusal=Exception)
            if self._team is not None:
                self._team.dismiss()

    @property
    def stored(self) -> "StateReader":
        """The stories with their terms and members, and explanations. It needs a state."""
        from l3m_fast.store.query.reader import StateReader

        with self._lock:
            if self._store is None:
                raise ValueError(
                    "a clusterer keeps no texts or reasons without a state: "
                    'give it state="feed.db", or state=":memory:"'
                )
            if self._unusable in (_CLOSED, _FORKED):
                raise ValueError(f"{self._unusable}; StateReader(path) reads its state")
            if self._stored is None:
                shared = (self._store.db, self._lock) if self._store.path == MEMORY else None
                self._stored = StateReader(self._store.path, _shared=shared)
            return self._stored

    def close(self, *, finished: bool = True) -> None:
        """Take no more items, and let go of the state.

        Unless the run has `finished`, pruning spares the answers that its next attempt will need.
        """
        with self._lock:
            if self._unusable == _FORKED:
                return
            sound, self._unusable = self._unusable is None, _CLOSED
            if self._stored is not None:
                self._stored.close()
                self._stored = None
            try:
                if finished and sound and isinstance(self._stages, StoredStages):
                    self._stages.finish()
            finally:
                for resource in filter(None, (self._team, self._store)):
                    resource.close()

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

    def _chunk_size(self, items: Any) -> int:
        signals = self.model.signals if self.model else ()
        text = signals and not any(isinstance(s, kinds.Vector | kinds.Cosine) for s in signals)
        size = LONG_CHUNK_ROWS if text or self.fields.key else CHUNK_ROWS
        if self.fields.key and self._team is None:
            # Each chunk brings every key's history into the cache again, so there should be few.
            return min(max(size, length_hint(items) // 4), 8 * size)
        return size

    def _pieces(self, chunk: Chunk) -> Iterator[Chunk]:
        """Cut a long chunk while a state's keys are many: they leave memory between chunks."""
        while self._store and len(chunk) > LONG_CHUNK_ROWS and not self._store.residents.are_few:
            yield chunk.slice(0, LONG_CHUNK_ROWS)
            chunk = chunk.slice(LONG_CHUNK_ROWS, len(chunk))
        yield chunk

    def _add_all(self, chunks: Iterable[Chunk], cursor: Cursor | None = None) -> Answered:
        if self._store is not None:
            return self._add_behind(self._store, chunks, cursor)
        if self._team is not None:
            return answer_ahead(chunks, self._send)
        return ((chunk, self.add_chunk(chunk)) for chunk in chunks)

    def _add_behind(self, store: Store, chunks: Iterable[Chunk], cursor: Cursor | None) -> Answered:
        """Commit each chunk while the next is read, and only then give its answers."""
        waiting: list[tuple[Chunk, Assignments]] = []
        failure: BaseException | None = None
        try:
            for chunk in chunks:
                with self._lock:
                    batch = self._stages.read(chunk)
                    answers = self._guarded(self._stages.add, batch, cursor and (cursor, chunk))
                    self._guarded(store.commit_behind)
                committed, waiting = waiting, [(chunk, answers)]
                yield from committed
        except (Exception, KeyboardInterrupt) as error:
            failure = error
        with self._lock:
            sound, self._unusable = self._unusable, _INTERRUPTED
            store.settle()
            self._unusable = sound
        yield from waiting
        if failure is not None:
            raise failure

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

    def _twin(self) -> "Clusterer":
        twin = Clusterer()
        twin._stages = self._stages.twin()
        return twin

    def _check_workers(self, stages: Stages) -> None:
        if self._team is not None and stages.settings.key is None:
            self._team.check_shardable(stages.asked)

    @contextmanager
    def _correcting(self, key: Id | None) -> Iterator[Stages]:
        with self._lock:
            if self._unusable:
                raise ValueError(self._unusable)
            if self._stages.is_empty:
                raise KeyError("there is no item yet")
            if key is None and self.settings.key is not None:
                raise KeyError(
                    f"the items are split by {self.settings.key!r}: give the key's value"
                )
            yield self._stages

    def _attempt(
        self, step: Callable[..., T], *arguments: Any, refusal: type[Exception] = KeyError
    ) -> T:
        """Run and commit a step that raises `refusal` only while it has changed nothing."""
        before = self._unusable
        try:
            result = self._guarded(step, *arguments)
        except refusal:
            self._unusable = before
            raise
        if self._store is not None:
            self._guarded(self._store.commit)
        return result

    def _guarded(self, step: Callable[..., T], *arguments: Any) -> T:
        """Run a step that changes the history. If it is cut short, refuse all later ones."""
        if self._unusable:
            raise ValueError(self._unusable)
        self._unusable = _INTERRUPTED
        result = step(*arguments)
        self._unusable = None
        return result


def _whole_numbers(what: str, numbers: Iterable[Any]) -> list[int]:
    for number in (numbers := list(numbers)):
        if isinstance(number, bool) or not isinstance(number, int | Integral):
            raise ValueError(f"{what} is a whole number, not {number!r}")
    return list(map(int, numbers))


def _item_ids(ids: Any) -> list[Id | Position]:
    """One id or several, each spelled as it would be in a record."""
    found: list[Id | Position] = []
    for id in [ids] if isinstance(ids, str | Position) or not isinstance(ids, Iterable) else ids:
        if isinstance(id, Position):
            found.append(Position(*_whole_numbers("a position", id)))
            continue
        try:
            spelled = None if id is None else values.identifier(id)
        except ValueError as error:
            raise ValueError(f"an id {error}") from None
        if spelled is None:
            raise ValueError("an id cannot be empty")
        found.append(spelled)
    if not found:
        raise ValueError("give one id or more")
    return found


def _leave_states_to_the_parent() -> None:
    for feed in _writers:
        if feed._store is not None and feed._unusable != _CLOSED:
            feed._lock, feed._unusable = threading.RLock(), _FORKED
            feed._store.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_states_to_the_parent)
