"""The `coref` preset: its signals, and how it is trained."""

from pathlib import Path
from random import Random
from typing import Any

from bench.data import Record, load
from bench.presets.committee import Committee
from bench.presets.signals import JOIN_ONLY, Signal, both, matches, table
from l3m_fast import Model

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
    "|prince|grandfather|nephew|captain|mr|monsieur|duke|colonel|dr|doctor|chap|guy|dad|gent"
    "|bachelor|widower|lover|squire|earl|baron|count|emperor|priest|parson|clergyman|vicar|rector"
    "|bishop|monk|soldier|sailor|officer|general|major|lieutenant|sergeant|judge|farmer|landlord"
    "|butler|waiter|youth|hero|grandson|stepfather|daddy|pa|professor|knight|host|mister|herr"
    "|senor|signor"
)
WOMAN = (
    "woman|mother|girl|daughter|madam|aunt|sister|lady|mistress|wife|widow|mamma|mama|queen"
    "|princess|grandmother|niece|maid|mrs|miss|ms|madame|nurse|hostess|mom|maiden|lass|damsel"
    "|dame|bride|spinster|duchess|countess|empress|governess|housekeeper|landlady|actress|heroine"
    "|waitress|nun|witch|goddess|granddaughter|stepmother|grandma|granny|auntie|ma|mammy|mum"
    "|mademoiselle|signora|frau|matron"
)
MANY = (
    "men|women|people|children|family|party|crowd|company|group|folk|both|all|those|these|two"
    "|gentlemen|army|crew|couple|pair|class|race|public|audience|mob|troop|band|tribe|three|four"
    "|several|many|few|others"
)
MALE = (
    "john|william|james|george|charles|thomas|henry|robert|joseph|edward|frank|samuel|harry|david"
    "|richard|arthur|walter|fred|frederick|albert|peter|paul|jack|tom|dick|bob|bill|billy|jim"
    "|jimmy|joe|sam|ben|ned|dan|daniel|michael|andrew|philip|stephen|matthew|mark|luke|adam"
    "|anthony|alfred|alexander|edgar|edmund|edwin|ernest|francis|herbert|hugh|isaac|jacob"
    "|jonathan|lewis|louis|martin|nicholas|oliver|patrick|ralph|roger|simon|tommy|johnny|charlie"
    "|willie|carl|karl|oscar|victor|jean|pierre|hans|ivan|god"
)
FEMALE = (
    "mary|anna|anne|ann|annie|emma|elizabeth|margaret|alice|sarah|sara|jane|clara|ella|florence"
    "|martha|laura|grace|maud|mabel|bessie|jennie|jenny|julia|edith|rose|catherine|katherine|kate"
    "|kitty|helen|ellen|lucy|louisa|louise|emily|charlotte|caroline|harriet|fanny|frances|susan"
    "|eliza|lizzy|betty|betsy|beth|amy|meg|polly|molly|sally|nancy|ruth|rachel|rebecca|esther"
    "|hannah|agnes|dorothy|eleanor|ethel|gertrude|isabel|judith|lily|maggie|marie|maria|nell"
    "|nellie|sophia|carol|edna|irene"
)
# Nouns that often stand for one another, or that behave alike.
HEADS = (
    "house|home|mansion|dwelling|cottage|building|residence|abode|hut|cabin|castle|palace|hall"
    "|inn|hotel|farm|estate room|chamber|apartment|parlour|parlor|kitchen|bedroom|library|study"
    "|drawing-room|dining-room|office|nursery town|city|village|parish|neighbourhood|neighborhood"
    "|capital country|land|region|county|state|nation|kingdom|island world|earth|planet|globe sea"
    "|ocean|water|waters|river|stream|brook|lake road|street|lane|path|way|avenue ship|vessel"
    "|boat|schooner|steamer carriage|coach|car|waggon|wagon|cart|train|cab here there|thither"
    " place|spot father|papa|dad|pa|mother|mamma|mama|ma|mom|wife|husband|uncle|aunt son|daughter"
    "|sister|brother|cousin|niece|nephew child|boy|girl|lad|baby|youth man|woman|gentleman|lady"
    "|fellow|person|creature|stranger|figure friend|companion|comrade|visitor|guest sir|dear"
    "|madam|darling one|nobody|anybody|everybody|somebody|anyone|everyone|someone|none men|people"
    "|women|persons|folks|those family|party|company|crowd"
)

# A phrase's core ends before its first preposition, relative pronoun or comma.
BREAK = "(?:of|in|who|whom|whose|which|that|with|at|on|from|to|,) "
CORE = rf"(?i)^(?:(?!{BREAK})\S+ )*?"
END = f"(?= {BREAK}|$)"
TITLE = "mr|mrs|miss|ms|sir|lady|lord|aunt|uncle|madame|captain|dr|king|queen"
# Finds what shows gender or number: a pronoun, a title, a first name, "and", a noun or a final "s".
GENDER = (
    rf"{CORE}(?:\w+[^\Wsu](?=s{END}))?"
    rf"((?:{PRONOUN})$|^(?:{TITLE}|{MALE}|{FEMALE})\b|and\b"
    rf"|(?:{MAN}|{WOMAN}|{MANY}|(?<=\w)s){END})"
)
GENDERS = f"{ME} {YOU} {WE} {HE} {SHE} {IT} {THEY} {MAN}|{MALE} {WOMAN}|{FEMALE} {MANY}|s|and"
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
# What the join scorer should know of each mention; a table shows it only one weight.
TRAITS = [
    *map(one_of, (PRONOUN, ME, YOU, WE, HE, SHE, THEY)),
    NAME,
    matches("PER", field="entity_type"),
    *(
        matches(f"(?i)^(?:{words}) ")
        for words in (
            "a|an|no|some|any|every|each",
            "the",
            "this|that|these|those",
            "my|your|our",
            "his|her|their",
        )
    ),
    matches(rf"\b(?:{SAYS})$", field="left"),
    matches(rf"^(?:{SAYS})\b", field="right"),
    matches('(?:[,"“]|^)$', field="left"),
    matches("^[,.!?]", field="right"),
]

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
    table("text", GENDERS, pattern=GENDER),
    table("head", HEADS) | {"unless": [same("head")]},
    *both(table("head", HEADS)),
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
    *(signal | JOIN_ONLY for trait in TRAITS for signal in both(trait)),
    *both(matches('["“]', field="left")),
    *both(matches('["”]', field="right")),
]
LIKE = {"signals": SIGNALS, "window": 400, "measures": ["conll"]}
COMMITTEE = Committee(
    LIKE,
    {"shortlist": 48, "recent": 16},
    members=3,
    units=31,
    steps=800,
    decay=100,
    shift=0.15,
    flags=[IS_PRONOUN | JOIN_ONLY],
)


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
    """The dev split only calibrates the probabilities."""
    items = with_sparse_copies(load("litbank", "train", data), Random(0))
    return COMMITTEE.train(items, load("litbank", "dev", data))
