"""Other shapes of work. On each we should be no slower than the plain NumPy or SciPy way."""

from functools import partial

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from bench import data, peers, streams
from bench.race import Side
from bench.sides import (
    BLAS,
    HNSW,
    TFIDF,
    VECTOR_MODEL,
    add_many,
    on_text_models,
    on_vector_models,
)
from bench.streams import TEXT_THRESHOLD
from l3m_fast import Model, metrics

E5_THRESHOLD = 0.9  # All of this encoder's cosines are above 0.7.


def lengths(*counts):
    return pytest.mark.parametrize("count", counts, ids=lambda count: f"n{count}_")


@on_vector_models
@pytest.mark.parametrize("width", [32, 128, 384, 768, 1536], ids=lambda width: f"w{width}")
def test_width(race, scaled, width, label, model):
    rows = streams.vectors(scaled(30_000), width)
    race(f"{label}, {len(rows):,} vectors of width {width}", rows, add_many(model), BLAS, rounds=2)


@on_vector_models
@pytest.mark.parametrize("encoder", [data.MINILM, data.E5], ids=["minilm", "e5"])
def test_real_embeddings(race, shared, scaled, encoder, label, model):
    names, peer = data.NEWS_SETS, BLAS
    if encoder == data.E5:
        names = ["uci_news", "uci_news_dense"]
        model = Model.threshold(E5_THRESHOLD) if model is VECTOR_MODEL else model
        peer = BLAS._replace(run=partial(peers.in_blocks, peers.Blas, threshold=E5_THRESHOLD))
    rows = np.concatenate(shared(partial(data.embeddings, model=encoder), names))
    rows = rows[: scaled(len(rows))]
    race(f"{label}, {len(rows):,} vectors of {encoder}", rows, add_many(model), peer, rounds=2)


@on_vector_models
@lengths(1000, 10_000)
def test_vector_count(race, scaled, count, label, model):
    rows = streams.vectors(scaled(count))
    race(f"{label}, {len(rows):,} vectors", rows, add_many(model), BLAS)


@pytest.mark.parametrize(("peer", "target"), [(BLAS, 1), (HNSW, None)], ids=["blas", "hnswlib"])
def test_million_vectors(race, scaled, peer, target):
    rows = streams.vectors(scaled(1_000_000), 64)
    work = f"threshold, {len(rows):,} vectors of width 64"
    race(work, rows, add_many(VECTOR_MODEL), peer, target, rounds=1, same=0)


@on_text_models
@lengths(1000, 10_000, 100_000)
def test_headline_count(race, scaled, count, label, model):
    texts = streams.texts(scaled(count))
    race(f"{label}, {len(texts):,} headlines", texts, add_many(model), TFIDF, rounds=2)


@pytest.fixture(scope="module")
def million_headlines(scaled):
    return streams.texts(scaled(1_000_000))


@on_text_models
def test_million_headlines(race, million_headlines, label, model):
    texts = million_headlines
    race(f"{label}, {len(texts):,} headlines", texts, add_many(model), TFIDF, rounds=1)


@on_text_models
def test_articles(race, scaled, label, model):
    texts = streams.texts(scaled(5000), words=1000)
    race(f"{label}, {len(texts):,} 1,000-word articles", texts, add_many(model), TFIDF, rounds=1)


@on_text_models
def test_keyed_texts(race, scaled, label, model):
    count = scaled(10_000)
    items = streams.keyed("text", streams.texts(20 * count), count)
    peer = Side("SciPy per key", partial(peers.keyed, threshold=TEXT_THRESHOLD))
    work = f"{label}, {count:,} keyed streams of 20 headlines"
    race(work, items, add_many(model, key="stream"), peer, rounds=2)


@on_vector_models
def test_repeated_vector(race, scaled, label, model):
    rows = streams.vectors(1).repeat(scaled(30_000), axis=0)
    race(f"{label}, one vector {len(rows):,} times", rows, add_many(model), BLAS, rounds=1)


@on_text_models
def test_repeated_text(race, scaled, label, model):
    texts = streams.texts(1) * scaled(30_000)
    race(f"{label}, one text {len(texts):,} times", texts, add_many(model), TFIDF, rounds=1)


def test_chat(race, shared, scaled):
    lines = [line for split in shared(data.load, ["irc_ubuntu"]) for line in split]
    lines = lines[: scaled(len(lines))]
    peer = Side("NumPy and SciPy", partial(peers.chat, window=60))
    ours = add_many("chat", key="stream", window=60)
    race(f"`chat` preset, {len(lines):,} lines", lines, ours, peer, rounds=2)


@pytest.mark.parametrize(
    ("ours", "plain"),
    [(metrics.ari, adjusted_rand_score), (metrics.nmi, normalized_mutual_info_score)],
    ids=["ari", "nmi"],
)
def test_evaluation(race, scaled, ours, plain):
    random, count = np.random.default_rng(0), scaled(1_000_000)
    gold = random.integers(count // 10, size=count)
    labels = np.column_stack([gold, np.where(random.random(count) < 0.8, gold, np.roll(gold, 1))])
    mine = Side("l3m-fast", lambda pairs: ours(*pairs.T))
    peer = Side("scikit-learn", lambda pairs: plain(*pairs.T))
    race(f"{ours.__name__.upper()} of {count:,} labels", labels, mine, peer)
