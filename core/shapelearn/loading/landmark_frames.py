"""Convert a file's landmarks to their shape's coordinates: units, anatomical axes and the direction of y."""

from dataclasses import dataclass

import numpy as np

from shapelearn.loading.cohort import Subject
from shapelearn.shapes import Image
from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.coordinate_systems import convert_ras_lps
from shapelearn.shapes.file_contents import Record
from shapelearn.shapes.projection import project_onto_shape

_MIN_DISTANCE_RATIO = 3
_NOISE_PIXELS = 3
_MAX_DISTANCE_TO_OVERRULE = 0.01
"""The fraction of a shape's diagonal within which landmarks must lie for a less usual convention to be used."""


@dataclass(frozen=True)
class LandmarkProjection:
    """The closest points on a shape, and their distances from the landmarks."""

    points: Array
    distances: Array
    overruled_convention: str = ""
    """Either "axes", "y" or "units" if the landmarks lie on the shape only without the expected convention."""

    @property
    def median_distance(self) -> float:
        return float(np.median(self.distances)) if len(self.distances) else 0.0


def project_landmarks(points: Array, record: Record, subject: Subject, default_space: str) -> LandmarkProjection:
    """Project the finite `points` of `record` onto `subject`. `default_space` serves a record that states none."""
    # Points come in the units of their own file or of the subject's, or already scaled, as exports give them.
    scales = dict.fromkeys(scale for scale in (record.scale, subject.scale, 1.0) if scale)
    space = record.space or default_space

    def project_at_scale(scale: float, is_converted: bool, convention: str) -> LandmarkProjection:
        scaled = points * scale
        if is_converted:
            scaled = convert_ras_lps(scaled) if points.shape[1] == 3 else flip_image_y(scaled, subject)
        closest = project_onto_shape(subject.shape, scaled) if len(scaled) else scaled
        is_unit_ignored = record.units == "mm" and record.scale not in (None, scale)
        return LandmarkProjection(
            closest, np.linalg.norm(closest - scaled, axis=1), "units" if is_unit_ignored else convention
        )

    def project_at_best_scale(is_converted: bool, convention: str = "") -> LandmarkProjection:
        return min(
            (project_at_scale(scale, is_converted, convention) for scale in scales),
            key=lambda projection: projection.median_distance,
        )

    if points.shape[1] == 3:
        # Slicer assumes LPS for a mesh that states no axes.
        is_converted = bool(space) and space != (subject.space or "LPS")
        ambiguous_convention = "" if space and subject.space else "axes"
    else:
        is_converted = record.is_y_up and get_image_height(subject) is not None
        ambiguous_convention = "y" if is_converted else ""
    expected = project_at_best_scale(is_converted)
    if not ambiguous_convention:
        return expected
    alternative = project_at_best_scale(not is_converted, ambiguous_convention)
    max_distance = min(
        expected.median_distance / _MIN_DISTANCE_RATIO,
        _MAX_DISTANCE_TO_OVERRULE * compute_box_diagonal(subject.shape.points),
    )
    # Within a few pixels of a mask's outline, the distance is placement noise, and not evidence.
    is_within_noise = ambiguous_convention == "y" and expected.median_distance < _NOISE_PIXELS * (subject.scale or 1)
    return alternative if alternative.median_distance < max_distance and not is_within_noise else expected


def flip_image_y(points: Array, subject: Subject) -> Array:
    """Convert between y down from a mask's first row and y up from its last. Other subjects' points are unchanged."""
    if (height := get_image_height(subject)) is None:
        return points
    return points * [1, -1] + [0, (height - 1) * (subject.scale or 1)]


def get_image_height(subject: Subject) -> int | None:
    """Return the row count of the subject's mask or image, or None if its y is not a row index."""
    if isinstance(subject.shape, Image) and subject.shape.dim == 2 and subject.units == "pixels":
        return int(subject.shape.full_grid[1])
    return subject.image_height
