"""Checks that an output file would not overwrite an input or the state."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress

from l3m_fast.io.sources.byte_stream import status_of

STDOUT = "-"


def protect_inputs(output: str, inputs: Iterable[str]) -> None:
    """Raise ValueError if `output` is one of `inputs`, or a file in one that is a folder.

    Any other name for the same file counts too. "-" is a standard stream.
    """
    if output == STDOUT and sys.stdout is None:
        raise ValueError("standard output is closed; name a file to write with -o")
    try:
        target = os.stat(sys.stdout.fileno() if output == STDOUT else output)
    except OSError:
        return
    for name in inputs if stat.S_ISREG(target.st_mode) else ():
        if output != STDOUT and os.path.isdir(name) and _is_inside(output, name):
            raise _overwrites(f"a file of the folder {name}")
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


def _is_inside(path: str, folder: str) -> bool:
    return os.path.realpath(path).startswith(os.path.join(os.path.realpath(folder), ""))


def _overwrites(name: str) -> ValueError:
    return ValueError(f"the output would overwrite {name}; write to another file")
