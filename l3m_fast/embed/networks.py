"""Choose how to run a model: BERT on our own kernels, and any other under ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.embed.model_files import WEIGHTS, ModelFiles
from l3m_fast.embed.onnx_network import OnnxNetwork
from l3m_fast.engine.encoder.bert_network import BertNetwork
from l3m_fast.extras import require

Network = Callable[[list[list[int]]], list[NDArray[np.float32]]]
"""Gives each tokenised text its token vectors or, if the model pools them, its own vector."""

_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
_TRIAL = [list(range(3, 19))]


def load_network(files: ModelFiles) -> Network:
    weights, config = files.first_of(*WEIGHTS), files.settings("config.json")
    unlike = [name for name, value in _BERT.items() if config.get(name, value) != value]
    if weights.suffix == ".onnx":
        exported = OnnxNetwork(weights)
        return exported if unlike else _converted(exported, weights, config)
    if unlike:
        raise files.refusal(
            f"it has no ONNX file, and its {unlike[0]} is {config[unlike[0]]!r} where only "
            f"{_BERT[unlike[0]]!r} can be run without one; name an ONNX export of the model"
        )
    stored = require("safetensors.numpy", "embed").load_file(weights)
    try:
        return BertNetwork({name.removeprefix("bert."): w for name, w in stored.items()}, config)
    except KeyError as missing:
        raise files.refusal(f"it lacks {missing}") from None


def _converted(exported: OnnxNetwork, path: Path, config: dict[str, Any]) -> Network:
    """Our kernels with an export's weights, if a trial shows that it is plain BERT; else itself."""
    onnx = require("onnx", "embed")
    graph = onnx.load(path).graph
    weights = {
        w.name.removeprefix("bert."): onnx.numpy_helper.to_array(w) for w in graph.initializer
    }
    # Exports drop the names of the matrices, but each product is added to a bias that has one.
    matrices = {n.output[0]: weights.get(n.input[1]) for n in graph.node if n.op_type == "MatMul"}
    for node in (node for node in graph.node if node.op_type == "Add"):
        for bias, product in (node.input, node.input[::-1]):
            if bias.endswith(".bias") and (matrix := matrices.get(product)) is not None:
                weights[bias.removeprefix("bert.").removesuffix("bias") + "weight"] = matrix.T
    try:
        network = BertNetwork(weights, config)
    except (KeyError, ValueError):
        return exported
    (ours,), (theirs,) = network(_TRIAL), exported(_TRIAL)
    same = ours.shape == theirs.shape and np.linalg.norm(ours - theirs) < np.linalg.norm(ours) / 200
    return network if same else exported
