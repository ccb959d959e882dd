"""Settings, locks and faults: each gets a clear error, and the file is left as it was."""

import os
import sqlite3
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

from bench import kills, streams
from l3m_fast import Clusterer, Model, StateError, StateReader
from l3m_fast.records import Chunk
from l3m_fast.store.lock import WriterLock
from tests.store.states import STATE, sql

pytestmark = pytest.mark.usefixtures("scratch")
SETTINGS = {"window": "1d", "key": "room", "fields": {"text": "words"}, "granularity": 0.1}
ITEM = {"room": 1, "words": "ferry runs aground in thick fog", "time": 1e9}


@pytest.fixture
def stored():
    with Clusterer(state=STATE, **SETTINGS) as feed:
        feed.add(ITEM)


def assert_refused(message, error=StateError, **settings):
    before = STATE.read_bytes()
    with pytest.raises(error, match=message):
        Clusterer(state=STATE, **settings)
    assert STATE.read_bytes() == before
    assert list(Path().iterdir()) == [STATE]


@pytest.mark.parametrize(
    "given",
    [{}, SETTINGS, {"model": "news", "window": timedelta(hours=24), "seed": 0, "threads": 1}],
)
def test_an_omitted_or_equal_setting_means_the_stored_one(stored, given):
    with Clusterer(state=STATE, **given) as feed:
        assert feed.add(ITEM)[:4] == (1, 0, False, 0)


@pytest.mark.parametrize(
    "given",
    [
        {"window": 5},
        {"window": "all"},
        {"key": "other"},
        {"fields": {"text": "body"}},
        {"sample": True},
        {"seed": 3},
        {"granularity": 0},
        {"date_order": "dmy"},
        {"embed": "some/encoder"},
        {"model": "vectors"},
        {"model": Model.threshold(0.5)},
        {"model": Model.preset("news").replace(bias=1.0)},
    ],
    ids=str,
)
def test_another_setting_is_refused(stored, given):
    assert_refused(f"feed.db was made with .*{next(iter(given))}", ValueError, **given)


def test_a_refusal_spells_a_window_as_people_do(stored):
    assert_refused("window '1d', not '90m'.*l3m reconfigure", ValueError, window="1.5h")


def test_the_name_of_its_preset_means_the_stored_model_after_an_upgrade(stored, monkeypatch):
    old = Model.preset("news")
    monkeypatch.setattr("l3m_fast.model.model._preset", lambda name: old.replace(bias=-99.0))
    with Clusterer("news", state=STATE) as feed:
        assert feed.model.bias == old.bias


def test_a_threshold_and_the_width_of_the_vectors_are_kept():
    for expected in 0, 1:
        with Clusterer(Model.threshold(0.5), state=STATE) as feed:
            if expected:
                with pytest.raises(ValueError, match="vectors have 3"):
                    feed.add(np.ones(4))
            assert feed.add(np.ones(3))[:2] == (expected, 0)


def test_a_state_with_no_item_can_still_be_set_right():
    with Clusterer(state=STATE, window=9, fields={"text": "typo"}) as feed:
        assert feed.add_chunk(Chunk([ITEM])).errors
    with Clusterer(state=STATE, fields={"text": "words"}) as feed:
        assert feed.add(ITEM).new
        assert feed.settings.window == 9


@pytest.mark.parametrize(
    "settings", [{"prune": True}, {"sample": True, "model": Model.threshold(1)}]
)
def test_bad_settings_leave_no_file(settings):
    with pytest.raises(ValueError, match="needs a"):
        Clusterer(state=STATE, **settings)
    assert not list(Path().iterdir())


def test_a_second_writer_is_refused_while_readers_work(stored):
    Path("alias.db").symlink_to(STATE)
    with Clusterer(state=STATE) as feed, StateReader(STATE) as reader:
        with pytest.raises(StateError, match="another clusterer is writing"):
            Clusterer(state="alias.db")
        command = [*kills.L3M, "cluster", "--state", STATE]
        other = subprocess.run(command, input="", capture_output=True, text=True)
        assert other.returncode == 1
        assert "another clusterer is writing" in other.stderr
        with reader.snapshot():
            feed.add(ITEM)
            assert reader.totals().items == 1
        assert reader.totals().items == 2
    Clusterer(state=STATE).close()


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be deleted there")
def test_a_writer_that_starts_just_as_another_ends_keeps_a_third_out(monkeypatch):
    first, connect = WriterLock(str(STATE)), sqlite3.connect

    def connect_and_end_the_first(*arguments, **named):
        monkeypatch.setattr(sqlite3, "connect", connect)
        db = connect(*arguments, **named)
        first.release()
        return db

    monkeypatch.setattr(sqlite3, "connect", connect_and_end_the_first)
    second = WriterLock(str(STATE))
    with pytest.raises(StateError, match="another clusterer is writing"):
        WriterLock(str(STATE))
    second.release()


