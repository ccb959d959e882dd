"""The rules that decide from link scores alone: best, mass, sample and sum."""

import math

from l3m_fast.engine.decide.answers import answer, begin, keep_option
from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.plan import SAMPLE, SUM
from l3m_fast.engine.runtime.jit import entry, kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import uniform
from l3m_fast.engine.scan.scan_rows import top_of
from l3m_fast.engine.scan.score import refocus
from l3m_fast.engine.state.block import FRESH, Arrival, Block, Core
from l3m_fast.engine.state.stream import Stream

_OPTIONS = 4
"""Clusters kept for an explanation."""


@entry
def decide_best(core: Core, start: int, stop: int) -> None:
    """Join the cluster of the best link, if that beats the dummy."""
    block = core.block
    refocus(core.plan, core.scratch[0])
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, first = core.streams[arrival.stream], index * core.plan.shortlist
        link = begin(core, index)
        if arrival.links and block.links[first].score > core.plan.dummy:
            link = block.links[first].item
        for at in range(first, first + arrival.links if block.keep_options else first):
            keep_option(block, stream, index, block.links[at].item, block.links[at].score)
        answer(core, index, link, 1.0)


@kernel
def _heaviest(block: Block, stream: Stream, arrival: Arrival, totals: Vec[float]) -> int:
    """The best link into a cluster with the largest total; -1 if all totals are minus infinity."""
    top = -math.inf
    for slot in range(len(totals)):
        if totals[slot] > top and stream.clusters[slot].size:
            top = totals[slot]
    at = arrival.scores + stream.base - stream.items[arrival.item].first
    link, best = -1, -math.inf
    for slot in range(len(totals) if top > -math.inf else 0):
        j = newest(stream, slot) if totals[slot] == top and stream.clusters[slot].id >= 0 else -1
        while j >= 0:
            if block.scores[at + j] > best or (block.scores[at + j] == best and j > link):
                link, best = j, block.scores[at + j]
            j = older(stream, j)
    return link


@kernel
def _draw(masses: Vec[float], start: int, stop: int, point: float) -> int:
    """The link on whose mass `point` falls, counted from `start`; the dummy's lies past them."""
    for at in range(start, stop):
        point -= masses[at]
        if point < 0:
            return at - start
    return -1


@kernel
def _keep_heaviest(
    core: Core, stream: Stream, index: int, totals: Vec[float], whole: float
) -> None:
    for _ in range(_OPTIONS):
        link = _heaviest(core.block, stream, core.block.arrivals[index], totals)
        if link >= 0:
            slot = int(stream.slots[link])
            keep_option(core.block, stream, index, link, totals[slot] / whole)
            totals[slot] = -math.inf


@kernel
def _by_cluster(stream: Stream, row: Vec[float], at: int, i: int, totals: Vec[float]) -> None:
    """Add up item i's row by cluster, where its link to j is at `row[at + j]`."""
    totals.stretch(0)
    totals.resize(len(stream.clusters))
    for j in range(stream.items[i].first - stream.base, i):
        totals[int(stream.slots[j])] += row[at + j]


@kernel
def _total_with(stream: Stream, row: Vec[float], at: int, link: int) -> float:
    """The same for one link's cluster alone."""
    total, j = 0.0, newest(stream, int(stream.slots[link]))
    while j >= 0:
        total += row[at + j]
        j = older(stream, j)
    return total


@entry
def decide_rows(core: Core, start: int, stop: int) -> None:
    """Join the cluster with the most mass or the largest sum, or that of a link drawn by mass."""
    plan, block, totals = core.plan, core.block, core.scratch[0].masses
    row = block.scores if plan.rule == SUM else block.masses
    refocus(plan, core.scratch[0])
    for index in range(start, stop):
        arrival = block.arrivals[index]
        stream, i = core.streams[arrival.stream], arrival.item
        link, probability = begin(core, index), 1.0
        if arrival.state == FRESH:
            low = stream.items[i].first - stream.base
            at, whole = arrival.scores - low, 1.0 if plan.rule == SUM else arrival.mass
            dummy = row[at + i]
            if plan.rule != SAMPLE or block.keep_options:
                _by_cluster(stream, row, at, i, totals)
            if plan.rule == SAMPLE:
                link = _draw(row, at + low, at + i, whole * uniform(plan.seed, stream.base + i))
                link += low if link >= 0 else 0
            elif top_of(totals, 0, len(totals), dummy) > dummy:
                link = _heaviest(block, stream, arrival, totals)
                link = link if link >= 0 and totals[int(stream.slots[link])] > dummy else -1
            if plan.rule != SUM:
                taken = dummy if link < 0 else _total_with(stream, row, at, link)
                probability = min(taken / whole, 1.0)
            if block.keep_options:
                _keep_heaviest(core, stream, index, totals, whole)
        answer(core, index, link, probability)
