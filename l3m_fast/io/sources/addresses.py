"""Addresses of feeds and topics, and names for them that hold no credentials."""

import hashlib
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

_SCHEME = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]+://")
_TOPIC = re.compile(r"(?i:kafka)://([\w.:,\[\]-]+)/([\w.-]{1,249})/?", re.ASCII)
# Private feeds also carry their keys in the path: as parameters, or as a long or mixed word.
_TOKEN = re.compile(r"(?<=;)[^/]+|[^\W_]{20,}|(?=[\w%=+~-]*\d)[\w%=+~-]{12,}")


@dataclass(frozen=True)
class Topic:
    brokers: str
    name: str

    def __str__(self) -> str:
        return f"kafka://{self.brokers}/{self.name}"


@dataclass(frozen=True)
class FeedAddress:
    url: str = field(repr=False, compare=False)
    host: str
    digest: str
    """A hash that identifies the feed. It leaves out the password, which may change."""
    shown: str
    """The address with its login and any keys hidden, for messages and answers."""

    def __str__(self) -> str:
        return self.shown


def is_address(name: str) -> bool:
    return bool(_SCHEME.match(name))


def parse(address: str) -> Topic | FeedAddress:
    """Parse an address. Errors never quote it, as any part of a malformed one may be a password.

    >>> print(parse("https://ann:secret@example.org/news/world.rss?key=secret"))
    https://example.org/news/world.rss?***#...
    """
    if not address.lower().startswith("kafka:"):
        return _feed(address)
    if not (found := _TOPIC.fullmatch(address)):
        raise ValueError("write a topic as kafka://HOST:PORT/TOPIC; a login goes in --kafka-config")
    return Topic(*found.groups())


def _feed(address: str) -> FeedAddress:
    try:
        parts = urlsplit(address)
        sound = parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise ValueError("an address has no valid host and port; percent-encode any password in it")
    if parts.scheme not in ("http", "https"):
        raise ValueError(f"cannot use {parts.scheme}:// addresses, only http, https and kafka")
    host = parts.netloc.rpartition("@")[2].lower()
    identity = ascii((parts.scheme, parts.username, host, parts.path or "/", parts.query))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:32]
    path = _TOKEN.sub("***", parts.path) + "?***" * bool(parts.query)
    tag = f"#{digest[:6]}" if parts.username or "***" in path else ""
    return FeedAddress(address, host, digest, f"{parts.scheme}://{host}{path}{tag}")
