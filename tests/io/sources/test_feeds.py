import json

import pytest
from feedparser.mixin import _FeedParserMixin

from l3m_fast.io.sources.feeds import parse_feed
from l3m_fast.io.sources.markup import visible_text

HTML = "<p>Caf&eacute; <b>o</b>pens</p><p>late<script>track()</script></p>"
ESCAPED = HTML.replace("&", "&amp;").replace("<", "&lt;")
EXPECTED = [
    (2, {"id": "1", "title": "A & B", "text": "Café opens late", "author": "Ann", "time": 60}),
    (1, {"id": "2", "title": "Né", "time": 120}),
]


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


def test_a_feed_is_read_in_its_declared_or_given_encoding(load):
    declared = '<?xml version="1.0" encoding="ISO-8859-1"?>' + RSS
    assert load("a.rss", declared.encode("latin-1")) == EXPECTED
    assert load("a.rss", RSS.encode("cp1252"), encoding="cp1252") == EXPECTED
    with pytest.raises(ValueError, match="--encoding"):
        load("a.rss", RSS.encode("cp1252"))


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


def test_visible_text():
    html = "a<br>b<style>p{}</style><ul><li>c</li><li>d&nbsp;&lt; e</li></ul><!-- f -->"
    assert visible_text(html) == "a b c d < e"
    assert visible_text("<![x]>1 < 2 at AT&T") == "1 < 2 at AT&T"
    assert visible_text("<div>" * 50_000 + "deep <a href='cut") == "deep"
