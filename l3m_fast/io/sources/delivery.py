"""What a live source is: records, each batch with the facts that keep it from coming twice."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from l3m_fast.records import Chunk

Stored = Callable[[str], dict[str, Any]]
"""The marks that earlier runs left under a source's name."""


class Delivery(NamedTuple):
    chunk: Chunk
    marks: Callable[[Collection[int]], Mapping[str, Mapping[str, Any]]]
    """Called once with the bad rows. What it gives is stored in the chunk's own transaction."""


class Source(Protocol):
    finished: bool
    """It has given all that there was. One that is followed never finishes."""
    failed: bool
    """Some of it could not be read."""

    def poll(self, patience: float) -> Iterator[Delivery]:
        """What has arrived, after waiting up to `patience` seconds for anything to."""

    def acknowledge(self) -> None:
        """All that `poll` gave is stored, and its answers are delivered."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class Options:
    """As on the command line."""

    state: str | None
    format: str | None
    encoding: str | None
    follow: bool
    interval: float
    timeout: float
    kafka_config: str | None
