"""Keep an arrival's shortlist: its best links above the floor, the more recent first in a tie.

A scan computes one cosine in bulk, which is called the lead. The cut is the lowest lead cosine with
which a link could still reach the shortlist. Pending links have a bound on that cosine which
reaches the cut, and wait to be scored in full.
"""

import math

from l3m_fast.engine.plan import VECTOR_COSINE
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.scan.score import score
from l3m_fast.engine.state.block import Core, Pending, Scratch
from l3m_fast.engine.vectors.vectors import background

CHUNK = 256
"""Links scored at a time, so that their signals stay in the first-level cache."""


@kernel
def _merge(core: Core, work: Scratch, index: int) -> None:
    """Put the links in `work.ranked` on the shortlist.

    A link's rank is the number of links that beat it. Counting them takes more steps than sorting,
    but has no branches and runs 16 at a time.
    """
    links, arrival, size = core.block.links, core.block.arrivals[index], core.plan.shortlist
    items, scores, start = work.ranked.items, work.ranked.scores, index * size
    for at in range(start, start + arrival.links):
        items.append(links[at].item)
        scores.append(links[at].score)
    count = arrival.links = min(len(items), size)
    while len(items) & 15:
        items.append(0)
        scores.append(-math.inf)
    for at in range(len(items)):
        item, value, place = items[at], scores[at], 0
        if value == -math.inf:
            break
        for other in range(len(items)):
            place += (scores[other] > value) | ((scores[other] == value) & (items[other] > item))
        if place < count:
            links[start + place].item, links[start + place].score = item, value
    items.stretch(0)
    scores.stretch(0)


@kernel
def offer(core: Core, work: Scratch, index: int) -> None:
    """Score `work.pairs.items` for an arrival, and merge them into its shortlist."""
    plan, pairs, ranked = core.plan, work.pairs, work.ranked
    arrival, last = core.block.arrivals[index], core.block.links[(index + 1) * plan.shortlist - 1]
    score(plan, core.streams[arrival.stream], work, arrival.item)
    for pair in range(len(pairs.items)):
        item, value = pairs.items[pair], pairs.scores[pair]
        if arrival.links == plan.shortlist:
            if value < last.score or (value == last.score and item < last.item):
                continue
        elif not value > plan.floor:
            continue
        if plan.shortlist == 1:
            last.item, last.score, arrival.links = item, value, 1
        else:
            ranked.items.append(item)
            ranked.scores.append(value)
            if len(ranked.items) == 48:
                _merge(core, work, index)
    if len(ranked.items):
        _merge(core, work, index)


@kernel
def offer_range(core: Core, work: Scratch, index: int, low: int, high: int) -> None:
    """Offer every item from `low` up to `high`, the latest first."""
    for top in range(high, low, -CHUNK):
        work.pairs.items.stretch(top - low if top - low < CHUNK else CHUNK)
        for pair in range(len(work.pairs.items)):
            work.pairs.items[pair] = top - 1 - pair
        offer(core, work, index)


@kernel
def lowest_cosine(core: Core, index: int) -> float:
    """The cut: the lead cosine that a link needs, if all other signals add the most they can."""
    plan, arrival = core.plan, core.block.arrivals[index]
    full = arrival.links == plan.shortlist
    needed = core.block.links[(index + 1) * plan.shortlist - 1].score if full else plan.floor
    lead = plan.signals[plan.lead]
    value = (needed - plan.ceiling) / plan.weights[lead.offset]
    if lead.kind == VECTOR_COSINE:
        level = background(plan, core.streams[arrival.stream], arrival.item)
        value = level + value * (1 - level)
    return value - 1e-6


@kernel
def unbeatable(core: Core, index: int) -> bool:
    """Whether no older link can enter: the cosine is the only signal, and all listed ones are 1."""
    plan = core.plan
    if plan.linked != 1 or core.block.arrivals[index].links < plan.shortlist:
        return False
    last = core.block.links[(index + 1) * plan.shortlist - 1]
    return last.score >= plan.ceiling + plan.weights[plan.signals[0].offset]


@kernel
def upper_part(pending: Pending, wanted: int) -> float:
    """A bound that at least `wanted` of the pending links reach, and not many more."""
    if len(pending.items) <= wanted + (wanted >> 2):
        return -math.inf
    low, high = pending.cut if pending.cut > -1 else -1.0, 1.0
    for _ in range(10):
        middle, count = (low + high) / 2, 0
        for at in range(len(pending.bounds)):
            count += pending.bounds[at] >= middle
        low, high = (middle, high) if count >= wanted else (low, middle)
        if wanted <= count <= wanted + (wanted >> 2):
            break
    return low


@kernel
def offer_between(
    core: Core, work: Scratch, index: int, pending: Pending, low: float, high: float, known: bool
) -> None:
    """Offer the pending links with bounds from `low` up to `high`, and raise the cut.

    With `known`, the bounds are the cosines themselves.
    """
    pairs, count = work.pairs, 0
    pairs.items.stretch(len(pending.items))
    pairs.known.stretch(len(pending.items))
    for at in range(len(pending.items)):
        pairs.items[count], pairs.known[count] = pending.items[at], pending.bounds[at]
        count += (pending.bounds[at] >= low) & (pending.bounds[at] < high)  # keep it if in range
    pairs.items.stretch(count)
    pairs.known.stretch(count if known else 0)
    if count:
        offer(core, work, index)
        pending.cut = lowest_cosine(core, index)


@kernel
def thin_out(core: Core, work: Scratch, index: int, pending: Pending, known: bool) -> None:
    """Offer the most promising of the pending links, and drop those that the new cut rules out."""
    middle, kept = upper_part(pending, core.plan.shortlist), 0
    offer_between(core, work, index, pending, middle, math.inf, known)
    for at in range(len(pending.items) if middle > pending.cut else 0):
        bound = pending.bounds[at]
        pending.items[kept], pending.bounds[kept] = pending.items[at], bound
        kept += (bound >= pending.cut) & (bound < middle)
    pending.items.stretch(kept)
    pending.bounds.stretch(kept)


@kernel
def settle(core: Core, work: Scratch, index: int, pending: Pending, known: bool) -> None:
    """Offer all the pending links that the most promising ones do not rule out."""
    thin_out(core, work, index, pending, known)
    offer_between(core, work, index, pending, -math.inf, math.inf, known)
    pending.items.stretch(0)
    pending.bounds.stretch(0)
