"""Merge, move and forget in one stream of a state, and in the history that goes with it.

Each correction finds all that it needs first, so that an unknown story or id raises KeyError with
nothing changed. It then adds to the open transaction, which the caller commits.
"""

import re
import time
from collections.abc import Sequence

import numpy as np

from l3m_fast.history.history import History
from l3m_fast.history.naming import AmbiguousId
from l3m_fast.records import Id
from l3m_fast.results import Position
from l3m_fast.store import changes, forgotten_ids, outbox, pages
from l3m_fast.store.changes import EDIT, FORGET, MERGE, MOVE, Change, Ints
from l3m_fast.store.database import stream_of
from l3m_fast.store.erasure import erase_items
from l3m_fast.store.pages import ITEM, Located
from l3m_fast.store.query.indexing import first_page_for
from l3m_fast.store.writer import Store

_POSITION = re.compile("0|[1-9][0-9]{0,17}")


class Corrections:
    def __init__(self, store: Store, history: History, key: Id | None) -> None:
        if (stream := stream_of(store.db, store.path, key)) is None:
            raise KeyError(f"no item has the key {key!r}")
        self._store, self._db, self._history, self._stream = store, store.db, history, stream

    def stories(self, clusters: Sequence[int]) -> list[int]:
        for cluster in clusters:
            if not 0 <= cluster < self._stream.born:
                raise KeyError(f"there is no cluster {cluster}")
        return list(map(int, changes.resolve(self._db, self._stream.id, np.array(clusters))))

    def merge(self, clusters: Sequence[int]) -> int:
        """The story with most stored items survives. Under pruning, those are the live ones."""
        stories = sorted(set(self.stories(clusters)))
        largest = None if self._store.prune else max(stories, key=self._size)
        survivor = self._loaded().merge(self._stream.key, stories, largest)
        self._log(MERGE, [(None, survivor, other) for other in stories if other != survivor])
        return survivor

    def move(self, ids: Sequence[Id | Position], to: int | None) -> int:
        """Of the items with one id, only the latest is moved."""
        to = None if to is None else self.stories([to])[0]
        items = _once_each([versions[-1:] for versions in self._find(ids)])
        positions, key = items["position"].tolist(), self._stream.key
        sources = changes.stories_at(self._db, items).tolist()
        story = self._loaded().move(key, positions, to, sources)
        self._log(MOVE, [(at, story, was) for at, was in zip(positions, sources, strict=True)])
        changes.amend(self._db, items, story)
        self._store.residents.repack(self._history, key)
        return story

    def forget(self, named: Sequence[Id | Position]) -> int:
        """Every item with one of the ids is erased, in all its versions."""
        store, key = self._store, self._stream.key
        found = self._find(named)
        for id, sharing in zip(named, found, strict=True):
            if len(sharing) > 1 and str(id).isdecimal():
                self._check_one_item(id, sharing)
        items = _once_each(found)
        ids = list({row.id: None for row in pages.rows_at(self._db, store.path, items)})
        # An id that another item has too is no secret, and links may go on naming that one.
        erased = set(items["position"].tolist())
        own_ids = [
            id
            for id, sharing in zip(ids, self._with_ids(ids), strict=True)
            if erased.issuperset(sharing["position"][sharing["kind"] == ITEM].tolist())
        ]
        counting = items[~changes.gone(self._db, self._stream.id, items["position"])]
        stories = changes.stories_at(self._db, counting).tolist()
        left = zip(counting["position"].tolist(), stories, strict=True)
        self._log(FORGET, [(position, story, None) for position, story in left])
        changes.amend(self._db, items, None)
        repacked = self._loaded().forget(key, erased, own_ids)
        store.residents.repack(self._history, key, repacked.tolist())
        erase_items(store, items, own_ids, self._history.names_of(own_ids))
        store.mark(outbox.without_items(store.marks(outbox.SOURCE), key, ids))
        store.mark(forgotten_ids.marks(own_ids))
        return len(items)

    def _check_one_item(self, id: object, sharing: Located) -> None:
        """Files that number their rows afresh give one number to items that share nothing else."""
        positions = sharing["position"]
        if len(current := positions[~changes.gone(self._db, self._stream.id, positions)]) > 1:
            listed = ", ".join(map(str, current[-20:].tolist()))
            raise AmbiguousId(
                f"{len(current)} different items have the id {id}, the latest at the positions "
                f"{listed}; name those to forget by position (--positions, or Position in Python)"
            )

    def _loaded(self) -> History:
        self._store.residents.evict_idle(self._history)
        self._store.residents.fetch(self._history, self._stream.key)
        return self._history

    def _size(self, story: int) -> int:
        clusters = changes.aliases_of(self._db, self._stream.id, story)
        arrived = self._store.lookup.count(self._stream.id, clusters)
        return arrived + changes.net_gain(self._db, self._stream.id, clusters)

    def _find(self, named: Sequence[Id | Position]) -> list[Located]:
        """For each id the items that have it, and for a position its versions; oldest first."""
        with_ids = iter(self._with_ids([id for id in named if not isinstance(id, Position)]))
        found = []
        for id in named:
            items = self._versions(id.at) if isinstance(id, Position) else next(with_ids)
            found.append(items[items["kind"] == ITEM])
            if not len(found[-1]):
                what = f"the position {id.at}" if isinstance(id, Position) else f"the id {id!r}"
                why = ", or it has been pruned" if self._store.totals.pruned else ""
                why = ": it has been forgotten" if len(items) else why
                raise KeyError(f"no item has {what}{why}")
        return found

    def _with_ids(self, ids: Sequence[Id]) -> list[Located]:
        """An item that came without an id goes by its position, unless another has had that id."""
        names = self._history.names_of(ids)
        positions = [int(id) if _POSITION.fullmatch(str(id)) else -1 for id in ids]
        items = self._lookup(np.append(names, np.array(positions, np.int64)))
        groups: dict[int, list[int]] = {}
        for at, (name, position) in enumerate(items[["name", "position"]].tolist()):
            groups.setdefault(name or position, []).append(at)
        pairs = zip(names.tolist(), positions, strict=True)
        return [items[groups.get(name) or groups.get(position, [])] for name, position in pairs]

    def _versions(self, position: int) -> Located:
        """The item at a position, after those that it replaced. Empty if it was itself replaced."""
        stream, item = self._stream.id, np.zeros(0, pages.LOCATED)
        if 0 <= position < self._stream.stop:
            first = first_page_for(self._db, stream, position)
            for some in pages.scan(self._db, self._store.path, after=first - 1):
                item = some[(some["stream"] == stream) & (some["position"] == position)][:1]
                if len(item):
                    break
        if not len(item) or changes.gone(self._db, stream, item["position"])[0]:
            return item.compress(item["kind"] == pages.FORGOTTEN)
        sharing = self._lookup(item["name"]) if item["name"][0] else item
        versions = {position}
        for earlier in sharing["position"][::-1].tolist():
            where = "stream = ? AND position = ? AND +kind = ?", stream, earlier, EDIT
            edits = changes.stored_changes(self._db, self._store.path, *where)
            versions.update(earlier for edit in edits if edit.other in versions)
        return sharing[np.isin(sharing["position"], list(versions))]

    def _lookup(self, names: Ints) -> Located:
        return self._store.lookup.items(np.full(len(names), self._stream.id), names)

    def _log(self, kind: str, entries: Sequence[tuple[int | None, int, int | None]]) -> None:
        """Each entry has a change's position, story and other."""
        page, stream, now = self._store.totals.pages, self._stream.id, time.time()
        changes.log(self._db, [Change(page, kind, stream, *entry, now) for entry in entries])


def _once_each(parts: list[Located]) -> Located:
    items = np.concatenate(parts)
    return items[np.unique(items["position"], return_index=True)[1]]
