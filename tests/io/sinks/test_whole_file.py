import csv
import json
import os
from pathlib import Path

import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.io.sinks import FileOutput
from l3m_fast.io.sinks.output_rows import Rows
from l3m_fast.records import Chunk
from tests.engine.decide.test_merge import model_and_items


def batches():
    """Clusters 0 and 1 under two keys; then, under key "a", an edit that merges 1 into 0."""
    feed = Clusterer(Model.threshold(0.5), key="room")
    first = Chunk([{"room": room, "text": text} for room in "ab" for text in ("ferry", "tax")])
    second = Chunk([{"room": "a", "text": "ferry"}, {"room": "a"}])
    earlier, later = feed.add_chunk(first), feed.add_chunk(second)
    later.merged[0], later.replaces[0] = [1], 0
    return Rows.of(earlier, first, False), Rows.of(later, second, False)


def write(writing):
    with writing as writer:
        for rows in batches():
            writer.write(rows)


def stories_of(clusters, key):
    return [0] * len(clusters) if key == "a" else clusters


def test_a_whole_file_gives_final_stories_and_a_stream_only_the_merges(capsysbinary):
    write(FileOutput("out.jsonl", True, False).whole(stories_of))
    write(FileOutput("-", True, False).streaming())
    whole = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
    assert [line.pop("story", None) for line in whole] == [0, 0, 0, 1, 0, None]
    assert [line.get("cluster") for line in whole] == [0, 1, 0, 1, 0, None]
    marks = [{name: line[name] for name in line.keys() & {"merged", "edit"}} for line in whole]
    assert marks == [{}] * 4 + [{"merged": [1], "edit": True}, {}]
    assert list(map(json.loads, capsysbinary.readouterr().out.splitlines())) == whole


def test_a_table_has_the_same_fields():
    write(FileOutput("out.csv", True, False).whole(stories_of))
    rows = csv.DictReader(Path("out.csv").read_text().splitlines())
    found = [(row["story"], row["merged"], row["edit"]) for row in rows]
    assert found[1::2] == [("0", "", "false"), ("1", "", "false"), ("", "", "")]
    assert found[4] == ("0", "[1]", "true")


def test_nothing_has_a_name_until_the_run_ends():
    with FileOutput("out.csv", True, False).whole(stories_of) as writer:
        writer.write(batches()[0])
        assert not os.listdir()
    assert os.listdir() == ["out.csv"]


def test_an_output_that_cannot_be_written_fails_before_the_run():
    with pytest.raises(FileNotFoundError) as caught:
        FileOutput("absent/out.csv", True, False).whole(stories_of).__enter__()
    assert caught.value.filename == "absent/out.csv"


@pytest.mark.parametrize("options", [[], ["--key", "kind"], ["--state", "feed.db"]])
def test_the_command_gives_the_stories_that_python_does(run, monkeypatch, options):
    monkeypatch.setattr("l3m_fast.io.sources.LONG_CHUNK_ROWS", 16)
    model, items = model_and_items(300)
    items = [
        item | {"kind": at % 2, "vector": item["vector"].tolist()} for at, item in enumerate(items)
    ]
    model.save("model.json")
    Path("in.jsonl").write_text("\n".join(map(json.dumps, items)))
    expected = Clusterer(model, key="kind" if "--key" in options else None).add_many(items)
    assert (expected.story != expected.cluster).any()
    for _ in range(2):  # with a state, the second run replays the first
        run("in.jsonl", "--model", "model.json", "-o", "out.jsonl", *options)
        lines = list(map(json.loads, Path("out.jsonl").read_text().splitlines()))
        assert [line["story"] for line in lines] == expected.story.tolist()
        assert {n: a["merged"] for n, a in enumerate(lines) if "merged" in a} == expected.merged
