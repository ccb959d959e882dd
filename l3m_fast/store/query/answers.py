"""What a `StateReader` answers with."""

from dataclasses import is_dataclass
from typing import Any, Literal, NamedTuple

from l3m_fast.results import Id


class Item(NamedTuple):
    """A stored item: its answer, its role fields, and the story that it is in now."""

    id: Id
    cluster: int
    new: bool
    link: Id | None
    probability: float
    key: Id | None
    position: int
    time: float | None
    """Seconds since 1970, in UTC."""
    title: str | None
    text: str | None
    author: str | None
    source: str | None
    url: str | None
    story: int
    score: float | None
    edit: bool
    """It replaced an earlier version of itself."""


class Cluster(NamedTuple):
    """A story. Counts and times are of its stored members: under pruning, the recent ones."""

    id: int
    key: Id | None
    size: int
    start: float | None
    """The earliest time of a member, in seconds since 1970."""
    end: float | None
    terms: list[str]
    """Words that many members have, and few other items."""
    example: Item | None
    """The member that is most like the others. None if no member is left."""
    headline: str
    """The example's title or text. For log lines, their template."""
    sources: int
    """How many different sources its members have."""
    top_sources: list[str]
    """Up to three of those, or of its authors if it has no sources."""
    merged: list[int]
    """The ids that were merged into it."""
    cursor: int
    """Rises whenever the story changes. See `changed_after`."""
    growth: int | None
    """Its items in the period that was asked about, if one was."""
    last: int
    """Larger for the story whose latest item arrived later."""
    match: Item | None
    """A member that has the words that were searched for."""


class Totals(NamedTuple):
    """Figures for a whole state."""

    items: int
    clusters: int
    streams: int
    pruned: int
    """Items that were answered, and have since been pruned."""
    cursor: int
    """The cursor of the latest change to any story."""
    clock: float | None
    """The time that the stream has reached, which a few wrong dates do not move."""
    start: float | None
    end: float | None


class Activity(NamedTuple):
    """A story's items, counted in equal steps of time or, if it is not `dated`, of position."""

    dated: bool
    start: float
    end: float
    counts: list[int]


class Doubt(NamedTuple):
    """Something that may be wrong with the stories, and what would mend it."""

    kind: Literal["join", "merge", "alike"]
    gain: float
    """How much mending it is expected to help: `doubt`, weighted by the items concerned."""
    doubt: float
    """From 0 to 1."""
    story: Cluster
    other: Cluster | None
    """The story that looks alike, or that a join had as its alternative. None is a new story."""
    item: Item | None
    """The item that joined, or an example of the side that a merge absorbed."""
    link: Item | None
    """The item that it joined through, or an example of the other side."""
    items: list[Id]
    """The ids to move in order to undo a join or a merge."""
    positions: list[int]
    """Of the same items. Unlike an id, a position never names two."""


class Correction(NamedTuple):
    """A person merged the story `other` into `story`, or moved an item from `other` to `story`."""

    kind: Literal["merge", "move"]
    key: Id | None
    story: int
    other: int
    position: int | None
    """Of the item that was moved."""
    time: float | None
    """When it was done, in seconds since 1970."""


def plain(value: Any) -> Any:
    """An answer, or a list of answers, as plain JSON values."""
    if hasattr(value, "_asdict") or is_dataclass(value):
        fields = vars(value) if is_dataclass(value) else value._asdict()
        return {name: plain(part) for name, part in fields.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value
