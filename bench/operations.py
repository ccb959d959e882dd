"""`logs`, `tickets` and `chat` beside the tools made for them: `python -m bench.operations`.

Peers are tuned on the train splits, and all are scored on dev.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from datetime import datetime
from itertools import groupby, product
from operator import itemgetter
from pathlib import Path

import click
import numpy as np
from drain3.drain import Drain
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from bench.data import Record, data_option, load, text_of
from bench.presets import tickets
from l3m_fast import Clusterer, metrics

Grouper = Callable[[list[str]], Sequence[Hashable]]
UNSEEN_PROJECTS = ("Hive", "Storm", "ActiveMQ", "Zookeeper")
"""All but Hadoop's own, which share code and developers."""
_WITH_DIGIT = re.compile(r"\S*\d\S*")


def labels_of(records: list[Record]) -> list[str]:
    return [record["label"] for record in records]


def log_scores(gold: Sequence[Hashable], found: Sequence[Hashable]) -> tuple[float, float]:
    """Grouping accuracy and template F1: the lines, and the clusters, that are exactly right."""
    true, ours = Counter(gold), Counter(found)
    pairs = Counter(zip(gold, found, strict=True))
    right = [size for (a, b), size in pairs.items() if size == true[a] == ours[b]]
    return sum(right) / len(gold), 2 * len(right) / (len(true) + len(ours))


def on_systems(group: Grouper, records: list[Record], field: str) -> tuple[float, float]:
    """The mean of `log_scores` over the systems, each clustered alone."""
    systems = [list(lines) for _, lines in groupby(records, itemgetter("stream"))]
    scores = [log_scores(labels_of(s), group([line[field] for line in s])) for s in systems]
    accuracy, f1 = np.mean(scores, axis=0)
    return float(accuracy), float(f1)


def drain(masked: bool = False, **settings: float) -> Grouper:
    """Drain3's parser, without the bookkeeping of its TemplateMiner."""

    def group(lines: list[str]) -> list[int]:
        parser = Drain(**settings)
        texts = (_WITH_DIGIT.sub("<*>", line) for line in lines) if masked else lines
        return [parser.add_log_message(text)[0].cluster_id for text in texts]

    return group


def our_logs(lines: list[str]) -> list[int]:
    return Clusterer("logs").add_many(lines).story.tolist()


def logs_table(data: Path) -> None:
    train, dev = (load("loghub_corrected", split, data) for split in ("train", "dev"))
    grid = product((False, True), (4, 5, 6), (0.4, 0.5, 0.6, 0.7, 0.8, 0.9))
    drains = [drain(masked, depth=depth, sim_th=least) for masked, depth, least in grid]
    click.echo("| Grouping accuracy / template F1 | train | dev |\n|---|---|---|")
    for field, kind in (("text", "messages"), ("raw", "whole lines")):
        tuned = max(drains, key=lambda group: on_systems(group, train, field))
        for name, group in (("Drain3", drain()), ("Drain3, tuned", tuned), ("`logs`", our_logs)):
            scores = (on_systems(group, part, field) for part in (train, dev))
            cells = " | ".join(f"{100 * a:.1f} / {100 * f1:.1f}" for a, f1 in scores)
            click.echo(f"| {name}, {kind} | {cells} |")


def nearest_earlier(records: list[Record]) -> Callable[[float], list[int]]:
    """Clusters by each report's nearest earlier one on TF-IDF, as a function of the threshold."""
    rows = TfidfVectorizer(sublinear_tf=True, dtype=np.float32).fit_transform(map(text_of, records))
    top = sp_matmul_topn(rows, rows.T, 64, 0.3, sort=True).tocoo()
    earlier = top.col < top.row
    linked, first = np.unique(top.row[earlier], return_index=True)
    links = list(zip(linked, top.col[earlier][first], top.data[earlier][first], strict=True))

    def clusters(threshold: float) -> list[int]:
        found = list(range(len(records)))
        for item, link, cosine in links:
            found[item] = found[link] if cosine > threshold else item
        return found

    return clusters


def tickets_table(data: Path) -> None:
    """The preset has seen dev, so its recipe is run again on train, and on some of its projects."""
    train, dev = (tickets.reports(data, [split]) for split in ("train", "dev"))
    on_train, gold = nearest_earlier(train), labels_of(train)
    thresholds = np.arange(0.4, 0.9, 0.025)
    best = max(thresholds, key=lambda cosine: metrics.pairwise(gold, on_train(cosine)).f1)
    others = [record for record in train if record["source"] not in UNSEEN_PROJECTS]
    unseen = [record for record in dev if record["source"] in UNSEEN_PROJECTS]
    click.echo("\n| Pairwise F1 | nearest neighbour, tuned | `tickets` |\n|---|---|---|")
    for title, learned, scored in (("all projects", train, dev), ("unseen ones", others, unseen)):
        ours = Clusterer(tickets.built_from(learned)).add_many(scored).story
        found = nearest_earlier(scored)(best), ours
        scores = (f"{100 * metrics.pairwise(labels_of(scored), one).f1:.1f}" for one in found)
        click.echo(f"| {title} | {' | '.join(scores)} |")


def after_silence(records: list[Record], minutes: float) -> list[int]:
    """A new thread after each silence of more than this length."""
    times = np.array([datetime.fromisoformat(record["time"]).timestamp() for record in records])
    return np.cumsum(np.diff(times, prepend=times[0]) > 60 * minutes).tolist()


def without_mentions(records: list[Record]) -> list[Record]:
    """As in a channel where nobody says whom they answer."""
    names = re.compile("|".join({re.escape(record["author"]) + ":" for record in records}))
    return [record | {"text": names.sub("", record["text"]) or "."} for record in records]


def chat_table(data: Path) -> None:
    train, dev = (load("slack", split, data) for split in ("train", "dev"))
    lengths = (5, 10, 15, 20, 30, 45, 60, 120)
    best = max(lengths, key=lambda m: metrics.b3(labels_of(train), after_silence(train, m)).f1)
    click.echo(f"\n| B³ F1 | a new thread after {best} minutes | `chat` |\n|---|---|---|")
    for title, records in (("Slack", dev), ("without mentions", without_mentions(dev))):
        found = after_silence(records, best), Clusterer("chat").add_many(records).story
        scores = (f"{100 * metrics.b3(labels_of(dev), one).f1:.1f}" for one in found)
        click.echo(f"| {title} | {' | '.join(scores)} |")


@click.command()
@data_option
def main(data: Path) -> None:
    for table in (logs_table, tickets_table, chat_table):
        table(data)


if __name__ == "__main__":
    main()
