"""Tell a table's header from the title rows that people put above it."""

from functools import reduce
from typing import NamedTuple

from l3m_fast.records import Fields
from l3m_fast.records.layouts import fold, roles_of

MAX_COLUMNS = 16_384
WITHIN = 20
"""The header is among this many rows that are not empty."""


class Candidate(NamedTuple):
    """A row that may be the header."""

    known: int
    """How many of its cells name a role."""
    filled: int
    at: int
    cells: list[str]
    delimiter: str = ""


def candidate(cells: list[str], at: int, fields: Fields, delimiter: str = "") -> Candidate:
    given = {fold(name) for name in (*fields.mapping.values(), fields.key) if name}
    short = (cell for cell in cells[:MAX_COLUMNS] if len(cell) < 100)
    known = {fold(cell) for cell in short if fold(cell) in given or _names_a_role(cell)}
    return Candidate(len(known), sum(map(bool, cells)), at, cells, delimiter)


def _names_a_role(cell: str) -> bool:
    # Punctuation is ignored in names, so a whole line such as "Ticket;ID" would pass for one.
    return set(cell).isdisjoint(",;\t|") and bool(roles_of(cell.rpartition(".")[2]))


def best(rows: list[Candidate]) -> Candidate:
    """The header among a table's first rows."""
    return reduce(lambda above, row: row if _is_title(above, row) else above, rows)


def _is_title(above: Candidate, row: Candidate) -> bool:
    """Whether `above` is only a title, and `row` the header. Data never fills more cells."""
    if row.filled > above.filled:
        return row.known > above.known or (above.filled == 1 and not above.known)
    return not above.known and row.known >= (1 if row.filled == above.filled else 2)


def unique(header: list[str]) -> list[str]:
    """Column names, with one made up where it is blank or taken."""
    names: dict[str, None] = {}
    for number, cell in enumerate(header, 1):
        name = cell or f"column_{number}"
        while name in names:
            name = f"{name}_{number}"
        names[name] = None
    return list(names)
