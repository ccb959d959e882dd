"""The labelled streams that the benchmarks read, and their cached sentence embeddings."""

import gzip
import hashlib
import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import click
import numpy as np
from numpy.typing import NDArray

from l3m_fast.embed import load_encoder

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CACHE = Path.home() / ".cache" / "l3m-fast-bench"
NEWS_SETS = (
    "uci_news",
    "uci_news_dense",
    "googlenews_ts",
    "mstream_tweets",
    "ecbplus",
    "vietnamese_mds",
)
STORY_SETS = (*NEWS_SETS, "gun_violence", "allsides", "crisislex")
MINILM, E5 = "Xenova/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
PREFIXES = {E5: "query: "}  # As its model card asks for clustering.

_SHORT = ("uci_news", "uci_news_dense", "ecbplus", "crisislex")
EMBEDDED = {
    MINILM: dict.fromkeys((*_SHORT, "googlenews_ts", "mstream_tweets"), 3500)
    | {"gun_violence": 600, "allsides": 600},
    E5: dict.fromkeys(_SHORT, 1200) | {"gun_violence": 300},
    MULTILINGUAL: dict.fromkeys(_SHORT, 1200)
    | {"ntrex": 600, "vietnamese_mds": 600, "allsides": 300},
}
"""For each encoder, the sets that it embeds, and the most items that it takes of a split."""

Record = dict[str, Any]

data_option = click.option(
    "--data",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    default=DATA,
    help="Folder with SET/train.jsonl.gz and SET/dev.jsonl.gz.  [default: ../shared/data]",
)
_encoder = cache(load_encoder)


def path(name: str, split: str, data: Path = DATA) -> Path:
    return data / name / f"{split}.jsonl.gz"


def load(name: str, split: str, data: Path = DATA) -> list[Record]:
    """A split's records, in arrival order."""
    with gzip.open(path(name, split, data)) as lines:
        return [json.loads(line) for line in lines]


def text_of(record: Record) -> str:
    return " ".join(filter(None, (record.get("title"), record.get("text"))))


def digest(content: object) -> str:
    """A short name for JSON content, so that a cache is never read for other data."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:12]


def vectors_of(texts: list[str], encoder: str) -> NDArray[np.float32]:
    """One unit vector for each text."""
    texts = [PREFIXES.get(encoder, "") + text for text in texts]
    file = CACHE / f"{Path(encoder).name}-{digest([encoder, texts])}.npy"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, _encoder(encoder)(texts))
        partial.replace(file)
    vectors: NDArray[np.float32] = np.load(file)
    return vectors


def embeddings(
    name: str, split: str, model: str = MINILM, data: Path = DATA
) -> NDArray[np.float32]:
    """One unit vector for each record of a split."""
    return vectors_of(list(map(text_of, load(name, split, data))), model)


def with_vectors(records: list[Record], encoder: str) -> list[Record]:
    vectors = vectors_of(list(map(text_of, records)), encoder)
    return [record | {"vector": vector} for record, vector in zip(records, vectors, strict=True)]


def embedded(name: str, split: str, encoder: str, data: Path = DATA) -> list[Record]:
    """A sample of a split, with vectors: its start or, if its stories are huge, every so many."""
    records, most = load(name, split, data), EMBEDDED[encoder][name]
    huge = len(records) > 100 * len({record["label"] for record in records})
    return with_vectors(records[:: -(-len(records) // most)] if huge else records[:most], encoder)
