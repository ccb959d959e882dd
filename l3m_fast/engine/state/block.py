"""The block of arrivals in flight, and each thread's working space."""

import numpy as np

from l3m_fast.engine.plan import Plan
from l3m_fast.engine.runtime.memory import Struct, Vec
from l3m_fast.engine.state.stream import Stream, TextCentroid

FRESH, COPY, REPEAT, UNDATED = range(4)
"""What became of an arrival. The first two enter the history; only the first is scanned."""


class Arrival(Struct):
    row: int  # in the input
    stream: int
    state: int
    item: int  # its index; for a repeat, the original's
    high: int  # index past the last item that it may link to
    original: int  # index of what a copy copies
    links: int  # on its shortlist
    scores: int  # where its whole row starts
    mass: float  # of that row
    position: int
    cluster: int
    link: int  # index, or -1
    probability: float
    new: bool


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
    codes: Vec[np.int32]


class Block(Struct):
    """Arrivals are grouped by stream, and in input order within one."""

    trial: bool  # they are answered, but leave no trace
    size: int  # input rows
    data: Vec[np.uint8]  # the ids as JSON, then each column of cells; all end in a zero byte
    starts: Vec[int]
    arrivals: Vec[Arrival]
    letters: Vec[Letters]
    links: Vec[Link]  # (arrivals, Plan.shortlist), best first
    scores: Vec[float]  # whole rows
    masses: Vec[float]  # exp((score - the row's top) / gamma)
    link_ids: Vec[np.uint8]  # the answers' links, as JSON with a comma after each

    keep_options: bool
    options: Vec[Option]
    keep_features: bool
    features: Vec[np.float32]  # (options, Network.inputs)


class Focus(Struct):
    """One item's row, scattered so that any other row can be multiplied with it."""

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
    cut: float  # no link with a lower cosine can
    done: bool  # no older link can


class Candidate(Struct):
    slot: int
    item: int  # of its best link
    link: float
    count: int  # of its links on the shortlist
    mass: float
    score: float


class Scratch(Struct):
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
    residual: Vec[np.float32]
    queries: Vec[np.int8]
    facts: Vec[np.float32]
    bounds: Vec[np.float32]
    candidates: Vec[Candidate]
    features: Vec[np.float32]
    hidden: Vec[np.float32]
    spare: TextCentroid


class Parcel(Struct):
    """Bytes on their way to or from a state file."""

    data: Vec[np.uint8]
    at: int  # where reading has got to
    cuts: Vec[int]  # what the writer says of its parts
    words: Vec[int]
    shorts: Vec[np.uint16]


class Core(Struct):
    """All that one clusterer owns."""

    plan: Plan
    streams: Vec[Stream]
    block: Block
    scratch: Vec[Scratch]  # by thread
    parcel: Parcel
