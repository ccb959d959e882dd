"""`l3m train`: learn a model from labelled records."""

import os
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from l3m_fast.atomic_file import is_device
from l3m_fast.commands.options import embed_option, input_options, state_option, threads_option
from l3m_fast.io import sinks, sources
from l3m_fast.model.window import Window
from l3m_fast.records import Chunk, Fields

if TYPE_CHECKING:
    from l3m_fast import Model

_FILE = click.Path(exists=True, allow_dash=True)
_WITH_STATE = ("inputs", "state", "output", "seed", "threads", "quiet")


@click.command()
@click.argument("inputs", metavar="[TRAIN]...", nargs=-1, type=_FILE)
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    type=click.Path(dir_okay=False, readable=False, writable=True),
    help="Write the model to this JSON file.",
)
@state_option("In place of TRAIN: adapt this state's model to the corrections made in it.")
@click.option(
    "--dev", type=_FILE, help="Tune on these labelled items.  [default: the last fifth of TRAIN]"
)
@click.option(
    "--like",
    metavar="NAME|FILE",
    help="Start from a preset, a model or a JSON list of signals.  [default: vectors or news]",
)
@click.option(
    "--method",
    type=click.Choice(["join", "l3m", "sum-link", "bin-left-link"], case_sensitive=False),
    help="[default: join, or l3m with --online]",
)
@click.option("--gamma", metavar="G", type=float, help="From 0 to 1.  [default: tuned]")
@click.option("--passes", metavar="N", type=click.IntRange(min=1), help="[default: tuned]")
@click.option("--window", metavar="5000|7d", help="Link only this far back.  [default: --like's]")
@click.option("--online", is_flag=True, help="Learn in one pass, keeping only the window.")
@click.option("--seed", metavar="N", type=click.IntRange(min=0), default=0, help="[default: 0]")
@input_options
@embed_option
@threads_option
@click.option("-q", "--quiet", is_flag=True, help="Show no progress or summary.")
def train(
    inputs: tuple[str, ...],
    output: str,
    state: str | None,
    dev: str | None,
    online: bool,
    passes: int | None,
    seed: int,
    format: str | None,
    encoding: str | None,
    key: str | None,
    fields: dict[str, str],
    date_order: str | None,
    quiet: bool,
    **settings: Any,
) -> None:
    """Learn a model from the labels in TRAIN, for l3m cluster --model.

    TRAIN is anything that l3m cluster reads, and - is standard input. Items with the same label
    belong together, and one with no label is context. A bad record stops the run.

    With --state, the labels are the stories as l3m merge and l3m move have left them. Put the model
    to use with l3m reconfigure.
    """
    from tqdm import tqdm

    from l3m_fast.learn.corrected import train_from_state
    from l3m_fast.learn.online import OnlineTrainer
    from l3m_fast.learn.training import check_settings, described, train_chunks

    settings["method"] = settings["method"] or ("l3m" if online else "join")
    started, shown = time.perf_counter(), not quiet and sys.stderr.isatty()
    try:
        _check_source(inputs, state)
        _check_files(inputs, dev, settings["like"], output)
        if state:
            sinks.protect_state(output, state)
        if online and passes not in (None, 1):
            raise ValueError("--online makes one pass")
        check_settings(settings["method"], settings["gamma"], passes)
        Window.parse(settings["window"])
        if settings["like"] is not None:
            described(settings["like"])
        trainer = OnlineTrainer(key=key, fields=fields, **settings) if online else None
        roles = trainer.fields if trainer else Fields(fields, key)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    roles.date_order = date_order

    def read(*names: str) -> Iterator[Chunk]:
        with tqdm(unit=" items", unit_scale=True, delay=1, leave=False, disable=not shown) as bar:
            for chunk in sources.read(names, format, encoding, roles):
                yield chunk
                bar.update(len(chunk))

    held = None if dev is None else read(dev)
    if state:
        model = train_from_state(state, seed=seed, threads=settings["threads"])
    elif trainer:
        for chunk in read(*inputs):
            trainer.add_chunk(chunk)
        model = trainer.tuned(held)
    else:
        model = train_chunks(
            read(*inputs), held, roles, passes=passes, seed=seed, progress=shown, **settings
        )
    model.save(output)
    if not quiet:
        click.echo(_summary(model, output, time.perf_counter() - started))


def _check_source(inputs: tuple[str, ...], state: str | None) -> None:
    """A state brings its own items and settings, so it takes no option that describes those."""
    if bool(inputs) == bool(state):
        raise ValueError("give either TRAIN or --state")
    context = click.get_current_context()
    for option in context.command.params if state else ():
        source = context.get_parameter_source(option.name or "")
        if source == ParameterSource.COMMANDLINE and option.name not in _WITH_STATE:
            raise ValueError(f"{option.opts[-1]} does not go with --state, which has its settings")


def _check_files(inputs: tuple[str, ...], dev: str | None, like: str | None, output: str) -> None:
    """Fail now, rather than after the training."""
    if dev == sources.STDIN and dev in inputs:
        raise ValueError("only one of TRAIN and --dev can be standard input")
    if output in (sinks.STDOUT, ""):
        raise ValueError("-o takes the name of the model's file")
    sinks.protect_inputs(output, [*inputs, dev or "", like or ""])
    folder = os.path.dirname(os.path.realpath(output))
    if not (is_device(output) or (os.path.isdir(folder) and os.access(folder, os.W_OK))):
        raise ValueError(f"cannot write {output}: {folder} is not a writable folder")


def _summary(model: "Model", output: str, seconds: float) -> str:
    report = model.report or {}
    chosen = [
        f"{name} {report[name]:g}" for name in ("gamma", "lambda", "passes") if name in report
    ]
    lines = [f"Wrote {output} in {seconds:.1f} s: {', '.join([str(report['method']), *chosen])}"]
    if "score" in report:
        lines.append(
            f"Dev score ({', '.join(model.measures)}; on {report['tuned on']}): "
            f"{100 * float(report['score']):.2f}, against {100 * float(report['start score']):.2f} "
            f"for the starting model, {report['start']}"
        )
    return "\n".join(lines)
