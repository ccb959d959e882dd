"""Find what a person should look at first: doubtful joins and merges, and stories that look alike.

Each is a question about two groups of items: are they one story? The answer is estimated from how
alike their words are now, and from how sure the model was. The list is ordered by the chance that
things are wrong as they stand, times the number of items that this concerns.
"""

import math
import sqlite3
from collections import Counter, defaultdict
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.store.query.bodies import load_items
from l3m_fast.store.query.headlines import Rarity, Worded, sample, spread

_LATEST = 20_000
"""Items whose decisions are all considered. Of older ones, only the least certain are."""
_DECISIONS, _MERGES, _STORIES = 60, 20, 60
"""Candidates of each kind whose words are read."""
_TREE, _TREES = 2000, 20_000
"""The latest members of one story, and of all stories, whose links are read."""
_SIDE = 8
"""Items whose words stand for a group."""
_LEAST_DOUBT = 0.05


class Story(NamedTuple):
    ref: int
    stream: int
    id: int
    size: int


class Suspect(NamedTuple):
    """A `Doubt` before its stories and items are read."""

    kind: Literal["join", "merge", "alike"]
    gain: float
    doubt: float
    story: Story
    other: Story | None
    part: list[int]
    """The numbers of the members that may not belong."""
    anchor: int | None
    """The number of a member on the other side."""


class _Question(NamedTuple):
    kind: Literal["join", "merge"]
    story: Story
    part: list[int]
    rest: list[int]
    anchor: int
    doubt: float
    """As the model saw it."""


class _Member(NamedTuple):
    number: int
    position: int
    cluster: int
    link: int
    new: bool
    corrected: bool


def _stake(one: int, other: int) -> float:
    """What splitting or merging two groups of these sizes changes in B-cubed, summed over items."""
    return 2 * one * other / (one + other)


def _model_doubt(certainty: float, lowest: float) -> float:
    """From a probability or, if the model gives none, from a score's lead over the lowest."""
    return 1 - certainty if certainty < 1 else 0.5 / (1 + 20 * (certainty - lowest))


def _same(likeness: float, prior: float) -> float:
    """The chance that two groups are one story, from their `likeness` and the model's own odds."""
    prior = min(max(prior, 0.01), 0.99)
    if math.isnan(likeness):
        return prior
    odds = 0.5 * math.log(prior / (1 - prior)) + 6 * (likeness - 0.45)
    return 1 / (1 + math.exp(-odds))


