"""Resolve the parts that the options request, and the input of each."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from shapelearn.errors import (
    Choice,
    ChoiceNeeded,
    InvalidParameterError,
    Remedy,
    ShapelearnError,
    format_truncated_list,
)
from shapelearn.formats.registry import detect_format
from shapelearn.loading.classification import classify_inputs
from shapelearn.loading.names import get_file_stem, get_natural_sort_key
from shapelearn.loading.options import InputOptions

MAX_PART_COUNT = 40
_LABELS = re.compile(r"\d+(,\d+)*")


def resolve_parts(inputs: Sequence[Path], options: InputOptions) -> dict[str, str]:
    """Return each part's selector by name. A selector is labels, a directory, a file pattern or a structure."""
    partitions = [text.partition("=") for text in options.parts or _infer_parts(inputs, options)]
    parts = {
        (name.strip() if is_named else derive_part_name(name)): (selector if is_named else name)
        for name, is_named, selector in partitions
    }
    if len({name.casefold() for name in parts}) < len(partitions) or not all([*parts, *parts.values()]):
        raise InvalidParameterError(
            "parts", options.parts, reason="needs a unique name for each part, as in left=3 and right=1"
        )
    if invalid_names := [name for name in parts if re.search(r'[<>:"/\\|?*]', name) or not name.strip(". ")]:
        raise ShapelearnError(f"{invalid_names[0]!r} cannot name a part, since exports use it as a directory name.")
    if not 2 <= len(parts) <= MAX_PART_COUNT:
        raise ShapelearnError(
            f"A model of several parts takes 2 to {MAX_PART_COUNT}, and there are {len(parts)}: "
            f"{format_truncated_list(parts)}. "
            "Give several labels, structures or directories.",
            Remedy("specify each part", "parts"),
        )
    directories = {directory.name for directory in _list_directories(inputs)}
    if any(selector.isdecimal() and selector not in directories for selector in parts.values()) and not options.labels:
        # Curves and ShapeWorks domains are numbered too.
        structures = _find_structure_names(inputs, options)
        parts = {
            name: _mark_structure(selector) if selector in structures else selector for name, selector in parts.items()
        }
    unresolved = [
        selector
        for selector in parts.values()
        if selector not in directories and not _LABELS.fullmatch(selector) and not _is_pattern(selector)
    ]
    if unresolved and directories & set(parts.values()):
        raise ShapelearnError(
            f"There is no directory {unresolved[0]!r} for that part, only {format_truncated_list(sorted(directories))}."
        )
    return parts


def resolve_part_input(
    selector: str, inputs: Sequence[Path], options: InputOptions
) -> tuple[Sequence[Path], InputOptions]:
    """Return the inputs and options that load the part that `selector` specifies."""
    if directories := [directory for directory in _list_directories(inputs) if directory.name == selector]:
        return directories, options
    if _LABELS.fullmatch(selector):
        return inputs, replace(options, labels=tuple(map(int, selector.split(","))))
    if _is_pattern(selector):
        return inputs, replace(options, pattern=selector)
    return inputs, replace(options, structures=(*selector.split("|"), ""))


def _infer_parts(inputs: Sequence[Path], options: InputOptions) -> list[str]:
    """Return a selector for each of the labels, or else of the structures, or else of the directories."""
    if len(options.labels or ()) > 1:
        return list(map(str, options.labels or ()))
    if len(structures := list(filter(None, options.structures or ()))) > 1:
        return list(map(_mark_structure, structures))
    directories = [path for path in inputs if path.is_dir()] if len(inputs) > 1 else _list_directories(inputs)[1:]
    directories = [directory for directory in directories if _list_shape_files(directory)]
    files = sorted(
        {name for directory in directories for name in _list_shape_files(directory)}, key=get_natural_sort_key
    )
    names = [directory.name for directory in directories]
    if 1 < len(files) <= len(directories):
        raise ChoiceNeeded(
            f"There are {len(directories)} directories, and {len(files)} file names in them. Which are the parts?",
            "parts",
            tuple(
                Choice(f"the {noun}: {format_truncated_list(values)}", tuple(values))
                for noun, values in (("files", files), ("directories", names))
            ),
        )
    return names if len(names) > 1 else list(map(_mark_structure, _find_structure_names(inputs, options))) or names


def _find_structure_names(inputs: Sequence[Path], options: InputOptions) -> list[str]:
    """Return the names of the curves, structures or domains in the input files, if a file has several."""
    try:
        classify_inputs(inputs, replace(options, structures=None, parts=None, as_parts=None))
    except ChoiceNeeded as question:
        if question.option == "structures":
            return [cast(tuple[str], choice.value)[0] for choice in question.choices]
    return []


def _mark_structure(name: str) -> str:
    """Append the separator of alternative names if `name` would be parsed as labels or as a file pattern."""
    return f"{name}|" if _LABELS.fullmatch(name) or _is_pattern(name) else name


def _list_directories(inputs: Sequence[Path]) -> list[Path]:
    """Return the directories among `inputs`, followed by their subdirectories."""
    roots = [path for path in inputs if path.is_dir()]
    return roots + [
        child for path in roots for child in sorted(path.iterdir()) if child.is_dir() and child.name[0] != "."
    ]


def _list_shape_files(directory: Path) -> list[str]:
    return [path.name for path in directory.iterdir() if path.name[0] != "." and detect_format(path)]


def _is_pattern(selector: str) -> bool:
    return not selector.endswith("|") and (bool(set("*?") & set(selector)) or detect_format(Path(selector)) is not None)


def derive_part_name(selector: str) -> str:
    if _LABELS.fullmatch(selector):
        return f"label_{selector.replace(',', '_')}"
    return (
        re.sub(r"[*?]", "", get_file_stem(Path(selector))).strip("_-. ")
        if _is_pattern(selector)
        else selector.split("|")[0]
    )
