"""What the join scorer sees of each candidate cluster. Model files depend on this order."""

import math

import numpy as np

from l3m_fast.engine.decide.centroids import COUNT_BITS, gather
from l3m_fast.engine.plan import TABLE, TEXT_COSINE, VECTOR_COSINE, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.scan.score import focus_on, is_placed, measure, weight_at
from l3m_fast.engine.state.block import Scratch
from l3m_fast.engine.state.stream import UNIT, Stream
from l3m_fast.engine.vectors.vectors import background, whole_dot, whole_unit

OF_CLUSTER = 10
"""Features of any candidate. Then come each listed signal's, in the plan's order."""

OF_TEXT, OF_VECTOR = 14, 11
"""Further features of a cosine signal."""

OF_RECENT = 2
"""Further features of any other signal, if the model looks at recent members."""

_SCALE = 1 / UNIT**2


@kernel
def _of_clusters(plan: Plan, stream: Stream, work: Scratch, i: int, worst: float) -> None:
    candidates, out = work.candidates, work.features
    live = stream.base + i - stream.items[i].first
    for index in range(len(candidates)):
        candidate, at = candidates[index], index * plan.network.inputs
        cluster = stream.clusters[candidate.slot]
        rival = (
            candidates[0].link if index else candidates[1].link if len(candidates) > 1 else worst
        )
        out[at] = np.float32(candidate.link)
        out[at + 1] = np.float32(candidate.link - rival)
        out[at + 2] = np.float32(candidate.link - worst)
        out[at + 3] = np.float32(candidate.mass)
        out[at + 4] = np.float32(octaves(candidate.count))
        out[at + 5] = np.float32(candidate.count / min(cluster.size, plan.shortlist))
        out[at + 6] = np.float32(octaves(cluster.size))
        out[at + 7] = np.float32(octaves(live))
        out[at + 8] = np.float32(octaves((live + 8) / (stream.alive + 8)))
        out[at + 9] = np.float32(octaves(stream.base + i - cluster.last))


@kernel
def _cohesion(square: float, size: int) -> float:
    """The mean cosine between two members, from the squared norm of their sum."""
    return (square - size) / (size * (size - 1.0)) if size > 1 else 0.0


@kernel
def _of_text(plan: Plan, stream: Stream, work: Scratch, i: int, channel: int, at: int) -> None:
    """Besides the cosines: how much of the item the cluster covers, how much of the terms' use in
    the whole stream is the cluster's, and how many of the members use them."""
    text, focus, sums, out = stream.texts[channel], work.focus[channel], work.sums, work.features
    focus_on(focus, stream, text, i)
    start, terms, rarities = start_of(text.ends, i), len(focus.terms), work.residual
    rarities.stretch(terms)
    known = 0
    for place in range(terms):
        earlier, weight = text.counts[start + place], int(focus.weights[place + 1])
        rarities[place] = np.float32(1024) / np.float32(earlier + np.float32(0.5))
        known += weight * weight if earlier else 0
    for index in range(len(work.candidates)):
        slot = work.candidates[index].slot
        gather(stream, text, slot, focus, sums)
        size, centroid = stream.clusters[slot].size, text.centroids[slot]
        product = covered = owned = pure = used = shared = energy = top = common = 0
        for place in range(terms):
            weight, entry = int(focus.weights[place + 1]), sums[place + 1]
            total, count = entry >> COUNT_BITS, entry & (1 << COUNT_BITS) - 1
            own = int(np.int32(np.float32(np.int32(count)) * rarities[place]))
            product += weight * total
            top = weight * total if weight * total > top else top
            energy += (total >> 6) * (total >> 6)
            common += count > 0
            covered += weight * weight if count else 0
            shared += weight * weight if 2 * count > size else 0
            used += weight * weight * count
            owned += weight * weight * own
            pure += weight * own * own
        square = (centroid.high * 2.0**40 + centroid.low) * _SCALE
        out[at] = np.float32(product * _SCALE / math.sqrt(square) if square else 0)
        out[at + 2] = np.float32(math.sqrt(product * _SCALE / size))
        out[at + 3] = np.float32(_cohesion(square, size))
        out[at + 4] = np.float32(covered * _SCALE)
        out[at + 5] = np.float32(owned * (_SCALE / 1024))
        out[at + 6] = np.float32(math.sqrt(used * _SCALE / size))
        out[at + 7] = np.float32(shared * _SCALE)
        out[at + 8] = np.float32(known * _SCALE)
        out[at + 9] = np.float32(octaves(1 + terms))
        out[at + 10] = np.float32(energy * (_SCALE * 4096) / square if square else 0)
        out[at + 11] = np.float32(top / product if product else 0)
        out[at + 12] = np.float32(octaves(1 + common))
        out[at + 13] = np.float32(math.sqrt(pure / (UNIT * 1024**2)))
        at += plan.network.inputs


