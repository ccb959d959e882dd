"""The derived tables and the view, against plain Python, through every kind of change."""

import os
import sqlite3
import threading
from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest

from l3m_fast import Clusterer, Model, StateReader
from l3m_fast.store import database
from l3m_fast.store.query import full_text, indexing, ranking, reader, upkeep
from l3m_fast.store.query.upkeep import Upkeep

MODEL = Model.threshold(0.45)
HOUR = 3600


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """Limits so low that a few hundred items take every path, and a writer that never indexes."""
    monkeypatch.setattr(full_text, "_LETTERS", 1500)
    monkeypatch.setattr(full_text, "_HITS", 25)
    monkeypatch.setattr(ranking, "_FEW", 8)
    monkeypatch.setattr(upkeep, "_STEP", 30)
    monkeypatch.setattr(indexing, "_ERA", 40)
    monkeypatch.setattr(Upkeep, "_index", lambda self, deadline: None)


def arrivals(rng, start, count):
    for at in range(start, start + count):
        topic = at // 25 + rng.integers(6)
        words = [f"t{topic}w{word}" for word in rng.choice(5, 4, replace=False)]
        yield {
            "id": f"n{at}",
            "text": " ".join([*words, f"own{at}x", f"common{rng.integers(3)}"]),
            "room": int(rng.integers(2)),
            "source": f"s{rng.integers(5)}" if at % 7 else None,
            "time": 1.7e9 + at * 600,
        }


def change(rng, feed, stored, count):
    """Do one thing at random to the stored items. Returns the number of arrivals so far."""
    action = rng.choice(["add", "add", "merge", "move", "split", "forget", "edit"])
    room = int(rng.integers(2))
    mates = [item for item in stored if item.key == room]
    if action == "add" or len(mates) < 5:
        feed.add_many(list(arrivals(rng, count, more := int(rng.choice([1, 20, 70])))))
        return count + more
    one, two = (mates[at] for at in rng.choice(len(mates), 2, replace=False))
    if action == "merge" and one.story != two.story:
        feed.merge(one.story, two.story, key=room)
    elif action == "move":
        feed.move([one.id], to=two.story, key=room)
    elif action == "split":
        feed.move([one.id, two.id], key=room)
    elif action == "forget":
        feed.forget([one.id], key=room)
    elif action == "edit":
        feed.add({"id": one.id, "room": room, "time": one.time, "text": f"{one.text} updated"})
    return count


def selected(path, source):
    """The items as SQL gives them, from the view `items` or straight from the log."""
    columns = ", ".join(reader.Item._fields[:-1])
    with closing(sqlite3.connect(path)) as db:
        rows = db.execute(f"SELECT {columns}, edit IS 1 FROM {source} ORDER BY key, position")
        return list(map(reader.Item._make, rows))


def by_story(items):
    stories = defaultdict(list)
    for item in items:
        stories[item.key, item.story].append(item)
    return stories


def check(stored, items, rng):
    stories, now = by_story(items), stored.totals().clock
    assert stored.totals()[:2] == (len(items), len(stories))
    assert sorted(stored.items(), key=lambda item: (item.key, item.position)) == items
    assert all(stored.item(item.id, item.key) == item for item in items[::9])
    for story in stored.clusters(limit=None):
        members = stories[story.key, story.id]
        assert stored.members(story.id, story.key) == members
        assert story.size == len(members)
        assert story.sources == len({item.source for item in members} - {None})
        assert (story.start, story.end) == (min(times := [m.time for m in members]), max(times))
    for word in "common1", "updated", items[-1].text.split()[0]:
        size, sources, hours = (int(rng.integers(top)) for top in (4, 4, 40))
        recent = {s: sum(m.time >= now - (hours + 1) * HOUR for m in stories[s]) for s in stories}
        expected = {
            story
            for story, members in stories.items()
            if any(word in item.text.split() for item in members)
            and len(members) >= size
            and len({item.source for item in members} - {None}) >= sources
            and recent[story]
        }
        filters = {"search": word, "min_size": size, "min_sources": sources}
        for order, value in ("size", "size"), ("recent", "last"), ("growth", "growth"):
            found = stored.clusters(order, None, since=f"{hours + 1}h", **filters)
            assert {(story.key, story.id) for story in found} == expected
            assert all(story.growth == recent[story.key, story.id] for story in found)
            assert all(word in story.match.text.split() for story in found)
            values = [getattr(story, value) for story in found]
            assert values == sorted(values, reverse=True)
            page = stored.clusters(order, 2, 1, since=f"{hours + 1}h", **filters)
            assert [story[:2] for story in page] == [story[:2] for story in found[1:3]]


def follow(stored, mirror, cursor):
    """Bring a mirror of the stories' members up to date, a few stories at a time."""
    while changed := stored.clusters(changed_after=cursor, limit=3):
        for story in changed:
            for alias in [story.id, *story.merged]:
                mirror.pop((story.key, alias), None)
            if story.size:
                mirror[story.key, story.id] = [m.id for m in stored.members(story.id, story.key)]
        cursor = changed[-1].cursor
    return cursor


@pytest.fixture
def unwritable(monkeypatch):
    def opened(path):
        return database.connect_to(f"file:{path}?mode=ro")

    return lambda: monkeypatch.setattr(reader, "open_for_reading", opened)


