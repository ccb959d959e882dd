"""What is remembered of a polled feed: the entries that it has listed, and how its last poll went.

The memory is a set of hashes, so it holds no text. An answered entry adds one hash for its version,
one for its id, and one for each trait (link, time, title) that it had under that id. A known
version is skipped. A new version is an edit if it shares a trait with the holder of its guid, and
otherwise a different entry, which needs an id of its own.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import msgspec

from l3m_fast.io.sources.delivery import Stored
from l3m_fast.io.sources.entry_ids import Identity, digest, identities
from l3m_fast.records import Chunk, Fields

REMEMBERED = 30 * 86400
_POLL = "poll"
_LISTED = True
"""A hash's mark while the feed lists its entry, so that a poll writes only what has changed.
After that, the mark is the time when it was last listed."""


class Poll(msgspec.Struct):
    conditions: dict[str, str] = {}
    """The headers that ask for the feed only if it has changed."""
    reading: str = ""
    """A hash of the field options. With other options, bad entries are tried again."""
    succeeded: float = 0.0
    failures: int = 0
    not_before: float = 0.0
    moved_to: str = ""
    """Where a permanent redirect led."""
    gone: bool = False


class Entry(NamedTuple):
    """An entry that has not been answered in this version."""

    row: int
    id: Any
    is_edit: bool
    hashes: list[str]
    """To remember if it is clustered."""
    if_bad: str
    """To remember if it is refused, so that it is reported once."""


class Listing:
    def __init__(self, source: str, stored: Stored, fields: Fields) -> None:
        self.source, self._seen = source, stored(source)
        self._changes: dict[str, Any] = {}
        self._pending: set[str] = set()
        """The hashes of the entries that wait for their answers."""
        self.poll = msgspec.convert(self._seen.pop(_POLL, {}), Poll)
        reading = digest(sorted(fields.mapping.items()), fields.key, fields.date_order)
        if self.poll.reading != reading:
            self.poll.conditions, self.poll.reading = {}, reading

    def __contains__(self, hashed: str) -> bool:
        return hashed in self._seen or hashed in self._pending

    def new_entries(self, document: Chunk, now: float, feeds: Collection["Listing"]) -> list[Entry]:
        """Note all that the feed lists now, and give what is new. `feeds` share one set of ids."""
        for hashed, mark in list(self._seen.items()):
            if mark is not _LISTED and now - mark > REMEMBERED:
                self._set(hashed, None)
        self._pending.clear()
        new = []
        listed: set[str] = set()
        for row, identity in enumerate(identities(document.rows)):
            record = document.rows[row]
            content = [record.get(role) for role in ("title", "text", "time")]
            id = self._id_for(identity, feeds)
            # Without an id, the version is all that an entry is known by.
            hashes = [digest(content)]
            if id is not None:
                hashes = [digest(str(id), content[:2]), _held(id), *self._traits(id, identity)]
            if_bad = digest(record.get("id"), content, document.errors.get(row), self.poll.reading)
            listed.update(hashes, [if_bad])
            if hashes[0] in self._seen or self._answered_in_format_1(record, identity):
                self._seen.update((hashed, 0.0) for hashed in hashes if hashed not in self._seen)
            elif hashes[0] not in self._pending and if_bad not in self._seen:
                new.append(Entry(row, id, _held(id) in self._seen, hashes, if_bad))
                self._pending.update(hashes)
        for hashed, mark in list(self._seen.items()):
            if hashed in listed:
                self._set(hashed, _LISTED)
            elif mark is _LISTED:
                self._set(hashed, self.poll.succeeded or now)
        return new

    def answered(self, entry: Entry, bad: bool) -> dict[str, Any]:
        """Remember an entry, and give the marks that do so in a state."""
        marks = dict.fromkeys([entry.if_bad] if bad else entry.hashes, _LISTED)
        self._seen.update(marks)
        return marks

    def changes(self) -> dict[str, Any]:
        """The other marks of a poll, to be stored with or after the last of its entries."""
        changes, self._changes = self._changes, {}
        return changes | {_POLL: msgspec.to_builtins(self.poll)}

    def _id_for(self, identity: Identity, feeds: Collection["Listing"]) -> Any:
        """The guid, unless a different entry of any feed has that id or shares the guid."""
        if (guid := identity.guid) is None:
            return None
        tagged = identity.tagged(self.source)
        for id in tagged:
            if _held(id) in self:
                return id
        held, traits = _held(guid), self._traits(guid, identity)
        holders = [self] if held in self else [feed for feed in feeds if held in feed]
        if any(trait in feed for feed in holders for trait in traits):
            return guid
        return tagged[0] if holders or identity.shared else guid

    def _traits(self, id: Any, identity: Identity) -> list[str]:
        """Their hashes. The same time, or the lack of a link, counts only within one feed."""
        return [
            digest(str(id), name, value, self.source * (name == "time" or value is None))
            for name, value in identity.traits.items()
            if value is not None or name == "link"
        ]

    def _answered_in_format_1(self, record: dict[str, Any], identity: Identity) -> bool:
        """Format 1 kept a hash of the guid, or of link and title where entries shared a link."""
        if identity.shared:
            name = digest(identity.guid, record.get("title") or record.get("text"))
        else:
            name = digest(str(identity.guid))
        return name in self._seen and (identity.shared or _held(identity.guid) not in self._seen)

    def _set(self, hashed: str, mark: float | None) -> None:
        if self._seen.get(hashed) != mark:
            self._seen[hashed] = self._changes[hashed] = mark
        if mark is None:
            del self._seen[hashed]


def _held(id: Any) -> str:
    return digest("id", str(id), None)
