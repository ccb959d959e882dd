"""What is kept of one stream.

An item's serial counts the items before it. Its index, which the per-item arrays use, is its
serial less `Stream.base`. Expired items stay in the arrays until `compact` drops them between
blocks, so that every stage can see the history as of each item.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import Ragged, Table
from l3m_fast.engine.runtime.memory import Struct, Vec

UNIT = 32767
"""Unit vectors are summed as integers of this scale, so that sums are exact in any order."""


class Item(Struct):
    first: int  # serial of the oldest item in its history
    clock: float  # on arrival; NaN before the clock starts
    identity: int  # hash of id and content; 0 without an id
    content: int  # hash; 0 if empty
    copy: int  # serial of the last item with this content, or -1
    member: int  # serial of the cluster's previous member, or -1
    probability: float
    new: bool
    elsewhere: np.int32  # in a shard: its true history's length, less what the serials show


class Term(Struct):
    key: int
    count: np.int32  # of the live items that have it
    at: np.int32  # its place in the row being built, if it is there


class Posting(Struct):
    item: np.int32
    weight: np.int32


class TextCentroid(Struct):
    """The sum of a cluster's rows. Small clusters keep only the norm, and use their rows."""

    high: int  # the squared norm is high * 2**40 + low
    low: int
    used: int
    keys: Vec[np.int32]  # term + 1, in buckets of 8
    sums: Vec[int]  # the summed weight * 2**24 + the number of members with the term


class Terms(Struct):
    """One text channel: TF-IDF rows of unit length, frozen on arrival."""

    lookup: Vec[np.int32]  # open addressing, from a key to its term + 1
    vocabulary: Vec[Term]
    postings: Vec[Vec[Posting]]  # by term, oldest first
    ends: Vec[int]  # of each item's row
    terms: Vec[np.int32]
    weights: Vec[np.uint16]
    counts: Vec[np.uint16]  # earlier live items with the term, on arrival
    lengths: Vec[np.float32]  # each row's norm before scaling, in words seen once
    expired: int  # serial up to which items have left the counts
    centroids: Vec[TextCentroid]


class Screen(Struct):
    """Eight-bit copies of the vectors, less a fixed centre; see `screen`."""

    count: int
    filled: int  # the count before the latest block
    built: int  # items there were when the centre was taken
    centre: Vec[np.float32]
    shift: int  # of the first tile, which is aligned to a cache line
    tiles: Vec[np.uint8]


class Dense(Struct):
    """The vectors."""

    rows: Vec[np.float32]
    squares: Vec[float]  # squared norms
    backgrounds: Vec[float]  # each item's summed cosine to its history
    total: Vec[float]  # of the live unit vectors
    expired: int
    screen: Screen
    centroids: Vec[Vec[float]]  # empty for a singleton


class Cluster(Struct):
    id: int
    size: int  # live members; 0 marks a free slot
    last: int  # serial of the latest member; in a free slot, the next free one + 1


class Stream(Struct):
    base: int
    first: int  # serial of the oldest live item
    times: Vec[float]  # the last nine
    clock: float
    origin: float  # the clock's first reading

    items: Vec[Item]
    blank: Vec[np.uint8]
    numbers: Vec[float]  # (items, Plan.numbers)
    values: Vec[int]  # (items, columns); 0 is missing
    ids: Ragged  # as JSON
    identities: Table
    contents: Table
    latest: Vec[Table]  # by column
    texts: Vec[Terms]  # by channel
    dense: Dense
    given: Vec[float]  # pair features supplied by the caller

    slots: Vec[np.int32]  # each decided item's place in `clusters`
    links: Ragged  # each decided item's link, as JSON
    clusters: Vec[Cluster]
    free: int  # first free slot + 1
    born: int
    alive: int
    expired: int  # serial up to which items have left their clusters
