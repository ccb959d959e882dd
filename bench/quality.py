"""Accuracy beside the peers, on the dev splits: `python -m bench.quality [PART...]`.

Everything is trained and tuned on the train splits alone.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

from bench import quality_peers
from bench.data import EMBEDDED, STORY_SETS, Record, data_option, embedded, load
from bench.presets import news
from l3m_fast import Clusterer, Model, metrics, train

THREADED = {
    "chat": ("irc_ubuntu", "scaled_vi", "one_to_one", "exact_f1"),
    "coref": ("litbank", "muc", "b3", "ceafe", "conll"),
}


class Judged(NamedTuple):
    stories: dict[str, float]
    on_arrival: dict[str, float]
    calibration_error: float


def judged(model: Model | str, records: list[Record], **settings: Any) -> Judged:
    """Every measure, of the final stories and of the clusters on arrival.

    For calibration, a link is correct if it shares the item's label, and a new cluster if no
    earlier item does.
    """
    answers = Clusterer(model, **settings).add_many(records)
    labels = {record["id"]: record["label"] for record in records}
    seen, probabilities, correct = set(), [], []
    for record, answer in zip(records, answers, strict=True):
        label = record["label"]
        if label is not None and (answer.new or labels[answer.link] is not None):
            probabilities.append(answer.probability)
            correct.append(label not in seen if answer.new else labels[answer.link] == label)
        seen.add(label)
    gold = [record["label"] for record in records]
    return Judged(
        metrics.evaluate(gold, answers.story, answers.key),
        metrics.evaluate(gold, answers.cluster, answers.key),
        metrics.calibration_error(probabilities, correct),
    )


def row(title: str, cells: dict[str, float], style: str = ".1f") -> None:
    mean = np.mean([cells[name] for name in STORY_SETS]) if cells.keys() >= {*STORY_SETS} else None
    values = (*map(cells.get, STORY_SETS), mean, cells.get("ntrex"))
    shown = ("" if value is None else format(value, style) for value in values)
    click.echo(f"| {title} | {' | '.join(shown)} |")


def report(title: str, sets: Sequence[str], run: Callable[[str], Judged]) -> None:
    results = {name: run(name) for name in sets}
    row(title, {name: 100 * found.stories["b3"] for name, found in results.items()})
    row("on arrival", {name: 100 * found.on_arrival["b3"] for name, found in results.items()})
    row("calibration", {name: found.calibration_error for name, found in results.items()}, ".3f")


def peers(data: Path) -> None:
    for peer in quality_peers.PEERS:
        row(
            f"{peer}, tuned", {n: 100 * quality_peers.result(peer, n, data).dev for n in STORY_SETS}
        )


def preset(data: Path) -> None:
    report("`news`", STORY_SETS, lambda name: judged("news", load(name, "dev", data)))


def trained(data: Path) -> None:
    def run(name: str) -> Judged:
        return judged(train(load(name, "train", data)), load(name, "dev", data))

    report("`l3m train`", STORY_SETS, run)


def left_out(data: Path) -> None:
    def run(name: str) -> Judged:
        model = news.build(data, [other for other in STORY_SETS if other != name])
        return judged(model, load(name, "dev", data))

    report("`news`, left out", STORY_SETS, run)


def embeddings(data: Path) -> None:
    def run(model: Model, encoder: str, name: str) -> Judged:
        return judged(model, embedded(name, "dev", encoder, data))

    for encoder, sets in EMBEDDED.items():
        for name in ("news-embed", "vectors"):
            model = Model.preset(name).replace(embed=None)  # the records bring their vectors
            report(f"`{name}`, {Path(encoder).name}", list(sets), partial(run, model, encoder))


def threaded(data: Path) -> None:
    for model, (name, *measures) in THREADED.items():
        scores, _, error = judged(model, load(name, "dev", data), key="stream")
        shown = ", ".join(f"{measure} {100 * scores[measure]:.1f}" for measure in measures)
        click.echo(f"\n`{model}` on {name}: {shown}; calibration error {error:.3f}")


PARTS = {part.__name__: part for part in (peers, preset, trained, left_out, embeddings, threaded)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@data_option
def main(parts: tuple[str, ...], data: Path) -> None:
    """Print the rows of some PARTS. The default is all but left_out, which rebuilds `news`."""
    click.echo(f"| B³ F1 | {' | '.join(STORY_SETS)} | Mean | ntrex |")
    click.echo(f"|{'---|' * (len(STORY_SETS) + 3)}")
    for name in parts or [name for name in PARTS if name != "left_out"]:
        PARTS[name](data)


if __name__ == "__main__":
    main()
