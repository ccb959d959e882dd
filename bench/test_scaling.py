"""Two one-thread workers against one thread, what an item costs where, and a projection."""

import os
import time
from collections import Counter
from contextlib import ExitStack
from typing import NamedTuple

import psutil
import pytest
from distributed import Client

from bench import output, sides, streams
from bench.race import Row
from l3m_fast import Clusterer
from l3m_fast.distributed import local
from l3m_fast.engine.pipeline import Pipeline
from l3m_fast.engine.scan import shards

COUNT, WORKERS = 200_000, 2
MACHINE = 8
"""Cores of each projected worker."""

WORKS = {
    "one stream, `vectors`": ("vectors", 0),
    "one stream, threshold": (sides.VECTOR_MODEL, 0),
    "10 keys, `vectors`": ("vectors", 10),
    "100 keys, `vectors`": ("vectors", 100),
}
SPENT = Counter()


class Run(NamedTuple):
    """Times are microseconds an item: `wall`, and the CPU time of this process and the workers."""

    clusters: list
    wall: float
    own: Counter
    workers: list
    held: list
    memory: float


def meter(patch=setattr):
    """Count this process's CPU time in each stage."""

    def wrap(owner, name):
        inner = getattr(owner, name)

        def timed(*arguments):
            start = time.thread_time()
            inner(*arguments)
            SPENT[name] += time.thread_time() - start

        patch(owner, name, timed)

    wrap(Pipeline, "spread")
    wrap(Pipeline, "decide")
    wrap(shards, "merge_links")


def clocks():
    return Counter({**SPENT, "all": time.process_time(), "thread": time.thread_time()})


def held(dask_worker):
    return sum(len(host.resident) for host in dask_worker.state.actors.values())


@pytest.fixture(scope="module")
def client():
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        cluster = local.start(WORKERS, 1, stack)
        client = stack.enter_context(Client(cluster, set_as_default=False, direct_to_workers=True))
        client.run(meter)
        meter(patch.setattr)
        yield client


def measure(items, client, **settings):
    def everywhere(probe):
        return list(client.run(probe).values()) if client else []

    with Clusterer(threads=1, client=client, **settings) as feed:
        resident, before = psutil.Process().memory_info().rss, [clocks(), *everywhere(clocks)]
        start = time.perf_counter()
        clusters = feed.add_many(items).cluster
        wall, after = time.perf_counter() - start, [clocks(), *everywhere(clocks)]
        memory = (psutil.Process().memory_info().rss - resident) / len(items)
        own, *workers = (
            Counter({name: (new[name] - old[name]) * 1e6 / len(items) for name in new})
            for old, new in zip(before, after, strict=True)
        )
        return Run(
            clusters.tolist(), wall * 1e6 / len(items), own, workers, everywhere(held), memory
        )


def table(header, rows):
    return "".join(f"| {' | '.join(line)} |\n" for line in [header, ["---"] * len(header), *rows])


def one_stream(single, spread, count):
    """The costs of an item, and the rates that follow from them on more cores.

    A shard's scan costs `fixed + per_item * its size`, fitted to the whole history and to a half.
    The workers scan while this process encodes, sends and decides, and the slower side counts.
    """
    whole = single.own["spread"] - single.own["decide"]
    scan = sum(worker["spread"] for worker in spread.workers) / WORKERS
    intake = sum(worker["all"] for worker in spread.workers) / WORKERS - scan
    fixed = min(max((WORKERS * scan - whole) / (WORKERS - 1), 0), whole)
    per_item = (whole - fixed) / (count / 2)
    own, decide = spread.own, spread.own["decide"]
    encode = own["thread"] - decide - own["merge_links"]
    transfer = (own["all"] - encode - decide) / WORKERS
    costs = {
        "scan, whole history": whole,
        "scan, each worker": scan,
        "of which does not shrink with the shard": fixed,
        "transfer, in each worker": intake,
        "transfer and merge, in the decider, per worker": transfer,
        "read, encode and pack": encode,
        "decide": decide,
    }

    def rate(history, cores):
        """With the best number of the machines: each further one costs the decider a transfer."""
        return max(
            1e6
            / max(
                intake + (fixed + per_item * history / count) / MACHINE,
                encode + decide + count * transfer,
            )
            for count in range(1, cores // MACHINE + 1)
        )

    rows = [
        [
            f"{history:,}",
            f"{1e6 / (single.own['all'] - whole + fixed + per_item * history):,.0f}",
            *(f"{rate(history, cores):,.0f}" for cores in (16, 256)),
            f"{spread.memory * history / 1e9:.1f} GB",
        ]
        for history in (100_000, 1_000_000, 10_000_000)
    ]
    header = ["History", "1 core", "16 cores", "256 cores", "Decider's memory"]
    return costs, table(header, rows)


def many_streams(single, spread, count):
    """Each core runs its own streams, until this process cannot deal rows out any faster."""
    work, dealing = sum(worker["all"] for worker in spread.workers), spread.own["all"]
    costs = {
        "scan and decide": sum(worker["spread"] for worker in spread.workers),
        "all work in the workers": work,
        "read, transfer and collect, in the decider": dealing,
    }
    rates = [1e6 / single.own["all"], *(1e6 / max(work / n, dealing) for n in (16, 256))]
    return costs, table(["1 core", "16 cores", "256 cores"], [[f"{r:,.0f}" for r in rates]])


@pytest.fixture(scope="module")
def notes():
    parts = []
    yield parts
    output.FOLDER.mkdir(exist_ok=True)
    (output.FOLDER / "scaling-costs.md").write_text("\n".join(parts))


@pytest.mark.parametrize("work", WORKS)
def test_two_workers(client, report, notes, scaled, pytestconfig, capsys, work):
    model, keys = WORKS[work]
    vectors, settings = streams.vectors(scaled(COUNT)), {"model": model}
    items = streams.keyed("vector", vectors, keys) if keys else vectors
    settings |= {"key": "stream"} if keys else {}
    for warming in (None, client):
        measure(items[:5000], warming, **settings)
    rounds = [
        (measure(items, None, **settings), measure(items, client, **settings))
        for _ in range(pytestconfig.getoption("rounds") or 2)
    ]
    single, spread = (min(runs, key=lambda run: run.wall) for runs in zip(*rounds, strict=True))
    assert spread.clusters == single.clusters
    assert max(spread.held) <= 0.55 * len(items)

    name, ours, theirs = f"{work}, {len(items):,} items", 1e6 / spread.wall, 1e6 / single.wall
    report(Row(name, f"{ours:,.0f}/s", f"one thread: {theirs:,.0f}/s", ours / theirs, 1.6))
    costs, projection = (many_streams if keys else one_stream)(single, spread, len(items))
    busy = spread.own["all"] + sum(worker["all"] for worker in spread.workers)
    note = (
        f"## {name}\n\n"
        + table(["CPU time of an item", "µs"], [[at, f"{us:.1f}"] for at, us in costs.items()])
        + f"\nAll processes spend {busy:.1f} µs an item, against {single.own['all']:.1f} for one "
        f"thread, which allows {WORKERS * single.own['all'] / busy:.2f}x on {WORKERS} of this "
        f"machine's {os.cpu_count()} cores. The workers hold "
        f"{' and '.join(f'{size:,}' for size in spread.held)} items. The decider grows by "
        f"{spread.memory:,.0f} bytes an item, and a lone process by {single.memory:,.0f}.\n\n"
        f"Projected items a second:\n\n{projection}"
    )
    notes.append(note)
    with capsys.disabled():
        print(f"\n{note}")
