"""Adapt a state's model to the corrections that people have made to its stories.

The items around the corrections are clustered again, labelled by the stories that they are in now.
Those of corrected stories count most. The others stand for all that the model got right: without
them, a few labelled stories would have nothing to be told apart from.
"""

import os
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from l3m_fast.clusterer import cores
from l3m_fast.history.labelled import StoredVectors
from l3m_fast.learn import joining
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.training import labelled_reader, reported, train_examples, warn_of_unread
from l3m_fast.learn.tuning import Scored
from l3m_fast.model import Model
from l3m_fast.model.settings import FUNCTION, Settings
from l3m_fast.records import Fields, Id, chunks
from l3m_fast.results import canonical
from l3m_fast.store import database, live_segments
from l3m_fast.store.opening import open_for_reading
from l3m_fast.store.query.answers import Item
from l3m_fast.store.query.reader import StateReader

_AROUND = 2000
"""Items before and after each member of a corrected story that are trained on with it."""
_MOST_ITEMS = 40_000
_EMPHASIS = 10.0
"""How much more an item of a corrected story counts."""
_STEP, _MOST_STEPS = 0.1, 30


def train_from_state(
    state: str | os.PathLike[str], *, seed: int = 0, threads: int | None = None
) -> Model:
    """The model of a state file, adapted to the merges, moves and splits made in it."""
    threads = threads or cores()
    with StateReader(state) as reader:
        settings, items = reader.settings(), list(_near_corrections(reader))[-_MOST_ITEMS:]
    if not items:
        raise ValueError(
            f"{os.fspath(state)} has no corrections to learn from; make some with l3m merge or "
            "l3m move"
        )
    assert settings.model is not None
    start = structs.replace(settings.adjusted(settings.model), rule=settings.model.rule)
    if settings.window is not None:
        start = start.replace(window=settings.window_of(start).spelled())
    examples, corrected = _examples(os.fspath(state), settings, start, items, threads)
    if start.rule == "join":
        with threadpool_limits(1, "blas"):
            corpus = Corpus(start, examples, threads)
            model = _adapted(joining.levelled(start), corpus, corrected[corpus.rows], seed)
            best = Scored(corpus.score(model), model, {"corrected items": int(corrected.sum())})
            model = reported(best, "join", "the state's stories", start, corpus.score(start))
    else:
        model = train_examples(start, examples, None, method="join", seed=seed, threads=threads)
    # The state will apply its own granularity to this model again.
    return joining.shifted(model, settings.granularity or 0, settings.granularity or 0)


def _near_corrections(reader: StateReader) -> Iterator[tuple[Item, bool]]:
    """The items near a member of a corrected story, each with whether it is such a member."""
    touched: defaultdict[Id | None, set[int]] = defaultdict(set)
    for change in reader.corrections():
        touched[change.key] |= {reader.story(id, change.key) for id in (change.story, change.other)}
    for key, stories in touched.items():
        waiting: deque[Item] = deque(maxlen=_AROUND)
        following = 0
        for item in reader.items(key):
            if item.story in stories:
                yield from ((earlier, False) for earlier in waiting)
                waiting.clear()
                following = _AROUND + 1
            if following:
                following -= 1
                yield item, item.story in stories
            else:
                waiting.append(item)


def _examples(
    path: str, settings: Settings, model: Model, items: list[tuple[Item, bool]], threads: int
) -> tuple[Examples, NDArray[np.bool_]]:
    """The items as examples, and which are of corrected stories.

    Vectors that no named encoder can make again are read from the state, which has the window's.
    """
    encoder = None if settings.embed == FUNCTION else settings.embed or model.embed
    history = StoredVectors(model, settings.window_of(model), 1)
    field = None if encoder else history.inputs.vector
    if field:
        with closing(open_for_reading(path)) as db:
            keys = {canonical(item.key) for item, _ in items}
            for stream in database.stored_streams(db, path):
                if stream.key in keys:
                    live_segments.load(db, path, history, stream)
        items = [pair for pair in items if pair[0].position >= history.span(pair[0].key).kept]
        if not any(corrected for _, corrected in items):
            raise ValueError(
                f"the corrected items of {path} have left the window with their vectors"
            )

    def record(item: Item) -> dict[str, Any]:
        roles = {
            name: getattr(item, name) for name in ("title", "text", "time", "author", "source")
        }
        vector = {field: history.vector(item.key, item.position)} if field else {}
        return roles | vector | {"label": item.story, "stream": str(item.key)}

    fields = Fields(key="stream")
    fields.times.counts_seconds = True
    reader = labelled_reader(structs.replace(model, embed=encoder), fields, None, threads)
    examples = Examples.read(chunks([record(item) for item, _ in items]), reader)
    warn_of_unread(model, fields)
    examples.require("train")
    return examples, np.array([corrected for _, corrected in items])


def _adapted(start: Model, corpus: Corpus, corrected: NDArray[np.bool_], seed: int) -> Model:
    """Fit the scorers, and then make sure that stories grow or shrink as the corrections did."""
    weights, rng = np.where(corrected, _EMPHASIS, 1.0), np.random.default_rng(seed)
    model = joining.fit_join(
        start, corpus, rng, adapt=True, weights=weights, labelled=int(corrected.sum())
    )

    def coarseness(stories: NDArray[np.int64]) -> float:
        """The mean log of the size of an item's story."""
        return float(np.log(np.bincount(stories + 1)[stories + 1]).mean())

    before = coarseness(corpus.cluster(start))
    direction = float(np.sign(coarseness(corpus.labels) - before))
    for _ in range(_MOST_STEPS if direction else 0):
        if np.sign(coarseness(corpus.cluster(model)) - before) == direction:
            break
        model = joining.shifted(model, _STEP * direction, _STEP * direction)
    return joining.calibrated(model, corpus)
