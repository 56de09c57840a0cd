"""Differentiable forms of the objectives of Davies 2002.

Each has the signature and the scale of `compute_smooth_description_length`, so the other cost terms keep their weights.
"""

from dataclasses import dataclass
from math import log, log1p, pi

import numpy as np
import scipy

from shapelearn.objectives.description_length import make_simpson_rule
from shapelearn.shapes.arrays import Array

_SWITCH_WIDTH = 0.25
"""The switch to case 3 of eq. 6.32 is a sigmoid of this width in the logarithm of a mode's range."""

# A dataclass would evaluate this name, and so import much of scipy.
type _Interpolant = scipy.interpolate.PchipInterpolator


def compute_smooth_trace(rows: Array, noise: float, gradient: Array) -> float:
    """Return the log determinant for equal mode variances, which increases with eq. 6.1, and fill `gradient`."""
    mode_count, total = max(len(rows) - 1, 1), float(np.square(rows).sum(dtype=np.float64))
    floor = mode_count * len(rows) * noise**2
    np.multiply(rows, 2 * mode_count / (floor + total), out=gradient)
    return mode_count * log1p(total / floor)


@dataclass(frozen=True)
class UnquantisedLength:
    """Eq. 6.39 as a function of the eigenvalues alone, in units of half a nat per shape."""

    pixel_size: float
    length_table: _Interpolant

    @classmethod
    def from_shape_count(cls, shape_count: int, pixel_size: float, data_range: float) -> UnquantisedLength:
        """Tabulate the length of one mode. `pixel_size` is in the units of the rows, and `data_range` in pixels."""
        deltas, weights = make_simpson_rule()
        log_variances = np.linspace(log(1e-8), log(4 * data_range**2), 400)
        variances = np.exp(log_variances)[:, None]
        coded_variances = np.maximum(variances, 4 * deltas**2)
        precisions = np.minimum(1, coded_variances * 12 / shape_count)
        nats = np.log((data_range - 4 * deltas) / precisions) + shape_count / 2 * np.log(
            2 * pi * coded_variances / deltas**2
        )
        nats += shape_count * (variances / 2 + precisions * variances / (12 * coded_variances)) / coded_variances
        # Case 3 depends on the scores' range, which is approximated by that of a Gaussian sample.
        ranges = (
            2 * scipy.special.ndtri((max(shape_count, 2) - 0.375) / (max(shape_count, 2) + 0.25)) * np.sqrt(variances)
        )
        nats *= scipy.special.expit(np.log(ranges / deltas) / _SWITCH_WIDTH)
        return cls(pixel_size, scipy.interpolate.PchipInterpolator(log_variances, nats @ weights * 2 / shape_count))

    def __call__(self, rows: Array, noise: float, gradient: Array) -> float:
        variance_unit, table = len(rows) * self.pixel_size**2, self.length_table
        if len(rows) > rows.shape[1]:
            rows, gradient = rows.T, gradient.T
        eigenvalues, eigenvectors = np.linalg.eigh((rows @ rows.T).astype(np.float64))
        variances = (eigenvalues / variance_unit).clip(0) + np.exp(table.x[0])
        log_variances = np.log(variances).clip(max=table.x[-1])
        mixing = eigenvectors * (table(log_variances, 1) / variances * 2 / variance_unit) @ eigenvectors.T
        np.matmul(mixing.astype(rows.dtype), rows, out=gradient)
        return float(table(log_variances).sum())
