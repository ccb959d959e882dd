"""Merging, moving and forgetting, with a state and without."""

import re
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest

from l3m_fast import Clusterer, Position, StateError, StateReader
from l3m_fast.records import Chunk, chunks
from l3m_fast.store import outbox
from tests.store.states import STATE, raw_bytes, sql, stories

pytestmark = pytest.mark.usefixtures("scratch")
TEXTS = ["storm closes bridge", "rail strike called", "rail strike ends", "ferry sinks at dawn"]
ITEMS = [{"id": id, "text": text} for id, text in zip("abcd", TEXTS, strict=True)]
SECRET = {
    "id": "https://example.org/qzxaddress",
    "title": "Harbour master Qzxname arrested",
    "text": "The harbour master was arrested, says Qzxword.",
    "author": "Qzxauthor",
    "url": "https://example.org/qzxurl",
}
FOLLOWER = {"id": "follower", "title": "Harbour master arrested", "text": "He was arrested."}


def filler(start, stop):
    return [{"id": f"f{at}x", "text": f"a{at} b{at} c{at}"} for at in range(start, stop)]


@pytest.fixture(params=[None, ":memory:", STATE])
def feed(request):
    with Clusterer(threshold=0.3, state=request.param) as feed:
        assert feed.add_many(ITEMS).cluster.tolist() == [0, 1, 1, 2]
        yield feed


def test_the_larger_story_survives_a_merge_and_gets_later_items(feed):
    assert feed.merge(0, 1) == 1
    assert feed.merge(2, 0) == feed.merge(2, 2) == 1
    assert [feed.story(id) for id in range(3)] == [1, 1, 1]
    assert feed.add("storm closes the bridge").cluster == 1
    again = feed.add_many(ITEMS)
    assert (again.cluster.tolist(), again.story.tolist()) == ([0, 1, 1, 2], [1] * 4)


def test_later_items_follow_a_moved_one(feed):
    assert feed.move(["c"]) == 3
    assert feed.move(Position(3)) == 4
    assert feed.move("d", to=np.int64(0)) == 0
    assert feed.add_many(["strike ends", "ferry sinks", "cup final"]).cluster.tolist() == [3, 0, 5]


def test_a_forgotten_item_attracts_nothing_and_its_cluster_id_is_not_used_again(feed):
    feed.forget(["d"])
    assert feed.add(ITEMS[3])[1:3] == (3, True)
    assert feed.story(2) == 2


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (KeyError, lambda feed: feed.merge(0, 3)),
        (KeyError, lambda feed: feed.merge(-1, 1 << 70)),
        (KeyError, lambda feed: feed.merge(0, 1, key="x")),
        (KeyError, lambda feed: feed.merge(0, 1, key="\udcff")),
        (KeyError, lambda feed: feed.move(["a", "z"])),
        (KeyError, lambda feed: feed.move(["a"], to=9)),
        (KeyError, lambda feed: feed.move([Position(4)])),
        (KeyError, lambda feed: feed.forget(["a", "z"])),
        (ValueError, lambda feed: feed.merge(0, "1")),
        (ValueError, lambda feed: feed.move([])),
        (ValueError, lambda feed: feed.forget([None])),
        (ValueError, lambda feed: feed.reconfigure(window="soon")),
        (ValueError, lambda feed: feed.reconfigure("vectors")),
        (ValueError, lambda feed: feed.reconfigure(fields={"txet": "body"})),
    ],
)
def test_a_refused_correction_changes_nothing(feed, error, call):
    with pytest.raises(error):
        call(feed)
    assert feed.add_many(TEXTS).cluster.tolist() == [0, 1, 1, 2]
    assert feed.add("cup final").cluster == 3


def test_with_a_state_the_stored_items_decide_which_story_is_larger():
    with Clusterer(threshold=0.3, state=STATE, window=3) as feed:
        feed.add_many([*ITEMS, *filler(0, 9)])
        assert feed.merge(11, 1) == 1
        feed.move(["b"], to=10)
        feed.forget(["c"])
        assert feed.merge(1, 10) == 10


def test_a_key_names_the_stream_in_either_spelling():
    with Clusterer(threshold=0.3, state=STATE, key="room") as feed:
        feed.add_many([item | {"room": room} for room in (7, "8") for item in ITEMS])
        with pytest.raises(KeyError, match="split by 'room'"):
            feed.merge(0, 1)
        assert (feed.merge(0, 1, key="7"), feed.story(0, key=7), feed.story(0, key=8)) == (1, 1, 0)
        feed.forget(["a"], key=8)
    assert sql("SELECT key FROM items WHERE id = 'a'") == [(7,)]


def test_a_real_id_is_never_taken_for_a_position():
    with Clusterer(threshold=0.3, state=STATE) as feed:
        feed.add_many(TEXTS)
        assert not feed.add({"id": 1, "text": TEXTS[1]}).repeat
        feed.forget(["1"])
        with pytest.raises(KeyError, match="has been forgotten"):
            feed.forget([1])
        assert sql("SELECT position FROM items") == [(0,), (1,), (2,), (3,)]
        feed.forget([Position(1), 3])
    assert sql("SELECT position, link FROM items") == [(0, None), (2, None)]


