"""Pair the items of a file of gold labels with their answers in a file of assignments."""

import re
import unicodedata
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from l3m_fast.io import sources
from l3m_fast.records import Chunk, Fields, Wants, tables
from l3m_fast.records.values import shown

Column = list[str | None]
Name = tuple[str | None, str | None]
"""An item's key and id."""
_TRUE = ("true", "True", "TRUE")


class Paired(NamedTuple):
    """The arguments of `metrics.evaluate`. An item that got an error has no cluster."""

    gold: Column
    predicted: Column
    streams: Column | None


@dataclass
class Rows:
    """One file's columns. `values` are its labels or clusters."""

    path: str
    ids: Column = field(default_factory=list)
    keys: Column = field(default_factory=list)
    values: Column = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    errors: dict[int, str] = field(default_factory=dict)
    repeats: set[int] = field(default_factory=set)
    edits: set[int] = field(default_factory=set)

    def extend(self, chunk: Chunk, ids: Any, keys: Any, values: Column | None) -> None:
        self.lines += chunk.lines or range(len(self.ids) + 1, len(self.ids) + len(chunk) + 1)
        self.ids += _as_text(ids, len(chunk))
        self.keys += _as_text(keys, len(chunk))
        self.values += values or [None] * len(chunk)

    def fault(self, row: int, why: str) -> ValueError:
        return ValueError(f"{self.path}, line {self.lines[row]}: {why}")

    def describe(self, row: int) -> str:
        key = f" under key {shown(self.keys[row])}" if self.keys[row] else ""
        return f"id {shown(self.ids[row])}{key} ({self.path}, line {self.lines[row]})"


def read_gold(path: str, format: str | None, encoding: str | None, fields: Fields) -> Rows:
    gold = Rows(path)
    for chunk in sources.read(path, format, encoding, fields):
        batch = fields.batch(chunk, Wants(("label",)))
        gold.errors |= {len(gold.ids) + row: why for row, why in batch.errors.items()}
        gold.extend(chunk, batch.ids, batch.keys, batch.strings[0])
    for row in gold.errors:
        gold.values[row] = None
    if not any(gold.values):
        for row, why in gold.errors.items():
            raise gold.fault(row, why)
        name = fields.mapping.get("label", "label")
        raise ValueError(f"{path}: no item has a {name!r} field; --field label=NAME picks another")
    return gold


def read_answers(path: str, key: str | None, on_arrival: bool = False) -> Rows:
    """The output of `l3m cluster`, or any file with `id` and `cluster`.

    Its values are stories, unless `on_arrival`: the `story` field, or else where the merges that
    the answers list have taken each cluster.
    """
    answers, fields = Rows(path), Fields({"label": "cluster", "stream": key or "", "records": ""})
    wants = Wants(("label", "key", "stream", "error", "repeat", "edit", "story"))
    merged_into: dict[tuple[str | None, str | None], str | None] = {}
    for chunk in sources.read(path, fields=fields):
        batch, start = fields.batch(chunk, wants), len(answers.ids)
        clusters, keys, streams, errors, repeats, edits, stories = batch.strings
        if stories and not on_arrival:
            given = zip(stories, clusters or stories, strict=True)
            clusters = [story or cluster for story, cluster in given]
        answers.extend(chunk, batch.ids, keys or streams, clusters)
        for row, why in batch.errors.items():
            raise answers.fault(start + row, why)
        answers.errors |= {row: why for row, why in enumerate(errors or (), start) if why}
        for rows, marks in ((answers.repeats, repeats), (answers.edits, edits)):
            rows.update(row for row, mark in enumerate(marks or (), start) if mark in _TRUE)
        for row, absorbed in enumerate(() if on_arrival else _merged(chunk), start):
            for cluster in re.findall(r"(?<![\d.])\d+", str(absorbed)) if absorbed else ():
                merged_into[answers.keys[row], cluster] = answers.values[row]
    for row in _gaps(answers.values) + _gaps(answers.ids):
        if row not in answers.errors:
            lacking = "cluster" if answers.values[row] is None else "id"
            raise answers.fault(row, f"no {lacking!r} field; is this the output of l3m cluster?")
    # A survivor can only be absorbed later, so from the last merge back each takes one step.
    for (stream, cluster), survivor in reversed(list(merged_into.items())):
        merged_into[stream, cluster] = merged_into.get((stream, survivor), survivor)
    if merged_into:
        names = zip(answers.keys, answers.values, strict=True)
        answers.values = list(map(merged_into.get, names, answers.values))
    return answers


def _merged(chunk: Chunk) -> Any:
    """Each answer's `merged`: a list of ids or, in a table, a cell that spells one."""
    if chunk.columns:
        return tables.values(chunk.columns.get("merged", []))
    return [row.get("merged") for row in chunk.rows if isinstance(row, dict)]


