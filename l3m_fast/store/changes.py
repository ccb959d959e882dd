"""The log of all that changes a story after its items were answered, and the tables that sum it up.

`aliases` leads from an absorbed cluster id to its story, and `amended` holds the items that were
moved, replaced or forgotten. None of the three tables holds an item's id or text.
"""

import sqlite3
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store.database import LISTED, sealed, to_json, unsealed

AUTO, MERGE, MOVE, EDIT, FORGET, SETTINGS = "auto", "merge", "move", "edit", "forget", "settings"
NOWHERE = -1
"""The story of an item that was replaced or forgotten."""

Ints = NDArray[np.int64]


class Change(NamedTuple):
    """A row of the table `changes`.

    auto      the arrival at `position` merged the story `other` into `story`
    merge     a person merged the story `other` into `story`
    move      a person moved the item at `position` from the story `other` to `story`
    edit      the item at `position` was replaced by the one at `other`, which went to `story`
    forget    the item at `position` was erased from `story`
    settings  the settings with the id `other` came into force
    """

    page: int
    """The last page written before it or, if an arrival caused it, that arrival's page."""
    kind: str
    stream: int | None = None
    position: int | None = None
    story: int | None = None
    other: int | None = None
    time: float | None = None
    """When a person made it, in seconds since 1970."""
    id: int | None = None
    """Its place in the log, once it is stored."""


def stored_changes(
    db: sqlite3.Connection, path: str, where: str = "1", *parameters: Any
) -> list[Change]:
    """The changes that meet a condition, which may end in ORDER BY and LIMIT."""
    rows = db.execute(f"SELECT * FROM changes WHERE {where}", parameters).fetchall()
    checked = unsealed(path, (row[1:] for row in rows))
    return [Change._make((*fields, row[0])) for row, fields in zip(rows, checked, strict=True)]


def log(db: sqlite3.Connection, changes: Sequence[Change]) -> None:
    """Add to the log, and give each absorbed story its alias."""
    rows = [sealed(*change[:-1]) for change in changes]
    db.executemany("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    merges = [(c.stream, c.other, c.story) for c in changes if c.kind in (AUTO, MERGE)]
    db.executemany("INSERT INTO aliases VALUES (?, ?, ?)", merges)
    db.executemany("UPDATE aliases SET story = ?3 WHERE stream = ?1 AND story = ?2", merges)


def amend(db: sqlite3.Connection, places: NDArray[np.void], story: int | None) -> None:
    """Note that some items are now in `story`, or no longer count."""
    items = places[["stream", "position", "cluster"]].tolist()
    db.executemany("REPLACE INTO amended VALUES (?, ?, ?, ?)", [(*item, story) for item in items])


def resolve(db: sqlite3.Connection, stream: int, clusters: Ints) -> Ints:
    """The story that each cluster id leads to."""
    query = f"SELECT cluster, story FROM aliases WHERE stream = ? AND cluster IN {LISTED}"
    return _replaced(db, query, stream, clusters, clusters)


def stories_of(db: sqlite3.Connection, stream: int, positions: Ints, clusters: Ints) -> Ints:
    """The story that each item is in now, or was last in, given the cluster that it got."""
    query = (
        "SELECT position, story FROM amended "
        f"WHERE stream = ? AND position IN {LISTED} AND +story IS NOT NULL"
    )
    return resolve(db, stream, _replaced(db, query, stream, positions, clusters))


def stories_at(db: sqlite3.Connection, places: NDArray[np.void]) -> Ints:
    """`stories_of` the items at some places, which may be of several streams."""
    stories, order = places["cluster"].copy(), places["stream"].argsort()
    streams, starts = np.unique(places["stream"][order], return_index=True)
    for stream, own in zip(streams.tolist(), np.split(order, starts[1:]), strict=False):
        stories[own] = stories_of(db, stream, places["position"][own], stories[own])
    return stories


def _replaced(db: sqlite3.Connection, query: str, stream: int, keys: Ints, values: Ints) -> Ints:
    """`values`, but with the query's own value wherever it gives one for the key."""
    found = dict(db.execute(query, (stream, to_json(np.unique(keys).tolist()))).fetchall())
    if not found:
        return values
    return np.array(list(map(found.get, keys.tolist(), values.tolist())), np.int64)


def gone(db: sqlite3.Connection, stream: int, positions: Ints) -> NDArray[np.bool_]:
    """Whether each item was replaced or forgotten."""
    query = (
        f"SELECT position, {NOWHERE} FROM amended "
        f"WHERE stream = ? AND position IN {LISTED} AND +story IS NULL"
    )
    return _replaced(db, query, stream, positions, positions) < 0


def aliases_of(db: sqlite3.Connection, stream: int, story: int) -> list[int]:
    """Every cluster id that leads to a story, its own first."""
    rows = db.execute("SELECT cluster FROM aliases WHERE stream = ? AND story = ?", (stream, story))
    return [story, *(cluster for (cluster,) in rows)]


def net_gain(db: sqlite3.Connection, stream: int, clusters: list[int]) -> int:
    """How many items were moved into these clusters, less those that left them in any way."""
    count = f"(SELECT count(*) FROM amended WHERE stream = ? AND {{}} IN {LISTED})"
    query = f"SELECT {count.format('story')} - {count.format('cluster')}"
    return int(db.execute(query, (stream, to_json(clusters)) * 2).fetchone()[0])


def corrected_stories(db: sqlite3.Connection, path: str, stream: int) -> list[int]:
    """The stories that a person has moved items into or out of."""
    moves = stored_changes(db, path, "kind = ? AND stream = ?", MOVE, stream)
    touched = np.array([(move.story, move.other) for move in moves], np.int64).ravel()
    return np.unique(resolve(db, stream, touched)).tolist() if moves else []


def made_by_people(db: sqlite3.Connection) -> bool:
    """Whether anyone has corrected the state, or changed its settings."""
    query = "SELECT 1 FROM changes WHERE kind IN (?, ?, ?, ?) LIMIT 1"
    return db.execute(query, (MERGE, MOVE, FORGET, SETTINGS)).fetchone() is not None
