"""Repairs of triangle connectivity, none of which moves a vertex."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.file_contents import Mesh
from shapelearn.shapes.triangles import find_opposite_corners


def weld_vertices(mesh: Mesh) -> Mesh:
    """Return `mesh` with coincident vertices merged, and without degenerate or duplicate triangles."""
    faces = _find_first_equal_rows(mesh.vertices)[mesh.faces]
    faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
    if not len(faces):
        raise InvalidShapeError("all of its triangles have collapsed to lines or points")
    return Mesh(mesh.vertices, faces[_find_first_equal_rows(np.sort(faces, axis=1)) == np.arange(len(faces))])


def count_edge_uses(faces: Array) -> Array:
    """Return, for each corner, the number of triangles that share its opposite edge."""
    _, edge_indices, use_counts = np.unique(compute_edge_keys(faces), return_inverse=True, return_counts=True)
    return use_counts[edge_indices]


def remove_nonmanifold_edges(faces: Array) -> Array:
    """Return `faces` without those at edges shared by more than two. Fins are removed first, which may suffice."""
    for only_fins in (True, False):
        use_counts = count_edge_uses(faces).reshape(-1, 3)
        faces = faces[~((use_counts > 2).any(axis=1) & ((use_counts == 1).any(axis=1) | (not only_fins)))]
    if not len(faces):
        raise InvalidShapeError("the surface is not manifold: its edges are shared by more than two triangles")
    return faces


def orient_components(faces: Array) -> tuple[Array, Array]:
    """Return `faces` with a consistent winding in each orientable component, and each face's component label."""
    keys = compute_edge_keys(faces)
    order = np.argsort(keys, kind="stable")
    shared = np.flatnonzero(np.diff(keys[order]) == 0)
    first, second = order[shared], order[shared + 1]
    tails = np.roll(faces, -1, axis=1).ravel()
    # Nodes 2f and 2f + 1 are the two sides of face f. Consistent neighbours traverse their edge in opposite directions.
    is_inconsistent = tails[first] == tails[second]
    first, second = first // 3 * 2, second // 3 * 2 + is_inconsistent
    front, back = label_components(2 * len(faces), np.r_[first, first ^ 1], np.r_[second, second ^ 1]).reshape(-1, 2).T
    component_labels = np.unique(np.minimum(front, back), return_inverse=True)[1]
    return np.where((front > back)[:, None], faces[:, ::-1], faces), component_labels


def split_nonmanifold_vertices(vertices: Array, faces: Array) -> Mesh:
    """Return a mesh with one vertex per triangle fan, in the order of `vertices`."""
    opposite = find_opposite_corners(faces, len(vertices))
    if ((opposite < 0) & (count_edge_uses(faces) > 1)).any():
        raise InvalidShapeError("the surface is not orientable, so it encloses no volume")
    corners = np.arange(faces.size)
    next_corners = np.roll(corners.reshape(-1, 3), -1, axis=1).ravel()
    is_connected = opposite[next_corners] >= 0
    fans = label_components(faces.size, corners[is_connected], next_corners[opposite[next_corners[is_connected]]])
    fan_keys, vertex_indices = np.unique(faces.ravel() * np.int64(faces.size) + fans, return_inverse=True)
    return Mesh(vertices[fan_keys // faces.size], vertex_indices.reshape(-1, 3))


def compute_edge_keys(faces: Array) -> Array:
    """Return, for each corner, an integer that identifies the undirected edge opposite it."""
    tails, heads = (np.roll(faces, shift, axis=1).ravel().astype(np.int64) for shift in (-1, 1))
    return np.minimum(tails, heads) << 32 | np.maximum(tails, heads)


def _find_first_equal_rows(rows: Array) -> Array:
    order = np.lexsort(rows.T)
    starts = np.r_[True, np.diff(rows[order], axis=0).any(axis=1)]
    first_indices = np.empty(len(rows), np.int32)
    first_indices[order] = order[starts][np.cumsum(starts) - 1]
    return first_indices


def label_components(node_count: int, tails: Array, heads: Array) -> Array:
    """Return each node's connected component, in the undirected graph with edges from `tails` to `heads`."""
    adjacency = coo_array((np.ones(len(tails), bool), (tails, heads)), shape=(node_count, node_count))
    return connected_components(adjacency, directed=False)[1]
