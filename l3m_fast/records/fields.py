"""Find, check and convert the fields that a model reads."""

import math
import warnings
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from l3m_fast.records import columns, embeddings, slots, times, values
from l3m_fast.records.batch import Batch, Id, Wants
from l3m_fast.records.chunk import Chunk
from l3m_fast.records.columns import absent
from l3m_fast.records.layouts import Layout, follow
from l3m_fast.records.slots import Reading, Slot
from l3m_fast.records.tables import Column
from l3m_fast.records.view import View, as_record

Record = tuple[
    Id | None, Id | None, list[str | None], list[float], NDArray[np.float32] | None, Id | None
]

_ID, _KEY, _PARENT, _FIRST_STRING = range(4)
_MAX_LAYOUTS = 1024
_MAX_LISTED = 20
_LOOKED_AT = 256
"""How many records are read at a time in search of the first good one."""
_TEXTS = ("title", "text")


class Fields:
    """Reads records for one stream.

    `mapping` sends a role to a field name or dotted path, or to "" to leave the role unread.
    `date_order` is "dmy", "mdy" or "ymd", for dates such as 03/04/26.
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
            raise ValueError(f"date_order must be 'dmy', 'mdy' or 'ymd', not {date_order!r}")
        self.key = key
        self.date_order = date_order
        self.times = times.TimeReader()
        self.width: int | None = None
        self.used: dict[str, list[str]] = {}
        self.warns_of_vectors = False
        """The model was picked for want of vectors, so warn once if a later record has one."""
        self._wants: Wants | None = None
        self._layouts: dict[tuple[Any, ...], Layout] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what `_prepare` builds, so that a copy can go to a worker."""
        public = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return public | {"_wants": None, "_layouts": {}}

    def layout(self, names: tuple[Any, ...]) -> Layout:
        """Where records with these field names hold each role."""
        if names not in self._layouts:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            self._layouts[names] = Layout(names, self.mapping, self.key)
        return self._layouts[names]

    def layout_of(self, record: dict[Any, Any]) -> Layout:
        """The layout of one record, with any fields that it holds further down."""
        layout = self.layout(tuple(record))
        return self.layout(tuple(layout.flattened(record))) if layout.may_nest else layout

    def genre(self, chunk: Chunk) -> str | None:
        """What the input says it is: "logs", "chat", "tickets", "mail" or None."""
        first = self.first_layout(chunk, *_TEXTS)
        return chunk.genre or (first.genre() if first else None)

    def first_layout(self, chunk: Chunk, *roles: str) -> Layout | None:
        """The layout of the first record that has a field for one of `roles`."""
        bare = (self.mapping.get(role) or role for role in ("text", "vector"))
        view = View(chunk.slice(0, _LOOKED_AT), self.layout, *bare)
        layouts = map(view.layout_in, range(view.size))
        return next((layout for layout in layouts if layout.has(*roles)), None)

    def first_kind(self, chunk: Chunk) -> Literal["vector", "text"] | None:
        """Whether the first good record has a vector, or only text. None if all are bad.

        Later records have no say, or the model would depend on the size of the chunk.
        """
        probe = Fields(self.mapping, self.key)
        probe.width = self.width
        for start in range(0, len(chunk), _LOOKED_AT):
            part = chunk.slice(start, start + _LOOKED_AT)
            either = probe.batch(part, Wants(vector="vector"))
            as_text = probe.batch(part, Wants(_TEXTS, content=_TEXTS))
            for row in (row for row in range(len(part)) if row not in either.errors):
                if row not in either.vectorless:
                    return "vector"
                if row not in as_text.errors:
                    return "text"
        return None

    def batch(self, chunk: Chunk, wants: Wants) -> Batch:
        """The wanted fields of every row of `chunk`, and what is wrong with the bad rows."""
        self._prepare(wants)
        view = View(chunk, self.layout, *self._bare)
        self.times.start(chunk.source, self.date_order, chunk.continues)
        found: list[Any] = [self._read(view, slot) for slot in self._slots]
        keys, strings = found[_KEY], found[self._strings]
        if self.warns_of_vectors:
            for place, _ in view.choices(lambda layout: layout.places("vector")):
                self._warn_of_vectors(view.column(place.path))

        if self.key is not None and (keys is None or None in keys):
            keys = keys or [None] * view.size
            for row in columns.gaps(keys):
                view.errors.setdefault(row, _lacks(f"key {self.key!r}", view.names_in(row)))
            keys = ["" if key is None else key for key in keys]
        if chunk.genre != "chat" or wants.vector:  # a message may be just a photo
            self._require_content(view, wants, [found[at] for at in self._content])
        for at in self._categories:
            strings[at - _FIRST_STRING] = _without_empty(found[at])

        numbers = np.full((view.size, len(wants.numbers)), np.nan)
        for at, column in enumerate(found[self._numbers]):
            if column is not None:
                numbers[:, at] = column
        # Vectors come last, because only a record with no other fault may fix the width.
        matrix, vectorless = self._matrix(view, found[-1])
        return Batch(
            view.size,
            _unless_all_none(found[_ID]),
            keys,
            [_unless_all_none(column) for column in strings],
            numbers,
            matrix,
            dict(sorted(view.errors.items())),
            vectorless,
            _unless_all_none(found[_PARENT]),
            [self._kept(view, slot, wants, strings) for slot in self._kept_slots],
        )

    def one(self, item: Any, wants: Wants) -> Record:
        """The id, key, strings, numbers, vector and parent of one item; ValueError if it is bad."""
        if wants is not self._wants:
            self._prepare(wants)
        record = item if type(item) is dict else as_record(item, *self._bare)
        layout = self._layouts.get(names := tuple(record)) or self.layout(names)
        flat = layout.flattened(record) if layout.may_nest else record
        if flat is not record:
            layout = self.layout(tuple(flat))
        if self.warns_of_vectors and (places := layout.places("vector")):
            self._warn_of_vectors(follow(flat, place.path) for place in places)
        found = self._blank.copy()
        self.times.order = self.date_order  # not what a table's dates may have settled
        plan = self._steps.get(layout) or self._lay_out_steps(layout)
        for at, name, steps, convert, is_fallback, is_string, reading in plan:
            if is_fallback and not absent(found[at]):
                continue
            value = follow(flat[name], steps) if steps else flat[name]
            # Short, plain ASCII is the usual case, and needs no call.
            if is_string and type(value) is str and value.isascii() and 0 < len(value) < 4096:
                if "<" not in value and "&" not in value:
                    found[at] = value
                    continue
            elif reading.day is not None:
                value = times.OnDay(value, follow(flat, reading.day))
            try:
                if value is not None and (value := convert(value)) is not None:
                    found[at] = value
            except ValueError:
                if not reading.guess:
                    raise self._error(record, wants) from None
        for at in self._content:
            if found[at] is not None:
                break
        else:
            if self._content:
                raise self._error(record, wants)
        if found[_KEY] is None and self.key is not None:
            raise self._error(record, wants)
        for at in self._categories:
            found[at] = found[at] or None
        if (vector := found[-1]) is not None:
            vector = embeddings.as_float32(vector)
            if self.width not in (None, len(vector)) or 0 in np.isfinite(vector).tobytes():
                raise self._error(record, wants)
            self.width = len(vector)
        return (
            found[_ID],
            found[_KEY],
            found[self._strings],
            found[self._numbers],
            vector,
            found[_PARENT],
        )

    def _error(self, record: dict[Any, Any], wants: Wants) -> ValueError:
        return ValueError(self.batch(Chunk([record]), wants).errors[0])

    def _prepare(self, wants: Wants) -> None:
        """Lay out the slots: id, key, parent, the strings, the numbers, the vector."""
        if wants == self._wants:
            self._wants = wants
            return
        time, self._dated = (slots.time_slot(self.times, dated) for dated in (False, True))
        self._slots = [
            slots.string_slot("id", values.identifier),
            slots.string_slot(self.key or "", values.stream_key),
            slots.PARENT,
            *map(slots.string_slot, wants.strings),
            *(time if name == "time" else slots.number_slot(name) for name in wants.numbers),
            slots.vector_slot(wants.vector or ""),
        ]
        self._kept_slots = list(map(slots.string_slot, wants.kept))
        self._strings = slice(_FIRST_STRING, _FIRST_STRING + len(wants.strings))
        self._numbers = slice(self._strings.stop, -1)
        self._blank: list[Any] = [None] * len(self._slots)
        self._blank[self._numbers] = [math.nan] * len(wants.numbers)
        named = [*enumerate(wants.strings, _FIRST_STRING), (-1, wants.vector)]
        self._content = [at for at, name in named if name in wants.content]
        # An empty author or label is no value, or all that lack one would agree.
        self._categories = [at for at, name in named[:-1] if name not in (*wants.content, *_TEXTS)]
        self._bare = [self.mapping.get(role) or role for role in ("text", wants.vector or "vector")]
        self._steps: dict[Layout, list[tuple[Any, ...]]] = {}
        self._readings: dict[tuple[Layout, Slot], list[Reading]] = {}
        self._wants = wants

    def _readings_of(self, layout: Layout, slot: Slot) -> list[Reading]:
        if (found := self._readings.get((layout, slot))) is None:
            if len(self._readings) >= _MAX_LAYOUTS * len(self._slots):
                self._readings.clear()
                self._steps.clear()
            found = self._readings[layout, slot] = slots.readings(slot, layout, self._dated)
        return found

    def _lay_out_steps(self, layout: Layout) -> list[tuple[Any, ...]]:
        """Every slot's readings in one flat list, which `one` unpacks with no look-up."""
        steps = []
        for at, slot in enumerate(self._slots):
            for rank, reading in enumerate(self._readings_of(layout, slot)):
                name, *inner = reading.path
                is_string = at < self._strings.stop and at != _PARENT and reading.slot is slot
                steps.append((at, name, inner, reading.slot.convert, rank > 0, is_string, reading))
                if not rank:
                    self.note(slot.name, ".".join(reading.path))
        self._steps[layout] = steps
        return steps

    def note(self, role: str, name: str) -> None:
        """Record in `used` that a field was read for a role."""
        seen = self.used.setdefault(role, [])
        if name not in seen and len(seen) < _MAX_LISTED:
            seen.append(name)

    def _read(self, view: View, slot: Slot, only_kept: bool = False) -> Column | None:
        """Each row's value for `slot`, from the best of its fields that has one."""
        if slot.name in view.given:
            return _converted(view, Reading((f"{slot.name}s",), slot), view.given[slot.name], None)
        merged: Column | None = None
        for reading, rows in view.choices(lambda layout: self._readings_of(layout, slot)):
            if merged is not None:
                gaps = columns.gaps(merged)
                if not (rows := gaps if rows is None else sorted(set(gaps).intersection(rows))):
                    continue
            raw = view.column(reading.path)
            if slot.name == "time" and view.is_table:
                self.times.settle_order(view.column(reading.day) if reading.day else raw)
            if reading.day is not None:
                raw = times.on_days(raw, view.column(reading.day), view.is_table)
            if rows is not None:
                raw = [raw[row] for row in rows]
            column = _converted(
                view, reading._replace(guess=True) if only_kept else reading, raw, rows
            )
            if not all(map(absent, column)) and (not only_kept or slot.name in self.mapping):
                self.note(slot.name, ".".join(reading.path))
            merged = column if rows is None else columns.filled(merged, view.size, rows, column)
        return merged

    def _kept(self, view: View, slot: Slot, wants: Wants, strings: list[Any]) -> list[Any] | None:
        if slot.name in wants.strings:
            return _unless_all_none(strings[wants.strings.index(slot.name)])
        return _unless_all_none(_without_empty(self._read(view, slot, only_kept=True)))

    def _warn_of_vectors(self, cells: Iterable[Any]) -> None:
        if self.warns_of_vectors and not all(values.missing(c) or absent(c) for c in cells):
            self.warns_of_vectors = False
            warnings.warn(
                "some records have vectors, which go unread: the first record had none, so the "
                "stream is clustered by its text. Name the model `vectors` to read them.",
                stacklevel=2,
            )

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
            matrix = embeddings.as_float32(column)
            sound = not view.errors and self.width in (None, matrix.shape[1])
            if sound and np.isfinite(matrix).all():
                self.width = matrix.shape[1]
                return matrix, vectorless
        good = {}
        for row, raw in enumerate(column):
            if raw is None or row in view.errors:
                continue
            vector = embeddings.as_float32(raw)
            if not np.isfinite(vector).all():
                why = embeddings.NOT_FINITE
            elif self.width not in (None, len(vector)):
                why = f"has {len(vector)} numbers, but this stream's vectors have {self.width}"
            else:
                good[row], self.width = vector, len(vector)
                continue
            name = view.layout_in(row).places(self._slots[-1].name)[0].path
            view.errors[row] = f"field {'.'.join(name)!r} {why}"
        if not good:
            return None, vectorless
        matrix = np.zeros((view.size, self.width or 0), np.float32)
        matrix[list(good)] = list(good.values())
        return matrix, vectorless


def _converted(view: View, reading: Reading, raw: Column, rows: list[int] | None) -> Column:
    """The converted values of some rows, or of all. A bad value's row gets an error."""
    column = reading.slot.uniform(raw)
    if column is None:
        column, errors = columns.each(raw, reading.slot.convert)
        for at, why in () if reading.guess else errors.items():
            row = at if rows is None else rows[at]
            view.errors.setdefault(row, f"field {'.'.join(reading.path)!r} {why}")
    return column


def _without_empty(column: Any) -> Any:
    return [text or None for text in column] if column and "" in column else column


def _unless_all_none(column: list[Any] | None) -> list[Any] | None:
    return column if column and any(value is not None for value in column) else None


def _lacks(wanted: str, names: Collection[Any]) -> str:
    listed = [values.shown(name) for name, _ in zip(names, range(_MAX_LISTED), strict=False)]
    more = ", ..." if len(names) > _MAX_LISTED else ""
    has = f"its fields are {', '.join(listed)}{more}" if listed else "it has no fields"
    return f"the record has no {wanted}: {has}"
