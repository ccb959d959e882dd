"""`l3m cluster`: read records, and write an answer for each."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from l3m_fast.commands.options import (
    build_clusterer,
    input_options,
    model_options,
    prune_option,
    state_option,
    together,
    worker_options,
)
from l3m_fast.commands.progress import Progress
from l3m_fast.io import sinks, sources
from l3m_fast.io.relay import Relay, sort_inputs
from l3m_fast.io.sources.delivery import Options

_SECONDS = click.FloatRange(0, 86400, min_open=True)

live_options = together(
    click.option(
        "--follow", is_flag=True, help="Keep reading feeds and topics until stopped; -o appends."
    ),
    click.option(
        "--interval",
        metavar="SECONDS",
        type=_SECONDS,
        default=300,
        help="Between polls of a feed.  [default: 300]",
    ),
    click.option(
        "--timeout",
        metavar="SECONDS",
        type=_SECONDS,
        default=30,
        help="For a feed's whole reply, or a broker's.  [default: 30]",
    ),
    click.option(
        "--kafka-config",
        metavar="FILE",
        type=click.Path(exists=True, dir_okay=False),
        help="Kafka client settings, as NAME=VALUE lines.",
    ),
)


@click.command()
@click.argument("inputs", metavar="[INPUT]...", nargs=-1, type=click.Path(allow_dash=True))
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, readable=False),
    default=sinks.STDOUT,
    help="Write to this .jsonl, .csv or .tsv file, or to kafka://HOST:PORT/TOPIC.  "
    "[default: JSON Lines on standard output]",
)
@click.option("--carry", is_flag=True, help="Add the input's own columns to each answer.")
@input_options
@model_options
@state_option(
    "Keep everything in this file, and go on from it. Omitted settings are the stored ones."
)
@prune_option
@live_options
@worker_options
@click.option("-q", "--quiet", is_flag=True, help="Show no progress, hint or summary.")
def cluster(
    inputs: tuple[str, ...],
    output: str,
    carry: bool,
    format: str | None,
    encoding: str | None,
    follow: bool,
    interval: float,
    timeout: float,
    kafka_config: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Assign each item of INPUT to a cluster, in one pass.

    INPUT is JSON Lines, JSON, CSV, TSV, .xlsx, Parquet, .npy, an mbox, a chat export, a log, plain
    lines or a feed, gzipped or not; or a folder or zip of such files. Several are read in order.
    No INPUT, or -, is standard input.

    INPUT may also be a feed's http(s) address or kafka://HOST:PORT/TOPIC. These are read after any
    files, up to their present end or with --follow; with --state, only what is new is answered.

    A bad record gets an error line, the run goes on, and the exit status is 1.
    """
    try:
        files, addresses = sort_inputs(inputs, output, follow)
        sinks.protect_inputs(output, [*files, settings["model"] or "", kafka_config or ""])
        if settings["state"]:
            sinks.protect_state(output, settings["state"])
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    if not inputs and sys.stdin and sys.stdin.isatty():
        click.echo("Reading standard input; end with Ctrl-D, or see l3m cluster --help.", err=True)
    live = Options(settings["state"], format, encoding, follow, interval, timeout, kafka_config)
    resumed = os.path.exists(settings["state"] or "")
    with (
        _long_run(),
        build_clusterer(**settings) as clusterer,
        Relay(clusterer, output, carry, live) as relay,
        Progress(clusterer, quiet, output != sinks.STDOUT, resumed) as progress,
    ):
        opened = sources.inputs(files, format, encoding, clusterer.fields) if files else ()
        relay.run(opened, addresses, progress.update)
    progress.summarise(relay.left_over)
    sys.exit(1 if progress.errors or relay.failed else 0)


@contextmanager
def _long_run() -> Iterator[None]:
    """Let a plain `kill` clean up as Ctrl-C does, and collect garbage once a chunk at most."""
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        signal.signal(signal.SIGTERM, handler)
