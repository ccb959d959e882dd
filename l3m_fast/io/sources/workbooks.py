"""Excel workbooks (.xlsx), whose cells are read as those of a CSV file are."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

from l3m_fast.io.sources import headers
from l3m_fast.io.sources.byte_stream import Damaged, Stream, unzipping
from l3m_fast.io.sources.folders import checked_zip
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.chunk import LONG_CHUNK_ROWS
from l3m_fast.records.layouts import fold
from l3m_fast.records.roles import CONTENT

MAX_UNPACKED = 256 << 20
MAX_CELLS = 10_000_000

_PLACE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{0,9})(\d{1,12})["'][^<>]*+(?<!/)>""")
_SHARED = re.compile(rb"""\st\s*=\s*["']s["'][^<>]*+>\s*<[\w:]*v>\s*(\d{1,12})""")
_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")


def read_workbook(stream: Stream) -> Iterator[Chunk]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with stream.seekable(MAX_UNPACKED) as file:
        _check_size(file)
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
            names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            asked = fold(stream.fields.mapping.get("records", ""))
            names = [name for name in book.sheet_names if fold(name) == asked] or names
            sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        except CalamineError as error:
            raise Damaged(f"not a whole .xlsx file: {error}") from None
    tables = {name: _Sheet(sheet, stream.fields) for name, sheet in sheets.items() if sheet.height}
    fitting = [name for name, table in tables.items() if table.has_content]
    if len(fitting) > 1:
        raise Damaged(
            f"it has several sheets of records: {', '.join(map(repr, fitting))}; "
            f"--field records={fitting[0]!r} picks one"
        )
    for name in fitting or list(tables)[:1]:
        if fold(name) == asked or (len(book.sheet_names) > 1 and not asked):
            stream.fields.note("records", name)
        yield from tables[name].chunks()


def _check_size(file: IO[bytes]) -> None:
    """Refuse a small file that would fill memory.

    Calamine holds every cell from a sheet's first to its last, and copies a shared string into
    each cell that uses it.
    """
    archive = checked_zip(file)
    too_big = f"the workbook is over the limit of {MAX_UNPACKED >> 20} MiB unpacked; save it as CSV"
    parts = [info for info in archive.infolist() if "/media/" not in info.filename]
    if sum(info.file_size for info in parts) > MAX_UNPACKED:
        raise Damaged(too_big)
    lengths: list[int] = []
    uses: Counter[bytes] = Counter()
    cells = 0
    for info in parts:
        with unzipping():
            xml = archive.read(info)
        if "sharedstrings" in info.filename.lower():
            lengths += map(len, _STRING.split(xml)[1:])
        elif b"sheetData" in xml:
            uses.update(_SHARED.findall(xml))
            places = _PLACE.findall(xml)
            width = max(map(_column_number, {letters for letters, _ in places}), default=0)
            height = max(map(int, {digits for _, digits in places}), default=0)
            cells += max(width, 1) * max(height, xml.count(b"row>"))
    if cells > MAX_CELLS:
        raise Damaged(f"the workbook is over the limit of {MAX_CELLS:,} cells; save it as CSV")
    if sum(n * lengths[int(at)] for at, n in uses.items() if int(at) < len(lengths)) > MAX_UNPACKED:
        raise Damaged(too_big)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(letters.upper()[::-1]))


class _Sheet:
    """The rows of a sheet that are not empty, from its header on."""

    def __init__(self, sheet: Any, fields: Fields) -> None:
        self._height = sheet.end[0] + 1
        rows = ((at, list(map(_text, row))) for at, row in enumerate(sheet.iter_rows(), 1))
        rows = (row for row in rows if any(row[1]))
        top = list(islice(rows, headers.WITHIN))
        found = [headers.candidate(cells, at, fields) for at, cells in top]
        header = headers.best(found) if found else headers.candidate([], 0, fields)
        self._names = headers.unique(header.cells)
        self._rows = (
            row for row in chain(top, rows) if row[0] > header.at and row[1] != header.cells
        )
        self.has_content = fields.layout(tuple(self._names)).has(*CONTENT)

    def chunks(self) -> Iterator[Chunk]:
        while block := list(islice(self._rows, LONG_CHUNK_ROWS)):
            lines, rows = zip(*block, strict=True)
            columns = dict(zip(self._names, zip(*rows, strict=True), strict=True))
            yield Chunk(columns=columns, lines=lines, cells=True, progress=lines[-1] / self._height)


def _text(cell: Any) -> str:
    if type(cell) is float and cell.is_integer():
        cell = int(cell)  # a sheet has no other kind of number
    return str(cell).strip()
