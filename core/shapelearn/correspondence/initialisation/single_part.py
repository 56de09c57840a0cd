"""Selection of the reference shape and the initial correspondence, for any pose, start point and direction."""

from dataclasses import dataclass
from functools import partial, singledispatch

import numpy as np

from shapelearn.alignment import icp
from shapelearn.alignment.curves import (
    compute_elastic_match,
    compute_overlaps,
    compute_rigid_distances,
    standardise_curves,
)
from shapelearn.alignment.medoid import find_medoid, find_typical_surface, select_candidates
from shapelearn.alignment.orientation_prior import (
    compute_axial_angles,
    compute_rotation_angles,
    compute_rotation_penalty,
    find_prealigned_shapes,
)
from shapelearn.alignment.procrustes import align_shapes
from shapelearn.compute.progress import Stage, report_progress
from shapelearn.compute.threads import map_with_progress
from shapelearn.domains.base import Domain, Sampling
from shapelearn.domains.curve.domain import CurveDomain
from shapelearn.domains.curve.warp import compute_fractional_indices
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.shapes.farthest_point import sample_farthest_points

_CURVE_POINT_COUNT = 128
_MISMATCH_EPSILON = 1e-3
"""Added to every mismatch between curves, so that ratios of smaller mismatches have no effect."""


@dataclass(frozen=True, eq=False)
class InitialCorrespondence:
    reference: int
    has_common_orientation: bool
    """Whether the shapes were evidently stored in one orientation, which was then used to resolve ambiguous poses."""
    uniform_sampling: Sampling
    """Equally spaced on every shape's domain."""
    alternative_samplings: tuple[Sampling, ...] = ()
    """Further initial samplings for the optimiser to try."""


@singledispatch
def initialise_correspondence(
    domain: Domain, landmarks: Array, reference: int | None, point_count: int, seed: int, rotations: Array | None = None
) -> InitialCorrespondence:
    """Align every shape to shape `reference`, or to the medoid if that is None.

    `landmarks` holds domain coordinates (shapes, landmarks, ...), NaN where missing, which resolve ambiguous poses.
    The samplings have at most `point_count` points. `rotations` align the shapes, if their poses are known from
    outside the domain, for example from the complete shapes of which they are a part.
    """
    raise NotImplementedError(type(domain))


@initialise_correspondence.register
def _initialise_surfaces(
    domain: SurfaceDomain,
    landmarks: Array,
    reference: int | None,
    point_count: int,
    seed: int,
    rotations: Array | None = None,
) -> InitialCorrespondence:
    grids = _build_covering_coords(domain)
    uniform_features, shape_indices = domain.compute_features(grids), np.arange(len(grids))[:, None]
    clouds, missing_mask = icp.normalise_clouds(uniform_features, uniform_features), np.isnan(landmarks)
    landmark_points = icp.normalise_clouds(
        domain.compute_features(np.where(missing_mask, grids[0, 0], landmarks)), uniform_features
    )[..., :3]
    landmark_points[missing_mask] = np.nan
    if reference is None:
        reference = find_typical_surface(clouds)
    grid = grids[reference]
    coords, faces = domain.build_coarse_mesh(reference, point_count, seed)
    report_progress(Stage.ALIGNING, 0)
    if rotations is not None:
        ras_rotations = domain.convert_rotations_to_ras(rotations)
        closest_indices = icp.refine_registration(
            clouds, clouds[reference], ras_rotations @ ras_rotations[reference].T
        )[1]
        return InitialCorrespondence(
            reference,
            False,
            Sampling(faces, domain.apply_best_symmetry(coords, grid, grids[shape_indices, closest_indices])),
        )
    # Register to the mean of a subset: the reference's own details can reverse a nearly symmetric shape.
    subset = np.union1d(select_candidates(clouds, 3), [reference, *np.flatnonzero(~missing_mask.all(axis=(1, 2)))])
    rotations, closest_indices, errors = icp.register_clouds(
        clouds[subset], clouds[reference], landmark_points[subset, :0], landmark_points[0, :0]
    )
    report_progress(Stage.ALIGNING, 0.3)
    if domain.is_flat:
        # A translation of a flat domain matches the shapes too poorly, and would blur the mean.
        matched = clouds[shape_indices[subset], closest_indices]
    else:
        moved = grids.copy()
        moved[subset] = domain.apply_best_symmetry(grid, grid, grids[shape_indices[subset], closest_indices])
        features = domain.compute_features(moved)[subset]
        matched = icp.normalise_clouds(features, features)
    stored_pose_mask = find_prealigned_shapes(
        compute_rotation_angles(rotations), 3, compute_axial_angles(rotations, clouds[reference, :, :3])
    )
    mean = np.average(icp.rotate_clouds(matched, rotations), axis=0, weights=stored_pose_mask)
    closest_indices = icp.register_clouds(
        clouds,
        mean,
        landmark_points,
        _select_best_fitting_landmarks(landmark_points[subset] @ rotations, errors),
        stored_pose_mask is not None,
    )[1]
    report_progress(Stage.ALIGNING, 1)
    return InitialCorrespondence(
        reference,
        stored_pose_mask is not None,
        Sampling(faces, domain.apply_best_symmetry(coords, grid, grids[shape_indices, closest_indices])),
    )


