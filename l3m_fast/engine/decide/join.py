"""The join rule: an item joins the candidate cluster that a small network scores highest.

The candidates are the clusters of the links on the item's shortlist.
"""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from l3m_fast.engine.decide.answers import answer, begin, keep_option
from l3m_fast.engine.decide.features import describe
from l3m_fast.engine.plan import Network
from l3m_fast.engine.runtime.instructions import F32, lanes, load, splat
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import I32, I64, copy, instruction, swap
from l3m_fast.engine.runtime.numeric import exp
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.block import FRESH, Core, Scratch
from l3m_fast.engine.state.stream import Stream

UNITS = 64
"""Hidden units evaluated at a time; a network is padded to a multiple."""


@instruction
def _layer(typing: Any, inputs: Any, count: Any, first: Any, second: Any) -> Any:
    """relu(inputs . first + biases) . second for UNITS units, in one fixed order of summation."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        inputs, count, first, second = values
        kind = ir.VectorType(F32, UNITS)

        def row(index: Any) -> Any:
            return load(b, b.add(first, b.mul(index, I64(4 * UNITS))), kind)

        sums = cgutils.alloca_once_value(b, row(count))
        with cgutils.for_range(b, count) as loop:
            value = splat(b, load(b, b.add(inputs, b.mul(loop.index, I64(4))), F32), UNITS)
            b.store(b.fadd(b.load(sums), b.fmul(value, row(loop.index))), sums)
        total = b.load(sums)
        total = b.select(b.fcmp_ordered(">", total, kind(None)), total, kind(None))
        total = b.fmul(total, load(b, second, kind))
        for half in (32, 16, 8, 4, 2, 1):
            total = b.fadd(lanes(b, total, range(half)), lanes(b, total, range(half, 2 * half)))
        return b.extract_element(total, I32(0))

    return types.float32(*[types.int64] * 4), emit


@kernel
def _cluster_score(network: Network, work: Scratch, index: int) -> float:
    inputs, clipped = network.inputs, work.hidden
    clipped.stretch(inputs)
    for at in range(inputs):
        value = work.features[index * inputs + at]
        value = value if value > network.low[at] else network.low[at]
        clipped[at] = value if value < network.high[at] else network.high[at]
    total = float(network.second[len(network.second) - 1])
    for unit in range(0, len(network.second) - 1, UNITS):
        first = network.first.address(unit * (inputs + 1))
        total += _layer(clipped.address(0), inputs, first, network.second.address(unit))
    return total


@kernel
def _nominate(core: Core, stream: Stream, work: Scratch, index: int) -> float:
    """Fill `work.candidates`, in the order of their best links.

    Returns the least score that a link needed to reach the shortlist.
    """
    plan, links, candidates, masses = core.plan, core.block.links, work.candidates, work.masses
    start, count = index * plan.shortlist, core.block.arrivals[index].links
    candidates.stretch(0)
    masses.stretch(count)
    whole = 0.0
    for at in range(count):
        masses[at] = exp(links[start + at].score - links[start].score)
    for at in range(count):
        whole += masses[at]
    for at in range(count):
        link = links[start + at]
        slot, place = int(stream.slots[link.item]), len(candidates)
        for other in range(len(candidates)):
            place = other if candidates[other].slot == slot else place
        if place == len(candidates) < plan.candidates:
            candidate = candidates.push()
            candidate.slot, candidate.item, candidate.link = slot, link.item, link.score
        if place < len(candidates):
            candidates[place].count += 1
            candidates[place].mass += masses[at] / whole
    kept = 1
    for place in range(1, len(candidates)):
        swap(candidates[kept], candidates[place])
        kept += candidates[kept].mass >= plan.share * candidates[0].mass
    candidates.stretch(kept)
    full = count == plan.shortlist or plan.floor == -math.inf
    return links[start + count - 1].score if full else plan.floor


@kernel
def _choose(core: Core, stream: Stream, work: Scratch, index: int) -> tuple[int, float]:
    """The link into the best cluster, or -1, and the calibrated probability of that choice."""
    plan, block, candidates = core.plan, core.block, work.candidates
    link, top = -1, plan.dummy
    candidates.stretch(0)
    if block.arrivals[index].links:
        worst = _nominate(core, stream, work, index)
        describe(plan, stream, work, block.arrivals[index].item, worst)
    for at in range(len(candidates)):
        value = candidates[at].score = _cluster_score(plan.network, work, at)
        if value > top:
            link, top = candidates[at].item, value
        if block.keep_options:
            keep_option(block, stream, index, candidates[at].item, value)
    if block.keep_features and len(candidates):
        size = len(work.features)
        block.features.stretch(len(block.features) + size)
        copy(block.features.address(len(block.features) - size), work.features.address(0), 4 * size)
    others = 1e-3 + (exp(plan.dummy - top) if link >= 0 else 0.0)
    for at in range(len(candidates)):
        others += exp(candidates[at].score - top) if candidates[at].item != link else 0.0
    calibration, at = plan.network.calibration, 0 if link >= 0 else 2
    return link, 1 / (1 + math.exp(calibration[at] * math.log(others) - calibration[at + 1]))


@entry
def decide_join(core: Core, start: int, stop: int) -> None:
    plan, block, work = core.plan, core.block, core.scratch[0]
    refocus(plan, work)
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream = core.streams[arrival.stream]
        link, probability = begin(core, index), 1.0
        if arrival.state == FRESH and not stream.blank[arrival.item]:
            link, probability = _choose(core, stream, work, index)
        answer(core, index, link, probability)
