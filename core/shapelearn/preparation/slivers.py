"""Repair of nearly degenerate triangles, which have no stable normal and cannot be mapped safely to a domain."""

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.vectors import cross, dot, get_row, subtract_vectors
from shapelearn.preparation.distances import compute_max_distance
from shapelearn.preparation.result import PreparedShape, Repair
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import sum_at_vertices

_MAX_SLIVER_ASPECT = 1e-5
"""The maximum ratio of a sliver's height to its length."""
_STEP_FRACTION, _MAX_PASSES = 0.02, 10


def remove_slivers(surface: Surface) -> PreparedShape[Surface]:
    """Widen each sliver by moving its vertices slightly towards their neighbours. The connectivity is unchanged."""
    vertices, faces = surface.vertices, surface.faces
    slivers = _find_slivers(vertices, faces)
    sliver_count = len(slivers)
    if not sliver_count:
        return PreparedShape(surface)
    vertices = vertices.copy()
    for _ in range(_MAX_PASSES):
        sliver_vertices = np.unique(slivers)
        adjacent_faces = faces[np.isin(faces, sliver_vertices).any(axis=1)]
        sums = sum_at_vertices(
            np.insert(vertices[adjacent_faces].mean(axis=1), 3, 1, axis=1), adjacent_faces, len(vertices)
        )[sliver_vertices]
        vertices[sliver_vertices] += _STEP_FRACTION * (sums[:, :3] / sums[:, 3:] - vertices[sliver_vertices])
        slivers = _find_slivers(vertices, adjacent_faces)
        if not len(slivers):
            break
    distance = compute_max_distance(vertices[(vertices != surface.vertices).any(axis=1)], surface)
    return PreparedShape(
        Surface(vertices, faces), (Repair(f"widened {sliver_count} of its triangles that had no area", distance),)
    )


def _find_slivers(vertices: Array, faces: Array) -> Array:
    return faces[_compute_sliver_mask(vertices, faces)]


@compile_kernel
def _compute_sliver_mask(vertices: Array, faces: Array) -> Array:
    is_sliver = np.empty(len(faces), np.bool_)
    for face in range(len(faces)):
        a, b, c = (
            get_row(vertices, faces[face, 0]),
            get_row(vertices, faces[face, 1]),
            get_row(vertices, faces[face, 2]),
        )
        u, v, w = subtract_vectors(b, a), subtract_vectors(c, a), subtract_vectors(c, b)
        normal = cross(u, v)
        is_sliver[face] = np.sqrt(dot(normal, normal)) <= _MAX_SLIVER_ASPECT * max(dot(u, u), dot(v, v), dot(w, w))
    return is_sliver
