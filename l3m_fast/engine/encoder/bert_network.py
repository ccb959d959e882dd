"""Hand a BERT model's weights to the kernels, and run them on tokenised texts."""

import itertools
import queue
import weakref
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from l3m_fast.engine.encoder import transformer
from l3m_fast.engine.encoder.transformer import Bert, Linear, Norm, Workspace
from l3m_fast.engine.runtime.memory import Struct
from l3m_fast.engine.vectors.panels import PANEL, set_columns

S = TypeVar("S", bound=Struct)


class BertNetwork:
    """Gives each tokenised text its token vectors. Several threads may call it at once.

    `weights` and `config` are named as in the transformers library. A missing one is a KeyError,
    and one of the wrong shape a ValueError.
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]], config: Mapping[str, Any]) -> None:
        width, heads = config["hidden_size"], config["num_attention_heads"]
        inner = config["intermediate_size"]
        if min(heads, config["num_hidden_layers"]) < 1 or width % heads or (width | inner) % 2:
            raise ValueError("its layers' sizes must be even, and its heads of one size")

        def weight(name: str, *shape: int) -> NDArray[np.float32]:
            """Checked, as the kernels trust the sizes. A size of -1 allows any."""
            array = np.ascontiguousarray(weights[name], np.float32)
            if array.shape != tuple(len(array) if size < 0 else size for size in shape):
                raise ValueError(f"{name} has the shape {array.shape}, against its config.json")
            return array

        def linear(name: str, units: int, inputs: int) -> list[NDArray[np.float32]]:
            return [weight(f"{name}.weight", units, inputs), weight(f"{name}.bias", units)]

        def set_norm(norm: Norm, name: str) -> None:
            norm.scales.assign(weight(f"{name}.LayerNorm.weight", width))
            norm.biases.assign(weight(f"{name}.LayerNorm.bias", width))

        self._words, positions, segments = (
            weight(f"embeddings.{kind}_embeddings.weight", -1, width)
            for kind in ("word", "position", "token_type")
        )
        self._positions = positions + segments[0]  # A lone text is all of segment 0.
        self._spare: queue.SimpleQueue[Workspace] = queue.SimpleQueue()
        bert = self._bert = self._owned(Bert.create(), transformer.free_bert)
        bert.heads, bert.epsilon = heads, config.get("layer_norm_eps", 1e-12)
        set_norm(bert.norm, "embeddings")
        for name in (f"encoder.layer.{n}" for n in range(config["num_hidden_layers"])):
            layer = bert.layers.push()
            query, key, value = (
                linear(f"{name}.attention.self.{part}", width, width)
                for part in ("query", "key", "value")
            )
            query = [part * (heads / width) ** 0.5 for part in query]
            _set_linear(layer.attend, *map(np.concatenate, zip(query, key, value, strict=True)))
            _set_linear(layer.mix, *linear(f"{name}.attention.output.dense", width, width))
            _set_linear(layer.expand, *linear(f"{name}.intermediate.dense", inner, width))
            _set_linear(layer.shrink, *linear(f"{name}.output.dense", width, inner))
            set_norm(layer.mix_norm, f"{name}.attention.output")
            set_norm(layer.shrink_norm, f"{name}.output")

    def __call__(self, texts: list[list[int]]) -> list[NDArray[np.float32]]:
        edges = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        embeddings = self._words[list(itertools.chain.from_iterable(texts))]
        embeddings += np.concatenate([self._positions[: len(text)] for text in texts])
        try:
            work = self._spare.get_nowait()
        except queue.Empty:
            work = self._owned(Workspace.create(), transformer.free_workspace)
        transformer.forward(self._bert, work, embeddings, edges)
        tokens = work.tokens.view().reshape(embeddings.shape).copy()
        self._spare.put(work)
        return np.split(tokens, edges[1:-1])

    def _owned(self, record: S, free: Callable[[S], None]) -> S:
        free(record)  # Compile it now: that is not safe later, inside the garbage collector.
        weakref.finalize(self, free, record).atexit = False
        return record


def _set_linear(linear: Linear, weights: NDArray[np.float32], biases: NDArray[np.float32]) -> None:
    """`weights` has a row for each unit. It is scaled as far as 16 bits and its length allow."""
    by_length = np.linalg.norm(weights, axis=1) / transformer.WEIGHT_NORM
    scales = np.maximum(by_length, abs(weights).max(axis=1) / 32767) + 1e-30
    padding = 0, -len(weights) % PANEL
    set_columns(linear.panels, weights / scales[:, None])
    linear.scales.assign(np.pad(scales, padding))
    linear.biases.assign(np.pad(biases, padding))
