"""Fetch many addresses at once, each within a deadline and a size limit."""

import asyncio
import threading
import time
from collections import defaultdict
from concurrent.futures import Future
from contextlib import aclosing, suppress
from datetime import UTC
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx2

from l3m_fast.io.sources.addresses import FeedAddress
from l3m_fast.io.sources.feeds import MAX_FEED, TOO_BIG

MAX_REDIRECTS = 10
MAX_RETRY_AFTER = 7 * 86400
_AT_ONCE, _AT_ONE_HOST = 16, 4
_HEADERS = {
    "User-Agent": "l3m-fast (feed reader)",
    "Accept": "application/atom+xml, application/rss+xml, application/feed+json, */*;q=0.5",
}
_PERMANENT = (httpx2.codes.MOVED_PERMANENTLY, httpx2.codes.PERMANENT_REDIRECT)
_CONDITIONS = {b"etag": "If-None-Match", b"last-modified": "If-Modified-Since"}


class Unavailable(Exception):
    """A feed could not be read. The message holds no part of its address."""

    def __init__(self, why: str, retry_after: float = 0.0, gone: bool = False) -> None:
        super().__init__(why)
        self.retry_after, self.gone = retry_after, gone


class Reply(NamedTuple):
    body: bytes | None
    """None if it has not changed."""
    charset: str | None
    conditions: dict[str, str]
    """The headers that ask for it only once it has changed."""
    address: str
    """Where it was found, after all redirects."""
    moved_to: str
    """Where to ask from now on, if the first redirects were permanent; else empty."""


class Fetcher:
    """Runs an event loop on a thread: only a task can be cancelled in the middle of a slow read."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._client = httpx2.AsyncClient(headers=_HEADERS, timeout=None)
        self._slots = asyncio.Semaphore(_AT_ONCE)
        self._hosts: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_AT_ONE_HOST)
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def start(
        self, address: FeedAddress, conditions: dict[str, str], moved_to: str
    ) -> Future[Reply]:
        """Begin to fetch a feed, from `moved_to` if an earlier reply gave that."""
        fetch = self._fetch(address, conditions, moved_to)
        return asyncio.run_coroutine_threadsafe(fetch, self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._cancel(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _cancel(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self._client.aclose()
        await self._loop.shutdown_asyncgens()

    async def _fetch(
        self, address: FeedAddress, conditions: dict[str, str], moved_to: str
    ) -> Reply:
        try:
            async with self._hosts[address.host], self._slots, asyncio.timeout(self._timeout):
                return await self._get(address.url, conditions, moved_to)
        except Unavailable:
            raise
        except TimeoutError:
            raise Unavailable(f"no whole reply in {self._timeout:g} s; see --timeout") from None
        except httpx2.ConnectError as error:
            raise Unavailable(f"cannot connect: {error}") from None
        # One server's fault must not stop the others. The error's text may quote the address.
        except Exception as error:
            raise Unavailable(f"the request failed ({type(error).__name__})") from None

    async def _get(self, url: str, conditions: dict[str, str], moved_to: str) -> Reply:
        headers = [(name.encode(), value.encode("latin-1")) for name, value in conditions.items()]
        request = self._client.build_request("GET", _target(url, moved_to), headers=headers)
        permanent = True
        # The client's own following of redirects would read their bodies, without a limit.
        for _ in range(MAX_REDIRECTS + 1):
            async with aclosing(await self._client.send(request, stream=True)) as response:
                if response.next_request is None:
                    return await _read(response, conditions, moved_to)
                request = response.next_request
                if permanent := permanent and response.status_code in _PERMANENT:
                    moved_to = str(request.url.copy_with(userinfo=b""))
        raise Unavailable(f"over {MAX_REDIRECTS} redirects")


def _target(url: str, moved_to: str) -> httpx2.URL:
    """The address to ask. A login goes along where a redirect would take it: to the same server."""
    given, moved = httpx2.URL(url), httpx2.URL(moved_to or url)
    same_port = given.port == moved.port and moved.scheme in (given.scheme, "https")
    if given.userinfo and given.host == moved.host and same_port:
        return moved.copy_with(userinfo=given.userinfo)
    return moved


async def _read(response: httpx2.Response, conditions: dict[str, str], moved_to: str) -> Reply:
    status, address = response.status_code, str(response.url)
    if status == httpx2.codes.NOT_MODIFIED and conditions:
        return Reply(None, None, conditions, address, moved_to)
    if not response.is_success:
        why = f"HTTP {status} {httpx2.codes.get_reason_phrase(status)}".strip()
        raise Unavailable(why, _retry_after(response.headers), status == httpx2.codes.GONE)
    body = bytearray()
    async for part in response.aiter_bytes():
        body += part
        if len(body) > MAX_FEED:
            raise Unavailable(TOO_BIG)
    conditions = {
        _CONDITIONS[name.lower()]: value.decode("latin-1")
        for name, value in response.headers.raw
        if name.lower() in _CONDITIONS
    }
    return Reply(bytes(body), response.charset_encoding, conditions, address, moved_to)


def _retry_after(headers: httpx2.Headers) -> float:
    """In seconds. A date is set against the server's own clock, which may be wrong."""
    asked = headers.get("Retry-After", "")
    if asked.isdecimal():
        return min(float(asked), MAX_RETRY_AFTER)
    now = _date(headers.get("Date", "")) or time.time()
    return min(max(_date(asked) - now, 0), MAX_RETRY_AFTER)


def _date(text: str) -> float:
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(text)
        return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    return 0.0
