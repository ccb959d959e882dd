import json
from pathlib import Path

import pytest
from feedparser.mixin import _FeedParserMixin

from l3m_fast.io.sources.feeds import FeedParser

HTML = "<p>Caf&eacute; <b>o</b>pens</p><p>late<script>track()</script></p>"
ESCAPED = HTML.replace("&", "&amp;").replace("<", "&lt;")
EXPECTED = [
    (2, {"id": "1", "title": "A & B", "text": "Café opens late", "author": "Ann", "time": 60}),
    (1, {"id": "2", "title": "Né", "time": 120}),
]


CASES = Path(__file__).parents[2] / "cases"


def parse_feed(data):
    return FeedParser("test").parse(data)


def rss(items, head=""):
    return f'{head}<rss version="2.0"><channel><title>Wire</title>{items}</channel></rss>'


RSS = rss(
    "<item><guid>2</guid><title>Né</title><pubDate>Thu, 01 Jan 1970 01:02:00 +0100</pubDate></item>"
    "<item><guid>1</guid><title>A &amp; B</title><author>Ann</author><link>http://a.test/1</link>"
    f"<description><![CDATA[{HTML}]]></description>"
    "<pubDate>Thu, 01 Jan 1970 00:01:00 GMT</pubDate></item>"
)
ATOM = (
    '<feed xmlns="http://www.w3.org/2005/Atom"><title>Wire</title>'
    "<entry><id>2</id><title>Né</title><updated>1970-01-01T00:02:00Z</updated></entry>"
    '<entry><id>1</id><title type="html">A &amp;amp; B</title><author><name>Ann</name></author>'
    f'<link href="http://a.test/1"/><content type="html">{ESCAPED}</content>'
    "<published>1970-01-01T00:01:00Z</published></entry></feed>"
)
OLDER = {"id": "1", "title": "A & B", "content_html": HTML, "url": "http://a.test/1"}
OLDER |= {"authors": [{"name": "Ann"}], "date_published": "1970-01-01T00:01:00Z"}
NEWER = {"id": "2", "title": "Né", "date_published": "1970-01-01T00:02:00Z"}
JSON_FEED = json.dumps(
    {"version": "https://jsonfeed.org/version/1.1", "title": "Wire", "items": [NEWER, OLDER]}
)


@pytest.mark.parametrize(
    ("name", "content"), [("a.rss", RSS), ("a.atom", ATOM), ("a.json", JSON_FEED)]
)
def test_each_kind_of_feed_gives_the_same_records_oldest_first(load, name, content):
    assert load(name, content) == load("b", "\ufeff" + content, format="feed") == EXPECTED
    first = parse_feed(content.encode()).rows[0]
    assert (first["link"], first["source"]) == ("http://a.test/1", "Wire")


@pytest.mark.parametrize(
    ("days", "expected"),
    [("---", [3, 2, 1]), ("111", [3, 2, 1]), ("112", [1, 2, 3]), ("3-12", [3, 2, 4, 1])],
)
def test_ties_and_undated_entries_follow_the_feeds_direction(days, expected):
    dates = ["" if day == "-" else f"<pubDate>2026-03-0{day}</pubDate>" for day in days]
    feed = rss("".join(f"<item><title>x</title>{date}</item>" for date in dates))
    assert parse_feed(feed.encode()).lines == expected


def test_a_feed_is_read_in_its_declared_or_given_encoding(load, caplog):
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?>' + RSS
    assert load("a.rss", declared.encode("latin-1")) == EXPECTED
    assert load("a.rss", RSS.encode("cp1252"), encoding="cp1252") == EXPECTED
    assert load("a.rss", RSS.encode("utf-16"), encoding="utf-16") == EXPECTED
    for name, true in [("UTF-16", "utf-16"), ("us-ascii", "utf-8"), ("klingon", "utf-8")]:
        assert load("a.rss", declared.replace("ISO-8859-1", name).encode(true)) == EXPECTED
    assert not caplog.text
    assert load("a.rss", RSS.encode("cp1252"))[1][1]["title"] == "N\ufffd"
    assert "not utf-8 are replaced; see --encoding" in caplog.text


