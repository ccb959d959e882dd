import json

from l3m_fast.io.sinks.json_lines import encode_rows
from l3m_fast.io.sinks.output_rows import Rows
from l3m_fast.store.outbox import SOURCE, Outbox, without_items

FORMAT_1 = {
    "answers": [
        [7, "b", None, 7],
        [0, 0, -1, 0],
        [True, False, False, True],
        [None, 7, None, None],
        [1.0, 0.9, None, 1.0],
        ["x", "x", "", "y"],
        [False] * 4,
        [0, 1, -1, 0],
        [None, None, "no text", None],
    ],
    "records": json.dumps([{"text": "secret"}, {"text": "other"}, {}, {"text": "elsewhere"}]),
    "place": 120,
    "sources": ["feed"] * 4,
    "lines": [4, 3, 2, 1],
}


def lines(stored):
    ((batch, place),) = Outbox(stored).left_over()
    assert place == 120
    return list(map(json.loads, encode_rows(Rows(**batch)).splitlines()))


def test_what_format_1_left_is_delivered():
    first, second, error, _ = lines({"0": FORMAT_1})
    answer = {"id": 7, "cluster": 0, "new": True, "link": None, "probability": 1.0}
    assert first == answer | {"key": "x", "text": "secret"} and second["link"] == 7
    assert error == {"error": "no text", "file": "feed", "line": 2}


def test_a_forgotten_item_leaves_the_outbox_with_the_links_to_it():
    changed = without_items({"0": FORMAT_1}, "x", ["7"])[SOURCE]
    assert "secret" not in json.dumps(changed)
    second, error, other_key = lines(changed)
    assert (second["link"], error["line"], other_key["text"]) == (None, 2, "elsewhere")
    assert without_items({"0": FORMAT_1}, "z", [7]) == {SOURCE: {}}
