"""Find what the state holds of a block's ids and parents, where that has left the engine's memory.

A record that the state holds is a repeat, and gets its stored answer. For any other, the engine is
told of the latest item with its id, which it may be an edit of, and of the item that it answers.
"""

from collections.abc import Mapping

import numpy as np

from l3m_fast.history.history import History
from l3m_fast.history.streams import Recalled, Stored
from l3m_fast.records import Batch
from l3m_fast.results import Assignments
from l3m_fast.store import changes, pages
from l3m_fast.store.changes import Ints
from l3m_fast.store.database import reporting
from l3m_fast.store.pages import ITEM, Row
from l3m_fast.store.writer import Store

Held = tuple[Row, int]
"""A stored item's row, and its story."""


class Recall:
    """`streams`, `names` and `identities` describe the batch's rows, as they would be stored."""

    def __init__(self, store: Store, history: History, batch: Batch, streams: Ints) -> None:
        self._store, self._history, self._batch = store, history, batch
        self.streams = streams
        self.names = self.identities = np.zeros(batch.size, np.int64)
        if batch.ids is not None:
            self.names, self.identities = history.fingerprints(batch)
        self._repeats: dict[int, Row] = {}
        self._recalled: dict[int, Recalled] = {}

    def search(self, kept: Ints) -> None:
        """Look among the items before position `kept`, which is given for each row's stream."""
        batch = self._batch
        kept[list(batch.errors)] = 0
        for row, (same, latest) in self._find(kept, self.names, self.identities).items():
            if same is not None:
                self._repeats[row] = same[0]
            elif latest is not None:
                self._recalled[row] = Recalled(_stored(latest))
        if batch.parents is not None:
            parents = self._history.names_of(batch.parents)
            for row, (_, latest) in self._find(kept, parents, np.zeros_like(parents)).items():
                if latest is not None:
                    earlier = self._recalled.get(row, Recalled())
                    self._recalled[row] = earlier._replace(parent=_stored(latest))

    def answer(self, trial: bool = False) -> Assignments:
        """Have the engine answer all rows but the repeats, and then fill those in."""
        batch, errors = self._batch, self._batch.errors
        batch.errors = errors | dict.fromkeys(self._repeats, "")
        answers = (self._history.try_one if trial else self._history.add_batch)(
            batch, self._recalled
        )
        batch.errors = errors
        if self._repeats:
            _fill_in(answers, self._repeats)
        if answers.repeat.any():
            self._find_stories(answers, np.flatnonzero(answers.repeat))
        return answers

    def _find_stories(self, answers: Assignments, rows: Ints) -> None:
        """Give some repeats their stories as the state has them, before this block's merges."""
        places = np.zeros(len(rows), pages.PLACE)
        places["stream"], places["position"] = self.streams[rows], answers.position[rows]
        places["cluster"] = answers.cluster[rows]
        with self._store.settled() as db:
            answers._story[rows] = changes.stories_at(db, places)

    def _find(
        self, kept: Ints, names: Ints, identities: Ints
    ) -> dict[int, tuple[Held | None, Held | None]]:
        """For some rows, the latest item with their identity, and the latest with their name."""
        rows = np.flatnonzero((kept > 0) & (names != 0))
        if not len(rows):
            return {}
        with reporting(self._store.path):
            places = self._store.lookup.old_items(
                self.streams[rows], names[rows], identities[rows], int(kept.max())
            )
        if not len(places) or not len(places := places[places["kind"] == ITEM]):
            return {}
        by_name = {key: at for at, key in enumerate(places[["stream", "name"]].tolist())}
        by_identity = {key: at for at, key in enumerate(places[["stream", "identity"]].tolist())}
        positions, chosen = places["position"].tolist(), {}
        for row in rows[np.isin(names[rows], places["name"])].tolist():
            stream, identity = int(self.streams[row]), int(identities[row])
            same = by_identity.get((stream, identity), -1) if identity else -1
            at = same if same >= 0 else by_name.get((stream, int(names[row])), -1)
            if at >= 0 and positions[at] < kept[row]:
                chosen[row] = at, same >= 0
        needed = sorted({at for at, _ in chosen.values()})
        held = dict(zip(needed, self._read(places[needed]), strict=True))
        found: dict[int, tuple[Held | None, Held | None]] = {}
        for row, (at, is_same) in chosen.items():
            if identities[row] and not places["identity"][at]:
                is_same = self._looks_the_same(row, held[at][0])
            found[row] = (held[at], None) if is_same else (None, held[at])
        return found

    def _looks_the_same(self, row: int, stored: Row) -> bool:
        """Compare with an item that format 1 stored with a vector, and so without its identity."""
        batch, wanted = self._batch, self._history.inputs.wants
        time = float(batch.numbers[row, wanted.numbers.index("time")])
        texts = [column and column[row] for column in batch.kept[:2]]
        given = [*texts, time if time == time else None]
        return any(given) and given == [stored.title, stored.text, stored.time]

    def _read(self, places: pages.Located) -> list[Held]:
        with self._store.settled() as db:
            rows = pages.rows_at(db, self._store.path, places)
            return list(zip(rows, changes.stories_at(db, places).tolist(), strict=True))


def _stored(held: Held) -> Stored:
    row, story = held
    return Stored(row.position, story, row.id, row.link, row.time, row.title, row.text)


def _fill_in(answers: Assignments, repeats: Mapping[int, Row]) -> None:
    rows, links = list(repeats), list(answers.link)
    for name in ("cluster", "new", "probability", "position", "score"):
        getattr(answers, name)[rows] = [getattr(stored, name) for stored in repeats.values()]
    answers.repeat[rows] = True
    for row, stored in repeats.items():
        links[row] = stored.link
    answers.errors = {row: why for row, why in answers.errors.items() if row not in repeats}
    answers.set_links(links)
