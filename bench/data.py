"""The labelled streams that the benchmarks read, and their cached sentence embeddings.

Fill the cache ahead of time with `python -m bench.data [--model NAME] [SET...]`.
"""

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
MINILM, E5 = "Xenova/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
PREFIXES = {E5: "query: "}  # As its model card asks for clustering.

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


def embeddings(
    name: str,
    split: str,
    model: str = MINILM,
    data: Path = DATA,
    *,
    limit: int | None = None,
    threads: int | None = None,
) -> NDArray[np.float32]:
    """One unit vector per record of a split, or for its first `limit` records."""
    texts = [PREFIXES.get(model, "") + text_of(r) for r in load(name, split, data)[:limit]]
    file = CACHE / f"{name}-{split}-{Path(model).name}-{digest([model, texts])}.npy"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(f".{os.getpid()}.npy")
        np.save(partial, _encoder(model, threads)(texts))
        partial.replace(file)
    vectors: NDArray[np.float32] = np.load(file)
    return vectors


@click.command()
@click.argument("sets", nargs=-1)
@click.option("--model", default=MINILM, show_default=True)
@click.option("--limit", type=int, help="Embed only this many items of each split.")
@click.option("--threads", type=int)
@data_option
def main(
    sets: tuple[str, ...], model: str, limit: int | None, threads: int | None, data: Path
) -> None:
    """Embed the train and dev splits of SETS (default: the news sets) into the cache."""
    for name in sets or NEWS_SETS:
        for split in ("train", "dev"):
            vectors = embeddings(name, split, model, data, limit=limit, threads=threads)
            click.echo(f"{name} {split}: {len(vectors)} vectors")


if __name__ == "__main__":
    main()
