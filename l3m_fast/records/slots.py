"""How each role's values are converted, and which fields of a record they come from."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from l3m_fast.records import columns, embeddings, times, values
from l3m_fast.records.columns import Converter
from l3m_fast.records.layouts import Layout, Path, Place, is_named, letters
from l3m_fast.records.tables import Column

_STRINGS = {
    "title": values.prose,
    "text": values.prose,
    "author": values.party,
    "source": values.party,
}
_DATED = ".*(date|day|creat|publi|posted|opened|sentat|received|requested|modified).*"
_SLACK_STAMP = re.compile(r"\d{10}\.\d{6}")


class Slot(NamedTuple):
    """One wanted field. `uniform` converts a whole column, or returns None if it cannot."""

    name: str
    convert: Converter
    uniform: Callable[[Any], Column | None]


class Reading(NamedTuple):
    """One way to fill a slot: a field, and the converters for its values."""

    path: Path
    slot: Slot
    guess: bool = False
    """A bad value is passed over, and is no error."""
    day: Path | None = None
    """The field with the date, where `path` may hold just a time of day."""


def string_slot(name: str, convert: Converter | None = None) -> Slot:
    convert = convert or _STRINGS.get(name, values.word)
    return Slot(name, convert, partial(columns.uniform_strings, convert=convert))


def number_slot(name: str) -> Slot:
    return Slot(name, values.number, columns.uniform_numbers)


def time_slot(reader: times.TimeReader, dated: bool) -> Slot:
    return Slot("time", partial(reader.one, dated), reader.uniform)


def vector_slot(name: str) -> Slot:
    return Slot(name, embeddings.vector, embeddings.uniform_matrix)


def _value_by_value(name: str, convert: Converter) -> Slot:
    return Slot(name, convert, lambda raw: None)


def _slack_id(value: Any) -> str | None:
    return value if isinstance(value, str) and _SLACK_STAMP.fullmatch(value) else None


def _reply_in_object(value: Any) -> str | int | None:
    return values.parent(value) if isinstance(value, dict) else None


PARENT = _value_by_value("parent", values.parent)
_SLACK_ID = _value_by_value("id", _slack_id)
_REPLY_IN_OBJECT = _value_by_value("parent", _reply_in_object)


def readings(slot: Slot, layout: Layout, dated: Slot) -> list[Reading]:
    """The ways to fill `slot` from records of one layout, best first.

    `dated` stands in for the time slot where the field's name says that it holds a date.
    """
    if slot.uniform == dated.uniform:
        return _time_readings(slot, layout, dated)
    return [_reading(slot, place, layout) for place in layout.places(slot.name)]


def _name(path: Path) -> str:
    return path[-1].rpartition(".")[2]


def _time_readings(slot: Slot, layout: Layout, dated: Slot) -> list[Reading]:
    """None is a guess: to pass over a date that cannot be read would silently change answers."""
    paths = [place.path for place in layout.places("time")]
    days = [place.path for place in layout.places("date")]
    days += [path for path in paths if is_named(_name(path), ".*date")]
    found = []
    for path in paths:
        # `Time` goes with any date, and `Created Time` with `Created Date`.
        stem = letters(_name(path)).removesuffix("utc").removesuffix("gmt")
        own = (day for day in days if letters(_name(day)) == f"{stem.removesuffix('time')}date")
        day = next(iter(days) if stem == "time" else own, None) if stem.endswith("time") else None
        found.append(Reading(path, dated if is_named(_name(path), _DATED) else slot, day=day))
    # A time of day comes just before its date, which is left for the rows that have none.
    rank = {path: at for at, path in enumerate(paths)}
    return sorted(found, key=lambda r: min(rank[r.path], rank.get(r.day or (), len(rank)) - 0.5))


def _reading(slot: Slot, place: Place, layout: Layout) -> Reading:
    name = _name(place.path)
    if slot is PARENT and not place.guess:
        slot = string_slot("parent", values.identifier)  # as the user named it, 0 is an id too
    elif slot is PARENT and is_named(name, "reply replyto reference"):
        slot = _REPLY_IN_OBJECT  # as text, these are an answer, an address and an invoice's number
    elif slot.name == "id" and place.guess and name == "ts" and not layout.has("thread_ts"):
        slot = _SLACK_ID  # any other `ts` is just a time, which two items may share
    return Reading(place.path, slot, place.guess)
