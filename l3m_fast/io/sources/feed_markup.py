"""Prepare a feed's XML for feedparser: refuse what is unsafe, and hide what it would misread.

An element is hidden by renaming it, so that feedparser files it under a name of no meaning.
"""

import re

from l3m_fast.io.sources.byte_stream import Damaged

CAPTION = "hidden-caption"
"""The name under which an entry holds its <media:description>."""

_CATEGORIES = 16
_LONGEST_NAME = 4096
_DECLARATION = re.compile(r"\A<\?xml\s[^>]*>")
# Any declaration but that of a short plain text, which cannot grow a feed much or name a file.
_RISKY_ENTITY = re.compile(rb'<!ENTITY(?!\s+\w+\s+"(?:&#\w{1,8};|[^&"<>%]{0,32})"\s*>)')
_VERBATIM = rb"(?is)<!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z)"
_LISTING = re.compile(
    _VERBATIM
    + rb"|<(/?)(?:[\w.-]++:)?(?:(item|entry)|(category|subject)|(keywords|tags))(?=[\s/>])"
)
_MEDIA_PREFIX = re.compile(rb"""xmlns:(\w{1,32})\s*=\s*["']http://search\.yahoo\.com/mrss""")
_PERSON = re.compile(
    rb"(?is)<((?:[\w.-]++:)?(?:author|creator|managingEditor|publisher|webMaster))"
    rb"(?:\s[^<>]*+(?<!/))?>(.*?)(?:(</\1)|\Z)"
)


def prepared(text: str) -> bytes:
    """A feed's XML as feedparser may be given it, in UTF-8. Raises Damaged if it is unsafe."""
    # With this declaration, feedparser reads the very characters that are checked here.
    xml = b'<?xml version="1.0" encoding="utf-8"?>\n' + _DECLARATION.sub("", text).encode()
    root = re.search(rb"<\w", xml)
    if root and _RISKY_ENTITY.search(xml, 0, root.start() + 100):
        raise Damaged("the feed declares an XML entity that is external, nested or long")
    # feedparser seeks an address in each author, in time quadratic in the length of a word.
    names = (word for _, text, closed in _PERSON.findall(xml) if closed for word in text.split())
    if max(map(len, names), default=0) > _LONGEST_NAME:
        raise Damaged(f"a word of an author's name is over the limit of {_LONGEST_NAME:,} bytes")
    return _hide_captions(_hide_later_categories(_RISKY_ENTITY.sub(b"&lt;!ENTITY", xml)))


def _hide_later_categories(xml: bytes) -> bytes:
    """feedparser compares each category or keyword with all before it, and only one is needed."""
    seen = 0

    def renamed(tag: re.Match[bytes]) -> bytes:
        nonlocal seen
        closing, entry, category, keywords = tag.groups()
        seen = 0 if entry else seen + bool(category and not closing)
        return tag[0] + b"-unread" if keywords or (category and seen > _CATEGORIES) else tag[0]

    return _LISTING.sub(renamed, xml)


def _hide_captions(xml: bytes) -> bytes:
    """feedparser takes a photo's caption for the entry's own description or content."""
    prefix = declared[1] if (declared := _MEDIA_PREFIX.search(xml)) else b"media"

    def renamed(tag: re.Match[bytes]) -> bytes:
        return tag[0] if tag[1] is None else b"<%b%b%b>" % (tag[1], CAPTION.encode(), tag[2])

    return re.sub(_VERBATIM + rb"|<(/?)%b:description(?:\s[^<>]*?)?(/?)>" % prefix, renamed, xml)
