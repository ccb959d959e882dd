"""Find the passages that a text shares with an unrelated one, and blank them.

A text is cut into pieces at sentence ends, and also after about one word in six. Those words are
chosen by their hashes, so a passage is cut in the same places wherever it stands. A run is a series
of pieces that an earlier live item also has, and the oldest such item is the run's holder.

If the rest of the text is largely found in the holder too, the two are related and the run is a
quotation, as in a wire story. Otherwise it is boilerplate, such as a footer or a cookie notice.
"""

import numpy as np

from l3m_fast.engine.plan import Channel
from l3m_fast.engine.runtime.hashing import ODD, start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.state.block import Scratch
from l3m_fast.engine.state.stream import Terms
from l3m_fast.engine.text.letters import CAPITAL, IGNORED, SPACE, STOP
from l3m_fast.engine.text.terms import find_term, number_mark, word_keys
from l3m_fast.engine.text.weights import first_from, log_of

_RELATED = 0.4
"""The share of the rest of a text that a holder needs, for a run to count as a quotation."""

_PIECE = 10
"""A piece of up to this many letters is too short to look up."""

_SENTENCE, _PASSAGE, _HEADLINE = 16, 64, 100
"""The fewest letters in a run of boilerplate: if it is of whole sentences, if it is not, and if it
opens the text, where a shorter one may be a shared headline."""

_ASIDE = 5
"""Under tokeniser 2, a text of one sentence with no more words of its own quotes the rest, as a
shared headline with a name or a comment does."""

_EDGE = 24
"""The most words by which a run is stretched into the pieces beside it."""

_NEW, _ANY = -1, -2
"""In place of a holder: no live item has the piece, or it is too short to tell."""


@kernel
def _share_in(text: Terms, keys: Vec[int], item: int, live: int, marks: Vec[np.int32]) -> float:
    """The IDF-weighted share of `keys` that an item's row has. `marks` is left all zero."""
    if len(marks) < len(text.vocabulary):
        marks.resize(len(text.vocabulary))
    for at in range(start_of(text.ends, item), text.ends[item]):
        marks[int(text.terms[at])] = np.int32(1)
    found = total = 0.0
    for index in range(len(keys)):
        term = find_term(text, keys[index])
        count = int(text.vocabulary[term].count) if term >= 0 else 0
        rarity = log_of(live + 2) - log_of(count + 1)
        total += rarity
        found += rarity if term >= 0 and marks[term] else 0
    for at in range(start_of(text.ends, item), text.ends[item]):
        marks[int(text.terms[at])] = np.int32(0)
    return found / total if total else 1.0


@kernel
def _stretched(
    words: Terms,
    channel: Channel,
    codes: Vec[np.int32],
    edge: int,
    limit: int,
    holder: int,
    work: Scratch,
) -> int:
    """Move a run's edge towards `limit`, over words of its sentence that its holder also has."""
    step, keys = 1 if limit > edge else -1, work.order
    for _ in range(_EDGE):
        if edge == limit or codes[edge - 1] == STOP:
            break
        other = edge + step
        while other != limit and codes[other - 1] > IGNORED:
            other += step
        keys.stretch(0)
        word_keys(
            codes, min(edge, other), max(edge, other), channel.unit, keys, number_mark(channel)
        )
        if _share_in(words, keys, holder, len(words.ends), work.dots) < 1:
            break
        edge = other
    return edge


@kernel
def _piece(codes: Vec[np.int32], start: int, stop: int) -> tuple[int, int]:
    """The end of the piece that begins at `start`, and its key."""
    key = word = 0
    for at in range(start, stop):
        code = int(codes[at]) & ~CAPITAL
        inside = -int(code > IGNORED)
        # Cut after a word whose hash lies in the top sixth of the range.
        if (code == STOP) | (word & ~inside & 0x7FFFFFFFFFFFFFFF > 0x6AAAAAAAAAAAAAAA):
            return at + 1, key
        word = (word ^ code) * ODD & inside
        key = (key ^ code & inside) * (ODD & inside | 1)  # unchanged between words
    return stop, key


