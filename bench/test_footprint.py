"""How time and memory grow, and what a first run costs."""

import pytest

from bench import probes, sides, streams
from bench.race import Row, best_of, timed
from bench.sides import TEXT_MODEL, VECTOR_MODEL, add_many


@pytest.mark.parametrize("kind", ["vectors", "text"])
def test_linear_growth(report, scaled, kind):
    make, model = (streams.texts, TEXT_MODEL) if kind == "text" else (streams.vectors, VECTOR_MODEL)
    counts = scaled(25_000), 4 * scaled(25_000)
    short, long = (best_of(2, add_many(model), make(count))[0] / count for count in counts)
    work = f"time per item, {kind}, whole history of {counts[1]:,}"
    against = f"at {counts[0]:,}: {short * 1e6:.1f} µs"
    report(Row(work, f"{long * 1e6:.1f} µs", against, long / short, 4, at_most=True))


@pytest.mark.parametrize(("model", "window"), [("news", 10_000), ("chat", 60), ("vectors", 10_000)])
def test_window_growth(report, scaled, model, window):
    for row in probes.growth(model, window, scaled(10_000_000)):
        report(row)


@pytest.mark.parametrize("width", [384, 1536], ids=lambda width: f"w{width}")
def test_memory_vectors(report, scaled, width):
    count = scaled(100_000 * 384 // width)
    probes.load_kernels(VECTOR_MODEL, streams.vectors(5000, width))
    peak, raw = probes.apart(probes.peak_of_vectors, VECTOR_MODEL, count, width), count * width * 4
    work = f"peak memory, threshold, {count:,} vectors of width {width}"
    report(Row(work, f"{peak / 1e6:.0f} MB", f"raw: {raw / 1e6:.0f} MB", peak / raw, 1.5, True))


def test_memory_headlines(report, scaled):
    count = scaled(100_000)
    probes.load_kernels("news", streams.records(5000))
    each = probes.apart(probes.peak_of_headlines, count) / count
    work = f"peak memory per headline, `news`, {count:,} live"
    report(Row(work, f"{each:,.0f} bytes", "2,000 bytes", each / 2000, 1, at_most=True))


@pytest.mark.parametrize("options", [[], ["--threshold", 0.5]], ids=["preset", "threshold"])
@pytest.mark.parametrize("kind", ["vectors", "text"])
def test_cold_compile(report, tmp_path, monkeypatch, kind, options):
    items = streams.records(1000)
    if kind == "vectors":
        items = [{"vector": row.tolist()} for row in streams.vectors(1000)]
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    first = sides.cluster_command(tmp_path, *options)
    seconds, _ = timed(first.run, first.prepare(items))
    assert any((tmp_path / "cache").rglob("*.kernel")), "the run did not use the empty cache"
    work = f"first `l3m cluster`, {kind}, {'threshold' if options else 'preset'}"
    report(Row(work, f"{seconds:.1f} s", "25 s", seconds / 25, 1, at_most=True))
