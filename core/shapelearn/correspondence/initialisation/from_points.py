"""Conversion of an external correspondence to a sampling from which an optimiser can start."""

import numpy as np
import scipy

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.compute.progress import check_cancelled, iterate_with_progress
from shapelearn.domains.base import Domain, Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.surface.coordinates import SPHERICAL_PERIODS, compute_determinants
from shapelearn.errors import ShapelearnError
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.triangles import sum_at_vertices

_MIN_CELL_FRACTION = 1e-3
"""A cell below this fraction of the mean cell size on the domain counts as folded."""
_MAX_UNTANGLING_PASSES = 300


def build_sampling_from_points(domain: Domain, points: Array, reference: int) -> tuple[Sampling, Array]:
    """Return the sampling nearest to corresponded `points` (shapes, points, dim), and each sample's index in them.

    The points are connected as they lie on shape `reference`, and moved where that folds on another shape.
    `Domain.find_folded_shapes` reports any folds that remain.
    """
    coords = np.array(
        [
            domain.project_points(shape_index, points[shape_index])
            for shape_index in iterate_with_progress("Projecting the particles", range(len(points)))
        ]
    )
    if isinstance(domain, CurveDomain):
        order = coords[reference].argsort()[:: -1 if domain.curves[reference].signed_area < 0 else 1]
        return domain.build_sampling(
            np.array([_make_monotonic(shape_coords, domain.closed) for shape_coords in coords[:, order]])
        ), order
    try:
        hull = scipy.spatial.ConvexHull(coords[reference])
    except scipy.spatial.QhullError:
        hull = None
    if hull is None or (hull.equations[:, 3] >= 0).any():
        raise ShapelearnError("The particles are too few, or cover too little of the surface, to start from.")
    point_indices, faces = np.unique(hull.simplices, return_inverse=True)
    coords, faces = coords[:, point_indices], faces.reshape(-1, 3).astype(np.int32)
    faces = np.where(np.linalg.det(coords[reference, faces])[:, None] > 0, faces, faces[:, ::-1])
    return Sampling(faces, np.array([_untangle_faces(shape_coords, faces) for shape_coords in coords])), point_indices


def resample_on_grid(domain: Domain, sampling: Sampling, reference: int, grid: Array, faces: Array) -> Sampling:
    """Resample a correspondence of surfaces at the coordinates `grid` on the sphere of shape `reference`."""
    rotations = find_nearest_rotations(sampling.domain_coords[reference].T @ sampling.domain_coords)
    if np.allclose(sampling.domain_coords[reference] @ rotations, sampling.domain_coords, rtol=0, atol=1e-9):
        return Sampling(faces.copy(), grid @ rotations)
    coords = domain.interpolate_coords(sampling, domain.locate_in_cells(sampling, reference, grid))
    return Sampling(faces.copy(), np.array([_untangle_faces(shape_coords, faces) for shape_coords in coords]))


def _make_monotonic(coords: Array, closed: bool) -> Array:
    """Return the nearest strictly monotonic coordinates that span an open curve, or one period of a closed one."""
    if closed:
        coords = np.unwrap(coords, period=1)
    direction = np.sign(np.sign(np.diff(coords)).sum()) or 1
    min_offsets = np.arange(len(coords)) * 2 * _MIN_CELL_FRACTION / len(coords)
    if closed:
        increasing = scipy.optimize.isotonic_regression(direction * coords - min_offsets).x
        return np.asarray(direction * (increasing.clip(max=increasing[0] + 1 - 2 * _MIN_CELL_FRACTION) + min_offsets))
    increasing = (
        scipy.optimize.isotonic_regression((coords if direction > 0 else 1 - coords) - min_offsets).x.clip(
            0, 1 - 2 * _MIN_CELL_FRACTION
        )
        + min_offsets
    )
    increasing[[0, -1]] = 0, 1
    return np.asarray(increasing if direction > 0 else 1 - increasing)


def _untangle_faces(coords: Array, faces: Array) -> Array:
    """Move the corners of folded faces towards their neighbours, widening the region by one ring every 20 passes."""
    coords, min_determinant = coords.copy(), _MIN_CELL_FRACTION * 8 * np.pi / len(faces)
    for attempt in range(_MAX_UNTANGLING_PASSES):
        check_cancelled()
        face_mask = compute_determinants(SPHERICAL_PERIODS, coords, faces) < min_determinant
        if not face_mask.any():
            break
        vertex_mask = np.zeros(len(coords), bool)
        for _ in range(1 + attempt // 20):
            vertex_mask[faces[face_mask]] = True
            face_mask = np.asarray(vertex_mask[faces].any(axis=1))
        coords[vertex_mask] = normalise_vectors(
            sum_at_vertices(coords[faces].sum(axis=1), faces, len(coords))[vertex_mask]
        )
    return coords
