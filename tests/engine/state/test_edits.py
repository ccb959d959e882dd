"""Items that come under an id which has been seen, and replies to one."""

import pytest

from l3m_fast import Clusterer, Model
from tests.history.test_corrections import batch_of

DAY = 86400
FERRY = "Skelder Point ferry aground, {} rescued"


def feed(**settings):
    return Clusterer(Model.threshold(0.3), **settings)


@pytest.mark.parametrize("id", ["a2", 902, "https://example.org/ferry"])
def test_a_changed_headline_replaces_the_item_and_stays_in_its_story(id):
    first = {"id": "a1", "title": "Ferry runs aground off Skelder Point"}
    versions = [{"id": id, "title": FERRY.format(count)} for count in (200, 212, "all 212")]
    answers = feed().add_many([first, *versions, {"title": FERRY.format(200)}, versions[0]])
    assert answers.replaces.tolist() == [-1, -1, 1, 2, -1, -1]
    assert answers.cluster.tolist() == [0] * 6
    assert answers.link[:4] == [None, "a1", "a1", "a1"]
    assert answers[2].edit and answers[5].repeat


def test_a_rewritten_item_is_decided_afresh_and_its_old_words_attract_nothing():
    clusterer = feed()
    clusterer.add({"id": "a1", "title": FERRY.format(200)})
    clusterer.add({"id": "b1", "title": "Breaking: more to follow"})
    answer = clusterer.add({"id": "b1", "title": "Ferry aground off Skelder Point"})
    assert (answer.cluster, answer.edit) == (0, True)
    assert clusterer.add("Breaking: more to follow").new


@pytest.mark.parametrize("spell", [int, str, "row-{}".format])
@pytest.mark.parametrize("dated", [False, True])
def test_files_that_number_their_rows_from_one_each_day_lose_nothing(spell, dated):
    alike = spell in (int, str)
    rows = [
        {"id": spell(row), "text": f"d{day}r{row} " + "backup of the disk failed" * alike}
        | ({"time": 1.7e9 + day * DAY + row} if dated else {})
        for day, count in enumerate((30, 40, 25))
        for row in range(1, count + 1)
    ]
    answers = feed().add_many(rows)
    assert not answers.edit.any() and not answers.repeat.any()


@pytest.mark.parametrize(
    ("id", "time", "edit"),
    [
        (5012, "2026-03-01T10:04:07Z", True),
        (5012, "2026-03-01", False),
        (5012, "2026-03-01T10:04", False),
        (1, "2026-03-01T10:04:07Z", False),
    ],
)
def test_a_rewritten_item_under_a_number_is_known_by_its_exact_time(id, time, edit):
    titles = "Breaking: more to follow", FERRY.format(200)
    answers = feed().add_many([{"id": id, "title": title, "time": time} for title in titles])
    assert answers.edit.tolist() == [False, edit]


def test_a_number_and_its_text_are_one_id_and_one_key():
    rows = [{"id": id, "desk": id, "text": "rail strike"} for id in (7, "7")]
    assert feed(key="desk").add_many(rows).repeat.tolist() == [False, True]


def test_a_threshold_reports_the_cosine():
    answers = feed().add_many([[1.0, 0], [3.0, 4]])
    assert [answer.score for answer in answers] == [None, pytest.approx(0.6)]


def test_a_reply_joins_its_parent_or_the_other_replies_to_it():
    clusterer = feed()
    clusterer.add({"id": "root", "text": "is the build broken"})
    history = clusterer._stages.history
    lines = {"r1": "yes", "r2": "lunch anyone", "r3": "pizza", "gone": "hungry", "x": "other"}
    batch = batch_of(history, [{"id": id, "text": text} for id, text in lines.items()])
    batch.parents = ["root", "gone", "gone", None, "x"]
    answers = history.add_batch(batch)
    assert answers.cluster.tolist() == [0, 1, 1, 1, 2]
    assert answers.link == ["root", None, "r2", "r3", None]


def test_looking_up_a_stored_item_that_has_left_the_window_changes_nothing():
    rows = [{"id": f"n{at}x", "text": f"w{at % 7} v{at % 7}"} for at in range(60)]
    with feed(window=10, state=":memory:") as clusterer:
        for row in rows[:40]:
            clusterer.add(row)
        assert clusterer.lookup(rows[2]).repeat
        assert list(clusterer.add_many(rows[40:])) == list(feed(window=10).add_many(rows))[40:]


def test_a_row_number_of_a_new_day_does_not_inherit_the_replies_to_the_old_one():
    texts = [("deploy is failing", "reading the logs"), ("who wants lunch", "me please")]
    rows = [
        {"id": row, "parent": row - 1, "text": text, "time": 1.7e9 + day * DAY}
        for day, thread in enumerate(texts)
        for row, text in enumerate(thread, 1)
    ]
    assert feed().add_many(rows).cluster.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("window", [2, 100])
def test_an_undated_item_is_edited_alike_from_memory_and_from_the_state(window, tmp_path):
    rows = [{"text": f"w{at}", "time": 1.7e9 + at * DAY} for at in range(12)]
    rows.insert(4, {"id": "a/b", "text": "breaking news"})
    with feed(window=window, state=tmp_path / "feed.db") as clusterer:
        clusterer.add_many(rows)
    with feed(state=tmp_path / "feed.db") as clusterer:
        assert clusterer.add({"id": "a/b", "text": "ferry aground"}).edit


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("length", [2, 8, 12])
def test_short_undated_files_of_prefixed_numbers_lose_nothing(length, first):
    ids = [f"row-{first + at}" for at in range(length)] * 3
    rows = [{"id": id, "text": f"a{at} b{at} c{at}"} for at, id in enumerate(ids)]
    assert not feed().add_many(rows).edit.any()


@pytest.mark.parametrize("between", ["other-2", "box-2", "row-0"])
def test_an_id_that_ends_in_one_is_still_rewritten_where_no_numbering_starts_again(between):
    rows = [("row-1", "breaking news"), (between, "rail strike"), ("row-1", FERRY.format(200))]
    assert feed().add_many([{"id": id, "text": text} for id, text in rows]).edit[2]
