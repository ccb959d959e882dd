"""Run a block through the stages: admit, encode, scan on many threads, and decide on one."""

import itertools
import math
import os
import queue
import threading
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache

from l3m_fast.engine.decide.join import decide_join
from l3m_fast.engine.decide.rules import decide_best, decide_rows
from l3m_fast.engine.plan import BEST, JOIN, VECTOR_COSINE
from l3m_fast.engine.runtime.jit import Floats, Ints, Vectors, entry
from l3m_fast.engine.runtime.lowering import release
from l3m_fast.engine.scan.scan_rows import make_room, scan_all, scan_rows, share_room
from l3m_fast.engine.scan.scan_text import scan_text
from l3m_fast.engine.scan.scan_vectors import BATCH, scan_vectors
from l3m_fast.engine.scan.vector_rows import vector_rows
from l3m_fast.engine.state.admit import admit
from l3m_fast.engine.state.block import Core
from l3m_fast.engine.state.cells import hash_vectors
from l3m_fast.engine.state.compact import compact
from l3m_fast.engine.state.thread_ranges import ALL_PHASES
from l3m_fast.engine.text.encode_text import encode_texts
from l3m_fast.engine.vectors.axes import update_axes
from l3m_fast.engine.vectors.screen import update_screens
from l3m_fast.engine.vectors.vectors import encode_vectors

Scan = Callable[[Core, int, int, int], None]
"""Scores the links of some arrivals. Takes the core, a thread's number, a start and a stop."""
Then = Callable[[int, int], None]

_SLICE = 256
"""The arrivals that a thread takes at a time, as a rule."""
_SHORT = 2048
"""Streams with fewer items are quick to scan, so their slices are four times as long."""
_LONG = 1 << 17
"""From so many vectors on, a slice is a whole BATCH, whose fewer passes repay its working space."""
_THREADED = 1 << 15
"""With fewer links to score, waking a thread costs more than it saves."""
_MANY_NUMBERS = 1 << 19
"""A block whose vectors hold fewer numbers in all is stored by one thread."""


@entry
def _empty(core: Core) -> None:
    release(core)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, thread_name_prefix="l3m")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def new_core(owner: object) -> Core:
    """An empty core, freed with `owner`."""
    core = Core.create()
    _empty(core)  # Compile it now: that is not safe later, inside the garbage collector.
    weakref.finalize(owner, _empty, core).atexit = False
    return core


