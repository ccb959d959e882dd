import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from l3m_fast import Model, train
from l3m_fast.commands import main
from tests.learn.labelled import TEXT, b3, stories

TRAIN, DEV = stories(200), stories(100, 1)


def lines(items):
    return "".join(json.dumps(item) + "\n" for item in items)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("train.jsonl").write_text(lines(TRAIN))
    Path("dev.jsonl").write_text(lines(DEV))
    Path("signals.json").write_text(json.dumps(TEXT))

    def run(arguments, input=None):
        return CliRunner().invoke(main, f"train {arguments}", input, catch_exceptions=False)

    return run


def test_the_command_writes_the_model_that_python_trains_and_reports_both_scores(run):
    result = run("train.jsonl --dev dev.jsonl --like signals.json --method l3m --seed 3 -o m.json")
    model = Model.load("m.json")
    assert model == train(TRAIN, DEV, like=TEXT, method="l3m", seed=3)
    start = b3(model.untrained(), DEV)
    assert f"{100 * b3(model, DEV):.2f}, against {100 * start:.2f} for the start" in result.stdout


def test_the_defaults_train_a_join_model_from_standard_input_with_mapped_fields(run):
    items = [{"body": item["text"], "story": item["label"]} for item in TRAIN]
    result = run("- --field text=body --field label=story -o m.json", lines(items))
    assert "on held-out items" in result.stdout
    assert "No training item has" not in result.stderr
    model = Model.load("m.json")
    assert model.rule == "join"
    assert b3(model, DEV) > 0.85


def test_a_listed_signal_whose_field_no_item_has_is_pointed_out(run):
    Path("signals.json").write_text(json.dumps([*TEXT, {"kind": "gap", "field": "time"}]))
    result = run("train.jsonl --like signals.json --method sum-link --passes 1 -o m.json")
    assert "No training item has 'time'" in result.stderr


@pytest.mark.parametrize("dev", ["", "--dev dev.jsonl"])
def test_online_training_keeps_its_window(run, dev):
    result = run(f"train.jsonl --online --like signals.json --window 70 -o m.json {dev}")
    assert ("Dev score" in result.stdout) == bool(dev)
    model = Model.load("m.json")
    assert (model.rule, model.window) == ("mass", 70)
    assert b3(model, DEV) > 0.8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train.jsonl -o ./train.jsonl", "would overwrite"),
        ("train.jsonl --dev dev.jsonl -o dev.jsonl", "would overwrite"),
        ("train.jsonl --like signals.json -o signals.json", "would overwrite"),
        ("--state feed.db -o feed.db-wal", "would overwrite"),
        ("train.jsonl -o absent/m.json", "not a writable folder"),
        ("train.jsonl -o -", "name of the model's file"),
        ("train.jsonl", "Missing option"),
        ("absent.jsonl -o m.json", "does not exist"),
        ("- --dev - -o m.json", "standard input"),
        ("train.jsonl --gamma nan -o m.json", "gamma must be"),
        ("train.jsonl --method sum-link --gamma 0.5 -o m.json", "has no gamma"),
        ("train.jsonl --window soon -o m.json", "window must be"),
        ("train.jsonl --like nope -o m.json", "neither a file nor a preset"),
        ("train.jsonl --like dev.jsonl -o m.json", "dev.jsonl: not a JSON file"),
        ("train.jsonl --online --method join -o m.json", "method must be"),
        ("train.jsonl --online --passes 2 -o m.json", "one pass"),
    ],
)
def test_wrong_usage_exits_2_and_touches_no_file(run, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("mode", ["", "--online"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lines(TRAIN[:2]) + "{oops\n", "in.jsonl, line 3"),
        (lines({"text": item["text"]} for item in TRAIN), "no item has a label"),
        ("", "there are no items"),
    ],
    ids=["bad record", "no labels", "empty"],
)
def test_unusable_data_exits_1_and_keeps_the_old_model(run, mode, content, message):
    Path("in.jsonl").write_text(content)
    Path("m.json").write_text("old")
    result = run(f"in.jsonl -o m.json {mode}")
    assert (result.exit_code, message in result.stderr) == (1, True), result.stderr
    assert Path("m.json").read_text() == "old"


def test_training_reads_a_folder_under_the_given_date_order(run):
    Path("folder").mkdir()
    Path("folder/a.jsonl").write_text(lines(item | {"date": "03/04/2026"} for item in TRAIN))
    result = run("folder --date-order dmy --like signals.json --online -o m.json")
    assert result.exit_code == 0, result.stderr
