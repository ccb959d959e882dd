"""Queries about time: since, growth, the order of members, and activity."""

from datetime import UTC, datetime, timedelta

import pytest

from l3m_fast import Clusterer, Model

START, HOUR = 1.7e9, 3600


def feed_of(*runs):
    """Each run is a story's words and its items' hours, in order of arrival."""
    feed = Clusterer(Model.threshold(0.3), state=":memory:")
    items = [(words, hour) for words, hours in runs for hour in hours]
    feed.add_many(
        {"text": f"{words} n{at}", "time": None if hour is None else START + hour * HOUR}
        for at, (words, hour) in enumerate(items)
    )
    return feed


FLOOD, FERRY, VOTE = "river flood closes roads", "ferry runs aground", "council votes on budget"


def test_growth_counts_back_from_the_streams_clock():
    feed = feed_of((FLOOD, range(9)), (VOTE, [30]), (FERRY, [98, 99, 99]), (FLOOD, [100]))
    listed = feed.stored.clusters
    assert [(s.size, s.growth) for s in listed("growth")] == [(3, 3), (10, 1), (1, 0)]
    moment = datetime.fromtimestamp(START + 99 * HOUR, UTC)
    for since in "1h", timedelta(hours=1), moment, moment.isoformat(), str(int(moment.timestamp())):
        assert [(s.size, s.growth) for s in listed(since=since)] == [(10, 1), (3, 2)]
    for unclear in "6y", "6", "2026":
        with pytest.raises(ValueError, match="a duration such as 6h"):
            listed(since=unclear)


@pytest.mark.parametrize("after", [0, 10])
@pytest.mark.parametrize("wrong", [1, 5, 100])
def test_items_dated_years_ahead_are_not_what_is_growing_now(wrong, after):
    early, late = range(20, 30 - after), range(30 - after, 30)
    feed = feed_of((FLOOD, range(20)), (FERRY, early), (VOTE, [900_000] * wrong), (FERRY, late))
    stored = feed.stored
    assert [story.size for story in stored.clusters("growth", since="6h")] == [10]


def test_without_times_growth_is_of_the_last_items_and_since_says_why_it_cannot_be():
    feed = feed_of((FLOOD, [None] * 3), (FERRY, [None] * 2))
    stored = feed.stored
    assert [story.growth for story in stored.clusters("growth")] == [3, 2]
    assert stored.activity(stored.item(3).story, bins=2) == (False, 3, 4, [1, 1])
    with pytest.raises(ValueError, match="no item has one"):
        stored.clusters(since="1h")


def test_an_undated_item_counts_as_of_the_one_before_it():
    feed = feed_of((FLOOD, [5, 1, None, 3]), (FERRY, [90]), (VOTE, [None]))
    stored = feed.stored
    assert [item.id for item in stored.members(0, order="time")] == [1, 2, 3, 0]
    assert [item.id for item in stored.members(0, None, 2, 1, order="time")] == [2, 3]
    assert [story.example.id for story in stored.clusters("recent", since="1h")] == [5, 4]


def test_activity_leaves_out_a_wild_date():
    feed = feed_of((FLOOD, [-400_000, 0, 0, 1, 2, 3, 4]))
    stored = feed.stored
    assert stored.activity(0, bins=2) == (True, START, START + 4 * HOUR, [3, 3])
    assert stored.totals()[-2:] == (START, START + 4 * HOUR)
