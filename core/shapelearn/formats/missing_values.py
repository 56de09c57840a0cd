"""The codes that mark a missing value in tables and landmark files."""

import numpy as np

from shapelearn.shapes.arrays import Array

MAX_MISSING_FRACTION = 0.1
"""The largest fraction of an outline's points that can be missing, for the outline to be built from the rest."""
_MISSING_TEXTS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "?", "."})
# Landmark Editor and Checkpoint write 9999, and the others are conventional in R and NTSYS.
_SENTINELS = (9999, -9999, -999)


def is_missing_value(cell: str) -> bool:
    return cell.casefold() in _MISSING_TEXTS


def mask_sentinel_points(points: Array, include_minus_one: bool = False) -> Array:
    """Return `points` (..., dim) with NaN for each point whose coordinates all equal one sentinel.

    `include_minus_one` adds tpsDig's sentinel, except on an integer grid that has other negative coordinates.
    """
    is_sentinel = np.isin(points[..., 0], _SENTINELS) & (points == points[..., :1]).all(axis=-1)
    if include_minus_one and (is_minus_one := (points == -1).all(axis=-1)).any():
        other_points = points[~is_minus_one & ~is_sentinel]
        if not ((other_points < 0).any() and (other_points == other_points.round()).all()):
            is_sentinel |= is_minus_one
    return np.where(is_sentinel[..., None], np.nan, points)
