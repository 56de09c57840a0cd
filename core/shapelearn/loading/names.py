"""Build subject names that are unique and valid as file names on every file system."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import cache
from itertools import accumulate
from pathlib import Path

from shapelearn.formats.registry import get_suffix

_UNSAFE_CHARACTERS = re.compile(r'[<>:"/\\|?*\x00-\x1f\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", re.IGNORECASE)
# Of the 255 bytes that file systems allow, this reserves some for a number and an export's suffix.
_MAX_NAME_BYTES = 200


def get_file_stem(path: Path) -> str:
    """Return the name of `path` without its format's suffix."""
    return path.name[: len(path.name) - len(get_suffix(path))]


def get_natural_sort_key(text: str) -> tuple[list[str | int], str]:
    """Return a key that sorts slice2 before slice10."""
    parts = re.split(r"(\d+)", text.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def build_shape_names(paths: Sequence[Path]) -> list[str]:
    """Return a name for each of the distinct `paths`: its stem, or the directories that differ if stems repeat."""
    paths_by_stem = defaultdict(list)
    for path in paths:
        paths_by_stem[_fold_case(get_file_stem(path))].append(path)
    names = {}
    for group in paths_by_stem.values():
        for path, parts in zip(group, _find_differing_directories(group), strict=True):
            # The stem is dropped only if all paths share it.
            components = parts if len(paths_by_stem) == 1 and parts else [*parts, get_file_stem(path)]
            names[path] = _sanitise_name("_".join(components))
    counts = Counter(map(_fold_case, names.values()))
    used_names = {name for name, count in counts.items() if count == 1}
    for path in sorted(paths):
        if counts[_fold_case(names[path])] > 1:
            base = names[path] = _sanitise_name(f"{names[path]}{get_suffix(path).replace('.', '_')}")
            number = 1
            while _fold_case(names[path]) in used_names:
                number += 1
                names[path] = f"{base}_{number}"
            used_names.add(_fold_case(names[path]))
    return [names[path] for path in paths]


def build_record_names(records: Sequence[tuple[Path, str]]) -> list[str]:
    """Return a unique name for each (path, record name). The file's name replaces "", and is prefixed to repeats."""
    paths = list(dict.fromkeys(path for path, _ in records))
    file_names = dict(zip(paths, build_shape_names(paths), strict=True))
    names = [_sanitise_name(record) if record else file_names[path] for path, record in records]
    if len(paths) > 1 and len(set(map(_fold_case, names))) < len(names):
        names = [
            _sanitise_name(f"{file_names[path]}_{record}") if record else file_names[path] for path, record in records
        ]
    used_names, occurrences = set(map(_fold_case, names)), Counter[str]()
    for index, name in enumerate(names):
        occurrences[_fold_case(name)] += 1
        if (number := occurrences[_fold_case(name)]) > 1:
            while _fold_case(f"{name}_{number}") in used_names:
                number += 1
            names[index] = f"{name}_{number}"
            used_names.add(_fold_case(names[index]))
    return names


def build_name_finder(names: Collection[str]) -> Callable[[str], str | None]:
    """Return a function from a cell, which may be a file's name or path, to the one of `names` that it means.

    Matching ignores case and leading zeros, which spreadsheets drop.
    """

    def get_match_key(name: str) -> str:
        return name.lstrip("0") if name.isdecimal() else _fold_case(name)

    counts = Counter(map(get_match_key, names))
    unambiguous = {get_match_key(name): name for name in names if counts[get_match_key(name)] == 1}

    def find_name(cell: str) -> str | None:
        if cell in names or not cell:
            return cell or None
        candidates = _sanitise_name(cell), get_file_stem(Path(cell.replace("\\", "/"))) or cell
        matches = [name for name in candidates if name in names] + [
            unambiguous.get(get_match_key(candidate)) for candidate in candidates
        ]
        return next(filter(None, matches), None)

    return cache(find_name)


def _find_differing_directories(paths: list[Path]) -> list[list[str]]:
    """Return each path's directory names, without the leading and trailing ones that all `paths` share."""
    directories = [list(path.parent.parts) for path in paths]
    for end in (0, -1):
        while all(directories) and len({parts[end] for parts in directories}) == 1:
            for parts in directories:
                del parts[end]
    return directories


def _sanitise_name(name: str) -> str:
    name = _UNSAFE_CHARACTERS.sub("_", unicodedata.normalize("NFC", name))
    byte_counts = accumulate(len(character.encode()) for character in name)
    name = name[: sum(count <= _MAX_NAME_BYTES for count in byte_counts)].strip(" .")
    return _WINDOWS_DEVICE.sub(r"\1_", name) or "shape"


def _fold_case(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
