"""The displacement of a sample on its shape's domain, as a function of its two parameters."""

from math import sqrt

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import (
    Vector,
    add_scaled,
    compute_tangent_basis,
    cross,
    dot,
    get_row,
    normalise_vector,
    set_row,
    subtract_vectors,
)
from shapelearn.domains.surface.coordinates import Periods, project_to_domain, project_to_tangent, unwrap_coord
from shapelearn.shapes.arrays import Array


@compile_inline
def fill_stencil(
    mean: Array, ring_starts: Array, rings: Array, boundary_links: Array, point: int, stencils: Array
) -> tuple[Vector, Vector]:
    """Fill the rows of `stencils` (ring entries, 2) for `point`, and return its two tangents on `mean`.

    The sum of stencil * (neighbour's value - point's value) is the least-squares derivative of any value along each
    tangent. A boundary point has one tangent, along the boundary.
    """
    centre, normal = get_row(mean, point), (0.0, 0.0, 0.0)
    if boundary_links[point, 0] >= 0:
        edge = subtract_vectors(get_row(mean, boundary_links[point, 0]), centre)
        for entry in range(ring_starts[point], ring_starts[point + 1]):
            stencils[entry, 0] = (rings[entry, 0] == boundary_links[point, 0]) / sqrt(dot(edge, edge) + 1e-300)
            stencils[entry, 1] = 0
        return normalise_vector(edge), normal
    for entry in range(ring_starts[point], ring_starts[point + 1]):
        normal = add_scaled(
            normal,
            cross(
                subtract_vectors(get_row(mean, rings[entry, 0]), centre),
                subtract_vectors(get_row(mean, rings[entry, 1]), centre),
            ),
            1.0,
        )
    tangent_u, tangent_v = compute_tangent_basis(normalise_vector(normal))
    xx = xy = yy = 0.0
    for entry in range(ring_starts[point], ring_starts[point + 1]):
        offset = subtract_vectors(get_row(mean, rings[entry, 0]), centre)
        x, y = dot(offset, tangent_u), dot(offset, tangent_v)
        # Rescale the projected offset to its true length, so that distances are preserved at a sharp tip.
        length_ratio = sqrt(dot(offset, offset) / (x * x + y * y + 1e-300))
        x, y = x * length_ratio, y * length_ratio
        stencils[entry, 0], stencils[entry, 1] = x, y
        xx, xy, yy = xx + x * x, xy + x * y, yy + y * y
    xx, yy = xx + 1e-3 * (xx + yy), yy + 1e-3 * (xx + yy)
    inverse = 1 / (xx * yy - xy * xy + 1e-300)
    for entry in range(ring_starts[point], ring_starts[point + 1]):
        x, y = stencils[entry, 0], stencils[entry, 1]
        stencils[entry, 0], stencils[entry, 1] = (yy * x - xy * y) * inverse, (xx * y - xy * x) * inverse
    return tangent_u, tangent_v


@compile_kernel
def compute_stencils(mean: Array, ring_starts: Array, rings: Array, boundary_links: Array) -> tuple[Array, Array]:
    """Return the stencils (ring entries, 2) and each point's tangents (points * 2, 3)."""
    stencils, axes = np.empty((len(rings), 2)), np.empty((2 * len(mean), 3))
    for point in range(len(mean)):
        tangent_u, tangent_v = fill_stencil(mean, ring_starts, rings, boundary_links, point, stencils)
        set_row(axes, 2 * point, tangent_u)
        set_row(axes, 2 * point + 1, tangent_v)
    return stencils, axes


@compile_kernel
def fill_frames(
    start: int,
    stop: int,
    periods: Periods,
    coords: Array,
    ring_starts: Array,
    rings: Array,
    stencils: Array,
    frames: Array,
) -> None:
    """Fill `frames` with each sample's displacement on the domain per unit of each of its two parameters."""
    for shape_index in range(start, stop):
        shape_coords, frame = coords[shape_index], frames[shape_index]
        for point in range(len(shape_coords)):
            coord, tangent_u, tangent_v = get_row(shape_coords, point), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
            for entry in range(ring_starts[point], ring_starts[point + 1]):
                offset = subtract_vectors(unwrap_coord(periods, get_row(shape_coords, rings[entry, 0]), coord), coord)
                tangent_u, tangent_v = (
                    add_scaled(tangent_u, offset, stencils[entry, 0]),
                    add_scaled(tangent_v, offset, stencils[entry, 1]),
                )
            set_row(frame, 2 * point, project_to_tangent(periods, coord, tangent_u))
            set_row(frame, 2 * point + 1, project_to_tangent(periods, coord, tangent_v))


@compile_inline
def displace_sample(periods: Periods, origins: Array, frames: Array, parameters: Array, point: int) -> Vector:
    moved = add_scaled(get_row(origins, point), get_row(frames, 2 * point), parameters[2 * point])
    return project_to_domain(periods, add_scaled(moved, get_row(frames, 2 * point + 1), parameters[2 * point + 1]))


@compile_kernel
def displace_samples(periods: Periods, origins: Array, frames: Array, parameters: Array, coords: Array) -> None:
    for point in range(len(origins)):
        set_row(coords, point, displace_sample(periods, origins, frames, parameters, point))
