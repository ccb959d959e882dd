"""Decide whether an arrival shows two clusters to be one story.

When an item joins a cluster, each other candidate that scored well is compared with that cluster by
the merge scorer, a second small network. The best pair is merged if it scores above the dummy.
Nothing is remembered between arrivals: all inputs come from the live items and their centroids, so
a resumed stream makes the same merges. `named_inputs` defines the inputs.
"""

import math

import numpy as np

from l3m_fast.engine.decide.centroids import COUNT_BITS, gather
from l3m_fast.engine.decide.clusters import is_larger, may_merge
from l3m_fast.engine.decide.context import PACE, log_distance, log_minutes, root_own_use
from l3m_fast.engine.decide.features import SCALE, cohesion_of, square_of, summed_vector
from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.decide.named_inputs import (
    pair_inputs,
    text_pair_inputs,
    vector_pair_inputs,
    write,
)
from l3m_fast.engine.decide.rarity import has_rarities, rarity_of
from l3m_fast.engine.decide.scorer import evaluate
from l3m_fast.engine.plan import TEXT_COSINE, TIME, VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.hashing import mix, start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.state.block import Candidate, Core, Scratch
from l3m_fast.engine.state.stream import Stream, Terms
from l3m_fast.engine.vectors.vectors import whole_dot

WALKED = 16
"""A comparison reads each member of the smaller cluster. So that it reads no more than this many
an arrival on average, a larger one is compared at only some arrivals, drawn by their position."""

_COUNT = (1 << COUNT_BITS) - 1


@kernel
def _of_pair(
    plan: Plan, stream: Stream, i: int, small: Candidate, large: Candidate, address: int
) -> int:
    inputs, first = pair_inputs(), stream.items[i].first - stream.base
    sizes = stream.clusters[small.slot].size, stream.clusters[large.slot].size
    lasts, time = (newest(stream, small.slot), newest(stream, large.slot)), i * plan.numbers + TIME
    oldest = lasts[0]
    while older(stream, oldest) >= 0:
        oldest = older(stream, oldest)
    inputs.log_small, inputs.log_large = octaves(sizes[0]), octaves(sizes[1])
    inputs.log_live = octaves(i - first)
    inputs.log_mean_size = octaves((i - first + 8) / (stream.alive + 8))
    inputs.live_share = (sizes[0] + sizes[1]) / (i - first + 1)
    inputs.small_score, inputs.large_score = small.score, large.score
    inputs.small_link, inputs.large_link = small.link, large.link
    inputs.small_listed = small.count / min(sizes[0], plan.shortlist)
    inputs.large_listed = large.count / min(sizes[1], plan.shortlist)
    inputs.small_latest, inputs.large_latest = small.latest, large.latest
    inputs.log_small_idle, inputs.log_large_idle = octaves(i - lasts[0]), octaves(i - lasts[1])
    inputs.log_small_age = octaves(i - oldest)
    inputs.dated = stream.numbers[time] == stream.numbers[time]
    inputs.log_small_quiet = log_minutes(plan, stream, i, lasts[0])
    inputs.log_large_quiet = log_minutes(plan, stream, i, lasts[1])
    inputs.log_small_span = log_minutes(plan, stream, lasts[0], oldest)
    inputs.log_pace = log_minutes(plan, stream, i, max(i - PACE, first))
    return write(inputs, address)


@kernel
def _sum_rows(stream: Stream, text: Terms, slot: int, work: Scratch, channel: int) -> None:
    """Put a cluster's terms in focus, and its entries for them in `work.order[1:]`."""
    focus, entries, item = work.focus[channel], work.order, newest(stream, slot)
    for at in range(len(focus.terms)):
        focus.where[int(focus.terms[at])] = np.int32(0)
    focus.owner = 0
    focus.where.resize(max(len(focus.where), len(text.vocabulary)))
    focus.terms.stretch(0)
    entries.stretch(1)
    while item >= 0:
        for at in range(start_of(text.ends, item), text.ends[item]):
            term = int(text.terms[at])
            if not focus.where[term]:
                focus.terms.append(text.terms[at])
                focus.where[term] = np.int32(len(entries))
                entries.append(0)
            entries[int(focus.where[term])] += int(text.weights[at]) << COUNT_BITS | 1
        item = older(stream, item)
    focus.weights.stretch(len(entries))


