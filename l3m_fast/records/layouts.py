"""Find the fields of a record that play each role, from the record's field names alone."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from l3m_fast.records.roles import CONTENT, GENRES, NOT_RECORDS, RULES, Rule

Path = tuple[str, ...]
"""A record's own field name, then the steps that lead into its value."""

_MAX_DEPTH = 4
_LONGEST_NAME = 100
_NEVER_OBJECTS = {"title", "text", "headline", "subject", "vector", "embedding"}
_EXTRAS = ("fields", "metadata")
"""Objects that may hold a record's other roles, though its text is outside them."""
_SERILOG = {"@t": "timestamp", "@l": "level", "@m": "renderedmessage", "@mt": "messagetemplate"}
"""The names of Serilog's compact JSON, and those of its long form."""


class Place(NamedTuple):
    """A field that may hold a role's value."""

    path: Path
    guess: bool = False
    """A value of the wrong type is passed over, and is no error."""


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without what varies between exports: case, spaces, underscores and hyphens."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "".join(folded.replace("_", " ").replace("-", " ").split())


@lru_cache(maxsize=4096)
def letters(name: str) -> str:
    """`fold`, also without punctuation or a remark in brackets, and with "id" for "#"."""
    if name in _SERILOG:
        return _SERILOG[name]
    return re.sub(r"\(.*\)$|\W", "", re.sub("(?<=.)#$", "id", fold(name[:_LONGEST_NAME])))


@lru_cache(maxsize=1 << 14)
def _rank(patterns: str, name: str) -> int | None:
    """Which of `patterns`, between spaces, is the first that `name` matches."""
    matches = (re.fullmatch(pattern, letters(name)) for pattern in patterns.split())
    return next((at for at, match in enumerate(matches) if match), None)


def is_named(name: str, patterns: str) -> bool:
    """Whether a field's name matches one of `patterns`, as they are written in roles.py."""
    return _rank(patterns, name) is not None


@lru_cache(maxsize=4096)
def roles_of(name: str) -> frozenset[str]:
    """The roles that a field of this name plays whatever other fields there are."""
    return frozenset(
        role
        for role, rules in RULES.items()
        if any(is_named(name, rule.names) for rule in rules if not rule.beside)
    )


def _matching(rule: Rule, names: Collection[str]) -> list[str]:
    """Those of a record's `names` that `rule` picks, best first."""
    ranked = sorted(
        (rank, name != letters(name), name)
        for name in names
        if (rank := _rank(rule.names, name)) is not None
    )
    if not ranked or any(is_named(name, rule.unless) for name in names):
        return []
    if rule.beside and not any(is_named(name, rule.beside) for name in names):
        return []
    return [name for *_, name in ranked]


