"""The one-pass peers, each tuned per set on train and scored by B³ on dev.

`python -m bench.quality_peers [SET...]` prints their table. Results are cached by the content of
the data and of this file.
"""

import json
from collections.abc import Callable
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
from numpy.typing import NDArray
from river.cluster import TextClust
from river.feature_extraction import BagOfWords
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from bench.data import CACHE, DATA, STORY_SETS, Record, data_option, digest, load, text_of
from l3m_fast.metrics import b3

Settings = dict[str, Any]
Run = Callable[..., Any]
"""Clusters one stream under the settings that it is called with."""

TERMS = {
    "words": {},
    "words without stop words": {"stop_words": "english"},
    "4-grams": {"analyzer": "char_wb", "ngram_range": (4, 4)},
}
DAY = 86_400


class Result(NamedTuple):
    settings: Settings
    train: float
    dev: float


class Stream:
    """A stream's cosines, computed once for all the settings that are tried on it.

    IDF is fitted on the whole stream, a look ahead that only favours the peers.
    """

    def __init__(self, records: list[Record]) -> None:
        self.texts = [text_of(record) for record in records]
        self.times = np.zeros(len(records))
        if all(record.get("time") for record in records):
            self.times[:] = [datetime.fromisoformat(r["time"]).timestamp() for r in records]
        self.cosines = cache(self._cosines)

    def _cosines(self, terms: str) -> NDArray[np.float32]:
        vectorizer = TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **TERMS[terms])
        rows = vectorizer.fit_transform(self.texts)
        return (rows @ rows.T).toarray()

    def is_recent(self, i: int, times: NDArray[np.float64], days: float | None) -> Any:
        return True if days is None else np.abs(self.times[i] - times) <= days * DAY


def nearest_neighbour(stream: Stream, terms: str, days: float | None, threshold: float) -> Any:
    """Join the cluster of the most similar recent item."""
    clusters = np.arange(len(stream.texts))
    for i, row in enumerate(stream.cosines(terms)[1:], 1):
        cosines = row[:i] * stream.is_recent(i, stream.times[:i], days)
        if cosines[best := cosines.argmax()] > threshold:
            clusters[i] = clusters[best]
    return clusters


def nearest_centroid(stream: Stream, terms: str, days: float | None, threshold: float) -> Any:
    """Join the recently active cluster with the most similar centroid."""
    size = len(stream.texts)
    clusters, squares, active = np.zeros(size, int), np.ones(size), stream.times.copy()
    count = 1
    for i, row in enumerate(stream.cosines(terms)[1:], 1):
        # An item's product with a sum of members is the sum of its cosines with them.
        products = np.bincount(clusters[:i], row[:i])
        cosines = products / np.sqrt(squares[:count]) * stream.is_recent(i, active[:count], days)
        if cosines[best := cosines.argmax()] > threshold:
            squares[best] += 2 * products[best] + 1
        else:
            best, count = count, count + 1
        clusters[i], active[best] = best, stream.times[i]
    return clusters


class NotingTextClust(TextClust):
    """Notes which micro-cluster learns an item. `predict_one` would scan them all again."""

    def _get_closest_mc(self, *arguments: Any) -> Any:
        closest, distance = super()._get_closest_mc(*arguments)
        self.learner = self._cluster_id if closest is None else closest
        return closest, distance


def textclust(stream: Stream, ngrams: int, **settings: Any) -> Any:
    """river's TextClust. An item's cluster is the micro-cluster that took it in."""
    bag = BagOfWords(stop_words=set(ENGLISH_STOP_WORDS), ngram_range=(1, ngrams))
    model, clusters = NotingTextClust(**settings), []
    for text in stream.texts:
        model.learn_one(words := bag.transform_one(text))
        clusters.append(model.learner if words else None)
    return clusters


Scorer = Callable[[Settings], float]


