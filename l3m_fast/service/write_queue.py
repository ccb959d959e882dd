"""The thread that writes the state. Posts and corrections take effect in the order they came."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

from starlette.exceptions import HTTPException

from l3m_fast.clusterer import Clusterer
from l3m_fast.records import Chunk
from l3m_fast.records.chunk import CHUNK_ROWS
from l3m_fast.service.answering import Answers, add_posts
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.replies import client_errors, try_later
from l3m_fast.store import StateError

T = TypeVar("T")

_log = logging.getLogger("l3m_fast")
_UNWRITABLE = "the state cannot be written, and the service's log says why; send the request again"
PAUSE = 1.0
"""Seconds between a failed write and each attempt to open the state again."""
_FEW_ITEMS = 64
"""For fewer items than this, a transaction's fixed cost is a large part of the whole."""


class _Job(NamedTuple):
    work: Chunk | Callable[[Clusterer], Any]
    """Posted items, or a function to call on the clusterer."""
    outcome: "asyncio.Future[Any]"


class WriteQueue:
    """Runs jobs on `feed`, one after another. Posts that wait side by side share one commit.

    After a failed write, `feed` remembers items that the file lacks. It is then closed, and
    `reopen` gives a new one that starts from what is stored.
    """

    def __init__(self, feed: Clusterer, reopen: Callable[[], Clusterer], metrics: Metrics) -> None:
        self.healthy = True
        self._feed, self._reopen, self._metrics = feed, reopen, metrics
        self._waiting: deque[_Job] = deque()
        self._thread = ThreadPoolExecutor(1, "l3m-write")
        self._running: asyncio.Task[None] | None = None

    def check(self) -> None:
        if not self.healthy:
            raise try_later(503, _UNWRITABLE)

    async def add(self, post: Chunk) -> Answers:
        """Cluster a post, and return once it is on the disk. It is stored whole or not at all."""
        return cast(Answers, await self._submit(post))

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Run `function(feed, *arguments)` after the jobs that are waiting now."""
        return cast(T, await self._submit(lambda feed: function(feed, *arguments)))

    def close(self) -> None:
        """Finish the current job, and close the state."""
        self._thread.shutdown()
        self._feed.close()

    def _submit(self, work: Chunk | Callable[[Clusterer], Any]) -> "asyncio.Future[Any]":
        self.check()
        job = _Job(work, asyncio.get_running_loop().create_future())
        self._waiting.append(job)
        if self._running is None or self._running.done():
            self._running = asyncio.create_task(self._run())
        return job.outcome

    async def _run(self) -> None:
        """Work until no job is waiting, and the state can be written."""
        in_thread = partial(asyncio.get_running_loop().run_in_executor, self._thread)
        while self._waiting or not self.healthy:
            if self._waiting:
                jobs = await self._take()
                _deliver(jobs, await in_thread(self._outcomes, [job.work for job in jobs]))
            else:
                await asyncio.sleep(PAUSE)
                await in_thread(self._recover)

    async def _take(self) -> list[_Job]:
        """The posts at the head of the queue, up to a block, or else the one call there."""
        waiting, posts, size = self._waiting, [], 0
        while waiting and size < CHUNK_ROWS and isinstance(post := waiting[0].work, Chunk):
            posts.append(waiting.popleft())
            size += len(post) or 1
            # Clients that were just answered may be posting again. It takes the event loop three
            # turns to send a reply, to read the next request and to bring it here.
            for _ in range(3):
                if not waiting and size < _FEW_ITEMS:
                    await asyncio.sleep(0)
        return posts or [waiting.popleft()]

    def _outcomes(self, work: list[Any]) -> list[Any]:
        """The result of each job, or the HTTPException to answer it with."""
        if self.healthy:
            try:
                if isinstance(work[0], Chunk):
                    return add_posts(self._feed, work, self._metrics)
                with client_errors():
                    return [work[0](self._feed)]
            except HTTPException as refused:
                return [refused]
            except StateError as error:
                _log.error("Error: %s", error)
                self.healthy = False
            except Exception:
                _log.exception("Error: a request could not be carried out.")
                self._recover()
                if len(work) == 1:
                    return [HTTPException(500, "the request failed; the service's log says why")]
                # Try each post alone, so that only the one at fault fails.
                return [outcome for post in work for outcome in self._outcomes([post])]
        return [try_later(503, _UNWRITABLE) for _ in work]

    def _recover(self) -> None:
        try:
            self._feed.close(finished=False)
            self._feed = self._reopen()
        except Exception as error:
            _log.error("Error: %s", error)
            self.healthy = False
        else:
            self.healthy = True


def _deliver(jobs: list[_Job], outcomes: list[Any]) -> None:
    for job, outcome in zip(jobs, outcomes, strict=True):
        if job.outcome.cancelled():
            continue
        if isinstance(outcome, HTTPException):
            job.outcome.set_exception(outcome)
        else:
            job.outcome.set_result(outcome)
