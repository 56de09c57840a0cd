"""The cost of deforming the mean into each shape.

Every penalty is concave in its measure of roughness, which adapts its weight to the cohort: the kinds of deformation
that are smallest in the cohort have the highest marginal cost.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from math import log1p

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.threads import map_threads
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_dirichlet_edges

_WARP_DEGREE = 4
_SQUARED_LENGTH_EPSILON = 1e-8
"""Added to squared lengths, so that the derivative at a collapsed edge is finite in single precision."""
_POINTS_PER_SLAB = 1000
_SPREAD_KNEE = 20.0
"""Above this, an edge's spread is penalised logarithmically, or one nearly collapsed edge would stall the descent."""


@dataclass(frozen=True)
class Penalty:
    """A concave cost for one measure of roughness."""

    weight: float = 0.0
    knee: float = 1.0
    """The value below which the cost is about proportional to the measure."""

    def evaluate_saturating(self, value: float) -> tuple[float, float]:
        """Return ``weight * value / (knee + value)`` and its derivative."""
        return self.weight * value / (self.knee + value), self.weight * self.knee / (self.knee + value) ** 2

    def evaluate_logarithmic(self, value: float) -> tuple[float, float]:
        """Return ``weight * log(1 + value / knee)`` and its derivative."""
        return self.weight * log1p(value / self.knee), self.weight / (self.knee + value)


@dataclass(frozen=True)
class RoughnessPenalties:
    strain: Penalty
    """The mean squared gradient of the shapes' displacements from their mean."""
    bending: Penalty = Penalty()
    """Their mean squared Laplacian. The logarithm is taken at each point, so that joints can bend freely."""
    stretch: Penalty = Penalty()
    """The variation in each edge's length across surfaces. Long edges dominate, because they leave areas unsampled."""
    misfit: Penalty = Penalty()
    """The mean square of the displacement that no smooth warp of the surrounding space explains."""


class Regulariser:
    """The roughness penalties for shapes near `mean` (points, dim), with point `weights`.

    Each call overwrites `scratch` (shapes, 2 * dim, points).
    """

    def __init__(
        self, mean: Array, cells: Array, weights: Array, roughness: RoughnessPenalties, scratch: Array
    ) -> None:
        self._roughness, self._weights, self._shape_count = roughness, weights, len(scratch)
        edges, edge_weights = compute_dirichlet_edges(mean, cells)
        self._edges, self._edge_weights = edges.astype(np.uint32), edge_weights.astype(weights.dtype)
        self._edge_groups = _group_edges(self._edges, mean)
        if roughness.misfit.weight:
            self._polynomial_basis = _build_polynomial_basis(mean, weights).astype(weights.dtype)
        # With the shapes innermost, the loops over the edges vectorise.
        self._offsets, self._scratch = scratch.reshape(2, len(mean), -1)
        self._gradient = np.empty_like(self._scratch)

    def __call__(self, offsets: Array, mean: Array, stiffness: float) -> tuple[float, Array]:
        """Return `stiffness` times the cost of `offsets` (shapes, dim, points) from `mean` (dim, points).

        Also return its gradient with respect to `offsets`.
        """
        np.copyto(self._offsets.reshape(offsets.T.shape), offsets.T)
        cost = self._evaluate_strain_and_bending()
        if self._roughness.misfit.weight:
            cost += self._evaluate_misfit()
        if self._roughness.stretch.weight:
            cost += self._evaluate_stretch(np.ascontiguousarray(mean.T))
        self._gradient *= stiffness
        return stiffness * cost, self._gradient.reshape(offsets.T.shape).T

    def _evaluate_strain_and_bending(self) -> float:
        """Return the strain and bending cost, and initialise the gradient to which the other terms add."""
        offsets, laplacians, weights, bending = self._offsets, self._scratch, self._weights, self._roughness.bending
        _apply_laplacian(offsets, self._edges, self._edge_weights, laplacians)
        cost, slope = self._roughness.strain.evaluate_saturating(
            np.vecdot(offsets, laplacians).sum(dtype=float).item() / self._shape_count
        )
        if not bending.weight:
            np.multiply(laplacians, 2 * slope / self._shape_count, out=self._gradient)
            return cost
        bending_energies = np.vecdot(laplacians, laplacians) / (self._shape_count * weights**2)
        laplacians *= (2 * bending.weight / (self._shape_count * weights * (bending.knee + bending_energies)))[:, None]
        laplacians += np.multiply(offsets, 2 * slope / self._shape_count, out=self._gradient)
        _apply_laplacian(laplacians, self._edges, self._edge_weights, self._gradient)
        return cost + bending.weight * float(weights @ np.log1p(bending_energies / bending.knee, dtype=float))

    def _evaluate_misfit(self) -> float:
        residuals, weights = self._scratch, self._weights / self._shape_count
        np.matmul(self._polynomial_basis, (self._polynomial_basis.T * self._weights) @ self._offsets, out=residuals)
        residuals -= self._offsets
        cost, slope = self._roughness.misfit.evaluate_saturating(
            float(weights @ np.vecdot(residuals, residuals).astype(float))
        )
        residuals *= (2 * slope * weights)[:, None]
        self._gradient -= residuals
        return cost

    def _evaluate_stretch(self, mean: Array) -> float:
        """Return the stretch cost. This overwrites the offsets with positions, so it must be evaluated last."""
        positions = self._offsets.reshape(*mean.shape, self._shape_count)
        positions += mean[..., None]
        self._scratch[:] = 0
        sum_spreads = partial(_sum_edge_spreads, self._offsets, self._shape_count, self._scratch)
        *slab_edges, crossing_edges = self._edge_groups
        stretch = (
            sum((map_threads if len(slab_edges) > 1 else map)(sum_spreads, slab_edges)) + sum_spreads(crossing_edges)
        ) / len(self._edges)
        cost, slope = self._roughness.stretch.evaluate_logarithmic(stretch)
        self._scratch *= slope / len(self._edges)
        self._gradient += self._scratch
        return cost


