"""With no model named, the input picks the preset."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer
from l3m_fast.commands import main

CASES = Path(__file__).parents[1] / "cases"


@pytest.mark.parametrize(
    ("item", "preset"),
    [
        ("2026-03-14T10:00:00Z pool started", "logs"),
        ("Mar  4 10:00:14 alder cron[7]: done", "logs"),
        ("[Sat Mar 14 04:00:55 2026] [notice] ok", "logs"),
        ("260314 203615 148 pool started", "logs"),
        ("I0314 10:00:00.123 7 main.go:12] ready", "logs"),
        ('192.0.2.1 - - [14/Mar/2026:10:00:00 +0000] "GET / HTTP/1.1" 200', "logs"),
        ("ERROR:root:disk full", "logs"),
        ('level=info msg="ready"', "logs"),
        ({"level": "info", "msg": "Listening for clients on all the ports"}, "logs"),
        ({"text": "any ideas?", "user": "U1", "ts": "1772359200.0", "client_msg_id": "m"}, "chat"),
        ({"Summary": "Export fails", "Issue key": "SHOP-1"}, "tickets"),
        ({"title": "Export fails", "state": "open", "labels": []}, "tickets"),
        ({"MESSAGE": "Started backup", "SYSLOG_IDENTIFIER": "systemd"}, "logs"),
        ("Error in budget costs city millions", "news"),
        ("10:30 Police confirm arrest", "news"),
        ("5 runners finish within 2:05:10", "news"),
        ({"text": "WARNING: tsunami expected", "author": "coastguard"}, "news"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not clustered")
def test_the_first_good_record_picks_the_preset(item, preset):
    for bad in (0, 100):
        feed = Clusterer()
        feed.add_many([{"note": 1}] * bad + [item])
        assert feed.model.name == preset


@pytest.mark.parametrize(
    ("name", "preset", "expected"),
    [
        ("errors.txt", "logs", [0, 0, 0, 1, 2, 3]),
        ("webserver-log.txt", "logs", [0, 1, 2] * 4),
        ("syslog.log", "logs", [0, 1, 2, 3] * 4),
        ("discord.json", "chat", [0, 1, 0]),
        ("slack-export", "chat", [0, 1, 2, 0, 2, 0]),
        ("telegram-result.json", "chat", [0, 1, 0, 1]),
        ("tickets.csv", "tickets", [0, 1, 2, 3, 4, 0]),
        ("whatsapp.txt", "news", list(range(9))),
        ("google-news.rss", "news", list(range(6))),
    ],
)
def test_a_file_needs_no_options(name, preset, expected):
    result = CliRunner().invoke(main, ["cluster", str(CASES / name)])
    assert [json.loads(line)["cluster"] for line in result.stdout.splitlines()] == expected
    assert f"model {preset}" in result.stderr


def test_a_log_through_a_pipe_needs_no_model():
    lines = (CASES / "errors.txt").read_text()
    result = CliRunner().invoke(main, ["cluster", "--format", "lines"], input=lines)
    clusters = [json.loads(line)["cluster"] for line in result.stdout.splitlines()]
    assert clusters == [0, 0, 0, 1, 2, 3]


def test_a_state_keeps_its_pick_and_a_trace_that_the_stop_cut_in_two(tmp_path):
    with Clusterer(state=tmp_path / "log.db") as feed:
        feed.add_many(
            ["10:00:01 INFO ready", "10:00:02 ERROR save failed", "java.io.IOException: x"]
        )
    with Clusterer(state=tmp_path / "log.db") as feed:
        later = feed.add_many(["\tat a.B.c(B.java:1)", "10:00:03 INFO ready"])
    assert later.cluster.tolist() == [1, 0]


def test_a_reply_finds_its_thread_in_a_state_long_after_the_window(tmp_path):
    def message(at, text, **more):
        return {"ts": f"{1772359200 + 60 * at}.0", "user": f"U{at % 5}", "text": text} | more

    root = message(0, "why does the deploy fail?", thread_ts="1772359200.0")
    with Clusterer(state=tmp_path / "chat.db") as feed:
        first = feed.add_many([root, *(message(1000 + at, f"note {at}") for at in range(400))])
        reply = feed.add(message(3000, "fixed now", thread_ts=root["ts"]))
    assert reply.cluster == first.story[0] != first.story[-1]


@pytest.mark.parametrize(
    ("item", "preset"),
    [
        ({"Issue key": "A-1", "Issue Type": "Bug", "Summary": "Export fails"}, "tickets-embed"),
        ({"title": "Ferry runs aground"}, "news-embed"),
        ("2026-03-01 10:00:01 ERROR disk full", "news-embed"),
    ],
)
def test_an_encoder_gets_the_picks_twin_where_it_has_one(item, preset):
    feed = Clusterer(embed=lambda texts: [[len(text), 1] for text in texts])
    assert feed.lookup(item).new and feed.add(item).new
    assert feed.model.name == preset
