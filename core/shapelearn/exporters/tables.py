"""Export scores and variances as CSV, or as Excel if the file's suffix is .xlsx."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.exporters.context import ExportContext, ExportFile, ExportFiles
from shapelearn.formats.missing_values import is_missing_value
from shapelearn.formats.table_numbers import parse_numbers
from shapelearn.formats.tables import write_table
from shapelearn.formats.workbooks import write_workbook
from shapelearn.stats.tables import build_scores_table

ExportSheet = tuple[Sequence[str], Sequence[Sequence[object]]]
"""A header and rows."""

# Leading zeros, or more digits than a double holds, mark an identifier.
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")


def export_scores(context: ExportContext) -> ExportFiles:
    yield plan_table_file(context, "scores", _build_score_sheet(context))


def export_variances(context: ExportContext) -> ExportFiles:
    yield plan_table_file(context, "variances", build_variance_table(context))


def export_workbook(context: ExportContext) -> ExportFiles:
    result = context.result
    sizes = [None if np.isnan(size) else size for size in context.centroid_sizes.tolist()]
    subjects = list(zip(result.names, sizes, context.units, result.mirrored_mask.tolist(), strict=True))
    sheets = {
        "scores": _build_score_sheet(context),
        "variances": build_variance_table(context),
        "subjects": (["name", "centroid_size", "units", "mirrored"], subjects),
    }
    yield context.resolve_file_path("model.xlsx"), partial(write_workbook, sheets=sheets)


def plan_table_file(context: ExportContext, title: str, sheet: ExportSheet) -> ExportFile:
    path = context.resolve_file_path(f"{title}.csv")
    if path.suffix.lower() == ".xlsx":
        return path, partial(write_workbook, sheets={title: sheet})
    return path, partial(write_table, header=sheet[0], rows=sheet[1])


def build_variance_table(context: ExportContext) -> ExportSheet:
    model = context.result.model
    rows = np.column_stack([model.variances, model.shares, np.cumsum(model.shares)]).tolist()
    return ["mode", "variance", "share", "cumulative"], [[mode, *row] for mode, row in enumerate(rows, 1)]


def _parse_numeric_column(values: Mapping[str, str]) -> Mapping[str, object]:
    """Return `values` as numbers, without the missing ones, if all the rest are numbers; otherwise as they are."""
    present_values = {name: value for name, value in values.items() if not is_missing_value(value)}
    if not present_values or any(map(_IDENTIFIER.fullmatch, present_values.values())):
        return values
    try:
        numbers = parse_numbers({line: [value] for line, value in enumerate(present_values.values())}, ",")[:, 0]
    except InvalidShapeError:
        return values
    if not np.isfinite(numbers).all():
        return values
    is_integer = (numbers == numbers.round()) & (abs(numbers) < 2**53)
    return {
        name: int(number) if is_integral else number
        for name, number, is_integral in zip(present_values, numbers.tolist(), is_integer, strict=True)
    }


def _build_score_sheet(context: ExportContext) -> ExportSheet:
    columns = {title: _parse_numeric_column(values) for title, values in context.columns.items()}
    table = build_scores_table(context.result.names, context.result.scores, columns)
    return table.header, table.rows
