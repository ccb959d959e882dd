"""One item's loss under each training method, and its slope in each link's score."""

import math

from l3m_fast.engine.runtime.jit import kernel, unordered_kernel
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.runtime.numeric import exp, inverse, top_of

L3M, SUM_LINK, BIN_LEFT_LINK = range(3)


class Row(Struct):
    """One item's links, oldest first and the dummy last."""

    scores: Vec[float]  # minus infinity for a link that is left out
    right: Vec[float]  # the scores of the correct links, and minus infinity for the others
    groups: Vec[int]  # for Sum-Link: the place of the first link into the same gold cluster
    slopes: Vec[float]


@unordered_kernel
def total_of(row: Vec[float]) -> float:
    total = 0.0
    for at in range(len(row)):
        total += row[at]
    return total


@kernel
def _soft_max(row: Vec[float], gamma: float) -> float:
    """gamma * log sum exp(row / gamma). The row becomes its gradient, the softmax."""
    top, scale = top_of(row, 0, len(row), -math.inf), inverse(gamma)
    for at in range(len(row)):
        row[at] = exp((row[at] - top) * scale)
    total = total_of(row)
    for at in range(len(row)):
        row[at] *= 1 / total
    return top + gamma * math.log(total)


@kernel
def l3m_loss(row: Row, gamma: float) -> float:
    """The soft max over all links, the wrong ones raised by 1, less that over the correct ones."""
    scores, right, slopes = row.scores, row.right, row.slopes
    for at in range(len(scores)):
        slopes[at] = scores[at] + (right[at] == -math.inf)
    loss = _soft_max(slopes, gamma) - _soft_max(right, gamma)
    for at in range(len(scores)):
        slopes[at] -= right[at]
    return loss


@kernel
def sum_link_loss(row: Row) -> float:
    """The best summed score of a gold cluster or the dummy, plus 1 if wrong, less the correct's."""
    scores, groups, totals = row.scores, row.groups, row.slopes
    size = len(scores) - 1
    correct = groups[size] = size
    totals[size] = 0
    for at in range(size):
        totals[at] = -math.inf
        if scores[at] > -math.inf:
            before = totals[groups[at]]
            totals[groups[at]] = scores[at] + (before if before > -math.inf else 0)
            correct = groups[at] if row.right[at] > -math.inf else correct
    rival, loss = correct, 0.0
    for at in range(size + 1):
        if at != correct and totals[at] + 1 - totals[correct] > loss:
            rival, loss = at, totals[at] + 1 - totals[correct]
    for at in range(size + 1):
        sign = int(groups[at] == rival) - int(groups[at] == correct)
        row.slopes[at] = sign if scores[at] > -math.inf else 0
    return loss


@kernel
def bin_left_link_loss(row: Row) -> float:
    """Hinge losses: the nearest cluster-mate is the positive, and the items since, negatives."""
    size, loss = len(row.scores) - 1, 0.0
    wanted = row.right[size] < 0
    for at in range(size - 1, -1, -1):
        sign = 1 if row.right[at] > -math.inf else -1
        shortfall = 1 - sign * row.scores[at] if wanted else 0.0
        row.slopes[at] = -sign if shortfall > 0 else 0
        loss += shortfall if shortfall > 0 else 0
        wanted &= sign < 0
    return loss
