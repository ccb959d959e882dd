"""Output files that appear whole or not at all, and never in place of an input."""

import os
import secrets
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from l3m_fast.io.sources.byte_stream import status_of

STDOUT = "-"


def protect_inputs(output: str, inputs: Iterable[str]) -> None:
    """Raise ValueError if `output` is one of `inputs`, under any name. "-" is a standard stream."""
    try:
        target = os.stat(sys.stdout.fileno() if output == STDOUT else output)
    except OSError:
        return
    for name in inputs if stat.S_ISREG(target.st_mode) else ():
        with suppress(OSError):
            if (source := status_of(name)) and os.path.samestat(source, target):
                raise _overwrites("standard input" if name == "-" else name)


def protect_state(output: str, state: str) -> None:
    """Raise ValueError if `output` is one of the state's files, which need not exist yet."""
    # While a writer runs, SQLite keeps the latest answers beside the state.
    for suffix in ("", "-wal", "-shm", "-journal", "-lock"):
        name = os.path.realpath(state) + suffix
        if os.path.realpath(output) == name:
            raise _overwrites(state + suffix)
        protect_inputs(output, [name])


def _overwrites(name: str) -> ValueError:
    return ValueError(f"the output would overwrite {name}; write to another file")


def is_device(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a pipe, a terminal or the like, which takes each write as it comes."""
    return os.path.exists(path) and (
        not os.path.isfile(path) or os.fspath(path).startswith("/dev/std")
    )


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once the block has ended well."""
    old = os.stat(path) if os.path.exists(path) else None
    if is_device(path):
        with open(path, "ab") as device:
            yield device
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.part")
    try:
        if old:
            open(path, "ab").close()  # a rename would get past a read-only file
        with open(draft, "xb") as file:
            if old:
                draft.chmod(stat.S_IMODE(old.st_mode))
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