def _group_edges(edges: Array, mean: Array) -> list[Array]:
    """Return the edges within each slab of `mean`, which threads can process concurrently, then those between slabs."""
    slab_count = max(len(mean) // _POINTS_PER_SLAB, 1)
    slabs = (mean[:, np.ptp(mean, axis=0).argmax()].argsort().argsort() * slab_count // len(mean))[edges]
    groups = np.where(slabs[:, 0] == slabs[:, 1], slabs[:, 0], slab_count)
    return [edges[groups == group] for group in range(slab_count + 1)]


def _build_polynomial_basis(mean: Array, weights: Array) -> Array:
    """Return polynomials of the position (points, count) that are orthonormal under `weights`."""
    variances, axes = np.linalg.eigh((mean.T * weights) @ mean)
    whitened = mean @ axes / np.sqrt(variances + 1e-4 * variances[-1])
    powers = np.array(
        [
            exponents
            for exponents in product(range(_WARP_DEGREE + 1), repeat=len(axes))
            if sum(exponents) <= _WARP_DEGREE
        ]
    )
    factors = [
        np.vander(axis, _WARP_DEGREE + 1, True)[:, exponents]
        for axis, exponents in zip(whitened.T, powers.T, strict=True)
    ]
    values = np.prod(factors, axis=0)
    eigenvalues, eigenvectors = np.linalg.eigh((values.T * weights) @ values)
    # On a planar or quadric mean, some polynomials vanish.
    keep_mask = eigenvalues > 1e-12 * eigenvalues[-1]
    return np.asarray(values @ (eigenvectors[:, keep_mask] / np.sqrt(eigenvalues[keep_mask])))


@compile_kernel
def _apply_laplacian(values: Array, edges: Array, weights: Array, result: Array) -> None:
    """Fill `result` with half the gradient of each column's Dirichlet energy (Langs et al. 2007, §2.1)."""
    for point in range(len(result)):
        for column in range(result.shape[1]):
            result[point, column] = 0
    for edge in range(len(edges)):
        for end in range(2):
            point_index, neighbour_index, weight = edges[edge, end], edges[edge, 1 - end], weights[edge]
            for column in range(result.shape[1]):
                result[point_index, column] += weight * (values[point_index, column] - values[neighbour_index, column])


@compile_kernel
def _sum_edge_spreads(positions: Array, shape_count: int, gradient: Array, edges: Array) -> float:
    """Return the sum of the edges' spreads, ``mean(length**6) * mean(length**-2)**3 - 1``, and add to `gradient`.

    `positions` is (points, 3 * shapes).
    """
    width, stride, total = np.uint64(positions.shape[1]), np.uint64(shape_count), 0.0
    edge_vectors, squares, inverses = np.empty(width, positions.dtype), np.empty(shape_count), np.empty(shape_count)
    for edge in range(len(edges)):
        a, b = edges[edge, 0], edges[edge, 1]
        for column in range(width):
            edge_vectors[column] = positions[a, column] - positions[b, column]
        sixth_power_sum = inverse_sum = 0.0
        for shape_index in range(stride):
            x, y, z = (
                edge_vectors[shape_index],
                edge_vectors[stride + shape_index],
                edge_vectors[stride + stride + shape_index],
            )
            squares[shape_index] = square = x * x + y * y + z * z + _SQUARED_LENGTH_EPSILON
            inverses[shape_index] = 1 / square
            sixth_power_sum, inverse_sum = sixth_power_sum + square**3, inverse_sum + inverses[shape_index]
        ratio = sixth_power_sum * inverse_sum**3 / float(shape_count) ** 4
        total += _SPREAD_KNEE * log1p((ratio - 1) / _SPREAD_KNEE)
        log_gradient = 6 * ratio / (1 + (ratio - 1) / _SPREAD_KNEE)
        sixth_power_gradient, inverse_gradient = log_gradient / sixth_power_sum, log_gradient / inverse_sum
        for shape_index in range(stride):
            slope = sixth_power_gradient * squares[shape_index] ** 2 - inverse_gradient * inverses[shape_index] ** 2
            edge_vectors[shape_index] *= slope
            edge_vectors[stride + shape_index] *= slope
            edge_vectors[stride + stride + shape_index] *= slope
        for column in range(width):
            gradient[a, column] += edge_vectors[column]
        for column in range(width):
            gradient[b, column] -= edge_vectors[column]
    return total
