"""The contenders: us through each interface, and the peers, in the form that a race takes."""

import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from bench import peers
from bench.race import Side
from bench.streams import TEXT_THRESHOLD, VECTOR_THRESHOLD
from l3m_fast import Clusterer, Model

L3M = (sys.executable, Path(__file__).parent.parent / "cli.py")
VECTOR_MODEL, TEXT_MODEL = Model.threshold(VECTOR_THRESHOLD), Model.threshold(TEXT_THRESHOLD)

BLAS = Side("blocked BLAS", lambda rows: peers.in_blocks(peers.Blas, rows, VECTOR_THRESHOLD))
HNSW = Side("hnswlib", lambda rows: peers.in_blocks(peers.Hnsw, rows, VECTOR_THRESHOLD))
TFIDF = Side("TF-IDF + sparse_dot_topn", lambda texts: peers.tfidf_topn(texts, TEXT_THRESHOLD))


def _on_models(threshold, preset):
    return pytest.mark.parametrize(
        ("label", "model"),
        [("threshold", threshold), (f"`{preset}` preset", preset)],
        ids=["threshold", "preset"],
    )


on_vector_models, on_text_models = (
    _on_models(VECTOR_MODEL, "vectors"),
    _on_models(TEXT_MODEL, "news"),
)


def _trained_ivf(rows):
    peer = peers.Ivf(VECTOR_THRESHOLD, *rows.shape)
    peer.train(rows)
    return peer, rows


def _run_ivf(prepared):
    peer, rows = prepared
    peer.add_many(rows)
    return peer.clusters()


IVF = Side("FAISS IVF1024,SQ8", _run_ivf, _trained_ivf)


def add_many(model, name="add_many", **settings):
    def run(items):
        with Clusterer(model, **settings) as feed:
            answers = feed.add_many(items)
        assert not answers.errors
        return answers.cluster

    return Side(name, run)


def singly(name, start, last=None):
    """`add` on each item, or on the `last` ones. `start(history, items)` makes what is added to."""

    def prepare(items):
        split = max(len(items) - last, 0) if last else 0
        return start(items[:split], items).add, list(items[split:])

    def run(prepared):
        add, arrivals = prepared
        for item in arrivals:
            add(item)

    return Side(name, run, prepare)


def add(model, last=None):
    def start(history, items):
        feed = Clusterer(model)
        feed.add_many(history)
        return feed

    return singly("add", start, last)


def peer_add(name, kind, last):
    def start(history, items):
        peer = kind(VECTOR_THRESHOLD, *items.shape)
        peer.remember(history)
        return peer

    return singly(name, start, last)


TEXTCLUST = singly("river TextClust", lambda history, items: peers.River())


def command(name, *arguments, prepare=lambda items: None):
    """A whole process, start-up included."""

    def run(_):
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    return Side(name, run, prepare)


def cluster_command(folder, *options):
    source, output = folder / "items.jsonl", folder / "answers.jsonl"

    def write(items):
        source.write_bytes(msgspec.json.Encoder().encode_lines(items))

    arguments = ("cluster", source, "-o", output, *options)
    return command("l3m cluster", *L3M, *arguments, prepare=write)
