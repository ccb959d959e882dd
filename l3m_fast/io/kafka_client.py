"""A Kafka client for one topic, with its settings from a file."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from l3m_fast.extras import require
from l3m_fast.io.sources.addresses import Topic

Role = Literal["consumer", "producer"]

_WARN_EVERY = 60.0


class Layout(NamedTuple):
    cluster_id: str
    topic_id: str | None
    """A topic that is made anew has another."""
    partitions: list[int]


class Refused(OSError):
    """The brokers deny a right, or the client cannot go on."""


def read_settings(path: str | None, role: Role) -> dict[str, str]:
    """The NAME=VALUE lines of a file. "consumer." or "producer." limits one to that role."""
    shared: dict[str, str] = {}
    own: dict[str, str] = {}
    for number, line in enumerate(Path(path).read_text("utf-8-sig").split("\n") if path else (), 1):
        name, equals, value = (part.strip() for part in line.partition("="))
        if name.startswith(("#", "!")) or not line.strip():
            continue
        if not equals or len(name.split()) != 1:  # the line may hold a password: never quote it
            raise ValueError(f"{path}, line {number}: write a setting as NAME=VALUE")
        prefix, _, rest = name.partition(".")
        if prefix not in ("consumer", "producer"):
            shared[name] = value
        elif prefix == role:
            own[rest] = value
    return shared | own


class Connection:
    """A Kafka `client`, whose errors are reported under the name of the topic."""

    def __init__(
        self, topic: Topic, role: Role | Literal["admin"], settings: dict[str, Any], timeout: float
    ) -> None:
        self.library = library = require("confluent_kafka", "kafka")
        self.topic, self.timeout = topic, timeout
        self._cause: str | None = None
        self._warned = math.inf if role == "admin" else -math.inf  # it would repeat the consumer
        # The library's own log would repeat each failure many times a second.
        settings = {"log_level": 7 if "debug" in settings else 0} | settings
        settings |= {"bootstrap.servers": topic.brokers, "error_cb": self._note}
        admin = require("confluent_kafka.admin", "kafka").AdminClient
        kinds = {"consumer": library.Consumer, "producer": library.Producer, "admin": admin}
        with self.reporting():
            self.client = kinds[role](settings)

    def describe(self, timeout: float) -> Layout:
        """Ask the brokers about the topic. Raises OSError unless it can be used."""
        try:
            found = self.client.list_topics(self.topic.name, timeout)
        except self.library.KafkaException:
            # The poll finds the cause. It goes into the error, so it needs no warning.
            self._warned = max(self._warned, time.monotonic())
            self.client.poll(0)
            raise self.silence() from None
        topic, topic_id = found.topics[self.topic.name], None
        if topic.error is not None and topic.error.code() != topic.error.LEADER_NOT_AVAILABLE:
            raise self.failure(topic.error)
        # Only an admin client can ask for the id, and it asks a controller, which a mock lacks.
        if hasattr(self.client, "describe_topics") and found.controller_id in found.brokers:
            topics = self.library.TopicCollection([self.topic.name])
            with self.reporting():
                (asked,) = self.client.describe_topics(topics, request_timeout=timeout).values()
                topic_id = str(asked.result().topic_id)
        return Layout(found.cluster_id or self.topic.brokers, topic_id, sorted(topic.partitions))

    def silence(self) -> OSError:
        cause = f" ({self._cause})" if self._cause else ""
        return OSError(f"{self.topic}: no answer from the brokers in {self.timeout:g} s{cause}")

    def failure(self, error: Any) -> OSError:
        """The library's error as an exception: `Refused` if trying again cannot help."""
        lasting = error.fatal() or error.name().endswith("AUTHORIZATION_FAILED")
        return (Refused if lasting else OSError)(f"{self.topic}: {error.str()}")

    def warn(self, why: object) -> None:
        """Warn of a fault that will be retried, at most once a minute."""
        if time.monotonic() - self._warned >= _WARN_EVERY:
            self._warned = time.monotonic()
            told = str(why).removeprefix(f"{self.topic}: ")
            logging.getLogger("l3m_fast").warning(f"Warning: {self.topic}: {told}")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Raise OSError in place of the library's errors."""
        try:
            yield
        except self.library.KafkaException as error:
            raise self.failure(error.args[0]) from None

    def _note(self, error: Any) -> None:
        if error.code() != error._ALL_BROKERS_DOWN:
            self._cause = error.str()
        else:
            self.warn(f"{self._cause or 'no broker can be reached'}; trying again")
