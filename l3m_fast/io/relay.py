"""Take a run's inputs through the clusterer to its output.

A file can be read again after a kill. A live source cannot, so each of its batches is stored
together with its answers (the outbox), then delivered, and only then acknowledged to the source.
"""

import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING, Any, Self

from l3m_fast.io.sinks import FileOutput
from l3m_fast.io.sinks.appending import Appender
from l3m_fast.io.sinks.output_rows import Rows, Writer
from l3m_fast.io.sources import STDIN, Input, addresses
from l3m_fast.io.sources.addresses import FeedAddress, Topic
from l3m_fast.io.sources.delivery import Delivery, Options, Source
from l3m_fast.io.sources.followed_input import FollowedInput
from l3m_fast.records import Chunk

if TYPE_CHECKING:
    from l3m_fast import Assignments, Clusterer

_PATIENCE = 0.2
"""Seconds that an idle round waits, and so how soon a signal is obeyed."""

Report = Callable[["Assignments", Chunk], None]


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
    """Holds a run's output, which is complete once the `with` block has ended well."""

    def __init__(self, clusterer: "Clusterer", output: str, carry: bool, options: Options) -> None:
        self._clusterer, self._carry, self._options = clusterer, carry, options
        self._sources: list[Source] = []
        self._stack, self._output = ExitStack(), ExitStack()
        self._appender: Appender | None = None
        self._signal = 0
        self._at_once = True
        """An answer is delivered once it is written, and not only when its file appears."""
        self._writer = self._open_writer(output)
        self._replaces = not self._at_once and os.path.isfile(output)
        self._left_errors = False
        self.left_over = 0
        """How many answers of earlier runs this one has delivered."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        with self._stack:
            self._output.__exit__(*failure)
            if failure[0] is None and self._sources and not self._at_once:
                self._acknowledge()

    @property
    def failed(self) -> bool:
        return self._left_errors or any(source.failed for source in self._sources)

    def run(self, files: Iterable[Input], found: list[Topic | FeedAddress], report: Report) -> None:
        """Read the files, then the addresses. `report` sees every answer."""
        for file in files:
            if self._options.follow:
                self._add(FollowedInput(file.read()))
                continue
            for chunk, answers in self._answered(file):
                self._writer.write(Rows.of(answers, chunk, self._carry))
                report(answers, chunk)
        self._open_sources(found)
        if self._sources:
            self._run_live(report)

    def _answered(self, file: Input) -> Iterator[tuple[Chunk, "Assignments"]]:
        if file.is_file:
            return self._clusterer.add_file(file.read, whole=self._replaces)
        return ((chunk, self._clusterer.add_chunk(chunk)) for chunk in file.read())

    def _run_live(self, report: Report) -> None:
        """Read until the sources are finished or a signal comes."""
        from l3m_fast.store import outbox

        self._outbox = outbox.Outbox(self._clusterer.marks(outbox.SOURCE))
        with self._catching_signals():
            self._deliver_left_over()
            while busy := [source for source in self._sources if not source.finished]:
                for source in busy:
                    for delivery in source.poll(_PATIENCE / len(busy) ** 2):
                        report(self._deliver(delivery), delivery.chunk)
                    if self._at_once:
                        self._acknowledge()
        if self._signal and not (self._options.follow and self._signal == signal.SIGTERM):
            sys.exit(128 + self._signal)

    def _deliver_left_over(self) -> None:
        for batch, place in self._outbox.left_over():
            if self._appender and place is not None:
                self._appender.rewind(place)
            rows = Rows(**batch)
            self._writer.write(rows if self._carry else rows._replace(records=None))
            self.left_over += len(rows.columns["id"])
            self._left_errors |= any(rows.errors)
        if self._at_once:
            self._acknowledge()

    def _deliver(self, delivery: Delivery) -> "Assignments":
        made: list[Rows] = []

        def marks(answers: "Assignments") -> dict[str, Any]:
            made.append(Rows.of(answers, delivery.chunk, self._carry))
            own = dict(delivery.marks(answers.errors))
            if not (self._options.state and len(answers)):
                return own
            place = self._appender.tell() if self._appender else None
            return own | self._outbox.put(made[0]._asdict(), place)

        answers = self._clusterer.add_chunk(delivery.chunk, marks)
        self._writer.write(made[0])
        return answers

    def _open_writer(self, output: str) -> Writer:
        options = self._options
        if addresses.is_address(output) and isinstance(topic := addresses.parse(output), Topic):
            from l3m_fast.io.sinks.topic_writer import TopicWriter

            return TopicWriter(topic, options.kafka_config, options.timeout)
        file = FileOutput(output, self._clusterer.fields.key is not None, self._carry)
        if file.is_stream:
            return self._output.enter_context(file.streaming())
        if options.follow:
            writer, self._appender = file.appending()
            return writer
        self._at_once = False
        return self._output.enter_context(file.whole(self._clusterer.stories))

    def _open_sources(self, found: list[Topic | FeedAddress]) -> None:
        stored, fields = self._clusterer.marks, self._clusterer.fields
        for topic in found:
            if isinstance(topic, Topic):
                from l3m_fast.io.sources.topic_reader import TopicReader

                self._add(TopicReader(topic, self._options, stored, fields))
        if feeds := [feed for feed in found if isinstance(feed, FeedAddress)]:
            from l3m_fast.io.sources.polling import Feeds

            self._add(Feeds(feeds, self._options, stored, fields))

    def _add(self, source: Source) -> None:
        self._sources.append(self._stack.enter_context(closing(source)))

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
            for source in self._sources:
                source.stop()

        with ExitStack() as stack:
            for number in (signal.SIGINT, signal.SIGTERM):
                stack.callback(signal.signal, number, signal.signal(number, catch))
            yield
