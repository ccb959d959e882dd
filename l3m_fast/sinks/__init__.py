"""Answers to a file or to standard output, as JSON Lines or CSV by the file's name."""

import gzip
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

from l3m_fast.sinks.delimited import TableWriter
from l3m_fast.sinks.files import STDOUT, protect_inputs, protect_state, replacing
from l3m_fast.sinks.json_lines import JsonLinesWriter

__all__ = ["STDOUT", "Writer", "open_writer", "protect_inputs", "protect_state", "replacing"]

Writer = JsonLinesWriter | TableWriter

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_UNWRITABLE = (".parquet", ".npy", ".xlsx", ".xls", ".zip", ".bz2", ".xz", ".zst")


@contextmanager
def open_writer(path: str, *, keyed: bool = False, carry: bool = False) -> Iterator[Writer]:
    """A writer whose file appears when the block ends well. "-" is standard output.

    `keyed` says that the answers have keys, and `carry` adds the input's own columns to them.
    """
    ending = PurePath(path.lower().removesuffix(".gz")).suffix
    if ending in _UNWRITABLE:
        raise ValueError(f"{path}: cannot write {ending} files; use .jsonl, .csv or .tsv")
    with ExitStack() as stack:
        file: Any = sys.stdout.buffer if path == STDOUT else stack.enter_context(replacing(path))
        if path.lower().endswith(".gz"):
            file = stack.enter_context(gzip.GzipFile("", "wb", 1, file, mtime=0))
        if ending in _DELIMITERS:
            yield stack.enter_context(TableWriter(file, _DELIMITERS[ending], keyed, carry))
        else:
            yield JsonLinesWriter(file, carry)