@kernel
def _of_texts(core: Core, index: int, channel: int, small: int, large: int, address: int) -> int:
    """`small` and `large` are slots. Terms are summed in the order of the smaller one's members."""
    plan, work, arrival = core.plan, core.scratch[0], core.block.arrivals[index]
    stream, i = core.streams[arrival.stream], arrival.item
    text, focus, inputs = stream.texts[channel], work.focus[channel], text_pair_inputs()
    few, many = stream.clusters[small].size, stream.clusters[large].size
    _sum_rows(stream, text, small, work, channel)
    gather(stream, text, large, focus, work.sums)
    product = squares = top = reached = matched = common = uses = rare = 0.0
    for place in range(1, len(work.order)):
        if work.sums[place]:
            mine, count = float(work.order[place] >> COUNT_BITS), float(work.order[place] & _COUNT)
            theirs, others = float(work.sums[place] >> COUNT_BITS), float(work.sums[place] & _COUNT)
            part = mine * theirs
            product, squares, top = product + part, squares + part * part, max(top, part)
            if has_rarities(plan, channel):
                rare += part * rarity_of(plan, text, int(focus.terms[place - 1])) ** 2
            reached += theirs * theirs
            matched += mine * mine * min(1.0, others * few / (count * many))
            uses += count * others
            common = max(common, min(count / (few + 1), others / (many + 1)))
    one, two = text.centroids[small], text.centroids[large]
    small_square, large_square = square_of(one), square_of(two)
    cohesions = cohesion_of(small_square, few), cohesion_of(large_square, many)
    inputs.root_small_cohesion = math.sqrt(max(cohesions[0], 0.0))
    inputs.root_large_cohesion = math.sqrt(max(cohesions[1], 0.0))
    inputs.small_own_use, inputs.large_own_use = root_own_use(one, few), root_own_use(two, many)
    if product:
        mean = product * SCALE / (few * many)
        inputs.cosine = product * SCALE / math.sqrt(small_square * large_square)
        inputs.root_mean_cosine = math.sqrt(mean)
        inputs.closeness = mean / (mean + max(cohesions[0], cohesions[1], 0.0))
        inputs.top_share, inputs.log_spread = top / product, octaves(product * product / squares)
        inputs.large_reached = reached * SCALE / large_square
        inputs.small_matched = matched * SCALE / small_square
        inputs.count_cosine = uses / math.sqrt(float(one.pairs) * two.pairs)
        inputs.root_term_use = math.sqrt(uses / (one.terms * many))
        inputs.top_common, inputs.rare_share = common, rare / product
    owned = marker = 0.0
    for at in range(start_of(text.ends, i), text.ends[i]):
        place = int(focus.where[int(text.terms[at])])
        if place and work.sums[place]:
            count, others = work.order[place] & _COUNT, work.sums[place] & _COUNT
            share = min((count + others) / (text.counts[at] + 0.5), 1.0)
            owned += share * float(text.weights[at]) ** 2
            marker = max(marker, share * min(count / (few + 1), others / (many + 1)))
    inputs.bridge_owned, inputs.bridge_marker = owned * SCALE, marker
    return write(inputs, address)


@kernel
def _of_vectors(
    plan: Plan, stream: Stream, work: Scratch, i: int, small: Candidate, large: Candidate, to: int
) -> int:
    inputs, live = vector_pair_inputs(), stream.base + i - stream.items[i].first
    few, many = stream.clusters[small.slot].size, stream.clusters[large.slot].size
    product = SCALE * whole_dot(
        summed_vector(plan, stream, small, work.floats),
        summed_vector(plan, stream, large, work.unit),
    )
    others, rest = live - few - many if plan.background else 0, 0.0
    if others:
        rest = (stream.dense.backgrounds[i] - small.product - large.product) / others
    scale = log_distance(rest)
    inputs.log_rest, inputs.log_others = scale, octaves(1 + min(others, 64))
    inputs.log_dimensions = octaves(1 + min(work.dimensions, 256))
    inputs.mean_distance = log_distance(product / (few * many)) - scale
    inputs.centroid_distance = log_distance(product / (small.length * large.length)) - scale
    inputs.item_to_small = log_distance(small.product / few) - scale
    inputs.item_to_large = log_distance(large.product / many) - scale
    if few > 1:
        inputs.small_gap = log_distance(product / (few * many)) - log_distance(small.cohesion)
    if many > 1:
        inputs.large_gap = log_distance(product / (few * many)) - log_distance(large.cohesion)
    return write(inputs, to)


@kernel
def _compare(core: Core, stream: Stream, index: int, small: Candidate, large: Candidate) -> float:
    """The merge scorer's score for two candidates. It is noted if the block keeps options."""
    plan, block, work = core.plan, core.block, core.scratch[0]
    i, row = block.arrivals[index].item, work.features
    row.stretch(plan.merger.inputs)
    at = _of_pair(plan, stream, i, small, large, row.address(0))
    for number in range(len(plan.signals)):
        signal = plan.signals[number]
        if signal.listed and signal.kind == TEXT_COSINE:
            at += _of_texts(core, index, signal.left, small.slot, large.slot, row.address(at))
        elif signal.listed and signal.kind == VECTOR_COSINE:
            at += _of_vectors(plan, stream, work, i, small, large, row.address(at))
    score = evaluate(plan.merger, row, 0, work.hidden)
    if block.keep_features or (block.keep_options and score > plan.dummy):
        note = block.comparisons.push()
        note.arrival, note.score = index, score
        note.small, note.large = stream.clusters[small.slot].id, stream.clusters[large.slot].id
        note.small_size = stream.clusters[small.slot].size
        note.large_size = stream.clusters[large.slot].size
        for at in range(len(row)):
            block.compared.append(row[at])
    return score


@kernel
def partner_of(core: Core, stream: Stream, index: int, chosen: int) -> int:
    """The slot of the cluster to merge with the candidate that an arrival has chosen, or -1."""
    plan, candidates = core.plan, core.scratch[0].candidates
    draw = mix(stream.base + core.block.arrivals[index].item + 1) & 0x7FFFFFFF
    partner, top = -1, plan.dummy
    for at in range(len(candidates)):
        slot, other = candidates[chosen].slot, candidates[at].slot
        if candidates[at].score > plan.dummy + plan.rival and may_merge(stream, slot, other):
            small, large = (at, chosen) if is_larger(stream, slot, other) else (chosen, at)
            if draw % (1 + stream.clusters[candidates[small].slot].size // WALKED) == 0:
                score = _compare(core, stream, index, candidates[small], candidates[large])
                if score > top:
                    partner, top = other, score
    return partner