@pytest.mark.parametrize("state", [None, STATE])
@pytest.mark.parametrize("id", ["003", "\N{ARABIC-INDIC DIGIT THREE}"])
def test_a_position_stands_for_an_id_only_as_answers_spell_it(state, id):
    with Clusterer(threshold=0.3, state=state) as feed:
        feed.add_many(TEXTS)
        with pytest.raises(KeyError, match="has the id"):
            feed.forget([id])
        assert feed.forget(["3"]) == 1


@pytest.mark.parametrize("indexed", [False, True])
def test_a_position_names_one_of_the_items_that_share_an_id_with_its_versions(indexed):
    days = [("qzx strike called for monday", 0), ("qzx strike called for tuesday", 0), ("cup", 9)]
    with Clusterer(threshold=0.3, state=STATE) as feed:
        answers = feed.add_many({"id": 5, "text": t, "time": 1.7e9 + 86400 * d} for t, d in days)
        assert answers.edit.tolist() == [False, True, False]
        assert not indexed or feed.stored.totals().items == 2
        with pytest.raises(KeyError, match="position 0"):
            feed.move(Position(0))
        assert feed.move(Position(1)) == 2
        assert sql("SELECT position, story FROM items ORDER BY 1") == [(1, 2), (2, 1)]
        with pytest.raises(ValueError, match=r"2 different items have the id 5.* positions 1, 2"):
            feed.forget(["5"])
        assert feed.forget([Position(1)]) == 2
        assert (stories(), b"qzx" in raw_bytes()) == ({5: 1}, False)


@pytest.mark.parametrize("window", [None, 50])
@pytest.mark.parametrize("searched", [False, True])
def test_nothing_of_a_forgotten_item_is_in_any_file(window, searched):
    edit = SECRET | {"title": "Harbour master Qzxname is arrested"}
    reply = {"id": "reply", "text": "good", "parent": SECRET["id"]}
    bad = SECRET | {"time": "qzxtime"}
    items = [*filler(0, 300), bad, SECRET, FOLLOWER, *filler(300, 600), SECRET, reply]
    with Clusterer("news", state=STATE, window=window) as feed, StateReader(STATE) as reader:
        first = [answer for _, part in feed.add_file(lambda: chunks(items, 200)) for answer in part]
        assert first[302].link == first[-1].link == SECRET["id"]
        columns = {"id": [SECRET["id"]], "key": [None], "link": [None]}
        undelivered = {"columns": columns, "errors": [None], "records": [SECRET]}
        assert feed.add_chunk(Chunk([edit]), outbox.Outbox({}).put(undelivered, None)).edit[0]
        if searched:
            assert len(reader.clusters(search="qzxname")) == 1
        before = stories()
        feed.forget([SECRET["id"]])
        assert b"qzx" not in raw_bytes().lower()
        assert stories() == {id: story for id, story in before.items() if id != SECRET["id"]}
        why = reader.explain("follower")
        assert (why.link, why.terms) == (None, [])
    with Clusterer(state=STATE) as feed:
        again = [answer for _, part in feed.add_file(lambda: chunks(items, 200)) for answer in part]
        assert [answer[:3] for answer in again] == [answer[:3] for answer in first]
        assert feed.add(FOLLOWER).link is None
    assert b"qzx" not in raw_bytes().lower()


def test_forgetting_an_address_clears_the_stray_copies_out_of_the_index_of_ids():
    def most_copies():
        return max(Counter(re.findall(rb"mark\d+z", raw_bytes())).values())

    rng = np.random.default_rng(0)
    ids = [f"https://example.org/{rng.random()}/mark{at}z" for at in range(20_000)]
    with Clusterer(threshold=0.9, state=STATE, window=1) as feed:
        feed.add_many([f"a{at}" for at in range(len(ids))], ids=ids)
        feed.add_many(["so that no address is", "in the window"])
        feed.stored.totals()
        feed.forget(ids[0])
    assert most_copies() == 4  # its page, its body, its entry and the index


def test_forgetting_says_so_if_a_reader_keeps_the_old_text_alive(monkeypatch):
    monkeypatch.setattr("l3m_fast.store.writer.PATIENCE", 0)
    with Clusterer(state=STATE) as feed, closing(sqlite3.connect(STATE)) as db:
        feed.add_many([SECRET, FOLLOWER])
        db.execute("BEGIN").execute("SELECT * FROM items").fetchall()
        with pytest.raises(StateError, match="a reader is holding"):
            feed.forget(SECRET["id"])
        db.rollback()
        with pytest.raises(KeyError, match="has been forgotten"):
            feed.forget(SECRET["id"])
        assert b"qzx" not in raw_bytes().lower()
