"""Answer a file's stored prefix again, and hand on the rest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import msgspec

from l3m_fast.records import Chunk
from l3m_fast.results import Assignments
from l3m_fast.store import pages
from l3m_fast.store.cursors import Cursor, cut_at, stored_prefix
from l3m_fast.store.database import verify
from l3m_fast.store.writer import Store

Answered = Iterator[tuple[Chunk, Assignments]]
Read = Callable[[], Iterator[Chunk]]


def answer_file(
    store: Store,
    read: Read,
    add: Callable[[Iterator[Chunk], Cursor], Answered],
    twin: Callable[[], Callable[[Chunk], Assignments]],
) -> Answered:
    """Every chunk of a file with its answers: the stored ones, then those from `add`.

    `twin` makes a fresh clusterer with the same settings, which gives pruned answers again if the
    state held nothing but this file.
    """
    chunks: Iterator[Chunk] = filter(len, read())
    if (first := next(chunks, None)) is None:
        return
    runs, cursor = _resume(store, first, read)
    prefix, alone = cursor.records, [run for run in runs if run.alone]
    redone = alone[-1].records if _has_pruned(store, alone) else 0
    chunks, done = cut_at(chain([first], chunks), (redone, prefix)), 0
    if redone:
        again = twin()
        for chunk in _up_to(chunks, redone):
            yield chunk, replace(again(chunk), replayed=True)
    stored = _replay(store, runs[len(alone) :] if redone else runs)
    record, given = next(stored, None), redone
    for chunk in _up_to(chunks, prefix - redone):
        rows: dict[int, list[Any]] = {}
        while record is not None and record[0] < redone + done + len(chunk):
            rows[record[0] - redone - done] = record[1]
            record = next(stored, None)
        done, given = done + len(chunk), given + len(rows)
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            kept = [row for _, row in run]
            yield chunk.slice(kept[0], kept[-1] + 1), pages.assignments([rows[r] for r in kept])
    if given < prefix:
        logging.getLogger("l3m_fast").warning(
            f"Warning: {first.source}: skipped {prefix - given:,} records that an earlier run "
            "answered, and whose answers have been pruned."
        )
    yield from add(chunks, cursor)


def _resume(store: Store, first: Chunk, read: Read) -> tuple[list[Cursor], Cursor]:
    """The runs that read a prefix of a file, and the cursor that goes on from them."""
    with store.settled():
        store.check_cursors()
        runs, before_half = stored_prefix(store.db, store.path, first, read)
    if not runs:
        return [], Cursor(alone=True)
    last = runs[-1]
    if before_half:
        with store.transaction():
            last.step_back(store.db, before_half)
    return runs, replace(last, id=None, parent=last.id, alone=last.alone and not before_half)


def _replay(store: Store, runs: list[Cursor]) -> Iterator[tuple[int, list[Any]]]:
    """The stored answers of a prefix, each after its record's number; pruned ones lack."""
    for cursor in runs:
        page = cursor.first_page - 1
        while True:
            with store.settled():
                row = store.db.execute(
                    "SELECT id, record, crc, CAST(answers AS BLOB), reasons FROM pages "
                    "WHERE id > ? AND id <= ? AND cursor = ? ORDER BY id LIMIT 1",
                    (page, cursor.last_page, cursor.id),
                ).fetchone()
            if row is None:
                break
            page, record = row[:2]
            verify(store.path, *row[2:])
            numbers = range(record, cursor.records)
            yield from zip(numbers, msgspec.json.decode(row[3]), strict=False)


def _has_pruned(store: Store, runs: list[Cursor]) -> bool:
    """Whether any of a prefix's answers is gone."""
    query = "SELECT count(*) FROM pages WHERE id BETWEEN ? AND ?"
    with store.settled():
        return any(
            store.db.execute(query, (c.first_page, c.last_page)).fetchone()[0]
            <= c.last_page - c.first_page
            for c in runs
        )


def _up_to(chunks: Iterator[Chunk], count: int) -> Iterator[Chunk]:
    while count > 0 and (chunk := next(chunks, None)) is not None:
        count -= len(chunk)
        yield chunk
