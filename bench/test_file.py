"""Us beside the peers on a file of the user's own, in any format that `l3m cluster` reads."""

import numpy as np
import pytest

from bench.sides import BLAS, HNSW, TEXT_MODEL, TFIDF, VECTOR_MODEL, add_many
from l3m_fast.io.sources import read
from l3m_fast.records import Fields, Wants


@pytest.fixture(scope="module")
def items(pytestconfig):
    """The file's vectors or, if it has none, its texts. Bad and empty records are left out."""
    if (path := pytestconfig.getoption("file")) is None:
        pytest.skip("no --file was given")
    fields, roles, vectors, texts = Fields(), ("title", "text"), [], []
    for chunk in read(path, fields=fields):
        batch = fields.batch(chunk, Wants(roles, vector="vector"))
        good = [row for row in range(batch.size) if row not in batch.errors]
        if batch.vectors is not None:
            vectors.extend(filter(np.any, batch.vectors[good]))
        columns = [column for column in batch.strings if column]
        texts.extend(" ".join(column[row] or "" for column in columns).strip() for row in good)
    found = np.array(vectors) if vectors else list(filter(None, texts))
    if not len(found):
        pytest.fail(f"{path} has no texts or vectors that `l3m cluster` finds", pytrace=False)
    return found


@pytest.mark.parametrize("model", ["threshold", "preset"])
@pytest.mark.parametrize("peer", [BLAS, HNSW, TFIDF], ids=["blas", "hnswlib", "tfidf"])
def test_own_file(race, items, peer, model):
    kind = "vectors" if isinstance(items, np.ndarray) else "texts"
    if (kind == "texts") != (peer is TFIDF):
        pytest.skip(f"{peer.name} does not read {kind}")
    threshold = TEXT_MODEL if kind == "texts" else VECTOR_MODEL
    ours = add_many(threshold if model == "threshold" else None)
    race(f"`add_many`, {model}, {len(items):,} {kind}", items, ours, peer, None, rounds=2)
