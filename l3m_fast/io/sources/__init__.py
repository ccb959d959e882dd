"""Read files and pipes of any supported format as chunks of raw records."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import PurePath
from typing import NamedTuple

from l3m_fast.io.sources import arrays, delimited, feeds, json_document, lines
from l3m_fast.io.sources.byte_stream import STDIN, Damaged, Stream, open_stream, size_of
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.chunk import LONG_CHUNK_ROWS

__all__ = ["FORMATS", "STDIN", "Input", "inputs", "read"]

# Format -> its reader, then the file name endings that imply it.
FORMATS: dict[str, tuple[Callable[[Stream], Iterator[Chunk]], tuple[str, ...]]] = {
    "jsonl": (lines.read_json_lines, (".jsonl", ".ndjson")),
    "json": (json_document.read_json, (".json",)),
    "csv": (delimited.read_table, (".csv",)),
    "tsv": (delimited.read_table, (".tsv", ".tab")),
    "lines": (lines.read_plain_lines, (".txt", ".text")),
    "npy": (arrays.read_npy, (".npy",)),
    "parquet": (arrays.read_parquet, (".parquet", ".pq")),
    "feed": (feeds.read_feed, (".rss", ".atom", ".xml", ".rdf")),
}
_UNREADABLE = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst", ".npz", ".pkl", ".tar")

PathLike = str | os.PathLike[str]


class Input(NamedTuple):
    read: Callable[[], Iterator[Chunk]]
    is_file: bool
    """It can be read again from its start, and reading never waits for a writer."""


def read(
    paths: PathLike | Iterable[PathLike],
    format: str | None = None,
    encoding: str | None = None,
    fields: Fields | None = None,
) -> Iterator[Chunk]:
    """The records of each file in turn. No path, or "-", is standard input.

    A record that cannot be read is a row with an error; a file that cannot be read at all raises
    ValueError. `fields` helps to find a table's header and to order a feed's entries.
    """
    for source in inputs(paths, format, encoding, fields):
        yield from source.read()


def inputs(
    paths: PathLike | Iterable[PathLike],
    format: str | None = None,
    encoding: str | None = None,
    fields: Fields | None = None,
) -> Iterator[Input]:
    """What `read` reads, one file at a time."""
    names = [
        os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)
    ]
    names = names or [STDIN]
    # A mistake in the last name should not wait for hours of work on the others.
    sizes = [size_of(name) for name in names]
    formats = [_format_of(name, format) for name in names]
    total = 0 if None in sizes else sum(filter(None, sizes))

    def chunks(name: str, kind: str, before: float, share: float) -> Iterator[Chunk]:
        with open_stream(name, kind, encoding, fields or Fields()) as stream:
            for chunk in _read_stream(stream):
                chunk.progress = before + share * (chunk.progress or 0) if total else None
                yield chunk

    before = 0.0
    for name, size, kind in zip(names, sizes, formats, strict=True):
        share = (size or 0) / (total or 1)
        yield Input(partial(chunks, name, kind, before, share), name != STDIN and size is not None)
        before += share


def _format_of(name: str, format: str | None) -> str:
    if format is not None:
        if format not in FORMATS:
            raise ValueError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
        return format
    ending = PurePath(name.lower().removesuffix(".gz")).suffix
    if ending in _UNREADABLE:
        raise ValueError(
            f"{name}: cannot read {ending} files; unpack it, or export it as {', '.join(FORMATS)}"
        )
    return next((kind for kind, (_, endings) in FORMATS.items() if ending in endings), "jsonl")


def _read_stream(stream: Stream) -> Iterator[Chunk]:
    """One input's chunks, at most LONG_CHUNK_ROWS long, with their source and progress in it."""
    line, done = 0, 0.0
    try:
        for block in FORMATS[stream.format][0](stream):
            size, reached = len(block), block.progress or stream.progress()
            for start in range(0, size, LONG_CHUNK_ROWS):
                chunk = block.slice(start, start + LONG_CHUNK_ROWS)
                chunk.source = stream.name
                chunk.progress = done + (reached - done) * (start + len(chunk)) / size
                line = chunk.lines[-1] if chunk.lines else line
                yield chunk
            done = reached if size else done
    except Damaged as damage:
        if not line:
            raise ValueError(f"{stream.name}: {damage}") from None
        yield Chunk([{}], None, stream.name, [line + 1], {0: str(damage)}, progress=1.0)
