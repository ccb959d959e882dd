"""Accuracy beside the peers, on the dev splits: `python -m bench.quality [--left-out]`.

Everything is trained and tuned on the train splits alone.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from bench import quality_peers
from bench.data import E5, MINILM, NEWS_SETS, Record, data_option, embeddings, load, text_of
from bench.presets import news
from bench.presets.vectors import ENGLISH
from l3m_fast import Clusterer, Model, metrics, train

THREADED = {
    "chat": ("irc_ubuntu", "scaled_vi", "one_to_one", "exact_f1"),
    "coref": ("litbank", "muc", "b3", "ceafe", "conll"),
}


def judged(
    model: Model | str, records: list[Record], **settings: Any
) -> tuple[dict[str, float], float]:
    """Every measure, and the calibration error.

    A link is correct if it shares the item's label, and a new cluster if no earlier item does.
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
    scores = metrics.evaluate([record["label"] for record in records], answers.cluster, answers.key)
    return scores, metrics.calibration_error(probabilities, correct)


def cached_encoder(name: str, data: Path) -> Callable[[list[str]], Any]:
    """MiniLM on a set's texts, read from the benchmarks' cache."""
    known = {}
    for split in ("train", "dev"):
        known |= zip(
            map(text_of, load(name, split, data)),
            embeddings(name, split, MINILM, data),
            strict=True,
        )
    return lambda texts: np.array([known[text] for text in texts])


def row(title: str, cells: Sequence[float | None], style: str = ".1f") -> None:
    mean = None if None in cells else float(np.mean(cells))
    shown = ("" if cell is None else format(cell, style) for cell in (*cells, mean))
    click.echo(f"| {title} | {' | '.join(shown)} |")


@click.command()
@click.option("--left-out", is_flag=True, help="Also rebuild `news` without each set in turn.")
@data_option
def main(left_out: bool, data: Path) -> None:
    dev = {name: load(name, "dev", data) for name in NEWS_SETS}

    def ours(title: str, run: Callable[[str], Any], sets: Sequence[str] = NEWS_SETS) -> list[Any]:
        results = [run(name) if name in sets else None for name in NEWS_SETS]
        row(title, [result and 100 * result[0]["b3"] for result in results])
        return [result and result[1] for result in results]

    def trained(name: str, **settings: Any) -> Any:
        return judged(train(load(name, "train", data), **settings), dev[name], **settings)

    def on_vectors(name: str, encoder: str) -> Any:
        rows = embeddings(name, "dev", encoder, data)
        pairs = zip(dev[name], rows, strict=True)
        return judged("vectors", [record | {"vector": vector} for record, vector in pairs])

    click.echo(f"| B³ F1 | {' | '.join(NEWS_SETS)} | Mean |\n|{'---|' * (len(NEWS_SETS) + 2)}")
    for peer in quality_peers.PEERS:
        row(f"{peer}, tuned", [100 * quality_peers.result(peer, n, data).dev for n in NEWS_SETS])
    errors = {"`l3m train`": ours("`l3m train`", trained)}
    errors["`l3m train --embed`"] = ours(
        "`l3m train --embed`", lambda n: trained(n, embed=cached_encoder(n, data))
    )
    ours("`news`", lambda name: judged("news", dev[name]))
    if left_out:
        ours(
            "`news`, built without the set",
            lambda name: judged(news.build(data, [n for n in NEWS_SETS if n != name]), dev[name]),
        )
    ours("`news-embed`", lambda n: judged("news-embed", dev[n], embed=cached_encoder(n, data)))
    ours("`vectors` on MiniLM", lambda name: on_vectors(name, MINILM), ENGLISH)
    ours("`vectors` on e5-small-v2", lambda name: on_vectors(name, E5), ENGLISH)
    for title, cells in errors.items():
        row(f"Calibration error, {title}", cells, ".3f")

    for preset, (name, *measures) in THREADED.items():
        scores, error = judged(preset, load(name, "dev", data), key="stream")
        shown = ", ".join(f"{measure} {100 * scores[measure]:.1f}" for measure in measures)
        click.echo(f"\n`{preset}` on {name}: {shown}; calibration error {error:.3f}")


if __name__ == "__main__":
    main()
