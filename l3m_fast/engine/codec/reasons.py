"""Write down why each arrival of a decided block went where it did.

A reason starts with four bytes: is the item a copy, is a link explained, and how many options and
terms are kept. The link's position and signals follow, then the options, then the terms.
`store.reasons` reads it, and state files depend on it.
"""

import math

import numpy as np

from l3m_fast.engine.codec.parcel import put, put_float
from l3m_fast.engine.plan import GRAMS, LONG, TABLE, WORDS, Plan
from l3m_fast.engine.runtime.hashing import extend, start_of
from l3m_fast.engine.runtime.jit import Ints, entry, kernel
from l3m_fast.engine.scan.score import focus_on, is_placed, refocus, score, weight_at
from l3m_fast.engine.state.block import COPY, Arrival, Block, Core, Parcel, Scratch
from l3m_fast.engine.state.stream import UNIT, Stream

OPTIONS = 4
TERMS = 10


@kernel
def _put_floats(parcel: Parcel, work: Scratch, first: float, second: float) -> None:
    work.facts.stretch(2)
    work.facts[0], work.facts[1] = np.float32(first), np.float32(second)
    extend(parcel.data, work.facts.address(0), 8)


@kernel
def _put_signals(core: Core, stream: Stream, i: int, j: int) -> None:
    """A curve's value is the gap or number that it read; a table has none."""
    plan, work = core.plan, core.scratch[0]
    work.pairs.items.stretch(0)
    work.pairs.items.append(j)
    score(plan, stream, work, i)
    put(core.parcel, stream.base + j)
    for index in range(plan.linked):
        signal, value, place = plan.signals[index], work.pairs.values[index], 0.0
        if signal.size:
            place = work.pairs.places[index] if is_placed(signal) else 0.0
            share = value * weight_at(plan, signal, place)
            if is_placed(signal):
                mine = stream.numbers[i * plan.numbers + signal.left] if signal.left >= 0 else 0.0
                other = (
                    stream.numbers[j * plan.numbers + signal.right] if signal.right >= 0 else 0.0
                )
                value = math.nan if signal.kind == TABLE else abs(mine - other)
            _put_floats(core.parcel, work, value, share)
    work.pairs.items.stretch(0)


@kernel
def _spelled_channel(plan: Plan) -> int:
    """The channel whose shared terms are kept: the first of words, else of letters, else -1."""
    for unit in (WORDS, LONG, GRAMS):
        for channel in range(len(plan.channels)):
            if plan.channels[channel].unit == unit:
                return channel
    return -1


@kernel
def _put_terms(core: Core, stream: Stream, channel: int, i: int, j: int) -> int:
    """The shared terms that add most to the cosine: each one's key, then that part as a float32."""
    text, work, parcel = stream.texts[channel], core.scratch[0], core.parcel
    focus, best = work.focus[channel], work.order
    focus_on(focus, stream, text, i)
    best.stretch(0)
    for at in range(start_of(text.ends, j), text.ends[j]):
        term = int(text.terms[at])
        product = int(focus.weights[int(focus.where[term])]) * int(text.weights[at])
        if product:
            place = len(best)
            best.append(0)
            while place and best[place - 1] >> 32 < product:
                best[place] = best[place - 1]
                place -= 1
            best[place] = product << 32 | term
            best.stretch(min(len(best), TERMS))
    for at in range(len(best)):
        put(parcel, text.vocabulary[best[at] & 0xFFFFFFFF].key)
        work.facts[0] = np.float32((best[at] >> 32) / UNIT**2)
        extend(parcel.data, work.facts.address(0), 4)
    return len(best)


@kernel
def _put_options(block: Block, parcel: Parcel, stream: Stream, start: int, stop: int) -> int:
    """The best few clusters, each once: its id, its best link's position, and its score."""
    options, count = block.options, 0
    while count < OPTIONS:
        top = -1
        for at in range(start, stop):
            if options[at].cluster >= 0 and (top < 0 or options[at].score > options[top].score):
                top = at
        if top < 0:
            break
        cluster = options[top].cluster
        put(parcel, cluster)
        put(parcel, stream.base + options[top].item)
        put_float(parcel, options[top].score)
        for at in range(start, stop):
            options[at].cluster = -1 if options[at].cluster == cluster else options[at].cluster
        count += 1
    return count


@kernel
def _put_reason(core: Core, arrival: Arrival, channel: int, start: int, stop: int) -> None:
    """An item that starts a cluster is explained by its link into the nearest one."""
    stream, data, options = core.streams[arrival.stream], core.parcel.data, core.block.options
    link, top, head = arrival.link, -math.inf, len(data)
    for at in range(start, stop if link < 0 else start):
        if options[at].score > top:
            link, top = options[at].item, options[at].score
    data.resize(head + 4)
    data[head] = np.uint8(arrival.state == COPY)
    if link >= 0:
        data[head + 1] = np.uint8(1)
        _put_signals(core, stream, arrival.item, link)
    options_kept = _put_options(core.block, core.parcel, stream, start, stop)
    data[head + 2] = np.uint8(options_kept)
    if link >= 0 and channel >= 0:
        terms_kept = _put_terms(core, stream, channel, arrival.item, link)
        data[head + 3] = np.uint8(terms_kept)


@entry
def pack_reasons(core: Core, order: Ints) -> None:
    """Pack the reasons of the arrivals in `order`, which must all have entered the history.

    `cuts` gets where each ends. This uses up `Block.options`.
    """
    block, parcel, starts = core.block, core.parcel, core.scratch[0].ends
    refocus(core.plan, core.scratch[0])
    core.scratch[0].facts.stretch(2)
    starts.stretch(0)
    starts.resize(len(block.arrivals) + 1)
    for at in range(len(block.options)):
        starts[block.options[at].arrival + 1] += 1
    for index in range(len(block.arrivals)):
        starts[index + 1] += starts[index]
    parcel.data.stretch(0)
    parcel.cuts.stretch(0)
    channel = _spelled_channel(core.plan)
    for at in range(len(order)):
        index = order[at]
        _put_reason(core, block.arrivals[index], channel, starts[index], starts[index + 1])
        parcel.cuts.append(len(parcel.data))
