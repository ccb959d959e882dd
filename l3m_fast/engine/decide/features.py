"""Work out the join scorer's inputs for each candidate cluster. `named_inputs` defines them."""

import math

import numpy as np

from l3m_fast.engine.decide.centroids import COUNT_BITS, gather
from l3m_fast.engine.decide.context import of_activity, of_distances, of_terms
from l3m_fast.engine.decide.members import newest, older
from l3m_fast.engine.decide.named_inputs import (
    cluster_inputs,
    recent_inputs,
    text_inputs,
    vector_inputs,
    write,
)
from l3m_fast.engine.decide.rarity import has_rarities, list_rarities, of_rarities
from l3m_fast.engine.plan import TABLE, TEXT_COSINE, VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.memory import Vec
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.scan.score import focus_on, is_placed, measure, weight_at
from l3m_fast.engine.state.block import Candidate, Scratch
from l3m_fast.engine.state.stream import UNIT, Stream, TextCentroid
from l3m_fast.engine.vectors.vectors import background, cosines, whole_dot, whole_unit

SCALE = 1 / UNIT**2
"""Turns a product of whole-number rows or vectors into a cosine."""


@kernel
def _place(plan: Plan, work: Scratch, index: int, at: int) -> int:
    """The address of a candidate's input number `at`."""
    return work.features.address(index * plan.network.inputs + at)


@kernel
def _of_clusters(plan: Plan, stream: Stream, work: Scratch, i: int, worst: float) -> int:
    candidates, inputs = work.candidates, cluster_inputs()
    live = stream.base + i - stream.items[i].first
    for index in range(len(candidates)):
        candidate = candidates[index]
        cluster = stream.clusters[candidate.slot]
        rival = (
            candidates[0].link if index else candidates[1].link if len(candidates) > 1 else worst
        )
        inputs.link = candidate.link
        inputs.link_lead = candidate.link - rival
        inputs.link_height = candidate.link - worst
        inputs.mass = candidate.mass
        inputs.log_links = octaves(max(candidate.count, 0.5))
        inputs.listed_share = candidate.count / min(cluster.size, plan.shortlist)
        inputs.log_size = octaves(cluster.size)
        inputs.log_live = octaves(live)
        inputs.log_mean_size = octaves((live + 8) / (stream.alive + 8))
        inputs.log_idle = octaves(stream.base + i - cluster.last)
        count = write(inputs, _place(plan, work, index, 0))
        if plan.context:
            count += of_activity(plan, stream, i, candidate, _place(plan, work, index, count))
    return count


@kernel
def cohesion_of(square: float, size: int) -> float:
    """The mean cosine between two members, from the squared norm of their sum."""
    return (square - size) / (size * (size - 1.0)) if size > 1 else 0.0


@kernel
def square_of(centroid: TextCentroid) -> float:
    return (centroid.high * 2.0**40 + centroid.low) * SCALE


@kernel
def summed_vector(
    plan: Plan, stream: Stream, candidate: Candidate, spare: Vec[float]
) -> Vec[float]:
    """A candidate's centroid. A singleton keeps none, so its member's is made in `spare`."""
    if stream.clusters[candidate.slot].size > 1:
        return stream.dense.centroids[candidate.slot]
    whole_unit(stream.dense, plan.width, candidate.item, spare)
    return spare


