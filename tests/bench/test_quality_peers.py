import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

pytest.importorskip("river", reason="needs the bench extra")

from bench import quality_peers as peers


def test_the_centroid_peer_equals_one_that_keeps_real_centroids():
    rng = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in rng.integers(60, size=6)) for _ in range(80)]
    sums, expected = [], []
    for row in TfidfVectorizer(sublinear_tf=True).fit_transform(texts).toarray():
        best = np.argmax([*(row @ total / np.linalg.norm(total) for total in sums), 0.3])
        if best == len(sums):
            sums.append(0)
        sums[best] += row
        expected.append(best)
    stream = peers.Stream([{"text": text} for text in texts])
    assert 1 < len(sums) < len(texts)
    assert peers.nearest_centroid(stream, "words", None, 0.3).tolist() == expected


def test_textclust_answers_with_the_cluster_that_learned_the_item():
    texts = ["ferry aground fog", "council budget vote", "ferry fog rescue", "the"]
    stream = peers.Stream([{"text": text} for text in texts])
    assert peers.textclust(stream, ngrams=1, radius=0.8) == [0, 1, 0, None]
