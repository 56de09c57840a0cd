"""Split tables into records. A table of many shapes is long, with an ID column, or wide."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby
from unicodedata import normalize

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, InvalidShapeError
from shapelearn.formats.missing_values import is_missing_value
from shapelearn.formats.spellings import unify_spellings
from shapelearn.formats.tables import is_numeric
from shapelearn.loading.options import InputOptions
from shapelearn.preparation.slices import is_flat
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import PointTable, Record, Records, Trace, WideTable, get_unit_fields

TableColumns = Mapping[str, Sequence[str]]

_ID_TITLE = re.compile(
    r"(shape|subject|specimen|spec|sample|individual|ind|patient|case|outline|file|image|cell)?[ ._-]?(id|name|no)?",
    re.I,
)
_POINT_INDEX_TITLE = re.compile(r"(point|pt|order|vertex|index)[ ._-]?(id|no|number|order)?", re.IGNORECASE)
LABEL_TITLES = [
    re.compile(rf"{word}[ ._-]?(name|label|id|no|number)?", re.I) for word in ("landmark", "label", "point", "lm")
]
"""Titles of a column of landmarks' labels, in order of preference."""
_SUMMARY_ROW_NAMES = ("total", "totals", "grand total", "sum", "mean", "average")
_SLICE_TITLE = re.compile(r"slice|contour|level|section", re.IGNORECASE)


def split_table(table: PointTable | WideTable, options: InputOptions) -> Records:
    """Return a record for each shape in `table`, with the metadata and scale that its other columns give."""
    id_column = _find_id_column(table, options.id_column) if isinstance(table, PointTable) else _find_row_key(table)
    titles = (title for pattern in LABEL_TITLES for title in table.extra_columns if pattern.fullmatch(title))
    # Corresponded points are matched by their labels, whose letter case may be significant.
    labels = next((table.extra_columns[title] for title in titles), ()) if options.corresponded else ()
    spellings = {title: unify_spellings(cells) for title, cells in table.extra_columns.items() if title != id_column}
    unified = {title: [mapping[cell] for cell in table.extra_columns[title]] for title, mapping in spellings.items()}
    table = replace(table, extra_columns={**table.extra_columns, **unified})
    records = (
        _split_wide_table(table, options.layout)
        if isinstance(table, WideTable)
        else _split_rows(table, id_column, labels)
    )
    scale, units = get_unit_fields(table.millimetres_per_unit)
    metadata_titles = {title for record in records for title in record.metadata}
    has_merged_spellings = any(
        value != spelling for title in metadata_titles for value, spelling in spellings[title].items()
    )
    # Notes and warnings are stored in the study, so they name no column or value: those may be deleted.
    notes = (
        ("Values of a column that differ only in case or spacing were read as one.",) if has_merged_spellings else ()
    )
    return Records(
        [record if record.scale or not units else replace(record, scale=scale, units=units) for record in records],
        notes,
    )


def merge_misspelt_ids(cells: Sequence[str], max_row_count: int) -> list[str]:
    """Give an ID of up to `max_row_count` rows the spelling of a more frequent one that differs only in case."""
    counts, spellings = Counter(cells), unify_spellings(cells)
    return [
        spellings[cell] if counts[cell] <= min(max_row_count, counts[spellings[cell]] - 1) else cell for cell in cells
    ]


def _split_rows(table: PointTable, id_column: str | None, labels: Sequence[str]) -> list[Record]:
    all_indices = range(len(table.points))
    if id_column is None:
        if table.truncation_error:
            raise InvalidShapeError(table.truncation_error)
        scale = _extract_scale(_extract_metadata(table.extra_columns, all_indices), table.extra_columns)
        record = Record(parts={"": Trace(table.points)}, scale=scale, warnings=tuple(table.row_errors.values()))
        return [_label_points(record, table, list(all_indices), labels)]
    # Fewer than three rows cannot be a shape of their own.
    indices_by_id = _group_rows(merge_misspelt_ids(table.extra_columns[id_column], max_row_count=2), all_indices)
    if "" in indices_by_id:
        raise InvalidShapeError(f"{len(indices_by_id[''])} of its rows have nothing in the column {id_column!r}")
    extra_columns = {title: cells for title, cells in table.extra_columns.items() if title != id_column}
    records = [
        _build_long_record(name, row_indices, table, extra_columns) for name, row_indices in indices_by_id.items()
    ]
    # Warn if a column that has one value for most shapes has several for this one.
    title_counts = Counter(title for record in records for title in record.metadata)
    shape_titles = [title for title, count in title_counts.items() if 2 * count >= len(records)]
    for index, (record, row_indices) in enumerate(zip(records, indices_by_id.values(), strict=True)):
        warnings = [table.row_errors[row_index] for row_index in row_indices if row_index in table.row_errors]
        if any(len(_get_known_values(extra_columns[title], row_indices)) > 1 for title in shape_titles):
            warnings.append("its rows disagree in a column that has one value for other shapes, so it has none there")
        records[index] = _label_points(replace(record, warnings=tuple(warnings)), table, row_indices, labels)
        if table.truncation_error and all_indices[-1] in row_indices:
            records[index] = Record(record.name, error=table.truncation_error)
    return records


