"""Replies in JSON, refusals among them."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from l3m_fast.io.sinks.json_lines import ENCODER

JSON = "application/json"


def reply(content: Any, status: int = 200) -> Response:
    return Response(ENCODER.encode(content), status, media_type=JSON)


def refusal(error: HTTPException) -> Response:
    response = reply({"error": error.detail}, error.status_code)
    response.headers.update(error.headers or {})
    return response


def try_later(status: int, why: str) -> HTTPException:
    return HTTPException(status, why, {"Retry-After": "1"})
