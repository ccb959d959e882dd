"""Time `l3m cluster` on each input format, beside `add_many` on the same items.

    python -m bench.readers [--items 100000] [--window 5000] [FORMAT...]

Each format runs at the usual size and at ten times it. Each run has a process of its own, which
first clusters a small file so that imports and compiled code are left out of the time. The window
keeps the clusterer's own time per item and memory flat, so any growth is the reader's.
"""

import csv
import gzip
import json
import multiprocessing
import re
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import click
import numpy as np

FORMATS = ["jsonl", "jsonl.gz", "csv", "parquet", "json", "txt", "npy", "xlsx", "mbox", "rss"]
# The slow formats, whose real files are also shorter, get this many times fewer items.
FEWER = {"xlsx": 10, "mbox": 100, "rss": 100}


def headlines(count):
    """Made-up headlines: Zipf-distributed words, half shared within a story; some have a comma."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (50_000, 9), dtype=np.uint8)
    words = [bytes(row[: 3 + at % 7]).decode() for at, row in enumerate(letters)]
    start = datetime(2030, 1, 1, tzinfo=UTC)
    stories = rng.integers(100, len(words), (count // 10 + 50, 8))
    for at in range(count):
        story = rng.permutation(stories[at // 10 + rng.integers(50)])[:5]
        picked = [*story, *rng.zipf(1.3, 5) % len(words)]
        yield {
            "id": f"n{at}",
            "title": " ".join(words[word] for word in picked).replace(" ", ", ", at % 6 == 0),
            "time": (start + timedelta(seconds=at)).isoformat(),
            "source": words[at % 97],
        }


def vectors(count, width=64):
    rng = np.random.default_rng(0)
    stories = rng.standard_normal((count // 10 + 50, width), np.float32)
    noise = rng.standard_normal((count, width), np.float32)
    return stories[np.arange(count) // 10 + rng.integers(50, size=count)] + noise / 2


def items_for(kind, count):
    if kind == "npy":
        return vectors(count)
    return [record["title"] if kind == "txt" else record for record in headlines(count)]


def save(kind, items, path):
    if kind == "npy":
        return np.save(path, items)
    if kind == "parquet":
        import pyarrow.parquet

        return pyarrow.parquet.write_table(pyarrow.Table.from_pylist(items), path)
    if kind == "xlsx":
        import openpyxl

        book = openpyxl.Workbook()
        for row in (items[0], *map(dict.values, items)):
            book.active.append(list(row))
        return book.save(path)
    with (gzip.open if kind.endswith(".gz") else open)(path, "wt", newline="") as file:
        if kind == "csv":
            writer = csv.DictWriter(file, list(items[0]))
            writer.writeheader()
            writer.writerows(items)
        elif kind == "json":
            json.dump(items, file, indent=1)
        elif kind == "mbox":
            mail = "From - Tue Jan  1 00:00:00 2030\nMessage-ID: <{id}>\nSubject: {title}\n\n\n"
            file.writelines(map(mail.format_map, items))
        elif kind == "rss":
            entry = "<item><guid>{id}</guid><title>{title}</title><pubDate>{time}</pubDate></item>"
            entries = "".join(map(entry.format_map, items))
            file.write(f'<rss version="2.0"><channel>{entries}</channel></rss>')
        else:
            file.writelines((item if kind == "txt" else json.dumps(item)) + "\n" for item in items)


def time_add_many(kind, count, window, folder, rounds):
    """Save the items for `time_command`, and cluster them from memory."""
    from l3m_fast import Clusterer

    items = items_for(kind, count)
    save(kind, items, folder / f"feed.{kind}")
    save(kind, items[:100], folder / f"small.{kind}")
    Clusterer(window=window).add_many(items[:100])
    return best(rounds, lambda: Clusterer(window=window).add_many(items))


def time_command(kind, window, folder, rounds):
    """The seconds from file to file, and the process's peak memory in MB."""
    from l3m_fast.commands import main

    def run(name):
        arguments = [folder / f"{name}.{kind}", "--window", window, "-qo", folder / "out.jsonl"]
        try:
            main(["cluster", *map(str, arguments)])
        except SystemExit as end:
            if end.code:
                raise RuntimeError(f"l3m cluster failed on {name}.{kind}") from end

    run("small")
    seconds = best(rounds, lambda: run("feed"))
    return seconds, int(
        re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    ) / 1e3


def best(rounds, job):
    def once():
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    return min(once() for _ in range(rounds))


def apart(job, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


@click.command(help=__doc__)
@click.argument("formats", nargs=-1, type=click.Choice(FORMATS))
@click.option("--items", default=100_000, show_default=True)
@click.option("--window", default=5000, show_default=True)
@click.option("--rounds", default=3, show_default=True, help="The best of this many runs counts.")
def main(formats, items, window, rounds):
    print("| Format | Items | `add_many`, s | Command, s | Ratio | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|")
    for kind in formats or FORMATS:
        usual = items // FEWER.get(kind, 1)
        for count in (usual, 10 * usual):
            with tempfile.TemporaryDirectory() as name:
                memory = apart(time_add_many, kind, count, window, Path(name), rounds)
                files, peak = apart(time_command, kind, window, Path(name), rounds)
            row = f"{kind} | {count:,} | {memory:.2f} | {files:.2f} | {files / memory:.2f}"
            print(f"| {row} | {peak:.0f} |", flush=True)


if __name__ == "__main__":
    main()
