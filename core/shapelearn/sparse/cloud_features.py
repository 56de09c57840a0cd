"""Candidates on a point set, with descriptors of their local geometry."""

import numpy as np
from scipy.spatial import cKDTree

from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.cells import estimate_normals
from shapelearn.shapes.farthest_point import sample_farthest_points
from shapelearn.shapes.point_set import PointSet
from shapelearn.shapes.triangles import compute_area_vectors, compute_signed_volume
from shapelearn.sparse.candidates import Candidates

_MAX_CANDIDATE_COUNTS = {2: 2000, 3: 5000}
_NEIGHBOURHOOD_WIDTHS = (0.12, 0.25, 0.5)
"""The standard deviations of the Gaussian neighbourhoods, as fractions of the set's radius."""
_CONTEXT_POINT_COUNT = 1000


def encloses_volume(shape: PointSet) -> bool:
    """Return whether the triangles of `shape` are closed and consistently oriented, so that they define an interior."""
    if not len(shape.cells):
        return False
    areas = compute_area_vectors(shape.points, shape.cells)
    return bool(np.linalg.norm(areas.sum(axis=0)) < 0.01 * np.linalg.norm(areas, axis=1).sum())


def extract_cloud_candidates(shape: PointSet, is_oriented: bool) -> Candidates:
    """Return a uniform sample of `shape`, with descriptors.

    `is_oriented` penalises matching an outward normal to an inward one. It requires `encloses_volume(shape)`.
    """
    rng, max_count = np.random.default_rng(0), _MAX_CANDIDATE_COUNTS[shape.dim]
    if len(shape.cells):
        points, normals = _sample_triangles(shape, 3 * max_count, rng)
    else:
        points = np.unique(shape.points, axis=0)
        points = points[rng.permutation(len(points))[: 6 * max_count]]
        normals = estimate_normals(points)
    sample_indices = sample_farthest_points(points, max_count)
    points, normals = points[sample_indices], normals[sample_indices]
    even_moments, odd_moments = _compute_local_moments(points, normals)
    odd_moments = np.column_stack([odd_moments, np.full(len(points), 0.5 if is_oriented else 0.0)])
    features = np.stack([np.hstack([even_moments, odd_moments]), np.hstack([even_moments, -odd_moments])], axis=1)
    spacing = float(np.median(cKDTree(points).query(points, 2)[0][:, 1]))
    return Candidates(points, normals, features.astype(np.float32), np.ones(len(points)), spacing, is_textured=False)


def _sample_triangles(shape: PointSet, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    face_vectors = compute_area_vectors(shape.points, shape.cells)
    face_areas = np.linalg.norm(face_vectors, axis=1)
    if not face_areas.sum():
        raise InvalidShapeError("its triangles have no area")
    face_indices = rng.choice(len(face_areas), count, p=face_areas / face_areas.sum())
    points = np.einsum("pc,pck->pk", rng.dirichlet(np.ones(3), count), shape.points[shape.cells[face_indices]])
    normals = normalise_vectors(face_vectors[face_indices]) * (
        1 if compute_signed_volume(shape.points, shape.cells) >= 0 else -1
    )
    # Meshes of voxels have staircase artefacts, so each normal is averaged with its similarly oriented neighbours.
    neighbour_normals = normals[cKDTree(points).query(points, 12)[1]]
    return points, normalise_vectors(
        (neighbour_normals * (np.einsum("pnk,pk->pn", neighbour_normals, normals) > -0.1)[..., None]).sum(axis=1)
    )


def _compute_local_moments(points: Array, normals: Array) -> tuple[Array, Array]:
    """Return the moments of each point's neighbourhood that are even, and odd, under reversal of its normal."""
    points = points - points.mean(axis=0)
    points = (points / np.sqrt((points**2).sum(axis=1).mean())).astype(np.float32)
    context, normals = points[:_CONTEXT_POINT_COUNT], normals.astype(np.float32)
    squared_distances = (points**2).sum(axis=1)[:, None] + (context**2).sum(axis=1) - 2 * points @ context.T
    heights = normals @ context.T - (normals * points).sum(axis=1)[:, None]
    even, odd = [], []
    for width in _NEIGHBOURHOOD_WIDTHS:
        weights = np.exp(np.maximum(squared_distances * np.float32(-0.5 / width**2), -30))
        weights /= weights.sum(axis=1, keepdims=True)
        offsets = (weights @ context - points) / width
        normal_offsets = (offsets * normals).sum(axis=1)
        tangent_offsets = offsets - normal_offsets[:, None] * normals
        even += [
            np.sqrt(np.einsum("pq,pq,pq->p", weights, heights, heights)) / width,
            np.linalg.norm(tangent_offsets, axis=1),
        ]
        odd.append(normal_offsets)
    return np.column_stack(even), np.column_stack(odd)
