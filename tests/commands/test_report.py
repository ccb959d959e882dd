import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer, Model
from l3m_fast.commands import main


@pytest.fixture
def feed(tmp_path, monkeypatch):
    """A state that is still being written."""
    monkeypatch.chdir(tmp_path)
    with Clusterer(Model.threshold(0.3), state="feed.db") as feed:
        feed.add_many(["Fähre läuft auf Grund", "Fähre auf Grund"])
        yield feed


def report(state, output, *options):
    return CliRunner().invoke(main, ["report", "--state", state, "-o", output, *options])


def test_it_writes_the_same_page_to_a_file_and_to_standard_output(feed, tmp_path):
    assert report("feed.db", "page.html").exit_code == 0
    page = (tmp_path / "page.html").read_bytes()
    assert "Fähre läuft".encode() in page
    assert report("feed.db", "-").stdout_bytes == page


@pytest.mark.parametrize("output", ["feed.db", "./feed.db-wal", "alias.html"])
def test_the_page_never_replaces_the_state(feed, tmp_path, output):
    (tmp_path / "alias.html").symlink_to("feed.db")
    result = report("feed.db", output)
    assert result.exit_code == 1 and "would overwrite" in result.stderr
    assert feed.stored.totals().items == 2


def test_a_failure_names_the_state_and_keeps_the_old_page(feed, tmp_path):
    (tmp_path / "page.html").write_text("old")
    result = report("missing.db", "page.html")
    assert result.exit_code == 1 and "missing.db: there is no such state file" in result.stderr
    assert (tmp_path / "page.html").read_text() == "old"


def test_it_takes_the_filters_of_the_stories_command(feed):
    feed.add("Käse gestohlen")
    page = report("feed.db", "-", "--search", "kase").stdout
    assert "Käse" in page and "Fähre" not in page
    for option in ("--since", "--key"):
        refused = report("feed.db", "-", option, "soon")
        assert refused.exit_code == 1 and "soon" in refused.stderr
