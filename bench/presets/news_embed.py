"""`news-embed`: the signals of `news`, behind a sentence embedding."""

from pathlib import Path

import numpy as np

from bench.data import E5, MINILM, NEWS_SETS
from bench.presets import feeds, news, vectors
from l3m_fast import Model

SIGNALS = [*vectors.LINKS["signals"], news.STEMS | {"weights": [5]}, news.LONG, news.CAPITALS]
LINKS = vectors.LINKS | {"bias": -6.5, "signals": SIGNALS}


def build(data: Path) -> Model:
    rng, pool = np.random.default_rng(0), []
    for encoder, names, size in ((MINILM, NEWS_SETS, 15_000), (E5, vectors.ENGLISH, 6_000)):
        sets = {name: vectors.embedded(name, encoder, data) for name in names}
        pool += feeds.varied(sets, rng, size, news.recased)
    return feeds.trained(Model.from_dict(LINKS), pool, rng, shortlist=24, candidates=5).replace(
        embed=MINILM
    )
