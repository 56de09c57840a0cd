"""Read, scale and validate points that the user gives on a subject."""

from pathlib import Path

import numpy as np

from shapelearn.errors import InvalidShapeError, ShapelearnError
from shapelearn.formats.registry import read_file
from shapelearn.loading.cohort import Subject
from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.file_contents import PointTable
from shapelearn.shapes.projection import project_onto_shape
from shapelearn.study.study import Study

_MAX_RELATIVE_DISTANCE = 0.05
"""As a fraction of a shape's diagonal. Points that lie further from it on average are in another frame."""


def make_unusable_file_error(path: Path, error: InvalidShapeError) -> ShapelearnError:
    """Return an error that names `path`, with the message and the remedies of `error`."""
    return ShapelearnError(f"Cannot use {path}: {error.message}.", *error.remedies)


def read_points(path: Path) -> Array:
    """Read a table with one point per row, converted to millimetres if it states a unit."""
    try:
        contents = read_file(path)
    except InvalidShapeError as error:
        raise make_unusable_file_error(path, error) from None
    if not isinstance(contents, PointTable):
        raise ShapelearnError(f"{path} is not a table of points.")
    if cause := contents.truncation_error or next(iter(contents.row_errors.values()), ""):
        raise ShapelearnError(f"Cannot use {path}: {cause}.")
    return contents.points * (contents.millimetres_per_unit or 1)


def validate_points_on_shape(origin: object, points: Array, subject: Subject) -> Array:
    """Return `points` in the units of `subject`, after checking that they lie on it. `origin` names them in errors.

    An outline's points may have a constant third coordinate, which is dropped.
    """
    shape, dim = subject.shape, subject.shape.points.shape[1]
    if points.ndim == 2 and len(points) and points.shape[1] == dim + 1 == 3 and not np.ptp(points[:, 2]):
        points = points[:, :2]
    if points.shape[1:] != (dim,) or not len(points) or not np.isfinite(points).all():
        raise ShapelearnError(f"{origin} should hold rows of {dim} finite coordinates.")
    points = subject.convert_to_subject_units(points)
    sample = points[:: 1 + len(points) // 200]
    mean_distance = np.linalg.norm(project_onto_shape(shape, sample) - sample, axis=1).mean()
    if mean_distance > _MAX_RELATIVE_DISTANCE * compute_box_diagonal(shape.points):
        raise ShapelearnError(
            f"{origin}: the points lie {mean_distance:.3g} off the shape. Give them in its own coordinates."
        )
    return points


def convert_subject_points(origin: object, points: Array, study: Study, name: str) -> Array:
    """Return the user's `points`, validated on the subject `name` and mirrored if it is."""
    return study.sides.convert_points(name, validate_points_on_shape(origin, points, study.inputs[name]))