def _label_points(record: Record, table: PointTable, row_indices: list[int], labels: Sequence[str]) -> Record:
    """Return `record` with its points as labelled landmarks, if `labels` gives each of its `rows` a distinct one."""
    if (
        not labels
        or list(record.parts) != [""]
        or len({labels[row_index] for row_index in row_indices} - {""}) < len(row_indices)
    ):
        return record
    landmarks = {
        labels[row_index]: table.points[row_index]
        for row_index in _sort_by_point_index(row_indices, table.extra_columns)
    }
    return replace(record, parts={}, landmarks=landmarks, has_landmark_labels=True)


def parse_scale(cell: str) -> float:
    number = float(cell.replace(",", ".")) if is_numeric(cell) and cell.count(",") + cell.count(".") < 2 else 0
    if not 0 < number < math.inf:
        raise InvalidShapeError(f"its scale, {cell!r}, is not a number above 0")
    return number


def _find_id_column(table: PointTable, requested_title: str | None) -> str | None:
    """Return the title of the column that identifies the shapes of a long table, or None if it is one shape."""
    if requested_title is not None:
        if requested_title and requested_title not in table.extra_columns:
            raise InvalidShapeError(f"it has no column {requested_title!r} beside its coordinates")
        return requested_title or None
    counts = {title: Counter(cells) for title, cells in table.extra_columns.items()}
    grouping_titles = [
        title for title, value_counts in counts.items() if 1 < len(value_counts) <= len(table.points) / 3
    ]
    id_titles = [
        title for title in grouping_titles if _ID_TITLE.fullmatch(title) and not _is_slice_column(table, title)
    ]
    contiguous_titles = [
        title
        for title in grouping_titles
        if _has_contiguous_groups(table.extra_columns[title]) and not _is_slice_column(table, title)
    ]
    if id_titles:
        finest_title = max(id_titles, key=lambda title: len(counts[title]))
        # Several such columns may be nested or equivalent, or crossed, as subject and image IDs are.
        if all(
            len(set(zip(table.extra_columns[finest_title], table.extra_columns[title], strict=True)))
            == len(counts[finest_title])
            for title in id_titles
        ):
            return finest_title
    if not (
        candidates := [title for title in dict.fromkeys(id_titles + contiguous_titles) if title.lower() != "scale"]
    ):
        return None
    if table.points.shape[1] == 2 and _SLICE_TITLE.search(candidates[0]) and len(candidates) == 1:
        hint = " If it gives the position of slices, name it z."
    else:
        hint = ""
    choices = [Choice(f"{title!r} names {len(counts[title])} shapes", title) for title in candidates]
    raise ChoiceNeeded(
        f"Its rows fall into groups. Which column identifies its shapes?{hint}",
        "id_column",
        (*choices, Choice("none: the table is one shape", "")),
    )


def _has_contiguous_groups(cells: Sequence[str]) -> bool:
    runs = [(cell, len(list(run))) for cell, run in groupby(cells)]
    return len(dict(runs)) == len(runs) > 1 and min(length for _, length in runs) >= 3


def _is_slice_column(table: PointTable, title: str) -> bool:
    """Return whether the column `title` numbers the contours of one stack."""
    groups = _group_rows(table.extra_columns[title], range(len(table.points))).values()
    return not is_flat(table.points) and all(is_flat(table.points[row_indices]) for row_indices in groups)


