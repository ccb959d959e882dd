"""What both output formats hold: the answers' columns, error lines, and the input's own fields."""

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np

from l3m_fast.records import Chunk, tables
from l3m_fast.records.values import encodable
from l3m_fast.records.view import as_record

if TYPE_CHECKING:
    from l3m_fast import Assignments

ANSWER = ("id", "cluster", "new", "link", "probability", "key", "repeat")
ERROR = ("error", "file", "line")
_OURS = frozenset(ANSWER + ERROR)


def answer_columns(answers: "Assignments") -> list[list[Any]]:
    """The columns named in ANSWER, as lists of Python values."""
    return [
        answers.id,
        answers.cluster.tolist(),
        answers.new.tolist(),
        answers.link,
        answers.probability.tolist(),
        answers.key or [None] * len(answers),
        answers.repeat.tolist(),
    ]


def error_line(chunk: Chunk, row: int, why: str) -> dict[str, Any]:
    return dict(zip(ERROR, (why, *chunk.place(row)), strict=True))


def carried(chunk: Chunk) -> list[dict[str, Any]]:
    """Each row's own fields, under names that clash with none of ours."""
    if chunk.columns:
        names = _renamed(chunk.columns)
        columns = [
            map(str.strip, column) if chunk.cells else _plain(column)
            for column in chunk.columns.values()
        ]
        return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]
    records = []
    layouts: dict[tuple[str, ...], list[str]] = {}
    for item in _plain(chunk.rows):
        record = as_record(item) if isinstance(item, dict | str | list) else {}
        if (layout := tuple(record)) not in layouts:
            layouts[layout] = _renamed(record)
        records.append(dict(zip(layouts[layout], record.values(), strict=True)))
    return records


def without_surrogates(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Records read from JSON, with any half of a surrogate pair replaced, however deep it lies."""
    mended: list[dict[str, Any]] = json.loads(encodable(json.dumps(records, ensure_ascii=False)))
    return mended


def _renamed(names: Collection[str]) -> list[str]:
    renamed: dict[str, None] = {}
    for name in names:
        if name.strip().lower() in _OURS:
            while name in names or name in renamed:
                name = f"input_{name}"
        renamed[name] = None
    return list(renamed)


def _plain(column: Any) -> list[Any]:
    values = tables.values(column)
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        texts = np.datetime_as_string(values, timezone="UTC").tolist()
        return [None if text == "NaT" else text for text in texts]
    return values.tolist() if isinstance(values, np.ndarray) else values
