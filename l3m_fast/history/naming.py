"""Check how a caller names the stories and items of a correction."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

from l3m_fast.records import Id, values
from l3m_fast.results import Position

Items = Iterable[Id | Position] | Id | Position


class AmbiguousId(ValueError):
    """An id names several unrelated items."""


def story_ids(ids: Iterable[Any]) -> list[int]:
    return [_whole(id, "a story's id") for id in ids]


def item_ids(ids: Items) -> list[Id | Position]:
    """One id or several, each spelled as it would be in a record."""
    several = isinstance(ids, Iterable) and not isinstance(ids, str | bytes | Position)
    if not (found := list(map(_item_id, ids if several else [ids]))):  # type: ignore[arg-type]
        raise ValueError("give one id or more")
    return found


def _item_id(id: Any) -> Id | Position:
    if isinstance(id, Position):
        return Position(_whole(id.at, "a position"))
    try:
        spelled = None if id is None else values.identifier(id)
    except ValueError as error:
        raise ValueError(f"an id {error}") from None
    if spelled is None:
        raise ValueError("an id cannot be empty")
    return spelled


def _whole(number: Any, what: str) -> int:
    if isinstance(number, bool) or not isinstance(number, int | Integral):
        raise ValueError(f"{what} is a whole number, not {number!r}")
    return int(number)
