"""Time two ways of doing one job, side by side, and state the ratio beside its target."""

import gc
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

WARM_UP_ITEMS = 3000


class Side(NamedTuple):
    """One way to do a job. `prepare(items)` is not timed; `run` of its result is."""

    name: str
    run: Callable
    prepare: Callable = lambda items: items


class Row(NamedTuple):
    """A line of the results. Its ratio should reach `target` or, if `at_most`, stay within it."""

    work: str
    ours: str
    against: str
    ratio: float
    target: float | None
    at_most: bool = False
    agreement: float | None = None

    def cells(self):
        goal = verdict = ""
        if self.target is not None:
            goal = f"{'at most' if self.at_most else 'at least'} {self.target:g}x"
            met = self.ratio <= self.target if self.at_most else self.ratio >= self.target
            verdict = "met" if met else "MISSED"
        same = "" if self.agreement is None else f"{self.agreement:.1%}"
        return self.work, self.ours, self.against, same, f"{self.ratio:.2f}x", goal, verdict


def ready(side, items):
    """The side's input, on a machine at rest: a thread pool spins for a while after its work."""
    prepared = side.prepare(items)
    gc.collect()
    time.sleep(0.15)
    return prepared


def warm(side, items):
    side.run(side.prepare(items[:WARM_UP_ITEMS]))


def timed(run, argument):
    start = time.perf_counter()
    result = run(argument)
    return time.perf_counter() - start, result


def best_of(rounds, side, items):
    """The seconds and result of the side's fastest warm run."""
    warm(side, items)
    return min((timed(side.run, ready(side, items)) for _ in range(rounds)), key=lambda r: r[0])


def agreement(ours, theirs):
    """The share of items whose cluster has the same first item in both clusterings."""

    def founders(clusters):
        _, first, which = np.unique(clusters, return_index=True, return_inverse=True)
        return first[which]

    return float(np.mean(founders(ours) == founders(theirs)))
