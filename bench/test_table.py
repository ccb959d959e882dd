"""The headline ratios: each interface against the best of its peers."""

import subprocess
import sys
from functools import partial

import pytest

from bench import data, peers, sides, streams
from bench.race import Side
from bench.sides import (
    BLAS,
    HNSW,
    IVF,
    L3M,
    TEXT_MODEL,
    TEXTCLUST,
    TFIDF,
    VECTOR_MODEL,
    add_many,
    on_vector_models,
)
from bench.streams import VECTOR_THRESHOLD
from l3m_fast.embed import load_encoder

EXACT = 0.999  # Float32 rounding may settle a near-tie differently.
GAMMA = 0.05
ARTICLES = ("gun_violence", "allsides", "vietnamese_mds", "ntrex", "ecbplus")


@pytest.fixture(scope="module")
def vectors(scaled):
    return streams.vectors(scaled(100_000))


def test_vectors_threshold_blas(race, vectors):
    work = f"`add_many`, threshold, {len(vectors):,} vectors"
    race(work, vectors, add_many(VECTOR_MODEL), BLAS, 3, rounds=1, same=EXACT)


def test_vectors_threshold_hnswlib(race, vectors):
    work = f"`add_many`, threshold, {len(vectors):,} vectors"
    race(work, vectors, add_many(VECTOR_MODEL), HNSW, 2, rounds=1, same=0)


def test_vectors_preset_blas(race, vectors):
    work = f"`add_many`, `vectors` preset, {len(vectors):,} vectors"
    race(work, vectors, add_many("vectors"), BLAS, 2, rounds=1)


@pytest.fixture(scope="module")
def decaying(scaled):
    return streams.decaying(scaled(100_000))


@on_vector_models
def test_decaying_spectrum(race, decaying, label, model):
    work = f"`add_many`, {label}, {len(decaying):,} vectors with a decaying spectrum"
    target, same = (7, EXACT) if model is VECTOR_MODEL else (4, None)
    race(work, decaying, add_many(model), BLAS, target, rounds=1, same=same)


@pytest.mark.parametrize("spectrum", ["flat", "decaying"])
def test_long_history(race, scaled, spectrum):
    rows = (streams.vectors if spectrum == "flat" else streams.decaying)(scaled(500_000))
    work = f"`add_many`, threshold, {len(rows):,} vectors with a {spectrum} spectrum"
    race(work, rows, add_many(VECTOR_MODEL), IVF, 1.5, rounds=1, same=0)


@pytest.mark.parametrize("rule", ["mass", "sample", "sum"])
def test_rule(race, scaled, rule):
    soft = VECTOR_MODEL.replace(rule="mass", gamma=GAMMA)
    ours, plain, same = {
        "mass": (add_many(soft), partial(peers.mass_rule, gamma=GAMMA), 0.99),
        "sample": (add_many(soft, sample=True), partial(peers.sample_rule, gamma=GAMMA), None),
        "sum": (add_many(VECTOR_MODEL.replace(rule="sum")), peers.sum_rule, 0.99),
    }[rule]
    rows = streams.vectors(scaled(20_000))
    peer = Side("NumPy", partial(plain, threshold=VECTOR_THRESHOLD))
    race(f"{rule} rule, {len(rows):,} vectors", rows, ours, peer, 2, rounds=2, same=same)


@on_vector_models
def test_keyed_vectors(race, scaled, label, model):
    count = scaled(10_000)
    items = streams.keyed("vector", streams.vectors(20 * count), count)
    peer = Side("NumPy per key", partial(peers.keyed, threshold=VECTOR_THRESHOLD))
    work = f"{label}, {count:,} keyed streams of 20 vectors"
    race(work, items, add_many(model, key="stream"), peer, rounds=2)


def test_embedding(race, shared, scaled):
    records = [record for split in shared(data.load, ["uci_news"]) for record in split]
    texts = list(dict.fromkeys(map(data.text_of, records)))[: scaled(4000)]
    ours = add_many("news", embed=load_encoder(data.MINILM))
    peer = Side("fastembed, embedding alone", peers.fastembed_encoder(data.MINILM))
    race(
        f"`add_many`, MiniLM, {len(texts):,} headlines to clusters", texts, ours, peer, 2, rounds=1
    )


@pytest.mark.parametrize(
    ("name", "kind", "target"),
    [("FAISS flat", peers.Faiss, 4), ("NumPy matrix-vector", peers.Blas, 2)],
    ids=["faiss", "numpy"],
)
def test_single_vector(race, scaled, name, kind, target):
    history, last = scaled(50_000), 1000
    ours, peer = sides.add(VECTOR_MODEL, last), sides.peer_add(name, kind, last)
    work = f"`add`, threshold, history of {history:,} vectors"
    race(work, streams.vectors(history + last), ours, peer, target, count=last, rounds=1)


def test_text_threshold(race, news):
    race(f"`add_many`, threshold, {len(news):,} news texts", news, add_many(TEXT_MODEL), TFIDF, 3)


def test_text_preset(race, news):
    race(f"`add_many`, `news` preset, {len(news):,} news texts", news, add_many("news"), TFIDF, 2)


@pytest.fixture(scope="module")
def bug_reports(texts_of):
    return texts_of(["apache_bugs"])


@pytest.mark.parametrize("preset", ["news", "tickets"])
def test_bug_reports(race, bug_reports, preset):
    work = f"`add_many`, `{preset}` preset, {len(bug_reports):,} bug reports"
    race(work, bug_reports, add_many(preset), TFIDF, 2, rounds=2)


def test_real_articles(race, texts_of):
    texts = texts_of(ARTICLES)
    race(f"`add_many`, `news` preset, {len(texts):,} articles", texts, add_many("news"), TFIDF, 3)


def test_single_text(race, news):
    texts = news[:20_000]  # The peer would take most of a minute over them all.
    work = f"`add`, `news` preset, {len(texts):,} news texts"
    race(work, texts, sides.add("news"), TEXTCLUST, 30, rounds=1)


def test_command_large_file(race, scaled, tmp_path):
    items = streams.records(scaled(400_000))
    ours = sides.cluster_command(tmp_path, "--window", 20_000)
    peer = add_many("news", window=20_000)
    work = f"`l3m cluster`, {len(items):,} headlines, file to file"
    race(work, items, ours, peer, 1.6, at_most=True, rounds=1)


def test_command_ten_items(race, tmp_path):
    peer = sides.command("import numba", sys.executable, "-c", "import numba")
    items = streams.records(10)
    race("`l3m cluster`, ten items", items, sides.cluster_command(tmp_path), peer, 3, at_most=True)
    imports = subprocess.run(
        [L3M[0], "-X", "importtime", L3M[1], "--help"], capture_output=True, text=True, check=True
    )
    assert "numba" not in imports.stderr


def test_two_threads(race, vectors):
    if peers.THREADS < 2:
        pytest.skip("this machine has one core")
    two, one = add_many(VECTOR_MODEL, threads=2), add_many(VECTOR_MODEL, "one thread", threads=1)
    race(f"two threads, {len(vectors):,} vectors", vectors, two, one, 1.8, rounds=1, same=1)
