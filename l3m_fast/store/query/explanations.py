"""Why an item went where it did, and what has happened to it since."""

import sqlite3
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from l3m_fast.history.reasons import Outright, Reason, ReasonCodec, Share
from l3m_fast.history.templates import template
from l3m_fast.store import changes, pages
from l3m_fast.store.changes import AUTO, EDIT, MERGE, MOVE, Change, stored_changes
from l3m_fast.store.database import LISTED, stored_settings, to_json
from l3m_fast.store.pages import PAGE
from l3m_fast.store.query.answers import Item, plain
from l3m_fast.store.query.bodies import item_at, load_items
from l3m_fast.store.query.headlines import headline_of

_ABSORPTIONS = 5
"""Of the automatic merges in which an item's story took in another, only the latest are told."""


class Candidate(NamedTuple):
    """A cluster that an item could have joined."""

    cluster: int
    score: float
    """By the model's rule: of the best link, of the join scorer, a sum, or a share of the mass."""
    link: Item | None
    """The best link into it; None if that has been erased."""


class Event(NamedTuple):
    """Something that happened to an item or to its story.

    edit   the item replaced `item`, its earlier version
    move   a person moved the item from the story `other` to `story`
    merge  a person merged the story `other` into `story`
    auto   the model merged the story `other` into `story`, when `item` arrived
    """

    kind: Literal["edit", "move", "merge", "auto"]
    story: int
    other: int | None
    time: float | None
    """When a person did it, in seconds since 1970."""
    item: Item | None = None
    sizes: tuple[int, int] | None = None
    """The live items of `other` and of `story`, just before the model merged them."""
    score: float | None = None
    """The merge scorer's, which had to beat the model's granularity."""
    inputs: dict[str, float] | None = None
    """What the merge scorer saw, by name."""


@dataclass(frozen=True)
class Explanation:
    """A decision as it was made, by the model that made it, and the events since."""

    item: Item
    model: str | None
    rule: str
    copy: bool
    """It joined outright, as a copy of its link."""
    outright: Outright | Literal["template"] | None
    """Why it joined without being scored, if it did."""
    link: Item | None
    """The link taken or, for a new cluster, the nearest one refused. None if erased, or none."""
    score: float | None
    """Of that link: the sum of the shares."""
    signals: list[Share]
    terms: list[tuple[str, float]]
    """The terms shared with the link, and what each added to their cosine; largest first."""
    cluster_score: float | None
    """The chosen cluster's, on the scale of `runners_up`."""
    needed: float | None
    """What a cluster's score had to beat; None where scores are shares of the mass."""
    runners_up: list[Candidate]
    events: list[Event]

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        return cast(dict[str, Any], plain(self))


class Explainer:
    """Reads decisions from their pages. The caller holds a read transaction."""

    def __init__(self, db: sqlite3.Connection, path: str) -> None:
        self._db, self._path = db, path
        self._codecs: dict[int, ReasonCodec] = {}

    def explain(self, stream: int, number: int) -> Explanation:
        [item] = load_items(self._db, self._path, [number])
        codec, reason = self.reason(number)
        model, shares = codec.model, codec.shares(reason)
        options = [
            Candidate(cluster, score, item_at(self._db, self._path, stream, link))
            for cluster, link, score in reason.options
        ]
        # If the item's arrival merged two options, both are its cluster now.
        own = {item.cluster, *(reason.merge.clusters if reason.merge else ())}
        templated = reason.outright == "copy" and template(model, [headline_of(item)]) is not None
        return Explanation(
            item=item,
            model=model.name,
            rule=model.rule,
            copy=reason.outright == "copy",
            outright="template" if templated else reason.outright,
            link=item_at(self._db, self._path, stream, reason.link),
            score=sum(signal.share for signal in shares) if shares else None,
            signals=shares,
            terms=codec.terms(reason, f"{item.title or ''} {item.text or ''}"),
            cluster_score=next((option.score for option in options if option.cluster in own), None),
            needed=None if codec.by_mass else model.granularity,
            runners_up=[option for option in options if option.cluster not in own],
            events=[self._event(stream, c) for c in self._changes(stream, number // PAGE, item)],
        )

    def reason(self, number: int) -> tuple[ReasonCodec, Reason]:
        """An item's reason, and the codec of the model that gave it."""
        page = pages.load(self._db, self._path, number // PAGE)
        if page.settings not in self._codecs:
            settings = stored_settings(self._db, self._path, page.settings)
            model = settings.adjusted(settings.find_model("news"))
            self._codecs[page.settings] = ReasonCodec(model)
        codec, index = self._codecs[page.settings], page.places["row"].searchsorted(number % PAGE)
        return codec, codec.unpack(page.reason(int(index)))

    def _changes(self, stream: int, page: int, item: Item) -> list[Change]:
        """The changes that concerned an item, or the story that it was in at the time."""
        moves = "stream = ? AND position = ? AND +kind = ?"
        found = stored_changes(self._db, self._path, moves, stream, item.position, MOVE)
        visited = np.array([item.cluster, *(move.story for move in found)])
        stories = set(changes.resolve(self._db, stream, visited).tolist())
        ids = [id for story in stories for id in changes.aliases_of(self._db, stream, story)]
        others = f"stream = ? AND story IN {LISTED} AND page >= ? AND +kind != ?"
        found += stored_changes(self._db, self._path, others, stream, to_json(ids), page, MOVE)
        told = list(_concerning(item, sorted(found, key=lambda change: change.id or 0)))
        minor = [change for change, important in told if not important][:-_ABSORPTIONS]
        return [change for change, _ in told if not minor or change not in minor]

    def _event(self, stream: int, change: Change) -> Event:
        event = Event(change.kind, change.story, change.other, change.time)  # type: ignore[arg-type]
        if change.kind in (MERGE, MOVE):
            return event
        event = event._replace(item=item_at(self._db, self._path, stream, change.position))
        if change.kind == EDIT:
            return event._replace(other=None)
        query = "SELECT number FROM entries WHERE stream = ? AND position = ?"
        for (number,) in self._db.execute(query, (stream, change.position)).fetchall():
            codec, reason = self.reason(number)
            if merge := reason.merge:
                inputs = codec.merge_inputs(merge)
                return event._replace(sizes=merge.sizes, score=merge.score, inputs=inputs)
        return event


def _concerning(item: Item, log: list[Change]) -> Iterator[tuple[Change, bool]]:
    """Follow an item through the log. A change is minor if the model only added to its story."""
    story: int | None = item.cluster
    for change in log:
        if change.kind == EDIT and change.other == item.position:
            yield change, True
        elif change.kind == MOVE:
            story = change.story
            yield change, True
        elif change.kind in (AUTO, MERGE) and story in (change.story, change.other):
            cause = item.position if change.position is None else change.position
            if cause >= item.position:  # an earlier arrival on its page may have caused it
                yield change, story == change.other or cause == item.position
                story = change.story
