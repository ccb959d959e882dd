"""A Kafka topic as input. The offsets in the state, not the broker's, say what is counted."""

import heapq
import logging
import time
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from l3m_fast.io.kafka_client import Connection, read_settings
from l3m_fast.io.sources import lines
from l3m_fast.io.sources.addresses import Topic
from l3m_fast.io.sources.delivery import Delivery, Options, Stored
from l3m_fast.records import Chunk
from l3m_fast.records.chunk import CHUNK_ROWS

_LOOK_FOR_PARTITIONS = 60.0
_JOINING = 60.0
"""Seconds that a group may take to give up on a killed member; its default is 45."""

_log = logging.getLogger("l3m_fast")


class Messages:
    """A `delivery.Source`. Unless the settings name a group, it reads every partition."""

    def __init__(self, topic: Topic, options: Options, stored: Stored) -> None:
        if options.format not in (None, "jsonl", "json", "lines"):
            raise ValueError(f"{topic}: a message is JSON, or text under --format lines")
        self.finished = self.failed = False
        self._topic, self._options = topic, options
        given = read_settings(options.kafka_config, "consumer")
        self._grouped = "group.id" in given
        self._from_end = given.get("auto.offset.reset") in ("latest", "largest", "end")
        defaults = {
            "group.id": f"l3m-fast-{PurePath(options.state or '').stem}",
            "auto.offset.reset": "earliest",
            "fetch.queue.backoff.ms": 10,  # a full queue would pause the fetching for a second
        }
        if not self._grouped:  # then it only bounds how long a commit waits for a dead broker
            defaults["session.timeout.ms"] = 6000
        fixed = {"enable.auto.commit": False, "enable.partition.eof": True}
        self._kafka = Connection(topic, "consumer", defaults | given | fixed, options.timeout)
        self._client = self._kafka.client
        self._ends: dict[int, int] = {}
        """For each partition that is ours: its end when it became so."""
        self._behind: set[int] = set()
        self._uncommitted: dict[int, int] = {}
        self._joined = False
        try:
            cluster, partitions = self._kafka.describe()
            self._source = f"kafka {cluster} {topic.name}"
            self._next = {int(name): at for name, at in stored(self._source).items()}
            with self._kafka.reporting():
                self._begin(partitions)
        except BaseException:
            self.close()
            raise
        self._heard = self._looked = time.monotonic()

    def poll(self, patience: float) -> Iterator[Delivery]:
        if self._options.follow and not self._grouped:
            self._look_for_partitions()
        with self._kafka.reporting():
            first = self._client.poll(patience)
            events = [] if first is None else [first, *self._client.consume(CHUNK_ROWS - 1, 0)]
            before = self._next.copy()
            messages = self._new_messages(events)
        if moved := {str(part): at for part, at in self._next.items() if at != before.get(part)}:
            yield Delivery(self._chunk(messages), lambda bad: {self._source: moved})
        if self._options.follow:
            return
        self.finished = self._joined and not self._behind
        allowed = self._options.timeout + _JOINING * (not self._joined)
        if first is None and not self.finished and time.monotonic() - self._heard > allowed:
            raise self._kafka.silence()
        if first is not None:
            self._heard = time.monotonic()

    def acknowledge(self) -> None:
        library = self._kafka.library
        offsets = [self._place(*pair) for pair in self._uncommitted.items()]
        if offsets and (self._grouped or self._options.state):
            try:
                self._client.commit(offsets=offsets, asynchronous=False)
            except library.KafkaException as error:
                self._kafka.warn(f"offsets were not committed: {error.args[0].str()}")
                self.failed |= not (self._options.follow or self._options.state)
                return
        self._uncommitted.clear()

    def close(self) -> None:
        self._client.close()

    def _place(self, partition: int, *offset: int) -> Any:
        return self._kafka.library.TopicPartition(self._topic.name, partition, *offset)

    def _begin(self, partitions: list[int]) -> None:
        if self._grouped:
            self._client.subscribe(
                [self._topic.name], on_assign=self._on_assign, on_revoke=self._on_revoke
            )
        else:
            self._take(partitions, self._from_end and not self._next)
            self._joined = True

    def _take(self, partitions: list[int], from_end: bool) -> None:
        """Read these partitions from where the state has got to, outside of any group."""
        places = []
        for partition in partitions:
            first, end = self._own(partition)
            start = end if from_end else max(first, self._next.get(partition, 0))
            if start > self._next.get(partition, start):
                _log.warning(
                    f"Warning: {self._topic}/{partition}: the broker deleted offsets "
                    f"{self._next[partition]} to {start - 1} before they were read."
                )
            places.append(self._place(partition, start))
        self._client.incremental_assign(places)

    def _own(self, partition: int) -> tuple[int, int]:
        """Take charge of a partition, and give its first offset and its end."""
        edges = self._client.get_watermark_offsets(self._place(partition), self._options.timeout)
        if edges is None:
            raise self._kafka.silence()
        first, end = edges
        if self._next.get(partition, 0) > end:
            _log.warning(
                f"Warning: {self._topic}/{partition} ends before the stored offset, so the topic "
                "was made anew; it is read from its start."
            )
            del self._next[partition]
        self._ends[partition] = end
        self._behind.add(partition)
        return first, end

    def _on_assign(self, _: Any, places: list[Any]) -> None:
        for place in places:
            self._own(place.partition)
        self._joined, self._heard = True, time.monotonic()

    def _on_revoke(self, _: Any, places: list[Any]) -> None:
        for place in places:
            self._ends.pop(place.partition, None)
            self._uncommitted.pop(place.partition, None)
            self._behind.discard(place.partition)
        self._joined, self._heard = False, time.monotonic()

    def _look_for_partitions(self) -> None:
        if time.monotonic() - self._looked < _LOOK_FOR_PARTITIONS:
            return
        try:
            with self._kafka.reporting():
                for partition in self._kafka.describe()[1]:
                    if partition not in self._ends:
                        self._take([partition], False)
        except OSError as error:
            _log.warning(f"Warning: {error}")
        self._looked = time.monotonic()

    def _new_messages(self, events: list[Any]) -> list[Any]:
        """Those that no run has taken yet, by time as far as each partition's order allows."""
        queues: dict[int, list[Any]] = {}
        ours = set(self._ends)  # any other has just gone to another member
        for event in events:
            partition, offset, error = event.partition(), event.offset(), event.error()
            if error is not None and error.code() != error._PARTITION_EOF:
                self._fault(error)
            elif partition not in ours:
                continue
            elif error is not None and offset < self._next.get(partition, 0):
                if self._start_again(partition):
                    ours.remove(partition)
            else:
                stop = offset + (error is None)
                if stop > self._next.get(partition, -1):
                    self._next[partition] = stop
                    if error is None and event.value() is not None:  # not a tombstone
                        queues.setdefault(partition, []).append(event)
                self._uncommitted[partition] = stop
                if error is not None or stop >= self._ends[partition]:
                    self._behind.discard(partition)
        return list(heapq.merge(*queues.values(), key=lambda message: message.timestamp()[1]))

    def _start_again(self, partition: int) -> bool:
        """If its leader confirms that a partition was made anew, go back for what was dropped."""
        first, _ = self._own(partition)
        if anew := partition not in self._next:
            self._next[partition] = first
            self._client.seek(self._place(partition, first))
        return anew

    def _fault(self, error: Any) -> None:
        if not (error.retriable() or error.code() in (error._MAX_POLL_EXCEEDED, error._TRANSPORT)):
            raise OSError(f"{self._topic}: {error.str()}")
        self._kafka.warn(error.str())

    def _chunk(self, messages: list[Any]) -> Chunk:
        values = [message.value() for message in messages]
        chunk = lines.parse_each(values, self._options.format == "lines", self._options.encoding)
        names = {partition: f"{self._topic}/{partition}" for partition in self._ends}
        chunk.sources = [names[message.partition()] for message in messages]
        chunk.lines = [message.offset() for message in messages]
        return chunk
