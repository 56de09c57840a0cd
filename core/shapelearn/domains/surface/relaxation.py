"""Insertion of vertices on a domain, and their relaxation to lower the map's distortion. No step flips a triangle."""

from math import sqrt

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import (
    Vector,
    add_scaled,
    compute_squared_distance,
    compute_tangent_basis,
    cross,
    dot,
    get_row,
    normalise_vector,
    scale_vector,
    set_row,
    subtract_vectors,
)
from shapelearn.domains.surface.coordinates import (
    Periods,
    compute_determinant,
    get_boundary_tangent,
    get_domain_normal,
    project_to_domain,
    project_to_tangent,
    unwrap_coord,
)
from shapelearn.domains.surface.decimation import NOT_MERGED
from shapelearn.shapes.arrays import Array

AREA_WEIGHT = 16.0
"""The weight of area distortion relative to angle distortion."""
_SMALL_AREA_CHANGE = 0.3
"""Below this relative change in every face's area, the quadratic model is accurate and the line search is skipped."""
_FINE_MESH_VERTEX_COUNT = 100
"""With fewer vertices than this, the sphere's curvature makes the quadratic model inaccurate."""
_CONVERGENCE_TOLERANCE = 3e-4
"""Relaxation ends when a sweep lowers the distortion by less than this fraction."""


@compile_kernel
def insert_vertices(
    periods: Periods, coords: Array, ring_starts: Array, rings: Array, boundary_links: Array, merged_into: Array
) -> None:
    """Set the coordinates of each merged vertex so that none of its triangles is flipped."""
    for vertex in range(len(coords)):
        target = merged_into[vertex]
        if target == NOT_MERGED:
            continue
        origin, centroid_offset, inward = get_row(coords, target), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)
        for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
            b, c = (
                unwrap_coord(periods, get_row(coords, rings[entry, 0]), origin),
                unwrap_coord(periods, get_row(coords, rings[entry, 1]), origin),
            )
            centroid_offset = add_scaled(
                centroid_offset, subtract_vectors(b, origin), 1 / (ring_starts[vertex + 1] - ring_starts[vertex])
            )
            if rings[entry, 0] == target or rings[entry, 1] == target:
                inward = add_scaled(inward, normalise_vector(project_to_tangent(periods, origin, cross(b, c))), 1.0)
        if boundary_links[vertex, 0] >= 0:
            other_neighbour = unwrap_coord(
                periods, get_row(coords, boundary_links[vertex, 0] + boundary_links[vertex, 1] - target), origin
            )
            centroid_offset = inward = scale_vector(subtract_vectors(other_neighbour, origin), 0.5)
        # The ring's centroid is usually valid. A point near the target, between its two edges, always is.
        coord, inward = project_to_domain(periods, add_scaled(origin, centroid_offset, 1.0)), normalise_vector(inward)
        step = sqrt(compute_squared_distance(coord, origin)) + 1e-9
        for _ in range(60):
            has_no_flips = True
            for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
                determinant = compute_determinant(
                    periods, coord, get_row(coords, rings[entry, 0]), get_row(coords, rings[entry, 1])
                )
                has_no_flips &= determinant > 1e-6 * step**2
            if has_no_flips:
                break
            step /= 2
            coord = project_to_domain(periods, add_scaled(origin, inward, step))
        set_row(coords, vertex, coord)


@compile_kernel
def compute_face_metric(vertices: Array, faces: Array, areas: Array) -> Array:
    """Return (faces, 4): each face's area times each corner's cotangent, then the numerator of its area distortion."""
    metric = np.empty((len(faces), 4))
    mean_area = 4 * np.pi / len(faces)
    for face in range(len(faces)):
        a, b, c = (
            get_row(vertices, faces[face, 0]),
            get_row(vertices, faces[face, 1]),
            get_row(vertices, faces[face, 2]),
        )
        aa, bb, cc = compute_squared_distance(b, c), compute_squared_distance(c, a), compute_squared_distance(a, b)
        # Regularise slivers, which would otherwise be given almost no area on the domain.
        padding = 0.005 * (aa + bb + cc) + 1e-3 * mean_area
        aa, bb, cc = aa + padding, bb + padding, cc + padding
        area = areas[face] + 0.01 * mean_area
        factor = area / sqrt(2 * (aa * bb + bb * cc + cc * aa) - aa * aa - bb * bb - cc * cc)
        set_row(metric, face, (factor * (bb + cc - aa), factor * (cc + aa - bb), factor * (aa + bb - cc)))
        metric[face, 3] = 2 * AREA_WEIGHT * area * area
    return metric


@compile_inline
def _compute_face_terms(coord: Vector, b: Vector, c: Vector, metric: Array, corner: int) -> tuple[float, float, float]:
    """Return the numerator of a face's distortion, and the weights of the edges from `coord` to `b` and `c`."""
    face, k = corner // 3, corner % 3
    weight_b, weight_c = metric[face, (k + 2) % 3], metric[face, (k + 1) % 3]
    stretch = (
        metric[face, k] * compute_squared_distance(b, c)
        + weight_b * compute_squared_distance(coord, b)
        + weight_c * compute_squared_distance(coord, c)
    )
    return metric[face, 3] + stretch, weight_b, weight_c


