"""The template of a story of log lines, such as "connection to <*> timed out"."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple
from unicodedata import normalize

from l3m_fast.engine.pipeline import new_core
from l3m_fast.engine.text.log_terms import find_tokens
from l3m_fast.engine.text.log_tokens import VALUE
from l3m_fast.model import Model, kinds

_MARGIN = bytes(16)
_CLOSERS = {b"[": b"]", b"(": b")", b"{": b"}", b"<": b">", b'"': b'"'}
_LONGEST = 2000
"""Characters of a text that its template is taken from."""


class _Token(NamedTuple):
    start: int
    end: int
    word: bytes | None
    """None for a value, unless it is a plain word that only its place made one."""


class _Line(NamedTuple):
    data: bytes
    tokens: list[_Token]
    levelled: bool
    """Whether its first token is the level in its header."""
    sequel: bool
    """Whether it continues another line, as in a stack trace."""


class _Cutter:
    def __init__(self) -> None:
        self._core = new_core(self)
        self._core.scratch.resize(1)

    def cut(self, text: str) -> _Line:
        data = _MARGIN + normalize("NFKC", text[:_LONGEST]).encode(errors="replace") + _MARGIN
        levelled, sequel = find_tokens(self._core, data)
        tokens = [
            _Token(start, end, word if key != VALUE or word.isalpha() else None)
            for key, start, end in self._core.scratch[0].ends.view().reshape(-1, 3).tolist()
            for word in [data[start:end].lower()]
        ]
        return _Line(data, tokens, levelled, sequel)


def template(model: Model, texts: Sequence[str]) -> str | None:
    """What some members of a story have in common, with "<*>" for each part that varies.

    The time and other parts of a header are left out, but not the level. The result is None if the
    model does not group by templates, or if the texts are all blank.
    """
    if not any(isinstance(s, kinds.Bag) and s.terms == "template" for s in model.signals):
        return None
    lines = [line for line in map(_Cutter().cut, texts) if line.tokens]
    lines = [line for line in lines if not line.sequel] or lines[:1]
    if not lines:
        return None
    words = [token.word for token in lines[0].tokens]
    fixed = {at for at, word in enumerate(words) if word is not None}
    for other in lines[1:]:
        matcher = SequenceMatcher(None, words, [token.word for token in other.tokens], False)
        fixed &= {at for a, _, size in matcher.get_matching_blocks() for at in range(a, a + size)}
    return _written(lines[0], fixed)


def _written(line: _Line, fixed: set[int]) -> str:
    """A line from its first token on, with the tokens that are not `fixed` replaced."""
    data, tokens = line.data, line.tokens
    gaps = [data[token.end : after.start] for token, after in pairwise(tokens)]
    gaps.append(data[tokens[-1].end : -len(_MARGIN)].split(b"\n")[0])
    opening = data[tokens[0].start - 1 : tokens[0].start]
    parts = [opening] if opening in _CLOSERS and not line.levelled else []
    if line.levelled and len(tokens) > 1:
        gaps[0] = b" " + (gaps[0][-1:] if gaps[0][-1:] in _CLOSERS else b"")
    for at, (token, gap) in enumerate(zip(tokens, gaps, strict=True)):
        word = data[token.start : token.end]
        parts.append(word + gap if at in fixed else _masked(word, gap))
    return " ".join(b"".join(parts).decode(errors="replace").split())


def _masked(value: bytes, gap: bytes) -> bytes:
    """A "<*>" and the gap after it, with brackets and quotes that still pair up."""
    marks, pairs = re.sub(rb'[^][(){}<>"]', b"", value), 1
    while pairs:
        marks, pairs = re.subn(rb'\[]|\(\)|{}|<>|""', b"", marks)
    while (closer := _CLOSERS.get(marks[-1:])) and closer in gap:
        marks, gap = marks[:-1], gap.partition(closer)[2]
    marks = marks.translate(None, b"<>")
    return b"<*>" + marks + (b"<*>" if marks.endswith((b"[", b"(", b"{")) else b"") + gap
