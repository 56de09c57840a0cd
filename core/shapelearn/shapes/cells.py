"""Geometry of points connected by cells: segments (count, 2) of a curve, or triangles (count, 3) of a surface."""

import numpy as np

from shapelearn.shapes.arrays import Array, make_uniform_weights, normalise_vectors
from shapelearn.shapes.triangles import compute_area_vectors, sum_at_vertices


def compute_cell_vectors(points: Array, cells: Array) -> Array:
    """Return each cell's outward normal, scaled by its length or area. Curves must run anticlockwise."""
    if cells.shape[1] == 3:
        return compute_area_vectors(np.ascontiguousarray(points), cells)
    return (points[cells[:, 1]] - points[cells[:, 0]])[:, ::-1] * [1, -1]


def has_same_cells(first: Array, second: Array) -> bool:
    """Return whether two cell arrays connect the same points, ignoring winding, which a reflection reverses."""
    return first.shape == second.shape and np.array_equal(np.sort(first), np.sort(second))


def compute_cell_sizes(points: Array, cells: Array) -> Array:
    """Return the length of each segment, or the area of each triangle."""
    return np.linalg.norm(compute_cell_vectors(points, cells), axis=1)


def compute_point_weights(points: Array, cells: Array) -> Array:
    """Return the fraction of the total length or area that belongs to each point. The weights are positive."""
    if not len(cells):
        return make_uniform_weights(points)
    sizes = sum_at_vertices(compute_cell_sizes(points, cells), cells, len(points))
    sizes += 1e-9 * sizes.mean()
    return sizes / sizes.sum()


def estimate_normals(points: Array) -> Array:
    """Return each point's direction of least variance among its neighbours, oriented away from the centroid."""
    from scipy.spatial import KDTree

    neighbours = points[KDTree(points).query(points, min(6 * (points.shape[1] - 1), len(points)))[1]]
    neighbours = neighbours - neighbours.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(neighbours.mT @ neighbours)[1][..., 0]
    return np.where(((points - points.mean(axis=0)) * normals).sum(axis=1, keepdims=True) < 0, -normals, normals)


def compute_point_normals(points: Array, cells: Array) -> Array:
    """Return the unit normal (count, dim) at each of `points`."""
    if not len(cells):
        return estimate_normals(points)
    return normalise_vectors(sum_at_vertices(compute_cell_vectors(points, cells), cells, len(points)))


def compute_dirichlet_edges(points: Array, cells: Array) -> tuple[Array, Array]:
    """Return edges (count, 2) and weights such that ``sum(weight * (f[a] - f[b])**2)`` is f's mean squared gradient."""
    sizes = compute_cell_sizes(points, cells)
    padded_sizes = sizes + 1e-2 * sizes.mean()
    if cells.shape[1] == 2:
        return cells, 1 / (padded_sizes * sizes.sum())
    tails, heads = np.roll(cells, -1, axis=1), np.roll(cells, -2, axis=1)
    products = np.einsum("fck,fck->fc", points[tails] - points[cells], points[heads] - points[cells])
    keys = np.minimum(tails, heads).astype(np.int64) * len(points) + np.maximum(tails, heads)
    keys, edge_of_corner = np.unique(keys.ravel(), return_inverse=True)
    half_cotangents = np.bincount(edge_of_corner, (products / (4 * padded_sizes[:, None])).ravel())
    # A negative cotangent would reward stretching.
    return np.column_stack(np.divmod(keys, len(points))).astype(np.int32), half_cotangents.clip(0) / sizes.sum()


def compute_flipped_fraction(points: Array, mean: Array, cells: Array) -> float:
    """Return the fraction of the area of the mesh `points` that faces against `mean`, which is in the same pose."""
    vectors = compute_cell_vectors(points, cells)
    is_flipped = np.vecdot(vectors, compute_cell_vectors(mean, cells)) < 0
    return float(np.average(is_flipped, weights=np.linalg.norm(vectors, axis=1)))