class Layout:
    """Where records with these field names hold each role.

    A dotted name such as `fields.summary` is a field one level down; see `flattened`. If the top
    level has no title, text or vector, roles are sought in the object that has one, and then in
    each object around it.
    """

    def __init__(self, names: Iterable[Any], mapping: Mapping[str, str], key: str | None) -> None:
        self._names = sorted(name for name in names if isinstance(name, str))
        self._mapping, self._key = mapping, key
        self._mapped = {fold(mapping[role]) for role in CONTENT if mapping.get(role)}
        self._places: dict[str, list[Place]] = {}
        self._content = [name for name in self._names if "." not in name and self._is_content(name)]
        has_extras = any(name in _EXTRAS for name in self._names)
        self.may_nest = has_extras or _NEVER_OBJECTS.isdisjoint(map(fold, self._content))
        """Such records may need to be `flattened`."""
        self.decisive = self._content[0] if self._content and not has_extras else None
        """But they do not if this field, such as `message`, holds no object."""
        holder = [] if self._content else self._holder()
        self._scopes = [self._scope(holder, depth) for depth in range(len(holder), -1, -1)]

    def places(self, wanted: str) -> list[Place]:
        """Where to look for a role or a named field, best first."""
        if wanted not in self._places:
            self._places[wanted] = self._find(wanted)
        return self._places[wanted]

    def has(self, *roles: str) -> bool:
        """Whether there is a field for one of `roles`."""
        return any(map(self.places, roles))

    def genre(self) -> str | None:
        """Which of roles.GENRES the names belong to, if any."""
        names = [name for scope in self._scopes for name in scope]
        return next((genre for genre, rule in GENRES if _matching(rule, names)), None)

    def flattened(self, record: dict[Any, Any]) -> dict[Any, Any]:
        """`record`, with the fields of its inner objects under dotted names if it needs them."""
        if self.decisive is not None and type(record[self.decisive]) is not dict:
            return record
        flat = dict(record)
        level = [("", record)]
        for _ in range(_MAX_DEPTH):
            level = [
                (f"{prefix}{name}.", value)
                for prefix, outer in level
                for name, value in outer.items()
                if type(value) is dict and type(name) is str and not _is_aside(name)
            ]
            for prefix, inner in level:
                flat.update({f"{prefix}{name}": value for name, value in inner.items()})
                # In {"message": {"date": ..., "text": ...}}, `message` is the record, not its text.
                if self._is_content(prefix.split(".")[-2]) and any(map(_marks_a_record, inner)):
                    flat.pop(prefix[:-1], None)
        return flat

    def _is_content(self, name: Any) -> bool:
        if not isinstance(name, str):
            return False
        return fold(name) in self._mapped or not roles_of(name).isdisjoint(CONTENT)

    def _holder(self) -> list[str]:
        """The path of the object with the content: the nearest, then that with the most roles."""
        inside: dict[Path, list[str]] = {}
        for *path, name in (name.split(".") for name in self._names):
            if path and not any(map(_is_aside, path)):
                inside.setdefault(tuple(path), []).append(name)
        holders = [
            (len(path), -len(frozenset().union(*map(roles_of, names))), path)
            for path, names in inside.items()
            if any(map(self._is_content, names))
        ]
        return list(min(holders)[2]) if holders else []

    def _scope(self, holder: list[str], depth: int) -> dict[str, str]:
        """One object's fields, less the way to the holder: each one's short name and full name."""
        prefix = "".join(f"{step}." for step in holder[:depth])
        inside = {name[len(prefix) :]: name for name in self._names if name.startswith(prefix)}
        way = holder[depth : depth + 1]
        return {short: name for short, name in inside.items() if [short.split(".")[0]] != way}

    def _find(self, wanted: str) -> list[Place]:
        if wanted in self._mapping or wanted not in RULES:
            return self._named(self._mapping.get(wanted, wanted))
        scopes = self._scopes
        if wanted not in ("id", "parent", "label", "vector"):
            scopes = [*scopes, *(self._scope([extra], 1) for extra in _EXTRAS)]
        taken = self._taken(wanted)
        found: dict[str, Place] = {}
        for at, scope in enumerate(scopes):
            for rule in RULES[wanted]:
                for name in map(scope.__getitem__, _matching(rule, scope)):
                    if name not in taken:
                        found.setdefault(
                            name, Place((name,), rule.guess or at >= len(self._scopes))
                        )
        return list(found.values())

    def _taken(self, wanted: str) -> set[str]:
        """The fields that have another use: a label must not leak, nor a text be read twice."""
        others = [role for role in ("title", "text", "label") if role in self._mapping]
        if wanted in ("id", "label"):
            others = []
        elif wanted == "text":
            others.append("title")
        if wanted in ("id", "parent") and self._key and self._key not in ("id", "parent"):
            others.append(self._key)
        return {".".join(place.path) for other in others for place in self.places(other)}

    def _named(self, target: str) -> list[Place]:
        """The fields that a name or a dotted path stands for."""
        found: list[Path] = []
        head, *steps = target.split(".")
        for scope in (dict(zip(self._names, self._names, strict=True)), *self._scopes[:-1]):
            found += [(scope[name],) for name in _spellings(target, scope) if target]
            found += [(scope[name], *steps) for name in _spellings(head, scope) if steps]
        return list(map(Place, found))


def _marks_a_record(name: Any) -> bool:
    """Whether an object with this field is more than rich text, such as {"content": [...]}."""
    return (
        isinstance(name, str) and bool(roles_of(name)) and name not in ("text", "content", "body")
    )


def _is_aside(name: str) -> bool:
    # Elasticsearch keeps the record itself in `_source`.
    return name not in ("_source", *_EXTRAS) and is_named(name, NOT_RECORDS)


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


def first_of(value: Mapping[Any, Any], names: str) -> Any:
    """The first of an object's fields `names`, between spaces, that has a value."""
    found = (follow(value, (name,)) for name in names.split())
    return next((inner for inner in found if inner is not None), None)
