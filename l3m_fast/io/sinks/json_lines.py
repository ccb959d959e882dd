"""Answers as JSON Lines."""

from typing import TYPE_CHECKING, Any, BinaryIO

import msgspec

from l3m_fast.io.sinks.answer_columns import answer_columns, carried, error_line, without_surrogates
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


def encode(answers: "Assignments", chunk: Chunk, carry: bool = False) -> bytes:
    """One line for each row of `chunk`: its answer or its error."""
    lines: list[Any] = list(map(_Line, *answer_columns(answers)))
    for row, why in answers.errors.items():
        lines[row] = error_line(chunk, row, why)
    if not carry:
        return ENCODER.encode_lines(lines)
    pairs = zip(msgspec.to_builtins(lines), carried(chunk), strict=True)
    lines = [line | own for line, own in pairs]
    try:
        return ENCODER.encode_lines(lines)
    except UnicodeEncodeError:
        return ENCODER.encode_lines(without_surrogates(lines))


class JsonLinesWriter:
    def __init__(self, file: BinaryIO, carry: bool = False) -> None:
        self._file, self._carry = file, carry

    def write(self, answers: "Assignments", chunk: Chunk) -> None:
        """Write and flush, so that the reader of a pipe has each answer at once."""
        data = memoryview(encode(answers, chunk, self._carry))
        while data:  # an unbuffered standard output may take only a part
            data = data[self._file.write(data) :]
        self._file.flush()
