"""Stored values as a terminal should show them."""

import numpy as np

_WIDTH = 80
_JOINERS = "\u200c\u200d"
"""Python calls them unprintable, but Persian, Indic scripts and emoji are spelled with them."""


def printable(text: str) -> str:
    """Text with its control characters escaped, so that it cannot drive the terminal."""
    return "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)


def one_line(text: str) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split())
    return printable(line if len(line) <= _WIDTH else f"{line[:_WIDTH]}...")


def minute(seconds: float) -> str:
    """A time in UTC. NumPy, unlike `datetime`, takes any year that a wrong date may have.

    >>> minute(1e9)
    '2001-09-09 01:46'
    """
    return str(np.datetime64(int(seconds // 60), "m")).replace("T", " ")
