"""Reduce HTML to the text that a reader would see, and leave alone what only looks like HTML.

An HTML parser would take `x<y`, `Vec<String>` and `<ann@example.org>` for tags and drop them. So
only what is plainly a tag is removed here.
"""

import re
from html import unescape

_UNSEEN = "script|style|template|noscript|title|iframe"
_INLINE = (
    "a|abbr|b|bdi|big|cite|code|del|em|font|i|ins|kbd|mark|q|s|small|span|strong|sub|sup|time|tt|u"
    "|wbr"
)
_OFTEN_UNCLOSED = "br|hr|p|li|tr|td|wbr"
_BLOCKS = (
    "article|blockquote|body|center|dd|details|div|dl|dt|figcaption|figure|footer|h[1-6]|head|header"
    "|html|img|ol|pre|section|table|tbody|th|thead|ul|video"
)
_ELEMENT = f"{_UNSEEN}|{_INLINE}|{_OFTEN_UNCLOSED}|{_BLOCKS}"
# At least one attribute has a value: "a<b and c>d" holds no tag.
_ATTRIBUTES = r"""(?:\s++[\w:-]++(?!\s*+=))*+\s++[\w:-]++\s*+=(?:"[^"]*+"|'[^']*+'|[^<>])*+"""

_SIGN_OF_HTML = re.compile(
    rf"</(?i:{_ELEMENT})\s*+>|<(?:br|BR|hr|p)\s*+/?>|<(?i:{_ELEMENT}){_ATTRIBUTES}(?:>|\Z)"
)
# Markup that Markdown or Jira shows as code is part of what the text says.
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)|\{(code|noformat)\b.*?(?:\{\1\}|\Z)|`[^`\n]*+`")
_HIDDEN = re.compile(
    rf"(?is)<!--.*?(?:-->|\Z)|<(?:!\[|!doctype|\?xml)[^<>]*+>"
    rf"|<({_UNSEEN})(?:\s[^<>]*+)?(?<!/)>.*?(?:</\1\s*+>|\Z)"
)
_TAG = re.compile(rf"<(/?)([A-Za-z][\w:-]*+)(?:({_ATTRIBUTES}(?:>|\Z))|\s*+(/?)>)")
_CLOSING = re.compile(r"</([A-Za-z][\w:-]*+)")
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,31});")
_is_element = re.compile(f"{_ELEMENT}|BR|HR|LI").fullmatch
_is_inline = re.compile(_INLINE).fullmatch
_QUOTE_STARTS, _QUOTE_ENDS = "\x02", "\x03"


def plain_text(text: str) -> str:
    r"""`text` with its entities decoded and, if it is HTML, reduced to its visible lines.

    >>> plain_text("<p>Fish &amp; <b>chips</b></p><blockquote>if x<y</blockquote>")
    'Fish & chips\n> if x<y'
    """
    if "<" in text and _SIGN_OF_HTML.search(text) and _SIGN_OF_HTML.search(_CODE.sub("", text)):
        text = "\n".join("> " * quoted + line for quoted, line in _lines(text))
    return _decoded(text)


def visible_text(html: str) -> str:
    """The visible text of what is declared to be HTML, on one line."""
    return " ".join(_decoded(" ".join(line for _, line in _lines(html))).split())


def _decoded(text: str) -> str:
    # Only whole entities: unescape alone would also change the "&copy=1" of an address.
    return _ENTITY.sub(lambda entity: unescape(entity[0]), text) if "&" in text else text


def _lines(html: str) -> list[tuple[bool, str]]:
    """The lines that are not blank, each with whether it is inside a blockquote."""
    html = _HIDDEN.sub("", html)
    closed = set(_CLOSING.findall(html))

    def replacement(tag: re.Match[str]) -> str:
        closing, name, attributes, empty = tag.groups()
        if not (attributes or empty or name in closed or _is_element(name)):
            return tag[0]
        if (name := name.lower()) == "blockquote":
            return f"\n{_QUOTE_ENDS if closing else _QUOTE_STARTS}\n"
        return "" if _is_inline(name) else "\n" if _is_element(name) else " "

    lines, depth = [], 0
    for line in _TAG.sub(replacement, html).split("\n"):
        if line in (_QUOTE_STARTS, _QUOTE_ENDS):
            depth = max(0, depth + (1 if line == _QUOTE_STARTS else -1))
        elif words := line.split():
            lines.append((depth > 0, " ".join(words)))
    return lines
