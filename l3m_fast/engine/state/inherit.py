"""Carry a stream over to a new model, with the ids, answers and merges that it had."""

from l3m_fast.engine.runtime.hashing import Ragged, extend_from, note
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import release
from l3m_fast.engine.state.admit import register_again
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.cells import identity_of, read_cells, sketch_of
from l3m_fast.engine.state.clock import fit_window
from l3m_fast.engine.state.corrections import erase
from l3m_fast.engine.state.stream import FORGOTTEN, Stream


@kernel
def start_at(core: Core, stream: Stream, serial: int) -> None:
    """Make `serial` the position of an empty stream's first item."""
    stream.base = stream.kept = stream.first = stream.expired = stream.dense.expired = serial
    stream.texts.resize(len(core.plan.channels))
    for channel in range(len(stream.texts)):
        stream.texts[channel].expired = serial


@entry
def begin_inheriting(core: Core, stream: Stream, serial: int) -> None:
    start_at(core, stream, serial)


@kernel
def _copy_strings(strings: Ragged, source: Ragged, start: int) -> None:
    release(strings)
    for index in range(start, len(source.ends)):
        extend_from(strings.data, source, index)
        strings.ends.append(len(strings.data))


@entry
def inherit(core: Core, stream: Stream, old: Stream) -> None:
    """Copy the ids and answers of `old` to `stream`.

    That holds the last items of `old`, admitted again without ids, and in no cluster yet.
    """
    start = stream.base - old.base
    for item in range(len(stream.items)):
        record, was = stream.items[item], old.items[start + item]
        record.name, record.identity, record.sketch = was.name, was.identity, was.sketch
        record.parent, record.replaces, record.version = was.parent, was.replaces, was.version
        record.cluster, record.new = was.cluster, was.new
        record.probability, record.score = was.probability, was.score
        if was.until == FORGOTTEN:
            erase(core, stream, item)
    _copy_strings(stream.ids, old.ids, start)
    _copy_strings(stream.links, old.links, start)
    stream.born = old.born
    register_again(core.plan, stream)


@entry
def finish_inheriting(core: Core, stream: Stream, old: Stream) -> None:
    """Take over the merges and the corrected stories, and apply the new window."""
    for cell in range(0, len(old.pinned.cells), 2):
        note(stream.pinned, old.pinned.cells[cell], 0, 0)
    for cell in range(0, len(old.aliases.cells), 2):
        note(stream.aliases, old.aliases.cells[cell], old.aliases.cells[cell + 1], 0)
    fit_window(core.plan, stream)


@entry
def refingerprint(core: Core, stream: Stream, data: bytes) -> None:
    """Give the items of a format-1 stream, from `kept` on, the hashes that those lack."""
    plan, block, start = core.plan, core.block, stream.kept - stream.base
    read_cells(block, data, plan.cells + 1, len(stream.items) - start)
    for row in range(block.size):
        record = stream.items[start + row]
        record.identity = identity_of(plan, block, row, record.name, record.content)
        record.sketch = sketch_of(plan, block, row) if record.name else 0
    register_again(plan, stream)
