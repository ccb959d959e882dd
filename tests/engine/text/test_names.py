"""Who a message is taken to name."""

import numpy as np
import pytest

from l3m_fast import Clusterer, Model
from tests import streams
from tests.naive import Naive


def links(lines, **options):
    """Each line's link under a model that joins only the latest line of whoever is named."""
    signals = [{"kind": "names", "weights": [2.0], **options}]
    model = Model.from_dict({"format": 1, "bias": -1.0, "signals": signals})
    return Clusterer(model).add_many([{"author": a, "text": t} for a, t in lines]).link


@pytest.mark.parametrize(
    ("author", "text"),
    [
        ("Ana_", "ana, look"),
        ("Ana Lopez", "thanks @Ana Lopez!"),
        ("U123", "<@U123> look"),
        ("U123", "look <@U123|ana>"),
    ],
)
def test_a_name_is_found_however_it_is_written(author, text):
    assert links([(author, "hello"), ("bo", "hello"), ("cy", text)]) == [None, None, 0]


@pytest.mark.parametrize("author", ["Ana Lopez", "ana.lopez", "ana_l", "Ana M. Lopez", "Ana"])
@pytest.mark.parametrize(
    "text",
    [
        "@ana look",
        "look, @Ana!",
        "is it (@ana)?",
        "ana: look",
        "ana, look",
        "thanks Ana.",
        "as in @ana's post",
        "that is Ana\u2019s.",
    ],
)
def test_an_informal_name_may_be_a_first_name(author, text):
    lines = [(author, "hello"), ("bo", "hello"), ("cy", text)]
    assert links(lines, informal=True) == [None, None, 0]


def test_only_an_informal_signal_takes_first_names():
    assert links([("Ana Lopez", "hello"), ("cy", "@ana look")]) == [None, None]


@pytest.mark.parametrize("text", ["I will look", "Will this do?", "@will.jones look", "@smith"])
def test_a_plain_word_or_another_name_is_no_first_name(text):
    assert links([("Will Smith", "hello"), ("cy", text)], informal=True) == [None, None]


@pytest.mark.parametrize(
    ("authors", "text", "link"),
    [
        (["Ana Lopez", "Ana Roy"], "@ana", 1),
        (["Ana Lopez", "Ana Roy"], "@Ana Lopez", 0),
        (["ana", "Ana Roy"], "@ana", 0),
        (["Ana James", "James Roy"], "@Ana James", 0),
    ],
)
def test_a_whole_name_comes_before_the_latest_with_that_first_name(authors, text, link):
    lines = [*((author, "hello") for author in authors), ("cy", text)]
    assert links(lines, informal=True)[-1] == link


@pytest.mark.parametrize("options", [{"who": "j"}, {"carry": True}])
def test_a_first_name_finds_someone_who_speaks_only_later(options):
    lines = [("bo", "@ana can you look?"), ("cy", "hello"), ("Ana Lopez", "sure")]
    assert links(lines, informal=True, **options) == [None, None, 0]


@pytest.mark.parametrize("room", ["@here", "@channel:", "@Everyone"])
def test_the_room_is_no_one(room):
    lines = [("bo", f"{room} lunch?"), ("cy", f"{room} the build is red")]
    assert links(lines, whom="same") == [None, 0]
    assert links(lines, whom="same", informal=True) == [None, None]


@pytest.mark.parametrize("window", [4, 20])
def test_informal_names_give_the_naive_links_also_after_a_restart(window, tmp_path):
    rng = np.random.default_rng(0)
    authors = ["ana.lopez", "ana.roy", "bo.chen", "bo", "cy.diaz", "di"]
    words = ["@ana", "@bo", "@cy", "@ana.roy", "@here", "@eve", "ana", "bo", "look", "at", "it"]
    items = [
        {"author": str(rng.choice(authors)), "text": " ".join(rng.choice(words, 3))}
        for _ in range(200)
    ]
    signals = [
        {"kind": "names", "informal": True, "who": who, "whom": whom, "weights": [rng.random()]}
        for who in "ij"
        for whom in ("other", "same", "anyone")
    ]
    model = streams.model_of(rng, [*signals, {"kind": "names"}], bias=-1.0)
    found = []
    for part in (items[:77], items[77:]):
        with Clusterer(model, window=window, state=tmp_path / "state") as feed:
            found += feed.add_many(part).link
    assert found == Naive(model, items, window).run()[1]


def test_carry_keeps_the_partner_last_named_or_named_by():
    lines = [("ana", "help"), ("bo", "ana: sure"), ("cy", "hi"), ("bo", "try it"), ("ana", "ok")]
    assert links(lines) == [None, 0, None, None, None]
    assert links(lines, carry=True) == [None, 0, None, 0, 3]
