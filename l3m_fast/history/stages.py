"""The reader and the history that a clusterer's settings call for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

from l3m_fast.embed import load_encoder
from l3m_fast.history.history import History
from l3m_fast.history.picking import pick_preset
from l3m_fast.history.reading import EncoderLike, Reader
from l3m_fast.model import Model, kinds
from l3m_fast.model.settings import FUNCTION, Settings
from l3m_fast.model.window import Window
from l3m_fast.records import ROLES, Batch, Chunk, Fields, Id, Wants
from l3m_fast.results import Assignments, Position

Spread = Callable[[Model, Window, int, bool], History]
"""Makes a history on workers, from a model, a window, a seed and whether there are keys."""

_ANY_CONTENT = Wants(("title", "text"), vector="vector", content=("title", "text", "vector"))


def unloaded(texts: list[str]) -> NoReturn:
    """Give this as the encoder to correct a state without loading the encoder that it names."""
    raise ValueError("this clusterer was opened without its encoder")


class Stages:
    """Reads chunks, clusters them and applies corrections. The caller holds a lock meanwhile.

    `model`, `reader` and `history` are there once it is known whether the items are texts or
    vectors, which may have to wait for the first good record.
    """

    kept_roles: tuple[str, ...] = ()
    """The fields to read for a state, besides those that the model reads."""

    def __init__(
        self,
        settings: Settings,
        embed: EncoderLike | None,
        threads: int,
        spread: Spread | None = None,
    ) -> None:
        if settings.embed == FUNCTION and embed is None:
            raise ValueError("this state was made with a function as its encoder: give it as embed")
        self.settings, self._embed, self._threads, self._spread = settings, embed, threads, spread
        self.model: Model | None = None
        self.fields = Fields(settings.fields, settings.key, settings.date_order)
        self.fields.width = settings.width
        self.fields.times.counts_seconds = bool(settings.counts_seconds)
        asked = settings.find_model("news" if settings.embed is None else "news-embed")
        self.asked = settings.adjusted(asked)  # bad settings fail now, not at the first record
        waits = any(isinstance(signal, kinds.Cosine) for signal in asked.signals)
        if settings.model and (settings.embed is not None or not waits):
            self._start(asked.settled(vectors=True))
        elif settings.embed is not None and not callable(embed):
            self._embed = load_encoder(settings.embed, threads)  # so that a wrong name fails now

    @property
    def is_empty(self) -> bool:
        return self.model is None or not self.history.streams

    @property
    def encoder(self) -> EncoderLike | None:
        return self.reader.encoder if self.model else self._embed

    def twin(self) -> "Stages":
        """One with the same settings, but no items, workers or state."""
        return Stages(self.settings, self.encoder, self._threads)

    def read(self, chunk: Chunk) -> Batch | Assignments:
        """A chunk's columns or, while no record has been good, its refusals."""
        if self.model is None:
            kind = self.fields.first_kind(chunk)
            if kind is None:
                probe = Fields(self.fields.mapping, self.fields.key)
                return Assignments.refused(len(chunk), probe.batch(chunk, _ANY_CONTENT).errors)
            preset = "vectors" if kind == "vector" else pick_preset(self.fields, chunk)
            if self.settings.embed is not None:
                kind, twin = "vector", f"{preset}-embed"
                preset = twin if twin in Model.presets() else "news-embed"
            asked = self.settings.find_model(preset)
            self.fields.warns_of_vectors = kind == "text"
            self._start(asked.settled(kind == "vector"))
        return self.reader.batch(chunk)

    def add(self, batch: Batch | Assignments) -> Assignments:
        """Cluster what `read` gave."""
        return batch if isinstance(batch, Assignments) else self.history.add_batch(batch)

    def try_one(self, batch: Batch) -> Assignments:
        return self.history.try_one(batch)

    def stories(self, key: Id | None, clusters: Sequence[int]) -> list[int]:
        return [self.history.story(key, cluster) for cluster in clusters]

    def merge(self, key: Id | None, stories: Sequence[int]) -> int:
        return self.history.merge(key, stories)

    def move(self, key: Id | None, ids: Sequence[Id | Position], to: int | None) -> int:
        return self.history.move(key, [self._find(key, id)[-1] for id in ids], to)

    def forget(self, key: Id | None, ids: Sequence[Id | Position]) -> int:
        positions = {position for id in ids for position in self._find(key, id)}
        self.history.forget(key, positions, [id for id in ids if not isinstance(id, Position)])
        return len(positions)

    def successor(self, changes: Settings, embed: EncoderLike | None) -> "Stages":
        """Empty stages, in this process, for these settings with some `changes`."""
        settings = self.learned_settings().changed(changes)
        if self.model is None:
            return Stages(settings, embed or self.encoder, self._threads)
        had_vectors = self.history.inputs.vector is not None
        model = settings.find_model("news").settled(had_vectors or settings.embed is not None)
        settings = settings.with_model(model)
        if embed is None and not any(isinstance(s, kinds.Vector) for s in model.signals):
            settings = settings.replace(embed=None)
        if embed is None and settings.encoder() == self.settings.encoder():
            stages = Stages(settings, self.reader.encoder, self._threads)
        else:
            stages = Stages(settings.replace(width=None, weights=None), embed, self._threads)
        wants = stages.reader.wants
        for role in (changes.fields or {}).keys() - {
            *ROLES,
            *wants.strings,
            *wants.numbers,
            wants.vector,
        }:
            raise ValueError(f"the model reads no {role!r}; the roles are {', '.join(ROLES)}")
        return stages

    def keeps_vectors(self, successor: "Stages") -> bool:
        """Whether the vectors so far are those that a successor would make or read."""
        same_weights = self.settings.weights and self.settings.weights == successor.settings.weights
        return bool(same_weights or successor.reader.encoder is self.reader.encoder)

    def hand_over(self, successor: "Stages") -> "Stages":
        """Give a `successor` all items, or raise ValueError. Returns the stages to go on with."""
        if self._spread is not None:
            raise ValueError("a clusterer with workers can be reconfigured only if it has a state")
        if self.is_empty:
            return successor
        if successor.reader.encoder is not None and not self.keeps_vectors(successor):
            raise ValueError("only a clusterer with a state has the texts to embed again")
        for key in self.history.streams:
            if self.history.span(key).stop:  # all of its items may have been refused
                successor.history.inherit(self.history, key, None)
        successor.fields.width = self.fields.width
        return successor

    def learned_settings(self) -> Settings:
        """The settings, with what the records so far have fixed."""
        learned: dict[str, Any] = {
            "width": self.fields.width,
            "counts_seconds": self.fields.times.counts_seconds,
        }
        if any(getattr(self.settings, name) != value for name, value in learned.items()):
            self.settings = self.settings.replace(**learned)
        return self.settings

    def _find(self, key: Id | None, id: Id | Position) -> list[int]:
        """The positions of the items in the window that an id names."""
        if not isinstance(id, Position):
            return list(map(int, self.history.find(key, [id])))
        if id.at not in range(*self.history.span(key)[:2]):
            raise KeyError(f"no item in the window has the position {id.at}")
        return [id.at]

    def _start(self, settled: Model) -> None:
        settings = self.settings.with_model(settled)
        model = settings.adjusted(settled)
        window, seed = settings.window_of(model), settings.seed or 0
        if self._spread is None:
            history = History(model, window, self._threads, seed)
        else:
            history = self._spread(model, window, seed, settings.key is not None)
        if settings.embed is not None and history.inputs.vector is None:
            raise ValueError(
                f"the model {model.name!r} reads no vector, so it cannot use an encoder"
            )
        encoder: EncoderLike | None = settings.encoder()
        if encoder is not None and self._embed is not None:
            encoder = self._embed
        wants = replace(history.inputs.wants, kept=self.kept_roles)
        self.reader = Reader(self.fields, wants, encoder, self._threads)
        self.settings = settings.pinned(getattr(self.reader.encoder, "digest", None))
        self.history, self.model = history, model
