"""Tables with many sets of x and y columns, such as x1, y1, x2, y2 or ann_x, ann_y, bob_x, bob_y."""

import re

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.missing_values import mask_sentinel_points
from shapelearn.formats.table_numbers import parse_points
from shapelearn.formats.table_units import convert_to_common_unit, split_unit
from shapelearn.shapes.file_contents import WideTable

_AXIS_FIRST = re.compile(r"(?P<axis>[xyz])(?:[ ._-]+(?P<set>.+)|(?P<number>\d+))", re.IGNORECASE)
_AXIS_LAST = re.compile(r"(?:(?P<set>.+?)[ ._-]+|(?P<number>.*\d))(?P<axis>[xyz])", re.IGNORECASE)


def find_column_sets(header: list[str]) -> dict[str, list[int]]:
    """Return the column indices of x, y and any z by set name, or an empty dict unless there are several sets."""
    header = [split_unit(title)[0] for title in header]
    for pattern in (_AXIS_FIRST, _AXIS_LAST):
        sets: dict[str, dict[str, int]] = {}
        for column, title in enumerate(header):
            if match := pattern.fullmatch(title):
                sets.setdefault(match["set"] or match["number"], {})[match["axis"].lower()] = column
        axes = {"".join(sorted(columns)) for columns in sets.values()}
        if len(sets) > 1 and axes in ({"xy"}, {"xyz"}) and "x" not in map(str.lower, header):
            return {name: [columns[axis] for axis in sorted(columns)] for name, columns in sets.items()}
    return {}


def parse_wide_table(header: list[str], rows: dict[int, list[str]], delimiter: str) -> WideTable:
    sets = find_column_sets(header)
    columns = [column for column_set in sets.values() for column in column_set]
    for line, row in rows.items():
        if len(row) > len(header):
            raise InvalidShapeError(f"line {line} has {len(row)} cells, not {len(header)}")
    rows = {line: row + [""] * (len(header) - len(row)) for line, row in rows.items()}
    cells = [
        (line, [row[column] for column in column_set]) for line, row in rows.items() for column_set in sets.values()
    ]
    points, errors = parse_points(cells, delimiter)
    units = [split_unit(header[column])[1] for column in columns]
    points, factor = convert_to_common_unit(mask_sentinel_points(points).reshape(len(rows), -1), units)
    extra_columns = {
        header[column] or f"column {column + 1}": [row[column] for row in rows.values()]
        for column in sorted(set(range(len(header))) - set(columns))
    }
    cell_errors = {divmod(index, len(sets)): error for index, error in errors.items()}
    return WideTable(points.reshape(len(rows), len(sets), -1), tuple(sets), extra_columns, factor, cell_errors)
