"""Read files and pipes of any supported format as chunks of raw records."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from l3m_fast.io.sources import folders, formats
from l3m_fast.io.sources.byte_stream import STDIN, Damaged, File, Stream, open_stream, plain_file
from l3m_fast.io.sources.formats import FORMATS
from l3m_fast.records import Chunk, Fields
from l3m_fast.records.chunk import LONG_CHUNK_ROWS
from l3m_fast.records.roles import CONTENT

__all__ = ["FORMATS", "STDIN", "Input", "inputs", "read"]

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
    """The records of each file, folder or zip in turn. No path, or "-", is standard input.

    A record that cannot be read is a row with an error; a file that cannot be read at all raises
    ValueError. `fields` helps to find the records and to order a feed's entries.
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
    if format is not None and format not in FORMATS:
        raise ValueError(f"unknown format {format!r}; the formats are {', '.join(FORMATS)}")
    # A mistake in the last name should not wait for hours of work on the others.
    files = [file for name in names or [STDIN] for file in _files(name, format)]
    sizes = [file.size for file in files]
    total = 0 if None in sizes else sum(filter(None, sizes))
    fields = fields or Fields()

    def chunks(file: File, before: float, share: float) -> Iterator[Chunk]:
        for chunk in (_read_member if file.in_folder else _read)(file, format, encoding, fields):
            chunk.progress = before + share * (chunk.progress or 0) if total else None
            yield chunk

    before = 0.0
    for file in files:
        share = (file.size or 0) / (total or 1)
        is_file = file.name != STDIN and file.size is not None
        yield Input(partial(chunks, file, before, share), is_file)
        before += share


def _files(name: str, format: str | None) -> list[File]:
    if name != STDIN and folders.is_folder(name):
        return folders.files_in(name, lambda path: bool(format or formats.by_name(path)))
    file = plain_file(name)
    if format is None and (ending := formats.ending_of(name)) in formats.UNREADABLE:
        raise ValueError(
            f"{name}: cannot read {ending} files; unpack it, or export it as {', '.join(FORMATS)}"
        )
    return [file]


def _read_member(
    file: File, format: str | None, encoding: str | None, fields: Fields
) -> Iterator[Chunk]:
    """A file of a folder. It is skipped if it holds other things, and costs only itself if bad."""
    chunks = _read(file, format, encoding, fields)
    try:
        first = next(chunks, None)
    except ValueError as error:
        why = str(error).removeprefix(f"{file.shown}: ")
        yield Chunk([{}], None, file.shown, [1], {0: why}, progress=1.0)
        return
    if first is None:
        return
    if first.errors or first.genre or fields.first_layout(first, *CONTENT):
        yield from map(partial(folders.with_channel, file.name), chain([first], chunks))
    else:
        warnings.warn(f"{file.shown}: skipped, as it has no title, text or vector", stacklevel=2)


def _read(file: File, format: str | None, encoding: str | None, fields: Fields) -> Iterator[Chunk]:
    """One file's chunks, at most LONG_CHUNK_ROWS long, with their source and progress in it."""
    line, done = 0, 0.0
    genre = "logs" if formats.ending_of(file.name) == ".log" else None
    try:
        with open_stream(file, encoding, fields) as stream:
            for block in _blocks(stream, format):
                size, reached = len(block), block.progress or stream.progress()
                for start in range(0, size, LONG_CHUNK_ROWS):
                    chunk = block.slice(start, start + LONG_CHUNK_ROWS)
                    chunk.source, chunk.genre = stream.name, chunk.genre or genre
                    chunk.progress = done + (reached - done) * (start + len(chunk)) / size
                    line = chunk.lines[-1] if chunk.lines else line
                    yield chunk
                done = reached if size else done
    except Damaged as damage:
        if not line:
            raise ValueError(f"{file.shown}: {damage}") from None
        yield Chunk([{}], None, file.shown, [line + 1], {0: str(damage)}, progress=1.0)


def _blocks(stream: Stream, format: str | None) -> Iterator[Chunk]:
    named = formats.by_name(stream.name)
    if format is None:
        format = formats.by_content(stream, named) if named in (None, "lines") else named
    stream.format = format
    return FORMATS[format].read(stream)
