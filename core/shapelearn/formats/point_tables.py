"""Tables with one point per row, as CSV, plain text or Excel."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.markups import is_control_point_header, read_control_point_table
from shapelearn.formats.missing_values import MAX_MISSING_FRACTION, is_missing_value, mask_sentinel_points
from shapelearn.formats.table_numbers import is_last_number_truncated, parse_points
from shapelearn.formats.table_units import convert_to_common_unit, is_unit, split_unit
from shapelearn.formats.tables import TextTable, is_numeric, read_table
from shapelearn.formats.wide_tables import find_column_sets, parse_wide_table
from shapelearn.formats.workbooks import read_sheets
from shapelearn.shapes.file_contents import PointTable, Record, Records, Trace, WideTable, get_unit_fields

RowsByLine = dict[int, list[str]]

# Matches x, X (mm), x_px, pos.x, xCoord and PositionX, but not index or x2y.
_AXIS = re.compile(r"(?<![A-Za-z])[xyzXYZ](?![a-z])|(?<=[a-z])[XYZ](?![a-z])|^[xyzXYZ](?=coord|pos)")
# A spreadsheet's #DIV/0! or #N/A is an invalid value, not a comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]?$)")
_PLAIN_TABLE = re.compile(rb"(x,y(?:,z)?)\r?\n([-\d][-+.,\deE\r\n]*\n)")
_PANDAS_HEADERS = (["", "0", "1"], ["", "0", "1", "2"])
_MAX_PREAMBLE_LINE_COUNT = 40


def read_points(path: Path) -> PointTable | WideTable | Records:
    if plain_table := _read_plain_points(path):
        return plain_table
    table = read_table(path)
    if is_control_point_header(next(iter(table.rows.values()), [])):
        return read_control_point_table(table)
    return _extract_points(table)


def _read_plain_points(path: Path) -> PointTable | None:
    """Read the most common layout by a fast path: a header x,y or x,y,z, and then only numbers. Else return None."""
    if not (match := _PLAIN_TABLE.fullmatch(path.read_bytes())):
        return None
    try:
        points = np.loadtxt(match[2].decode().split(), delimiter=",", ndmin=2)
    except ValueError:
        return None
    return PointTable(mask_sentinel_points(points)) if points.shape[1] == match[1].count(b",") + 1 else None


def read_workbook(path: Path) -> PointTable | WideTable | Records:
    """Return the sheet that has points, or one record per sheet if several do."""
    tables, errors = {}, {}
    for title, sheet in read_sheets(path).items():
        try:
            tables[title] = _extract_points(sheet)
        except InvalidShapeError as error:
            errors[title] = f"on the sheet {title!r}, {error.message}"
    if not tables:
        raise InvalidShapeError(next(iter(errors.values()), "it has no cells"))
    named_tables = {
        title: table for title, table in tables.items() if isinstance(table, WideTable) or not table.has_unknown_header
    }
    tables = named_tables or tables
    if len(tables) == 1:
        return next(iter(tables.values()))
    records = [Record(title, error=message) for title, message in errors.items()]
    for title, table in tables.items():
        if isinstance(table, WideTable) or any(
            1 < len(set(cells)) <= len(cells) / 3 for cells in table.extra_columns.values()
        ):
            raise InvalidShapeError(f"it has points on several sheets, and {title!r} seems to hold several shapes")
        scale, units = get_unit_fields(table.millimetres_per_unit)
        records.append(Record(title, {"": Trace(table.points)}, scale=scale, units=units))
    return Records(records)


def _extract_points(table: TextTable) -> PointTable | WideTable:
    """Return the points in the columns named x, y and z, or else in all but an index or label column."""
    header, rows = _split_header_and_body(table.rows)
    if find_column_sets(header):
        if {len(row) for row in rows.values()} == {len(header) + 1}:
            # The column of row names has no title.
            header = ["", *header]
        return parse_wide_table(header, rows, table.delimiter)
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    if len(header) == width - 1 and _is_index([row[0] for row in rows.values()]):
        header = ["", *header]
    columns = _find_named_columns(header)
    is_named = bool(columns)
    # With a column of names or labels, an invalid row invalidates only its own point.
    has_labels = is_named and len(header) > len(columns)
    last_line = max(rows)
    truncation_error = ""
    for line, row in rows.items():
        is_too_long = len(row) > (len(header) if is_named else width)
        is_too_short = len(row) <= max(columns) if is_named else len(row) < width
        if is_too_long or is_too_short:
            error = _make_row_width_error(line, row, len(header) if is_named else width, is_last=line == last_line)
            if is_too_long or not has_labels:
                raise error
            if line == last_line and not table.is_terminated and any(row[min(columns) :]):
                truncation_error = error.message
    columns = columns or _infer_coordinate_columns(rows, width)
    cells = [(line, [row[column] if column < len(row) else "" for column in columns]) for line, row in rows.items()]
    points, row_errors = parse_points(cells, table.delimiter)
    last_cell = rows[last_line][-1]
    if not table.is_terminated and len(rows[last_line]) - 1 in columns and np.isfinite(points[-1]).all():
        preceding_cells = [cell for _, row in cells[:-1] for cell in row]
        if is_last_number_truncated([*preceding_cells, last_cell]):
            truncation_error = f"the file is truncated: its last number, {last_cell}, has fewer decimals than the rest"
    if not has_labels and (truncation_error or len(row_errors) > MAX_MISSING_FRACTION * len(points)):
        raise InvalidShapeError(next(iter(row_errors.values()), truncation_error))
    titles = header if is_named or len(header) == width else [""] * width
    extra_columns = {
        title or f"column {column + 1}": [row[column] if column < len(row) else "" for row in rows.values()]
        for column, title in enumerate(titles)
        if column not in columns
    }
    units = _find_units(table.rows, min(rows), titles, columns, extra_columns)
    points, factor = convert_to_common_unit(mask_sentinel_points(points), units)
    return PointTable(
        points, len(header) == width and not is_named, extra_columns, factor, row_errors, truncation_error
    )


def _find_units(
    rows: RowsByLine, first_line: int, titles: list[str], columns: list[int], extra_columns: dict[str, list[str]]
) -> list[str]:
    """Return each coordinate's unit: from its title, a row of units above the points, or a constant unit column."""
    row_above = [cell.strip("()[]") for cell in rows.get(first_line - 1, [])]
    unit_cells = {
        cell for title, cells in extra_columns.items() if title.lower() in ("unit", "units") for cell in cells
    }
    table_unit = unit_cells.pop() if len(unit_cells) == 1 else ""
    candidates = [(split_unit(titles[column])[1], *row_above[column : column + 1], table_unit) for column in columns]
    return [next(filter(is_unit, units), "") for units in candidates]


