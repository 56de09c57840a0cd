"""ShapeWorks projects: one row per subject, with paths relative to the project file."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

from shapelearn.formats.text_lines import read_utf8_text
from shapelearn.formats.validation import NoShapeError, translate_read_errors
from shapelearn.formats.workbooks import read_sheets
from shapelearn.shapes.file_contents import DeferredShape, Record, Records

_SHAPE_PREFIXES = ("shape_", "segmentation_", "mesh_", "contour_")
_PREFIXES_BY_PRIORITY = (
    ("local_particles_",),
    ("world_particles_",),
    _SHAPE_PREFIXES,
    ("groomed_contour_", "groomed_"),
)
_FILE_SUFFIX = re.compile(r"\.[a-z][a-z0-9]*(\.gz)?$", re.I)


def is_workbook(path: Path) -> bool:
    rows = _read_data_rows(path, max_row_count=10)
    return any(_find_files(path, row, prefixes) for row in rows if "x" not in row for prefixes in _PREFIXES_BY_PRIORITY)


def read_workbook(path: Path) -> Records:
    return _build_records(path, _read_data_rows(path))


def _read_data_rows(path: Path, max_row_count: int | None = None) -> list[dict[str, str]]:
    """Return the rows of the sheet named data, or else of the first sheet, as ShapeWorks does."""
    sheets = read_sheets(path, max_row_count)
    if not sheets:
        return []
    header, *rows = sheets.get("data", next(iter(sheets.values()))).rows.values()
    return [dict(zip(header, row, strict=False)) for row in rows]


def read_project(path: Path) -> Records:
    with translate_read_errors("a ShapeWorks project"):
        return _build_records(path, json.loads(read_utf8_text(path))["data"])


def write_project(path: Path, rows: Sequence[Mapping[str, str]]) -> None:
    project = {"data": rows, "groom": {}, "optimize": {}, "project": {"version": "2"}}
    path.write_text(json.dumps(project, indent=1), encoding="utf-8")


def _build_records(path: Path, rows: Sequence[Mapping[str, str]]) -> Records:
    if not rows:
        raise NoShapeError("it is a ShapeWorks project with no subjects")
    present_prefixes = (
        candidate_prefixes
        for candidate_prefixes in _PREFIXES_BY_PRIORITY
        if any(_find_files(path, row, candidate_prefixes) for row in rows)
    )
    prefixes = next(present_prefixes, _SHAPE_PREFIXES)
    records: list[Record] = []
    for row in rows:
        files = _find_files(path, row, prefixes)
        name_sources = [*_find_files(path, row, _SHAPE_PREFIXES).values(), *files.values()]
        name = str(
            row.get("name") or (_FILE_SUFFIX.sub("", name_sources[0].name) if name_sources else len(records) + 1)
        )
        groups = {key.removeprefix("group_"): str(value) for key, value in row.items() if key.startswith("group_")}
        if str(row.get("excluded", "")).lower() in ("true", "1"):
            records.append(Record(name, error="the project excludes it"))
        else:
            records.append(Record(name, {part: DeferredShape(file) for part, file in files.items()}, metadata=groups))
    return Records(records)


def _find_files(project_path: Path, row: Mapping[str, str], prefixes: tuple[str, ...]) -> dict[str, Path]:
    """Return the files by domain name. A column such as shape_score holds no file, and old projects name no domain."""
    files = {}
    for key, value in row.items():
        prefix = next((prefix for prefix in prefixes if f"{key}_".startswith(prefix)), None)
        if prefix and isinstance(value, str) and _FILE_SUFFIX.search(value):
            files[key[len(prefix) :] or "1"] = project_path.parent / PureWindowsPath(value).as_posix()
    return files
