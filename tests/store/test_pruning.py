"""Pruning erases what has left the window, and idle keys leave memory."""

import re

import pytest

from bench import streams
from l3m_fast import Clusterer, StateError
from l3m_fast.records import chunks
from tests.store.states import STATE, raw_bytes, sql

pytestmark = pytest.mark.usefixtures("scratch")


def marked(count, start=0):
    """Items whose text and address each spell their number."""
    return [
        item | {"id": f"https://example.org/mark{at}z", "text": f"{item['text']} mark{at}z"}
        for at, item in enumerate(streams.records(count, start), start)
    ]


def marks_in_the_files():
    return {int(number) for number in re.findall(rb"mark(\d+)z", raw_bytes())}


@pytest.mark.parametrize("block", [13, 3000])
def test_no_text_or_address_of_a_pruned_item_is_in_any_file(block):
    items = marked(3000)
    with Clusterer(state=STATE, window=300, prune=True) as feed:
        for start in range(0, len(items), block):
            feed.add_many(items[start : start + block])
            if start == 100 * block:
                assert feed.stored.clusters(search=f"mark{start}z")
        assert min(marks_in_the_files()) > 2500
    assert marks_in_the_files() == set(range(2699, 3000))


def test_an_edit_does_not_keep_the_address_of_a_pruned_link():
    first = {"id": "https://example.org/mark1z", "text": "ferry runs aground in thick fog"}
    second = {"id": "second", "text": "ferry runs aground in thick fog at dawn"}
    edit = second | {"text": "ferry runs aground in thick fog at dusk"}
    with Clusterer(threshold=0.5, state=STATE, window=5, prune=True) as feed:
        answers = feed.add_many([first, second, "a", "b", "c", edit, "d", "e", "f"])
        assert (answers[1].link, answers[5].edit, answers[5].link) == (first["id"], True, None)
    assert (sql("SELECT link FROM items WHERE edit"), marks_in_the_files()) == ([(None,)], set())


@pytest.mark.parametrize("block", [1, 4, 99])
@pytest.mark.parametrize("as_file", [False, True])
def test_no_link_depends_on_when_the_sweep_ran(block, as_file):
    text = "ferry runs aground in thick fog"
    second = {"id": "u/2", "text": f"{text} at dawn"}
    items = [{"id": "u/1", "text": text}, "a", "b", "c", second, "d", "e", "f", second]
    items += [second | {"text": f"{text} at dusk"}, {"id": "u/3", "text": f"{text} at noon"}]
    for _ in range(1 + as_file):  # the second run of a file gives its answers again
        with Clusterer(threshold=0.5, state=STATE, window=5, prune=True) as feed:
            if as_file:
                parts = [part for _, part in feed.add_file(lambda: chunks(items, block))]
            else:
                parts = [feed.add_many(items[at : at + block]) for at in range(0, 11, block)]
        joined = [(a.link, a.repeat, a.edit) for part in parts for a in part if not a.new]
        assert joined == [("u/1", 0, 0), (None, 1, 0), (None, 0, 1), ("u/2", 0, 0)]


def test_answers_outlive_the_window_unless_pruned_and_then_the_file_stops_growing():
    sizes = []
    for start in range(0, 26_000, 1000):
        with Clusterer(state=STATE, window=300, prune=start >= 2000) as feed:
            for at in range(start, start + 1000, 200):
                feed.add_many(streams.records(200, at))
        sizes.append((sql("SELECT count(*) FROM items")[0][0], STATE.stat().st_size))
    assert [items for items, _ in sizes[:3]] == [1000, 2000, 301]
    assert sizes[-1][1] < 1.05 * sizes[-6][1]


def test_one_off_keys_keep_only_their_own_items():
    items = [item | {"room": at * (at % 200 == 0)} for at, item in enumerate(marked(6000))]
    with Clusterer(state=STATE, window=50, key="room", prune=True) as feed:
        for start in range(0, len(items), 500):
            feed.add_many(items[start : start + 500])
        assert sql("SELECT count(*) FROM items")[0][0] < 150
        assert feed.add(items[200]).repeat
    assert marks_in_the_files() == {*range(200, 6000, 200), *range(5949, 6000)}


def test_an_absorbed_id_still_leads_to_its_story_after_all_its_items_are_pruned():
    with Clusterer(threshold=0.9, state=STATE, window=5, prune=True) as feed:
        feed.add_many(marked(4))
        assert feed.merge(3, 1) == 1
        feed.add_many(marked(50, 4))
    with Clusterer(state=STATE) as feed:
        assert (feed.story(3), feed.merge(3, 53)) == (1, 53)
        with pytest.raises(KeyError, match="pruned"):
            feed.forget([marked(1)[0]["id"]])


def test_answers_that_must_be_whole_are_refused_once_some_are_pruned():
    def read():
        return chunks(streams.records(100, 1))

    with Clusterer(state=STATE, window=9, prune=True) as feed:
        feed.add_many(streams.records(1))
        list(feed.add_file(read, whole=True))
    with Clusterer(state=STATE) as feed, pytest.raises(StateError, match="90 of its records"):
        next(feed.add_file(read, whole=True))


@pytest.mark.parametrize("newcomers", [2, 99])
def test_idle_keys_leave_memory_and_come_back_as_they_were(newcomers, monkeypatch):
    monkeypatch.setattr("l3m_fast.store.live_segments.MOST_KEYS", 8)
    monkeypatch.setattr("l3m_fast.store.live_segments._NEWCOMERS", newcomers)
    monkeypatch.setattr("l3m_fast.store.behind.CHUNK_ROWS", 15)
    items = [item | {"room": at // 10 % 40} for at, item in enumerate(streams.records(1200))]
    with Clusterer(state=STATE, key="room", window="10m") as feed:
        got = [a for at in range(0, 1200, 50) for a in feed.add_many(items[at : at + 50])]
        assert len(feed._stages.history.streams) == 8
    assert got == list(Clusterer(key="room", window="10m").add_many(items))
