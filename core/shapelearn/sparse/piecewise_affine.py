"""Transfer points from one example to another, by piecewise-affine interpolation between the landmarks."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import Delaunay

from shapelearn.shapes.arrays import Array
from shapelearn.sparse.prior import evaluate_smooth_kernel

_MAX_KNOT_COUNT = 400


@dataclass(frozen=True, eq=False)
class PiecewiseAffineWarp:
    """A warp from the example whose landmarks are `source` (landmarks, dim)."""

    source: Array

    @cached_property
    def _centre_and_radius(self) -> tuple[Array, float]:
        centre = self.source.mean(axis=0)
        return centre, float(np.sqrt(((self.source - centre) ** 2).sum(axis=1).mean()))

    def _normalise_points(self, points: Array) -> Array:
        return np.asarray((points - self._centre_and_radius[0]) / self._centre_and_radius[1])

    @cached_property
    def _border(self) -> Array:
        """Points on a box around the landmarks, which extend the triangulation beyond their convex hull."""
        normalised = self._normalise_points(self.source)
        axis_values = np.linspace(
            normalised.min(axis=0) - 0.4, normalised.max(axis=0) + 0.4, 7 if normalised.shape[1] == 2 else 4
        ).T
        grid = np.array(list(product(*axis_values)))
        return np.asarray(grid[((grid == axis_values[:, 0]) | (grid == axis_values[:, -1])).any(axis=1)])

    @cached_property
    def _triangulation(self) -> Delaunay:
        return Delaunay(np.vstack([self._normalise_points(self.source), self._border]), qhull_options="QJ")

    def compute_kriging_weights(self, points: Array) -> tuple[Array, Array]:
        """Return the indices of a subset of the landmarks, and their weights (points, knots) at `points`.

        The weights represent an affine map plus a smooth residual.
        """
        knot_indices = np.unique(np.linspace(0, len(self.source) - 1, _MAX_KNOT_COUNT).round().astype(int))
        knots, points = self._normalise_points(self.source[knot_indices]), self._normalise_points(points)
        affine = np.linalg.pinv(np.c_[knots, np.ones(len(knots))], 1e-6)
        kriging = np.linalg.solve(
            evaluate_smooth_kernel(knots, knots) + 3e-3 * np.eye(len(knots)), evaluate_smooth_kernel(knots, points)
        ).T
        return knot_indices, kriging + (
            np.c_[points, np.ones(len(points))] - kriging @ np.c_[knots, np.ones(len(knots))]
        ) @ affine

    def transfer_points(self, points: Array, targets: Array) -> Array:
        """Map `points` (count, dim) to the examples whose landmarks are `targets` (..., landmarks, dim)."""
        return self.build_mapper(points)(targets)

    def build_mapper(self, points: Array) -> PointMapper:
        """Locate `points` in the triangulation once, to transfer them to many targets. A NaN point maps to NaN."""
        normalised, dim = self._normalise_points(points), points.shape[1]
        is_finite = np.isfinite(normalised).all(axis=1)
        simplex_indices = np.full(len(normalised), -1)
        simplex_indices[is_finite] = self._triangulation.find_simplex(normalised[is_finite])
        vertex_indices, transforms = (
            self._triangulation.simplices[simplex_indices],
            self._triangulation.transform[simplex_indices],
        )
        barycentric = np.einsum("pab,pb->pa", transforms[:, :dim], normalised - transforms[:, dim])
        barycentric = np.c_[barycentric, 1 - barycentric.sum(axis=1)]
        # Outside the border, only the affine component applies.
        exterior_indices = np.flatnonzero((simplex_indices < 0) & is_finite)
        knot_indices, weights = self.compute_kriging_weights(
            self._border * self._centre_and_radius[1] + self._centre_and_radius[0]
        )
        affine = np.linalg.pinv(np.c_[self._border, np.ones(len(self._border))])
        return PointMapper(
            vertex_indices,
            barycentric,
            knot_indices,
            weights,
            exterior_indices,
            np.c_[normalised[exterior_indices], np.ones(len(exterior_indices))] @ affine,
        )


@dataclass(frozen=True, eq=False)
class PointMapper:
    """The linear map from a target's landmarks to the positions of a fixed set of points in that target."""

    vertex_indices: Array
    barycentric_weights: Array
    knot_indices: Array
    border_weights: Array
    exterior_indices: Array
    exterior_weights: Array

    def __call__(self, targets: Array) -> Array:
        border = self.border_weights @ targets[..., self.knot_indices, :]
        vertices = np.concatenate([targets, border], axis=-2)
        mapped_points = np.einsum("pc,...pca->...pa", self.barycentric_weights, vertices[..., self.vertex_indices, :])
        mapped_points[..., self.exterior_indices, :] = self.exterior_weights @ border
        return np.asarray(mapped_points)
