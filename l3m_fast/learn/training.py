"""`train`: from labelled items to a model."""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import structs
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from l3m_fast.clusterer import cores
from l3m_fast.history.labelled import LabelledHistory
from l3m_fast.history.picking import pick_preset
from l3m_fast.history.reading import EncoderLike, Reader
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples, with_tables
from l3m_fast.learn.join_tuning import tuned_join
from l3m_fast.learn.link_tuning import Search, steadied
from l3m_fast.learn.links import METHODS
from l3m_fast.learn.tuning import Job, Scored
from l3m_fast.model import Model, kinds
from l3m_fast.model.model import FORMAT, read_json
from l3m_fast.model.settings import embedding_twin
from l3m_fast.model.window import Window, WindowLike
from l3m_fast.records import Chunk, Fields, chunks

Like = Model | str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any]

_log = logging.getLogger("l3m_fast")


def train(
    items: Any,
    dev: Any = None,
    *,
    key: str | None = None,
    fields: Mapping[str, str] | None = None,
    date_order: str | None = None,
    **settings: Any,
) -> Model:
    """Learn a model from items with a `label`. Its `report` has the dev score and the settings.

    `items` and `dev` are anything that `Clusterer.add_many` takes, and `key`, `fields` and
    `date_order` are as for `Clusterer`. `train_chunks` describes the other settings.
    """
    roles = Fields(fields, key, date_order)
    return train_chunks(chunks(items), None if dev is None else chunks(dev), roles, **settings)


def train_chunks(
    items: Iterable[Chunk],
    dev: Iterable[Chunk] | None,
    fields: Fields,
    *,
    like: Like | None = None,
    method: str = "join",
    gamma: float | None = None,
    passes: int | None = None,
    window: WindowLike | None = None,
    embed: EncoderLike | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = False,
) -> Model:
    """Learn a model from a reader's chunks.

    Args:
        dev: what settings are tuned on. By default the last streams, or a tail, of `items`.
        like: the signals: a model, a preset's name, a list of signals, or a file with either.
        method: "join", "l3m", "sum-link" or "bin-left-link".
        gamma, passes: tuned unless given.
        window: by default that of `like`. The model keeps it as its own default.
        progress: show a bar on standard error.
    """
    check_settings(method, gamma, passes, threads=threads)
    threads = threads or cores()
    start, items = starting_model(like, items, fields, window, embed)
    reader = labelled_reader(start, fields, embed, threads)
    whole = Examples.read(items, reader)
    if len(whole):
        warn_of_unread(start, fields)
    held = None if dev is None else Examples.read(dev, reader)
    return train_examples(
        start,
        whole,
        held,
        method=method,
        gamma=gamma,
        passes=passes,
        seed=seed,
        threads=threads,
        progress=progress,
    )


def train_examples(
    start: Model,
    whole: Examples,
    dev: Examples | None,
    *,
    method: str,
    gamma: float | None = None,
    passes: int | None = None,
    seed: int = 0,
    threads: int,
    progress: bool = False,
) -> Model:
    """Learn a model over the signals of `start`, from examples read for it."""
    whole.require("train", start.window)
    if dev is not None:
        dev.require("tune on the dev items")
    head, held = whole.split() if dev is None else (whole, dev)
    start = with_tables(start, whole)
    layout = "Training {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with (
        # BLAS sums in another order on more threads, and a seed must give the same model.
        threadpool_limits(1, "blas"),
        tqdm(total=1000, disable=not progress, leave=False, bar_format=layout) as bar,
    ):
        corpus = Corpus(start, held, threads)
        baseline = corpus.score(start)
        job = Job(start, whole, head, held, corpus, seed, threads, lambda s: bar.update(1000 * s))
        if method == "join":
            best = tuned_join(job, gamma, passes)
        else:
            best = Search(method, gamma, passes, seed).finish(job)
            best = best if head is whole else steadied(best, whole, held, threads)
    if dev is not None and best.score < baseline and _serves(start, method, gamma):
        _log.warning("Training did not beat the starting model on dev, so its weights are kept.")
        best = Scored(baseline, start, {"kept start": 1})
    place = "dev" if dev is not None else "training items" if held is whole else "held-out items"
    return reported(best, method, place, start, baseline)


def _serves(start: Model, method: str, gamma: float | None) -> bool:
    """Whether the start is the kind of model asked for. Naming a link method asks for its rule."""
    return gamma in (None, start.gamma) and (method == "join" or start.rule == METHODS[method])


