"""Kafka's messages as records, each with a time."""

import math
import re
from datetime import UTC, datetime
from typing import Any

from l3m_fast.io.sources import lines
from l3m_fast.io.sources.backlog import Message
from l3m_fast.io.sources.delivery import Options
from l3m_fast.records import Fields, Wants
from l3m_fast.records.view import as_record

# A schema registry's frame is a zero byte and the schema's number.
_FRAMED_JSON = re.compile(rb'\0....\s*[{\["]', re.DOTALL)
_FRAME = 5
_OVERHEAD = 200
"""Roughly the bytes that holding a message costs besides its value."""
_YEAR_10000 = 253402300800000
_TIME = Wants(numbers=("time",))


class RecordReader:
    def __init__(self, options: Options, fields: Fields) -> None:
        self._plain, self._encoding = options.format == "lines", options.encoding
        self._times = Fields(fields.mapping, None, fields.date_order)
        self._bare = [fields.mapping.get(role) or role for role in ("text", "vector")]
        self._time_field = fields.mapping.get("time", "time")

    def read(self, events: list[Any]) -> list[Message]:
        """A record that has no time of its own is given its message's timestamp."""
        values = [event.value() for event in events]
        binary = [] if self._encoding else [r for r, v in enumerate(values) if v[:1] == b"\0"]
        for row in binary:
            values[row] = values[row][_FRAME:] if _FRAMED_JSON.match(values[row]) else values[row]
        chunk = lines.parse_each(values, self._plain, self._encoding)
        for row in binary:
            if values[row][:1] == b"\0":
                chunk.errors[row] = "the message is binary, such as Avro or Protobuf; send JSON"
        batch = self._times.batch(chunk, _TIME)
        messages = []
        for row, (event, when) in enumerate(zip(events, batch.numbers[:, 0].tolist(), strict=True)):
            record, sent = chunk.rows[row], event.timestamp()[1]
            if math.isnan(when):
                when = sent / 1000
                if self._time_field and row not in batch.errors and 0 < sent < _YEAR_10000:
                    written = datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
                    record = as_record(record, *self._bare) | {self._time_field: written}
            place = event.partition(), event.offset()
            size = len(values[row]) + _OVERHEAD
            messages.append(Message(when, sent, *place, size, record, chunk.errors.get(row)))
        return messages