@kernel
def _of_text(plan: Plan, stream: Stream, work: Scratch, i: int, number: int, at: int) -> int:
    channel = plan.signals[number].left
    text, focus, sums, inputs = stream.texts[channel], work.focus[channel], work.sums, text_inputs()
    focus_on(focus, stream, text, i)
    start, terms, rarities = start_of(text.ends, i), len(focus.terms), work.residual
    rarities.stretch(terms)
    known = 0
    for place in range(terms):
        earlier, weight = text.counts[start + place], int(focus.weights[place + 1])
        rarities[place] = np.float32(1024) / np.float32(earlier + np.float32(0.5))
        known += weight * weight if earlier else 0
    if has_rarities(plan, channel):
        list_rarities(plan, text, work, i)
    for index in range(len(work.candidates)):
        slot = work.candidates[index].slot
        gather(stream, text, slot, focus, sums)
        size, centroid = stream.clusters[slot].size, text.centroids[slot]
        product = covered = owned = pure = used = shared = energy = top = common = 0
        for place in range(terms):
            weight, entry = int(focus.weights[place + 1]), sums[place + 1]
            total, count = entry >> COUNT_BITS, entry & (1 << COUNT_BITS) - 1
            own = int(np.int32(np.float32(np.int32(count)) * rarities[place]))  # in 1024ths
            product += weight * total
            top = weight * total if weight * total > top else top
            energy += (total >> 6) * (total >> 6)
            common += count > 0
            covered += weight * weight if count else 0
            shared += weight * weight if 2 * count > size else 0
            used += weight * weight * count
            owned += weight * weight * own
            pure += weight * own * own
        square = square_of(centroid)
        inputs.cosine = product * SCALE / math.sqrt(square) if square else 0
        inputs.root_mean_cosine = math.sqrt(product * SCALE / size)
        inputs.cohesion = cohesion_of(square, size)
        inputs.covered = covered * SCALE
        inputs.owned = owned * (SCALE / 1024)
        inputs.root_used = math.sqrt(used * SCALE / size)
        inputs.shared = shared * SCALE
        inputs.known = known * SCALE
        inputs.log_terms = octaves(1 + terms)
        inputs.centroid_covered = energy * (SCALE * 4096) / square if square else 0
        inputs.top_share = top / product if product else 0
        inputs.log_common = octaves(1 + common)
        inputs.exclusive = math.sqrt(pure / (UNIT * 1024**2))
        written = write(inputs, _place(plan, work, index, at))
        if plan.context and number < plan.linked:
            fit = (product * SCALE / size + 0.002) / (cohesion_of(square, size) + 0.002)
            address = _place(plan, work, index, at + written)
            written += of_terms(stream, text, work, i, slot, fit, address)
        if has_rarities(plan, channel):
            written += of_rarities(
                text, work, i, size, square, _place(plan, work, index, at + written)
            )
    return written


@kernel
def _of_vector(plan: Plan, stream: Stream, work: Scratch, i: int, last: int, at: int) -> int:
    dense, inputs, level = stream.dense, vector_inputs(), background(plan, stream, i)
    live = stream.base + i - stream.items[i].first
    whole_unit(dense, plan.width, i, work.unit)
    used = 0
    for place in range(plan.width):
        used += work.unit[place] != 0
    work.dimensions = used
    if plan.context:
        work.order.stretch(0)
        work.order.append(last if last >= 0 else work.candidates[0].item)
        for index in range(len(work.candidates)):
            work.order.append(work.candidates[index].item)
        work.masses.stretch(len(work.order))
        cosines(dense, plan.width, i, work.order, work.masses, 0)
    for index in range(len(work.candidates)):
        candidate = work.candidates[index]
        size = stream.clusters[candidate.slot].size
        centroid = summed_vector(plan, stream, candidate, work.floats)
        product = whole_dot(centroid, work.unit) / UNIT**2
        square = whole_dot(centroid, centroid) / UNIT**2
        mean, cohesion = product / size, cohesion_of(square, size)
        others = live - size if plan.background else 0
        rest = min((dense.backgrounds[i] - product) / others, 0.99) if others else 0.0
        spread = max(square - level * size * size, 0.01)
        inputs.cosine = (product - level * size) / math.sqrt(spread * (1 - level))
        inputs.mean_above_background = (mean - level) / (1 - level)
        inputs.cohesion_above_background = (cohesion - level) / (1 - level) if size > 1 else 0
        inputs.mean_above_rest = (mean - rest) / (1 - rest)
        inputs.log_looseness = octaves((1.02 - mean) / (1.02 - cohesion)) if size > 1 else 0
        inputs.mean, inputs.background, inputs.rest = mean, level, rest
        inputs.log_others = octaves(1 + min(others, 64))
        inputs.log_dimensions = octaves(1 + min(used, 256))
        count = write(inputs, _place(plan, work, index, at))
        if plan.context:
            candidate.product, candidate.length = product, math.sqrt(max(square, 1e-9))
            candidate.cohesion, candidate.rest = cohesion, rest
            link, address = work.masses[index + 1], _place(plan, work, index, at + count)
            count += of_distances(stream, candidate, link, work.masses[0], address)
    return count


