"""Standard input as a live source, for `--follow`."""

import os
import sys
from collections.abc import Generator, Iterator

from l3m_fast.io.sources.delivery import Delivery
from l3m_fast.records import Chunk


class FollowedInput:
    """A `delivery.Source`. It is the only source of its run, so `poll` may wait for ever."""

    def __init__(self, chunks: Iterator[Chunk]) -> None:
        self.finished = self.failed = False
        self._chunks = chunks

    def poll(self, patience: float) -> Iterator[Delivery]:
        if (chunk := next(self._chunks, None)) is None:
            self.finished = True
        else:
            yield Delivery(chunk, lambda bad: {})

    def acknowledge(self) -> None:
        """A pipe keeps no account of its reader."""

    def stop(self) -> None:
        """End the input here. What has been taken from the pipe is still answered."""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())

    def close(self) -> None:
        if isinstance(self._chunks, Generator):
            self._chunks.close()
