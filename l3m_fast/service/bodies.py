"""Read request bodies within limits on size and time, and parse them into items."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from l3m_fast.io.sources.json_document import MAX_DEPTH, TOO_DEEP, too_deep
from l3m_fast.records import Chunk
from l3m_fast.records.values import MAX_RECORD
from l3m_fast.service.replies import try_later

MAX_BODY = MAX_RECORD
MAX_ITEMS = 100_000
MAX_LOOKUPS = 1000
MAX_HELD = 64 << 20
"""The most bytes that all unanswered requests may hold together."""
UPLOAD_SECONDS = 60
_OVERHEAD = 16 << 10
"""Bytes added to the count for each request, so that MAX_HELD also limits how many can wait."""


class Intake:
    """Reads bodies. `held` counts their bytes, from arrival until the request is answered."""

    def __init__(self) -> None:
        self.held = 0

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[bytearray]:
        if request.headers.get("content-encoding", "identity").lower() != "identity":
            raise HTTPException(415, "send the body uncompressed")
        _check_size(int(request.headers.get("content-length", 0)))
        body = bytearray()
        self.held += _OVERHEAD
        try:
            await self._read(request, body)
            yield body
        finally:
            self.held -= _OVERHEAD + len(body)

    async def _read(self, request: Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(UPLOAD_SECONDS):
                async for piece in request.stream():
                    body += piece
                    self.held += len(piece)
                    _check_size(len(body))  # a chunked body declares no length
                    if self.held > MAX_HELD:
                        raise try_later(429, "too many items are waiting; nothing was stored")
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, f"the body did not arrive in {UPLOAD_SECONDS} s") from None


def _check_size(size: int) -> None:
    if size > MAX_BODY:
        raise HTTPException(413, f"the body is over the limit of {MAX_BODY:,} bytes")


def parse_items(body: bytearray, most: int) -> tuple[Chunk, bool]:
    """The items of a body, and whether they came as an array."""
    value = decode(body)
    items = value if isinstance(value, list) else [value]
    if len(items) > most:
        raise HTTPException(413, f"the array is over the limit of {most:,} items")
    chunk = Chunk(items)
    if body.count(b"[") + body.count(b"{") > MAX_DEPTH and too_deep(items):
        for row, item in enumerate(items):
            if too_deep(item):
                items[row], chunk.errors[row] = {}, TOO_DEEP
    return chunk, items is value


def decode(body: bytearray) -> Any:
    try:
        try:
            return msgspec.json.decode(body)
        except ValueError:
            # Python clients write NaN and lone surrogates. msgspec would refuse the whole array.
            return json.loads(body)
    except RecursionError:
        raise HTTPException(400, TOO_DEEP) from None
    except ValueError as error:
        raise HTTPException(400, f"the body must be JSON: {error}") from None
