"""CSV and TSV, as spreadsheets, databases and scripts write them."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np

from l3m_fast.io.sources import headers
from l3m_fast.io.sources.byte_stream import TOO_LONG, Damaged, Stream, whole_lines
from l3m_fast.io.sources.headers import MAX_COLUMNS
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.layouts import roles_of
from l3m_fast.records.roles import CONTENT
from l3m_fast.records.values import MAX_RECORD

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"
_NOT_TEXT = re.compile("[\udc80-\udcff]")


def allow_long_cells() -> None:
    """Lift the csv module's own limit, 128 KB, above ours."""
    csv.field_size_limit(max(csv.field_size_limit(), 8 * MAX_RECORD))


def read_table(stream: Stream) -> Iterator[Chunk]:
    allow_long_cells()
    runs = (
        None if run is None else run.decode("utf-8", "surrogateescape")
        for run in whole_lines(stream.text_blocks())
    )
    table, rest = _find_header(stream, runs)
    if table is None:
        return
    for run in chain(rest, runs):
        if run is None:
            yield table.feed(None)
            yield Chunk([{}], lines=[table.line], errors={0: TOO_LONG})
            table.line += 1
        else:
            yield table.feed(run)
    yield table.feed(None)


def _reader(lines: Any, delimiter: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _candidate(line: str, at: int, delimiters: str, fields: Fields) -> headers.Candidate:
    """A line as a header, split at the delimiter that suits it best."""
    splits = (
        headers.candidate(next(_reader([line], delimiter, strict=False)), at, fields, delimiter)
        for delimiter in delimiters
    )
    return max(splits, key=lambda split: (split.known, split.filled))


def is_header(line: str, fields: Fields) -> bool:
    """Whether a first line is plainly a table's header: short names, one of them for content."""
    cells = _candidate(line, 0, _DELIMITERS, fields).cells
    short = all(len(cell.split()) <= 4 for cell in cells)
    spaced = ", " in line and not all(map(roles_of, cells))  # more likely a sentence
    return len(cells) > 1 and short and not spaced and fields.layout(tuple(cells)).has(*CONTENT)


def _find_header(stream: Stream, runs: Iterator[str | None]) -> tuple["_Table | None", list[str]]:
    """The table that starts at the header, below any title rows, and the text after it."""
    delimiters = "\t,;|" if stream.format == "tsv" else _DELIMITERS
    rows: list[headers.Candidate] = []
    lines: list[str] = []
    dropped = 0
    for run in runs:
        if run is None:
            raise Damaged(TOO_LONG)
        if not rows:
            dropped, lines = dropped + len(lines), []
        start = len(lines)
        lines += run.split("\n")
        filled = (at for at in range(start, len(lines)) if lines[at].strip(delimiters + ' "'))
        for at in islice(filled, headers.WITHIN - len(rows)):
            rows.append(_candidate(lines[at], at, delimiters, stream.fields))
        # A pipe's first record must not wait for more, once the header is plain to see.
        plain = any(a.known > 1 or (a.known and a.filled == b.filled) for a, b in pairwise(rows))
        if plain or len(rows) == headers.WITHIN or (rows and len(lines) > 1000):
            break
    if not rows:
        return None, []
    header = headers.best(rows)
    number = dropped + header.at + 1
    if _NOT_TEXT.search(lines[header.at]):
        raise Damaged(f"line {number}: {stream.undecodable}")
    if len(header.cells) > MAX_COLUMNS:
        raise Damaged(f"the table is over the limit of {MAX_COLUMNS:,} columns")
    delimiter = header.delimiter if len(header.cells) > 1 else _NO_DELIMITER
    rest = lines[header.at + 1 :]
    table = _Table(header.cells, delimiter, number + 1, stream.undecodable)
    return table, ["\n".join(rest)] if rest else []


@dataclass
class _Table:
    """The rows under a header. `line` is the number of the first line not yet answered."""

    header: list[str]
    delimiter: str
    line: int
    undecodable: str
    _open: list[str] = field(default_factory=list)
    """The lines of a record whose quote is still open."""

    def __post_init__(self) -> None:
        self.header = list(map(str.strip, self.header))
        self._names = headers.unique(self.header)
        inside = f"[^{self.delimiter}\\n]"
        quoted_cell = f'(?<!{inside})(?:"[^"]*+")++(?!{inside})'
        self._well_quoted = re.compile(f'(?:[^"]*+{quoted_cell})*+[^"]*+')
        self._needed = max((at for at, cell in enumerate(self.header, 1) if cell), default=1)

    def feed(self, run: str | None) -> Chunk:
        """The records that the lines in `run` complete. None says that no more will follow."""
        lines = [] if run is None else run.split("\n")
        if run and not self._open and (columns := self._all_plain(run, lines)):
            self.line += len(lines)
            return self._chunk(columns, range(self.line - len(lines), self.line), {})
        return self._one_by_one(self._open + [line + "\n" for line in lines], last=run is None)

    def _all_plain(self, run: str, lines: list[str]) -> list[list[str]] | None:
        """The columns, if each row is one whole line with nothing odd about it."""
        if not all(lines) or ('"' in run and not self._well_quoted.fullmatch(run)):
            return None
        try:
            run.isascii() or run.encode()
            # A file is read 1.6 times as fast as with the csv module (0.6 against 1.0 µs a row of
            # bench/readers.py). It lets broken quotes pass, hence the check above.
            table = np.loadtxt(lines, object, None, self.delimiter, quotechar='"', ndmin=2)
        except ValueError:
            return None
        columns: list[list[str]] = table.T.tolist()
        if table.shape != (len(lines), len(self.header)):
            return None
        first = list(map(str.strip, columns[0]))
        if not all(first) or self.header[0] in first:
            return None if any(map(self._is_no_record, table.tolist())) else columns
        return columns

    def _is_no_record(self, cells: list[str]) -> bool:
        """Whether a row is empty, or the header again."""
        stripped = list(map(str.strip, cells))
        return not any(stripped) or stripped == self.header

    def _one_by_one(self, lines: list[str], last: bool) -> Chunk:
        rows: list[list[str]] = []
        numbers, errors = [], {}
        width = len(self.header)
        suspect = bool(_NOT_TEXT.search("".join(lines)))
        answered = 0
        for start, end, cells in self._records(lines, last):
            answered = end
            if cells is not None and self._is_no_record(cells):
                continue
            if why := self._fault(cells, lines[start:end], suspect):
                errors[len(rows)] = why
            if why or cells is None:
                cells = []
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
            numbers.append(self.line + start)
        self.line += answered
        self._open = lines[answered:]
        return self._chunk(zip(*rows, strict=True), numbers, errors)

    def _records(self, lines: list[str], last: bool) -> Iterator[tuple[int, int, list[str] | None]]:
        """Each record's range of lines and its cells, which are None if its quotes are broken."""
        at = 0
        while at < len(lines):
            base = at
            reader = _reader(map(lines.__getitem__, range(base, len(lines))), self.delimiter)
            try:
                for cells in reader:
                    yield at, base + reader.line_num, cells
                    at = base + reader.line_num
            except csv.Error as error:
                unclosed = "end of data" in str(error)
                if unclosed and not last and sum(map(len, lines[at:])) <= MAX_RECORD:
                    return
                # A stray quote must not swallow the rows below it: take each line alone.
                stop = max(at + 1, base + reader.line_num - 1)
                for alone in range(at, stop):
                    yield alone, alone + 1, self._alone(lines[alone])
                at = stop

    def _alone(self, line: str) -> list[str] | None:
        with suppress(csv.Error):
            return list(next(_reader([line], self.delimiter)))
        # A script that joins cells with no quoting leaves a headline's own quotes as they are.
        cells = line.removesuffix("\n").split(self.delimiter)
        paired = not any(cell.count('"') % 2 for cell in cells)
        return cells if paired or self.delimiter == "\t" else None

    def _fault(self, cells: list[str] | None, lines: list[str], suspect: bool) -> str | None:
        if cells is None:
            return "the row has a quote that is not closed, or is cut off"
        if len(lines) > 1 and sum(map(len, lines)) > MAX_RECORD:
            return TOO_LONG
        if len(cells) < self._needed or any(cells[len(self.header) :]):
            spread = f", over {len(lines)} lines," if len(lines) > 1 else ""
            return f"the row{spread} has {len(cells)} cells, but the header has {self._needed}"
        for name, cell in zip(self._names, cells if suspect else (), strict=False):
            if _NOT_TEXT.search(cell):
                return f"field {name!r}: {self.undecodable}"
        return None

    def _chunk(self, columns: Iterable[Any], lines: Any, errors: dict[int, str]) -> Chunk:
        named = dict(zip(self._names, columns, strict=False))
        return Chunk(columns=named, lines=lines, errors=errors, cells=True)
