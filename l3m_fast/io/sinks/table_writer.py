"""Answers as CSV or TSV, in which no cell opens as a formula."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import IO, Any

from l3m_fast.io.sinks.json_lines import ENCODER
from l3m_fast.io.sinks.output_rows import ERROR, Rows, without_surrogates
from l3m_fast.records.values import encodable, missing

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
    """Writes the columns `ours`, of answers and errors, then the `carried` ones."""

    def __init__(
        self, file: IO[bytes], delimiter: str, ours: Sequence[str], carried: Sequence[str] = ()
    ) -> None:
        self._file, self._delimiter = file, delimiter
        self._ours, self._carried = ours, carried

    def write_header(self) -> None:
        self._file.write(self._quoted([map(cell, [*self._ours, *self._carried])]))

    def write(self, rows: Rows) -> None:
        if not (size := len(rows.columns["id"])):
            return
        columns = [[None] * size if n in ERROR else rows.columns[n].copy() for n in self._ours]
        for row, line in rows.error_lines().items():
            for name, column in zip(self._ours, columns, strict=True):
                column[row] = line.get(name)
        records = rows.carried()
        columns += [[record.get(name) for record in records] for name in self._carried]
        self._file.write(self._encode(list(map(_cells, columns))))
        self._file.flush()

    def _encode(self, columns: list[Sequence[str]]) -> bytes:
        lines = zip(*columns, strict=True)
        if any(_NEEDS_CARE.search("".join(column)) for column in columns):
            return self._quoted(lines)
        return ("\r\n".join(map(self._delimiter.join, lines)) + "\r\n").encode()

    def _quoted(self, lines: Iterable[Iterable[str]]) -> bytes:
        text = io.StringIO()
        csv.writer(text, delimiter=self._delimiter).writerows(lines)
        return text.getvalue().encode()
