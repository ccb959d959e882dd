"""Answers as JSON Lines."""

from itertools import repeat
from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from l3m_fast.io.sinks.output_rows import ANSWER, Rows, without_surrogates
from l3m_fast.records import Chunk

if TYPE_CHECKING:
    from l3m_fast import Assignments

ENCODER = msgspec.json.Encoder(enc_hook=str)


class _Line(msgspec.Struct, gc=False, omit_defaults=True):
    id: str | int
    cluster: int
    new: bool
    link: str | int | None
    probability: float
    key: str | int | None = None
    repeat: bool = False
    story: int | None = None
    merged: list[int] | None = None
    edit: bool = False


def encode(answers: "Assignments", chunk: Chunk, story: bool = False) -> bytes:
    """One line for each row of `chunk`: its answer or its error."""
    return encode_rows(Rows.of(answers, chunk, carry=False), story)


def encode_rows(rows: Rows, story: bool = False) -> bytes:
    """`story` adds that field, which only an answer given after the fact has."""
    columns = (rows.columns[n] if story or n != "story" else repeat(None) for n in ANSWER)
    lines: list[Any] = list(map(_Line, *columns))
    for row, line in rows.error_lines().items():
        lines[row] = line
    if rows.records is None:
        return ENCODER.encode_lines(lines)
    pairs = zip(msgspec.to_builtins(lines), rows.carried(), strict=True)
    lines = [line | own for line, own in pairs]
    try:
        return ENCODER.encode_lines(lines)
    except UnicodeEncodeError:
        return ENCODER.encode_lines(without_surrogates(lines))


class JsonLinesWriter:
    def __init__(self, file: BinaryIO, story: bool = False) -> None:
        self._file, self._story = file, story

    def write(self, rows: Rows) -> None:
        """Write and flush, so that the reader of a pipe has each answer at once."""
        data = memoryview(encode_rows(rows, self._story))
        while data:  # an unbuffered standard output may take only a part
            data = data[self._file.write(data) :]
        self._file.flush()
