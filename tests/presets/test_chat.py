"""The chat preset on a made-up conversation, and on the labelled logs."""

import pytest

from bench import data
from l3m_fast import Clusterer, metrics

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
    ],
)
def test_two_interleaved_conversations_are_told_apart(author, form, pace):
    items = [
        {
            "author": author.format(who),
            "text": form.format(name=author.format(whom), text=text) if whom else text,
            "time": 1.7e9 + pace * at,
        }
        for at, (_, who, whom, text) in enumerate(TALK)
    ]
    assert Clusterer("chat").add_many(items).cluster.tolist() == [line[0] for line in TALK]


@pytest.mark.skipif(not data.path("irc_ubuntu", "dev").exists(), reason="needs ../shared/data")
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
