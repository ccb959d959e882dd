"""Find what a person should look at first: doubtful joins and merges, and stories that look alike.

Each is a question about two groups of items: are they one story? The list is ordered by the chance
that things are wrong as they stand, and by how much mending them would change.
"""

import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from l3m_fast.store.query.headlines import Rarity, sample
from l3m_fast.store.query.likeness import Likeness
from l3m_fast.store.query.periods import latest_entries

_LATEST = 20_000
"""Items whose decisions are all considered. Of older ones, only the least certain are."""
_JOINS, _MERGES, _NEAR_MISSES, _STORIES = 40, 10, 30, 40
"""Candidates of each kind whose words are read."""
_TREE, _TREES = 2000, 6000
"""The latest members of one story, and of all stories, whose links are read."""
_CLOSE = 0.15
"""Two stories are compared if `Likeness.cover` is above this in both directions."""
_USUAL_DOUBT, _LEAST_DOUBT = 0.1, 0.05
"""The doubt where the model has stated none, and the least that is worth listing."""


class Story(NamedTuple):
    """Some columns of the table `stories`."""

    ref: int
    stream: int
    id: int
    size: int


class Suspect(NamedTuple):
    """A `Doubt` before its stories and items are read."""

    kind: Literal["join", "merge", "alike"]
    doubt: float
    story: Story
    other: Story | None
    part: list[int]
    """The numbers of the members that may not belong."""
    anchor: int | None
    """The number of a member on the other side."""

    @property
    def sizes(self) -> tuple[int, int]:
        if self.other is None:
            return len(self.part), self.story.size - len(self.part)
        return self.other.size, self.story.size

    @property
    def gain(self) -> float:
        """What mending would add to B-cubed, summed over items, times the doubt squared.

        Squared, since a list that opens with large but unlikely faults wastes a reviewer's time.
        """
        one, other = self.sizes
        return self.doubt**2 * 2 * one * other / (one + other)


class _Tree:
    """A story's latest members, and who joined through whom. Those placed by hand stay put."""

    def __init__(self, db: sqlite3.Connection, story: Story) -> None:
        rows = db.execute(
            "SELECT number, position, entries.cluster, iif(new, -1, link), amended.story "
            "FROM entries LEFT JOIN amended USING (stream, position) "
            "WHERE entries.story = ? AND stream = ? ORDER BY number DESC LIMIT ?",
            (story.id, story.stream, _TREE),
        ).fetchall()[::-1]
        self.numbers: dict[int, int] = {position: number for number, position, *_ in rows}
        self.clusters: dict[int, int] = {}
        self._followers: dict[int | None, list[int]] = defaultdict(list)
        for number, _, cluster, link, moved in rows:
            if moved is None:
                self.clusters[number] = cluster
                self._followers[self.numbers.get(link)].append(number)

    def branch(self, roots: Iterable[int]) -> list[int]:
        """Some members, and all that joined through them."""
        found = {root for root in roots if root in self.clusters}
        waiting = list(found)
        while waiting:
            followers = [n for n in self._followers.get(waiting.pop(), ()) if n not in found]
            found.update(followers)
            waiting += followers
        return sorted(found)

    def without(self, part: list[int]) -> list[int]:
        return sorted(set(self.numbers.values()).difference(part))


