"""A smooth form of the description length, and its gradient with respect to the shapes."""

from collections.abc import Callable

import numpy as np

from shapelearn.compute.threads import map_slices
from shapelearn.shapes.arrays import Array

_BLOCK_SIZE = 1 << 19
"""The number of matrix entries in one task of a parallel product."""


def compute_smooth_description_length(rows: Array, noise: float, gradient: Array) -> float:
    """Return ``sum(log(1 + eigenvalue / noise²))``: Davies 2002, eq. 6.37, with the switch between cases smoothed.

    `rows` are centred, weighted shape vectors (shapes, coordinates), and `gradient` is filled with the derivative with
    respect to them. The sum is a log determinant, so no eigendecomposition is needed.
    """
    shape_count = len(rows)
    if shape_count > rows.shape[1]:
        # The smaller product has the same eigenvalues.
        rows, gradient = rows.T, gradient.T
    regularised_gram = np.eye(len(rows)) + compute_gram_matrix(rows) / (shape_count * noise**2)
    mix_rows(np.linalg.inv(regularised_gram) * (2 / (shape_count * noise**2)), rows, gradient)
    return float(np.linalg.slogdet(regularised_gram)[1])


def compute_gram_matrix(rows: Array) -> Array:
    """Return ``rows @ rows.T`` as float64, computed in parallel."""
    return np.asarray(
        np.sum(map_column_blocks(lambda block: rows[:, block] @ rows[:, block].T, rows), axis=0, dtype=np.float64)
    )


def mix_rows(mixing: Array, rows: Array, result: Array) -> None:
    """Write ``mixing @ rows`` to `result`, in parallel."""
    mixing = mixing.astype(rows.dtype)
    map_column_blocks(lambda block: np.matmul(mixing, rows[:, block], out=result[:, block]), rows)


def map_column_blocks[Result](function: Callable[[slice], Result], rows: Array) -> list[Result]:
    """Return `function` of the slices that cover the columns of `rows`, computed on the thread pool."""
    return map_slices(function, rows.shape[1], max(_BLOCK_SIZE // len(rows), 256))