@compile_kernel
def relax_vertices(
    periods: Periods,
    coords: Array,
    ring_starts: Array,
    rings: Array,
    boundary_links: Array,
    metric: Array,
    vertex_indices: Array,
    max_sweeps: int,
) -> None:
    for _ in range(max_sweeps):
        old_total = new_total = 0.0
        for vertex in vertex_indices:
            old_cost, new_cost = _move_vertex(
                periods, coords, ring_starts, rings, metric, vertex, boundary_links[vertex, 0] >= 0
            )
            old_total, new_total = old_total + old_cost, new_total + new_cost
        # Each face is counted at its three vertices.
        if 3 * (old_total - new_total) < _CONVERGENCE_TOLERANCE * new_total:
            return


@compile_inline
def _move_vertex(
    periods: Periods, coords: Array, ring_starts: Array, rings: Array, metric: Array, vertex: int, is_on_boundary: bool
) -> tuple[float, float]:
    """Take one damped Newton step for `vertex`, and return the cost of its faces before and after.

    A face costs its area times ``AREA_WEIGHT * (d + 1/d) + |J|²/d``, where J is the map's Jacobian and d its
    determinant. The cost is convex in one vertex, and infinite where the face would flip.
    """
    coord = get_row(coords, vertex)
    tangent_u, tangent_v = (
        (get_boundary_tangent(periods, coord), (0.0, 0.0, 0.0))
        if is_on_boundary
        else compute_tangent_basis(get_domain_normal(periods, coord))
    )
    cost = gx = gy = hxx = hxy = hyy = sensitivity_x = sensitivity_y = 0.0
    for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
        b = unwrap_coord(periods, get_row(coords, rings[entry, 0]), coord)
        c = unwrap_coord(periods, get_row(coords, rings[entry, 1]), coord)
        numerator, weight_b, weight_c = _compute_face_terms(coord, b, c, metric, rings[entry, 2])
        normal = cross(b, c)
        determinant = dot(coord, normal)
        inverse = 1 / determinant
        ratio = numerator * inverse
        cost += ratio + AREA_WEIGHT / 2 * determinant
        dx, dy = dot(normal, tangent_u), dot(normal, tangent_v)
        edge_sum = add_scaled(scale_vector(subtract_vectors(b, coord), weight_b), subtract_vectors(c, coord), weight_c)
        rx, ry = (
            (-2 * dot(edge_sum, tangent_u) - ratio * dx) * inverse,
            (-2 * dot(edge_sum, tangent_v) - ratio * dy) * inverse,
        )
        gx += rx + AREA_WEIGHT / 2 * dx
        gy += ry + AREA_WEIGHT / 2 * dy
        hxx += 2 * inverse * (weight_b + weight_c - rx * dx)
        hyy += 2 * inverse * (weight_b + weight_c - ry * dy)
        hxy -= inverse * (rx * dy + ry * dx)
        sensitivity_x, sensitivity_y = max(sensitivity_x, abs(dx) * inverse), max(sensitivity_y, abs(dy) * inverse)
    hessian_determinant = hxx * hyy - hxy * hxy
    if hxx > 0 and hessian_determinant > 0:
        x, y = (hxy * gy - hyy * gx) / hessian_determinant, (hxy * gx - hxx * gy) / hessian_determinant
    else:
        x, y = -gx / (abs(hxx) + abs(hyy)), -gy / (abs(hxx) + abs(hyy))
    # Over-relaxation propagates changes across the mesh in fewer sweeps.
    step, max_squared_step = 1.4, (min(periods[0], periods[1] or np.inf) / 2) ** 2 or np.inf
    if (
        len(coords) > _FINE_MESH_VERTEX_COUNT
        and not periods[0]
        and step * (abs(x) * sensitivity_x + abs(y) * sensitivity_y) < _SMALL_AREA_CHANGE
    ):
        set_row(
            coords, vertex, normalise_vector(add_scaled(add_scaled(coord, tangent_u, step * x), tangent_v, step * y))
        )
        return cost, cost + step * (1 - step / 2) * (gx * x + gy * y)
    for _ in range(8):
        trial, trial_cost = (
            project_to_domain(periods, add_scaled(add_scaled(coord, tangent_u, step * x), tangent_v, step * y)),
            0.0,
        )
        for entry in range(ring_starts[vertex], ring_starts[vertex + 1]):
            b = unwrap_coord(periods, get_row(coords, rings[entry, 0]), coord)
            c = unwrap_coord(periods, get_row(coords, rings[entry, 1]), coord)
            determinant = (
                compute_determinant(periods, trial, b, c)
                if compute_squared_distance(trial, coord) < max_squared_step
                else 0.0
            )
            numerator = _compute_face_terms(trial, b, c, metric, rings[entry, 2])[0]
            trial_cost += numerator / determinant + AREA_WEIGHT / 2 * determinant if determinant > 0 else np.inf
        if trial_cost < cost:
            set_row(coords, vertex, trial)
            return cost, trial_cost
        step /= 2
    return cost, cost
