"""Kidney-like organs, traced slice by slice."""

import numpy as np

from shapelearn.samples.members import draw_members
from shapelearn.shapes.arrays import Array

SLICE_COUNT, POINTS_PER_SLICE = 27, 64


def organs(count: int = 20, seed: int = 0) -> dict[str, list[Array]]:
    """Generate kidney-like organs that vary in length, bend, taper and the depth of the hilum.

    Parameters
    ----------
    count : int
        The number of shapes.
    seed : int
        The seed of the random number generator.

    Returns
    -------
    shapes : dict of str to list of ndarray
        Each organ's stack of closed contours (point_count, 3), by name.
    """
    rng = np.random.default_rng(seed)
    family = {}
    for name, weights in draw_members("organ", count, 4, rng).items():
        levels = (2 * np.arange(SLICE_COUNT) + 1) / SLICE_COUNT - 1
        family[name] = [_make_contour(level, rng.uniform(0, 2 * np.pi), *weights) for level in levels]
    return family


def _make_contour(level: float, start_angle: float, length: float, bend: float, taper: float, hilum: float) -> Array:
    """Return the cross-section at `level`, which runs from -1 at the lower pole to 1 at the upper."""
    angles = start_angle + np.linspace(0, 2 * np.pi, POINTS_PER_SLICE, endpoint=False)
    radius_factor = (1 - abs(level) ** 2.6) ** 0.5 * (1 + (0.15 + 0.12 * taper) * level)
    indentation = (15 + 6 * hilum) * np.exp(-((level / 0.3) ** 2) + 2.6 * (np.cos(angles) - 1))
    x = 26 * radius_factor * np.cos(angles) - indentation + (13 + 9 * bend) * (level**2 - 1 / 3)
    # The bend in y breaks the symmetry under a 180° rotation, so the two poles are distinguishable.
    y = 20 * radius_factor * np.sin(angles) + 7 * (level**2 - 1 / 3)
    return np.column_stack([x, y, np.full_like(x, (54 + 8 * length) * level)])
