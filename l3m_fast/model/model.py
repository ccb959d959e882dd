"""A model: its signals, their weights and its rule, as versioned JSON."""

import math
import os
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, structs

from l3m_fast.atomic_file import replacing
from l3m_fast.model import kinds
from l3m_fast.model.kinds import Weight
from l3m_fast.model.window import Window

FORMAT = 2
"""A file of format 1 lacks the later fields, whose defaults give its old behaviour."""
_PRESETS = Path(__file__).parent / "presets"
_LARGEST_FILE = 64 << 20

Numbers = tuple[Weight, ...]
Measure = Literal[
    "b3", "muc", "ceafe", "conll", "scaled_vi", "one_to_one", "exact_f1", "pairwise", "ari", "nmi"
]


class Network(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A scorer with one hidden layer of rectified units."""

    low: Numbers
    """Each input is clipped to the range from `low` to `high`."""
    high: Numbers
    first: Annotated[tuple[Numbers, ...], Meta(min_length=1)]
    """Each unit's weights, with its bias last."""
    second: Numbers
    """The weight of each unit, and then a constant."""

    def __post_init__(self) -> None:
        sizes = {len(self.low), len(self.high), *(len(unit) - 1 for unit in self.first)}
        if len(sizes) != 1 or len(self.second) != len(self.first) + 1:
            raise ValueError("a scorer's arrays do not fit one another")


class JoinScorer(Network, frozen=True, kw_only=True):
    """Scores each cluster that an item could join, under the join rule."""

    shortlist: Annotated[int, Meta(ge=1, le=1024)]
    """How many of the best links name the candidates."""
    floor: Weight | None
    """Links that score no more are never listed."""
    candidates: Annotated[int, Meta(ge=1, le=1024)]
    share: Annotated[float, Meta(ge=0, le=1)] = 0.0
    """A candidate needs this share of the link mass of the best link's cluster."""
    recent: Annotated[int, Meta(ge=0, le=1024)]
    """How many of a candidate's latest members it looks at."""
    context: bool = False
    """Also consider the clusters that are busiest now, and read inputs that suit them."""
    common: tuple[Annotated[int, Meta(ge=0, lt=1 << 22)], ...] = ()
    """The common words of a language: each as 16 times a hash, plus how common it is, up to 15."""
    calibration: tuple[Weight, Weight, Weight, Weight] = (1.0, 0.0, 1.0, 0.0)
    """Slope and intercept on the log odds: of joining, then of starting a cluster."""


class MergeScorer(Network, frozen=True, kw_only=True):
    """Scores whether the cluster that an item joins and another candidate are one story."""

    rival: Weight
    """A candidate is compared only if its join score is more than this above the dummy's."""


class Model(
    msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True
):
    """How links are scored, and how scores become a decision.

    >>> Model.threshold(0.6).replace(rule="mass", gamma=0.05)
    Model('threshold 0.6', rule='mass', gamma=0.05, signals=1)
    """

    name: str = "custom"
    rule: Literal["best", "mass", "sample", "sum", "join"] = "best"
    gamma: Annotated[float, Meta(ge=0, le=1)] = 0.0
    window: int | str | None = None
    """The default window: the one it was trained with."""
    horizon: Annotated[float, Meta(gt=0)] | None = None
    """With no window, items that have times leave after so many seconds, bar the latest 4,096."""
    granularity: float = 0.0
    """The dummy's score: what a link, or under the join rule a cluster, must beat."""
    copies: Annotated[float, Meta(ge=0)] | None = None
    """A copy of a live item joins it outright, unless their times are more seconds apart."""
    embed: str | None = None
    """The encoder that makes its vectors from the text."""
    measures: Annotated[tuple[Measure, ...], Meta(min_length=1)] = ("b3",)
    """Training tunes for their mean."""
    report: dict[str, str | float] | None = None
    """What training chose, and its scores on held-out items."""
    bias: Weight = 0.0
    signals: Annotated[tuple[kinds.Signal, ...], Meta(min_length=1)]
    join: JoinScorer | None = None
    merge: MergeScorer | None = None
    """Without one, or under another rule than join, clusters are never merged."""

    def __post_init__(self) -> None:
        Window.parse(self.window)
        if not (math.isfinite(self.bias) and math.isfinite(self.granularity)):
            raise ValueError("the threshold, bias and granularity must be finite numbers")
        if self.rule == "join" and self.join is None:
            raise ValueError("the join rule needs a trained join scorer")
        if self.merge and not (self.join and self.join.context):
            raise ValueError("a merge scorer needs a join scorer with 'context'")
        if self.rule == "sample" and self.gamma == 0:
            raise ValueError("sampling needs a model whose gamma is above 0")

    def __repr__(self) -> str:
        facts = f"rule={self.rule!r}, gamma={self.gamma}, signals={len(self.signals)}"
        return f"Model({self.name!r}, {facts})"

    @classmethod
    def threshold(cls, cosine: float) -> "Model":
        """Join the nearest earlier item if their cosine is above `cosine`; for text or vectors."""
        if not -1 <= cosine <= 1:
            raise ValueError(f"a threshold is a cosine, from -1 to 1, not {cosine}")
        signals = (kinds.Cosine(weights=(1.0,)),)
        return cls(name=f"threshold {cosine:g}", bias=-float(cosine), signals=signals)

    @staticmethod
    def presets() -> list[str]:
        """The names of the models that ship with the package."""
        return list(_preset_names())

    @classmethod
    def preset(cls, name: str) -> "Model":
        if name not in cls.presets():
            raise ValueError(f"no preset is named {name!r}; there are {', '.join(cls.presets())}")
        return _preset(name)

    @classmethod
    def find(cls, model: "Model | str | os.PathLike[str]") -> "Model":
        """A model itself, a preset by its name, or a file by its path; checked in each case."""
        if isinstance(model, Model):
            return model.replace()  # the constructor checks no type or range, nor do kernels
        if not isinstance(model, str | os.PathLike):
            raise ValueError(f"expected a Model, a preset's name or a path, not {model!r}")
        if model in cls.presets():
            return cls.preset(str(model))
        if not os.path.exists(model):
            raise ValueError(
                f"{os.fspath(model)!r} is neither a file nor a preset ({', '.join(cls.presets())})"
            )
        return cls.load(model)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Model":
        try:
            return cls.from_dict(read_json(path))
        except ValueError as error:
            raise ValueError(f"{os.fspath(path)}: {error}") from None

    @classmethod
    def from_dict(cls, fields: Any) -> "Model":
        """The inverse of `to_dict`."""
        if not isinstance(fields, dict) or not isinstance(fields.get("format"), int):
            raise ValueError("this is not a model: it has no 'format' number")
        if not 1 <= fields["format"] <= FORMAT:
            raise ValueError(
                f"model format {fields['format']} needs a newer l3m-fast; "
                f"this one reads formats 1 to {FORMAT}"
            )
        rest = {name: value for name, value in fields.items() if name != "format"}
        signals = kinds.parse_signals(fields.get("signals"))
        try:
            return msgspec.convert(
                msgspec.to_builtins(rest | {"signals": signals}, enc_hook=_plain), cls
            )
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from None

    def to_dict(self) -> dict[str, Any]:
        """The model as plain JSON values."""
        return {"format": FORMAT, **msgspec.to_builtins(self)}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, a line for each signal; the file appears whole or not at all."""
        fields = {name: msgspec.json.encode(value) for name, value in self.to_dict().items()}
        fields["signals"] = b"[\n  %b\n ]" % b",\n  ".join(map(msgspec.json.encode, self.signals))
        lines = (b' "%b": %b' % (name.encode(), value) for name, value in fields.items())
        with replacing(os.fspath(path)) as file:
            file.write(b"{\n%b\n}\n" % b",\n".join(lines))

    def replace(self, **changes: Any) -> "Model":
        """A checked copy with some fields changed."""
        return self.from_dict(self.to_dict() | changes)

    def untrained(self) -> "Model":
        """The same signals, with no weights."""
        signals = tuple(structs.replace(signal, weights=()) for signal in self.signals)
        return structs.replace(
            self, rule="best", bias=0.0, granularity=0.0, signals=signals, join=None, merge=None
        )

    def settled(self, vectors: bool) -> "Model":
        """With any `cosine` signal made one on vectors, or else on text."""
        for number, signal in enumerate(self.signals, 1):
            if isinstance(signal, kinds.Given):
                raise ValueError(f"signal {number} is 'given', which only train_pairs reads")
        kind = kinds.Vector if vectors else kinds.Text
        signals = [
            kind(**structs.asdict(s)) if isinstance(s, kinds.Cosine) else s for s in self.signals
        ]
        return structs.replace(self, signals=tuple(signals))


def read_json(path: str | os.PathLike[str]) -> Any:
    """A model's or a signal list's file."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            return msgspec.json.decode(file.read(_LARGEST_FILE))
    except (UnicodeError, msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not a JSON file of up to 64 MiB ({error})") from None


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else repr(value)


@cache
def _preset_names() -> list[str]:
    return sorted(file.stem for file in _PRESETS.glob("*.json"))


@cache
def _preset(name: str) -> Model:
    return Model.load(_PRESETS / f"{name}.json")