def _split_header_and_body(rows: RowsByLine) -> tuple[list[str], RowsByLine]:
    """Return the header, and the rows from the first point below it. Title lines and comments are skipped."""
    leading_rows = {
        line: row[1:] if row[0] == "#" else row for line, row in islice(rows.items(), _MAX_PREAMBLE_LINE_COUNT)
    }
    header_lines = [
        line
        for line, row in leading_rows.items()
        if not _count_numbers(row) and (find_column_sets(row) or _find_named_columns(row))
    ]
    lines = [line for line, row in rows.items() if line > min(header_lines, default=0) and not _COMMENT.match(row[0])]
    first_index = next((index for index, line in enumerate(lines) if _count_numbers(rows[line]) > 1), None)
    if first_index is None:
        if sum(_count_numbers(rows[line]) for line in lines) > max(len(lines) / 2, 2):
            raise InvalidShapeError("it has only one column of numbers: expected x and y, or x, y and z")
        raise InvalidShapeError("it has no rows of numbers: expected x and y, or x, y and z, as UTF-8 text")
    preceding_lines = [line for line in header_lines or leading_rows if line < lines[first_index]]
    header = leading_rows[preceding_lines[-1]] if preceding_lines else []
    # A first point with an invalid or missing cell must not be classified as a title.
    while first_index:
        previous_row = rows[lines[first_index - 1]]
        if not _count_numbers(previous_row) and not _is_missing_point(previous_row, header, header_lines):
            break
        if not header_lines and len(previous_row) != len(rows[lines[first_index]]):
            break
        first_index -= 1
    if rows[lines[first_index]] in _PANDAS_HEADERS and not header_lines:
        first_index += 1
    # A final line with a single text cell is a footnote.
    while len(rows[lines[-1]]) == 1 and _is_footnote(rows[lines[-1]][0], rows[lines[-2]] if len(lines) > 1 else []):
        lines.pop()
    # Concatenated tables repeat their header.
    body = {line: rows[line] for line in lines[first_index:] if not header_lines or rows[line] != header}
    if not body:
        raise InvalidShapeError("it has a header but no points")
    return header, body


