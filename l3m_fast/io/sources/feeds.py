"""RSS, Atom and JSON Feed: entries as records, oldest first, with HTML as its visible text."""

import io
import json
import logging
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin

from l3m_fast.io.sources import feed_markup
from l3m_fast.io.sources.byte_stream import Damaged, Stream
from l3m_fast.io.sources.entry_ids import with_distinct_ids
from l3m_fast.records import Chunk, times
from l3m_fast.records.layouts import follow
from l3m_fast.records.markup import visible_text

MAX_FEED = 64 << 20
TOO_BIG = f"the feed is over the limit of {MAX_FEED >> 20} MiB"
CUT_OFF = "the feed is cut off"

_ROOT_END = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF)\s*>")
_ENTRY_END = re.compile(rb"(?s).*</(?:\w+:)?(?:item|entry)\s*>")

Record = dict[str, Any]


def read_feed(stream: Stream) -> Iterator[Chunk]:
    data = bytearray()
    for block in stream.blocks():
        data += block
        if len(data) > MAX_FEED:
            break
    parser = FeedParser(stream.name, stream.encoding, stream.fields.date_order)
    yield with_distinct_ids(parser.parse(bytes(data)))


def is_json_feed(document: Any) -> bool:
    version = follow(document, ("version",))
    return "jsonfeed.org" in str(version) and isinstance(document.get("items"), list)


def from_json_feed(document: dict[str, Any], date_order: str | None) -> Chunk:
    return with_distinct_ids(FeedParser("JSON Feed", None, date_order).from_json(document, ""))


@dataclass
class FeedParser:
    """Parses the successive documents of one feed, and warns of each kind of fault once."""

    name: str
    encoding: str | None = None
    """The user's choice, which overrides the feed's and the server's."""
    date_order: str | None = None
    _warned: tuple[str, ...] = ()

    def parse(self, data: bytes, charset: str | None = None, address: str = "") -> Chunk:
        """The entries of a whole feed. `lines` holds their places in the document, from 1.

        `charset` is that of the HTTP reply, and relative links start from `address`.
        """
        if len(data) > MAX_FEED:
            raise Damaged(TOO_BIG)
        text = self._decoded(data, charset).lstrip("\ufeff \t\r\n")
        if not text.startswith("{"):
            return self._from_xml(text, address)
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise Damaged(f"not a JSON Feed: {error}") from None
        if not is_json_feed(document):
            raise Damaged("not a JSON Feed; --format json reads other JSON")
        return self.from_json(document, address)

    def from_json(self, document: dict[str, Any], address: str) -> Chunk:
        def author(owner: Any) -> Any:
            return follow(owner, ("authors", "0", "name")) or follow(owner, ("author", "name"))

        def record(item: dict[str, Any]) -> Record:
            html, link = item.get("content_html"), item.get("url") or item.get("external_url")
            return {
                "id": item.get("id", item.get("url")),
                "title": item.get("title"),
                "text": item.get("content_text")
                or (visible_text(html) if isinstance(html, str) else html)
                or item.get("summary"),
                "time": self._time(item, "date_published", "date_modified"),
                "author": author(item) or author(document),
                "source": document.get("title"),
                "link": _resolved(link, address or document.get("home_page_url")),
                "category": follow(item, ("tags", "0")),
            }

        return self._oldest_first(document["items"], record)

    def _decoded(self, data: bytes, charset: str | None) -> str:
        """Servers often name a default charset whatever they send, so the feed's own counts too."""
        named = [self.encoding or _declared_encoding(data, served) for served in (charset, None)]
        for encoding in named:
            with suppress(UnicodeDecodeError):
                return data.decode(encoding)
        self._warn("encoding", f"bytes that are not {named[0]} are replaced; see --encoding")
        return data.decode(named[0], "replace")

    def _from_xml(self, text: str, address: str) -> Chunk:
        import feedparser

        xml = feed_markup.prepared(text)
        cut = not _ROOT_END.search(xml)
        if cut and (whole_entries := _ENTRY_END.match(xml)):
            xml = whole_entries[0]
        try:
            # Given bytes, it would try them as a file name. Given the address, it would turn
            # a guid such as "17" into a link.
            feed = feedparser.parse(
                io.BytesIO(xml), sanitize_html=False, resolve_relative_uris=False
            )
        except Exception as error:  # its lenient parser fails in many ways on broken markup
            raise Damaged(f"the feed's XML is broken: {error!r}") from None
        if not feed.get("version") and not feed.entries:
            raise Damaged(
                "not an RSS, Atom or JSON feed; --format names another format, "
                "and --encoding an encoding such as utf-16"
            )
        if cut and feed.bozo and not whole_entries:
            raise Damaged("the feed is cut off before the end of its first entry")

        def record(entry: dict[str, Any]) -> Record:
            id, link = entry.get("id"), entry.get("link")
            if link == id and "/" not in (link or ""):  # a guid that only claims to be a link
                link = None
            return {
                "id": id or link,
                "title": _shown(entry.get("title_detail")),
                "text": _text(entry),
                "time": self._time(entry, "published", "updated"),
                "author": follow(entry, ("author_detail", "name")) or entry.get("author"),
                "source": follow(entry, ("source", "title")) or feed.feed.get("title"),
                "link": _resolved(link, address or feed.feed.get("link")),
                "category": follow(entry, ("tags", "0", "term")),
            }

        chunk = self._oldest_first(feed.entries, record)
        if cut and feed.bozo:
            chunk.errors[len(chunk)] = CUT_OFF
            chunk.rows.append({})
            chunk.lines = [*(chunk.lines or ()), len(chunk)]
        return chunk

    def _time(self, entry: dict[str, Any], *names: str) -> Any:
        """The first of these dates that can be read, or None.

        feedparser knows more spellings than `times`, but comes second: it takes CEST or JST for
        UTC, and anything that starts with four digits for New Year's Day.
        """
        for name in names:
            written = dict.get(entry, name)
            try:
                if not math.isnan(times.seconds(written, self.date_order)):
                    return written
            except ValueError as error:
                parsed = dict.get(entry, f"{name}_parsed")
                if isinstance(parsed, time.struct_time) and parsed[0] > 1970 and parsed[7] > 1:
                    return time.strftime("%Y-%m-%dT%H:%M:%SZ", parsed)
                why = str(error).partition(" (--field")[0]
                self._warn("date", f"an entry's date is left unread, as it {why}")
        return None

    def _oldest_first(self, entries: list[Any], record: Callable[[Any], Record]) -> Chunk:
        rows: list[Record] = []
        errors, dated = {}, {}
        for at, entry in enumerate(entries):
            found = record(entry) if isinstance(entry, dict) else {}
            rows.append({name: value for name, value in found.items() if value is not None})
            if not found:
                errors[at] = "a feed's entry must be an object"
            elif found["time"] is not None:
                dated[at] = times.seconds(found["time"], self.date_order)
        # Feeds list the newest first, unless their dates say otherwise. That order settles ties,
        # and an undated entry stays behind its neighbour.
        order = list(range(len(rows)))
        if not dated or dated[min(dated)] >= dated[max(dated)]:
            order.reverse()
        when = -math.inf
        for at in order:
            when = dated.setdefault(at, when)
        order.sort(key=dated.__getitem__)
        return Chunk(
            [rows[at] for at in order],
            lines=[at + 1 for at in order],
            errors={row: errors[at] for row, at in enumerate(order) if at in errors},
        )

    def _warn(self, kind: str, message: str) -> None:
        if kind not in self._warned:
            self._warned += (kind,)
            logging.getLogger("l3m_fast").warning(f"Warning: {self.name}: {message}.")