def reported(best: Scored, method: str, place: str, start: Model, baseline: float) -> Model:
    """The finished model, with what was chosen and how it scores beside its start."""
    if best.score < baseline:
        _log.warning("The starting model, %s, scores better than the trained one.", start.name)
    report: dict[str, str | float] = {
        "method": method,
        "tuned on": place,
        "score": round(best.score, 4),
        "start": start.name,
        "start score": round(baseline, 4),
        **{name: round(value, 8) for name, value in best.settings.items()},
    }
    return structs.replace(best.model, name="trained", report=report)


def warn_of_unread(model: Model, fields: Fields) -> None:
    """Point out the fields that signals read and no record had: those signals learn nothing.

    The presets are made to work without some fields, which many feeds lack.
    """
    optional = ("time", "kind", "channel", "source") if model.name in Model.presets() else ()
    unread = {
        names[-1]: None
        for signal in model.signals
        for names in fields_read(signal)
        if not any(name in fields.used or name in optional for name in names)
    }
    if unread:
        _log.warning(
            "No training item has %s, which the model reads; --field %s=NAME picks a field.",
            " or ".join(map(repr, unread)),
            next(iter(unread)),
        )


def fields_read(signal: kinds.Signal) -> Iterator[tuple[str, ...]]:
    """Groups of fields, of each of which the signal needs one."""
    if isinstance(signal, kinds.Bag):
        yield signal.fields
    elif not isinstance(signal, kinds.Vector):  # it may come from an encoder
        names = (getattr(signal, part, None) for part in ("field", "other", "text"))
        yield from ((name,) for name in names if name not in (None, "position"))
    for gate in (*signal.when, *signal.unless):
        yield from fields_read(gate)


def check_settings(
    method: str,
    gamma: float | None,
    passes: int | None,
    methods: Sequence[str] = ("join", *METHODS),
    threads: int | None = None,
) -> None:
    if method not in methods:
        raise ValueError(f"method must be one of {', '.join(methods)}, not {method!r}")
    if threads is not None and threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    if gamma is not None and not 0 <= gamma <= 1:
        raise ValueError(f"gamma must be from 0 to 1, not {gamma}")
    if gamma is not None and method not in ("l3m", "join"):
        raise ValueError(f"{method} has no gamma")
    if passes is not None and passes < 1:
        raise ValueError(f"passes must be 1 or more, not {passes}")


def described(like: Like) -> Model:
    """The model that `like` is, names or lists the signals of."""
    if isinstance(like, str | os.PathLike) and like not in Model.presets() and os.path.exists(like):
        try:
            content = read_json(like)
            return described(content if isinstance(content, list | dict) else [])
        except ValueError as error:
            raise ValueError(f"{os.fspath(like)}: {error}") from None
    if isinstance(like, Model | str | os.PathLike):
        return Model.find(like)
    fields = like if isinstance(like, Mapping) else {"signals": like}
    return Model.from_dict({"format": FORMAT, **fields})


def starting_model(
    like: Like | None,
    items: Iterable[Chunk],
    fields: Fields,
    window: WindowLike | None,
    embed: EncoderLike | None,
) -> tuple[Model, Iterable[Chunk]]:
    """The model to start from, for text or vectors as the first record has; and the chunks."""
    rest = iter(items)
    first = next(rest, None)
    kind = first and fields.first_kind(first)
    vectors = embed is not None or kind == "vector"
    if like is None:
        like = "vectors" if kind == "vector" else "news"
        if first and kind == "text":
            like = pick_preset(fields, first)
        if embed is not None:
            like = embedding_twin(like) or "news-embed"
    elif embed is not None and isinstance(like, str):
        like = embedding_twin(like) or like
    model = described(like).settled(vectors)
    if window is not None:
        model = structs.replace(model, window=Window.parse(window).spelled(), horizon=None)
    if embed is not None:
        model = structs.replace(model, embed=None if callable(embed) else os.fspath(embed))
    return model, rest if first is None else itertools.chain([first], rest)


def labelled_reader(
    model: Model, fields: Fields, embed: EncoderLike | None, threads: int
) -> Reader:
    """A reader of the model's fields and the label."""
    wants = LabelledHistory(model, 1).inputs.wants
    if embed is not None and wants.vector is None:
        raise ValueError(f"the model {model.name!r} reads no vector, so it cannot use an encoder")
    return Reader(fields, wants, model.embed if embed is None else embed, threads)
