"""The chat preset on a made-up conversation, and on the labelled logs."""

import pytest

from bench import data
from l3m_fast import Clusterer, metrics
from tests.shared_data import needs_data

TALK = [
    (0, "ana", None, "does anyone know why my sourdough never rises?"),
    (1, "bo", None, "hi all, how do I fix a slipping bicycle chain?"),
    (0, "cy", "ana", "how old is your starter?"),
    (1, "di", "bo", "check whether the chain is worn"),
    (0, "ana", "cy", "about a week"),
    (1, "bo", "di", "it does look stretched"),
    (0, "cy", "ana", "feed it for another week"),
    (1, "di", "bo", "then replace it"),
    (1, "bo", None, "ok thanks, I will get a new chain"),
]


@pytest.mark.parametrize("pace", [2, 40, 1800])
@pytest.mark.parametrize(
    ("author", "form"),
    [
        ("{}", "{name}: {text}"),
        ("{}", "{text} @{name}"),
        ("U0{}", "<@{name}> {text}"),
        ("{} Example", "@{name} {text}"),
        ("{} Example", "@{first} {text}"),
        ("{}.example", "{text}, @{first}!"),
    ],
)
def test_two_interleaved_conversations_are_told_apart(author, form, pace):
    items = [
        {
            "author": author.format(who),
            "text": form.format(name=author.format(whom), first=whom, text=text) if whom else text,
            "time": 1.7e9 + pace * at,
        }
        for at, (_, who, whom, text) in enumerate(TALK)
    ]
    assert Clusterer("chat").add_many(items).cluster.tolist() == [line[0] for line in TALK]


def test_a_slack_channel_with_first_names_and_calls_to_the_room_is_disentangled():
    talk = [
        (0, "Ana Lopez", "@here the deploy is failing on the migration step, anyone seen this?"),
        (1, "Raj Patel", "Does anyone have the link to the Q3 planning doc?"),
        (0, "Tom Becker", "@ana which migration?"),
        (1, "Mia Chen", "it's in the team drive @raj, under Planning"),
        (0, "Ana Lopez", "0042, the one that adds the index"),
        (1, "Raj Patel", "found it, thanks Mia!"),
        (2, "Will Smith", "@channel lunch at 12:30, who is in?"),
        (0, "Tom Becker", "that will lock the table. I think @lena wrote it"),
        (2, "Mia Chen", "count me in @will"),
        (0, "Lena Novak", "yes that was me, I'll make the index concurrent"),
        (2, "Raj Patel", "@Will Smith me too"),
        (0, "Ana Lopez", "thanks @lena!"),
    ]
    items = [
        {"author": author, "text": text, "time": 1.7e9 + 45 * at}
        for at, (_, author, text) in enumerate(talk)
    ]
    assert Clusterer("chat").add_many(items).cluster.tolist() == [line[0] for line in talk]


def test_messages_of_different_channels_never_join():
    items = [{"text": "hi there", "author": "ana", "channel": name} for name in "xyx"]
    assert Clusterer("chat").add_many(items).cluster.tolist() == [0, 1, 0]


@needs_data
def test_the_dev_logs_are_disentangled():
    items = data.load("irc_ubuntu", "dev")
    clusters = Clusterer("chat", key="stream").add_many(items).cluster
    rows = [
        (item["label"], cluster, item["stream"])
        for item, cluster in zip(items, clusters.tolist(), strict=True)
        if item["label"] is not None
    ]
    scores = metrics.evaluate(*map(list, zip(*rows, strict=True)))
    assert scores["scaled_vi"] >= 0.93
    assert scores["one_to_one"] >= 0.81
    assert scores["exact_f1"] >= 0.42
