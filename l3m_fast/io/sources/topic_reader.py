"""A Kafka topic as input. The offsets in the state, not the broker's, say what is counted.

Whatever goes wrong with a position (retention overtook it, the topic was made anew, a query
failed), the cure is the same: hand over what is held, then *restart*, which asks the broker where
each partition begins and ends and reads on from the stored offsets.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from l3m_fast.io.kafka_client import Connection, Refused, read_settings
from l3m_fast.io.sources.addresses import Topic
from l3m_fast.io.sources.backlog import Backlog, Message
from l3m_fast.io.sources.delivery import Delivery, Options, Stored
from l3m_fast.io.sources.topic_records import RecordReader
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.chunk import CHUNK_ROWS

_LOOK_EVERY = 5.0
"""Seconds between looks for new partitions, while a followed topic is idle."""
_LOOK_TIMEOUT = 2.0
_JOINING = 60.0
"""Seconds that a group may take to give up on a killed member; its default is 45."""
_BATCHES_AT_ONCE = 64
_TOPIC_ID = "topic id"
"""The one mark that is not a partition's offset."""

_log = logging.getLogger("l3m_fast")


@dataclass
class _Partition:
    """A partition that this consumer reads."""

    fetched: int
    """The offset past all that the client has handed over."""
    end: int
    """Its end when the reading began or, under --follow, as last heard."""
    behind: bool
    """There is more to fetch, which the other partitions' messages must wait for."""
    committed: int | None = None
    paused: bool = False


