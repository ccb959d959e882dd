import math
import time
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest

from l3m_fast.records.times import seconds, uniform_seconds

MOMENT = datetime(2026, 3, 14, 15, 30, tzinfo=UTC)
EPOCH = int(MOMENT.timestamp())


@pytest.fixture(autouse=True)
def machine_in_another_zone(monkeypatch):
    monkeypatch.setenv("TZ", "JST-9")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "value",
    [
        *("2026-03-14T15:30:00Z", "2026-03-14 15:30", "2026-03-14T21:00:00.000+05:30"),
        *(" 2026-03-14 15:30:00 UTC", "2026-03-14 16:30:00 +0100", "2026/03/14 15:30"),
        *("20260314T153000Z", "20260314153000", "2026-03-14t15:30:00z", "2026-3-14 15:30"),
        *("Sat, 14 Mar 2026 15:30:00 GMT", "14 Mar 2026 10:30 -0500", "14 Mar 2026 15:30 -0000"),
        *("Sat, 14 Mar 26 10:30:00 EST", "Sat, 14 Mar 2026 16:30:00 CET", "14-Mar-26 15:30"),
        *("Sat Mar 14 15:30:00 +0000 2026", "Sat Mar 14 2026 17:30:00 GMT+0200 (EET)"),
        *("March 14, 2026 3:30 PM", "14/03/2026 15:30", "3/14/26 3:30 pm", "14.03.2026 15:30"),
        *(EPOCH, float(EPOCH), EPOCH * 1000, EPOCH * 10**6, EPOCH * 10**9, np.int64(EPOCH)),
        *(f"{EPOCH}", f"{EPOCH}000", f"{EPOCH}.0"),
        *(MOMENT, MOMENT.replace(tzinfo=None), MOMENT.astimezone(timezone(timedelta(hours=3)))),
        np.datetime64("2026-03-14T15:30"),
    ],
)
def test_every_spelling_is_the_same_moment(value):
    assert seconds(value) == EPOCH
    column = uniform_seconds([value, value])
    assert column is None or column.tolist() == [EPOCH, EPOCH]


def test_milliseconds_that_look_like_a_compact_date_are_milliseconds():
    assert seconds("1701011200123") == uniform_seconds(["1701011200123"])[0] == 1701011200.123


@pytest.mark.parametrize("value", [None, math.nan, "", " ", "NaT", "null", np.datetime64("NaT")])
def test_missing_times(value):
    assert math.isnan(seconds(value))


def test_an_ambiguous_date_names_the_option_that_settles_it():
    with pytest.raises(ValueError, match=r"ambiguous date '03/04/2026'.*--date-order"):
        seconds("03/04/2026")
    assert seconds("03/04/2026", "dmy") == seconds("2026-04-03")
    assert seconds("03/04/2026", "mdy") == seconds("2026-03-04")
    with pytest.raises(ValueError, match="not in mdy order"):
        seconds("25/04/2026", "mdy")


@pytest.mark.parametrize(
    "value",
    ["soon", "12:30", "March 4", "2026-13-45", "4 Mar 2026 10:00 IST", True, [], math.inf, 10**400],
)
def test_what_is_no_whole_time_is_refused(value):
    with pytest.raises(ValueError, match=r"time|number"):
        seconds(value)


def test_eight_digits_that_name_no_day_are_seconds():
    assert seconds("19000800") == seconds(19000800)
