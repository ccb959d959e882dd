"""The web application: its routes, behind the access check and the request metrics."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, TypeVar

import msgspec
import prometheus_client
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import Message, Receive, Scope, Send

from l3m_fast.service import bodies, openapi, queries
from l3m_fast.service.access import Access
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.page import Page
from l3m_fast.service.replies import JSON, refusal, reply, try_later
from l3m_fast.service.write_queue import WriteQueue
from l3m_fast.store import StateError
from l3m_fast.store.query.reader import StateReader

T = TypeVar("T")

MAX_READS = 64
_COMMON_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


class App:
    """An ASGI application. It is read-only if `writes` is None. Queries run on `reading`."""

    def __init__(
        self,
        reader: StateReader,
        reading: Executor,
        writes: WriteQueue | None,
        metrics: Metrics,
        access: Access,
    ) -> None:
        self._reader, self._reading, self._reads = reader, reading, 0
        self._writes, self._metrics, self._access = writes, metrics, access
        self._intake, self._page = bodies.Intake(), Page(reader.path)
        metrics.held.set_function(lambda: self._intake.held)
        routes = [
            Route("/items", self._items, methods=["POST"]),
            Route("/clusters", self._clusters),
            Route("/clusters/{id}", self._cluster),
            Route("/healthz", self._health),
            Route("/metrics", self._prometheus),
            Route("/openapi.json", self._openapi),
            Route("/", self._report),
        ]
        self._routes = Starlette(routes=routes, exception_handlers={HTTPException: refusal})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_COMMON_HEADERS]
                route = scope["route"].path if "route" in scope else "other"
                self._metrics.count_request(route, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            self._access.check(scope)
        except HTTPException as error:
            await refusal(None, error)(scope, receive, counted)
        else:
            await self._routes(scope, receive, counted)

    async def _items(self, request: Request) -> Response:
        if self._writes is None:
            raise HTTPException(405, "this service is read-only", {"Allow": ""})
        async with self._intake.body(request) as body:
            chunk, is_array = bodies.parse(body)
            lines, bad = await self._writes.add(chunk)
        if is_array:
            return Response(b"[%b]" % b",".join(lines), media_type=JSON)
        return Response(lines[0], 422 if bad else 200, media_type=JSON)

    async def _clusters(self, request: Request) -> Response:
        query = _checked(dict(request.query_params), queries.Listing)
        return reply(await self._read(queries.clusters, query))

    async def _cluster(self, request: Request) -> Response:
        id = _checked(request.path_params, queries.Named).id
        query = _checked(dict(request.query_params), queries.Paging)
        return reply(await self._read(queries.cluster, id, query))

    async def _health(self, request: Request) -> Response:
        if self._writes is None:
            await self._read(StateReader.settings)
        else:
            self._writes.check()
        return reply({"status": "ok"})

    async def _prometheus(self, request: Request) -> Response:
        text = prometheus_client.generate_latest(self._metrics.registry)
        return Response(text, media_type="text/plain; version=0.0.4")

    async def _openapi(self, request: Request) -> Response:
        return reply(openapi.describe(self._access.has_token, self._writes is not None))

    async def _report(self, request: Request) -> Response:
        totals = await self._read(StateReader.totals)
        html = await self._page.html(totals.items + totals.pruned)
        # The page has its own policy in a meta tag, but browsers ignore frame-ancestors there.
        return HTMLResponse(html, headers={"Content-Security-Policy": "frame-ancestors 'none'"})

    async def _read(self, question: Callable[..., T], *arguments: Any) -> T:
        if self._reads >= MAX_READS:
            raise try_later(429, "too many reads are waiting")
        self._reads += 1
        try:
            answer = self._reading.submit(question, self._reader, *arguments)
            return await asyncio.wrap_future(answer)
        except StateError as error:
            logging.getLogger("l3m_fast").error("Error: %s", error)
            raise try_later(503, "the state cannot be read; the service's log says why") from None
        finally:
            self._reads -= 1


def _checked(parameters: dict[str, Any], kind: type[T]) -> T:
    try:
        return msgspec.convert(parameters, kind, strict=False)
    except msgspec.ValidationError as error:
        known = ", ".join(field.name for field in msgspec.structs.fields(kind))  # type: ignore[arg-type]
        raise HTTPException(400, f"{error} (the parameters are {known})") from None
