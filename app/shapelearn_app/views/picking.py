"""Picking of the mesh point under the cursor, in screen coordinates."""

from dataclasses import dataclass

import numpy as np

from shapelearn.frontend import Array, BarycentricPoints, find_closest_points

_PICK_RADIUS_PIXELS = 24
"""The maximum distance from the cursor to a point or an outline."""


@dataclass(frozen=True, eq=False)
class PickResult:
    panel_index: int
    barycentric_point: BarycentricPoints
    point: Array


def pick_point(screen_points: Array, cells: Array, pixel: Array) -> BarycentricPoints | None:
    """Return the point of the mesh at `pixel` that is nearest to the viewer, or None if there is none.

    `screen_points` (count, dim) are the projected vertices. Points and segments are picked within a radius.
    """
    if cells.shape[1] == 1:
        distances = np.linalg.norm(screen_points[:, :2] - pixel, axis=1)
        # Of the points under the cursor, pick the one nearest to the viewer.
        nearest_indices = np.flatnonzero(distances <= distances.min() + (3 if screen_points.shape[1] == 3 else 0))
        return (
            BarycentricPoints(nearest_indices[[screen_points[nearest_indices, -1].argmax()]], np.ones((1, 1)))
            if distances.min() <= _PICK_RADIUS_PIXELS
            else None
        )
    if cells.shape[1] == 2:
        closest_point = find_closest_points(screen_points, cells, pixel[None])
        return (
            closest_point
            if np.linalg.norm(closest_point.interpolate_values(screen_points, cells) - pixel) <= _PICK_RADIUS_PIXELS
            else None
        )
    # Only a triangle with vertices on both sides of the pixel, in x and in y, can contain it.
    offsets = screen_points[:, :2] - pixel
    quadrants = ((offsets[:, 0] > 0) + np.uint8(2) * (offsets[:, 1] > 0)).astype(np.uint8)
    first, second, third = (quadrants[corner] for corner in cells.T)
    candidate_indices = np.flatnonzero((first ^ second) | (first ^ third) == 3)
    next_corners, previous_corners = (
        offsets[cells[candidate_indices][:, [1, 2, 0]]],
        offsets[cells[candidate_indices][:, [2, 0, 1]]],
    )
    areas = next_corners[..., 0] * previous_corners[..., 1] - next_corners[..., 1] * previous_corners[..., 0]
    is_inside = ((areas >= 0).all(axis=1) | (areas <= 0).all(axis=1)) & areas.any(axis=1)
    if not is_inside.any():
        return None
    intersections = BarycentricPoints(
        candidate_indices[is_inside], areas[is_inside] / areas[is_inside].sum(axis=1, keepdims=True)
    )
    front_indices = [intersections.interpolate_values(screen_points, cells)[:, -1].argmax()]
    return BarycentricPoints(intersections.cells[front_indices], intersections.weights[front_indices])


def is_occluded(screen_points: Array, cells: Array, point: Array) -> bool:
    """Return whether the surface occludes `point`, which is also in screen coordinates."""
    picked_point = (
        pick_point(screen_points, cells, point[:2]) if cells.shape[1] == screen_points.shape[1] == 3 else None
    )
    return picked_point is not None and bool(picked_point.interpolate_values(screen_points, cells)[0, 2] > point[2] + 3)
