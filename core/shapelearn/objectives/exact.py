"""The objectives exactly as defined in Davies 2002, chapter 6. Lengths are in pixels."""

from abc import ABC, abstractmethod
from math import log

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.objectives.description_length import compute_weighted_bits, make_simpson_rule
from shapelearn.objectives.incremental import FixedShapeModes, compute_updated_scores
from shapelearn.shapes.arrays import Array


class Objective(ABC):
    @abstractmethod
    def __call__(self, mode_scores: Array) -> float:
        """Return the value for `mode_scores` (modes, shapes). Omitted modes have zero variance."""

    def evaluate_with_shape(self, fixed_modes: FixedShapeModes, offset: Array) -> float:
        """Return the value for the shapes of `fixed_modes` plus one at `offset` from their mean, along their modes."""
        return self(compute_updated_scores(fixed_modes.sums_of_squares, fixed_modes.mode_scores, offset))


class TraceObjective(Objective):
    """The trace of the covariance matrix (eq. 6.1)."""

    def __call__(self, mode_scores: Array) -> float:
        return float(np.vdot(mode_scores, mode_scores)) / mode_scores.shape[1]

    def evaluate_with_shape(self, fixed_modes: FixedShapeModes, offset: Array) -> float:
        shape_count = fixed_modes.mode_scores.shape[1] + 1
        return (
            float(fixed_modes.sums_of_squares.sum() + (shape_count - 1) / shape_count * (offset @ offset)) / shape_count
        )


class DeterminantObjective(Objective):
    """The log determinant of the covariance matrix (eq. 6.3), where ε is `noise_variance`."""

    def __init__(self, noise_variance: float) -> None:
        self._noise_variance = noise_variance

    def __call__(self, mode_scores: Array) -> float:
        shape_count = mode_scores.shape[1]
        variances = np.einsum("mi,mi->m", mode_scores, mode_scores) / shape_count
        return float(np.log1p(variances / self._noise_variance).sum()) + (shape_count - 1) * log(self._noise_variance)

    def evaluate_with_shape(self, fixed_modes: FixedShapeModes, offset: Array) -> float:
        return _compute_updated_determinant(
            fixed_modes.sums_of_squares, offset, fixed_modes.mode_scores.shape[1] + 1, self._noise_variance
        )


@compile_kernel
def _compute_updated_determinant(
    sums_of_squares: Array, offset: Array, shape_count: int, noise_variance: float
) -> float:
    """Return eq. 6.3 with a shape added at `offset`. The matrix determinant lemma avoids an eigendecomposition."""
    total, distance, floor = (shape_count - 1) * log(noise_variance), 0.0, shape_count * noise_variance
    for mode in range(len(sums_of_squares)):
        total += log(1 + sums_of_squares[mode] / floor)
        distance += offset[mode] ** 2 / (sums_of_squares[mode] + floor)
    return total + log(1 + (shape_count - 1) / shape_count * distance)


class DescriptionLengthObjective(Objective):
    """Eq. 6.32 at Δ = `accuracy`, or eq. 6.39 if that is None, in bits. Scores lie within ±`data_range`."""

    def __init__(self, data_range: float, accuracy: float | None = None) -> None:
        self._data_range = float(data_range)
        self._rule: tuple[Array, Array] = (
            make_simpson_rule() if accuracy is None else (np.full(1, float(accuracy)), np.ones(1))
        )

    def __call__(self, mode_scores: Array) -> float:
        return compute_weighted_bits(mode_scores, self._data_range, *self._rule)
