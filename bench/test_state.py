"""What a state file costs: throughput, opening, reading, correcting and growth."""

import pytest

from bench import probes, sides, streams
from bench.race import Row, Side, timed
from l3m_fast import Clusterer, StateReader
from l3m_fast.report import render

WORKS = {
    "news": ("news", streams.records, 200_000, {"window": 50_000}),
    "threshold": (sides.TEXT_MODEL, streams.records, 200_000, {}),
    "vectors": ("vectors", streams.vectors, 50_000, {}),
    "keyed": ("news", streams.records, 200_000, {"window": 100, "key": "room"}),
}


def afresh(side, state):
    """The side, with no state left from its last run."""

    def prepare(items):
        state.unlink(missing_ok=True)
        return side.prepare(items)

    return Side(side.name, side.run, prepare)


@pytest.mark.parametrize("work", WORKS)
def test_add_many(race, scaled, tmp_path, work):
    model, make, count, settings = WORKS[work]
    items, state = make(scaled(count)), tmp_path / "feed.db"
    if "key" in settings:
        items = [item | {"room": at % 1000} for at, item in enumerate(items)]
    ours = afresh(sides.add_many(model, state=state, **settings), state)
    plain = sides.add_many(model, "no state", **settings)
    race(f"`add_many` with state, {work}, {len(items):,} items", items, ours, plain, 0.6, same=1)


def test_command(race, scaled, tmp_path):
    items, state, window = streams.records(scaled(500_000)), tmp_path / "feed.db", 50_000
    ours = afresh(sides.cluster_command(tmp_path, "--window", window, "--state", state), state)
    plain = sides.cluster_command(tmp_path, "--window", window)._replace(name="no state")
    race(f"`l3m cluster --state`, news, {len(items):,} items", items, ours, plain, 0.6)


def test_add(race, scaled, tmp_path):
    def start(history, items):
        return Clusterer("news", state=tmp_path / f"{len(list(tmp_path.iterdir()))}.db")

    items, plain = streams.records(scaled(2000)), sides.add("news")._replace(name="no state")
    race("`add` with state, a commit each", items, sides.singly("add", start), plain, None)


def test_opening_and_reading(report, scaled, tmp_path):
    """Opening should depend on the window alone; no read should take a second."""
    state, tenth, opening = tmp_path / "feed.db", scaled(100_000), []
    for start in range(0, 10 * tenth, tenth):
        with Clusterer("news", window=tenth // 2, state=state) as feed:
            feed.add_many(streams.records(tenth, start))
        opening.append(min(timed(lambda _: Clusterer(state=state).close(), 0)[0] for _ in range(3)))
    work = f"opening, window of {tenth // 2:,}, {10 * tenth:,} items stored"
    against = f"{tenth:,} stored: {opening[0]:.3f} s"
    report(Row(work, f"{opening[-1]:.3f} s", against, opening[-1] / opening[0], 1.5, True))
    with StateReader(state) as reader:
        reader.explain("item-1")  # loads the kernels
    with StateReader(state) as reader:
        for what, call in {
            "first read": lambda _: reader.totals(),
            "100 largest clusters": lambda _: reader.clusters("size"),
            "100 latest clusters": lambda _: reader.clusters("recent"),
            "explain": lambda _: reader.explain("item-7"),
            "report": lambda _: render(state),
        }.items():
            seconds, work = timed(call, None)[0], f"{what}, {10 * tenth:,} items stored"
            report(Row(work, f"{seconds:.3f} s", "1 s", seconds, 1, at_most=True))


@pytest.mark.parametrize(("window", "site"), [(50_000, ""), ("all", ""), (50_000, "example.org/")])
def test_corrections(report, scaled, tmp_path, window, site):
    """The slowest of several calls, on old and recent items, in a state that was searched.

    With a `site`, the ids are addresses, which take longer to forget.
    """
    state, count = tmp_path / "feed.db", scaled(1_000_000)
    with Clusterer("news", window=window, state=state) as feed:
        for start in range(0, count, count // 10):
            items = streams.records(count // 10, start)
            answers = feed.add_many([item | {"id": site + item["id"]} for item in items])
        feed.stored.clusters(search="anything")
        ids = [f"{site}item-{at}" for at in range(7, count, count // 9)]
        last = answers.cluster.max()
        for what, target, call in [
            ("merge", 0.05, lambda at: feed.merge(at, last - at)),
            ("move", 0.05, lambda at: feed.move(ids[at], to=last - 99)),
            ("forget", 1, lambda at: feed.forget(ids[at])),
        ]:
            seconds = max(timed(call, at)[0] for at in range(len(ids)))
            work = f"{what}, window of {window}, {count:,} items stored"
            work += ", with addresses as ids" if site else ""
            report(Row(work, f"{seconds:.3f} s", f"{target} s", seconds / target, 1, at_most=True))


def test_pruned_growth(report, scaled, tmp_path):
    for row in probes.growth("news", 10_000, scaled(10_000_000), tmp_path / "feed.db"):
        report(row._replace(work=f"`prune`: {row.work}"))
