"""From a record's fields to what the engine takes in: numbers, and strings called cells."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple
from unicodedata import normalize

import msgspec
import numpy as np

from l3m_fast.engine.runtime.jit import Floats
from l3m_fast.records import Batch, Wants

_JSON = msgspec.json.Encoder()
_SAMPLE = 128


class Input(NamedTuple):
    """A field, as it is or through `derive(*arguments)`."""

    field: str
    derive: Callable[..., Callable[[str | None], Any]] | None = None
    arguments: tuple[Any, ...] = ()


def part(pattern: str | None) -> Callable[[str | None], str | None]:
    """A value to compare: the field, or what a pattern finds in it, without case or padding."""
    if pattern is None:
        return lambda text: text and text.strip().casefold()
    regex = re.compile(pattern)
    group = min(regex.groups, 1)
    return lambda text: (
        (found[group] or "").casefold() if text and (found := regex.search(text)) else None
    )


def code(pattern: str | None, values: Sequence[str | Sequence[str]]) -> Callable[[str | None], int]:
    """A value's place in a table, from 1; 0 if it is not listed."""
    groups = [[group] if isinstance(group, str) else group for group in values]
    codes: dict[str | None, int] = {
        value.casefold(): at for at, group in enumerate(groups, 1) for value in group
    }
    value_of = part(pattern)
    return lambda text: codes.get(value_of(text), 0)


def flag(pattern: str) -> Callable[[str | None], bool]:
    """Whether a pattern is found in a field."""
    search = re.compile(pattern).search
    return lambda text: text is not None and search(text) is not None


def words() -> Callable[[str | None], int]:
    """The number of words in a field."""
    return lambda text: len(text.split()) if text else 0


def _derived(derive: Callable[[str | None], Any], column: Sequence[str | None]) -> list[Any]:
    """Derive each distinct value once, if the column's start suggests that most are repeats."""
    if 4 * len(set(column[:_SAMPLE])) > 3 * _SAMPLE or len(column) < _SAMPLE:
        return list(map(derive, column))
    known = {value: derive(value) for value in set(column)}
    return list(map(known.__getitem__, column))


def _encoded(cell: str | None) -> bytes:
    cell = (cell or "").replace("\0", " ")
    return b"" if cell.isspace() else (cell if cell.isascii() else normalize("NFKC", cell)).encode()


def _terminated(cells: Sequence[str | None]) -> bytes:
    """Each cell in normal form and UTF-8, followed by a zero byte. A blank cell is empty."""
    filled = list(filter(None, cells))
    if all(map(str.isascii, filled)) and not any(map(str.isspace, filled)):
        joined = "\0".join(filled if len(filled) == len(cells) else [c or "" for c in cells])
        if joined.count("\0") < len(cells):  # the usual case needs no call for each cell
            return joined.encode() + b"\0"
    return b"\0".join([*map(_encoded, cells), b""])


def id_cells(ids: Sequence[Any] | None, size: int) -> bytes:
    """A column of ids as JSON, each followed by a zero byte. "n" stands for null."""
    return _JSON.encode_lines(ids).replace(b"\n", b"\0") if ids else b"n\0" * size


class Inputs:
    """The cells and numbers that a model needs. Register all of them before reading any."""

    def __init__(self) -> None:
        self.cells: list[Input] = []
        self.numbers: list[Input] = []
        self.vector: str | None = None
        self.content: list[str] = []
        self.subject = False

    @cached_property
    def wants(self) -> Wants:
        derived = [number for number in self.numbers if number.derive]
        strings = dict.fromkeys(source.field for source in (*self.cells, *derived))
        numbers = [number.field for number in self.numbers if not number.derive]
        content = tuple(self.content)
        return Wants(tuple(strings), tuple(numbers), self.vector, content, subject=self.subject)

    @cached_property
    def _recipes(self) -> list[list[tuple[int, Any]]]:
        """For the cells and the numbers: which wanted field each is made from, and how."""
        strings, numbers = self.wants.strings, self.wants.numbers
        return [
            [
                (strings.index(s.field), s.derive(*s.arguments))
                if s.derive
                else (raw.index(s.field), None)
                for s in sources
            ]
            for sources, raw in ((self.cells, strings), (self.numbers, numbers))
        ]

    @cached_property
    def _plain(self) -> bool:
        return not any(source.derive for source in (*self.cells, *self.numbers))

    def of_batch(self, batch: Batch) -> tuple[bytes, Floats]:
        """The `data` and `numbers` of `admit`."""
        size, (cells, numbers) = batch.size, self._recipes
        data = [id_cells(batch.ids, size)]
        for at, derive in cells:
            column = batch.strings[at]
            if column is None:
                data.append(bytes(size))
            else:
                data.append(_terminated(_derived(derive, column) if derive else column))
        table = np.zeros((size, len(numbers)))
        for to, (at, derive) in enumerate(numbers):
            if derive is None:
                table[:, to] = batch.numbers[:, at]
            elif column := batch.strings[at]:
                table[:, to] = np.fromiter(_derived(derive, column), np.int64, size)
        return b"".join(data), table.ravel()

    def of_one(
        self, id: object, strings: list[str | None], numbers: list[float]
    ) -> tuple[bytes, Floats]:
        """The same for a single record's wanted fields."""
        if not self._plain:
            cells, sources = self._recipes
            numbers = [derive(strings[at]) if derive else numbers[at] for at, derive in sources]
            strings = [derive(strings[at]) if derive else strings[at] for at, derive in cells]
        return b"%b\0%b" % (_JSON.encode(id), _terminated(strings)), np.array(numbers, np.float64)
