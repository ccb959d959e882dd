"""RSS, Atom and JSON Feed: entries as records, oldest first, with HTML as its visible text."""

import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from l3m_fast.io.sources.byte_stream import Damaged, Stream
from l3m_fast.io.sources.markup import visible_text
from l3m_fast.records import Chunk, times
from l3m_fast.records.names import follow

MAX_FEED = 64 << 20
TOO_BIG = f"the feed is over the limit of {MAX_FEED >> 20} MiB"
CUT_OFF = "the feed is cut off"

# Any declaration but that of a short plain text, which cannot grow a feed much or name a file.
_RISKY_ENTITY = re.compile(rb'<!ENTITY(?!\s+\w+\s+"(?:&#\w{1,8};|[^&"<>%]{0,32})"\s*>)')
_ROOT_END = re.compile(rb"</(?:\w+:)?(?:rss|feed|RDF)\s*>")
_ENTRY_END = re.compile(rb"(?s).*</(?:\w+:)?(?:item|entry)\s*>")
_LISTING = re.compile(
    rb"(?is)<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
    rb"|<(/?)(?:[\w.-]++:)?(?:(item|entry)|(category|subject)|(keywords|tags))(?=[\s/>])"
)
_CATEGORIES = 16
_PERSON = re.compile(
    rb"(?is)<((?:[\w.-]++:)?(?:author|creator|managingEditor|publisher|webMaster))"
    rb"(?:\s[^<>]*+(?<!/))?>(.*?)(?:(</\1)|\Z)"
)
_LONGEST_NAME = 4096


def read_feed(stream: Stream) -> Iterator[Chunk]:
    data = bytearray()
    for block in stream.blocks():
        data += block
        if len(data) > MAX_FEED:
            break
    yield parse_feed(bytes(data), stream.encoding, stream.fields.date_order)