@initialise_correspondence.register
def _initialise_curves(
    domain: CurveDomain,
    landmarks: Array,
    reference: int | None,
    point_count: int,
    seed: int,
    rotations: Array | None = None,
) -> InitialCorrespondence:
    uniform_coords = np.array([_build_canonical_coords(domain, index) for index in range(len(domain.curves))])
    points = domain.compute_points(uniform_coords)
    distances = partial(compute_rigid_distances, closed=domain.closed)
    if reference is None:
        reference = find_medoid(points, distances, 2)
    if rotations is None:
        uniform_coords, has_common_orientation = _align_origins_by_shape(
            domain, uniform_coords, points, reference, landmarks
        )
    else:
        uniform_coords = _align_origins_by_pose(domain, uniform_coords, points @ rotations, reference)
        has_common_orientation = False
    points = domain.compute_points(uniform_coords)
    elastic_sampling = _match_elastically(domain, uniform_coords, points, points[reference])
    mean = _compute_procrustes_mean(
        domain.compute_points(domain.resample_uniformly(elastic_sampling, _CURVE_POINT_COUNT).domain_coords)
    )
    samplings = domain.build_sampling(uniform_coords), _match_elastically(domain, uniform_coords, points, mean)
    uniform_sampling, alternative_sampling = (
        domain.resample_uniformly(sampling, domain.compute_level_point_counts(point_count)[0]) for sampling in samplings
    )
    return InitialCorrespondence(reference, has_common_orientation, uniform_sampling, (alternative_sampling,))


def _align_origins_by_shape(
    domain: CurveDomain, uniform_coords: Array, points: Array, reference: int, landmarks: Array
) -> tuple[Array, bool]:
    """Return `uniform_coords` from each curve's best origin, and whether the curves share a stored orientation."""
    errors = compute_rigid_distances(points, points[reference], domain.closed)
    uniform_coords = _find_best_origins(domain, uniform_coords, points[reference], landmarks[:, :0], errors)
    points = domain.compute_points(uniform_coords)
    angles = np.angle(compute_overlaps(points, points[reference], closed=False))
    stored_pose_mask = find_prealigned_shapes(angles[:, 0], 2, np.arcsin(abs(np.sin(angles[:, 0]))))
    mean = np.average(standardise_curves(points) * np.exp(1j * angles), axis=0, weights=stored_pose_mask)
    target = np.c_[mean.real, mean.imag]
    has_common_orientation = stored_pose_mask is not None
    coords = _find_best_origins(domain, uniform_coords, target, landmarks, errors, has_common_orientation)
    return coords, has_common_orientation


def _align_origins_by_pose(domain: CurveDomain, uniform_coords: Array, points: Array, reference: int) -> Array:
    return _apply_best_origins(
        uniform_coords,
        *(
            compute_overlaps(ordered_points, points[reference], domain.closed).real
            for ordered_points in (points, points[:, ::-1])
        ),
    )


