"""Options, fixtures and the closing summary of the speed benchmarks."""

from collections import defaultdict
from pathlib import Path

import pytest

from bench import data, output
from bench.race import Row, agreement, best_of, ready, warm

ROWS = defaultdict(list)  # by suite


def pytest_addoption(parser):
    group = parser.getgroup("l3m-fast benchmarks")
    group.addoption("--scale", type=float, default=1.0, help="multiply the streams' lengths")
    group.addoption("--rounds", type=int, help="timed runs of each side; the fastest counts")
    group.addoption("--file", type=Path, help="a file of your own, for bench/test_file.py")


@pytest.fixture(scope="session")
def scaled(pytestconfig):
    return lambda count: max(round(count * pytestconfig.getoption("scale")), 10)


@pytest.fixture(scope="session")
def shared():
    """`shared(load, names)` calls `load(name, split)` for each split of those labelled sets."""

    def each_split(load, names):
        splits = [(name, split) for name in names for split in ("train", "dev")]
        for split in splits:
            if not data.path(*split).exists():
                pytest.skip(f"the labelled set {data.path(*split)} is absent")
        return [load(*split) for split in splits]

    return each_split


@pytest.fixture(scope="session")
def texts_of(shared, scaled):
    """`texts_of(names)` gives the texts of some labelled sets, as one stream."""

    def stream(names):
        texts = [data.text_of(record) for split in shared(data.load, names) for record in split]
        return texts[: scaled(len(texts))]

    return stream


@pytest.fixture(scope="session")
def news(texts_of):
    return texts_of(data.NEWS_SETS)


@pytest.fixture
def report(request):
    return ROWS[request.path.stem.removeprefix("test_")].append


@pytest.fixture(scope="module")
def peer_runs():
    """A peer that two cases share runs once. The items are held, so that their id stays theirs."""
    return {}


@pytest.fixture
def race(benchmark, report, peer_runs, pytestconfig):
    """Time `ours` and `peer` on `items`, and report our speed as a multiple of the peer's.

    With `at_most`, the ratio is of times instead. `count` is the number of items timed, if not
    all. `same` is the share of items on which the two sides' clusters must agree.
    """

    def run(work, items, ours, peer, target=1, *, at_most=False, count=None, rounds=3, same=None):
        rounds = pytestconfig.getoption("rounds") or rounds
        warm(ours, items)
        clusters = benchmark.pedantic(
            ours.run, setup=lambda: ((ready(ours, items),), {}), rounds=rounds
        )
        if (key := (peer, id(items), rounds)) not in peer_runs:
            peer_runs[key] = *best_of(rounds, peer, items), items
        mine, (theirs, expected, _) = benchmark.stats["min"], peer_runs[key]

        def figure(seconds):
            rate = (count or len(items)) / seconds
            return f"{seconds:.2f} s" if at_most else f"{rate:,.0f}/s"

        ratio = mine / theirs if at_most else theirs / mine
        share = None if same is None else agreement(clusters, expected)
        row = Row(
            work, figure(mine), f"{peer.name}: {figure(theirs)}", ratio, target, at_most, share
        )
        report(row)
        benchmark.extra_info.update(row._asdict())
        assert share is None or share >= same, "the two sides did not do the same job"

    return run


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    for suite, rows in ROWS.items():
        if rows:
            page = output.write_table(suite, rows, config.getoption("scale"))
            terminalreporter.section(str(page))
            terminalreporter.write(page.read_text())
