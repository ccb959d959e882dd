"""Keep compiled entries on disk, each in a file named after all that it was compiled from.

Numba's own cache misses a change to a callee in another file, trusts a damaged file, and does not
read a folder that it cannot write to.
"""

import contextlib
import hashlib
import os
import pickle
import re
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import compiler, registry, serialize
from numba.misc.appdirs import AppDirs

from l3m_fast.engine.runtime.processor import FAMILY, TARGET

_ENGINE = Path(__file__).parents[1]
_IMPORT = re.compile(rb"^ *(?:from|import) l3m_fast\.engine\.?([\w.]*)", re.MULTILINE)
_SETTINGS = ("BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT")
_CHECKSUM = hashlib.sha256().digest_size


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A source file's hash, and the engine's files that it imports. A package stands for all."""
    text, imported = source.read_bytes(), []
    for name in _IMPORT.findall(text):
        path = _ENGINE.joinpath(*name.decode().split("."))
        imported += sorted(path.rglob("*.py")) if path.is_dir() else [path.with_suffix(".py")]
    return hashlib.sha256(text).digest(), imported


def _paths(function: Callable[..., Any]) -> list[Path]:
    """Where an entry's file may be, in order of preference."""
    sources = [Path(sys.modules[function.__module__].__file__ or "")]
    for source in sources:
        sources += [path for path in dict.fromkeys(_read(source)[1]) if path not in sources]
    inputs = (
        [_read(source)[0] for source in sources],
        (sys.implementation.cache_tag, numba.__version__, llvmlite.__version__),
        [getattr(numba.config, name) for name in _SETTINGS],
        (TARGET, FAMILY),
    )
    name = f"{function.__name__}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:24]}.kernel"
    if numba.config.CACHE_DIR:
        return [Path(numba.config.CACHE_DIR, name)]
    homes = Path(AppDirs("l3m-fast", False).user_cache_dir), _ENGINE / "__pycache__"
    return [home / name for home in homes if home.is_absolute()]


def load(function: Callable[..., Any]) -> Any:
    """An entry's `CompileResult`, or None if no sound copy is cached."""
    for path in _paths(function):
        with contextlib.suppress(OSError):
            data = path.read_bytes()
            if hashlib.sha256(data[_CHECKSUM:]).digest() == data[:_CHECKSUM]:
                context = registry.cpu_target.target_context
                return compiler.CompileResult._rebuild(context, *pickle.loads(data[_CHECKSUM:]))
    return None


def save(function: Callable[..., Any], result: Any) -> bool:
    """Write an entry's file to the first folder that takes it. Returns whether one did."""
    data = serialize.dumps(result._reduce())
    for path in _paths(function):
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(hashlib.sha256(data).digest() + data)
            os.replace(draft, path)
            return True
        except OSError:
            with contextlib.suppress(OSError):
                draft.unlink()
    return False
