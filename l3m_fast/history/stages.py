"""What a chunk passes through: the reader, the history and the store, made to suit the settings."""

from typing import TYPE_CHECKING

from l3m_fast.history.history import History
from l3m_fast.history.picking import pick_preset
from l3m_fast.history.reading import EncoderLike, Reader
from l3m_fast.model import Model, kinds
from l3m_fast.model.settings import FUNCTION, Settings
from l3m_fast.records import Batch, Chunk, Fields, Wants
from l3m_fast.results import Assignments
from l3m_fast.store.cursors import Cursor
from l3m_fast.store.pages import Roles
from l3m_fast.store.writer import Store

if TYPE_CHECKING:
    from l3m_fast.distributed.team import Team

_ANY_CONTENT = Wants(("title", "text"), vector="vector", content=("title", "text", "vector"))


class Stages:
    """There is a `model`, with a `reader` and a `history`, once it is settled as text or vectors.

    That may wait for the first good record. The caller locks, and commits the store.
    """

    def __init__(
        self,
        settings: Settings,
        embed: EncoderLike | None,
        threads: int,
        team: "Team | None" = None,
        store: Store | None = None,
    ) -> None:
        self.settings, self._embed, self._threads = settings, embed, threads
        self._team, self._store = team, store
        self.model: Model | None = None
        self.fields = Fields(settings.fields, settings.key, settings.date_order)
        self.fields.width = settings.width
        if settings.embed == FUNCTION and self._embed is None:
            raise ValueError("this state was made with a function as its encoder: give it as embed")
        if self._embed is None:
            self._embed = settings.embed
        asked = settings.find_model("news" if self._embed is None else "news-embed")
        self.asked = settings.adjusted(asked)  # bad settings fail now, not at the first record
        if self._team is not None and settings.key is None:
            self._team.check_shardable(self.asked)
        waits = any(isinstance(signal, kinds.Cosine) for signal in asked.signals)
        if self._embed is not None or (settings.model and not waits):
            self._start(asked.settled(vectors=True))

    def twin(self) -> "Stages":
        """One with the same settings, no items, no workers and no state."""
        return Stages(self.settings, self.reader.encoder if self.model else None, self._threads)

    def read(self, chunk: Chunk) -> Batch | Assignments:
        """A chunk's columns or, while no record has been good, its refusals."""
        if self.model is None:
            kind = self.fields.first_kind(chunk)
            if kind is None:
                probe = Fields(self.fields.mapping, self.fields.key)
                return Assignments.refused(len(chunk), probe.batch(chunk, _ANY_CONTENT).errors)
            preset = "vectors" if kind == "vector" else pick_preset(self.fields, chunk)
            asked = self.settings.find_model(preset)
            self.fields.warns_of_vectors = kind == "text"
            self._start(asked.settled(kind == "vector"))
        return self.reader.batch(chunk)

    def add(self, batch: Batch | Assignments, chunk: Chunk, cursor: Cursor | None) -> Assignments:
        """Cluster what `read` gave, and write it to the store's open transaction."""
        if isinstance(batch, Assignments):
            if self._store is not None and cursor is not None:
                self._store.write_refused(batch, cursor, chunk)
            return batch
        answers = self.history.add_batch(batch)
        if self._store is not None and batch.size:
            if self.settings.width != self.fields.width:
                self.settings = self.settings.replace(width=self.fields.width)
            self._store.write(
                self.settings, self.history, batch, answers, self._roles, cursor, chunk
            )
        return answers

    def _start(self, settled: Model) -> None:
        settings = self.settings
        model = settings.adjusted(settled)
        window, seed = settings.window_of(model), settings.seed or 0
        if self._team is None:
            history = History(model, window, self._threads, seed)
        else:
            history = self._team.history(
                model, window, seed, settings.key is not None, self._store and self._store.reload
            )
        if self._embed is not None and history.inputs.vector is None:
            raise ValueError(
                f"the model {model.name!r} reads no vector, so it cannot use an encoder"
            )
        encoder = model.embed if self._embed is None else self._embed
        self.reader = Reader(self.fields, history.inputs.wants, encoder, self._threads)
        self.history, self.model, self.settings = history, model, settings.with_model(settled)
        if self._store is not None:
            history.keep_for_state(recall=False)
            self._roles = Roles(self.fields, self.reader.wants)
