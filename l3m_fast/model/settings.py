"""The settings that decide a clusterer's answers, and so stay fixed for the life of a state."""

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
_AGREED = ("window", "key", "fields", "date_order", "sample", "seed", "granularity", "embed")


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """None is a setting that was left out."""

    model: Model | None = None
    """As given, before sampling and granularity; settled as text or vectors at the first item."""
    preset: str | None = None
    window: int | str | None = None
    key: str | None = None
    fields: dict[str, str] | None = None
    date_order: str | None = None
    sample: bool | None = None
    seed: int | None = None
    granularity: float | None = None
    embed: str | None = None
    width: int | None = None
    """Of the vectors, once there has been one."""

    @classmethod
    def given(
        cls,
        model: ModelLike | None,
        window: Any,
        fields: Mapping[str, str] | None,
        embed: Any,
        key: str | None,
        date_order: str | None,
        sample: bool | None,
        seed: int | None,
        granularity: float | None,
    ) -> "Settings":
        """From a clusterer's arguments."""
        settings = cls(
            window=None if window is None else Window.parse(window).spelled() or "all",
            key=key,
            fields=dict(fields) if fields else None,
            date_order=date_order,
            sample=None if sample is None else bool(sample),
            seed=None if seed is None else int(seed),
            granularity=None if granularity is None else float(granularity),
            embed=None if embed is None else FUNCTION if callable(embed) else os.fspath(embed),
        )
        if embed is not None and isinstance(model, str) and f"{model}-embed" in Model.presets():
            model += "-embed"
        return settings if model is None else settings.with_model(Model.find(model))

    def with_model(self, model: Model) -> "Settings":
        is_preset = model.name in Model.presets() and model == Model.preset(model.name)
        return self.replace(model=model, preset=model.name if is_preset else self.preset)

    def find_model(self, otherwise: str) -> Model:
        return self.model or Model.preset(otherwise)

    def window_of(self, model: Model) -> Window:
        return Window.parse(model.window if self.window is None else self.window)

    def to_json(self) -> bytes:
        return msgspec.json.encode(
            structs.asdict(self) | {"model": self.model and self.model.to_dict()}
        )

    @classmethod
    def from_json(cls, text: bytes) -> "Settings":
        fields = msgspec.json.decode(text)
        return cls(**fields | {"model": fields["model"] and Model.from_dict(fields["model"])})

    def replace(self, **changes: Any) -> "Settings":
        return structs.replace(self, **changes)

    def adjusted(self, model: Model) -> Model:
        """The model under `sample` and `granularity`."""
        changes: dict[str, Any] = {"rule": "sample"} if self.sample else {}
        if self.granularity:
            changes["granularity"] = model.granularity + self.granularity
        return model.replace(**changes) if changes else model

    def over(self, stored: "Settings") -> "Settings":
        """These settings, with the stored ones for those left out."""
        given = {name: value for name, value in structs.asdict(self).items() if value is not None}
        return stored.replace(**given | ({"preset": self.preset} if self.model else {}))

    def check_against(self, stored: "Settings", path: str) -> None:
        """Raise ValueError if a given setting is not the stored one."""
        model = stored.find_model("news")
        defaults: dict[str, Any] = {
            "window": Window.parse(model.window).spelled() or "all",
            "embed": model.embed,
        }
        defaults |= {"sample": False, "seed": 0, "granularity": 0.0}
        for name in _AGREED:
            given, kept = getattr(self, name), getattr(stored, name)
            kept = defaults.get(name) if kept is None else kept
            if name == "fields" and given and given.items() <= (kept or {}).items():
                continue
            if given is not None and given != kept:
                was = f"no {name}" if kept is None else f"{name} {kept!r}"
                raise _other(path, was, repr(given))
        # With an encoder, a preset means its twin, whether the encoder is given again or not.
        same_name = self.preset and stored.preset in (self.preset, f"{self.preset}-embed")
        asked = self.model
        if asked and not same_name and model not in (asked.settled(True), asked.settled(False)):
            other = "another of that name" if asked.name == model.name else repr(asked.name)
            raise _other(path, f"the model {model.name!r}", other)


def _other(path: str, stored: str, given: str) -> ValueError:
    return ValueError(
        f"{path} was made with {stored}, not {given}; leave the setting out, or start a new state"
    )
