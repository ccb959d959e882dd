"""Answer the start of a file from the state, as far as an earlier run got, and cluster the rest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import numpy as np

from l3m_fast.records import Chunk, Fields, Wants
from l3m_fast.results import Assignments
from l3m_fast.store import changes, pages
from l3m_fast.store.changes import EDIT, SETTINGS
from l3m_fast.store.cursors import Cursor, cut_at, stored_prefix
from l3m_fast.store.database import StateError, stream_of
from l3m_fast.store.pages import ERROR, Row
from l3m_fast.store.pruning import hide_old_addresses
from l3m_fast.store.writer import Store

Answered = Iterator[tuple[Chunk, Assignments]]
Read = Callable[[], Iterator[Chunk]]

_Stored = tuple[int, Row, int, int]
"""A record's number in its file, its row, its present story, and the position that it replaced."""


def answer_file(
    store: Store,
    read: Read,
    add: Callable[[Iterator[Chunk], Cursor], Answered],
    twin: Callable[[], Callable[[Chunk], Assignments]],
    fields: Fields,
    whole: bool,
) -> Answered:
    """Every chunk of a file with its answers: first the stored ones, then those from `add`.

    If the state has read nothing but this file, pruned answers are worked out again by a `twin`,
    which is a fresh clusterer with the same settings. Other pruned answers are left out with a
    warning or, if the answers must be `whole`, raise StateError before anything is stored.
    """
    chunks: Iterator[Chunk] = filter(len, read())
    if (first := next(chunks, None)) is None:
        return
    runs, cursor = _resume(store, first, read)
    redone, missing = _pruned(store, runs)
    if missing and whole:
        raise StateError(
            f"{first.source}: the answers to {missing:,} of its records have been pruned, so the "
            "output would lack them; write to a new file, or to standard output"
        )
    if missing:
        logging.getLogger("l3m_fast").warning(
            f"Warning: {first.source}: skipped {missing:,} records that an earlier run "
            "answered, and whose answers have been pruned."
        )
    chunks = cut_at(chain([first], chunks), [run.records for run in runs])
    known = _settling_dates(_up_to(chunks, cursor.records), fields)
    if redone:
        again = twin()
        for chunk in _up_to(known, redone):
            yield chunk, hide_old_addresses(_with_present_stories(store, again(chunk)))
    stored = _stored_rows(store, [run for run in runs if run.records > redone])
    ahead, done = next(stored, None), redone
    for chunk in known:
        found = []
        while ahead is not None and ahead[0] < done + len(chunk):
            found.append(ahead)
            ahead = next(stored, None)
        for _, run in groupby(enumerate(found), lambda pair: pair[1][0] - pair[0]):
            neighbours = [row for _, row in run]
            records = chunk.slice(neighbours[0][0] - done, neighbours[-1][0] + 1 - done)
            answers = _assignments(neighbours, records, fields)
            yield records, hide_old_addresses(answers) if store.prune else answers
        done += len(chunk)
    yield from add(chunks, cursor)


def _resume(store: Store, first: Chunk, read: Read) -> tuple[list[Cursor], Cursor]:
    """The runs that have read the start of a file, and a cursor that goes on from them."""
    with store.settled() as db:
        store.check_cursors()
        runs, before_half = stored_prefix(db, store.path, first, read)
    if not runs:
        return [], Cursor(alone=True)
    last = runs[-1]
    if before_half:
        with store.transaction() as db:
            last.step_back(db, before_half)
    return runs, replace(last, id=None, parent=last.id, alone=last.alone and not before_half)


def _settling_dates(chunks: Iterator[Chunk], fields: Fields) -> Iterator[Chunk]:
    """Pass on the chunks of earlier runs, and give `fields` the date order that those settled."""
    probe = Fields(fields.mapping, date_order=fields.date_order)
    for chunk in chunks:
        if chunk.columns and probe.times.order is None:
            probe.batch(chunk, Wants(numbers=("time",)))
        fields.times.start(chunk.source, probe.times.order, continues=False)
        yield chunk


