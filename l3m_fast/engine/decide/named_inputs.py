"""The inputs of the join scorer and of the merge scorer, by name.

Each record is one run of a network's row of inputs. Model files hold a weight for each
input in this order, so no field may move or change its meaning.

A `log` is `numeric.octaves`: base 2, and linear between powers of two. A text's `energy` is the sum
of its squared TF-IDF weights, which is 1 for an item. A signal's inputs follow its value on the
candidate's best link.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numba import types
from numba.core import cgutils

from l3m_fast.engine.runtime.lowering import I8, I64, instruction
from l3m_fast.engine.runtime.memory import Struct

if TYPE_CHECKING:
    Input = float
else:
    Input = np.float32  # a kernel rounds any number that it assigns


class ClusterInputs(Struct):
    """Of every candidate."""

    link: Input  # the score of its best link
    link_lead: Input  # over the best link of any other candidate
    link_height: Input  # over the least that a link needed to reach the shortlist
    mass: Input  # its share of the shortlist's summed exp(score)
    log_links: Input  # how many of its members are on the shortlist
    listed_share: Input  # that count, over the most that it could be
    log_size: Input
    log_live: Input  # the count of live items
    log_mean_size: Input  # of all live clusters, drawn towards 1 while they are few
    log_idle: Input  # arrivals since its latest member


class TextInputs(Struct):
    """Of each text cosine. A cluster's centroid is the sum of its members' rows."""

    cosine: Input  # of the item with the centroid
    cosine_lead: Input  # over the best of the other candidates
    root_mean_cosine: Input  # the square root of the item's mean cosine with a member
    cohesion: Input  # the mean cosine of two members; 0 for a singleton
    covered: Input  # the item's energy in terms that any member has
    owned: Input  # its energy, each term times the cluster's share of the live items with it
    root_used: Input  # the root of its energy, each term times the share of members with it
    shared: Input  # its energy in terms that most members have
    known: Input  # its energy in terms that any live item has
    log_terms: Input  # 1 + the item's terms
    centroid_covered: Input  # the share of the centroid's energy in the item's terms
    top_share: Input  # the share of the cosine that its largest term gives
    log_common: Input  # 1 + the terms that the item shares with any member
    exclusive: Input  # the root of its summed weights, each times that share of `owned`, squared


class VectorInputs(Struct):
    """Of the vector cosine. A cosine c `above` a level b is (c - b) / (1 - b)."""

    cosine: Input  # with the centroid, once the background is taken out of both
    cosine_lead: Input  # over the best of the other candidates
    mean_above_background: Input
    cohesion_above_background: Input  # 0 for a singleton
    mean_above_rest: Input
    log_looseness: Input  # the item's distance to a member, over that between members
    mean: Input  # the item's mean cosine with a member
    background: Input  # see `vectors.background`
    rest: Input  # the item's mean cosine with the live items outside the cluster
    log_others: Input  # 1 + the count of those, up to 64
    log_dimensions: Input  # 1 + those that the item uses, up to 256; in few, likeness is chance


class RecentInputs(Struct):
    """Of every other signal, if the model looks at a candidate's latest members."""

    latest: Input  # its value on the link to the latest member
    recent_mean: Input


class ActivityInputs(Struct):
    """Of every candidate, with `context`. A time is the log of 1 + minutes; 0 without times."""

    latest_share: Input  # of the latest items; see `candidates`
    last_eight: Input  # its members among the last eight items
    live_share: Input
    dated: Input  # 1 if the item has a time
    log_quiet: Input  # the time since its latest member
    log_pace: Input  # the time that the last few arrivals took


class TermInputs(Struct):
    """Of each text cosine of the link scorer, with `context`.

    Most count terms and ignore their weights, so they still see a story whose words have become
    common. A term's `rate` is the share of the members that have it, and its `excess` is that, less
    its rate among the other live items. Each is taken over the item's terms.
    """

    count_cosine: Input  # of the item's terms with the counts of members that have each term
    root_own_use: Input  # the root of the mean rate, among the other members, of a member's term
    root_term_use: Input  # the root of the mean rate
    log_count_fit: Input  # `root_term_use` over `root_own_use`: how typical a member it would be
    log_fit: Input  # the same, by its mean cosine with a member over the cohesion
    count_covered: Input  # the share of the squared counts that is in the item's terms
    terms_shared: Input  # the share of the terms that most members have
    top_marker: Input  # the largest excess
    log_markers: Input  # 1 + 4 times the summed excesses
    top_owned: Input  # the largest rate times the cluster's share of the live items with the term
    mean_evidence: Input  # the mean log of 1 + the rate over the rate outside


