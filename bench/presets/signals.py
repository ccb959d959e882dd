"""Shorthand for writing lists of signals."""

from typing import Any

Signal = dict[str, Any]

JOIN_ONLY = {"link": False}


def both(signal: Signal) -> list[Signal]:
    """A property of the arriving item, and the same of the earlier one."""
    return [signal | {"of": of} for of in "ij"]


def matches(pattern: str, of: str = "i", field: str = "text") -> Signal:
    return {"kind": "matches", "field": field, "pattern": pattern, "of": of}


def table(field: str, values: str, of: str = "both", pattern: str | None = None) -> Signal:
    """Spaces set the values apart, and those joined by "|" share a weight."""
    groups = [value.split("|") if "|" in value else value for value in values.split()]
    return {"kind": "table", "field": field, "pattern": pattern, "values": groups, "of": of}
