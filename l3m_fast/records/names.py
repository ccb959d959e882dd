"""Which of a record's fields plays which role."""

import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

# Role -> the field names that play it, best first, as `fold` spells them.
_COMMON = {
    "id": ("id", "guid"),
    "title": ("title", "headline", "subject"),
    "text": ("text", "body", "message", "content", "description", "summary"),
    "time": (
        *("time", "timestamp", "published", "pubdate", "publishedat", "datepublished"),
        *("createdat", "created", "datetime", "date", "ts"),
    ),
    "author": ("author", "user", "username", "sender"),
    "source": ("source", "publisher"),
    "vector": ("vector", "embedding", "embeddings"),
    "label": ("label",),
}
ROLES = tuple(_COMMON)
_COMMON["url"] = ("url", "link")

Path = tuple[str, ...]
"""A record's own field name, then the steps that lead into its value."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without what varies between exports: case, spaces, underscores and hyphens."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split())


def known_names(mapping: Mapping[str, str], key: str | None) -> set[str]:
    """The folded names that tell a header from other rows."""
    given = [name for name in (*mapping.values(), key) if name]
    return set().union(map(fold, given), *_COMMON.values())


def paths(wanted: str, names: Iterable[Any], mapping: Mapping[str, str]) -> list[Path]:
    """Where, among the fields `names`, to look for `wanted`, best first.

    The order of two names never depends on the others, so a record is read the same way
    whichever records share its chunk.
    """
    names = [name for name in names if isinstance(name, str)]
    if wanted in mapping:
        return _named(mapping[wanted], names)
    if wanted not in _COMMON:
        return _named(wanted, names)
    # A field given as the label must not leak into a signal, nor a text be read twice.
    taken = {fold(mapping[role]) for role in ("title", "text", "label") if role in mapping}
    if wanted in ("id", "label"):
        taken = set()
    names = [name for name in names if fold(name) in _COMMON[wanted]]
    return [path for name in _COMMON[wanted] if name not in taken for path in _named(name, names)]


def _named(target: str, names: list[str]) -> list[Path]:
    if not target:
        return []
    found: list[Path] = [(name,) for name in _spellings(target, names)]
    head, *steps = target.split(".")
    return found + [(name, *steps) for name in _spellings(head, names) if steps]


def _spellings(target: str, names: Iterable[Any]) -> list[str]:
    folded = fold(target)
    alike = [name for name in names if isinstance(name, str) and fold(name) == folded]
    return sorted(alike, key=lambda name: (name != target, name))


def follow(value: Any, steps: Path) -> Any:
    """The value that `steps` reach through nested objects and lists, or None."""
    for step in steps:
        if isinstance(value, Mapping):
            name = step if step in value else next(iter(_spellings(step, value)), None)
            value = value.get(name)
        elif isinstance(value, list | tuple) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value
