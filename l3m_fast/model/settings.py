"""The settings that decide a clusterer's answers. A state keeps them until it is reconfigured."""

import os
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import structs

from l3m_fast.model.model import Model
from l3m_fast.model.window import Window

FUNCTION = "<function>"
"""Stands for an encoder that has no name, and so must be given each time."""

ModelLike = Model | str | os.PathLike[str]
_CHANGEABLE = ("window", "fields", "granularity", "embed")
_FIXED = ("key", "date_order", "sample", "seed")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """None is a setting that was left out."""

    model: Model | None = None
    """Without `sample` and `granularity`. From the first item on, it is for texts or vectors."""
    preset: str | None = None
    """The preset that the model came from."""
    window: int | str | None = None
    key: str | None = None
    fields: dict[str, str] | None = None
    date_order: str | None = None
    sample: bool | None = None
    seed: int | None = None
    granularity: float | None = None
    embed: str | None = None
    weights: str | None = None
    """A digest of the encoder's weights, if it has one."""
    width: int | None = None
    """Of the vectors, once there has been one."""
    counts_seconds: bool | None = None
    """Whether the items have shown that a small number in their time field is no date."""

    @classmethod
    def given(
        cls,
        model: ModelLike | None,
        threshold: float | None,
        window: Any,
        fields: Mapping[str, str] | None,
        embed: Any,
        granularity: float | None,
        key: str | None = None,
        date_order: str | None = None,
        sample: bool | None = None,
        seed: int | None = None,
    ) -> "Settings":
        """From a clusterer's arguments."""
        if threshold is not None:
            if model is not None:
                raise ValueError("give a model or a threshold, not both")
            model = Model.threshold(threshold)
        settings = cls(
            window=None if window is None else Window.parse(window).spelled() or "all",
            key=key,
            # Where the records lie is a fact of one file, and decides no answer.
            fields={role: at for role, at in (fields or {}).items() if role != "records"} or None,
            date_order=date_order,
            sample=None if sample is None else bool(sample),
            seed=None if seed is None else int(seed),
            granularity=None if granularity is None else float(granularity),
            embed=None if embed is None else FUNCTION if callable(embed) else os.fspath(embed),
        )
        if embed is not None and isinstance(model, str):
            model = embedding_twin(model) or model
        return settings if model is None else settings.with_model(Model.find(model))

    @classmethod
    def from_json(cls, text: bytes) -> "Settings":
        fields = {"counts_seconds": True} | msgspec.json.decode(text)  # as format 1 read times
        return cls(**fields | {"model": fields["model"] and Model.from_dict(fields["model"])})

    def to_json(self) -> bytes:
        return msgspec.json.encode(
            structs.asdict(self) | {"model": self.model and self.model.to_dict()}
        )

    def replace(self, **changes: Any) -> "Settings":
        return structs.replace(self, **changes)

    def with_model(self, model: Model) -> "Settings":
        is_preset = model.name in Model.presets() and model == Model.preset(model.name)
        return self.replace(model=model, preset=model.name if is_preset else self.preset)

    def find_model(self, otherwise: str) -> Model:
        """The model, or else the preset with this name."""
        return self.model or Model.preset(otherwise)

    def window_of(self, model: Model) -> Window:
        return Window.parse(model.window if self.window is None else self.window)

    def encoder(self) -> str | None:
        """The name of the encoder in use: the one given, or else the model's own."""
        return self.embed or (self.model.embed if self.model else None)

    def adjusted(self, model: Model) -> Model:
        """The model under `sample`, `granularity` and `window`."""
        changes: dict[str, Any] = {"rule": "sample"} if self.sample else {}
        if self.granularity:
            changes["granularity"] = model.granularity + self.granularity
        if self.window is not None and model.horizon:  # any window, even "all", replaces it
            changes["horizon"] = None
        return model.replace(**changes) if changes else model

    def pinned(self, digest: str | None) -> "Settings":
        """With the digest of an encoder's weights. Raises ValueError if they have changed."""
        if digest and self.weights not in (None, digest):
            raise ValueError(
                f"the encoder {self.encoder()!r} no longer has the weights that embedded the "
                "stored items; restore them, or embed them again with `l3m reconfigure --embed`"
            )
        return self.replace(weights=digest) if digest else self

    def over(self, stored: "Settings") -> "Settings":
        """These settings, with the stored ones for those left out."""
        given = {name: value for name, value in structs.asdict(self).items() if value is not None}
        return stored.replace(**given | ({"preset": self.preset} if self.model else {}))

    def changed(self, changes: "Settings") -> "Settings":
        """With new values. New fields add to the old, and an encoder brings a preset's twin."""
        settings = changes.over(self)
        if changes.embed is not None and (twin := embedding_twin(settings.preset)):
            settings = settings.with_model(Model.preset(twin))
        return settings.replace(fields=(self.fields or {}) | (changes.fields or {}) or None)

    def check_against(self, stored: "Settings", path: str) -> None:
        """Raise ValueError if a given setting is not the stored one."""
        model = stored.find_model("news")
        defaults: dict[str, Any] = {
            "window": Window.parse(model.window).spelled() or "all",
            "embed": model.embed,
        }
        defaults |= {"sample": False, "seed": 0, "granularity": 0.0}
        for name in (*_CHANGEABLE, *_FIXED):
            given, kept = getattr(self, name), getattr(stored, name)
            kept = defaults.get(name) if kept is None else kept
            if name == "fields" and given and given.items() <= (kept or {}).items():
                continue
            if given is not None and given != kept:
                if name == "window":
                    given, kept = Window.parse(given).shown(), Window.parse(kept).shown()
                was = f"no {name}" if kept is None else f"{name} {kept!r}"
                raise _disagreement(path, was, repr(given), name in _CHANGEABLE)
        # A preset's name also stands for its twin with an encoder, which need not be given again.
        same_name = self.preset and stored.preset in (self.preset, f"{self.preset}-embed")
        asked = self.model
        if asked and not same_name and model not in (asked.settled(True), asked.settled(False)):
            other = "another of that name" if asked.name == model.name else repr(asked.name)
            raise _disagreement(path, f"the model {model.name!r}", other, True)


def embedding_twin(preset: str | None) -> str | None:
    """The preset that takes this one's place when an encoder is given, if there is one."""
    twin = f"{preset}-embed"
    return twin if twin in Model.presets() else None


def _disagreement(path: str, stored: str, given: str, changeable: bool) -> ValueError:
    remedy = "change it with `l3m reconfigure`" if changeable else "start a new state"
    return ValueError(
        f"{path} was made with {stored}, not {given}; leave the setting out, or {remedy}"
    )