class Review:
    """The candidates in one stream or in all, within one read transaction."""

    def __init__(
        self, db: sqlite3.Connection, path: str, stream: int | None, rarity: Rarity
    ) -> None:
        self._db, self._path, self._rarity = db, path, rarity
        self._in_stream = "1" if stream is None else f"+stream = {stream}"
        self._stream = stream
        self._trees: dict[Story, list[_Member]] = {}

    def suspects(self) -> list[Suspect]:
        """What may be wrong, with what would mend most first. No item is in two of them."""
        joins, near_misses = self._decisions()
        questions = [*joins, *self._merges()]
        stories = list(dict.fromkeys(chain(self._prominent(), *near_misses)))
        groups = [sample(self._db, story.stream, story.id, story.size) for story in stories]
        groups += [side for question in questions for side in (question.part, question.rest)]
        likeness = self._likeness([spread(group, _SIDE) for group in groups])
        found = self._alike(stories, likeness, near_misses)
        for at, (kind, story, part, _, anchor, doubt) in enumerate(questions):
            side = len(stories) + 2 * at
            doubt = 1 - _same(likeness[side, side + 1], 1 - doubt)
            gain = doubt * _stake(len(part), story.size - len(part))
            found.append(Suspect(kind, gain, doubt, story, None, part, anchor))
        taken: set[int] = set()
        suspects = []
        for suspect in sorted(found, key=lambda suspect: -suspect.gain * suspect.doubt):
            if suspect.doubt >= _LEAST_DOUBT and taken.isdisjoint(suspect.part):
                taken.update(suspect.part)
                suspects.append(suspect._replace(gain=suspect.gain * suspect.doubt))
        return suspects

    def _story(self, stream: int, id: int) -> Story | None:
        query = "SELECT ref, stream, id, size FROM stories WHERE stream = ? AND id = ? AND size"
        return next(map(Story._make, self._db.execute(query, (stream, id)).fetchall()), None)

    def _prominent(self) -> list[Story]:
        """The largest stories, and the largest of those that grew last."""
        index = "" if self._stream is None else f"AND stream = {self._stream}"
        stories = f"SELECT ref, stream, id, size FROM stories WHERE size > 0 {index}"
        largest = f"ORDER BY size DESC LIMIT {_STORIES}"
        latest = f"SELECT * FROM ({stories} ORDER BY last DESC LIMIT 1000) {largest}"
        rows = chain(self._db.execute(f"{stories} {largest}"), self._db.execute(latest))
        return list(map(Story._make, rows))

    def _decisions(self) -> tuple[list[_Question], dict[tuple[Story, Story], float]]:
        """Doubtful joins; and the pairs of stories of which one nearly joined the other."""
        columns = "SELECT number, stream, story, link, new, certainty FROM entries"
        order = "number" if self._stream is None else "position"
        where = "1" if self._stream is None else f"stream = {self._stream}"
        latest = f"SELECT * FROM ({columns} WHERE {where} ORDER BY {order} DESC LIMIT {_LATEST})"
        least = f"{columns} WHERE certainty NOT NULL ORDER BY CAST(certainty * 50 AS INTEGER)"
        rows = self._db.execute(
            f"""SELECT ref, stream, story, size, number, link, new, certainty
            FROM (SELECT * FROM ({latest} WHERE certainty NOT BETWEEN 0.95 AND 1
                                 ORDER BY certainty LIMIT 1000)
                  UNION SELECT * FROM ({least} LIMIT 300) WHERE {self._in_stream})
            CROSS JOIN stories USING (stream) WHERE id = story AND link >= 0"""
        ).fetchall()
        lowest = min((row[7] for row in rows if row[7] >= 1), default=1)
        decisions = [(_model_doubt(r[7], lowest), Story._make(r[:4]), *r[4:7]) for r in rows]
        decisions.sort(key=lambda d: -d[0] * math.log(1 + d[1].size))
        joins, near_misses = [], {}
        for doubt, story, number, link, new in decisions:
            if new and len(near_misses) < _DECISIONS // 2:
                for (id,) in self._db.execute(
                    "SELECT story FROM entries WHERE stream = ? AND position = ? AND story != ?",
                    (story.stream, link, story.id),
                ).fetchall():
                    if other := self._story(story.stream, id):
                        near_misses[story, other] = doubt
            elif not new and len(joins) < 10 * _DECISIONS:
                tree = self._tree(story)
                joins += self._question("join", story, tree, {number}, link, doubt)
        joins.sort(key=lambda q: -q.doubt * _stake(len(q.part), q.story.size - len(q.part)))
        return joins[:_DECISIONS], near_misses

    def _merges(self) -> list[_Question]:
        """Automatic merges, each with the members that it brought in and those that followed."""
        merges = self._db.execute(
            f"""SELECT stream, other, changes.story, aliases.story
            FROM (SELECT * FROM changes WHERE kind = 'auto' AND {self._in_stream}
                  ORDER BY id DESC LIMIT 200) AS changes
            JOIN aliases USING (stream) WHERE cluster = other ORDER BY id"""
        ).fetchall()
        absorbed: dict[tuple[int, int], set[int]] = defaultdict(set)
        questions = []
        for stream, other, survivor, id in merges:
            side = {other} | absorbed[stream, other]
            absorbed[stream, survivor] |= side
            if story := self._story(stream, id):
                tree = self._tree(story)
                members = {member.number for member in tree if member.cluster in side}
                questions += self._question("merge", story, tree, members, -1, 0.2)
        questions.sort(key=lambda q: -_stake(len(q.part), q.story.size - len(q.part)))
        return questions[:_MERGES]

    def _tree(self, story: Story) -> list[_Member]:
        """A story's latest members in order of arrival; none once enough have been read."""
        if story not in self._trees and sum(map(len, self._trees.values())) < _TREES:
            rows = self._db.execute(
                "SELECT number, position, entries.cluster, link, new, amended.story NOT NULL "
                "FROM entries LEFT JOIN amended USING (stream, position) "
                "WHERE entries.story = ? AND stream = ? ORDER BY number DESC LIMIT ?",
                (story.id, story.stream, _TREE),
            ).fetchall()
            self._trees[story] = list(map(_Member._make, reversed(rows)))
        return self._trees.get(story, [])

    def _question(
        self,
        kind: Literal["join", "merge"],
        story: Story,
        tree: list[_Member],
        roots: set[int],
        link: int,
        doubt: float,
    ) -> list[_Question]:
        """About `roots` and all that joined through them, if there are others and none to spare.

        A member that a person has placed stays where it is.
        """
        part, rest, positions, anchor = [], [], set(), None
        for number, position, _, parent, new, corrected in tree:
            if (number in roots or (parent in positions and not new)) and not corrected:
                part.append(number)
                positions.add(position)
            else:
                rest.append(number)
                anchor = number if position == link else anchor
        if not part or not rest or (kind == "join" and anchor is None):
            return []
        return [_Question(kind, story, part, rest, anchor or rest[0], doubt)]

    def _alike(
        self,
        stories: list[Story],
        likeness: NDArray[np.float32],
        near_misses: dict[tuple[Story, Story], float],
    ) -> list[Suspect]:
        """Pairs of stories that may be one, less those that a person has set apart."""
        at = {story: index for index, story in enumerate(stories)}
        priors = {tuple(sorted((at[a], at[b]))): doubt for (a, b), doubt in near_misses.items()}
        close = np.argwhere(np.triu(likeness[: len(at), : len(at)] > 0.25, 1)).tolist()
        found = []
        for one, other in {*map(tuple, close), *priors}:
            small, large = sorted((stories[one], stories[other]), key=lambda story: story.size)
            if small.stream == large.stream:
                doubt = _same(likeness[one, other], priors.get((one, other), 0.1))
                gain = doubt * _stake(small.size, large.size)
                found.append(Suspect("alike", gain, doubt, large, small, [], None))
        found.sort(key=lambda suspect: (-suspect.gain, suspect.story, suspect.other))
        apart = self._set_apart()
        return [
            suspect
            for suspect in found
            if suspect.other
            and (suspect.story.stream, frozenset((suspect.story.id, suspect.other.id))) not in apart
        ]

    def _set_apart(self) -> set[tuple[int, frozenset[int]]]:
        """Each stream and pair of stories between which a person has moved an item."""
        rows = self._db.execute(
            """SELECT moves.stream, coalesce(a.story, moves.story), coalesce(b.story, other)
            FROM (SELECT * FROM changes WHERE kind = 'move' ORDER BY id DESC LIMIT 10000) AS moves
            LEFT JOIN aliases AS a ON a.stream = moves.stream AND a.cluster = moves.story
            LEFT JOIN aliases AS b ON b.stream = moves.stream AND b.cluster = other"""
        )
        return {(stream, frozenset(pair)) for stream, *pair in rows}

    def _likeness(self, groups: list[list[int]]) -> NDArray[np.float32]:
        """For two groups, their items' mean cosine over that within each. NaN without words."""
        numbers = sorted(set(chain.from_iterable(groups)))
        items = load_items(self._db, self._path, numbers)
        words = {n: Worded.of(item).words for n, item in zip(numbers, items, strict=True)}
        counts = Counter(chain.from_iterable(words.values()))
        shared = {word: at for at, word in enumerate(word for word in counts if counts[word] > 1)}
        vectors = {}
        for number, some in words.items():
            length = math.sqrt(sum(self._rarity[word] ** 2 for word in some))
            kept = [word for word in some if word in shared]
            vectors[number] = [shared[w] for w in kept], [self._rarity[w] / length for w in kept]
        sums = np.zeros((len(groups), len(shared)), np.float32)
        own = np.zeros(len(groups), np.float32)
        for at, group in enumerate(groups):
            for columns, weights in map(vectors.__getitem__, group):
                sums[at, columns] += weights
                own[at] += sum(weight**2 for weight in weights)
        sizes = np.array([sum(bool(words[n]) for n in group) for group in groups], np.float32)
        products = sums @ sums.T
        # A small group says little of its own cohesion, so two pairs of a usual one are added.
        cohesion = (products.diagonal() - own + 2 * 0.35) / (sizes * (sizes - 1) + 2)
        scale = np.where(sizes > 0, sizes * np.sqrt(cohesion), np.nan)
        return (products / np.outer(scale, scale)).astype(np.float32)
