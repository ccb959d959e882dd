"""Find the records inside a wrapper: an API's reply, an export, or a table written as JSON."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from l3m_fast.io.sources import feeds
from l3m_fast.io.sources.byte_stream import Damaged, Stream
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.layouts import Path, follow, is_named
from l3m_fast.records.roles import CONTENT, NOT_RECORDS

Lists = dict[Path, list[Any]]
"""Records by their path. A path has no step for a list, so the lists of all pages are one."""

_JUST_RECORDS = "data items results? records hits value entries docs documents rows edges nodes"
_USUAL = f"{_JUST_RECORDS} articles messages posts issues tickets statuses events"
_PAGING = (
    "page(info|number|size)? paging pagination next(page|token|cursor|pagetoken)? has(more|next) "
    "total(results|count|pages|hits)? cursor"
)
_ERRORS = "error(message)?s?"
_FAILED = re.compile(r"(?i)error|fail(ed|ure)?|[45]\d\d")
_SAMPLE = 50
_MAX_DEPTH = 12
_PATIENCE = 0.5
"""Seconds to wait for a pipe's end, where that tells a wrapper from a record."""


def unwrapped(
    stream: Stream, chunks: Iterator[Chunk], in_array: Callable[[], bool] = lambda: False
) -> Iterator[Chunk]:
    """`chunks` of JSON values, with each wrapper replaced by its records.

    If the first value with any content is a record, so are all the later ones.
    """
    finder, chunks = _Finder(stream.fields), filter(len, chunks)
    if stream.fields.mapping.get("records") == "" or (first := next(chunks, None)) is None:
        yield from chunks
        return
    if len(first) == 1 and not first.errors and not in_array():
        whole = first.rows[0]
        if feeds.is_json_feed(whole):
            yield feeds.from_json_feed(whole, stream.fields.date_order)
            yield from chunks
            return
        is_page = finder.is_wrapper(whole, alone=False)
        failure = finder.failure(whole)
        if is_page or failure or (not stream.in_folder and finder.is_wrapper(whole, alone=True)):
            more = stream.is_ready(0 if is_page else _PATIENCE)
            try:
                second = next(chunks, None) if more else None
            except Damaged:
                yield finder.expanded(first)
                raise
            if more and second is None:
                if failure:
                    raise Damaged(failure)
                rows = finder.records(whole, alone=True)
                yield Chunk(rows, lines=range(1, len(rows) + 1), genre=finder.genre)
                return
            chunks = chain([second] if second else [], chunks)
    yield from map(finder.expanded, chain([first], chunks))


