"""Keep the workers busy while this process reads and writes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from l3m_fast.records import Chunk
from l3m_fast.results import Assignments

DEPTH = 8
"""Chunks on their way at once. More than one also spreads input that is sorted by key."""


def answer_ahead(
    chunks: Iterable[Chunk], send: Callable[[Chunk], Callable[[], Assignments]]
) -> Iterator[tuple[Chunk, Assignments]]:
    """Each chunk with its answers, in order.

    If the input or its encoder fails, the chunks that were sent are answered first: the workers
    have clustered them, so a caller who sent them again would count them twice.
    """
    flying: deque[tuple[Chunk, Callable[[], Assignments]]] = deque()

    def land(left: int) -> Iterator[tuple[Chunk, Assignments]]:
        while len(flying) > left:
            chunk, answers = flying.popleft()
            yield chunk, answers()

    unsent = ((chunk, send(chunk)) for chunk in chunks)
    while True:
        try:
            flying.append(next(unsent))
        except StopIteration:
            break
        except (Exception, KeyboardInterrupt):
            with suppress(ValueError):  # if the workers failed, the clusterer refuses to go on
                yield from land(0)
            raise
        yield from land(DEPTH)
    yield from land(0)
