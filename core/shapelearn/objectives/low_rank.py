"""The smooth description length of a large cohort, in time that is linear in the number of shapes."""

from functools import partial
from math import log1p, sqrt

import numpy as np

from shapelearn.objectives.smooth import compute_smooth_description_length, map_column_blocks
from shapelearn.shapes.arrays import Array

RANK = 96
_SUBSPACE_ITERATIONS = 2


def is_low_rank_faster(shape_count: int, coordinate_count: int) -> bool:
    return min(shape_count, coordinate_count) > 2.5 * RANK


class LowRankLength:
    """An upper bound on `compute_smooth_description_length`, for rows near those of the first call.

    It is exact within the span of the first call's leading scores, which reparameterisation hardly changes.
    The variance outside that span is assumed to be equal in the remaining modes.
    """

    def __init__(self, rank: int = RANK) -> None:
        self._rank = rank
        self._scores: Array | None = None

    def __call__(self, rows: Array, noise: float, gradient: Array) -> float:
        if self._scores is None:
            self._scores = _compute_leading_scores(rows, self._rank)
        scores, shape_count = self._scores, len(rows)
        leading = np.empty((self._rank, rows.shape[1]), rows.dtype)
        leading_gradient = np.empty_like(leading)

        def project_block(block: slice) -> float:
            np.matmul(scores.T, rows[:, block], out=leading[:, block])
            return _compute_sum_of_squares(rows[:, block]) - _compute_sum_of_squares(leading[:, block])

        residual_sum = max(sum(map_column_blocks(project_block, leading)), 0)
        cost = compute_smooth_description_length(leading, noise * sqrt(shape_count / self._rank), leading_gradient)
        residual_mode_count = min(shape_count - 1, rows.shape[1]) - self._rank
        floor = residual_mode_count * shape_count * noise**2
        slope = 2 * residual_mode_count / (floor + residual_sum)

        def fill_gradient_block(block: slice) -> None:
            np.matmul(scores, leading_gradient[:, block] - slope * leading[:, block], out=gradient[:, block])
            gradient[:, block] += slope * rows[:, block]

        map_column_blocks(fill_gradient_block, leading)
        return cost + residual_mode_count * log1p(residual_sum / floor)


def _compute_sum_of_squares(rows: Array) -> float:
    return float(np.vecdot(rows, rows).sum(dtype=np.float64))


def _compute_leading_scores(rows: Array, rank: int) -> Array:
    """Return an orthonormal basis (shapes, rank) of the leading scores, by subspace iteration."""
    scores = rows[:, np.linspace(0, rows.shape[1] - 1, rank).astype(int)]

    def multiply_block(basis: Array, block: slice) -> Array:
        return rows[:, block] @ (rows[:, block].T @ basis)

    for _ in range(_SUBSPACE_ITERATIONS):
        scores = np.sum(map_column_blocks(partial(multiply_block, np.linalg.qr(scores)[0]), rows[:rank]), axis=0)
    return np.asarray(np.linalg.qr(scores)[0])
