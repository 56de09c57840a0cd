"""Farthest-point sampling."""

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.shapes.arrays import Array


def sample_farthest_points(points: Array, count: int, weights: Array | None = None) -> Array:
    """Return up to `count` indices. Each maximises its weight times the squared distance to the preceding points."""
    min_distances = ((points - points.mean(axis=0)) ** 2).sum(axis=1) + 4 * np.ptp(points, axis=0).max() ** 2
    weights = np.ones(len(points)) if weights is None else weights
    indices = np.empty(min(count, len(points)), np.int64)
    return indices[
        : _select_points(np.array(points.T, float, order="C"), np.array(weights, float), min_distances, indices)
    ]


@compile_kernel
def _select_points(columns: Array, weights: Array, min_distances: Array, indices: Array) -> int:
    """Fill `indices` and return how many were selected. `min_distances` is squared, and is overwritten."""
    squared_distances = np.empty(len(min_distances))
    for selected_count in range(len(indices)):
        best_index, best_score = -1, 0.0
        for point in range(len(min_distances)):
            if min_distances[point] * weights[point] > best_score:
                best_index, best_score = point, min_distances[point] * weights[point]
        if best_index < 0:
            return selected_count
        indices[selected_count] = best_index
        for axis in range(len(columns)):
            for point in range(len(min_distances)):
                squared_distances[point] = (squared_distances[point] if axis else 0.0) + (
                    columns[axis, point] - columns[axis, best_index]
                ) ** 2
        for point in range(len(min_distances)):
            min_distances[point] = min(min_distances[point], squared_distances[point])
    return len(indices)
