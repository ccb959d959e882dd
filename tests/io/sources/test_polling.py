import base64
import csv
import gzip
import json
import socket
import threading
import time
from contextlib import suppress
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from l3m_fast import Clusterer
from l3m_fast.io.sources import addresses, fetching, polling
from l3m_fast.records import Chunk

EXAMPLE = Path(__file__).parents[3] / "examples" / "feed.rss"
CASES = Path(__file__).parents[2] / "cases"
STATE = ("--state", "feed.db")
DAY = 86400


def rss(*entries):
    """Entries are ids, or dicts of elements; oldest first."""
    entries = [{"guid": e, "title": f"story {e}"} if isinstance(e, str) else e for e in entries]
    items = ["".join(f"<{name}>{text}</{name}>" for name, text in e.items()) for e in entries]
    body = "".join(f"<item>{item}</item>" for item in reversed(items))
    return f'<rss version="2.0"><channel><title>Wire</title>{body}</channel></rss>'.encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        page = self.server.pages[self.path]
        with suppress(ConnectionError):
            if callable(page):
                return page(self)
            status, headers, body = (200, {}, page) if isinstance(page, bytes) else page
            if "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]:
                status, body = 304, b""
            self.send_response_only(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)


@pytest.fixture
def new_site():
    servers = []

    def new_site():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.pages, server.requests = {}, []
        server.host = f"127.0.0.1:{server.server_port}"
        server.url = f"http://{server.host}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield new_site
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def poll(site, run):
    """Serve a page, and run as cron would."""

    def poll(page, *options):
        site.pages["/feed"] = page
        return run(f"{site.url}/feed", *STATE, *options)

    return poll


@pytest.fixture
def later(monkeypatch):
    def later(seconds):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + seconds)

    return later


@pytest.fixture
def follow(poll, monkeypatch):
    """One poll under --follow, which then stops."""
    original = polling.Feeds.poll

    def once(self, patience):
        deliveries = list(original(self, patience))
        self.finished = bool(deliveries)
        return deliveries

    monkeypatch.setattr(polling.Feeds, "poll", once)
    return lambda page, *options: poll(page, "--follow", *options)


def ids_in(name):
    return [json.loads(line)["id"] for line in Path(name).read_text().splitlines()]


@pytest.mark.parametrize("headers", [None, {}, {"Content-Encoding": "gzip"}])
def test_an_address_gives_what_the_file_does(poll, run, headers):
    body = EXAMPLE.read_bytes()
    result = poll(body if headers is None else (200, headers, gzip.compress(body)))
    assert result.exit_code == 0 and result.answers == run(EXAMPLE).answers != []


def test_atom_and_json_feeds_are_one_stream_in_order_of_time(site, run):
    entry = "<entry><id>{0}</id><title>a</title><updated>2026-03-0{0}T00:00:00Z</updated></entry>"
    atom = f'<feed xmlns="http://www.w3.org/2005/Atom">{entry.format(3)}{entry.format(1)}</feed>'
    items = [{"id": day, "title": "b", "date_published": f"2026-03-0{day}"} for day in "42"]
    site.pages["/a"] = atom.encode()
    site.pages["/j"] = json.dumps({"version": "jsonfeed.org/version/1", "items": items}).encode()
    result = run(f"{site.url}/a", f"{site.url}/j", f"{site.url}/a", "--carry")
    assert result.ids == list("1234")
    assert [answer["feed"][-1] for answer in result.answers] == list("ajaj")


def test_an_entry_comes_once_also_beyond_the_window(poll):
    assert poll(rss("a", "b", "a"), "--window", 1).ids == ["a", "b"]
    assert poll(rss({"guid": "a", "title": "story a", "pubDate": "2026-03-01"}, "c")).ids == ["c"]


POST = {"guid": "a", "title": "Ferry runs aground", "link": "/1", "pubDate": "2026-03-01"}


