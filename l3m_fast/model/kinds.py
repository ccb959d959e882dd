"""The kinds of signal that a model can list. `history.wiring` lays each out in the engine."""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from l3m_fast.records.layouts import fold

Side = Literal["i", "j"]
"""The arriving item is i, and the earlier one j."""

Knots = Annotated[int, Meta(ge=2, le=64)]
Field = Annotated[str, Meta(min_length=1)]
Weight = Annotated[float, Meta(ge=-1e15, le=1e15)]
"""Bounded, so that no score is infinite or NaN, even in the join scorer's single precision."""

MAX_SIGNALS, MAX_VALUES = 4096, 1000


class Base(
    msgspec.Struct,
    frozen=True,
    kw_only=True,
    omit_defaults=True,
    forbid_unknown_fields=True,
    tag_field="kind",
    tag=str.lower,
):
    when: "tuple[Signal, ...]" = ()
    """The signal counts only where all of these are 1."""
    unless: "tuple[Signal, ...]" = ()
    link: bool = True
    """If false, the signal is no part of a link's score, and only the join scorer reads it."""
    weights: tuple[Weight, ...] = ()

    def __post_init__(self) -> None:
        for gate in (*self.when, *self.unless):
            if not isinstance(gate, Same | Latest | Names | Matches):
                raise ValueError("'when' and 'unless' take same, latest, names or matches signals")
        for name in (
            *getattr(self, "fields", ()),
            *(getattr(self, n, "") for n in ("field", "other", "text")),
        ):
            if name and fold(name) in ("id", "label"):
                raise ValueError(f"no signal may read {name!r}")
        try:
            re.compile(getattr(self, "pattern", None) or "")
        except (re.error, OverflowError) as error:
            raise ValueError(f"bad pattern: {error}") from None
        if self.weights and len(self.weights) != self.size:
            raise ValueError(f"it takes {self.size} weights, not {len(self.weights)}")

    @property
    def size(self) -> int:
        """How many weights it has in the link scorer."""
        return 1


class Bag(Base, frozen=True, kw_only=True):
    """A signal that reads some fields as a bag of terms."""

    fields: Annotated[tuple[Field, ...], Meta(min_length=1)] = ("title", "text")
    terms: Literal["words", "stems", "parts", "long", "capitals", "chars", "template"] = "words"
    limit: Annotated[int, Meta(ge=1, le=1_000_000)] = 1_000_000
    """Terms read from the start of the text."""
    boilerplate: bool = False
    """Leave out sentences that unrelated texts share."""
    tokeniser: Literal[1, 2] = 1
    """1 reads every word. 2 reads only the subject; see `engine.text.prose`."""
    floor: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """However common a word is, it keeps this share of the weight of an unseen one."""
    emphasis: Annotated[float, Meta(ge=0.01, le=100)] = 1.0
    """Multiplies the weights of the words that the first field has."""


class Text(Bag, frozen=True, kw_only=True):
    """The TF-IDF cosine of two texts."""


class Overlap(Bag, frozen=True, kw_only=True):
    """The IDF-weighted count of common terms; one that is otherwise unseen counts about 1."""


class Vector(Base, frozen=True, kw_only=True):
    """The cosine of two vectors."""

    field: Field = "vector"
    background: bool = False
    """Rescale it so that the item's mean cosine to its history becomes 0."""
    subject: bool = False
    """Give an encoder the text without its greeting, signature, quoted mail and the like."""


class Cosine(Base, frozen=True, kw_only=True):
    """`Vector` if the stream's first record has a vector, else `Text`."""


class Curve(Base, frozen=True, kw_only=True):
    """A signal that adds a piecewise-linear function of a number."""

    knots: Knots = 12
    """Its weights are for a missing number, then for 0, 1, 3, 7, ... and level past the last."""

    @property
    def size(self) -> int:
        return self.knots + 1


class Gap(Curve, frozen=True, kw_only=True):
    """A curve over the gap in position, in time (seconds), or in a numeric field."""

    field: Field = "position"

    @property
    def size(self) -> int:
        return self.knots + (15 if self.field == "time" else 1)


class Length(Curve, frozen=True, kw_only=True):
    """A curve over one item's number of words."""

    field: Field = "text"
    of: Side = "i"


class Number(Curve, frozen=True, kw_only=True):
    """A curve over the size of one item's numeric field."""

    field: Field
    of: Side = "i"


class Since(Curve, frozen=True, kw_only=True):
    """A curve over how many items back one item's value of a field last came."""

    field: Field
    pattern: str | None = None
    of: Side = "i"


class Same(Base, frozen=True, kw_only=True):
    """1 if i's `field` equals j's `other` (by default the same field), in any letter case."""

    field: Field
    other: Field | None = None
    pattern: str | None = None
    """Compare only what this regular expression finds: its first group, if it has one."""


class Latest(Base, frozen=True, kw_only=True):
    """1 if j is the latest item with its value of a field."""

    field: Field
    pattern: str | None = None


class Names(Base, frozen=True, kw_only=True):
    """1 if `who`'s text names `whom`: the other's `field`, whom the other names, or anyone."""

    field: Field = "author"
    text: Field = "text"
    who: Side = "i"
    whom: Literal["other", "same", "anyone"] = "other"
    carry: bool = False
    """A text that names no one stands for whoever its author last named or was named by."""
    informal: bool = False
    """A first name or a possessive also names someone, and "@here" names no one."""


class Matches(Base, frozen=True, kw_only=True):
    """1 if a regular expression is found in one item's field."""

    pattern: str
    field: Field = "text"
    of: Side = "i"


class Table(Base, frozen=True, kw_only=True):
    """A weight for each pair of a field's values, or for each value of one item."""

    field: Field
    pattern: str | None = None
    of: Literal["i", "j", "both"] = "both"
    values: Annotated[tuple[str | tuple[str, ...], ...], Meta(max_length=MAX_VALUES)] = ()
    """A list within it shares one weight, as do all unlisted values. Training fills it if empty."""
    top: Annotated[int, Meta(ge=1, le=MAX_VALUES)] = 20
    """How many of the most frequent values training takes."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.link:
            raise ValueError("a table needs 'link': the join scorer reads its link weights")

    @property
    def size(self) -> int:
        side = len(self.values) + 1
        return side * side if self.of == "both" else side


class Given(Base, frozen=True, kw_only=True):
    """One of the pair features that the caller supplies."""

    index: Annotated[int, Meta(ge=0)]


Signal = (
    Text
    | Overlap
    | Vector
    | Cosine
    | Gap
    | Length
    | Number
    | Since
    | Same
    | Latest
    | Names
    | Matches
    | Table
    | Given
)


def parse_signals(entries: object) -> tuple[Signal, ...]:
    """Signals from a list of JSON objects; a wrong one raises a ValueError that names it."""
    if not isinstance(entries, list | tuple) or not 0 < len(entries) <= MAX_SIGNALS:
        raise ValueError(f"expected a list of one or more signals, and at most {MAX_SIGNALS:,}")
    signals = []
    for number, entry in enumerate(entries, 1):
        try:
            signals.append(msgspec.convert(msgspec.to_builtins(entry), Signal))
        except RecursionError:
            raise ValueError(f"signal {number} is nested too deeply") from None
        except (msgspec.ValidationError, TypeError) as error:
            kinds = ", ".join(kind.__name__.lower() for kind in Signal.__args__)
            hint = f" (the kinds are {kinds})" if "kind" in str(error) else ""
            shown = msgspec.json.encode(entry, enc_hook=repr).decode()[:100]
            raise ValueError(f"signal {number}, {shown}: {error}{hint}") from None
    return tuple(signals)