@pytest.mark.parametrize("content", [b"x", b'{"text": "my only copy"}\n' * 99, None])
def test_a_foreign_file_is_refused(content):
    STATE.write_bytes(content) if content else sql("CREATE TABLE theirs (x)")
    assert_refused("not a state file")


def test_a_newer_format_is_refused(stored):
    sql("PRAGMA user_version = 3")
    assert_refused("format 3 needs a newer l3m-fast")


@pytest.mark.parametrize(
    "harm",
    [
        "UPDATE live SET rows = substr(rows, 2)",
        "UPDATE live SET stream = 5",
        "UPDATE live SET rows = CAST(rows AS TEXT)",
        "UPDATE live SET start = 5",
        "UPDATE streams SET key = '\"other\"'",
        "UPDATE settings SET json = replace(json, 'room', 'roam')",
        "DELETE FROM live",
        "DELETE FROM streams",
        "DELETE FROM totals",
        "UPDATE totals SET pages = 0",
        "DROP TABLE live",
        "cut",
    ],
)
def test_a_damaged_file_is_refused(stored, harm):
    STATE.write_bytes(STATE.read_bytes()[:40_000]) if harm == "cut" else sql(harm)
    assert_refused("damaged")


def test_a_damaged_cursor_or_mark_is_never_followed():
    def read():
        return iter([Chunk(["fog"])])

    with Clusterer(state=STATE) as feed:
        list(feed.add_file(read))
        feed.add_chunk(Chunk(), {"topic": {"offset": 5}})
    sql("UPDATE cursors SET records = 2")
    sql("UPDATE marks SET value = '7'")
    with Clusterer(state=STATE) as feed:
        with pytest.raises(StateError, match="damaged"):
            list(feed.add_file(read))
        with pytest.raises(StateError, match="damaged"):
            feed.marks("topic")


def test_a_damaged_answer_is_never_shown():
    with Clusterer(state=STATE, **SETTINGS) as feed:
        feed.add(ITEM)
        feed.close(finished=False)
    sql("UPDATE pages SET answers = replace(answers, 'fog', 'dog')")
    with StateReader(STATE) as reader, pytest.raises(StateError, match="damaged"):
        reader.clusters()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_child_neither_writes_nor_frees_the_state():
    code = """
import os, sys, pytest
from bench import streams
from l3m_fast import Clusterer, StateError
with Clusterer(state="feed.db") as feed:
    feed.add_many(streams.records(999))
    if not os.fork():
        pytest.raises(ValueError, feed.add_many, ["fog"]).match("forked child")
        pytest.raises(StateError, Clusterer, state="feed.db")
        sys.exit()
    assert os.wait()[1] == 0 and os.path.exists("feed.db-lock") and os.path.exists("feed.db-wal")
    feed.add("fog")
"""
    root = str(Path(__file__).parents[2])
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"PYTHONPATH": root}, check=True)
    assert sql("SELECT count(*) FROM items") == [(1000,)]


def test_a_full_disk_stops_the_clusterer_and_loses_no_answer():
    items = streams.records(3000)
    with Clusterer(state=STATE) as feed:
        answers = list(feed.add_many(items[:1000]))
        feed._store.db.execute("PRAGMA max_page_count = 1")  # SQLite's own stand-in for a full disk
        with pytest.raises(StateError, match="disk is full"):
            feed.add_many(items[1000:])
        with pytest.raises(ValueError, match="start a new one"):
            feed.add(items[1000])
    with Clusterer(state=STATE) as feed:
        assert [*answers, *feed.add_many(items[1000:])] == list(Clusterer().add_many(items))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_failed_commit_gives_no_answer():
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000_000, 20_000_000))

    texts = streams.texts(120_000)
    Path("items.txt").write_text("\n".join(texts))
    command = [*kills.L3M, "cluster", "items.txt", "--window", "999", "--state", STATE]
    cut = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert cut.returncode == 1
    assert "make room on the disk" in cut.stderr
    assert 0 < cut.stdout.count("\n") == sql("SELECT count(*) FROM items")[0][0] < len(texts)
    whole = subprocess.run(command, capture_output=True, text=True, check=True)
    assert whole.stdout.startswith(cut.stdout)
    assert sql("SELECT count(*) FROM items") == [(len(texts),)]


def test_marks_are_stored_with_their_chunk_or_alone():
    with Clusterer(state=STATE) as feed:
        feed.add_chunk(Chunk(), {"feed": {"etag": "x", "gone": 1}})
        feed.add_chunk(Chunk(["some text"]), {"feed": {"gone": None}, "topic": {"0": [17]}})
        with pytest.raises(TypeError):
            feed.add_chunk(Chunk(["never stored"]), {"feed": {"etag": object()}})
    with Clusterer(state=STATE) as feed:
        assert (feed.marks("feed"), feed.marks("topic")) == ({"etag": "x"}, {"0": [17]})
        assert feed.stored.totals().items == 1


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("front_end", ["command", "corrections", "migration"])
def test_a_few_kills_lose_and_change_no_answer(front_end):
    kills.run(front_end, 2)
