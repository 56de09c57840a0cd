"""The description length of a training set, in bits (Davies 2002, §6.2).

The thesis measures in pixels and lets scores grow with the number of points. Here a score is a
root-mean-square displacement, as for a shape of one point, and a pixel is a fixed fraction of the shapes' size.
"""

from math import log, pi

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array

PIXELS_PER_CENTROID_SIZE = 200
"""The centroid size of the mean shape, in pixels."""
ACCURACY_RANGE = (0.01, 2.0)
"""The range of Δ, in pixels."""
_SIMPSON_INTERVAL_COUNT = 64
_MAX_FACTOR_COUNT = 12
"""The number of modes whose variances can be multiplied without overflow."""


def compute_mean_description_length(
    scores: Array, data_range: float, accuracy_range: tuple[float, float] = ACCURACY_RANGE
) -> float:
    """Return eq. 6.39 for `scores` (shapes, modes), divided by the width of `accuracy_range`."""
    return compute_weighted_bits(
        np.array(scores.T, float, order="C"), float(data_range), *make_simpson_rule(accuracy_range)
    )


def make_simpson_rule(accuracy_range: tuple[float, float] = ACCURACY_RANGE) -> tuple[Array, Array]:
    """Return values of Δ and weights that sum to one. The rule is applied in log Δ, where eq. 6.32 is smoother."""
    deltas = np.geomspace(*accuracy_range, _SIMPSON_INTERVAL_COUNT + 1)
    weights = np.r_[1, np.tile([4, 2], _SIMPSON_INTERVAL_COUNT // 2)[:-1], 1] * deltas
    return deltas, weights / weights.sum()


@compile_kernel
def compute_weighted_bits(mode_scores: Array, data_range: float, deltas: Array, weights: Array) -> float:
    """Return the weighted sum of eq. 6.32 over `deltas`, for `mode_scores` (modes, shapes).

    The inner loops run over Δ, and factors are accumulated under one logarithm, so that the loops vectorise.
    """
    shape_count, delta_count, inverses = mode_scores.shape[1], len(deltas), 1 / deltas
    squares, coded_counts, nats = np.empty(delta_count), np.zeros(delta_count), np.zeros(delta_count)
    variances, precisions = np.ones(delta_count), np.ones(delta_count)
    for mode in range(len(mode_scores)):
        squares[:], low, high = 0.0, np.inf, -np.inf
        for score in mode_scores[mode]:
            low, high = min(low, score), max(high, score)
            for k in range(delta_count):
                squares[k] += np.rint(score * inverses[k]) ** 2
        for k in range(delta_count):
            # σ² is in units of Δ², so that σ_min² is 4. δ² is eq. 6.27, squared.
            variance = max(squares[k] / shape_count, 4.0)
            precision = min(1.0, variance * deltas[k] ** 2 * 12 / shape_count)
            rounding = shape_count * precision * inverses[k] ** 2 / 6 if squares[k] > 4 * shape_count else 0.0
            is_coded = high - low > deltas[k]
            coded_counts[k] += 1.0 if is_coded else 0.0
            nats[k] += (squares[k] + rounding) / (2 * variance) if is_coded else 0.0
            variances[k] *= variance if is_coded else 1.0
            precisions[k] *= precision if is_coded else 1.0
        if (mode + 1) % _MAX_FACTOR_COUNT == 0 or mode + 1 == len(mode_scores):
            for k in range(delta_count):
                nats[k] += shape_count / 2 * log(variances[k]) - log(precisions[k])
            variances[:], precisions[:] = 1.0, 1.0
    total = 0.0
    for k in range(delta_count):
        total += weights[k] * (
            nats[k] + coded_counts[k] * (log(data_range - 4 * deltas[k]) + shape_count / 2 * log(2 * pi))
        )
    return total / log(2)
