import json
import signal
import subprocess
from pathlib import Path

import pytest

from bench.kills import L3M
from l3m_fast import Clusterer

OPTIONS = ("--follow", "--state", "feed.db", "--threshold", "0.5")
OUT = Path("out.jsonl")


def table(*ids):
    return "id,text\n" + "".join(f"{id},story {id}\n" for id in ids)


def written():
    return list(map(json.loads, OUT.read_text().split("\n")[:-1])) if OUT.exists() else []


@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_followed_input_gets_each_answer_once_after_a_failed_write(run, failing_output, share):
    options = *OPTIONS, "--format", "csv", "--carry", "-o", OUT
    run(*options, stdin=table("a"))
    failing_output(share)
    assert run(*options, stdin=table("b", "c")).exit_code == 1
    assert "2 more answers that an earlier run" in run(*options, stdin=table("d")).stderr
    assert [(line["id"], line["text"]) for line in written()] == [(i, f"story {i}") for i in "abcd"]


def test_an_error_line_that_was_not_delivered_comes_with_the_next_run(run, failing_output):
    failing_output(0)
    run(*OPTIONS, stdin='"a"\n{\n')
    result = run(*OPTIONS, stdin="")
    assert result.exit_code == 1 and result.ids == [0, None] and result.answers[1]["line"] == 2
    assert run(*OPTIONS, stdin="").answers == []


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 0), (signal.SIGINT, 130)])
def test_a_signal_ends_followed_input_that_is_idle(until, number, status):
    command = [*L3M, "cluster", *OPTIONS, "-o", OUT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(b'"ferry"\n')
        until(written)
        process.send_signal(number)
        assert process.wait(60) == status


def test_a_complete_output_is_not_replaced_by_one_that_lacks_pruned_answers(run):
    options = "--state", "feed.db", "--threshold", 0.5, "--window", 5, "--prune"
    Path("a.csv").write_text(table("first"))
    Path("b.csv").write_text(table(*range(40_000)))
    run("a.csv", *options)
    assert run("b.csv", *options, "-o", OUT).exit_code == 0
    complete = OUT.read_bytes()
    result = run("b.csv", *options, "-o", OUT)
    assert result.exit_code == 1 and "pruned" in result.stderr and OUT.read_bytes() == complete


def test_a_forgotten_item_is_erased_from_the_answers_that_wait(run, failing_output):
    failing_output(0)
    run(*OPTIONS, "--format", "csv", "--carry", stdin="id,text,note\na,ferry,zugzwang\nb,tax,x\n")
    assert b"zugzwang" in Path("feed.db").read_bytes()
    with Clusterer(state="feed.db") as feed:
        feed.forget(["a"])
        assert not any(b"zugzwang" in file.read_bytes() for file in Path().iterdir())
    assert run(*OPTIONS, stdin="").ids == ["b"]
