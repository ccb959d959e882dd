import csv
import json
import random

import pytest
from click.testing import CliRunner

from l3m_fast.commands import main
from l3m_fast.metrics import evaluate

LABELS, CLUSTERS = list("aabbbc"), [0, 0, 1, 1, 2, 2]
GOLD = [{"id": i + 7, "label": label} for i, label in enumerate(LABELS)]
ANSWERS = [{"id": i + 7, "cluster": cluster} for i, cluster in enumerate(CLUSTERS)]
EXPECTED = pytest.approx(evaluate(LABELS, CLUSTERS))
ERROR = {"error": "the record has no text", "line": 1}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(gold, answers, *options, names=("gold.jsonl", "out.jsonl")):
        for name, rows in zip(names, (gold, answers), strict=True):
            with open(name, "w", newline="") as file:
                if name.endswith(".csv"):
                    writer = csv.DictWriter(file, {field: 0 for row in rows for field in row})
                    writer.writeheader()
                    writer.writerows(rows)
                else:
                    file.writelines(json.dumps(row) + "\n" for row in rows)
        return CliRunner().invoke(main, ["evaluate", *names, *options], catch_exceptions=False)

    return run


@pytest.fixture
def scores(run):
    def scores(*arguments, **options):
        result = run(*arguments, "--json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    return scores


def shuffled(rows):
    return random.Random(1).sample(rows, len(rows))


@pytest.mark.parametrize("gold", ["gold.jsonl", "gold.csv"])
@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
@pytest.mark.parametrize("order", [list, shuffled])
def test_items_are_matched_by_id_in_any_format_and_order(scores, gold, out, order):
    assert scores(GOLD, order(ANSWERS), names=(gold, out)) == EXPECTED


def test_the_default_output_is_a_table_of_percentages(run):
    lines = [line.split() for line in run(GOLD, ANSWERS).stdout.splitlines()]
    assert ["B-cubed", "80.46", "83.33", "77.78"] in lines


@pytest.mark.parametrize("order", [list, shuffled])
@pytest.mark.parametrize("with_ids", [True, False])
def test_streams_are_matched_by_key_and_pooled(scores, order, with_ids):
    gold = [
        {"room": key, "topic": label} | ({"id": i} if with_ids else {})
        for i, label in enumerate(LABELS)
        for key in (1, "b")
    ]
    answers = [{"id": i, "cluster": c, "key": k} for i, c in enumerate(CLUSTERS) for k in (1, "b")]
    expected = pytest.approx(evaluate(LABELS * 2, CLUSTERS * 2, [0] * 6 + [1] * 6))
    assert scores(gold, order(answers), "--key", "room", "--field", "label=topic") == expected
    assert scores(gold, answers, "--field", "label=topic") == expected


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
def test_an_error_takes_no_position_and_is_scored_as_a_singleton(run, out):
    gold = [{"label": label} for label in "aaab"]
    answers = [{"id": 0, "cluster": 0}, ERROR, {"id": 1, "cluster": 0}, {"id": 2, "cluster": 1}]
    result = run(gold, answers, "--json", names=("gold.jsonl", out))
    assert json.loads(result.stdout) == pytest.approx(evaluate(list("aaab"), [0, 9, 0, 1]))
    assert "singletons: 1" in result.stderr


def test_a_bad_gold_record_is_skipped_only_if_it_was_answered_by_an_error(scores, run):
    assert scores([7, *GOLD], [ERROR, *ANSWERS]) == EXPECTED
    assert "gold.jsonl, line 1" in run([7, *GOLD], ANSWERS).stderr


def test_a_repeat_is_scored_once(scores):
    again = ANSWERS[0] | {"repeat": True}
    assert scores([*GOLD, GOLD[0]], [*ANSWERS, again]) == EXPECTED
    assert scores(GOLD, [*ANSWERS, again]) == EXPECTED
    assert scores(GOLD, [again, *ANSWERS[1:]]) == EXPECTED


def test_a_reused_id_is_another_item(scores):
    gold, answers = ([*rows[:5], rows[5] | {"id": 7}] for rows in (GOLD, ANSWERS))
    assert scores(gold, answers[1:5] + answers[::5]) == EXPECTED


def test_context_is_not_scored(scores):
    gold = [*GOLD, {"id": "x", "label": None}]
    assert scores(gold, [*ANSWERS, {"id": "x", "cluster": 0}]) == EXPECTED


def test_an_id_guarded_against_spreadsheets_still_matches(scores):
    gold, answers = [{"id": "@a", "label": 1}], [{"id": "'@a", "cluster": 0}]
    assert scores(gold, answers, names=("gold.jsonl", "out.csv"))["b3"] == 1


@pytest.mark.parametrize(
    ("gold", "answers", "message"),
    [
        (GOLD, ANSWERS[:-1], "such as id '12' (gold.jsonl, line 6)"),
        (GOLD[1:], ANSWERS, "such as id '7' (out.jsonl, line 1)"),
        (GOLD, [*ANSWERS, ANSWERS[0]], "such as id '7' (out.jsonl, line 7)"),
        (GOLD, [], "lacks 6 of the 6"),
        (GOLD, GOLD, "out.jsonl, line 1: no 'cluster' field"),
        (ANSWERS, GOLD, "no item has a 'label' field"),
    ],
)
def test_files_that_do_not_match_are_refused_with_an_example(run, gold, answers, message):
    result = run(gold, answers)
    assert result.exit_code == 1
    assert message in result.stderr


SPLIT = [
    {"id": id, "cluster": cluster} | ({"merged": merged} if merged else {})
    for id, cluster, merged in [
        *((7, 0, None), (8, 1, None), (9, 2, None), (10, 3, None)),
        *((11, 1, [0]), (12, 2, [1, 3])),
    ]
]


@pytest.mark.parametrize("out", ["out.jsonl", "out.csv"])
def test_stories_are_scored_through_chains_of_merges_unless_on_arrival(scores, out):
    names = ("gold.jsonl", out)
    assert scores(GOLD, SPLIT, names=names) == pytest.approx(evaluate(LABELS, [2] * 6))
    arrival = pytest.approx(evaluate(LABELS, [0, 1, 2, 3, 1, 2]))
    assert scores(GOLD, SPLIT, "--on-arrival", names=names) == arrival


def test_a_story_field_is_taken_as_it_stands(scores):
    answers = [{"id": a["id"], "cluster": a["id"], "story": a["cluster"]} for a in ANSWERS]
    assert scores(GOLD, answers) == EXPECTED
    assert scores(GOLD, answers, "--on-arrival") == pytest.approx(evaluate(LABELS, range(6)))


def test_a_merge_holds_only_under_its_own_key(scores):
    gold = [{"id": id, "key": key, "label": key == "x" or id} for key in "xy" for id in (1, 2, 3)]
    answers = [{"id": row["id"], "key": row["key"], "cluster": row["id"]} for row in gold]
    answers[2]["merged"] = [1, 2]
    assert scores(gold, answers, "--key", "key")["b3"] == 1


def test_an_edited_item_counts_once_in_its_latest_story(scores):
    first, edit = ANSWERS[0] | {"cluster": 9}, ANSWERS[0] | {"edit": True}
    answers = [first, *ANSWERS[1:], edit, first | {"repeat": True}]
    assert scores(GOLD, answers) == EXPECTED
    early = GOLD[0] | {"label": "unknown"}
    assert scores([early, *GOLD[1:], GOLD[0], early], answers) == EXPECTED
