"""The two largest pieces of an input, which may be the left and right organ of a pair."""

from dataclasses import dataclass

import numpy as np

from shapelearn.shapes.arrays import Array

MAX_STRAY_FRACTION = 0.1
"""A piece up to this fraction of the largest is removed by default."""


@dataclass(frozen=True, eq=False)
class PiecePair:
    centres: Array
    """The centres (2, dim) of the largest and the second largest piece."""
    size_ratio: float
    """The size of the second largest piece over that of the largest."""


def find_piece_pair(sizes: Array, centres: Array) -> PiecePair | None:
    """Return the two largest pieces, or None unless both are larger than a stray piece."""
    order = np.argsort(-sizes, kind="stable")[:2]
    if len(order) < 2 or sizes[order[1]] <= MAX_STRAY_FRACTION * sizes[order[0]]:
        return None
    return PiecePair(centres[order], float(sizes[order[1]] / sizes[order[0]]))


def compute_piece_centres(piece_indices: Array, points: Array) -> Array:
    """Return the mean (pieces, dim) of the `points` that have each value of `piece_indices`."""
    sums = np.column_stack([np.bincount(piece_indices, axis) for axis in points.T])
    return sums / np.bincount(piece_indices)[:, None]
