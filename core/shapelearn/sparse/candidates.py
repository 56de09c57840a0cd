"""The interest points of one example, which are the candidate positions of its landmarks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.farthest_point import sample_farthest_points

FARTHEST_POINT_COUNT = 4000
"""The number of leading candidates that are in farthest-point order, so that any prefix covers the example."""


@dataclass(frozen=True, eq=False)
class Candidates:
    """Interest points (count, dim), in the example's input coordinates."""

    points: Array
    normals: Array
    """Unit normals of the edge or surface. Their orientation is arbitrary."""
    features: Array
    """(count, 2, features): the descriptor for the normal, and for the reversed normal."""
    strengths: Array
    """The relative edge or corner response, from 0 to 1."""
    spacing: float
    """The typical distance between neighbouring candidates."""
    is_textured: bool = True

    @classmethod
    def from_unordered_points(
        cls, points: Array, normals: Array, features: Array, strengths: Array, is_corner: Array, spacing: float
    ) -> Candidates:
        leading_indices = sample_farthest_points(points, FARTHEST_POINT_COUNT, strengths**2 * (1 + is_corner))
        order = np.r_[leading_indices, np.setdiff1d(np.arange(len(points)), leading_indices)]
        features = features[order].astype(np.float32)
        return cls(points[order], normals[order], features, strengths[order], spacing)

    @cached_property
    def tree(self) -> cKDTree:
        return cKDTree(self.points)

    def get_oriented_normals(self, indices: Array, sides: Array) -> Array:
        """Return the normals of the candidates at `indices`, reversed where `sides` is 1."""
        return np.asarray(self.normals[indices] * (1 - 2 * sides)[:, None])

    def find_nearest_indices(self, points: Array, count: int) -> Array:
        """Return the indices (points, count) of the `count` candidates nearest to each of `points`."""
        return np.asarray(self.tree.query(points, min(count, len(self.points)))[1]).reshape(len(points), -1)
