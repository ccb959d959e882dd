"""One self-contained HTML page that shows the stories of a state file."""

import base64
import hashlib
import os
from pathlib import Path
from string import Template

import msgspec

from l3m_fast.report.content import gather
from l3m_fast.store.query.survey import Survey

__all__ = ["render"]

_SCRIPTS = ("text.js", "timeline.js", "cards.js", "tree.js", "review.js", "page.js")


def render(state: str | os.PathLike[str]) -> str:
    """The page for a state file as it is now, even while another process writes it."""
    with Survey(state) as survey, survey.snapshot():
        data = msgspec.json.encode(gather(survey)).decode()
    style, script = _read("page.css"), "\n".join(['"use strict";', *map(_read, _SCRIPTS)])
    return Template(_read("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        # Users' text enters the page only here. With "<" escaped, it cannot close the script tag.
        data=data.replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _hash(source: str) -> str:
    """How the page's content security policy names an inline script or style."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
