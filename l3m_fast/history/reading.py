"""Read records into a model's columns, and embed their text if there is an encoder."""

import dataclasses
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.embed import Encoder, load_encoder
from l3m_fast.history.subjects import subjects
from l3m_fast.records import Batch, Chunk, Fields, Wants
from l3m_fast.records.embeddings import as_float32

EncoderLike = Encoder | str | os.PathLike[str]
_TEXTS = ("title", "text")


class Reader:
    """Reads the fields in `wants`; an `encoder` makes the vector from the title and text."""

    def __init__(
        self, fields: Fields, wants: Wants, encoder: EncoderLike | None, threads: int
    ) -> None:
        self.fields, self.wants = fields, wants
        self.encoder = (
            encoder if encoder is None or callable(encoder) else load_encoder(encoder, threads)
        )
        if encoder is not None:
            content = dict.fromkeys(
                name for name in (*wants.content, *_TEXTS) if name != wants.vector
            )
            self.wants = dataclasses.replace(wants, vector=None, content=tuple(content))

    def batch(self, chunk: Chunk) -> Batch:
        return self.embedded(self.fields.batch(chunk, self.wants))

    def embedded(self, batch: Batch) -> Batch:
        """The batch with the vectors of its texts, if there is an encoder."""
        if self.encoder is not None:
            columns = [
                batch.strings[self.wants.strings.index(name)] or [None] * batch.size
                for name in _TEXTS
            ]
            cells = zip(*columns, strict=True)
            if self.wants.subject:
                texts = subjects(cells)
            else:
                texts = [" ".join(filter(None, parts)) for parts in cells]
            rows = [
                row for row, text in enumerate(texts) if row not in batch.errors and text.strip()
            ]
            if rows:
                self._embed(batch, rows, np.asarray(self.encoder([texts[row] for row in rows])))
        return batch

    def _embed(self, batch: Batch, rows: list[int], vectors: NDArray[Any]) -> None:
        width = self.fields.width or (vectors.shape[-1] if vectors.ndim else 0)
        if vectors.shape != (len(rows), width) or vectors.dtype.kind not in "fiu" or not width:
            raise ValueError(
                f"the encoder gave an array of shape {vectors.shape} and type {vectors.dtype} "
                f"for {len(rows)} texts; expected {width or 'some'} numbers for each"
            )
        self.fields.width = width
        batch.vectors = np.zeros((batch.size, width), np.float32)
        batch.vectors[rows] = as_float32(vectors)
        for row in np.flatnonzero(~np.isfinite(batch.vectors).all(axis=1)).tolist():
            batch.errors[row] = "the encoder gave NaN or infinity for this text"
