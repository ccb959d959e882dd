"""Answers that are stored but not yet delivered. A feed, topic or pipe cannot be read again.

Each batch is one mark, written in the transaction of its items and deleted after delivery:

    columns   the answers, as a list of values for each field
    errors    for each row, its error line or null
    records   the input's own records as JSON text, if they are carried
    place     where the batch starts in an appended file, or null
"""

import json
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from l3m_fast.results import canonical

SOURCE = "outbox"
_FORMAT_1_COLUMNS = ("id", "cluster", "new", "link", "probability", "key", "repeat")

Marks = dict[str, dict[str, Any]]


class Outbox:
    def __init__(self, stored: dict[str, Any]) -> None:
        self._left = stored
        self._names = sorted(stored, key=int)

    def left_over(self) -> Iterator[tuple[dict[str, Any], int | None]]:
        """The batches that an earlier run did not deliver, each with its place."""
        for name in self._names:
            batch = _unpacked(self._left.pop(name))
            yield batch, batch.pop("place")

    def put(self, batch: dict[str, Any], place: int | None) -> Marks:
        """The marks that add a batch of columns, errors and records."""
        self._names.append(str(int(self._names[-1]) + 1 if self._names else 0))
        return {SOURCE: {self._names[-1]: _packed(batch | {"place": place})}}

    def clear(self) -> Marks:
        """The marks that empty it, if it holds anything."""
        names, self._names = self._names, []
        return {SOURCE: dict.fromkeys(names)} if names else {}


def without_items(stored: dict[str, Any], key: Any, ids: Collection[Any]) -> Marks:
    """The marks that erase some items of one key from the outbox, and the links to them."""
    erased = {(canonical(key), canonical(id)) for id in ids}
    changed: dict[str, Any] = {}
    for name, mark in stored.items():
        batch = _unpacked(mark)
        columns = batch["columns"]
        keys = list(map(canonical, columns["key"]))
        kept = [r for r, id in enumerate(columns["id"]) if (keys[r], canonical(id)) not in erased]
        links = [
            None if (keys[row], canonical(link)) in erased else link
            for row, link in enumerate(columns["link"])
        ]
        if len(kept) < len(keys) or links != columns["link"]:
            for part in ("errors", "records"):
                batch[part] = batch[part] and [batch[part][row] for row in kept]
            columns = columns | {"link": links}
            batch["columns"] = {f: [values[row] for row in kept] for f, values in columns.items()}
            changed[name] = _packed(batch) if kept else None
    return {SOURCE: changed}


def _packed(batch: dict[str, Any]) -> dict[str, Any]:
    # The standard library's JSON, because a record may hold half a surrogate pair.
    records = json.dumps(
        batch["records"], default=lambda value: msgspec.to_builtins(value, enc_hook=str)
    )
    return batch | {"records": records}


def _unpacked(mark: dict[str, Any]) -> dict[str, Any]:
    batch = mark if "columns" in mark else _from_format_1(mark)
    return batch | {"records": json.loads(batch["records"])}


def _from_format_1(mark: dict[str, Any]) -> dict[str, Any]:
    *values, _, reasons = mark["answers"]
    columns = dict(zip(_FORMAT_1_COLUMNS, values, strict=True))
    size = len(reasons)
    columns |= {"story": columns["cluster"].copy(), "merged": [None] * size, "edit": [False] * size}
    errors = [
        why and {"error": why, "file": mark["sources"][row], "line": mark["lines"][row]}
        for row, why in enumerate(reasons)
    ]
    return {
        "columns": columns,
        "errors": errors,
        "records": mark["records"],
        "place": mark["place"],
    }
