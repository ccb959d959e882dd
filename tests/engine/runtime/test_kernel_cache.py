"""The cache on disk never serves stale or damaged machine code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import l3m_fast

CALLER = """
from l3m_fast.engine.deep.callee import answer
from l3m_fast.engine.runtime.jit import entry

@entry
def ask() -> int:
    return answer()
"""
CALLEE = """
from l3m_fast.engine.deep.constant import ANSWER
from l3m_fast.engine.runtime.jit import kernel

@kernel
def answer() -> int:
    return ANSWER
"""
NO_WRITING = """
import sys

def refuse(event, arguments):
    if event == "open" and "w" in str(arguments[1]):
        raise PermissionError(arguments[0])

sys.addaudithook(refuse)
"""


@pytest.fixture
def engine(tmp_path):
    """A copy of the runtime with one small entry, which calls a kernel in another folder."""
    engine = tmp_path / "l3m_fast/engine"
    shutil.copytree(Path(l3m_fast.__file__).parent / "engine/runtime", engine / "runtime")
    (engine / "deep").mkdir()
    (engine.parent / "__init__.py").touch()
    (engine / "caller.py").write_text(CALLER)
    (engine / "deep/callee.py").write_text(CALLEE)
    (engine / "deep/constant.py").write_text("ANSWER = 1")
    assert ask(engine) == (1, True)
    return engine


def ask(engine, before=""):
    """The entry's answer in a new process, and whether it had to be compiled."""
    root = engine.parents[1]
    code = f"{before}\nfrom l3m_fast.engine.caller import ask; print(ask())"
    env = os.environ | {"NUMBA_CACHE_DIR": str(root / "cache"), "PYTHONPATH": str(root)}
    done = subprocess.run(
        [sys.executable, "-B", "-c", code], cwd=root, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout), "Compiling" in done.stderr


def test_a_change_to_anything_that_an_entry_imports_compiles_it_again(engine):
    (engine / "unrelated.py").write_text("OTHER = 1")
    assert ask(engine) == (1, False)
    (engine / "deep/constant.py").write_text("ANSWER = 2")
    assert ask(engine) == (2, True)
    (engine / "deep/callee.py").write_text(CALLEE.replace("return ", "return -"))
    assert ask(engine) == (-2, True)


def test_a_damaged_file_is_compiled_again_and_replaced(engine):
    (file,) = (engine.parents[1] / "cache").iterdir()
    data = file.read_bytes()
    for damaged in (b"", data[:900], data[:900] + bytes([data[900] ^ 1]) + data[901:]):
        file.write_bytes(damaged)
        assert ask(engine) == (1, True)
    assert ask(engine) == (1, False)


def test_a_read_only_cache_is_used_and_what_it_lacks_is_compiled(engine):
    assert ask(engine, NO_WRITING) == (1, False)  # File modes would not stop root.
    (engine / "deep/constant.py").write_text("ANSWER = 2")
    assert ask(engine, NO_WRITING) == (2, True)
