"""The service against the command, and the latency of single posts."""

import tempfile
from contextlib import ExitStack

import numpy as np
import pytest

from bench import sides, streams
from bench.race import Row, Side
from bench.service import Service, encode, post_all
from bench.test_state import afresh

WINDOW = 50_000


@pytest.fixture
def fresh_service(tmp_path):
    """Starts a service on a new state, after stopping the last one."""
    with ExitStack() as stack:

        def start():
            stack.close()
            folder = stack.enter_context(tempfile.TemporaryDirectory(dir=tmp_path))
            return stack.enter_context(Service(f"{folder}/feed.db", "--window", WINDOW))

        yield start


def batches(items):
    return [encode(items[at : at + 100]) for at in range(0, len(items), 100)]


@pytest.mark.parametrize("clients", [1, 8])
def test_batches(race, scaled, tmp_path, fresh_service, clients):
    items, state = streams.records(scaled(300_000)), tmp_path / "feed.db"
    ours = Side(
        "l3m serve",
        lambda prepared: post_all(*prepared, clients),
        lambda items: (fresh_service().port, batches(items)),
    )
    command = afresh(sides.cluster_command(tmp_path, "--window", WINDOW, "--state", state), state)
    work = f"`l3m serve`, batches of 100, {clients} in flight, {len(items):,} items"
    race(work, items, ours, command._replace(name="l3m cluster --state"), 0.6)


@pytest.mark.parametrize("clients", [1, 32])
def test_single_posts(report, scaled, fresh_service, clients):
    history, port = scaled(WINDOW), fresh_service().port
    post_all(port, batches(streams.records(history)), 8)
    bodies = list(map(encode, streams.records(scaled(1000 * max(clients, 5)), history)))
    seconds = post_all(port, bodies, clients)
    p50, p99 = np.percentile(seconds, [50, 99]) * 1000
    rate = clients / np.mean(seconds)
    work = f"single posts, {clients} in flight, after {history:,} items ({rate:,.0f}/s)"
    report(Row(work, f"p99 {p99:.1f} ms", f"p50 {p50:.1f} ms", p99 / p50, None))
