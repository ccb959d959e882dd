"""The page that shows a state's stories: served live, or as one offline file.

Both are built from the same HTML, CSS and scripts. They differ only in where the scripts get
their data: from the service (`served.js`), or from JSON inside the file (`offline.js`).
"""

import base64
import hashlib
import os
from pathlib import Path
from string import Template
from typing import Any

import msgspec

from l3m_fast.report.content import file_name, gather
from l3m_fast.store.query.reader import StateReader

__all__ = ["render", "served_page"]

_SCRIPTS = "elements wording listing address timeline cards tree story review corrections"


def render(state: str | os.PathLike[str], **filters: Any) -> str:
    """The offline page for a state file as it is now, even while another process writes it.

    `filters` are those of `StateReader.clusters`, such as `search`, `since` or `limit`.
    """
    with StateReader(state) as reader, reader.snapshot():
        return _page("offline", gather(reader, filters), connect="'none'")


def served_page(state: str, writable: bool) -> str:
    """The page for the service. It holds no items, and asks the service for them."""
    data = {"name": file_name(state), "order": "growth", "writable": writable}
    return _page("served", data, connect="'self'")


def _page(source: str, data: dict[str, Any], connect: str) -> str:
    scripts = (_read(f"{name}.js") for name in (*_SCRIPTS.split(), source, "page"))
    style, script = _read("page.css"), "\n".join(['"use strict";', *scripts])
    return Template(_read("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        connect=connect,
        # Users' text enters the page only here. With "<" escaped, it cannot close the script tag.
        data=msgspec.json.encode(data).decode().replace("<", "\\u003c"),
    )


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _hash(source: str) -> str:
    """How the page's content security policy names an inline script or style."""
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
