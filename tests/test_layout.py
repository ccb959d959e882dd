"""Imports run one way, so that each part can be read without those above it."""

import ast
import graphlib
from pathlib import Path

import l3m_fast

PACKAGE = Path(__file__).parents[1] / "l3m_fast"
LAYERS = [
    "extras atomic_file engine",
    "records",
    "results",
    "model",
    "embed",
    "history",
    "store distributed",
    "clusterer",
    "io",
    "metrics",
    "learn report sklearn",
    "service",
    "commands",
]
"""From the bottom up. A part imports only from itself, and from the layers below it."""
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts.split()}
MODULES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imported(module):
    """The package's modules that one imports anywhere, be it in a function or only for types."""
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and node.module == "l3m_fast":
            homes = (l3m_fast._HOMES.get(alias.name) or alias.name for alias in node.names)
            yield from (f"l3m_fast.{home}" for home in homes)
        elif isinstance(node, ast.ImportFrom) and node.module in MODULES:
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def part_of(module):
    return module.split(".")[1]


IMPORTS = {module: set(imported(module)) - {module} for module in MODULES if module != "l3m_fast"}
PAIRS = [(module, other) for module, others in IMPORTS.items() for other in others]


def test_no_part_imports_from_its_own_layer_or_above():
    upward = [
        (module, other)
        for module, other in PAIRS
        if part_of(module) != part_of(other) and LEVEL[part_of(other)] >= LEVEL[part_of(module)]
    ]
    assert upward == []


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(graphlib.TopologicalSorter(IMPORTS).static_order())) >= len(IMPORTS)


def test_only_history_touches_the_engines_core():
    """An encoder's kernels stand apart from the rest, and hold nothing of a stream."""
    engine = [pair for pair in PAIRS if pair[1].startswith("l3m_fast.engine")]
    users = {part_of(module) for module, other in engine if ".engine.encoder" not in other}
    assert users == {"engine", "history"}
