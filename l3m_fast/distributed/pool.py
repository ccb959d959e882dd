"""The workers of one clusterer: find them, check their version, and go on without a lost one."""

import logging
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import Any, TypeVar

from distributed import Client
from distributed.utils import silence_logging_cmgr

from l3m_fast.distributed import local
from l3m_fast.distributed.errors import WorkerError, WorkerLost
from l3m_fast.distributed.remote import Remote, fingerprint

T = TypeVar("T")

_PATIENCE = 10
"""Seconds to wait for a scheduler to answer, and then for its first worker."""


class Pool:
    """`workers` local processes, or the workers behind a `client` or a scheduler's address.

    Each runs `threads` threads or, by default, as many as Dask gave it.
    """

    def __init__(
        self, workers: int | None, client: Client | str | None, threads: int | None, cores: int
    ) -> None:
        if workers is not None and client is not None:
            raise ValueError("give a number of workers or an existing cluster, not both")
        if client is None and not (type(workers) is int and 1 <= workers <= 256):
            raise ValueError(f"workers must be from 1 to 256, not {workers!r}")
        if not isinstance(client, Client | str | None) or getattr(client, "asynchronous", False):
            raise ValueError("client must be a blocking distributed.Client, or an address")
        self._workers, self._given, self._threads, self._cores = workers, client, threads, cores
        self.durable = False
        """Whether there is a state to go on from."""
        self.remotes: list[Remote] = []
        self._lost: set[str] = set()
        self._stack = ExitStack()
        self.close = weakref.finalize(self, _close, self.remotes, self._stack)

    @cached_property
    def client(self) -> Client:
        """Connects on first use, so that bad settings are refused before anything starts."""
        client: Any = self._given
        try:
            if not isinstance(client, Client):
                self._stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
                if self._workers:
                    threads = self._threads or max(self._cores // self._workers, 1)
                    client = local.start(self._workers, threads, self._stack)
                client = Client(
                    client, timeout=_PATIENCE, set_as_default=False, direct_to_workers=True
                )
                self._stack.callback(client.close)
            if client.status != "running":
                raise OSError("the client is closed")
            client.wait_for_workers(1, _PATIENCE)
        except (OSError, RuntimeError) as error:
            raise WorkerError(f"cannot use the Dask cluster: {error}") from None
        return client  # type: ignore[no-any-return]

    def vetted(self) -> dict[str, int]:
        """Each usable worker's address and threads. One that runs other code is an error."""
        client = self.client
        try:
            found = client.nthreads() if client.status == "running" else {}
            found = {address: found[address] for address in sorted(found.keys() - self._lost)}
            prints = client.run(fingerprint, workers=[*found], on_error="return") if found else {}
        except OSError:
            prints = {}
        prints = {address: got for address, got in prints.items() if not isinstance(got, OSError)}
        for address, got in prints.items():
            if got != fingerprint():
                raise WorkerError(
                    f"the worker at {address} has another version of l3m-fast, or none ({got}, "
                    f"against {fingerprint()} here); install the same one on every machine"
                )
        if not prints:
            rest = "; all that was answered is in the state, so run again" if self.durable else ""
            raise WorkerError(f"no Dask worker is left{rest}")
        return {address: found[address] for address in found if address in prints}

    def hire(self, kind: type, *arguments: Any) -> list[Remote]:
        """Make a `kind(place, places, threads, *arguments)` on each worker, unless that is done."""
        if not self.remotes:
            workers = self.vetted()
            for place, (address, threads) in enumerate(workers.items()):
                share = place, len(workers), min(self._threads or threads, 256)
                self.remotes.append(Remote(self.client, address, kind, *share, *arguments))
        return self.remotes

    def dismiss(self) -> None:
        """Free what was hired."""
        _release(self.remotes)

    def surviving(self, step: Callable[[], T], reopen: Callable[[], None]) -> T:
        """Run `step`. If a worker is lost, `reopen` the history on the others and start over."""
        losses, size = 0, 0
        while True:
            try:
                if losses:
                    reopen()
                return step()
            except WorkerLost as loss:
                losses, size = losses + 1, size or len(self.remotes)
                self._lost.add(loss.address)
                self.dismiss()
                if not self.durable:
                    raise WorkerError(
                        f"{loss}, and its part of the history. The answers so far are right; "
                        "a run with a state goes on without a lost worker"
                    ) from None
                if losses > size:  # replacements keep dying too
                    raise
                left = len(self.vetted())
                logging.getLogger("l3m_fast").warning(f"Warning: {loss}; going on with {left}.")


def _release(remotes: list[Remote]) -> None:
    while remotes:
        remotes.pop().release()


def _close(remotes: list[Remote], stack: ExitStack) -> None:
    with stack:
        _release(remotes)
