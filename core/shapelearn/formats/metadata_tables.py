"""Tables of text under a header, such as the subjects' groups, from CSV or Excel."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.tables import is_numeric, read_table, remove_formula_guard
from shapelearn.formats.workbooks import read_sheets

_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_KEY_TITLE = re.compile(r"(^|[\W_])(id|name|subject|specimen|sample|patient|case|file|image)", re.IGNORECASE)

Row = list[str]


def read_subject_table(path: Path, is_subject_name: Callable[[str], bool]) -> tuple[Row, list[Row]]:
    """Return the header and the data rows, padded to one length. Title lines and blank lines are skipped.

    `is_subject_name` distinguishes data rows from header rows, and selects the sheet of a workbook.
    """
    rows = max(
        _read_candidate_tables(path),
        key=lambda rows: sum(len(row) > 1 and any(map(is_subject_name, row)) for row in rows),
        default=[],
    )
    header, rows = _split_header(rows, is_subject_name)
    if not rows:
        raise ShapelearnError(f"{path} needs a header row with two or more columns, and rows under it.")
    if long_row := next((row for row in rows if len(row) > len(header)), None):
        raise ShapelearnError(f"{path}: the row {long_row[0]!r} has more cells than the header, {', '.join(header)}.")
    rows = [_pad_row(row, len(header)) for row in rows]
    column_indices = [column for column, title in enumerate(header) if title or any(row[column] for row in rows)]
    header = [header[column] or f"column {column + 1}" for column in column_indices]
    if len(set(header)) < len(header):
        raise ShapelearnError(f"{path} has two columns called {Counter(header).most_common(1)[0][0]!r}.")
    return header, [[row[column] for column in column_indices] for row in rows]


def _read_candidate_tables(path: Path) -> list[list[Row]]:
    try:
        tables = read_sheets(path).values() if path.suffix.lower() in _WORKBOOK_SUFFIXES else [read_table(path)]
    except InvalidShapeError as error:
        if isinstance(error.__cause__, OSError):
            raise ShapelearnError(f"Cannot read {path}: {error.__cause__.strerror or error}.") from error
        raise ShapelearnError(f"Cannot use {path}: {error.message}.") from error
    except OSError as error:
        raise ShapelearnError(f"Cannot read {path}: {error.strerror or error}.") from error
    return [[list(map(remove_formula_guard, row)) for row in table.rows.values()] for table in tables]


def _split_header(rows: list[Row], is_subject_name: Callable[[str], bool]) -> tuple[Row, list[Row]]:
    """Return the header, which is the most complete row above the first subject's, and the data rows.

    The row above the header supplies its blank titles.
    """
    multi_column_indices = [index for index, row in enumerate(rows) if len(row) > 1]
    if not multi_column_indices:
        return [], []
    first_index = multi_column_indices[0]
    data_index = next((i for i in multi_column_indices[1:] if any(map(is_subject_name, rows[i]))), first_index + 1)
    if data_index == len(rows):
        return [], []
    data_row = rows[data_index]
    key_column = next((column for column, cell in enumerate(data_row) if is_subject_name(cell)), 0)

    def score_header(index: int) -> tuple[int, bool]:
        row = _pad_row(rows[index], key_column + 1)
        key_title = row[key_column] or ("".join(rows[index - 1][key_column : key_column + 1]) if index else "")
        has_key_title = bool(_KEY_TITLE.search(key_title)) and not re.search(r"\d", key_title)
        is_data = any(
            is_numeric(cell) and is_numeric(data_cell) for cell, data_cell in zip(row, data_row, strict=False)
        )
        title_count = sum(map(bool, row)) + (not row[key_column]) + has_key_title
        return 0 if is_data and not has_key_title else title_count, has_key_title

    candidates = [index for index in multi_column_indices if index < data_index]
    # A table without a header starts with a subject's row, which the caller reports.
    header_index = first_index if any(map(is_subject_name, rows[first_index])) else max(candidates, key=score_header)
    header = rows[header_index]
    body = [row for row in rows[header_index + 1 : data_index] if any(row[key_column : key_column + 1])] + rows[
        data_index:
    ]
    body = [row for row in body if row != header]
    # R's write.table gives the column of row names no title.
    if {len(row) for row in body} == {len(header) + 1} and _KEY_TITLE.search(" ".join(header[:1])) is None:
        header = ["", *header]
    if header_index - 1 in candidates:
        header = _merge_header_rows(rows[header_index - 1], header)
    return header, body


def _merge_header_rows(upper: Row, lower: Row) -> Row:
    """Merge two header rows. An upper title spans to the next one, and qualifies repeated lower titles."""
    width = max(len(upper), len(lower))
    upper, lower = _pad_row(upper, width), _pad_row(lower, width)
    spanning_titles = [next(filter(None, upper[column::-1]), "") for column in range(width)]
    return [
        f"{spanning_title} {title}".strip() if title and lower.count(title) > 1 else title or upper_title
        for spanning_title, upper_title, title in zip(spanning_titles, upper, lower, strict=True)
    ]


def _pad_row(row: Row, width: int) -> Row:
    return row + [""] * (width - len(row))
