"""Print the L3M paper's table for our labelled sets: `python -m bench.paper [--data FOLDER]`.

Every method gets the same signals and the same search. Settings are tuned on the last fifth of
the training streams, so the dev split, which the table reports, is unseen.
"""

import itertools
from pathlib import Path

import click
import numpy as np

from bench.data import data_option, load, path
from bench.reordered import ReorderedCorpus
from l3m_fast import Model
from l3m_fast.learn.examples import Examples
from l3m_fast.learn.link_tuning import Search
from l3m_fast.learn.training import fields_read, labelled_reader
from l3m_fast.model.kinds import parse_signals
from l3m_fast.records import Fields, chunks

METHODS = {  # from worst to best, as the paper found them
    "Sum-Link": ("sum-link", None),
    "Bin-Left-Link": ("bin-left-link", None),
    "L3M, γ = 0": ("l3m", 0.0),
    "L3M, γ tuned": ("l3m", None),
}
PASSES = {"one pass": 1, "several passes": None}
NO_LINKS = ("every item alone", "No links")
ORDERS = ("natural", "randomised")
COREFERENCE = {"MUC": "muc", "B³": "b3", "CEAF-e": "ceafe", "Average": "conll"}
TASKS = {  # the set, and the columns; the last one ranks the methods
    "coreference": ("litbank", COREFERENCE),
    "author": ("irc_ubuntu", {"Author VI": "vi"}),
    "topic": ("irc_ubuntu", {"Topic VI": "vi"}),
}
# What is left to tell authors apart: spelling, whom a line addresses, and how it opens and closes.
STYLE = parse_signals(
    [
        {"kind": "text", "fields": ["text"], "terms": "chars"},
        {"kind": "same", "field": "text", "pattern": r"^(\S+)[:,] "},
        {"kind": "same", "field": "text", "pattern": r"^\S+?( ?[:,>]) "},
        {"kind": "same", "field": "text", "pattern": r"\W+$"},
        *(
            {"kind": "matches", "pattern": pattern, "of": side, "when": when}
            for pattern in (
                r"^(\S+[:,] +)?[A-Z]",
                r"\.$",
                r"\.\.",
                r"\bI\b",
                r"\bi\b",
                r"^\S+[:,] ",
            )
            for side, when in (
                ("i", []),
                ("j", []),
                ("j", [{"kind": "matches", "pattern": pattern}]),
            )
        ),
    ]
)


def signals_for(task):
    name, measure = ("coref", "conll") if task == "coreference" else ("chat", "scaled_vi")
    like = Model.preset(name).untrained()
    signals = [signal for signal in like.signals if signal.link]
    if task == "author":
        blind = [s for s in signals if not any("author" in names for names in fields_read(s))]
        signals = list(dict.fromkeys([*blind, *STYLE]))
    return like.replace(signals=signals, measures=[measure])


def by_author(record):
    """The scored lines that someone wrote, with the author as their label and nowhere else."""
    rest = {name: value for name, value in record.items() if name != "author"}
    scored = record["label"] is not None and record.get("kind") != "system"
    return rest | {"label": record.get("author") if scored else None}


def read(task, like, split, data, most=None):
    """A split, or `most` of its streams, evenly spread."""
    records = load(TASKS[task][0], split, data)
    names = list(dict.fromkeys(record["stream"] for record in records))
    kept = {names[at] for at in np.linspace(0, len(names) - 1, most or len(names), dtype=int)}
    records = [by_author(r) if task == "author" else r for r in records if r["stream"] in kept]
    return Examples.read(chunks(records), labelled_reader(like, Fields(key="stream"), None, 1))


def run(task, data, most, seed):
    """Yields each order, passes and method, with its scores on dev and its gamma."""
    like, most = signals_for(task), None if task == "coreference" else most
    parts = (*read(task, like, "train", data, most).split(), read(task, like, "dev", data))
    for order in ORDERS:
        rng = np.random.default_rng(seed) if order == "randomised" else None
        head, held, dev = (ReorderedCorpus(like, part, rng) for part in parts)
        measures = list(TASKS[task][1].values())
        yield (order, *NO_LINKS), dev.measured(like, measures), 0
        for passes, name in itertools.product(PASSES, METHODS):
            best = Search(*METHODS[name], PASSES[passes], seed).best(like, head, held)
            yield (order, passes, name), dev.measured(best.model, measures), best.settings["gamma"]


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def score_table(results, order):
    def cells(task, key):
        scores, gamma = results[task][key]
        shown = [f"{100 * s:.2f}" if task == "coreference" else f"{s:.3f}" for s in scores]
        return [*shown[:-1], shown[-1] + (f" (γ {gamma:g})" if key[2] == "L3M, γ tuned" else "")]

    header = [f"{order.capitalize()} order", *(c for task in results for c in TASKS[task][1])]
    rows = [
        [f"{name}, {passes}", *(c for task in results for c in cells(task, (order, passes, name)))]
        for passes, name in [NO_LINKS, *itertools.product(PASSES, METHODS)]
    ]
    return markdown(header, rows)


def ordering_table(results):
    """The paper's findings: each for natural order and several passes, unless it says otherwise."""
    natural, randomised = ORDERS
    one, several = PASSES
    tuned = list(METHODS)[-1]
    claims = {
        f"{better} beats {worse}": ((natural, several, better), (natural, several, worse))
        for worse, better in itertools.pairwise(METHODS)
    }
    claims["Several passes beat one"] = (natural, several, tuned), (natural, one, tuned)
    claims["Natural order beats random"] = (natural, several, tuned), (randomised, several, tuned)

    def verdict(task, better, worse):
        lead = results[task][better][0][-1] - results[task][worse][0][-1]
        lead, digits = (100 * lead, 2) if task == "coreference" else (-lead, 3)
        lead = round(lead, digits)
        return f"{'holds' if lead > 0 else 'fails'}, by {abs(lead):.{digits}f}" if lead else "a tie"

    rows = [[claim, *(verdict(task, *pair) for task in results)] for claim, pair in claims.items()]
    return markdown(["Ordering", *(task.capitalize() for task in results)], rows)


@click.command()
@click.argument("tasks", nargs=-1, type=click.Choice(list(TASKS)))
@data_option
@click.option(
    "--streams",
    type=click.IntRange(min=5),
    default=40,
    show_default=True,
    help="Take this many of the chat set's training streams.",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
def main(tasks: tuple[str, ...], data: Path, streams: int, seed: int) -> None:
    """Train the paper's four methods for TASKS (default: all), and print their dev scores."""
    results = {task: {} for task in tasks or TASKS}
    for task, split in itertools.product(results, ("train", "dev")):
        if not (file := path(TASKS[task][0], split, data)).exists():
            raise click.UsageError(f"{file} is absent")
    for task, found in results.items():
        for key, scores, gamma in run(task, data, streams, seed):
            found[key] = scores, gamma
            click.echo(f"{task}, {', '.join(key)}: {scores[-1]:.4f}", err=True)
    tables = [*(score_table(results, order) for order in ORDERS), ordering_table(results)]
    click.echo("\n\n".join(tables))


if __name__ == "__main__":
    main()
