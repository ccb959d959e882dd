"""The `chat` preset: its signals, and how it is trained."""

from pathlib import Path
from typing import Any

from bench.data import load
from l3m_fast import Model, train

Signal = dict[str, Any]

SAME_AUTHOR = {"kind": "same", "field": "author"}
I_NAMES_J = {"kind": "names"}
J_NAMES_I = {"kind": "names", "who": "j"}
I_NAMES = {"kind": "names", "whom": "anyone"}
LATEST = {"kind": "latest", "field": "author"}
NOTICE = {"kind": "matches", "field": "kind", "pattern": "^system$"}

SIGNALS: list[Signal] = [
    {"kind": "text", "fields": ["text"]},
    {"kind": "overlap", "fields": ["text"]},
    {"kind": "gap", "knots": 8},
    {"kind": "gap", "field": "time", "knots": 2},
    SAME_AUTHOR,
    I_NAMES_J,
    J_NAMES_I,
    I_NAMES,
    I_NAMES | {"who": "j"},
    {"kind": "names", "whom": "same"},
    I_NAMES_J | {"carry": True},
    J_NAMES_I | {"carry": True},
    {"kind": "names", "whom": "same", "carry": True},
    LATEST,
    LATEST | {"when": [SAME_AUTHOR]},
    LATEST | {"when": [I_NAMES_J]},
    SAME_AUTHOR | {"when": [I_NAMES]},
    I_NAMES_J | {"when": [J_NAMES_I]},
    {"kind": "gap", "knots": 8, "when": [SAME_AUTHOR]},
    *({"kind": "since", "field": "author", "knots": 8, "of": of} for of in "ij"),
    *({"kind": "length", "knots": 7, "of": of} for of in "ij"),
    *({"kind": "matches", "pattern": r"\?", "of": of} for of in "ij"),
    *(NOTICE | {"of": of} for of in "ij"),
    {
        "kind": "table",
        "field": "text",
        "pattern": r"^\W?\w*",
        "of": "i",
        "top": 1,
        "values": [["hi", "hello", "hey"], ["ok", "thanks", "yes", "no"]],
    },
]
LIKE = {"signals": SIGNALS, "window": 100, "measures": ["scaled_vi", "one_to_one", "exact_f1"]}


def build(data: Path) -> Model:
    items = [r for r in load("irc_ubuntu", "train", data) if int(r["id"].split(":")[1]) >= 900]
    dev = load("irc_ubuntu", "dev", data)
    return train(items, dev, like=LIKE, key="stream", threads=1).replace(name="chat")
