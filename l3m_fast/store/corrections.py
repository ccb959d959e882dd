"""Merge, move and forget in one stream of a state, and in the history that goes with it.

Each correction finds all that it needs first, so that an unknown story or id raises KeyError with
nothing changed. It then adds to the open transaction, which the caller commits.
"""

import time
from collections.abc import Sequence

import numpy as np

from l3m_fast.history.history import History
from l3m_fast.history.reasons import without_terms
from l3m_fast.records import Id
from l3m_fast.results import canonical
from l3m_fast.store import changes, forgotten_ids, outbox, pages
from l3m_fast.store.changes import FORGET, MERGE, MOVE, Change
from l3m_fast.store.database import stored_streams
from l3m_fast.store.pages import ERROR, FORGOTTEN, ITEM, NO_LINK, SEE_ROW, Page, Places, Row
from l3m_fast.store.query.indexing import pages_changed
from l3m_fast.store.writer import Store


class Corrections:
    def __init__(self, store: Store, history: History, key: Id | None) -> None:
        found = stored_streams(store.db, store.path, "key IS ?", canonical(key))
        if not found:
            raise KeyError(f"no item has the key {key!r}")
        self._store, self._history, self._stream = store, history, found[0]

    def stories(self, clusters: Sequence[int]) -> list[int]:
        for cluster in clusters:
            if not 0 <= cluster < self._stream.born:
                raise KeyError(f"there is no cluster {cluster}")
        ids = np.array(clusters, np.int64)
        return changes.resolve(self._store.db, self._stream.id, ids).tolist()  # type: ignore[no-any-return]

    def merge(self, clusters: Sequence[int]) -> int:
        """The story with most stored items survives. Under pruning, those are the live ones."""
        stories = sorted(set(self.stories(clusters)))
        largest = None if self._store.prune else max(stories, key=self._size)
        survivor = self._loaded().merge(self._stream.key, stories, largest)
        self._log([(MERGE, None, survivor, other) for other in stories if other != survivor])
        return survivor

    def move(self, ids: Sequence[Id], to: int | None) -> int:
        """Only the latest item with each id is moved."""
        to = None if to is None else self.stories([to])[0]
        places = _once_each([versions[-1:] for versions in self._find(ids)])
        positions, key = places["position"].tolist(), self._stream.key
        sources = changes.stories_at(self._store.db, places).tolist()
        story = self._loaded().move(key, positions, to, sources)
        self._log([(MOVE, at, story, was) for at, was in zip(positions, sources, strict=True)])
        changes.amend(self._store.db, places, story)
        self._store.residents.repack(self._history, key)
        return story

    def forget(self, ids: Sequence[Id]) -> None:
        """Every item with one of the ids is erased, in all its versions."""
        store, db, key = self._store, self._store.db, self._stream.key
        places = _once_each(self._find(ids))
        positions = places["position"]
        counting = places[~changes.gone(db, self._stream.id, positions)]
        left = zip(
            counting["position"].tolist(), changes.stories_at(db, counting).tolist(), strict=True
        )
        self._log([(FORGET, position, story, None) for position, story in left])
        changes.amend(db, places, None)
        ids = [*ids, *positions[places["name"] == 0].tolist()]
        repacked = self._loaded().forget(key, positions.tolist(), ids)
        store.residents.repack(self._history, key, repacked.tolist())
        pages_changed(db, store.path, self._erase(places, ids))
        store.mark(outbox.without_items(store.marks(outbox.SOURCE), key, ids))
        store.mark(forgotten_ids.marks(ids))

    def _loaded(self) -> History:
        self._store.residents.evict_idle(self._history)
        self._store.residents.fetch(self._history, self._stream.key)
        return self._history

    def _size(self, story: int) -> int:
        db, stream = self._store.db, self._stream.id
        clusters = changes.aliases_of(db, stream, story)
        return self._store.lookup.count(stream, clusters) + changes.net_gain(db, stream, clusters)

    def _find(self, ids: Sequence[Id]) -> list[Places]:
        """For each id, the items that have it, oldest first.

        An item that came without an id goes by its position: as 7 if no item has that id, or as #7.
        """
        names = self._history.names_of(ids)
        digits = [str(id).removeprefix("#") for id in ids]
        numbers = [int(text) if text.isdecimal() and len(text) < 19 else -1 for text in digits]
        asked = np.append(names, numbers)
        places = self._store.lookup.items(np.full(len(asked), self._stream.id), asked)[1]
        groups: dict[int, list[int]] = {}
        for at, (name, position) in enumerate(places[["name", "position"]].tolist()):
            groups.setdefault(name or position, []).append(at)
        found = []
        for id, name, number in zip(ids, names.tolist(), numbers, strict=True):
            versions = places[groups.get(name) or groups.get(number, [])]
            found.append(versions[versions["kind"] == ITEM])
            if not len(found[-1]):
                why = ", or it has been pruned" if self._store.totals.pruned else ""
                why = ": it has been forgotten" if len(versions) else why
                raise KeyError(f"no item has the id {id!r}{why}")
        return found

    def _log(self, entries: list[tuple[str, int | None, int, int | None]]) -> None:
        """Each entry has a change's kind, position, story and other."""
        page, stream, now = self._store.totals.pages, self._stream.id, time.time()
        changes.log(self._store.db, [Change(page, e[0], stream, *e[1:], now) for e in entries])

    def _erase(self, items: Places, ids: Sequence[Id]) -> list[int]:
        """Rewrite each page that says anything of these items. Returns the pages' ids."""
        store, positions, changed = self._store, items["position"], []
        names, spellings = items["name"][items["name"] != 0], set(map(canonical, ids))
        for page_ids, places in pages.scan(store.db, store.path):
            ours = places["stream"] == self._stream.id
            own = ours & np.isin(places["position"], positions)
            own |= (places["kind"] == ERROR) & np.isin(places["name"], names)
            linked = ours & ~own & np.isin(places["link"], positions)
            unsure = (
                ours & ~own & (places["link"] == SEE_ROW) & (places["position"] > min(positions))
            )
            for id in np.unique(page_ids[own | linked | unsure]).tolist():
                part = slice(*page_ids.searchsorted([id, id + 1]))
                page = pages.load(store.db, store.path, id)
                named = [
                    i
                    for i in np.flatnonzero(unsure[part])
                    if canonical(page.row(i).link) in spellings
                ]
                if named or (own[part] | linked[part]).any():
                    others = [*named, *np.flatnonzero(linked[part])]
                    pages.save(
                        store.db, [_erased(page, np.flatnonzero(own[part]).tolist(), others)]
                    )
                    changed.append(id)
        return changed


