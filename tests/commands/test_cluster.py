import csv
import gzip
import json
import os
import pty
import select
import signal
import subprocess
import sys
import termios
import time
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from l3m_fast import Clusterer, Model
from l3m_fast.commands import main

ROOT = Path(__file__).parents[2]
FEED = ROOT / "examples" / "feed.jsonl"
L3M = [sys.executable, str(ROOT / "cli.py")]
FERRY, BAKERY = "ferry runs aground in thick fog", "bakery wins national prize"


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["cluster", *map(str, arguments)], stdin)
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def answers(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def table(name, delimiter=","):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def test_the_command_answers_as_python_does_and_sums_up():
    records = [json.loads(line) for line in FEED.read_text("utf-8").splitlines()]
    expected = Clusterer().add_many(records)
    result = run(FEED)
    lines = answers(result)
    assert result.exit_code == 0
    assert list(lines[0]) == ["id", "cluster", "new", "link", "probability"]
    assert [line["cluster"] for line in lines] == expected.cluster.tolist()
    assert [line["link"] for line in lines] == expected.link
    assert [line["probability"] for line in lines] == pytest.approx(expected.probability)
    summary = result.stderr.splitlines()[-1]
    assert f"{len(records)} items into {len(set(expected.story))} stories" in summary
    assert "picked model news; fields id, " in summary


def test_several_files_are_one_stream():
    Path("a.txt").write_text(f"{FERRY}\n{BAKERY}\n")
    Path("b.csv").write_text(f"Body\n{FERRY}\n")
    lines = answers(run("a.txt", "b.csv", "-", "--threshold", 0.5, stdin=jsonl({"text": BAKERY})))
    assert [(line["id"], line["link"]) for line in lines] == [(0, None), (1, None), (2, 0), (3, 1)]


def test_vectors_and_model_options():
    matrix = np.random.default_rng(0).normal(size=(200, 4))
    np.save("a.npy", matrix)
    for options, clusterer in [
        (["--threshold", 0.8, "--window", 10], Clusterer(Model.threshold(0.8), window=10)),
        (["--sample", "--seed", 3], Clusterer(sample=True, seed=3)),
        (["--model", "vectors", "--granularity", 1], Clusterer("vectors", granularity=1)),
    ]:
        found = [line["cluster"] for line in answers(run("a.npy", *options))]
        assert found == clusterer.add_many(matrix).cluster.tolist()


def test_the_summary_of_a_resumed_run_says_what_it_counts():
    options = "--state", "feed.db", "--threshold", 0.5
    run(*options, stdin=jsonl(FERRY))
    summary = run(*options, stdin=jsonl(FERRY, BAKERY)).stderr
    assert "Clustered 2 items" in summary and "started 1 story in a resumed state" in summary
    assert "picked" not in summary


def test_keys_and_repeats_are_shown():
    first = {"id": "a", "text": FERRY, "room": "x"}
    result = run("--key", "room", stdin=jsonl(first, first | {"room": "y"}, first))
    found = [(line["key"], line.get("repeat")) for line in answers(result)]
    assert found == [("x", None), ("y", None), ("x", True)]
    assert "3 items into 2 stories" in result.stderr and "1 repeat" in result.stderr


def test_a_bad_record_gets_an_error_line_and_the_rest_is_clustered():
    Path("a.jsonl").write_text(jsonl({"text": FERRY}, {"text": [1]}, {"text": FERRY}) + '\n{"te')
    result = run("a.jsonl", "--threshold", 0.5)
    first, wrong, third, cut = answers(result)
    assert result.exit_code == 1 and third["link"] == first["id"]
    assert (wrong["file"], wrong["line"], cut["line"]) == ("a.jsonl", 2, 5)
    assert "a.jsonl, line 2: field 'text'" in result.stderr and "2 bad records" in result.stderr


def test_a_feed_is_never_clustered_on_nothing():
    feed = jsonl({"n": 1, "story": FERRY})
    result = run(stdin=feed)
    assert result.exit_code == 1 and "its fields are 'n', 'story'" in result.stderr
    result = run("--field", "text=story", "--field", "time=wen", stdin=feed)
    assert result.exit_code == 0 and "text=story" in result.stderr
    assert "--field time=wen had no effect" in result.stderr


@pytest.mark.parametrize("options", [[], ["--key", "room"], ["--state", "feed.db"]])
def test_a_text_column_that_is_empty_throughout_is_pointed_out(options):
    table = f"id,room,Titel,Text\n1,a,{FERRY},\n"
    assert "every text was empty" in run("-q", *options, stdin=table).stderr
    assert run("-q", *options, stdin=f"{table}2,a,,{BAKERY}\n").stderr == ""


def test_a_list_of_records_that_is_not_there_is_pointed_out():
    reply = jsonl({"posts": [{"text": FERRY}]})
    assert "records=psots had no effect" in run("--field", "records=psots", stdin=reply).stderr
    assert "Warning" not in run("--field", "records=posts", stdin=reply).stderr


def test_a_files_name_cannot_drive_the_terminal():
    Path("a\x1b]0.jsonl").write_text("{")
    assert "a\\x1b]0.jsonl, line 1" in run("a\x1b]0.jsonl").stderr


def test_date_order_settles_an_ambiguous_date():
    options = ["--format", "csv", "--window", "7d"]
    assert "--date-order" in run(*options, stdin="text,date\nx,03/04/2026").stderr
    assert run(*options, "--date-order", "dmy", stdin="text,date\nx,03/04/2026").exit_code == 0


@pytest.mark.parametrize(
    "options",
    [
        "--threshold 0.5 --model news",
        "--window soon",
        "--field text",
        "--field text=a --field text=b",
        "--encoding klingon",
        "--threads 0",
        "--threshold 0.5 --sample",
    ],
)
def test_wrong_usage_exits_with_2(options):
    assert run(FEED, *options.split()).exit_code == 2


def test_a_missing_input_or_extra_is_one_line(monkeypatch):
    result = run("absent.csv")
    assert (result.exit_code, result.stderr) == (
        1,
        "Error: absent.csv: No such file or directory\n",
    )
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    result = run("--format", "parquet", stdin="x")
    assert result.exit_code == 1 and 'pip install ".[parquet]"' in result.stderr


def test_a_long_run_without_a_window_says_so(monkeypatch):
    monkeypatch.setattr("l3m_fast.commands.progress.LONG_RUN", 10)
    assert "--window" in run(FEED).stderr
    assert "--window" not in run(FEED, "--window", 5).stderr
    assert run(FEED, "--quiet").stderr == ""


def test_the_outputs_name_picks_its_format():
    streamed = answers(run(FEED))
    for name in ("o.jsonl", "o.jsonl.gz", "o.csv", "o.tsv"):
        assert run(FEED, "-o", name).stdout == ""
    expected = Path("o.jsonl").read_text()
    for line, answer in zip(map(json.loads, expected.splitlines()), streamed, strict=True):
        assert line == answer | {"story": line["story"]}
    assert gzip.decompress(Path("o.jsonl.gz").read_bytes()).decode() == expected
    assert table("o.csv") == table("o.tsv", "\t")
    for row, line in zip(table("o.csv"), map(json.loads, expected.splitlines()), strict=True):
        assert (row["id"], row["link"]) == (line["id"], line["link"] or "")
        assert all(
            json.loads(row[name]) == line[name]
            for name in ("cluster", "new", "probability", "story")
        )


def test_carried_columns_that_clash_get_a_prefix():
    record = {"id": "a", "text": "x\ud83d", "link": "u", "input_link": "v", "tags": [1]}
    (line,) = answers(run("--carry", stdin=jsonl(record)))
    assert line["link"] is None and line["tags"] == [1] and line["text"] == "x\ufffd"
    assert (line["input_id"], line["input_input_link"], line["input_link"]) == ("a", "u", "v")
    assert answers(run(FEED.with_suffix(".rss"), "--carry"))[0]["input_link"].startswith("http")


def test_csv_carries_late_columns_and_error_lines():
    Path("a.csv").write_text('ID,text\n007,"a,\nb"\n')
    Path("b.jsonl").write_text(jsonl({"text": 5, "extra": {"a": 1}}))
    run("a.csv", "b.jsonl", "--carry", "-o", "o.csv")
    good, bad = table("o.csv")
    assert (good["id"], good["input_ID"], good["text"], good["extra"]) == (
        "007",
        "007",
        "a,\nb",
        "",
    )
    assert (bad["cluster"], bad["file"], bad["line"], bad["extra"]) == (
        "",
        "b.jsonl",
        "1",
        '{"a":1}',
    )


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-1+A1", "@A1", "\t=1", " =1"])
def test_no_cell_opens_as_a_formula(text):
    record = {"id": text, "text": FERRY, text: text, "change": -1.5, "typed": "-2"}
    run("--carry", "--threshold", 0.5, "-o", "o.csv", stdin=jsonl(record, record | {"id": "b"}))
    first, second = table("o.csv")
    assert first["id"] == second["link"] == first[f"'{text}"] == f"'{text}"
    assert (first["change"], first["typed"]) == ("-1.5", "-2")


def test_an_output_never_replaces_an_input():
    Path("a.txt").write_text(FERRY)
    os.symlink("a.txt", "soft")
    os.link("a.txt", "hard")
    for name in ("a.txt", "soft", "hard"):
        assert run("a.txt", "-o", name).exit_code == 2
    with open("a.txt") as source:
        assert subprocess.run([*L3M, "cluster", "-o", "a.txt"], stdin=source).returncode == 2
    assert Path("a.txt").read_text() == FERRY


def test_a_failed_run_leaves_the_old_output_and_a_good_one_keeps_its_mode():
    Path("o.csv").write_text("old")
    os.chmod("o.csv", 0o600)
    Path("bad.npy").write_text("junk")
    assert run(FEED, "bad.npy", "-o", "o.csv").exit_code == 1
    assert sorted(os.listdir()) == ["bad.npy", "o.csv"] and Path("o.csv").read_text() == "old"
    assert run(FEED, "-o", "o.csv").exit_code == 0
    assert table("o.csv") and os.stat("o.csv").st_mode & 0o777 == 0o600


def live(*options, stderr=subprocess.PIPE):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": stderr}
    return subprocess.Popen([*L3M, "cluster", "--threshold", "0.5", *options], bufsize=0, **pipes)


def ask(process, line):
    process.stdin.write(line.encode())
    assert select.select([process.stdout], [], [], 300)[0], "no answer"
    return json.loads(process.stdout.readline())


def test_a_pipe_is_answered_at_once_and_ctrl_c_is_quiet():
    with live("--format", "csv") as process:
        assert ask(process, f"id,text\na,{FERRY}\n")["new"]
        assert ask(process, f"b,{FERRY}\n")["link"] == "a"
        process.send_signal(signal.SIGINT)
        assert process.wait() == 130 and b"Traceback" not in process.stderr.read()


def test_a_closed_pipe_is_quiet():
    with live() as process:
        assert ask(process, jsonl({"text": FERRY}))["new"]
        process.stdout.close()
        process.stdin.write(jsonl({"text": FERRY}).encode())
        assert process.wait() == 141 and b"Error" not in process.stderr.read()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("<&-", 1, "standard input is closed"),
        ("--follow <&-", 1, "standard input is closed"),
        ("a.txt >&-", 2, "standard output is closed"),
        ("a.txt -o out.csv <&- >&- 2>&-", 0, ""),
    ],
)
def test_a_closed_standard_stream_is_an_error_only_if_it_is_needed(arguments, status, message):
    Path("a.txt").write_text(FERRY)
    command = ["sh", "-c", f'"$@" cluster {arguments}', "sh", *L3M]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status and message in result.stderr
    assert status or len(table("out.csv")) == 1


def test_help_and_version_import_no_numba():
    for arguments in (["--help"], ["--version"], ["cluster", "--help"]):
        command = [sys.executable, "-X", "importtime", *L3M[1:], *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert "l3m" in result.stdout and "numba" not in result.stderr


def test_progress_shows_on_a_terminal_only():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with live(stderr=terminal) as process:
        ask(process, jsonl({"text": FERRY}))
        time.sleep(1.1)  # a short run shows none
        ask(process, jsonl({"text": FERRY}))
        process.communicate()
    shown = os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)
    assert b"items/s" in shown or b"s/ items" in shown
    assert "\r" not in run(FEED).stderr


@pytest.mark.parametrize("output", ["feed.db", "feed.db-wal", "./feed.db-lock"])
def test_the_output_is_never_one_of_the_states_files(output):
    result = run(FEED, "--state", "feed.db", "-o", output)
    assert (result.exit_code, "would overwrite" in result.stderr) == (2, True)
    assert not os.listdir()
