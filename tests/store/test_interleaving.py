"""Arrivals, corrections, new settings and restarts, in a seeded order."""

import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from tests import streams
from tests.naive import Naive


class Ledger:
    """One stream's stories, kept the obvious way."""

    def __init__(self):
        self.ids, self.stories, self.gone, self.leads_to = [], [], set(), []

    def enter(self, id, story):
        self.ids.append(id)
        self.stories.append(story)
        self.leads_to += [story] * (story == len(self.leads_to))

    def counting(self):
        return [at for at in range(len(self.ids)) if at not in self.gone]

    def merge(self, *clusters, survivor=None):
        stories = sorted({self.leads_to[cluster] for cluster in clusters})
        sizes = Counter(self.stories[at] for at in self.counting())
        survivor = max(stories, key=sizes.__getitem__) if survivor is None else survivor
        for table in self.stories, self.leads_to:
            table[:] = [survivor if story in stories else story for story in table]
        return survivor

    def move(self, ids, to):
        story = len(self.leads_to) if to is None else self.leads_to[to]
        self.leads_to += [story] * (to is None)
        for id in ids:
            self.stories[max(at for at, own in enumerate(self.ids) if own == id)] = story
        return story

    def forget(self, ids):
        erased = {at for at, id in enumerate(self.ids) if id in ids}
        self.gone |= erased
        self.ids = [None if id in ids else id for id in self.ids]
        return len(erased)

    def correction(self, rng):
        """A method's name and arguments, on any stories or items, however old."""
        ids = [self.ids[at] for at in rng.choice(self.counting(), rng.integers(1, 4))]
        clusters = rng.integers(len(self.leads_to), size=rng.integers(2, 4)).tolist()
        choices = ("merge", *clusters), ("move", ids, clusters[0]), ("move", ids, None)
        return [*choices, ("forget", ids[:1])][rng.integers(4)]


class Twin(Ledger):
    """A naive clusterer with a state. To it, a forgotten item is an empty one."""

    def __init__(self):
        super().__init__()
        self.items, self.answers, self.first = [], {}, 0

    def add(self, item, model, window):
        if item["id"] in self.answers:
            cluster, link, probability = self.answers[item["id"]]
            return cluster, link if link in self.answers else None, probability, True
        self.items.append(item)
        at, naive = len(self.ids), Naive(model, self.items)
        self.first = naive.firsts[at] = max(self.first, at - window)
        for position in self.gone:
            naive.blank[position] = True
        link, probability = naive.decide(at, self.stories)
        self.enter(item["id"], len(self.leads_to) if link is None else self.stories[link])
        link = None if link is None else self.ids[link]
        self.answers[item["id"]] = self.stories[at], link, pytest.approx(probability)
        return *self.answers[item["id"]], False

    def forget(self, ids):
        for id in ids:
            del self.answers[id]
        return super().forget(ids)


class Restarting:
    """A clusterer that is closed and opened again at random."""

    def __init__(self, path, seed, block, restarts, model, client=None, prune=False, **settings):
        self.path, self.block, self.restarts = path, block, restarts
        self.rng, self.own = np.random.default_rng(seed), {"client": client, "prune": prune}
        self.feed = Clusterer(model, state=path, **self.own, **settings)

    def __getattr__(self, name):
        if self.rng.random() < self.restarts:
            self.feed.close()
            self.feed = Clusterer(state=self.path, **self.own)
        return getattr(self.feed, name)

    def add(self, items):
        parts = (items[at : at + self.block] for at in range(0, len(items), self.block))
        return [self.add_many(part) for part in parts]

    def assert_stores(self, ledgers):
        with closing(sqlite3.connect(self.path)) as db:
            stored = db.execute("SELECT key, position, story FROM items").fetchall()
        expected = [(key, at, s.stories[at]) for key, s in ledgers.items() for at in s.counting()]
        assert sorted(stored) == sorted(expected)
        for key, ledger in ledgers.items():
            assert self.stories(range(len(ledger.leads_to)), key=key) == ledger.leads_to


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    """So that keys leave memory, and the index reaches the disk, in short streams."""
    monkeypatch.setattr("l3m_fast.store.live_segments.MOST_KEYS", 2)
    monkeypatch.setattr("l3m_fast.store.lookup._UNWRITTEN_ITEMS", 50)
    monkeypatch.setattr("l3m_fast.store.lookup._BUCKET_BITS", 3)


def vector_model(rng):
    signals = [{"kind": "vector", "weights": [4.0]}]
    rule, bias = str(rng.choice(["best", "mass"])), rng.uniform(-3, -1.5)
    return streams.model_of(rng, signals, rule=rule, bias=bias, gamma=0.4)


