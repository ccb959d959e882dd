"""What a model asks of records, and the columns that it gets."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Id = str | int


@dataclass(frozen=True)
class Wants:
    """What a model reads, by role or field name. A record needs at least one of `content`."""

    strings: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()
    vector: str | None = None
    content: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()
    """String roles that are only to be stored. A bad or empty value is None, and no error."""
    subject: bool = False
    """Whether an encoder is to read only the subject of each text."""


@dataclass
class Batch:
    """A chunk's wanted fields as columns. The rows in `errors` hold harmless placeholders."""

    size: int
    ids: list[Id | None] | None
    keys: list[Id] | None
    strings: list[list[str | None] | None]
    numbers: NDArray[np.float64]
    vectors: NDArray[np.float32] | None
    errors: dict[int, str]
    vectorless: Collection[int] = ()
    """The rows that have no vector. They hold zeros in `vectors`."""
    parents: list[Id | None] | None = None
    """The id of the item that each row answers, or the name of its thread."""
    kept: list[list[str | None] | None] = field(default_factory=list)

    def take(self, rows: NDArray[np.int64]) -> "Batch":
        """Some good rows, in that order, with the columns that a model reads."""
        listed = rows.tolist()

        def part(column: list[Any] | None) -> list[Any] | None:
            return column and [column[row] for row in listed]

        return Batch(
            len(rows),
            part(self.ids),
            part(self.keys),
            list(map(part, self.strings)),
            self.numbers[rows],
            None if self.vectors is None else self.vectors[rows],
            {},
            parents=part(self.parents),
        )
