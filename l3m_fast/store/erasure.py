"""Take some items of one stream out of the pages, with all that other rows say of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from l3m_fast.history.reasons import without_terms
from l3m_fast.records import Id
from l3m_fast.results import canonical
from l3m_fast.store import pages
from l3m_fast.store.changes import Ints
from l3m_fast.store.pages import ERROR, FORGOTTEN, ITEM, NO_LINK, SEE_ROW, Located, Page, Row
from l3m_fast.store.query.indexing import erase_sources, pages_changed, rebuild_id_index
from l3m_fast.store.writer import Store

_MANY = 100
"""Erasing more items than this at once may make SQLite move rows; see `database.vacuum`."""


def erase_items(store: Store, items: Located, ids: Sequence[Id], names: Ints) -> None:
    """Links to the `ids` are cut out too, as are refused records with those ids' `names`."""
    positions, spellings, changed = items["position"], set(map(canonical, ids)), []
    sources = {row.source for row in pages.rows_at(store.db, store.path, items)}
    for places in pages.scan(store.db, store.path):
        ours = places["stream"] == items["stream"][0]
        own = ours & np.isin(places["position"], positions)
        own |= (places["kind"] == ERROR) & np.isin(places["name"], names)
        others = ours & ~own & (places["position"] > positions.min())
        linked = others & np.isin(places["link"], positions)
        unsure = others & (places["link"] == SEE_ROW)
        for id, part in pages.parts_with(places, own | linked | unsure):
            page = pages.load(store.db, store.path, id)
            suspects = np.flatnonzero(linked[part] | unsure[part]).tolist()
            naming = [index for index in suspects if canonical(page.row(index).link) in spellings]
            if naming or own[part].any() or linked[part].any():
                erased = _erased(
                    page, np.flatnonzero(own[part]), np.flatnonzero(linked[part]), naming
                )
                pages.save(store.db, [erased])
                changed.append(id)
    pages_changed(store.db, store.path, changed)
    erase_sources(store.db, sources)
    if any(map(pages.is_address, ids)):
        rebuild_id_index(store.db)
    if len(items) > _MANY:
        store.totals = store.totals._replace(unclean=1)


def _erased(page: Page, own: Ints, linked: Ints, naming: list[int]) -> Page:
    """Keep only the bare answers of the `own` rows.

    The `linked` rows lose the terms that they shared with those, and the `naming` ones their links.
    """
    places, slots = page.places.copy(), page.places["row"].tolist()
    rows = {slots[index]: page.row(index)._replace(link=None) for index in naming}
    rows |= {slots[index]: _bare(page.row(index)) for index in own}
    reasons = {slots[index]: without_terms(page.reason(index)) for index in linked}
    reasons |= {slots[index]: b"" for index in own}
    places["link"][[*own, *linked, *naming]] = NO_LINK
    # The hash of the id stays, so that the id never comes to mean a position instead.
    places["identity"][own], places["time"][own] = 0, np.nan
    places["kind"][own[places["kind"][own] == ITEM]] = FORGOTTEN
    erased = page.rewritten(places, rows, reasons)
    # At its old size the row stays where it is, so SQLite moves no other; see `database.vacuum`.
    size = len(page.answers) + len(page.reasons) - len(erased.reasons)
    erased.answers = erased.answers.ljust(size)
    return erased


def _bare(row: Row) -> Row:
    """What is needed to answer a forgotten record again, if its file is read again."""
    error = row.error and "this record was refused, and its id has since been forgotten"
    erased: dict[str, Any] = dict.fromkeys(("id", "link", "time", *pages.ROLES))
    return row._replace(error=error, **erased)
