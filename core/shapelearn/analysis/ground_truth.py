"""Ground-truth landmarks, and the selection of those that may score a model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shapelearn.analysis.baselines import Baseline
from shapelearn.analysis.user_points import convert_subject_points, make_unusable_file_error
from shapelearn.compute.progress import iterate_with_progress
from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.loading.landmark_labels import match_labels
from shapelearn.loading.landmark_records import read_landmark_records, remove_list_name
from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.coordinate_systems import convert_ras_lps
from shapelearn.shapes.file_contents import Record
from shapelearn.shapes.projection import project_onto_shape
from shapelearn.stats.landmark_error import LandmarkDistances, compute_landmark_error
from shapelearn.study.methods.problem import build_landmark_array
from shapelearn.study.study import Study

_COINCIDENCE_TOLERANCE = 0.005
"""As a fraction of a shape's diagonal. Two landmarks that are this close on most shapes are the same landmark."""


def compute_landmark_errors(
    study: Study, baselines: Sequence[Baseline], names: tuple[str, ...], directory: str | Path | None
) -> tuple[list[LandmarkDistances | None], list[str]]:
    """Return each baseline's error on the landmarks that no scored model used, and notes on those that are omitted."""
    if directory is None:
        titles, true_points = _collect_placed_landmarks(study, names)
    else:
        titles, true_points = _read_landmark_files(study, names, Path(directory))
    is_cut = np.isfinite(true_points[..., 0]) & ~np.array(
        [
            [study.state.is_point_retained(name, point) for point in points]
            for name, points in zip(names, true_points, strict=True)
        ],
        bool,
    )
    true_points[is_cut] = np.nan
    is_common = np.isfinite(true_points[..., 0]).sum(axis=0) > 1
    unused_masks = [
        is_common & ~_find_used_landmarks(study, baseline, names, titles if directory is None else (), true_points)
        for baseline in baselines
    ]
    is_scored = np.all([is_common, *(is_unused for is_unused in unused_masks if is_unused.any())], axis=0)
    notes = [
        f"{baseline.title} was built with {(is_common & ~is_unused).sum()} of the {is_common.sum()} "
        "landmarks, which cannot score it."
        for baseline, is_unused in zip(baselines, unused_masks, strict=True)
        if (is_common & ~is_unused).any()
    ]
    if is_cut.any():
        notes.append(f"{is_cut.sum()} true landmarks were cut away, and are not scored.")
    unlabelled_names = [name for name, points in zip(names, true_points, strict=True) if np.isnan(points).all()]
    if is_common.any() and unlabelled_names:
        notes.append(f"Shapes with no true landmarks ({len(unlabelled_names)}): {', '.join(unlabelled_names)}.")
    scored_titles = tuple(title for title, is_included in zip(titles, is_scored, strict=True) if is_included)
    errors = [
        compute_landmark_error(baseline.select_points(names), scored_titles, true_points[:, is_scored])
        if scored_titles and is_unused.any()
        else None
        for baseline, is_unused in zip(baselines, unused_masks, strict=True)
    ]
    return errors, notes


def _collect_placed_landmarks(study: Study, names: tuple[str, ...]) -> tuple[tuple[str, ...], Array]:
    """Return the titles and points (shapes, landmarks, dim) of the landmarks that the user placed; NaN if missing."""
    landmarks = study.landmarks.all
    true_points = np.full((len(names), len(landmarks), study.dim), np.nan)
    for column, points_by_name in enumerate(landmarks.values()):
        for index, name in enumerate(names):
            if (
                (landmark_point := points_by_name.get(name))
                and landmark_point.is_placed
                and not landmark_point.is_accepted
            ):
                true_points[index, column] = landmark_point.point
    return tuple(landmarks), true_points


def _read_landmark_files(study: Study, names: tuple[str, ...], directory: Path) -> tuple[tuple[str, ...], Array]:
    """Return the titles and points (shapes, landmarks, dim) in ``<name>.csv`` of `directory`; NaN if missing."""
    paths = {index: path for index, name in enumerate(names) if (path := directory / f"{name}.csv").is_file()}
    if len(paths) < 2:
        raise ShapelearnError(f"{directory} needs landmark files for two or more shapes, named like {names[0]}.csv.")
    records = {index: _read_record(path) for index, path in iterate_with_progress("Reading landmarks", paths.items())}
    matching = match_labels(
        {str(paths[index]): remove_list_name(record, paths[index]) for index, record in records.items()},
        {str(paths[index]) for index, record in records.items() if not record.has_landmark_labels},
    )
    for location, error in matching.errors.items():
        raise ShapelearnError(f"Cannot use {location}: {error}.")
    titles = tuple(dict.fromkeys(label for labels in matching.labels.values() for label in labels))
    true_points = np.full((len(names), len(titles), study.dim), np.nan)
    for index, record in records.items():
        points = np.array(list(record.landmarks.values())) * (record.scale or 1)
        if record.space and record.space != (study.inputs[names[index]].space or "LPS"):
            points = convert_ras_lps(points)
        columns = np.array([titles.index(label) for label in matching.labels[str(paths[index])]])
        if (is_finite := np.isfinite(points).all(axis=1)).any():
            true_points[index, columns[is_finite]] = convert_subject_points(
                paths[index], points[is_finite], study, names[index]
            )
    return titles, true_points


def _read_record(path: Path) -> Record:
    try:
        records = read_landmark_records(path)
    except InvalidShapeError as error:
        raise make_unusable_file_error(path, error) from None
    if len(records) != 1 or not records[0].landmarks:
        raise ShapelearnError(f"{path} is not a table of one shape's landmarks.")
    if records[0].warnings:
        raise ShapelearnError(f"Cannot use {path}: {records[0].warnings[0]}.")
    return records[0]


def _find_used_landmarks(
    study: Study, baseline: Baseline, names: tuple[str, ...], titles: tuple[str, ...], true_points: Array
) -> Array:
    """Return a mask of the landmarks that `baseline` was built with.

    They are matched by position as well as by name, since a landmark may be renamed or read again from a file.
    """
    is_used = np.zeros(true_points.shape[1], bool)
    if not (baseline.run and baseline.run.plan.landmarks):
        return is_used
    config = baseline.run.plan
    is_used[[index for index, title in enumerate(titles) if title in config.landmark_names]] = True
    run_points = build_landmark_array(config, study.dim)[[config.names.index(name) for name in names]]
    match_counts, comparison_counts = np.zeros((2, true_points.shape[1], run_points.shape[1]))
    for name, shape_points, constraint_points in zip(
        iterate_with_progress("Checking landmarks", names), true_points, run_points, strict=True
    ):
        shape, is_known = study.subjects[name].shape, np.isfinite(shape_points[:, 0])
        projected = project_onto_shape(shape, shape_points[is_known])
        distances = np.linalg.norm(projected[:, None] - constraint_points, axis=2) / compute_box_diagonal(shape.points)
        match_counts[is_known] += distances < _COINCIDENCE_TOLERANCE
        comparison_counts[is_known] += np.isfinite(distances)
    return np.asarray(is_used | (2 * match_counts > comparison_counts).any(axis=1))
