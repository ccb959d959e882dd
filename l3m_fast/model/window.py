"""How far back an item may link."""

import math
import operator
import re
from datetime import timedelta
from typing import NamedTuple

DURATION_CAP = 1_000_000
"""The most items that a duration window keeps, per key."""

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}

WindowLike = int | str | timedelta


class Window(NamedTuple):
    """The items that can be linked to: at most the latest `count`, none older than `seconds`."""

    count: int = 1 << 62  # type: ignore[assignment]
    seconds: float = math.inf

    @classmethod
    def parse(cls, window: WindowLike | None) -> "Window":
        """From a count, a duration such as "7d", or "all" or None for no limit."""
        if window is None or window == "all":
            return cls()
        seconds = count = 0.0
        if isinstance(window, timedelta):
            seconds = window.total_seconds()
        elif isinstance(window, str):
            if found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", window.strip().lower()):
                seconds = float(found[1]) * _SECONDS[found[2]]
            elif window.strip().isdecimal():
                count = int(window)
        elif hasattr(window, "__index__") and not isinstance(window, bool):
            count = operator.index(window)
        if seconds > 0:
            return cls(DURATION_CAP, seconds)
        if count > 0:
            return cls(min(int(count), 1 << 59))
        raise ValueError(
            "window must be a count such as 5000, a duration such as 7d (s, m, h, d or w) "
            f"or all, not {window!r}"
        )

    def shown(self) -> int | str:
        """The window as a person would write it."""
        unit = max(
            (u for u in "smhd" if not self.seconds % _SECONDS[u]), key="smhd".index, default=""
        )
        return f"{self.seconds / _SECONDS[unit]:.0f}{unit}" if unit else self.spelled() or "all"

    def spelled(self) -> int | str | None:
        """The window as a count or a duration that `parse` accepts; None for no limit."""
        if self.seconds < math.inf:
            return f"{self.seconds:f}".rstrip("0").rstrip(".") + "s"
        return None if self == Window() else self.count
