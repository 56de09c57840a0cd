"""Remeshing of a correspondence, so that its points are uniformly spaced on the mean surface.

Edges are split and flipped, and points are moved, on every shape's domain at once, and only where no triangle flips
on any of them. In this module `coords` is (points, shapes, 3), so that one point's data is contiguous.
"""

from math import sqrt

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import (
    add_scaled,
    cross,
    dot,
    get_row,
    set_row,
    subtract_vectors,
)
from shapelearn.domains.surface.coordinates import (
    Periods,
    apply_steps,
    compute_determinant,
    compute_offsets,
    project_to_domain,
    unwrap_coord,
)
from shapelearn.domains.surface.displacement import fill_stencil
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.topology import find_boundary_neighbours
from shapelearn.shapes.triangles import build_vertex_rings, find_opposite_corners, get_next_corner, get_previous_corner

_MIN_AREA_FRACTION = 0.35
"""No change may shrink a triangle below this fraction of its expected area on any shape's domain."""


def split_longest_edges(
    periods: Periods, mean: Array, coords: Array, faces: Array, max_count: int
) -> tuple[Array, Array, Array]:
    """Split up to `max_count` of the longest edges at their midpoints, at most one in each face."""
    edge_vectors = mean[np.roll(faces, -1, axis=1)] - mean[np.roll(faces, -2, axis=1)]
    lengths = np.linalg.norm(edge_vectors, axis=2).ravel()
    corners = np.flatnonzero(lengths >= np.median(lengths))
    faces, tails, heads = split_edges(
        faces, len(mean), corners[np.argsort(-lengths[corners], kind="stable")], max_count
    )
    midpoints = apply_steps(periods, coords[tails], compute_offsets(periods, coords[heads], coords[tails]) / 2)
    return np.concatenate([mean, (mean[tails] + mean[heads]) / 2]), np.concatenate([coords, midpoints]), faces


def split_edges(faces: Array, point_count: int, corners: Array, max_count: int) -> tuple[Array, Array, Array]:
    """Split up to `max_count` of the edges opposite `corners`, in order, at most one in each face.

    Return the faces, and the tail and head of the edge on which each new point lies.
    """
    tails, heads = np.roll(faces, -1, axis=1).ravel(), np.roll(faces, -2, axis=1).ravel()
    opposite = find_opposite_corners(faces, point_count)
    corners = corners[((tails < heads) | (opposite < 0))[corners]]
    faces, split_corners = _split_faces(faces, opposite, corners, point_count, max_count)
    return faces, tails[split_corners], heads[split_corners]


def equalise_spacing(periods: Periods, mean: Array, coords: Array, faces: Array) -> None:
    """Flip edges towards a Delaunay mesh and move points towards the centroids of their rings, in place."""
    for _ in range(4):
        if _flip_edges(periods, mean, coords, faces, find_opposite_corners(faces, len(mean))) * 100 < len(mean):
            break
    _relax_points(
        periods, mean, coords, *build_vertex_rings(faces, len(mean)), find_boundary_neighbours(faces, len(mean))
    )


