"""The inputs of the join scorer, by name.

Each record is one run of a candidate cluster's row of inputs. Model files hold a weight for each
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


def names_of(record: type[Struct]) -> list[str]:
    return list(record.__annotations__)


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


@instruction
def write(typing: Any, record: Any, address: Any) -> Any:
    """Copy a record of inputs to an address, and return how many they are."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.inttoptr(values[1], I8.as_pointer())
        cgutils.raw_memcpy(builder, target, values[0], I64(record.size), 1)
        return I64(len(record.fields))

    return types.int64(record, types.int64), emit
