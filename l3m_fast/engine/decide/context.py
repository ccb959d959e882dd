"""Work out the join scorer's further inputs for a model with `context`."""

import math

import numpy as np

from l3m_fast.engine.decide.centroids import COUNT_BITS
from l3m_fast.engine.decide.members import newest
from l3m_fast.engine.decide.named_inputs import (
    activity_inputs,
    distance_inputs,
    term_inputs,
    write,
)
from l3m_fast.engine.plan import TIME, Plan
from l3m_fast.engine.runtime.hashing import start_of
from l3m_fast.engine.runtime.jit import kernel
from l3m_fast.engine.runtime.numeric import octaves
from l3m_fast.engine.state.block import Candidate, Scratch
from l3m_fast.engine.state.stream import Stream, Terms, TextCentroid

PACE = 16
"""The stream's pace is the time that this many arrivals took."""


@kernel
def log_minutes(plan: Plan, stream: Stream, i: int, j: int) -> float:
    """The log of 1 + the minutes between two items; 0 if either has no time."""
    gap = abs(stream.numbers[i * plan.numbers + TIME] - stream.numbers[j * plan.numbers + TIME])
    return octaves(1 + gap / 60) if gap == gap else 0.0


@kernel
def log_distance(cosine: float) -> float:
    return octaves(1.002 - min(cosine, 1.0))


@kernel
def root_own_use(centroid: TextCentroid, size: int) -> float:
    return math.sqrt((centroid.pairs - centroid.terms) / max(centroid.terms * (size - 1), 1))


@kernel
def of_activity(plan: Plan, stream: Stream, i: int, candidate: Candidate, address: int) -> int:
    inputs, first = activity_inputs(), stream.items[i].first - stream.base
    time, mine = stream.numbers[i * plan.numbers + TIME], 0
    for item in range(max(i - 8, first), i):
        mine += stream.slots[item] == candidate.slot
    inputs.latest_share, inputs.last_eight = candidate.latest, mine
    inputs.live_share = stream.clusters[candidate.slot].size / (i - first + 1)
    inputs.dated = time == time
    inputs.log_quiet = log_minutes(plan, stream, i, newest(stream, candidate.slot))
    inputs.log_pace = log_minutes(plan, stream, i, max(i - PACE, first))
    return write(inputs, address)


@kernel
def of_terms(
    stream: Stream, text: Terms, work: Scratch, i: int, slot: int, fit: float, address: int
) -> int:
    """`work.sums` holds the cluster's entries for the item's terms. `fit` is for `log_fit`."""
    inputs, start, centroid = term_inputs(), start_of(text.ends, i), text.centroids[slot]
    size, live = stream.clusters[slot].size, stream.base + i - stream.items[i].first
    terms = text.ends[i] - start
    inside, outside = 1 / (size + 1), 1 / (live - size + 8)
    used = shared = squares = 0
    top = marked = owned = evidence = 0.0
    for place in range(terms):
        count = work.sums[place + 1] & (1 << COUNT_BITS) - 1
        if count:
            others = max(int(np.int64(text.counts[start + place])) - count, 0)
            rate, elsewhere = count * inside, (others + 0.5) * outside
            used, shared = used + count, shared + (2 * count > size)
            squares += count * count
            top, marked = max(top, rate - elsewhere), marked + max(rate - elsewhere, 0.0)
            owned = max(owned, rate * count / (count + others))
            evidence += octaves(1 + rate / elsewhere)
    terms = max(terms, 1)
    inputs.count_cosine = used / math.sqrt(terms * max(centroid.pairs, 1))
    own_use, term_use = root_own_use(centroid, size), math.sqrt(used / (size * terms))
    inputs.root_own_use, inputs.root_term_use = own_use, term_use
    if size > 1:
        inputs.log_count_fit = octaves((term_use + 0.02) / (own_use + 0.02))
        inputs.log_fit = octaves(fit)
    inputs.count_covered = squares / max(centroid.pairs, 1)
    inputs.terms_shared = shared / terms
    inputs.top_marker, inputs.log_markers = top, octaves(1 + 4 * marked)
    inputs.top_owned = owned
    inputs.mean_evidence = evidence / terms
    return write(inputs, address)


@kernel
def of_distances(
    stream: Stream, candidate: Candidate, link: float, worst: float, address: int
) -> int:
    """`link` and `worst` are the plain cosines of its best link, and of the shortlist's last."""
    inputs, size, j = distance_inputs(), stream.clusters[candidate.slot].size, candidate.item
    rest, before = log_distance(candidate.rest), stream.base + j - stream.items[j].first
    inputs.log_rest = rest
    inputs.link_distance = log_distance(link) - rest
    inputs.worst_distance = log_distance(worst) - rest
    inputs.mean_distance = log_distance(candidate.product / size) - rest
    inputs.centroid_distance = log_distance(candidate.product / candidate.length) - rest
    if size > 1:
        inputs.inner_distance = log_distance(candidate.cohesion) - rest
    if before and len(stream.dense.backgrounds):
        inputs.link_remoteness = log_distance(stream.dense.backgrounds[j] / before) - rest
    return write(inputs, address)
