"""Stochastic gradient descent on the link scorer, one step per labelled item."""

import math

from l3m_fast.engine.block import FRESH, Core, Scratch
from l3m_fast.engine.jit import entry, kernel, unordered_kernel
from l3m_fast.engine.lowering import release
from l3m_fast.engine.memory import Struct, Vec
from l3m_fast.engine.numeric import exp, inverse
from l3m_fast.engine.plan import TEXT_COSINE, VECTOR_COSINE, Plan
from l3m_fast.engine.scan_rows import score_row, text_row, top_of
from l3m_fast.engine.shortlist import CHUNK
from l3m_fast.engine.signals import is_placed, measure, refocus
from l3m_fast.engine.stream import Stream

L3M, SUM_LINK, BIN_LEFT_LINK = range(3)

_NEGLIGIBLE = 1e-7
"""Links with less slope are left out of the gradient."""


class Descent(Struct):
    """AdaGrad with iterate averaging. The current weights are the plan's."""

    method: int
    gamma: float
    penalty: float  # lambda
    rates: Vec[float]
    shares: Vec[float]  # of each stream's items in the objective; 1 if empty
    squares: Vec[float]
    evidence: Vec[float]  # each weight's summed absolute gradient from the data
    mean: Vec[float]
    steps: int
    loss: float  # summed over the steps
    gradient: Vec[float]  # of the last step

    # One item's links, the dummy last.
    scores: Vec[float]
    right: Vec[float]  # the scores of the correct links, and minus infinity for the others
    slopes: Vec[float]  # of its loss
    groups: Vec[int]


@kernel
def _mark(plan: Plan, stream: Stream, state: Descent, i: int) -> None:
    """Rule out the links to unlabelled items, and find the correct ones."""
    stride, scores, right = len(plan.columns), state.scores, state.right
    size, label, mates = len(scores) - 1, stream.values[i * stride + plan.label], 0
    for at in range(size):
        other = stream.values[(i - size + at) * stride + plan.label]
        scores[at] = scores[at] if other else -math.inf
        right[at] = scores[at] if other == label else -math.inf
        mates += right[at] > -math.inf
    scores[size], right[size] = 0, -math.inf if mates else 0


@unordered_kernel
def _total(row: Vec[float]) -> float:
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
    total = _total(row)
    for at in range(len(row)):
        row[at] *= 1 / total
    return top + gamma * math.log(total)


@kernel
def l3m_loss(state: Descent) -> float:
    """The soft max over all links, the wrong ones raised by 1, less that over the correct ones."""
    scores, right, slopes = state.scores, state.right, state.slopes
    for at in range(len(scores)):
        slopes[at] = scores[at] + (right[at] == -math.inf)
    loss = _soft_max(slopes, state.gamma) - _soft_max(right, state.gamma)
    for at in range(len(scores)):
        slopes[at] -= right[at]
    return loss


@kernel
def sum_link_loss(plan: Plan, stream: Stream, state: Descent, i: int) -> float:
    """The best summed score of a gold cluster or the dummy, plus 1 if wrong, less the correct's."""
    scores, groups, totals = state.scores, state.groups, state.slopes
    size, since = len(scores) - 1, plan.columns[plan.label].number + 1
    groups.stretch(size + 1)
    correct = groups[size] = size
    totals[size] = 0
    for at in range(size):
        back = stream.numbers[(i - size + at) * plan.numbers + since]
        groups[at] = groups[at - int(back)] if back <= at else at
        totals[at] = -math.inf
        if scores[at] > -math.inf:
            before = totals[groups[at]]
            totals[groups[at]] = scores[at] + (before if before > -math.inf else 0)
            correct = groups[at] if state.right[at] > -math.inf else correct
    rival, loss = correct, 0.0
    for at in range(size + 1):
        if at != correct and totals[at] + 1 - totals[correct] > loss:
            rival, loss = at, totals[at] + 1 - totals[correct]
    for at in range(size + 1):
        sign = int(groups[at] == rival) - int(groups[at] == correct)
        state.slopes[at] = sign if scores[at] > -math.inf else 0
    return loss


@kernel
def bin_left_link_loss(state: Descent) -> float:
    """Hinge losses: the nearest cluster-mate is the positive, and the items since, negatives."""
    size, loss = len(state.scores) - 1, 0.0
    wanted = state.right[size] < 0
    for at in range(size - 1, -1, -1):
        sign = 1 if state.right[at] > -math.inf else -1
        shortfall = 1 - sign * state.scores[at] if wanted else 0.0
        state.slopes[at] = -sign if shortfall > 0 else 0
        loss += shortfall if shortfall > 0 else 0
        wanted &= sign < 0
    return loss


