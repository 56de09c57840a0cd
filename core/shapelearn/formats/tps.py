"""Rohlf's TPS files: records of landmarks and curves."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PureWindowsPath

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import is_missing_value, mask_sentinel_points
from shapelearn.formats.text_lines import (
    NumberedLine,
    format_point_lines,
    parse_count,
    parse_line_numbers,
    parse_point_lines,
    read_nonblank_lines,
)
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, Trace, number_landmarks

# A key, its value, and the lines of numbers that follow it.
TpsEntry = tuple[str, NumberedLine, list[NumberedLine]]


def read_records(path: Path) -> Records:
    records: list[list[TpsEntry]] = []
    for line_number, text in read_nonblank_lines(path):
        key, separator, value = text.partition("=")
        key = key.strip().upper()
        if separator and key in ("LM", "LM3"):
            records.append([])
        if records and separator:
            records[-1].append((key, (line_number, value.strip()), []))
        elif records:
            records[-1][-1][2].append((line_number, text))
    if not records:
        raise InvalidShapeError("it is not a TPS file: no line starts with LM= or LM3=")
    return Records(
        [
            replace(_parse_record(entries), name=name, image_name=image_name, is_y_up=True)
            for (name, image_name), entries in zip(_select_names(records), records, strict=True)
        ]
    )


def write_landmarks(path: Path, specimens: Mapping[str, Array], is_scaled: bool) -> None:
    """Write `specimens`, with SCALE=1 if `is_scaled` and otherwise no SCALE. A missing landmark is a row of NA."""
    # geomorph takes a record's scale from the first line that contains SCALE, even if that is its ID.
    scale_line = "SCALE=1\n" if is_scaled or any("SCALE" in name for name in specimens) else ""
    with path.open("w", encoding="utf-8") as file:
        for name, points in specimens.items():
            key = "LM3" if points.shape[1] == 3 else "LM"
            file.write(f"{key}={len(points)}\n{format_point_lines(points).replace('nan', 'NA')}{scale_line}ID={name}\n")


def _select_names(records: list[list[TpsEntry]]) -> list[tuple[str, str]]:
    """Return each record's name, and the stem of its image file if that identifies the specimen."""
    values = [{key: line[1] for key, line, _ in entries} for entries in records]
    ids = [fields.get("ID", "") for fields in values]
    images = [PureWindowsPath(fields.get("IMAGE", "")).stem for fields in values]
    names = [
        record_id or image or str(number) for number, (record_id, image) in enumerate(zip(ids, images, strict=True), 1)
    ]
    are_ids_numbers = all(record_id.isdecimal() for record_id in ids if record_id)
    # tpsDig numbers its records from 0, and concatenated files repeat their IDs.
    are_ids_indices = are_ids_numbers and "0" in ids and len(set(images)) == len(images)
    if all(images) and (are_ids_indices or len(set(images)) > len(set(names))):
        names = images
    elif not are_ids_numbers and len(set(images) - {""}) < sum(map(bool, images)):
        # Several specimens share an image.
        images = [""] * len(images)
    elif len(records) == 1 and not ids[0] and not images[0]:
        names = [""]
    return list(zip(names, images, strict=True))


def _parse_record(entries: list[TpsEntry]) -> Record:
    """Parse one record. An invalid block of points is omitted with a warning, if the record has another."""
    widths = (3,) if entries[0][0] == "LM3" else (2, 3)
    landmarks: dict[str, Array] = {}
    curves: dict[str, Trace] = {}
    errors: dict[str, str] = {}
    scale, is_closed, declared_count, curve_count = None, None, 0, 0
    for key, value, rows in entries:
        block = f"curve {curve_count + 1}" if key == "POINTS" else key
        try:
            if key in ("LM", "LM3"):
                landmarks = number_landmarks(_parse_block(value, rows, widths))
            elif key in ("CURVES", "OUTLINES"):
                declared_count += parse_count(value)
                is_closed = True if key == "OUTLINES" else None
            elif key == "POINTS":
                curve_count += 1
                curves[str(curve_count)] = Trace(_parse_block(value, rows, widths), is_closed)
            elif key == "SCALE" and not is_missing_value(value[1]):
                scale = next(iter(parse_line_numbers(value)), 0)
                if not 0 < scale < math.inf:
                    raise InvalidShapeError(f"its SCALE, on line {value[0]}, is not above 0")
        except InvalidShapeError as error:
            if key == "SCALE":
                return Record(error=error.message)
            errors[block] = error.message
    if curve_count < declared_count:
        errors[f"curve {curve_count + 1}"] = str(
            make_corrupt_file_error(f"it has {curve_count} curves where it declares {declared_count}")
        )
    warnings = tuple(f"its {block} block was left out: {error}" for block, error in errors.items())
    record_error = "" if curves else next(iter(errors.values()), "")
    return Record(parts=curves, landmarks=landmarks, scale=scale, warnings=warnings, error=record_error)


def _parse_block(count_line: NumberedLine, rows: list[NumberedLine], widths: tuple[int, ...]) -> Array:
    return mask_sentinel_points(parse_point_lines(rows, parse_count(count_line), widths), include_minus_one=True)