@pytest.mark.parametrize("also", [{}, {"link": "/2"}, {"pubDate": "2026-03-02"}])
def test_a_changed_headline_comes_once_more_under_its_id(poll, also):
    edited = rss(POST | {"title": "Ferry runs aground in fog"} | also)
    _, (answer,), again = (poll(page).answers for page in (rss(POST), edited, edited))
    assert (answer["id"], answer["edit"], again) == ("a", True, [])


def test_a_forgotten_entry_stays_away_though_it_is_listed_and_edited(poll):
    poll(rss(POST, "b"))
    with Clusterer(state="feed.db") as feed:
        feed.forget(["a"])
    assert poll(rss(POST)).ids == poll(rss(POST | {"title": "Ferry is afloat"})).ids == []


def test_a_guid_that_passes_to_another_entry_gives_another_id(poll):
    poll(rss(POST))
    other = {"guid": "a", "title": "Tax is cut", "link": "/2", "pubDate": "2026-03-02"}
    (id,) = poll(rss(other)).ids
    assert id.startswith("a#") and poll(rss(other | {"title": "Tax is cut again"})).ids == [id]


def test_entries_that_share_a_guid_are_all_answered(poll):
    result = poll((CASES / "same-guid.rss").read_bytes())
    assert [answer["cluster"] for answer in result.answers] == [0, 1, 0, 1]
    assert len(set(result.ids)) == 4


@pytest.mark.parametrize("trait", ["link", "pubDate", "title"])
def test_each_entry_under_a_shared_guid_comes_once_as_the_feed_rolls_on(poll, trait):
    posts = [{"guid": "g", "title": "notice", trait: f"2026-03-0{day}"} for day in "1234"]
    pages = [posts[:1], posts[:2], posts[:3], posts[1:], posts[3:]]
    given = [poll(rss(*page)).ids for page in pages]
    assert list(map(len, given)) == [1, 1, 1, 1, 0] and len({ids[0] for ids in given[:4]}) == 4


def test_a_bad_byte_does_not_turn_known_entries_into_edits(poll):
    page = rss({"guid": "a", "title": "Паром сел на мель"}, "b")
    poll(page)
    assert poll(page.replace(b"story b", b"\xff").replace(b">b<", b">c<")).ids == ["c"]


def test_entries_that_format_1_remembers_are_not_answered_again(poll, site):
    source = f"feed {addresses.parse(f'{site.url}/feed').digest}"
    with Clusterer(state="feed.db") as feed:
        feed.add_chunk(
            Chunk(["older"]), {source: {"c148269e46ea3b1634939bd5": True, "poll": {"failures": 0}}}
        )
    assert poll(rss("a", "b")).ids == ["b"]
    assert poll(rss({"guid": "a", "title": "story a, corrected"}, "b")).ids == ["a"]


def test_a_poll_of_many_chunks_is_remembered(poll, monkeypatch):
    monkeypatch.setattr(polling, "CHUNK_ROWS", 2)
    assert poll(rss(*"abcde")).ids == list("abcde")
    assert poll(rss(*"abcdef")).ids == ["f"]


def test_an_entry_is_forgotten_30_days_after_it_was_last_listed(poll, later):
    page = (200, {"ETag": '"1"'}, rss("a", "b"))
    poll(page)
    later(100 * DAY)
    assert poll(page).ids == poll(rss()).ids == []
    later(29 * DAY)
    assert poll(rss("a")).ids == []
    later(2 * DAY)
    assert poll(rss("a", "b")).ids == ["b"]


def test_entries_without_an_id_are_known_by_link_or_content(poll):
    plain, home = [{"title": f"notice {n}"} for n in "12"], "http://example.org/"
    linked = [{"title": f"post {n}", "link": home} for n in "12"]
    assert poll(rss(plain[0], linked[0])).ids == [0, home]
    assert poll(rss(plain[0], linked[0] | {"title": "post 1!"})).ids == [home]
    result = poll(rss(*plain, *linked), "--carry")
    assert [answer["title"] for answer in result.answers] == ["notice 2", "post 2"]


