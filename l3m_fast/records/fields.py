"""Find, check and convert the fields that a model reads."""

import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.records import columns, times, values, vectors
from l3m_fast.records.batch import Batch, Id, Wants
from l3m_fast.records.chunk import Chunk
from l3m_fast.records.columns import Converter, absent
from l3m_fast.records.names import Path, fold, follow, paths
from l3m_fast.records.tables import Column
from l3m_fast.records.view import View, as_record

Record = tuple[Id | None, Id | None, list[str | None], list[float], NDArray[np.float32] | None]

# A slot's index, where its value lies, its converter, is it a fallback, is it a string, its day.
_Step = tuple[int, str, Path, Converter, bool, bool, str | None]

_MAX_LAYOUTS = 256
_MAX_LISTED = 20
_STRINGS = {
    "title": values.prose,
    "text": values.prose,
    "author": values.party,
    "source": values.party,
}


class _Slot(NamedTuple):
    """One wanted field. `uniform` converts a whole column, or returns None if it cannot."""

    name: str
    convert: Converter
    uniform: Callable[[Any], Column | None]


def _string_slot(name: str, convert: Converter) -> _Slot:
    return _Slot(name, convert, lambda raw: raw if columns.unchanged(raw, convert) else None)


def _day_field(slot: _Slot, path: Path, names: Collection[Any]) -> str | None:
    """The field with the date, where `path` may hold just a time of day."""
    days = paths("date", names, {}) if slot.uniform is times.uniform_seconds else []
    return days[0][0] if days and fold(path[-1]) == "time" else None


