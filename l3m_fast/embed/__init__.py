"""Sentence embeddings from a model hub or a folder, without PyTorch (the `embed` extra)."""

import os
from typing import Any, Protocol

from numpy.typing import NDArray

__all__ = ["Encoder", "load_encoder"]


class Encoder(Protocol):
    """Turns texts into a 2-D float array with one row per text."""

    def __call__(self, texts: list[str], /) -> NDArray[Any]: ...


def load_encoder(name_or_folder: str | os.PathLike[str], threads: int | None = None) -> Encoder:
    """Load a sentence-embedding model from a folder or, by name, from the Hugging Face hub.

    The model needs `tokenizer.json` and either an ONNX file or, for BERT models,
    `model.safetensors`. Its vectors are float32 of length 1, or zero for a blank text, and do not
    depend on the other texts of the call or on `threads` (default: every core). Its
    `digest` is a hash of the model's files. A model that is cached loads without calling the hub.
    Raises ValueError for a model that cannot be found or run.
    """
    from l3m_fast.embed.model_files import ModelFiles
    from l3m_fast.embed.text_encoder import TextEncoder

    if threads is not None and threads < 1:
        raise ValueError(f"threads must be 1 or more, not {threads}")
    return TextEncoder(ModelFiles.find(os.fspath(name_or_folder)), threads or os.cpu_count() or 1)