def _once_each(parts: list[Places]) -> Places:
    places = np.concatenate(parts)
    return places[np.unique(places["position"], return_index=True)[1]]


def _erased(page: Page, own: list[int], linked: list[int]) -> Page:
    """A page with only the bare answers of some rows, and without the links of some others."""
    places, rows, reasons = page.places.copy(), {}, {}
    for index in linked:
        slot, reason = int(places["row"][index]), page.reason(index)
        rows[slot] = page.row(index)._replace(link=None)
        reasons[slot] = reason and without_terms(reason)
    for index in own:
        slot, row = int(places["row"][index]), page.row(index)
        rows[slot], reasons[slot] = _bare(row), b""
        # The hash of the id stays, so that the id never comes to mean a position instead.
        places["identity"][index], places["time"][index] = 0, np.nan
        if places["kind"][index] == ITEM:
            places["kind"][index] = FORGOTTEN
    places["link"][[*own, *linked]] = NO_LINK
    erased = page.rewritten(places, rows, reasons)
    # At its old size the row stays where it is, so SQLite moves no other (see `database.vacuum`).
    erased.answers = erased.answers.ljust(
        len(page.answers) + len(page.reasons) - len(erased.reasons)
    )
    return erased


def _bare(row: Row) -> Row:
    """What is needed to answer a forgotten record again, if its file is read again."""
    error = row.error and "this record was refused, and its id has since been forgotten"
    return row._replace(id=None, link=None, time=None, error=error, **dict.fromkeys(pages.ROLES))
