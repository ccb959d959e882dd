"""What a search finds, and what it does not."""

import pytest

from l3m_fast import Clusterer, Model

TEXTS = {
    "apple": {"title": "Apple\u2019s phone™ is late"},
    "rappler": {"title": "Pineapple prices fall", "source": "Apple Rappler"},
    "suffix": {"title": "Typhoon nears - Apple Daily", "source": "Apple Daily"},
    "polish": {"title": "Wałęsa w Łodzi, SØREN in Tromsø, Straße, İstanbul"},
    "chinese": {"title": "北京大学发布新的研究成果"},
    "japanese": {"title": "東京でガス爆発、iPhone15も"},
    "thai": {"title": "น้ำท่วมกรุงเทพมหานครวันนี้"},
    "korean": {"title": "서울에서 지진이 발생했다"},
    "hindi": {"title": "दिल्ली में भारी बारिश"},
    "arabic": {"title": "زِلْزَال في القاهرة"},
    "greek": {"title": "ΣΕΙΣΜΟΣ στην Αθήνα, Москва"},
    "long": {"title": "Minutes", "text": "filler " * 20_000 + "needle, covid-19 in New York"},
    "york": {"title": "York has a new co\u00adoperative 🔥"},
}


@pytest.fixture(scope="module")
def stored():
    with Clusterer(Model.threshold(0.99), state=":memory:") as feed:
        feed.add_many([fields | {"id": id} for id, fields in TEXTS.items()])
        yield feed.stored


@pytest.mark.parametrize(
    ("search", "ids"),
    [
        ("APPLE", "apple"),
        ("apple's", "apple"),
        ("phone", "apple"),
        ("rappler", ""),
        ("pine", ""),
        ("pine*", "rappler"),
        ("walesa lodzi soren tromso strasse istanbul", "polish"),
        ("Łodzi", "polish"),
        ("大学", "chinese"),
        ("学大", ""),
        ("京", "chinese japanese"),
        ("ｶﾞｽ iphone15", "japanese"),
        ("กรุงเทพ", "thai"),
        ("서울 지진", "korean"),
        ("दिल्ली", "hindi"),
        ("दिल", ""),
        ("زلزال", "arabic"),
        ("σεισμός αθηνα МОСКВА", "greek"),
        ("minutes needle", "long"),
        ("covid-19", "long"),
        ("new york", "long york"),
        ("“new york”", "long"),
        ("cooperative 🔥", "york"),
        ("apple typhoon", ""),
    ],
)
def test_a_search_finds_whole_words_in_any_script(stored, search, ids):
    assert {story.match.id for story in stored.clusters(search=search)} == set(ids.split())


@pytest.mark.parametrize(
    "search", ['"', "*", "apple OR york", "title:york", "NEAR(a b)", "-", "\0", "\udcff", "'; --"]
)
def test_nothing_in_a_search_is_syntax(stored, search):
    assert stored.clusters(search=search) == []


def test_a_blank_search_is_no_filter_and_a_huge_one_is_refused(stored):
    assert len(stored.clusters(search=" ")) == len(TEXTS)
    with pytest.raises(ValueError, match="1,000 characters"):
        stored.clusters(search="a " * 1000)


def test_a_search_within_a_story_gives_its_matching_members():
    with Clusterer(Model.threshold(0.2), state=":memory:") as feed:
        feed.add_many(
            [f"ferry runs aground off the point {word}" for word in ("fog", "ice", "fog!")]
        )
        assert [item.id for item in feed.stored.members(0, search="fog")] == [0, 2]
