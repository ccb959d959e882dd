"""The text that a reader would see in a piece of HTML."""

from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "noscript", "title", "iframe"}
_WITHIN_WORDS = {
    *("a", "abbr", "b", "bdi", "big", "cite", "code", "del", "em", "font", "i", "ins", "kbd"),
    *("mark", "q", "s", "small", "span", "strong", "sub", "sup", "time", "tt", "u", "wbr"),
}


class _Text(HTMLParser):
    """Works on tags alone: building a tree takes time quadratic in the depth of nesting."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._inside: str | None = None

    def handle_starttag(self, tag: str, attrs: object) -> None:
        if tag in _UNSEEN:
            self._inside = self._inside or tag
        elif tag not in _WITHIN_WORDS:
            self.parts.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._inside:
            self._inside = None
        elif tag not in _WITHIN_WORDS:
            self.parts.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._inside:
            self.parts.append(data)


def visible_text(html: str) -> str:
    """`html` without tags, scripts and styles, and with a space wherever a block ends."""
    text = _Text()
    # Browsers take "<![" for a comment, where some Pythons raise. The last space brings out all
    # text without close(), which would also show a tag that was cut off.
    text.feed(html.replace("<![", "<! [") + " ")
    return " ".join("".join(text.parts).split())
