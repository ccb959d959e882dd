"""Mail: an mbox, or one message in an .eml file."""

import re
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import parseaddr, parsedate_to_datetime
from typing import Any

from l3m_fast.io.sources.byte_stream import TOO_LONG, Stream, whole_lines
from l3m_fast.records import Chunk
from l3m_fast.records.values import MAX_RECORD

# A line of a body may also begin with "From ", but has no time of day after one word.
SEPARATOR = re.compile(rb"^From \S+ +(\w{3},? .*\d\d:\d\d.*)$", re.MULTILINE)
_ID = re.compile(r"<[^<>\s]+>")
_LONGEST_HEADER = 2000
"""The email package takes time quadratic in a header's length."""


def read_mail(stream: Stream) -> Iterator[Chunk]:
    """Only a message's first 16 MiB are kept: its text is there, before any large attachment."""
    message, start, line, received = bytearray(), 1, 1, b""
    for run in whole_lines(stream.text_blocks()):
        done = []
        for at, part in enumerate(SEPARATOR.split(run or b"")):
            if at % 2:
                done.append((start, bytes(message), received))
                message, start, received = bytearray(), line, part
            elif len(message) <= MAX_RECORD:
                message += part
            line += part.count(b"\n")
        message += b"\n"
        line += 1
        yield _chunk(done)
    yield _chunk([(start, bytes(message), received)])


def _chunk(messages: list[tuple[int, bytes, bytes]]) -> Chunk:
    lines: list[int] = []
    chunk = Chunk([], lines=lines, genre="mail")
    for line, data, received in messages:
        if data.strip():
            try:
                record = _record(data.lstrip(), received.decode("latin-1"))
            except Exception as error:  # the email package fails in many ways on broken headers
                record = {}
                chunk.errors[len(lines)] = f"the message cannot be read: {error}"
            chunk.rows.append(record)
            lines.append(line)
    return chunk


def _record(data: bytes, received: str) -> dict[str, Any]:
    message = message_from_bytes(data, EmailMessage, policy=_POLICY)
    if not message.keys():
        raise ValueError("it has no headers")
    body = message.get_body(("plain", "html"))
    if len(data) > MAX_RECORD and body is [*message.walk()][-1]:
        raise ValueError(TOO_LONG)
    raw = {name.lower(): str(value) for name, value in message.raw_items()}
    answered = _ID.findall(raw.get("in-reply-to", "")) or _ID.findall(raw.get("references", ""))
    record = {
        "id": [*_ID.findall(id := raw.get("message-id", "")), id.strip()][0],
        "title": str(message.get("subject", "")).strip(),
        "text": "" if body is None else _text(body),
        "time": _time(raw.get("date", ""), received),
        "author": parseaddr(raw.get("from", "")[:_LONGEST_HEADER])[1],
        "parent": answered and answered[-1],
    }
    return {name: value for name, value in record.items() if value or name == "text"}


def _text(part: Any) -> str:
    data = part.get_payload(decode=True)
    try:
        text: str = data.decode(part.get_content_charset("utf-8"), "replace")
    except LookupError:
        text = data.decode("utf-8", "replace")
    return re.sub(r"(?m)^>(>*From )", r"\1", text).strip()


def _time(*dates: str) -> str | None:
    """When it was sent or, if that is missing or cannot be read, when it was received."""
    for date in dates:
        with suppress(ValueError, OverflowError):
            return parsedate_to_datetime(date).isoformat()
    return None


_POLICY = policy.default.clone(
    header_factory=lambda name, value: policy.default.header_factory(name, value[:_LONGEST_HEADER])
)
