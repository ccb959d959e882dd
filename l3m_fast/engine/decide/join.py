"""The join rule: an item joins the candidate cluster that a small network scores highest."""

import math

from l3m_fast.engine.decide.answers import answer, begin, keep_option
from l3m_fast.engine.decide.candidates import nominate
from l3m_fast.engine.decide.clusters import merge_clusters
from l3m_fast.engine.decide.features import describe
from l3m_fast.engine.decide.merge import partner_of
from l3m_fast.engine.decide.scorer import evaluate
from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.lowering import copy
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import exp
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.block import FRESH, Candidate, Core, Scratch
from l3m_fast.engine.state.stream import Stream


@kernel
def _choose(core: Core, stream: Stream, work: Scratch, index: int) -> int:
    """Score an arrival's candidates. Returns the best one's place, or -1 if the dummy wins."""
    plan, block, candidates = core.plan, core.block, work.candidates
    arrival, worst = block.arrivals[index], nominate(core, stream, work, index)
    if not len(candidates):
        return -1
    last = block.links[index * plan.shortlist + arrival.links - 1].item if arrival.links else -1
    describe(plan, stream, work, arrival.item, worst, last)
    chosen, top = -1, plan.dummy
    for at in range(len(candidates)):
        value = candidates[at].score = evaluate(plan.network, work.features, at, work.hidden)
        if value > top:
            chosen, top = at, value
        if block.keep_options:
            keep_option(block, stream, index, candidates[at].item, value)
    if block.keep_features:
        size = len(work.features)
        block.features.stretch(len(block.features) + size)
        copy(block.features.address(len(block.features) - size), work.features.address(0), 4 * size)
    return chosen


@kernel
def _probability(plan: Plan, candidates: Vec[Candidate], chosen: int) -> float:
    """The softmax share of a choice, calibrated to how often such choices are right."""
    top = candidates[chosen].score if chosen >= 0 else plan.dummy
    others = 1e-3 + (exp(plan.dummy - top) if chosen >= 0 else 0.0)
    for at in range(len(candidates)):
        others += exp(candidates[at].score - top) if at != chosen else 0.0
    calibration, at = plan.calibration, 0 if chosen >= 0 else 2
    return 1 / (1 + math.exp(calibration[at] * math.log(others) - calibration[at + 1]))


@entry
def decide_join(core: Core, start: int, stop: int) -> None:
    plan, block, work = core.plan, core.block, core.scratch[0]
    refocus(plan, work)
    if start == 0:
        block.comparisons.stretch(0)
        block.compared.stretch(0)
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream = core.streams[arrival.stream]
        link, probability, survivor = begin(core, index), 1.0, -1
        if arrival.state == FRESH and not stream.blank[arrival.item]:
            chosen = _choose(core, stream, work, index)
            probability = _probability(plan, work.candidates, chosen)
            if chosen >= 0:
                link, other = work.candidates[chosen].item, partner_of(core, stream, index, chosen)
                if other >= 0:
                    survivor = merge_clusters(core, index, work.candidates[chosen].slot, other)
        answer(core, index, link, probability)
        if survivor >= 0:  # a lookup merges nothing, so its link does not lead to the survivor
            arrival.cluster = arrival.story = stream.clusters[survivor].id
