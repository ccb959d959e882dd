"""What is kept of one stream.

An item's *serial* counts the items before it; users know it as the item's position. Its *index*,
which the arrays here use, is its serial less `Stream.base`. Items that have left the window stay in
the arrays until `compact` drops them between blocks. So each stage of a block can see the history
just as it was when each item arrived.
"""

import numpy as np

from l3m_fast.engine.runtime.hashing import Ragged, Table
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.vectors.panels import Panels

UNIT = 32767
"""Unit vectors are summed as integers of this scale, so that sums are exact in any order."""


PLAIN_ID, REVISED, REWRITTEN, REUSED = range(4)
"""How an item stands to an earlier one with its id: there is none, it is a small edit of that one,
it replaces that one with other words, or it is another item. `state.edits` tells them apart."""


class Item(Struct):
    first: int  # serial of the oldest item that it could link to
    clock: float  # the stream's clock when it arrived; NaN before the clock starts
    name: int  # hash of its id; 0 without one
    identity: int  # hash of its id and text, which a repeat shares; 0 without an id
    sketch: int  # a bit for each of its first words, to tell an edit from another item
    parent: int  # hash of the id or thread that it answers, or 0
    content: int  # hash of all that the model compares, which a copy shares; 0 if empty
    copy: int  # serial of the previous item with this content, or -1
    replaces: int  # serial of its earlier version, or -1
    until: int  # serial of the edit that replaced it, FORGOTTEN, or 0 while it counts
    member: int  # serial of the previous member of its story, or -1
    cluster: int  # this and the next three are its answer, kept in case it is repeated
    probability: float
    score: float
    new: bool
    undated: bool  # it came without a time, and took the clock's
    version: np.uint8  # PLAIN_ID, REVISED, REWRITTEN or REUSED
    elsewhere: np.int32  # in a worker's shard: how many of its live items other shards hold


FORGOTTEN = -1
"""The `Item.until` of an item that was erased."""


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
    terms: int  # the members' row lengths, summed
    pairs: int  # the number of members with each term, squared and summed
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
    """Small copies of the vectors; see `vectors.screen`."""

    layout: int
    count: int
    filled: int  # the count before the latest block
    built: int  # items there were when the centre was taken
    narrow: int  # this many last dimensions have 7-bit bytes, so that they can go in triples
    centre: Vec[np.float32]
    shift: int  # of the first tile, which is aligned to a cache line
    tiles: Vec[np.uint8]


class Axes(Struct):
    """The rotation that comes before the screen; see `vectors.axes`."""

    due: int  # the serial at which it is next fitted
    slack: float  # the most that its rounding can change a cosine
    panels: Panels  # empty for none


class Dense(Struct):
    """The vectors."""

    rows: Vec[np.float32]
    squares: Vec[float]  # squared norms
    backgrounds: Vec[float]  # each item's summed cosine to its history
    total: Vec[float]  # of the live unit vectors
    expired: int
    axes: Axes
    screen: Screen
    centroids: Vec[Vec[float]]  # empty for a singleton


class Cluster(Struct):
    """A story that has items in memory. Its index in `Stream.clusters` is called its slot."""

    id: int  # -1 if it was merged away, or only holds an item that no longer counts
    size: int  # of its live members
    last: int  # serial of its latest member, or -1; `Item.member` leads on to the others


class Clock(Struct):
    """What time it is in a stream, going by its items; see `state.clock`."""

    times: Vec[float]  # the last nine
    now: float
    origin: float  # the first reading
    leapt: float  # the reading after its latest long step forward
    settled: float  # `now` never steps back before this
    proposed: float  # the time that will be settled next, if it gets enough votes
    votes: int


class Stream(Struct):
    base: int  # serial of the oldest item in memory
    kept: int  # serial of the oldest item that is live, or may be again if the clock steps back
    kept_before: int  # the same, as the latest block began
    first: int  # serial of the oldest live item
    clock: Clock
    items: Vec[Item]
    blank: Vec[np.uint8]  # by item: 1 if it has no content, and so no links
    numbers: Vec[float]  # (items, Plan.numbers)
    values: Vec[int]  # (items, columns): hashes of fields; 0 is missing
    ids: Ragged  # as JSON
    names: Table  # these four give the latest item with each `Item.name`, and so on
    identities: Table
    parents: Table
    contents: Table
    latest: Vec[Table]  # by column: the latest item with each value
    texts: Vec[Terms]  # by channel
    dense: Dense
    given: Vec[float]  # pair features supplied by the caller
    retired: bool  # some item has an `until`, so scoring has to look at those
    slots: Vec[np.int32]  # by decided item: the slot of its story
    links: Ragged  # by decided item: the id of its link, as JSON; empty for none
    clusters: Vec[Cluster]
    aliases: Table  # from an id + 1 to the id that absorbed it
    pinned: Table  # id + 1 of each story that a person has moved items into or out of
    born: int  # ids given out so far
    alive: int  # clusters with a live member
    expired: int  # serial up to which items have left their clusters' sizes and centroids
