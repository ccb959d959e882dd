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

from bench import broker, streams
from bench.killed_changes import corrections, migration
from bench.service import killed_service

L3M = (sys.executable, Path(__file__).parent.parent / "cli.py")
ITEMS = 60_000
MESSAGES = 36_000  # the broker keeps only 5 MB of each partition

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


def kafka(folder, random, kills):
    """`l3m cluster kafka://... --follow --state`, to a file or to a topic, until it has caught up.

    Each partition is a `--key`, as the order between partitions is not fixed.
    """
    ids, options = CASES[random.integers(len(CASES) - 1)]
    state, file, settings = folder / "feed.db", folder / "answers.jsonl", folder / "kafka.conf"
    to_topic, grouped = random.random(2) < (0.5, 0.2)
    items = [
        item | {"room": at % broker.PARTITIONS, "id": item["id"] if ids else None}
        for at, item in enumerate(streams.records(MESSAGES, int(random.integers(1 << 20))))
    ]
    plain = [*L3M, "cluster", "-q", "--key", "room", *options]
    source = msgspec.json.Encoder().encode_lines(items)
    expected = subprocess.run(plain, input=source, stdout=subprocess.PIPE, check=True).stdout
    settings.write_text(broker.QUICK + broker.GROUP * bool(grouped))
    with broker.Broker() as brokers:
        brokers.create("items", "answers")
        stored = [*plain, brokers.address("items"), "--state", state, "--kafka-config", settings]
        stored += ["--follow", "-o", brokers.address("answers") if to_topic else file]
        stored += ["--prune"] * bool(options and random.random() < 0.3)
        group = "readers" if grouped else "l3m-fast-feed"
        share, done = MESSAGES // (kills + 1), 0
        for run in range(kills + 1):
            process = subprocess.Popen(stored)
            try:
                stop = MESSAGES if run == kills else (run + 1) * share
                brokers.send("items", [(item, item["room"]) for item in items[run * share : stop]])
                # Mostly while it still has a backlog; now and then as it starts.
                wanted = done + 1 + random.integers((stop - done) // 3)
                wanted = stop if run == kills else wanted * (random.random() < 0.8)
                deadline = time.monotonic() + 300
                while brokers.committed(group, "items") < wanted:
                    assert process.poll() is None and time.monotonic() < deadline, "it has stalled"
                    time.sleep(0.001)
                if run == kills:
                    process.terminate()
                    assert process.wait() == 0
                time.sleep(random.uniform(0, 0.03) if wanted > 0 else random.uniform(0, 2))
            finally:
                process.kill()
                process.wait()
            if to_topic:
                given = [message.value() for message in brokers.read("answers")]
            else:
                given = file.read_bytes().split(b"\n")[:-1] if file.exists() else []
            assert set(given) <= set(expected.splitlines()), f"an answer changed: {options}"
            done = brokers.committed(group, "items")
            assert len(set(given)) >= done, "offsets were committed too early"
    # A topic may get an answer twice, but a file may not.
    given = set(given) if to_topic else given
    assert sorted(given) == sorted(expected.splitlines()), f"answers are lost: {options}"
    return kills


FRONT_ENDS = {
    "command": command,
    "kafka": kafka,
    "service": killed_service,
    "corrections": corrections,
    "migration": migration,
}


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
