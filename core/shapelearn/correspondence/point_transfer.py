"""Transfer of a point from some shapes to all shapes."""

from collections.abc import Mapping
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.domains.base import Domain, Sampling
from shapelearn.shapes.arrays import Array

_MAX_SOURCE_COUNT = 25


def transfer_point(domain: Domain, sampling: Sampling, source_points: Mapping[int, ArrayLike]) -> Array:
    """Return the point (shapes, dim) on every shape that corresponds to `source_points`, keyed by shape index.

    Each source predicts the point on all shapes. The medoid prediction is returned, which is robust to an outlier.
    """
    coords = []
    for shape_index, point in islice(source_points.items(), _MAX_SOURCE_COUNT):
        barycentric_points = domain.locate_in_cells(
            sampling, shape_index, domain.project_points(shape_index, np.array([point], float))
        )
        coords.append(domain.interpolate_coords(sampling, barycentric_points))
    points = domain.compute_points(np.concatenate(coords, axis=1))
    distance_sums = np.linalg.norm(points[:, :, None] - points[:, None], axis=3).sum(axis=(0, 1))
    return np.asarray(points[:, distance_sums.argmin()])