def _is_footnote(cell: str, previous_row: list[str]) -> bool:
    """Return False if `cell` can start a truncated row: it is a number, or a prefix of the previous row's ID."""
    return not re.match(r"[-+−.\d]", cell) and not any(first_cell.startswith(cell) for first_cell in previous_row[:1])


def _is_missing_point(row: list[str], header: list[str], header_lines: list[int]) -> bool:
    columns: list[int] = []
    if header_lines:
        columns = [column for column_set in find_column_sets(header).values() for column in column_set]
        columns = columns or _find_named_columns(header)
    return all(is_missing_value(row[column]) for column in columns or range(len(row)) if column < len(row))


def _count_numbers(row: list[str]) -> int:
    return sum(map(is_numeric, row))


def _find_named_columns(header: list[str]) -> list[int]:
    """Return the column indices of x, y and any z, or an empty list if `header` does not name them."""
    columns_by_axis: dict[str, list[int]] = {}
    for column, name in enumerate(header):
        if len(axes := _AXIS.findall(name)) == 1:
            columns_by_axis.setdefault(axes[0].lower(), []).append(column)
    if "x" not in columns_by_axis or "y" not in columns_by_axis:
        return []
    for axis, columns in columns_by_axis.items():
        exact_matches = [column for column in columns if header[column].lower() == axis]
        # R names a column of row numbers X.
        columns_by_axis[axis] = (
            [column for column in exact_matches if header[column] == axis] or exact_matches or columns
        )
        if len(columns_by_axis[axis]) > 1:
            names = " and ".join(repr(header[column]) for column in columns_by_axis[axis][:2])
            raise InvalidShapeError(f"both {names} could be the {axis} column; rename one")
    return [columns_by_axis[axis][0] for axis in sorted(columns_by_axis)]


def _infer_coordinate_columns(rows: RowsByLine, width: int) -> list[int]:
    cells = list(zip(*rows.values(), strict=True))
    columns = [column for column in range(width) if any(map(is_numeric, cells[column]))]
    if len(columns) > 2:
        columns = [column for column in columns if not _is_index(cells[column])]
    if len(columns) not in (2, 3):
        raise InvalidShapeError(
            f"it has {len(columns)} columns of numbers; name the coordinates x, y and z in a header"
        )
    return columns


def _is_index(cells: Sequence[str]) -> bool:
    numbers = [int(cell) for cell in cells if cell.isdecimal()]
    return numbers in (list(range(len(cells))), list(range(1, len(cells) + 1)))


def _make_row_width_error(line: int, row: list[str], expected_width: int, is_last: bool) -> InvalidShapeError:
    prefix = f"line {line}, which starts {row[0][:20]!r},"
    if len(row) > expected_width:
        hint = " (decimal commas need semicolons between columns)" if all(map(is_numeric, row)) else ""
        return InvalidShapeError(f"{prefix} has {len(row)} cells, not {expected_width}{hint}")
    hint = "; the file may be truncated" if is_last else ""
    return InvalidShapeError(f"{prefix} has only {len(row)} of {expected_width} cells{hint}")
