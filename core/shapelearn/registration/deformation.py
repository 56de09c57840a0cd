"""The smooth deformation of one template onto one surface, as the mode of a Gaussian-process posterior.

Lengths are in units of a shape's root-mean-square radius. The arithmetic is in single precision.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from shapelearn.model.oriented_points import OrientedPoints
from shapelearn.registration.neighbours import NeighbourTree, sort_spatially
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.farthest_point import sample_farthest_points

_KERNEL_WIDTHS = (1, 1 / 2, 1 / 4, 1 / 8, 1 / 16)
_DEVIATION, _WIDTH_EXPONENT = 0.1, 1.25
"""The prior's standard deviation at each width is `_DEVIATION * width ** _WIDTH_EXPONENT`."""
_AFFINE_DEVIATION = 0.1
_RANK = 300
_NORMAL_LENGTH = 0.18
_CAUCHY_RATIO = 3.0
"""A match has half its weight at this multiple of the median distance."""
_POINT_TO_POINT_WEIGHT = 0.25
_SOLVER_STEP_COUNT = 4
_REFERENCE_POINT_COUNT = 2562
"""The data term is scaled to this many matches, so that smoothness does not depend on the point count."""
_LANDMARK_WEIGHT = 300.0
"""In matches."""


@dataclass(frozen=True, eq=False)
class Template:
    """Oriented points in the order of `sort_spatially`, with the prior of their displacement.

    Attributes
    ----------
    order : ndarray of shape (points,)
        The index of each point in the caller's array.
    points, normals : ndarray of shape (points, 3)
    basis : ndarray of shape (points, rank)
        Orthogonal columns. Each coordinate of the displacement is `basis` times standard normal coefficients.
    variances : ndarray of shape (rank,)
        The squared norms of those columns.
    """

    order: Array
    points: Array
    normals: Array
    basis: Array
    variances: Array

    @classmethod
    def from_points(cls, points: Array, normals: Array) -> Template:
        """Return the template at `points` (points, 3), with a Nyström approximation of the prior."""
        order = sort_spatially(points)
        points, normals = points[order], normals[order]
        anchors = sample_farthest_points(points, _RANK)
        covariances = _compute_covariances(points, points[anchors])
        factor = np.linalg.cholesky(covariances[anchors] + 1e-7 * np.eye(len(anchors)))
        basis = scipy.linalg.solve_triangular(factor, covariances.T, lower=True).T
        variances, rotation = np.linalg.eigh(basis.T @ basis)
        arrays = points, normals, basis @ rotation, variances.clip(0)
        return cls(order, *(np.ascontiguousarray(array, np.float32) for array in arrays))


def _compute_covariances(points: Array, anchors: Array) -> Array:
    products = points @ anchors.T
    squared_distances = (points**2).sum(axis=1)[:, None] + (anchors**2).sum(axis=1) - 2 * products
    covariances = _AFFINE_DEVIATION**2 * (1 + products)
    for width in _KERNEL_WIDTHS:
        exponents = np.maximum(squared_distances / (-2 * width**2), -30)
        covariances += (_DEVIATION * width**_WIDTH_EXPONENT) ** 2 * np.exp(exponents)
    return np.asarray(covariances)


def find_sample_normals(target: OrientedPoints, points: Array) -> Array:
    """Return the normal of the sample of `target` nearest to each of `points` (points, 3)."""
    indices = np.zeros(len(points), np.int64)
    NeighbourTree(target.to_features(0)).update_nearest(np.pad(points, ((0, 0), (0, 3))), indices)
    return np.asarray(target.normals[indices])