def _cuts(start: int, stop: int, parts: int, most: int) -> Iterator[int]:
    """The edges of a range's slices. Each is one of `parts` of the rest, so they shrink."""
    least = min(most // 8, -(-(stop - start) // (4 * parts)) * 4)
    while start < stop:
        yield start
        start += min(most, max(least, (stop - start) // (4 * parts) * 4))
    yield stop


class Pipeline:
    """Owns a core, and runs kernels on it. Fill in `core.plan`, then call `prepare`."""

    def __init__(self, threads: int) -> None:
        self.core = new_core(self)
        self.threads = threads
        self.seen = 0  # Items so far, in all streams. It only guides the use of threads.

    def prepare(self) -> None:
        """Choose the stages that the plan needs; the others are never compiled."""
        plan = self.core.plan
        self.core.scratch.resize(self.threads)
        lead = plan.signals[plan.lead].kind if plan.lead >= 0 else None
        self._texts = len(plan.channels) > 0
        self._late_texts = not plan.channels.view()["linked"].all()
        self._vectors, self.vector_lead = plan.vectors, lead == VECTOR_COSINE
        self._copies, self._hashes = plan.copies >= 0, self.core.block.vector_hashes
        self._windowed = plan.window < 1 << 60 or plan.duration < math.inf
        self._rows = plan.rule not in (BEST, JOIN)
        self._decide = {BEST: decide_best, JOIN: decide_join}.get(plan.rule, decide_rows)
        self.scan: Scan
        if self._rows:
            self.scan = scan_rows
        elif (
            lead is None
            or plan.weights[plan.signals[plan.lead].offset] <= 0
            or plan.ceiling > 1e300
        ):
            self.scan = scan_all
        else:
            self.scan = scan_vectors if self.vector_lead else scan_text

    def take(self, data: bytes, numbers: Floats, vectors: Vectors, route: Ints) -> None:
        """Admit a block, as `admit` describes, and encode it."""
        core = self.core
        if self._windowed:
            compact(core)
        if self._vectors and self._copies:
            self._admit_hashed(data, numbers, vectors, route)
        else:
            admit(core, data, numbers, vectors, route)
        self.seen += len(route) >> 1
        if self._texts:
            self._encode_texts(len(route) >> 1)
        if self._vectors:
            self._encode_vectors(len(route) >> 1, vectors)

    def _admit_hashed(self, data: bytes, numbers: Floats, vectors: Vectors, route: Ints) -> None:
        """Finding copies takes a hash of every vector, which all threads can work on."""
        self._hashes.stretch(len(vectors) if vectors.size else 0)
        try:
            self._everywhere(hash_vectors, vectors.size >= _MANY_NUMBERS, vectors)
            admit(self.core, data, numbers, vectors, route)
        finally:
            self._hashes.stretch(0)

    def _encode_vectors(self, count: int, vectors: Vectors) -> None:
        worth = self.threads > 1 and count * vectors.shape[1] >= _MANY_NUMBERS
        for phase in (1, 2, 4) if worth else (ALL_PHASES,):
            self._everywhere(encode_vectors, worth, phase, vectors)
        self.update_screens(worth)

    def update_screens(self, threaded: bool) -> None:
        """Bring the screens of the block's streams up to date, if the scan reads them."""
        if self.scan is scan_vectors:
            update_axes(self.core)
        if self.vector_lead and self.scan in (scan_vectors, scan_rows):
            for phase in (1, 2) if threaded else (ALL_PHASES,):
                self._everywhere(update_screens, threaded, phase)

    def _encode_texts(self, count: int) -> None:
        """A second thread follows behind with the channels that only the join scorer reads."""
        core = self.core
        if self.threads == 1 or count < 2 * _SLICE or not self._late_texts:
            encode_texts(core, 0, 0, count, True, True)
            return
        early: queue.SimpleQueue[tuple[int, int] | None] = queue.SimpleQueue()

        def follow() -> None:
            while bounds := early.get():
                encode_texts(core, 1, *bounds, False, True)

        follower = _pool().submit(follow)
        try:
            for start in range(0, count, _SLICE):
                stop = min(start + _SLICE, count)
                encode_texts(core, 0, start, stop, True, False)
                early.put((start, stop))
        finally:
            early.put(None)
            follower.result()

    def finish(self, count: int) -> None:
        """Scan and decide the `count` arrivals of the block."""
        if not self._rows:
            self.spread(self.scan, 0, count, self.decide)
            return
        turns = 1 if self.threads == 1 else min(self.threads, 8) + 1
        edges = [*range(0, count, share_room(self.core, turns)), count]
        self._run_slices(self.scan, edges, self.decide, turns)

    def open_rows(self, start: int, limit: int) -> int:
        """Make room for the rows of as many arrivals as fit, and return the first that does not.

        If the lead is the vector cosine, the rows are filled with it. Training calls this.
        """
        stop: int = make_room(self.core, start, limit)
        if self.vector_lead:
            self._everywhere(vector_rows, len(self.core.block.scores) >= _THREADED, start, stop)
        return stop

    def _everywhere(self, step: Callable[..., None], worth: bool, *arguments: object) -> None:
        """Call `step(core, thread, threads, *arguments)` on every thread if `worth`, or on one."""
        threads = self.threads if worth else 1
        if threads == 1:
            step(self.core, 0, 1, *arguments)
            return
        helpers = [
            _pool().submit(step, self.core, n, threads, *arguments) for n in range(1, threads)
        ]
        try:
            step(self.core, 0, threads, *arguments)
        finally:
            wait(helpers)
        for helper in helpers:
            helper.result()

    def decide(self, start: int, stop: int) -> None:
        """Decide some scanned arrivals, in order."""
        self._decide(self.core, start, stop)

    def spread(self, scan: Scan, start: int, stop: int, then: Then) -> None:
        """Scan a range of arrivals in slices, and call `then` on each in order."""
        count = stop - start
        if self.threads == 1 or count < 8 or count * self.seen < _THREADED:
            scan(self.core, 0, start, stop)
            then(start, stop)
            return
        # Small last slices let threads finish together. But each reads the whole screen again.
        parts, most = (self.threads, BATCH) if scan is scan_vectors else (2 * self.threads, _SLICE)
        if self.seen < _SHORT * len(self.core.streams):
            most = 4 * _SLICE
        elif self.seen < _LONG:
            most = min(most, 2 * _SLICE)
        self._run_slices(scan, list(_cuts(start, stop, parts, most)), then, count)

    def _run_slices(self, scan: Scan, edges: list[int], then: Then, ahead: int) -> None:
        """At most `ahead` slices are between the start of their scan and the end of their `then`.

        A scan never reads what `then` writes, so this thread decides while the others scan ahead,
        and helps them whenever it would have to wait.
        """
        core, slices = self.core, list(itertools.pairwise(edges))
        threads = min(self.threads, len(slices), ahead)
        if threads <= 1:
            for bounds in slices:
                scan(core, 0, *bounds)
                then(*bounds)
            return
        scanned = [threading.Event() for _ in slices]
        failures: list[BaseException] = []
        tickets, room = itertools.count(), threading.Semaphore(ahead)

        def scan_next(thread: int) -> bool:
            if not room.acquire(blocking=thread > 0) or (ticket := next(tickets)) >= len(slices):
                return False
            try:
                scan(core, thread, *slices[ticket])
            except BaseException as failure:
                failures.append(failure)
            scanned[ticket].set()
            return not failures

        def work(thread: int) -> None:
            while scan_next(thread):
                pass

        helpers = [_pool().submit(work, n) for n in range(1, threads)]
        try:
            for bounds, ready in zip(slices, scanned, strict=True):
                while not ready.is_set() and scan_next(0):
                    pass
                if not failures:
                    ready.wait()
                if failures:
                    raise failures[0]
                then(*bounds)
                room.release()
        finally:
            tickets = itertools.count(len(slices))
            room.release(threads)
            wait([helper for helper in helpers if not helper.cancel()])