@pytest.mark.parametrize("together", [True, False])
def test_the_same_guid_in_two_feeds_is_two_entries(site, run, together):
    site.pages = {"/a": rss({"guid": 1, "title": "ferry"}), "/b": rss({"guid": 1, "title": "tax"})}
    a, b = f"{site.url}/a", f"{site.url}/b"
    ids = run(a, b, *STATE).ids if together else run(a, *STATE).ids + run(b, *STATE).ids
    assert len(set(ids)) == 2 and "1" in ids
    site.pages["/b"] = rss({"guid": 1, "title": "tax cut"})
    assert run(a, b, *STATE).ids == ids[1:]


def test_one_article_in_two_feeds_keeps_its_id(site, run):
    site.pages = {"/a": rss(POST), "/b": rss(POST)}
    answers = run(f"{site.url}/a", f"{site.url}/b").answers
    assert [(a["id"], a.get("repeat")) for a in answers] == [("a", None), ("a", True)]


def test_a_bad_entry_is_told_once_and_comes_again_when_mended(poll, site):
    result = poll(rss("a", {"guid": "b"}))
    assert result.exit_code == 1
    assert (result.answers[1]["file"], result.answers[1]["line"]) == (f"{site.url}/feed", 1)
    assert poll(rss("a", {"guid": "b"})).answers == []
    assert poll(rss("a", "b")).ids == ["b"]


def test_a_first_run_with_a_wrong_key_loses_no_entry(poll):
    page = (200, {"ETag": '"1"'}, rss("a"))
    assert poll(page, "--key", "nothing").exit_code == 1
    assert poll(page, "--key", "feed").ids == ["a"]


def test_requests_are_conditional(poll, site):
    page = (200, {"ETag": 'W/"é"', "Last-Modified": formatdate(0, usegmt=True)}, rss("a"))
    assert [poll(page).ids for _ in range(3)] == [["a"], [], []]
    asked = site.requests[-1][1]
    assert [asked["If-None-Match"], asked["If-Modified-Since"]] == list(page[1].values())


@pytest.mark.parametrize(
    ("declared", "served", "true"),
    [
        ("", "text/xml; charset=koi8-r", "koi8-r"),
        ("utf-8", "application/rss+xml; charset=windows-1251", "cp1251"),
        ("iso-8859-1", "text/xml; charset=utf-8", "utf-8"),
        ("windows-1251", "text/xml", "cp1251"),
        ("windows-1251", "text/xml; charset=utf-8", "cp1251"),
        ("", "text/html", "utf-8"),
    ],
)
def test_the_charset_is_the_replys_or_else_the_feeds(poll, declared, served, true):
    head = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    body = (head + rss({"guid": "a", "title": "Паром"}).decode()).encode(true)
    result = poll((200, {"Content-Type": served}, body), "--carry")
    assert result.answers[0]["title"] == "Паром" and "Warning" not in result.stderr


def test_relative_links_start_from_where_the_feed_was_found(poll, site):
    site.pages["/blog/rss?key=hunter2"] = rss(POST | {"link": "p/1"}, POST | {"link": "#2"})
    result = poll((302, {"Location": "/blog/rss?key=hunter2"}, b""), "--carry")
    links = [answer["input_link"] for answer in result.answers]
    assert links == [f"{site.url}/blog/p/1", f"{site.url}/blog/rss#2"]


@pytest.mark.parametrize(("status", "kept"), [(301, True), (308, True), (302, False)])
def test_a_permanent_redirect_is_remembered_while_it_works(poll, site, status, kept):
    page = (status, {"Location": "/new"}, b"")
    site.pages["/new"] = (307, {"Location": "/today"}, b"")
    site.pages["/today"] = rss("a")
    assert poll(page).ids == ["a"] and poll(page).ids == []
    assert [path for path, _ in site.requests[3:]] == ["/feed", "/new", "/today"][kept:]
    site.pages["/new"] = (404, {}, b"")
    assert poll(page).exit_code == 1 and poll(rss("a", "b")).ids == ["b"]


