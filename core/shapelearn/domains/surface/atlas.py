"""A cohort's maps in flat arrays, and point location in their triangulations."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.progress import Stage
from shapelearn.compute.threads import map_with_progress
from shapelearn.compute.vectors import (
    Index,
    Vector,
    add_scaled,
    cross,
    dot,
    get_row,
    scale_vector,
    set_row,
    subtract_vectors,
)
from shapelearn.domains.surface.coordinates import Periods, unwrap_coord
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.triangles import compute_area_vectors, get_face_vertices, sum_at_vertices

_FACES_PER_CELL = 2
_MAX_BATCH_STEPS = 64
_ROUNDING_TOLERANCE = 1e-15
_NORMAL_SIGMA = 0.025
"""The standard deviation of the diffusion that smooths the normals, in extents."""


class Atlas(NamedTuple):
    """The meshes of all shapes, concatenated. Vertex and face indices refer to the concatenated arrays."""

    periods: Periods
    domain_coords: Array
    vertices: Array
    features: Array
    """Position in extents and smoothed normal (vertices, 6)."""
    faces: Array
    neighbours: Array
    """The face across the edge opposite each corner (faces, 3), or -1 at a boundary."""
    face_offsets: Array
    grid: Array
    """For each cell of a grid over the domain, a nearby face from which to start a walk (shapes, 6 * side²)."""


def build_atlas(periods: Periods, surfaces: Sequence[Surface], maps: Sequence[Array]) -> Atlas:
    """Concatenate `surfaces` and their `maps`, and build the grid for point location."""
    vertex_offsets = np.cumsum([0] + [len(surface.vertices) for surface in surfaces], dtype=np.int32)
    face_offsets = np.cumsum([0] + [len(surface.faces) for surface in surfaces], dtype=np.int32)
    coords = np.concatenate(maps)
    faces = np.concatenate([surface.faces + offset for surface, offset in zip(surfaces, vertex_offsets, strict=False)])
    neighbours = [
        np.where(surface.opposite < 0, -1, surface.opposite // 3 + offset).reshape(-1, 3)
        for surface, offset in zip(surfaces, face_offsets, strict=False)
    ]
    side = max(round(np.sqrt(len(faces) / len(surfaces) / (6 * _FACES_PER_CELL))), 2)
    return Atlas(
        periods,
        coords,
        np.concatenate([surface.vertices for surface in surfaces]),
        np.concatenate(map_with_progress(Stage.PREPARING_SURFACES, _compute_vertex_features, surfaces)),
        faces,
        np.concatenate(neighbours),
        face_offsets,
        _build_grid(periods, coords, faces, face_offsets, side),
    )


def _compute_vertex_features(surface: Surface) -> Array:
    vertex_count = len(surface.vertices)
    normals = sum_at_vertices(compute_area_vectors(surface.vertices, surface.faces), surface.faces, vertex_count)
    # One pass adds a variance of about area / (2 * vertex_count) in each direction.
    normals = _diffuse_values(normals, surface.faces, 2 * vertex_count * _NORMAL_SIGMA**2)
    positions = (surface.vertices - surface.vertices.mean(axis=0)) / np.sqrt(surface.area)
    return np.column_stack([positions, normalise_vectors(normals)]).astype(np.float32)


@compile_kernel
def _diffuse_values(values: Array, faces: Array, pass_count: float) -> Array:
    """Diffuse per-vertex `values` to their neighbours in place. `pass_count` may be fractional."""
    divisors = np.ones(len(values))
    for vertex in faces.ravel():
        divisors[vertex] += 1
    outflow = np.empty_like(values)
    while pass_count > 0:
        for vertex in range(len(values)):
            fraction = min(pass_count, 1.0) / divisors[vertex]
            set_row(outflow, vertex, scale_vector(get_row(values, vertex), fraction))
            set_row(values, vertex, add_scaled(get_row(values, vertex), get_row(outflow, vertex), 1 - divisors[vertex]))
        for face in range(len(faces)):
            a, b, c = get_face_vertices(faces, face)
            for source, target in ((a, b), (b, c), (c, a)):
                set_row(values, target, add_scaled(get_row(values, target), get_row(outflow, source), 1.0))
        pass_count -= 1
    return values


@compile_inline
def _find_grid_cell(periods: Periods, side: int, coord: Vector) -> int:
    if periods[0]:
        return int(coord[1] % 1 * (2 * side - 1e-6)) * 3 * side + int(coord[0] % 1 * (3 * side - 1e-6))
    axis = 0 if abs(coord[0]) > abs(coord[1]) else 1
    axis = axis if abs(coord[axis]) > abs(coord[2]) else 2
    scale = 0.4999 * side / abs(coord[axis])
    column_index, row_index = (
        int(coord[(axis + 1) % 3] * scale + side / 2),
        int(coord[(axis + 2) % 3] * scale + side / 2),
    )
    return ((2 * axis + (coord[axis] > 0)) * side + column_index) * side + row_index


@compile_kernel
def _build_grid(periods: Periods, coords: Array, faces: Array, face_offsets: Array, side: int) -> Array:
    grid = np.full((len(face_offsets) - 1, 6 * side * side), -1, np.int32)
    for shape_index in range(len(grid)):
        for face in range(face_offsets[shape_index], face_offsets[shape_index + 1]):
            a = get_row(coords, faces[face, 0])
            b, c = (
                unwrap_coord(periods, get_row(coords, faces[face, 1]), a),
                unwrap_coord(periods, get_row(coords, faces[face, 2]), a),
            )
            grid[
                shape_index,
                _find_grid_cell(
                    periods,
                    side,
                    add_scaled(add_scaled(a, subtract_vectors(b, a), 1 / 3), subtract_vectors(c, a), 1 / 3),
                ),
            ] = face
        for cell in range(grid.shape[1]):
            if grid[shape_index, cell] < 0:
                grid[shape_index, cell] = grid[shape_index, cell - 1] if cell else face_offsets[shape_index]
    return grid


@compile_inline
def compute_edge_normals(
    periods: Periods, coords: Array, faces: Array, face: Index, coord: Vector
) -> tuple[Vector, ...]:
    """Return three vectors whose dot products with `coord` are proportional to its barycentric weights in `face`."""
    a = unwrap_coord(periods, get_row(coords, faces[face, 0]), coord)
    b, c = (
        unwrap_coord(periods, get_row(coords, faces[face, 1]), a),
        unwrap_coord(periods, get_row(coords, faces[face, 2]), a),
    )
    return cross(b, c), cross(c, a), cross(a, b)


@compile_inline
def _find_next_face(
    periods: Periods,
    coords: Array,
    faces: Array,
    neighbours: Array,
    coord: Vector,
    anchor: Vector,
    face: Index,
    random_state: int,
) -> int:
    """Return the face across an edge that `coord` lies beyond, or `face` if there is none.

    On a periodic domain, the copy of `face` nearest to `anchor` is used. The code avoids unpredictable branches.
    """
    a, b, c = compute_edge_normals(periods, coords, faces, face, anchor)
    adjacent = neighbours[face, 0], neighbours[face, 1], neighbours[face, 2]
    first = adjacent[0] if (dot(coord, a) < -_ROUNDING_TOLERANCE) & (adjacent[0] >= 0) else -1
    second = adjacent[1] if (dot(coord, b) < -_ROUNDING_TOLERANCE) & (adjacent[1] >= 0) else -1
    third = adjacent[2] if (dot(coord, c) < -_ROUNDING_TOLERANCE) & (adjacent[2] >= 0) else -1
    low = first if first >= 0 else second if second >= 0 else third
    high = third if third >= 0 else second if second >= 0 else first
    selected = low if random_state & 0x10000 else high
    return int(selected if selected >= 0 else face)


@compile_inline
def _advance_random_state(random_state: int) -> int:
    """Return the next state of a linear congruential generator. A walk with a fixed choice of edge can cycle."""
    return (random_state * 1103515245 + 12345) & 0x7FFFFFFF


@compile_inline
def walk_to_face(periods: Periods, coords: Array, faces: Array, neighbours: Array, coord: Vector, face: int) -> int:
    """Return the face that contains `coord`, by walking from `face` across the edges that `coord` lies beyond."""
    random_state, anchor = face, coord
    for _ in range(len(faces)):
        # Updating the anchor keeps the walk in one direction: half a period from the target,
        # two faces can each lead to the other.
        previous_face, random_state, anchor = (
            face,
            _advance_random_state(random_state),
            unwrap_coord(periods, get_row(coords, faces[face, 0]), anchor),
        )
        face = _find_next_face(periods, coords, faces, neighbours, coord, anchor, face, random_state)
        if face == previous_face:
            break
    return face


@compile_kernel
def walk_to_faces(
    periods: Periods, coords: Array, faces: Array, neighbours: Array, targets: Array, face_indices: Array
) -> None:
    """Walk each of `face_indices`, in place, to its target. The walks are interleaved to overlap memory latency."""
    active, active_count, random_state = np.empty(len(face_indices), np.uint32), len(face_indices), 0
    for index in range(active_count):
        active[index] = index
    for _ in range(_MAX_BATCH_STEPS):
        remaining_count = 0
        for rank in range(active_count):
            index, random_state = active[rank], _advance_random_state(random_state)
            face, coord = face_indices[index], get_row(targets, index)
            face_indices[index] = _find_next_face(
                periods, coords, faces, neighbours, coord, coord, np.uint32(face), random_state
            )
            active[remaining_count] = index
            remaining_count += face_indices[index] != face
        active_count = remaining_count
        if not active_count:
            break
    # The remaining walks are long, or cycle half a period from their target because the loop above has no anchor.
    for index in active[:active_count]:
        face_indices[index] = walk_to_face(
            periods, coords, faces, neighbours, get_row(targets, index), face_indices[index]
        )


@compile_inline
def find_start_faces(periods: Periods, grid: Array, targets: Array, face_indices: Array) -> None:
    """Fill `face_indices` with a face near each of `targets`, from one shape's `grid`."""
    side = round(sqrt(len(grid) / 6))
    for index in range(len(face_indices)):
        face_indices[index] = grid[_find_grid_cell(periods, side, get_row(targets, index))]


