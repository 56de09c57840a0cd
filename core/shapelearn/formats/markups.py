"""Landmarks of one subject: 3D Slicer's .mrk.json, .fcsv and control-point tables, and Scalismo's JSON."""

import csv
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.table_numbers import parse_points
from shapelearn.formats.tables import TextTable
from shapelearn.formats.text_lines import read_utf8_text
from shapelearn.formats.validation import NoShapeError, translate_read_errors
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import to_lps
from shapelearn.shapes.file_contents import Record, Records, get_unit_fields, number_landmarks
from shapelearn.shapes.units import get_millimetres_per_unit

_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/Schema/"
    "markups-schema-v1.0.0.json#"
)
_FCSV_COLUMNS = "id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID"
# Slicer may leave a carriage return within a row, before its last, unnamed columns.
_BREAK_BEFORE_STATUS = re.compile(r"\n+(?=,\d,\d$)", re.MULTILINE)
# The other values of Slicer's position status are 0 (undefined), 1 (preview) and 3 (skipped).
_DEFINED_STATUS = "2"
# The control points of these markups are the centre of a box and the origin of a plane.
_NON_LANDMARK_TYPES = ("ROI", "Plane")
_SPACES = {"0": "RAS", "RAS": "RAS", "1": "LPS", "LPS": "LPS"}


def read_json(path: Path) -> Records:
    with translate_read_errors("landmarks in JSON"):
        contents = json.loads(read_utf8_text(path))
        if isinstance(contents, dict) and "markups" in contents:
            return _read_markups(
                [markup for markup in contents["markups"] if markup.get("type") not in _NON_LANDMARK_TYPES]
            )
        if isinstance(contents, list) and contents and "coordinates" in contents[0]:
            return _build_records([(str(entry["id"]), entry["coordinates"]) for entry in contents], "")
    raise NoShapeError("it holds neither Slicer's markups nor Scalismo's landmarks")


def read_fcsv(path: Path) -> Records:
    lines = [line.strip() for line in _BREAK_BEFORE_STATUS.sub("", read_utf8_text(path)).split("\n")]
    # A spreadsheet pads the header's lines with commas.
    entries = (line[1:].rstrip(",").partition("=") for line in lines if line.startswith("#"))
    header = {key.strip().lower(): value.strip() for key, _, value in entries}
    columns = header.get("columns", _FCSV_COLUMNS).lower().replace(" ", "").split(",")
    if columns[-1] == "associatednodeid":
        columns.append("status")
    with translate_read_errors("Slicer's .fcsv"):
        rows = {
            number: dict.fromkeys(columns, "") | dict(zip(columns, next(csv.reader([line])), strict=False))
            for number, line in enumerate(lines, 1)
            if line.strip(",") and not line.startswith("#")
        }
        unplaced_lines = {line for line, row in rows.items() if row.get("status", "") not in ("", _DEFINED_STATUS)}
        return _parse_rows(rows, "xyz", unplaced_lines, ",", _parse_space(header.get("coordinatesystem", "RAS")))


def is_control_point_header(header: list[str]) -> bool:
    return bool(_find_table_space(header))


def read_control_point_table(table: TextTable) -> Records:
    """Read the table that Slicer exports from a point list, with the columns l, p, s or r, a, s."""
    (_, header), *body = table.rows.items()
    titles = [title.lower() for title in header]
    rows = {line: dict.fromkeys(titles, "") | dict(zip(titles, cells, strict=False)) for line, cells in body}
    unplaced_lines = {line for line, row in rows.items() if row.get("defined", "").lower() in ("0", "false")}
    space = _find_table_space(header)
    return _parse_rows(rows, space.lower(), unplaced_lines, table.delimiter, space)


def write_slicer_json(path: Path, landmarks: Mapping[str, Array], space: str) -> None:
    points = [
        {"id": str(number), "label": label, "position": position, "positionStatus": "defined"}
        for number, (label, position) in enumerate(_convert_landmarks_to_lps(landmarks, space), 1)
    ]
    markup = {"type": "Fiducial", "coordinateSystem": "LPS", "controlPoints": points}
    path.write_text(json.dumps({"@schema": _SCHEMA, "markups": [markup]}), encoding="utf-8")


