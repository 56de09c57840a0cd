"""Numbers in a table, written with either decimal mark."""

import re
from collections.abc import Sequence
from itertools import compress

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import is_missing_value
from shapelearn.formats.tables import is_numeric
from shapelearn.shapes.arrays import Array

_NORMALISATION_TABLE = str.maketrans({"−": "-", "'": None, "’": None, "\xa0": None, "\u202f": None})
_MIN_NUMBERS_FOR_FORMAT = 8
_MIN_FULL_PRECISION_DECIMALS = 9


def parse_numbers(rows: dict[int, list[str]], delimiter: str) -> Array:
    """Return the values (rows, columns) of `rows`, whose keys are line numbers."""
    for line, row in rows.items():
        for cell in row:
            if not is_numeric(cell):
                raise InvalidShapeError(_describe_invalid_cell(line, cell))
    return _convert_cells(list(rows.items()), delimiter).reshape(len(rows), -1)


def _convert_cells(rows: Sequence[tuple[int, list[str]]], delimiter: str) -> Array:
    """Return the concatenated values of numeric `rows` of any length, which must all use one decimal mark."""
    texts = " ".join(" ".join(row) for _, row in rows).translate(_NORMALISATION_TABLE)
    if "," in texts or delimiter == ";":
        texts = _normalise_decimal_marks(texts.split(), [line for line, row in rows for _ in row])
    try:
        return np.array(texts.split(), np.float64)
    except ValueError as error:
        line, cell = next((line, cell) for line, row in rows for cell in row if cell.count(".") > 1)
        raise InvalidShapeError(f"line {line} has {cell!r} in place of a number") from error


def parse_points(points: Sequence[tuple[int, list[str]]], delimiter: str) -> tuple[Array, dict[int, str]]:
    """Parse pairs of a line number and one point's cells. Return the points, and by index why any is invalid.

    A point is NaN if it is invalid, or if all its cells mark missing values.
    """
    is_valid = np.array([all(map(is_numeric, cells)) for _, cells in points])
    errors = {}
    for index in np.flatnonzero(~is_valid).tolist():
        line, cells = points[index]
        if not all(map(is_missing_value, cells)):
            errors[index] = _describe_invalid_cell(line, next(cell for cell in cells if not is_numeric(cell)))
    values = np.full((len(points), len(points[0][1])), np.nan)
    values[is_valid] = _convert_cells(list(compress(points, is_valid.tolist())), delimiter).reshape(-1, values.shape[1])
    return values, errors


def is_last_number_truncated(cells: Sequence[str]) -> bool:
    """Return whether the last of `cells` has fewer decimals than the number format of the others implies."""
    *fractions, last_fraction = (cell.replace(",", ".").partition(".")[2] for cell in cells if is_numeric(cell))
    if len(fractions) < _MIN_NUMBERS_FOR_FORMAT:
        return False
    lengths = set(map(len, fractions))
    # Only a trailing zero proves a fixed format: a rounded number may be short because its zeros were dropped.
    if len(lengths) == 1 and any(fraction.endswith("0") for fraction in fractions):
        return len(last_fraction) < min(lengths)
    return min(lengths) >= _MIN_FULL_PRECISION_DECIMALS and len(last_fraction) <= min(lengths) // 2


def _describe_invalid_cell(line: int, cell: str) -> str:
    return f"line {line} has {cell[:40]!r} in place of a number" if cell else f"line {line} lacks a coordinate"


def _normalise_decimal_marks(cells: list[str], lines: list[int]) -> str:
    interpretations, mismatches = [], []
    for decimal, grouping in (".,", ",."):
        pattern = re.compile(rf"[-+]?(?:[1-9]\d{{0,2}}(?:[{grouping}]\d{{3}})+|\d*)(?:[{decimal}]\d*)?(?:[eE].+)?")
        mismatch_index = next((index for index, cell in enumerate(cells) if not pattern.fullmatch(cell)), None)
        if mismatch_index is None:
            interpretations.append(" ".join(cells).replace(grouping, "").replace(decimal, "."))
        else:
            mismatches.append(f"{cells[mismatch_index]!r} on line {lines[mismatch_index]}")
    if not interpretations:
        raise InvalidShapeError(
            f"its numbers fit neither a decimal point nor a decimal comma: {' and '.join(mismatches)}"
        )
    if len(set(interpretations)) == 1:
        return interpretations[0]
    # Every number with a mark is like 1.234. If the marks grouped thousands, some coordinate would be below 1,000.
    marked_indices = [index for index, cell in enumerate(cells) if "." in cell or "," in cell]
    if len(marked_indices) == len(cells) and any(len(cell.lstrip("+-")) > 5 for cell in cells):
        return max(interpretations, key=lambda text: text.count("."))
    raise InvalidShapeError(
        f"{cells[marked_indices[0]]!r} on line {lines[marked_indices[0]]} could be a decimal or a number of thousands; "
        "save it without marks between thousands, or with another number of decimals"
    )
