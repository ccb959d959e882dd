import pytest

from l3m_fast.io.sources import byte_stream as stream
from l3m_fast.io.sources import read
from l3m_fast.records import Fields, Wants

WANTS = Wants(("title", "text", "author"), ("time",), "vector", ("title", "text", "vector"))


def rows_of(path, mapping=None, **options):
    """Each record's line, with its error or the roles that it fills."""
    fields, rows = Fields(mapping), []
    for chunk in read(path, fields=fields, **options):
        batch = fields.batch(chunk, WANTS)
        for row, line in enumerate(chunk.lines):
            if row in batch.errors:
                rows.append((line, batch.errors[row]))
                continue
            found = {"id": batch.ids, "parent": batch.parents}
            found.update(zip(WANTS.strings, batch.strings, strict=True))
            record = {role: column[row] for role, column in found.items() if column}
            record["time"] = batch.numbers[row, 0]
            record["vector"] = None if row in batch.vectorless else batch.vectors[row].tolist()
            rows.append((line, {k: v for k, v in record.items() if v is not None and v == v}))
    return rows


@pytest.fixture(name="rows_of")
def reading():
    return rows_of


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Save content under a name and read it, checking that block boundaries change nothing."""

    def load(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = rows_of(path, **options)
        for size in (3, 16) if len(content) < 3000 else ():
            with monkeypatch.context() as patch:
                patch.setattr(stream.Stream.blocks, "__defaults__", (size,))
                assert rows_of(path, **options) == rows
        return rows

    return load