@kernel
def _of_vector(plan: Plan, stream: Stream, work: Scratch, i: int, at: int) -> None:
    """Cosines are also given above the background, with and without the candidate's own members."""
    dense, out, level = stream.dense, work.features, background(plan, stream, i)
    live = stream.base + i - stream.items[i].first
    whole_unit(dense, plan.width, i, work.unit)
    used = 0  # in few dimensions, a high cosine may be chance
    for place in range(plan.width):
        used += work.unit[place] != 0
    for index in range(len(work.candidates)):
        slot = work.candidates[index].slot
        size, centroid = stream.clusters[slot].size, dense.centroids[slot]
        if size == 1:
            centroid = work.floats
            whole_unit(dense, plan.width, work.candidates[index].item, centroid)
        product = whole_dot(centroid, work.unit) / UNIT**2
        square = whole_dot(centroid, centroid) / UNIT**2
        mean, cohesion = product / size, _cohesion(square, size)
        others = live - size if plan.background else 0
        rest = min((dense.backgrounds[i] - product) / others, 0.99) if others else 0.0
        spread = max(square - level * size * size, 0.01)
        out[at] = np.float32((product - level * size) / math.sqrt(spread * (1 - level)))
        out[at + 2] = np.float32((mean - level) / (1 - level))
        out[at + 3] = np.float32((cohesion - level) / (1 - level) if size > 1 else 0)
        out[at + 4] = np.float32((mean - rest) / (1 - rest))
        out[at + 5] = np.float32(octaves((1.02 - mean) / (1.02 - cohesion)) if size > 1 else 0)
        out[at + 6] = np.float32(mean)
        out[at + 7] = np.float32(level)
        out[at + 8] = np.float32(rest)
        out[at + 9] = np.float32(octaves(1 + min(others, 64)))
        out[at + 10] = np.float32(octaves(1 + min(used, 256)))
        at += plan.network.inputs


@kernel
def _margins(work: Scratch, at: int, stride: int) -> None:
    """Follow a feature with its lead over the best other candidate's."""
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
        serial = stream.clusters[work.candidates[index].slot].last
        while serial >= stream.expired and len(items) - work.ends[index] < plan.recent:
            items.append(serial - stream.base)
            serial = stream.items[serial - stream.base].member
        work.ends.append(len(items))


@kernel
def describe(plan: Plan, stream: Stream, work: Scratch, i: int, worst: float) -> None:
    """Fill `work.features`, a row per candidate. `worst` is the least that a listed link needs."""
    pairs, out, stride = work.pairs, work.features, plan.network.inputs
    count = len(work.candidates)
    out.stretch(count * stride)
    _of_clusters(plan, stream, work, i, worst)
    _list_members(plan, stream, work)
    measure(plan, stream, work, i, len(plan.signals))
    at, values = OF_CLUSTER, pairs.values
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
                _of_text(plan, stream, work, i, signal.left, at)
            else:
                _of_vector(plan, stream, work, i, at)
            _margins(work, at, stride)
            at += OF_TEXT if signal.kind == TEXT_COSINE else OF_VECTOR
        elif plan.recent:
            for index in range(count):
                first, stop, total = work.ends[index], work.ends[index + 1], 0.0
                for pair in range(first, stop):
                    total += values[start + pair]
                out[index * stride + at] = np.float32(values[start + first])
                out[index * stride + at + 1] = np.float32(total / (stop - first))
            at += OF_RECENT
