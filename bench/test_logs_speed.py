"""The `logs` preset against Drain3, and its memory on an endless log."""

import subprocess
import sys

import pytest

from bench import data
from bench.operations import drain
from bench.race import Row, Side
from bench.sides import add_many

ENDLESS = """
import sys
from l3m_fast import Clusterer
feed, size = Clusterer("logs"), 20_000
letters = str.maketrans("0123456789", "klmprstvwz")
for start in range(0, int(sys.argv[1]), size):
    feed.add_many([
        f"10:00:01 INFO job {n} took {n % 97} ms" if n % 50 else f"WARN {str(n).translate(letters)}"
        for n in range(start, start + size)
    ])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
"""One line in 50 is of a kind that never comes again. The peak is read from /proc, since
`ru_maxrss` would start at the parent's."""


@pytest.mark.parametrize(("field", "kind"), [("text", "messages"), ("raw", "whole lines")])
def test_logs_drain(race, shared, scaled, field, kind):
    once = [record[field] for split in shared(data.load, ["loghub_corrected"]) for record in split]
    lines = (once * 10)[: scaled(10 * len(once))]
    work = f"`add_many`, `logs` preset, {len(lines):,} {kind}"
    race(work, lines, add_many("logs"), Side("Drain3", drain()), 3)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_logs_memory(report, scaled):
    def peak(count):
        return int(subprocess.check_output([sys.executable, "-c", ENDLESS, str(count)]))

    peak(1)  # compiling takes memory too
    short, long = scaled(1_000_000), scaled(10_000_000)
    early, late = peak(short), peak(long)
    work = f"peak memory, `logs` preset, {long:,} lines against {short:,}"
    report(Row(work, f"{late:,} KiB", f"{early:,} KiB", late / early, 1.1, at_most=True))