def _pruned(store: Store, runs: list[Cursor]) -> tuple[int, int]:
    """How many records a twin must answer again, and how many answers are lost for good."""
    lost, start = [], 0
    with store.settled() as db:
        for run in runs:
            query = (
                f"SELECT total(min(length(places) / {pages.PLACE.itemsize}, ? - record)) "
                "FROM pages WHERE id BETWEEN ? AND ? AND cursor = ? AND record < ?1"
            )
            where = run.records, run.first_page, run.last_page, run.id
            lost.append(run.records - start - int(db.execute(query, where).fetchone()[0]))
            start = run.records
        same_settings = not changes.stored_changes(db, store.path, "kind = ? LIMIT 1", SETTINGS)
    alone = sum(run.alone for run in runs) if same_settings else 0
    return runs[alone - 1].records if any(lost[:alone]) else 0, sum(lost[alone:])


def _stored_rows(store: Store, runs: list[Cursor]) -> Iterator[_Stored]:
    """What is left of the answers of some runs."""
    query = "SELECT id FROM pages WHERE id BETWEEN ? AND ? AND cursor = ? ORDER BY id"
    for run in runs:
        with store.settled() as db:
            ids = db.execute(query, (run.first_page, run.last_page, run.id)).fetchall()
            where = "kind = ? AND page BETWEEN ? AND ?", EDIT, run.first_page, run.last_page
            edits = changes.stored_changes(db, store.path, *where)
        replaced = {(edit.stream, edit.other): edit.position for edit in edits}
        for (id,) in ids:
            with store.settled() as db:
                page = pages.load(db, store.path, id)
                places, rows = page.places, page.rows()
                stories = np.where(places["kind"] == ERROR, -1, changes.stories_at(db, places))
            for slot, row, story in zip(
                places["row"].tolist(), rows, stories.tolist(), strict=True
            ):
                if (record := (page.record or 0) + slot) < run.records:
                    earlier = replaced[row.stream, row.position] if row.edit else None
                    yield record, row, story, -1 if earlier is None else earlier


def _assignments(stored: list[_Stored], records: Chunk, fields: Fields) -> Assignments:
    """Stored rows as the answers that they were."""
    _, rows, stories, replaces = zip(*stored, strict=True)
    column: dict[str, Any] = dict(zip(Row._fields, zip(*rows, strict=True), strict=True))
    ids = list(column["id"])
    if None in ids and (given := fields.batch(records, Wants()).ids):  # a forgotten row has no id
        ids = [given[at] if id is None else id for at, id in enumerate(ids)]
    answers = Assignments(
        cluster=np.array(column["cluster"], np.int64),
        new=np.array(column["new"], bool),
        probability=np.array(column["probability"], np.float64),
        repeat=np.array(column["repeat"], bool),
        position=np.array(column["position"], np.int64),
        key=None if fields.key is None else list(column["key"]),
        errors={at: row.error for at, row in enumerate(rows) if row.error},
        replayed=True,
        score=np.array(column["score"], np.float64),
        replaces=np.array(replaces, np.int64),
        merged={at: row.merged for at, row in enumerate(rows) if row.merged},
        _ids=ids,
        _story=np.array(stories, np.int64),
    )
    answers.set_links(list(column["link"]))
    return answers


def _with_present_stories(store: Store, answers: Assignments) -> Assignments:
    """A twin's answers, with the stories that the state's merges and moves have made of them."""
    places, keys = np.zeros(len(answers), pages.PLACE), answers.key or [None]
    places["position"], places["cluster"] = answers.position, answers.cluster
    with store.settled() as db:
        found = {key: stream_of(db, store.path, key) for key in set(keys)}
        places["stream"] = [stream.id if (stream := found[key]) else 0 for key in keys]
        return replace(answers, replayed=True, _story=changes.stories_at(db, places))


def _up_to(chunks: Iterator[Chunk], count: int) -> Iterator[Chunk]:
    while count > 0 and (chunk := next(chunks, None)) is not None:
        count -= len(chunk)
        yield chunk
