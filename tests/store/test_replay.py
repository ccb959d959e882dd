"""A file that was read before is replayed, and any other input is new."""

import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from bench import streams
from l3m_fast import Clusterer, StateReader
from l3m_fast.commands import main
from l3m_fast.records import Chunk, chunks
from l3m_fast.store.cursors import Digest

TEXTS = streams.texts(700)
LINES = [json.dumps({"text": text, "room": at % 2}) + "\n" for at, text in enumerate(TEXTS)]
STATE = "--state", "feed.db"


@pytest.fixture(autouse=True)
def short_chunks(scratch, monkeypatch):
    monkeypatch.setattr("l3m_fast.io.sources.LONG_CHUNK_ROWS", 290)


def run(*arguments, stdin=None):
    result = CliRunner().invoke(main, ["cluster", *arguments], stdin)
    assert isinstance(result.exception, SystemExit | None), result.exception
    return result


def stored():
    with StateReader("feed.db") as reader:
        totals = reader.totals()
        return totals.items + totals.pruned


def write(name, count):
    if name.endswith(".npy"):
        np.save(name, streams.vectors(700, 8)[:count])
    elif name.endswith(".parquet"):
        pandas = pytest.importorskip("pandas")
        table = {"text": TEXTS, "vector": list(streams.vectors(700, 8))}
        pandas.DataFrame(table)[:count].to_parquet(name)
    elif name.endswith(".csv"):
        Path(name).write_text("room,text\n" + "".join(f"1,{text}\n" for text in TEXTS[:count]))
    else:
        Path(name).write_text("".join(LINES[:count]))
    return name


@pytest.mark.parametrize("options", [[], ["--window", "50", "--prune"]])
@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.npy", "a.parquet"])
def test_the_same_or_a_grown_file_is_replayed_and_goes_on(name, options):
    for count, total in (5, 5), (300, 300), (300, 300), (700, 700), (300, 700), (700, 700):
        write(name, count)
        assert run(name, *STATE, *options).stdout == run(name, *options[:2]).stdout
        assert stored() == total


@pytest.mark.parametrize("options", [[], ["--window", "1", "--prune"]])
@pytest.mark.parametrize(("one", "other"), [("13/01", "01/14"), ("01/13", "14/01")])
def test_a_grown_table_keeps_the_date_order_that_its_first_rows_settled(options, one, other):
    days = [one, one, "02/03", other, "03/04", "04/05"]
    lines = [f"{day}/2026,{text}\n" for day, text in zip(days, TEXTS, strict=False)]
    for count, good in (2, 2), (3, 3), (5, 4), (6, 5):
        Path("a.csv").write_text("date,text\n" + "".join(lines[:count]))
        assert "ambiguous" not in run("a.csv", *STATE, *options).output
        assert stored() == good


def test_a_table_from_python_keeps_its_date_order_wherever_a_state_cuts_it(monkeypatch):
    def table(count):
        days = ["13/01/2026", "14/01/2026", "02/03/2026", "03/04/2026"]
        columns = {"date": days[:count], "text": TEXTS[:count], "room": [1] * count}
        return lambda: iter([Chunk(columns=columns)])

    monkeypatch.setattr("l3m_fast.store.behind.CHUNK_ROWS", 2)
    for count in 3, 4:
        with Clusterer(state="feed.db", key="room") as feed:
            assert not any(answers.errors for _, answers in feed.add_file(table(count)))
    assert stored() == 4


def test_errors_repeats_and_keys_are_replayed_as_they_were():
    again = '{"id": 1e30, "text": "said \\ud83d twice", "room": "x", "n": 99999999999999999999}\n'
    Path("a.jsonl").write_text("".join(["{x\n"] * 300 + [again, *LINES, again, "7\n"]))
    expected = run("a.jsonl", "--key", "room", "-o", "plain.csv")
    for options in ["--key", "room"], []:
        assert run("a.jsonl", *STATE, *options, "-o", "out.csv").exit_code == expected.exit_code
        assert Path("out.csv").read_text() == Path("plain.csv").read_text()
    assert stored() == 701


def test_a_line_that_was_half_written_counts_once_it_is_whole():
    Path("a.jsonl").write_text("".join(LINES[:400])[:-20])
    assert run("a.jsonl", *STATE).exit_code == 1
    assert run(write("a.jsonl", 700), *STATE).stdout == run("a.jsonl").stdout
    assert run("a.jsonl", *STATE).stdout == run("a.jsonl").stdout
    assert stored() == 700


