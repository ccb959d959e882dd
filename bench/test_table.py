"""The headline ratios: each interface against the best of its peers."""

import subprocess
import sys

import pytest

from bench import peers, sides, streams
from bench.sides import BLAS, HNSW, L3M, TEXT_MODEL, TEXTCLUST, TFIDF, VECTOR_MODEL, add_many

EXACT = 0.999  # Float32 rounding may settle a near-tie differently.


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


def test_single_text(race, news):
    texts = news[:20_000]  # The peer would take most of a minute over them all.
    work = f"`add`, `news` preset, {len(texts):,} news texts"
    race(work, texts, sides.add("news"), TEXTCLUST, 30, rounds=1)


def test_command_large_file(race, scaled, tmp_path):
    items = streams.records(scaled(400_000))
    ours = sides.cluster_command(tmp_path, "--window", 20_000)
    peer = add_many("news", window=20_000)
    work = f"`l3m cluster`, {len(items):,} headlines, file to file"
    race(work, items, ours, peer, 1.5, at_most=True, rounds=1)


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
