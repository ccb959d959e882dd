"""Erase the items that have left the window, a sweep of all pages at a time."""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from l3m_fast.history.history import History
from l3m_fast.history.reasons import without_terms
from l3m_fast.records import Id
from l3m_fast.results import Assignments
from l3m_fast.store import pages
from l3m_fast.store.changes import AUTO, EDIT, Ints
from l3m_fast.store.database import LISTED, stored_streams, to_json
from l3m_fast.store.pages import ERROR, NO_LINK, REPEAT, SEE_ROW, Located, Page
from l3m_fast.store.query.indexing import pages_changed
from l3m_fast.store.writer import Store

_GROWTH = 0.25
"""A sweep is due when the state has grown by this share, which keeps its cost per item constant."""

_FINISHED = "(cursor IS NULL OR (SELECT alone FROM cursors WHERE cursors.id = cursor))"
"""Pages that may be pruned during a run: after a kill, it can give its answers without them."""


def hide_old_addresses(answers: Assignments) -> Assignments:
    """Clear the link of each repeat, and of each edit that kept its link, if it is an address.

    The linked item may have left the window, and then a sweep erases its address. No answer may
    depend on whether that sweep has run yet.
    """
    kept_link = answers.repeat | (answers.edit & np.isnan(answers.score))
    if rows := [row for row in np.flatnonzero(kept_link) if pages.is_address(answers.link[row])]:
        links = list(answers.link)
        for row in rows:
            links[row] = None
        answers.set_links(links)
    return answers


class Pruner:
    def __init__(self, store: Store) -> None:
        self._store, self._due = store, 0.0

    def sweep_if_due(self, history: History) -> None:
        if self._store.totals.items > self._due:
            self.sweep(history, _FINISHED)

    def sweep(self, history: History, where: str = "1") -> None:
        """Prune the pages that meet a condition, in the open transaction."""
        store = self._store
        with store.transaction() as db:
            streams = {stream.id: stream for stream in stored_streams(db, store.path, "kept > 0")}
            kept = np.zeros(max(streams, default=0) + 2, np.int64)
            kept[list(streams)] = [stream.kept for stream in streams.values()]
            sweep = _Sweep(store, history, kept)
            for places in pages.scan(db, store.path, where):
                sweep.prune(places)
            outdated = (
                "SELECT stream FROM streams JOIN live ON stream = streams.id AND start < kept"
            )
            for id in {*sweep.addresses, *(id for (id,) in db.execute(outdated))}:
                key, addresses = streams[id].key, sweep.addresses[id]
                store.residents.fetch(history, key)
                store.residents.repack(history, key, history.forget(key, [], addresses).tolist())
                store.residents.evict_idle(history)
            if sweep.changed:
                sweep.finish()
        totals = store.totals
        self._due = totals.items + _GROWTH * (totals.items - totals.pruned)


class _Sweep:
    """`kept` is each stream's oldest position to keep, and ends in a 0 for all later streams."""

    def __init__(self, store: Store, history: History, kept: Ints) -> None:
        self._store, self._history, self._kept = store, history, kept
        self.changed: list[int] = []
        self.addresses: dict[int, list[Id]] = defaultdict(list)
        """For each stream, the ids that were cut out of links."""
        self._deleted: list[int] = []
        self._pruned = 0
        self._dead_names: set[int] = set()
        self._amended = set(store.db.execute("SELECT stream, position FROM amended"))

    def prune(self, places: Located) -> None:
        kept = self._kept.take(places["stream"], mode="clip")
        errors = places["kind"] == ERROR
        dead = (places["position"] < kept) & ~errors
        if errors.any():  # they go with their page's last item
            dead |= errors & ~np.isin(places["page"], places["page"][~dead & ~errors])
        orphans = ~dead & (places["link"] >= 0) & (places["link"] < kept)
        items = places[dead & ~errors & (places["kind"] != REPEAT)]
        self._pruned += len(items)
        self._dead_names.update(items["name"].tolist())
        if self._amended:
            gone = self._amended.intersection(items[["stream", "position"]].tolist())
            self._store.db.executemany(
                "DELETE FROM amended WHERE (stream, position) = (?, ?)", gone
            )
        # An edit or a repeat has only the id of its link, not the position.
        unsure = np.flatnonzero(~dead & (places["link"] == SEE_ROW) & (kept > 0))
        if len(unsure):
            links = [
                row.link for row in pages.rows_at(self._store.db, self._store.path, places[unsure])
            ]
            orphans[unsure] = [
                name in self._dead_names for name in self._history.names_of(links).tolist()
            ]
        for id, own in pages.parts_with(places, dead | orphans):
            self.changed.append(id)
            if dead[own].all():
                self._deleted.append(id)
            else:
                page = pages.load(self._store.db, self._store.path, id)
                pages.save(self._store.db, [self._without(page, dead[own], orphans[own])])

    def _without(self, page: Page, dead: NDArray[np.bool_], orphans: NDArray[np.bool_]) -> Page:
        """A page without its dead rows, and without what the `orphans` say of their dead links.

        A link's id is part of the orphan's own answer, so it is cut out only if it is an address.
        """
        places, rows, reasons = page.places.copy(), {}, {}
        for index in np.flatnonzero(orphans).tolist():
            slot, row = int(places["row"][index]), page.row(index)
            if reason := page.reason(index):
                reasons[slot] = without_terms(reason)
            if row.link is not None and pages.is_address(row.link):
                self.addresses[int(places["stream"][index])].append(row.link)
                rows[slot] = row._replace(link=None)
        places["link"][orphans] = NO_LINK
        return page.rewritten(places[~dead], rows, reasons)

    def finish(self) -> None:
        store, db, deleted = self._store, self._store.db, to_json(self._deleted)
        db.execute(f"DELETE FROM pages WHERE id IN {LISTED}", (deleted,))
        pages_changed(db, store.path, self.changed)
        db.execute(
            f"DELETE FROM changes WHERE kind IN (?, ?) AND page IN {LISTED}", (AUTO, EDIT, deleted)
        )
        db.execute("DELETE FROM lookup")
        pruned = store.totals.pruned + self._pruned
        store.totals = store.totals._replace(pruned=pruned, indexed=0, unclean=1)
        store.erased = True
        store.open_lookup()
