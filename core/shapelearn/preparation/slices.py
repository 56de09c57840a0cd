"""Detection of parallel slices in an array of 3D points."""

import numpy as np

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, compute_box_diagonal, compute_principal_axes, normalise_vectors

# A fraction of the bounding-box diagonal, which allows for coordinates that were rounded on saving.
_FLATNESS_TOLERANCE = 2e-3


def estimate_slice_normal(points: Array) -> Array:
    """Return the unit normal of the slices: the direction perpendicular to most steps between consecutive `points`."""
    steps = np.diff(points, axis=0)
    steps = steps[steps.any(axis=1)]
    if len(steps) < 2:
        raise InvalidShapeError("it has fewer than 3 distinct points")
    directions = normalise_vectors(steps)
    cross_products = np.cross(directions[:-1], directions[1:])
    normal = np.linalg.eigh(normalise_vectors(cross_products).T @ normalise_vectors(cross_products))[1][:, -1]
    # Reweighting discounts the few steps that jump from one slice to the next.
    for _ in range(10):
        weights = 1 / ((directions @ normal) ** 2 + 1e-4) ** 2
        normal = np.linalg.eigh(directions.T @ (directions * weights[:, None]))[1][:, 0]
    return normal * np.sign(normal[np.abs(normal).argmax()])


def split_into_contours(points: Array) -> list[Array]:
    """Split `points` (count, 3), which have no contour delimiters, into closed contours."""
    return [loop for indices in group_by_slice(points) for loop in split_into_loops(points[indices])]


def split_into_loops(points: Array) -> list[Array]:
    """Split the `points` of one slice wherever the path returns to its start and is followed by a long step."""
    steps = np.linalg.norm(np.diff(points, axis=0), axis=1)
    loops, start = [], 0
    for end in np.flatnonzero(steps > 2 * np.median(steps)).tolist() if len(steps) else ():
        if end - start >= 3 and len(points) - end > 3:
            end_distance, max_step = np.linalg.norm(points[end] - points[start]), steps[start:end].max()
            if end_distance == 0 or (
                end_distance <= 1.5 * max_step < steps[end] and 3 * end_distance < steps[start:end].sum()
            ):
                loops.append(points[start : end + 1])
                start = end + 1
    return [*loops, points[start:]]


def group_by_slice(points: Array) -> list[Array]:
    """Return the indices of each slice's `points`, in input order. The slices are sorted along their normal."""
    heights = points @ estimate_slice_normal(points)
    tolerance = _compute_tolerance(points)
    ordered = np.sort(heights)
    levels = np.searchsorted(ordered[:-1][np.diff(ordered) > tolerance / 2], heights)
    order = np.argsort(levels, kind="stable")
    slice_indices = np.split(order, np.flatnonzero(np.diff(levels[order])) + 1)
    if (
        max(np.ptp(heights[indices]) for indices in slice_indices) > tolerance
        or np.median([len(indices) for indices in slice_indices]) < 3
    ):
        raise InvalidShapeError(
            "its points do not lie on parallel slices, so it is not a contour stack "
            "(landmarks, point clouds and curves in space cannot be modelled)"
        )
    return slice_indices


def is_flat(points: Array) -> bool:
    """Return whether `points` (count, 2 or 3) are coplanar."""
    points = points[np.isfinite(points).all(axis=1)]
    if points.shape[1] == 2 or len(points) < 4:
        return True
    centred = points - points.mean(axis=0)
    return bool(np.ptp(centred @ compute_principal_axes(centred)[:, 0]) <= _compute_tolerance(points))


def to_plane_coordinates(points: Array) -> Array:
    """Return the two coordinates that vary along the planar outline `points` (count, 2 or 3)."""
    if points.shape[1] == 2:
        return points
    ranges = np.ptp(points, axis=0)[::-1]
    if ranges.min() > _compute_tolerance(points):
        raise InvalidShapeError("it is one contour in an oblique plane; give an outline as x and y alone")
    return np.delete(points, 2 - ranges.argmin(), axis=1)


def _compute_tolerance(points: Array) -> float:
    return _FLATNESS_TOLERANCE * compute_box_diagonal(points)
