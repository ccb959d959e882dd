"""Tell apart the entries of a feed that share a guid.

An item that comes again under its id is an edit, and replaces the earlier one. But some feeds give
one guid to many entries, so those get a tag: their id is "GUID#3fa2c1d0".
"""

import hashlib
from collections import Counter
from typing import Any, NamedTuple

from l3m_fast.records import Chunk

_TRAITS = ("link", "time", "title")
"""An edit may change any of these, but seldom all. The most lasting comes first."""


class Identity(NamedTuple):
    guid: Any
    shared: bool
    """The document gives this guid to a different entry too."""
    traits: dict[str, Any]
    """Those of its link, time and title that no other entry with its guid has."""
    content: tuple[Any, ...]

    def tagged(self, feed: str = "") -> list[str]:
        """The ids of its own that it could have. The first is likeliest to outlast an edit."""
        bases = self.traits.get("link"), not self.shared and feed, self.traits.get("time")
        return [f"{self.guid}#{digest(base)[:8]}" for base in (*bases, self.content) if base]


def digest(*parts: Any) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


def identities(records: list[dict[str, Any]]) -> list[Identity]:
    """What each entry of one document is known by. An entry that is listed twice counts once."""
    # Values are compared by their spelling, as a JSON Feed's may be of any type.
    spelled = [[ascii(record.get(name)) for name in ("id", *_TRAITS, "text")] for record in records]
    entries = set(map(tuple, spelled))
    guids = Counter(entry[0] for entry in entries)
    counts = Counter((entry[0], *pair) for entry in entries for pair in enumerate(entry[1:]))
    return [
        Identity(
            None if record.get("id") in (None, "") else record["id"],
            guids[guid] > 1,
            {
                name: record.get(name)
                for at, name in enumerate(_TRAITS)
                if counts[guid, at, values[at]] == 1
            },
            tuple(values),
        )
        for record, (guid, *values) in zip(records, spelled, strict=True)
    ]


def with_distinct_ids(document: Chunk) -> Chunk:
    """Tag the shared guids of a feed that is read once, from a file."""
    for record, identity in zip(document.rows, identities(document.rows), strict=True):
        if identity.shared and identity.guid is not None:
            record["id"] = identity.tagged()[0]
    return document
