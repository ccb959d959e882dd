"""Optional libraries, imported only by the features that need them."""

import importlib
from types import ModuleType


class MissingExtra(ImportError):
    """A feature needs a library that is not installed."""


def require(module: str, extra: str) -> ModuleType:
    """Import `module`, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f"this needs the {extra!r} extra ({error}): "
            f'run pip install ".[{extra}]" in the l3m-fast checkout'
        ) from error
