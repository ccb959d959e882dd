"""Run a transformer under ONNX Runtime."""

import itertools
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from l3m_fast.extras import require


class OnnxNetwork:
    """Gives each tokenised text its token vectors or, if the model pools them, its own vector.

    Neighbouring texts of one length are run together, unless a trial shows that they would affect
    each other, as they do in an export that quantises a whole batch by one scale.
    """

    def __init__(self, path: Path) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Read once, at import.
        runtime = require("onnxruntime", "embed")
        options = runtime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # Failures arrive as exceptions; do not print them as well.
        self._session = runtime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
        self._inputs = {given.name: given.shape for given in self._session.get_inputs()}
        outputs = [output.name for output in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        trial = np.arange(3, 18).reshape(5, 3).tolist()
        self._together = self._inputs["input_ids"][0] != 1 and np.array_equal(
            self._run(trial), [self._run([text])[0] for text in trial]
        )

    def __call__(self, texts: list[list[int]]) -> list[NDArray[np.float32]]:
        if not self._together:
            return [self._run([text])[0] for text in texts]
        return [row for _, run in itertools.groupby(texts, len) for row in self._run(list(run))]

    def _run(self, texts: list[list[int]]) -> NDArray[np.float32]:
        ids = np.array(texts, np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.indices(ids.shape, np.int64)[1],
        }
        inputs = {name: value for name, value in known.items() if name in self._inputs}
        return np.asarray(self._session.run([self._output], inputs)[0], np.float32)
