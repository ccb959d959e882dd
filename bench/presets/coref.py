"""The `coref` preset: its signals, and how it is trained."""

from pathlib import Path
from random import Random
from typing import Any

from bench.data import Record, load
from bench.presets.signals import JOIN_ONLY, Signal, both, matches, table
from l3m_fast import Model, train

ME, YOU, WE = (
    "i|me|my|mine|myself",
    "you|your|yours|yourself|thou|thee|thy|ye",
    "we|us|our|ours|ourselves",
)
HE, SHE, IT = "he|him|his|himself", "she|her|hers|herself", "it|its|itself"
THEY = "they|them|their|theirs|themselves"
PRONOUN = "|".join((ME, YOU, WE, HE, SHE, IT, THEY))
MAN = (
    "man|father|boy|son|sir|uncle|brother|fellow|gentleman|master|husband|lad|papa|lord|king"
    "|prince|grandfather|nephew|captain|mr|monsieur|duke|colonel|dr|doctor|chap|guy|dad"
)
WOMAN = (
    "woman|mother|girl|daughter|madam|aunt|sister|lady|mistress|wife|widow|mamma|mama"
    "|queen|princess|grandmother|niece|maid|mrs|miss|ms|madame|nurse|hostess|mom"
)
MANY = "men|women|people|children|family|party|crowd|company|group|folk|both|all|those|these|two"

# A phrase's core ends before its first preposition, relative pronoun or comma.
BREAK = "(?:of|in|who|whom|whose|which|that|with|at|on|from|to|,) "
CORE = rf"(?i)^(?:(?!{BREAK})\S+ )*?"
END = f"(?= {BREAK}|$)"
TITLE = "mr|mrs|miss|ms|sir|lady|lord|aunt|uncle|madame|captain|dr|king|queen"
# Finds what shows gender or number: a pronoun, a title, "and", a known noun or a plural's "s".
GENDER = (
    rf"{CORE}(?:\w+[^\Wsu](?=s{END}))?"
    rf"((?:{PRONOUN})$|^(?:{TITLE})\b|and\b|(?:{MAN}|{WOMAN}|{MANY}|(?<=\w)s){END})"
)
SAYS = "said|says|asked|cried|replied|answered|exclaimed|continued|added|returned|thought"


def one_of(words: str, of: str = "i") -> Signal:
    return matches(f"(?i)^(?:{words})$", of)


def same(field: str, pattern: str | None = None, **gates: Any) -> Signal:
    return {"kind": "same", "field": field, "pattern": pattern, **gates}


def gap(field: str, knots: int, **gates: Any) -> Signal:
    return {"kind": "gap", "field": field, "knots": knots, **gates}


IS_PRONOUN, J_PRONOUN = both(one_of(PRONOUN))
THIRD = one_of(f"{HE}|{SHE}|{IT}|{THEY}")
SPEAKER = one_of(f"{ME}|{YOU}|{WE}")
NAME, J_NAME = both(matches("PROP", field="category"))
SENTENCE = same("sentence")
OPENER = (
    "a|an the this|that these|those no|nobody|none "
    "any|every|each|anybody|everybody|anyone|everyone some|somebody|someone one another|other "
    "my your his|her their|our|its mr|mrs|miss|sir here|there home all "
)
CASES = (
    "i|he|she|we|they me|him|us|them my|his|your|our|their|its her you "
    "myself|himself|herself|themselves|yourself "
)
BEFORE = r"(\S+)$"
AFTER = r"^\S+"
BEFORES = (
    ', ; " “ ” --|— and|or but that|which|who|whom as|like of to in|at|on|into '
    f"with|by|for|from is|was|were|be|been|am|are when|if|while|because|though|until {SAYS} "
    "called|named "
)
AFTERS = (
    ", .|!|? ; 's|\u2019s \"|” and|or who|which|that of is|was|were|are|am had|has|have "
    f"would|could|will|can|should|must|did|do to in|at|on|with own {SAYS}"
)

