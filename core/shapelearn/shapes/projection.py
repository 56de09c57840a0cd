"""Projection of points onto a shape of any kind."""

import numpy as np

from shapelearn.shapes import Image, Shape
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import find_closest_points


def project_onto_shape(shape: Shape, points: Array) -> Array:
    """Return the closest point on `shape` to each of `points` (count, dim). Points inside an image are unchanged."""
    if isinstance(shape, Image):
        clamped = shape.to_positions(shape.to_indices(points).clip(-0.5, np.array(shape.grid) - 0.5))
        return np.where(shape.contains_points(points)[:, None], points, clamped)
    if not len(shape.cells):
        from scipy.spatial import KDTree

        return np.asarray(shape.points[KDTree(shape.points).query(points)[1]])
    return find_closest_points(shape.points, shape.cells, points).interpolate_values(shape.points, shape.cells)
