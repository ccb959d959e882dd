"""JSON that is not one record a line: an array, indented records, an API's reply or a feed."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from l3m_fast.io.sources.byte_stream import TOO_LONG, Damaged, Stream
from l3m_fast.io.sources.wrappers import unwrapped
from l3m_fast.records import Chunk
from l3m_fast.records.values import MAX_RECORD

MAX_DEPTH = 200
MAX_WRAPPER = 256 << 20
"""The limit on a file's first object, which is held whole, if it has a list of objects."""
TOO_DEEP = f"the record is nested over the limit of {MAX_DEPTH} levels"

SCRIPT = re.compile(r"window(\.\w+)+ = ")
"""Twitter's archive has this before each array, to make it a script."""

_LONG = 1 << 20
_PAUSE = 0.1
_BETWEEN = re.compile(rf"(?:{SCRIPT.pattern})?[ \t\n,\ufeff]*")
_INDENT = re.compile(r"[ \t]*")
_VECTOR = re.compile(r"\[\s*[-\d]")
_HAS_LIST = re.compile(r'"\s*:\s*(\[\s*[\[{]|\{\s*"\d)')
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
    scanner = _Scanner(stream)

    def values() -> Iterator[Chunk]:
        texts = codecs.iterdecode(blocks or stream.text_blocks(), "utf-8", "surrogateescape")
        yield from map(scanner.feed, texts)
        yield scanner.feed("", last=True)
        if scanner.in_array:
            raise Damaged("the file is cut off: its array has no closing bracket")

    return unwrapped(stream, values(), lambda: scanner.had_array)


class _Scanner:
    """Takes records off the front of a text that arrives in pieces."""

    def __init__(self, stream: Stream) -> None:
        self._count = 0
        self.in_array = self.had_array = False
        self._stream = stream
        self._text = ""
        self._pieces: list[str] = []
        self._line = 1
        self._indent = ""
        self._resume: re.Pattern[str] | None = None

    def feed(self, piece: str, last: bool = False) -> Chunk:
        """The records that `piece` completes."""
        self._pieces.append(piece)
        if not last and self._is_too_soon():
            return Chunk()
        text, self._pieces = "".join([self._text, *self._pieces]), []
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
                why = self._stream.undecodable
            self._line += text.count("\n", counted, at)
            if why:
                errors[len(rows)] = why
            rows.append({} if why else record)
            lines.append(self._line)
            counted, at = at, end
        self._line += text.count("\n", counted, at)
        self._text = text[at:]
        self._count += len(rows)
        if last and self._resume:
            self.in_array = False  # the broken record has told of it
        return Chunk(rows, lines=lines, errors=errors)

    def _is_too_soon(self) -> bool:
        """Each try parses a value from its start, so a long one is tried at ever longer intervals.

        Only a pause in a pipe, which may be the end of a record, makes it worth a try sooner.
        """
        if len(self._text) <= max(_LONG, 2 * sum(map(len, self._pieces))):
            return False
        return len(self._text) > MAX_RECORD or self._stream.is_ready(_PAUSE)

    def _too_long(self, text: str, start: int, end: int) -> str | None:
        if end - start <= MAX_RECORD:
            return None
        if self._count or self.had_array or not _HAS_LIST.search(text, start, start + MAX_RECORD):
            return TOO_LONG
        return (
            f"the file is over the limit of {MAX_WRAPPER >> 20} MiB" if end > MAX_WRAPPER else None
        )

    def _record(self, text: str, at: int, last: bool) -> tuple[Any, int | None, str | None]:
        """The record at `at`, its end (None if more text is needed), and its fault."""
        why: str | None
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
            elif not (why := self._too_long(text, at, len(text))):
                return None, None, None
        else:
            if why := self._too_long(text, at, end):
                return None, end, why
            if end == len(text) and not last and not isinstance(record, dict | list | str):
                return None, None, None
            nested = text.count("[", at, end) + text.count("{", at, end) > MAX_DEPTH
            return record, end, TOO_DEEP if nested and too_deep(record) else None
        self._resume = re.compile(f'\n{self._indent}[{{\\["]')
        return None, at, f"{why}; reading resumes at the next line that starts a record, if any"
