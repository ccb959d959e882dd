"""The public object."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self, TypeVar

from l3m_fast.history import History
from l3m_fast.model import Model
from l3m_fast.reading import EncoderLike, Reader
from l3m_fast.records import Chunk, Fields, Wants, chunks
from l3m_fast.results import Assignment, Assignments
from l3m_fast.signals import kinds
from l3m_fast.window import Window, WindowLike

T = TypeVar("T")
ModelLike = Model | str | os.PathLike[str]

_ANY_CONTENT = Wants(("title", "text"), vector="vector", content=("title", "text", "vector"))


def cores() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Clusterer:
    """Assigns each item, as it arrives, to a cluster whose id never changes.

    >>> feed = Clusterer(Model.threshold(0.5))
    >>> feed.add_many(["red apple pie", "train strike", "Red apple pie!"]).cluster
    array([0, 1, 0])
    >>> feed.add("train strike ends").link
    1

    Args:
        model: a `Model`, a preset's name or a path. By default `vectors` if the first good record
            has a vector, else `news`.
        window: link only to this many items, or this far back ("7d"). By default the model's.
        key: a field whose values split the input into independent streams.
        fields: where to find a role, such as {"text": "payload.body"}.
        sample: draw each link from the model's distribution, by `seed` and position.
        granularity: above 0 makes clusters finer, and below 0 coarser.
        embed: an encoder's name or folder, or any function from a list of texts to a 2-D array.
        threads: by default, every core. They change no answer.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        window: WindowLike | None = None,
        key: str | None = None,
        fields: Mapping[str, str] | None = None,
        sample: bool = False,
        seed: int = 0,
        granularity: float = 0.0,
        embed: EncoderLike | None = None,
        threads: int | None = None,
    ) -> None:
        if threads is not None and not (isinstance(threads, int) and threads >= 1):
            raise ValueError(f"threads must be 1 or more, not {threads!r}")
        self.fields = Fields(fields, key)
        self.model: Model | None = None
        """The model in use, once the first good record has settled it."""
        self._window = None if window is None else Window.parse(window)
        self._sample, self._seed, self._granularity = sample, int(seed), granularity
        self._embed, self._threads = embed, min(threads or cores(), 256)
        self._lock = threading.Lock()
        self._unusable: str | None = None
        if embed is not None and model in (None, "news"):
            model = "news-embed"
        self._asked = None if model is None else self._adjusted(Model.find(model))
        if self._asked is None:
            self._adjusted(Model.preset("news"))  # bad settings fail now, not at the first record
        elif embed or not any(isinstance(s, kinds.Cosine) for s in self._asked.signals):
            self._start(self._asked.settled(vectors=True))

    def add(self, item: Any) -> Assignment:
        """Cluster a mapping, a string or a 1-D array. A bad one raises ValueError."""
        with self._lock:
            if self.model is not None and self._reader.encoder is None:
                record = self.fields.one(item, self._reader.wants)
                answer = self._guarded(self._history.add_one, *record)
            else:
                answers = self._add_chunk(Chunk([item]))
                answer = answers.errors[0] if answers.errors else answers[0]
        if isinstance(answer, str):
            raise ValueError(answer)
        return answer

    def add_many(self, items: Any) -> Assignments:
        """Cluster an iterable, data frame or 2-D array. Bad items get errors, and a warning."""
        answers = Assignments.concatenate([self.add_chunk(chunk) for chunk in chunks(items)])
        if answers.errors:
            row, why = next(iter(answers.errors.items()))
            count = f"{len(answers.errors)} of {len(answers)} items"
            warnings.warn(f"{count} were not clustered; the first, row {row}: {why}", stacklevel=2)
        return answers

    def add_chunk(self, chunk: Chunk) -> Assignments:
        """Cluster one block from a reader, without a warning."""
        with self._lock:
            return self._add_chunk(chunk)

    def close(self) -> None:
        """Take no more items."""
        with self._lock:
            self._unusable = "this clusterer is closed"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _adjusted(self, model: Model) -> Model:
        changes: dict[str, Any] = {"rule": "sample"} if self._sample else {}
        if self._granularity:
            changes["granularity"] = model.granularity + self._granularity
        return model.replace(**changes) if changes else model

    def _start(self, model: Model) -> None:
        window = self._window or Window.parse(model.window)
        history = History(model, window, self._threads, self._seed)
        if self._embed is not None and history.inputs.vector is None:
            raise ValueError(
                f"the model {model.name!r} reads no vector, so it cannot use an encoder"
            )
        encoder = model.embed if self._embed is None else self._embed
        self._reader = Reader(self.fields, history.inputs.wants, encoder, self._threads)
        self._history, self.model = history, model

    def _add_chunk(self, chunk: Chunk) -> Assignments:
        if self.model is None:
            kind = self.fields.first_kind(chunk)
            if kind is None:
                errors = (
                    Fields(self.fields.mapping, self.fields.key).batch(chunk, _ANY_CONTENT).errors
                )
                return Assignments.refused(len(chunk), errors)
            preset = "vectors" if kind == "vector" else "news"
            self._start(
                (self._asked or self._adjusted(Model.preset(preset))).settled(kind == "vector")
            )
        return self._guarded(self._history.add_batch, self._reader.batch(chunk))

    def _guarded(self, step: Callable[..., T], *arguments: Any) -> T:
        """Run a step that changes the history. One cut short must not lead to wrong answers."""
        if self._unusable:
            raise ValueError(self._unusable)
        self._unusable = "this clusterer was interrupted inside a block; start a new one"
        result = step(*arguments)
        self._unusable = None
        return result