def write_fcsv(path: Path, landmarks: Mapping[str, Array], space: str) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"# Markups fiducial file version = 4.11\n# CoordinateSystem = LPS\n# columns = {_FCSV_COLUMNS}\n")
        csv.writer(file, lineterminator="\n").writerows(
            [number, *position, 0, 0, 0, 1, 1, 1, 0, label, "", ""]
            for number, (label, position) in enumerate(_convert_landmarks_to_lps(landmarks, space), 1)
        )


def write_scalismo_json(path: Path, landmarks: Mapping[str, Array], space: str) -> None:
    """Write `landmarks` with no conversion from `space`, because Scalismo has no anatomical axes."""
    entries = [{"id": label, "coordinates": point.tolist()} for label, point in landmarks.items()]
    path.write_text(json.dumps(entries, indent=1), encoding="utf-8")


def _convert_landmarks_to_lps(landmarks: Mapping[str, Array], space: str) -> Iterable[tuple[str, list[float]]]:
    return zip(landmarks, to_lps(np.array(list(landmarks.values())), space).tolist(), strict=True)


def _find_table_space(header: list[str]) -> str:
    titles = {title.lower() for title in header}
    return next((space for space in ("LPS", "RAS") if set(space.lower()) <= titles and "x" not in titles), "")


def _parse_rows(
    rows: Mapping[int, Mapping[str, str]], axes: str, unplaced_lines: set[int], delimiter: str, space: str
) -> Records:
    if not rows:
        raise NoShapeError("it holds no points")
    cells = [
        (line, ["" if line in unplaced_lines else row[axis].strip() for axis in axes]) for line, row in rows.items()
    ]
    points, errors = parse_points(cells, delimiter)
    if len(errors) == len(rows):
        raise InvalidShapeError(errors[0])
    labels = [row.get("label", "") for row in rows.values()]
    return _build_records(list(zip(labels, points, strict=True)), space, warnings=tuple(errors.values()))


def _read_markups(markups: list[dict[str, Any]]) -> Records:
    """Return the points of all `markups`, in LPS and in the first unit that they state."""
    factors = [_get_unit_factor(markup) for markup in markups]
    common_factor = next(filter(None, factors), None)
    entries = [
        (label, point * (factor / common_factor if factor and common_factor else 1))
        for markup, factor in zip(markups, factors, strict=True)
        for label, point in _iterate_control_points(markup)
    ]
    return _build_records(entries, "LPS", common_factor)


def _get_unit_factor(markup: dict[str, Any]) -> float | None:
    unit = markup.get("coordinateUnits") or ""
    # The schema also allows a coded entry: value, coding scheme and meaning.
    unit = unit[0] if isinstance(unit, list) else unit
    factor = get_millimetres_per_unit(unit)
    if unit and factor is None:
        raise InvalidShapeError(f"its coordinateUnits, {unit!r}, is not a unit of length such as mm or um")
    return factor


def _iterate_control_points(markup: dict[str, Any]) -> Iterable[tuple[str, Array]]:
    space = _parse_space(markup.get("coordinateSystem", "LPS"))
    for point in markup.get("controlPoints", []):
        is_defined = point.get("positionStatus", "defined") == "defined" and point.get("position")
        position = np.array([point["position"] if is_defined else [np.nan] * 3], float)
        yield str(point.get("label", "")), to_lps(position, space)[0]


def _parse_space(name: str) -> str:
    if name.upper() not in _SPACES:
        raise InvalidShapeError(f"its coordinate system is {name!r}, neither RAS nor LPS")
    return _SPACES[name.upper()]


def _build_records(
    entries: list[tuple[str, Any]],
    space: str,
    millimetres_per_unit: float | None = None,
    warnings: tuple[str, ...] = (),
) -> Records:
    labels, points = [label for label, _ in entries], np.array([point for _, point in entries], float)
    if points.shape[1:] not in ((2,), (3,)):
        raise NoShapeError("it holds no points")
    are_distinct = all(labels) and len(set(labels)) == len(labels)
    landmarks = dict(zip(labels, points, strict=True)) if are_distinct else number_landmarks(points)
    scale, units = get_unit_fields(millimetres_per_unit)
    record = Record(
        landmarks=landmarks,
        scale=scale,
        space=space,
        units=units,
        warnings=warnings,
        error="it holds landmarks, and no shape",
        has_landmark_labels=are_distinct,
    )
    return Records([record])
