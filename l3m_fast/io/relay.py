"""Run live sources: store each batch, deliver its answers, then acknowledge it to its source."""

import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from l3m_fast.atomic_file import is_device
from l3m_fast.io import sinks
from l3m_fast.io.sinks.appending import Appender
from l3m_fast.io.sources import STDIN, addresses
from l3m_fast.io.sources.addresses import FeedAddress, Topic
from l3m_fast.io.sources.delivery import Delivery, Options, Source
from l3m_fast.records import Chunk

if TYPE_CHECKING:
    from l3m_fast import Assignments, Clusterer

_PATIENCE = 0.2
"""Seconds that an idle round waits, and so how soon a signal is obeyed."""


def sort_inputs(
    inputs: Sequence[str], output: str, follow: bool
) -> tuple[list[str], list[Topic | FeedAddress]]:
    """The files and the addresses. Raises ValueError if they cannot be used together."""
    files = [name for name in inputs or [STDIN] if not addresses.is_address(name)]
    found = list(dict.fromkeys(map(addresses.parse, filter(addresses.is_address, inputs))))
    if follow and files and (found or files != [STDIN]):
        raise ValueError(
            "--follow takes feed and Kafka addresses, or standard input alone; "
            "read files first, in a run with the same --state"
        )
    if addresses.is_address(output):
        if not isinstance(target := addresses.parse(output), Topic):
            raise ValueError("the output must be a file or kafka://HOST:PORT/TOPIC")
        if target in found:
            raise ValueError("the answers would be read as input; write to another topic")
    return files, found


class Relay:
    """Holds a run's `writer`, and takes live sources through the clusterer to it."""

    def __init__(self, clusterer: "Clusterer", output: str, carry: bool, options: Options) -> None:
        self._clusterer, self._carry, self._options = clusterer, carry, options
        self._sources: list[Source] = []
        self._stack, self._output = ExitStack(), ExitStack()
        self._appender: Appender | None = None
        self._signal = 0
        self._at_once = True
        """An answer is delivered once it is written, and not only when its file appears."""
        self.writer = self._open_writer(output)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        with self._stack:
            self._output.__exit__(*failure)
            if failure[0] is None and self._sources and not self._at_once:
                self._acknowledge()

    @property
    def failed(self) -> bool:
        return any(source.failed for source in self._sources)

    def run(
        self, found: list[Topic | FeedAddress], report: Callable[["Assignments", Chunk], None]
    ) -> None:
        """Read until the sources are finished or a signal comes. `report` sees every answer."""
        from l3m_fast.io.sinks import outbox

        self._outbox = outbox.Outbox(self._clusterer.marks(outbox.SOURCE), self._carry)
        self._open_sources(found)
        with self._catching_signals():
            for answers, chunk, place in self._outbox.left_over():
                if self._appender and place is not None:
                    self._appender.rewind(place)
                self.writer.write(answers, chunk)
                report(answers, chunk)
            while not self._signal and (busy := [s for s in self._sources if not s.finished]):
                for source in busy:
                    for delivery in source.poll(_PATIENCE / len(busy) ** 2):
                        marks = partial(self._marks, delivery)
                        answers = self._clusterer.add_chunk(delivery.chunk, marks)
                        self.writer.write(answers, delivery.chunk)
                        report(answers, delivery.chunk)
                    if self._at_once:
                        self._acknowledge()
        if self._signal and not (self._options.follow and self._signal == signal.SIGTERM):
            sys.exit(128 + self._signal)

    def _open_writer(self, output: str) -> sinks.Writer:
        options, carry, keyed = self._options, self._carry, self._clusterer.fields.key is not None
        if addresses.is_address(output) and isinstance(topic := addresses.parse(output), Topic):
            from l3m_fast.io.sinks.topic_writer import TopicWriter

            return TopicWriter(topic, carry, options.kafka_config, options.timeout)
        is_file = output != sinks.STDOUT and not is_device(output)
        if is_file and options.follow:
            writer, self._appender = sinks.append_to(output, keyed=keyed, carry=carry)
            return writer
        self._at_once = not is_file
        return self._output.enter_context(sinks.open_writer(output, keyed=keyed, carry=carry))

    def _open_sources(self, found: list[Topic | FeedAddress]) -> None:
        for topic in found:
            if isinstance(topic, Topic):
                from l3m_fast.io.sources.topic_reader import Messages

                self._add(Messages(topic, self._options, self._clusterer.marks))
        if feeds := [feed for feed in found if isinstance(feed, FeedAddress)]:
            from l3m_fast.io.sources.polling import Feeds

            self._add(Feeds(feeds, self._options, self._clusterer.marks, self._clusterer.fields))

    def _add(self, source: Source) -> None:
        self._sources.append(self._stack.enter_context(closing(source)))

    def _marks(self, delivery: Delivery, answers: "Assignments") -> dict[str, Any]:
        marks = dict(delivery.marks(answers.errors))
        if self._options.state:
            place = self._appender.tell() if self._appender else None
            marks |= self._outbox.put(answers, delivery.chunk, place)
        return marks

    def _acknowledge(self) -> None:
        if marks := self._outbox.clear():
            self._clusterer.add_chunk(Chunk(), marks)
        for source in self._sources:
            source.acknowledge()

    @contextmanager
    def _catching_signals(self) -> Iterator[None]:
        """The first signal lets the batch in hand finish. A second ends the run at once."""

        def catch(number: int, _: object) -> None:
            if self._signal:
                sys.exit(128 + number)
            self._signal = number

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, catch))
            yield
