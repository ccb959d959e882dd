"""Measurements that each need a process of their own, since memory is part of them."""

import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest

from bench import streams
from bench.race import WARM_UP_ITEMS, Row, timed
from l3m_fast import Clusterer

STATUS = Path("/proc/self/status")
ARRIVALS = 300
FLAT = 1.1  # "The same", within the noise of a run.


def apart(probe, *arguments):
    """The result of `probe(*arguments)` in a fresh process."""
    if not STATUS.exists():
        pytest.skip("memory is read from /proc, which only Linux has")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(probe, *arguments).result()


def _bytes(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", STATUS.read_text())[1])


def _watch_peak():
    """A function that gives the peak resident memory from now on, above today's."""
    STATUS.with_name("clear_refs").write_text("5")  # Resets the peak; see proc(5).
    before = _bytes("VmRSS")
    return lambda: _bytes("VmHWM") - before


def load_kernels(model, items):
    """Fill Numba's cache or, in a probe, load it: the compiler's memory is not the history's."""
    with Clusterer(model) as feed:
        feed.add_many(items[:WARM_UP_ITEMS])
        feed.add(items[-1])


def history(model, kind, sizes):
    """Throughput, latency and peak memory at each history size, of our `model` or a peer `kind`."""
    rows = streams.vectors(sizes[-1] + 2048 + ARRIVALS)
    if kind is None:
        load_kernels(model, rows)
    peak = _watch_peak()
    feed = kind(streams.VECTOR_THRESHOLD, *rows.shape) if kind else Clusterer(model)
    fill = feed.remember if kind else feed.add_many
    curves, at = {"rate": {}, "p50": {}, "p99": {}, "memory": {}}, 0
    for size in sizes:
        for start in range(at, size, 2048):
            fill(rows[start : min(start + 2048, size)])
        singles = rows[size : size + min(ARRIVALS, size // 4)]
        seconds = [timed(feed.add, row)[0] for row in singles]
        curves["p50"][size], curves["p99"][size] = np.percentile(seconds, [50, 99])
        at = size + len(singles)
        if hasattr(feed, "add_many"):
            block = rows[at : at + min(2048, size)]
            curves["rate"][size] = len(block) / timed(feed.add_many, block)[0]
            at += len(block)
        curves["memory"][size] = peak()
    return curves


def peak_of_vectors(model, count, width):
    rows = streams.vectors(count, width)
    load_kernels(model, rows[:100])
    peak = _watch_peak()
    Clusterer(model).add_many(rows)
    return peak()


def peak_of_headlines(count, block=2000):
    load_kernels("news", streams.records(100))
    peak, feed = _watch_peak(), Clusterer("news")
    for start in range(0, count, block):
        feed.add_many(streams.records(min(block, count - start), start))
    return peak()


def endless(model, window, count, state=None, blocks=400):
    """Seconds per item and resident bytes, after a tenth of an endless feed and after all of it.

    Each time is the median over the last twentieth of the feed before that point. With a
    `state`, which is pruned, a third figure is the size of its files.
    """
    feed = Clusterer(model, window=window, state=state, prune=bool(state))
    size, marks, seconds = max(count // blocks, 1), [], []
    for block in range(1, blocks + 1):
        start = (block - 1) * size
        if model == "vectors":
            items = streams.vectors(size, 128, seed=block)
        else:
            items = streams.records(size, start)
        seconds.append(timed(feed.add_many, items)[0] / size)
        if block in (blocks // 10, blocks):
            marks.append([np.median(seconds[-blocks // 20 :]), _bytes("VmRSS")])
            if state:
                marks[-1].append(sum(f.stat().st_size for f in state.parent.glob(f"{state.name}*")))
    return marks


def growth(model, window, count, state=None):
    """The figures of `endless`, as rows that should be flat."""
    measures = [("time per item", 1e6, "µs"), ("memory", 1e-6, "MB"), ("file size", 1e-6, "MB")]
    early, late = apart(endless, model, window, count, state)
    for (what, factor, unit), before, after in zip(measures, early, late, strict=False):
        work = f"{what}, `{model}`, window of {window:,}, after {count:,} items"
        against = f"after {count // 10:,}: {before * factor:.1f} {unit}"
        yield Row(work, f"{after * factor:.1f} {unit}", against, after / before, FLAT, True)
