"""A clusterer's stages when it has a state: all that they do goes into the open transaction."""

from collections.abc import Sequence

import numpy as np

from l3m_fast.history.reading import EncoderLike
from l3m_fast.history.stages import Spread, Stages
from l3m_fast.model import Model
from l3m_fast.model.settings import Settings
from l3m_fast.model.window import Window
from l3m_fast.records import Batch, Id
from l3m_fast.results import Assignments, Position, canonical
from l3m_fast.store import pages
from l3m_fast.store.corrections import Corrections
from l3m_fast.store.pruning import Pruner, hide_old_addresses
from l3m_fast.store.recall import Recall
from l3m_fast.store.reconfiguring import store_settings
from l3m_fast.store.recording import Source, record_block, record_refusals
from l3m_fast.store.writer import Store


class StoredStages(Stages):
    kept_roles = pages.ROLES

    def __init__(
        self,
        store: Store,
        settings: Settings,
        embed: EncoderLike | None,
        threads: int,
        spread: Spread | None = None,
    ) -> None:
        self.store, self._pruner = store, Pruner(store)
        super().__init__(settings, embed, threads, spread)
        self._check_window(self)

    @property
    def is_empty(self) -> bool:
        return not self.store.totals.items

    def add(self, batch: Batch | Assignments, source: Source | None = None) -> Assignments:
        store = self.store
        if isinstance(batch, Assignments):
            if source is not None:
                record_refusals(store, batch, source)
            return batch
        recall = self._recall(batch)
        answers = recall.answer()
        if batch.size:
            record_block(store, self.history, batch, answers, recall, source)
            with store.transaction():
                if store.totals.items:
                    store.keep(self.learned_settings())
                if store.prune:
                    self._pruner.sweep_if_due(self.history)
        return self._given(answers)

    def try_one(self, batch: Batch) -> Assignments:
        return self._given(self._recall(batch).answer(trial=True))

    def finish(self) -> None:
        """Prune all that has left the window, also what was kept in case this run was killed."""
        if self.store.prune and self.model is not None:
            self._pruner.sweep(self.history)
            self.store.commit()
            self.store.scrub()
        with self.store.settled():
            self.store.upkeep.at_close()

    def stories(self, key: Id | None, clusters: Sequence[int]) -> list[int]:
        with self.store.settled():
            return Corrections(self.store, self.history, key).stories(clusters)

    def merge(self, key: Id | None, stories: Sequence[int]) -> int:
        with self.store.transaction():
            return Corrections(self.store, self.history, key).merge(stories)

    def move(self, key: Id | None, ids: Sequence[Id | Position], to: int | None) -> int:
        with self.store.transaction():
            return Corrections(self.store, self.history, key).move(ids, to)

    def forget(self, key: Id | None, ids: Sequence[Id | Position]) -> int:
        with self.store.transaction():
            return Corrections(self.store, self.history, key).forget(ids)

    def hand_over(self, successor: Stages) -> "StoredStages":
        self._check_window(successor)
        store, encoder = self.store, successor.encoder
        with store.transaction():
            id = store_settings(store, self, successor)
            stages = StoredStages(store, successor.settings, encoder, self._threads, self._spread)
        store.settings, store.settings_id = stages.settings, id
        store.residents.clear()
        return stages

    def _start(self, settled: Model) -> None:
        super()._start(settled)
        # What a pruned state holds of old items depends on its last sweep, so none is recalled.
        self.history.keep_for_state(recall=not self.store.prune)

    def _given(self, answers: Assignments) -> Assignments:
        """End a block: let idle keys leave memory, and give the answers their final form."""
        self.store.residents.evict_idle(self.history)
        return hide_old_addresses(answers) if self.store.prune else answers

    def _check_window(self, stages: Stages) -> None:
        if self.store.prune and stages.settings.window_of(stages.asked) == Window():
            raise ValueError("pruning needs a window, such as 50000 or 7d")

    def _recall(self, batch: Batch) -> Recall:
        """Bring the batch's keys into memory, and look for its ids among the older items."""
        keys: Sequence[Id | None] = batch.keys or [None]
        ranks = {key: rank for rank, key in enumerate(dict.fromkeys(keys))}
        streams = [self.store.residents.fetch(self.history, canonical(key)) for key in ranks]
        rows = np.zeros(batch.size, np.int64)
        if len(ranks) > 1:
            rows = np.fromiter(map(ranks.__getitem__, keys), np.int64, batch.size)
        ids, kept = [stream.id for stream in streams], [stream.kept for stream in streams]
        recall = Recall(self.store, self.history, batch, np.array(ids)[rows])
        if not self.store.prune and any(kept):
            recall.search(np.array(kept)[rows])
        return recall
