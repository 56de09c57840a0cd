"""Selection of the medoid of a cohort, as its reference shape."""

from collections.abc import Callable

import numpy as np

from shapelearn.alignment import icp
from shapelearn.compute.progress import Stage, iterate_with_progress
from shapelearn.shapes.arrays import Array

_MAX_CANDIDATE_COUNT = {2: 48, 3: 32}


def select_candidates(clouds: Array, dim: int) -> Array:
    """Return the indices of a subset of `clouds` (shapes, points, channels), whose first `dim` channels are positions.

    The subset is uniform in the rank of elongation, which unlike file order is a property of the shapes.
    """
    centred = clouds[..., :dim] - clouds[..., :dim].mean(axis=1, keepdims=True)
    eigenvalues = np.linalg.eigvalsh(centred.mT @ centred)
    ranked = np.argsort(eigenvalues[:, -1] / eigenvalues.sum(axis=1))
    return np.asarray(
        ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _MAX_CANDIDATE_COUNT[dim])).round().astype(int)]
    )


def find_medoid(clouds: Array, compute_distances: Callable[[Array, Array], Array], dim: int) -> int:
    """Return the index of the candidate with the smallest total distance to the other candidates.

    ``compute_distances(clouds, target)`` must be symmetric and invariant to pose.
    """
    candidates = select_candidates(clouds, dim)
    distance_matrix = np.zeros((len(candidates), len(candidates)))
    for rank in iterate_with_progress(Stage.CHOOSING_REFERENCE, range(1, len(candidates))):
        distance_matrix[rank, :rank] = compute_distances(clouds[candidates[:rank]], clouds[candidates[rank]])
    totals = distance_matrix.sum(axis=0) + distance_matrix.sum(axis=1)
    # Ties, as in a cohort of two, must not be decided by rounding error.
    return int(candidates[np.argmax(totals <= totals.min() * (1 + 1e-4) + 1e-9)])


def find_typical_surface(clouds: Array) -> int:
    """Return the index of the medoid of `clouds` (shapes, points, 6), as `icp.normalise_clouds` gives them."""
    return find_medoid(clouds[:, :162], icp.compute_coarse_distances, 3)
