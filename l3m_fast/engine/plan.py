"""A model and its settings, in the form that kernels read."""

import numpy as np

from l3m_fast.engine.runtime.memory import Struct, Vec

BEST, MASS, SAMPLE, SUM, JOIN = range(5)
"""Rules."""

TEXT_COSINE, OVERLAP, VECTOR_COSINE, GAP, CURVE, NUMBER, SAME, PRESENT, LATEST, TABLE, GIVEN = (
    range(11)
)
"""Kinds of signal; `score.measure` defines each."""

WORDS, CAPITALS, GRAMS, SENTENCES, STEMS, LONG, TEMPLATE, PARTS = range(8)
"""What a text channel takes as its terms."""

PLAIN, HANDLE, NAMED, FILLED, FIRST_NAME, INFORMAL = range(6)
"""How a value column is made. PLAIN hashes a whole cell, HANDLE its letters and digits alone, and
FIRST_NAME its first word. NAMED and INFORMAL find the names in a cell; a cell may have several, and
the further ones go into the FILLED columns that follow."""

POSITION, TIME = range(2)
"""The first two number columns."""


class Signal(Struct):
    """One signal. It reads column or channel `left` of item i and `right` of item j; -1 is none."""

    kind: int
    left: int
    right: int
    left_count: int  # SAME compares this many adjacent columns; for TABLE, the codes on each side
    right_count: int
    offset: int  # of its weights
    size: int  # of its weights; 0 for one that only gates others or only the join scorer reads
    listed: bool  # in the model's own list, rather than there only to gate others
    when: Vec[int]  # earlier signals that multiply it
    unless: Vec[int]  # earlier signals whose complements multiply it


class Channel(Struct):
    """One way to turn a text into terms."""

    text: int
    unit: int
    limit: int  # of the terms read
    tokeniser: int  # its version
    floor: float  # the least IDF of a long word, as a share of the greatest
    emphasis: float  # multiplies the weights of the words in the text's first cell
    indexed: bool
    sentences: int  # the channel that finds this one's boilerplate, or -1
    linked: bool  # read by the link scorer
    centroids: bool


class Column(Struct):
    """One hashed value per item."""

    kind: int
    cell: int
    number: int  # two number columns, for the next and since the last item with the value; or -1


class Network(Struct):
    """A scorer of the join rule: one hidden layer of rectified units."""

    inputs: int
    low: Vec[np.float32]  # inputs are clipped to the range seen in training
    high: Vec[np.float32]
    first: Vec[np.float32]  # (units / 64, inputs + 1, 64), the biases last in each block
    second: Vec[np.float32]  # (units + 1,)


class Plan(Struct):
    rule: int
    gamma: float
    seed: int
    dummy: float  # the score that a link or cluster must beat
    zero: float  # taken off a link's score in an answer, so that a threshold reports the cosine
    weights: Vec[float]  # the constant's first
    signals: Vec[Signal]
    linked: int  # signals that the link scorer needs; the rest are the join scorer's

    shortlist: int
    floor: float  # links at or below it are not listed
    lead: int  # the cosine signal that a scan computes in bulk, or -1
    ceiling: float  # the most that the constant and all other signals can add
    candidates: int
    share: float  # of the top candidate's link mass that another needs
    recent: int  # latest members of a candidate that the join scorer looks at
    context: bool  # busy clusters are candidates too, and the join scorer has more inputs
    common: Vec[np.uint8]  # how common words are, or empty; see `decide.rarity`
    network: Network  # the join scorer
    calibration: Vec[float]  # slope and intercept on the log odds: of joining, then of starting
    merger: Network  # the merge scorer
    rival: float  # a candidate this far above the dummy is compared for a merge; infinite for never
    copies: float  # seconds within which a copy joins its original; negative for never

    window: int
    duration: float
    least: int  # latest items that stay live however old they are
    needs_times: bool  # refuse items until one has a time

    cells: int
    content: Vec[int]  # cells that make an item a copy
    prose: Vec[int]  # the cells of the title and the text
    texts: Vec[Vec[int]]  # the cells of each text
    channels: Vec[Channel]
    templates: int  # the channel of log templates, or -1
    columns: Vec[Column]
    inputs: int  # number columns that come with the input, from TIME on
    numbers: int
    label: int  # value column, or -1
    content_only: bool  # an item with no content has no links
    vectors: bool
    width: int  # padded to a multiple of 8; 0 until the first vector comes
    background: bool  # the vector cosine is rescaled by the item's mean cosine to the history