def _declared_encoding(data: bytes, charset: str | None) -> str:
    """The encoding that the server, the XML declaration or a byte-order mark names, or UTF-8."""
    from feedparser.encodings import convert_to_utf8

    if re.match(rb"(\xef\xbb\xbf)?\s*\{", data):
        return "utf-8"
    # At a bad byte feedparser would guess another encoding for the whole feed, so it is shown only
    # the start, with nothing but ASCII after any byte-order mark.
    head = data.lstrip(b" \t\r\n")[:1024]
    head = head[:4] + re.sub(rb"[\x80-\xff]", b" ", head[4:])
    found: dict[str, Any] = {}
    # Under a server's own type, such as text/xml, no charset would mean ASCII.
    convert_to_utf8({"content-type": f"application/xml; charset={charset or ''}"}, head, found)
    return "utf-8" if "ascii" in found["encoding"].lower() else str(found["encoding"])


def _text(entry: dict[str, Any]) -> str | None:
    """An entry's content or else its description. A video or recording may have only a caption."""
    details = [*entry.get("content", ()), entry.get("summary_detail")]
    kinds = [media.get("medium") or media.get("type") for media in entry.get("media_content", ())]
    if any(kind and not kind.startswith("image") for kind in kinds):
        details.append({"type": "text/html", "value": entry.get(feed_markup.CAPTION, "")})
    return next(filter(None, map(_shown, details)), None)


def _shown(detail: dict[str, str] | None) -> str | None:
    """The text of a title or content, or None if it is not text."""
    if detail is None:
        return None
    if "html" in detail["type"]:
        return visible_text(detail["value"])
    return detail["value"] if detail["type"].startswith("text") else None


def _resolved(link: Any, base: Any) -> Any:
    if link and isinstance(link, str) and isinstance(base, str):
        with suppress(ValueError):
            return urljoin(base, link)
    return link
