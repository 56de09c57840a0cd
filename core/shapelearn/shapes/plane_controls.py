"""Geometry for placing, adjusting and displaying a cutting plane interactively.

`view_rotation` (3, 3) has the screen's right, up and towards-the-viewer directions as its columns.
"""

from collections.abc import Sequence

import numpy as np

from shapelearn.shapes.arrays import Array, compute_box_diagonal
from shapelearn.shapes.planes import Plane

_SECTION_TOLERANCE = 0.02
"""Points within this fraction of the shape's extent from the plane approximate its cross-section."""
_SQUARE_CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def compute_plane_axes(normal: Array, view_rotation: Array) -> Array:
    """Return orthonormal axes (2, 3) perpendicular to `normal`, the first as close to the screen's x as possible."""
    view_axis = min(view_rotation.T[[0, 2]], key=lambda axis: round(abs(axis @ normal), 1))
    first_axis = view_axis - (view_axis @ normal) * normal
    first_axis /= np.linalg.norm(first_axis)
    return np.array([first_axis, np.cross(normal, first_axis)])


def propose_plane(points: Array, planes: Sequence[Plane], view_rotation: Array, point: Array | None = None) -> Plane:
    """Return a plane to add to the existing `planes` of a shape with `points` (count, 3).

    The first plane is horizontal on the screen, and a later one faces the previous one. The plane passes through
    `point` (default: the centroid of the points that `planes` keep).
    """
    normal = -np.array(planes[-1].normal) if planes else view_rotation[:, 1]
    if point is not None:
        return Plane.from_point_and_normal(point, normal)
    if planes:
        points = points[np.all([plane.compute_heights(points) > 0 for plane in planes], axis=0)]
    return Plane.from_point_and_normal(points.mean(axis=0), normal)


def adjust_plane(plane: Plane, points: Array, view_rotation: Array, offset: float, angles: Sequence[float]) -> Plane:
    """Return `plane` translated along its normal, and tilted about the centre of its cross-section.

    `offset` is a fraction of half the extent of `points` (count, 3) along the normal. The normal is tilted by
    `angles`, in radians, towards the two axes of `compute_plane_axes`.
    """
    normal, heights = np.array(plane.normal), plane.compute_heights(points)
    pivot = points[abs(heights) <= abs(heights).min() + _SECTION_TOLERANCE * np.ptp(heights)].mean(axis=0)
    pivot += normal * (offset * np.ptp(heights) / 2 - plane.compute_heights(pivot))
    return Plane.from_point_and_normal(pivot, normal + np.tan(angles) @ compute_plane_axes(normal, view_rotation))


def flip_plane(plane: Plane) -> Plane:
    """Return `plane` with its normal reversed, so that it keeps the other side."""
    return Plane.from_point_and_normal(plane.point, -np.array(plane.normal))


def compute_plane_corners(plane: Plane, points: Array, view_rotation: Array) -> Array:
    """Return the corners (4, 3) of a square in `plane` that covers its cross-section of `points` (count, 3)."""
    diagonal = compute_box_diagonal(points)
    distances, axes = abs(plane.compute_heights(points)), compute_plane_axes(np.array(plane.normal), view_rotation)
    section = (points[distances <= distances.min() + _SECTION_TOLERANCE * diagonal] - plane.point) @ axes.T
    centre = (section.min(axis=0) + section.max(axis=0)) / 2
    half_width = 0.6 * np.ptp(section, axis=0).max() + 0.04 * diagonal
    return np.asarray(plane.point + (centre + half_width * _SQUARE_CORNERS) @ axes)