def test_a_remembered_redirect_takes_the_login_only_to_the_same_server(site, new_site, run):
    other = new_site()
    site.pages = {"/new": rss("a"), "/a": (301, {"Location": "/new"}, b"")}
    site.pages["/b"] = (301, {"Location": f"{other.url}/new"}, b"")
    other.pages["/new"] = rss("b")
    for _ in range(2):
        run(f"http://ann:hunter2@{site.host}/a", f"http://ann:hunter2@{site.host}/b", *STATE)
    assert len(site.requests) == 4 and all(asked["Authorization"] for _, asked in site.requests)
    assert [asked["Authorization"] for _, asked in other.requests] == [None, None]
    assert b"hunter2" not in Path("feed.db").read_bytes()


def test_a_feed_that_is_gone_is_polled_no_more(poll, site, later):
    result = poll((410, {}, b""), "--follow", "--interval", 0.01)
    assert result.exit_code == 1 and "HTTP 410 Gone" in result.stderr
    later(20 * DAY)
    assert "is gone" in poll(rss("a")).stderr and "is gone" in poll(rss("a"), "--follow").stderr
    assert len(site.requests) == 1


def drip(handler):
    for byte in b"HTTP/1.1 200 OK\r\nX-Slow: " + b"z" * 1000:
        handler.wfile.write(bytes([byte]))
        time.sleep(0.02)


@pytest.mark.parametrize(
    ("page", "why"),
    [
        ((404, {}, rss("x")), "HTTP 404 Not Found"),
        ((304, {}, b""), "HTTP 304"),
        (b"<html><body><h1>Please log in</h1></body></html>", "not an RSS, Atom or JSON feed\n"),
        (b"", "not an RSS, Atom or JSON feed\n"),
        ((200, {"Content-Length": 9999}, rss("x")), "the request failed"),
        ((302, {"Location": "/dead"}, b""), "over 10 redirects"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(1 << 22))), "over the limit"),
        (drip, "no whole reply in 1 s"),
    ],
    ids=["404", "304", "html", "empty", "cut", "loop", "bomb", "drip"],
)
def test_a_dead_feed_stops_no_other(site, run, monkeypatch, page, why):
    monkeypatch.setattr(fetching, "MAX_FEED", 1 << 20)
    site.pages = {"/dead": page, "/good": rss("a")}
    result = run(f"{site.url}/dead", f"{site.url}/good", "--timeout", 1, "-o", "out.jsonl")
    assert result.exit_code == 1 and ids_in("out.jsonl") == ["a"]
    assert f"Error: {site.url}/dead: " in result.stderr and why in result.stderr


def test_a_refused_connection_is_told(run):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = run(f"http://127.0.0.1:{deaf.getsockname()[1]}/feed")
    assert result.exit_code == 1 and "cannot connect" in result.stderr


def test_a_feed_that_is_cut_off_gives_its_whole_entries_and_is_fetched_again(poll):
    body = rss("a", "b")
    assert poll((200, {"ETag": '"1"'}, body[:-30])).ids == ["b"]
    assert poll((200, {"ETag": '"1"'}, body)).ids == ["a"]


@pytest.mark.parametrize(
    ("status", "headers"),
    [(429, {"Retry-After": 900}), (503, {"Date": formatdate(99), "Retry-After": formatdate(999)})],
)
def test_retry_after_binds_later_runs(poll, site, later, status, headers):
    assert poll((status, headers, b"")).exit_code == 1
    later(800)
    assert poll(rss("a")).exit_code == 0 and len(site.requests) == 1
    later(101)
    assert poll(rss("a")).ids == ["a"]


def test_a_feed_that_keeps_failing_is_asked_less_often(poll, site, later):
    for _ in range(5):
        assert poll((500, {"Retry-After": "soon"}, b"")).exit_code == 1
    assert len(site.requests) == 3
    later(4 * 300)
    assert poll(rss("a")).ids == ["a"] and poll(rss("b")).ids == ["b"]