def parse_feed(data: bytes, encoding: str | None = None, date_order: str | None = None) -> Chunk:
    """The entries of a whole feed. `lines` holds their places in the document, from 1."""
    if len(data) > MAX_FEED:
        raise Damaged(TOO_BIG)
    if not re.match(rb"(\xef\xbb\xbf)?\s*\{", data):
        return _from_xml(_as_utf8(data, encoding), date_order)
    try:
        document = json.loads(data.decode(encoding or "utf-8").removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Damaged(f"not a JSON Feed: {error}") from None
    if not is_json_feed(document):
        raise Damaged("not a JSON Feed; --format json reads other JSON")
    return from_json_feed(document, date_order)


def is_json_feed(document: Any) -> bool:
    version = follow(document, ("version",))
    return "jsonfeed.org" in str(version) and isinstance(document.get("items"), list)


def from_json_feed(document: dict[str, Any], date_order: str | None) -> Chunk:
    def author(owner: Any) -> Any:
        return follow(owner, ("authors", "0", "name")) or follow(owner, ("author", "name"))

    def record(item: dict[str, Any]) -> dict[str, Any]:
        html = item.get("content_html")
        return {
            "id": item.get("id", item.get("url")),
            "title": item.get("title"),
            "text": item.get("content_text")
            or (visible_text(html) if isinstance(html, str) else html)
            or item.get("summary"),
            "time": item.get("date_published") or item.get("date_modified"),
            "author": author(item) or author(document),
            "source": document.get("title"),
            "link": item.get("url") or item.get("external_url"),
            "category": follow(item, ("tags", "0")),
        }

    return _oldest_first(document["items"], record, date_order)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    from feedparser import CharacterEncodingOverride, CharacterEncodingUnknown
    from feedparser.encodings import convert_to_utf8

    result: dict[str, Any] = {}
    headers = {"content-type": f"application/xml; charset={encoding}"} if encoding else {}
    converted: bytes = convert_to_utf8(headers, data.lstrip(b" \t\r\n"), result)
    guessed = isinstance(
        result.get("bozo_exception"), CharacterEncodingOverride | CharacterEncodingUnknown
    )
    if (guessed and result["encoding"] != "utf-8") or 0 in converted[:4]:
        raise Damaged(
            "the bytes are not in the feed's declared encoding; "
            "name the true one with --encoding, such as cp1252"
        )
    return converted


def _with_few_categories(data: bytes) -> bytes:
    """Hide keywords and an entry's later categories: feedparser compares each with all before."""
    seen = 0

    def renamed(tag: re.Match[bytes]) -> bytes:
        nonlocal seen
        closing, entry, category, keywords = tag.groups()
        seen = 0 if entry else seen + bool(category and not closing)
        return tag[0] + b"-unread" if keywords or (category and seen > _CATEGORIES) else tag[0]

    return _LISTING.sub(renamed, data)


def _from_xml(data: bytes, date_order: str | None) -> Chunk:
    import feedparser

    root = re.search(rb"<\w", data)
    if root and _RISKY_ENTITY.search(data, 0, root.start() + 100):
        raise Damaged("the feed declares an XML entity that is external, nested or long")
    data = _with_few_categories(_RISKY_ENTITY.sub(b"&lt;!ENTITY", data))
    # feedparser seeks an address in each author, in time quadratic in the length of a word.
    names = (word for _, text, closed in _PERSON.findall(data) if closed for word in text.split())
    if max(map(len, names), default=0) > _LONGEST_NAME:
        raise Damaged(f"a word of an author's name is over the limit of {_LONGEST_NAME:,} bytes")
    cut = not _ROOT_END.search(data)
    if cut and (whole_entries := _ENTRY_END.match(data)):
        data = whole_entries[0]
    try:
        # Given a string or bytes, feedparser would try them as an address or a file name.
        feed = feedparser.parse(io.BytesIO(data), sanitize_html=False, resolve_relative_uris=False)
    except Exception as error:  # its lenient parser fails in many ways on broken markup
        raise Damaged(f"the feed's XML is broken: {error!r}") from None
    if not feed.get("version") and not feed.entries:
        raise Damaged("not an RSS, Atom or JSON feed; --format names another format")
    if cut and feed.bozo and not whole_entries:
        raise Damaged("the feed is cut off before the end of its first entry")

    def record(entry: dict[str, Any]) -> dict[str, Any]:
        contents = map(_shown, [*entry.get("content", ()), entry.get("summary_detail")])
        return {
            "id": entry.get("id") or entry.get("link"),
            "title": _shown(entry.get("title_detail")),
            "text": next(filter(None, contents), None),
            "time": entry.get("published") or dict.get(entry, "updated"),
            "author": follow(entry, ("author_detail", "name")) or entry.get("author"),
            "source": follow(entry, ("source", "title")) or feed.feed.get("title"),
            "link": entry.get("link"),
            "category": follow(entry, ("tags", "0", "term")),
        }

    chunk = _oldest_first(feed.entries, record, date_order)
    if cut and feed.bozo:
        chunk.errors[len(chunk)] = CUT_OFF
        chunk.rows.append({})
        chunk.lines = [*(chunk.lines or ()), len(chunk)]
    return chunk


def _shown(detail: dict[str, str] | None) -> str | None:
    if detail is None:
        return None
    return visible_text(detail["value"]) if "html" in detail["type"] else detail["value"]


def _oldest_first(entries: list[Any], record: Any, date_order: str | None) -> Chunk:
    rows: list[dict[str, Any]] = []
    errors, dated = {}, {}
    for at, entry in enumerate(entries):
        try:
            if not isinstance(entry, dict):
                raise ValueError("a feed's entry must be an object")
            rows.append({name: value for name, value in record(entry).items() if value is not None})
        except ValueError as error:
            rows.append({})
            errors[at] = str(error)
        with suppress(ValueError):  # reported with the record's other fields
            if not math.isnan(when := times.seconds(rows[at].get("time"), date_order)):
                dated[at] = when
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
