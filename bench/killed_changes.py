"""The front ends of `kills` that change a state: corrections, and the migration of format 1.

`python -m bench.killed_changes JOB ...` is the process that gets killed.
"""

import gzip
import json
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from bench import streams
from l3m_fast import Clusterer

ROOT = Path(__file__).parent.parent
OLD_STATES = ROOT / "tests" / "fixtures" / "v1"
ROUNDS, BLOCK = 12, 300


def steps(seed):
    """Calls to make, as a method's name and its arguments. Each is one transaction."""
    random = np.random.default_rng(seed)
    for done in range(BLOCK, (ROUNDS + 1) * BLOCK, BLOCK):
        items = streams.records(BLOCK, done - BLOCK)
        yield "add_many", ([item | {"url": f"<{item['id']}>"} for item in items],), {}
        # Even items are moved and odd ones forgotten, each of those at most once.
        moved = [f"item-{2 * at}" for at in random.integers(done // 2, size=3)]
        yield "merge", random.integers(done // 20, size=2).tolist(), {}
        yield "move", (moved, [None, 0][random.integers(2)]), {}
        yield "forget", ([f"item-{done // 2 - 1}"],), {}
        if random.random() < 0.4:
            model = [{"model": "news"}, {"threshold": 0.4}][random.integers(2)]
            yield "reconfigure", (), model | {"window": int(random.integers(200, 2000))}


def contents(state):
    queries = (
        "SELECT id, cluster, link, probability, story, text FROM items ORDER BY position",
        "SELECT * FROM aliases",
        "SELECT count(*) FROM changes",
    )
    with closing(sqlite3.connect(state)) as db:
        return [db.execute(query).fetchall() for query in queries]


def correct(state, seed, start):
    """Make the calls from `start` on, and say so before the first and after each."""
    with Clusterer(state=state) as feed:
        print(flush=True)
        for name, arguments, named in list(steps(int(seed)))[int(start) :]:
            getattr(feed, name)(*arguments, **named)
            print(flush=True)


def corrections(folder, random, kills):
    """After a kill, each call that returned is in the state, and the next is whole or absent."""
    seed, state = int(random.integers(1 << 20)), folder / "feed.db"
    calls, expected, seconds = list(steps(seed)), [], []
    Clusterer("news", state=state, window=500).close()
    with Clusterer("news", state=folder / "unbroken.db", window=500) as feed:
        for name, arguments, named in calls:
            expected.append(contents(folder / "unbroken.db"))
            start = time.perf_counter()
            getattr(feed, name)(*arguments, **named)
            seconds.append(time.perf_counter() - start)
    expected.append(contents(folder / "unbroken.db"))
    done = killed = 0
    while done < len(calls):
        target = min(done + int(random.integers(len(calls) // 4)), len(calls) - 1)
        with _start("correct", state, seed, done) as process:
            lines = 0
            while lines <= target - done and process.stdout.readline():
                lines += 1
            if killed < kills:
                time.sleep(random.uniform(0, seconds[target]))
                process.kill()
            done += lines + len(process.stdout.readlines()) - 1
        assert process.returncode in (0, -9)
        killed += process.returncode == -9
        raw = b"".join(file.read_bytes() for file in folder.glob("feed.db*"))
        forgotten = [arguments[0][0] for name, arguments, _ in calls[:done] if name == "forget"]
        assert not any(f"<{id}>".encode() in raw for id in forgotten), "a forgotten item is left"
        found = contents(state)
        assert found in expected[done : done + 2], f"call {done} of seed {seed} is half made"
        done += found != expected[done]
    return killed


def migrate(state, rehearsal):
    """Say how long it takes to migrate a copy, and then migrate the state."""
    Clusterer(state=Path(rehearsal).with_name("warm.db")).close()
    start = time.perf_counter()
    with Clusterer(state=rehearsal):
        print(time.perf_counter() - start, flush=True)
        Clusterer(state=state).close()


def migration(folder, random, kills):
    """After a kill the file is whole, in one format or the other, and goes on as it would have."""
    name = random.choice(["news", "chat", "vectors", "keyed", "pruned"])
    expected = json.loads((OLD_STATES / f"{name}.json").read_text("utf-8"))
    records = json.loads((OLD_STATES / "records.json").read_text("utf-8"))
    state, rehearsal = folder / "feed.db", folder / "rehearsal.db"
    for file in state, rehearsal, folder / "warm.db":
        file.write_bytes(gzip.decompress((OLD_STATES / f"{name}.db.gz").read_bytes()))
    with _start("migrate", state, rehearsal) as process:
        time.sleep(random.uniform(0, float(process.stdout.readline())))
        process.kill()
    with closing(sqlite3.connect(state)) as db:
        stored = db.execute("SELECT id, cluster, link, position, time, title FROM items").fetchall()
    assert list(map(list, stored)) == expected["stored"], f"items of {name} are lost"
    start = [record["id"] for record in records].index(stored[-1][0]) + 1
    with Clusterer(state=state) as feed:
        answers = [list(answer[:4]) for answer in feed.add_many(records[start:])]
    assert answers == [row[:4] for row in expected["answers"][start:]], f"{name} has changed"
    return int(process.returncode == -9)


def _start(*arguments):
    command = [sys.executable, "-m", "bench.killed_changes", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT)


if __name__ == "__main__":
    {"correct": correct, "migrate": migrate}[sys.argv[1]](*sys.argv[2:])
