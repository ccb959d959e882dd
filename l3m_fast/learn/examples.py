"""Labelled items as columns: reading them, checking them, and cutting them into parts."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from l3m_fast.history import inputs
from l3m_fast.history.reading import Reader
from l3m_fast.model import Model, kinds
from l3m_fast.model.window import Window, WindowLike
from l3m_fast.records import Batch, Chunk, Wants

Rows = NDArray[np.int64]

HELD_OUT = 0.2
_TIME, _DAY = 0, 86400
"""The first number of every batch is its time."""

NO_LABELS = "no item has a label; add a 'label' field, or pick one with --field label=NAME"
_NO_CORRECT = ", so there is no example of a correct link"
NONE_NEAR = f"no two items within a window share a label, copies and blanks aside{_NO_CORRECT}"
NO_WRONG = ", so there is no example of a wrong link"


def numbered(values: Iterable[Any]) -> Rows:
    """Each value's number in order of first appearance, and -1 for None."""
    numbers: dict[Any, int] = {None: -1}
    return np.array([numbers.setdefault(value, len(numbers) - 1) for value in values], np.int64)


@dataclass
class Examples:
    """Good records. `streams` numbers their keys, and `labels` their gold clusters or is -1."""

    batch: Batch
    wants: Wants
    streams: Rows
    labels: Rows

    @classmethod
    def of(cls, batch: Batch, wants: Wants) -> "Examples":
        keys = batch.keys or [0] * batch.size
        names = batch.strings[wants.strings.index("label")] or [None] * batch.size
        labels = numbered(
            None if n is None else (key, n) for key, n in zip(keys, names, strict=True)
        )
        return cls(batch, wants, numbered(keys), labels)

    @classmethod
    def read(cls, chunks: Iterable[Chunk], reader: Reader) -> "Examples":
        """A bad record raises a ValueError that says where it is."""
        batches, before = [], 0
        for chunk in chunks:
            batches.append(checked_batch(chunk, reader, before))
            before += len(chunk)
        return cls.of(_joined(batches, reader.wants), reader.wants)

    def __len__(self) -> int:
        return self.batch.size

    def column(self, field: str) -> list[str | None]:
        return self.batch.strings[self.wants.strings.index(field)] or [None] * len(self)

    def pick(self, rows: Rows, streams: Rows | None = None) -> "Examples":
        """Some rows, in that order; in their own streams unless others are given."""
        keys = (self.streams[rows] if streams is None else streams).tolist()
        picked = replace(self.batch.take(rows), keys=keys)
        pairs = zip(keys, self.labels[rows].tolist(), strict=True)
        labels = numbered(None if pair[1] < 0 else pair for pair in pairs)
        return Examples(picked, self.wants, numbered(keys), labels)

    def links(self, window: int, rows: Rows) -> int:
        """How many links some rows have among themselves, at most."""
        sizes = np.bincount(self.streams[rows])
        reach = np.minimum(sizes, window)
        return int((reach * (2 * sizes - reach) // 2).sum())

    def trimmed(self, window: int, links: float) -> "Examples":
        """The items up to the last labelled one, from where they have no more than `links`."""
        rows = np.arange(np.flatnonzero(self.labels >= 0)[-1] + 1)
        if self.links(window, np.arange(len(self))) <= links:
            return self
        while self.links(window, rows) > links:
            rows = rows[len(rows) // 10 + 1 :]
        part = self.pick(rows)
        return self if part.fault() else part

    def fault(self) -> str | None:
        """Why nothing can be learned from these, if so."""
        labelled = self.labels >= 0
        clusters = len(np.unique(self.labels[labelled]))
        if not len(self):
            return "there are no items"
        if not clusters:
            return NO_LABELS
        if clusters == labelled.sum():
            return f"no two items share a label (all are singletons){_NO_CORRECT}"
        if clusters == len(np.unique(self.streams[labelled])):
            return f"all items of a stream share one label (a single cluster){NO_WRONG}"
        return None

    def require(self, purpose: str, window: WindowLike | None = None) -> None:
        """Raise a ValueError if these cannot serve the purpose."""
        if fault := self.fault():
            raise ValueError(f"cannot {purpose}: {fault}")
        labels = self.labels[self.streams.argsort(kind="stable")]
        places = labels.argsort(kind="stable")[(labels < 0).sum() :]
        if np.diff(places)[np.diff(labels[places]) == 0].min() > Window.parse(window).count:
            raise ValueError(f"cannot {purpose}: {NONE_NEAR}")

    def split(self) -> "tuple[Examples, Examples]":
        """Hold out the last streams or, of few streams, each one's tail; nothing if that fails."""
        rows, labelled = np.arange(len(self)), self.labels >= 0
        scored = np.unique(self.streams[labelled])
        held = np.isin(self.streams, scored[round(len(scored) * (1 - HELD_OUT)) :])
        if len(scored) < 5:
            held[:] = False
            for stream in scored:
                mine = rows[labelled & (self.streams == stream)]
                held |= (self.streams == stream) & (rows >= mine[int(len(mine) * (1 - HELD_OUT))])
        head = self.pick(rows[~held])
        # A tail follows its own past, which stays as unscored context.
        kept = np.isin(self.streams, self.streams[held]) & (rows <= rows[labelled][-1])
        tail = self.pick(rows[kept])
        tail.labels[~held[kept]] = -1
        return (self, self) if head.fault() or tail.fault() else (head, tail)

    def dated(self) -> "Examples":
        """A copy in which an item with no time has that of the one before it in its stream.

        Each stream must start with a time, as it must under a duration window.
        """
        copy = self.pick(np.arange(len(self)))
        times, order = copy.batch.numbers[:, _TIME], self.streams.argsort(kind="stable")
        latest = np.maximum.accumulate(np.isfinite(times[order]) * np.arange(len(self)))
        times[order] = times[order[latest]]
        return copy

    def from_first_label(self) -> "Examples":
        """Without the context before the first labelled item, so that a tail starts cold."""
        return self.pick(np.arange((self.labels >= 0).argmax(), len(self)))

    def thinned(self, copies: int, rng: np.random.Generator) -> "Examples":
        """These streams, and copies that lack some items and clusters.

        In every other copy the clusters overlap more, so that a model cannot rely on their coming
        one at a time: those with times start closer together, and the others are shuffled.
        """
        parts = [np.arange(len(self))]
        for _ in range(copies - 1):
            kept = rng.random(self.labels.max() + 2) < rng.uniform(0.6, 1)
            kept[-1] = True
            parts.append(
                np.flatnonzero(kept[self.labels] & (rng.random(len(self)) < rng.uniform(0.5, 1)))
            )
        dated = bool(np.isfinite(self.batch.numbers[:, _TIME]).all())
        times = [self.batch.numbers[rows, _TIME] for rows in parts]
        for copy in range(1, copies, 2):
            times[copy] = self._crowded(rng)[parts[copy]] if dated else times[copy] * np.nan
            order = (
                times[copy].argsort(kind="stable") if dated else rng.permutation(len(parts[copy]))
            )
            parts[copy], times[copy] = parts[copy][order], times[copy][order]
        count = self.streams.max() + 1
        streams = [self.streams[rows] + copy * count for copy, rows in enumerate(parts)]
        picked = self.pick(np.concatenate(parts), np.concatenate(streams))
        picked.batch.numbers[:, _TIME] = np.concatenate(times)
        return picked

    def _crowded(self, rng: np.random.Generator) -> NDArray[np.float64]:
        """The items' times, with each cluster moved by whole days to start in a shorter span."""
        times, alone = self.batch.numbers[:, _TIME], self.labels.max() + 1 + np.arange(len(self))
        groups = np.where(self.labels >= 0, self.labels, alone)
        starts = np.full(groups.max() + 1, np.inf)
        np.minimum.at(starts, groups, times)
        since = starts[groups] - times.min()
        moved: NDArray[np.float64] = times - since * rng.uniform(0.7, 0.99) // _DAY * _DAY
        return moved


def checked_batch(chunk: Chunk, reader: Reader, before: int) -> Batch:
    """The chunk's columns. `before` counts the rows of earlier chunks, to place an error."""
    batch = reader.batch(chunk)
    for row, why in batch.errors.items():
        line = f"row {before + row}" if chunk.lines is None else f"line {chunk.lines[row]}"
        raise ValueError(f"{chunk.source}, {line}: {why}" if chunk.source else f"{line}: {why}")
    return batch


def _joined(batches: Sequence[Batch], wants: Wants) -> Batch:
    def join(columns: list[list[Any] | None]) -> list[Any] | None:
        if not any(columns):
            return None
        return [
            v for column, b in zip(columns, batches, strict=True) for v in column or [None] * b.size
        ]

    width = max((b.vectors.shape[1] for b in batches if b.vectors is not None), default=0)
    vectors = [
        np.zeros((b.size, width), np.float32) if b.vectors is None else b.vectors for b in batches
    ]
    return Batch(
        sum(batch.size for batch in batches),
        join([batch.ids for batch in batches]),
        join([batch.keys for batch in batches]),
        [join([batch.strings[at] for batch in batches]) for at in range(len(wants.strings))],
        np.concatenate([np.empty((0, len(wants.numbers))), *(batch.numbers for batch in batches)]),
        np.concatenate(vectors) if width else None,
        {},
    )


def with_tables(model: Model, examples: Examples) -> Model:
    """The model, with the most frequent values filled into each table that lists none."""

    def filled(signal: kinds.Signal) -> kinds.Signal:
        if not isinstance(signal, kinds.Table) or signal.values or signal.weights:
            return signal
        values = map(inputs.part(signal.pattern), examples.column(signal.field))
        counts = Counter(
            v for v, label in zip(values, examples.labels, strict=True) if v and label >= 0
        )
        frequent = tuple(value for value, count in counts.most_common(signal.top) if count > 1)
        return structs.replace(signal, values=frequent)

    return structs.replace(model, signals=tuple(map(filled, model.signals)))
