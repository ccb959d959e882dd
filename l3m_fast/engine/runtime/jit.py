"""The decorators that turn Python functions into kernels, which run as machine code.

A kernel has one signature, read from its annotations, and is compiled on first use. Kernels do
not hold the GIL, and cannot create arrays: all their memory belongs to the records of `memory`.
"""

import logging
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import registry
from numba.core.compiler_lock import global_compiler_lock
from numpy.typing import NDArray

from l3m_fast.engine.runtime import kernel_cache
from l3m_fast.engine.runtime.compiler import translate

F = TypeVar("F", bound=Callable[..., Any])

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Vectors = NDArray[np.float32]

_NARROW = (np.uint8, np.int8, np.uint16, np.int16, np.int32, np.float32)
_TYPES: dict[Any, Any] = {
    int: types.int64,
    float: types.float64,
    bool: types.boolean,
    bytes: types.Bytes(types.uint8, 1, "C", readonly=True),
    Ints: types.Array(types.int64, 1, "C", readonly=True),
    Floats: types.Array(types.float64, 1, "C", readonly=True),
    Vectors: types.Array(types.float32, 2, "C", readonly=True),
    **{t: numba.from_dtype(t) for t in _NARROW},
}


def numba_type(annotation: Any) -> Any:
    """The Numba type that an annotation stands for."""
    if annotation in _TYPES:
        return _TYPES[annotation]
    if origin := get_origin(annotation):
        return origin.numba_type_of(numba_type(annotation.__args__[0]))
    return annotation._numba_type_


def _argument_types(function: Callable[..., Any]) -> tuple[Any, ...]:
    hints = get_type_hints(function)
    return tuple(numba_type(hints[name]) for name in hints if name != "return")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("l3m_fast").warning(message)


class _Kernel(registry.CPUDispatcher):  # type: ignore[misc]
    """Translated when the first caller is compiled. Each entry gets its own machine code for it."""

    def get_call_template(self, args: Any, kws: Any) -> Any:
        if not self.overloads:
            arguments = _argument_types(self.py_func)
            result = translate(
                self.py_func, arguments, no_cpython_wrapper=True, **self.targetoptions
            )
            self.targetctx.insert_user_function(self.py_func, result.fndesc, [result.library])
            self.overloads[arguments] = result._replace(entry_point=self.py_func)
            self.disable_compile()
        return super().get_call_template(args, kws)


def kernel(function: F) -> F:
    """A kernel that only other kernels call."""
    return cast(F, _Kernel(function, targetoptions={}))


def unordered_kernel(function: F) -> F:
    """A kernel whose sums the compiler may reorder, so that they vectorise.

    Use it only where the order cannot change an answer: for whole numbers, or for a bound that
    has a margin for rounding.
    """
    return cast(F, _Kernel(function, targetoptions={"fastmath": {"reassoc", "nsz"}}))


@global_compiler_lock  # type: ignore[untyped-decorator]
@cache
def compiled(function: Callable[..., Any]) -> Any:
    """An entry's `CompileResult`, from the cache on disk if it is there."""
    result = kernel_cache.load(function)
    if result is None:
        _warn_once("Compiling for this processor; this happens once.")
        result = translate(function, _argument_types(function), nogil=True)
        if not kernel_cache.save(function, result):
            _warn_once(
                "The compiled code cannot be kept; set NUMBA_CACHE_DIR to a writable folder."
            )
    return result


def entry(function: F) -> F:
    """A kernel that Python calls. Types go unchecked: arrays must be C-contiguous, as annotated."""
    machine_code: Any = None

    @wraps(function)
    def call(*arguments: Any) -> Any:
        nonlocal machine_code
        if machine_code is None:
            machine_code = compiled(function).entry_point
        return machine_code(*arguments)

    return cast(F, call)
