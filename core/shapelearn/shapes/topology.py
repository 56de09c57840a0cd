"""The genus and boundary loops of a surface, which determine the domain that it can be mapped to."""

from typing import NamedTuple

import numpy as np

from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import find_opposite_corners


class Topology(NamedTuple):
    handle_count: int
    boundary_count: int

    @property
    def domain(self) -> str | None:
        return next((name for name, topology in DOMAINS.items() if topology == self), None)

    @property
    def description(self) -> str:
        handles = {0: "no handle", 1: "1 handle"}.get(self.handle_count, f"{self.handle_count} handles")
        boundaries = {0: "closed", 1: "open at 1 boundary"}.get(
            self.boundary_count, f"open at {self.boundary_count} boundaries"
        )
        return f"{boundaries}, with {handles}"

    def __str__(self) -> str:
        return f"{self.description} ({self.domain or f'genus {self.handle_count}'})"


DOMAINS = {"sphere": Topology(0, 0), "disc": Topology(0, 1), "cylinder": Topology(0, 2), "torus": Topology(1, 0)}


def find_boundary_edges(faces: Array, opposite: Array) -> tuple[Array, Array]:
    """Return the tail and head vertices of the edges that have a face only on their left."""
    face, corner = np.divmod(np.flatnonzero(opposite < 0), 3)
    return faces[face, (corner + 1) % 3], faces[face, (corner + 2) % 3]


def find_boundary_neighbours(faces: Array, vertex_count: int) -> Array:
    """Return each vertex's successor and predecessor (count, 2) on its boundary loop, or -1 for interior vertices."""
    tails, heads = find_boundary_edges(faces, find_opposite_corners(faces, vertex_count))
    neighbours = np.full((vertex_count, 2), -1, np.int32)
    neighbours[tails, 0], neighbours[heads, 1] = heads, tails
    return neighbours


def label_boundary_loops(tails: Array, heads: Array) -> Array:
    """Return the index of the boundary loop of each edge. The edges must form disjoint loops."""
    order = np.argsort(tails)
    successors, min_indices = order[np.searchsorted(tails, heads, sorter=order)], np.arange(len(tails))
    for _ in range(len(tails).bit_length()):
        min_indices, successors = np.minimum(min_indices, min_indices[successors]), successors[successors]
    return np.unique(min_indices, return_inverse=True)[1]


def cap_boundaries(vertices: Array, faces: Array, tails: Array, heads: Array) -> tuple[Array, Array]:
    """Return the mesh with each loop of these edges closed by a triangle fan. New vertices and faces are appended."""
    if not len(tails):
        return vertices, faces
    loop_labels = label_boundary_loops(tails, heads)
    centres = (
        np.column_stack([np.bincount(loop_labels, axis) for axis in vertices[tails].T])
        / np.bincount(loop_labels)[:, None]
    )
    fans = np.column_stack([heads, tails, len(vertices) + loop_labels])
    return np.vstack([vertices, centres]), np.vstack([faces, fans], dtype=np.int32)
