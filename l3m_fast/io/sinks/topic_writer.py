"""Answers to a Kafka topic, a message each."""

from typing import TYPE_CHECKING, Any

from l3m_fast.io.kafka_client import Connection, read_settings
from l3m_fast.io.sinks.json_lines import encode
from l3m_fast.io.sources.addresses import Topic
from l3m_fast.records import Chunk

if TYPE_CHECKING:
    from l3m_fast import Assignments


class TopicWriter:
    def __init__(self, topic: Topic, carry: bool, config: str | None, timeout: float) -> None:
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
        self._carry = carry
        self._failure: str | None = None
        self._kafka.describe()

    def write(self, answers: "Assignments", chunk: Chunk) -> None:
        """Returns only once the brokers have every message."""
        producer, topic = self._kafka.client, self._kafka.topic
        lines = encode(answers, chunk, self._carry).splitlines()
        with self._kafka.reporting():
            for line, id in zip(lines, answers.id, strict=True):
                key = None if id is None else str(id)
                try:
                    producer.produce(topic.name, line, key)
                except BufferError:
                    self._flush()
                    producer.produce(topic.name, line, key)
            self._flush()

    def _flush(self) -> None:
        while self._kafka.client.flush(0.2):  # in steps, between which Python handles signals
            pass
        if self._failure:
            raise OSError(f"{self._kafka.topic}: answers were not delivered: {self._failure}")

    def _report(self, error: Any, _: Any) -> None:
        if error is not None:
            self._failure = error.str()