class Fields:
    """Reads records for one stream.

    `mapping` sends a role to a field name or dotted path, or to "" to leave the role unread.
    `date_order` is "dmy" or "mdy", for dates such as 03/04/2026.
    """

    def __init__(
        self,
        mapping: Mapping[str, str] | None = None,
        key: str | None = None,
        date_order: str | None = None,
    ) -> None:
        self.mapping = dict(mapping or {})
        if not all(isinstance(name, str) for pair in self.mapping.items() for name in pair):
            raise ValueError("fields must map role names to field names, such as {'text': 'body'}")
        if key is not None and not (isinstance(key, str) and key):
            raise ValueError(f"key must be a field name, not {key!r}")
        if date_order not in (None, *times.DATE_ORDERS):
            raise ValueError(f"date_order must be 'dmy' or 'mdy', not {date_order!r}")
        self.key = key
        self.date_order = date_order
        self.width: int | None = None
        self.used: dict[str, list[str]] = {}
        self._wants: Wants | None = None
        self._layouts: dict[tuple[Any, ...], list[_Step]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what `_prepare` builds, so that a copy can go to a worker."""
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return public | {"_wants": None, "_layouts": {}}

    def first_kind(self, chunk: Chunk) -> Literal["vector", "text"] | None:
        """What the first good record holds, or None if there is no good record."""
        if len(chunk) > 1 and (kind := self.first_kind(chunk.slice(0, 1))):
            return kind
        probe = Fields(self.mapping, self.key)
        probe.width = self.width
        texts = ("title", "text")
        either = probe.batch(chunk, Wants(vector="vector"))
        as_text = probe.batch(chunk, Wants(texts, content=texts))
        for row in range(len(chunk)):
            if row not in either.errors:
                if row not in either.vectorless:
                    return "vector"
                if row not in as_text.errors:
                    return "text"
        return None

    def batch(self, chunk: Chunk, wants: Wants) -> Batch:
        """The wanted fields of every row of `chunk`, and what is wrong with the bad rows."""
        self._prepare(wants)
        view = View(chunk, *self._bare)
        found: list[Any] = [self._read(view, slot) for slot in self._slots]
        ids, keys, strings = found[0], found[1], found[self._strings]

        if self.key is not None and (keys is None or None in keys):
            keys = keys or [None] * view.size
            for row in columns.gaps(keys):
                view.errors.setdefault(row, _lacks(f"key {self.key!r}", view.names_in(row)))
            keys = ["" if key is None else key for key in keys]
        self._require_content(view, wants, [found[at] for at in self._content])
        for at in self._categories:
            if (column := strings[at - 2]) and "" in column:
                strings[at - 2] = [text or None for text in column]

        numbers = np.full((view.size, len(wants.numbers)), np.nan)
        for at, column in enumerate(found[self._numbers]):
            if column is not None:
                numbers[:, at] = column
        # Vectors come last, because only a record with no other fault may fix the width.
        matrix, vectorless = self._matrix(view, found[-1])
        return Batch(
            view.size,
            _unless_all_none(ids),
            keys,
            [_unless_all_none(column) for column in strings],
            numbers,
            matrix,
            dict(sorted(view.errors.items())),
            vectorless,
        )

    def one(self, item: Any, wants: Wants) -> Record:
        """The id, key, strings, numbers and vector of one item; ValueError if it is bad."""
        if wants is not self._wants:
            self._prepare(wants)
        record = item if type(item) is dict else as_record(item, *self._bare)
        layout = self._layouts.get(tuple(record)) or self._layout(tuple(record))
        found = self._blank.copy()
        try:
            for at, name, steps, convert, is_fallback, is_string, day in layout:
                if is_fallback and not absent(found[at]):
                    continue
                value = follow(record[name], steps) if steps else record[name]
                if day is not None:
                    value = times.on_day(value, record[day])
                # Plain ASCII, the usual case, needs no call.
                if (
                    is_string and type(value) is str and value.isascii() and 0 < len(value) < 4096
                ) or (value is not None and (value := convert(value)) is not None):
                    found[at] = value
        except ValueError:
            raise self._error(record, wants) from None
        for at in self._content:
            if found[at] is not None:
                break
        else:
            if self._content:
                raise self._error(record, wants)
        if found[1] is None and self.key is not None:
            raise self._error(record, wants)
        for at in self._categories:
            found[at] = found[at] or None
        if (vector := found[-1]) is not None:
            vector = vectors.as_float32(vector)
            if self.width not in (None, len(vector)) or 0 in np.isfinite(vector).tobytes():
                raise self._error(record, wants)
            self.width = len(vector)
        return found[0], found[1], found[self._strings], found[self._numbers], vector

    def _error(self, record: dict[Any, Any], wants: Wants) -> ValueError:
        return ValueError(self.batch(Chunk([record]), wants).errors[0])

    def _prepare(self, wants: Wants) -> None:
        """Lay out the slots: id, key, the strings, the numbers, the vector."""
        if wants == self._wants:
            self._wants = wants
            return
        time = _Slot("time", lambda raw: times.seconds(raw, self.date_order), times.uniform_seconds)
        self._slots = [
            _string_slot("id", values.identifier),
            _string_slot(self.key or "", values.stream_key),
            *(_string_slot(name, _STRINGS.get(name, values.word)) for name in wants.strings),
            *(
                time if name == "time" else _Slot(name, values.number, columns.uniform_numbers)
                for name in wants.numbers
            ),
            _Slot(wants.vector or "", vectors.vector, vectors.uniform_matrix),
        ]
        self._strings = slice(2, 2 + len(wants.strings))
        self._numbers = slice(self._strings.stop, -1)
        self._blank: list[Any] = [None] * len(self._slots)
        self._blank[self._numbers] = [math.nan] * len(wants.numbers)
        named = [*enumerate(wants.strings, 2), (-1, wants.vector)]
        self._content = [at for at, name in named if name in wants.content]
        # An empty author or label is no value, or all that lack one would agree.
        prose = (*wants.content, "title", "text")
        self._categories = [at for at, name in named[:-1] if name not in prose]
        self._bare = [self.mapping.get(role) or role for role in ("text", wants.vector or "vector")]
        self._layouts.clear()
        self._wants = wants

    def _layout(self, names: tuple[Any, ...]) -> list[_Step]:
        """Where records with these field names hold each slot's value, best first."""
        layout = []
        for at, slot in enumerate(self._slots):
            for rank, path in enumerate(paths(slot.name, names, self.mapping)):
                is_string, day = at < self._strings.stop, _day_field(slot, path, names)
                layout.append((at, path[0], path[1:], slot.convert, rank > 0, is_string, day))
                if not rank:
                    self._note(slot.name, path)
        if len(self._layouts) >= _MAX_LAYOUTS:
            self._layouts.clear()
        self._layouts[names] = layout
        return layout

    def _note(self, role: str, path: Path) -> None:
        seen = self.used.setdefault(role, [])
        if (name := ".".join(path)) not in seen and len(seen) < _MAX_LISTED:
            seen.append(name)

    def _read(self, view: View, slot: _Slot) -> Column | None:
        """Each row's value for `slot`, from the best of its fields that has one."""
        merged: Column | None = None
        for path in paths(slot.name, view.names, self.mapping):
            rows = range(view.size) if merged is None else columns.gaps(merged)
            if not rows:
                break
            raw = view.column(path)
            if isinstance(raw, list) and (day := _day_field(slot, path, view.names)):
                raw = list(map(times.on_day, raw, view.column((day,))))
            if merged is not None:
                raw = [raw[row] for row in rows]
            column = slot.uniform(raw)
            if column is None:
                column, errors = columns.each(raw, slot.convert)
                for at, why in errors.items():
                    view.errors.setdefault(rows[at], f"field {'.'.join(path)!r} {why}")
            if not all(map(absent, column)):
                self._note(slot.name, path)
            if merged is None:
                merged = column
                continue
            merged = merged.tolist() if isinstance(merged, np.ndarray) else merged.copy()
            if isinstance(column, np.ndarray) and column.ndim == 1:
                column = column.tolist()
            for row, value in zip(rows, column, strict=True):
                if value is not None:
                    merged[row] = value
        return merged

    def _require_content(self, view: View, wants: Wants, content: list[Column | None]) -> None:
        rows: Collection[int] = range(view.size) if content else ()
        for column in content:
            if isinstance(column, np.ndarray) or (column and type(None) not in map(type, column)):
                return
            if column is not None:
                rows = [row for row in rows if column[row] is None]
        if rows:
            wanted = " or ".join(
                f"{role} (field {self.mapping[role]!r})" if self.mapping.get(role) else role
                for role in wants.content
            )
            role = "text" if "text" in wants.content else wants.content[0]
            for row in rows:
                lacks = _lacks(wanted, view.names_in(row))
                view.errors.setdefault(row, f"{lacks}; --field {role}=NAME picks one")

    def _matrix(
        self, view: View, column: Column | None
    ) -> tuple[NDArray[np.float32] | None, Collection[int]]:
        """The vectors as one matrix, and the rows that have none."""
        if column is None:
            return None, range(view.size)
        vectorless = set(columns.gaps(column))
        if isinstance(column, np.ndarray):
            matrix = vectors.as_float32(column)
            sound = not view.errors and self.width in (None, matrix.shape[1])
            if sound and np.isfinite(matrix).all():
                self.width = matrix.shape[1]
                return matrix, vectorless
        good = {}
        for row, raw in enumerate(column):
            if raw is None or row in view.errors:
                continue
            vector = vectors.as_float32(raw)
            if not np.isfinite(vector).all():
                why = vectors.NOT_FINITE
            elif self.width not in (None, len(vector)):
                why = f"has {len(vector)} numbers, but this stream's vectors have {self.width}"
            else:
                good[row], self.width = vector, len(vector)
                continue
            name = paths(self._slots[-1].name, view.names_in(row), self.mapping)[0]
            view.errors[row] = f"field {'.'.join(name)!r} {why}"
        if not good:
            return None, vectorless
        matrix = np.zeros((view.size, self.width or 0), np.float32)
        matrix[list(good)] = list(good.values())
        return matrix, vectorless


def _unless_all_none(column: list[Any] | None) -> list[Any] | None:
    return column if column and any(value is not None for value in column) else None


def _lacks(wanted: str, names: Collection[Any]) -> str:
    listed = [values.shown(name) for name, _ in zip(names, range(_MAX_LISTED), strict=False)]
    more = ", ..." if len(names) > _MAX_LISTED else ""
    has = f"its fields are {', '.join(listed)}{more}" if listed else "it has no fields"
    return f"the record has no {wanted}: {has}"
