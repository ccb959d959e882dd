"""What a state holds is a repeat, can be edited and can be answered, however old it is."""

import numpy as np
import pytest

from bench import streams
from l3m_fast import Clusterer
from tests.store.states import STATE, sql, stories

pytestmark = pytest.mark.usefixtures("scratch")


@pytest.mark.parametrize("unwritten", [500, 99_999])
def test_an_export_with_new_rows_on_top_stores_only_those(unwritten, monkeypatch):
    monkeypatch.setattr("l3m_fast.store.lookup._UNWRITTEN_ITEMS", unwritten)
    items, first = streams.records(4005), []
    for start in range(0, 4000, 400):
        with Clusterer(state=STATE, window="5m") as feed:
            first += feed.add_many(items[start : start + 400])
    assert sql("SELECT indexed = pages FROM totals") == [(unwritten == 500,)]
    with Clusterer(state=STATE) as feed:
        for _ in range(3):
            again = list(feed.add_many(items[4000:] + items[:4000]))[5:]
            assert again == [answer._replace(repeat=True, merged=()) for answer in first]
        assert feed.lookup(items[0]).repeat
    assert sql("SELECT count(*) FROM items") == [(4005,)]


def test_a_number_and_its_digits_are_one_id_and_one_key():
    with Clusterer(state=STATE, window=1, key="room") as feed:
        feed.add_many([{"id": at, "room": 7, "text": f"text {at}"} for at in range(9)])
        assert feed.add({"id": "2", "room": "7", "text": "text 2"}).repeat
        assert not feed.add({"id": "2", "room": 8, "text": "text 2"}).repeat


def test_an_old_vector_is_a_repeat_only_if_it_is_the_same():
    rows = streams.vectors(40, 8)
    with Clusterer(state=STATE, window=3) as feed:
        feed.add_many(rows[:20], ids=range(20))
        assert feed.add_many(rows[:20], ids=range(20)).repeat.all()
        assert not feed.add_many(rows[20:], ids=range(20)).repeat.any()
    assert sql("SELECT count(*) FROM items") == [(40,)]


def test_an_edit_replaces_and_a_reply_joins_an_item_that_has_left_the_window():
    story = {"id": "https://example.org/a", "text": "ferry runs aground in thick fog off the coast"}
    with Clusterer(state=STATE, window=5) as feed:
        feed.add_many([story, *streams.records(30)])
        home = feed.move([story["id"]])
        edit = feed.add(story | {"text": "ferry runs aground in dense fog off the coast"})
        assert (edit.edit, edit.cluster) == (True, home)
        feed.add_many(streams.records(30, 30))
        assert feed.add({"id": "r", "text": "oh no", "parent": story["id"]}).cluster == home
        assert feed.add(story).repeat
    assert sql("SELECT instr(text, 'dense') > 0 FROM items WHERE id = ?", story["id"]) == [(1,)]


@pytest.mark.parametrize("window", [None, 30])
def test_files_that_number_their_rows_each_day_lose_nothing(window):
    for day in range(3):
        items = streams.records(100, 86_400 * day)
        with Clusterer(state=STATE, window=window) as feed:
            assert not feed.add_many(items, ids=np.arange(1, 101)).edit.any()
    assert (sql("SELECT count(*) FROM items"), len(stories())) == ([(300,)], 100)


def test_a_repeat_of_a_replaced_version_has_the_story_that_its_cluster_leads_to():
    first = {"id": "u/a", "text": "red apple pie recipe"}
    with Clusterer(threshold=0.5, state=STATE) as feed:
        feed.add_many([first, "rail strike", "rail strike on", first | {"text": "red apple pie"}])
        assert feed.merge(0, 1) == 1
        assert feed.add_many([first]).story.tolist() == [1]
