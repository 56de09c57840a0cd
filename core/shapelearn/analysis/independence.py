"""Reject a test that would count repeat scans of one subject as independent subjects."""

from collections import Counter
from typing import NoReturn

import numpy as np

from shapelearn.errors import Choice, ChoiceNeeded, format_truncated_list
from shapelearn.stats import repeat_scans
from shapelearn.stats.design import Design
from shapelearn.stats.design_builder import ColumnTexts, find_column_title, get_known_values
from shapelearn.study.editing.screening import find_duplicates
from shapelearn.study.state.result import Result
from shapelearn.study.study import Study


def check_independence(study: Study, result: Result, design: Design, columns: ColumnTexts) -> dict[str, str]:
    """Raise `ChoiceNeeded` if the shapes of `design`, which has no subject column, include repeat scans.

    Exact copies raise nothing, because they are unambiguous. Return the name of each copy's original.
    """
    names, tested_title = design.names, find_column_title(columns, design.options.by)
    if repeat_scans.is_subject_title(design.options.by) and len(design.levels) > 2:
        return {}
    values_by_title = {}
    for title in (title for title in columns if title != tested_title):
        values = get_known_values(columns, title)
        values_by_title[title] = {row: values[name] for row, name in enumerate(names) if name in values}
    for title, row_values in values_by_title.items():
        if repeat_scans.is_subject_title(title) and repeat_scans.has_repeats(list(row_values.values())):
            _raise_subject_required(
                f"The column {title!r} has {len(set(row_values.values()))} values for {len(row_values)} shapes.", title
            )
    groups = [str(group) for group in design.groups] if design.levels else [""] * len(names)
    if named_clusters := repeat_scans.find_repeats_in_names(names, groups):
        _raise_subject_required(f"Several shapes are named after one subject: {_format_clusters(named_clusters)}.")
    distances = repeat_scans.compute_distances(design.average_to_rows(result.scores))
    clusters = repeat_scans.find_shape_clusters(distances)
    clustered_rows = sorted(row for cluster in clusters for row in cluster)
    copies = find_duplicates([study.subjects[names[row]] for row in clustered_rows]) if clusters else {}
    for title, row_values in values_by_title.items():
        if not copies and repeat_scans.is_column_of_neighbours(row_values, distances):
            _raise_subject_required(f"Shapes with the same {title!r} are far more alike than the others.", title)
    if copies:
        rows = np.flatnonzero([name not in copies for name in names])
        distances = repeat_scans.compute_distances(design.average_to_rows(result.scores)[rows])
        clusters = [tuple(rows[list(cluster)]) for cluster in repeat_scans.find_shape_clusters(distances)]
    # A cluster that is a whole group is the effect under test.
    group_sizes = Counter(groups)
    repeats = [
        [names[row] for row in cluster]
        for cluster in clusters
        if Counter(groups[row] for row in cluster) != {groups[cluster[0]]: group_sizes[groups[cluster[0]]]}
    ]
    if repeats:
        _raise_subject_required(
            f"Some shapes are far more alike than different subjects are: {_format_clusters(repeats)}."
        )
    return copies


def _format_clusters(clusters: list[list[str]]) -> str:
    return format_truncated_list((" and ".join(cluster) for cluster in clusters), "; ")


def _raise_subject_required(evidence: str, title: str | None = None) -> NoReturn:
    choices = (
        Choice("the column that identifies each shape's subject", title),
        Choice("every shape is from a different subject", True, "independent"),
    )
    raise ChoiceNeeded(
        f"{evidence} Repeat scans that count as independent subjects make p-values far too low. "
        "Which column identifies the subject?",
        "subject",
        choices,
    )
