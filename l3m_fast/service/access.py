"""Who may ask: the holder of the token or, without one, this machine's own programs."""

import hashlib
import hmac
import ipaddress
import re
from base64 import b64decode

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

TOKEN = "L3M_TOKEN"
"""The environment variable."""

_PORT = re.compile(r":\d*$")


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class Access:
    """`host` is the name that the service was told to listen on."""

    def __init__(self, token: bytes, host: str) -> None:
        self.has_token = bool(token)
        # Digests are compared, so that the time taken does not even tell the token's length.
        self._digest = hashlib.sha256(token).digest()
        self._names = {"localhost", host.lower()}

    def check(self, scope: Scope) -> None:
        """Raise HTTPException for a request that must not be served."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self.has_token:
            # A web page can point a name of its own at this machine, but cannot hide that name.
            name = _PORT.sub("", host).strip("[]")
            if name not in self._names and not is_loopback(name):
                raise HTTPException(403, f"without {TOKEN}, the Host must be this machine's own")
        elif scope["path"] != "/healthz":
            given = hashlib.sha256(_token_in(headers.get("authorization", ""))).digest()
            if not hmac.compare_digest(given, self._digest):
                raise HTTPException(
                    401,
                    "send the token as 'Authorization: Bearer TOKEN', or as the password",
                    # Chromium asks for no password if this also offers Bearer.
                    {"WWW-Authenticate": 'Basic realm="l3m", charset="UTF-8"'},
                )
        # With a token too, since a browser adds a remembered password to any page's request.
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers, host):
            raise HTTPException(403, "a page of another site may not post here")


def _token_in(authorization: str) -> bytes:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _is_cross_site(headers: Headers, host: str) -> bool:
    """The browser's own word if it gives one, which also holds behind a proxy."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].lower().partition("://")[2] != host
