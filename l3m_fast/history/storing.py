"""Streams that a state can keep: pack them as segments of bytes, and bring them back."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from l3m_fast.engine.codec import segments
from l3m_fast.engine.codec.reasons import pack_reasons
from l3m_fast.engine.plan import BEST
from l3m_fast.engine.state import inherit
from l3m_fast.engine.state.compact import empty_stream
from l3m_fast.engine.state.corrections import move_items
from l3m_fast.engine.state.stream import Stream
from l3m_fast.history.streams import Ints, Streams
from l3m_fast.records import Batch
from l3m_fast.results import Id, canonical

_RUNNERS_UP = 8
_NEAR = 0.05
"""How far below the bar, as a cosine, the best rule looks for clusters that were nearly joined."""

Stories = Callable[[Ints, Ints], Ints]
"""From some items' positions and their clusters on arrival, to the stories that they are in now."""


class Span(NamedTuple):
    """How far a stream has got."""

    kept: int
    """The items before this position have left the window for good."""
    stop: int
    born: int
    """The ids below this have been given out."""
    clock: float
    """In seconds since 1970; NaN if no item had a time."""


class Segment(NamedTuple):
    """What a block added to one stream, with that stream's `Span`."""

    key: str | None
    kept: int
    stop: int
    born: int
    clock: float
    rows: bytes | memoryview


class StorableStreams(Streams):
    def keep_for_state(self, recall: bool = True) -> None:
        """From now on note each arrival's runners-up, and leave the merges to the state.

        With `recall`, the state looks up the ids of items from before `Span.kept`, and all later
        ones are looked up here. Without it, only live items can be repeated, edited or answered.
        """
        plan, block = self.core.plan, self.core.block
        block.keep_options = block.stored = True
        block.recalls = recall
        if plan.rule == BEST:
            plan.shortlist = _RUNNERS_UP
            lead = plan.weights[plan.signals[plan.lead].offset] if plan.lead >= 0 else 0.0
            plan.floor = plan.dummy - (_NEAR * lead if lead > 0 else np.inf)

    def reasons(self) -> tuple[bytes, Ints]:
        """For the decided block's new items, in input order: their reasons, and where each ends."""
        return pack_reasons(self.core)

    def pack(self) -> Iterator[Segment]:
        """A segment for each stream that the decided block added to, valid until the next call."""
        segments.pack_block(self.core)
        parcel = self.core.parcel
        start, data = 0, parcel.data.view().data
        for number, end, kept, stop, born, clock in parcel.segments.view().tolist():
            yield Segment(self._keys[number], kept, stop, born, clock, data[start:end])
            start = end

    def repack(self, key: Id | None, start: int, stop: int) -> bytes:
        """The segment for some positions as it is now. `stop` must be above `Span.kept`."""
        span = self.span(key)
        if not max(start, span.kept) < stop <= span.stop:
            raise ValueError(f"positions {start} to {stop} are not in memory")
        segments.pack_segment(self.core, self._stream(key), start, stop)
        return self.core.parcel.data.tobytes()

    def span(self, key: Id | None) -> Span:
        return Span(*segments.span_of(self._stream(key)))

    def load(
        self,
        key: Id | None,
        packed: Iterable[bytes],
        stories: Stories,
        pinned: Iterable[int] = (),
        born: int = 0,
        legacy: bool = False,
    ) -> None:
        """Bring a stream back from its segments, oldest first. A malformed one raises ValueError.

        `pinned` are the stories that people have moved items into or out of, and `born` is the
        least id that may still be given out. `legacy` segments are of format 1.
        """
        stream = self._open(key)
        for rows in packed:
            segments.unpack_segment(self.core, stream, rows, legacy)
        self.pipeline.seen += len(stream.items)
        positions = stream.base + np.arange(len(stream.items))
        self._regroup(key, stories(positions, stream.items.view()["cluster"].copy()))
        corrected = np.fromiter(pinned, np.int64)
        move_items(self.core, self._place(key), positions[:0], -1, corrected)
        stream.born = max(stream.born, born, int(corrected.max(initial=-1)) + 1)

    def evict(self, key: Id | None) -> None:
        """Free a stream's memory, if it has any."""
        if canonical(key) in self.streams:
            empty_stream(self._open(key))
            self._vacant.append(self.streams.pop(canonical(key)))

    def refingerprint(self, key: Id | None, batch: Batch) -> None:
        """Complete a stream of `legacy` segments from a row of text for each item in its `span`."""
        self._check_rows(key, batch)
        inherit.refingerprint(self.core, self._stream(key), self.inputs.of_batch(batch)[0])

    def inherit(self, old: "StorableStreams", key: Id | None, batch: Batch | None) -> None:
        """Take over a stream from another model's history, with every id, answer and story.

        `batch` has a row for each position in the old `span`, read for this model. If it has no
        vectors, the old ones are used. With no batch the items stay as they were encoded, and
        ValueError is raised unless both models have the same signals.
        """
        was, (kept, stop, *_) = old._stream(key), old.span(key)
        stories = was.clusters.view()["id"][was.slots.view()[kept - was.base :]]
        if batch is not None:
            old._check_rows(key, batch)
            self._encode_again(was, key, batch)
            self._regroup(key, stories)
        elif self._settings[0].untrained().signals == old._settings[0].untrained().signals:
            self.load(key, [old.repack(key, kept, stop)], lambda *_: stories)
        else:
            raise ValueError(
                "the new model reads the items in another way, and only a clusterer with a state "
                "keeps their texts"
            )
        inherit.finish_inheriting(self.core, self._stream(key), was)

    def _encode_again(self, was: Stream, key: Id | None, batch: Batch) -> None:
        plan, stream, vectors = self.core.plan, self._open(key), batch.vectors
        if vectors is None and plan.vectors and len(was.dense.rows):
            vectors = was.dense.rows.view().reshape(len(was.items), -1)[was.kept - was.base :]
        inherit.begin_inheriting(self.core, stream, was.kept)
        needs_times, plan.needs_times = plan.needs_times, False
        keys = None if key is None else [key] * batch.size
        self.core.block.arrivals.stretch(0)
        self.take(replace(batch, ids=None, parents=None, keys=keys, vectors=vectors, errors={}))
        plan.needs_times = needs_times
        inherit.inherit(self.core, stream, was)

    def _check_rows(self, key: Id | None, batch: Batch) -> None:
        kept, stop, *_ = self.span(key)
        if batch.size != stop - kept:
            raise ValueError(f"expected {stop - kept} rows, not {batch.size}")

    def _regroup(self, key: Id | None, stories: Ints) -> None:
        ids, slots = np.unique(np.asarray(stories, np.int64), return_inverse=True)
        segments.regroup(self.core, self._stream(key), ids, slots)

    def _open(self, key: Id | None) -> Stream:
        """A key's stream, which is made if there is none. It is valid until another is made."""
        number, streams = self._place(key), self.core.streams
        streams.resize(max(len(streams), number + 1))
        return streams[number]

    def _stream(self, key: Id | None) -> Stream:
        if canonical(key) not in self.streams:
            raise KeyError(
                "there is no item yet" if key is None else f"no item has the key {key!r}"
            )
        return self._open(key)
