"""How long each query takes on a state of ten million items that is being written."""

import multiprocessing
import statistics
import time
from contextlib import contextmanager

from bench import streams
from bench.race import Row, timed
from l3m_fast import Clusterer, StateReader

RATE, BATCH = 1000, 20
"""The items a second that the writer adds meanwhile, and how many at a time."""


def write(state, start, started, stop):
    with Clusterer(state=state) as feed:
        while not stop.is_set():
            items, start = streams.records(RATE, start), start + RATE
            for at in range(0, RATE, BATCH):
                due = time.monotonic() + BATCH / RATE
                feed.add_many(items[at : at + BATCH])
                started.set()
                time.sleep(max(0, due - time.monotonic()))


@contextmanager
def being_written(state, start):
    context = multiprocessing.get_context("spawn")
    started, stop = context.Event(), context.Event()
    writer = context.Process(target=write, args=(state, start, started, stop))
    writer.start()
    try:
        assert started.wait(300), "the writer did not start"
        yield
    finally:
        stop.set()
        writer.join()


def queries(reader, count):
    """Each query by name. A list has 20 stories, as `l3m stories` shows."""
    largest, cursor = reader.clusters(limit=1)[0], reader.totals().cursor
    words = " ".join(streams.texts(2000, start=count // 2)).split()
    ranked = sorted(set(words), key=lambda word: (-words.count(word), word))
    lists = {
        "largest stories": {},
        "latest stories": {"order": "recent"},
        "growth": {"order": "growth"},
        "growth in 6 hours": {"order": "growth", "since": "6h"},
        "largest of the last week": {"since": "7d"},
        "latest with five sources": {"order": "recent", "min_sources": 5},
        "changed after a cursor": {"changed_after": cursor // 2},
        "search, the commonest word": {"search": ranked[0]},
        "search, the 100th word": {"search": ranked[100]},
        "search, a rare word": {"search": ranked[-1]},
        "search, two common words": {"search": f"{ranked[1]} {ranked[50]}"},
    }
    return {
        **{name: lambda f=f: reader.clusters(limit=20, **f) for name, f in lists.items()},
        "100 largest stories": reader.clusters,
        "a story": lambda: reader.cluster(largest.id),
        "50 members by time": lambda: reader.members(largest.id, limit=50, order="time"),
        "a story's activity": lambda: reader.activity(largest.id),
        "an item": lambda: reader.item(f"item-{count // 3}"),
        "explain": lambda: reader.explain(f"item-{count // 3}"),
        "totals": reader.totals,
        "review": reader.review,
    }


def test_queries(report, scaled, tmp_path):
    state, count, loading = tmp_path / "feed.db", scaled(10_000_000), 0.0
    with Clusterer("news", window=50_000, state=state) as feed:
        for start in range(0, count, 100_000):
            loading += timed(feed.add_many, streams.records(min(100_000, count - start), start))[0]
    with StateReader(state) as reader:
        for what, call in ("stories", reader.totals), ("words", reader.catch_up):
            seconds = timed(lambda _, call=call: call(), None)[0]
            work, against = f"indexing the {what} of {count:,} items", f"loading: {loading:.1f} s"
            report(Row(work, f"{seconds:.1f} s", against, seconds / loading, None, at_most=True))
    with StateReader(state) as reader, being_written(state, count):
        for name, query in queries(reader, count).items():
            times = []
            for _ in range(11):
                time.sleep(0.1)
                times.append(1000 * timed(lambda _, query=query: query(), None)[0])
            median, work = statistics.median(times), f"{name}, {count:,} items stored"
            figure = f"{median:.1f} ms; at most {max(times):.0f}"
            report(Row(work, figure, "50 ms", median / 50, 1, at_most=True))
