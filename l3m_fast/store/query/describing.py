"""Make a `Cluster` or a `Doubt` from rows of the derived tables."""

import sqlite3
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from l3m_fast.history.templates import template
from l3m_fast.store.changes import resolve
from l3m_fast.store.database import stored_settings
from l3m_fast.store.query.answers import Cluster, Doubt, Item
from l3m_fast.store.query.bodies import MEMBERS, load_items
from l3m_fast.store.query.explanations import Explainer
from l3m_fast.store.query.headlines import (
    SAMPLE,
    Rarity,
    Worded,
    background,
    headline_of,
    sample,
    spread,
    summarise,
)
from l3m_fast.store.query.likeness import Likeness
from l3m_fast.store.query.review import Suspect

_TOP_SOURCES = 3
_REMEMBERED = 1000
"""Summaries that are kept, since a page or an alert asks for the same stories again and again."""
_AUTHORED = 5000
"""The latest members whose authors are counted. Authors are not indexed."""
_TIMES = (
    "SELECT time FROM entries WHERE story = stories.id AND stream = stories.stream "
    "AND moment > -9e999 AND time NOT NULL ORDER BY moment"
)
_STORY = f"""
    SELECT stream, id, size, sources, cursor, last, ({_TIMES}), ({_TIMES} DESC),
        coalesce((SELECT key FROM spellings WHERE stream = stories.stream),
                 (SELECT key FROM streams WHERE id = stream))
    FROM stories WHERE ref = ?"""
# An alias that still has a row is of a merge that was committed after the reader caught up.
_ALIASES = """
    SELECT cluster FROM aliases WHERE stream = ?1 AND story = ?2
    AND NOT EXISTS (SELECT 1 FROM stories WHERE stream = ?1 AND id = cluster) ORDER BY cluster"""


class _Summary(NamedTuple):
    """What a story's sample tells."""

    terms: list[str]
    example: int | None
    template: str | None
    authors: list[tuple[str, int]]


class Describer:
    """The caller holds a read transaction for each call."""

    def __init__(self, db: sqlite3.Connection, path: str) -> None:
        self._db, self._path = db, path
        self.explainer = Explainer(db, path)
        self._rarity: Rarity | None = None
        self._summary = lru_cache(_REMEMBERED)(self._summarise)
        self._model = lru_cache(1)(lambda id: stored_settings(db, path, id).find_model("news"))

    def rarity(self) -> Rarity:
        numbers = background(self._db)
        if self._rarity is None or self._rarity.numbers != numbers:
            self._rarity = Rarity(self._db, self._path, numbers)
        return self._rarity

    def _summarise(self, stream: int, story: int, size: int, settings: int, *_: object) -> _Summary:
        """Further arguments only tell the cache that the story or the words' rarity has changed."""
        numbers = sample(self._db, stream, story, size)
        if not (members := load_items(self._db, self._path, numbers)):
            return _Summary([], None, "", [])
        terms, example = summarise(list(map(Worded.of, members)), self.rarity())
        shape = template(self._model(settings), list(map(headline_of, spread(members, SAMPLE))))
        number = numbers[members.index(example)]
        return _Summary(terms, number, shape, _authors(members)[:_TOP_SOURCES])

    def cluster(self, ref: int, growth: int | None = None, match: int | None = None) -> Cluster:
        """The story with this ref. `match` is the number of an item."""
        db = self._db
        [(stream, id, size, sources, cursor, last, start, end, key)] = db.execute(_STORY, (ref,))
        [(settings,)] = db.execute("SELECT max(id) FROM settings")
        summary = self._summary(stream, id, size, settings, cursor, self.rarity().numbers)
        example = self._item(summary.example)
        names = self._outlets(stream, id, _TOP_SOURCES) if sources else summary.authors
        return Cluster(
            id=id,
            key=key,
            size=size,
            start=start,
            end=end,
            terms=list(summary.terms),
            example=example,
            headline=summary.template or (headline_of(example) if example else ""),
            sources=sources,
            top_sources=[name for name, _ in names],
            merged=[alias for (alias,) in db.execute(_ALIASES, (stream, id))],
            cursor=cursor,
            growth=growth,
            last=last,
            match=self._item(match),
        )

    def _item(self, number: int | None) -> Item | None:
        return None if number is None else load_items(self._db, self._path, [number])[0]

    def sources(self, stream: int, story: int) -> list[tuple[str, int]]:
        """A story's sources or, if it has none, its authors; each with its number of items."""
        if outlets := self._outlets(stream, story, -1):
            return outlets
        latest = self._db.execute(
            f"SELECT number {MEMBERS} ORDER BY number DESC LIMIT ?",
            (story, stream, _AUTHORED),
        )
        return _authors(load_items(self._db, self._path, sorted(number for (number,) in latest)))

    def _outlets(self, stream: int, story: int, limit: int) -> list[tuple[str, int]]:
        return self._db.execute(
            "SELECT source, items FROM outlets WHERE stream = ? AND story = ? "
            "ORDER BY items DESC, source LIMIT ?",
            (stream, story, limit),
        ).fetchall()

    def doubt(self, suspect: Suspect) -> Doubt:
        kind, doubt, story, other, part, anchor = suspect
        rival, item, link = None if other is None else other.ref, None, None
        members: list[Item] = []
        if anchor is not None:
            *members, link = load_items(self._db, self._path, [*part, anchor])
            if kind == "join":
                item, rival = members[0], self._alternative(story.stream, part, members[0])
            else:
                item = summarise(list(map(Worded.of, spread(members, SAMPLE))), self.rarity())[1]
        ids, positions = [m.id for m in members], [m.position for m in members]
        whole, second = self.cluster(story.ref), None if rival is None else self.cluster(rival)
        return Doubt(kind, suspect.gain, doubt, whole, second, item, link, ids, positions)

    def _alternative(self, stream: int, part: list[int], item: Item) -> int | None:
        """The ref of the story that a joined item and its followers would go to, if not a new one.

        It must have beaten a new story when the item arrived, and must look like them now.
        """
        codec, reason = self.explainer.reason(part[0])
        rivals = [id for id, _, score in reason.options if score > codec.new_cluster_score(reason)]
        query = "SELECT ref, size FROM stories WHERE stream = ? AND id = ? AND id != ? AND size"
        for story in resolve(self._db, stream, np.array(rivals, np.int64)).tolist():
            for ref, size in self._db.execute(query, (stream, story, item.story)).fetchall():
                groups = [part, sample(self._db, stream, story, size)]
                likeness = Likeness(self._db, self._path, self.rarity(), groups)
                if likeness.same((0, 1), (len(part), size), 0.5, apart=False) >= 0.5:
                    return int(ref)
        return None


def _authors(members: list[Item]) -> list[tuple[str, int]]:
    return Counter(member.author for member in members if member.author).most_common()
