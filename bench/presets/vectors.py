"""`vectors`: sentence embeddings of unlike models, term vectors, and generated clusters."""

from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.random_projection import SparseRandomProjection

from bench.data import EMBEDDED, MINILM, embedded, load, text_of
from bench.presets import feeds
from bench.presets.feeds import Feed, Pool, Rng
from l3m_fast import Model
from l3m_fast.learn.joining import floor_at

VECTORISED = ("uci_news", "uci_news_dense", "googlenews_ts", "ecbplus", "gun_violence")
WIDTH = 384
VECTOR = {"kind": "vector", "background": True, "weights": [10]}
COUNTS = {"crisislex": 0.3, "uci_news_dense": 1.5, "ecbplus": 1.5, "ntrex": 2, "blobs": 1.3}
"""By vectors alone, one story that fills a stream looks much like many on a high background."""
LINKS = {
    "format": 2,
    "gamma": 0.25,
    "horizon": feeds.HORIZON,
    "copies": feeds.DAY,
    "bias": -5.5,
    "signals": [VECTOR, feeds.TIME_GAP],
}


def sets_of(encoder: str, data: Path) -> dict[str, Feed]:
    return {name: embedded(name, "train", encoder, data) for name in EMBEDDED[encoder]}


def vectorised(feed: Feed, rng: Rng) -> Feed:
    """With TF-IDF vectors, fitted on the feed and projected as `StreamClustering` does."""
    stop_words, sublinear = rng.choice([None, "english"]), bool(rng.integers(2))
    vectoriser = TfidfVectorizer(stop_words=stop_words, sublinear_tf=sublinear, dtype=np.float32)
    rows = vectoriser.fit_transform([text_of(record)[:2000] for record in feed])
    if rows.shape[1] > WIDTH:
        projection = SparseRandomProjection(WIDTH, density=8 / WIDTH, random_state=0)
        rows = projection.fit_transform(rows)
    rows = np.pad(rows.toarray(), ((0, 0), (0, WIDTH - rows.shape[1])))
    return [record | {"vector": row} for record, row in zip(feed, rows, strict=True)]


def offset(feed: Feed, rng: Rng) -> Feed:
    """With one vector added to all, which raises the background cosine, up to 0.98."""
    rows = np.array([record["vector"] for record in feed])
    common = rng.normal(size=WIDTH) * rows.any(axis=0)
    lift = np.sqrt(1 / feeds.log_uniform(rng, 0.02, 0.7) - 1) * np.linalg.norm(rows, axis=1).mean()
    rows = (rows + lift * common / np.linalg.norm(common)).astype(np.float32)
    return [record | {"vector": row} for record, row in zip(feed, rows, strict=True)]


def as_feed(rows: np.ndarray, labels: np.ndarray) -> Feed:
    """Padded with zeros, since all feeds of one corpus have one width."""
    rows = np.pad(rows, ((0, 0), (0, WIDTH - rows.shape[1]))).astype(np.float32)
    return [{"vector": row, "label": str(label)} for row, label in zip(rows, labels, strict=True)]


def blobs(rng: Rng, count: int, offset_share: float = 0.3) -> Feed:
    """Gaussian clusters: few or many, tight or loose, even or not; some off centre."""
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
    feed = as_feed(rows, labels)
    return offset(feed, rng) if rng.random() < offset_share and clusters > 2 else feed


def scatter(rng: Rng) -> Feed:
    """No clusters at all, in so few dimensions that some items are near by chance."""
    width = rng.choice([8, 12, 16, 24])
    rows = rng.normal(size=(int(feeds.log_uniform(rng, 50, 10 * width**2)), width))
    return as_feed(rows, np.arange(len(rows)))


def training_feeds(data: Path, rng: Rng) -> Pool:
    pool = []
    for encoder in EMBEDDED:
        found = feeds.varied(sets_of(encoder, data), rng, 10_000 if encoder == MINILM else 5000)
        lifted = 0.25 * (encoder == MINILM)
        for name, feed in found:
            pool.append((f"{encoder} {name}", offset(feed, rng) if rng.random() < lifted else feed))
    texts = feeds.varied({name: load(name, "train", data) for name in VECTORISED}, rng, 6000)
    pool += [(f"terms {name}", vectorised(feed, rng)) for name, feed in texts if len(feed) > 3]
    counts = [int(feeds.log_uniform(rng, 20, 2500)) for _ in range(120)]
    pool += [(f"blobs {at % 3}", blobs(rng, count)) for at, count in enumerate(counts)]
    pool += [("short blobs", blobs(rng, int(rng.integers(4, 30)))) for _ in range(1500)]
    pool += [("offset blobs", blobs(rng, int(rng.integers(20, 200)), 1)) for _ in range(500)]
    pool += [("scatter", scatter(rng)) for _ in range(25)]
    pool += [(f"long blobs {n % 2}", blobs(rng, 3000 + 1200 * n)) for n in range(10)]
    return feeds.with_small_ones_dated(pool, rng)


def build(data: Path) -> Model:
    rng, links = np.random.default_rng(0), Model.from_dict(LINKS)
    pool = training_feeds(data, rng)
    return feeds.trained(
        links,
        pool,
        COUNTS,
        shortlist=16,
        candidates=4,
        share=0.01,
        floor=floor_at(links, 0.22),
    )
