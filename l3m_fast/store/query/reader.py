"""Questions to a state file, which another process may be writing."""

import os
import sqlite3
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.history.reasons import ReasonCodec
from l3m_fast.model import Model
from l3m_fast.model.settings import Settings
from l3m_fast.results import Id
from l3m_fast.store import database
from l3m_fast.store.database import StateError, reporting, stored_settings, stored_totals, verify
from l3m_fast.store.pages import PLACE, Item, encode
from l3m_fast.store.query.explanations import Candidate, Explanation
from l3m_fast.store.query.index import Index, largest
from l3m_fast.store.query.words import key_terms, word_counts

_SAMPLE = 24
"""Members whose words stand for a cluster's."""
_TERMS = 6
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


class Cluster(NamedTuple):
    """Counts and times are of the stored members: under pruning, the recent ones."""

    id: int
    key: Id | None
    size: int
    start: float | None
    """The earliest time of a member, in seconds since 1970."""
    end: float | None
    terms: list[str]
    """Words that many members have, and few other items."""
    example: Item
    """The member that has most of those words."""


class Totals(NamedTuple):
    items: int
    clusters: int
    streams: int
    pruned: int
    """Items that were answered, and are no longer stored."""


class StateReader:
    """Reads a state file. Each call sees all that was committed before it; threads may share one.

    An unknown cluster, item or key raises KeyError.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        _shared: tuple[sqlite3.Connection, AbstractContextManager[Any]] | None = None,
    ) -> None:
        self.path = os.fspath(path)
        self._lock: AbstractContextManager[Any]
        with ExitStack() as stack, reporting(self.path):
            self._db, self._lock = _shared or (
                database.connect(self.path, False),
                threading.RLock(),
            )
            if not _shared:
                stack.callback(self._db.close)
                self._db.execute("PRAGMA query_only = ON")
                if database.is_blank(self._db, self.path):
                    raise StateError(f"{self.path}: the state file is empty")
            self._owned = stack.pop_all()
        self._index = Index(0)
        self._keys: dict[Id | None, int] = {}
        self._background: tuple[int, Counter[str], int] = 0, Counter(), 0

    def close(self) -> None:
        with self._lock:
            self._owned.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Calls inside this block all see one moment of the state."""
        with self._lock, reporting(self.path), ExitStack() as stack:
            if not self._db.in_transaction:
                self._db.execute("BEGIN")
                stack.callback(self._db.rollback)
                self._entered, _, pruned = stored_totals(self._db, self.path)
                if pruned != self._index.pruned:
                    self._index = Index(pruned)
                if self._entered:
                    self._index.catch_up(self._db, self.path)
                    database.stored_keys(self._db, self.path, self._keys)
            yield

    def settings(self) -> Settings:
        with self.snapshot():
            return stored_settings(self._db, self.path)

    def totals(self) -> Totals:
        with self.snapshot():
            items = len(self._index.places)
            return Totals(items, len(self._index.codes), len(self._keys), self._entered - items)

    def clusters(
        self,
        order: Literal["size", "recent"] = "size",
        limit: int | None = 100,
        offset: int = 0,
        key: Id | None = None,
    ) -> list[Cluster]:
        """A page of clusters, the largest or the latest to grow first; of all keys, or one."""
        if order not in ("size", "recent"):
            raise ValueError(f"order must be 'size' or 'recent', not {order!r}")
        with self.snapshot():
            index = self._index
            groups = slice(0, None) if key is None else index.groups_of(self._stream(key))
            values = np.diff(index.starts) if order == "size" else index.order[index.starts[1:] - 1]
            return self._describe(groups.start + largest(values[groups], offset, limit))

    def cluster(self, id: int, key: Id | None = None) -> Cluster:
        with self.snapshot():
            return self._describe([self._group(id, key)])[0]

    def members(
        self, id: int, key: Id | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Item]:
        """A cluster's items in order of arrival. Their links form a tree."""
        with self.snapshot():
            members = self._index.members(self._group(id, key))
            return self._items(members[largest(-members, offset, limit)])

    def times(self, id: int, key: Id | None = None) -> NDArray[np.float64]:
        """Each member's time, or NaN, without reading the members."""
        with self.snapshot():
            return self._index.places["time"][self._index.members(self._group(id, key))]

    def uncertain(self, limit: int | None = 20, offset: int = 0) -> list[Item]:
        """The decisions of the lowest probability. Those of probability 1 are never listed."""
        with self.snapshot():
            probability = self._index.places["probability"]
            items = largest(-probability, offset, limit)
            return self._items(items[probability[items] < 1])

    def explain(self, id: Id, key: Id | None = None) -> Explanation:
        """Why the latest item with this id went where it did. The id 7 also finds "7"."""
        with self.snapshot():
            stream = self._stream(key)
            page, rank, item = self._search(id, stream)
            codec = self._reasons
            reason = codec.unpack(codec.split(self._page(page)[0])[rank])

            def at(cluster: int, position: int) -> Item | None:
                found = self._index.find(stream, cluster, position)
                return None if found is None else self._items([found])[0]

            options = [Candidate(c, score, at(c, link)) for c, link, score in reason.options]
            home = options[0].cluster if item.new and options else item.cluster
            model, shares = self._model, codec.shares(reason)
            by_mass = model.rule == "sample" or (model.rule == "mass" and model.gamma > 0)
            return Explanation(
                item,
                model.rule,
                reason.copy,
                None if reason.link is None else at(home, reason.link),
                sum(signal.share for signal in shares) if shares else None,
                shares,
                codec.terms(reason, f"{item.title or ''} {item.text or ''}"),
                next((o.score for o in options if o.cluster == item.cluster), None),
                None if by_mass else model.granularity,
                [option for option in options if option.cluster != item.cluster],
            )

    @cached_property
    def _model(self) -> Model:
        settings = self.settings()
        return settings.adjusted(settings.find_model("news"))

    @cached_property
    def _reasons(self) -> ReasonCodec:
        return ReasonCodec(self._model)

    def _stream(self, key: Id | None) -> int:
        for spelling in _spellings(key):
            if spelling in self._keys:
                return self._keys[spelling]
        if not self._keys:
            raise KeyError("the state holds no item yet")
        if key is None:
            raise KeyError(f"the state is split by {self.settings().key!r}: give the key's value")
        raise KeyError(f"no item has the key {key!r}")

    def _group(self, id: int, key: Id | None) -> int:
        if (group := self._index.group(self._stream(key), int(id))) is None:
            raise KeyError(f"there is no cluster {id}{self._unless_pruned()}")
        return group

    def _unless_pruned(self) -> str:
        return ", or it has been pruned" if self._index.pruned else ""

    def _page(self, page: int) -> tuple[bytes, list[msgspec.Raw]]:
        """The reasons and the rows of a page's items that entered the history."""
        places, crc, reasons, answers = self._db.execute(
            "SELECT places, crc, reasons, CAST(answers AS BLOB) FROM pages WHERE id = ?", (page,)
        ).fetchone()
        verify(self.path, crc, answers, reasons)
        rows, entered = _split(answers), np.frombuffer(places, PLACE)["cluster"] >= 0
        return reasons, rows if entered.all() else [rows[at] for at in np.flatnonzero(entered)]

    def _items(self, numbers: Iterable[int]) -> list[Item]:
        """Each page is read once."""
        where, wanted, found = self._index.locate(numbers), defaultdict(list), {}
        for page, rank in where:
            wanted[page].append(rank)
        for page, ranks in wanted.items():
            rows = self._page(page)[1]
            found.update({(page, at): Item.of_row(msgspec.json.decode(rows[at])) for at in ranks})
        return [found[place] for place in where]

    def _search(self, id: Id, stream: int) -> tuple[int, int, Item]:
        for spelling in _spellings(id):
            for (page,) in self._db.execute(
                "SELECT id FROM pages WHERE instr(ids, ?) ORDER BY id DESC",
                (b",%b," % encode(spelling),),
            ):
                for rank, row in reversed(list(enumerate(self._page(page)[1]))):
                    item = Item.of_row(msgspec.json.decode(row))
                    if item.id == spelling and self._keys[item.key] == stream:
                        return page, rank, item
        raise KeyError(f"no item has the id {id!r}{self._unless_pruned()}")

    def _describe(self, groups: Iterable[int]) -> list[Cluster]:
        index = self._index
        members = [index.members(group) for group in groups]
        samples = [_spread(some, _SAMPLE) for some in members]
        items = iter(self._items(number for sample in samples for number in sample))
        clusters = []
        for some, numbers in zip(members, samples, strict=True):
            sample = list(islice(items, len(numbers)))
            words = [word_counts([item]) for item in sample]
            inside = Counter(word for found in words for word in found)
            terms = key_terms(inside, len(sample), *self._everywhere())[:_TERMS]
            example = sample[int(np.argmax([sum(found[t] for t in terms) for found in words]))]
            times = index.places["time"][some]
            times = times[times == times]
            start, end = (float(times.min()), float(times.max())) if len(times) else (None, None)
            clusters.append(
                Cluster(example.cluster, example.key, len(some), start, end, terms, example)
            )
        return clusters

    def _everywhere(self) -> tuple[Counter[str], int]:
        """Word counts from all over the state, taken again when it has grown by a quarter."""
        if self._entered > 1.25 * self._background[0]:
            count = len(self._index.places)
            starts = _spread(np.arange(0, count, 10), 200).tolist()
            items = self._items(at for start in starts for at in range(start, count)[:10])
            self._background = self._entered, word_counts(items), len(items)
        return self._background[1:]


def _spread(values: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """Up to `count` of the values, evenly spaced."""
    return values.take(np.linspace(0, len(values) - 1, min(count, len(values))).astype(np.int64))


def _spellings(value: Any) -> list[Any]:
    """An id or key, then the same as a number or a text: a command line cannot tell them apart."""
    if isinstance(value, int | np.integer):
        return [int(value), str(value)]
    is_number = isinstance(value, str) and len(value) < 100 and value.removeprefix("-").isdecimal()
    return [value, int(value)] if is_number else [value]
