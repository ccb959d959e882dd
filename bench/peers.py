"""What an expert would build from other libraries to do the same jobs.

Each peer takes raw input, as we do, and gives cluster ids counted from 0 in order of birth.
"""

import os
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import faiss
import hnswlib
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn
from threadpoolctl import ThreadpoolController

from bench.quality_peers import NotingTextClust
from l3m_fast.embed.model_files import ModelFiles

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
NEW = -1  # The link of an item that starts a cluster.
_POOLS = ThreadpoolController()
_NUMPY_BLAS = _POOLS.select(
    filepath=[p["filepath"] for p in _POOLS.info() if "numpy" in p["filepath"]]
)


def unit(vectors):
    return vectors / np.sqrt(np.einsum("...i,...i", vectors, vectors))[..., None]


def clusters_of(links):
    """Cluster ids from left links, by pointer jumping."""
    new = links == NEW
    root = np.where(new, np.arange(len(links)), links)
    while not np.array_equal(root, above := root[root]):
        root = above
    return (np.cumsum(new) - 1)[root]


def _improve(best, links, scores, offset):
    """Take each row's top score, where it beats `best`, as a link to its column + `offset`."""
    top = scores.argmax(axis=1)
    score = scores[np.arange(len(top)), top]
    better = score > best
    best[better], links[better] = score[better], top[better] + offset


def _best_within(scores, threshold, offset=0):
    """The best scores and left links inside one block, from its square of scores."""
    best, links = np.full(len(scores), threshold, np.float32), np.full(len(scores), NEW)
    _improve(best, links, np.tril(scores, -1), offset)
    return best, links


class _Vectors:
    """Best link on cosine. `remember` stores items unscored, to set up a history quickly."""

    def __init__(self, threshold, capacity, width):
        self.threshold, self.size = threshold, 0
        self.links = np.full(capacity, NEW)
        self._allocate(capacity, width)

    def remember(self, vectors):
        self._store(unit(vectors))
        self.size += len(vectors)

    def add(self, vector):
        row = unit(vector)[None]
        if self.size:
            score, link = self._nearest(row)
            if score[0] > self.threshold:
                self.links[self.size] = link[0]
        self._store(row)
        self.size += 1

    def clusters(self):
        return clusters_of(self.links[: self.size])


class Blas(_Vectors):
    """Exact: matrix products over blocks, or one matrix-vector product for a single arrival."""

    BLOCK, TILE = 512, 1024  # A block, a tile and their scores stay in the cache.

    def _allocate(self, capacity, width):
        self.rows = np.empty((capacity, width), np.float32)

    def _store(self, rows):
        self.rows[self.size : self.size + len(rows)] = rows

    def _nearest(self, row):
        scores = self.rows[: self.size] @ row[0]
        top = scores.argmax(keepdims=True)
        return scores[top], top

    def _link_block(self, start):
        block = self.rows[start : min(start + self.BLOCK, self.size)]
        best, links = _best_within(block @ block.T, self.threshold, start)
        scores = np.empty((len(block), self.TILE), np.float32)
        for at in range(0, start, self.TILE):
            tile = self.rows[at : min(at + self.TILE, start)]
            _improve(best, links, np.matmul(block, tile.T, out=scores[:, : len(tile)]), at)
        self.links[start : start + len(block)] = links

    def add_many(self, vectors):
        first = self.size
        self.remember(vectors)
        # A thread per block, not BLAS's own threads, so that the argmax is parallel too.
        with _POOLS.limit(limits=1, user_api="blas"), ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(self._link_block, range(first, self.size, self.BLOCK)))


class Faiss(_Vectors):
    """Exact: a flat index, searched and then added to."""

    def _allocate(self, capacity, width):
        self.index = faiss.IndexFlatIP(width)

    def _store(self, rows):
        self.index.add(rows)

    def _nearest(self, rows):
        scores, links = self.index.search(rows, 1)
        return scores[:, 0], links[:, 0]


class _Index(_Vectors):
    """An index that is queried and then added to, in blocks. Links inside a block are exact."""

    def add_many(self, vectors):
        # NumPy's idle BLAS threads spin, and would take the cores from the index.
        with _NUMPY_BLAS.limit(limits=1):
            for at in range(0, len(vectors), self.BLOCK):
                block = unit(vectors[at : at + self.BLOCK])
                best, links = _best_within(block @ block.T, self.threshold, self.size)
                if self.size:
                    score, link = self._nearest(block)
                    links = np.where(score > best, link.astype(np.int64), links)
                self.links[self.size : self.size + len(block)] = links
                self._store(block)
                self.size += len(block)


class Hnsw(_Index):
    """Approximate: a graph index."""

    BLOCK = 256

    def _allocate(self, capacity, width):
        self.index = hnswlib.Index("ip", width)
        self.index.init_index(capacity, M=16, ef_construction=100)
        self.index.set_ef(32)
        self.index.set_num_threads(THREADS)

    def _store(self, rows):
        self.index.add_items(rows)

    def _nearest(self, rows):
        links, distances = self.index.knn_query(rows)
        return 1 - distances[:, 0], links[:, 0]


