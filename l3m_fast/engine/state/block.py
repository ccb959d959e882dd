"""The block of arrivals that is being clustered, and each thread's working space.

A *block* is the items that are handled in one call. An *arrival* is one of them.
"""

import numpy as np

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.hashing import Table
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.state.stream import Stream, TextCentroid

FRESH, COPY, REPEAT, UNDATED = range(4)
"""What became of an arrival.

A FRESH one is scored, and a COPY joins a story outright; both enter the history. A REPEAT gets its
first answer again. An UNDATED one is refused, since its window needs a time.
"""

AS_COPY, AS_REPLY, AS_EDIT = range(3)
"""Why an arrival joins outright."""


class Arrival(Struct):
    row: int  # in the input
    stream: int
    state: int
    item: int  # its index; for a repeat, the original's
    high: int  # index past the last item that it may link to
    outright: int  # for a COPY: AS_COPY, AS_REPLY or AS_EDIT
    original: int  # index of the item whose story a COPY joins; -1 if that has left memory
    links: int  # how many are on its shortlist
    scores: int  # where its whole row of scores starts, under the rules that need one
    mass: float  # of that row
    strong: int  # its place in `Block.strong`, under those rules too
    position: int  # from here on, its answer
    cluster: int
    story: int  # as it was decided; before that, the story of an original that has left memory
    link: int  # index, or -1
    replaces: int
    probability: float
    score: float
    new: bool


class Merge(Struct):
    """Two clusters that became one while an arrival was decided."""

    arrival: int
    absorbed: int
    survivor: int


class Recalled(Struct):
    """A stored item that has left memory, and that a row may edit or answer."""

    position: int  # -1 for none
    story: int
    sketch: int
    time: float


class Comparison(Struct):
    """Two clusters that the merge scorer compared while an arrival was decided."""

    arrival: int
    small: int  # their ids; in a merge, the large one's survives
    large: int
    small_size: int
    large_size: int
    score: float


class Link(Struct):
    item: int
    score: float


class Option(Struct):
    """A cluster that an arrival could have joined, by its best link there."""

    arrival: int
    cluster: int
    item: int
    score: float


class Letters(Struct):
    """One text of every arrival, as folded code points."""

    ends: Vec[int]
    heads: Vec[int]  # where each text's first cell ends
    codes: Vec[np.int32]


class Block(Struct):
    """Its arrivals are grouped by stream, and are in input order within each."""

    trial: bool  # it is a lookup: its one item gets an answer, and is then taken out again
    terms_before: Vec[int]  # in a lookup, the size of each channel's vocabulary before it
    stored: bool  # there is a state, which keeps the merges of earlier blocks
    recalls: bool  # that state also looks up the ids of items that have left memory
    earlier: Recalled  # an earlier version that is in memory, described as a recalled one is
    recalled: Vec[Recalled]  # empty, or for each row its earlier version and then its parent
    merges: Vec[Merge]
    size: int  # input rows
    data: Vec[np.uint8]  # the input, as `state.cells` describes it
    starts: Vec[int]
    vector_hashes: Vec[int]  # by row, while it is admitted, if threads took them beforehand
    arrivals: Vec[Arrival]
    letters: Vec[Letters]
    links: Vec[Link]  # (arrivals, Plan.shortlist), best first
    scores: Vec[float]  # whole rows
    masses: Vec[float]  # exp((score - the row's top) / gamma)
    strong: Vec[Vec[int]]  # for each rough row, the items whose clusters are likely to win
    link_ids: Vec[np.uint8]  # the answers' links, as JSON with a comma after each

    keep_options: bool  # for explanations and for training
    options: Vec[Option]
    keep_features: bool
    features: Vec[np.float32]  # (options, Network.inputs)
    comparisons: Vec[Comparison]  # with `keep_options`, those above the dummy; with features, all
    compared: Vec[np.float32]  # (comparisons, the merge scorer's inputs)


class Focus(Struct):
    """One item's text row, spread out by term so that any other row can be multiplied with it."""

    owner: int  # the address of the item
    where: Vec[np.int32]  # by term: its place in the row + 1
    terms: Vec[np.int32]
    weights: Vec[np.int32]  # a zero, then the row's


class Pairs(Struct):
    """Links from one item to a list of earlier ones."""

    items: Vec[int]
    known: Vec[float]  # the lead cosines, if the scan has them
    values: Vec[float]  # (signals, items)
    places: Vec[float]  # (signals, items): where on a curve or in a table
    scores: Vec[float]


class Pending(Struct):
    """Links that may reach the shortlist, with upper bounds on their lead cosines."""

    items: Vec[int]
    bounds: Vec[float]
    cut: float  # no link with a lower cosine can reach it
    done: bool  # nor can any older link


class Reach(Struct):
    """What a bound at one depth reads of a tile, in groups of four dimensions."""

    groups: int
    begin: int  # the groups from here up to `stop` are multiplied in triples
    stop: int


class Candidate(Struct):
    """A cluster that the join rule is weighing for an arrival."""

    slot: int
    item: int  # of its best link
    link: float
    count: int  # of its links on the shortlist
    mass: float
    score: float
    latest: float  # with `Plan.context`: its share of the latest items
    product: float  # also with vectors: the item's summed cosine with its members
    length: float  # of its centroid
    cohesion: float  # the mean cosine of two members
    rest: float  # the item's mean cosine with the other live items


class Scratch(Struct):
    """One thread's working arrays. A kernel may overwrite any that its callers are not using."""

    pairs: Pairs
    ranked: Pairs
    focus: Vec[Focus]  # by channel
    pending: Vec[Pending]
    dots: Vec[np.int32]  # by item; all zero between uses
    touched: Vec[np.int32]
    order: Vec[int]
    ends: Vec[int]
    floats: Vec[float]
    masses: Vec[float]  # by cluster
    sums: Vec[int]
    unit: Vec[float]
    listed: Vec[int]
    shorts: Vec[np.int16]
    turned: Vec[np.float32]
    residual: Vec[np.float32]
    queries: Vec[np.int8]
    facts: Vec[np.float32]
    bounds: Vec[np.float32]
    reaches: Vec[Reach]  # by depth
    corrections: Vec[np.int32]  # (1 + depths, a tile's items), from its first cache line on
    candidates: Vec[Candidate]
    latest: Vec[int]  # by slot: its members among the latest items; all zero between uses
    busy: Vec[int]  # slots
    dimensions: int  # that the arrival's vector uses
    features: Vec[np.float32]
    hidden: Vec[np.float32]
    spare: TextCentroid


class Segment(Struct):
    """Where one stream's part of a parcel ends, and how far that stream has got."""

    stream: int
    end: int
    kept: int
    stop: int
    born: int
    clock: float


class Parcel(Struct):
    """Bytes and numbers on their way to or from Python."""

    data: Vec[np.uint8]
    at: int  # where reading has got to
    segments: Vec[Segment]
    words: Vec[int]
    shorts: Vec[np.uint16]
    table: Table


class Core(Struct):
    """All the memory that the engine holds for one clusterer."""

    plan: Plan
    streams: Vec[Stream]
    block: Block
    scratch: Vec[Scratch]  # by thread
    parcel: Parcel
