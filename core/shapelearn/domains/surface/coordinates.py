"""Geometry that is common to all surface domains.

A domain coordinate has three components. On the sphere it is a unit vector, and the disc is the hemisphere z ≥ 0. On
the cylinder and torus it is (u, v, 1), where u is periodic, and on the torus v too. In both cases the determinant of
three coordinates is about twice their signed area, and a boundary is a geodesic, so that a blend of coordinates on a
boundary stays on it. Kernels receive only `periods`, and test ``periods[0]`` as `is_flat_domain` does.
"""

from math import floor

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import (
    Vector,
    add_scaled,
    compute_triple_product,
    dot,
    get_row,
    normalise_vector,
    subtract_vectors,
)
from shapelearn.shapes.arrays import Array, normalise_vectors

Periods = tuple[float, float]
"""The periods of u and v, or 0 for a component that is not periodic."""

SPHERICAL_PERIODS: Periods = (0.0, 0.0)
_PLASTIC_RATIO = 1.324717957244746
_MAX_EDGE_SPAN = 0.46
"""In periods. An edge is taken to join the nearest copies of its ends, so it must span clearly less than 0.5."""


def is_flat_domain(periods: Periods) -> bool:
    """Return whether `periods` are those of the cylinder or torus, as opposed to the sphere or disc."""
    return periods[0] != 0


@compile_inline
def unwrap_coord(periods: Periods, coord: Vector, anchor: Vector) -> Vector:
    """Return the periodic copy of `coord` that is nearest to `anchor`."""
    if not periods[0]:
        return coord
    u = coord[0] - periods[0] * floor((coord[0] - anchor[0]) / periods[0] + 0.5)
    v = coord[1] - periods[1] * floor((coord[1] - anchor[1]) / periods[1] + 0.5) if periods[1] else coord[1]
    return u, v, 1.0


@compile_inline
def project_to_domain(periods: Periods, coord: Vector) -> Vector:
    """Project `coord` back onto the domain after a tangential step."""
    return coord if periods[0] else normalise_vector(coord)


@compile_inline
def get_domain_normal(periods: Periods, coord: Vector) -> Vector:
    """Return the domain's unit normal at `coord`."""
    return (0.0, 0.0, 1.0) if periods[0] else coord


@compile_inline
def get_boundary_tangent(periods: Periods, coord: Vector) -> Vector:
    """Return the unit tangent of the boundary at `coord`."""
    return (1.0, 0.0, 0.0) if periods[0] else (-coord[1], coord[0], 0.0)


@compile_inline
def project_to_tangent(periods: Periods, coord: Vector, step: Vector) -> Vector:
    return add_scaled(step, get_domain_normal(periods, coord), -dot(step, get_domain_normal(periods, coord)))


@compile_inline
def compute_determinant(periods: Periods, a: Vector, b: Vector, c: Vector) -> float:
    """Return about twice the triangle's signed area, or 0 if an edge spans more than `_MAX_EDGE_SPAN`."""
    if not periods[0]:
        return compute_triple_product(a, b, c)
    b, c = subtract_vectors(unwrap_coord(periods, b, a), a), subtract_vectors(unwrap_coord(periods, c, a), a)
    if max(abs(b[0]), abs(c[0]), abs(b[0] - c[0])) > _MAX_EDGE_SPAN * periods[0]:
        return 0.0
    if periods[1] and max(abs(b[1]), abs(c[1]), abs(b[1] - c[1])) > _MAX_EDGE_SPAN * periods[1]:
        return 0.0
    return b[0] * c[1] - b[1] * c[0]


@compile_kernel
def compute_determinants(periods: Periods, coords: Array, faces: Array) -> Array:
    values = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = get_row(coords, faces[face, 0]), get_row(coords, faces[face, 1]), get_row(coords, faces[face, 2])
        values[face] = compute_determinant(periods, a, b, c)
    return values


def compute_offsets(periods: Periods, coords: Array, origins: Array) -> Array:
    """Return ``coords - origins``, with periodic components wrapped to within half a period."""
    steps = coords - origins
    for axis in np.flatnonzero(periods):
        steps[..., axis] -= periods[axis] * np.floor(steps[..., axis] / periods[axis] + 0.5)
    return steps


def apply_steps(periods: Periods, coords: Array, steps: Array) -> Array:
    return coords + steps if is_flat_domain(periods) else normalise_vectors(coords + steps)


def blend_coords(periods: Periods, corners: Array, weights: Array) -> Array:
    """Return the coordinates at barycentric `weights` (count, corners) in `corners` (..., count, corners, 3)."""
    first_corners = corners[..., :1, :]
    return apply_steps(
        periods,
        first_corners[..., 0, :],
        np.einsum("sc,...sck->...sk", weights, compute_offsets(periods, corners, first_corners)),
    )


def sample_unit_square(count: int = 642) -> Array:
    """Return a low-discrepancy sequence (count, 2). Every prefix of it covers the unit square uniformly."""
    return np.asarray((0.5 + np.arange(count)[:, None] / _PLASTIC_RATIO ** np.array([1, 2])) % 1)
