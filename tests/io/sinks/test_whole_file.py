import csv
import json
import os
from pathlib import Path

import pytest

from l3m_fast import Clusterer, Model
from l3m_fast.io.sinks import FileOutput
from l3m_fast.io.sinks.output_rows import Rows
from l3m_fast.records import Chunk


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
