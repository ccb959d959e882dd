"""Find where each word stands in a text. The engine keeps hashes, so this is how to spell one."""

import numpy as np

from l3m_fast.engine.plan import WORDS
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.cells import copy_input
from l3m_fast.engine.text.letters import IGNORED, UNSPACED, char_size, letter_at
from l3m_fast.engine.text.terms import word_keys


@kernel
def _note(found: Vec[int], key: int, start: int, end: int) -> None:
    for number in (key, start, end):
        found.append(number)


@entry
def find_words(core: Core, text: bytes) -> None:
    """Put each word's key, first byte and end in `core.scratch[0].ends`.

    `text` must end in a space.
    """
    data, work = core.block.data, core.scratch[0]
    found, codes, keys = work.ends, work.touched, work.order
    copy_input(core.block, text)
    found.stretch(0)
    codes.stretch(0)
    start = at = previous = 0
    while at < len(text):
        code, end = letter_at(data, at), at + char_size(int(data[at]))
        if code != IGNORED:
            codes.append(np.int32(code))
        if code < IGNORED or code >= UNSPACED:
            keys.stretch(0)
            word_keys(codes, 0, len(codes), WORDS, keys, 0)
            if len(codes) == 2 and codes[0] >= UNSPACED and code >= UNSPACED:
                _note(found, keys[2], previous, end)  # two unspaced letters give a third key
            elif len(codes) > 1 and codes[len(codes) - 2] < UNSPACED:
                _note(found, keys[int(codes[0] >= UNSPACED)], start, at)
            codes.stretch(0)
            if code >= UNSPACED:
                _note(found, code << 2 | 1, at, end)
                codes.append(np.int32(code))
            start, previous = end, at
        at = end
