"""Chats saved as text: WhatsApp's `14/03/2026, 10:00 - Ana: hi` and IRC's `[10:00] <ana> hi`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import PurePath
from typing import NamedTuple

from l3m_fast.io.sources.byte_stream import TOO_LONG, Stream, whole_lines
from l3m_fast.io.sources.lines import read_plain_lines
from l3m_fast.records import Chunk
from l3m_fast.records.times import suggest_year_first
from l3m_fast.records.values import MAX_RECORD

_DAY = r"(?P<day>\d{1,4}[./-]\d\d?[./-]\d{1,4})"
_SHORT_YEAR = re.compile(r"^(\d\d?\D\d\d?\D)(\d\d)$")
_CLOCK = r"(?P<clock>\d\d?[:.]\d\d(?P<seconds>[:.]\d\d)?)(?:\s?(?P<half>[AaPp])\.?\s?[Mm]\.?)?"
_MESSAGE = re.compile(
    rf"\u200e?(?P<bracket>\[)?{_DAY}(?P<comma>,)?\s{_CLOCK}(?(bracket)\]|\s[-–])\s"
    r"(?:(?P<author>[^:]{1,60}):(?:\s|$))?(?P<text>.*)"
)
_LEVEL = re.compile(r"(?i)\b(trace|debug|info|notice|warn|warning|error|critical|fatal)\b")
# WhatsApp's own words, in any language: "<Media omitted>" or a direction mark and a notice as the
# whole message, or "<This message was edited>" at its end.
_NOTICE = re.compile(r"\A(<[^<>]{1,80}>|\u200e.*)\Z|\s(\u200e<|<(?=\w+ \w))[^<>]{1,80}>\Z")
_AROUND_NAME = re.compile("[\u2068\u2069]")
"""Invisible marks around the name in a mention, which the tokenisers would take for letters."""

_IRC = re.compile(
    r"(?:\[?(?:(?P<day>\d{4}-\d\d-\d\d)[ T])?(?P<clock>\d\d:\d\d(?::\d\d)?)Z?\]?\s+)?"
    r"(?:<[ @+%~&]?(?P<nick>[^\s<>]+)>|(?:\*+|===|-!-|-->|<--)\s+(?P<actor>\S+))?\s*(?P<text>.*)"
)
_IRSSI_DAY = re.compile(r"--- (?:Log opened|Day changed) \w+ (\w+ \d+) (?:[\d:]+ )?(\d{4})")


class _Message(NamedTuple):
    line: int
    day: str
    clock: str
    author: str
    parts: list[str]


def is_whatsapp(line: str) -> bool:
    """Whether a file that begins with `line` is from WhatsApp. A log's lines can be much alike."""
    found = _MESSAGE.match(line)
    if not found or _LEVEL.search(found["author"] or found["text"][:12]):
        return False
    return bool(found["comma"] or not found["seconds"] or (found["bracket"] and found["author"]))


def read_whatsapp(stream: Stream) -> Iterator[Chunk]:
    """A line with no date goes on with the message above it."""
    messages: list[_Message] = []
    errors: dict[int, str] = {}
    number = size = 0
    days: set[str] = set()
    year_is_last = stream.fields.date_order is None
    for run in whole_lines(stream.text_blocks()):
        for number, data in enumerate([b""] if run is None else run.split(b"\n"), number + 1):  # noqa: B020
            line = data.decode(errors="replace")
            is_text = line.encode() == data
            if found := _MESSAGE.match(line):
                author = found["author"] or ""
                messages.append(_Message(number, found["day"], _clock(found), author, []))
                days.add(found["day"])
                line, size = found["text"], 0
            elif not messages:
                if run is not None and not line.strip():
                    continue
                messages.append(_Message(number, "", "", "", []))
            size += len(data) + 1
            if run is None or size > MAX_RECORD:
                errors[messages[-1].line] = TOO_LONG
            elif not is_text:
                errors[messages[-1].line] = stream.undecodable
            else:
                messages[-1].parts.append(line.rstrip())
        year_is_last = year_is_last and not suggest_year_first(days)
        # The last message may go on in the next block.
        yield _chunk(messages[:-1], errors, year_is_last)
        del messages[:-1]
    yield _chunk(messages, errors, year_is_last)


def _clock(found: re.Match[str]) -> str:
    half = f" {found['half']}M" if found["half"] else ""
    return f"{found['clock'].replace('.', ':')}{half}"


def _chunk(messages: list[_Message], errors: dict[int, str], year_is_last: bool) -> Chunk:
    """A last year of two digits is spelled out, so that 14/03/26 needs no --date-order."""
    days = {message.day: message.day for message in messages}
    if year_is_last:
        days = {day: _SHORT_YEAR.sub(r"\g<1>20\2", day) for day in days}
    texts = ["\n".join(message.parts).strip() for message in messages]
    lines = [message.line for message in messages]
    columns = {
        "time": [f"{days[message.day]} {message.clock}".strip() for message in messages],
        "author": [message.author for message in messages],
        "text": [_NOTICE.sub("", _AROUND_NAME.sub("", text)) for text in texts],
    }
    bad = {row: errors.pop(line) for row, line in enumerate(lines) if line in errors}
    return Chunk(columns=columns, lines=lines, errors=bad)


def is_irc(lines: list[str]) -> bool:
    """Whether a file's first `lines` are an IRC log's. A level may be written `<info>` too."""
    found = [match for line in lines if (match := _IRC.match(line))]
    said = [match["nick"] for match in found if match["clock"] and match["nick"]]
    if not said or any(_LEVEL.fullmatch(nick) or nick.isdecimal() for nick in said):
        return False
    return 2 * sum(bool(match["nick"] or match["actor"]) for match in found) > len(lines)


def read_irc(stream: Stream) -> Iterator[Chunk]:
    """A line that lacks a date or a time has that of the line above.

    The first date is the one in the file's name, or else 1 January 1970.
    """
    day, clock = _day_in(PurePath(stream.name).name) or date(1970, 1, 1), "00:00"
    for chunk in read_plain_lines(stream):
        for row, line in enumerate(chunk.rows):
            if row in chunk.errors or not (found := _IRC.match(line.strip())):
                continue
            if stated := _day_in(found["day"] or "") or _irssi_day(line):
                day, clock = stated, "00:00"
            elif found["clock"] and found["clock"][:2] < clock[:2] and day < date.max:
                day += timedelta(1)  # past midnight
            clock = found["clock"] or clock
            chunk.rows[row] = {
                "time": f"{found['day'] or day} {clock}",
                "author": found["nick"] or found["actor"],
                "text": found["text"],
                "kind": "message" if found["nick"] else "system",
            }
        chunk.genre = "chat"
        yield chunk


def _day_in(text: str) -> date | None:
    found = re.search(r"(?<!\d)(19|20)\d\d-?\d\d-?\d\d(?!\d)", text)
    with suppress(ValueError):
        return date.fromisoformat(found[0]) if found else None
    return None


def _irssi_day(line: str) -> date | None:
    found = _IRSSI_DAY.match(line)
    with suppress(ValueError):
        return datetime.strptime(found.expand(r"\1 \2"), "%b %d %Y").date() if found else None
    return None
