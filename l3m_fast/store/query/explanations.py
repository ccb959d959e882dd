"""Why an item went where it did: the figures that `engine.reasons` wrote down, given names."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from l3m_fast.engine.pipeline import new_core
from l3m_fast.engine.state.block import Core
from l3m_fast.history.wiring import Wiring
from l3m_fast.model import Model, kinds
from l3m_fast.store.pages import Item

_OPTION, _TERM = struct.Struct("<qqd"), struct.Struct("<qf")


class Share(NamedTuple):
    signal: str
    value: float | None
    """What it measured: a cosine, a gap, or 1 for yes. None if it was missing, or is no number."""
    share: float
    """What it added to the link's score."""


class Candidate(NamedTuple):
    cluster: int
    score: float
    """By the model's rule: of the best link, of the join scorer, a sum, or a share of the mass."""
    link: Item | None
    """The best link into it; None if that has been pruned."""


@dataclass(frozen=True)
class Explanation:
    """A decision as it was made."""

    item: Item
    rule: str
    copy: bool
    """It joined outright, as a copy of its link."""
    link: Item | None
    """The link taken or, for a new cluster, the nearest one refused. None if pruned, or none."""
    score: float | None
    """Of that link: the sum of the shares."""
    signals: list[Share]
    terms: list[tuple[str, float]]
    """The terms shared with the link, and what each added to their cosine; largest first."""
    cluster_score: float | None
    """The chosen cluster's, on the scale of `runners_up`."""
    needed: float | None
    """What a cluster's score had to beat; None where scores are shares of the mass."""
    runners_up: list[Candidate]

    def to_dict(self) -> dict[str, Any]:
        """As plain JSON values."""
        return {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(part) for name, part in value._asdict().items()}
    return list(map(_plain, value)) if isinstance(value, list | tuple) else value


class Reason(NamedTuple):
    """As stored: positions for items, and keys for terms."""

    copy: bool
    link: int | None
    signals: list[Share]
    options: list[tuple[int, int, float]]
    terms: list[tuple[int, float]]


class Reasons:
    """Reads the reasons of one model."""

    def __init__(self, model: Model) -> None:
        self._core: Core = new_core(self)
        places = Wiring(self._core.plan, model.signals, False).places
        wired = sorted(zip(places, model.signals, strict=True), key=lambda pair: pair[0])
        self._names = [describe(signal) for _, signal in wired if signal.link]
        self._bias = model.bias
        bags = [s for s in model.signals if isinstance(s, kinds.Bag)]
        self.in_words = any(bag.terms in ("words", "long") for bag in bags)

    def read(self, data: bytes) -> Iterator[Reason]:
        """Each reason of a page."""
        link, at = struct.Struct(f"<q{2 * len(self._names)}f"), 0
        while at < len(data):
            copy, linked, options, terms = data[at : at + 4]
            position, *figures = link.unpack_from(data, at + 4) if linked else (None,)
            start = at + 4 + linked * link.size
            middle = start + options * _OPTION.size
            at = middle + terms * _TERM.size
            shares = [
                Share(name, value if value == value else None, share)
                for name, value, share in zip(
                    self._names, figures[::2], figures[1::2], strict=False
                )
            ]
            yield Reason(
                bool(copy),
                position,
                [*shares, Share("constant", None, self._bias)] if linked else [],
                list(_OPTION.iter_unpack(data[start:middle])),
                list(_TERM.iter_unpack(data[middle:at])),
            )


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