@kernel
def _add_gradient(plan: Plan, stream: Stream, work: Scratch, state: Descent, i: int) -> None:
    """Add slope times phi for the links in `work.pairs`, whose slopes are in `work.floats`."""
    pairs, slopes, gradient = work.pairs, work.floats, state.gradient
    measure(plan, stream, work, i, plan.linked)
    size = len(pairs.items)
    gradient[0] += _total(slopes)
    for index in range(plan.linked):
        signal, start = plan.signals[index], index * size
        if signal.size and is_placed(signal):
            for pair in range(size):
                amount, place = (
                    slopes[pair] * pairs.values[start + pair],
                    pairs.places[start + pair],
                )
                knot = int(place)
                gradient[signal.offset + knot] += amount * (knot + 1 - place)
                gradient[signal.offset + knot + 1] += amount * (place - knot)
        elif signal.size:
            total = 0.0
            for pair in range(size):
                total += slopes[pair] * pairs.values[start + pair]
            gradient[signal.offset] += total
    pairs.items.stretch(0)
    slopes.stretch(0)


@kernel
def _update(weights: Vec[float], state: Descent, share: float) -> None:
    state.steps += 1
    pull = 3 / (state.steps + 2)  # later iterates count more
    for at in range(len(weights)):
        state.evidence[at] += abs(state.gradient[at])
        slope = share * state.gradient[at] + state.penalty * weights[at]
        state.squares[at] += slope * slope
        weights[at] -= state.rates[at] * slope / math.sqrt(state.squares[at] + 0.5)
        state.mean[at] += pull * (weights[at] - state.mean[at])


@entry
def descend(core: Core, state: Descent, start: int, stop: int) -> None:
    """Take a step for each labelled arrival. `make_room` and `vector_rows` have run for them."""
    plan, block, work = core.plan, core.block, core.scratch[0]
    refocus(plan, work)
    kind = plan.signals[plan.lead].kind if plan.lead >= 0 else -1
    known = kind == TEXT_COSINE or kind == VECTOR_COSINE
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        if arrival.state != FRESH or not stream.values[i * len(plan.columns) + plan.label]:
            continue
        size = stream.base + i - stream.items[i].first
        if kind == TEXT_COSINE:
            text_row(plan, stream, work, i, block.scores, arrival.scores)
        state.scores.stretch(size + 1)
        state.right.stretch(size + 1)
        state.slopes.stretch(size + 1)
        for at in range(size if known else 0):
            state.scores[at] = block.scores[arrival.scores + at]
        score_row(plan, stream, work, i, state.scores, 0, known)
        _mark(plan, stream, state, i)
        if state.method == L3M:
            loss = l3m_loss(state)
        elif state.method == SUM_LINK:
            loss = sum_link_loss(plan, stream, state, i)
        else:
            loss = bin_left_link_loss(state)

        state.gradient.stretch(0)
        state.gradient.resize(len(plan.weights))
        work.pairs.items.stretch(0)
        work.floats.stretch(0)
        for at in range(size):
            if abs(state.slopes[at]) > _NEGLIGIBLE:
                work.pairs.items.append(i - size + at)
                work.floats.append(state.slopes[at])
                if known:
                    work.pairs.known.append(block.scores[arrival.scores + at])
            if len(work.floats) == CHUNK or at + 1 == size:
                _add_gradient(plan, stream, work, state, i)
        share = state.shares[arrival.stream] if len(state.shares) else 1.0
        state.loss += share * loss
        _update(plan.weights, state, share)


@entry
def empty_descent(state: Descent) -> None:
    release(state)


@entry
def forget_decisions(core: Core, links_too: bool) -> None:
    """Make the block undecided again. It must be the only one that the streams have seen."""
    block = core.block
    for index in range(len(core.streams)):
        stream = core.streams[index]
        stream.slots.stretch(0)
        stream.clusters.stretch(0)
        release(stream.links)
        release(stream.dense.centroids)
        for channel in range(len(stream.texts)):
            release(stream.texts[channel].centroids)
        stream.free = stream.born = stream.alive = stream.expired = 0
    block.link_ids.stretch(0)
    block.options.stretch(0)
    block.features.stretch(0)
    if links_too:
        block.links.stretch(len(block.arrivals) * core.plan.shortlist)
        for index in range(len(block.arrivals)):
            block.arrivals[index].links = 0