def test_a_stray_ampersand_is_forgiven_and_a_cut_is_reported(load):
    assert load("a.rss", RSS.replace("&amp;", "&")) == EXPECTED
    assert load("a.rss", RSS[:-90]) == [EXPECTED[1], (2, "the feed is cut off")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("value", ['SYSTEM "file://{}"', '"&b;&b;&b;"', f'"{"x" * 99}"'])
def test_entities_that_could_grow_or_name_a_file_are_refused(tmp_path, value, encoding):
    head = f'<?xml version="1.0" encoding="{encoding}"?>'
    head += f"<!DOCTYPE rss [<!ENTITY a {value.format(tmp_path / 'own')}>]>"
    with pytest.raises(ValueError, match="entity"):
        parse_feed(rss("<item><title>&a;</title></item>", head).encode(encoding))


def test_a_short_entity_is_expanded():
    head = '<!DOCTYPE rss [\n<!ENTITY c "&#169;">\n]>\n'
    assert parse_feed(rss("<item><title>&c;</title></item>", head).encode()).rows[0]["title"] == "©"


def test_content_that_names_a_file_is_not_opened(tmp_path):
    (tmp_path / "own.rss").write_text(RSS)
    with pytest.raises(ValueError, match="not an RSS"):
        parse_feed(bytes(tmp_path / "own.rss"))


def test_only_an_entrys_first_categories_reach_the_parser(monkeypatch):
    added, add = [], _FeedParserMixin._add_tag
    monkeypatch.setattr(_FeedParserMixin, "_add_tag", lambda *tag: added.append(add(*tag)))
    many = "".join(f"<category>c{n}</category>" for n in range(500))
    many += f"<keywords>{','.join(map(str, range(500)))}</keywords>"
    feed = rss(f"<item><guid><![CDATA[<tags>]]></guid>{many}<title>x</title></item>" * 2)
    rows = parse_feed(feed.encode()).rows
    assert [(r["id"], r["title"], r["category"]) for r in rows] == [("<tags>", "x", "c0")] * 2
    assert len(added) < 200


def test_a_long_list_of_authors_is_read_but_an_endless_name_is_refused():
    entry = "<item><title>x</title><author>{}</author></item>"
    assert len(parse_feed(rss(entry.format("Ann Lee, " * 3000)).encode())) == 1
    with pytest.raises(ValueError, match="over the limit"):
        parse_feed(rss(entry.format("a" * 5000)).encode())


@pytest.mark.parametrize(
    ("case", "stories"),
    [("same-guid", [0, 1, 0, 1]), ("feed-one-bad-byte", [0, 1, 0]), ("media", [0, 1])],
)
def test_the_stories_of_an_odd_feed(run, case, stories):
    result = run(CASES / f"{case}.rss")
    assert result.exit_code == 0 and [answer["cluster"] for answer in result.answers] == stories
    assert len(set(result.ids)) == len(stories)
    assert ("Warning" in result.stderr) == (case == "feed-one-bad-byte")


@pytest.mark.parametrize(
    ("encoding", "bad"), [("utf-8", b"\xe9"), ("windows-1251", b"\x98"), ("gb2312", b"\xff")]
)
def test_a_bad_byte_costs_one_character(encoding, bad):
    items = "<item><title>мель</title></item><item><title>Паром * сел</title></item>"
    feed = rss(items, f'<?xml version="1.0" encoding="{encoding}"?>').encode(encoding)
    rows = parse_feed(feed.replace(b"*", bad)).rows
    assert [row["title"] for row in rows] == ["Паром \ufffd сел", "мель"]


def test_a_bad_byte_in_a_json_feed_costs_one_character(caplog):
    older, newer = parse_feed(JSON_FEED.encode().replace(b"A & B", b"A \xff B")).rows
    assert (older["title"], newer["title"]) == ("A \ufffd B", "Né") and "utf-8" in caplog.text


def test_angle_brackets_that_are_not_html_are_kept(run):
    code, alert = run(CASES / "feed-less-than.rss", "--carry").answers
    assert alert["text"] == "Response time is back to x<y after the rollback of the cache layer"
    assert code["title"] == "Why Vec<String> is slow and how <script> tags block rendering"


def test_an_entrys_source_is_its_publisher():
    rows = parse_feed((CASES / "google-news.rss").read_bytes()).rows
    assert [row["source"] for row in rows] == ["Tarnwick Evening Courier", "The Orrin Post"] * 3


@pytest.mark.parametrize(
    ("date", "hour"),
    [
        ("Sat, 14 Mar 2026 10:00:00 AST", 14),
        ("Sat, 14 Mar 2026 10:00:00 CEST", 8),
        ("14 mars 2026 10:00", 10),
        ("yesterday", None),
        ("03/04/2026", None),
        ("2026 (spring)", None),
    ],
)
def test_an_odd_date_costs_no_entry(load, caplog, date, hour):
    ((_, record),) = load("a.rss", rss(f"<item><title>x</title><pubDate>{date}</pubDate></item>"))
    assert record.get("time") == (hour and 1773446400 + 3600 * hour)
    assert ("date is left unread" in caplog.text) == (hour is None)


def test_the_date_of_an_update_stands_in_for_an_odd_one(load):
    atom = ATOM.replace("<updated>", "<published>soon</published><updated>")
    assert load("a.atom", atom) == EXPECTED


PHOTO = '<m:content url="a.jpg"><m:description type="plain">caption</m:description></m:content>'
VIDEO = '<m:group><m:content type="video/mp4"/><m:description>talk</m:description></m:group>'
OWN = "<description>own</description>"


@pytest.mark.parametrize(
    ("elements", "text"),
    [
        (PHOTO + OWN, "own"),
        (OWN + "<m:description>caption</m:description><m:description/>", "own"),
        (PHOTO, None),
        (VIDEO + OWN, "own"),
        (VIDEO, "talk"),
        ('<content type="image/png">aGVsbG8=</content>' + OWN, "own"),
        (OWN + '<content type="application/xml"><price>3</price></content>', "own"),
        (OWN + '<content type="html">&lt;img src="a.jpg"&gt;</content>', "own"),
        (
            "<description><![CDATA[a <b>&lt;m:description&gt;</b>]]></description>",
            "a <m:description>",
        ),
    ],
)
def test_a_caption_or_attachment_does_not_replace_the_description(elements, text):
    feed = rss(f'<item xmlns:m="http://search.yahoo.com/mrss/"><title>x</title>{elements}</item>')
    assert parse_feed(feed.encode()).rows[0].get("text") == text


def test_relative_links_of_a_file_start_from_its_site_and_a_guid_stays_as_it_is():
    items = "<item><guid>7</guid><link>p/7</link></item><item><guid>8</guid></item>"
    rows = parse_feed(rss(f"<link>http://a.test/blog/</link>{items}").encode()).rows
    assert [(r["id"], r.get("link")) for r in rows] == [
        ("8", None),
        ("7", "http://a.test/blog/p/7"),
    ]


def test_an_entry_that_shares_its_guid_keeps_its_id_through_an_edit(load):
    def ids(*titles):
        entry = "<item><guid>g</guid><link>/{}</link><title>{}</title></item>"
        feed = rss("".join(entry.format(title[0], title) for title in titles))
        return [record["id"] for _, record in load("a.rss", feed)]

    assert len(set(ids("a", "b", "c"))) == 3 and ids("a, mended", "b") == ids("a", "b", "c")[1:]
    assert ids("a", "a") == ["g", "g"]
