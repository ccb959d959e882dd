"""Replies and error replies, both in JSON."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from starlette.exceptions import HTTPException
from starlette.responses import Response

from l3m_fast.io.sinks.json_lines import ENCODER
from l3m_fast.store import StateError

JSON = "application/json"


def reply(content: Any, status: int = 200, headers: Any = None) -> Response:
    return Response(ENCODER.encode(content), status, headers, JSON)


def refusal(request: object, error: Any) -> Response:
    """The reply for an HTTPException. Starlette calls this as an exception handler."""
    return reply({"error": error.detail}, error.status_code, error.headers)


def try_later(status: int, why: str) -> HTTPException:
    return HTTPException(status, why, {"Retry-After": "1"})


@contextmanager
def client_errors() -> Iterator[None]:
    """Answer an unknown story, item or key with 404, and any other bad argument with 400."""
    try:
        yield
    except StateError:  # it is a ValueError, but the file's fault and not the client's
        raise
    except KeyError as error:
        raise HTTPException(404, str(error.args[0])) from None
    except ValueError as error:
        raise HTTPException(400, str(error)) from None
