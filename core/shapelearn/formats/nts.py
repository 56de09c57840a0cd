"""NTSYS rectangular matrices: one specimen per row, or a single specimen with one point per row."""

import re
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import mask_sentinel_points
from shapelearn.formats.text_lines import NumberedLine, parse_line_numbers, read_nonblank_lines
from shapelearn.formats.validation import make_corrupt_file_error
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Record, Records, number_landmarks

_HEADER = re.compile(
    r"1\s+(\d{1,9})([LBE]?)\s+(\d{1,9})(L?)\s+(?:0|1\s+(-?\d+\.?\d*(?:E[-+]?\d+)?|NA))(?:.*DIM\s*=\s*([23]))?", re.I
)
# Columns have a fixed width, so a minus sign can be the only separator between two numbers.
_ADJACENT_MINUS = re.compile(r"(?<=[\d.])-")


def read_records(path: Path) -> Records:
    lines = [line for line in read_nonblank_lines(path) if line[1][0] not in "\"'"]
    if not lines or not (header := _HEADER.match(lines[0][1])):
        raise InvalidShapeError("it is not a rectangular NTSYS matrix, whose header is like '1 127 200 0'")
    row_count, column_count, label_position = int(header[1]), int(header[3]), header[2].upper()
    tokens = [(line_number, token) for line_number, text in lines[1:] for token in text.split()]
    row_labels, tokens = _split_labels(
        tokens, label_position, row_count, column_count, has_column_labels=bool(header[4])
    )
    values, errors = _parse_values(tokens)
    if not len(values) or (
        len(values) != row_count * column_count and not _is_only_last_row_truncated(values, row_count, column_count)
    ):
        raise make_corrupt_file_error(f"it has {len(values)} numbers where it declares {row_count} × {column_count}")
    if header[5] and header[5].upper() != "NA":
        values[values == float(header[5])] = np.nan
    if column_count in (2, 3):
        points = mask_sentinel_points(values.reshape(row_count, column_count))
        has_labels = len(set(row_labels)) == row_count
        landmarks = dict(zip(row_labels, points, strict=True)) if has_labels else number_landmarks(points)
        return Records([Record(landmarks=landmarks, warnings=tuple(errors.values()), has_landmark_labels=has_labels)])
    dim = int(header[6] or (3 if column_count % 2 else 2))
    if column_count % dim:
        raise InvalidShapeError(f"its {column_count} columns are not points of {dim} coordinates")
    names = row_labels or map(str, range(1, row_count + 1))
    complete_specimens = mask_sentinel_points(
        values[: len(values) - len(values) % column_count].reshape(-1, column_count // dim, dim)
    )
    records = [
        Record(
            name,
            landmarks=number_landmarks(complete_specimens[index]),
            warnings=tuple(error for value_index, error in errors.items() if value_index // column_count == index),
        )
        if index < len(complete_specimens)
        else Record(
            name,
            error=f"the file is truncated: it ends after {len(values) % column_count} of its {column_count} numbers",
        )
        for index, name in enumerate(names)
    ]
    notes = () if header[6] else (f"{path.name} does not state DIM, and was read as points of {dim} coordinates.",)
    return Records(records, notes)


def _split_labels(
    tokens: list[NumberedLine], label_position: str, row_count: int, column_count: int, has_column_labels: bool
) -> tuple[list[str], list[NumberedLine]]:
    """Return the row labels and the numeric tokens. Labels are in a list (L), or begin (B) or end (E) each row."""
    row_labels, tokens = (tokens[:row_count], tokens[row_count:]) if label_position == "L" else ([], tokens)
    tokens = tokens[column_count:] if has_column_labels else tokens
    if label_position in ("B", "E"):
        if len(tokens) != row_count * (column_count + 1):
            raise make_corrupt_file_error(
                f"it has {len(tokens)} labels and numbers where it declares {row_count} × {column_count + 1}"
            )
        label_slice = slice(0 if label_position == "B" else column_count, None, column_count + 1)
        row_labels = tokens[label_slice]
        del tokens[label_slice]
    return [token for _, token in row_labels], tokens


def _parse_values(tokens: list[NumberedLine]) -> tuple[Array, dict[int, str]]:
    """Return the values, with NaN for each non-numeric token, and those tokens' errors by index."""
    values: list[float] = []
    errors = {}
    for line_number, token in tokens:
        try:
            values += parse_line_numbers((line_number, _ADJACENT_MINUS.sub(" -", token)))
        except InvalidShapeError as error:
            errors[len(values)] = error.message
            values.append(np.nan)
    return np.array(values), errors


def _is_only_last_row_truncated(values: Array, row_count: int, column_count: int) -> bool:
    """Return whether the missing values are those at the end of the last row.

    Values lost earlier would misalign the later rows, so that the final `column_count` values resembled the first row.
    """
    if (
        row_count < 3
        or column_count <= 3
        or not (row_count - 1) * column_count < len(values) < row_count * column_count
    ):
        return False
    first_row, last_complete_row = (
        values[:column_count],
        values[(row_count - 2) * column_count : (row_count - 1) * column_count],
    )
    return bool(3 * np.linalg.norm(last_complete_row - first_row) < np.linalg.norm(values[-column_count:] - first_row))
