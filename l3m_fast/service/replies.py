"""Replies and error replies, both in JSON."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from l3m_fast.io.sinks.json_lines import ENCODER

JSON = "application/json"


def reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(ENCODER.encode(content), status, headers, JSON)


def refusal(request: object, error: Any) -> Response:
    """The reply for an HTTPException. Starlette calls this as an exception handler."""
    return reply({"error": error.detail}, error.status_code, error.headers)


def try_later(status: int, why: str) -> HTTPException:
    return HTTPException(status, why, {"Retry-After": "1"})
