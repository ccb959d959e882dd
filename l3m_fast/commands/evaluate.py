"""`l3m evaluate`: score assignments against gold labels."""

import json

import click

from l3m_fast import metrics
from l3m_fast.commands.options import input_options
from l3m_fast.io.sources import STDIN
from l3m_fast.metrics import pairing
from l3m_fast.records import Fields

TITLES = {
    "muc": "MUC",
    "b3": "B-cubed",
    "ceafe": "CEAF-e",
    "conll": "CoNLL average",
    "pairwise": "Pairwise",
    "exact_f1": "Exact match",
    "one_to_one": "One-to-one",
    "scaled_vi": "Scaled VI",
    "ari": "ARI",
    "nmi": "NMI",
}


@click.command()
@click.argument("gold", type=click.Path(allow_dash=True))
@click.argument("assignments", type=click.Path(allow_dash=True))
@input_options
@click.option("--on-arrival", is_flag=True, help="Score the clusters as given, before any merge.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores as fractions, in JSON.")
def evaluate(
    gold: str,
    assignments: str,
    format: str | None,
    encoding: str | None,
    key: str | None,
    fields: dict[str, str],
    date_order: str | None,
    on_arrival: bool,
    as_json: bool,
) -> None:
    """Score the stories in ASSIGNMENTS, the output of l3m cluster, against the labels in GOLD.

    Items are matched by key and id, and streams are pooled. An item with a null label is not
    scored, and an edited one counts once. The input options describe GOLD, as they did for l3m
    cluster. Either file may be - for standard input.
    """
    if gold == assignments == STDIN:
        raise click.UsageError("only one of GOLD and ASSIGNMENTS can be standard input")
    paired = pairing.pair(
        pairing.read_gold(gold, format, encoding, Fields(fields, key, date_order)),
        pairing.read_answers(assignments, key, on_arrival),
    )
    table = metrics.Overlap.of_labels(*paired)
    scores = metrics.all_measures(table)
    if unassigned := paired.predicted.count(None):
        click.echo(
            f"Labelled items with no cluster, scored as singletons: {unassigned:,}", err=True
        )
    click.echo(json.dumps(scores) if as_json else _as_table(table, scores))


def _as_table(table: metrics.Overlap, scores: dict[str, float]) -> str:
    lines = [
        f"Items: {table.items:,}   Gold clusters: {len(table.gold_sizes):,}   "
        f"Predicted clusters: {len(table.predicted_sizes):,}",
        "",
        f"{'':14}{'Score':>10}{'Precision':>10}{'Recall':>10}",
    ]
    for name, title in TITLES.items():
        parts = [part for part in (name, f"{name}_precision", f"{name}_recall") if part in scores]
        lines.append(f"{title:14}" + "".join(f"{100 * scores[part]:10.2f}" for part in parts))
    return "\n".join([*lines, f"{'VI':14}{scores['vi']:10.4f} nats (lower is better)"])
