"""The `chat` preset: its signals, and the streams that it learns from.

Most of the labelled logs are of one busy IRC channel, and a few are of Slack. So that the preset
carries over to other channels, it also learns from copies of both, rewritten with other kinds of
mention and other paces, and as quiet channels in which conversations mostly take turns.
"""

import re
from collections import defaultdict
from datetime import UTC, datetime
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from random import Random

import numpy as np

from bench.data import Record, load
from bench.presets import feeds
from bench.presets.committee import Committee
from bench.presets.signals import Signal, both, matches, table
from l3m_fast import Model
from l3m_fast.history.labelled import LabelledHistory
from l3m_fast.history.planning import input_names

WINDOW = 100

SAME_AUTHOR = {"kind": "same", "field": "author"}
I_NAMES_J = {"kind": "names", "informal": True}
J_NAMES_I = I_NAMES_J | {"who": "j"}
I_NAMES = I_NAMES_J | {"whom": "anyone"}
J_NAMES = I_NAMES | {"who": "j"}
NAME_SAME = I_NAMES_J | {"whom": "same"}
CARRY = {"carry": True}
LATEST = {"kind": "latest", "field": "author"}


NOTICE = r"^(?:\S+ )?(?:has (?:joined|left|quit)|is now known as|(?:joined|left) (?:#|the channel))"
COMMAND = r"^[!/]\w"
ASKS = r"\?"
# "Anyone", "guys", "somebody", "how do I", "question" and "@here". Matching each from a rare
# letter is four times faster than from the start of the word.
TO_THE_ROOM = (
    r"y(?: ?(?:one|body|1)|s(?<=uys))\b|me ?(?:one|body|1)\b|w (?:do|can|would) [iIyw]|question"
    r"|@(?:here|channel)|<!(?:here|channel)"
)
FIRST_WORD = r"^(?:<?@\S+ +|[^\s:]+: +)?(\w+|\S)"
FIRST_WORDS = (
    "hi|hello|hey|hiya|greetings|morning|howdy good ok|okay|k|alright yes|yeah|yep|yup|ya|yea "
    "no|nope|nah thanks|thank|thx|ty|cheers np|yw|welcome lol|haha|hehe|heh|ha oh|ah|ahh|aha "
    "hmm|hm|hmmm|um|uh|err well so and but or also then because|cause if i im my you|u your "
    "it|its that|thats this the a there they|he|she we what|whats how why where when which "
    "who is are do does did can could would|will|should have|has any "
    "anyone|anybody|someone|somebody try|use|run|type|check|see|look just not|dont|doesnt "
    "sorry please|help like in|on|for|with|to|from now still maybe|probably sure|right "
    'cool|nice|great http|https bye|night|later ! : ; ( " ? * / . ^ '
)

SIGNALS: list[Signal] = [
    {"kind": "text", "fields": ["text"]},
    {"kind": "gap", "knots": 8},
    {"kind": "gap", "field": "time", "knots": 5},
    SAME_AUTHOR,
    I_NAMES_J,
    J_NAMES_I,
    I_NAMES,
    J_NAMES,
    NAME_SAME,
    I_NAMES_J | CARRY,
    J_NAMES_I | CARRY,
    NAME_SAME | CARRY,
    I_NAMES | CARRY,
    J_NAMES | CARRY,
    LATEST,
    LATEST | {"when": [SAME_AUTHOR]},
    LATEST | {"when": [I_NAMES_J]},
    LATEST | {"when": [J_NAMES_I]},
    SAME_AUTHOR | {"when": [I_NAMES]},
    SAME_AUTHOR | {"when": [NAME_SAME]},
    I_NAMES_J | {"when": [J_NAMES_I | CARRY]},
    I_NAMES_J | {"unless": [J_NAMES]},
    {"kind": "gap", "knots": 8, "unless": [SAME_AUTHOR, I_NAMES]},
    {"kind": "gap", "knots": 5, "when": [matches(COMMAND, "j")]},
    *both({"kind": "since", "field": "author", "knots": 8}),
    *both({"kind": "length", "knots": 7}),
    *both(matches(ASKS)),
    *both(matches(NOTICE)),
    *both({"kind": "matches", "field": "kind", "pattern": "^system$"}),
    *both(matches(TO_THE_ROOM)),
    *both(table("text", FIRST_WORDS, pattern=FIRST_WORD)),
    matches(COMMAND),
    matches(r"\S", field="channel"),
    {"kind": "same", "field": "channel"},
]
LIKE = {"signals": SIGNALS, "window": WINDOW, "measures": ["scaled_vi", "one_to_one", "exact_f1"]}
COMMITTEE = Committee(
    LIKE,
    {"shortlist": 24, "share": 0.03, "recent": 6},
    members=3,
    units=42,
    steps=8000,
    decay=30,
    shift=0.25,
    context=True,
)


