"""The 16-bit BERT against a plain one in float64."""

import numpy as np
import pytest
from scipy.special import erf, softmax

from l3m_fast.engine.encoder.bert_network import BertNetwork


def random_bert(rng, width, heads, inner):
    shapes = {f"embeddings.{kind}_embeddings": (70, width) for kind in ("word", "position")}
    shapes |= {"embeddings.token_type_embeddings": (2, width), "embeddings.LayerNorm": (width,)}
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        for part in ("self.query", "self.key", "self.value", "output.dense"):
            shapes[f"{layer}.attention.{part}"] = width, width
        shapes[f"{layer}.intermediate.dense"] = inner, width
        shapes[f"{layer}.output.dense"] = width, inner
        shapes[f"{layer}.attention.output.LayerNorm"] = shapes[f"{layer}.output.LayerNorm"] = (
            width,
        )
    weights = {}
    for name, shape in shapes.items():
        weights[f"{name}.weight"] = rng.normal(size=shape) * shape[-1] ** (0.5 - len(shape) / 2)
        weights[f"{name}.bias"] = rng.normal(size=shape[0]) / 3
    sizes = {"hidden_size": width, "num_attention_heads": heads, "intermediate_size": inner}
    return weights, sizes | {"num_hidden_layers": 2}


def plain_bert(weights, heads, ids):
    def linear(x, name):
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
        return x * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    picks = {"word": ids, "position": np.arange(len(ids)), "token_type": 0}
    x = sum(weights[f"embeddings.{kind}_embeddings.weight"][at] for kind, at in picks.items())
    x = norm(x, "embeddings")
    for layer in ("encoder.layer.0", "encoder.layer.1"):
        q, k, v = (
            linear(x, f"{layer}.attention.self.{part}").reshape(len(x), heads, -1)
            for part in ("query", "key", "value")
        )
        shares = softmax(np.einsum("ihd,jhd->hij", q, k) / q.shape[2] ** 0.5, axis=2)
        mixed = np.einsum("hij,jhd->ihd", shares, v).reshape(x.shape)
        x = norm(x + linear(mixed, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        wide = linear(x, f"{layer}.intermediate.dense")
        wide *= (1 + erf(wide / 2**0.5)) / 2
        x = norm(x + linear(wide, f"{layer}.output.dense"), f"{layer}.output")
    return x


@pytest.mark.parametrize(("width", "heads", "inner"), [(64, 2, 256), (78, 3, 100), (10, 5, 6)])
def test_each_text_gets_the_plain_vectors_whatever_is_beside_it(width, heads, inner):
    rng = np.random.default_rng(width)
    weights, config = random_bert(rng, width, heads, inner)
    network = BertNetwork(weights, config)
    texts = [rng.integers(70, size=size).tolist() for size in (17, 1, 70, 8, 16, 2)]
    for text, together in zip(texts, network(texts), strict=True):
        assert (together == network([text])[0]).all()
        np.testing.assert_allclose(together, plain_bert(weights, heads, text), atol=5e-3)


def test_weights_that_disagree_with_the_config_are_refused():
    weights, config = random_bert(np.random.default_rng(0), 16, 2, 32)
    with pytest.raises(ValueError, match=r"intermediate\.dense\.weight has the shape \(32, 16\)"):
        BertNetwork(weights, config | {"intermediate_size": 64})
