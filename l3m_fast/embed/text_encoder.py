"""Turn texts into vectors: tokenise them, run a transformer on batches, and pool its output."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from l3m_fast.embed.model_files import ModelFiles, UnusableModel
from l3m_fast.embed.networks import load_network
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
_BATCH_TOKENS = 512
"""Enough to pay for fetching the weights, and few enough to stay in the processor's cache."""


class TextEncoder:
    """Embeds texts in batches with no padding, each batch on one thread.

    Padding, or splitting one product over threads, would change the last bits of a vector, and so
    make assignments depend on block size and thread count.
    """

    def __init__(self, files: ModelFiles, threads: int) -> None:
        self._files, self._threads = files, threads
        self._prompt = files.prompt()
        self._lower = files.settings("sentence_bert_config.json").get("do_lower_case", False)
        try:
            self._poolings = [POOLINGS[mode] for mode in files.pooling()]
        except KeyError as mode:
            raise files.refusal(f"its pooling mode {mode} is not supported") from None
        try:
            self._tokenizer, self._network = _tokenizer(files), load_network(files)
            self._width = len(self._embed([self._tokens("a")])[0])
        except (MissingExtra, UnusableModel):
            raise
        except Exception as error:  # These libraries' errors share no narrower base class.
            raise files.refusal(str(error)) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return TextEncoder, (self._files, self._threads)

    @cached_property
    def digest(self) -> str:
        """A hash of the model's weights and settings, wherever its files are kept."""
        return self._files.digest()

    def __call__(self, texts: list[str], /) -> Vectors:
        if isinstance(texts, str):
            raise TypeError("an encoder takes a list of texts, not one text")
        tokens = {text: self._tokens(text) for text in dict.fromkeys(texts) if text.strip()}
        longest_first = sorted(tokens, key=lambda text: -len(tokens[text]))
        batches = list(_batches([tokens[text] for text in longest_first], self._threads))
        with ThreadPoolExecutor(self._threads) as pool:
            done = (pool.map if len(batches) > 1 else map)(self._embed, batches)
            found = dict(zip(longest_first, (row for rows in done for row in rows), strict=True))
        vectors = np.zeros((len(texts), self._width), np.float32)
        for row, text in enumerate(texts):
            vectors[row] = found.get(text, 0)
        return vectors

    def _tokens(self, text: str) -> list[int]:
        # The tokenizer refuses the half of a surrogate pair that a truncated tweet can end in.
        text = (self._prompt + text.strip()).encode(errors="replace").decode()
        return list(self._tokenizer.encode(text.lower() if self._lower else text).ids)

    def _embed(self, batch: list[list[int]]) -> list[Vectors]:
        vectors = []
        for output in self._network(batch):
            if output.ndim == 2:
                output = np.concatenate([pool(output) for pool in self._poolings])
            vectors.append(output / (np.sqrt(np.square(output).sum()) or 1))
        return vectors


def _batches(texts: list[list[int]], threads: int) -> Iterator[list[list[int]]]:
    """Cut tokenised texts into batches, small enough that every thread gets one."""
    limit, start, size = min(_BATCH_TOKENS, sum(map(len, texts)) / threads), 0, 0
    for stop, text in enumerate(texts, 1):
        size += len(text)
        if size >= limit or stop == len(texts):
            yield texts[start:stop]
            start, size = stop, 0


def _tokenizer(files: ModelFiles) -> Any:
    """Padding and truncation are set in the JSON, which tokenizers 0.x and 1.x read alike."""
    files.first_of("tokenizer.json")
    settings = files.settings("tokenizer.json", dict[str, msgspec.Raw])
    limit = {"max_length": files.max_tokens(), "stride": 0}
    settings["truncation"] = limit | {"direction": "Right", "strategy": "LongestFirst"}
    settings["padding"] = None
    text = msgspec.json.encode(settings).decode()
    tokenizer = require("tokenizers", "embed").Tokenizer.from_str(text)
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
