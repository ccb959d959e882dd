"""One-pass training on a labelled stream that comes piece by piece."""

from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import structs

from l3m_fast.clusterer import cores
from l3m_fast.history.labelled import LabelledHistory
from l3m_fast.history.reading import EncoderLike
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples, checked_batch
from l3m_fast.learn.link_tuning import with_threshold
from l3m_fast.learn.links import METHODS, LinkFit
from l3m_fast.learn.training import (
    Like,
    check_settings,
    described,
    labelled_reader,
    reported,
    starting_model,
    warn_of_unread,
)
from l3m_fast.learn.tuning import PENALTIES, Scored
from l3m_fast.model import Model, kinds
from l3m_fast.model.window import Window, WindowLike
from l3m_fast.records import Chunk, Fields, chunks

_GAMMA = 0.2


class OnlineTrainer:
    """Takes one step per labelled item, and keeps only the window. Piece sizes change nothing.

    >>> trainer = OnlineTrainer([{"kind": "text"}], window=1000)
    >>> trainer.add_many([{"text": "red apple", "label": 1}, {"text": "rail strike", "label": 2}])
    >>> trainer.add_many([{"text": "red apples", "label": 1}])
    >>> trainer.model()
    Model('trained', rule='mass', gamma=0.2, signals=1)

    The arguments are those of `train`. Nothing can be tuned in one pass: `gamma` is 0.2 by
    default, and `penalty` is lambda.
    """

    def __init__(
        self,
        like: Like | None = None,
        *,
        method: str = "l3m",
        gamma: float | None = None,
        penalty: float = PENALTIES[0],
        window: WindowLike | None = None,
        key: str | None = None,
        fields: Mapping[str, str] | None = None,
        date_order: str | None = None,
        embed: EncoderLike | None = None,
        threads: int | None = None,
    ) -> None:
        check_settings(method, gamma, None, tuple(METHODS), threads)
        if not 0 <= penalty <= 1:
            raise ValueError(f"penalty must be from 0 to 1, not {penalty}")
        Window.parse(window)
        for number, signal in enumerate(() if like is None else described(like).signals, 1):
            if isinstance(signal, kinds.Table) and not (signal.values or signal.weights):
                raise ValueError(
                    f"signal {number} is a table with no 'values', and one pass cannot look ahead "
                    "for the frequent ones; list them"
                )
        self.fields = Fields(fields, key, date_order)
        self._like, self._window, self._embed = like, window, embed
        self._method, self._penalty, self._threads = method, penalty, threads or cores()
        self._gamma = _GAMMA * (method == "l3m") if gamma is None else gamma
        self._fit: LinkFit | None = None
        self._rows = 0

    def add_many(self, items: Any) -> None:
        """Learn from anything that `Clusterer.add_many` takes. A bad item raises ValueError."""
        for chunk in chunks(items):
            self.add_chunk(chunk)

    def add_chunk(self, chunk: Chunk) -> None:
        """Learn from one block of a reader or, if it has a bad record, from none of it."""
        if not len(chunk):
            return
        if not self._rows:
            self._start, _ = starting_model(
                self._like, [chunk], self.fields, self._window, self._embed
            )
            self._reader = labelled_reader(self._start, self.fields, self._embed, self._threads)
        batch = checked_batch(chunk, self._reader, self._rows)
        if self._fit is None:
            blank = self._start.untrained()
            self._history = LabelledHistory(blank, self._threads)
            self._fit = LinkFit(self._history, blank, self._method, self._gamma, self._penalty)
        self._rows += len(chunk)
        rows = self._history.take(batch)
        self._fit.run_as_read(rows)
        self._history.leave_alone()
        self._history.entered()

    def model(self, dev: Any = None) -> Model:
        """The model so far; with `dev` items, its threshold is tuned and it is scored on them."""
        return self.tuned(None if dev is None else chunks(dev))

    def tuned(self, dev: Iterable[Chunk] | None) -> Model:
        """As `model`, for dev items in a reader's chunks."""
        if self._fit is None:
            raise ValueError("cannot train: there are no items")
        model = self._fit.model()
        warn_of_unread(self._start, self.fields)
        settings = {"gamma": self._gamma, "lambda": self._penalty, "passes": 1}
        if dev is None:
            report: dict[str, str | float] = {"method": self._method, **settings}
            return structs.replace(model, name="trained", report=report)
        held = Examples.read(dev, self._reader)
        held.require("tune on the dev items")
        corpus = Corpus(self._start, held, self._threads)
        best = with_threshold(Scored(0, model, settings), corpus)
        return reported(best, self._method, "dev", self._start, corpus.score(self._start))