def climb(score: Scorer, settings: Settings, name: str, values: list[Any]) -> Settings:
    """Step along the ordered `values` of one setting for as long as the score rises."""
    while True:
        at = values.index(settings[name])
        near = [settings | {name: value} for value in values[max(at - 1, 0) : at + 2]]
        if score(best := max(near, key=score)) <= score(settings):
            return settings
        settings = best


def tune_threshold(score: Scorer, stream: Stream) -> Settings:
    """For each kind of term and window, a coarse and then a fine search of the threshold."""
    fine = [step / 100 for step in range(1, 100)]
    tuned = []
    for terms in TERMS:
        settings = {"terms": terms, "threshold": 0.21}
        for days in (None, 7, 3, 1, 0.5) if stream.times.any() else (None,):
            settings = settings | {"days": days}
            coarse = [{**settings, "threshold": threshold} for threshold in fine[4:60:8]]
            settings = max(coarse, key=score) if days is None else settings
            settings = climb(score, settings, "threshold", fine[::2])
            tuned.append(settings)
    return climb(score, max(tuned, key=score), "threshold", fine)


def tune_textclust(score: Scorer, stream: Stream) -> Settings:
    """Coordinate ascent, since one run costs as much as a whole search for the other peers."""
    ladders = {
        "radius": [0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98, 0.99],
        "sigma": [0, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 6],
        "fading_factor": [0, 0.0005, 0.002, 0.005, 0.01, 0.02, 0.05],
        "ngrams": [1, 2],
        "auto_merge": [False, True],
    }
    tuned = []
    # The radius is either fixed, or adapts itself under `sigma`.
    for knob, start in (("radius", {"radius": 0.85}), ("sigma", {"auto_r": True, "sigma": 1})):
        settings = start | {"fading_factor": 0.002, "ngrams": 1, "auto_merge": False}
        for name in (knob, "fading_factor", "auto_merge", "ngrams", knob):
            settings = climb(score, settings, name, ladders[name])
        tuned.append(settings)
    return max(tuned, key=score)


# Peer -> how it clusters, how it is tuned, and on how many of train's first items.
PEERS: dict[str, tuple[Run, Callable[[Scorer, Stream], Settings], int]] = {
    "nearest neighbour": (nearest_neighbour, tune_threshold, 7000),
    "nearest centroid": (nearest_centroid, tune_threshold, 7000),
    "TextClust": (textclust, tune_textclust, 2000),
}


def scorer(run: Run, records: list[Record]) -> tuple[Scorer, Stream]:
    """B³ F1 on these records as a function of the settings, which runs each of them once."""
    stream, gold = Stream(records), [record["label"] for record in records]
    score = cache(lambda items: b3(gold, run(stream, **dict(items))).f1)
    return lambda settings: score(frozenset(settings.items())), stream


def result(peer: str, name: str, data: Path = DATA) -> Result:
    """A peer's tuned settings for a set, with its B³ F1 on train and dev."""
    run, tune, most = PEERS[peer]
    train, dev = load(name, "train", data)[:most], load(name, "dev", data)
    file = CACHE / f"{name}-{run.__name__}-{digest([train, dev, Path(__file__).read_text()])}.json"
    if not file.exists():
        score, stream = scorer(run, train)
        settings = tune(score, stream)
        found = Result(settings, score(settings), scorer(run, dev)[0](settings))
        CACHE.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(found._asdict()))
    return Result(**json.loads(file.read_text()))


@click.command()
@click.argument("sets", nargs=-1)
@data_option
def main(sets: tuple[str, ...], data: Path) -> None:
    """Print each peer's B³ F1 and tuned settings on SETS (default: the news sets)."""
    click.echo("| Peer | Set | Train | Dev | Settings |\n|---|---|---|---|---|")
    for peer in PEERS:
        for name in sets or STORY_SETS:
            settings, train, dev = result(peer, name, data)
            shown = ", ".join(f"{setting}={value}" for setting, value in settings.items())
            click.echo(f"| {peer} | {name} | {100 * train:.1f} | {100 * dev:.1f} | {shown} |")


if __name__ == "__main__":
    main()
