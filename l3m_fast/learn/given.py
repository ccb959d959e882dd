"""Train and decode from the caller's own pair features or scores, through the same engine."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from l3m_fast.history.labelled import LabelledHistory
from l3m_fast.history.planning import link_weights
from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples, numbered
from l3m_fast.learn.link_tuning import Search
from l3m_fast.learn.links import METHODS
from l3m_fast.learn.training import check_settings
from l3m_fast.model import Model
from l3m_fast.model.model import FORMAT
from l3m_fast.model.window import Window
from l3m_fast.records import Batch, Wants
from l3m_fast.records.values import missing
from l3m_fast.results import Assignments

Floats = NDArray[np.float64]

RULES = ("best", "mass", "sample", "sum")
_WANTS = Wants(("label", "title", "text"), ("time", "given"))


def decode(
    scores: ArrayLike,
    gamma: float = 0.0,
    *,
    rule: str = "mass",
    window: int | None = None,
    seed: int = 0,
) -> Assignments:
    """Cluster n items in order from an n by n matrix. Ids and links are row numbers.

    Only `scores[i, j]` with j < i is read, and the dummy scores 0. -inf forbids a link and so,
    under the sum rule, its cluster.

    >>> decode([[0, 0, 0], [2, 0, 0], [-0.1, -0.1, 0]], gamma=1).cluster
    array([0, 0, 0])
    >>> decode([[0, 0, 0], [2, 0, 0], [-0.1, -0.1, 0]], rule="best").cluster
    array([0, 0, 1])
    """
    matrix = np.asarray(scores, float)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"scores must be a square matrix, not of shape {matrix.shape}")
    if rule not in RULES:
        raise ValueError(f"rule must be one of {', '.join(RULES)}, not {rule!r}")
    reach = _reach(window)
    links = _links(matrix[..., None], reach, "scores", lambda values: values < np.inf)
    model = given_model([1.0], rule=rule, gamma=gamma, window=Window(reach).spelled())
    examples = given_examples([[None] * len(matrix)], 1, reach)
    history = LabelledHistory(model, 1, seed)
    rows = history.take(examples.batch)
    if len(rows):
        history.give(0, links)
    history.pipeline.finish(len(rows))
    return history.answers(examples.batch, rows)


@dataclass(frozen=True)
class PairModel:
    """A link scorer over given features, s(i, j) = bias + weights · features[i, j], and a rule."""

    weights: tuple[float, ...]
    bias: float
    rule: str
    gamma: float
    window: int | None = None
    report: dict[str, str | float] = field(default_factory=dict)

    def scores(self, features: ArrayLike) -> Floats:
        """n by n, with -inf for each pair that is no link; for `LeftLinkingTrees`, say."""
        cube, reach = _cube(features, len(self.weights)), _reach(self.window)
        scores = np.full(cube.shape[:2], -np.inf)
        links = _links(cube, reach, "features", np.isfinite)
        scores[_band(len(cube), reach)] = links @ self.weights + self.bias
        return scores

    def decode(self, features: ArrayLike, *, rule: str | None = None, seed: int = 0) -> Assignments:
        """Cluster one stream, by the model's own rule unless another is named."""
        scores = self.scores(features)
        return decode(scores, self.gamma, rule=rule or self.rule, window=self.window, seed=seed)


def train_pairs(
    features: Any,
    labels: Any,
    dev: tuple[Any, Any] | None = None,
    *,
    method: str = "l3m",
    gamma: float | None = None,
    passes: int | None = None,
    window: int | None = None,
    measures: Sequence[str] = ("b3",),
    seed: int = 0,
) -> PairModel:
    """Learn a weight for each of the caller's pair features, whatever their scales.

    Args:
        features: an (n, n, d) array, of which `[i, j]` with j < i is read; or a list of them, one
            for each stream. A constant is added.
        labels: n labels, None or NaN for context; or a list of such lists.
        dev: features and labels to tune on. By default the last streams, or a tail.
        method: "l3m", "sum-link" or "bin-left-link".
        measures: the tuning aims at their mean.
    """
    check_settings(method, gamma, passes, tuple(METHODS))
    reach = _reach(window)
    links, whole = _streams(features, labels, reach, None)
    whole.require("train")
    width = links[0].shape[1]
    dev_links, (head, held) = links, whole.split()
    if dev is not None:
        head, (dev_links, held) = whole, _streams(*dev, reach, width)
        held.require("tune on the dev items")
    centre, scale = _standard(links)
    like = given_model([0.0] * width, window=window, measures=measures)

    def corpus(examples: Examples, source: list[Floats]) -> Corpus:
        made = Corpus(like, examples, 1)
        firsts = np.unique(examples.streams, return_index=True)[1]
        for stream, original in enumerate(examples.batch.numbers[firsts, 0].tolist()):
            made.history.give(stream, (source[int(original)] - centre) / scale)
        return made

    search = Search(method, gamma, passes, seed)
    best = search.best(like, corpus(head, links), corpus(held, dev_links))
    if head is not whole:
        best = search.again(like, corpus(whole, links), best)
    bias, *standard = link_weights(best.model)
    weights = standard / scale
    return PairModel(
        tuple(weights.tolist()),
        float(bias - weights @ centre),
        best.model.rule,
        best.model.gamma,
        window,
        {"method": method, "score": best.score, **best.settings},
    )


