"""The text that a reader would see in a piece of HTML."""

from l3m_fast.records.values import encodable

# Parsing takes time quadratic in the depth of nesting, which the count of tags bounds.
MAX_TAGS = 20_000

_UNSEEN = "script, style, template, noscript, title, iframe, [hidden]"
_BREAKS = (
    "p, div, br, hr, li, dt, dd, td, th, h1, h2, h3, h4, h5, h6, pre, blockquote, caption, "
    "figure, figcaption, section, article, aside, header, footer, summary, address, ul, ol, img"
)


def visible_text(html: str) -> str:
    """`html` without tags, scripts and styles, and with a space wherever a block ends."""
    if "<" in html or "&" in html:
        from selectolax.lexbor import LexborHTMLParser

        if html.count("<") - html.count("</") > MAX_TAGS:
            raise ValueError(f"the entry's HTML is over the limit of {MAX_TAGS:,} elements")
        page = LexborHTMLParser(encodable(html))
        for node in reversed(page.css(_UNSEEN)):
            node.decompose()
        for node in page.css(_BREAKS):
            node.insert_before(" ")
            node.insert_after(" ")
        html = page.text()
    return " ".join(html.split())
