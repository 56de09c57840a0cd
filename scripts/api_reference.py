"""Write docs/api.md from the docstrings of the public names. A test fails if that page is out of date.

.venv/bin/python scripts/api_reference.py
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import shapelearn
from shapelearn import frontend

PAGE_PATH = Path(__file__).resolve().parents[1] / "docs" / "api.md"
RETURNED_TYPES = "Landmarks Columns Sides Cuts Subject Skipped Comparison Evaluation Fits Completion Transfer"
"""Classes that users receive from the public functions and do not construct."""
INTRODUCTION = """# API reference

This page is generated from the docstrings by `scripts/api_reference.py`. [Python](python.md) introduces the API with
examples. Array shapes are given as (rows, columns, ...), and `dim` is 2 or 3."""
_SECTION_PATTERN = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.MULTILINE)
_LIST_SECTIONS = {"Parameters", "Other Parameters", "Attributes", "Returns", "Yields", "Raises"}


def format_docstring(docstring: str) -> str:
    """Return a numpydoc `docstring` as Markdown."""
    summary, *sections = _SECTION_PATTERN.split(docstring.replace("``", "`") + "\n")
    blocks = [summary.strip()]
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        blocks += [f"*{title}*", _format_entries(body) if title in _LIST_SECTIONS else body.strip()]
    return "\n\n".join(blocks)


def _format_entries(body: str) -> str:
    entries = []
    for heading, description in re.findall(r"^(\S.*)\n((?:[ ]+.*\n|\n)*)", body, re.MULTILINE):
        name, _, type_name = heading.partition(" : ")
        label = f"`{name}` ({type_name})" if type_name else f"`{name}`"
        entries.append(f"- {label}: {' '.join(description.split())}".removesuffix(": "))
    return "\n".join(entries)


def format_signature(definition: ast.FunctionDef) -> str:
    """Return the name and parameters of `definition`, without annotations or `self`."""
    for argument in ast.walk(definition.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{definition.name}({re.sub(r'^(self|cls)(, |$)', '', ast.unparse(definition.args))})"


def iterate_member_blocks(definition: ast.ClassDef) -> Iterator[str]:
    """Yield the Markdown for each documented public field, property and method of a class."""
    for node, following in pairwise([*definition.body, ast.Pass()]):
        if isinstance(node, ast.AnnAssign) and isinstance(following, ast.Expr):
            text = inspect.cleandoc(ast.literal_eval(following.value))
            yield f"**`{ast.unparse(node.target)}`** {format_docstring(text)}"
        elif isinstance(node, ast.FunctionDef) and not node.name.startswith("_") and (text := ast.get_docstring(node)):
            is_property = any(ast.unparse(decorator).endswith("property") for decorator in node.decorator_list)
            yield f"**`{node.name if is_property else format_signature(node)}`** {format_docstring(text)}"


def iterate_blocks(value: Any) -> Iterator[str]:
    """Yield the Markdown for one public function or class."""
    definition = ast.parse(textwrap.dedent(inspect.getsource(inspect.unwrap(value)))).body[0]
    yield f"### {definition.name}"
    if isinstance(definition, ast.FunctionDef):
        yield f"`{format_signature(definition)}`"
    yield format_docstring(ast.get_docstring(definition) or "")
    if isinstance(definition, ast.ClassDef):
        yield from iterate_member_blocks(definition)


def build_page() -> str:
    """Return the text of the API reference."""
    values = [getattr(shapelearn, name) for name in sorted(shapelearn.__all__)]
    groups = {
        "Functions": [value for value in values if not inspect.isclass(value)],
        "Classes": list(filter(inspect.isclass, values)),
        "Returned objects": [getattr(frontend, name) for name in RETURNED_TYPES.split()],
    }
    blocks = [INTRODUCTION]
    for title, members in groups.items():
        blocks += [f"## {title}", *(block for value in members for block in iterate_blocks(value))]
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE_PATH.write_text(build_page(), "utf-8")
