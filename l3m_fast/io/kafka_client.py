"""A Kafka client for one topic, with its settings from a file."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from l3m_fast.extras import require
from l3m_fast.io.sources.addresses import Topic

Role = Literal["consumer", "producer"]

_WARN_EVERY = 60.0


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
    """A consumer or producer (`client`), whose errors are reported under the name of the topic."""

    def __init__(self, topic: Topic, role: Role, settings: dict[str, Any], timeout: float) -> None:
        self.library = require("confluent_kafka", "kafka")
        self.topic, self.timeout = topic, timeout
        self._cause: str | None = None
        self._warned = -_WARN_EVERY
        # The library's own log would repeat each failure many times a second.
        settings = {"log_level": 7 if "debug" in settings else 0} | settings
        settings |= {"bootstrap.servers": topic.brokers, "error_cb": self._note}
        with self.reporting():
            self.client = getattr(self.library, role.title())(settings)

    def describe(self) -> tuple[str, list[int]]:
        """The id of the brokers' cluster, and the topic's partitions."""
        codes = self.library.KafkaError
        try:
            found = self.client.list_topics(self.topic.name, self.timeout)
        except self.library.KafkaException:
            self._warned = time.monotonic()  # the poll finds the cause; do not also warn of it
            self.client.poll(0)
            raise self.silence() from None
        topic = found.topics[self.topic.name]
        if topic.error is not None and topic.error.code() != codes.LEADER_NOT_AVAILABLE:
            raise OSError(f"{self.topic}: {topic.error.str()}")
        return found.cluster_id or self.topic.brokers, sorted(topic.partitions)

    def silence(self) -> OSError:
        cause = f" ({self._cause})" if self._cause else ""
        return OSError(f"{self.topic}: no answer from the brokers in {self.timeout:g} s{cause}")

    def warn(self, why: object) -> None:
        """Warn of a fault that will be retried, at most once a minute."""
        if time.monotonic() - self._warned >= _WARN_EVERY:
            self._warned = time.monotonic()
            logging.getLogger("l3m_fast").warning(f"Warning: {self.topic}: {why}")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Raise OSError in place of the library's errors."""
        try:
            yield
        except self.library.KafkaException as error:
            raise OSError(f"{self.topic}: {error.args[0].str()}") from None

    def _note(self, error: Any) -> None:
        if error.code() != self.library.KafkaError._ALL_BROKERS_DOWN:
            self._cause = error.str()
        else:
            self.warn(f"{self._cause or error.str()}; trying again")