def check_against_the_twin(path, seed, block, keyed, client=None):
    rng, twins, window = np.random.default_rng(seed), defaultdict(Twin), 30
    model, rows = vector_model(rng), streams.vectors(rng, 400, 12)
    items = [{"id": f"n{at}x", "vector": row} for at, row in enumerate(rows)]
    for item in items:
        item["room"] = int(rng.integers(3)) if keyed else None
    key, done = "room" if keyed else None, 0
    feed = Restarting(path, seed, block, 0.15, model, client, window=window, key=key)
    while done < len(items):
        part = items[done : (done := done + int(rng.integers(5, 30)))]
        fresh = {item["id"] for item in part}
        again = [items[at] for at in rng.integers(min(done, len(items)), size=3)]
        part += [i for i in again if i["id"] in fresh | twins[i["room"]].answers.keys()]
        expected = [twins[item["room"]].add(item, model, window) for item in part]
        got = [(a.cluster, a.link, a.probability, a.repeat) for p in feed.add(part) for a in p]
        assert got == expected
        if rng.random() < 0.2:
            model, window = vector_model(rng), int(rng.integers(10, 60))
            feed.reconfigure(model, window=window)
            for twin in twins.values():
                twin.first = max(twin.first, len(twin.ids) - window)
        for room in rng.choice([item["room"] for item in part], 2).tolist():
            name, *arguments = twins[room].correction(rng)
            assert getattr(feed, name)(*arguments, key=room) == getattr(twins[room], name)(
                *arguments
            )
    feed.assert_stores(twins)
    feed.close()


@pytest.mark.parametrize(("seed", "block", "keyed"), [(0, 1, 0), (1, 7, 1), (2, 99, 0), (3, 99, 1)])
def test_a_corrected_state_answers_as_the_naive_twin(seed, block, keyed, tmp_path):
    check_against_the_twin(tmp_path / "feed.db", seed, block, keyed)


def untidy_items(rng, count):
    """With repeats, edits and replies at any distance, and runs of wrong dates."""
    items = streams.records(rng, count)
    for at, item in enumerate(items):
        item |= {"id": f"n{at}x", "room": int(rng.integers(3)), "time": 1.7e9 + 600 * at}
        earlier = items[int(at * rng.random() ** 0.3)]
        match rng.integers(20):
            case 0:
                item |= earlier
            case 1:
                item |= earlier | {"text": f"{earlier['text']} e{at}"}
            case 2:
                item |= {"id": earlier["id"], "room": earlier["room"]}
            case 3 | 4:
                item |= {"parent": earlier["id"], "room": earlier["room"]}
    for start in rng.integers(count, size=2):
        for item in items[start : start + 12]:
            item["time"] = 1.8e9
    return items


def check_runs_agree(folder, seed, window, key, block, client=None):
    rng, ledgers = np.random.default_rng(seed), defaultdict(Ledger)
    items, settings = untidy_items(rng, 700), {"window": window, "key": key}
    feeds = [
        Restarting(folder / "whole.db", seed, 999, 0, "news", **settings),
        Restarting(folder / "broken.db", seed, block, 0.03, "news", client, **settings),
    ]
    for start in range(0, len(items), 70):
        (whole,), parts = (feed.add(items[start : start + 70]) for feed in feeds)
        assert list(whole) == [answer for part in parts for answer in part]
        for row in np.flatnonzero(~whole.repeat):
            answer = whole[row]
            ledger = ledgers[answer.key]
            ledger.enter(answer.id, answer.cluster)
            ledger.merge(answer.cluster, *answer.merged, survivor=answer.cluster)
            ledger.gone |= {whole.replaces[row]}
        for room, ledger in [*ledgers.items()] * 2:
            name, *arguments = ledger.correction(rng)
            expected = getattr(ledger, name)(*arguments)
            assert [getattr(feed, name)(*arguments, key=room) for feed in feeds] == [expected] * 2
        if start in (210, 420):
            changes = {"granularity": -0.5} if start == 210 else {"model": Model.threshold(0.4)}
            for feed in feeds:
                feed.reconfigure(**changes)
    for feed in feeds:
        feed.assert_stores(ledgers)
        feed.close()


@pytest.mark.parametrize(
    ("seed", "window", "key", "block"),
    [(0, 25, None, 1), (1, 25, "room", 7), (3, "5h", None, 7), (5, None, "room", 30)],
)
def test_blocks_and_restarts_change_no_answer_edit_or_merge(seed, window, key, block, tmp_path):
    check_runs_agree(tmp_path, seed, window, key, block)


@pytest.mark.parametrize(("seed", "window", "key"), [(7, 40, None), (8, "9h", "room")])
def test_a_pruned_state_answers_as_a_clusterer_without_one(seed, window, key, tmp_path):
    rng, plain = np.random.default_rng(seed), Clusterer("news", window=window, key=key)
    items = untidy_items(rng, 1000)
    feed = Restarting(tmp_path / "a.db", seed, 23, 0.1, "news", prune=True, window=window, key=key)
    for start in range(0, len(items), 100):
        part = items[start : start + 100]
        answers = list(plain.add_many(part))
        assert answers == [answer for some in feed.add(part) for answer in some]
        last = answers[-1]
        first, second = [a for a in answers if a.key == last.key and not a.repeat][-2:]
        for name, *arguments in [
            ("merge", first.cluster, int(rng.integers(second.cluster + 1))),
            ("move", [first.id]),
            ("story", answers[-1].cluster // 2),
        ]:
            expected = getattr(plain, name)(*arguments, key=last.key)
            assert getattr(feed, name)(*arguments, key=last.key) == expected
        for one in plain, feed:
            one.forget(second.id, key=last.key)
            one.reconfigure(granularity=start % 300 / 400)
    feed.close()
