"""Kill runs with a state at random moments, and check that no answer is lost or changed.

    python -m bench.kills [--kills 200] [--seed 0] [FRONT_END ...]

A front end is a function `(folder, random, kills)` in FRONT_ENDS. It makes a stream in the empty
folder, kills up to `kills` processes on the way through it, raises AssertionError if any answer
differs from an unbroken run's, and returns how many it killed.
"""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np

from bench import streams
from bench.service import killed_service

L3M = (sys.executable, Path(__file__).parent.parent / "cli.py")
ITEMS = 60_000

# With ids or without, and the options of both runs.
CASES = [
    (True, []),
    (False, ["--window", "3000"]),
    (False, ["--window", "200", "--sample", "--seed", "7"]),
    (True, ["--window", "10m", "--key", "room"]),
]


def command(folder, random, kills):
    """`l3m cluster FILE --state`, run again and again until it ends."""
    ids, options = CASES[random.integers(len(CASES))]
    source, state = folder / "items.jsonl", folder / "feed.db"
    items = [
        item | {"room": at % 5, "id": item["id"] if ids else None}
        for at, item in enumerate(streams.records(ITEMS, int(random.integers(1 << 20))))
    ]
    source.write_bytes(msgspec.json.Encoder().encode_lines(items))
    plain = [*L3M, "cluster", "-q", source, *options]
    expected = subprocess.run(plain, stdout=subprocess.PIPE, check=True).stdout
    stored = [*plain, "--state", state, *["--prune"] * bool(options and random.random() < 0.3)]
    killed = 0
    while True:
        with open(folder / "answers.jsonl", "w+b") as output:
            process = subprocess.Popen(stored, stdout=output)
            if killed < kills:
                _kill(process, Path(f"{state}-lock"), output, len(expected), random)
            status = process.wait()
            output.seek(0)
            given = output.read()
        assert expected.startswith(given), f"an answer changed after {killed} kills: {options}"
        if status != -signal.SIGKILL:
            assert status == 0 and given == expected, f"answers are lost: {options}"
            return killed
        killed += 1


def _kill(process, lock, output, size, random):
    """Soon after the state is first opened, or else after a random share of the answers."""
    wanted = max(random.uniform(-0.2, 0.9), 0) * size
    while process.poll() is None and (not lock.exists() or output.tell() < wanted):
        time.sleep(0.001)
    time.sleep(random.uniform(0, 0.04) if wanted else random.exponential(0.15))
    process.kill()


FRONT_ENDS = {"command": command, "service": killed_service}


def run(front_end, kills, seed=0):
    """Make exactly `kills` kills, on as many fresh streams as that takes."""
    random = np.random.default_rng(seed)
    while kills:
        with tempfile.TemporaryDirectory() as folder:
            kills -= FRONT_ENDS[front_end](Path(folder), random, min(kills, 5))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("front_ends", nargs="*", help=f"of {', '.join(FRONT_ENDS)}; default: all")
    parser.add_argument("--kills", type=int, default=200, help="in all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    names = arguments.front_ends or list(FRONT_ENDS)
    for at, name in enumerate(names):
        share = len(range(at, arguments.kills, len(names)))
        run(name, share, arguments.seed)
        print(f"{name}: {share} kills, and no answer was lost or changed", flush=True)
