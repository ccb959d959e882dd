"""JSON that is not one record a line: an array, indented records, an API's reply or a feed."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from l3m_fast.io.sources import feeds
from l3m_fast.io.sources.byte_stream import TOO_LONG, Damaged, Stream
from l3m_fast.records import Chunk
from l3m_fast.records.values import MAX_RECORD

MAX_DEPTH = 200
TOO_DEEP = f"the record is nested over the limit of {MAX_DEPTH} levels"

# Where an API's reply keeps its records.
_LISTS = ("items", "articles", "data", "results", "records", "messages", "entries", "posts")
_BETWEEN = re.compile(r"[ \t\n,\ufeff]*")
_INDENT = re.compile(r"[ \t]*")
_VECTOR = re.compile(r"\[\s*[-\d]")
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_decode = json.JSONDecoder().raw_decode


def too_deep(record: Any) -> bool:
    level = [record]
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for value in level
            # The second test passes over a vector many times faster than the loop below would.
            if isinstance(value, dict)
            or (isinstance(value, list) and not {dict, list}.isdisjoint(map(type, value)))
            for inner in (value.values() if isinstance(value, dict) else value)
            if isinstance(inner, dict | list)
        ]
        if not level:
            return False
    return True


def not_json(error: ValueError) -> str:
    why = (
        error.msg.removesuffix(" at").removesuffix(" starting") if hasattr(error, "msg") else error
    )
    return f"the record is not valid JSON, or is cut off: {why}"


def read_json(stream: Stream, blocks: Iterator[bytes] | None = None) -> Iterator[Chunk]:
    scanner = _Scanner(stream.undecodable)
    texts = codecs.iterdecode(blocks or stream.text_blocks(), "utf-8", "surrogateescape")
    for text in texts:
        yield _unwrapped(scanner.feed(text), scanner, stream)
    yield _unwrapped(scanner.feed("", last=True), scanner, stream)
    if scanner.in_array:
        raise Damaged("the file is cut off: its array has no closing bracket")


def _unwrapped(chunk: Chunk, scanner: "_Scanner", stream: Stream) -> Chunk:
    """The records inside, if the input so far is one object that only wraps them."""
    if scanner.count != 1 or len(chunk) != 1 or scanner.had_array:
        return chunk
    whole = chunk.rows[0]
    if feeds.is_json_feed(whole):
        return feeds.from_json_feed(whole, stream.fields.date_order)
    if isinstance(whole, dict) and stream.fields.first_kind(chunk) is None:
        for name in _LISTS:
            if isinstance(rows := whole.get(name), list):
                return Chunk(rows, lines=range(1, len(rows) + 1))
    return chunk


class _Scanner:
    """Takes records off the front of a text that arrives in pieces."""

    def __init__(self, undecodable: str) -> None:
        self.count = 0
        self.in_array = self.had_array = False
        self._undecodable = undecodable
        self._text = ""
        self._line = 1
        self._indent = ""
        self._resume: re.Pattern[str] | None = None

    def feed(self, piece: str, last: bool = False) -> Chunk:
        """The records that `piece` completes."""
        text = self._text + piece
        suspect = not text.isascii() and _ESCAPED_BYTE.search(text)
        rows: list[Any] = []
        lines, errors = [], {}
        at = counted = 0
        while True:
            if self._resume:
                if not (found := self._resume.search(text, at)):
                    at = max(at, len(text) - len(self._indent) - 1)
                    break
                at, self._resume = found.start(), None
            gap = _BETWEEN.match(text, at)
            assert gap
            if gap.end() == len(text):
                at = max(at, len(text) - 100)  # keep the next record's indent
                break
            at = gap.end()
            if "\n" in gap[0]:
                self._indent = _INDENT.findall(gap[0].rpartition("\n")[2])[0]
            if text[at] == ("]" if self.in_array else "[") and not _VECTOR.match(text, at):
                if not (last or self.in_array or text[at + 1 : at + 100].strip()):
                    break  # an array of records or a vector: too early to tell
                self.in_array, self.had_array = not self.in_array, True
                at += 1
                continue
            record, end, why = self._record(text, at, last)
            if end is None:
                break
            if suspect and not why and _ESCAPED_BYTE.search(text, at, end):
                why = self._undecodable
            self._line += text.count("\n", counted, at)
            if why:
                errors[len(rows)] = why
            rows.append({} if why else record)
            lines.append(self._line)
            counted, at = at, end
        self._line += text.count("\n", counted, at)
        self._text = text[at:]
        self.count += len(rows)
        if last and self._resume:
            self.in_array = False  # the broken record has told of it
        return Chunk(rows, lines=lines, errors=errors)

    def _record(self, text: str, at: int, last: bool) -> tuple[Any, int | None, str | None]:
        """The record at `at`, its end (None if more text is needed), and its fault."""
        try:
            record, end = _decode(text, at)
        except RecursionError:
            why = TOO_DEEP
        except ValueError as error:
            # The record may only be incomplete so far. But no token spans lines, and only a string
            # is long, so a fault before a line end or far from the end of the text is a true one.
            fault = getattr(error, "pos", at)
            early = len(text) - fault > 100 and not str(error).startswith("Unterminated")
            if last or early or text.find("\n", fault) >= 0:
                why = not_json(error)
            elif len(text) - at > MAX_RECORD:
                why = TOO_LONG
            else:
                return None, None, None
        else:
            if end - at > MAX_RECORD:
                return None, end, TOO_LONG
            if end == len(text) and not last and not isinstance(record, dict | list | str):
                return None, None, None
            nested = text.count("[", at, end) + text.count("{", at, end) > MAX_DEPTH
            return record, end, TOO_DEEP if nested and too_deep(record) else None
        self._resume = re.compile(f'\n{self._indent}[{{\\["]')
        return None, at, f"{why}; reading resumes at the next line that starts a record, if any"