@compile_kernel
def locate_coords(
    periods: Periods, mesh_coords: Array, faces: Array, neighbours: Array, coords: Array
) -> tuple[Array, Array]:
    """Return the face of a mesh on the domain that contains each of `coords`, and the weights (count, 3) in it."""
    face_indices, weights, face = np.empty(len(coords), np.int32), np.empty((len(coords), 3)), 0
    for index in range(len(coords)):
        coord = get_row(coords, index)
        face = face_indices[index] = walk_to_face(periods, mesh_coords, faces, neighbours, coord, face)
        a, b, c = compute_edge_normals(periods, mesh_coords, faces, face, coord)
        total = dot(coord, a) + dot(coord, b) + dot(coord, c)
        set_row(weights, index, (dot(coord, a) / total, dot(coord, b) / total, dot(coord, c) / total))
    return face_indices, weights


@compile_kernel
def interpolate_vertex_values(start: int, stop: int, atlas: Atlas, values: Array, coords: Array, result: Array) -> None:
    """Fill `result` (shapes, points, k) with per-vertex `values` interpolated at `coords` (Davies 2002, eq. 11.6)."""
    face_indices = np.empty(coords.shape[1], np.int32)
    for shape_index in range(start, stop):
        shape_coords = coords[shape_index]
        find_start_faces(atlas.periods, atlas.grid[shape_index], shape_coords, face_indices)
        walk_to_faces(atlas.periods, atlas.domain_coords, atlas.faces, atlas.neighbours, shape_coords, face_indices)
        for point in range(len(shape_coords)):
            coord, face = get_row(shape_coords, point), np.uint32(face_indices[point])
            a, b, c = compute_edge_normals(atlas.periods, atlas.domain_coords, atlas.faces, face, coord)
            total = dot(coord, add_scaled(add_scaled(a, b, 1.0), c, 1.0))
            weight_b, weight_c = dot(coord, b) / total, dot(coord, c) / total
            i, j, k = get_face_vertices(atlas.faces, face)
            for column in range(values.shape[1]):
                base = values[i, column]
                result[shape_index, point, column] = (
                    base + weight_b * (values[j, column] - base) + weight_c * (values[k, column] - base)
                )
