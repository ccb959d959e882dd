"""JSON Lines, and plain text: a record a line, or one for the whole file."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec

from l3m_fast.io.sources import json_document
from l3m_fast.io.sources.byte_stream import TOO_LONG, Damaged, Stream, whole_lines
from l3m_fast.io.sources.json_document import MAX_DEPTH, TOO_DEEP, too_deep
from l3m_fast.io.sources.wrappers import unwrapped
from l3m_fast.records import Chunk
from l3m_fast.records.values import MAX_RECORD

_decode = msgspec.json.Decoder().decode
# An array of records, or a record spread over lines, as `curl` and `jq` print them.
_DOCUMENT = re.compile(rb"\s*(\[\s*\{|[\[{][ \t]*\n)")


def read_json_lines(stream: Stream) -> Iterator[Chunk]:
    blocks = stream.text_blocks()
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if _DOCUMENT.match(first):
        return json_document.read_json(stream, blocks)
    # Decoder.decode_lines would join a cut-off line to the next, and split a doubled one.
    return unwrapped(
        stream, _read(stream, blocks, lambda run: _all_decoded(run.split(b"\n")), _json)
    )


def read_plain_lines(stream: Stream) -> Iterator[Chunk]:
    """A line keeps its indent, which marks the lines of a stack trace."""
    return _read(stream, stream.text_blocks(), _all_plain, str.rstrip)


def read_whole_text(stream: Stream) -> Iterator[Chunk]:
    """One record, whose id is the file's name."""
    data = bytearray()
    for block in stream.text_blocks():
        data += block
        if len(data) > MAX_RECORD:
            raise Damaged(TOO_LONG)
    try:
        yield Chunk([{"id": stream.name, "text": data.decode().strip()}], lines=[1])
    except UnicodeError:
        raise Damaged(stream.undecodable) from None


def parse_each(values: list[bytes], plain: bool, encoding: str | None) -> Chunk:
    """Messages that hold a record each, as JSON or as `plain` text."""
    if not (plain or encoding) and (rows := _all_decoded(values)):
        return Chunk(rows)
    chunk = Chunk([{}] * len(values))
    for row, value in enumerate(values):
        try:
            if len(value) > MAX_RECORD:
                raise ValueError(TOO_LONG)
            text = value.decode(encoding or "utf-8").removeprefix("\ufeff").strip()
            if not (plain or text):
                raise ValueError("the message is empty")
            chunk.rows[row] = text if plain else _json(text)
        except ValueError as error:
            unreadable = f"the message is not {encoding or 'UTF-8'} text; see --encoding"
            chunk.errors[row] = unreadable if isinstance(error, UnicodeError) else str(error)
    return chunk


def _read(
    stream: Stream,
    blocks: Iterator[bytes],
    parse_all: Callable[[bytes], list[Any] | None],
    parse: Callable[[str], Any],
) -> Iterator[Chunk]:
    """Parse a run of lines at once or, if any is blank or odd, one by one."""
    number = 1
    for run in whole_lines(blocks):
        if run is None:
            yield Chunk([{}], lines=[number], errors={0: TOO_LONG})
            number += 1
        elif rows := parse_all(run):
            yield Chunk(rows, lines=range(number, number + len(rows)))
            number += len(rows)
        else:
            yield _one_by_one(stream, run, number, parse)
            number += run.count(b"\n") + 1


def _one_by_one(stream: Stream, run: bytes, first: int, parse: Callable[[str], Any]) -> Chunk:
    rows: list[Any] = []
    numbers, errors = [], {}
    for number, line in enumerate(run.split(b"\n") if run.strip() else (), first):
        try:
            # Files joined by `cat` bring their byte-order marks along.
            if not (text := line.decode().removeprefix("\ufeff")) or text.isspace():
                continue
            rows.append(parse(text))
        except ValueError as error:
            errors[len(rows)] = (
                stream.undecodable if isinstance(error, UnicodeError) else str(error)
            )
            rows.append({})
        numbers.append(number)
    return Chunk(rows, lines=numbers, errors=errors)


def _all_decoded(lines: list[bytes]) -> list[Any] | None:
    if (longest := max(map(len, lines), default=0)) > MAX_RECORD:
        return None
    with suppress(ValueError, RecursionError):
        rows = list(map(_decode, lines))
        if longest <= 2 * MAX_DEPTH or not any(
            line.count(b"[") + line.count(b"{") > MAX_DEPTH and too_deep(row)
            for line, row in zip(lines, rows, strict=True)
        ):
            return rows
    return None


def _json(line: str) -> Any:
    try:
        try:
            record = _decode(line)
        except ValueError:
            # Python's own exports hold NaN and lone surrogates, which strict JSON forbids.
            record = json.loads(line)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    except ValueError as error:
        hint = "" if line.lstrip()[0] in '{["' else "; --format names another format, such as lines"
        raise ValueError(json_document.not_json(error) + hint) from None
    if len(line) > 2 * MAX_DEPTH and too_deep(record):
        raise ValueError(TOO_DEEP)
    return record


def _all_plain(run: bytes) -> list[str] | None:
    with suppress(UnicodeError):
        text = run.decode()
        rows = list(map(str.rstrip, text.split("\n")))
        if all(rows) and "\ufeff" not in text:
            return rows
    return None
