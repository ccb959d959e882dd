"""Poll feed addresses, once or again and again, for the entries that are new."""

import gzip
import io
import logging
import math
import time
from collections.abc import Collection, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from functools import partial
from typing import Any, NamedTuple

from l3m_fast.io.sources import addresses, feeds
from l3m_fast.io.sources.addresses import FeedAddress
from l3m_fast.io.sources.byte_stream import unzipping
from l3m_fast.io.sources.delivery import Delivery, Options, Stored
from l3m_fast.io.sources.fetching import Fetcher, Reply, Unavailable
from l3m_fast.io.sources.listing import REMEMBERED, Entry, Listing
from l3m_fast.records import Chunk, Fields, times
from l3m_fast.records.chunk import CHUNK_ROWS
from l3m_fast.store import forgotten_ids

MAX_BACK_OFF = 6 * 3600
_FREE_FAILURES = 2
"""A new run tries again at once after this many, as someone may just have mended the fault."""
_GATHERING = 3.0
"""Seconds that followed feeds wait for slower ones, to be put in order with them."""
_ALL_FEEDS = "feeds"
"""The marks that name every feed that a state has polled."""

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
        self, polled: Collection[FeedAddress], options: Options, stored: Stored, fields: Fields
    ) -> None:
        self.finished = self.failed = False
        self._options, self._date_order = options, fields.date_order
        self._listings = {feed: Listing(f"feed {feed.digest}", stored, fields) for feed in polled}
        others = stored(_ALL_FEEDS).keys() - {listing.source for listing in self._listings.values()}
        self._all = [*self._listings.values(), *(Listing(name, stored, fields) for name in others)]
        self._parsers = {
            feed: feeds.FeedParser(feed.shown, options.encoding, fields.date_order)
            for feed in polled
        }
        self._forgotten = stored(forgotten_ids.SOURCE)
        self._moved_to = {feed: listing.poll.moved_to for feed, listing in self._listings.items()}
        self._due: dict[FeedAddress, float] = {}
        """By the monotonic clock, for each feed that is not being fetched."""
        self._fetching: dict[Future[Reply], FeedAddress] = {}
        self._polled: dict[FeedAddress, Future[Reply]] = {}
        self._gathered_by = math.inf
        for feed, listing in self._listings.items():
            left = listing.poll.not_before - time.time()
            if left > 0 and listing.poll.gone:
                _log.warning(f"Warning: {feed}: its server said that it is gone; it is not polled.")
                continue
            if left > 0:
                _log.warning(f"Warning: {feed}: its last poll failed; the next is in {left:.0f} s.")
                self.failed |= listing.poll.failures > _FREE_FAILURES and not options.follow
            if left <= 0 or options.follow:
                self._due[feed] = time.monotonic() + left
        self._fetcher = Fetcher(options.timeout)

    def poll(self, patience: float) -> Iterator[Delivery]:
        for feed, due in list(self._due.items()):
            if due <= time.monotonic():
                del self._due[feed]
                conditions = self._listings[feed].poll.conditions
                self._fetching[self._fetcher.start(feed, conditions, self._moved_to[feed])] = feed
        if not self._fetching and self._options.follow:
            time.sleep(patience)
        for future in wait(self._fetching, patience, FIRST_COMPLETED).done:
            self._polled[self._fetching.pop(future)] = future
            if self._options.follow:
                self._gathered_by = min(self._gathered_by, time.monotonic() + _GATHERING)
        if not self._fetching or time.monotonic() > self._gathered_by:
            yield from self._deliveries()
            self.finished |= not (self._due or self._fetching)

    def acknowledge(self) -> None:
        """A feed keeps no account of its readers."""

    def stop(self) -> None:
        self.finished = True

    def close(self) -> None:
        self._fetcher.close()

    def _take(self, feed: FeedAddress) -> list[_Arrival]:
        """The new entries of a finished fetch. Sets the time of the next."""
        poll, now, arrivals = self._listings[feed].poll, time.time(), []
        try:
            reply = self._polled.pop(feed).result()
            if reply.body is not None:
                document = self._parse(feed, reply.body, reply)
                cut = document.errors.get(len(document) - 1) == feeds.CUT_OFF
                arrivals = list(self._arrivals(feed, document.slice(0, len(document) - cut), now))
                if cut:
                    raise Unavailable(feeds.CUT_OFF)
        except Unavailable as fault:
            self._back_off(feed, fault)
        else:
            poll.conditions, poll.succeeded = reply.conditions, now
            poll.failures, poll.not_before, poll.gone = 0, 0.0, False
            self._remember_move(feed, reply.moved_to)
            self._due[feed] = time.monotonic() + self._options.interval
        if not self._options.follow:
            self._due.pop(feed, None)
        return arrivals

    def _remember_move(self, feed: FeedAddress, address: str) -> None:
        """An address that may hold a key is remembered by this run, but not in the state."""
        self._moved_to[feed] = address
        public = address and str(addresses.parse(address)) == address
        self._listings[feed].poll.moved_to = address if public else ""

    def _back_off(self, feed: FeedAddress, fault: Unavailable) -> None:
        poll, interval = self._listings[feed].poll, self._options.interval
        self._remember_move(feed, "")  # the first address may lead somewhere better by now
        if fault.gone:
            poll.gone, poll.not_before, self.failed = True, time.time() + REMEMBERED, True
            _log.error(f"Error: {feed}: {fault}; it is polled no more.")
            return
        poll.gone = False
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

    def _parse(self, feed: FeedAddress, body: bytes, reply: Reply) -> Chunk:
        try:
            if body.startswith(b"\x1f\x8b"):  # a .gz file, rather than a compressed transfer
                with unzipping():
                    body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(feeds.MAX_FEED + 1)
            # Links are stored, so they must not inherit a key from the feed's address.
            base = str(addresses.parse(reply.address)).partition("?")[0]
            return self._parsers[feed].parse(body, reply.charset, base)
        except (ValueError, LookupError) as error:
            raise Unavailable(str(error).partition("; --format")[0]) from None

    def _arrivals(self, feed: FeedAddress, document: Chunk, now: float) -> Iterator[_Arrival]:
        """The new entries in the document's order, each with a time that keeps to that order."""
        assert document.lines is not None
        latest = -math.inf
        undated = latest if any("time" in record for record in document.rows) else now
        for entry in self._listings[feed].new_entries(document, now, self._all):
            if entry.is_edit and forgotten_ids.name_of(entry.id) in self._forgotten:
                continue
            record, row = document.rows[entry.row], entry.row
            when = times.seconds(record.get("time"), self._date_order)
            latest = max(latest, undated if math.isnan(when) else when)
            record = record | ({} if entry.id is None else {"id": entry.id}) | {"feed": feed.shown}
            yield _Arrival(
                latest, feed, entry, record, document.lines[row], document.errors.get(row)
            )

    def _deliveries(self) -> Iterator[Delivery]:
        """The entries of all polled feeds as one stream, oldest first."""
        polled = [feed for feed in self._listings if feed in self._polled]
        arrivals = [arrival for feed in polled for arrival in self._take(feed)]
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
        marks[_ALL_FEEDS] = dict.fromkeys(marks, True)
        for row, arrival in enumerate(arrivals):
            listing = self._listings[arrival.feed]
            marks.setdefault(listing.source, {}).update(listing.answered(arrival.entry, row in bad))
        return marks
