"""Triangulations of the unit sphere."""

from functools import cache
from math import atan2

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.vectors import compute_triple_product, dot, get_row
from shapelearn.shapes.arrays import Array, make_read_only, normalise_vectors
from shapelearn.shapes.triangles import subdivide_mesh

TETRAHEDRON = normalise_vectors(np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]))


@compile_kernel
def compute_spherical_areas(coords: Array, faces: Array) -> Array:
    """Return each face's signed area on the unit sphere."""
    areas = np.empty(len(faces))
    for face in range(len(faces)):
        a, b, c = get_row(coords, faces[face, 0]), get_row(coords, faces[face, 1]), get_row(coords, faces[face, 2])
        areas[face] = 2 * atan2(compute_triple_product(a, b, c), 1 + dot(a, b) + dot(b, c) + dot(c, a))
    return areas


@cache
def build_icosphere(subdivisions: int) -> tuple[Array, Array]:
    """Return the vertices and faces of a subdivided icosahedron. Each level's vertices are a prefix of the next's."""
    if subdivisions == 0:
        golden_ratio = (1 + np.sqrt(5)) / 2
        coords = normalise_vectors(
            np.array([np.roll([0, a, b * golden_ratio], k) for k in range(3) for a in (-1, 1) for b in (-1, 1)])
        )
        is_adjacent = np.triu(coords @ coords.T > 0.4, 1)
        faces = np.argwhere(is_adjacent[:, :, None] & is_adjacent[:, None] & is_adjacent[None])
        faces = np.where(np.linalg.det(coords[faces])[:, None] > 0, faces, faces[:, ::-1])
    else:
        coords, faces = build_icosphere(subdivisions - 1)
        coords, faces = subdivide_mesh(coords, faces)
        coords = normalise_vectors(coords)
    return make_read_only(coords), make_read_only(faces, np.int32)
