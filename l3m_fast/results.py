"""The answers that a clusterer gives."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.extras import require
from l3m_fast.records import Id as Id


def canonical(key: Id | None) -> str | None:
    """One spelling for a key or an id, since 7 from JSON and "7" from CSV are the same."""
    return None if key is None else str(key)


class Position(NamedTuple):
    """Names one item by its place in its stream, from 0, where an id could mean several."""

    at: int


class Assignment(NamedTuple):
    """Where one item went."""

    id: Id
    cluster: int
    new: bool
    link: Id | None
    """The id of the earlier item through which it joined; None if it is `new`."""
    probability: float
    key: Id | None = None
    repeat: bool = False
    """It had come before, and this is its first answer again."""
    score: float | None = None
    """The score of its link, which under a threshold is their cosine."""
    merged: tuple[int, ...] = ()
    """The clusters that were merged into its `cluster` as it arrived."""
    edit: bool = False
    """It replaces an earlier item with its id."""


COLUMNS = ("cluster", "new", "probability", "repeat", "position", "score", "replaces", "_story")
"""The arrays of `Assignments`."""


@dataclass(eq=False, repr=False)
class Assignments:
    """Many answers as columns, a row per input. A bad input has cluster -1 and an error."""

    cluster: NDArray[np.int64]
    new: NDArray[np.bool_]
    probability: NDArray[np.float64]
    repeat: NDArray[np.bool_]
    position: NDArray[np.int64]
    """In the whole life of the item's stream, from 0; -1 for a bad input."""
    key: list[Any] | None = None
    errors: dict[int, str] = field(default_factory=dict)
    """The bad inputs' messages, by row."""
    _ids: list[Any] | None = None
    _links: bytes = b""
    """JSON values, each followed by a comma: decoded only if asked for."""
    _link_order: NDArray[np.int64] | None = None
    """Which of `_links` is each row's, unless they are in order; -1 for none."""
    replayed: bool = False
    """An earlier run on the same file gave these answers."""
    score: NDArray[np.float64] = field(default_factory=lambda: np.zeros(0))
    """NaN where there is no link."""
    replaces: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """For an edit, the position of its earlier version; else -1."""
    merged: dict[int, list[int]] = field(default_factory=dict)
    """By row, the clusters that were merged into its own as it arrived."""
    _story: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    """Each item's story as it was answered. Only a repeat's can differ from its `cluster`."""
    index: Any = None
    """The index of the input, if that was a pandas object."""

    def __post_init__(self) -> None:
        if len(self.score) < len(self):
            self.score = np.full(len(self), np.nan)
        if len(self.replaces) < len(self):
            self.replaces = np.full(len(self), -1)
        if len(self._story) < len(self):
            self._story = self.cluster.copy()

    @classmethod
    def refused(cls, size: int, errors: dict[int, str]) -> "Assignments":
        """Rows that are all bad, until they are filled in."""
        none, no = np.full(size, -1), np.zeros(size, bool)
        return cls(
            none,
            no,
            np.full(size, np.nan),
            no.copy(),
            none.copy(),
            None,
            errors,
            _link_order=none.copy(),
        )

    @classmethod
    def concatenate(cls, parts: Iterable["Assignments"]) -> "Assignments":
        gathering = Gathering()
        for part in parts:
            gathering.add(part)
        return gathering.whole()

    @cached_property
    def id(self) -> list[Any]:
        """Each item's id, or its position if it has none."""
        if self._ids is not None and None not in self._ids:
            return list(self._ids)
        if self._ids is None and not self.errors:
            return self.position.tolist()  # type: ignore[no-any-return]
        pairs = zip(self._ids or [None] * len(self), self.position.tolist(), strict=True)
        return [at if given is None and at >= 0 else given for given, at in pairs]

    @cached_property
    def link(self) -> list[Any]:
        return self.links_as(Any)

    def links_as(self, kind: Any) -> list[Any]:
        """Each row's link. As `msgspec.Raw` they are not decoded, and go into JSON as they are."""
        links: list[Any] = msgspec.json.decode(b"[%bnull]" % self._links, type=list[kind])
        if self._link_order is None:
            return links[:-1]
        return [links[at] for at in self._link_order.tolist()]

    def set_links(self, links: list[Any]) -> None:
        self._links, self._link_order = msgspec.json.encode(links)[1:-1] + b",", None
        vars(self).pop("link", None)

    @cached_property
    def story(self) -> NDArray[np.int64]:
        """The cluster that each item is in after all of these answers, merges included."""
        leads_to: dict[str | None, dict[int, int]] = {}
        for row in sorted(self.merged, reverse=True):
            known = leads_to.setdefault(canonical(self.key[row]) if self.key else None, {})
            survivor = int(self.cluster[row])
            known.update(dict.fromkeys(self.merged[row], known.get(survivor, survivor)))
        story = self._story.copy()
        if not leads_to:
            return story
        absorbed = np.sort([id for known in leads_to.values() for id in known])
        rows = np.flatnonzero(absorbed.take(absorbed.searchsorted(story), mode="clip") == story)
        story[rows] = [
            leads_to.get(canonical(self.key[row]) if self.key else None, {}).get(id, id)
            for row, id in zip(rows.tolist(), story[rows].tolist(), strict=True)
        ]
        return story

    @property
    def edit(self) -> NDArray[np.bool_]:
        return self.replaces >= 0

    @cached_property
    def error(self) -> list[str | None]:
        return list(map(self.errors.get, range(len(self))))

    def to_dict(self) -> dict[str, Any]:
        """The answers as columns, with `story` and `error`. `key` is there if there are keys."""
        return {
            "id": _Ids(self.id),
            "cluster": self.cluster,
            "new": self.new,
            "link": _Ids(self.link),
            "probability": self.probability,
            **(
                {}
                if self.key is None
                else {"key": _Ids(None if key == "" else key for key in self.key)}
            ),
            "repeat": self.repeat,
            "error": self.error,
            "story": self.story,
            "score": self.score,
            "edit": self.edit,
        }

    def to_pandas(self) -> Any:
        """A pandas DataFrame, in which whole-number ids are nullable integers."""
        pandas, columns = require("pandas", "frames"), self.to_dict()
        for name, kind in _kinds(columns).items():
            if kind is int:
                columns[name] = pandas.array(list(columns[name]), "Int64")
        frame = pandas.DataFrame(columns)
        return frame if self.index is None else frame.set_axis(self.index)

    def to_polars(self) -> Any:
        """A Polars DataFrame. Ids that are not all 64-bit integers are all given as text."""
        polars, (columns, kinds) = require("polars", "frames"), self._one_type_a_column()
        return polars.DataFrame(columns, schema_overrides=kinds)

    def to_arrow(self) -> Any:
        """An Arrow Table. Ids that are not all 64-bit integers are all given as text."""
        arrow, (columns, kinds) = require("pyarrow", "frames"), self._one_type_a_column()
        for name, kind in kinds.items():
            columns[name] = arrow.array(columns[name], "int64" if kind is int else "string")
        return arrow.table(columns)

    def _one_type_a_column(self) -> tuple[dict[str, Any], dict[str, type]]:
        columns = self.to_dict()
        kinds = _kinds(columns) | {"error": str}
        for name, kind in kinds.items():
            columns[name] = [None if value is None else kind(value) for value in columns[name]]
        return columns, kinds

    def __len__(self) -> int:
        return len(self.cluster)

    def __getitem__(self, row: int) -> Assignment:
        row, score = range(len(self))[row], float(self.score[row])
        return Assignment(
            self.id[row],
            int(self.cluster[row]),
            bool(self.new[row]),
            self.link[row],
            float(self.probability[row]),
            self.key[row] if self.key else None,
            bool(self.repeat[row]),
            score if score == score else None,
            tuple(self.merged.get(row, ())),
            bool(self.replaces[row] >= 0),
        )

    def __iter__(self) -> Iterator[Assignment]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        new = int((self.new & ~self.repeat).sum())
        return f"<Assignments: {len(self)} items, {new} new clusters, {len(self.errors)} errors>"


