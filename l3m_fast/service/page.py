"""The report, rendered by a process of its own: a thread would take turns with the writer."""

import asyncio
import logging
import os
import subprocess
import sys

from starlette.exceptions import HTTPException

_RENDER = """
import os, sys
if hasattr(os, "nice"):
    os.nice(5)
from l3m_fast.report import render
sys.stdout.buffer.write(render(sys.argv[1]).encode())
"""


class Page:
    """One rendering at a time, and only for a reader who has seen a newer state than the last."""

    def __init__(self, path: str) -> None:
        self._path, self._html = path, b""
        self._shown = self._newest = -1
        self._rendering = asyncio.Lock()

    async def html(self, items: int) -> bytes:
        """A page of the state as it was after that many items, or later."""
        self._newest = max(self._newest, items)
        async with self._rendering:
            if self._shown < items:
                newest = self._newest
                self._html, self._shown = await asyncio.to_thread(self._render), newest
            return self._html

    def _render(self) -> bytes:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _RENDER, self._path],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        if done.returncode:
            logging.getLogger("l3m_fast").error(done.stderr.decode(errors="replace"))
            raise HTTPException(500, "the report could not be made; see the log")
        return done.stdout
