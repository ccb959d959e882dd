import math
import pickle
import random
from collections import OrderedDict, namedtuple
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import pytest

from l3m_fast.records import Chunk, Fields, Wants, chunks

NEWS = Wants(("title", "text", "author"), ("time",), None, ("title", "text"))
VECTORS = Wants(vector="vector", content=("vector",))
BOTH = Wants(("text", "label", "head"), ("time", "sentence"), "vector", ("text", "vector"))


def by_batch(fields, items, wants, size=4096):
    """Each item's values or error, through `batch`."""
    results = []
    for chunk in chunks(items, size):
        batch = fields.batch(chunk, wants)
        for row in range(batch.size):
            vector = None if row in batch.vectorless or row in batch.errors else batch.vectors[row]
            strings = [column and column[row] for column in batch.strings]
            found = batch.ids and batch.ids[row], batch.keys and batch.keys[row], strings
            results.append(batch.errors.get(row) or plain(*found, batch.numbers[row], vector))
    return results


def by_one(fields, items, wants):
    results = []
    for item in items:
        try:
            results.append(plain(*fields.one(item, wants)[:5]))
        except ValueError as error:
            results.append(str(error))
    return results


def plain(id, key, strings, numbers, vector):
    numbers = [None if math.isnan(number) else float(number) for number in numbers]
    return id, key, strings, numbers, None if vector is None else vector.tolist()


def read(item, wants=NEWS, **settings):
    (result,) = by_batch(Fields(**settings), [item], wants)
    assert by_one(Fields(**settings), [item], wants) == [result]
    return result


@pytest.mark.parametrize(
    "names",
    [
        ("id", "title", "text", "author", "time"),
        ("GUID", "Headline", "Description", "User", "pubDate"),
        (" Id ", "subject", "BODY", "user", "Created At"),
        ("guid", "title", "message", "author", "ts"),
        ("id", "title", "content", "author", "publishedAt"),
        ("id", "title", "summary", "author", "date"),
    ],
)
def test_common_names_find_their_role(names):
    record = dict(zip(names, ["007", "A", "b", "ann", 5], strict=True))
    assert read(record) == ("007", None, ["A", "b", "ann"], [5.0], None)


def test_a_role_falls_to_the_next_field_with_a_value():
    assert read({"text": None, "content": "", "summary": "s"})[2] == [None, "s", None]
    assert read({"text": "t", "summary": ["never read"]})[2] == [None, "t", None]


def test_mapping_reaches_nested_fields_and_lists():
    record = {"Payload": {"Body": "x", "by": [{"name": "ann"}]}, "text": "other", "date": "junk"}
    mapping = {"text": "payload.body", "author": "payload.by.0.name", "time": ""}
    assert read(record, mapping=mapping)[2:4] == ([None, "x", "ann"], [None])
    assert read({"payload.body": "flat"}, mapping=mapping)[2][1] == "flat"
    assert read("bare", mapping=mapping)[2][1] == "bare"


def test_a_field_named_as_the_label_feeds_no_signal():
    assert read({"subject": "gold", "text": "x"}, mapping={"label": "subject"})[2][0] is None


def test_a_record_without_content_lists_its_fields():
    assert "its fields are 'id', 'story'" in read({"id": 1, "story": "x"})
    assert "no title or text" in read({"text": math.nan})
    assert read({"text": ""})[2] == [None, "", None]


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("007", "007"),
        (10**18 + 1, 10**18 + 1),
        (7.0, 7),
        (np.int64(3), 3),
        ("", None),
        (1.5, "1.5"),
    ],
)
def test_ids_stay_as_typed(raw, expected):
    found = read({"id": raw, "text": "x"})[0]
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("raw", "expected"),
    [(5, "5"), (5.0, "5"), (True, "true"), ("", None), (math.nan, None), ({"name": "a"}, "a")],
)
def test_a_scalar_author_is_its_text(raw, expected):
    assert read({"author": raw, "text": "x"})[2][2] == expected


@pytest.mark.parametrize(
    "fault",
    [{"id": [1]}, {"id": True}, {"body": 5}, {"body": ["a", "b"]}, {"user": [[]]}, {"ts": "soon"}],
)
def test_a_wrong_type_names_its_field(fault):
    assert read({"title": "x"} | fault).startswith(f"field {next(iter(fault))!r}")


def test_an_unwanted_field_is_never_checked():
    assert read({"text": "x", "vector": "junk", "label": []})[2][1] == "x"


def test_half_an_emoji_is_made_encodable():
    assert read({"text": "a\ud83d"})[2][1] == "a\ufffd"


