"""Merge the partitions of a topic into one stream, in order of time.

A consumer gets a megabyte of each partition in turn, which may be an hour of a busy partition and
a month of a quiet one. So messages wait here until no partition can still bring an earlier one.
"""

import heapq
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

HELD_BYTES = 32 << 20
"""Of messages, shared equally among the partitions."""
_LEAST_SHARE = 1 << 20


class Message(NamedTuple):
    """Messages compare by their first four fields, which no two share."""

    time: float
    sent: int
    """Kafka's timestamp."""
    partition: int
    offset: int
    size: int
    record: Any
    error: str | None


class Backlog:
    def __init__(self) -> None:
        self._queues: dict[int, deque[Message]] = defaultdict(deque)
        self._sizes: Counter[int] = Counter()

    def __bool__(self) -> bool:
        return any(self._queues.values())

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._queues[message.partition].append(message)
            self._sizes[message.partition] += message.size

    def drop(self, partition: int) -> None:
        self._queues[partition].clear()
        self._sizes[partition] = 0

    def first_offset(self, partition: int, default: int) -> int:
        queue = self._queues[partition]
        return queue[0].offset if queue else default

    def is_short(self, partition: int) -> bool:
        """Whether too little is held of a partition to tell when its turn comes."""
        return len(self._queues[partition]) < 2

    def fullness(self, partition: int, partitions: int) -> float:
        """How much of its share a partition holds, where 1 is all of it."""
        share = max(HELD_BYTES // partitions, _LEAST_SHARE)
        return 0.0 if self.is_short(partition) else self._sizes[partition] / share

    def take(self, limit: int, behind: Collection[int]) -> list[Message]:
        """Remove the earliest messages. The partitions in `behind` have more on the broker."""
        if any(map(self.is_short, behind)):
            return []
        heads = sorted(_head(queue) for queue in self._queues.values() if queue)
        taken: list[Message] = []
        while heads and len(taken) < limit:
            partition = heads[0].partition
            queue = self._queues[partition]
            taken.append(queue.popleft())
            self._sizes[partition] -= taken[-1].size
            if len(queue) < 2 and partition in behind:
                break
            if queue:
                heapq.heapreplace(heads, _head(queue))
            else:
                heapq.heappop(heads)
        return taken


def _head(queue: deque[Message]) -> Message:
    """The earlier of the first two, so that one date far ahead does not hold a partition back."""
    return min(queue[0], queue[1]) if len(queue) > 1 else queue[0]
