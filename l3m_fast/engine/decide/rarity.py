"""Inputs from how rare a word is in the language at large, which a model may bring as a table."""

import math

import numpy as np

from l3m_fast.engine.decide.centroids import COUNT_BITS
from l3m_fast.engine.decide.named_inputs import rarity_inputs, write
from l3m_fast.engine.plan import LONG, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.state.block import Scratch
from l3m_fast.engine.state.stream import UNIT, Terms

PLACES, LEVELS = 1 << 18, 16
"""Bits 32 and up of a term's key give its place in the table, which holds its level: 0 for a word
that is not common."""


@kernel
def has_rarities(plan: Plan, channel: int) -> bool:
    return plan.context and plan.channels[channel].unit == LONG


@kernel
def rarity_of(plan: Plan, text: Terms, term: int) -> float:
    if not len(plan.common):
        return 1.0
    return 1 - int(np.int64(plan.common[text.vocabulary[term].key >> 32 & PLACES - 1])) / LEVELS


@kernel
def list_rarities(plan: Plan, text: Terms, work: Scratch, i: int) -> None:
    """Put those of an item's terms in `work.floats`."""
    work.floats.stretch(0)
    for at in range(start_of(text.ends, i), text.ends[i]):
        work.floats.append(rarity_of(plan, text, int(text.terms[at])))


@kernel
def of_rarities(text: Terms, work: Scratch, i: int, size: int, square: float, address: int) -> int:
    """`work.sums` holds a cluster's entries for the item's terms; `square` is its centroid's."""
    inputs, start = rarity_inputs(), start_of(text.ends, i)
    total = energy = covered = product = count_sum = top = owned = 0.0
    for place in range(len(work.floats)):
        rarity, entry = work.floats[place], work.sums[place + 1]
        weight = rarity * float(text.weights[start + place]) / UNIT
        total, energy = total + rarity, energy + weight * weight
        if entry:
            count = entry & (1 << COUNT_BITS) - 1
            covered, count_sum = covered + weight * weight, count_sum + rarity * rarity
            product += weight * rarity * (entry >> COUNT_BITS) / UNIT
            top = max(top, rarity * rarity * count / size)
            owned = max(owned, rarity * rarity * count / (text.counts[start + place] + 0.5))
    if energy:
        inputs.mean_rarity, inputs.rare_covered = total / len(work.floats), covered / energy
        inputs.rare_cosine = product / math.sqrt(energy * square) if product else 0
    inputs.log_rare_common, inputs.top_rare, inputs.top_rare_owned = (
        octaves(1 + count_sum),
        top,
        owned,
    )
    return write(inputs, address)
