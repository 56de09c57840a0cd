"""The initial map of a coarse cylinder or torus, by periodic harmonic coordinates (Gortler, Gotsman, Thurston 2006)."""

import numpy as np

from shapelearn.domains.surface.coordinates import Periods, compute_determinants
from shapelearn.domains.surface.decimation import MeshLayer
from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.topology import label_boundary_loops

_MIN_VERTEX_COUNT = 150


def compute_harmonic_map(periods: Periods, layers: list[MeshLayer]) -> tuple[int, Array]:
    """Return the index and coordinates of the coarsest layer that has enough vertices and maps without flips."""
    for index, layer in reversed(list(enumerate(layers))):
        if len(layer.vertices) < _MIN_VERTEX_COUNT and index:
            continue
        coords = _solve_harmonic_coords(layer)
        if np.median(compute_determinants(periods, coords, layer.faces)) < 0:
            coords[:, 0] *= -1
        if (compute_determinants(periods, coords, layer.faces) > 0).all():
            return index, coords
    raise InvalidShapeError("no one-to-one map was found: the mesh is too coarse where the surface is narrowest")


def _solve_harmonic_coords(layer: MeshLayer) -> Array:
    from scipy import sparse
    from scipy.sparse.csgraph import minimum_spanning_tree
    from scipy.sparse.linalg import spsolve

    vertex_count, tails, heads = len(layer.vertices), layer.faces.ravel(), np.roll(layer.faces, -1, axis=1).ravel()
    edges, face_edges = np.unique(np.sort(np.column_stack([tails, heads])), axis=0, return_inverse=True)
    edge_indices = np.arange(len(edges))
    tree = (
        minimum_spanning_tree(
            sparse.coo_array((edge_indices + 1.0, tuple(edges.T)), (vertex_count, vertex_count))
        ).data.astype(int)
        - 1
    )
    crossings = _count_cut_crossings(face_edges.reshape(-1, 3), np.where(tails < heads, 1, -1).reshape(-1, 3), tree)
    # Any positive weights give a one-to-one map.
    weights = np.bincount(face_edges) / np.linalg.norm(np.subtract(*layer.vertices[edges.T]), axis=1).clip(1e-3)
    incidence = sparse.csr_array((np.tile([-1.0, 1], len(edges)), (np.repeat(edge_indices, 2), edges.ravel())))
    laplacian = (incidence.T @ sparse.diags_array(weights) @ incidence).tocsc()
    values = np.zeros((vertex_count, crossings.shape[1]))
    values[1:] = spsolve(laplacian[1:, 1:], -(incidence.T @ (weights[:, None] * crossings))[1:]).reshape(
        vertex_count - 1, -1
    )
    if crossings.shape[1] == 2:
        one_forms = crossings + incidence @ values
        values = values @ _reduce_lattice_basis(one_forms.T @ (weights[:, None] * one_forms))
    else:
        heights = np.zeros(vertex_count)
        boundary = np.flatnonzero(layer.boundary_links[:, 0] >= 0)
        interior = np.flatnonzero(layer.boundary_links[:, 0] < 0)
        heights[boundary] = label_boundary_loops(boundary, layer.boundary_links[boundary, 0])
        heights[interior] = spsolve(laplacian[interior][:, interior], -(laplacian @ heights)[interior])
        values = np.column_stack([values, heights])
    return np.column_stack([values, np.ones(vertex_count)])


def _count_cut_crossings(face_edges: Array, signs: Array, tree: Array) -> Array:
    """Return how often each edge crosses each cut that opens the surface into a disc.

    The count is zero for the edges of `tree`, and sums to zero around each face.
    """
    crossings, is_solved, cut_count = np.zeros((face_edges.max() + 1, 2)), np.zeros(face_edges.max() + 1, bool), 0
    is_solved[tree] = True
    while not is_solved.all():
        solvable_faces = np.flatnonzero(is_solved[face_edges].sum(axis=1) == 2)
        if len(solvable_faces):
            unsolved_corners = solvable_faces, is_solved[face_edges[solvable_faces]].argmin(axis=1)
            crossings[face_edges[unsolved_corners]] = -signs[unsolved_corners][:, None] * (
                signs[solvable_faces, :, None] * crossings[face_edges[solvable_faces]]
            ).sum(axis=1)
            is_solved[face_edges[unsolved_corners]] = True
        else:
            crossings[is_solved.argmin(), cut_count], is_solved[is_solved.argmin()], cut_count = 1, True, cut_count + 1
    return crossings[:, :cut_count]


def _reduce_lattice_basis(gram: Array) -> Array:
    """Return, as columns, the two integer combinations of least norm under `gram`, by Gauss's lattice reduction."""
    first, second = np.eye(2)
    while True:
        second = second - np.round(first @ gram @ second / (first @ gram @ first)) * first
        if second @ gram @ second >= first @ gram @ first:
            return np.column_stack([second, first])
        first, second = second, first
