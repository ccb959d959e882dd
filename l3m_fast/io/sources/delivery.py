"""The interface of a live source, such as a set of feeds or a topic.

A source hands over batches of records. With each batch come its marks: small named JSON values,
such as offsets, that are stored in the same transaction and keep a restart from reading it again.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from l3m_fast.records import Chunk

Stored = Callable[[str], dict[str, Any]]
"""The marks that earlier runs left under a source's name."""


class Delivery(NamedTuple):
    chunk: Chunk
    marks: Callable[[Collection[int]], Mapping[str, Mapping[str, Any]]]
    """Takes the numbers of the rows that were refused, and returns the marks to store."""


class Source(Protocol):
    finished: bool
    """There is nothing more to read."""
    failed: bool
    """Some of it could not be read."""

    def poll(self, patience: float) -> Iterator[Delivery]:
        """What has arrived, after waiting up to `patience` seconds for anything to."""

    def acknowledge(self) -> None:
        """All that `poll` gave is stored, and its answers are delivered."""

    def stop(self) -> None:
        """Finish as soon as nothing would be lost. A signal handler calls this."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Options:
    """The options of `l3m cluster` that live sources need."""

    state: str | None
    format: str | None
    encoding: str | None
    follow: bool
    interval: float
    timeout: float
    kafka_config: str | None
