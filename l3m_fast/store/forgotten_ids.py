"""Hashes of the ids that were forgotten, so that a polled feed does not bring an item back.

Whoever sends a forgotten item again means to add it. A publisher who edits it does not.
"""

import hashlib
from collections.abc import Iterable
from typing import Any

SOURCE = "forgotten"


def name_of(id: Any) -> str:
    return hashlib.blake2b(ascii(str(id)).encode(), digest_size=12).hexdigest()


def marks(ids: Iterable[Any]) -> dict[str, dict[str, Any]]:
    return {SOURCE: dict.fromkeys(map(name_of, ids), True)}
