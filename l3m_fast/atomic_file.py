"""Write a file so that it appears whole or not at all."""

import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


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
