import os
import pickle
import socket
import sys

import psutil
import pytest

from l3m_fast import Clusterer, WorkerError
from l3m_fast.distributed import pool, remote
from l3m_fast.extras import MissingExtra
from l3m_fast.history import sharded
from tests.distributed.cases import ITEMS, MODELS, rows

pytestmark = pytest.mark.filterwarnings("ignore:.*were not clustered")


def kill_during_call(monkeypatch, pid, calls):
    """Stop a worker, so that calls to it stay in flight, and kill it some calls later."""
    call, left = remote.Remote.call, iter(range(calls, -1, -1))
    psutil.Process(pid).suspend()

    def counted(*arguments):
        pending = call(*arguments)
        if next(left, None) == 0:
            psutil.Process(pid).kill()
        return pending

    monkeypatch.setattr(remote.Remote, "call", counted)


def test_a_run_with_a_state_outlives_all_but_its_last_worker(doomed, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(sharded, "RUN", 100)
    caplog.set_level("WARNING")
    pids = [pid for _, pid in sorted(doomed.run(os.getpid).items())]
    cases = [
        {"model": MODELS[name], "key": key, "window": 250}
        for name in ("text, join", "vectors, join")
        for key in (None, "room")
    ]
    expected = [rows(Clusterer(**case).add_many(ITEMS)) for case in cases]
    feeds = [
        Clusterer(**case, state=tmp_path / f"{at}.db", client=doomed)
        for at, case in enumerate(cases)
    ]
    stateless = [Clusterer(**case, client=doomed) for case in cases[:2]]
    answers = [rows(feed.add_many(ITEMS[:400])) for feed in feeds]
    for feed in stateless:
        feed.add_many(ITEMS[:400])

    for start, pid, order in [(400, pids[1], [0, 1, 2, 3]), (700, pids[2], [3, 2, 1, 0])]:
        kill_during_call(monkeypatch, pid, 4 if start == 400 else 1)
        for at in order:
            answers[at] += rows(feeds[at].add_many(ITEMS[start : start + 300]))
    assert "going on with 1" in caplog.text

    for feed in stateless:
        with pytest.raises(WorkerError, match=r"lost the worker.*with a state"):
            feed.add_many(ITEMS[400:500])
        with pytest.raises(ValueError, match="start a new one"):
            feed.add(ITEMS[400])
        feed.close()

    psutil.Process(pids[0]).kill()
    for feed, given, whole, at in zip(feeds, answers, expected, range(4), strict=True):
        with feed, pytest.raises(WorkerError, match="no Dask worker is left"):
            feed.add_many(ITEMS[1000:])
        with Clusterer(state=tmp_path / f"{at}.db") as alone:
            assert given + rows(alone.add_many(ITEMS[1000:])) == whole


@pytest.mark.parametrize("key", [None, "room"])
def test_a_worker_with_other_code_is_refused(three, tmp_path, key):
    def tamper(replacement):
        from l3m_fast.distributed import remote

        remote.kept = getattr(remote, "kept", remote.fingerprint)
        remote.fingerprint = replacement or remote.kept

    address = max(three.nthreads())
    three.run(tamper, lambda: "0123", workers=[address])
    try:
        with pytest.raises(WorkerError, match=f"{address} has another version"):
            Clusterer("news", key=key, client=three, state=tmp_path / "feed.db")
    finally:
        three.run(tamper, None, workers=[address])
    assert not list(tmp_path.iterdir())


def test_a_scheduler_that_does_not_answer_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(pool, "_PATIENCE", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(WorkerError, match="cannot use the Dask cluster"):
            Clusterer(client=f"127.0.0.1:{deaf.getsockname()[1]}")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"workers": 0}, "from 1 to 256"),
        ({"workers": "2"}, "from 1 to 256"),
        ({"workers": 2, "client": "127.0.0.1:1"}, "not both"),
        ({"client": 3}, "blocking distributed.Client"),
        ({"workers": 2, "sample": True}, "sample rule cannot shard.*every link"),
        ({"workers": 2, "model": MODELS["text, best"].replace(rule="sum")}, "sum rule"),
    ],
)
def test_bad_settings_are_refused_before_any_worker_starts(monkeypatch, settings, message):
    monkeypatch.delattr(pool.local, "start")
    with pytest.raises(ValueError, match=message):
        Clusterer(**settings)


def test_a_clusterer_with_workers_cannot_be_copied(three):
    with Clusterer(client=three) as feed, pytest.raises(TypeError, match="workers"):
        pickle.dumps(feed)


def test_without_dask_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtra, match="dask"):
        Clusterer(workers=2)
