"""`vectors`: sentence embeddings of two unlike models, and generated clusters of many shapes."""

from pathlib import Path

import numpy as np

from bench.data import E5, MINILM, NEWS_SETS, embeddings, load
from bench.presets import feeds
from bench.presets.feeds import Feed, Rng
from l3m_fast import Model
from l3m_fast.learn.joining import floor_at

ENGLISH = tuple(name for name in NEWS_SETS if name != "vietnamese_mds")
WIDTH = 384
VECTOR = {"kind": "vector", "background": True, "weights": [10]}
LINKS = {
    "format": 1,
    "gamma": 0.25,
    "copies": feeds.DAY,
    "bias": -5.5,
    "signals": [VECTOR, feeds.TIME_GAP],
}


def embedded(name: str, encoder: str, data: Path) -> Feed:
    pairs = zip(load(name, "train", data), embeddings(name, "train", encoder, data), strict=True)
    return [record | {"vector": vector} for record, vector in pairs]


def as_feed(rows: np.ndarray, labels: np.ndarray) -> Feed:
    """Padded with zeros, since all feeds of one corpus have one width."""
    rows = np.pad(rows, ((0, 0), (0, WIDTH - rows.shape[1]))).astype(np.float32)
    return [{"vector": row, "label": str(label)} for row, label in zip(rows, labels, strict=True)]


def blobs(rng: Rng, count: int, offset: float = 0.3) -> Feed:
    """Gaussian clusters: few or many, tight or loose, even or not; `offset` of them off centre."""
    width = int(
        rng.choice([8, 16, 32, 64, 128, WIDTH, WIDTH] if count < 3000 else [64, 128, WIDTH])
    )
    most = min(count, width**2 / 4)
    clusters = int(
        feeds.log_uniform(rng, 1.5 if rng.random() < 0.6 and count < 3000 else most / 20 + 1, most)
    )
    shares = np.arange(1, clusters + 1) ** -rng.choice([0.0, 0.0, 0.7, 1.0])
    labels = rng.choice(clusters, count, p=shares / shares.sum())
    if rng.random() < 0.15:
        labels.sort()
    loosest = min(0.55, width / 150)
    unlike = np.full(
        count,
        feeds.log_uniform(rng, 0.005, loosest) if rng.random() < 0.5 else rng.uniform(0, loosest),
    )
    style = rng.integers(3)
    if style:  # looseness varies by cluster, or by item
        unlike *= (
            rng.uniform(0.2, 1, clusters)[labels] if style == 1 else rng.uniform(0.2, 1, count)
        )
    noise = rng.normal(size=(count, width)) * np.sqrt(unlike)[:, None]
    rows = rng.normal(size=(clusters, width))[labels] * np.sqrt(1 - unlike)[:, None] + noise
    if rng.random() < offset and clusters > 2:
        background = rng.uniform(0.2 if offset < 1 else 0.6, 0.85)
        rows += rng.normal(size=width) * np.sqrt(background / (1 - background))
    return as_feed(rows, labels)


def scatter(rng: Rng) -> Feed:
    """No clusters at all, in so few dimensions that some items are near by chance."""
    width = rng.choice([8, 12, 16, 24])
    rows = rng.normal(size=(int(feeds.log_uniform(rng, 50, 10 * width**2)), width))
    return as_feed(rows, np.arange(len(rows)))


def build(data: Path) -> Model:
    rng, pool = np.random.default_rng(0), []
    for encoder in (MINILM, E5):
        sets = {name: embedded(name, encoder, data) for name in ENGLISH}
        pool += [(f"{encoder} {name}", feed) for name, feed in feeds.varied(sets, rng, 12_000)]
    counts = [int(feeds.log_uniform(rng, 20, 2500)) for _ in range(200)]
    pool += [(f"blobs {at % 3}", blobs(rng, count)) for at, count in enumerate(counts)]
    pool += [("short blobs", blobs(rng, int(rng.integers(4, 30)))) for _ in range(1500)]
    pool += [("offset blobs", blobs(rng, int(rng.integers(20, 200)), 1)) for _ in range(500)]
    pool += [("scatter", scatter(rng)) for _ in range(25)]
    pool += [(f"long blobs {n % 2}", blobs(rng, 3000 + 800 * n)) for n in range(18)]
    links = Model.from_dict(LINKS)
    return feeds.trained(
        links, pool, rng, shortlist=16, candidates=4, share=0.01, floor=floor_at(links, 0.15)
    )