class Gathering:
    """Joins answers part by part as they come, so that no column is ever held twice."""

    def __init__(self, expected: int = 0) -> None:
        self._room = min(expected, 1 << 24)  # rows, in each column
        self._first: Assignments | None = None
        self._size = self._linked = 0
        self._columns: dict[str, Any] = {}
        self._links, self._link_order = bytearray(), bytearray()
        self._lists: dict[str, list[Any]] = {}
        self._errors: dict[int, str] = {}
        self._merged: dict[int, list[int]] = {}

    def add(self, part: Assignments) -> None:
        if self._first is None or not len(self._first):
            self._first = part
        elif len(part):
            for each in (part,) if self._size else (self._first, part):
                self._append(each)

    def whole(self) -> Assignments:
        """All the answers. A lone part is given as it is."""
        if not self._size:
            return Assignments.refused(0, {}) if self._first is None else self._first
        columns = {name: column[: self._size] for name, column in self._columns.items()}
        order = np.frombuffer(self._link_order, np.int64) if self._link_order else None
        whole = Assignments(**columns, errors=self._errors, merged=self._merged, _link_order=order)
        whole.key, whole._ids = self._lists.get("key"), self._lists.get("_ids")
        whole._links = bytes(self._links)
        return whole

    def _append(self, part: Assignments) -> None:
        start, stop = self._size, self._size + len(part)
        self._room = self._room if stop <= self._room else 2 * stop
        for name in COLUMNS:
            column = self._columns.get(name, getattr(part, name)[:0])
            if len(column) < stop:
                self._columns[name] = np.empty(self._room, column.dtype)
                self._columns[name][:start] = column[:start]
            self._columns[name][start:stop] = getattr(part, name)
        for name in ("key", "_ids"):
            if (values := getattr(part, name)) is not None and name not in self._lists:
                self._lists[name] = [None] * start
            if name in self._lists:
                self._lists[name] += values or [None] * len(part)
        self._errors.update((start + row, why) for row, why in part.errors.items())
        self._merged.update((start + row, ids) for row, ids in part.merged.items())
        self._append_links(part)
        self._size = stop

    def _append_links(self, part: Assignments) -> None:
        """Their order is kept only once some part has one."""
        order = np.arange(len(part)) if part._link_order is None else part._link_order
        if self._link_order or part._link_order is not None:
            self._link_order = self._link_order or bytearray(np.arange(self._size).tobytes())
            self._link_order += np.where(order < 0, -1, order + self._linked).tobytes()
        self._links += part._links
        self._linked += int((order >= 0).sum())


class _Ids(list[Any]):
    """pandas reads this as an array. Of a plain list it would make 7 and None into 7.0 and NaN."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(list(self), dtype or object)


def _kinds(columns: dict[str, Any]) -> dict[str, type]:
    """Whether each column of ids fits int64, or else is text. A link is an id, so they agree."""

    def kind(ids: list[Any]) -> type:
        fits = all(id is None or (type(id) is int and -(1 << 63) <= id < 1 << 63) for id in ids)
        return int if fits else str

    kinds = dict.fromkeys(("id", "link"), kind(columns["id"] + columns["link"]))
    return kinds | ({"key": kind(columns["key"])} if "key" in columns else {})
