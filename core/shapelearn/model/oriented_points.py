"""Uniformly sampled points with normals, which represent a shape that has no correspondence."""

from dataclasses import dataclass

import numpy as np

from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.cells import compute_cell_sizes, compute_point_normals
from shapelearn.shapes.closest_point import BarycentricPoints
from shapelearn.shapes.farthest_point import sample_farthest_points


@dataclass(frozen=True, eq=False)
class OrientedPoints:
    points: Array
    normals: Array

    def to_features(self, normal_length: float) -> Array:
        """Return rows (count, 2 * dim) of positions and of normals scaled to `normal_length`."""
        return np.hstack([self.points, normal_length * self.normals])

    def select_points(self, indices: Array | slice) -> OrientedPoints:
        return OrientedPoints(self.points[indices], self.normals[indices])


def sample_systematically(sizes: Array, count: int) -> tuple[Array, Array]:
    """Return `count` indices drawn in proportion to `sizes`, and each sample's fractional position within its size."""
    cumulative_sizes = np.cumsum(sizes)
    positions = (np.arange(count) + 0.5) * cumulative_sizes[-1] / count
    indices = np.searchsorted(cumulative_sizes, positions)
    return indices, 1 - (cumulative_sizes[indices] - positions) / sizes[indices]


def sample_uniform_points(points: Array, cells: Array, count: int) -> BarycentricPoints:
    """Return `count` points on the mesh that each represent the same length or area."""
    cell_indices, fractions = sample_systematically(compute_cell_sizes(points, cells), count)
    if cells.shape[1] == 2:
        return BarycentricPoints(cell_indices, np.column_stack([1 - fractions, fractions]))
    radial, lateral = np.sqrt(fractions), np.arange(count) * (np.sqrt(5) - 1) / 2 % 1
    return BarycentricPoints(cell_indices, np.column_stack([1 - radial, radial * lateral, radial * (1 - lateral)]))


def sample_oriented_points(points: Array, cells: Array, count: int, leading_count: int) -> OrientedPoints:
    """Return `count` uniform samples. The first `leading_count` are in farthest-point order, so any prefix is too."""
    barycentric_points = sample_uniform_points(points, cells, count)
    samples = OrientedPoints(
        barycentric_points.interpolate_values(points, cells),
        normalise_vectors(barycentric_points.interpolate_values(compute_point_normals(points, cells), cells)),
    )
    leading_indices = sample_farthest_points(samples.points, leading_count)
    return samples.select_points(np.r_[leading_indices, np.setdiff1d(np.arange(count), leading_indices)])