def _in_seconds(log: list[Record]) -> list[Record]:
    times = (datetime.fromisoformat(line["time"]).replace(tzinfo=UTC) for line in log)
    return [line | {"time": time.timestamp()} for line, time in zip(log, times, strict=True)]


def logs(split: str, data: Path) -> list[list[Record]]:
    """Each IRC log, with times in seconds and no more unlabelled context than can matter."""
    found = []
    for _, group in groupby(load("irc_ubuntu", split, data), itemgetter("stream")):
        log = list(group)
        first = next(at for at, line in enumerate(log) if line["label"] is not None)
        found.append(_in_seconds(log[max(first - 2 * WINDOW, 0) :]))
    return found


def _thinned(log: list[Record], rng: Random) -> list[Record]:
    """A quieter channel, heard from its start: some of the conversations, and no context."""
    share = rng.uniform(0.15, 1)
    kept: defaultdict[str, bool] = defaultdict(lambda: rng.random() < share)
    return [line for line in log if line["label"] is not None and kept[line["label"]]]


def _with_mentions(log: list[Record], rng: Random) -> list[Record]:
    """Turn "ana: try this" into "@ana try this" or "try this @ana", or drop the name."""
    authors, unnamed = {line["author"].lower() for line in log}, rng.choice([0, 0.3, 0.7, 0.9])

    def mention(text: str) -> str:
        found = re.fullmatch(r"([^\s:,]+)[:,]? +(.+)", text, re.DOTALL)
        if not found or found[1].lower() not in authors:
            return text
        name, rest = found.groups()
        if rng.random() < unnamed:
            return rest
        return rng.choice([f"@{name} {rest}"] * 3 + [f"{rest} @{name}"])

    return [line | {"text": mention(line["text"])} for line in log]


def _retimed(log: list[Record], rng: Random) -> list[Record]:
    """With seconds, and from several times faster to hundreds of times slower."""
    pace = rng.choice([1, 2 ** rng.uniform(-4, 2), 2 ** rng.uniform(2, 8)])
    times = sorted(line["time"] - log[0]["time"] + rng.uniform(0, 60) for line in log)
    return [line | {"time": 1.7e9 + pace * time} for line, time in zip(log, times, strict=True)]


def _in_turns(log: list[Record], rng: Random) -> list[Record]:
    """A quiet channel: conversations follow one another, mostly after a silence."""
    talks = defaultdict(list)
    for line in log:
        if line["label"] is not None and line.get("kind") != "system":
            talks[line["label"]].append(line)
    lines, end, silence = [], 0.0, 2 ** rng.uniform(9.5, 13.5)
    for talk in rng.sample(list(talks.values()), len(talks)):
        if len(talk) > 2 or rng.random() < 0.3:
            time = end + silence * 2 ** rng.gauss(0, 2) - 300
            for before, line in zip([talk[0], *talk], talk, strict=False):
                pause = line["time"] - before["time"] or rng.uniform(0, 40)
                time += pause * 2 ** rng.gauss(0, 1.3)
                lines.append(line | {"time": time})
            end = max(end, min(time, lines[-len(talk)]["time"] + 4 * silence))
    return sorted(lines, key=itemgetter("time"))


