"""What is remembered of one feed: the entries that it has listed, and how its last poll went."""

import hashlib
from collections import Counter
from typing import Any, NamedTuple

import msgspec

from l3m_fast.io.sources.delivery import Stored
from l3m_fast.records import Chunk, Fields

REMEMBERED = 30 * 86400
_POLL = "poll"
_LISTED = True
"""An entry's mark while its feed lists it, so that a poll writes only what has changed.
After that, the mark is the time when it was last listed."""


class Poll(msgspec.Struct):
    conditions: dict[str, str] = {}
    reading: str = ""
    """The settings that the feed was read under. With others, its bad entries may be good."""
    succeeded: float = 0.0
    failures: int = 0
    not_before: float = 0.0


class Entry(NamedTuple):
    row: int
    names: list[str]
    """What it is known by once it is clustered. A bad one is known only as it stands now."""
    if_bad: str


def _name(*parts: Any) -> str:
    return hashlib.blake2b(ascii(parts).encode(), digest_size=12).hexdigest()


class Listing:
    def __init__(self, source: str, stored: Stored, fields: Fields) -> None:
        self.source, self._seen = source, stored(source)
        self._changes: dict[str, Any] = {}
        self.poll = msgspec.convert(self._seen.pop(_POLL, {}), Poll)
        reading = _name(sorted(fields.mapping.items()), fields.key, fields.date_order)
        if self.poll.reading != reading:
            self.poll.conditions, self.poll.reading = {}, reading

    def new_entries(self, document: Chunk, now: float) -> list[Entry]:
        """Take note of all that a feed lists now, and give the entries that are not known."""
        for name, mark in list(self._seen.items()):
            if mark is not _LISTED and now - mark > REMEMBERED:
                self._set(name, None)
        links = Counter(ascii(record.get("link")) for record in document.rows)
        new, taken = [], set()
        listed: set[str] = set()
        for row, record in enumerate(document.rows):
            id, link = record.get("id"), record.get("link")
            content = [record.get(role) for role in ("title", "text", "time")]
            names = [_name(content) if id in (None, "") else _name(str(id))]
            known_by = names[0]
            if link and id == link:
                # The link stands in for an id, but some feeds send every entry to one page.
                names.append(_name(link, content[0] or content[1]))
                known_by = names[links[ascii(link)] > 1]
            if_bad = _name(id, content, document.errors.get(row), self.poll.reading)
            if not (known_by in self._seen or if_bad in self._seen or known_by in taken):
                new.append(Entry(row, names, if_bad))
                taken.add(known_by)
            elif known_by in self._seen:
                for name in names:
                    self._set(name, _LISTED)
            listed.update(names, [if_bad])
        for name, mark in list(self._seen.items()):
            if name in listed:
                self._set(name, _LISTED)
            elif mark is _LISTED:
                self._set(name, self.poll.succeeded or now)
        return new

    def answered(self, entry: Entry, bad: bool) -> dict[str, Any]:
        """Remember an entry, and give the marks that do so in a state."""
        marks = dict.fromkeys([entry.if_bad] if bad else entry.names, _LISTED)
        self._seen.update(marks)
        return marks

    def changes(self) -> dict[str, Any]:
        """The other marks of a poll, to be stored with or after the last of its entries."""
        changes, self._changes = self._changes, {}
        return changes | {_POLL: msgspec.to_builtins(self.poll)}

    def _set(self, name: str, mark: float | None) -> None:
        if self._seen.get(name) != mark:
            self._seen[name] = self._changes[name] = mark
        if mark is None:
            del self._seen[name]
