"""Answer a file's stored prefix again, and hand on the rest."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

from l3m_fast.records import Chunk
from l3m_fast.results import Assignments
from l3m_fast.store import pages
from l3m_fast.store.cursors import Cursor, cut_at

if TYPE_CHECKING:
    from l3m_fast.store.writer import Store

Answered = Iterator[tuple[Chunk, Assignments]]
Read = Callable[[], Iterator[Chunk]]


def answer_file(
    store: "Store",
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
    runs, cursor = store.resume(first, read)
    prefix, alone = cursor.records, [run for run in runs if run.alone]
    redone = alone[-1].records if store.has_pruned(alone) else 0
    chunks, done = cut_at(chain([first], chunks), (redone, prefix)), 0
    if redone:
        again = twin()
        for chunk in _up_to(chunks, redone):
            yield chunk, replace(again(chunk), replayed=True)
    stored = store.replay(runs[len(alone) :] if redone else runs)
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


def _up_to(chunks: Iterator[Chunk], count: int) -> Iterator[Chunk]:
    while count > 0 and (chunk := next(chunks, None)) is not None:
        count -= len(chunk)
        yield chunk
