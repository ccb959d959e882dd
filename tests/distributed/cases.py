"""Items and models that between them use every scan, both rules and every shardable signal."""

import numpy as np

from l3m_fast import Model
from tests import streams

_RNG = np.random.default_rng(8)
ITEMS = [
    item | {"room": f"r{room}"} | ({"id": f"i{at}"} if at % 3 else {})
    for at, (item, room) in enumerate(
        zip(streams.records(_RNG, 1400, 70), _RNG.geometric(0.3, 1400), strict=True)
    )
]
for _at in range(50, len(ITEMS), 97):
    ITEMS[_at] = ITEMS[_at - 4]
for _at in (0, 300, 301):
    ITEMS[_at] = {"colour": "red"}

_GAP = {"kind": "gap", "field": "time", "knots": 12}
_WORDS = [
    {"kind": "text", "boilerplate": True, "weights": [6]},
    _GAP,
    {"kind": "text", "terms": "chars", "link": False},
]
_VECTORS = [{"kind": "vector", "background": True, "weights": [8]}, _GAP]


def _joining(signals, **join):
    return streams.joining(_RNG, streams.model_of(_RNG, signals, bias=-2, copies=3600), **join)


MODELS = {
    "text, best": Model.threshold(0.4).settled(vectors=False),
    "vectors, best": Model.threshold(0.6).settled(vectors=True),
    "text, join": _joining(_WORDS, shortlist=12, floor=-1.5, recent=2),
    "vectors, join": _joining(_VECTORS),
    "text, merges": streams.merging(_RNG, streams.model_of(_RNG, _WORDS, bias=-2), floor=-1.5),
    "news": "news",
    "vectors": "vectors",
    "chat": "chat",
}


def rows(answers):
    """All that was answered, in a form that compares equal."""
    return [error or tuple(row) for row, error in zip(answers, answers.error, strict=True)]