def test_credentials_reach_their_own_server_and_nothing_else(site, new_site, run):
    other, token = new_site(), "hunter2hunter2hunter2"
    site.pages[f"/{token}/a?key=hunter2"] = (301, {"Location": f"{site.url}/b"}, b"")
    site.pages["/b"] = (302, {"Location": f"{other.url}/c"}, b"")
    site.pages["/d?hunter2"] = (401, {}, b"")
    other.pages["/c"] = rss("a", {"guid": "bad"})
    feeds = [f"http://ann:hunter2@{site.host}/{token}/a?key=hunter2", f"{site.url}/d?hunter2"]
    result = run(*feeds, *STATE, "--carry")
    assert result.ids == ["a", None] and "HTTP 401" in result.stderr
    login = "Basic " + base64.b64encode(b"ann:hunter2").decode()
    assert dict(site.requests)["/b"]["Authorization"] == login
    assert other.requests[0][1]["Authorization"] is None
    assert "hunter2" not in result.output and b"hunter2" not in Path("feed.db").read_bytes()
    assert run(feeds[0].replace(":hunter2", ":changed"), *STATE).ids == []


@pytest.mark.parametrize(
    "address", ["http://ann:hun/ter2@host/", "ftp://a:hunter2@host/", "kafka://a:hunter2@host/t"]
)
def test_a_malformed_address_is_not_quoted(address):
    with pytest.raises(ValueError) as caught:
        addresses.parse(address)
    assert "hun" not in str(caught.value)


@pytest.mark.parametrize("output", ["-", "out.jsonl"])
def test_answers_that_were_stored_but_not_written_come_with_the_next_run(
    poll, run, site, failing_output, output
):
    site.pages["/feed"] = page = rss("a", {"guid": "bad"}, "b")
    expected = run(f"{site.url}/feed", "--carry").answers
    failing_output(0)
    assert "No space" in poll(page, "--carry", "-o", output).stderr
    result = poll(rss("c"), "--carry")
    assert result.answers[:3] == expected and result.ids[3:] == ["c"]
    assert poll(rss("c")).ids == []


@pytest.mark.parametrize("share", [0, 0.2, 0.7, 1])
def test_an_appended_file_gets_each_answer_once_wherever_a_write_ended(
    follow, failing_output, share
):
    follow(rss("a"), "-o", "out.jsonl")
    failing_output(share)
    assert follow(rss("b", "c"), "-o", "out.jsonl").exit_code == 1
    follow(rss("d"), "-o", "out.jsonl")
    assert ids_in("out.jsonl") == list("abcd")


@pytest.mark.parametrize(("tail", "kept"), [('{"id":"x","clu', []), ('{"id":"x"}', ["x"])])
def test_a_last_line_without_an_end_spoils_no_answer(follow, tail, kept):
    Path("out.jsonl").write_text('{"id":"old"}\n' + tail)
    follow(rss("a"), "-o", "out.jsonl")
    assert ids_in("out.jsonl") == ["old", *kept, "a"]


def test_an_appended_table_has_one_header(follow):
    follow(rss("a"), "-o", "out.csv")
    follow(rss("b"), "-o", "out.csv")
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    assert [row["id"] for row in rows] == ["a", "b"]
    Path("other.csv").write_text("name,age\n")
    assert "other columns" in follow(rss("c"), "-o", "other.csv").stderr


def test_follow_refuses_a_file_whose_answers_it_would_append_again(run):
    assert run(EXAMPLE, "--follow").exit_code == 2


def test_follow_goes_on_past_faults_and_rotation_until_sigterm(site, start, until):
    site.pages = {"/feed": rss("a"), "/slow": drip}
    out = Path("out.jsonl")
    feeds = f"{site.url}/feed", f"{site.url}/slow"
    process = start(*feeds, "--follow", "--interval", 0.05, "--timeout", 0.5, "-o", out)
    until(lambda: out.exists() and out.read_text())
    out.rename("old.jsonl")
    site.pages["/feed"] = (500, {}, b"")
    until(lambda: "HTTP 500" in process.stderr.readline())
    site.pages["/feed"] = rss("a", "b")
    until(lambda: out.exists() and out.read_text())
    process.terminate()
    assert "Clustered 2 items" in process.stderr.read() and process.wait() == 0
    assert ids_in("old.jsonl") == ["a"] and ids_in(out) == ["b"]
