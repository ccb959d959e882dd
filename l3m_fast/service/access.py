"""Access rules: a request needs the token or, if none is set, must come from this machine."""

import hashlib
import hmac
import ipaddress
import re
from base64 import b64decode
from collections.abc import Collection

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import Scope

TOKEN = "L3M_TOKEN"
"""The environment variable that holds the token."""

_PORT = re.compile(r":\d*$")


def is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


class Access:
    """Checks each request. `token` may be empty; `host` is the name given as `--host`.

    A request may have the service load only one of the `encoders`.
    """

    def __init__(self, token: bytes, host: str, encoders: Collection[str] = ()) -> None:
        self.has_token, self._encoders = bool(token), encoders
        # Comparing digests takes the same time for any guess, so it reveals not even the length.
        self._digest = hashlib.sha256(token).digest()
        self._names = {"localhost", host.lower()}

    def check(self, scope: Scope) -> None:
        """Raise HTTPException for a request that must not be served."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self.has_token:
            # This stops DNS rebinding: a site can point its own name at this machine, but the
            # browser then sends that name as the Host.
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
        # Needed with a token too: a browser adds a remembered password to any page's request.
        if scope["method"] not in ("GET", "HEAD") and _is_cross_site(headers, host):
            raise HTTPException(403, "a page of another site may not make changes here")

    def check_encoder(self, name: str) -> None:
        """Loading an encoder reads a folder of this machine, or downloads what the name says."""
        if name not in self._encoders:
            raise HTTPException(
                403, f"the encoder {name!r} is not one that `l3m serve --allow-embed` was given"
            )


def _token_in(authorization: str) -> bytes:
    """The token in an Authorization header: a bearer token, or the password of Basic."""
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        try:
            return b64decode(value).partition(b":")[2]
        except ValueError:
            return b""
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""


def _is_cross_site(headers: Headers, host: str) -> bool:
    """Whether another site's page sent this. Sec-Fetch-Site is right even behind a proxy."""
    if "sec-fetch-site" in headers:
        return headers["sec-fetch-site"] not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].lower().partition("://")[2] != host
