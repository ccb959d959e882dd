"""Start a Dask cluster that only this machine can reach."""

import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any

import dask.config
from distributed import LocalCluster, Nanny

_LOOPBACK = "127.0.0.1"
_SETTINGS = {
    # Dask's own malloc setting would have fresh pages mapped for every block that arrives.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.system-monitor.gil.enabled": False,
}


class _StartsOnce(Nanny):
    """A replacement would start outside `_detached`, so the run goes on without one."""

    async def instantiate(self) -> Any:
        return await super().instantiate() if self.process is None else self.status


def _keep_only(variables: set[str]) -> None:
    for name in os.environ.keys() - variables:
        del os.environ[name]


@contextmanager
def _detached() -> Iterator[None]:
    """Processes spawned meanwhile do not run the user's script again, and leave Ctrl-C to us."""
    with ExitStack() as stack:
        if hasattr(signal, "pthread_sigmask"):
            from multiprocessing import resource_tracker

            resource_tracker.ensure_running()  # starting it would unblock the signal
            before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        stack.callback(_keep_only, set(os.environ))  # Dask sets its hash seed in ours too
        stack.callback(sys.modules.__setitem__, "__main__", sys.modules["__main__"])
        sys.modules["__main__"] = ModuleType("__main__")
        yield


def start(workers: int, threads: int, stack: ExitStack) -> LocalCluster:
    """A scheduler in this process and `workers` processes, all of which end with `stack`."""
    folder = stack.enter_context(TemporaryDirectory(prefix="l3m-", ignore_cleanup_errors=True))
    with _detached(), dask.config.set(_SETTINGS | {"temporary-directory": folder}):
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=threads,
            processes=True,
            worker_class=_StartsOnce,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": f"{_LOOPBACK}:0"},
            memory_limit=0,  # a shard cannot be spilled, and pausing its worker frees nothing
            silence_logs=logging.CRITICAL,
        )
        stack.callback(cluster.close)
    return cluster
