"""Keep a history from giving wrong answers after a call was cut short, closed it, or forked."""

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

CLOSED = "this clusterer is closed"
INTERRUPTED = "this clusterer was interrupted inside a block; start a new one"
FORKED = "this clusterer's state belongs to the process that opened it, not to a forked child"

_bound: "weakref.WeakKeyDictionary[Guard, Callable[[], None]]" = weakref.WeakKeyDictionary()


class Guard:
    """Callers hold `lock` around each call. `refusal` says why no more calls are taken, if so."""

    def __init__(self, refusal: str | None = None) -> None:
        self.lock, self.refusal = threading.RLock(), refusal

    def __reduce__(self) -> tuple[Any, ...]:
        return Guard, (self.refusal,)

    def check(self) -> None:
        if self.refusal:
            raise ValueError(self.refusal)

    def run(self, step: Callable[..., T], *arguments: Any, harmless: Any = ()) -> T:
        """Run a step that changes the history. If it raises, all later steps are refused.

        That is, unless it raises a `harmless` exception, which must mean that nothing has changed.
        """
        if self.refusal:
            raise ValueError(self.refusal)
        self.refusal = INTERRUPTED
        try:
            result = step(*arguments)
        except harmless:
            self.refusal = None
            raise
        self.refusal = None
        return result

    def bind_to_process(self, abandon: Callable[[], None]) -> None:
        """In a child that is forked from now on, call `abandon` and refuse every step."""
        _bound[self] = abandon


def _after_fork() -> None:
    for guard, abandon in _bound.items():
        if guard.refusal != CLOSED:
            guard.lock, guard.refusal = threading.RLock(), FORKED
            abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
