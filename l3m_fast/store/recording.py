"""Write a decided block to the open transaction: its pages, segments, merges and edits."""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from l3m_fast.history.history import History
from l3m_fast.history.reasons import reason_links
from l3m_fast.records import Batch, Chunk
from l3m_fast.results import Assignments
from l3m_fast.store import changes, pages
from l3m_fast.store.changes import AUTO, EDIT, Change, Ints
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.pages import ERROR, ITEM, PAGE, PLACE, REPEAT, Page, Places
from l3m_fast.store.recall import Recall
from l3m_fast.store.writer import Store

Source = tuple[Cursor, Chunk]
"""Where a block of a file came from. All its rows are stored, to be answered again; of any other
block, only the items are."""


def record_block(
    store: Store,
    history: History,
    batch: Batch,
    answers: Assignments,
    recall: Recall,
    source: Source | None,
) -> None:
    reasons, segments = history.reasons(), history.pack()
    # Segments are packed in one call without the GIL, so a second thread can do that while this
    # one writes JSON. Reasons take several calls, and each would have to wait for the GIL.
    helped = batch.size > PAGE and history.threads > 1
    packing = store.helper.submit(list, segments) if helped else None
    places = _places(answers)
    places["stream"], places["time"] = recall.streams, batch.numbers[:, 0]
    places["name"], places["identity"] = recall.names, recall.identities
    fields: dict[str, Any] = dict(zip(pages.ROLES, batch.kept, strict=True))
    fields["time"] = None if np.isnan(places["time"]).all() else places["time"].tolist()
    fields["stream"] = recall.streams.tolist()
    first_page = store.totals.pages + 1
    made = _paginate(store, answers, places, fields, reasons, source is not None)
    entered = places["kind"] == ITEM
    slots = np.arange(batch.size) if source else entered.cumsum() - 1
    with store.transaction():
        if source and not store.prune:
            # These answers may rest on items that had left the window, which only a state finds.
            source[0].alone &= not (answers.repeat.any() or answers.edit.any() or batch.parents)
        _add_pages(store, made, source, answers)
        store.totals = store.totals._replace(items=store.totals.items + int(entered.sum()))
        store.residents.append(packing.result() if packing else segments)
        _log_changes(store, answers, places, first_page + slots // PAGE)
        if not store.prune:  # pruning would only throw the index away again
            store.totals = store.lookup.write_if_due(store.totals)


def record_refusals(store: Store, answers: Assignments, source: Source) -> None:
    """Store a file's records that came before the first good one."""
    made = _paginate(store, answers, _places(answers), {}, (b"", np.zeros(0, int)), True)
    with store.transaction():
        _add_pages(store, made, source, answers)


def _places(answers: Assignments) -> Places:
    places = np.zeros(len(answers), PLACE)
    places["kind"] = np.where(answers.repeat, REPEAT, np.where(answers.cluster < 0, ERROR, ITEM))
    for name in ("cluster", "position", "probability"):
        places[name] = getattr(answers, name)
    return places


def _paginate(
    store: Store,
    answers: Assignments,
    places: Places,
    fields: dict[str, Any],
    reasons: tuple[bytes, Ints],
    every_row: bool,
) -> list[Page]:
    """Pages for a block's items or, with `every_row`, for its repeats and errors too."""
    columns, new = _columns(answers), answers.new
    if len(others := np.flatnonzero(places["kind"] != ITEM).tolist()) and every_row:
        for name in pages.ROLES:  # a repeat's fields are stored already
            fields[name] = fields.get(name) and _blanked(fields[name], others)
    columns |= fields
    if others and not every_row:
        kept = np.flatnonzero(places["kind"] == ITEM).tolist()
        columns = {name: c and [c[row] for row in kept] for name, c in columns.items()}
        places, new = places[kept], new[kept]
    data, ends = reasons
    pages.note_reasons(places, np.diff(ends, prepend=0), reason_links(data, ends), new)
    places["row"] = np.arange(len(places)) % PAGE
    made, start = [], 0
    for at, text in enumerate(pages.encode_rows(columns)):
        own = places[at * PAGE : (at + 1) * PAGE]
        why = memoryview(data)[start : (start := start + int(own["reason"].sum()))]
        made.append(
            Page(store.totals.pages + 1 + at, store.settings_id, None, None, own, why, text)
        )
    return made


def _columns(answers: Assignments) -> dict[str, Any]:
    merged = answers.merged and list(map(answers.merged.get, range(len(answers))))
    return {
        "id": answers.id,
        "link": answers.links_as(msgspec.Raw),
        "key": answers.key,
        "merged": merged or None,
        "error": answers.error if answers.errors else None,
        **{
            name: getattr(answers, name).tolist()
            for name in ("cluster", "new", "probability", "position", "score")
        },
        **{
            name: flags.tolist() if (flags := getattr(answers, name)).any() else None
            for name in ("edit", "repeat")
        },
    }


def _blanked(column: list[Any], rows: Iterable[int]) -> list[Any]:
    column = list(column)
    for row in rows:
        column[row] = None
    return column


def _add_pages(store: Store, made: list[Page], source: Source | None, answers: Assignments) -> None:
    before = store.totals
    store.totals = before._replace(pages=before.pages + len(made))
    if source is not None:
        cursor, chunk = source
        record = cursor.seen.records
        cursor.alone &= not before.items or before.pages == cursor.last_page
        cursor.advance(chunk, answers.errors)
        cursor.first_page = before.pages + 1 if cursor.id is None else cursor.first_page
        cursor.last_page = store.totals.pages
        cursor.alone &= not changes.made_by_people(store.db)
        cursor.save(store.db)
        for at, page in enumerate(made):
            page.cursor, page.record = cursor.id, record + at * PAGE
    pages.save(store.db, made)
    store.lookup.add(made)


def _log_changes(store: Store, answers: Assignments, places: Places, page_ids: Ints) -> None:
    """Log the block's edits and automatic merges, in the order of their arrivals."""
    edits, log = np.flatnonzero(answers.edit), []
    rows = sorted({*edits.tolist(), *answers.merged})
    if not rows:
        return
    for row, page, earlier, (stream, position, story) in zip(
        rows,
        page_ids[rows].tolist(),
        answers.replaces[rows].tolist(),
        places[["stream", "position", "cluster"]][rows].tolist(),
        strict=True,
    ):
        if earlier >= 0:
            log.append(Change(page, EDIT, stream, earlier, story, position))
        log += [Change(page, AUTO, stream, position, story, c) for c in answers.merged.get(row, ())]
    changes.log(store.db, log)
    if len(edits):
        replaced = {(change.stream, change.position) for change in log if change.kind == EDIT}
        versions = store.lookup.items(places["stream"][edits], places["name"][edits])
        where = [version in replaced for version in versions[["stream", "position"]].tolist()]
        changes.amend(store.db, versions[np.array(where, bool)], None)
