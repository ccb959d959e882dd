"""An output file that each run appends to. A write that a kill cut short is completed."""

import json
import mmap
import os
from typing import BinaryIO


class Appender:
    """Opens the file for each write, so that it may be rotated. A new one starts with `header`."""

    def __init__(self, path: str, header: bytes = b"") -> None:
        self._path, self._header = path, header
        self._again: int | None = None
        with open(path, "a+b") as file:
            file.seek(0)
            if not header.startswith(file.read(len(header))):
                raise ValueError(f"{path}: cannot append to a table with other columns; rename it")

    def tell(self) -> int:
        """Where the next write is likely to start."""
        size = os.path.getsize(self._path) if os.path.exists(self._path) else 0
        return max(size, len(self._header))

    def rewind(self, place: int) -> None:
        """The next write was begun at `place` by an earlier run: skip what is already there."""
        self._again = place

    def write(self, data: bytes | memoryview) -> int:
        with open(self._path, "a+b") as file:
            file.write(self._header[file.tell() :])
            done = self._already_there(file, bytes(data))
            if not done:
                self._end_line(file)
            file.write(data[done:])
            file.flush()
            os.fsync(file.fileno())
        return len(data)

    def flush(self) -> None:
        """Each write has reached the disk already."""

    def _already_there(self, file: BinaryIO, data: bytes) -> int:
        """How many leading bytes of `data` an earlier run wrote."""
        place, self._again = self._again, None
        if place is None:
            return 0
        file.seek(place)
        found = file.read(len(data))
        return len(found) if data.startswith(found) else 0

    def _end_line(self, file: BinaryIO) -> None:
        """End the file's last line, or remove it if it is the start of a cut-off answer."""
        if not file.seek(0, os.SEEK_END):
            return
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = content.rfind(b"\n") + 1
            tail = content[start:]
        if _is_half_an_answer(tail):
            file.truncate(start)
        elif tail:
            file.write(b"\n")


def _is_half_an_answer(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return bool(line) and any(head.startswith(line[:6]) for head in (b'{"id":', b'{"erro'))
    return False