@pytest.mark.parametrize("options", [[], ["--window", "50", "--prune"]])
@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_half_a_line_that_is_a_good_record_does_not_make_the_grown_file_new(name, options):
    lines = [f"{text}\n" if name == "a.txt" else f"1,{text}\n" for text in TEXTS]
    header = "" if name == "a.txt" else "room,text\n"
    for halves, (count, cut) in enumerate([(291, 9), (291, 5), (400, 5), (700, 0)]):
        Path(name).write_text(header + "".join(lines[:count])[: -cut or None])
        given = run(name, *STATE, *options).stdout
        assert stored() == count + halves
        again = run(name, *STATE).stdout
        assert stored() == count + halves
        if options:
            assert set(again.splitlines()) <= set(given.splitlines())
        else:
            assert again == given and len(given.splitlines()) == count


def test_a_line_that_other_lines_followed_was_not_half_written():
    for text, total in ("a\nb", 2), ("a\nb\nc", 3), ("a\nbb", 5), ("a\nb\nc", 5), ("a\nb\nd", 6):
        Path("a.txt").write_text(text)
        assert len(run("a.txt", *STATE).stdout.splitlines()) == text.count("\n") + 1
        assert stored() == total


@pytest.mark.parametrize("changed", [0, 350, 699])
def test_a_file_that_differs_anywhere_is_new_input(changed):
    first = run(write("a.jsonl", 700), *STATE).stdout
    Path("b.jsonl").write_text("".join([*LINES[:changed], '"other"\n', *LINES[changed + 1 :]]))
    assert first + run("b.jsonl", *STATE).stdout == run("a.jsonl", "b.jsonl").stdout
    assert run("a.jsonl", "b.jsonl", *STATE).stdout == run("a.jsonl", "b.jsonl").stdout
    assert stored() == 1400


def test_the_summary_counts_what_was_replayed_under_the_stored_settings():
    first = run(write("a.jsonl", 300), *STATE, "--sample", "--seed", "4", "--field", "text=text")
    again = run("a.jsonl", *STATE)
    assert again.stdout == first.stdout
    assert "300 replayed" in again.stderr
    assert "Warning" not in again.stderr
    assert (
        run(write("a.jsonl", 700), *STATE).stdout == run("a.jsonl", "--sample", "--seed=4").stdout
    )


def test_standard_input_always_appends():
    given = [run(*STATE, stdin="".join(LINES)).stdout for _ in range(2)]
    assert "".join(given) == run(stdin="".join(LINES * 2)).stdout


def test_a_later_files_answers_are_pruned_only_after_a_run_has_given_them(caplog):
    def read():
        return chunks(TEXTS, 100)

    with pytest.raises(KeyboardInterrupt), Clusterer(state="feed.db", window=9, prune=True) as feed:
        feed.add("an earlier item")
        for at, _ in enumerate(feed.add_file(read)):
            if at == 4:
                raise KeyboardInterrupt
    expected = list(Clusterer(window=9).add_many(["an earlier item", *TEXTS]))[1:]
    for kept in 700, 10:
        with Clusterer(state="feed.db", prune=True) as feed:
            assert [a for _, part in feed.add_file(read) for a in part] == expected[-kept:]
    assert "skipped 690 records" in caplog.text
    assert stored() == 701


def test_a_digest_does_not_depend_on_where_chunks_end():
    rows = [{"n": 1 << at} for at in range(70)]
    whole = Digest().update(Chunk(rows)).value()
    for cut in range(70):
        assert Digest().update(Chunk(rows[:cut])).update(Chunk(rows[cut:])).value() == whole


def test_the_command_names_what_is_wrong():
    run(write("a.jsonl", 5), *STATE)
    for arguments, status, message in [
        ([*STATE, "--window", "7"], 2, "was made with window 'all', not 7"),
        ([*STATE, "-o", "feed.db"], 2, "would overwrite feed.db"),
        (["--state", "new.db", "-o", "new.db"], 2, "would overwrite new.db"),
        (["--state", "a.jsonl"], 1, "not a state file"),
        (["--state", "no/folder.db"], 1, "no/folder.db: unable to open"),
        (["--prune"], 2, "without a state"),
    ]:
        result = run("a.jsonl", *arguments)
        assert (result.exit_code, result.stdout) == (status, "")
        assert message in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["a.jsonl", "feed.db"]
