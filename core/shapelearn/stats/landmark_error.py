"""The error with which a correspondence transfers landmarks that were not used to build it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.shapes.arrays import Array
from shapelearn.stats.tables import FrozenResult

_NEIGHBOUR_COUNT_BY_DIM = {2: 3, 3: 7}


@dataclass(frozen=True, eq=False)
class LandmarkDistances(FrozenResult):
    landmarks: tuple[str, ...]
    distances: Array
    """(shapes, landmarks): the mean distance from a true landmark to those transferred to it. NaN if unknown."""

    @property
    def mean(self) -> float:
        return float(np.nanmean(self.distances))


def compute_landmark_error(points: Array, names: tuple[str, ...], true_points: Array) -> LandmarkDistances:
    """Transfer each shape's `true_points` (shapes, landmarks, dim; NaN if missing) to every other shape."""
    is_known = np.isfinite(true_points[..., 0])
    sums, counts = np.zeros(is_known.shape), is_known.sum(axis=0) - 1
    for source in iterate_with_progress("Carrying landmarks", range(len(points))):
        if (source_mask := is_known[source]).any():
            neighbours, weights = _compute_affine_weights(points[source], true_points[source, source_mask])
            distances = np.linalg.norm(
                np.einsum("ln,slnk->slk", weights, points[:, neighbours]) - true_points[:, source_mask], axis=2
            )
            distances[source] = 0
            sums[:, source_mask] += distances
    return LandmarkDistances(names, np.where(is_known & (counts > 0), sums / counts.clip(1), np.nan))


def _compute_affine_weights(points: Array, landmark_points: Array) -> tuple[Array, Array]:
    """Return each landmark's nearest `points`, and affine weights that favour the closest. It needs no cells."""
    distances, neighbours = KDTree(points).query(
        landmark_points, min(_NEIGHBOUR_COUNT_BY_DIM[points.shape[1]], len(points))
    )
    offsets = (points[neighbours] - landmark_points[:, None]) / distances[:, -1, None, None]
    penalties = 0.1 * (distances / distances[:, -1:]) ** 2 + 1e-9
    systems = offsets @ offsets.mT + penalties[..., None] * np.eye(neighbours.shape[1])
    weights = np.linalg.solve(systems, np.ones((*neighbours.shape, 1)))[..., 0]
    return neighbours, weights / weights.sum(axis=1, keepdims=True)
