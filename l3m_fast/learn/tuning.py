"""What the tuning of every method shares: the job, a scored model, and the threshold search."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from l3m_fast.learn.corpus import Corpus
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.joining import shifted
from l3m_fast.model import Model

PENALTIES = (1e-5, 1e-6, 1e-4, 1e-3)
"""The values of lambda to try. The first is the default, and is used while gamma is chosen."""


class Job(NamedTuple):
    """Train on `head` and score on `held`. If `head` is only part of `whole`, end on all of it."""

    like: Model
    whole: Examples
    head: Examples
    held: Examples
    dev: Corpus
    """`held`, encoded."""
    seed: int
    threads: int
    progress: Callable[[float], object]
    """Takes the share of the work just done."""


class Scored(NamedTuple):
    score: float
    model: Model
    settings: dict[str, float]


def best_shift(model: Model, dev: Corpus, step: float) -> tuple[float, float]:
    """The best score on dev, and the shift of the threshold that gives it.

    Scores are smoothed over neighbouring shifts, since a lone peak on held-out data is luck.
    """
    shifts = step * np.arange(-6, 7)
    scores = np.array([dev.score(shifted(model, shift)) for shift in shifts.tolist()])
    smooth = np.convolve(np.pad(scores, 2, "edge"), [1, 2, 3, 2, 1], "valid") / 9
    best = int((smooth - 2e-4 * abs(shifts / step)).argmax())
    return float(scores[best]), float(shifts[best])
