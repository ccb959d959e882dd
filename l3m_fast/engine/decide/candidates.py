"""List the clusters that an arrival may join under the join rule.

They are the clusters of the links on its shortlist. A story that fills the stream makes its own
words common, so links into it may score too low to be listed. A model with `context` therefore
also considers the *busy* clusters: those that have many of the latest items.
"""

import math

from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.plan import TEXT_COSINE, Plan
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.lowering import swap
from l3m_fast.engine.runtime.numeric import exp
from l3m_fast.engine.scan.score import score
from l3m_fast.engine.state.block import Core, Scratch
from l3m_fast.engine.state.stream import Stream

LATEST, BUSY, MOST_BUSY, TRIED = 64, 8, 2, 8
"""A cluster with BUSY of the LATEST items is busy. The MOST_BUSY that got that many most recently
are each linked by the best of their TRIED latest members."""


@kernel
def _from_shortlist(core: Core, stream: Stream, work: Scratch, index: int) -> None:
    plan, links, candidates, masses = core.plan, core.block.links, work.candidates, work.masses
    start, count = index * plan.shortlist, core.block.arrivals[index].links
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
    kept = min(count, 1)
    for place in range(1, len(candidates)):
        swap(candidates[kept], candidates[place])
        kept += candidates[kept].mass >= plan.share * candidates[0].mass
    candidates.stretch(kept)


@kernel
def _add_busy(plan: Plan, stream: Stream, work: Scratch, i: int, slot: int) -> None:
    """If the first signal is a text cosine, the link needs a term in common."""
    pairs, item, best = work.pairs, newest(stream, slot), -1
    pairs.items.stretch(0)
    while item >= 0 and len(pairs.items) < TRIED:
        pairs.items.append(item)
        item = older(stream, item)
    score(plan, stream, work, i)
    top = -math.inf
    for pair in range(len(pairs.items)):
        related = plan.signals[0].kind != TEXT_COSINE or pairs.values[pair] > 0
        if related and pairs.scores[pair] > top:
            best, top = pairs.items[pair], pairs.scores[pair]
    if best >= 0:
        candidate = work.candidates.push()
        candidate.slot, candidate.item, candidate.link = slot, best, top


@kernel
def _from_latest(plan: Plan, stream: Stream, work: Scratch, i: int) -> None:
    """Add the busy clusters, and give every candidate its share of the latest items."""
    candidates, counts, busy = work.candidates, work.latest, work.busy
    low = max(i - LATEST, stream.items[i].first - stream.base)
    counts.resize(max(len(counts), len(stream.clusters)))
    busy.stretch(0)
    for item in range(i - 1, low - 1, -1):
        slot = int(stream.slots[item])
        counts[slot] += 1
        if counts[slot] == BUSY:
            busy.append(slot)
    for at in range(min(len(busy), MOST_BUSY)):
        listed = False
        for place in range(len(candidates)):
            listed |= candidates[place].slot == busy[at]
        if not listed:
            _add_busy(plan, stream, work, i, busy[at])
    for place in range(len(candidates)):
        candidates[place].latest = counts[candidates[place].slot] / (i - low + 1)
    for item in range(low, i):
        counts[int(stream.slots[item])] = 0


@kernel
def nominate(core: Core, stream: Stream, work: Scratch, index: int) -> float:
    """Fill `work.candidates`: in the order of their best links, and then the busy ones.

    Returns the least score that a link needed to reach the shortlist.
    """
    plan, arrival = core.plan, core.block.arrivals[index]
    work.candidates.stretch(0)
    _from_shortlist(core, stream, work, index)
    if plan.context:
        _from_latest(plan, stream, work, arrival.item)
    if arrival.links == plan.shortlist or (arrival.links and plan.floor == -math.inf):
        return core.block.links[index * plan.shortlist + arrival.links - 1].score
    return plan.floor
