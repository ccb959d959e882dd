"""Give each arrival a row in every channel. A channel is one way to cut one text into terms."""

import numpy as np

from l3m_fast.engine.plan import GRAMS, PARTS, SENTENCES, STEMS, TEMPLATE, Channel
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import COPY, Core, Scratch
from l3m_fast.engine.state.cells import bounds_of
from l3m_fast.engine.text.boilerplate import drop_boilerplate
from l3m_fast.engine.text.letters import STOP, append_letters
from l3m_fast.engine.text.log_terms import add_template_row
from l3m_fast.engine.text.prose import read_prose
from l3m_fast.engine.text.terms import gram_keys, number_mark, split_names, word_keys
from l3m_fast.engine.text.weights import add_row, count_from, count_row

_BYTES_PER_TERM = 16
"""Under a limit on terms, tokeniser 2 reads no more of a text than this many bytes for each."""


@kernel
def _append_keys(
    codes: Vec[np.int32], start: int, stop: int, channel: Channel, work: Scratch
) -> None:
    """Append the keys of some words to `work.order`."""
    if channel.unit == PARTS:
        split_names(codes, start, stop, work.touched)
        word_keys(work.touched, 0, len(work.touched), STEMS, work.order, number_mark(channel))
    else:
        word_keys(codes, start, stop, channel.unit, work.order, number_mark(channel))


@kernel
def _add_word_row(core: Core, work: Scratch, number: int, index: int) -> None:
    block, channel = core.block, core.plan.channels[number]
    stream, item = core.streams[block.arrivals[index].stream], block.arrivals[index].item
    text, letters = stream.texts[number], block.letters[channel.text]
    start, stop = start_of(letters.ends, index), letters.ends[index]
    first = stream.items[item].first
    low = first - stream.base
    if channel.sentences >= 0:
        seen = stream.texts[channel.sentences]
        count_from(seen, stream.base, first)
        drop_boilerplate(text, channel, seen, letters.codes, start, stop, low, work)
        add_row(seen, work.sums, 0, item - low, core.plan.channels[channel.sentences], work.floats)
        if not block.trial:
            count_row(seen, item, True)
    keys, head = work.order, 0
    keys.stretch(0)
    if channel.unit == GRAMS:
        gram_keys(letters.codes, start, stop, channel.limit, keys)
    else:
        _append_keys(letters.codes, start, letters.heads[index], channel, work)
        head = len(keys)
        _append_keys(letters.codes, letters.heads[index], stop, channel, work)
    keys.stretch(len(keys) if len(keys) < channel.limit else channel.limit)
    add_row(text, keys, head, item - low, channel, work.floats)


@kernel
def _encode(core: Core, work: Scratch, number: int, index: int) -> None:
    """Append the row of arrival `index` to channel `number`."""
    arrival, channel = core.block.arrivals[index], core.plan.channels[number]
    stream, item = core.streams[arrival.stream], arrival.item
    text = stream.texts[number]
    count_from(text, stream.base, stream.items[item].first)
    if channel.unit == TEMPLATE:
        add_template_row(core, work, text, arrival, stream.items[item].content)
    else:
        _add_word_row(core, work, number, index)
    if channel.linked and text.ends[item] > start_of(text.ends, item):
        stream.blank[item] = np.uint8(0)
    if not core.block.trial:
        count_row(text, item, channel.indexed)


@kernel
def _read_text(core: Core, source: int, row: int, tokeniser: int, room: int) -> None:
    """Append the letters of one input row's text, with a STOP after each of its cells."""
    block, cells, lines = core.block, core.plan.texts[source], core.scratch[0].ends
    data, codes = block.data, block.letters[source].codes
    lines.stretch(0)
    for index in range(len(cells)):
        start, stop = bounds_of(block, cells[index], row)
        if tokeniser == 1 and stop > start:
            append_letters(data, start, stop, STOP, codes)
        elif stop > start:
            stop = min(stop, start + room)
            while data[stop] >> 6 == 2:  # within a character
                stop -= 1
            read_prose(data, start, stop, lines, codes)
        if index == 0:
            block.letters[source].heads.append(len(codes))


@kernel
def _read_texts(core: Core) -> None:
    """Decode and fold the arrivals' texts into `Block.letters`."""
    plan, block = core.plan, core.block
    block.letters.resize(len(plan.texts))
    for source in range(len(plan.texts)):
        letters, tokeniser, limit = block.letters[source], 1, 0
        for number in range(len(plan.channels)):
            channel = plan.channels[number]
            if channel.text == source and channel.unit not in (SENTENCES, TEMPLATE):
                tokeniser, limit = channel.tokeniser, max(limit, channel.limit)
        letters.ends.stretch(0)
        letters.heads.stretch(0)
        letters.codes.stretch(0)
        for index in range(len(block.arrivals) if limit else 0):
            _read_text(core, source, block.arrivals[index].row, tokeniser, limit * _BYTES_PER_TERM)
            letters.ends.append(len(letters.codes))


@entry
def encode_texts(core: Core, thread: int, start: int, stop: int, early: bool, late: bool) -> None:
    """Encode the arrivals from `start` up to `stop`, in order.

    `early` asks for the channels that the link scorer reads, and `late` for the others. One thread
    may do the late channels of arrivals for which another has finished the early ones.
    """
    plan, block = core.plan, core.block
    if early and start == 0:
        _read_texts(core)
    for number in range(len(plan.channels)):
        channel = plan.channels[number]
        if (early if channel.linked else late) and channel.unit != SENTENCES:
            for index in range(start, stop):
                if block.arrivals[index].state <= COPY:
                    _encode(core, core.scratch[thread], number, index)
