"""Sampling of the sphere by subdivision of an octahedron (Davies 2002, appendix B)."""

from functools import cache
from itertools import product

import numpy as np

from shapelearn.shapes.arrays import Array, make_read_only, normalise_vectors
from shapelearn.shapes.triangles import subdivide_mesh


@cache
def build_octasphere(point_count: int) -> tuple[Array, Array]:
    """Return the vertices and faces of the first subdivision with at least `point_count` points: 6, 18, 66, 258, ..."""
    coords, faces = np.vstack([np.eye(3), -np.eye(3)]), np.array(list(product((0, 3), (1, 4), (2, 5))))
    faces = np.where(np.linalg.det(coords[faces])[:, None] > 0, faces, faces[:, ::-1])
    while len(coords) < point_count:
        coords, faces = subdivide_mesh(coords, faces)
        coords = normalise_vectors(coords)
    return make_read_only(coords), make_read_only(faces, np.int32)
