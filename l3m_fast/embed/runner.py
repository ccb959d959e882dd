"""Run a transformer under ONNX Runtime, one text at a time."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.embed.bert import bert_graph
from l3m_fast.embed.model_files import WEIGHTS, ModelFiles, UnusableModel
from l3m_fast.extras import MissingExtra, require

Vectors = NDArray[np.float32]

POOLINGS: dict[str, Callable[[Vectors], Any]] = {
    "cls": lambda tokens: tokens[0],
    "lasttoken": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "mean": lambda tokens: tokens.mean(axis=0),
    "mean_sqrt_len": lambda tokens: tokens.sum(axis=0) / len(tokens) ** 0.5,
    "weightedmean": lambda tokens: np.average(tokens, 0, np.arange(1, len(tokens) + 1)),
}


class OnnxEncoder:
    """Embeds each text alone and on one thread.

    Padding and the way a product is split over threads both change the last bits of a vector,
    which would make assignments depend on block size and thread count.
    """

    def __init__(self, files: ModelFiles, threads: int) -> None:
        self._threads = threads
        self._prompt = files.prompt()
        self._lower = files.settings("sentence_bert_config.json").get("do_lower_case", False)
        try:
            self._poolings = [POOLINGS[mode] for mode in files.pooling()]
        except KeyError as mode:
            raise files.refusal(f"its pooling mode {mode} is not supported") from None
        try:
            self._tokenizer, self._session = _tokenizer(files), _session(files)
            self._inputs = [given.name for given in self._session.get_inputs()]
            outputs = [output.name for output in self._session.get_outputs()]
            self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
            self._width = len(self._embed("a"))
        except (MissingExtra, UnusableModel):
            raise
        except Exception as error:  # These libraries' errors share no narrower base class.
            raise files.refusal(str(error)) from error

    def __call__(self, texts: list[str], /) -> Vectors:
        if isinstance(texts, str):
            raise TypeError("an encoder takes a list of texts, not one text")
        vectors = np.zeros((len(texts), self._width), np.float32)
        distinct = list(dict.fromkeys(text for text in texts if text.strip()))
        if self._threads == 1 or len(distinct) < 2:
            found = dict(zip(distinct, map(self._embed, distinct), strict=True))
        else:
            with ThreadPoolExecutor(self._threads) as pool:
                found = dict(zip(distinct, pool.map(self._embed, distinct), strict=True))
        for row, text in enumerate(texts):
            vectors[row] = found.get(text, 0)
        return vectors

    def _embed(self, text: str) -> Vectors:
        # The tokenizer refuses the half of a surrogate pair that a truncated tweet can end in.
        text = (self._prompt + text.strip()).encode(errors="replace").decode()
        ids = np.array(
            [self._tokenizer.encode(text.lower() if self._lower else text).ids], np.int64
        )
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.arange(ids.size, dtype=np.int64)[None],
        }
        inputs = {name: value for name, value in known.items() if name in self._inputs}
        output = self._session.run([self._output], inputs)[0][0].astype(np.float32, copy=False)
        if output.ndim == 2:
            output = np.concatenate([pool(output) for pool in self._poolings])
        vector: Vectors = output / (np.sqrt(np.square(output).sum()) or 1)
        return vector


def _tokenizer(files: ModelFiles) -> Any:
    tokenizers = require("tokenizers", "embed")
    tokenizer = tokenizers.Tokenizer.from_file(str(files.first_of("tokenizer.json")))
    tokenizer.padding = None
    tokenizer.truncation = tokenizers.Truncation(files.max_tokens())
    return tokenizer.compile()


def _session(files: ModelFiles) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read once, at import.
    runtime = require("onnxruntime", "embed")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Failures arrive as exceptions; do not print them as well.
    weights = files.first_of(*WEIGHTS)
    graph = str(weights) if weights.suffix == ".onnx" else bert_graph(files, weights)
    return runtime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