@compile_kernel
def _split_faces(
    faces: Array, opposite: Array, corners: Array, point_count: int, max_count: int
) -> tuple[Array, Array]:
    result = np.empty((len(faces) + 2 * max_count, 3), np.int32)
    new_vertices, old_vertices = result.ravel(), faces.ravel()
    for corner in range(len(old_vertices)):
        new_vertices[corner] = old_vertices[corner]
    is_modified = np.zeros(len(faces), np.bool_)
    split_corners, split_count, face_count = np.empty(max_count, np.int64), 0, len(faces)
    for corner in corners:
        if (
            split_count == max_count
            or is_modified[corner // 3]
            or (opposite[corner] >= 0 and is_modified[opposite[corner] // 3])
        ):
            continue
        for half in range(2 if opposite[corner] >= 0 else 1):
            face_corner = opposite[corner] if half else corner
            is_modified[face_corner // 3] = True
            new_corner, face_count = 3 * face_count, face_count + 1
            new_vertices[new_corner], new_vertices[new_corner + 1], new_vertices[new_corner + 2] = (
                old_vertices[face_corner],
                point_count + split_count,
                old_vertices[get_previous_corner(face_corner)],
            )
            new_vertices[get_previous_corner(face_corner)] = point_count + split_count
        split_corners[split_count] = corner
        split_count += 1
    return result[:face_count], split_corners[:split_count]


@compile_inline
def _compute_double_area(mean: Array, a: int, b: int, c: int) -> float:
    normal = cross(
        subtract_vectors(get_row(mean, b), get_row(mean, a)), subtract_vectors(get_row(mean, c), get_row(mean, a))
    )
    return sqrt(dot(normal, normal))


@compile_inline
def _compute_min_determinant(periods: Periods, coords: Array, a: int, b: int, c: int) -> float:
    minimum, coords_a, coords_b, coords_c = np.inf, coords[a], coords[b], coords[c]
    for shape_index in range(coords.shape[1]):
        minimum = min(
            minimum,
            compute_determinant(
                periods, get_row(coords_a, shape_index), get_row(coords_b, shape_index), get_row(coords_c, shape_index)
            ),
        )
    return minimum


@compile_kernel
def _flip_edges(periods: Periods, mean: Array, coords: Array, faces: Array, opposite: Array) -> int:
    corner_vertices, is_modified, flip_count = faces.ravel(), np.zeros(len(faces), np.bool_), 0
    for corner in range(len(corner_vertices)):
        opposite_corner = opposite[corner]
        if opposite_corner < corner or is_modified[corner // 3] or is_modified[opposite_corner // 3]:
            continue
        a, b, c, d = (
            corner_vertices[corner],
            corner_vertices[get_next_corner(corner)],
            corner_vertices[get_previous_corner(corner)],
            corner_vertices[opposite_corner],
        )
        area_abc, area_dcb = _compute_double_area(mean, a, b, c), _compute_double_area(mean, d, c, b)
        cosine_a = dot(
            subtract_vectors(get_row(mean, b), get_row(mean, a)), subtract_vectors(get_row(mean, c), get_row(mean, a))
        )
        cosine_d = dot(
            subtract_vectors(get_row(mean, b), get_row(mean, d)), subtract_vectors(get_row(mean, c), get_row(mean, d))
        )
        if cosine_a * area_dcb + cosine_d * area_abc > -0.02 * area_abc * area_dcb:
            continue
        old_minima = (
            _compute_min_determinant(periods, coords, a, b, c),
            _compute_min_determinant(periods, coords, d, c, b),
        )
        new_minima = (
            _compute_min_determinant(periods, coords, a, b, d),
            _compute_min_determinant(periods, coords, d, c, a),
        )
        expected_ratio = (old_minima[0] + old_minima[1]) / (area_abc + area_dcb)
        old_ratio = min(old_minima[0] / area_abc, old_minima[1] / area_dcb)
        new_ratio = min(
            new_minima[0] / _compute_double_area(mean, a, b, d), new_minima[1] / _compute_double_area(mean, d, c, a)
        )
        if min(new_minima[0], new_minima[1]) > 0.05 * min(old_minima[0], old_minima[1]) and new_ratio > min(
            _MIN_AREA_FRACTION * expected_ratio, old_ratio
        ):
            corner_vertices[get_previous_corner(corner)], corner_vertices[get_previous_corner(opposite_corner)] = d, a
            is_modified[corner // 3] = is_modified[opposite_corner // 3] = True
            flip_count += 1
    return flip_count


@compile_kernel
def _relax_points(
    periods: Periods, mean: Array, coords: Array, ring_starts: Array, rings: Array, boundary_links: Array
) -> None:
    stencils, moved = np.empty((len(rings), 2)), np.empty(coords.shape[1:])
    for point in range(len(mean)):
        ring_start, ring_stop, point_coords = ring_starts[point], ring_starts[point + 1], coords[point]
        tangent_u, tangent_v = fill_stencil(mean, ring_starts, rings, boundary_links, point, stencils)
        centre, offset_sum, weight_sum = get_row(mean, point), (0.0, 0.0, 0.0), 1e-300
        for entry in range(ring_start, ring_stop):
            b, c = rings[entry, 0], rings[entry, 1]
            # Squared areas move points towards large triangles, which equalises the density faster.
            weight = _compute_double_area(mean, point, b, c) ** 2
            offset_sum = add_scaled(
                offset_sum,
                add_scaled(subtract_vectors(get_row(mean, b), centre), subtract_vectors(get_row(mean, c), centre), 1.0),
                weight,
            )
            weight_sum += weight
        x, y = 0.4 * dot(offset_sum, tangent_u) / weight_sum, 0.4 * dot(offset_sum, tangent_v) / weight_sum
        is_valid = True
        for shape_index in range(len(point_coords)):
            coord = origin = get_row(point_coords, shape_index)
            for entry in range(ring_start, ring_stop):
                other = rings[entry, 0]
                neighbour = coords[other, shape_index, 0], coords[other, shape_index, 1], coords[other, shape_index, 2]
                coord = add_scaled(
                    coord,
                    subtract_vectors(unwrap_coord(periods, neighbour, origin), origin),
                    x * stencils[entry, 0] + y * stencils[entry, 1],
                )
            coord = project_to_domain(periods, coord)
            set_row(moved, shape_index, coord)
            old_minimum, new_minimum, ring_total = np.inf, np.inf, 0.0
            for entry in range(ring_start, ring_stop):
                b, c = rings[entry, 0], rings[entry, 1]
                next_coord = coords[b, shape_index, 0], coords[b, shape_index, 1], coords[b, shape_index, 2]
                previous_coord = coords[c, shape_index, 0], coords[c, shape_index, 1], coords[c, shape_index, 2]
                old_determinant = compute_determinant(periods, origin, next_coord, previous_coord)
                ring_total, old_minimum = ring_total + old_determinant, min(old_minimum, old_determinant)
                new_minimum = min(new_minimum, compute_determinant(periods, coord, next_coord, previous_coord))
            if not new_minimum > min(_MIN_AREA_FRACTION * ring_total / (ring_stop - ring_start), old_minimum):
                is_valid = False
                break
        if is_valid:
            set_row(mean, point, add_scaled(add_scaled(centre, tangent_u, x), tangent_v, y))
            for shape_index in range(len(point_coords)):
                set_row(point_coords, shape_index, get_row(moved, shape_index))
