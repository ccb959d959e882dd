"""Answers as CSV or TSV, in which no cell opens as a formula."""

import csv
import io
import re
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import IO, TYPE_CHECKING, Any, Self

from l3m_fast.io.sinks.answer_columns import (
    ANSWER,
    ERROR,
    answer_columns,
    carried,
    error_line,
    without_surrogates,
)
from l3m_fast.io.sinks.json_lines import ENCODER
from l3m_fast.io.sources.delimited import MAX_COLUMNS, allow_long_cells
from l3m_fast.records import Chunk
from l3m_fast.records.values import encodable, missing

if TYPE_CHECKING:
    from l3m_fast import Assignments

# A spreadsheet computes a cell that starts like this, unless it is just a negative number.
_FORMULA = re.compile(r"(?!-\d+(?:\.\d+)?(?:[eE][-+]?\d+)?\Z)(?:[\t\r]|\s*[-=+@＝＋－＠])")
_NEEDS_CARE = re.compile('[",\t\r\n]')
_WORDS = ("false", "true")


def cell(value: Any) -> str:
    """A value as text that a spreadsheet shows and does not run."""
    if isinstance(value, bool):
        return _WORDS[value]
    if missing(value):
        return ""
    if isinstance(value, dict | list):
        try:
            value = ENCODER.encode(value).decode()
        except UnicodeEncodeError:
            value = ENCODER.encode(without_surrogates([{"": value}])[0][""]).decode()
    text = encodable(str(value))
    return f"'{text}" if _FORMULA.match(text) else text


def _cells(column: list[Any]) -> Sequence[str]:
    """`cell` of a whole column, at once where its values are all of one plain kind."""
    kinds = set(map(type, column))
    if kinds == {bool}:
        return list(map(_WORDS.__getitem__, column))
    if kinds <= {int, float, type(None)}:
        return ENCODER.encode(column)[1:-1].decode().replace("null", "").split(",")
    if kinds <= {str, type(None)}:
        texts = [text or "" for text in column]
        if all(first.isalnum() for first in {text[:1] for text in texts} - {""}):
            joined = "".join(texts)
            if encodable(joined) is joined:
                return texts
    return list(map(cell, column))


class TableWriter:
    """Carried columns may first appear in any record, so their header is written last."""

    def __init__(self, file: IO[bytes], delimiter: str, keyed: bool, carry: bool) -> None:
        self._file, self._delimiter = file, delimiter
        self._ours = [name for name in ANSWER + ERROR if keyed or name != "key"]
        self._own: dict[str, None] = {}
        self._first_width: int | None = None
        self._body = tempfile.TemporaryFile() if carry else file  # noqa: SIM115

    def __enter__(self) -> Self:
        if self._body is self._file:
            self.write_header()
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._body is not self._file:
            with self._body:
                if failure is None:
                    self.write_header()
                    self._copy_body()

    def write(self, answers: "Assignments", chunk: Chunk) -> None:
        table: dict[str, list[Any]] = {name: [None] * len(chunk) for name in ERROR}
        table.update(zip(ANSWER, map(list, answer_columns(answers)), strict=True))
        for row, why in answers.errors.items():
            line = error_line(chunk, row, why)
            for name, column in table.items():
                column[row] = line.get(name)
        columns = [table[name] for name in self._ours]
        if self._body is not self._file:
            records = carried(chunk)
            self._own.update(dict.fromkeys(chain.from_iterable(records)))
            if len(self._own) > MAX_COLUMNS:
                raise ValueError(f"over {MAX_COLUMNS:,} columns to carry; write JSON Lines instead")
            if self._first_width is None:
                self._first_width = len(self._own)
            columns += [[record.get(name) for record in records] for name in self._own]
        if len(chunk):
            self._body.write(self._encode(list(map(_cells, columns))))
            self._body.flush()

    def _encode(self, columns: list[Sequence[str]]) -> bytes:
        lines = zip(*columns, strict=True)
        if any(_NEEDS_CARE.search("".join(column)) for column in columns):
            return self._quoted(lines)
        return ("\r\n".join(map(self._delimiter.join, lines)) + "\r\n").encode()

    def _quoted(self, lines: Iterable[Iterable[str]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter).writerows(lines)
        return text.getvalue().encode()

    def write_header(self) -> None:
        self._file.write(self._quoted([map(cell, [*self._ours, *self._own])]))

    def _copy_body(self) -> None:
        self._body.seek(0)
        if self._first_width == len(self._own):
            shutil.copyfileobj(self._body, self._file)
            return
        allow_long_cells()
        width = len(self._ours) + len(self._own)
        with io.TextIOWrapper(self._body, "utf-8", newline="") as text:
            lines = csv.reader(text, delimiter=self._delimiter)
            while block := list(islice(lines, 256)):
                self._file.write(self._quoted(line + [""] * (width - len(line)) for line in block))
