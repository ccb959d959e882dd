"""Open an input, undo any gzip, and read its bytes in blocks as they arrive."""

import codecs
import gzip
import io
import os
import re
import select
import stat
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from l3m_fast.records import Fields
from l3m_fast.records.values import MAX_RECORD

STDIN = "-"
BLOCK = 1 << 21
TOO_LONG = f"the record is over the limit of {MAX_RECORD >> 20} MiB"

_HEAD = 8192
_MAX_COPY = 4 << 30
_LONE_RETURN = re.compile(rb"\r(?!\n)")


class Damaged(ValueError):
    """The rest of an input cannot be read."""


class File(NamedTuple):
    """An input that is not yet open. A pipe has no size."""

    name: str
    size: int | None
    open: Callable[[], Any]
    in_folder: bool = False

    @property
    def shown(self) -> str:
        return "<stdin>" if self.name == STDIN else shown_name(self.name)


@dataclass
class Stream:
    """An open input. `file` gives its content, and `raw` the bytes under any gzip."""

    name: str
    encoding: str | None
    fields: Fields
    file: Any
    raw: Any
    size: int | None
    in_folder: bool
    format: str = ""

    def head(self) -> bytes:
        """The first bytes, which stay unread. From a pipe, those that have arrived."""
        with unzipping():
            return bytes(self.file.peek(_HEAD)[:_HEAD])

    def progress(self) -> float:
        """The share of a regular file that has been read."""
        return min(1.0, self.raw.tell() / self.size) if self.size else 0.0

    @property
    def undecodable(self) -> str:
        """The message for bytes that are not text."""
        return (
            f"the bytes are not {self.encoding or 'UTF-8'} text; "
            "name the file's encoding with --encoding, such as cp1252 or utf-16"
        )

    def blocks(self, limit: int = BLOCK) -> Iterator[bytes]:
        """The content in blocks. From a pipe, a block holds only what has already arrived."""
        while True:
            parts, size = [], 0
            try:
                with unzipping():
                    while size < limit and (not size or self.is_ready()):
                        if not (part := self.file.read1(limit - size)):
                            break
                        parts.append(part)
                        size += len(part)
            except Damaged:
                yield b"".join(parts)
                raise
            if size:
                yield b"".join(parts)
            if not part:
                return

    @contextmanager
    def seekable(self, limit: int = _MAX_COPY) -> Iterator[Any]:
        """The input itself if it is a plain file, else a temporary copy of what is left of it."""
        if self.size is not None and isinstance(self.file, io.BufferedReader):
            yield self.file
            return
        with tempfile.TemporaryFile() as copy:
            for block in self.blocks():
                if copy.tell() + copy.write(block) > limit:
                    raise Damaged(f"it is over the limit of {limit >> 20:,} MiB; unpack it first")
            copy.seek(0)
            yield copy

    def is_ready(self, patience: float = 0) -> bool:
        """Whether there is more to read or the input has ended, within `patience` seconds."""
        try:
            return self.size is not None or bool(select.select([self.raw], [], [], patience)[0])
        except (OSError, ValueError):  # not every system can poll a pipe
            return patience > 0

    def text_blocks(self) -> Iterator[bytes]:
        """The content as UTF-8, unchecked, with "\\n" for line ends and no byte-order mark."""
        blocks = self.blocks() if self.encoding is None else self._recoded(self.encoding)
        head: bytes | None = b""
        after_return = False
        for block in blocks:
            if head is not None:
                head += block
                if codecs.BOM_UTF8.startswith(head):
                    continue
                block, head = head.removeprefix(codecs.BOM_UTF8), None
                # Lines cut at single bytes would be garbage, each with an error of its own.
                if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or 0 in block[:4]:
                    raise Damaged(self.undecodable)
            if after_return:
                block = block.removeprefix(b"\n")
            after_return = block.endswith(b"\r")
            if b"\r" in block:
                block = _LONE_RETURN.sub(b"\n", block).replace(b"\r", b"")
            yield block

    def _recoded(self, encoding: str) -> Iterator[bytes]:
        # Bad bytes stay invalid in UTF-8, so that only their own record gets an error.
        try:
            for text in codecs.iterdecode(self.blocks(), encoding, "surrogateescape"):
                yield text.encode("utf-8", "surrogatepass")
        except UnicodeError:
            raise Damaged(self.undecodable) from None


@contextmanager
def unzipping() -> Iterator[None]:
    """Turn the ways in which reading gzip or zip fails into `Damaged`."""
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise Damaged(f"the gzip or zip data is cut off or damaged: {error}") from None


def status_of(name: str) -> os.stat_result | None:
    """`os.stat` of an input, or None for a standard input with no file behind it."""
    if name == STDIN and sys.stdin is None:
        raise OSError("standard input is closed; name a file to read")
    try:
        return os.stat(sys.stdin.fileno() if name == STDIN else name)
    except io.UnsupportedOperation:
        return None


def shown_name(name: str) -> str:
    """A file's name, fit to print though its bytes may not be UTF-8."""
    return os.fsencode(name).decode(errors="replace")


def plain_file(name: str) -> File:
    """A file, or standard input for "-". Raises OSError if it is not there."""
    status = status_of(name)
    size = status.st_size if status and stat.S_ISREG(status.st_mode) else None
    return File(
        name, size, lambda: nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb")
    )


@contextmanager
def open_stream(source: File, encoding: str | None, fields: Fields) -> Iterator[Stream]:
    with ExitStack() as stack:
        with unzipping():
            raw = stack.enter_context(source.open())
            if not hasattr(raw, "peek"):
                raw = io.BufferedReader(raw)
                stack.callback(raw.detach)
            zipped = raw.peek(2).startswith(b"\x1f\x8b")
        file = stack.enter_context(gzip.GzipFile(fileobj=raw, mode="rb")) if zipped else raw
        yield Stream(source.shown, encoding, fields, file, raw, source.size, source.in_folder)


def whole_lines(blocks: Iterator[bytes]) -> Iterator[bytes | None]:
    """Runs of whole lines, without their last line end. None stands for one overlong line."""
    parts: list[bytes] = []
    size = 0
    for block in blocks:
        first, last = block.find(b"\n"), block.rfind(b"\n")
        size += len(block) if first < 0 else first
        if size > MAX_RECORD:
            parts.clear()
        if first < 0:
            parts.append(block)
            continue
        if size <= MAX_RECORD:
            yield b"".join([*parts, block[:last]])
        else:
            yield None
            if first < last:
                yield block[first + 1 : last]
        parts, size = [block[last + 1 :]], len(block) - last - 1
    if size:
        yield b"".join(parts) if size <= MAX_RECORD else None
