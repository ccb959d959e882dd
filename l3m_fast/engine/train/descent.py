"""Stochastic gradient descent on the link scorer, one step per labelled item."""

import math

from l3m_fast.engine.plan import TEXT_COSINE, Plan
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import release
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.scan.scan_rows import score_row, text_row
from l3m_fast.engine.scan.score import is_placed, measure, refocus
from l3m_fast.engine.scan.shortlist import CHUNK
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream
from l3m_fast.engine.train.losses import (
    L3M,
    SUM_LINK,
    Row,
    bin_left_link_loss,
    l3m_loss,
    sum_link_loss,
    total_of,
)

NEGLIGIBLE = 1e-7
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
    correct: int  # links seen, the dummy's aside
    wrong: int
    loss: float  # summed over the steps
    gradient: Vec[float]  # of the last step
    row: Row


@kernel
def open_row(row: Row, size: int) -> None:
    row.scores.stretch(size + 1)
    row.right.stretch(size + 1)
    row.groups.stretch(size + 1)
    row.slopes.stretch(size + 1)


@kernel
def _mark(plan: Plan, stream: Stream, state: Descent, i: int) -> None:
    """Rule out the links to unlabelled items, and find the correct ones."""
    stride, row, since = len(plan.columns), state.row, plan.columns[plan.label].number + 1
    size, label = len(row.scores) - 1, stream.values[i * stride + plan.label]
    for at in range(size):
        other = stream.values[(i - size + at) * stride + plan.label]
        row.scores[at] = row.scores[at] if other else -math.inf
        row.right[at] = row.scores[at] if other == label else -math.inf
    for at in range(size if state.method == SUM_LINK else 0):
        back = stream.numbers[(i - size + at) * plan.numbers + since]
        row.groups[at] = row.groups[at - int(back)] if back <= at else at


@kernel
def take_loss(state: Descent, weights: int) -> float:
    """Add the dummy to the marked row, fill in the slopes, and clear the gradient."""
    row, size, links, mates = state.row, len(state.row.scores) - 1, 0, 0
    for at in range(size):
        links += row.scores[at] > -math.inf
        mates += row.right[at] > -math.inf
    row.scores[size], row.right[size] = 0, -math.inf if mates else 0
    state.correct += mates
    state.wrong += links - mates
    state.gradient.stretch(0)
    state.gradient.resize(weights)
    if state.method == L3M:
        return l3m_loss(row, state.gamma)
    return sum_link_loss(row) if state.method == SUM_LINK else bin_left_link_loss(row)


@kernel
def add_gradient(plan: Plan, stream: Stream, work: Scratch, state: Descent, i: int) -> None:
    """Add slope times phi for the links in `work.pairs`, whose slopes are in `work.floats`."""
    pairs, slopes, gradient = work.pairs, work.floats, state.gradient
    measure(plan, stream, work, i, plan.linked)
    size = len(pairs.items)
    gradient[0] += total_of(slopes)
    for index in range(plan.linked):
        signal, start = plan.signals[index], index * size
        if signal.size and is_placed(signal):
            for pair in range(size):
                amount = slopes[pair] * pairs.values[start + pair]
                place = pairs.places[start + pair]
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
def update_weights(weights: Vec[float], state: Descent, stream: int, loss: float) -> None:
    share = state.shares[stream] if len(state.shares) else 1.0
    state.loss += share * loss
    state.steps += 1
    gradient, squares, rates, mean = state.gradient, state.squares, state.rates, state.mean
    penalty, pull = state.penalty, 3 / (state.steps + 2)  # later iterates count more
    for at in range(len(weights)):
        state.evidence[at] += abs(gradient[at])
    for at in range(len(weights)):
        slope = share * gradient[at] + penalty * weights[at]
        squares[at] += slope * slope
        weights[at] -= rates[at] * slope / math.sqrt(squares[at] + 0.5)
    for at in range(len(weights)):
        mean[at] += pull * (weights[at] - mean[at])


@entry
def descend(core: Core, state: Descent, start: int, stop: int) -> None:
    """Take a step for each labelled arrival. `Pipeline.open_rows` has run for them."""
    plan, block, work, row = core.plan, core.block, core.scratch[0], state.row
    refocus(plan, work)
    known = plan.lead >= 0
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        if arrival.state != FRESH or not stream.values[i * len(plan.columns) + plan.label]:
            continue
        size = stream.base + i - stream.items[i].first
        if known and plan.signals[plan.lead].kind == TEXT_COSINE:
            text_row(plan, stream, work, i, block.scores, arrival.scores)
        open_row(row, size)
        for at in range(size if known else 0):
            row.scores[at] = block.scores[arrival.scores + at]
        score_row(plan, stream, work, i, row.scores, 0, known)
        _mark(plan, stream, state, i)
        loss = take_loss(state, len(plan.weights))
        work.pairs.items.stretch(0)
        work.floats.stretch(0)
        for at in range(size):
            if abs(row.slopes[at]) > NEGLIGIBLE:
                work.pairs.items.append(i - size + at)
                work.floats.append(row.slopes[at])
                if known:
                    work.pairs.known.append(block.scores[arrival.scores + at])
                if len(work.floats) == CHUNK:
                    add_gradient(plan, stream, work, state, i)
        if len(work.floats):
            add_gradient(plan, stream, work, state, i)
        update_weights(plan.weights, state, arrival.stream, loss)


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
        release(stream.aliases)
        stream.born = stream.alive = stream.expired = 0
    block.link_ids.stretch(0)
    block.merges.stretch(0)
    block.options.stretch(0)
    block.features.stretch(0)
    if links_too:
        block.links.stretch(len(block.arrivals) * core.plan.shortlist)
        for index in range(len(block.arrivals)):
            block.arrivals[index].links = 0
