"""A sparse subset of a model's points, for display as dots and arrows."""

from math import ceil

import numpy as np

from shapelearn.frontend import Array, find_part_point_slices

_MAX_POINT_COUNT_BY_DIM = {2: 64, 3: 162}


def select_point_subset(points: Array, cells: Array) -> Array:
    """Return the indices of evenly distributed `points`.

    Outlines and point sets are strided. In each part of a surface the coarse level's points come first, and are used.
    """
    max_count = _MAX_POINT_COUNT_BY_DIM[points.shape[1]]
    if points.shape[1] == 2 or not len(cells):
        return np.arange(0, len(points), ceil(len(points) / max_count))
    part_slices = find_part_point_slices(cells)
    return np.concatenate(
        [np.arange(len(points))[part_slice][: max_count // len(part_slices)] for part_slice in part_slices]
    )
