"""Write a file so that it appears whole or not at all."""

import glob
import os
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

_TOKEN_BYTES = 4


def is_device(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a pipe, a terminal or the like, which takes each write as it comes."""
    return os.path.exists(path) and (
        not os.path.isfile(path) or os.fspath(path).startswith("/dev/std")
    )


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended well."""
    if is_device(path):
        with open(path, "ab") as device:
            yield device
        return
    target = _prepare(path)
    draft = target.with_name(_draft_name(target.name[:50], secrets.token_hex(_TOKEN_BYTES)))
    try:
        with open(draft, "xb") as file:
            with suppress(OSError):  # not every file system has locks
                _lock(file)
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def scratch_beside(path: str) -> IO[bytes]:
    """A file with no name, which no kill leaves behind. It fails now if `replacing` would later."""
    folder = None if is_device(path) else _prepare(path).parent
    try:
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        error.filename = path
        raise


def _prepare(path: str | os.PathLike[str]) -> Path:
    """Check that `path` may be replaced, remove the drafts that kills left, and resolve it."""
    target = Path(path).resolve()
    if target.exists():
        open(path, "ab").close()  # a rename would get past a read-only file
    drafts = _draft_name(glob.escape(target.name[:50]), "[0-9a-f]" * 2 * _TOKEN_BYTES)
    for draft in target.parent.glob(drafts):
        with suppress(OSError):
            with open(draft, "r+b") as file:
                _lock(file)
            draft.unlink()
    return target


def _draft_name(name: str, token: str) -> str:
    return f".{name}.{token}.part"


def _lock(draft: BinaryIO) -> None:
    """Raise OSError if a living process is writing it. Windows itself protects an open file."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(draft, fcntl.LOCK_EX | fcntl.LOCK_NB)
