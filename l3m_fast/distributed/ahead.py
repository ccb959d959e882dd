"""Keep the workers busy while this process reads and writes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from l3m_fast.records import Chunk
from l3m_fast.results import Assignments

DEPTH = 8
"""Chunks on their way at once. More than one also spreads input that is sorted by key."""


def answer_ahead(
    chunks: Iterable[Chunk], send: Callable[[Chunk], Callable[[], Assignments]]
) -> Iterator[tuple[Chunk, Assignments]]:
    """Each chunk with its answers, in order. If reading fails, those sent are answered first."""
    flying: deque[tuple[Chunk, Callable[[], Assignments]]] = deque()

    def land(left: int) -> Iterator[tuple[Chunk, Assignments]]:
        while len(flying) > left:
            chunk, answers = flying.popleft()
            yield chunk, answers()

    unread = iter(chunks)
    while True:
        try:
            chunk = next(unread, None)
        except Exception:
            yield from land(0)
            raise
        if chunk is None:
            break
        flying.append((chunk, send(chunk)))
        yield from land(DEPTH)
    yield from land(0)
