"""The Python examples in the README, the docs and the docstrings run as they stand."""

import doctest
import importlib
import re
import runpy
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)  # not "python no-run"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def holding(marker, *patterns):
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return [
        path.relative_to(ROOT).as_posix() for path in paths if marker in path.read_text("utf-8")
    ]


def run_page(text, name):
    """Run a page's blocks in order, in one namespace. One with `>>>` must print what it shows."""
    names = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        code, line = block[1], text.count("\n", 0, block.start(1))
        if code.startswith(">>>"):
            session = doctest.DocTestParser().get_doctest(code, names, name, name, line)
            result = doctest.DocTestRunner(optionflags=FLAGS).run(session, clear_globs=False)
            assert not result.failed, f"{name}, line {line + 1}: the output differs"
            names = session.globs
        else:
            # The padding gives a traceback the page's own line numbers.
            exec(compile("\n" * line + code, name, "exec"), names)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", holding("```python\n", "README.md", "docs/*.md"))
def test_the_examples_of_a_page_run(page):
    run_page((ROOT / page).read_text("utf-8"), str(ROOT / page))


@pytest.mark.parametrize("source", holding(">>> ", "l3m_fast/**/*.py"))
def test_docstring_examples_print_what_they_show(source):
    name = source.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    result = doctest.testmod(importlib.import_module(name), optionflags=FLAGS)
    assert result.attempted and not result.failed


def test_blocks_share_their_names_and_a_wrong_one_fails():
    page = "```python\nx = 2\n```\n```python no-run\n1 / 0\n```\n```python\n>>> x + 1\n{}\n```\n"
    run_page(page.format(3), "page")
    with pytest.raises(AssertionError, match="line 8"):
        run_page(page.format(4), "page")


def test_the_demo_shows_every_item_once_and_most_stories_whole(capsys):
    stories = runpy.run_path("examples/demo.py")["stories"].values()
    shown = capsys.readouterr().out
    assert all(shown.count(item["title"]) == 1 for story in stories for item in story)
    found = [{item["id"] for item in story} for story in stories]
    true = {}
    for story in stories:
        for item in story:
            true.setdefault(item["label"], set()).add(item["id"])
    assert sum(story in found for story in true.values()) >= 0.75 * len(true)
