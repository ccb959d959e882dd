"""A duration window, under dates that are wrong, paused, backfilled or reversed."""

import pytest

from l3m_fast import Clusterer, Model

HOUR, DAY, START = 3600, 86400, 1.7e9


def items(times, tag="n"):
    return [{"text": f"{tag}{at}a {tag}{at}b", "time": START + t} for at, t in enumerate(times)]


def feed(window="7d"):
    return Clusterer(Model.threshold(0.5), window=window)


def held(clusterer):
    span = clusterer._stages.history.span(None)
    return span.stop - span.kept


@pytest.mark.parametrize("before", [4, 150, 1000])
@pytest.mark.parametrize("run", [5, 100])
@pytest.mark.parametrize("ahead", [2 * DAY, 400 * DAY])
def test_a_run_of_dates_that_lie_ahead_costs_the_other_items_nothing(before, run, ahead):
    good = items(range(0, (before + 2000) * HOUR, HOUR))
    for at in range(before, len(good), 3):  # echo items from all over the window, and past it
        good[at]["text"] = good[max(at - 1 - at % 200, 0)]["text"]
    wrong = items([before * HOUR + ahead] * run, "w")
    clean, disturbed = feed().add_many(good), feed()
    answers = disturbed.add_many(good[:before] + wrong + good[before:])
    # The median of nine trails the times by four items, and the wrong dates shorten that lag.
    differ = (answers.new[before + run :] != clean.new[before:]).sum()
    assert differ <= 3 and not clean.new[before:].all()
    assert held(disturbed) < 7 * 24 + 300


def test_after_a_real_pause_the_old_items_are_out_of_reach():
    old, later = items(range(0, 50 * HOUR, HOUR)), items(range(30 * DAY, 30 * DAY + 6), "p")
    assert feed().add_many([*old, *later, later[-1] | {"text": old[-1]["text"]}]).new.all()


def test_a_backfill_expires_nothing():
    recent, old = items(range(0, 300 * 60, 60)), items(range(-90 * DAY, 0, 4 * HOUR), "b")
    assert feed().add_many([*recent, *old, recent[-1] | {"text": recent[0]["text"]}]).link[-1] == 0


def test_a_file_that_is_newest_first_links_its_neighbours():
    reverse = items(range(600 * HOUR, 0, -HOUR))
    for at in range(1, 600, 2):
        reverse[at]["text"] = reverse[at - 1]["text"]
    assert feed().add_many(reverse).new.tolist() == [True, False] * 300
