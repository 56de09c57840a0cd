"""Correspondence by spherical harmonics, aligned by the first-order ellipsoid (Davies 2002, §4.3)."""

import numpy as np
import scipy

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.compute.progress import check_cancelled, iterate_with_progress
from shapelearn.correspondence.thesis.tessellation import build_octasphere
from shapelearn.domains.base import Domain, Sampling
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights

_QUADRATURE_POINT_COUNT = 4098
_POINTS_PER_BLOCK = 512
"""Limits the memory of the complex harmonics, which take 30 kB per point at degree 30."""
_AXIS_SIGN_FLIPS = np.array([(1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)])


def evaluate_harmonics(coords: Array, degree: int) -> Array:
    """Return the real harmonics (len(coords), (degree + 1)²) by degree and order, each with a mean square of one."""
    blocks = []
    for start in range(0, len(coords), _POINTS_PER_BLOCK):
        check_cancelled()
        x, y, z = coords[start : start + _POINTS_PER_BLOCK].T
        harmonics = scipy.special.sph_harm_y_all(degree, degree, np.arctan2(np.hypot(x, y), z), np.arctan2(y, x))
        columns = []
        for current_degree in range(degree + 1):
            columns.append(harmonics[current_degree, 0].real)
            for harmonic in np.sqrt(2) * harmonics[current_degree, 1 : current_degree + 1]:
                columns += [harmonic.real, harmonic.imag]
        blocks.append(np.column_stack(columns))
    # SciPy normalises the integral over the sphere, not the mean.
    return np.asarray(np.sqrt(4 * np.pi) * np.concatenate(blocks))


def _fit_coefficients(domain: Domain, frames: Array, basis: Array) -> Array:
    """Return each surface's least-squares coefficients (shapes, functions, 3), with its sphere rotated by its frame."""
    grid, faces = build_octasphere(_QUADRATURE_POINT_COUNT)
    weighted_basis = basis.T * compute_point_weights(grid, faces)
    projection = np.linalg.inv(weighted_basis @ basis) @ weighted_basis
    shape_indices = iterate_with_progress("Expanding in harmonics", range(len(frames)))
    return np.array(
        [
            projection @ domain.compute_points((grid @ frames[shape_index])[None], [shape_index])[0]
            for shape_index in shape_indices
        ]
    )


def compute_ellipsoid_frames(domain: Domain, initial_sampling: Sampling, reference: int) -> Array:
    """Return the domain coordinates (shapes, 3, 3) of each first-order ellipsoid's axes, the longest last.

    An ellipsoid is invariant under a 180° rotation about any of its axes. `initial_sampling` resolves that ambiguity.
    """
    grid, shape_count = build_octasphere(_QUADRATURE_POINT_COUNT)[0], len(initial_sampling.domain_coords)
    linear_coefficients = _fit_coefficients(
        domain, np.tile(np.eye(3), (shape_count, 1, 1)), np.c_[np.ones(len(grid)), grid]
    )[:, 1:]
    frames = np.linalg.svd(linear_coefficients)[0].mT[:, ::-1].copy()
    frames[:, 0] *= np.linalg.det(frames)[:, None]
    expected = frames[reference] @ find_nearest_rotations(
        initial_sampling.domain_coords[reference].T @ initial_sampling.domain_coords
    )
    return np.asarray(
        frames * _AXIS_SIGN_FLIPS[((frames * expected).sum(axis=2) @ _AXIS_SIGN_FLIPS.T).argmax(axis=1), :, None]
    )


def build_tessellated_sampling(frames: Array, point_count: int) -> Sampling:
    """Return the octahedral tessellation, rotated on each shape's sphere by its frame."""
    grid, faces = build_octasphere(point_count)
    return Sampling(faces.copy(), grid @ frames)


def compute_expansion_points(domain: Domain, sampling: Sampling, degree: int) -> Array:
    """Return the points (shapes, points, 3) of each shape's expansion up to `degree`.

    `sampling` must come from `build_tessellated_sampling`.
    """
    # The tessellation's first three vertices are the axes, so their coordinates are the frame.
    coefficients = _fit_coefficients(
        domain, sampling.domain_coords[:, :3], evaluate_harmonics(build_octasphere(_QUADRATURE_POINT_COUNT)[0], degree)
    )
    return np.asarray(evaluate_harmonics(build_octasphere(sampling.point_count)[0], degree) @ coefficients)