def _group_rows(cells: Sequence[str], row_indices: Iterable[int]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for row_index in row_indices:
        groups[normalize("NFC", cells[row_index])].append(row_index)
    return groups


def _build_long_record(name: str, row_indices: list[int], table: PointTable, extra_columns: TableColumns) -> Record:
    metadata = _extract_metadata(extra_columns, row_indices)
    curves = next(
        (
            cells
            for cells in extra_columns.values()
            if _has_contiguous_groups([cells[row_index] for row_index in row_indices])
        ),
        None,
    )
    points = table.points[row_indices]
    is_outline = is_flat(points[np.isfinite(points).all(axis=1)])
    parts = _group_rows(curves, row_indices) if curves and is_outline else {"": row_indices}
    try:
        traces = {
            part: Trace(table.points[_sort_by_point_index(part_indices, extra_columns)])
            for part, part_indices in parts.items()
        }
        return Record(name, traces, scale=_extract_scale(metadata, extra_columns), metadata=metadata)
    except InvalidShapeError as error:
        return Record(name, error=error.message)


def _sort_by_point_index(row_indices: list[int], extra_columns: TableColumns) -> list[int]:
    """Return `row_indices` in the order of a column that numbers the points, if there is one."""
    for title, cells in extra_columns.items():
        numbers = {
            int(cells[row_index]): row_index
            for row_index in row_indices
            if _POINT_INDEX_TITLE.fullmatch(title) and cells[row_index].isdecimal()
        }
        if len(numbers) == len(row_indices):
            return [numbers[number] for number in sorted(numbers)]
    return row_indices


def _extract_metadata(extra_columns: TableColumns, row_indices: Sequence[int]) -> dict[str, str]:
    """Return the value of each column that is constant over `row_indices`."""
    values = {title: _get_known_values(cells, row_indices) for title, cells in extra_columns.items()}
    return {title: distinct.pop() for title, distinct in values.items() if len(distinct) == 1}


def _get_known_values(cells: Sequence[str], row_indices: Sequence[int]) -> set[str]:
    return {value for value in {cells[row_index] for row_index in row_indices} if not is_missing_value(value)}


def _extract_scale(metadata: Mapping[str, str], extra_columns: TableColumns) -> float | None:
    title = next((title for title in extra_columns if title.lower() == "scale"), "")
    return parse_scale(metadata[title]) if title in metadata else None


def _find_name_columns(table: WideTable) -> tuple[list[str], list[str]]:
    """Return two lists of the columns with unique values: those titled as IDs, and those that contain text."""
    unique = [title for title, cells in table.extra_columns.items() if len(set(cells) - {""}) == len(table.points)]
    titled = [title for title in unique if _ID_TITLE.fullmatch(title)]
    return titled, [title for title in unique if not all(map(is_numeric, table.extra_columns[title]))]


def _find_row_key(table: WideTable) -> str:
    return next(chain(*_find_name_columns(table)), "")


def _split_wide_table(table: WideTable, layout: str | None) -> list[Record]:
    row_count, set_count = table.points.shape[:2]
    text_titles = _find_name_columns(table)[1]
    if layout is None and (set_count < 3 or not all(name.isdecimal() for name in table.set_names)) != bool(text_titles):
        layout = "rows" if text_titles else "columns"
    if layout is None:
        raise ChoiceNeeded(
            f"It has {row_count} rows of {set_count} points. Is each row a shape, or each set of columns?",
            "layout",
            (
                Choice(f"{row_count} shapes, one to a row", "rows"),
                Choice(f"{set_count} shapes, side by side", "columns"),
            ),
        )
    if layout == "columns":
        return [
            _build_wide_record(
                name,
                table.points[:, set_index],
                {
                    row_index: message
                    for (row_index, column), message in table.cell_errors.items()
                    if column == set_index
                },
            )
            for set_index, name in enumerate(table.set_names)
        ]
    key_title = _find_row_key(table)
    extra_columns = {title: cells for title, cells in table.extra_columns.items() if title != key_title}
    is_numbered = all(name.isdecimal() for name in table.set_names)
    order = np.argsort([int(name) for name in table.set_names]) if is_numbered else np.arange(set_count)
    positions = np.argsort(order)
    records = []
    for row_index, points in enumerate(table.points[:, order]):
        name, metadata = (
            table.extra_columns[key_title][row_index] if key_title else str(row_index + 1),
            _extract_metadata(extra_columns, [row_index]),
        )
        if name.casefold() in _SUMMARY_ROW_NAMES:
            records.append(Record(name, error="its name says that it summarises the other rows"))
        else:
            errors = {
                int(positions[column]): message
                for (error_row, column), message in table.cell_errors.items()
                if error_row == row_index
            }
            record = _build_wide_record(name, points, errors)
            try:
                records.append(replace(record, scale=_extract_scale(metadata, extra_columns), metadata=metadata))
            except InvalidShapeError as error:
                records.append(Record(name, error=error.message))
    return records


def _build_wide_record(name: str, points: Array, errors: Mapping[int, str]) -> Record:
    """Return a record of `points` without trailing blanks. The invalid points in `errors` do not count as blanks."""
    last_index = max([-1, *np.flatnonzero(np.isfinite(points).any(axis=1)).tolist(), *errors])
    return Record(name, {"": Trace(points[: last_index + 1])}, warnings=tuple(errors.values()))
