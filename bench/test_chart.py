"""Throughput, latency and peak memory against history size, drawn as bench/results/speed.png."""

from collections import defaultdict

import pytest

from bench import output, peers, probes, streams
from bench.race import Row, best_of
from bench.sides import TEXT_MODEL, TFIDF, VECTOR_MODEL, add_many

CONTENDERS = {
    "l3m-fast, threshold": (VECTOR_MODEL, None),
    "l3m-fast, preset": ("vectors", None),
    "NumPy (BLAS)": (None, peers.Blas),
    "FAISS flat": (None, peers.Faiss),
    "hnswlib (approximate)": (None, peers.Hnsw),
}


@pytest.fixture(scope="module")
def curves():
    found = defaultdict(dict)
    yield found
    if found:
        output.draw_chart(found)


def test_chart_vectors(curves, scaled, report):
    longest = scaled(100_000)
    sizes = [longest // share for share in (100, 30, 10, 3, 1)]
    for name, (model, kind) in CONTENDERS.items():
        if model:
            probes.load_kernels(model, streams.vectors(5000))
        curves[name].update(probes.apart(probes.history, model, kind, sizes))

    ours = curves["l3m-fast, threshold"]
    for measure, label, factor, unit in [
        ("p50", "p50 latency", 1e3, "ms"),
        ("p99", "p99 latency", 1e3, "ms"),
        ("memory", "peak memory", 1e-6, "MB"),
    ]:
        for name in (name for name, (_, kind) in CONTENDERS.items() if kind):
            mine, theirs = (c[measure][longest] * factor for c in (ours, curves[name]))
            work, against = f"{label}, {longest:,} vectors", f"{name}: {theirs:.3g} {unit}"
            report(Row(work, f"{mine:.3g} {unit}", against, theirs / mine, None))


def test_chart_text(curves, news):
    sizes = [len(news) // share for share in (30, 10, 3, 1)]
    for name, side in [
        ("l3m-fast, threshold", add_many(TEXT_MODEL)),
        ("l3m-fast, preset", add_many("news")),
        (TFIDF.name, TFIDF),
    ]:
        curves[name]["text rate"] = {n: n / best_of(2, side, news[:n])[0] for n in sizes}