def given_model(weights: Sequence[float], **fields: Any) -> Model:
    signals = [{"kind": "given", "index": at, "weights": [w]} for at, w in enumerate(weights)]
    return Model.from_dict({"format": FORMAT, "signals": signals, **fields})


def given_examples(streams: Sequence[Sequence[Any]], width: int, reach: int) -> Examples:
    """Items that hold only a label and where their links' features lie, as `_links` lays them out.

    No signal reads their time, so it carries their stream's number through any split.
    """
    numbers = []
    for stream, labels in enumerate(streams):
        items = np.arange(len(labels))
        sizes = np.minimum(items, reach)
        starts = (np.cumsum(sizes) - items) * width  # of the link to item 0, were it in reach
        numbers.append(np.column_stack([np.full(len(items), stream), starts]))
    table = np.concatenate(numbers, dtype=float)
    codes = numbered(None if missing(n) else n for labels in streams for n in labels).tolist()
    names: list[str | None] = [None if code < 0 else str(code) for code in codes]
    keys = table[:, 0].astype(int).tolist() if len(streams) > 1 else None
    return Examples.of(Batch(len(table), None, keys, [names, None, None], table, None, {}), _WANTS)


def _reach(window: int | None) -> int:
    count, seconds = Window.parse(window)
    if seconds < np.inf:
        raise ValueError(f"given pairs have no times, so window must be a count, not {window!r}")
    return count


def _band(size: int, reach: int) -> NDArray[np.bool_]:
    return np.triu(np.tri(size, k=-1, dtype=np.bool_), -min(reach, size))


def _cube(features: ArrayLike, width: int | None) -> NDArray[Any]:
    cube = np.asarray(features)
    size = len(cube) if cube.ndim else 0
    if cube.ndim != 3 or cube.shape != (size, size, width or max(cube.shape[2], 1)):
        raise ValueError(f"features must have shape (n, n, {width or 'd'}), not {cube.shape}")
    return cube


def _links(cube: NDArray[Any], reach: int, name: str, sound: Callable[[Any], Any]) -> Floats:
    """(links, features): each item's links within the window, oldest first."""
    band = _band(len(cube), reach)
    links: Floats = cube[band].astype(float, copy=False)
    for link, column in np.argwhere(~sound(links))[:1]:
        i, j = np.argwhere(band)[link]
        raise ValueError(f"{name}[{i}, {j}] holds {links[link, column]}")
    return links


def _streams(
    features: Any, labels: Any, reach: int, width: int | None
) -> tuple[list[Floats], Examples]:
    if not len(features) or np.ndim(features[0]) != 3:
        features, labels = [features], [labels]
    if len(features) != len(labels):
        raise ValueError(f"there are {len(features)} streams, but {len(labels)} lists of labels")
    links = []
    for number, (stream, names) in enumerate(zip(features, labels, strict=True)):
        try:
            cube = _cube(stream, width)
            if len(cube) != len(names):
                raise ValueError(f"there are {len(cube)} items, but {len(names)} labels")
            links.append(_links(cube, reach, "features", np.isfinite))
        except ValueError as error:
            raise ValueError(f"stream {number}: {error}") from None
        width = cube.shape[2]
    return links, given_examples(labels, links[0].shape[1], reach)


def _standard(links: list[Floats]) -> tuple[Floats, Floats]:
    """Each feature's mean, and the size of its deviations, so that one step size suits all.

    Deviations are weighted by their own size. The standard deviation would blow up a rare flag.
    """
    centre = sum(part.sum(axis=0) for part in links) / sum(map(len, links))
    squares = np.sum([((part - centre) ** 2).sum(axis=0) for part in links], axis=0)
    sizes = np.sum([abs(part - centre).sum(axis=0) for part in links], axis=0)
    scale = squares / np.where(sizes > 0, sizes, 1)
    return np.asarray(centre), np.where(scale > 1e-10 * abs(centre), scale, np.inf)
