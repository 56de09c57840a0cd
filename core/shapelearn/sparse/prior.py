"""The Gaussian prior on one example's landmarks, learnt from the other examples."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dposv
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from shapelearn.alignment.procrustes import Poses, align_shapes, align_to_target, compute_centroid_sizes
from shapelearn.model.matching import compute_rigid_motions
from shapelearn.model.shape_model import compute_principal_components
from shapelearn.shapes.arrays import Array, make_uniform_weights, normalise_vectors
from shapelearn.shapes.farthest_point import sample_farthest_points

_KERNEL_COMPONENTS = ((1.0, 1.0), (0.45, 0.5), (0.2, 0.2), (0.1, 0.08))
"""The width, as a fraction of the shape's radius, and the amplitude of each Gaussian in the deformation kernel."""
_NEIGHBOUR_COUNT = 6
_MAX_MODE_COUNT = 40
_POSE_STEP = 0.3


def align_to_common_frame(points: Array, reference: int = 0) -> tuple[Array, Poses]:
    """Align `points` (examples, landmarks, dim) and scale each to unit radius. Return them and their poses."""
    weights = make_uniform_weights(points)
    poses = align_shapes(points, weights, True, reference)
    poses = Poses(poses.centres, poses.rotations, 1 / compute_centroid_sizes(points, weights))
    return poses.apply(points), poses


@dataclass(frozen=True, eq=False)
class LandmarkLayout:
    """The landmarks on the mean shape, which is centred and of unit radius."""

    points: Array
    normals: Array
    rank: int
    """The number of smooth fields."""

    @cached_property
    def fields(self) -> Array:
        """(landmarks, rank): the leading eigenfunctions of a sum of Gaussian kernels, by Nyström's method."""
        knots = self.points[sample_farthest_points(self.points, 3 * self.rank)]
        values, vectors = np.linalg.eigh(evaluate_smooth_kernel(knots, knots))
        leading_indices = np.flatnonzero(values > 1e-9 * values[-1])[-self.rank :]
        return np.asarray(
            evaluate_smooth_kernel(self.points, knots)
            @ (vectors[:, leading_indices] / np.sqrt(values[leading_indices]))
        )

    @cached_property
    def _stencil(self) -> tuple[Array, Array]:
        """The indices of each landmark's neighbours, and the gradient weights (landmarks, dim, neighbours)."""
        # Opposite edges of a narrow gap are close but can move independently, so normals add to the distance.
        coordinates = np.hstack([self.points, 0.1 * self.normals])
        neighbour_indices = cKDTree(coordinates).query(coordinates, min(_NEIGHBOUR_COUNT + 1, len(coordinates)))[1][
            :, 1:
        ]
        offsets = self.points[neighbour_indices] - self.points[:, None]
        moments = offsets.mT @ offsets
        damping = (0.05 * np.einsum("kaa->k", moments) + 1e-4)[:, None, None] * np.eye(offsets.shape[-1])
        return neighbour_indices, np.linalg.solve(moments + damping, offsets.mT)

    def compute_gradients(self, displacements: Array) -> Array:
        """Return the spatial derivatives (landmarks, dim, values) of `displacements` (landmarks, values)."""
        neighbour_indices, weights = self._stencil
        return np.asarray(weights @ (displacements[neighbour_indices] - displacements[:, None]))

    def transform_normals(self, points: Array) -> Array:
        """Return the normals after the deformation that maps the landmarks to `points`."""
        return normalise_vectors(
            self.normals - (self.compute_gradients(points - self.points) @ self.normals[..., None])[..., 0]
        )

    def estimate_pose(self, points: Array) -> Poses:
        return align_to_target(points[None], self.points, make_uniform_weights(points), 1.0)

    def compute_similarity_basis(self) -> Array:
        """Return the infinitesimal translations, scaling and rotations, as (landmarks, dim, generators)."""
        translations, rotations = np.split(
            compute_rigid_motions(self.points, 1.0, includes_scaling=False), [self.points.shape[1]]
        )
        return np.stack([*translations, self.points / 3, *rotations], axis=-1)


def evaluate_smooth_kernel(points: Array, other_points: Array) -> Array:
    squared_distances = cdist(points, other_points, "sqeuclidean")
    return np.asarray(
        sum(
            amplitude**2 * np.exp(np.maximum(squared_distances / (-2 * width**2), -50))
            for width, amplitude in _KERNEL_COMPONENTS
        )
    )


@dataclass(frozen=True, eq=False)
class ShapePrior:
    """A Gaussian over the shapes ``mean + basis @ coefficients``, whose coefficients have the given `precision`."""

    layout: LandmarkLayout
    mean: Array
    basis: Array
    """(landmarks, dim, coefficients)."""
    precision: Array
    gram: Array
    """The Gram matrix of `basis`."""

    @classmethod
    def from_shapes(
        cls, layout: LandmarkLayout, shapes: Array, deformation_scale: float, elasticity: float = 0.0
    ) -> ShapePrior:
        """Build the PCA model of aligned `shapes`, plus smooth fields of size `deformation_scale`.

        `elasticity` is the paper's alpha: the weight of the displacement's mean squared gradient.
        """
        (landmark_count, dim), mean = layout.points.shape, shapes.mean(axis=0)
        eigenvalues, axes = compute_principal_components((shapes - mean).reshape(len(shapes), -1), 1e-9)
        modes = (axes.T * np.sqrt(eigenvalues / len(shapes)))[:, :_MAX_MODE_COUNT]
        modes = modes.reshape(landmark_count, dim, modes.shape[1])
        smooth_basis = np.einsum("kr,ab->kabr", deformation_scale * layout.fields, np.eye(dim)).reshape(
            landmark_count, dim, -1
        )
        basis = np.concatenate([modes, smooth_basis, _POSE_STEP * layout.compute_similarity_basis()], axis=2).astype(
            np.float32
        )
        precision, basis_matrix = np.eye(basis.shape[2]), basis.reshape(landmark_count * dim, -1)
        if elasticity:
            nonrigid_count = modes.shape[2] + smooth_basis.shape[2]
            gradients = layout.compute_gradients(basis[..., :nonrigid_count].reshape(landmark_count, -1)).reshape(
                -1, nonrigid_count
            )
            precision[:nonrigid_count, :nonrigid_count] += 2 * elasticity / landmark_count * gradients.T @ gradients
        return cls(layout, mean, basis, precision, basis_matrix.T @ basis_matrix)

    def compute_shape(self, coefficients: Array) -> Array:
        return np.asarray(self.mean + self.basis @ coefficients.astype(np.float32))

    def compute_cost(self, coefficients: Array) -> float:
        return float(coefficients @ self.precision @ coefficients / 2)

    def fit_coefficients(self, points: Array, weights: Array) -> Array:
        """Return the MAP coefficients, given `points` with precisions `weights`. A weight of 0 is imputed (§2.2)."""
        sqrt_weights = np.sqrt(weights).astype(np.float32)[:, None]
        design_matrix = (self.basis * sqrt_weights[..., None]).reshape(points.size, -1)
        return solve_positive_definite(
            self.precision + design_matrix.T @ design_matrix,
            ((points - self.mean) * sqrt_weights).ravel() @ design_matrix,
        )


def solve_positive_definite(matrix: Array, vector: Array) -> Array:
    """Solve by Cholesky factorisation, or by LU if single-precision rounding has made `matrix` indefinite."""
    _, solution, status = dposv(matrix, vector)
    return np.asarray(np.linalg.solve(matrix, vector) if status else solution)