def pair(gold: Rows, answers: Rows) -> Paired:
    """Match items by key and id. Raises ValueError, with an example, if the ids differ."""
    found = range(len(gold.ids)) if _line_by_line(gold, answers) else _by_name(gold, answers)
    # Clusters are numbered per key, so the answers' keys count even if the gold's were not read.
    own_keys, their_keys = any(gold.keys), any(answers.keys)
    paired = Paired([], [], [] if own_keys or their_keys else None)
    latest = _latest_versions(answers)
    # Of an item's versions, the last that has a label is scored, in the last one's cluster.
    labelled = ((at, row) for row, at in enumerate(found) if at in latest and gold.values[row])
    by_age = sorted(labelled, key=lambda pair: (pair[0] not in answers.repeats, pair))
    scored = {latest[at]: row for at, row in by_age}
    for row, at in enumerate(found):
        failed = at is None or at in answers.errors
        if row in gold.errors and not failed:
            raise gold.fault(row, gold.errors[row])
        if gold.values[row] is None or (at in latest and scored[latest[at]] != row):
            continue
        cluster = None if at is None or failed else answers.values[latest.get(at, at)]
        paired.gold.append(gold.values[row])
        paired.predicted.append(None if cluster == "-1" else cluster)
        if paired.streams is not None:
            paired.streams.append(gold.keys[row] if own_keys or at is None else answers.keys[at])
    return paired


def _latest_versions(answers: Rows) -> dict[Any, int]:
    """For each row of an item that was repeated or edited, the row of its latest version."""
    again = answers.repeats | answers.edits
    names = list(zip(answers.keys, answers.ids, strict=True)) if again else []
    item_named: dict[Name, int] = {}
    item_of, latest = {}, {}
    for row, name in enumerate(names):
        if row not in again or name not in item_named:
            item_named[name] = latest[row] = row
        item_of[row] = item_named[name]
        if row in answers.edits and row not in answers.repeats:
            latest[item_of[row]] = row
    several = {item_of[row] for row in again}
    return {row: latest[item] for row, item in item_of.items() if item in several}


def _line_by_line(gold: Rows, answers: Rows) -> bool:
    """Whether each line answers the same line of gold, as when `l3m cluster` read that file."""
    if len(gold.ids) != len(answers.ids):
        return False
    keyed = any(gold.keys) and any(answers.keys)
    if gold.ids == answers.ids and (not keyed or gold.keys == answers.keys):
        return True
    position: Counter[str | None] = Counter()
    for row, (own, given, key) in enumerate(zip(gold.ids, answers.ids, answers.keys, strict=True)):
        if row not in answers.errors:
            if given != (own or str(position[key])) or (keyed and key != gold.keys[row]):
                return False
            position[key] += row not in answers.repeats
    return True


def _by_name(gold: Rows, answers: Rows) -> list[int | None]:
    """Each gold row's answer, in any order. Items with the same id pair up in turn."""
    own_keys, their_keys = any(gold.keys), any(answers.keys)
    if len(gold.errors) > len(answers.errors):
        raise gold.fault(*next(iter(gold.errors.items())))
    if None in gold.ids:
        if answers.errors or (their_keys and not own_keys):
            raise gold.fault(
                gold.ids.index(None),
                f"this item has no id, and {answers.path} does not answer the file line by line",
            )
        _number(gold, per_key=their_keys)

    def names(rows: Rows) -> Iterable[tuple[int, Name]]:
        keys = rows.keys if own_keys and their_keys else [None] * len(rows.ids)
        named = enumerate(zip(keys, rows.ids, strict=True))
        return ((row, name) for row, name in named if row not in rows.errors)

    first: dict[Name, int] = {}
    later: defaultdict[Name, deque[int]] = defaultdict(deque)
    for at, name in names(answers):
        if first.setdefault(name, at) != at:
            if own_keys != their_keys and at not in answers.repeats and at not in answers.edits:
                raise ValueError(f"{answers.describe(at)} is not unique, so both files need --key")
            later[name].append(at)
    found: list[int | None] = [None] * len(gold.ids)
    for row, name in names(gold):
        if name in first:
            found[row] = first.pop(name)
        elif later.get(name):
            found[row] = later[name].popleft()

    unanswered = [row for row in _gaps(found) if gold.values[row] is not None]
    # An error line has no id, so each can stand for any one item.
    if len(unanswered) > len(answers.errors):
        raise _mismatch(gold, unanswered, answers)
    surplus = {at for rest in later.values() for at in rest} - answers.repeats - answers.edits
    if unknown := sorted(surplus.union(first.values())):
        raise _mismatch(answers, unknown, gold)
    return found


def _number(gold: Rows, per_key: bool) -> None:
    """Give each item without an id its position, as the clusterer does."""
    position: Counter[str | None] = Counter()
    for row, key in enumerate(gold.keys if per_key else [None] * len(gold.ids)):
        gold.ids[row] = gold.ids[row] or str(position[key])
        position[key] += 1


def _mismatch(rows: Rows, unmatched: list[int], other: Rows) -> ValueError:
    return ValueError(
        f"the ids do not match: {other.path} lacks {len(unmatched):,} of the {len(rows.ids):,} "
        f"items of {rows.path}, such as {rows.describe(unmatched[0])}"
    )


def _gaps(column: list[Any]) -> list[int]:
    return [row for row, value in enumerate(column) if value is None] if None in column else []


def _as_text(column: list[Any] | None, size: int) -> Column:
    """Ids or keys as text, without padding or the apostrophe that guards a CSV cell."""
    return [
        None if value is None else unicodedata.normalize("NFC", str(value).lstrip("'").strip())
        for value in column or [None] * size
    ]
