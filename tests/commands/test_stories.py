import json

import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer, Model
from l3m_fast.commands import main

ITEMS = [
    {"title": "ferry runs aground \x1b[2J", "source": "Courier", "time": "2026-06-01T10:00Z"},
    {"title": "ferry runs aground in fog", "source": "Post", "time": "2026-06-01T11:00Z"},
    {"title": "bakery wins pri\u200cze", "source": "Post", "time": "2026-08-01T09:00Z"},
]


@pytest.fixture
def stories(tmp_path):
    with Clusterer(Model.threshold(0.3), state=tmp_path / "feed.db") as feed:
        feed.add_many(ITEMS)
    command = ["stories", "--state", str(tmp_path / "feed.db")]
    return lambda *arguments: CliRunner().invoke(main, [*command, *arguments])


def listed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_it_prints_a_table_that_cannot_drive_the_terminal(stories):
    assert stories().stdout.splitlines() == [
        "story  items  sources      latest (UTC)  headline",
        "    0      2        2  2026-06-01 11:00  ferry runs aground \\x1b[2J",
        "    1      1        1  2026-08-01 09:00  bakery wins pri\u200cze",
    ]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("--order recent", [1, 0]),
        ("--order growth --limit 1", [1]),
        ("--since 6h", [1]),
        ("--since 2026-06-01", [0, 1]),
        ("--search fog", [0]),
        ("--min-size 2", [0]),
        ("--min-sources 3", []),
    ],
)
def test_each_option_filters_or_orders(stories, options, ids):
    assert [story["id"] for story in listed(stories("--json", *options.split()))] == ids


def test_a_cursor_gives_only_what_changed_after_it(stories):
    ferry, bakery = listed(stories("--json", "--changed-after", "0"))
    assert (ferry["sources"], ferry["merged"], ferry["example"]["id"]) == (2, [], 0)
    assert listed(stories("--json", "--changed-after", str(ferry["cursor"]))) == [bakery]


@pytest.mark.parametrize(
    ("options", "message"), [("--since soon", "such as 6h"), ("--key a", "the key 'a'")]
)
def test_a_bad_option_is_named(stories, options, message):
    result = stories(*options.split())
    assert (result.exit_code, message in result.stderr) == (1, True)
