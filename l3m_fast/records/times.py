"""Times in their common spellings, to seconds since 1970 in UTC."""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from l3m_fast.records.tables import Column
from l3m_fast.records.values import NO_NUMBER, missing, number, shown, wrong_type

DATE_ORDERS = ("dmy", "mdy")

_EPOCH, _NAIVE_EPOCH = datetime(1970, 1, 1, tzinfo=UTC), datetime(1970, 1, 1)
# 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so an epoch's size tells its unit.
_UNITS = ((1e11, 1.0), (1e14, 1e3), (1e17, 1e6), (1e20, 1e9))
_from_iso = datetime.fromisoformat
_LONGEST = 100
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
_COMPACT = re.compile(r"((?:19|20)\d\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(\d{6})?")
_CLOCK = re.compile(r"\s*\d\d?:\d\d(:\d\d(\.\d+)?)? ?[A-Za-z. ]{0,9}([-+][\d:]{2,5})?")
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])")
# People mean "GMT+2" as two hours east; dateutil follows POSIX, where it is west.
_OFFSET_PREFIX = re.compile(r"(?:GMT|UTC)(?=[-+]\d)|\(.*\)$|\[.*\]$")
# Hours east of UTC: the zones of RFC 822, and other abbreviations with one common meaning.
_ZONES = {
    **{"UT": 0, "UTC": 0, "GMT": 0, "Z": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5},
    **{"MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8, "HST": -10},
    **{"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3},
    **{"SGT": 8, "HKT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


def seconds(value: Any, order: str | None = None) -> float:
    """One time, or NaN if it is missing. `order` settles dates such as 03/04/2026."""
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
    return _from_epoch(number(value))


def on_day(clock: Any, day: Any) -> Any:
    """A time of day joined to the date beside it. Any other value stays as it is."""
    is_clock = isinstance(clock, time) or (isinstance(clock, str) and _CLOCK.fullmatch(clock))
    if not is_clock or missing(day) or not isinstance(day, str | date | np.datetime64):
        return clock
    return f"{day if isinstance(day, str) else str(day)[:10]} {clock}".strip()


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
    for limit, per_second in _UNITS:
        if abs(count) < limit:
            return count / per_second
    raise _not_a_time(count)


def _from_epochs(column: Column) -> NDArray[np.float64] | None:
    counts = np.asarray(column, np.float64)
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
    if text.lower() in NO_NUMBER:
        return math.nan
    spelled = text
    if compact := _COMPACT.fullmatch(text):
        spelled = f"{compact[1]}T{compact[2] or '00'}"
    elif _NUMBER.fullmatch(text):
        return _from_epoch(float(text))
    elif numeric := _YEAR_LAST.search(text):
        spelled = text.replace(numeric[0], _iso_date(numeric, order))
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


def _iso_date(numeric: re.Match[str], order: str | None) -> str:
    first, second, year = int(numeric[1]), int(numeric[3]), int(numeric[4])
    if order is None and first != second and max(first, second) <= 12:
        raise ValueError(
            f"has the ambiguous date {numeric[0]!r}: "
            "give --date-order dmy if the day comes first, or --date-order mdy if the month does"
        )
    day_first = first > 12 if order is None else order == "dmy"
    day, month = (first, second) if day_first else (second, first)
    if month > 12:
        raise ValueError(f"has the date {numeric[0]!r}, which is not in {order or 'any'} order")
    if year < 100:
        year += 2000 if year < 69 else 1900
    return f"{year:04}-{month:02}-{day:02}"


def _from_words(text: str) -> datetime:
    from email.utils import parsedate_to_datetime

    from dateutil import parser

    # RFC 822 is common enough to deserve the parser that is ten times as fast.
    if re.fullmatch(r"(\w{3}, )?\d\d? \w{3} \d{4} \d\d:\d\d(:\d\d)? ([-+]\d{4}|GMT)", text):
        return parsedate_to_datetime(text)
    text = _OFFSET_PREFIX.sub("", text)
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