class TopicReader:
    """A `delivery.Source`. Unless the settings name a group, it reads every partition."""

    def __init__(self, topic: Topic, options: Options, stored: Stored, fields: Fields) -> None:
        if options.format not in (None, "jsonl", "json", "lines"):
            raise ValueError(f"{topic}: a message is JSON, or text under --format lines")
        self.finished = self.failed = False
        self._topic, self._options = topic, options
        self._records, self._backlog = RecordReader(options, fields), Backlog()
        self._partitions: dict[int, _Partition] = {}
        given = read_settings(options.kafka_config, "consumer")
        self._grouped = "group.id" in given
        self._commits = self._grouped or bool(options.state)
        self._from_end = given.get("auto.offset.reset") in ("latest", "largest", "end")
        # Which call assigns partitions depends on the group's protocol.
        self._incremental = (
            not self._grouped
            or "cooperative" in given.get("partition.assignment.strategy", "")
            or given.get("group.protocol") == "consumer"
        )
        settings = given | {"allow.auto.create.topics": False}
        self._admin = Connection(topic, "admin", settings, options.timeout)
        self._source = f"kafka {self._admin.describe(options.timeout).cluster_id} {topic.name}"
        self._marks = stored(self._source)
        self._topic_id = self._marks.get(_TOPIC_ID)
        self._next = {int(name): at for name, at in self._marks.items() if name != _TOPIC_ID}
        """For each partition, the offset past all that has been delivered."""
        self._kafka = Connection(topic, "consumer", self._settings(given), options.timeout)
        self._client = self._kafka.client
        self._joined = self._made_anew = False
        self._restart_due = True
        self._looked = self._heard = time.monotonic()

    def poll(self, patience: float) -> Iterator[Delivery]:
        if self._restart_due and not self._backlog:
            self._try(self._restart)
            time.sleep(patience * self._restart_due)
        if not self._restart_due:
            self._try(self._fetch, patience)
        messages = self._backlog.take(CHUNK_ROWS, self._behind())
        for number, partition in self._partitions.items():
            self._next[number] = self._backlog.first_offset(number, partition.fetched)
        if moved := self._changed_marks():
            yield Delivery(self._chunk(messages), lambda bad: {self._source: moved})
        if messages:
            self._heard = time.monotonic()
        self._check_progress()

    def acknowledge(self) -> None:
        due = {n: p for n, p in self._partitions.items() if p.committed != self._next.get(n)}
        if not (due and self._commits) or self._restart_due:
            return
        offsets = [self._place(number, self._next[number]) for number in due]
        try:
            self._client.commit(offsets=offsets, asynchronous=False)
        except self._kafka.library.KafkaException as error:
            if not self._drops_own_group(error.args[0]):
                self._kafka.warn(f"offsets were not committed: {error.args[0].str()}")
                self.failed |= not (self._options.follow or self._options.state)
            return
        for number, partition in due.items():
            partition.committed = self._next[number]

    def stop(self) -> None:
        self.finished = True

    def close(self) -> None:
        self._client.close()

    def _settings(self, given: dict[str, str]) -> dict[str, Any]:
        defaults = {
            "group.id": f"l3m-fast-{PurePath(self._options.state or '').stem}",
            "fetch.queue.backoff.ms": 10,  # a full queue would pause the fetching for a second
        }
        if not self._grouped:  # then it only bounds how long a commit waits for a dead broker
            defaults["session.timeout.ms"] = 6000
        # The client would silently skip from an offset that is gone.
        fixed = {"auto.offset.reset": "error", "enable.auto.commit": False}
        return defaults | given | fixed | {"enable.partition.eof": True}

    def _place(self, partition: int, *offset: int) -> Any:
        return self._kafka.library.TopicPartition(self._topic.name, partition, *offset)

    def _changed_marks(self) -> dict[str, Any]:
        """The marks that differ from those last handed over. None deletes one."""
        old = self._marks
        new = self._marks = {str(n): at for n, at in self._next.items()} | {
            _TOPIC_ID: self._topic_id
        }
        return {name: new.get(name) for name in new | old if new.get(name) != old.get(name)}

    def _behind(self) -> set[int]:
        if self._restart_due:
            return set()
        return {number for number, partition in self._partitions.items() if partition.behind}

    def _check_progress(self) -> None:
        """Finish at the topic's end, and give up on partitions from which nothing comes."""
        waiting = self._behind() or self._restart_due or not self._joined
        self.finished |= not (self._options.follow or waiting or self._backlog)
        allowed = self._options.timeout + _JOINING * (self._grouped and not self._joined)
        if waiting and time.monotonic() - self._heard > allowed:
            if not self._options.follow:
                raise self._kafka.silence()
            for number in filter(self._backlog.is_short, self._behind()):
                self._partitions[number].behind = False

    def _try(self, step: Callable[..., None], *arguments: Any) -> None:
        """Run a step. If the brokers fail it, warn and restart."""
        try:
            with self._kafka.reporting():
                step(*arguments)
        except Refused:
            raise
        except OSError as error:
            self._kafka.warn(f"{error}; trying again")
            self._restart_due = True

    def _restart(self) -> None:
        with self._kafka.reporting():
            self._on_revoke(None, list(map(self._place, self._partitions)))
            (self._client.unsubscribe if self._grouped else self._client.unassign)()
            self._layout = _, topic_id, numbers = self._admin.describe(self._options.timeout)
            self._kafka.describe(self._options.timeout)  # tells the consumer of new partitions
            if topic_id and self._topic_id not in (None, topic_id):
                _log.warning(f"Warning: {self._topic} was made anew; it is read from its start.")
                self._next, self._made_anew = {}, True
            self._topic_id, self._restart_due = topic_id, False
            if self._grouped:
                self._client.subscribe(
                    [self._topic.name],
                    on_assign=lambda _, places: self._try(self._assign, places),
                    on_revoke=self._on_revoke,
                )
            else:
                self._assign(list(map(self._place, numbers)))

    def _assign(self, places: list[Any]) -> None:
        """Begin to read these partitions, each from the state's or the group's offset."""
        known = self._next.copy()
        if self._grouped and places and not self._made_anew:
            for place in self._client.committed(places, self._options.timeout):
                if place.offset > known.get(place.partition, -1):
                    known[place.partition] = place.offset
        from_end = self._from_end and not known and not self._made_anew
        found = {p.partition: self._locate(p.partition, known, from_end) for p in places}
        starts = [self._place(number, partition.fetched) for number, partition in found.items()]
        (self._client.incremental_assign if self._incremental else self._client.assign)(starts)
        self._partitions |= found
        self._joined, self._made_anew, self._heard = True, False, time.monotonic()

    def _locate(self, number: int, known: dict[int, int], from_end: bool) -> _Partition:
        edges = self._client.get_watermark_offsets(self._place(number), self._options.timeout)
        if edges is None:
            raise self._kafka.silence()
        first, end = edges
        start = known.get(number, end if from_end else first)
        if start < first:
            _log.warning(
                f"Warning: {self._topic}/{number}: the broker deleted offsets {start} to "
                f"{first - 1} before they were read."
            )
        elif start > end:
            _log.warning(
                f"Warning: {self._topic}/{number} ends before the stored offset, so the topic "
                "was made anew; it is read from its start."
            )
        start = start if first <= start <= end else first
        return _Partition(start, end, behind=start < end)

    def _on_revoke(self, _: Any, places: list[Any]) -> None:
        for place in places:
            self._backlog.drop(place.partition)
            if (partition := self._partitions.pop(place.partition, None)) and partition.paused:
                self._client.resume([place])
        if places:
            self._joined, self._heard = False, time.monotonic()

    def _fetch(self, patience: float) -> None:
        """Move all that the client has ready into the backlog."""
        ready = self._backlog and not any(map(self._backlog.is_short, self._behind()))
        first = self._client.poll(0 if ready else patience)
        events = [] if first is None else [first, *self._client.consume(CHUNK_ROWS - 1, 0)]
        # Messages of a topic that was made anew must not be admitted at the old one's offsets.
        if self._options.follow and time.monotonic() - self._looked > _LOOK_EVERY * (not events):
            self._look_at_topic()
        for _ in range(_BATCHES_AT_ONCE):
            if self._restart_due:
                return
            self._admit(events)
            self._limit_backlog()
            if len(events) < CHUNK_ROWS:
                return
            events = self._client.consume(CHUNK_ROWS, 0)
        self._admit(events)

    def _look_at_topic(self) -> None:
        """Restart if it was made anew or has more partitions. The client would not notice."""
        with suppress(OSError):  # the consumer reports a dead broker or a missing topic itself
            self._restart_due |= self._admin.describe(_LOOK_TIMEOUT) != self._layout
        self._looked = time.monotonic()

    def _admit(self, events: list[Any]) -> None:
        """Add the messages to the backlog, and note how far each partition has got."""
        messages, at_end = [], {}
        for event in events:
            number, error = event.partition(), event.error()
            if error is not None and error.code() != error._PARTITION_EOF:
                self._fault(error)
            elif partition := self._partitions.get(number):  # or another member has just got it
                stop = event.offset() + (error is None)
                # A tombstone has no value.
                if error is None and stop > partition.fetched and event.value() is not None:
                    messages.append(event)
                partition.fetched = max(partition.fetched, stop)
                at_end[number] = error is not None
        if at_end.keys() & self._behind():
            self._heard = time.monotonic()
        for number, ended in at_end.items():
            partition = self._partitions[number]
            if self._options.follow:
                place = self._place(number)
                partition.end = self._client.get_watermark_offsets(place, cached=True)[1]
            partition.behind = not ended and partition.fetched < partition.end
        if messages:
            self._backlog.add(self._records.read(messages))

    def _limit_backlog(self) -> None:
        """Pause a partition that has filled its share, until half of that has been taken."""
        for number, partition in self._partitions.items():
            fullness = self._backlog.fullness(number, len(self._partitions))
            if (pause := fullness > (0.5 if partition.paused else 1)) != partition.paused:
                (self._client.pause if pause else self._client.resume)([self._place(number)])
                partition.paused = pause

    def _fault(self, error: Any) -> None:
        """Raise a refusal, and restart after a lost position. The client retries other faults."""
        if error.code() == error._AUTO_OFFSET_RESET:
            self._restart_due = True
        elif self._drops_own_group(error):
            return
        elif isinstance(failure := self._kafka.failure(error), Refused):
            raise failure
        else:
            self._restart_due |= error.code() in (error.UNKNOWN_TOPIC_OR_PART, error._UNKNOWN_TOPIC)
            self._kafka.warn(f"{error.str()}; trying again")

    def _drops_own_group(self, error: Any) -> bool:
        """Stop committing if the group that only shows the lag is not ours to use."""
        denied = not self._grouped and error.code() == error.GROUP_AUTHORIZATION_FAILED
        self._commits &= not denied
        return bool(denied)

    def _chunk(self, messages: list[Message]) -> Chunk:
        names = {number: f"{self._topic}/{number}" for number in self._partitions}
        return Chunk(
            [message.record for message in messages],
            sources=[names[message.partition] for message in messages],
            lines=[message.offset for message in messages],
            errors={row: message.error for row, message in enumerate(messages) if message.error},
        )
