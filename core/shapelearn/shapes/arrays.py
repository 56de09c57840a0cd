"""Array types and helpers shared by every shape."""

from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Array = NDArray[Any]


def make_read_only(values: ArrayLike, dtype: DTypeLike = np.float64) -> Array:
    """Return a read-only, C-contiguous copy of `values`."""
    array = np.array(values, dtype, order="C")
    array.flags.writeable = False
    return array


def compute_block_slices(lengths: Iterable[int]) -> list[slice]:
    """Return the slice that each block occupies when blocks of these `lengths` are concatenated."""
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]


def normalise_vectors(vectors: Array) -> Array:
    """Return `vectors` (..., dim) scaled to unit length. Zero vectors are unchanged."""
    lengths = np.sqrt(np.einsum("...k,...k->...", vectors, vectors))
    return vectors / np.where(lengths > 0, lengths, 1)[..., None]


def compute_box_diagonal(points: Array) -> float:
    """Return the length of the diagonal of the bounding box of `points` (count, dim)."""
    return float(np.linalg.norm(np.ptp(points, axis=0)))


def compute_principal_axes(centred: Array) -> Array:
    """Return the principal axes (..., dim, dim) of `centred` (..., count, dim): columns, by ascending variance."""
    return np.linalg.eigh(centred.mT @ centred)[1]


def make_uniform_weights(points: Array) -> Array:
    """Return equal weights (count,) that sum to one, for `points` (..., count, dim)."""
    return np.full(points.shape[-2], 1 / points.shape[-2])


def fits_single_precision(points: Array) -> bool:
    """Return whether rounding `points` to float32 moves none by more than about 1e-5 of their extent."""
    return bool(abs(points).max(initial=0) <= 200 * np.ptp(points, axis=0).max())
