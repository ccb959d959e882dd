"""Automatic merges: the scorers' inputs against a naive twin, and the guarantees."""

import numpy as np
import pytest

from l3m_fast import Clusterer
from l3m_fast.engine.decide.merge import WALKED
from l3m_fast.engine.decide.rarity import LEVELS, PLACES
from l3m_fast.history.planning import input_names, merge_input_names
from tests import streams
from tests.engine.decide import naive_inputs
from tests.engine.decide.test_join import SIGNALS
from tests.naive import Naive

LONG = {"kind": "text", "terms": "long", "link": False}


def common_words():
    """The table that `naive_inputs.rarity` describes, for the long words of `streams.records`."""
    words = [f"w{number}" for number in range(100, 300) if number % 10 in (1, 2, 3)]
    feed = Clusterer(streams.model_of(np.random.default_rng(0), [LONG | {"link": True}]))
    feed.add_many(words)
    keys = feed._stages.history.core.streams[0].texts[0].vocabulary.view()["key"].tolist()
    pairs = zip(keys, words, strict=True)
    return [(key >> 32) % PLACES * LEVELS + 4 * int(word[-1]) for key, word in pairs]


def model_and_items(count):
    rng = np.random.default_rng(0)
    model = streams.merging(rng, streams.model_of(rng, [*SIGNALS, LONG], bias=-0.5))
    model = model.replace(join=model.to_dict()["join"] | {"common": common_words()})
    items = streams.records(rng, count)
    for item in items[count // 2 : count // 2 + 40 : 2]:  # a busy story
        item["text"] += " storm surge"
    return model, [item | {"text": item["text"] or "blank"} for item in items]


def named(names, rows):
    return [dict(zip(names, row, strict=True)) for row in rows.reshape(-1, len(names)).tolist()]


@pytest.mark.parametrize("window", [None, 70])
def test_each_input_and_merge_is_that_of_a_naive_twin(window):
    model, items = model_and_items(130)
    naive, feed, stories = Naive(model, items, window), Clusterer(model, window=window), []
    history, merges, unlisted = feed._stages.history, 0, 0
    block, names = history.core.block, input_names(model.signals, history.wiring.places, 0, True)
    block.keep_options = block.keep_features = True
    for i, item in enumerate(items):
        answer, candidates = feed.add(item), naive_inputs.candidates_of(naive, i, stories)
        rows, sides = named(names, block.features.view()), {}
        for (story, _, inputs), row in zip(candidates, rows, strict=True):
            assert row == pytest.approx(inputs, abs=5e-3, rel=2e-3)
            sides[story] = row | {"score": naive_inputs.scored(model.join, list(row.values()))}
            unlisted += row["mass"] == 0

        joined = None if answer.new else stories[answer.link]
        sizes = {story: stories[naive.firsts[i] :].count(story) for story in sides}
        rivals = [s for s in sides if s != joined and sides[s]["score"] > model.merge.rival]
        pairs = [
            sorted((joined, s), key=lambda s: (sizes[s], -s)) for s in rivals if not answer.new
        ]
        compared = block.comparisons.view()[["small", "large"]].tolist()
        assert compared == [(a, b) for a, b in pairs if sizes[a] < WALKED or (a, b) in compared]
        best, top = None, 0
        rows = named(merge_input_names(model.signals), block.compared.view())
        for pair, row in zip(compared, rows, strict=True):
            inputs = naive_inputs.of_pair(naive, i, stories, [(s, sides[s]) for s in pair])
            assert row == pytest.approx(inputs, abs=5e-3, rel=2e-3)
            if (score := naive_inputs.scored(model.merge, list(row.values()))) > top:
                best, top = pair, score
        assert list(answer.merged) == ([best[0]] if best else [])
        if best:
            assert answer.cluster == best[1]
            stories, merges = [best[1] if s == best[0] else s for s in stories], merges + 1
        stories.append(answer.cluster)
    assert merges > 5
    assert unlisted, "no busy cluster was a candidate"
    assert Clusterer(model, window=window).add_many(items).story.tolist() == stories


@pytest.mark.parametrize("window", [None, 150, "20h"])
def test_blocks_and_threads_change_no_merge(window):
    model, items = model_and_items(1200)
    runs = [
        streams.in_blocks(model, items, size, window=window, threads=threads)
        for size, threads in ((1, 1), (90, 2), (5000, 3))
    ]
    assert list(runs[0]) == list(runs[1]) == list(runs[2])
    assert len(runs[0].merged) > 20


@pytest.mark.parametrize("key", [None, "kind"])
@pytest.mark.parametrize("window", [None, 120, "20h"])
def test_stopping_and_resuming_changes_no_merge(window, key, tmp_path):
    model, items = model_and_items(700)
    items, found = [{"kind": "a"} | item for item in items], []
    for start in range(0, len(items), 100):
        with Clusterer(model, window=window, key=key, state=tmp_path / "s.db") as feed:
            found += feed.add_many(items[start : start + 100])
    assert found == list(Clusterer(model, window=window, key=key).add_many(items))
    assert sum(bool(answer.merged) for answer in found) > 10


def test_a_lookup_gives_the_survivor_and_merges_nothing():
    model, items = model_and_items(300)
    feed, expected = Clusterer(model), Clusterer(model).add_many(items)
    for item, answer in zip(items, expected, strict=True):
        assert feed.lookup(item).cluster == answer.cluster
        assert feed.add(item).merged == answer.merged


def test_a_higher_granularity_merges_less():
    model, items = model_and_items(600)
    counts = [len(Clusterer(model, granularity=g).add_many(items).merged) for g in (0, 1.5)]
    assert counts[0] > 2 * counts[1]
