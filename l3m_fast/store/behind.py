"""Keep the disk busy with one chunk while the next is read and clustered."""

from collections.abc import Callable, Iterable, Iterator

from l3m_fast.history.guard import INTERRUPTED, Guard
from l3m_fast.records import Chunk
from l3m_fast.records.chunk import CHUNK_ROWS
from l3m_fast.results import Assignments
from l3m_fast.store.cursors import piece
from l3m_fast.store.replay import Answered
from l3m_fast.store.writer import Store


def commit_behind(
    store: Store, guard: Guard, chunks: Iterable[Chunk], add: Callable[[Chunk], Assignments]
) -> Answered:
    """Each chunk with its answers, once it is committed. Those still come if a later one fails."""
    waiting: list[tuple[Chunk, Assignments]] = []
    failure: BaseException | None = None
    try:
        for chunk in chunks:
            with guard.lock:
                answers = add(chunk)
                guard.run(store.commit_behind)
            committed, waiting = waiting, [(chunk, answers)]
            yield from committed
    except (Exception, KeyboardInterrupt) as error:
        failure = error
    with guard.lock:
        refusal, guard.refusal = guard.refusal, INTERRUPTED
        store.settle()
        guard.refusal = refusal
    yield from waiting
    if failure is not None:
        raise failure


def pieces(store: Store, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Cut chunks short while new keys pour in, since keys leave memory only between chunks."""
    for chunk in chunks:
        start = 0
        while len(chunk) - start > CHUNK_ROWS and store.residents.crowded:
            yield piece(chunk, start, start := start + CHUNK_ROWS)
        yield piece(chunk, start, len(chunk))
