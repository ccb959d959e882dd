"""How kernels are compiled and cached.

A kernel has one signature, read from its annotations, and is compiled on first use. None counts
references or holds the GIL: all memory belongs to the records of `memory`.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import caching, registry
from numba.misc.appdirs import AppDirs
from numpy.typing import NDArray

F = TypeVar("F", bound=Callable[..., Any])

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Vectors = NDArray[np.float32]

_TYPES: dict[Any, Any] = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: types.Bytes(types.uint8, 1, "C", readonly=True),
    Ints: types.Array(types.int64, 1, "C", readonly=True),
    Floats: types.Array(types.float64, 1, "C", readonly=True),
    Vectors: types.Array(types.float32, 2, "C", readonly=True),
    **{t: numba.from_dtype(t) for t in (np.uint8, np.int8, np.uint16, np.int32, np.float32)},
}


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if annotation in _TYPES:
        return _TYPES[annotation]
    if origin := get_origin(annotation):
        return origin.numba_type_of(numba_type(annotation.__args__[0]))
    return annotation._numba_type_


@cache
def _cache_folder() -> str | None:
    """A writable folder named after all kernel sources, since Numba misses changed callees."""
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    homes = [
        AppDirs("l3m-fast", False).user_cache_dir,
        str(Path(__file__).parents[1] / "__pycache__"),
    ]
    for home in (
        [numba.config.CACHE_DIR] if numba.config.CACHE_DIR else filter(os.path.isabs, homes)
    ):
        folder = os.path.join(home, f"kernels-{digest.hexdigest()[:16]}")
        try:
            os.makedirs(folder, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError:
            continue
        return folder
    return None


class _Locator(caching.UserWideCacheLocator):  # type: ignore[misc]
    def get_cache_path(self) -> str | None:
        return _cache_folder()

    def get_source_stamp(self) -> int:
        return 0


class _CacheImpl(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _CacheImpl

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import everything needed to compile, which doubles the start-up time.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


@cache
def _announce() -> None:
    once = "this happens once" if _cache_folder() else "set NUMBA_CACHE_DIR to keep the result"
    logging.getLogger("l3m_fast").warning("Compiling for this processor; %s.", once)


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        shared = {"nopython": True, "_nrt": False, "error_model": "numpy", "fastmath": False}
        super().__init__(function, targetoptions=shared | {"no_cfunc_wrapper": True} | options)

    def build(self, cached: bool) -> Any:
        """Compile the annotated signature, or load it from the cache."""
        with numba.core.compiler_lock.global_compiler_lock:
            if not self.overloads:
                hints = get_type_hints(self.py_func)
                if cached and _cache_folder():
                    self._cache = _Cache(self.py_func)
                self.compile(tuple(numba_type(hints[name]) for name in hints if name != "return"))
                self.disable_compile()
        return next(iter(self.overloads.values())).entry_point

    def get_call_template(self, args: Any, kws: Any) -> Any:
        _announce()
        self.build(cached=False)
        return super().get_call_template(args, kws)


def kernel(function: F) -> F:
    """A kernel that only other kernels call."""
    return cast(F, _Kernel(function, no_cpython_wrapper=True))


def unordered_kernel(function: F) -> F:
    """A kernel whose sums may run in any order: they are exact, or only feed a padded bound."""
    return cast(F, _Kernel(function, no_cpython_wrapper=True, fastmath={"reassoc", "nsz"}))


def entry(function: F) -> F:
    """A kernel that Python calls. Types go unchecked: arrays must be C-contiguous, as annotated."""
    compiled: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            compiled = _Kernel(function, nogil=True).build(cached=True)
        return compiled(*arguments)

    return cast(F, call)
