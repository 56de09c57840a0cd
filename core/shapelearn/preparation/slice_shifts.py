"""In-plane misalignment of slices, such as that of cardiac MRI between breath-holds."""

import numpy as np

from shapelearn.preparation.result import Repair
from shapelearn.shapes.arrays import Array

MIN_SLICE_COUNT = 5
_NEIGHBOUR_COUNT = 7
_MIN_REPORTED_SHIFT = 0.2
"""The smallest shift that gives a warning, as a fraction of the median slice radius."""


def estimate_slice_shifts(centres: Array, heights: Array, areas: Array) -> Array:
    """Return the offset (slices, 2) of each slice's centre from a smooth curve through its neighbours' centres.

    The curve is a robust local quadratic fit, so the shape's own tilt and curvature are preserved.
    """
    shifts = np.zeros_like(centres)
    if len(heights) < MIN_SLICE_COUNT:
        return shifts
    tolerance = 0.03 * _compute_median_radius(areas)
    for index, height in enumerate(heights):
        neighbours = np.argsort(abs(heights - height), kind="stable")[:_NEIGHBOUR_COUNT]
        powers = np.vander((heights[neighbours] - height) / np.ptp(heights[neighbours]), 3, increasing=True)
        residuals = np.zeros(len(neighbours))
        for _ in range(20):
            sqrt_weights = (areas[neighbours] / np.hypot(residuals, tolerance))[:, None] ** 0.5
            coefficients = np.linalg.lstsq(powers * sqrt_weights, centres[neighbours] * sqrt_weights)[0]
            residuals = np.linalg.norm(centres[neighbours] - powers @ coefficients, axis=1)
        shifts[index] = centres[index] - coefficients[0]
    return shifts


def describe_shift_repairs(shifts: Array) -> tuple[Repair, ...]:
    lengths = np.linalg.norm(shifts, axis=1)
    description = f"aligned {np.count_nonzero(lengths)} of its slices with their neighbours"
    return (Repair(description, float(lengths.max())),) if lengths.any() else ()


def describe_shift_warnings(shifts: Array, areas: Array) -> tuple[str, ...]:
    # The centres of the small end slices vary even in a well-aligned stack.
    max_shift = np.linalg.norm(shifts[areas > 0.5 * np.median(areas)], axis=1).max()
    warning = f"a slice is offset by {max_shift:.3g} from its neighbours; aligning the slices would correct it"
    return (warning,) if max_shift > _MIN_REPORTED_SHIFT * _compute_median_radius(areas) else ()


def _compute_median_radius(areas: Array) -> float:
    return float(np.sqrt(np.median(areas) / np.pi))
