"""A bad record gets an error with its line, and the rest is read."""

import gzip
import io
import json
import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

A, B = {"text": "a"}, {"text": "b"}


def nested(depth):
    return '{"text":"a","x":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def parquet(rows):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), file)
    return file.getvalue()


@pytest.mark.parametrize("form", ["a.jsonl", "a.json"])
@pytest.mark.parametrize(
    ("bad", "why"),
    [
        ('{"text": "cut', "not valid JSON"),
        ('{"text": oops}', "not valid JSON"),
        ('{"text": [1]}', "field 'text' must be text"),
        ("42", "must be an object"),
        pytest.param(nested(201), "200 levels", id="deep"),
        pytest.param(nested(100_000), "200 levels", id="very deep"),
    ],
)
def test_a_bad_json_record_costs_only_itself(load, form, bad, why):
    lines = [json.dumps(A), bad, json.dumps(B)]
    content = "\n".join(lines) if form == "a.jsonl" else "[" + ",\n".join(lines) + "]"
    first, (line, error), last = load(form, content)
    assert (first, line, last) == ((1, A), 2, (3, B)) and why in error


@pytest.mark.parametrize("form", ["a.jsonl", "a.json"])
def test_a_cut_line_does_not_swallow_the_next(load, form):
    rows = load(form, '{"text":"a"}\n{"text":\n{"text":"b"}\n{"text":"b"}\n')
    assert rows[0] == (1, A) and rows[1][0] == 2 and rows[2:] == [(3, B), (4, B)]


def test_a_broken_record_in_an_indented_array_costs_only_itself(load):
    content = json.dumps([A, {"text": "x", "tags": [{"a": 1}]}, B], indent=2).replace('"x"', "x")
    first, (line, error), last = load("a.json", content)
    assert (first, line, last) == ((2, A), 5, (13, B)) and "not valid JSON" in error


def test_nesting_up_to_the_limit_is_read(load):
    assert load("a.jsonl", nested(200)) == load("a.json", nested(200)) == [(1, A)]


@pytest.mark.parametrize(
    ("bad", "why"),
    [('2,"open', "quote"), ("2", "has 1 cells"), ("2,x,y", "has 3 cells"), ('2,"x"y"', "quote")],
)
@pytest.mark.parametrize("last", ["3,b", '3,"b"'])
def test_a_bad_csv_row_costs_only_itself(load, bad, why, last):
    first, (line, error), *rest = load("a.csv", f"n,text\n1,a\n{bad}\n3,b\n{last}\n")
    assert (first, line, rest) == ((2, A), 3, [(4, B), (5, B)]) and why in error


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", b'{"text":"a"}\n{"text":"b'),
        ("a.json", b'[{"text":"a"},\n{"text":"b'),
        ("a.json", b'[{"text":"a"},\n'),
        ("a.csv", b'n,text\n1,a\n2,"b'),
        ("a.jsonl.gz", gzip.compress(b'{"text":"a"}\n{"text":"b"}\n', 0)[:-12]),
        ("a.npy", npy(np.array(["a", "b"]))[:-1]),
    ],
)
def test_a_cut_off_file_keeps_its_whole_records(load, name, content):
    (_, first), (_, error) = load(name, content)
    assert first == A and "cut off" in error


@pytest.mark.parametrize(
    ("name", "content", "why"),
    [
        ("a.npy", b"text", "not a .npy file"),
        ("a.npy", npy(np.array([{}, {}])), "pickled"),
        ("a.npy", npy(np.ones(3)), "one vector of numbers a row"),
        ("a.npy", npy(np.ones((1, 70_000), "i1")), "from 1 to 65,536"),
        ("a.parquet", parquet([A])[:-9], "not a whole Parquet file"),
        ("a.parquet", parquet([{"text": "x" * 2**25}]), "16 MiB"),
        ("a.xlsx", b"PK", "not a whole zip file"),
        ("a.xls", b"", "cannot read .xls"),
        ("a.pdf", b"%PDF-1.4\n", "cannot read .pdf"),
        ("a.gz", b"\x1f\x8bjunk", "gzip"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_named_with_the_cause(load, name, content, why):
    with pytest.raises(ValueError, match=f"{name}: .*{why}"):
        load(name, content)


@pytest.mark.parametrize(
    ("name", "before", "after"),
    [
        ("a.txt", "\na\n", "\nb"),
        ("a.csv", "text\na\n", "\nb"),
        ("a.jsonl", '\n"a"\n"', '"\n"b"'),
        ("a.json", '[\n"a",\n"', '",\n"b"]'),
    ],
)
def test_a_huge_zipped_record_is_refused_in_bounded_memory(load, name, before, after):
    content = gzip.compress(before.encode()) + gzip.compress(b"x" * 2**22) * 30
    tracemalloc.start()
    first, (line, error), last = load(name + ".gz", content + gzip.compress(after.encode()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (first, line, last) == ((2, A), 3, (4, B)) and "16 MiB" in error
    assert peak < 64 << 20


SAMPLES = {
    "a.jsonl": b'{"id":1,"text":"a","time":"2026-03-04T10:00Z"}\n{"vector":[1,2.5]}\n"b"\n',
    "a.json": json.dumps([{"id": 1, "text": "a", "ts": 5}, [1, 2], "b"], indent=1).encode(),
    "a.csv": b'id,text,date\n1,"a\nb",4 Mar 2026 10:00 EST\n2,"c ""d""",13/1/26\n3,e,\n',
    "a.txt": "a\né\n".encode(),
    "chat.txt": b"14/03/2026, 10:00 - Ann: a\nb\n14/03/2026, 10:01 - Bo: c\n",
    "reply.json": b'{"data": {"n": 1, "list": [{"node": {"id": 1, "text": "<p>a"}}]}}',
    "a.mbox": b"From - Sat Mar 14 10:00:00 2026\nSubject: =?utf-8?q?a?=\nFrom: <a@b>\n\nb\n",
    "a.npy": npy(np.eye(3, dtype="f2")),
    "a.parquet": parquet([A, B]),
    "a.jsonl.gz": gzip.compress(b'"a"\n"b"\n', mtime=0),
    "a.rss": b"<rss version='2.0'><channel><item><title>a &#38; b</title><guid>1</guid>"
    b"<description><![CDATA[<p>c</p>]]></description></item></channel></rss>",
}


@pytest.mark.filterwarnings("ignore:Reading `.npy`")
@pytest.mark.parametrize("name", SAMPLES)
def test_a_mangled_file_gives_records_errors_or_a_message(load, name):
    rng, answered = random.Random(name), 0
    for _ in range(100):
        content = bytearray(SAMPLES[name])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(content))
            byte = bytes([rng.choice(b'\n\r\0\xff",;[]{}<>&\\9 ')])
            content[at : at + rng.randint(0, 2)] = byte * rng.randint(0, 2)
        try:
            answered += len(load(name, bytes(content)))
        except ValueError as error:
            assert f"{name}: " in str(error)
    assert answered
