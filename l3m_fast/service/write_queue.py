"""The thread that writes the state. It clusters all waiting posts as one block, in one commit."""

import asyncio
import logging
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from starlette.exceptions import HTTPException

from l3m_fast.clusterer import Clusterer
from l3m_fast.io.sinks import json_lines
from l3m_fast.records import Chunk
from l3m_fast.records.chunk import CHUNK_ROWS
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.replies import try_later
from l3m_fast.store import StateError

_log = logging.getLogger("l3m_fast")
_UNWRITABLE = "the state cannot be written, and the service's log says why; send the items again"
PAUSE = 1.0
"""Seconds between a failed write and each attempt to open the state again."""


class Answers(NamedTuple):
    """For one post: a JSON object for each item, and the rows that are errors."""

    lines: list[bytes]
    bad: list[int]


class _Post(NamedTuple):
    chunk: Chunk
    outcome: "asyncio.Future[Answers]"


_Outcome = Answers | HTTPException


class WriteQueue:
    """Runs posts through `feed`, in order of arrival.

    After a failed write, `feed` remembers items that the file lacks. It is then closed, and
    `reopen` gives a new one that starts from what is stored.
    """

    def __init__(self, feed: Clusterer, reopen: Callable[[], Clusterer], metrics: Metrics) -> None:
        self.healthy = True
        self._feed, self._reopen, self._metrics = feed, reopen, metrics
        self._waiting: deque[_Post] = deque()
        self._arrived, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="l3m-write")
        self._thread.start()

    def check(self) -> None:
        if not self.healthy:
            raise try_later(503, _UNWRITABLE)

    async def add(self, chunk: Chunk) -> Answers:
        """Cluster a post, and return once it is on the disk. It is stored whole or not at all."""
        self.check()
        post = _Post(chunk, asyncio.get_running_loop().create_future())
        self._waiting.append(post)
        self._arrived.set()
        return await post.outcome

    def close(self) -> None:
        """Finish the current block, and close the state."""
        self._closing.set()
        self._arrived.set()
        self._thread.join()
        self._feed.close()

    def _run(self) -> None:
        while not self._closing.is_set():
            if posts := self._gather():
                outcomes = self._outcomes(posts)
                with suppress(RuntimeError):  # raised if the server has already stopped its loop
                    posts[0].outcome.get_loop().call_soon_threadsafe(_deliver, posts, outcomes)
            elif self.healthy:
                self._arrived.wait()
                self._arrived.clear()
            elif not self._closing.wait(PAUSE):
                self._recover()

    def _gather(self) -> list[_Post]:
        """Take the posts that are waiting now, up to a block. It never waits for more."""
        posts, size = [], 0
        while self._waiting and size < CHUNK_ROWS:
            posts.append(self._waiting.popleft())
            size += len(posts[-1].chunk)
        return posts

    def _outcomes(self, posts: list[_Post]) -> list[_Outcome]:
        if self.healthy:
            try:
                return [*self._store([post.chunk for post in posts])]
            except StateError as error:
                _log.error("Error: %s", error)
                self.healthy = False
            except Exception:
                _log.exception("Error: a block could not be clustered.")
                self._recover()
                if len(posts) == 1:
                    return [HTTPException(500, "these items could not be clustered; see the log")]
                # Try each post alone, so that only the one at fault fails.
                return [outcome for post in posts for outcome in self._outcomes([post])]
        return [try_later(503, _UNWRITABLE) for _ in posts]

    def _store(self, chunks: list[Chunk]) -> list[Answers]:
        block, starts = Chunk([]), []
        for chunk in chunks:
            starts.append(start := len(block))
            block.errors.update((start + row, why) for row, why in chunk.errors.items())
            block.rows += chunk.rows
        answers = self._feed.add_chunk(block)
        self._metrics.count_block(answers)
        lines, errors = json_lines.encode(answers, block).split(b"\n"), answers.errors
        parts = []
        for start, chunk in zip(starts, chunks, strict=True):
            own = lines[start : start + len(chunk)]
            bad = [row for row in range(len(own)) if start + row in errors] if errors else []
            for row in bad:
                own[row] = json_lines.ENCODER.encode({"error": errors[start + row], "index": row})
            parts.append(Answers(own, bad))
        return parts

    def _recover(self) -> None:
        try:
            self._feed.close(finished=False)
            self._feed = self._reopen()
        except Exception as error:
            _log.error("Error: %s", error)
            self.healthy = False
        else:
            self.healthy = True


def _deliver(posts: list[_Post], outcomes: list[_Outcome]) -> None:
    for post, outcome in zip(posts, outcomes, strict=True):
        if post.outcome.cancelled():
            continue
        if isinstance(outcome, Answers):
            post.outcome.set_result(outcome)
        else:
            post.outcome.set_exception(outcome)