class Ivf(_Index):
    """Approximate: FAISS's `IVF1024,SQ8` with 16 probes. Call `train` first."""

    BLOCK = 1024

    def _allocate(self, capacity, width):
        lists = min(1024, capacity // 40 + 1)
        self.index = faiss.index_factory(width, f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
        self.index.nprobe = 16

    def train(self, vectors):
        self.index.train(unit(vectors[: 40 * self.index.nlist]))

    _store, _nearest = Faiss._store, Faiss._nearest


def in_blocks(kind, vectors, threshold):
    """A whole array through `Blas` or `Hnsw`."""
    peer = kind(threshold, *vectors.shape)
    peer.add_many(vectors)
    return peer.clusters()


def fastembed_encoder(name):
    """fastembed on the hub's ONNX export of a model with mean pooling, in batches of 32."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, at import.
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    files = ModelFiles.find(name)
    width = files.settings("config.json")["hidden_size"]
    source = ModelSource(hf=name)
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, width, "onnx/model.onnx")
    model = TextEmbedding(name, specific_model_path=str(files.folder))
    return lambda texts: np.array(list(model.embed(texts, batch_size=32)))


def _tfidf(texts):
    return TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform(texts)


def tfidf_topn(texts, threshold, block=2048):
    """Best earlier link among each text's top 32. Unlike us, it sees all the texts first."""
    rows = _tfidf(texts)
    links = np.full(len(texts), NEW)
    for start in range(0, len(texts), block):
        stop = start + block
        top = sp_matmul_topn(
            rows[start:stop], rows[:stop].T, 32, threshold, sort=True, n_threads=THREADS
        ).tocoo()
        earlier = top.col < top.row + start
        linked, first = np.unique(top.row[earlier], return_index=True)
        links[start + linked] = top.col[earlier][first]
    return clusters_of(links)


class River(NotingTextClust):
    """TextClust, from raw text to a cluster."""

    def __init__(self, radius=0.8, fading_factor=0.005):
        super().__init__(radius, fading_factor, auto_merge=False, term_fading=False)
        self._words = CountVectorizer(stop_words="english").build_analyzer()

    def add(self, text):
        self.learn_one(Counter(self._words(text)) or {"": 1})
        return self.learner


def _link_weights(vectors, threshold, gamma, block=256):
    """Blocks of exp(score / gamma) against all earlier items, with each block's first position."""
    rows = unit(vectors)
    for start in range(0, len(rows), block):
        weights = rows[start : start + block] @ rows[: start + block].T
        weights -= threshold
        weights /= gamma
        np.exp(weights, out=weights)
        weights[:, start:] = np.tril(weights[:, start:], -1)
        yield start, weights


def mass_rule(vectors, threshold, gamma):
    clusters, count = np.zeros(len(vectors), np.intp), 0
    for start, weights in _link_weights(vectors, threshold, gamma):
        for item, row in enumerate(weights, start):
            mass = np.bincount(clusters[:item], row[:item], minlength=1)
            best = mass.argmax()
            clusters[item], count = (best, count) if mass[best] > 1 else (count, count + 1)
    return clusters


def sample_rule(vectors, threshold, gamma):
    links, random = np.empty(len(vectors), np.intp), np.random.default_rng(0)
    for start, weights in _link_weights(vectors, threshold, gamma):
        totals = np.cumsum(weights, axis=1, out=weights)
        draws = (random.random(len(totals)) * (totals[:, -1] + 1)).astype(np.float32)
        for item, (row, draw) in enumerate(zip(totals, draws, strict=True), start):
            links[item] = row.searchsorted(draw, "right") if draw < row[-1] else NEW
    return clusters_of(links)


def sum_rule(vectors, threshold):
    """A cluster's summed score is linear in its members, so only their sums are scored."""
    sums, sizes = np.zeros_like(vectors), np.zeros(len(vectors), np.float32)
    clusters, count = np.empty(len(vectors), np.intp), 0
    for item, row in enumerate(unit(vectors)):
        scores = sums[: count + 1] @ row - threshold * sizes[: count + 1]
        best = scores.argmax()
        if scores[best] <= 0:
            best, count = count, count + 1
        sums[best] += row
        sizes[best] += 1
        clusters[item] = best
    return clusters


def _groups(records):
    positions = defaultdict(list)
    for position, record in enumerate(records):
        positions[record["stream"]].append(position)
    return positions.values()


def keyed(records, threshold):
    """Many short streams of vectors or texts, each as one small matrix product."""
    dense = "vector" in records[0]
    values = [record["vector" if dense else "text"] for record in records]
    rows = unit(np.array(values)) if dense else _tfidf(values)
    clusters = np.empty(len(records), np.intp)
    for members in _groups(records):
        stream = rows[members]
        scores = stream @ stream.T
        _, links = _best_within(scores if dense else scores.toarray(), threshold)
        clusters[members] = clusters_of(links)
    return clusters


def chat(records, window, block=256):
    """Best link in a window, on words, gaps, authors and who is addressed, with fixed weights."""
    texts = [record["text"] for record in records]
    words, names = _tfidf(texts), {}
    author = np.array([names.setdefault(r.get("author"), len(names)) for r in records])
    addressed = np.array([names.get(text.partition(" ")[0].rstrip(":,"), -1) for text in texts])
    seconds = np.array([record["time"] for record in records], "datetime64[s]").astype(np.int64)
    clusters = np.empty(len(records), np.intp)
    for members in map(np.array, _groups(records)):
        best, links = np.zeros(len(members)), np.full(len(members), NEW)
        for start in range(0, len(members), block):
            low, stop = max(start - window, 0), start + block
            i, j = members[start:stop], members[low:stop]
            gap = np.arange(len(i))[:, None] + start - low - np.arange(len(j))
            scores = 2 * (words[i] @ words[j].T).toarray() + (author[i, None] == author[j])
            scores += 2 * (addressed[i, None] == author[j]) - 0.2 * np.log1p(abs(gap))
            scores -= 0.05 * np.log1p(abs(seconds[i, None] - seconds[j]))
            scores[(gap < 1) | (gap > window)] = 0
            _improve(best[start:stop], links[start:stop], scores, low)
        clusters[members] = clusters_of(links)
    return clusters
