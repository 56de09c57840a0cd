"""Excel workbooks, as tables of text."""

import math
import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import Any

from shapelearn.errors import ShapelearnError
from shapelearn.formats.tables import TextTable, normalise_row
from shapelearn.formats.validation import check_archive, translate_read_errors

_MAX_COLUMN_COUNT = 16_384
_MAX_ROW_COUNT = 1_048_576


def read_sheets(path: Path, max_row_count: int | None = None) -> dict[str, TextTable]:
    """Return the visible, non-empty sheets by title. A formula cell gives its cached value."""
    from openpyxl import load_workbook

    sheets = {}
    with translate_read_errors("an Excel workbook"), warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        check_archive(path)
        # openpyxl's faster read-only mode does not report merged cells.
        is_read_only = max_row_count is not None or not _has_merged_cells(path)
        for sheet in load_workbook(file, read_only=is_read_only, data_only=True).worksheets:
            if sheet.sheet_state != "visible":
                continue
            if is_read_only:
                # Some writers state the extent wrongly.
                sheet.reset_dimensions()
            values = (
                sheet.iter_rows(max_row=max_row_count, values_only=True) if is_read_only else _read_merged_rows(sheet)
            )
            rows = enumerate(map(normalise_row, values), 1)
            sheets[sheet.title] = TextTable({number: cells for number, cells in rows if cells}, "\t")
    return {title: table for title, table in sheets.items() if table.rows}


def _has_merged_cells(path: Path) -> bool:
    from zipfile import ZipFile

    with ZipFile(path) as archive:
        return any(b"mergeCell " in archive.read(name) for name in archive.namelist() if "worksheets/" in name)


def _read_merged_rows(sheet: Any) -> list[list[object]]:
    rows = list(map(list, sheet.values))
    # A merged cell stores its value only in its first row, but applies to every row that it spans.
    for span in sheet.merged_cells.ranges:
        for row in rows[span.min_row : span.max_row]:
            row[span.min_col - 1] = rows[span.min_row - 1][span.min_col - 1]
    return rows


def write_workbook(path: Path, sheets: Mapping[str, tuple[Sequence[str], Sequence[Sequence[object]]]]) -> None:
    """Write `sheets`, each a header and rows. Strings are stored as text, never as formulas."""
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    for title, (header, rows) in sheets.items():
        for count, limit, axis_name in (
            (len(header), _MAX_COLUMN_COUNT, "columns"),
            (len(rows) + 1, _MAX_ROW_COUNT, "rows"),
        ):
            if count > limit:
                raise ShapelearnError(
                    f"Cannot write {path}: Excel holds only {limit:,} {axis_name}, and the sheet {title!r} needs "
                    f"{count:,}. Use CSV."
                )
    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    for title, (header, rows) in sheets.items():
        sheet = workbook.create_sheet(title)
        for row_number, row in enumerate(chain([header], rows), 1):
            for column, value in enumerate(row, 1):
                if isinstance(value, str):
                    sheet.cell(row_number, column, ILLEGAL_CHARACTERS_RE.sub(" ", value)).data_type = "s"
                elif isinstance(value, int | float) and math.isfinite(value):
                    sheet.cell(row_number, column, value)
    # A full disk would leave the archive open, to fail again when it is collected.
    workbook.save(contents := BytesIO())
    path.write_bytes(contents.getvalue())
