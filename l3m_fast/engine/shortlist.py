"""Keep an arrival's best links: by score, then recency, and only above the floor."""

import math

import numpy as np

from l3m_fast.engine.block import Core, Pending, Scratch
from l3m_fast.engine.jit import kernel
from l3m_fast.engine.plan import VECTOR_COSINE
from l3m_fast.engine.signals import score, text_cosine
from l3m_fast.engine.vectors import background

CHUNK = 256
"""Links scored at a time, so that their signals stay in the first-level cache."""


@kernel
def offer(core: Core, work: Scratch, index: int) -> None:
    """Score `work.pairs.items` for an arrival, and merge them into its shortlist."""
    plan, pairs, links = core.plan, work.pairs, core.block.links
    arrival = core.block.arrivals[index]
    score(plan, core.streams[arrival.stream], work, arrival.item)
    start, count = index * plan.shortlist, arrival.links
    for pair in range(len(pairs.items)):
        item, value = pairs.items[pair], pairs.scores[pair]
        if not value > plan.floor:
            continue
        at = count
        while at:
            above = links[start + at - 1]
            if above.score > value or (above.score == value and above.item > item):
                break
            if at < plan.shortlist:
                links[start + at].item, links[start + at].score = above.item, above.score
            at -= 1
        if at < plan.shortlist:
            links[start + at].item, links[start + at].score = item, value
            count += count < plan.shortlist
    arrival.links = count
    pairs.items.stretch(0)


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
    """No link whose lead cosine is lower can reach the shortlist, whatever other signals add."""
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
def _upper_part(pending: Pending, wanted: int) -> float:
    """A bound that at least `wanted` of the pending links reach, and not many more."""
    low, high = pending.cut if pending.cut > -1 else -1.0, 1.0
    for _ in range(10):
        middle, count = np.float32((low + high) / 2), np.int32(0)
        for at in range(len(pending.bounds)):
            count = np.int32(count + np.int32(pending.bounds[at] >= middle))
        low, high = (float(middle), high) if count >= wanted else (low, float(middle))
        if wanted <= count <= wanted + (wanted >> 3):
            break
    return low


@kernel
def settle(core: Core, work: Scratch, index: int, pending: Pending, known: bool) -> None:
    """Score the pending links that can reach the shortlist, and raise the cut.

    The most promising go first, so that the cut then rules out most of the others. With `known`,
    `work.dots` holds their exact text products.
    """
    pairs, many = work.pairs, len(pending.items) > core.plan.shortlist + 2
    low = _upper_part(pending, core.plan.shortlist) if many else -math.inf
    high = math.inf
    for _ in range(1 + many):
        pairs.items.stretch(len(pending.items) + 1)
        count = 0
        for at in range(len(pending.items)):
            pairs.items[count] = int(pending.items[at])
            count += int((pending.bounds[at] >= low) & (pending.bounds[at] < high))
        pairs.items.stretch(count)
        if count:
            pairs.known.stretch(count if known else 0)
            for pair in range(len(pairs.known)):
                pairs.known[pair] = text_cosine(int(work.dots[pairs.items[pair]]))
            offer(core, work, index)
            pending.cut = lowest_cosine(core, index)
        low, high = pending.cut, low
    pending.items.stretch(0)
    pending.bounds.stretch(0)
