"""Answers that are stored but may not have been delivered: a live source cannot be read again."""

import json
from collections.abc import Iterator
from typing import Any

from l3m_fast.io.sinks.answer_columns import answer_columns
from l3m_fast.records import Chunk
from l3m_fast.results import Assignments
from l3m_fast.store import pages

SOURCE = "outbox"


class Outbox:
    """Each chunk's answers are a mark of its transaction, until they are delivered."""

    def __init__(self, stored: dict[str, Any], carry: bool) -> None:
        self._left, self._carry = stored, carry
        self._names = sorted(stored, key=int)

    def left_over(self) -> Iterator[tuple[Assignments, Chunk, int | None]]:
        """What an earlier run did not deliver, each with its place in an appended file."""
        for name in self._names:
            parcel = self._left.pop(name)
            answers = pages.assignments(list(map(list, zip(*parcel["answers"], strict=True))))
            chunk = Chunk(json.loads(parcel["records"]) or [{}] * len(answers))
            if answers.errors:
                chunk.sources, chunk.lines = parcel["sources"], parcel["lines"]
            yield answers, chunk, parcel["place"]

    def put(self, answers: Assignments, chunk: Chunk, place: int | None) -> dict[str, Any]:
        if not len(chunk):
            return {}
        self._names.append(str(int(self._names[-1]) + 1 if self._names else 0))
        parcel: dict[str, Any] = {
            "answers": [*answer_columns(answers), answers.position.tolist(), answers.error],
            # The standard library's JSON, because a record may hold half a surrogate pair.
            "records": json.dumps(chunk.rows if self._carry else None),
            "place": place,
        }
        if answers.errors:
            parcel |= {"sources": chunk.sources, "lines": chunk.lines}
        return {SOURCE: {self._names[-1]: parcel}}

    def clear(self) -> dict[str, Any]:
        """The marks that empty it, if it holds anything."""
        names, self._names = self._names, []
        return {SOURCE: dict.fromkeys(names)} if names else {}
