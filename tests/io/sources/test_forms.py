"""A file as users really save it gives the same records as the clean one."""

import csv
import gzip
import io
import json
import random
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from l3m_fast.io.sources import read

RECORDS = [
    {"id": "007", "text": 'Café, "open"\nlate', "author": "ann", "time": 60},
    {"id": "1234567890123456789", "text": "", "time": 120},
    {"id": "c", "text": "東京\u2028x", "author": "bo"},
]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)
HEADER = "id,text,author,time\n"
BODY = '007,"Café, ""open""\nlate",ann,60\n1234567890123456789,,,120\nc,東京\u2028x,bo,\n'
CSV = HEADER + BODY


def delimited(delimiter):
    return CSV.replace(",", delimiter).replace(f"Café{delimiter}", "Café,")


FORMS = {
    "clean.jsonl": JSONL,
    "no ending": JSONL,
    "blank lines.ndjson": "\n \n" + JSONL.replace("\n", "\n\n"),
    "joined by cat.jsonl": JSONL.replace("\n{", "\n\ufeff{"),
    "nan.jsonl": "\n".join(json.dumps({"author": float("nan"), "time": None} | r) for r in RECORDS),
    "lines.json": JSONL,
    "array.json": json.dumps(RECORDS),
    "indented.json": json.dumps(RECORDS, indent=2, ensure_ascii=False) + "\n",
    "from jq.json": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "array.jsonl": json.dumps(RECORDS, indent=1),
    "reply.json": json.dumps({"status": "ok", "articles": RECORDS}, indent=2),
    "clean.CSV": CSV,
    "semicolons.csv": delimited(";"),
    "excel hint.csv": "sep=;\n" + delimited(";"),
    "tabs.tsv": delimited("\t"),
    "tabs.csv": delimited("\t"),
    "title.csv": "News export\nMade on 4 March, by us\n\n" + CSV,
    "padded title.csv": "Summary,,,\nSource,the wire,,\n,,,\n" + CSV,
    "padded header.csv": " ID , Text ,AUTHOR, Time\n" + BODY,
    "padded cells.csv": CSV.replace(",ann,", ", ann , ").replace(',"', ', "'),
    "empty rows.csv": "\n" + CSV.replace("\nc,", "\n,,,\n\n , ,,\nc,") + ",,,\n",
    "null words.csv": CSV.replace(",,,", ",NaN,NULL,").replace("bo,", "bo,N/A"),
    "trailing delimiter.csv": CSV.replace("0\n", "0,\n"),
    "header again.csv": CSV.replace("\nc,", f"\n{HEADER}c,"),
}
SAVINGS = {
    "as is": str.encode,
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def records(rows):
    return [record for _, record in rows]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_clean_records(load, name, saving):
    ending = ".gz" if saving == "gzip" else ""
    assert records(load(name + ending, SAVINGS[saving](FORMS[name]))) == RECORDS


@pytest.mark.parametrize("name", ["clean.jsonl", "indented.json", "clean.CSV"])
def test_utf16_is_named_and_then_read_with_the_option(load, name):
    content = FORMS[name].encode("utf-16")
    with pytest.raises(ValueError, match=r"not UTF-8.*--encoding"):
        load(name, content)
    assert records(load(name, content, encoding="utf-16")) == RECORDS


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "\ntea\ncafé\n"),
        ("a.csv", "text\ntea\ncafé\n"),
        ("a.jsonl", '\n{"text":"tea"}\n{"text":"café"}'),
        ("a.json", '[\n{"text":"tea"},\n{"text":"café"}]'),
    ],
)
def test_a_line_in_another_encoding_is_an_error_that_names_the_option(load, name, text):
    good, (line, why) = load(name, text.encode("cp1252"))
    assert good == (2, {"text": "tea"}) and line == 3 and "--encoding" in why
    assert load(name, text.encode("cp1252"), encoding="cp1252")[1] == (3, {"text": "café"})


def test_plain_lines_are_texts(load):
    assert load("a.txt", "\ufeffone\r\n\r\n{two} ") == [
        (1, {"text": "one"}),
        (3, {"text": "{two}"}),
    ]
    assert load("a.log", "one", format="lines") == [(1, {"text": "one"})]


def test_long_cells_and_line_numbers(load):
    long = "word\n" * 400_000 + "end"
    assert load("a.csv", f'text,id\n"{long}",a\nx,b\n') == [
        (2, {"id": "a", "text": long}),
        (400_003, {"id": "b", "text": "x"}),
    ]


def test_a_lone_column_keeps_its_commas_and_a_bare_tsv_its_quotes(load):
    assert records(load("a.csv", 'text\na, b\n"c, d"\n')) == [{"text": "a, b"}, {"text": "c, d"}]
    texts = ['"Go" now', '"Stop', "wait"]
    rows = load("a.tsv", "id\ttext\n" + "".join(f"\t{text}\n" for text in texts))
    assert records(rows) == [{"text": text} for text in texts]


def test_a_mapped_name_finds_the_header_whatever_its_accents(load):
    content = unicodedata.normalize("NFD", "Export,March\nno,Résumé\n1,x\n")
    assert load("a.csv", content, mapping={"text": "résumé"}) == [(3, {"text": "x"})]


@pytest.mark.parametrize("zipped", [bytes, gzip.compress])
def test_parquet(load, zipped):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(RECORDS), file, row_group_size=2)
    assert load("a.parquet", zipped(file.getvalue())) == list(enumerate(RECORDS, 1))


@pytest.mark.parametrize("zipped", [bytes, gzip.compress])
@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), (">f8", "F"), ("i1", "C"), ("f2", "F")])
def test_npy(load, monkeypatch, zipped, dtype, order):
    monkeypatch.setattr("l3m_fast.io.sources.arrays._CHUNK_BYTES", 50)
    matrix, file = np.arange(60).reshape(20, 3), io.BytesIO()
    np.save(file, matrix.astype(dtype, order=order))
    expected = [(at, {"vector": row}) for at, row in enumerate(matrix.tolist(), 1)]
    assert load("a.npy", zipped(file.getvalue())) == expected


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv", "a.txt"])
def test_an_empty_file_has_no_records(load, name):
    assert load(name, "") == load(name, "\n\n") == []


def test_files_are_read_in_order_with_progress(tmp_path):
    paths = [tmp_path / "b.txt", tmp_path / "a.csv"]
    paths[0].write_text("x\n" * 20_000)
    paths[1].write_text("text\ny\n")
    found = list(read(paths))
    assert [(chunk.source, len(chunk)) for chunk in found] == [
        (str(paths[0]), 16_384),
        (str(paths[0]), 3616),
        (str(paths[1]), 1),
    ]
    assert [round(chunk.progress, 2) for chunk in found] == [0.82, 1, 1]
    with pytest.raises(FileNotFoundError):
        next(read([*paths, tmp_path / "absent.csv"]))


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_whatever_the_csv_module_writes_is_read_back(load, delimiter):
    rng = random.Random(delimiter)
    for _ in range(60):
        letters = rng.sample("ab#é\0\\' \",;\t|\n\x0b\x85\u2028", 4)
        texts = ["".join(rng.choices(letters, k=rng.randint(0, 5))) for _ in range(4)]
        file = io.StringIO()
        quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(file, delimiter=delimiter, quoting=quoting)
        writer.writerows([("text", "id"), *((text, "x") for text in texts)])
        expected = [{"id": "x", "text": text.strip()} for text in texts]
        assert records(load("a.csv", file.getvalue())) == expected