def test_keys_are_required_and_compared_whatever_their_accents():
    assert read({"Room": "cafe\u0301", "text": "x"}, key="room")[1] == "café"
    assert "no key 'room'" in read({"room": "", "text": "x"}, key="room")


def test_the_first_good_record_fixes_width_and_kind():
    items = [{"id": [], "vector": [1, 2, 3]}, [math.nan], [1, 2], [1, 2, 3], [math.inf, 1]]
    results = by_batch(Fields(), items, VECTORS)
    assert results[2][4] == [1, 2]
    assert "has 3 numbers, but this stream's vectors have 2" in results[3]
    assert "NaN or infinity" in results[1] and "NaN or infinity" in results[4]
    fields = Fields()
    assert fields.first_kind(Chunk([5, [math.nan], "x", "y", "z", "w", [1]])) == "text"
    assert fields.first_kind(Chunk([{}, {"text": "x", "Embedding": [1]}])) == "vector"
    assert fields.first_kind(Chunk([{"other": 1}])) is None
    assert (fields.width, fields.used) == (None, {})


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f4", "i1", "u8", "?", "O"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_of_any_type_and_layout_become_float32(dtype, order):
    matrix = np.eye(6, dtype=int).astype(dtype, order=order)[::2, ::-1]
    matrix.flags.writeable = False
    vectors = Fields().batch(next(chunks(matrix)), VECTORS).vectors
    assert vectors.dtype == np.float32 and vectors.flags.c_contiguous
    assert vectors.tolist() == np.eye(6)[::2, ::-1].tolist()


def test_float32_input_is_not_copied():
    matrix = np.ones((3, 2), np.float32)
    assert np.shares_memory(Fields().batch(next(chunks(matrix)), VECTORS).vectors, matrix)


@pytest.mark.parametrize("scale", [1e300, 1e-300])
def test_extreme_magnitudes_keep_their_direction(scale):
    x, y = read(np.array([3.0, 4.0]) * scale, VECTORS)[4]
    assert x / y == pytest.approx(0.75)


@pytest.mark.parametrize("cell", ["[1, 2.5]", "[1.  2.5]", "{1,2.5}", "1,2.5"])
def test_a_vector_may_be_written_in_a_cell(cell):
    assert read({"embedding": cell}, VECTORS)[4] == [1, 2.5]


def test_limits_on_width_and_length():
    assert "from 1 to 65,536" in read(np.ones(65_537), VECTORS)
    assert "over the limit" in read("x" * (2**24 + 1))


def test_other_kinds_of_record():
    row = namedtuple("Row", "id text")("a", "x")
    assert read(row) == read(OrderedDict(id="a", text="x")) == read({"id": "a", "text": "x"})


def test_used_tells_which_fields_were_read_and_fields_can_go_to_a_worker():
    fields = Fields()
    by_batch(fields, [{"Headline": "a"}, {"title": "b", "guid": 1}], NEWS)
    assert fields.used == {"id": ["guid"], "title": ["Headline", "title"]}
    assert pickle.loads(pickle.dumps(fields)).one("x", NEWS)[2] == [None, "x", None]


NAMES = "id guid Text text body label head time date sentence vector embedding room x".split()  # noqa: SIM905
VALUES = [
    *(None, math.nan, math.inf, True, 0, 7, -1.5, 10**30, 10**400, 1772618400123, np.float32(2)),
    *(
        "",
        " ",
        "x",
        "é",
        "e\u0301",
        "\ud800",
        "12",
        "2026-03-04",
        "2026-03-04T10:00Z",
        "03/04/2026",
    ),
    *("1772618400", "[1, 2]", b"x", b"\xff", np.str_("s"), datetime(2026, 3, 4, tzinfo=UTC)),
    *([], [1, 2], [1.5, 2, 3], [1e300, 1], [math.nan, 1], [[1], [2]], [1, [2]], ["1", "2"], [None]),
    *({}, {"a": 1}, np.ones(2), np.ones((2, 2)), np.array(1.0), np.ones(2, complex), 1j),
]


