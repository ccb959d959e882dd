"""Answers to a file or to standard output, as JSON Lines or CSV by the file's name."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Protocol

from l3m_fast.atomic_file import replacing
from l3m_fast.io.sinks.appending import Appender
from l3m_fast.io.sinks.json_lines import JsonLinesWriter
from l3m_fast.io.sinks.output_files import STDOUT, protect_inputs, protect_state
from l3m_fast.io.sinks.table_writer import TableWriter
from l3m_fast.records import Chunk

if TYPE_CHECKING:
    from l3m_fast import Assignments

__all__ = ["STDOUT", "Writer", "append_to", "open_writer", "protect_inputs", "protect_state"]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_UNWRITABLE = (".parquet", ".npy", ".xlsx", ".xls", ".zip", ".bz2", ".xz", ".zst")


class Writer(Protocol):
    def write(self, answers: "Assignments", chunk: Chunk) -> None: ...


@contextmanager
def open_writer(path: str, *, keyed: bool = False, carry: bool = False) -> Iterator[Writer]:
    """A writer whose file appears when the block ends well. "-" is standard output.

    `keyed` says that the answers have keys, and `carry` adds the input's own columns to them.
    """
    ending = _ending(path)
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == STDOUT else stack.enter_context(replacing(path))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
        if ending in _DELIMITERS:
            yield stack.enter_context(TableWriter(file, _DELIMITERS[ending], keyed, carry))
        else:
            yield JsonLinesWriter(file, carry)


def append_to(path: str, *, keyed: bool, carry: bool) -> tuple[Writer, Appender]:
    """A writer that adds to a regular file as it goes, and that file."""
    delimiter = _DELIMITERS.get(_ending(path))
    if path.lower().endswith(".gz"):
        raise ValueError(f"{path}: cannot append to a gzip file, which a kill would leave broken")
    if delimiter and carry:
        raise ValueError(f"{path}: carried columns cannot be appended to a table; use .jsonl")
    header = io.BytesIO()
    if delimiter:
        TableWriter(header, delimiter, keyed, False).write_header()
    file: Any = Appender(path, header.getvalue())
    if delimiter:
        return TableWriter(file, delimiter, keyed, False), file
    return JsonLinesWriter(file, carry), file


def _ending(path: str) -> str:
    ending = PurePath(path.lower().removesuffix(".gz")).suffix
    if ending in _UNWRITABLE:
        raise ValueError(f"{path}: cannot write {ending} files; use .jsonl, .csv or .tsv")
    return ending
