"""The public object: it takes items and corrections from any thread, one call at a time."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from numbers import Integral
from operator import length_hint
from typing import TYPE_CHECKING, Any, Self, TypeVar

from l3m_fast.distributed import hire
from l3m_fast.distributed.ahead import answer_ahead
from l3m_fast.history.guard import CLOSED, FORKED, Guard
from l3m_fast.history.naming import AmbiguousId, Items, item_ids, story_ids
from l3m_fast.history.reading import EncoderLike
from l3m_fast.history.stages import Stages, unloaded
from l3m_fast.model import Model, kinds
from l3m_fast.model.settings import ModelLike, Settings
from l3m_fast.model.window import WindowLike
from l3m_fast.records import Chunk, Fields, Id, chunks, tables
from l3m_fast.records.chunk import CHUNK_ROWS, LONG_CHUNK_ROWS
from l3m_fast.results import Assignment, Assignments, Gathering
from l3m_fast.store import behind
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.database import MEMORY
from l3m_fast.store.replay import Answered, Read, answer_file
from l3m_fast.store.stored_stages import StoredStages
from l3m_fast.store.writer import Marks, Store

if TYPE_CHECKING:
    from l3m_fast.store.query.reader import StateReader

T = TypeVar("T")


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
        self._guard = Guard()
        self._stored: StateReader | None = None
        self._team = team = hire(workers, client, threads, cores())
        self._store = store = None if state is None else Store(os.fspath(state), prune)
        with store.opening() if store else nullcontext(), team.opening() if team else nullcontext():
            reload = store.reload if store else None
            spread = partial(team.history, reload=reload) if team else None
            make = partial(StoredStages, store) if store else Stages
            settings = store.agree(settings) if store else settings
            self._stages: Stages = make(settings, embed, min(int(threads or cores()), 256), spread)
            if team is not None:
                self._check_workers(self._stages)
                team.vetted()
            if store is not None:
                store.start(self.settings, self._stages.history if self._stages.model else None)
                self._guard.bind_to_process(store.abandon)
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
        with self._guard.lock:
            stages = self._stages
            if stages.model is not None and stages.reader.encoder is None and self._store is None:
                # About ten times as fast as a chunk of one, which builds arrays for every field.
                record = stages.fields.one(item, stages.reader.wants)
                answer = self._guard.run(stages.history.add_one, *record)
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
        gathering = Gathering(length_hint(items))
        taken: list[Chunk] = []

        def noted() -> Iterator[Chunk]:
            for chunk in chunks(items, self._chunk_size(items), ids=ids, times=times):
                taken.append(chunk)
                yield chunk

        try:
            for _, part in self._add_all(noted()):
                gathering.add(part)
                taken[0] = taken[0].slice(len(part), len(taken[0]))
                if not len(taken[0]):
                    del taken[0]
        except (Exception, KeyboardInterrupt) as error:
            answers, unanswered = gathering.whole(), [r for c in taken for r in c.rows]
            vars(error).update(answers=answers, unanswered=unanswered)
            if len(answers):
                error.add_note(f"This exception's `answers` are the first {len(answers):,} items'.")
            raise
        answers = gathering.whole()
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
        with self._guard.lock:
            answers = self._add(chunk)
            if callable(marks):
                marks = self._guard.run(marks, answers)
            if self._store is not None:
                self._guard.run(self._store.commit, marks)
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
        with self._guard.lock:
            return {} if self._store is None else self._guard.run(self._store.marks, source)

    def lookup(self, item: Any) -> Assignment:
        """Where `add` would put an item now, without adding it. The clock does not move."""
        answers = self.lookup_row(item)
        if answers.errors:
            raise ValueError(answers.errors[0])
        return answers[0]

    def lookup_row(self, item: Any) -> Assignments:
        """`lookup` as one row of answers, which also has its `story`, or an error if it is bad."""
        with self._guard.lock:
            stages = self._stages
            if stages.is_empty:
                return self._guard.run(self._twin).add_chunk(Chunk([item]))
            width, counts_seconds = self.fields.width, self.fields.times.counts_seconds
            batch = stages.reader.batch(Chunk([item]))
            self.fields.times.counts_seconds = counts_seconds
            if width is None:  # it has no vector to be compared with, and must not fix the width
                self.fields.width = batch.vectors = None
            if batch.errors:
                return Assignments.refused(1, batch.errors)
            return self._guard.run(stages.try_one, batch)

    def story(self, cluster: int, *, key: Id | None = None) -> int:
        """The story that a cluster id leads to, after all merges.

        Here and in each correction, `key` names the stream if there are keys. An unknown key, story
        or id raises KeyError, and then nothing has changed.
        """
        return self.stories([cluster], key=key)[0]

    def stories(self, clusters: Iterable[int], *, key: Id | None = None) -> list[int]:
        """The `story` of each of many cluster ids."""
        with self._correcting(key) as stages:
            return self._guard.run(stages.stories, key, story_ids(clusters), harmless=KeyError)

    def merge(self, story: int, other: int, *more: int, key: Id | None = None) -> int:
        """Make stories one. Returns the surviving id: the largest's, and the oldest in a tie."""
        with self._correcting(key) as stages:
            return self._correct(stages.merge, key, story_ids([story, other, *more]))

    def move(self, ids: Items, to: int | None = None, *, key: Id | None = None) -> int:
        """Put the items with these ids into the story `to`, or into a new one. Returns their story.

        Where several items share an id, the latest is moved; `Position(n)` names exactly one.
        Without a state, only the items in the window can be moved or forgotten.
        """
        with self._correcting(key) as stages:
            story = None if to is None else story_ids([to])[0]
            return self._correct(stages.move, key, item_ids(ids), story)

    def forget(self, ids: Items, *, key: Id | None = None) -> int:
        """Erase every item with one of these ids, from memory and from all of the state's files.

        Returns how many, earlier versions included. A row number that several unrelated stored
        items have raises ValueError, which lists their positions.
        """
        with self._correcting(key) as stages:
            try:
                return self._correct(stages.forget, key, item_ids(ids))
            finally:  # an earlier call that was cut short may have left this step to do
                if self._store is not None and not self._guard.refusal:
                    self._store.scrub(insist=True)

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
        with self._guard.lock:
            self._guard.check()
            self._check_workers(successor := self._stages.successor(changes, embed))
            self._stages = self._correct(self._stages.hand_over, successor, harmless=Exception)
            if self._team is not None:
                self._team.dismiss()

    @property
    def stored(self) -> "StateReader":
        """The stories with their terms and members, and explanations. It needs a state."""
        from l3m_fast.store.query.reader import StateReader

        with self._guard.lock:
            if self._store is None:
                raise ValueError(
                    "a clusterer keeps no texts or reasons without a state: "
                    'give it state="feed.db", or state=":memory:"'
                )
            if self._guard.refusal in (CLOSED, FORKED):
                raise ValueError(f"{self._guard.refusal}; StateReader(path) reads its state")
            if self._stored is None:
                shared = (self._store.db, self._guard.lock) if self._store.path == MEMORY else None
                self._stored = StateReader(self._store.path, _shared=shared)
            return self._stored

    def close(self, *, finished: bool = True) -> None:
        """Take no more items, and let go of the state.

        Unless the run has `finished`, pruning spares the answers that its next attempt will need.
        """
        with self._guard.lock:
            if self._guard.refusal == FORKED:
                return
            sound, self._guard.refusal = self._guard.refusal is None, CLOSED
            if self._stored is not None:
                self._stored.close()
                self._stored = None
            try:
                if finished and sound and isinstance(self._stages, StoredStages):
                    self._stages.finish()
            finally:
                if self._team is not None:
                    self._team.close()
                if self._store is not None:
                    self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        self.close(finished=kind is None)

    def __getstate__(self) -> dict[str, Any]:
        if self._store is not None:
            raise TypeError("a clusterer with a state cannot be copied; open the state again")
        if self._team is not None:
            raise TypeError("a clusterer with workers cannot be copied; give it a state instead")
        return vars(self)

    def _chunk_size(self, items: Any) -> int:
        signals = self.model.signals if self.model else ()
        text = signals and not any(isinstance(s, kinds.Vector | kinds.Cosine) for s in signals)
        size = LONG_CHUNK_ROWS if text or self.fields.key else CHUNK_ROWS
        if self.fields.key and self._team is None:
            # Each chunk brings every key's history into the cache again, so there should be few.
            # A state gets more, as it commits one while the next is clustered.
            return min(max(size, length_hint(items) // (4 if self._store else 2)), 8 * size)
        return size

    def _add(self, chunk: Chunk, cursor: Cursor | None = None) -> Assignments:
        """Cluster a chunk and, with a state, add it to the open transaction."""
        source = () if cursor is None else [(cursor, chunk)]
        return self._guard.run(self._stages.add, self._stages.read(chunk), *source)

    def _add_all(self, chunks: Iterable[Chunk], cursor: Cursor | None = None) -> Answered:
        if self._store is not None:
            add = partial(self._add, cursor=cursor)
            chunks = behind.pieces(self._store, chunks) if self.settings.key else chunks
            return behind.commit_behind(self._store, self._guard, chunks, add)
        if self._team is not None:
            return answer_ahead(chunks, self._send)
        return ((chunk, self.add_chunk(chunk)) for chunk in chunks)

    def _send(self, chunk: Chunk) -> Callable[[], Assignments]:
        with self._guard.lock:
            batch = self._stages.read(chunk)
            if isinstance(batch, Assignments):
                return lambda: batch
            collect = self._guard.run(self._stages.history.send, batch)

        def receive() -> Assignments:
            with self._guard.lock:
                return self._guard.run(collect)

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
        with self._guard.lock:
            self._guard.check()
            if self._stages.is_empty:
                raise KeyError("there is no item yet")
            if key is None and self.settings.key is not None:
                raise KeyError(
                    f"the items are split by {self.settings.key!r}: give the key's value"
                )
            yield self._stages

    def _correct(
        self, step: Callable[..., T], *arguments: Any, harmless: Any = (KeyError, AmbiguousId)
    ) -> T:
        """Run and commit a step, which raises what is `harmless` only if nothing has changed."""
        result = self._guard.run(step, *arguments, harmless=harmless)
        if self._store is not None:
            self._guard.run(self._store.commit)
        return result
