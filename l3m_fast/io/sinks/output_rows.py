"""What every output is given: a batch of answers, error lines, and the input's own records."""

import json
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from l3m_fast.records import Chunk, tables
from l3m_fast.records.values import encodable
from l3m_fast.records.view import as_record

if TYPE_CHECKING:
    from l3m_fast import Assignments

ANSWER = ("id", "cluster", "new", "link", "probability", "key", "repeat", "story", "merged", "edit")
ERROR = ("error", "file", "line")
_OURS = frozenset(ANSWER + ERROR)


class Rows(NamedTuple):
    """One row of output for each record of a chunk, in plain Python values."""

    columns: dict[str, list[Any]]
    """The answers, by the names in ANSWER."""
    errors: list[dict[str, Any] | None]
    """Each row's error line, if it has one in place of an answer. Empty if no row has."""
    records: list[Any] | None
    """The input's own records, if they are carried."""

    @classmethod
    def of(cls, answers: "Assignments", chunk: Chunk, carry: bool) -> "Rows":
        merged: list[Any] = [None] * len(answers)
        for row, absorbed in answers.merged.items():
            merged[row] = absorbed
        columns = {
            "id": answers.id,
            "link": answers.link,
            "key": answers.key or [None] * len(answers),
            "merged": merged,
        }
        columns |= {name: getattr(answers, name).tolist() for name in ANSWER if name not in columns}
        errors: list[Any] = [None] * len(answers) if answers.errors else []
        for row, why in answers.errors.items():
            errors[row] = dict(zip(ERROR, (why, *chunk.place(row)), strict=True))
        return cls(columns, errors, _records(chunk) if carry else None)

    def error_lines(self) -> dict[int, dict[str, Any]]:
        return {row: line for row, line in enumerate(self.errors) if line}

    def carried(self) -> list[dict[str, Any]]:
        """Each row's own fields, under names that clash with none of ours."""
        carried = []
        layouts: dict[tuple[str, ...], list[str]] = {}
        for item in self.records or ():
            if type(item) is not dict:
                item = as_record(item) if isinstance(item, dict | str | list) else {}
            if (layout := tuple(item)) not in layouts:
                layouts[layout] = _renamed(item)
            carried.append(dict(zip(layouts[layout], item.values(), strict=True)))
        return carried


class Writer(Protocol):
    def write(self, rows: Rows) -> None: ...


def _records(chunk: Chunk) -> list[Any]:
    if not chunk.columns:
        return _plain(chunk.rows)
    columns = [map(str.strip, c) if chunk.cells else _plain(c) for c in chunk.columns.values()]
    return [dict(zip(chunk.columns, row, strict=True)) for row in zip(*columns, strict=True)]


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