class _Finder:
    """A wrapper is `alone` if it is the whole input. Then it is never taken for a record."""

    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._named = tuple(filter(None, fields.mapping.get("records", "").split(".")))
        self._has_pages = self._has_records = False
        self.genre: str | None = None

    def expanded(self, chunk: Chunk) -> Chunk:
        """`chunk` with its wrappers opened. Their records have the wrapper's line."""
        if self._has_records:
            return chunk
        rows: list[Any] = []
        lines, errors = [], {}
        for at, (value, line) in enumerate(zip(chunk.rows, chunk.lines or (), strict=True)):
            inner = [value]
            if at in chunk.errors:
                errors[len(rows)] = chunk.errors[at]
            elif self._has_pages and value == []:
                continue
            elif self._has_pages and (failure := self.failure(value)):
                errors[len(rows)] = failure
            elif not self._has_records and self.is_wrapper(value, alone=False):
                inner, self._has_pages = self.records(value, alone=False), True
            elif not self._has_pages and (type(value) is not dict or self._has_content(value)):
                self._has_records = True
            rows += inner
            lines += [line] * len(inner)
        return Chunk(rows, lines=lines, errors=errors, genre=self.genre)

    def failure(self, value: Any) -> str | None:
        """A message if `value` is the reply to a request that failed, and so has no records."""
        if not isinstance(value, dict) or not any(map(_tells_of_failure, value.items())):
            return None
        paths = _only(lists := self._candidates(value, alone=False), lists.__getitem__)
        if self._fields.layout_of(value).has("id", "time") or not all(
            any(is_named(step, _ERRORS) for step in path) for path in paths
        ):
            return None
        return f"it is an error reply, with no records: {json.dumps(value)[:200]}"

    def is_wrapper(self, value: Any, alone: bool) -> bool:
        return bool(self._candidates(value, alone))

    def records(self, wrapper: Any, alone: bool) -> list[Any]:
        (path, rows), *others = (lists := self._candidates(wrapper, alone)).items()
        if others:
            names = [f"{'.'.join(path)} ({len(rows):,})" for path, rows in lists.items()]
            raise Damaged(
                f"it holds several lists of records: {', '.join(names[:10])}; "
                f"--field records={'.'.join(path)} picks one"
            )
        if path and self._named in ((), path):
            self._fields.note("records", ".".join(path))
        first = self._fields.layout_of(rows[0] if rows and type(rows[0]) is dict else {})
        if path[-1:] == ("messages",) and first.has("author") and not first.has("title"):
            self.genre = "chat"
        return rows

    def _candidates(self, value: Any, alone: bool, depth: int = 0) -> Lists:
        """The lists that may be the records of `value`. There are none if it is itself a record."""
        if self._named and (rows := self._at(value, self._named)) is not None:
            return {self._named: rows}
        if not isinstance(value, dict | list):
            return {}
        if (rows := self._table(value, alone)) is not None:
            return {(): rows}
        layout = self._fields.layout_of(value if isinstance(value, dict) else {})
        has_content = layout.has(*CONTENT)
        # With a title or text of its own, it may be a record that has a list, such as its comments.
        is_page = alone or (has_content and not layout.has("time") and _has_paging(value))
        if has_content and not is_page and layout.has("id"):
            return {}
        found: Lists = {}
        for path, rows in self._lists(value, (), depth):
            found.setdefault(path, []).extend(rows)
        main = _only(found, lambda path: not any(is_named(step, NOT_RECORDS) for step in path))
        if has_content:
            found = main if is_page else _only(main, lambda path: is_named(path[-1], _USUAL))
        else:
            found = main or found
        plain = _only(found, lambda path: len(path) == 1 and is_named(path[0], _JUST_RECORDS))
        if found or isinstance(value, list):
            return plain or found
        lists: Lists = {(name,): inner for name, inner in value.items() if isinstance(inner, list)}
        is_record = has_content and (not alone or layout.has("text", "vector", "id"))
        return {} if is_record else _other_lists(lists, alone)

    def _lists(self, value: Any, path: Path, depth: int) -> Iterator[tuple[Path, list[Any]]]:
        """Each list of records in `value`, but none inside a record."""
        if depth > _MAX_DEPTH:
            return
        if isinstance(value, list):
            if any(self._is_record(inner, depth + 1) for inner in value[:_SAMPLE]):
                yield path, value
            elif value and isinstance(value[0], dict | list):
                for inner in value:
                    yield from self._lists(inner, path, depth + 1)
        elif isinstance(value, dict):
            if (rows := self._table(value, alone=False)) is not None:
                yield path, rows
                return
            for name, inner in value.items():
                yield from self._lists(inner, (*path, name), depth + 1)

    def _is_record(self, value: Any, depth: int) -> bool:
        is_object = isinstance(value, dict)
        return is_object and self._has_content(value) and not self._candidates(value, False, depth)

    def _has_content(self, record: dict[str, Any]) -> bool:
        return self._fields.layout_of(record).has(*CONTENT)

    def _at(self, value: Any, path: Path) -> list[Any] | None:
        """The records at a path that the user gave, or None if it leads to none."""
        if isinstance(value, list):
            if not path:
                return value
            found = [rows for inner in value if (rows := self._at(inner, path)) is not None]
            return list(chain.from_iterable(found)) if found else None
        if not isinstance(value, dict):
            return None
        return self._at(follow(value, path[:1]), path[1:]) if path else self._table(value, True)

    def _table(self, value: Any, alone: bool) -> list[Any] | None:
        """The rows of an object that is a table: by columns, by rows' names, or under a header."""
        if not (isinstance(value, dict) and value):
            return None
        names, body = value.get("columns"), value.get("data") or value.get("rows")
        if "range" in value and isinstance(cells := value.get("values"), list) and cells:
            names, *body = cells  # a spreadsheet's, under its header
        if isinstance(names, list) and isinstance(body, list) and set(map(type, body)) == {list}:
            names = [str(follow(name, ("name",)) or name) for name in names]
            return [dict(zip(names, row, strict=False)) for row in body]
        parts = list(value.values())
        if (kinds := set(map(type, parts))) not in ({dict}, {list}):
            return None
        layout = self._fields.layout(tuple(value))
        content = [value[place.path[0]] for role in CONTENT for place in layout.places(role)]
        if kinds == {list}:
            held = set(map(type, content[0])) if content else {dict}
            if alone and len(set(map(len, parts))) == 1 and held <= {str, list, type(None)}:
                return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)]
        elif content:
            index = parts[0].keys()
            if all(part.keys() == index for part in parts) and (
                (alone and len(parts) > 1) or _are_row_names(index, alone)
            ):
                return [{name: part[row] for name, part in value.items()} for row in index]
        elif _are_row_names(value, alone) and self._has_content(parts[0]):
            # A number may be a row's position, which the next file would use again.
            if next(iter(value)).isdecimal() or self._fields.layout_of(parts[0]).has("id"):
                return parts
            return [{"id": name} | part for name, part in value.items()]
        return None


def _tells_of_failure(field: tuple[str, Any]) -> bool:
    name, value = field
    if is_named(name, "status(code)?"):
        return isinstance(value, str | int) and bool(_FAILED.fullmatch(str(value)))
    return (
        value is False if is_named(name, "ok success") else is_named(name, _ERRORS) and bool(value)
    )


def _has_paging(names: Any) -> bool:
    has_status = "message" in names and "data" in names
    return has_status or any(is_named(name, _PAGING) for name in names)


def _other_lists(lists: Lists, alone: bool) -> Lists:
    """A wrapper's list that is empty, or holds bare texts, vectors or unknown fields."""
    usual = _only(lists, lambda path: is_named(path[0], f"{_USUAL} texts vectors"))
    if usual or not alone:
        return _only(usual, lambda path: lists[path]) or dict(list(usual.items())[:1])
    objects = _only(lists, lambda path: dict in map(type, lists[path][:1]))
    return _only(objects, lambda path: not is_named(path[0], NOT_RECORDS))


def _are_row_names(names: Any, alone: bool) -> bool:
    """Whether an object's names look like ids or positions, rather than like fields."""
    return (alone and len(names) > 3) or all(any(map(str.isdigit, name)) for name in names)


def _only(lists: Lists, test: Callable[[Path], Any]) -> Lists:
    return {path: rows for path, rows in lists.items() if test(path)}