def deform_template(
    template: Template, target: OrientedPoints, noises: Array, start: Array | None, constraints: dict[int, Array]
) -> OrientedPoints:
    """Return the template's points on `target`, with the target's normals there, in the caller's order.

    Parameters
    ----------
    template : Template
    target : OrientedPoints
        Uniform samples of the surface, in the template's frame and in the order of `sort_spatially`.
    noises : ndarray of shape (iterations,)
        The standard deviation of a match in each iteration. A falling sequence proceeds from coarse to fine.
    start : ndarray of shape (points, 3) or None
        An earlier estimate of the points.
    constraints : dict of int to ndarray of shape (3,)
        The known positions of some of the points, by index.
    """
    point_count, ranks = len(template.points), np.argsort(template.order)
    target_features = target.to_features(_NORMAL_LENGTH)
    # Every sample is matched in reverse: a subset pulls the points sideways at random.
    target_tree, reverse_indices = NeighbourTree(target_features), np.arange(len(target.points))
    forward_matches, reverse_matches = np.zeros(point_count, np.int64), np.zeros(len(reverse_indices), np.int64)
    coefficients = np.zeros((3, len(template.variances)), np.float32)
    if start is not None:
        coefficients[:] = (start[template.order] - template.points).T @ template.basis / (template.variances + 1e-4)

    def compute_features() -> Array:
        return np.hstack([template.points + template.basis @ coefficients.T, _NORMAL_LENGTH * template.normals])

    for noise in noises:
        features = compute_features()
        squared_distances = np.r_[
            target_tree.update_nearest(features, forward_matches),
            NeighbourTree(features).update_nearest(target_features, reverse_matches),
        ]
        weights = 1 / (1 + squared_distances / (_CAUCHY_RATIO**2 * (np.median(squared_distances) + 1e-6)))
        weights[:point_count] *= _REFERENCE_POINT_COUNT / (point_count * noise**2)
        weights[point_count:] *= _REFERENCE_POINT_COUNT / (len(reverse_indices) * noise**2)
        sources = np.r_[np.arange(point_count), reverse_matches]
        matches = target.select_points(np.r_[forward_matches, reverse_indices])
        precisions, forces = _accumulate_matches(template.points, sources, matches, weights)
        for index, position in constraints.items():
            precisions[:, :, ranks[index]] += _LANDMARK_WEIGHT / noise**2 * np.eye(3)
            forces[:, ranks[index]] += _LANDMARK_WEIGHT / noise**2 * (position - template.points[ranks[index]])
        # Each constraint adds three large eigenvalues, which the preconditioner does not remove.
        step_count = _SOLVER_STEP_COUNT + 3 * min(len(constraints), 10)
        coefficients = _solve_coefficients(template, precisions, forces, coefficients, step_count)
    features = compute_features()
    target_tree.update_nearest(features, forward_matches)
    matches, points = target.select_points(forward_matches), features[:, :3]
    points = points - matches.normals * np.vecdot(points - matches.points, matches.normals)[:, None]
    return OrientedPoints(points[ranks], matches.normals[ranks])


def _accumulate_matches(points: Array, sources: Array, matches: OrientedPoints, weights: Array) -> tuple[Array, Array]:
    """Return the data term's precision (3, 3, points) and its product with the preferred displacement (3, points)."""
    normals, offsets = matches.normals.T, (matches.points - points[sources]).T
    precisions, forces = np.empty((3, 3, len(points)), np.float32), np.empty((3, len(points)), np.float32)
    heights = (normals * offsets).sum(axis=0)
    for row in range(3):
        force = normals[row] * heights + _POINT_TO_POINT_WEIGHT * offsets[row]
        forces[row] = np.bincount(sources, weights * force, len(points))
        for column in range(row + 1):
            precision = normals[row] * normals[column] + (_POINT_TO_POINT_WEIGHT if row == column else 0)
            precisions[row, column] = precisions[column, row] = np.bincount(sources, weights * precision, len(points))
    return precisions, forces


def _solve_coefficients(template: Template, precisions: Array, forces: Array, start: Array, step_count: int) -> Array:
    """Improve the coefficients (3, rank) from `start` by preconditioned conjugate gradients."""
    basis, shape = template.basis, start.shape
    scales = 1 / (1 + template.variances * np.trace(precisions).mean() / 3)

    def multiply_system(vector: Array) -> Array:
        coefficients = vector.reshape(shape)
        return np.ravel((precisions * (coefficients @ basis.T)).sum(axis=1) @ basis + coefficients)

    system, preconditioner = (
        scipy.sparse.linalg.LinearOperator((start.size, start.size), product, dtype=np.float32)
        for product in (multiply_system, lambda vector: np.ravel(vector.reshape(shape) * scales))
    )
    solution, _ = scipy.sparse.linalg.cg(
        system, np.ravel(forces @ basis), start.ravel(), rtol=1e-7, maxiter=step_count, M=preconditioner
    )
    return np.asarray(solution, np.float32).reshape(shape)
