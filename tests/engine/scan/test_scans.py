"""The tuned scans rule out nothing that a naive loop would have picked."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.engine.runtime import processor
from tests import streams
from tests.naive import Naive


def nearest_links(rows, threshold, window):
    rows, links = rows.astype(float), []
    squares = np.einsum("ij,ij->i", rows, rows)
    for i, row in enumerate(rows):
        low = max(0, i - (window or i))
        with np.errstate(invalid="ignore"):
            cosines = rows[low:i] @ row / np.sqrt(squares[low:i] * squares[i])
        cosines = np.nan_to_num(cosines, nan=-9)
        best = cosines.max(initial=-9)
        links.append(low + np.flatnonzero(cosines > best - 1e-14)[-1] if best > threshold else None)
    return links


@pytest.mark.parametrize("shape", ["blobs", "signs", "one-hot", "offset"])
@pytest.mark.parametrize("width", [1, 2, 7, 32, 65, 384, 1000, 4096])
def test_the_screen_keeps_the_nearest_vector(width, shape):
    rng = np.random.default_rng(width)
    rows = streams.vectors(rng, 500 if width < 1000 else 200, width, shape)
    for threshold, window, size in ((0.5, None, 10_000), (0.93, 150, 41), (-0.2, None, 1)):
        got = streams.in_blocks(Model.threshold(threshold), rows, size, window=window, threads=2)
        assert got.link == nearest_links(rows, threshold, window)


def test_the_screen_keeps_the_nearest_vector_once_it_reads_only_a_prefix():
    rows = streams.vectors(np.random.default_rng(0), 6000, 96)
    assert Clusterer(Model.threshold(0.8)).add_many(rows).link == nearest_links(rows, 0.8, None)


def decaying(rng, count, width):
    """Vectors that vary most along a few directions, none of which is a coordinate."""
    rows = streams.vectors(rng, count, width) / np.sqrt(3 + np.arange(width))
    return (rows @ np.linalg.qr(rng.normal(size=(width, width)))[0]).astype(np.float32)


@pytest.mark.parametrize(("threshold", "window"), [(0.7, None), (0.97, 8200)])
def test_the_screen_keeps_the_nearest_vector_once_it_is_turned(threshold, window):
    rng = np.random.default_rng(6)
    rows = decaying(rng, 14_000, 72)
    rows[13_000:] = streams.vectors(rng, 1000, 72, "offset")  # Unlike those that set the axes.
    feed = Clusterer(Model.threshold(threshold), window=window, threads=2)
    links = [link for part in np.split(rows[:-30], 10) for link in feed.add_many(part).link]
    links += [feed.add(row).link for row in rows[-30:]]
    assert feed._stages.history.core.streams[0].dense.axes.panels.width == 72
    assert links == nearest_links(rows, threshold, window)


@pytest.mark.parametrize("shape", ["blobs", "signs", "one-hot", "decaying"])
def test_the_screen_keeps_the_nearest_vector_of_a_long_wide_stream(shape):
    """Such a stream has 7-bit bytes, and is multiplied in triples, if the processor gains by it."""
    rng = np.random.default_rng(7)
    rows = (
        decaying(rng, 9000, 136) if shape == "decaying" else streams.vectors(rng, 9000, 136, shape)
    )
    feed = Clusterer(Model.threshold(0.55), threads=2)
    parts = np.split(rows, [8100, 8800, 8833, 8840])
    links = [link for part in parts for link in feed.add_many(part).link]
    narrow = feed._stages.history.core.streams[0].dense.screen.narrow
    assert bool(narrow) == processor.SPARE_ADDERS
    assert links == nearest_links(rows, 0.55, None)


@pytest.mark.parametrize("width", [1, 7, 8, 65])
def test_a_block_hashes_its_vectors_as_single_rows_do(width):
    rows = np.random.default_rng(0).normal(size=(11, width)).astype(np.float32)
    rows[5], rows[9, 0], rows[10, 0] = 0, 0.0, -0.0
    rows[10, 1:] = rows[9, 1:]
    hashes = []
    for model in ("vectors", Model.threshold(0.5)):  # only the first hashes a block beforehand
        feed = Clusterer(model)
        feed.add_many(rows, ids=range(11))
        hashes.append(feed._stages.history.core.streams[0].items.view()["content"].tolist())
    assert hashes[0] == hashes[1]
    assert (hashes[0][5], hashes[0][9]) == (0, hashes[0][10])


def test_the_screen_settles_near_ties_at_the_threshold_exactly():
    rng = np.random.default_rng(5)
    basis = np.linalg.qr(rng.normal(size=(384, 384)))[0]
    cosines = 0.6 + rng.choice([-1, 1], (190, 1)) * 10.0 ** rng.uniform(-9, -4, (190, 1))
    near = cosines * basis[:190] + np.sqrt(1 - cosines**2) * basis[190:380]
    rows = np.vstack([basis[:190], near]).astype(np.float32)
    links = Clusterer(Model.threshold(0.6)).add_many(rows).link
    assert links == nearest_links(rows, 0.6, None)
    assert 50 < links.count(None) - 190 < 140


@pytest.mark.parametrize("keys", [1, 3, 200])
@pytest.mark.parametrize("rule", ["best", "mass", "join"])
def test_vectors_stored_by_many_threads_get_the_same_answers(rule, keys):
    rng = np.random.default_rng(keys)
    rows = streams.vectors(rng, 3400, 380)
    items = [{"vector": row, "feed": int(rng.integers(keys))} for row in rows]
    model = "vectors" if rule == "join" else Model.threshold(0.5).replace(rule=rule, gamma=0.1)
    one, many = (
        list(streams.in_blocks(model, items, size, key="feed", window=900, threads=threads))
        for size, threads in ((333, 1), (1700, 3))
    )
    assert one == many


def shortlists(model, items, **settings):
    feed = Clusterer(model, **settings)
    feed.add_many(items)
    block, size = feed._stages.history.core.block, model.join.shortlist
    links = block.links.view().reshape(-1, size)
    return [row[:n].tolist() for row, n in zip(links, block.arrivals.view()["links"], strict=True)]


@pytest.mark.parametrize("floor", [None, 1.5])
@pytest.mark.parametrize("lead", [{"kind": "text"}, {"kind": "vector", "background": True}])
def test_the_shortlist_is_exact_whatever_other_signals_add(lead, floor):
    rng = np.random.default_rng(2)
    signals = [
        lead | {"weights": [9.0]},
        {"kind": "gap", "field": "time"},
        {"kind": "same", "field": "kind"},
    ]
    model = streams.joining(rng, streams.model_of(rng, signals, bias=-2), floor=floor)
    items = streams.records(rng, 400, 70)
    naive = Naive(model, items, 300)
    for i, got in list(enumerate(shortlists(model, items, window=300)))[::3]:
        expected = naive.shortlist(i, 8, -np.inf if floor is None else floor)
        assert [j for j, _ in got] == [j for _, j in expected]
        assert [s for _, s in got] == pytest.approx([s for s, _ in expected])


@pytest.mark.parametrize("threshold", [0.05, 0.4, 0.8])
def test_skipping_long_postings_changes_no_link(threshold):
    rng = np.random.default_rng(4)
    texts = [" ".join(f"w{w}" for w in rng.zipf(1.25, rng.integers(2, 14))) for _ in range(6000)]
    model = Model.threshold(threshold)
    whole_rows = Clusterer(model.replace(rule="mass", gamma=1e-300)).add_many(texts)
    pruned = Clusterer(model).add_many(texts)
    # Under the mass rule, tied links into one cluster may outvote a later one.
    differ = [i for i in range(6000) if pruned.link[i] != whole_rows.link[i]]
    assert pruned.new.tolist() == whole_rows.new.tolist()
    assert all(whole_rows.probability[i] < 1 for i in differ)
    assert len(differ) < 60


@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"], ids=["portable", "avx2"])
def test_a_pickle_goes_on_with_the_same_links_on_another_processor(features, tmp_path):
    if features and "+avx2" not in processor.TARGET[2]:
        pytest.skip("this processor has no AVX2")
    rows, feed = decaying(np.random.default_rng(1), 9500, 72), Clusterer(Model.threshold(0.8))
    feed.add_many(rows[:9000])
    (tmp_path / "feed").write_bytes(pickle.dumps((feed, rows[9000:])))
    code = (
        "import pathlib, pickle, sys; path = pathlib.Path(sys.argv[1]); "
        "feed, rows = pickle.loads(path.read_bytes()); "
        "path.write_bytes(pickle.dumps((feed.add_many(rows[:400]).link, feed)))"
    )
    settings = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-c", code, tmp_path / "feed"]
    subprocess.run(command, env=os.environ | settings, check=True)
    links, moved = pickle.loads((tmp_path / "feed").read_bytes())
    assert links + moved.add_many(rows[9400:]).link == feed.add_many(rows[9000:]).link
    assert links.count(None) < 200
