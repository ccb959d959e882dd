"""Poll feed addresses, once or again and again, for the entries that are new."""

import gzip
import io
import logging
import math
import re
import time
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from l3m_fast.io.sources import feeds
from l3m_fast.io.sources.addresses import FeedAddress
from l3m_fast.io.sources.byte_stream import unzipping
from l3m_fast.io.sources.delivery import Delivery, Options, Stored
from l3m_fast.io.sources.fetching import Fetcher, Reply, Unavailable
from l3m_fast.io.sources.listing import Entry, Listing
from l3m_fast.records import Chunk, Fields, times
from l3m_fast.records.chunk import CHUNK_ROWS

MAX_BACK_OFF = 6 * 3600
_FREE_FAILURES = 2
"""A new run tries again at once after this many, as someone may just have mended the fault."""
_GATHERING = 3.0
"""Seconds that followed feeds wait for slower ones, to be put in order with them."""
_OWN_ENCODING = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|\s*(\{|<\?xml[^>]*encoding)")

_log = logging.getLogger("l3m_fast")


class _Arrival(NamedTuple):
    time: float
    feed: FeedAddress
    entry: Entry
    record: dict[str, Any]
    line: int
    error: str | None


class Feeds:
    """A `delivery.Source` of any number of feeds."""

    def __init__(
        self, addresses: Iterable[FeedAddress], options: Options, stored: Stored, fields: Fields
    ) -> None:
        self.finished = self.failed = False
        self._options, self._date_order = options, fields.date_order
        self._listings = {
            feed: Listing(f"feed {feed.digest}", stored, fields) for feed in addresses
        }
        self._due: dict[FeedAddress, float] = {}
        """By the monotonic clock, for each feed that is not being fetched."""
        self._fetching: dict[Future[Reply], FeedAddress] = {}
        self._polled: dict[FeedAddress, list[_Arrival]] = {}
        self._gathered_by = math.inf
        for feed, listing in self._listings.items():
            left = listing.poll.not_before - time.time()
            if left > 0:
                _log.warning(f"Warning: {feed}: its last poll failed; the next is in {left:.0f} s.")
                self.failed |= listing.poll.failures > _FREE_FAILURES and not options.follow
            if left <= 0 or options.follow:
                self._due[feed] = time.monotonic() + left
        self._fetcher = Fetcher(options.timeout)

    def poll(self, patience: float) -> Iterator[Delivery]:
        for feed, due in list(self._due.items()):
            if due <= time.monotonic() and feed not in self._polled:
                del self._due[feed]
                conditions = self._listings[feed].poll.conditions
                self._fetching[self._fetcher.start(feed, conditions)] = feed
        if not self._fetching and self._options.follow:
            time.sleep(patience)
        for future in wait(self._fetching, patience, FIRST_COMPLETED).done:
            feed = self._fetching.pop(future)
            self._polled[feed] = self._take(feed, future)
            if self._options.follow:
                self._gathered_by = min(self._gathered_by, time.monotonic() + _GATHERING)
        if not self._fetching or time.monotonic() > self._gathered_by:
            yield from self._deliveries()
            self.finished = not self._options.follow

    def acknowledge(self) -> None:
        """A feed keeps no account of its readers."""

    def close(self) -> None:
        self._fetcher.close()

    def _take(self, feed: FeedAddress, future: Future[Reply]) -> list[_Arrival]:
        """The new entries of a finished fetch. Sets the time of the next."""
        poll, now, arrivals = self._listings[feed].poll, time.time(), []
        try:
            reply = future.result()
            if reply.body is not None:
                document = self._parse(reply.body, reply.charset)
                cut = document.errors.get(len(document) - 1) == feeds.CUT_OFF
                arrivals = list(self._arrivals(feed, document.slice(0, len(document) - cut), now))
                if cut:
                    raise Unavailable(feeds.CUT_OFF)
        except Unavailable as fault:
            self._back_off(feed, fault)
        else:
            poll.conditions, poll.succeeded = reply.conditions, now
            poll.failures, poll.not_before = 0, 0.0
            self._due[feed] = time.monotonic() + self._options.interval
        if not self._options.follow:
            del self._due[feed]
        return arrivals

    def _back_off(self, feed: FeedAddress, fault: Unavailable) -> None:
        poll, interval = self._listings[feed].poll, self._options.interval
        doubled = min(interval * 2 ** min(poll.failures, 30), max(interval, MAX_BACK_OFF))
        delay = max(doubled, fault.retry_after)
        poll.failures += 1
        binding = delay if poll.failures > _FREE_FAILURES else fault.retry_after
        poll.not_before = time.time() + binding if binding else 0.0
        self._due[feed] = time.monotonic() + delay
        if self._options.follow:
            _log.warning(f"Warning: {feed}: {fault}; the next poll is in {delay:.0f} s.")
        else:
            self.failed = True
            _log.error(f"Error: {feed}: {fault}")

    def _parse(self, body: bytes, charset: str | None) -> Chunk:
        try:
            if body.startswith(b"\x1f\x8b"):  # a .gz file, rather than a compressed transfer
                with unzipping():
                    body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(feeds.MAX_FEED + 1)
            encoding = self._options.encoding or (None if _OWN_ENCODING.match(body) else charset)
            return feeds.parse_feed(body, encoding, self._date_order)
        except (ValueError, LookupError) as error:
            raise Unavailable(str(error).partition("; --format")[0]) from None

    def _arrivals(self, feed: FeedAddress, document: Chunk, now: float) -> Iterator[_Arrival]:
        """In the document's order, which their times never go against."""
        assert document.lines is not None
        latest = -math.inf
        for entry in self._listings[feed].new_entries(document, now):
            record, row = document.rows[entry.row], entry.row
            with suppress(ValueError):
                when = times.seconds(record.get("time"), self._date_order)
                latest = max(latest, now if math.isnan(when) else when)
            record = record | {"feed": feed.shown}
            yield _Arrival(
                latest, feed, entry, record, document.lines[row], document.errors.get(row)
            )

    def _deliveries(self) -> Iterator[Delivery]:
        """The entries of all polled feeds as one stream, oldest first."""
        polled = [feed for feed in self._listings if feed in self._polled]
        arrivals = [arrival for feed in polled for arrival in self._polled.pop(feed)]
        arrivals.sort(key=lambda arrival: arrival.time)
        self._gathered_by = math.inf
        for start in range(0, max(len(arrivals), bool(polled)), CHUNK_ROWS):
            some = arrivals[start : start + CHUNK_ROWS]
            chunk = Chunk(
                [arrival.record for arrival in some],
                sources=[arrival.feed.shown for arrival in some],
                lines=[arrival.line for arrival in some],
                errors={row: arrival.error for row, arrival in enumerate(some) if arrival.error},
            )
            ended = polled if start + CHUNK_ROWS >= len(arrivals) else []
            yield Delivery(chunk, partial(self._marks, some, ended))

    def _marks(
        self, arrivals: list[_Arrival], ended: list[FeedAddress], bad: Collection[int]
    ) -> dict[str, dict[str, Any]]:
        marks = {self._listings[feed].source: self._listings[feed].changes() for feed in ended}
        for row, arrival in enumerate(arrivals):
            listing = self._listings[arrival.feed]
            marks.setdefault(listing.source, {}).update(listing.answered(arrival.entry, row in bad))
        return marks