@kernel
def _find_runs(
    seen: Terms, codes: Vec[np.int32], start: int, stop: int, low: int, work: Scratch
) -> None:
    """Put the pieces' keys in `work.sums`, and in `work.ends` each run's start and holder."""
    keys, runs, at = work.sums, work.ends, start
    while at < stop:
        end, key = _piece(codes, at, stop)
        holder = _ANY
        if end - at > _PIECE:
            keys.append(key)
            term = find_term(seen, key)
            live = term >= 0 and seen.vocabulary[term].count > 0
            holder = int(seen.postings[term][first_from(seen, term, low)].item) if live else _NEW
        last = runs[len(runs) - 1] if len(runs) else _NEW
        if last == _ANY and len(runs) > 2 and runs[len(runs) - 3] == holder:
            runs.stretch(len(runs) - 2)  # the run before the short pieces goes on
        elif last == _ANY:
            runs[len(runs) - 1] = holder
        elif not len(runs) or (holder != last and (holder != _ANY or codes[at - 1] == STOP)):
            runs.append(at)
            runs.append(holder)
        at = end
    runs.append(stop)


@kernel
def _is_sentence(codes: Vec[np.int32], start: int, stop: int) -> bool:
    """Whether no sentence ends between two of a text's letters."""
    begun = ended = False
    for at in range(start, stop):
        if ended and codes[at] > IGNORED:
            return False
        code = int(codes[at])
        begun, ended = begun or code > IGNORED, ended or (begun and code == STOP)
    return True


@kernel
def drop_boilerplate(
    words: Terms,
    channel: Channel,
    seen: Terms,
    codes: Vec[np.int32],
    start: int,
    stop: int,
    low: int,
    work: Scratch,
) -> None:
    """Blank the boilerplate in `codes[start:stop]`, and put its pieces' keys in `work.sums`.

    `words` is the channel that the text is for, and `low` the index of the oldest live item.
    """
    live, runs, rest = len(words.ends) - low, work.ends, work.order
    work.sums.stretch(0)
    runs.stretch(0)
    _find_runs(
        seen, codes, start, stop if stop - start > _PASSAGE + _SENTENCE else start, low, work
    )
    shared = False
    for run in range(0, len(runs) - 1, 2):
        begin, end = runs[run], runs[run + 2]
        whole = begin > start and codes[begin - 1] == STOP and codes[end - 1] == STOP
        if end - begin < (_HEADLINE if begin == start else _SENTENCE if whole else _PASSAGE):
            runs[run + 1] = _NEW
        shared |= runs[run + 1] >= 0
    for run in range(0, len(runs) - 1 if shared else 0, 2):
        holder = runs[run + 1]
        if holder >= 0 and run and runs[run - 1] < 0:
            runs[run] = _stretched(words, channel, codes, runs[run], runs[run - 2], holder, work)
        if holder >= 0 and run + 3 < len(runs) and runs[run + 3] < 0:
            runs[run + 2] = _stretched(
                words, channel, codes, runs[run + 2], runs[run + 4], holder, work
            )
    rest.stretch(0)
    for run in range(0, len(runs) - 1 if shared else 0, 2):
        if runs[run + 1] < 0:
            word_keys(codes, runs[run], runs[run + 2], channel.unit, rest, number_mark(channel))
    if (
        shared
        and channel.tokeniser > 1
        and len(rest) <= _ASIDE
        and _is_sentence(codes, start, stop)
    ):
        return
    judged, quoted = _NEW, True
    for run in range(0, len(runs) - 1, 2):
        if runs[run + 1] >= 0 and runs[run + 1] != judged:
            judged = runs[run + 1]
            quoted = _share_in(words, rest, judged, live, work.dots) >= _RELATED
        if runs[run + 1] >= 0 and not quoted:
            for at in range(runs[run], runs[run + 2]):
                codes[at] = np.int32(SPACE)