class Review:
    """The candidates in one stream or in all, within one read transaction."""

    def __init__(
        self, db: sqlite3.Connection, path: str, stream: int | None, rarity: Rarity
    ) -> None:
        self._db, self._path, self._stream, self._rarity = db, path, stream, rarity
        self._in_stream = "1" if stream is None else f"stream = {stream}"
        self._trees: dict[Story, _Tree] = {}
        self._members_read = 0

    def suspects(self) -> list[Suspect]:
        """What may be wrong, with what would mend most first. No item is in two of them."""
        joins, near_misses = self._decisions()
        splits = [*_best(joins, _JOINS), *_best(self._merges(), _MERGES)]
        stories = list(dict.fromkeys(chain(self._prominent(), *near_misses)))
        groups = [sample(self._db, story.stream, story.id, story.size) for story in stories]
        for split in splits:
            groups += split.part, self._trees[split.story].without(split.part)
        likeness = Likeness(self._db, self._path, self._rarity, groups)
        found = self._alike(stories, likeness, near_misses)
        for at, split in enumerate(splits):
            sides = len(stories) + 2 * at, len(stories) + 2 * at + 1
            same = likeness.same(sides, split.sizes, 1 - split.doubt, apart=False)
            found.append(split._replace(doubt=1 - same))
        taken: set[int] = set()
        suspects = []
        for suspect in _best(found, len(found)):
            if suspect.doubt >= _LEAST_DOUBT and taken.isdisjoint(suspect.part):
                taken.update(suspect.part)
                suspects.append(suspect)
        return suspects

    def _stories(self, rest: str, *values: int) -> list[Story]:
        query = f"SELECT ref, stream, id, size FROM {rest}"
        return list(map(Story._make, self._db.execute(query, values)))

    def _prominent(self) -> list[Story]:
        """The largest stories, and the largest of those that grew last."""
        stories = f"stories WHERE size AND {self._in_stream}"
        latest = f"(SELECT * FROM {stories} ORDER BY last DESC LIMIT 1000)"
        largest = f"ORDER BY size DESC LIMIT {_STORIES}"
        return self._stories(f"{stories} {largest}") + self._stories(f"{latest} {largest}")

    def _decisions(self) -> tuple[list[Suspect], dict[tuple[Story, Story], float]]:
        """Doubtful joins; and the pairs of stories of which one nearly joined the other."""
        columns = "number, stream, story, link, new, certainty"
        rows = self._db.execute(
            f"""SELECT certainty, number, link, new, ref, stream, id, size FROM (
                SELECT * FROM (
                    SELECT * FROM ({latest_entries(self._stream, columns, _LATEST)})
                    WHERE certainty NOT BETWEEN 0.95 AND 1 ORDER BY certainty LIMIT 1000)
                UNION SELECT * FROM (
                    SELECT {columns} FROM entries WHERE certainty NOT NULL
                    ORDER BY CAST(certainty * 50 AS INTEGER) LIMIT 300) WHERE {self._in_stream}
            ) CROSS JOIN stories USING (stream) WHERE id = story AND link >= 0"""
        ).fetchall()
        lowest = min((row[0] for row in rows if row[0] >= 1), default=1)
        rows.sort(key=lambda row: -_model_doubt(row[0], lowest) * math.log(1 + row[-1]))
        joins: list[Suspect] = []
        near_misses: dict[tuple[Story, Story], float] = {}
        linked = """stories WHERE stream = ?1 AND id != ?3
            AND id = (SELECT story FROM entries WHERE stream = ?1 AND position = ?2)"""
        for certainty, number, link, new, *columns_of_story in rows:
            story, doubt = Story._make(columns_of_story), _model_doubt(certainty, lowest)
            if new and len(near_misses) < _NEAR_MISSES:
                for other in self._stories(linked, story.stream, link, story.id):
                    near_misses[story, other] = doubt
            elif not new and len(joins) < 5 * _JOINS:
                tree = self._tree(story)
                if tree and link in tree.numbers and (part := tree.branch([number])):
                    joins.append(Suspect("join", doubt, story, None, part, tree.numbers[link]))
        return joins, near_misses

    def _merges(self) -> list[Suspect]:
        """Automatic merges, each with the members that it brought in and those that followed."""
        automatic = f"kind = 'auto' AND {self._in_stream}"
        if self._stream is None:  # the index gives the latest changes only within one stream
            automatic = "+kind = 'auto' AND id > (SELECT max(id) - 10000 FROM changes)"
        merges = self._db.execute(
            f"""SELECT stream, other, changes.story, aliases.story
            FROM (SELECT * FROM changes
                  WHERE {automatic} ORDER BY id DESC LIMIT 200) AS changes
            CROSS JOIN aliases USING (stream) WHERE cluster = other ORDER BY id"""
        ).fetchall()
        absorbed: dict[tuple[int, int], set[int]] = defaultdict(set)
        found = []
        self._members_read = _TREES // 2  # merges get a share, whatever joins have taken
        for stream, other, survivor, id in merges:
            side = {other} | absorbed[stream, other]
            absorbed[stream, survivor] |= side
            for story in self._stories("stories WHERE stream = ? AND id = ? AND size", stream, id):
                if tree := self._tree(story):
                    part = tree.branch(n for n, cluster in tree.clusters.items() if cluster in side)
                    if 0 < len(part) < len(tree.numbers):
                        anchor = tree.without(part)[0]
                        found.append(Suspect("merge", _USUAL_DOUBT, story, None, part, anchor))
        return found

    def _tree(self, story: Story) -> _Tree | None:
        """None once enough members have been read."""
        if story not in self._trees and self._members_read < _TREES:
            self._trees[story] = _Tree(self._db, story)
            self._members_read += min(story.size, _TREE)
        return self._trees.get(story)

    def _alike(
        self, stories: list[Story], likeness: Likeness, near: dict[tuple[Story, Story], float]
    ) -> list[Suspect]:
        """Pairs of stories that may be one, less those that a person has set apart."""
        at = {story: index for index, story in enumerate(stories)}
        cover = likeness.cover[: len(at), : len(at)]
        close = np.argwhere(np.triu(np.minimum(cover, cover.T) > _CLOSE, 1)).tolist()
        pairs = dict.fromkeys([(one, other) for one, other in close], _USUAL_DOUBT)
        pairs |= {(min(at[a], at[b]), max(at[a], at[b])): doubt for (a, b), doubt in near.items()}
        apart, found = self._set_apart(), []
        for pair, model in pairs.items():
            one, other = (stories[index] for index in pair)
            if (
                one.stream == other.stream
                and (one.stream, *sorted((one.id, other.id))) not in apart
            ):
                doubt = likeness.same(pair, (one.size, other.size), model, apart=True)
                large, small = (one, other) if one.size >= other.size else (other, one)
                found.append(Suspect("alike", doubt, large, small, [], None))
        return found

    def _set_apart(self) -> set[tuple[int, ...]]:
        """Each stream and pair of stories, in order, between which a person has moved an item."""
        rows = self._db.execute(
            """SELECT moves.stream, coalesce(a.story, moves.story), coalesce(b.story, other)
            FROM (SELECT DISTINCT stream, story, other FROM changes WHERE kind = 'move') AS moves
            LEFT JOIN aliases AS a ON a.stream = moves.stream AND a.cluster = moves.story
            LEFT JOIN aliases AS b ON b.stream = moves.stream AND b.cluster = other"""
        )
        return {(stream, *sorted(pair)) for stream, *pair in rows}


def _best(suspects: list[Suspect], count: int) -> list[Suspect]:
    return sorted(suspects, key=lambda suspect: -suspect.gain)[:count]


def _model_doubt(certainty: float, lowest: float) -> float:
    """From a probability or, if the model gives none, from a score's lead over the lowest."""
    return 1 - certainty if certainty < 1 else 0.5 / (1 + 20 * (certainty - lowest))
