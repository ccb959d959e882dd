"""Seeded, generated streams of any length, for the speed benchmarks."""

import numpy as np

# Near the cosine at which generated items, and real ones, are as often the same story as not.
VECTOR_THRESHOLD, TEXT_THRESHOLD = 0.6, 0.4


def vectors(count, width=384, seed=0):
    """Unit vectors in shuffled stories: about five items each, with a few of hundreds.

    Every direction is used equally, so no dimension can be dropped for free. Cosines within a
    story run from 0.5 to 0.9, on both sides of the threshold.
    """
    random = np.random.default_rng(seed)
    centres = random.standard_normal((count // 5 + 1, width), np.float32)
    rows = np.empty((count, width), np.float32)
    for block in np.array_split(rows, count // 10_000 + 1):
        random.standard_normal(dtype=np.float32, out=block)
        block *= random.uniform(0.3, 1.0, (len(block), 1)).astype(np.float32)
        block += centres[(len(centres) * random.random(len(block)) ** 2).astype(int)]
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return rows


def decaying(count, width=384, seed=0):
    """`vectors` whose k-th axis has a variance of 1 / (10 + k), much as MiniLM's embeddings do.

    The axes are a random rotation of the coordinates.
    """
    rotation = np.linalg.qr(np.random.default_rng([seed, 1]).normal(size=(width, width)))[0]
    stretch = (rotation / np.sqrt(10 + np.arange(width))[:, None]).astype(np.float32)
    rows = vectors(count, width, seed)
    for block in np.array_split(rows, count // 10_000 + 1):
        block[:] = block @ stretch
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return rows


def _spell(words):
    """One text per row of word numbers. As in a language, the common words are short."""
    codes = (words.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    lengths = np.minimum(2 + np.log(words + 1) / 1.8, 8).astype(int)
    letters = np.full((*words.shape, 9), ord(" "), np.uint8)
    for place in range(8):
        codes, letter = np.divmod(codes, 26)
        letters[..., place] = np.where(place < lengths, letter + ord("a"), 0)
    letters[:, -1, -1] = ord("\n")
    return letters[letters > 0].tobytes().decode().splitlines()


def texts(count, words=10, start=0):
    """Items `start` onwards of an endless feed, where new stories and names never stop coming.

    Half of a text's words follow Zipf's law over 50,000; the rest are its story's own topic words
    and names. A story has about eight items, spread over the next few thousand.
    """
    random = np.random.default_rng([start, words])
    born = start + np.arange(count) - random.exponential(1000, count)
    story = (born // 8 + 10_000).astype(np.int64)[:, None]
    pool = max(words // 5, 8)
    own = story * pool + random.integers(pool, size=(count, words))
    topic = 50_000 ** (0.4 + 0.6 * (own * 0.6180339887498949 % 1))
    common = 50_000 ** random.random((count, words))
    chosen = np.where(own % 4, topic, 50_000 + own)
    return _spell(np.where(random.random((count, words)) < 0.5, common, chosen).astype(np.int64))


def records(count, start=0):
    """`texts` with ids, times a second apart, and sources and authors that come and go."""
    people = (start + np.arange(count)) // 20 + np.random.default_rng(start).integers(
        30, size=count
    )
    return [
        {
            "id": f"item-{at}",
            "text": text,
            "time": 1_900_000_000 + at,
            "author": f"author{person}",
            "source": f"source{person // 5}",
        }
        for at, (text, person) in enumerate(
            zip(texts(count, start=start), people.tolist(), strict=True), start
        )
    ]


def keyed(field, values, streams):
    """Runs of `values` as that many streams, which take turns."""
    length = len(values) // streams
    return [
        {"stream": f"s{stream}", field: values[stream * length + turn]}
        for turn in range(length)
        for stream in range(streams)
    ]
