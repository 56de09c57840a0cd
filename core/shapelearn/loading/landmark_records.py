"""Read a file's landmark records, and find the subject of each."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.formats.registry import read_file
from shapelearn.loading.names import get_file_stem
from shapelearn.loading.options import InputOptions
from shapelearn.loading.table_records import LABEL_TITLES, merge_misspelt_ids, split_table
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import PointTable, Record, Records, WideTable, get_unit_fields

_SUBJECT_TITLES = [
    re.compile(pattern)
    for pattern in ("name", r"(subject|specimen|individual|patient|sample|case|shape)[ ._-]?(name|id|no)?", "id")
] + [re.compile(r"(file|image)[ ._-]?(name|id)?")]
_LANDMARK_FILE_SUFFIX = re.compile(r"[-_. ](?:landmarks?|lms?|points|markups|fiducials)\d*$", re.IGNORECASE)


def read_landmark_records(path: Path) -> list[Record]:
    contents = read_file(path)
    if isinstance(contents, PointTable):
        return _split_long_table(contents)
    if isinstance(contents, WideTable):
        return _split_wide_table(contents)
    if not isinstance(contents, Records):
        raise InvalidShapeError("it is not a file of landmarks")
    return list(contents.records)


def remove_list_name(record: Record, path: Path) -> list[str]:
    """Return the labels of `record` without the name of its point list, which Slicer prefixes to each."""
    prefix = re.compile(rf"^{re.escape(get_file_stem(path))}[-_](?=.)")
    labels = [prefix.sub("", label) for label in record.landmarks]
    return labels if len(set(labels)) == len(labels) else list(record.landmarks)


def find_subjects(
    path: Path, records: Sequence[Record], unique_names: Sequence[str], find_subject: Callable[[str], str | None]
) -> list[str | None]:
    """Return the subject of each of one file's `records`, whose names are `unique_names` among those of all files.

    A suffix may follow the name, as in ann.jpg or ann_landmarks. A numeric ID is more often a counter than a name, so
    it is used only if no image name matches a subject, nor the file name if there is one record.
    """

    def find_first_match(*names: str) -> str | None:
        return next(
            filter(None, map(find_subject, [*names, *(_LANDMARK_FILE_SUFFIX.sub("", name) for name in names)])), None
        )

    by_name = [
        find_first_match(name, record.name or get_file_stem(path))
        for record, name in zip(records, unique_names, strict=True)
    ]
    by_image = [find_first_match(record.image_name) for record in records]
    if len(records) == 1 and not by_image[0] and (records[0].name.isdecimal() or not by_name[0]):
        by_image = [find_first_match(get_file_stem(path))]
    if not any(by_image):
        return by_name
    return [
        image or (None if record.name.isdecimal() else name)
        for record, image, name in zip(records, by_image, by_name, strict=True)
    ]


def _split_wide_table(table: WideTable) -> list[Record]:
    labels = [str(int(name)) if name.isdecimal() else name for name in table.set_names]
    return [
        replace(record, parts={}, landmarks=dict(zip(labels, points, strict=True)), has_landmark_labels=True)
        for record, points in zip(split_table(table, InputOptions(layout="rows")).records, table.points, strict=True)
    ]


def _split_long_table(table: PointTable) -> list[Record]:
    """Return one record, or one for each subject if a column names them. Proposed landmarks are missing."""
    columns = {title.lower(): cells for title, cells in table.extra_columns.items()}
    labels, subjects = _find_column(columns, LABEL_TITLES), _find_column(columns, _SUBJECT_TITLES)
    if not labels and len(set(subjects)) == len(subjects):
        labels, subjects = subjects, ()
    if not any(labels):
        labels = ()
    subjects = merge_misspelt_ids([normalize("NFC", cell) for cell in subjects], max_row_count=len(subjects))
    row_errors = dict(table.row_errors)
    if table.truncation_error:
        row_errors[len(table.points) - 1] = table.truncation_error
    landmarks: dict[str, dict[str, Array]] = {}
    warnings: dict[str, list[str]] = {}
    for row_index, point in enumerate(table.points):
        name = subjects[row_index] if subjects else ""
        points = landmarks.setdefault(name, {})
        label = labels[row_index] if labels else str(len(points) + 1)
        error = row_errors.get(row_index)
        if not label:
            warnings.setdefault(name, []).append("one of its rows has no label")
            continue
        if label in points and not np.array_equal(points[label], point):
            error = f"it has the landmark {label!r} twice, at different positions"
        if error:
            warnings.setdefault(name, []).append(error)
        is_proposal = "state" in columns and columns["state"][row_index] == "proposed"
        points[label] = np.full_like(point, np.nan) if error or is_proposal else point
    scale, units = get_unit_fields(table.millimetres_per_unit)
    template = Record(scale=scale, units=units, has_landmark_labels=bool(labels))
    return [
        replace(template, name=name, landmarks=points, warnings=tuple(warnings.get(name, ())))
        for name, points in landmarks.items()
    ]


def _find_column(columns: Mapping[str, Sequence[str]], patterns: Sequence[re.Pattern[str]]) -> Sequence[str]:
    return next((cells for pattern in patterns for title, cells in columns.items() if pattern.fullmatch(title)), ())
