import math
import time
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from l3m_fast.records import Chunk, Fields, Wants, chunks
from l3m_fast.records.times import seconds, uniform_seconds

MOMENT = datetime(2026, 3, 14, 15, 30, tzinfo=UTC)
EPOCH = int(MOMENT.timestamp())
TIME = Wants(numbers=("time",))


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
        "Mar 14, 2026 @ 15:30:00.000",
        *("20260314T153000Z", "20260314153000", "2026-03-14t15:30:00z", "2026-3-14 15:30"),
        *("Sat, 14 Mar 2026 15:30:00 GMT", "14 Mar 2026 10:30 -0500", "14 Mar 2026 15:30 -0000"),
        *("Sat, 14 Mar 26 10:30:00 EST", "Sat, 14 Mar 2026 16:30:00 CET", "14-Mar-26 15:30"),
        *("Sat Mar 14 15:30:00 +0000 2026", "Sat Mar 14 2026 17:30:00 GMT+0200 (EET)"),
        *("March 14, 2026 3:30 PM", "14/03/2026 15:30", "3/14/26 3:30 pm", "14.03.2026 15:30"),
        *(EPOCH, float(EPOCH), EPOCH * 1000, EPOCH * 10**6, EPOCH * 10**9, np.int64(EPOCH)),
        *(f"{EPOCH}", f"{EPOCH}000", f"{EPOCH}.0"),
        *(MOMENT, MOMENT.replace(tzinfo=None), MOMENT.astimezone(timezone(timedelta(hours=3)))),
        *(20260314153000, 202603141530, "2026.03.14 15:30", "14/Mar/2026:16:30:00 +0100"),
        *("2026-03-14 15:30:00,000", "2026-03-14 15:30:00:000", np.datetime64("2026-03-14T15:30")),
        *(20260314153000000, "20260314153000000", f"/Date({EPOCH}000+0100)/"),
        *("2026-03-14 15:30:00.000000000 +0000 UTC", "2026-03-14 21:00:00 +0530 IST"),
    ],
)
def test_every_spelling_is_the_same_moment(value):
    assert seconds(value) == EPOCH
    column = uniform_seconds([value, value])
    assert column is None or column.tolist() == [EPOCH, EPOCH]


def test_milliseconds_that_look_like_a_compact_date_are_milliseconds():
    assert seconds("1701011200123") == uniform_seconds(["1701011200123"])[0] == 1701011200.123


@pytest.mark.parametrize(
    "value", [None, math.nan, "", " ", "NaT", "null", np.datetime64("NaT"), "0000-00-00 00:00:00"]
)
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


def times_of(name, values, **beside):
    batch = Fields().batch(Chunk([{name: value} | beside for value in values]), TIME)
    return [batch.errors.get(row) or when for row, when in enumerate(batch.numbers[:, 0].tolist())]


DAY = EPOCH - 55_800


@pytest.mark.parametrize("name", ["time", "Created At"])
@pytest.mark.parametrize(
    ("value", "expected"),
    [(20260314, DAY), (20260314.0, DAY), ("46095", DAY), (46095 + 15.5 / 24, EPOCH)],
)
def test_a_number_may_be_a_date(name, value, expected):
    assert times_of(name, [value, value]) == [expected, expected]


@pytest.mark.parametrize("name", ["time", "Created At"])
@pytest.mark.parametrize("spell", [int, float, str, np.int64])
def test_ten_digits_that_name_an_hour_are_that_hour(name, spell):
    hours = [spell(digits) for digits in (2026031410, 2026031424, 2026031501)]
    expected = [DAY + 3600 * hour for hour in (10, 24, 25)]
    assert times_of(name, hours) == expected
    assert Fields().batch(Chunk(columns={name: hours}), TIME).numbers[:, 0].tolist() == expected
    assert Fields().one({name: hours[0]}, TIME)[3] == expected[:1]


def test_an_epoch_stays_one_as_it_passes_through_numbers_that_could_be_hours():
    epochs = [2026031399, 2026031410]
    assert times_of("time", epochs) == times_of("time", map(str, epochs)) == epochs
    assert times_of("time", [2026031410_000]) == [2026031410]


def test_a_compact_time_keeps_its_milliseconds():
    assert times_of("time", [20260314153059999]) == [EPOCH + 59.999]


def test_offsets_stay_seconds_as_they_pass_through_numbers_that_could_be_dates():
    offsets = [0, 60, 46095.5, 20260314]
    assert times_of("time", offsets) == offsets
    assert times_of("time", [46095]) == [46095]


@pytest.mark.parametrize("value", [2026, 20261314, "260314"])
def test_a_small_number_under_a_dates_name_is_not_taken_for_seconds(value):
    assert times_of("date", [value])[0].startswith("field 'date'")


@pytest.mark.parametrize("day", [20260314, "20260314", 46095, "2026-03-14 00:00:00"])
@pytest.mark.parametrize("clock", [153000, "153000", "1530", "15:30:00,000", 15.5 / 24])
def test_any_time_of_day_is_joined_to_any_date(day, clock):
    assert times_of("Time", [clock], Date=day) == [EPOCH]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["03/04/2026", "13/04/2026"], "2026-04-03"),
        (["3/4/26 0:00", "3/13/26 0:00"], "2026-03-04"),
        (["14/03/26", "15/03/26"], "2026-03-14"),
        (["03/04/2026", "03/05/2026"], None),
        (["03/04/2026", "13/04/2026", "04/13/2026"], None),
    ],
)
def test_a_tables_other_dates_may_settle_the_order(cells, first):
    batch = Fields().batch(Chunk(columns={"date": cells}), TIME)
    assert batch.numbers[0, 0] == seconds(first) if first else "ambiguous" in batch.errors[0]


def test_a_frames_order_holds_to_its_end_and_not_for_the_next_frame():
    fields, frame = Fields(), pd.DataFrame({"date": ["13/04/2026", "03/05/2026"]})
    _, later = (fields.batch(chunk, TIME) for chunk in chunks(frame, 1))
    assert later.numbers[0, 0] == seconds("2026-05-03")
    assert "ambiguous" in fields.batch(next(chunks(frame[1:])), TIME).errors[0]


def test_one_files_order_is_not_taken_for_the_next_files():
    fields = Fields()
    parts = [("a", "13/04/2026"), ("a", "03/04/2026"), ("b", "03/04/2026")]
    chunks = (Chunk(columns={"date": [cell]}, source=source) for source, cell in parts)
    assert [bool(fields.batch(chunk, TIME).errors) for chunk in chunks] == [False, False, True]


@pytest.mark.parametrize("names", [("pub_date", "time"), ("Created Date", "Created Time")])
@pytest.mark.parametrize(
    ("clocks", "expected"),
    [([930, 1530], [34200, 55800]), ([930, 153000], [570, 55800]), (["15:30", ""], [55800, 0])],
)
def test_a_tables_times_of_day_are_read_together(names, clocks, expected):
    columns = dict(zip(names, (["2026-03-14"] * 2, clocks), strict=True))
    assert (Fields().batch(Chunk(columns=columns), TIME).numbers[:, 0] - DAY).tolist() == expected


def test_a_placeholder_for_a_missing_date_does_not_turn_later_dates_into_seconds():
    rows = [{"date": day} for day in (20260314, -1, 0, 20260314)]
    times = Fields().batch(Chunk(rows), TIME).numbers[:, 0]
    assert times[0] == times[3] == EPOCH - 15.5 * 3600
