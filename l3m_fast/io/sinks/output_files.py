"""Checks that an output file would not overwrite an input or the state."""

import os
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress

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
