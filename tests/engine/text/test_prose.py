"""Tokeniser 2: what it reads of a text, and how it weighs that."""

import numpy as np
import pytest

from l3m_fast import Clusterer, Model


def model(cosine, **options):
    signal = {"kind": "text", "tokeniser": 2, "weights": [1.0]} | options
    return Model.from_dict({"format": 2, "bias": -cosine, "signals": [signal]})


def reads_alike(one, other):
    """With a floor of 1, only texts with the same terms have a cosine near 1."""
    return not Clusterer(model(0.99, floor=1)).add_many([one, other]).new[1]


@pytest.mark.parametrize(
    ("text", "subject"),
    [
        ("RT @ana_9: Ferry aground http://t.co/Xy12", "ferry aground"),
        ("Ferry aground:https://example.org/a?b=c near port", "ferry aground near port"),
        ("Ferry aground pic.example.com/ab via @bo", "ferry aground"),
        ("Ferry refund for ana.v@example.org &amp; friends", "ferry refund friends"),
        ("渡轮搁浅https://t.co/x渡轮", "渡轮搁浅 渡轮"),
        ("input/output stalls", "input output stalls"),
        ("#PrayForSkelder tonight", "pray skelder tonight"),
        ("request 4821377 failed", "request failed"),
        ("job 3f2a9c1e-77b0-4c1d-9e2f-0a1b2c3d4e5f failed", "job failed"),
        ("Bus fares rise - The Orrin Post", "bus fares rise"),
        ("Bus fares rise | orrin.example", "bus fares rise"),
        ("Bus fares rise \u2014 Orrin News http://t.co/x", "bus fares rise"),
        ("bus fares rise - the orrin post", "bus fares rise"),
        ("Bus fares rise - riders complain loudly", "bus fares rise riders complain loudly"),
        ("Skelder - Ferry Aground", "skelder ferry aground"),
        (
            {"title": "Bus fares rise - Orrin Post", "text": "Bus fares rise  Orrin Post"},
            "bus fares rise",
        ),
        ("14/03/2026, 10:00 - Ana Verell: Baked bread", "baked bread"),
        ("[3/14/26, 9:05:11 PM] Bo: Baked bread", "baked bread"),
        ("2026-03-14 10:00:01 <ana> Baked bread", "baked bread"),
        ("Hi team, export empty. Please help. Thanks, Ana", "export empty"),
        ("Dear Ms Tarn,\n\nExport empty\n\nKind regards,\nAna Verell\nOrrin Ltd", "export empty"),
        ("Hi Orrin support team, export empty", "export empty"),
        ("Good morning Ana Verell, export empty", "export empty"),
        ("Dear Dr Ana Verell,\r\nExport empty", "export empty"),
        ("Hello Kitty turns 50, fans celebrate", "kitty turns 50 fans celebrate"),
        ("Dear Evan Hansen review: a mess", "evan hansen review mess"),
        ("Hi printer jammed. Tray broken", "printer jammed tray broken"),
        ("Export empty\nPlease help!\nDisk full", "export empty disk full"),
        ("Export empty\nThanks, disk looks full\nPrinter", "export empty disk looks full printer"),
        ("서울 지하철 파업 - 출근길 대란 우려 확산", "서울 지하철 파업 출근길 대란 우려 확산"),
        ("서울 지하철 파업 - 연합뉴스", "서울 지하철 파업"),
        ("台風10号が九州に上陸した - 朝日新聞デジタル", "台風10号が九州に上陸した"),
        (
            "main server down - customers see blank pages",
            "main server down customers see blank pages",
        ),
        ("Big sale\u2b50 at \u20b9500 \u2068today\u2069", "big sale 500 today"),
        ("Export empty\n-- \nAna, head of billing", "export empty"),
        ("Export empty\nOn 3 May, Bo wrote:\n> printer jam", "export empty"),
        ("Export empty\n> printer jam\nurgent", "export empty urgent"),
        (
            "### Expected result\nrows\n**Actual result**\nblank\nSteps taken:\nclick",
            "rows blank click",
        ),
        ("Thanks to brave crews, fire contained", "brave crews fire contained"),
        ("Le prix des carburants baisse dans la région", "prix carburants baisse région"),
        ("В Москве и на юге снег", "москве юге снег"),
        ("STORM IS CLOSING THE BRIDGE", "storm closing bridge"),
    ],
)
def test_only_the_subject_is_read(text, subject):
    assert reads_alike(text, subject)


@pytest.mark.parametrize(
    ("text", "less"),
    [
        ("WHO warns of cholera", "warns of cholera"),
        ("Flight MH370 still missing", "flight still missing"),
        ("Quake kills 1600 people", "quake kills people"),
        ("Orrin Rovers win 2 - 1 Tarnwick", "Orrin Rovers win 2"),
        ("10:30 Skelder ferry: crew safe", "10:30 crew safe"),
    ],
)
def test_acronyms_and_short_numbers_are_part_of_the_subject(text, less):
    assert not reads_alike(text, less)


@pytest.mark.parametrize(
    "form", ["Payment failed for request {0}", "RT @u{0}: Ferry runs aground http://t.co/a{0}"]
)
def test_a_burst_that_fills_the_window_stays_one_cluster(form):
    burst = [form.format(n) for n in range(600)]
    assert Clusterer(model(0.75, floor=0.25), window=300).add_many(burst).cluster.max() == 0


def test_a_floor_keeps_the_weight_of_words_that_every_item_has():
    rng = np.random.default_rng(0)
    asides = [rng.integers(97, 123, 7, np.uint8).tobytes().decode() for _ in range(300)]
    burst = [f"Ferry runs aground near Skelder Point amid dense morning mist {w}" for w in asides]
    assert Clusterer(model(0.3, floor=0.25)).add_many(burst).cluster.max() == 0
    assert Clusterer(model(0.3)).add_many(burst).cluster.max() > 200


def test_any_text_gets_the_same_answers_alone_as_in_a_batch():
    rng = np.random.default_rng(0)
    parts = [
        *"@/:#>*-|,.\n é語",
        "RT ",
        " - ",
        "://",
        "Hi ",
        "Thanks",
        "ferry",
        "Post",
        "10:00",
        "2026",
    ]
    texts = ["".join(rng.choice(parts, rng.integers(1, 30))) for _ in range(1500)]
    one_by_one, limited = Clusterer(model(0.6, limit=2)), Clusterer(model(0.6, limit=2))
    assert [one_by_one.add(t).cluster for t in texts] == limited.add_many(texts).cluster.tolist()