def _as_stream(log: list[Record], rng: Random, missing: float) -> list[Record]:
    """A stream of its own. `missing` is the chance that it loses its times, or its authors."""
    if rng.random() < 0.8:
        log = _with_mentions(log, rng)
    fields = ["text", "label", *(name for name in ("time", "author") if rng.random() >= missing)]
    stream = {"stream": f"copy {rng.random()}"}
    return [{name: line[name] for name in fields} | stream for line in log]


def rewritten(log: list[Record], rng: Random) -> list[Record]:
    """A busy log as another service might have it."""
    if rng.random() < 0.8:
        log = [line for line in log if line["kind"] != "system"]
    if rng.random() < 0.6:
        log = _thinned(log, rng)
    return _as_stream(_retimed(log, rng), rng, missing=0.08)


def quiet(log: list[Record], rng: Random) -> list[Record]:
    return _as_stream(_in_turns(log, rng), rng, missing=0.03)


def stretch_of(slack: list[Record], rng: Random) -> list[Record]:
    """Some hundreds of messages, at up to three times their pace or a third of it."""
    start, pace = rng.randrange(-200, len(slack) - 200), 3 ** rng.uniform(-1, 1)
    log = [line | {"time": pace * line["time"]} for line in slack[max(start, 0) : start + 400]]
    if rng.random() < 0.4:
        return quiet(log, rng)
    return _as_stream(_thinned(log, rng) if rng.random() < 0.3 else log, rng, missing=0.03)


def broadcast(stories: list[list[Record]], rng: Random) -> list[Record]:
    """A channel in which one or two people post headlines, so that only the words tell."""
    picked = rng.sample(stories, rng.randint(2, 8))
    posts = [post for story in picked for post in rng.sample(story, rng.randint(1, 3))]
    time, pause, authors = 1.7e9, 2 ** rng.uniform(10, 15), rng.randint(1, 2)
    log = [
        post
        | {"author": f"editor{rng.randrange(authors)}"}
        | {"time": (time := time + pause * rng.uniform(0.5, 1.5))}
        for post in rng.sample(posts, len(posts))
    ]
    return _as_stream(log, rng, missing=0)


def with_copies(found: list[list[Record]], slack: list[Record], rng: Random) -> list[Record]:
    others = [rewritten(log, rng) for log in found] + [quiet(log, rng) for log in found[::2]]
    others += [rewritten(_thinned(log, rng), rng)[:25] for log in found * 2]  # young streams
    others += [stretch_of(slack, rng) for _ in found[::2]]
    return [line for log in found + others for line in log]


def with_channels_apart(model: Model) -> Model:
    """No log has two channels, so what the last two signals mean is set by hand.

    A link into another channel sinks on the shortlist, and one more unit vetoes its cluster.
    """
    fields = model.to_dict()
    *learned, named, same = fields["signals"]
    signals = [*learned, named | {"weights": [-30.0]}, same | {"weights": [30.0]}]
    places = LabelledHistory(model, 1).wiring.places
    names = input_names(model.signals, places, model.join.recent, model.join.context)
    inputs = [names.index(f"{len(learned) + number}.value") for number in (1, 2)]
    join = fields["join"]
    first, high = np.array([*join["first"], [0.0] * (len(names) + 1)]), np.array(join["high"])
    first[:, inputs], high[inputs] = 0, 1
    first[-1, inputs] = 1, -1
    second = [*join["second"][:-1], -100.0, join["second"][-1]]
    return model.replace(
        signals=signals, join=join | {"first": first, "high": high, "second": second}
    )


def build(data: Path) -> Model:
    rng, found = Random(0), logs("train", data)
    slack = _in_seconds(load("slack", "train", data))
    stories = [s for s in feeds.stories(load("uci_news_dense", "train", data)) if len(s) > 2]
    rng.shuffle(found)
    items, held = with_copies(found[15:], slack, rng), with_copies(found[:15], slack, rng)
    items += [post for _ in range(250) for post in broadcast(stories, rng)]
    return with_channels_apart(COMMITTEE.train(items, held))
