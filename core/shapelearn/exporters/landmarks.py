"""Export the landmarks in each subject's input coordinates. Only the table includes proposed landmarks."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from shapelearn.errors import Remedy, ShapelearnError
from shapelearn.exporters.context import ExportContext, ExportFiles
from shapelearn.exporters.tables import plan_table_file
from shapelearn.formats import markups, morphologika, tps
from shapelearn.loading.landmark_frames import flip_image_y
from shapelearn.shapes.arrays import Array


def export_table(context: ExportContext) -> ExportFiles:
    study = context.study
    rows = [
        [
            name,
            landmark,
            "placed" if landmark_point.is_placed else "proposed",
            *study.sides.convert_points(name, landmark_point.point).tolist(),
        ]
        for name in study.names
        for landmark, points_by_subject in study.landmarks.all.items()
        if (landmark_point := points_by_subject.get(name))
    ]
    if not rows:
        raise ShapelearnError("The study has no landmarks to export.")
    yield plan_table_file(context, "landmarks", (["name", "landmark", "state", *"xyz"[: study.dim]], rows))


def _plan_subject_files(
    context: ExportContext, suffix: str, write: Callable[[Path, Mapping[str, Array], str], None]
) -> ExportFiles:
    for name, points in _collect_placed_landmarks(context).items():
        space = context.study.inputs[name].space
        yield context.path / f"{name}{suffix}", partial(write, landmarks=points, space=space)  # type: ignore[call-arg]


def export_slicer_markups(context: ExportContext) -> ExportFiles:
    return _plan_subject_files(context, ".mrk.json", markups.write_slicer_json)


def export_fcsv(context: ExportContext) -> ExportFiles:
    return _plan_subject_files(context, ".fcsv", markups.write_fcsv)


def export_scalismo(context: ExportContext) -> ExportFiles:
    return _plan_subject_files(context, ".json", markups.write_scalismo_json)


def export_tps(context: ExportContext) -> ExportFiles:
    specimens = {
        name: flip_image_y(points, context.study.inputs[name])
        for name, points in _stack_placed_landmarks(context).items()
    }
    write = partial(tps.write_landmarks, specimens=specimens, is_scaled=context.study.sizes_comparable)
    yield context.resolve_file_path("landmarks.tps"), write


def export_morphologika(context: ExportContext) -> ExportFiles:
    specimens = _stack_placed_landmarks(context)
    if incomplete_names := [name for name, points in specimens.items() if np.isnan(points).any()]:
        raise ShapelearnError(
            f"Morphologika cannot mark a missing landmark, and {incomplete_names[0]} lacks one.",
            Remedy("export as TPS, which can", "kind", "landmarks-tps"),
        )
    yield context.resolve_file_path("landmarks.txt"), partial(morphologika.write_landmarks, specimens=specimens)


def _collect_placed_landmarks(context: ExportContext) -> dict[str, dict[str, Array]]:
    study = context.study
    placed = {
        name: {
            landmark: study.sides.convert_points(name, landmark_point.point)
            for landmark, points_by_subject in study.landmarks.all.items()
            if (landmark_point := points_by_subject.get(name)) and landmark_point.is_placed
        }
        for name in study.names
    }
    if not any(placed.values()):
        raise ShapelearnError("The study has no placed landmarks to export.")
    return {name: points for name, points in placed.items() if points}


def _stack_placed_landmarks(context: ExportContext) -> dict[str, Array]:
    """Return each subject's landmarks (n_landmarks, dim) in the study's order, with NaN for those not placed."""
    missing, labels = np.full(context.study.dim, np.nan), context.study.landmarks.all
    return {
        name: np.array([points.get(label, missing) for label in labels])
        for name, points in _collect_placed_landmarks(context).items()
    }
