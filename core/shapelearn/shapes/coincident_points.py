"""Merging points with equal coordinates, in the order of their first occurrence."""

import numpy as np

from shapelearn.shapes.arrays import Array


def merge_coincident_points(points: Array) -> tuple[Array, Array]:
    """Return the distinct rows of `points` (count, 3), and the index among them of each row of `points`."""
    # Adding zero turns -0.0 into 0.0.
    columns = [(column + 0.0).view(f"u{points.itemsize}") for column in points.T]
    keys = np.zeros(len(points), np.uint64)
    for column in columns:
        keys ^= column
        keys ^= keys >> np.uint64(32)
        keys *= np.uint64(0x9E3779B97F4A7C15)
    # Sorting keys of a hash and an index is many times faster than sorting rows, or than argsort.
    index_mask = np.uint64(2 ** len(points).bit_length() - 1)
    keys &= ~index_mask
    keys |= np.arange(len(points), dtype=np.uint64)
    keys.sort()
    order = (keys & index_mask).view(np.int64)
    starts = np.flatnonzero(np.r_[True, (keys[1:] ^ keys[:-1]) > index_mask])
    first_indices = np.empty(len(points), np.intp)
    first_indices[order] = np.repeat(order[starts], np.diff(starts, append=len(points)))
    collisions = np.flatnonzero(np.any([column != column[first_indices] for column in columns], axis=0))
    _, unique_indices, inverse = np.unique(points[collisions] + 0.0, axis=0, return_index=True, return_inverse=True)
    first_indices[collisions] = collisions[unique_indices[inverse]]
    is_first = first_indices == np.arange(len(points))
    return points[is_first], (np.cumsum(is_first, dtype=np.int32) - 1)[first_indices]
