"""A coarse, uniform mesh of a surface of any topology: the dual of a geodesic Voronoi diagram."""

import numpy as np
import scipy

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_cell_sizes, compute_point_normals
from shapelearn.shapes.farthest_point import sample_farthest_points
from shapelearn.shapes.triangles import subdivide_mesh

_VOXELS_PER_SPACING = 3
_MAX_FACE_COUNT = 600_000
_NORMAL_WEIGHT = 0.5
"""In point spacings. It gives both sides of a thin plate their own points."""


def build_template_mesh(vertices: Array, faces: Array, point_count: int) -> tuple[Array, Array]:
    """Return about `point_count` points (points, 3) on the mesh, and the triangles (cells, 3) that join them.

    As on a domain, the points are ordered from coarse to fine, so that the first few cover the whole surface.
    """
    spacing = np.sqrt(compute_cell_sizes(vertices, faces).sum() / point_count)
    while 4 * len(faces) <= _MAX_FACE_COUNT and _compute_typical_edge_length(vertices, faces) > 0.6 * spacing:
        vertices, faces = subdivide_mesh(vertices, faces)
    # One vertex in each small voxel is a candidate, which bounds the cost of farthest-point sampling.
    voxels = ((vertices - vertices.min(axis=0)) * (_VOXELS_PER_SPACING / spacing)).astype(np.int64)
    candidates = np.unique(np.ravel_multi_index(tuple(voxels.T), voxels.max(axis=0) + 1), return_index=True)[1]
    features = np.hstack([vertices, _NORMAL_WEIGHT * spacing * compute_point_normals(vertices, faces)])
    seeds = candidates[sample_farthest_points(features[candidates], point_count)]
    tails, heads = faces.ravel(), np.roll(faces, 1, axis=1).ravel()
    graph = scipy.sparse.csr_array((np.ones(len(tails)), (tails, heads)), shape=(len(vertices), len(vertices))).tocoo()
    graph.data = np.linalg.norm(vertices[graph.row] - vertices[graph.col], axis=1) + 1e-9 * spacing
    nearest_seeds = scipy.sparse.csgraph.dijkstra(
        graph, directed=False, indices=seeds, min_only=True, return_predecessors=True
    )[2]
    # A triangle that touches three Voronoi regions joins their seeds.
    cells = nearest_seeds[faces]
    cells = cells[(cells != np.roll(cells, 1, axis=1)).all(axis=1)]
    if len(cells) < point_count / 4:
        raise InvalidShapeError("its triangles are too disconnected to make a template of")
    seed_ranks = np.empty(len(vertices), np.int64)
    seed_ranks[seeds] = np.arange(len(seeds))
    cells = seed_ranks[cells]
    first_corners = cells.argmin(axis=1)[:, None]
    cells = np.unique(np.take_along_axis(cells, (first_corners + np.arange(3)) % 3, axis=1), axis=0)
    used_ranks, cells = np.unique(cells, return_inverse=True)
    return vertices[seeds[used_ranks]], cells.reshape(-1, 3).astype(np.int32)


def _compute_typical_edge_length(vertices: Array, faces: Array) -> float:
    """Return the longest edge of a triangle, averaged by area."""
    lengths = np.linalg.norm(vertices[faces] - vertices[np.roll(faces, 1, axis=1)], axis=2).max(axis=1)
    return float(np.average(lengths, weights=compute_cell_sizes(vertices, faces)))
