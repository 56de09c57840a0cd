"""Operations on 3-vectors stored as tuples, which compiled kernels keep in registers."""

from math import sqrt

import numpy as np
from numpy.typing import NDArray

from shapelearn.compute.jit import compile_inline

Vector = tuple[float, float, float]
Index = int | np.uint32


@compile_inline
def get_row(array: NDArray, index: Index) -> Vector:
    """Return one row of `array` (count, 3). `index` must be non-negative, which avoids a wraparound check."""
    unsigned_index = np.uint32(index)
    return float(array[unsigned_index, 0]), float(array[unsigned_index, 1]), float(array[unsigned_index, 2])


@compile_inline
def set_row(array: NDArray, index: Index, a: Vector) -> None:
    array[index, 0], array[index, 1], array[index, 2] = a


@compile_inline
def subtract_vectors(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compile_inline
def scale_vector(a: Vector, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


@compile_inline
def add_scaled(a: Vector, b: Vector, factor: float) -> Vector:
    """Return ``a + factor * b``."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@compile_inline
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compile_inline
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compile_inline
def compute_triple_product(a: Vector, b: Vector, c: Vector) -> float:
    """Return the determinant of (a, b, c): for a small triangle on the unit sphere, twice its signed area."""
    return dot(a, cross(b, c))


@compile_inline
def compute_squared_distance(a: Vector, b: Vector) -> float:
    return dot(subtract_vectors(a, b), subtract_vectors(a, b))


@compile_inline
def normalise_vector(a: Vector) -> Vector:
    return scale_vector(a, 1 / sqrt(dot(a, a) + 1e-300))


@compile_inline
def compute_tangent_basis(normal: Vector) -> tuple[Vector, Vector]:
    """Return two unit vectors that form a right-handed orthonormal basis with the unit vector `normal`."""
    first = normalise_vector(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0)))
    return first, cross(normal, first)