class RarityInputs(Struct):
    """Of each cosine of `long` terms, with `context`.

    A word's rarity is 1 unless the model lists it as common. Each word counts by its square.
    """

    mean_rarity: Input  # of the item's words, unsquared; near 1 in a language that is not listed
    rare_cosine: Input  # `cosine`
    rare_covered: Input  # `covered`
    log_rare_common: Input  # `log_common`
    top_rare: Input  # the highest rate of one of the item's words
    top_rare_owned: Input  # the cluster's highest share of the live items with one of them


class DistanceInputs(Struct):
    """Of the vector cosine, with `context`.

    A distance is the log of 1 - a cosine, less `log_rest`. Adding one vector to all items raises
    every cosine but leaves these alone, so they mean the same under any background.
    """

    log_rest: Input  # the log of 1 - the item's mean cosine with the live items outside the cluster
    link_distance: Input
    worst_distance: Input  # to the last link on the shortlist
    mean_distance: Input  # by the mean cosine with a member
    centroid_distance: Input
    inner_distance: Input  # between members; 0 for a singleton
    link_remoteness: Input  # from the best link to the items that were live when it came


class PairInputs(Struct):
    """The merge scorer's, of a smaller and a larger candidate. Times are as in `ActivityInputs`."""

    log_small: Input  # their sizes
    log_large: Input
    log_live: Input
    log_mean_size: Input
    live_share: Input  # of both together
    small_score: Input  # what the join scorer gave each, for the arriving item
    large_score: Input
    small_link: Input
    large_link: Input
    small_listed: Input  # `listed_share`
    large_listed: Input
    small_latest: Input  # `latest_share`
    large_latest: Input
    log_small_idle: Input
    log_large_idle: Input
    log_small_age: Input  # arrivals since its oldest live member
    dated: Input
    log_small_quiet: Input
    log_large_quiet: Input
    log_small_span: Input  # the time from its oldest live member to its latest
    log_pace: Input


class TextPairInputs(Struct):
    """The merge scorer's, of each text cosine. Rates are as in `TermInputs`."""

    cosine: Input  # of the centroids
    root_mean_cosine: Input  # between a member of each
    root_small_cohesion: Input
    root_large_cohesion: Input
    closeness: Input  # the mean cosine, over itself plus the higher cohesion
    top_share: Input  # the share of the cosine that its largest term gives
    log_spread: Input  # how many equal terms would make the cosine as evenly spread
    large_reached: Input  # the share of the larger's energy in terms that the smaller has
    small_matched: Input  # the share of the smaller's, each term times how far the rates match
    count_cosine: Input  # of the counts of members that have each term
    root_term_use: Input  # the root of the larger's mean rate for a term of a smaller's member
    small_own_use: Input  # `root_own_use`
    large_own_use: Input
    top_common: Input  # the highest rate that a term has in both
    rare_share: Input  # of the cosine, if words count as in `RarityInputs`; 0 for other terms
    bridge_owned: Input  # the item's energy in terms of both, times their share of each one's use
    bridge_marker: Input  # the highest such share times the term's rate in both


class VectorPairInputs(Struct):
    """The merge scorer's, of the vector cosine. Distances are as in `DistanceInputs`."""

    log_rest: Input  # for the live items outside both clusters
    log_others: Input
    log_dimensions: Input
    mean_distance: Input  # between a member of each
    centroid_distance: Input
    item_to_small: Input
    item_to_large: Input
    small_gap: Input  # `mean_distance`, less the distance within the smaller; 0 for a singleton
    large_gap: Input


def names_of(*records: type[Struct]) -> list[str]:
    return [name for record in records for name in record.__annotations__]


def _maker(record: type[Struct]) -> Callable[[], Any]:
    """An instruction that gives a record of zeros, which lasts until the calling kernel returns."""
    kind = record._numba_type_

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        memory = cgutils.alloca_once(builder, I64, size=-(-kind.size // 8))
        cgutils.memset(builder, memory, I64(kind.size), 0)
        return builder.bitcast(memory, I8.as_pointer())

    return instruction(lambda typing: (kind(), emit))


cluster_inputs, text_inputs = _maker(ClusterInputs), _maker(TextInputs)
vector_inputs, recent_inputs = _maker(VectorInputs), _maker(RecentInputs)
activity_inputs, term_inputs = _maker(ActivityInputs), _maker(TermInputs)
distance_inputs, pair_inputs = _maker(DistanceInputs), _maker(PairInputs)
text_pair_inputs, vector_pair_inputs = _maker(TextPairInputs), _maker(VectorPairInputs)
rarity_inputs = _maker(RarityInputs)


@instruction
def _write(typing: Any, record: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.inttoptr(values[1], I8.as_pointer())
        cgutils.raw_memcpy(builder, target, values[0], I64(record.size), 1)
        return I64(len(record.fields))

    return types.int64(record, types.int64), emit


write: Callable[[Struct, int], int] = _write
"""Copy a record of inputs to an address, and return how many they are."""
