"""Structural rules that import-linter cannot state."""

import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = {
    ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text("utf-8"))
    for base in (ROOT / "core", ROOT / "app")
    for path in base.rglob("*.py")
}


def list_imported_modules(tree):
    """Return the project's modules that `tree` imports, in functions and under TYPE_CHECKING too."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    pairs = [(node.module, f"{node.module}.{alias.name}") for node in imports for alias in node.names]
    return {submodule if submodule in SOURCES else module for module, submodule in pairs} & SOURCES.keys()


def test_modules_have_no_import_cycle():
    graph = {name: list_imported_modules(tree) for name, tree in SOURCES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_window_imports_only_the_public_interface():
    imported = set().union(*(list_imported_modules(tree) for name, tree in SOURCES.items() if "_app" in name))
    assert {name for name in imported if "_app" not in name} == {"shapelearn", "shapelearn.frontend"}


def test_only_the_command_line_names_flags():
    offending = [
        (name, node.value)
        for name, tree in SOURCES.items()
        if not name.startswith(("shapelearn.cli", "shapelearn_app.main"))
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(r"(^|\s)--[a-z]", node.value)
    ]
    assert offending == []
