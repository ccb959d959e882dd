"""Take undecided items off the end of a stream again."""

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.state.block import COPY, Core
from l3m_fast.engine.state.stream import Stream, Terms
from l3m_fast.engine.text.terms import drop_last_term


@kernel
def _retract_text(text: Terms, size: int) -> None:
    end = start_of(text.ends, size)
    text.ends.stretch(size)
    text.lengths.stretch(size)
    text.terms.stretch(end)
    text.weights.stretch(end)
    text.counts.stretch(end)


@kernel
def retract(plan: Plan, stream: Stream, size: int) -> None:
    """Keep only the first `size` items. The others must be in no count, index, table or cluster."""
    stream.items.stretch(size)
    stream.blank.stretch(size)
    stream.numbers.stretch(size * plan.numbers)
    stream.values.stretch(size * len(plan.columns))
    stream.ids.data.stretch(start_of(stream.ids.ends, size))
    stream.ids.ends.stretch(size)
    for channel in range(len(stream.texts)):
        if len(stream.texts[channel].ends) > size:
            _retract_text(stream.texts[channel], size)
    if plan.vectors:
        dense = stream.dense
        dense.rows.stretch(size * plan.width)
        dense.squares.stretch(size)
        dense.backgrounds.stretch(size if plan.background else 0)
        dense.screen.count = min(dense.screen.count, size)


@entry
def begin_trial(core: Core, number: int) -> None:
    """Mark the next block as a lookup: its one item gets an answer, and is then taken out again."""
    core.block.trial = True
    sizes = core.block.terms_before
    sizes.stretch(0)
    sizes.resize(len(core.plan.channels))
    for channel in range(len(core.streams[number].texts) if number < len(core.streams) else 0):
        sizes[channel] = len(core.streams[number].texts[channel].vocabulary)


@entry
def end_trial(core: Core) -> None:
    """Take the looked-up item out again, with the terms that only it had."""
    arrival = core.block.arrivals[0]
    stream = core.streams[arrival.stream]
    if arrival.state <= COPY:
        retract(core.plan, stream, arrival.item)
        for channel in range(len(stream.texts)):
            while len(stream.texts[channel].vocabulary) > core.block.terms_before[channel]:
                drop_last_term(stream.texts[channel])
    core.block.trial = False
