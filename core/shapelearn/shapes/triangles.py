"""Geometry and connectivity of plain triangle arrays: vertices (count, 3) and faces (count, 3).

Corner ``3 * face + k`` is the face's k-th vertex. Its opposite edge connects the other two.
"""

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import Index, cross, get_row, scale_vector, set_row, subtract_vectors
from shapelearn.shapes.arrays import Array


@compile_inline
def get_face_vertices(faces: Array, face: Index) -> tuple[np.uint32, np.uint32, np.uint32]:
    """Return the vertex indices of `face` as unsigned integers, which avoids wraparound checks when indexing."""
    return np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])


@compile_kernel
def compute_area_vectors(vertices: Array, faces: Array) -> Array:
    """Return each face's normal (faces, 3), scaled by its area."""
    vectors = np.empty((len(faces), 3))
    for face in range(len(faces)):
        a, b, c = (
            get_row(vertices, faces[face, 0]),
            get_row(vertices, faces[face, 1]),
            get_row(vertices, faces[face, 2]),
        )
        set_row(vectors, face, scale_vector(cross(subtract_vectors(b, a), subtract_vectors(c, a)), 0.5))
    return vectors


def compute_signed_volume(vertices: Array, faces: Array) -> float:
    """Return the volume that a closed mesh encloses, which is negative if its normals point inwards."""
    offsets = (vertices - vertices[faces[0, 0]]).take(faces[:, 0], axis=0)
    return float(np.einsum("fk,fk->", offsets, compute_area_vectors(vertices, faces))) / 3


def sum_at_vertices(face_values: Array, faces: Array, vertex_count: int) -> Array:
    """Distribute `face_values` (faces, ...) equally among each face's vertices. `faces` may also be segments."""
    sums = np.zeros((vertex_count, *face_values.shape[1:]))
    rows = np.array(face_values, np.float64, order="C").reshape(len(faces), -1)
    _distribute_to_vertices(rows, np.array(faces, np.int32, order="C"), sums.reshape(vertex_count, -1))
    return sums


@compile_kernel
def _distribute_to_vertices(values: Array, faces: Array, sums: Array) -> None:
    for face in range(len(faces)):
        for corner in range(faces.shape[1]):
            for column in range(values.shape[1]):
                sums[faces[face, corner], column] += values[face, column] / faces.shape[1]


@compile_kernel
def get_next_corner(corner: int) -> int:
    return corner - 2 if corner % 3 == 2 else corner + 1


@compile_kernel
def get_previous_corner(corner: int) -> int:
    return corner + 2 if corner % 3 == 0 else corner - 1


@compile_kernel
def find_opposite_corners(faces: Array, vertex_count: int) -> Array:
    """Return, for each corner, the corner on the other side of its opposite edge.

    The entry is -1 unless that edge occurs exactly once in each direction.
    """
    corner_vertex = faces.ravel()
    first_outgoing = np.full(vertex_count, -1, np.int32)
    next_outgoing = np.empty(len(corner_vertex), np.int32)
    for corner in range(len(corner_vertex)):
        tail = corner_vertex[get_next_corner(corner)]
        next_outgoing[corner] = first_outgoing[tail]
        first_outgoing[tail] = corner
    opposite = np.empty(len(corner_vertex), np.int32)
    for corner in range(len(corner_vertex)):
        tail, head = corner_vertex[get_next_corner(corner)], corner_vertex[get_previous_corner(corner)]
        match_count, match, other = 0, -1, first_outgoing[head]
        while other >= 0:
            if corner_vertex[get_previous_corner(other)] == tail:
                match_count, match = match_count + 1, other
            other = next_outgoing[other]
        opposite[corner] = match if match_count == 1 and match // 3 != corner // 3 else -1
    for corner in range(len(corner_vertex)):
        if opposite[corner] >= 0 and opposite[opposite[corner]] != corner:
            opposite[corner] = -1
    return opposite


@compile_kernel
def swing_corner(opposite: Array, corner: int) -> int:
    """Return the next corner anticlockwise around the same vertex of a closed surface."""
    return get_next_corner(opposite[get_next_corner(corner)])


@compile_kernel
def count_fans_and_components(opposite: Array) -> tuple[int, int]:
    """Return the number of triangle fans around vertices, and of connected components, of a closed mesh."""
    corner_visited = np.zeros(len(opposite), np.bool_)
    fan_count = 0
    for start in range(len(opposite)):
        if not corner_visited[start]:
            fan_count += 1
        corner = start
        while not corner_visited[corner]:
            corner_visited[corner] = True
            corner = swing_corner(opposite, corner)
    face_visited = np.zeros(len(opposite) // 3, np.bool_)
    stack = np.empty(len(face_visited), np.int32)
    component_count = 0
    for start in range(len(face_visited)):
        if face_visited[start]:
            continue
        component_count += 1
        face_visited[start], stack[0], depth = True, start, 1
        while depth:
            depth -= 1
            face = stack[depth]
            for corner in range(3 * face, 3 * face + 3):
                neighbour = opposite[corner] // 3
                if not face_visited[neighbour]:
                    face_visited[neighbour], stack[depth] = True, neighbour
                    depth += 1
    return fan_count, component_count


@compile_kernel
def build_vertex_rings(faces: Array, vertex_count: int) -> tuple[Array, Array]:
    """Return `starts` and `rings`, which list the faces around each vertex in arbitrary order.

    Vertex v has the rows ``rings[starts[v]:starts[v + 1]]``. A row holds the face's other two vertices,
    anticlockwise, and then v's corner.
    """
    corner_vertex = faces.ravel()
    starts = np.zeros(vertex_count + 2, np.int32)
    for vertex in corner_vertex:
        starts[vertex + 2] += 1
    for vertex in range(vertex_count):
        starts[vertex + 2] += starts[vertex + 1]
    rings = np.empty((len(corner_vertex), 3), np.int32)
    for corner in range(len(corner_vertex)):
        entry = starts[corner_vertex[corner] + 1]
        starts[corner_vertex[corner] + 1] += 1
        rings[entry, 0] = corner_vertex[get_next_corner(corner)]
        rings[entry, 1] = corner_vertex[get_previous_corner(corner)]
        rings[entry, 2] = corner
    return starts[:-1], rings


def subdivide_mesh(vertices: Array, faces: Array) -> tuple[Array, Array]:
    """Return the mesh with each face split into four at its edge midpoints. New vertices are appended."""
    half_edges = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], axis=2).reshape(-1, 2), axis=1)
    edges, edge_indices = np.unique(half_edges, axis=0, return_inverse=True)
    (a, b, c), (ab, bc, ca) = faces.T, edge_indices.reshape(-1, 3).T + len(vertices)
    child_faces = [np.column_stack(face) for face in [(a, ab, ca), (b, bc, ab), (c, ca, bc), (ab, bc, ca)]]
    return np.vstack([vertices, vertices[edges].mean(axis=1)]), np.vstack(child_faces, dtype=np.int32)


def make_grid_faces(column_count: int, row_count: int, wraps: bool) -> Array:
    """Return the faces of a cylindrical grid with row-major vertices. If `wraps`, the last row joins the first."""
    indices = np.arange(row_count * column_count, dtype=np.int32).reshape(row_count, column_count)
    right, above = np.roll(indices, -1, axis=1), np.roll(indices, -1, axis=0)
    faces = np.stack([indices, right, above, right, np.roll(right, -1, axis=0), above], axis=2)
    return (faces if wraps else faces[:-1]).reshape(-1, 3)
