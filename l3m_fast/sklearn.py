"""A scikit-learn estimator (the `sklearn` extra)."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from l3m_fast.clusterer import Clusterer, warn_of
from l3m_fast.extras import require
from l3m_fast.history.reading import EncoderLike
from l3m_fast.model import Model
from l3m_fast.model.settings import ModelLike
from l3m_fast.model.window import WindowLike
from l3m_fast.records import chunks, tables
from l3m_fast.results import Assignments

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import murmurhash3_32
from sklearn.utils.validation import check_is_fitted, validate_data

FOLDED_WIDTH = 2048
"""A sparse matrix with more columns is "folded": projected at random onto this many."""
_COPIES = 8
"""How many folded columns share each sparse one, so that no single collision counts for much."""
_ROWS = 1024
_LEAST_COSINE = 0.08
"""Two sparse rows that have less in common are not compared further."""


class StreamClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters rows in one pass, in their order.

    `X` is a dense or sparse matrix, whose rows are compared by direction; or texts, mappings or a
    data frame of records. A bad record gets the label -1, and a warning.

    >>> stories = StreamClustering(threshold=0.5).fit(["red apple pie", "train strike"])
    >>> stories.predict(["the train strike", "heavy snow"])
    array([ 1, -1])

    Args:
        threshold: instead of a model, join the nearest earlier row if their cosine is above this.
            The other arguments are those of `Clusterer`.

    Attributes:
        labels_: the story of each row of the last `fit` or `partial_fit`. Merges leave gaps in
            the numbers, and `clusterer_.story(label)` follows an earlier label through them.
        n_clusters_: how many stories there are, of all rows since `fit`.
        clusterer_: the `Clusterer`, which holds the rows of the window.
    """

    def __init__(
        self,
        model: ModelLike | None = None,
        *,
        threshold: float | None = None,
        window: WindowLike | None = None,
        granularity: float = 0.0,
        fields: Mapping[str, str] | None = None,
        date_order: str | None = None,
        embed: EncoderLike | None = None,
        threads: int | None = None,
    ) -> None:
        self.model = model
        self.threshold = threshold
        self.window = window
        self.granularity = granularity
        self.fields = fields
        self.date_order = date_order
        self.embed = embed
        self.threads = threads

    def fit(self, X: Any, y: object = None) -> Self:
        """Forget all earlier rows, and cluster these. `y` is ignored."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        return self.partial_fit(X)

    def partial_fit(self, X: Any, y: object = None) -> Self:
        """Cluster these rows after the earlier ones, as one `fit` on them all would."""
        first = not hasattr(self, "clusterer_")
        parts = self._parts(X, first)
        if first:
            settings = self.get_params(deep=False)
            if self._holds_terms(X):
                settings["model"] = _model_for_terms()
            self.clusterer_, self.n_clusters_ = Clusterer(**settings), 0
        answers = Assignments.concatenate([self.clusterer_.add_many(part) for part in parts])
        self.labels_ = answers.story
        absorbed = sum(map(len, answers.merged.values()))
        self.n_clusters_ += int((answers.new & ~answers.repeat).sum()) - absorbed
        return self

    def predict(self, X: Any) -> NDArray[np.int64]:
        """The story that each row would join if it came next, or -1. Nothing is added."""
        check_is_fitted(self, "clusterer_")
        rows = (row for part in self._parts(X, False) for row in _rows(part))
        labels, errors = [], {}
        for at, row in enumerate(rows):
            found = self.clusterer_.lookup_row(row)
            labels.append(-1 if found.new[0] and not found.repeat[0] else found.story[0])
            if found.errors:
                errors[at] = found.errors[0]
        warn_of(errors, len(labels))
        return np.array(labels, np.int64)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _holds_terms(self, X: Any) -> bool:
        """Whether `X` is taken for a vectoriser's output, which the preset has learned folded."""
        return bool(sparse.issparse(X)) and self.model is None and self.threshold is None

    def _parts(self, X: Any, first: bool) -> Any:
        """`X`, checked, in pieces that the clusterer takes."""
        if _holds_records(X):
            return [X]
        floats = [np.float64, np.float32]
        X = validate_data(self, X, reset=first, accept_sparse="csr", dtype=floats)
        if first:
            self._folds = self._holds_terms(X) or (sparse.issparse(X) and X.shape[1] > FOLDED_WIDTH)
        parts = (X[start : start + _ROWS] for start in range(0, X.shape[0], _ROWS))
        if getattr(self, "_folds", False):
            return map(_folded, parts)
        return (part.toarray() for part in parts) if sparse.issparse(X) else parts


def _model_for_terms() -> Model:
    """`vectors`, looking further: a vectoriser's cosines are lower than those of embeddings."""
    model = Model.preset("vectors")
    floor = model.bias + _LEAST_COSINE * model.signals[0].weights[0]
    return model.replace(join=model.to_dict()["join"] | {"floor": floor}, granularity=-0.5)


def _holds_records(X: Any) -> bool:
    if (columns := tables.columns(X)) is not None:
        heads = (np.asarray(column[:1]) for column in columns.values())
        return any(head.dtype.kind in "OUS" or head.ndim > 1 for head in heads)
    if sparse.issparse(X) or getattr(X, "ndim", 1) != 1 or not hasattr(X, "__iter__"):
        return False
    if isinstance(X, Iterator):
        return True
    return any(isinstance(item, str | Mapping) for item in X)


def _rows(items: Any) -> Iterator[Any]:
    for chunk in chunks(items):
        if chunk.columns:
            cells = zip(*map(tables.values, chunk.columns.values()), strict=True)
            yield from (dict(zip(chunk.columns, row, strict=True)) for row in cells)
        else:
            yield from chunk.rows


def _folded(rows: Any) -> Any:
    """A fixed sparse random projection, which keeps a cosine to about 1 / sqrt(FOLDED_WIDTH)."""
    cells = sparse.coo_array(rows)
    hashes = np.array([murmurhash3_32(cells.col.astype(np.int32), seed) for seed in range(_COPIES)])
    band = FOLDED_WIDTH // _COPIES
    columns = hashes % band + band * np.arange(_COPIES)[:, None]
    values = np.where(hashes < 0, -cells.data, cells.data)
    places = np.tile(cells.row, _COPIES), columns.ravel()
    return sparse.coo_array((values.ravel(), places), (rows.shape[0], FOLDED_WIDTH)).toarray()
