"""Every release opens the model and state files of every earlier format."""

import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from l3m_fast import Clusterer, Model, StateError, StateReader
from l3m_fast.records import chunks
from l3m_fast.store.database import FORMAT
from l3m_fast.store.lock import WriterLock
from tests.fixtures.make import FROM_FILE, HERE, STORED, encoder
from tests.store.states import STATE, raw_bytes, sql, stories

pytestmark = pytest.mark.usefixtures("scratch")
FIXTURES = sorted(f"{p.parent.name}/{p.name[:-6]}" for p in HERE.glob("v*/*.db.gz"))
FIXTURES.remove("v1/custom")


def read(name):
    return json.loads((HERE / f"{name}.json").read_text("utf-8"))


def unpack(name):
    STATE.write_bytes(gzip.decompress((HERE / f"{name}.db.gz").read_bytes()))
    return read(name), {"embed": encoder} if name.endswith("-embed") else {}


def assert_same(answers, rows):
    assert [list(answer[:4]) for answer in answers] == [row[:4] for row in rows]
    assert [a.probability for a in answers] == pytest.approx([row[4] for row in rows], abs=1e-5)


@pytest.mark.parametrize("name", FIXTURES)
def test_an_old_model_gives_its_old_answers(name):
    (expected, embed), records = unpack(name), read(f"{name[:2]}/records")
    model = Model.from_dict(json.loads(sql("SELECT json FROM settings")[0][0])["model"])
    answers = Clusterer(model, **expected["settings"], **embed).add_many(records)
    assert_same(answers, expected["answers"])


@pytest.mark.parametrize("name", FIXTURES)
def test_an_old_state_is_whole_and_goes_on_as_it_would_have(name):
    (expected, embed), records = unpack(name), read(f"{name[:2]}/records")
    last = records[STORED - 1]
    with Clusterer(state=STATE, **embed) as feed:
        stored = sql("SELECT id, cluster, link, position, time, title FROM items")
        assert list(map(list, stored)) == expected["stored"]
        key = last["room"] if feed.settings.key else None
        assert feed.stored.explain(last["id"], key).score == expected["score"]
        held = [record for record in records if record["id"] in stories()]
        again = feed.add_many(held)
        assert again.repeat.all()
        assert_same(again, expected["answers"][STORED - len(held) : STORED])
    with Clusterer(state=STATE, **embed) as feed:
        assert_same(feed.add_many(records[STORED:]), expected["answers"][STORED:])
        replayed = [
            a for _, part in feed.add_file(lambda: chunks(records[:FROM_FILE])) for a in part
        ]
        assert_same(replayed, expected["answers"][:FROM_FILE])
    assert sql("PRAGMA user_version") == [(FORMAT,)]


def test_a_model_with_rarer_signals_and_its_state_go_on_too():
    expected, _ = unpack("v1/custom")
    stored, records = expected["stored"], expected["records"]
    model = HERE / "v1" / "custom-model.json"
    assert_same(Clusterer(model, window=30).add_many(records), expected["answers"])
    with Clusterer(state=STATE) as feed:
        assert_same(feed.add_many(records[stored:]), expected["answers"][stored:])
        why = feed.stored.explain(records[1]["id"]).to_dict()
    for name in "score", "signals", "terms", "cluster_score":
        assert why[name] == expected["explanation"][name]


def test_a_migrated_state_can_be_corrected_and_reconfigured():
    unpack("v1/news")
    records = read("v1/records")
    with Clusterer("news", state=STATE) as feed:
        before = stories()
        feed.forget([records[0]["id"], records[STORED - 1]["id"]])
        assert records[0]["text"].encode() not in raw_bytes()
        feed.reconfigure("news")
        assert feed.settings.model == Model.preset("news")
        assert stories().items() < before.items()
        copy = records[STORED - 2] | {"id": "copy"}
        assert feed.add(copy).cluster == before[records[STORED - 2]["id"]]


def test_migration_clears_out_the_text_that_format_1_had_pruned():
    unpack("v1/pruned")
    with closing(sqlite3.connect(STATE)) as db:  # as format 1 deleted a long page
        db.executescript(
            f"PRAGMA secure_delete = OFF; INSERT INTO marks VALUES (1, 1, '{'qzx' * 99_999}', 1);"
            "DELETE FROM marks"
        )
    assert b"qzx" in raw_bytes()
    with Clusterer(state=STATE):
        assert b"qzx" not in raw_bytes()


def test_an_old_state_stays_as_it_was_if_it_is_refused_or_damaged():
    unpack("v1/news")
    before = STATE.read_bytes()
    with pytest.raises(ValueError, match="was made with"):
        Clusterer(state=STATE, window=5)
    assert STATE.read_bytes() == before
    sql("UPDATE live SET rows = substr(rows, 2) WHERE id = (SELECT max(id) FROM live)")
    with pytest.raises(StateError, match="damaged"):
        Clusterer(state=STATE)
    assert (sql("PRAGMA user_version"), len(sql("SELECT id FROM items"))) == ([(1,)], STORED)


def test_a_reader_leaves_an_old_state_alone_while_its_writer_runs():
    unpack("v1/news")
    lock = WriterLock(str(STATE))
    with StateReader(STATE) as reader:
        assert reader.totals().items == STORED
    lock.release()
    assert sql("PRAGMA user_version") == [(1,)]


@pytest.mark.skipif(os.name != "posix", reason="needs permissions on folders")
@pytest.mark.parametrize("migrated", [False, True])
def test_a_closed_state_in_a_read_only_folder_can_be_read(migrated):
    unpack("v1/news")
    if migrated:
        Clusterer(state=STATE).close()
    # The superuser may write anywhere, unless it gives that up.
    drop = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.getuid() == 0)
    code = f"import l3m_fast; print(l3m_fast.StateReader('{STATE}').totals().items)"
    before = STATE.read_bytes()
    STATE.chmod(0o444)
    Path().chmod(0o555)
    try:
        read = subprocess.run([*drop, sys.executable, "-c", code], capture_output=True, text=True)
    finally:
        Path().chmod(0o755)
    assert read.stdout == f"{STORED}\n", read.stderr
    assert (list(Path().iterdir()), STATE.read_bytes()) == ([STATE], before)
