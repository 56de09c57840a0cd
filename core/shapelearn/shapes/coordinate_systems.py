"""Anatomical coordinate systems and reflection. RAS and LPS differ by 180° about z; a reflection negates x."""

from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.shapes.arrays import Array


def convert_ras_lps(points: Array) -> Array:
    """Convert `points` (..., 3) from RAS to LPS, or from LPS to RAS."""
    return points * [-1, -1, 1]


def convert_affine_ras_lps(affine: Array) -> Array:
    """Convert a voxel-to-world `affine` (4, 4) from RAS to LPS, or from LPS to RAS."""
    return np.vstack([convert_ras_lps(affine[:3].T).T, affine[3]])


def to_lps(points: Array, space: str) -> Array:
    """Return `points` (count, 2 or 3) in 3D LPS, as 3D Slicer stores them. An empty `space` is treated as LPS."""
    points = pad_to_3d(points)
    return convert_ras_lps(points) if space == "RAS" else points


def pad_to_3d(points: Array) -> Array:
    """Return `points` (count, 2 or 3) with z = 0 appended if they are 2D."""
    return np.pad(points, ((0, 0), (0, 3 - points.shape[1])))


def reflect_points(points: ArrayLike) -> Array:
    """Return `points` (..., dim) with x negated. The operation is exact and is its own inverse."""
    points = np.array(points, float)
    points[..., 0] *= -1
    return points


def make_signed_permutations(dim: int) -> Array:
    """Return all signed permutation matrices (count, dim, dim). Half of them are reflections."""
    return np.array(
        [
            np.eye(dim)[list(order)] * signs
            for order in permutations(range(dim))
            for signs in product((1, -1), repeat=dim)
        ]
    )
