"""The `coref` preset: its signals, and how it is trained."""

from pathlib import Path
from typing import Any

from bench.data import load
from l3m_fast import Model, train

Signal = dict[str, Any]

PRONOUNS = [
    ["i", "me", "my", "mine", "myself"],
    ["you", "your", "yours", "yourself", "thou", "thee", "thy", "ye"],
    ["he", "him", "his", "himself"],
    ["she", "her", "hers", "herself"],
    ["it", "its", "itself"],
    ["we", "us", "our", "ours", "ourselves"],
    ["they", "them", "their", "theirs", "themselves"],
    ["here", "there"],
]


def category(name: str, of: str) -> Signal:
    return {"kind": "matches", "field": "category", "pattern": name, "of": of}


SIGNALS: list[Signal] = [
    {"kind": "text", "fields": ["text"]},
    {"kind": "gap", "knots": 9},
    {"kind": "gap", "field": "sentence", "knots": 7},
    {"kind": "gap", "knots": 9, "when": [category("PRON", "i")]},
    {"kind": "gap", "field": "sentence", "knots": 7, "when": [category("PRON", "i")]},
    *({"kind": "same", "field": field} for field in ("text", "head", "entity_type")),
    *(
        {"kind": "same", "field": f, "when": [category(c, "i")]}
        for f in ("text", "head")
        for c in ("PRON", "PROP")
    ),
    {"kind": "latest", "field": "text"},
    {"kind": "table", "field": "text", "values": PRONOUNS},
    {"kind": "table", "field": "category", "values": ["pron", "prop", "nom"]},
    {
        "kind": "table",
        "field": "entity_type",
        "of": "i",
        "values": ["per", "fac", "loc", "gpe", "veh", "org"],
    },
    {
        "kind": "table",
        "field": "text",
        "pattern": r"^\w+",
        "of": "i",
        "values": [["a", "an"], "the", ["this", "that"], ["no", "any", "some", "every"]],
    },
    *({"kind": "length", "knots": 5, "of": of} for of in "ij"),
]
LIKE = {"signals": SIGNALS, "window": 400, "measures": ["conll"]}


def build(data: Path) -> Model:
    items, dev = (load("litbank", split, data) for split in ("train", "dev"))
    return train(items, dev, like=LIKE, key="stream", threads=1).replace(name="coref")
