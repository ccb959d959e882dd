from itertools import pairwise

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from l3m_fast import Assignments, Clusterer, Model
from l3m_fast.records import Chunk

BIG = 2**60 + 1  # no float holds it
FRAMES = {
    "pandas": lambda answers: answers.to_pandas(),
    "polars": lambda answers: answers.to_polars(),
    "arrow": lambda answers: answers.to_arrow(),
    "pandas of dict": lambda answers: pd.DataFrame(answers.to_dict()),
    "polars of dict": lambda answers: pl.DataFrame(answers.to_dict()),
    "arrow of dict": lambda answers: pa.table(answers.to_dict()),
}


def answered(*ids, **settings):
    items = [{"id": id, "text": "apple pie", "room": BIG} for id in ids]
    return Clusterer(Model.threshold(0.5), **settings).add_chunk(Chunk([*items, {}]))


def columns(frame):
    if isinstance(frame, pd.DataFrame):
        return frame.astype(object).where(frame.notna(), None).to_dict("list")
    return pa.table(frame).to_pydict()


@pytest.mark.parametrize("make", FRAMES)
@pytest.mark.parametrize("ids", [(BIG, 7), ("007", "8")])
def test_a_frame_has_a_row_for_each_input_and_ids_as_they_were_typed(make, ids):
    answers = answered(*ids, key="room")
    found = columns(FRAMES[make](answers))
    assert " ".join(found) == "id cluster new link probability key repeat error story score edit"
    assert repr((found["id"], found["link"])) == repr(([*ids, None], [None, ids[0], None]))
    assert found["key"] == [BIG, BIG, None] and found["cluster"] == [0, 0, -1]
    assert found["error"] == [None, None, answers.errors[2]]


@pytest.mark.parametrize("odd", ["a", 2**70])
def test_ids_of_no_one_type_are_text_only_where_a_column_needs_one(odd):
    answers = answered(7, odd)
    assert columns(answers.to_pandas())["id"] == [7, odd, None]
    for frame in (answers.to_polars(), answers.to_arrow()):
        assert columns(frame)["id"] == ["7", str(odd), None]
        assert columns(frame)["link"] == [None, "7", None]


@pytest.mark.parametrize("cuts", [(0, 0, 2, 2, 3, 5, 7), (0, 3, 4, 7), (0, 7, 7)])
def test_parts_join_into_the_answers_of_one_block_whichever_have_ids_or_errors(cuts):
    items = ["apple pie", "apple pie", {"id": "a", "text": "rail"}, {}, "rail", "snow", "snow"]
    feed, whole = Clusterer(threshold=0.5), Clusterer(threshold=0.5).add_chunk(Chunk(items))
    joined = Assignments.concatenate(feed.add_chunk(Chunk(items[a:b])) for a, b in pairwise(cuts))
    assert repr(list(joined)) == repr(list(whole))
    assert joined.errors == whole.errors and joined.cluster.flags.writeable


@pytest.mark.parametrize("make", FRAMES)
def test_no_answers_make_an_empty_frame(make):
    assert FRAMES[make](Clusterer().add_many([])).shape == (0, 10)
