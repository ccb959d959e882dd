"""Convert one raw value to a text, an id or a number.

Each converter returns None (or NaN) for a missing value. For a bad one it raises a ValueError
whose message continues the sentence "field 'x' ...".
"""

import math
import re
import reprlib
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np

from l3m_fast.records.layouts import first_of
from l3m_fast.records.markup import plain_text

MAX_RECORD = 16 << 20
"""The limit on a record's bytes in a file, and on a string's characters."""

NULL_CELLS = frozenset({"null", "NULL", "NaN", "nan", "\\N", "#N/A"})
"""How databases, data frames and spreadsheets write a null in CSV."""
NO_NUMBER = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "nat", "none", "null", "\\n", "<na>"})
"""Words that mean "missing" where a number, time or vector should be, in lower case."""

_NUMBERS = (int, float, Decimal, np.integer, np.floating)
# Where an object keeps its text, its name, and the id that it refers to.
_TEXT_IN = "text plain_text rendered content body main value #text raw html elements children"
_NAME_IN = (
    "screen_name username login acct handle name displayName emailAddress email user title id"
)
_ID_IN = "messageId reply_to_msg_id parent uri id $oid"
_NO_PARENT = (0, -1, "0", "-1")
_REDDIT_KIND = re.compile(r"^t[13]_(?=[0-9a-z]+$)")
_MAX_DEPTH = 50


def missing(value: Any) -> bool:
    """Whether `value` is None, NaN, or the null of NumPy or pandas."""
    if isinstance(value, float | np.floating | np.datetime64):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def shown(value: Any) -> str:
    """`value`, short enough for a message."""
    short = reprlib.Repr()
    short.maxstring = 60
    return short.repr(value)


def wrong_type(value: Any, expected: str) -> ValueError:
    return ValueError(f"must be {expected}, not {type(value).__name__} {shown(value)}")


def encodable(text: str) -> str:
    """`text` without lone surrogates, as left by an export that cut an emoji in half."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def prose(value: Any) -> str | None:
    """A title or text, as a reader would see it. It may be HTML, or rich text in JSON."""
    if isinstance(value, Mapping | list) and (text := _rich_text(value)) is not None:
        value = text
    text = _string(value)
    return text and plain_text(text)


def _rich_text(value: Any, depth: int = 0) -> str | None:
    """The text in an object, or in a list of pieces. None if there is none."""
    if isinstance(value, str):
        return value
    if depth > _MAX_DEPTH:
        return None
    if isinstance(value, Mapping):
        text = _rich_text(first_of(value, _TEXT_IN), depth + 1)
        is_block = value.get("type") in ("paragraph", "heading", "codeBlock", "hardBreak")
        return f"{text or ''}\n" if is_block else text
    # Several plain strings are more likely several items, put in one record by mistake.
    if not isinstance(value, list) or (len(value) > 1 and dict not in map(type, value)):
        return None
    pieces = [_rich_text(piece, depth + 1) for piece in value]
    return None if pieces and set(pieces) == {None} else "".join(filter(None, pieces))


def _string(value: Any) -> str | None:
    if isinstance(value, str):
        if len(value) > MAX_RECORD:
            raise ValueError(f"is over the limit of {MAX_RECORD:,} characters")
        return encodable(str.__str__(value))
    if isinstance(value, bytes):
        try:
            return _string(value.decode())
        except UnicodeDecodeError:
            raise ValueError("holds bytes that are not UTF-8") from None
    if missing(value):
        return None
    raise wrong_type(value, "text")


def word(value: Any) -> str | None:
    """Any other string field. A number, date or boolean is turned into text."""
    if isinstance(value, str | bytes) or missing(value):
        return _string(value)
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, _NUMBERS):
        return str(_whole(value))
    if isinstance(value, UUID | date | np.datetime64):
        return str(value)
    raise wrong_type(value, "text or a number")


def party(value: Any) -> str | None:
    """An author or source, which many APIs give as an object with a name, or a list of those."""
    if isinstance(value, list):
        value = value[0] if value else None
    return word(_inside(value, _NAME_IN))


def _inside(value: Any, names: str) -> Any:
    """What an object holds under the first of `names`, through up to three levels."""
    for _ in range(3):
        if isinstance(value, Mapping):
            value = first_of(value, names)
    return value


def identifier(value: Any) -> str | int | None:
    """An id, as typed."""
    if type(value) is int:
        return value
    if isinstance(value, dict):  # such as {"$oid": ...} or {"kind": ..., "videoId": ...}
        ids = [inner for name, inner in value.items() if str(name).lower().endswith("id")]
        value = ids[0] if len(ids) == 1 else value
    if isinstance(value, bool | np.bool_):
        raise wrong_type(value, "text or a number")
    if isinstance(value, _NUMBERS) and not missing(value):
        return _whole(value)
    return word(value) or None


def parent(value: Any) -> str | int | None:
    """The id that a reply names. Databases write 0 or -1 for none, which is no thread's name."""
    id = identifier(_inside(value, _ID_IN))
    if isinstance(id, str):
        id = None if id.lower() in NO_NUMBER else _REDDIT_KIND.sub("", id)
    return None if id in _NO_PARENT else id


def stream_key(value: Any) -> str | int | None:
    """The value of the field that splits the input into streams."""
    key = word(value) if isinstance(value, bool | np.bool_) else identifier(value)
    return unicodedata.normalize("NFC", key) if isinstance(key, str) else key


def _whole(value: Any) -> str | int:
    """7.0 as 7, since pandas turns integers with a gap into floats. Other floats as text."""
    if isinstance(value, int | np.integer) or (math.isfinite(value) and value == int(value)):
        return int(value)
    return str(value)


def number(value: Any) -> float:
    """A numeric field, from a number or its text."""
    if missing(value) or (isinstance(value, str) and value.strip().lower() in NO_NUMBER):
        return math.nan
    if not isinstance(value, (str, np.bool_, *_NUMBERS)):
        raise wrong_type(value, "a number")
    try:
        result = float(value)
    except (ValueError, OverflowError):
        result = math.inf
    if math.isinf(result):
        raise ValueError(f"must be a finite number, not {shown(value)}")
    return result
