"""Answers to a file or to standard output, as JSON Lines or CSV by the file's name."""

import gzip
import io
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import PurePath
from typing import Any

from l3m_fast.atomic_file import is_device, replacing, scratch_beside
from l3m_fast.io.sinks.appending import Appender
from l3m_fast.io.sinks.json_lines import JsonLinesWriter
from l3m_fast.io.sinks.output_files import STDOUT, protect_inputs, protect_state
from l3m_fast.io.sinks.output_rows import ANSWER, ERROR, Writer
from l3m_fast.io.sinks.table_writer import TableWriter
from l3m_fast.io.sinks.whole_file import Spool, StoriesOf

__all__ = ["STDOUT", "FileOutput", "protect_inputs", "protect_state"]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
_UNWRITABLE = (".parquet", ".npy", ".xlsx", ".xls", ".zip", ".bz2", ".xz", ".zst")


class FileOutput:
    """The three ways to write to `path`: `streaming`, `whole` and `appending`.

    `keyed` says that the answers have keys, and `carry` that the input's own columns come along.
    """

    def __init__(self, path: str, keyed: bool, carry: bool) -> None:
        ending = PurePath(path.lower().removesuffix(".gz")).suffix
        if ending in _UNWRITABLE:
            raise ValueError(f"{path}: cannot write {ending} files; use .jsonl, .csv or .tsv")
        self._path, self._keyed = path, keyed
        self._delimiter, self._zipped = _DELIMITERS.get(ending), path.lower().endswith(".gz")
        # A carried column may first appear in the last record, but is named in the first line.
        self._late_header = bool(self._delimiter and carry)
        self.is_stream = path == STDOUT or (is_device(path) and not self._late_header)
        """It takes each answer as it comes, as a pipe or a terminal does."""

    @contextmanager
    def streaming(self) -> Iterator[Writer]:
        with self._opened() as file:
            yield self._writer(file, story=False)

    @contextmanager
    def whole(self, stories_of: StoriesOf) -> Iterator[Writer]:
        """A writer whose file appears when the block ends well."""
        with scratch_beside(self._path) as scratch:
            yield (spool := Spool(scratch, bool(self._delimiter)))
            with self._opened() as file:
                writer = self._writer(file, story=True, carried=tuple(spool.carried))
                for rows in spool.final_rows(stories_of):
                    writer.write(rows)

    def appending(self) -> tuple[Writer, Appender]:
        """A writer that adds to a regular file as it goes, and that file."""
        path = self._path
        if self._zipped:
            raise ValueError(f"{path}: cannot append to a gzip file, which a kill would break")
        if self._late_header:
            raise ValueError(f"{path}: carried columns cannot be appended to a table; use .jsonl")
        self._writer(header := io.BytesIO(), story=False)
        file = Appender(path, header.getvalue())
        return self._writer(file, story=False, header=False), file

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        with ExitStack() as stack:
            path = self._path
            file = sys.stdout.buffer if path == STDOUT else stack.enter_context(replacing(path))
            yield stack.enter_context(gzip.GzipFile("", "wb", 1, file, 0)) if self._zipped else file

    def _writer(
        self, file: Any, story: bool, carried: tuple[str, ...] = (), header: bool = True
    ) -> Writer:
        if not self._delimiter:
            return JsonLinesWriter(file, story)
        wanted = {"key": self._keyed, "story": story}
        ours = [name for name in ANSWER + ERROR if wanted.get(name, True)]
        writer = TableWriter(file, self._delimiter, ours, carried)
        if header:
            writer.write_header()
        return writer
