"""Read the stored reasons of one model, and give names to their signals and terms."""

from typing import NamedTuple
from unicodedata import normalize

import msgspec
import numpy as np

from l3m_fast.engine.codec.reasons import (
    MergeReason,
    Outright,
    Reason,
    reason_links,
    split_reasons,
    unpack_reason,
    without_terms,
)
from l3m_fast.engine.pipeline import new_core
from l3m_fast.engine.text.spelling import find_words
from l3m_fast.engine.text.terms import NUMBER
from l3m_fast.history.planning import merge_input_names
from l3m_fast.history.wiring import Wiring
from l3m_fast.model import Model, kinds

__all__ = [
    "Outright",
    "Reason",
    "ReasonCodec",
    "Share",
    "reason_links",
    "split_reasons",
    "without_terms",
]


class Share(NamedTuple):
    """One signal's part in a link's score."""

    signal: str
    value: float | None
    """What it measured: a cosine, a gap, or 1 for yes. None if it was missing, or is no number."""
    share: float
    """What it added to the link's score."""


class ReasonCodec:
    """Reads what `History.reasons` packed under `model`. Only one thread may use it at a time."""

    def __init__(self, model: Model) -> None:
        self.model, self._core = model, new_core(self)
        self._core.scratch.resize(1)
        places = Wiring(self._core.plan, model.signals, False).places
        wired = sorted(zip(places, model.signals, strict=True), key=lambda pair: pair[0])
        self._names = [describe(signal) for _, signal in wired if signal.link]
        self.by_mass = model.rule == "sample" or (model.rule == "mass" and model.gamma > 0)
        """The options' scores are shares of the mass."""

    def unpack(self, reason: bytes) -> Reason:
        return unpack_reason(reason, len(self._names))

    def shares(self, reason: Reason) -> list[Share]:
        """The parts of the link's score, which add up to it. Empty if there is no link."""
        if reason.link is None:
            return []
        shares = [
            Share(name, None if np.isnan(value) else value, share)
            for name, (value, share) in zip(self._names, reason.figures, strict=True)
        ]
        return [*shares, Share("constant", None, self.model.bias)]

    def merge_inputs(self, merge: MergeReason) -> dict[str, float]:
        """What the merge scorer saw. A signal's input is named as "text.cosine"."""
        signals = {str(at): f"{describe(s)}." for at, s in enumerate(self.model.signals, 1)}
        parts = (name.rpartition(".") for name in merge_input_names(self.model.signals))
        names = (signals.get(number, "") + name for number, _, name in parts)
        return dict(zip(names, merge.inputs, strict=True))

    def new_cluster_score(self, reason: Reason) -> float:
        """What starting a cluster scored, on the scale of the reason's options."""
        if self.by_mass:
            return 1 - sum(score for _, _, score in reason.options)
        return self.model.granularity

    def terms(self, reason: Reason, text: str) -> list[tuple[str, float]]:
        """The shared terms, spelled as in `text`, which is the item's own."""
        units = {signal.terms for signal in self.model.signals if isinstance(signal, kinds.Bag)}
        spell = self._words(text).get if units & {"words", "long"} else _letters
        return [(word, part) for key, part in reason.terms if (word := spell(key))]

    def _words(self, text: str) -> dict[int, str]:
        data = f"{normalize('NFKC', text)} ".encode()
        find_words(self._core, data)
        found = self._core.scratch[0].ends.view().reshape(-1, 3).tolist()
        words = {key: data[start:stop].decode().lower() for key, start, stop in found}
        # Tokeniser 2 marks the key of a word that has a digit.
        return {key | NUMBER: word for key, word in words.items()} | words


def _letters(key: int) -> str:
    """The four letters that a key holds, 16 bits each. Code 1 stands for a word's edge."""
    codes = [key >> shift & 0xFFFF for shift in (48, 32, 16, 0)]
    letters = "".join(" " if code == 1 else chr(code) for code in codes)
    return letters.encode(errors="replace").decode()


def describe(signal: kinds.Signal) -> str:
    """A signal's kind, with what sets it apart from others of the kind.

    >>> describe(kinds.Gap(field="time", knots=4, when=(kinds.Same(field="author"),)))
    'gap(time) when same(author)'
    """
    fields = msgspec.to_builtins(signal)
    parts = [signal.field] if hasattr(signal, "field") and fields["kind"] != "vector" else []
    for name in ("fields", "terms", "other", "pattern", "of", "who", "whom", "carry"):
        if name in fields:
            value = fields[name]
            parts.append(f"{name}={'+'.join(value) if name == 'fields' else value}")
    gates = [f" when {describe(gate)}" for gate in signal.when]
    gates += [f" unless {describe(gate)}" for gate in signal.unless]
    return fields["kind"] + (f"({', '.join(parts)})" if parts else "") + "".join(gates)  # type: ignore[no-any-return]
