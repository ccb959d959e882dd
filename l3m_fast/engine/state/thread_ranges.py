"""How threads divide a step among them. Each runs one phase, and all finish it before the next."""

from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.state.block import Block

ALL_PHASES = -1
"""Phases are bits, so that one thread can do them all in one call."""


@kernel
def _stream_start(block: Block, index: int) -> int:
    """The first arrival from `index` on that is the first of its stream."""
    arrivals = block.arrivals
    while 0 < index < len(arrivals) and arrivals[index].stream == arrivals[index - 1].stream:
        index += 1
    return index


@kernel
def share(block: Block, thread: int, threads: int, whole_streams: bool) -> range:
    """A thread's arrivals."""
    start = len(block.arrivals) * thread // threads
    stop = len(block.arrivals) * (thread + 1) // threads
    if whole_streams:
        start, stop = _stream_start(block, start), _stream_start(block, stop)
    return range(start, stop)