SIGNALS: list[Signal] = [
    {"kind": "text", "fields": ["text"]},
    {"kind": "overlap", "fields": ["text"], "unless": [IS_PRONOUN]},
    gap("position", 9),
    gap("sentence", 7),
    gap("position", 9, when=[THIRD]),
    gap("sentence", 7, when=[THIRD]),
    gap("sentence", 7, when=[SPEAKER]),
    gap("start", 7, when=[SENTENCE]),
    gap("end", 7, when=[SENTENCE]),
    same("text"),
    same("head"),
    same("entity_type"),
    same("text", unless=[IS_PRONOUN]),
    same("head", unless=[IS_PRONOUN]),
    same("text", when=[NAME]),
    same("head", when=[NAME, J_NAME]),
    same("text", r"^\S+", when=[NAME, J_NAME]),
    same("text", rf"{CORE}(\S+){END}", unless=[IS_PRONOUN]),
    {"kind": "latest", "field": "text"},
    {"kind": "latest", "field": "text", "when": [J_PRONOUN]},
    table(
        "text", f"{ME} {YOU} {WE} {HE} {SHE} {IT} {THEY} {MAN} {WOMAN} {MANY}|s|and", pattern=GENDER
    ),
    table("text", f"{ME} {YOU} {WE} {HE} {SHE} {IT} {THEY}") | {"when": [SENTENCE]},
    table("category", "pron prop nom"),
    table("entity_type", "per fac loc gpe veh org", "i"),
    table("entity_type", "per fac loc gpe veh org", "j") | {"when": [IS_PRONOUN]},
    *both(table("text", OPENER, pattern=r"^\w+")),
    *both(table("left", BEFORES, pattern=BEFORE)),
    *both(table("right", AFTERS, pattern=AFTER)),
    table("left", BEFORES, "i", BEFORE) | {"when": [SENTENCE], "unless": [IS_PRONOUN]},
    table("right", AFTERS, "j", AFTER) | {"when": [SENTENCE], "unless": [IS_PRONOUN]},
    table("text", CASES) | {"when": [SENTENCE]},
    *both({"kind": "length", "knots": 5}),
    *both({"kind": "number", "field": "start", "knots": 6}),
    *both({"kind": "since", "field": "head", "knots": 8}),
    IS_PRONOUN | JOIN_ONLY,
    J_PRONOUN | JOIN_ONLY,
    NAME | JOIN_ONLY,
    J_NAME | JOIN_ONLY,
    one_of(ME) | JOIN_ONLY,
    one_of(YOU) | JOIN_ONLY,
    one_of(ME, "j") | JOIN_ONLY,
    one_of(YOU, "j") | JOIN_ONLY,
    one_of(HE, "j") | JOIN_ONLY,
    one_of(SHE, "j") | JOIN_ONLY,
    one_of(HE) | JOIN_ONLY,
    one_of(SHE) | JOIN_ONLY,
    *both(matches('["“]', field="left")),
    *both(matches('["”]', field="right")),
]
LIKE = {"signals": SIGNALS, "window": 400, "measures": ["conll"]}


OPTIONAL = (
    ("left", "right"),
    ("head",),
    ("category",),
    ("entity_type",),
    ("sentence", "start", "end"),
)


def with_sparse_copies(items: list[Record], rng: Random) -> list[Record]:
    """Add copies of a third of the documents that lack some fields, as other mentions may."""
    streams = list(dict.fromkeys(item["stream"] for item in items))[::3]
    lost = {s: {f for group in OPTIONAL if rng.random() < 0.6 for f in group} for s in streams}
    return items + [
        {f: value for f, value in item.items() if f not in lost[item["stream"]]}
        | {"stream": f"copy of {item['stream']}"}
        for item in items
        if item["stream"] in lost
    ]


def build(data: Path) -> Model:
    """The dev split only sets the threshold and calibrates the probabilities."""
    items = with_sparse_copies(load("litbank", "train", data), Random(0))
    dev = load("litbank", "dev", data)
    return train(items, dev, like=LIKE, key="stream", threads=1).replace(name="coref")
