"""Find in a text the words that the engine knows only by their keys."""

import numpy as np

from l3m_fast.engine.codec.parcel import fill
from l3m_fast.engine.runtime.jit import entry
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.text.letters import IGNORED, UNSPACED, char_size, letter_at
from l3m_fast.engine.text.terms import word_keys


@entry
def find_words(core: Core, text: bytes) -> None:
    """Give the parcel's `cuts` each word's key, start and end. `text` must end in a space."""
    fill(core.parcel, text)
    parcel, codes, keys = core.parcel, core.scratch[0].touched, core.parcel.words
    data, start, at, before = parcel.data, 0, 0, 0
    parcel.cuts.stretch(0)
    codes.stretch(0)
    while at < len(data):
        code, end = letter_at(data, at), at + char_size(int(data[at]))
        if code != IGNORED:
            codes.append(np.int32(code))
        if code < IGNORED or code >= UNSPACED:
            keys.stretch(0)
            word_keys(codes, 0, len(codes), 0, keys)
            # With an unspaced letter before it, the keys are of that, of this, and of the pair.
            paired = len(codes) == 2 and codes[0] >= UNSPACED and code >= UNSPACED
            if paired:
                for word in (keys[2], before, end):
                    parcel.cuts.append(word)
            elif len(codes) > 1 and codes[len(codes) - 2] < UNSPACED:
                for word in (keys[int(codes[0] >= UNSPACED)], start, at):
                    parcel.cuts.append(word)
            codes.stretch(0)
            if code >= UNSPACED:
                for word in (code << 2 | 1, at, end):
                    parcel.cuts.append(word)
                codes.append(np.int32(code))
            start, before = end, at
        at = end