def _build_covering_coords(domain: SurfaceDomain) -> Array:
    """Return every shape's uniform coordinates, ordered so that each prefix covers its surface."""
    grids = np.tile(domain.get_uniform_coords(), (len(domain.extents), 1, 1))
    if not domain.is_flat:
        return grids
    # The map of a cylinder or torus is strongly anisotropic, so order the points by distance on the surface.
    return np.array([grids[0, sample_farthest_points(points, len(points))] for points in domain.compute_points(grids)])


def _select_best_fitting_landmarks(landmark_points: Array, errors: Array) -> Array:
    """Return each of `landmark_points` (shapes, landmarks, k) from the shape with the least error that has it."""
    errors = np.where(np.isnan(landmark_points[..., 0]), np.inf, errors[:, None])
    return landmark_points[errors.argmin(axis=0), np.arange(landmark_points.shape[1])]


def _build_canonical_coords(domain: CurveDomain, shape_index: int) -> Array:
    """Return uniform anticlockwise coordinates. On a closed curve they start farthest from the centroid."""
    curve, uniform_coords = domain.curves[shape_index], domain.get_uniform_coords(_CURVE_POINT_COUNT)
    if not domain.closed:
        return uniform_coords if curve.signed_area >= 0 else uniform_coords[::-1]
    lengths = np.diff(curve.arc_lengths)
    centre = lengths @ (curve.path[1:] + curve.path[:-1]) / (2 * curve.length)
    farthest_index = np.argmax(np.linalg.norm(curve.points - centre, axis=1))
    return curve.arc_lengths[farthest_index] / curve.length + (
        uniform_coords if curve.signed_area >= 0 else -uniform_coords
    )


def _find_best_origins(
    domain: CurveDomain,
    uniform_coords: Array,
    target: Array,
    landmarks: Array,
    errors: Array,
    prefer_stored: bool = False,
) -> Array:
    landmark_indices = np.array(
        [compute_fractional_indices(*indices, domain.closed) for indices in zip(uniform_coords, landmarks, strict=True)]
    )
    target_indices = _select_best_fitting_landmarks(landmark_indices[..., None], errors)
    points, scores = domain.compute_points(uniform_coords), []
    for ordered_points, indices in (
        (points, landmark_indices),
        (points[:, ::-1], _CURVE_POINT_COUNT - 1 - landmark_indices),
    ):
        overlap = compute_overlaps(ordered_points, target, domain.closed)
        mismatch = (1 - abs(overlap) + _MISMATCH_EPSILON) * (
            compute_rotation_penalty(np.angle(overlap)) if prefer_stored else 1
        )
        index_errors = (indices[..., None] - np.arange(overlap.shape[1]) - target_indices) / _CURVE_POINT_COUNT
        if domain.closed:
            index_errors = index_errors - index_errors.round()
        scores.append(-mismatch - np.nansum(abs(index_errors), axis=1))
    return _apply_best_origins(uniform_coords, *scores)


def _apply_best_origins(uniform_coords: Array, forward_scores: Array, backward_scores: Array) -> Array:
    """Return `uniform_coords` with the origin and direction that have the highest score."""
    is_reversed = (backward_scores.max(axis=1) > forward_scores.max(axis=1) + 1e-9)[:, None]
    uniform_coords = np.where(is_reversed, uniform_coords[:, ::-1], uniform_coords)
    return uniform_coords + np.where(is_reversed, backward_scores, forward_scores).argmax(axis=1)[:, None] * (
        uniform_coords[:, 1:2] - uniform_coords[:, :1]
    )


def _match_elastically(domain: CurveDomain, uniform_coords: Array, points: Array, target: Array) -> Sampling:
    aligned = standardise_curves(points) * np.exp(1j * np.angle(compute_overlaps(points, target, closed=False)))
    match_curve = partial(compute_elastic_match, target=standardise_curves(target), closed=domain.closed)
    indices = np.array(map_with_progress(Stage.ALIGNING, match_curve, aligned))
    return domain.build_sampling(uniform_coords[:, :1] + indices * (uniform_coords[:, 1:2] - uniform_coords[:, :1]))


def _compute_procrustes_mean(points: Array) -> Array:
    weights = make_uniform_weights(points)
    return align_shapes(points, weights, remove_size=True).apply(points).mean(axis=0)
