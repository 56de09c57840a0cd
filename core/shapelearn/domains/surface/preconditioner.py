"""A preconditioner that smooths a displacement field over the mean surface, approximating the regulariser's Hessian.

It reduces the iterations needed to remove the twist of a long bone from hundreds to a few.
"""

import numpy as np

from shapelearn.compute.banded import BandedSolver
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_dirichlet_edges, compute_point_weights

MAX_SMOOTHED_POINT_COUNT = 6000
"""Levels with more points than this only refine detail, and are not preconditioned."""
_SMOOTHING_LENGTH = 0.3
"""In extents."""


def build_smoother(mean: Array, cells: Array, tangents: Array) -> BandedSolver:
    """Return a solver for ``1 + _SMOOTHING_LENGTH² * Laplacian``.

    The unknowns are steps along `tangents` (points, 2, 3), times the square roots of the points' weights.
    """
    edges, weights = compute_dirichlet_edges(mean, cells)
    (tails, heads), area_weights = np.concatenate([edges, edges[:, ::-1]]).T, compute_point_weights(mean, cells)
    weights, unknowns = np.tile(weights, 2) * _SMOOTHING_LENGTH**2, np.arange(2 * len(mean))
    diagonal = 1 + np.bincount(tails, weights, len(mean)) / area_weights
    couplings = -(weights / np.sqrt(area_weights[tails] * area_weights[heads]))[:, None, None] * (
        tangents[tails] @ tangents[heads].mT
    )
    rows, columns = (2 * tails[:, None] + [0, 0, 1, 1]).ravel(), (2 * heads[:, None] + [0, 1, 0, 1]).ravel()
    axis_positions = mean @ np.linalg.eigh(np.cov(mean.T))[1][:, -1]
    return BandedSolver(
        np.r_[unknowns, rows],
        np.r_[unknowns, columns],
        np.r_[diagonal.repeat(2), couplings.ravel()],
        axis_positions.repeat(2),
    )
