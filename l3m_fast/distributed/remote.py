"""An object that lives on one worker, and whose methods run in the order they were called."""

import hashlib
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from distributed import Actor, Client, Future, wait

from l3m_fast.distributed.errors import WorkerLost

_POLL = 0.2
"""Seconds between looks at whether a silent worker is still there."""


@cache
def fingerprint() -> str:
    """A digest of the package's code, since two checkouts can bear the same version number."""
    digest = hashlib.sha256()
    for source in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        digest.update(source.read_text("utf-8").encode())
    return digest.hexdigest()[:12]


class Host:
    """The actor. Calls in flight can overtake each other, so each waits for its ticket's turn."""

    def __init__(self, kind: type, *arguments: Any) -> None:
        self.resident = kind(*arguments)
        self._early: dict[int, tuple[str, tuple[Any, ...]]] = {}
        self._turn = 0

    def run(self, ticket: int, method: str, *arguments: Any) -> list[Any]:
        """The results of all calls whose turn has now come."""
        self._early[ticket] = method, arguments
        results = []
        while self._turn in self._early:
            method, arguments = self._early.pop(self._turn)
            results.append(getattr(self.resident, method)(*arguments))
            self._turn += 1
        return results


class Remote:
    """Stands for `kind(*arguments)` on the worker at `address`."""

    def __init__(self, client: Client, address: str, kind: type, *arguments: Any) -> None:
        self._client, self._address = client, address
        self._handle: Future[Any] = client.submit(
            Host, kind, *arguments, actor=True, workers=[address], pure=False
        )
        self._actor: Actor | None = None
        self._flying: deque[Any] = deque()
        self._results: dict[int, Any] = {}
        self._sent = self._received = 0

    def call(self, method: str, *arguments: Any) -> Callable[[], Any]:
        """Start a call. What is returned waits for its result, or raises WorkerLost."""
        try:
            self._flying.append(self._bound().run(self._sent, method, *arguments))
        except RuntimeError:
            self._check()
            raise
        self._sent += 1
        return partial(self._result, self._sent - 1)

    def release(self) -> None:
        """Free the worker's memory."""
        self._actor = None
        self._flying.clear()
        if self._client.status == "running":
            self._handle.cancel()

    def _bound(self) -> Actor:
        while self._actor is None:
            with self._client.as_current():  # else an actor binds to the process's default client
                try:
                    wait(self._handle, _POLL)
                except TimeoutError:
                    if self._address not in self._client.nthreads():
                        raise WorkerLost(self._address) from None
                    continue
                if self._handle.status == "error" and self._address in self._client.nthreads():
                    self._handle.result()
                self._actor = Actor(Host, self._address, self._handle.key)
        return self._actor

    def _result(self, ticket: int) -> Any:
        while ticket not in self._results:
            try:
                results = self._flying[0].result(_POLL)
            except TimeoutError:
                self._check()
                continue
            except OSError:
                raise WorkerLost(self._address) from None
            self._flying.popleft()
            self._results.update(enumerate(results, self._received))
            self._received += len(results)
        return self._results.pop(ticket)

    def _check(self) -> None:
        if self._handle.status != "finished" or self._client.status != "running":
            raise WorkerLost(self._address)
