"""Build the ONNX graph of a BERT encoder from its safetensors, for models that ship no ONNX."""

from pathlib import Path
from typing import Any

import numpy as np

from l3m_fast.embed.model_files import ModelFiles
from l3m_fast.extras import require

SUPPORTED = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}


class _Graph:
    """Nodes and constants so far. Each method adds some, and returns the name of their result."""

    def __init__(self, weights: Path, epsilon: float) -> None:
        self.onnx = require("onnx", "embed")
        stored = require("safetensors.numpy", "embed").load_file(weights)
        self.weights = {name.removeprefix("bert."): array for name, array in stored.items()}
        self.epsilon = epsilon
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Any, dtype: type = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weight(self, name: str) -> str:
        return self.constant(self.weights.pop(name))

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, inputs, [name], **attributes))
        return name

    def dense(self, x: str, name: str) -> str:
        product = self.node("MatMul", x, self.constant(self.weights.pop(f"{name}.weight").T))
        return self.node("Add", product, self.weight(f"{name}.bias"))

    def add_and_norm(self, x: str, y: str, name: str) -> str:
        scale, bias = self.weight(f"{name}.LayerNorm.weight"), self.weight(f"{name}.LayerNorm.bias")
        total = self.node("Add", x, y)
        return self.node("LayerNormalization", total, scale, bias, epsilon=self.epsilon)

    def embeddings(self) -> str:
        words = self.node("Gather", self.weight("embeddings.word_embeddings.weight"), "input_ids")
        # A lone text is all of segment 0, so that vector can be folded into the positions'.
        table = self.weights["embeddings.position_embeddings.weight"].astype(np.float32)
        table += self.weights["embeddings.token_type_embeddings.weight"][0]
        positions = self.node("Gather", self.constant(table), "position_ids")
        return self.add_and_norm(words, positions, "embeddings")

    def attention(self, x: str, name: str, heads: int, width: int) -> str:
        def by_head(part: str, order: list[int]) -> str:
            shape = self.constant([0, -1, heads, width // heads], np.int64)
            split = self.node("Reshape", self.dense(x, f"{name}.self.{part}"), shape)
            return self.node("Transpose", split, perm=order)

        scores = self.node("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        shares = self.node(
            "Softmax", self.node("Mul", scores, self.constant((heads / width) ** 0.5))
        )
        mixed = self.node("MatMul", shares, by_head("value", [0, 2, 1, 3]))
        mixed = self.node("Transpose", mixed, perm=[0, 2, 1, 3])
        return self.node("Reshape", mixed, self.constant([0, -1, width], np.int64))

    def output(self, x: str, skipped: str, name: str) -> str:
        return self.add_and_norm(self.dense(x, f"{name}.output.dense"), skipped, f"{name}.output")


def bert_graph(files: ModelFiles, weights: Path) -> bytes:
    """A serialised model from the token ids and positions of one text to its token vectors."""
    files.first_of("config.json")
    config = files.settings("config.json")
    for setting, supported in SUPPORTED.items():
        if config.get(setting, supported) != supported:
            raise files.refusal(
                f"it has no ONNX file, and its {setting} is {config[setting]!r} where only "
                f"{supported!r} can be run without one; name an ONNX export of the model"
            )
    graph = _Graph(weights, config.get("layer_norm_eps", 1e-12))
    try:
        heads, width = config["num_attention_heads"], config["hidden_size"]
        x = graph.embeddings()
        for layer in (f"encoder.layer.{i}" for i in range(config["num_hidden_layers"])):
            attention = f"{layer}.attention"
            x = graph.output(graph.attention(x, attention, heads, width), x, attention)
            hidden = graph.node("Gelu", graph.dense(x, f"{layer}.intermediate.dense"))
            x = graph.output(hidden, x, layer)
    except KeyError as missing:
        raise files.refusal(f"it lacks {missing}") from None

    make, kinds = graph.onnx.helper, graph.onnx.TensorProto
    inputs = [
        make.make_tensor_value_info(name, kinds.INT64, ["texts", "tokens"])
        for name in ("input_ids", "position_ids")
    ]
    output = make.make_tensor_value_info(x, kinds.FLOAT, ["texts", "tokens", width])
    body = make.make_graph(graph.nodes, "bert", inputs, [output], graph.constants)
    model = make.make_model_gen_version(body, opset_imports=[make.make_opsetid("", 20)])
    return bytes(model.SerializeToString())