@kernel
def _of_recent(plan: Plan, work: Scratch, start: int, at: int) -> int:
    """`start` is where the signal's values begin in `work.pairs`."""
    values, inputs = work.pairs.values, recent_inputs()
    for index in range(len(work.candidates)):
        first, stop, total = work.ends[index], work.ends[index + 1], 0.0
        for pair in range(first, stop):
            total += values[start + pair]
        inputs.latest, inputs.recent_mean = values[start + first], total / (stop - first)
        count = write(inputs, _place(plan, work, index, at))
    return count


@kernel
def _cosine_leads(work: Scratch, at: int, stride: int) -> None:
    """Fill in each `cosine_lead`, which follows the `cosine` that is input number `at`."""
    out = work.features
    for index in range(len(work.candidates)):
        rival = np.float32(0)
        for other in range(len(work.candidates)):
            value = out[at + other * stride]
            rival = value if other != index and value > rival else rival
        out[at + index * stride + 1] = out[at + index * stride] - rival


@kernel
def _list_members(plan: Plan, stream: Stream, work: Scratch) -> None:
    """List each candidate's best link, then each one's latest members; `work.ends` divides them."""
    items = work.pairs.items
    items.stretch(0)
    work.ends.stretch(0)
    for index in range(len(work.candidates)):
        items.append(work.candidates[index].item)
    work.ends.append(len(items))
    for index in range(len(work.candidates)):
        item = newest(stream, work.candidates[index].slot)
        while item >= 0 and len(items) - work.ends[index] < plan.recent:
            items.append(item)
            item = older(stream, item)
        work.ends.append(len(items))


@kernel
def describe(plan: Plan, stream: Stream, work: Scratch, i: int, worst: float, last: int) -> None:
    """Fill `work.features` with a row of inputs for each candidate, of which there must be one.

    `worst` is the least that a link needed to reach the shortlist, and `last` is the last item on
    it, or -1. Each `_of_` kernel writes its records into every row, from input number `at` on, and
    returns their length.
    """
    pairs, out, stride = work.pairs, work.features, plan.network.inputs
    count = len(work.candidates)
    out.stretch(count * stride)
    _list_members(plan, stream, work)
    measure(plan, stream, work, i, len(plan.signals))
    at, values = _of_clusters(plan, stream, work, i, worst), pairs.values
    for number in range(len(plan.signals)):
        signal, start = plan.signals[number], number * len(pairs.items)
        if not signal.listed:
            continue
        for pair in range(start, start + len(pairs.items) if is_placed(signal) else start):
            place = pairs.places[pair]
            values[pair] *= weight_at(plan, signal, place) if signal.kind == TABLE else place
        for index in range(count):
            out[index * stride + at] = np.float32(values[start + index])
        at += 1
        if signal.kind == TEXT_COSINE or signal.kind == VECTOR_COSINE:
            if signal.kind == TEXT_COSINE:
                written = _of_text(plan, stream, work, i, number, at)
            else:
                written = _of_vector(plan, stream, work, i, last, at)
            _cosine_leads(work, at, stride)
            at += written
        elif plan.recent:
            at += _of_recent(plan, work, start, at)
