"""The distance by which a repair moved a surface."""

from shapelearn.shapes import PointSet, Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import compute_distances_to_mesh


def compute_max_distance(points: Array, surface: Surface | PointSet) -> float:
    """Return the maximum distance from `points` (count, 3) to `surface`."""
    return float(compute_distances_to_mesh(surface.points, surface.cells, points).max(initial=0))
