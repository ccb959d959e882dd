"""The web application: its routes, behind the access check and the request metrics."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial
from typing import Any, TypeVar

import msgspec
import prometheus_client
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from l3m_fast.report import served_page
from l3m_fast.service import answering, bodies, openapi, routes
from l3m_fast.service.access import Access
from l3m_fast.service.monitoring import Metrics
from l3m_fast.service.replies import JSON, client_errors, refusal, reply, try_later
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
        self._intake, self._html = bodies.Intake(), served_page(reader.path, writes is not None)
        metrics.held.set_function(lambda: self._intake.held)
        self._posting = Route("/items", self._add, methods=["POST"])
        table = [
            self._posting,
            Route("/lookup", self._look_up, methods=["POST"]),
            *(Route(r.path, partial(self._handle, r), methods=[r.method]) for r in routes.ROUTES),
            Route("/healthz", self._health),
            Route("/metrics", self._prometheus),
            Route("/openapi.json", self._openapi),
            Route("/", self._page),
        ]
        self._routes = Starlette(routes=table, exception_handlers={HTTPException: refusal})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_COMMON_HEADERS]
                route = scope["route"].path_format if "route" in scope else "other"
                self._metrics.count_request(route, message["status"], time.perf_counter() - start)
            await send(message)

        try:
            self._access.check(scope)
            respond: ASGIApp = self._routes
            # Starlette's router and middleware would cost a single post more than clustering does.
            if scope["method"] == "POST" and scope["path"] == self._posting.path:
                scope["route"] = self._posting
                respond = await self._add(Request(scope, receive))
        except HTTPException as error:
            respond = refusal(None, error)
        await respond(scope, receive, counted)

    def _writable(self) -> WriteQueue:
        if self._writes is None:
            raise HTTPException(405, "this service is read-only", {"Allow": ""})
        return self._writes

    async def _add(self, request: Request) -> Response:
        writes = self._writable()
        async with self._intake.body(request) as body:
            chunk, is_array = bodies.parse_items(body, bodies.MAX_ITEMS)
            return _answered(await writes.add(chunk), is_array)

    async def _look_up(self, request: Request) -> Response:
        writes = self._writable()
        async with self._intake.body(request) as body:
            chunk, is_array = bodies.parse_items(body, bodies.MAX_LOOKUPS)
            return _answered(await writes.call(answering.look_up, chunk), is_array)

    async def _handle(self, route: routes.Route, request: Request) -> Response:
        try:
            return reply(await self._run(route, request))
        except HTTPException as error:
            keyless = error.status_code == 404 and not request.query_params.get("key")
            if keyless and (field := (await self._read(StateReader.settings)).key):
                raise HTTPException(
                    400, f"the state is split by {field!r}: add ?key=VALUE"
                ) from None
            raise

    async def _run(self, route: routes.Route, request: Request) -> Any:
        if route.method == "GET":
            return await self._read(route.handler, _query(request, route.query))
        writes, arguments = self._writable(), [_query(request, route.query)]
        async with self._intake.body(request) as body:
            if route.body:
                arguments.append(_checked(bodies.decode(body) if body else {}, route.body))
            if route.takes_access:
                arguments.append(self._access)
            return await writes.call(route.handler, *arguments)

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

    async def _page(self, request: Request) -> Response:
        # The page has its own policy in a meta tag, but browsers ignore frame-ancestors there.
        headers = {"Content-Security-Policy": "frame-ancestors 'none'"}
        return HTMLResponse(self._html, headers=headers)

    async def _read(self, question: Callable[..., T], *arguments: Any) -> T:
        def ask() -> T:
            with client_errors():
                return question(self._reader, *arguments)

        if self._reads >= MAX_READS:
            raise try_later(429, "too many reads are waiting")
        self._reads += 1
        try:
            return await asyncio.wrap_future(self._reading.submit(ask))
        except StateError as error:
            logging.getLogger("l3m_fast").error("Error: %s", error)
            raise try_later(503, "the state cannot be read; the service's log says why") from None
        finally:
            self._reads -= 1


def _answered(answers: answering.Answers, is_array: bool) -> Response:
    if is_array:
        return Response(b"[%b]" % b",".join(answers.lines), media_type=JSON)
    return Response(answers.lines[0], 422 if answers.any_bad else 200, media_type=JSON)


def _query(request: Request, kind: Any) -> Any:
    """The parameters in a request's address. An empty one counts as left out, as forms send it."""
    filled = {name: value for name, value in request.query_params.items() if value}
    return _checked(filled | request.path_params, kind)


def _checked(value: object, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind, strict=False)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        known = ", ".join(field.encode_name for field in msgspec.structs.fields(kind)) or "none"
        raise HTTPException(400, f"{error} (the parameters are {known})") from None