@pytest.mark.parametrize(
    ("seed", "settings", "read_only"),
    [(0, {}, False), (1, {"window": 40, "prune": True}, False), (2, {}, True)],
)
def test_queries_and_a_mirror_stay_right_through_every_change(
    tmp_path, unwritable, seed, settings, read_only
):
    rng, path, mirror = np.random.default_rng(seed), tmp_path / "feed.db", {}
    count = cursor = 0
    with Clusterer(MODEL, key="room", state=path, **settings) as feed:
        if read_only:
            unwritable()
        items, stored = [], StateReader(path)
        for _ in range(60):
            count = change(rng, feed, items, count)
            items = selected(path, "arrivals")
            assert selected(path, "items") == items
            if rng.random() < 0.25:
                check(stored, items, rng)
                with StateReader(path) as another:  # a cursor is good for any reader
                    cursor = follow(another, mirror, cursor)
                assert mirror == {s: [m.id for m in some] for s, some in by_story(items).items()}
        stored.close()


@pytest.mark.parametrize(
    "column",
    ["id = 'n7'", "id IN (1, 2)", "story = 3", "time > 1.7e9", "time BETWEEN 1.7e9 AND 1.8e9"],
)
def test_the_view_is_indexed(tmp_path, column):
    with Clusterer(MODEL, state=tmp_path / "feed.db") as feed:
        feed.add_many(list(arrivals(np.random.default_rng(0), 0, 50)))
    with closing(sqlite3.connect(tmp_path / "feed.db")) as db:
        plan = [
            row[3] for row in db.execute(f"EXPLAIN QUERY PLAN SELECT * FROM items WHERE {column}")
        ]
    assert any(f"entries_by_{column.split()[0]} (" in step for step in plan)
    assert not [s for s in plan if s.startswith(("SCAN entries", "SCAN bodies", "SCAN pages"))]


@pytest.mark.parametrize("how", ["forget", "prune"])
def test_an_erased_item_leaves_nothing_in_the_index(tmp_path, how):
    rng, path = np.random.default_rng(0), tmp_path / "feed.db"
    secret = {"id": "a", "text": "zyzzyva quokka", "author": "Wombat", "source": "Numbat"}
    with Clusterer(MODEL, window=100, prune=how == "prune", state=path) as feed:
        feed.add_many([*arrivals(rng, 0, 30), secret, *arrivals(rng, 30, 30)])
        assert len(feed.stored.clusters(search="zyzzyva")) == 1
        feed.add(secret | {"text": "zyzzyva quokka bilby"})
        assert len(feed.stored.clusters(search="bilby")) == 1
        if how == "forget":
            feed.forget(["a"])
        for start in range(60, 400, 20):
            feed.add_many(list(arrivals(rng, start, 20)))
    raw = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert not [
        word for word in (b"yzzyva", b"uokka", b"ilby", b"Wombat", b"Numbat") if word in raw
    ]
    with StateReader(path) as stored:
        assert stored.clusters(search="zyzzyva") == []
        assert len(stored.clusters(search="own399x")) == 1


def test_a_closed_state_in_a_read_only_folder_answers_every_query(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "feed.db"
    with Clusterer(MODEL, key="room", state=path) as feed:
        feed.add_many(list(arrivals(rng, 0, 100)))
        feed.stored.catch_up()
        feed.add_many(list(arrivals(rng, 100, 100)))
        feed.merge(0, 1, key=0)
    items, before = selected(path, "arrivals"), path.read_bytes()
    path.chmod(0o444)
    tmp_path.chmod(0o555)
    try:
        if os.access(tmp_path, os.W_OK):
            pytest.skip("this user can write to any folder")
        with StateReader(path) as stored:
            check(stored, items, rng)
    finally:
        tmp_path.chmod(0o755)
    assert path.read_bytes() == before


def test_a_snapshot_is_one_moment_of_a_state_that_is_being_written(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "feed.db"
    with Clusterer(MODEL, state=path) as feed, StateReader(path) as stored:
        writer = threading.Thread(target=lambda: list(map(feed.add, arrivals(rng, 0, 150))))
        writer.start()
        while writer.is_alive():
            with stored.snapshot():
                found = stored.clusters(limit=None, search="common*")
                assert sum(story.size for story in found) == stored.totals().items
        assert stored.totals().items == 150


def test_a_slow_feed_is_indexed_by_its_writer_and_a_fast_one_is_not(tmp_path, monkeypatch):
    monkeypatch.undo()
    with Clusterer(MODEL, state=tmp_path / "feed.db") as feed:
        feed.add_many(["fog lifts", "ferry sails"])
    with closing(database.connect(str(tmp_path / "feed.db"), False)) as db:
        assert db.execute("SELECT items FROM progress").fetchall() == [(2,)]
        now, deadlines = [0.0], []
        monkeypatch.setattr(upkeep.time, "monotonic", lambda: now[0])
        monkeypatch.setattr(Upkeep, "_index", lambda self, deadline: deadlines.append(deadline))
        writer = Upkeep(db, "feed.db", 0)
        for items, indexed in (50_000, 0), (50_100, 1):
            now[0] += 1
            writer.after_commit(items)
            assert len(deadlines) == indexed
