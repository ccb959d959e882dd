"""Convert times in their common spellings to seconds since 1970, in UTC."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from l3m_fast.records.layouts import first_of
from l3m_fast.records.tables import Column
from l3m_fast.records.values import NO_NUMBER, missing, number, shown, wrong_type

DATE_ORDERS = ("dmy", "mdy", "ymd")

_EPOCH, _NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
# 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so an epoch's size tells its unit.
_UNITS = ((1e11, 1.0), (1e14, 1e3), (1e17, 1e6), (1e20, 1e9))
_from_iso = datetime.fromisoformat
_LONGEST = 100
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_COMPACT_DAY = r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))"
_COMPACT = re.compile(rf"{_COMPACT_DAY}((?:[01]\d|2[0-3])[0-5]\d(?:[0-5]\d(?:\d{{3}})?)?)?")
_COMPACT_HOUR = re.compile(rf"{_COMPACT_DAY}([01]\d|2[0-4])")
_DOT_NET = re.compile(r"/Date\((-?\d+)([-+]\d{4})?\)/")
_ZERO_DATE = "0000-00-00"
"""MySQL's missing date."""
_CLOCK = re.compile(r"\s*\d\d?:\d\d(:\d\d([.,:]\d+)?)?\s?[A-Za-z. ]{0,9}([-+][\d:]{2,5})?\s*")
_COLON_BEFORE_FRACTION = re.compile(r"(?<![\d:])(\d\d?:\d\d:\d\d):(?=\d{1,6}\b)")
_SIGN_BEFORE_CLOCK = re.compile(r"((?<=/\d{4}):| @ )(?=\d\d:)")
_SHORT_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
_DAY = 86400
_SMALL = 1e8
"""As seconds since 1970, a smaller number is before 1974: more likely a date, or an offset."""
_SPREADSHEET_1970 = 25569
_YES_OR_NO = ("true", "false", "yes", "no")
# People mean "GMT+2" as two hours east; dateutil follows POSIX, where it is west.
# A zone's name after an offset, in brackets or as Go prints it, says nothing more.
_BESIDE_OFFSET = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|\(.*\)$|\[.*\]$|(?<= [-+]\d{4}) [A-Z]{3,5}$")
# Hours east of UTC: the zones of RFC 822, and other abbreviations with one common meaning.
_ZONES = {
    **{"UT": 0, "UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5},
    **{"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
    **{"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


class OnDay(NamedTuple):
    """The values of a `time` field and of the `date` field beside it."""

    clock: Any
    day: Any


class TimeReader:
    """Reads the times of one stream. `order` settles dates such as 03/04/2026.

    A number may be a date (20260314, 2026031410, or a spreadsheet's day 46095) or a count of
    seconds. A count passes through those same values, so once a stream has had a number of such
    a size that is no date, `counts_seconds` is set and all such numbers are seconds.
    """

    def __init__(self) -> None:
        self.order: str | None = None
        self.counts_seconds, self._source = False, ""

    def start(self, source: str | None, given: str | None, continues: bool) -> None:
        """Begin a chunk. An order that a table's own dates settled holds for that table alone."""
        if given or not (continues or source == self._source):
            self.order, self._source = given, source or ""

    def settle_order(self, column: Column) -> None:
        """Take the order from a table's column, if its dates make sense in only one."""
        if self.order or not isinstance(column, list):
            return
        if not _SHORT_DATE.search(str(next(filter(None, column), ""))[:_LONGEST]):
            return
        found = (_SHORT_DATE.search(cell[:_LONGEST]) for cell in column if isinstance(cell, str))
        dates = {date[0]: date for date in found if date}
        orders = set(DATE_ORDERS).intersection(*filter(None, map(_orders_of, dates)))
        firsts, lasts = ({date[at] for date in dates.values()} for at in (1, 4))
        if len(firsts) > len(lasts):
            orders.discard("ymd")  # a feed has more days than years
        if len(orders) == 1:
            self.order = orders.pop()

    def one(self, dated: bool, value: Any) -> float:
        """One time, or NaN if it is missing. A `dated` field's name says that it holds a date."""
        if type(value) is str and value[4:5] == "-":
            return seconds(value, self.order)
        if type(value) is OnDay:
            return self._on_day(*value)
        if isinstance(value, dict):  # such as MongoDB's {"$date": ...}
            inner = first_of(value, "$date $numberLong seconds dateTime")
            return seconds(value) if inner is None else self.one(dated, inner)
        if dated and isinstance(value, bool | str) and str(value).lower() in _YES_OR_NO:
            return math.nan  # `published: true`
        when = seconds(value, self.order)
        if self.counts_seconds or not _may_be_a_date(when):
            return when
        if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
            value = value.strip()
        elif not isinstance(value, int | float | np.number):
            return when
        if when < _SMALL:
            return self._small(when, dated, value)
        return self._hour(when) if float(value) == when else when

    def uniform(self, column: Column) -> NDArray[np.float64] | None:
        """`one` of a whole column if it is all in one of the usual forms, else None."""
        found = uniform_seconds(column) if len(column) else None
        if found is None or self.counts_seconds or not _may_be_a_date(found).any():
            return found
        first = column[0]
        if isinstance(first, np.datetime64) or (isinstance(first, str) and not first.isdecimal()):
            return found
        return None if _may_be_a_date(np.asarray(column, np.float64)).any() else found

    def _hour(self, count: float) -> float:
        if count % 1 == 0 and (compact := _COMPACT_HOUR.fullmatch(str(int(count)))):
            return _from_text(compact[1], None) + 3600 * int(compact[2])
        self.counts_seconds = True
        return count

    def _small(self, count: float, dated: bool, value: Any) -> float:
        if count % 1 == 0 and _COMPACT.fullmatch(digits := str(int(count))):
            return _from_text(digits, None)
        # Days from 1954 to 2118; or from 2009 to 2050, under a name that says less.
        if (
            20_000 <= count < 80_000
            if dated
            else 40_000 <= count < 55_000 and type(value) is not int
        ):
            return round((count - _SPREADSHEET_1970) * _DAY)
        if dated and count >= 1000:
            if isinstance(value, str) and len(value) == 6 and value.isdecimal():
                return _from_text(f"{value[:2]}/{value[2:4]}/{value[4:]}", self.order)
            raise _not_a_time(value)
        self.counts_seconds = count > 0 or not dated  # 0 and -1 may stand for a missing date
        return count

    def _on_day(self, value: Any, day: Any) -> float:
        if (clock := _clock(value)) is None or math.isnan(start := self.one(True, day)):
            return self.one(False, value)
        if start % _DAY:  # the date has a time of its own
            return start
        return _from_text(f"{(_EPOCH + timedelta(seconds=start)).date()} {clock}", None)


def _may_be_a_date(count: Any) -> Any:
    """Whether a count of seconds is small, or has the size of 2026031410."""
    return (abs(count) < _SMALL) | ((count >= 19e8) & (count < 21e8))


def on_days(clocks: Column, days: Column, is_table: bool) -> Column:
    """A `time` column beside a `date` column, as values for a `TimeReader`."""
    if uniform_seconds(clocks[:1]) is not None:  # whole times may need no date
        whole = uniform_seconds(clocks)
        if whole is not None and (whole >= _SMALL).all():
            return clocks
    # A table may have lost its leading zeros: 930 is 09:30 if no row has seconds, else 00:09:30.
    digits = (str(clock).removesuffix(".0") for clock in clocks if clock and not missing(clock))
    if is_table and all(len(clock) <= 4 and clock.isdecimal() for clock in digits):
        clocks = [f"{int(float(c)):04}" if c and not missing(c) else c for c in clocks]
    return list(map(OnDay, clocks, days))


def _clock(value: Any) -> str | None:
    """A time of day as text, or None if `value` is something else."""
    if isinstance(value, time) or (isinstance(value, str) and _CLOCK.fullmatch(value)):
        return str(value).strip()
    if isinstance(value, str) and _NUMBER.fullmatch(value):
        if len(value) == 4 and value.isdecimal():
            value += "00"
    elif isinstance(value, bool) or not isinstance(value, int | float | np.number):
        return None
    if not 0 <= (count := number(value)) <= 235959:
        return None
    if 0 < count < 1:  # a spreadsheet's share of a day
        return str(timedelta(seconds=min(round(count * _DAY), _DAY - 1)))
    if count % 1 and count < 24:  # 9.30 or 9.5 hours: not to be guessed
        raise _not_a_time(value)
    digits = f"{count:09.2f}"
    return f"{digits[:2]}:{digits[2:4]}:{digits[4:]}"


def seconds(value: Any, order: str | None = None) -> float:
    """One time, or NaN if it is missing. A small number is seconds here: see `TimeReader`."""
    if isinstance(value, str):
        if value[4:5] == "-":
            try:
                return _since_epoch(_from_iso(value))
            except ValueError:
                pass
        if len(value) > _LONGEST:
            raise _not_a_time(value)
        return _from_text(value.strip(), order)
    if type(value) in (int, float) and -1e11 < value < 1e11:
        return float(value)
    if missing(value):
        return math.nan
    if isinstance(value, datetime):
        return _since_epoch(value)
    if isinstance(value, date):
        return _since_epoch(datetime(value.year, value.month, value.day))
    if isinstance(value, np.datetime64):
        return float(_from_datetime64(value))
    if isinstance(value, bool | np.bool_) or not hasattr(value, "__float__"):
        raise wrong_type(value, "a time")
    # A float cannot hold all 17 digits of 20260314153000123.
    return _from_epoch(int(value) if isinstance(value, int | np.integer) else number(value))


def uniform_seconds(column: Column) -> NDArray[np.float64] | None:
    """`seconds` of a whole column if it is all in one of the usual forms, else None."""
    if isinstance(column, np.ndarray):
        if column.ndim == 1 and column.dtype.kind == "M":
            return np.asarray(_from_datetime64(column))
        return _from_epochs(column) if column.ndim == 1 and column.dtype.kind in "fiu" else None
    kinds = set(map(type, column))
    with suppress(ValueError, TypeError, OverflowError):
        if kinds <= {int, float, type(None)}:
            return _from_epochs(column)
        if kinds == {str} and {text[4:5] for text in column} == {"-"}:
            moments = list(map(_from_iso, column))
            epoch = _EPOCH if moments[0].tzinfo else _NAIVE_EPOCH
            spans = map(timedelta.total_seconds, [moment - epoch for moment in moments])
            return np.fromiter(spans, np.float64, len(column))
        if kinds == {str} and "".join(column).isdecimal() and set(map(len, column)) <= {10, 13}:
            return _from_epochs(list(map(int, column)))
    return None


def _since_epoch(moment: datetime) -> float:
    return (moment - (_EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds()


def _from_datetime64(moments: Any) -> Any:
    return (moments.astype("datetime64[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def _from_epoch(count: float) -> float:
    if 1e11 < count < 1e17 and _COMPACT.fullmatch(digits := str(int(count))):
        return _from_text(digits, None)
    for limit, per_second in _UNITS:
        if abs(count) < limit:
            return count / per_second
    raise _not_a_time(count)


def _from_epochs(column: Column) -> NDArray[np.float64] | None:
    counts = np.asarray(column, np.float64)
    if (np.abs(counts) < _UNITS[0][0]).all():  # plain seconds, the usual case
        return counts.copy()
    # The sizes of 202603141530, and of the same with seconds and with milliseconds.
    if any(((counts >= 19 * size) & (counts < 21 * size)).any() for size in (1e10, 1e12, 1e15)):
        return None
    limits, per_second = np.array(_UNITS).T
    unit = np.searchsorted(limits, np.abs(np.nan_to_num(counts)), side="right")
    return None if (unit == len(limits)).any() else counts / per_second[unit]


def _not_a_time(value: Any) -> ValueError:
    return ValueError(
        f"is not a date and time: {shown(value)} "
        "(--field time=NAME reads another field, and --field time= reads none)"
    )


@lru_cache(maxsize=4096)
def _from_text(text: str, order: str | None) -> float:
    if text.lower() in NO_NUMBER or text.startswith(_ZERO_DATE):
        return math.nan
    spelled = text
    if compact := _COMPACT.fullmatch(text):
        clock = (compact[2] or "").ljust(9, "0")
        spelled = f"{compact[1]}T{clock[:6]}.{clock[6:]}"
    elif wrapped := _DOT_NET.fullmatch(text):
        return int(wrapped[1]) / 1000
    elif _NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    elif numeric := _SHORT_DATE.search(text):
        spelled = text.replace(numeric[0], _iso_date(numeric, order))
    spelled = _COLON_BEFORE_FRACTION.sub(r"\1.", _SIGN_BEFORE_CLOCK.sub(" ", spelled))
    with suppress(ValueError):
        return _since_epoch(_from_iso(spelled))
    try:
        return _since_epoch(_from_words(spelled))
    except (ValueError, ArithmeticError):
        raise _not_a_time(text) from None
    except KeyError as zone:
        raise ValueError(
            f"has the unknown or ambiguous time zone {zone}: write an offset such as +05:30"
        ) from None


def _orders_of(text: str) -> dict[str, date]:
    """The day that a date such as 03/04/26 names under each order in which it names one."""
    days: dict[str, date] = {}
    if numeric := _SHORT_DATE.search(text):
        for order in DATE_ORDERS:
            parts = dict(zip(order, numeric.group(1, 3, 4), strict=True))
            # Nobody writes a year with one digit.
            with suppress(ValueError):
                year = datetime.strptime(parts["y"], "%y" if len(parts["y"]) == 2 else "%Y").year
                days[order] = date(year, int(parts["m"]), int(parts["d"]))
    return days


def suggest_year_first(dates: Iterable[str]) -> bool:
    """Whether dates such as 26/03/14 lie closest together if their year comes first."""
    readings, spans = [_orders_of(text) for text in dates], {}
    for order in DATE_ORDERS:
        if readings and all(order in days for days in readings):
            spans[order] = max(d[order] for d in readings) - min(d[order] for d in readings)
    return min(spans, key=spans.__getitem__, default=None) == "ymd"


def _iso_date(numeric: re.Match[str], order: str | None) -> str:
    days = _orders_of(numeric[0])
    if order is None and numeric[2] == "." and len(days) > 1:
        days.pop("ymd", None)  # with dots, the year is first only if it has four digits
    fitting = {day for name, day in days.items() if order in (None, name)}
    if len(fitting) > 1:
        choices = ", or ".join(f"{name} for {day}" for name, day in days.items())
        raise ValueError(f"has the ambiguous date {numeric[0]!r}: give --date-order {choices}")
    if not fitting:
        raise ValueError(f"has the date {numeric[0]!r}, which is not in {order or 'any'} order")
    return fitting.pop().isoformat()


def _from_words(text: str) -> datetime:
    from email.utils import parsedate_to_datetime

    from dateutil import parser

    # RFC 822 is common enough to deserve the parser that is ten times as fast.
    if re.fullmatch(r"(\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d(:\d\d)? ([-+]\d{4}|GMT)", text):
        return parsedate_to_datetime(text)
    text = _BESIDE_OFFSET.sub("", text)
    # dateutil fills what is absent from a default, so two defaults expose a partial date.
    one: datetime
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if one != other:
        raise ValueError(text)
    return one


def _zone(name: str | None, offset: int | None) -> int:
    return offset if offset is not None else _ZONES[name or "UTC"] * 3600
