"""Answers to a Kafka topic, a message each."""

import logging
from typing import Any

from l3m_fast.io.kafka_client import Connection, read_settings
from l3m_fast.io.sinks.json_lines import ENCODER, encode_rows
from l3m_fast.io.sinks.output_rows import Rows
from l3m_fast.io.sources.addresses import Topic

_TOO_LARGE = ("MSG_SIZE_TOO_LARGE", "RECORD_LIST_TOO_LARGE")
_NO_ROOM = ENCODER.encode({"error": "the answer is too large for the topic"})

_Message = tuple[bytes, bytes | None]
"""A value and its key."""


class TopicWriter:
    def __init__(self, topic: Topic, config: str | None, timeout: float) -> None:
        defaults = {
            "enable.idempotence": True,
            "partitioner": "murmur2_random",  # as Java's clients do, so that topics can be joined
            "delivery.timeout.ms": round(timeout * 1000),
        }
        fixed = {"on_delivery": self._report, "delivery.report.only.error": True}
        given = read_settings(config, "producer")
        if "message.timeout.ms" in given:  # the same setting by its other name
            del defaults["delivery.timeout.ms"]
        self._kafka = Connection(topic, "producer", defaults | given | fixed, timeout)
        self._failure: str | None = None
        self._too_large: set[_Message] = set()
        self._kafka.describe(timeout)

    def write(self, rows: Rows) -> None:
        """Returns only once the brokers have a message for every row."""
        keys = [None if id is None else str(id).encode() for id in rows.columns["id"]]
        messages = list(zip(encode_rows(rows).splitlines(), keys, strict=True))
        if not (refused := self._send(messages)):
            return
        # A broker refuses a whole batch, so each of its messages is tried alone, then cut down.
        bare = encode_rows(rows._replace(records=None)).splitlines()
        for message, answer in zip(messages, bare, strict=True):
            if message in refused and self._send([message]):
                if self._send([(answer, message[1])]) and self._send([(_NO_ROOM, None)]):
                    raise OSError(f"{self._kafka.topic}: its limit on a message's size is too low")
                logging.getLogger("l3m_fast").warning(
                    f"Warning: {self._kafka.topic}: a message was too large, and was cut down to "
                    f"its answer: {answer[:200].decode(errors='ignore')}"
                )

    def _send(self, messages: list[_Message]) -> set[_Message]:
        """Deliver messages, and return those that were refused for their size."""
        producer, name = self._kafka.client, self._kafka.topic.name
        self._too_large = set()
        for message in messages:
            try:
                try:
                    producer.produce(name, *message)
                except BufferError:
                    self._flush()
                    producer.produce(name, *message)
            except self._kafka.library.KafkaException as error:
                self._note(error.args[0], message)
        self._flush()
        return self._too_large

    def _flush(self) -> None:
        while self._kafka.client.flush(0.2):  # in steps, between which Python handles signals
            pass
        if self._failure:
            raise OSError(f"{self._kafka.topic}: answers were not delivered: {self._failure}")

    def _report(self, error: Any, message: Any) -> None:
        if error is not None:
            self._note(error, (message.value(), message.key()))

    def _note(self, error: Any, message: _Message) -> None:
        if error.name() in _TOO_LARGE:
            self._too_large.add(message)
        else:
            self._failure = error.str()
