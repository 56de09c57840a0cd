"""The modes of a cohort in which only one shape moves.

That shape changes one row of the Gram matrix (Davies 2002, eq. 3.13), and so adds a matrix of rank one to the
scatter of the others. The new modes follow from the secular equation, with no further eigendecomposition.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array

_NEGLIGIBLE_VARIANCE_FRACTION = 1e-11
"""A mode below this fraction of the mean shape's squared size is rounding error."""
_MAX_ITERATIONS = 60


class FixedShapeModes(NamedTuple):
    """The modes of the fixed shapes, by ascending variance. Mode 0 represents the complement of their span."""

    sums_of_squares: Array
    """Each mode's sum of squared scores."""
    mode_scores: Array
    """The scores (modes, shapes)."""
    mean_products: Array
    """Each shape's inner product with the mean of the fixed shapes."""

    @classmethod
    def from_gram(cls, gram: Array) -> FixedShapeModes:
        sums_of_squares, mode_scores = compute_gram_modes(gram)
        # The secular equation needs distinct poles.
        sums_of_squares = np.concatenate([[0.0], sums_of_squares * (1 + 1e-12 * np.arange(len(sums_of_squares)))])
        return cls(sums_of_squares, np.concatenate([np.zeros((1, len(gram))), mode_scores]), gram.mean(axis=0))


def compute_gram_modes(gram: Array) -> tuple[Array, Array]:
    """Return each mode's sum of squares and its scores (modes, shapes), from the uncentred `gram` matrix (eq. 3.11)."""
    mean_products = gram.mean(axis=0)
    mean_square = mean_products.mean()
    sums_of_squares, vectors = np.linalg.eigh(gram - mean_products - mean_products[:, None] + mean_square)
    first = sums_of_squares.searchsorted(_NEGLIGIBLE_VARIANCE_FRACTION * mean_square, "right")
    return sums_of_squares[first:], np.ascontiguousarray((vectors[:, first:] * np.sqrt(sums_of_squares[first:])).T)


@compile_kernel
def compute_mode_offset(
    sums_of_squares: Array, mode_scores: Array, mean_products: Array, products: Array, squared_norm: float
) -> Array:
    """Return a shape's coordinates along `FixedShapeModes`, from its inner `products` with the fixed shapes."""
    centred = products - mean_products
    centred -= centred.mean()
    offset, residual = np.zeros(len(sums_of_squares)), squared_norm - 2 * products.mean() + mean_products.mean()
    for mode in range(1, len(sums_of_squares)):
        total = 0.0
        for shape in range(len(centred)):
            total += mode_scores[mode, shape] * centred[shape]
        offset[mode] = total / sums_of_squares[mode]
        residual -= offset[mode] ** 2
    offset[0] = sqrt(max(residual, 0.0))
    return offset


@compile_kernel
def compute_updated_scores(sums_of_squares: Array, mode_scores: Array, offset: Array) -> Array:
    """Return the scores (modes, shapes + 1) after a shape at `offset` is appended to the fixed shapes."""
    mode_count, shape_count = len(sums_of_squares), mode_scores.shape[1] + 1
    min_offset = 1e-9 * sqrt(sums_of_squares[-1] + 1e-20)
    offset = np.where(np.abs(offset) > min_offset, offset, min_offset)
    weights, axis, scores = (
        offset**2 * ((shape_count - 1) / shape_count),
        np.empty(mode_count),
        np.zeros((mode_count, shape_count)),
    )
    for mode in range(mode_count):
        pole, shift = _find_secular_root(sums_of_squares, weights, mode)
        squared_norm, projection = 0.0, 0.0
        for k in range(mode_count):
            axis[k] = offset[k] / ((sums_of_squares[k] - pole) - shift)
            squared_norm += axis[k] ** 2
            projection += axis[k] * offset[k]
        row, scale = scores[mode], 1 / sqrt(squared_norm)
        for k in range(1, mode_count):
            coefficient, fixed_scores = axis[k], mode_scores[k]
            for shape in range(shape_count - 1):
                row[shape] += coefficient * fixed_scores[shape]
        row[-1] = projection
        for shape in range(shape_count):
            row[shape] = (row[shape] - projection / shape_count) * scale
    return scores


@compile_kernel
def _find_secular_root(poles: Array, weights: Array, index: int) -> tuple[float, float]:
    """Return the root of ``1 + sum(weights / (poles - x))`` above pole `index`, as the nearer pole and a shift.

    Each iteration replaces the terms on either side by one pole of the same value and slope, and solves the quadratic.
    """
    is_last, origin = index + 1 == len(poles), poles[index]
    interval = 2 * weights.sum() if is_last else poles[index + 1] - origin
    shift, low, high = interval / 2, 0.0, interval
    for iteration in range(_MAX_ITERATIONS):
        lower_sum, lower_slope = _compute_sum_and_slope(poles[: index + 1], weights, origin, shift)
        upper_sum, upper_slope = _compute_sum_and_slope(poles[index + 1 :], weights[index + 1 :], origin, shift)
        value = 1 + lower_sum + upper_sum
        if iteration == 0 and value < 0 and not is_last:
            origin, interval, shift, low, high = poles[index + 1], -interval, -shift, -interval, 0.0
        low, high = (shift, high) if value < 0 else (low, shift)
        near_term, far_term = (lower_slope, upper_slope) if interval > 0 else (upper_slope, lower_slope)
        quadratic = (value + shift * near_term - (interval - shift) * far_term) * interval
        near_term, far_term = near_term * shift**2, far_term * (interval - shift) ** 2
        linear = quadratic + near_term + far_term
        root = sqrt(max(linear**2 - 4 * quadratic * near_term, 0.0))
        next_shift = interval * (2 * near_term / (linear + root) if linear > 0 else (linear - root) / (2 * quadratic))
        if abs(next_shift - shift) <= 1e-6 * abs(shift):
            return origin, next_shift
        shift = next_shift if low < next_shift < high else (low + high) / 2
    return origin, shift


@compile_kernel
def _compute_sum_and_slope(poles: Array, weights: Array, origin: float, shift: float) -> tuple[float, float]:
    total, slope = 0.0, 0.0
    for k in range(len(poles)):
        inverse = 1 / ((poles[k] - origin) - shift)
        total += weights[k] * inverse
        slope += weights[k] * inverse * inverse
    return total, slope