@pytest.mark.parametrize("seed", range(200))
def test_any_record_reads_the_same_alone_and_in_any_chunk(seed):
    rng = random.Random(seed)
    # Few names and values make whole columns uniform, which takes the fast paths.
    pools = {name: rng.sample(VALUES, rng.randint(1, 3)) for name in rng.sample(NAMES, 4)}
    pools[rng.choice(["text", "vector"])] = ["x", [1, 2]]
    items = [
        {name: rng.choice(pool) for name, pool in pools.items() if rng.random() < 0.9}
        if rng.random() < 0.95
        else rng.choice(VALUES)
        for _ in range(20)
    ]
    key = rng.choice([None, None, *pools])
    expected = by_one(Fields(key=key), items, BOTH)
    for size in (1, 3, 20):
        assert by_batch(Fields(key=key), items, BOTH, size) == expected


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2026-03-14", "15:30"),
        ("14/03/2026", "3:30 PM"),
        ("March 14, 2026", "16:30:00+01:00"),
        (date(2026, 3, 14), time(15, 30)),
        ("2020-01-01", "2026-03-14T15:30Z"),
        ("2026-03-14T15:30Z", None),
    ],
)
def test_a_time_of_day_is_joined_to_the_date_beside_it(day, clock):
    record, wants = {"Date": day, "Time": clock}, Wants(numbers=("time",))
    assert Fields().one(record, wants)[3] == [1773502200]
    assert Fields().batch(Chunk([record]), wants).numbers.tolist() == [[1773502200]]


def test_a_record_is_read_by_its_own_names_whatever_its_neighbours_have():
    items = [
        {"summary": "a", "description": "b"},
        {"summary": "c"},
        {"title": "d", "summary": "e", "description": None},
        {"fields": {"summary": "f", "description": None}},
        {"message": {"text": "<b>g</b>"}},
    ]
    found = by_batch(Fields(), items, NEWS)
    assert found == by_one(Fields(), items, NEWS)
    assert [row[2][:2] for row in found] == [
        *(["a", "b"], [None, "c"], ["d", "e"], ["f", None], [None, "g"])
    ]


def test_a_name_that_may_mean_something_else_causes_no_error():
    assert read({"title": "x", "comment": 3, "from": [[]], "post_id": [1]})[2] == ["x", None, None]


@pytest.mark.parametrize(
    ("record", "settings", "parent"),
    [
        ({"In-Reply-To": "<1@example.org>"}, {}, "<1@example.org>"),
        ({"parent_id": 7.0}, {}, 7),
        ({"conversation_id": "c"}, {}, "c"),
        ({"parent": 0}, {"mapping": {"parent": "parent"}}, 0),
        *(({"parent": none}, {}, None) for none in (0, -1, "", "None", False, math.nan)),
        ({"Reply-To": "list@example.org", "reference": "INV-1"}, {}, None),
        ({"Issue key": "A-2", "Parent": "A-1"}, {}, None),
        ({"conversation_id": "c"}, {"key": "conversation_id"}, None),
        ({"thread_id": "c"}, {"mapping": {"label": "thread_id"}}, None),
    ],
)
def test_only_a_reply_has_a_parent(record, settings, parent):
    record = record | {"text": "x"}
    assert (Fields(**settings).batch(Chunk([record]), NEWS).parents or [None]) == [parent]
    assert Fields(**settings).one(record, NEWS)[5] == parent


def test_kept_roles_never_make_a_record_bad():
    wants = Wants(("text",), kept=("text", "source", "url"))
    batch = Fields().batch(Chunk([{"text": "x", "source": [[]], "link": "u"}]), wants)
    assert (batch.errors, batch.kept) == ({}, [["x"], None, ["u"]])


@pytest.mark.parametrize("reading", [by_one, by_batch])
def test_vectors_that_come_too_late_to_pick_the_model_are_told_of(reading, recwarn):
    gap, whole = {"text": "x", "embedding": None}, {"text": "x", "embedding": [1]}
    fields = Fields()
    assert fields.first_kind(Chunk([gap, whole, whole])) == "text"
    fields.warns_of_vectors = True
    reading(fields, [gap, gap], NEWS)
    assert not recwarn
    reading(fields, [whole, whole], NEWS)
    assert ["go unread" in str(warning.message) for warning in recwarn] == [True]


@pytest.mark.parametrize("name", ["payload", "message"])
def test_a_column_of_objects_is_read_however_many_nulls_it_starts_with(name):
    chunk = Chunk(columns={name: [None] * 50 + [{"text": "ferry aground", "author": "ana"}]})
    batch = Fields().batch(chunk, NEWS)
    assert [column[50] for column in batch.strings[1:]] == ["ferry aground", "ana"]


def test_a_row_of_a_frame_is_a_record_and_one_of_numbers_a_vector():
    row = pd.DataFrame([{"id": 7, "text": "ferry aground"}]).iloc[0]
    assert Fields().one(row, NEWS)[:3] == (7, None, [None, "ferry aground", None])
    assert Fields().one(pd.Series({"x": 1.0, "y": 2.0}), VECTORS)[4].tolist() == [1, 2]


def test_a_record_with_no_text_lists_the_paths_of_its_inner_fields():
    with pytest.raises(ValueError, match=r"'fields\.Name'"):
        Fields().one({"id": "r1", "fields": {"Name": "ferry aground"}}, NEWS)
