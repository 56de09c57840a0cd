"""Detection of shapes that are mirror images of the rest of their cohort.

A shape's chirality score is the logarithm of its mirror image's squared mismatch with a template over its own. It is
about zero for a symmetric shape, and strongly negative for one of the opposite chirality.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from shapelearn.alignment import icp
from shapelearn.alignment.curves import compute_elastic_match, compute_overlaps, standardise_curves
from shapelearn.alignment.orientation_prior import compute_rotation_angles, find_prealigned_shapes
from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.compute.threads import map_slices
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.coordinate_systems import reflect_points

FitFunction = Callable[[Array, Array], tuple[Array, Array]]
"""Maps shapes and a target to their squared mismatches, and their points in the target's pose and order."""

_SAMPLE_SIZE, _CANDIDATE_COUNT = 12, 4
_SCREENING_POINT_COUNT, _BATCH_SIZE = 162, 4
_CHIRAL_SCORE = 0.6
"""The typical score in a cohort of chiral shapes: the mirror image's squared mismatch is nearly twice as large."""
_SMALL_COHORT_SIZE = 4
"""At this cohort size the threshold is doubled, since each shape contributes much of the template."""
_GAP_FRACTION = 0.3
"""With mixed chirality, few scores are below this fraction of the median magnitude. Noise leaves no such gap."""
_MISMATCH_FLOOR = 1e-4
_TANGENT_NOISE = 0.02
"""The largest tangent mismatch that sampling alone causes at corners."""


def find_mirrored_shapes(shapes: Array, mirrors: Array, fit: FitFunction, reference: int) -> Array:
    """Return a mask of the shapes of the minority chirality. It is all False unless the scores form two clusters."""
    return _select_minority(
        compute_chirality_scores(shapes, mirrors, fit, _build_template(shapes, mirrors, fit, reference))
    )


def find_mirrored_by_mismatch(mismatches: Array, mirror_mismatches: Array, reference: int) -> Array:
    """Return the mask of `find_mirrored_shapes`, given the squared mismatches with shape `reference`."""
    scores = np.log((mirror_mismatches + _MISMATCH_FLOOR) / (mismatches + _MISMATCH_FLOOR))
    scores[reference] = np.median(abs(scores))
    return _select_minority(scores)


def find_mirrored_clouds(clouds: Array, reference: int) -> Array:
    """Return `find_mirrored_shapes` for surfaces. Registration is slow, so likely candidates are tested first."""
    mirrors = reflect_clouds(clouds)
    coarse_clouds, coarse_mirrors = clouds[:, :_SCREENING_POINT_COUNT], mirrors[:, :_SCREENING_POINT_COUNT]
    coarse_scores = compute_chirality_scores(
        coarse_clouds,
        coarse_mirrors,
        lambda batch, target: (icp.compute_coarse_distances(batch, target), batch),
        coarse_clouds[reference],
    )
    candidate_indices = np.argsort(coarse_scores)[:_CANDIDATE_COUNT]
    scores = compute_chirality_scores(
        clouds[candidate_indices], mirrors[candidate_indices], fit_clouds, clouds[reference]
    )
    if scores.min() < -_CHIRAL_SCORE / 2:
        is_mirrored = find_mirrored_shapes(clouds, mirrors, fit_clouds, reference)
        if is_mirrored.any():
            return is_mirrored
    # A nearly symmetric organ, such as a kidney, shows its side by its orientation in the scanner.
    is_mirrored = find_mirrored_shapes(coarse_clouds, coarse_mirrors, _fit_without_rotation, reference)
    if is_mirrored.any():
        unmirrored = np.where(is_mirrored[:, None, None], mirrors, clouds)[sample_indices(len(clouds))]
        no_landmarks = np.empty((len(unmirrored), 0, 3))
        rotations = icp.register_clouds(unmirrored, unmirrored[0], no_landmarks, no_landmarks[0], prefer_stored=True)[0]
        is_mirrored &= find_prealigned_shapes(compute_rotation_angles(rotations), 3) is not None
    if is_mirrored.any():
        # Shapes that were stored rotated also pass that test, but full registration shows the majority chirality.
        majority, candidate_indices = (
            clouds[~is_mirrored][sample_indices(int((~is_mirrored).sum()))],
            np.flatnonzero(is_mirrored)[:_SAMPLE_SIZE],
        )
        mean = fit_clouds(majority, majority[0])[1].mean(axis=0)
        is_mirrored &= (
            np.median(compute_chirality_scores(clouds[candidate_indices], mirrors[candidate_indices], fit_clouds, mean))
            < _CHIRAL_SCORE / 2
        )
    return is_mirrored


def reflect_clouds(clouds: Array) -> Array:
    """Return the mirror images of positions and normals (shapes, points, 6)."""
    return np.concatenate([reflect_points(clouds[..., :3]), reflect_points(clouds[..., 3:])], axis=-1)


def find_mirrored_curves(points: Array, closed: bool, reference: int) -> Array:
    """Return `find_mirrored_shapes` for uniformly sampled curves.

    An off-centre feature, like the bump of Davies 2002, is not evidence of chirality: reparameterisation explains it
    as well as reflection does.
    """
    mirrors, fit = reflect_points(points), partial(fit_curves, closed=closed)
    is_mirrored = find_mirrored_shapes(points, mirrors, fit, reference)
    if is_mirrored.any():
        majority, candidate_indices = points[~is_mirrored], np.flatnonzero(is_mirrored)[:_SAMPLE_SIZE]
        mismatch, mirror_mismatch = (
            np.median(
                [
                    _compute_tangent_mismatch(variant[index], majority[index % len(majority)], closed)
                    for index in candidate_indices
                ]
            )
            for variant in (points, mirrors)
        )
        is_mirrored &= mismatch - mirror_mismatch > _TANGENT_NOISE
    return is_mirrored


def _compute_tangent_mismatch(curve: Array, target: Array, closed: bool) -> float:
    """Return the mean squared difference of the unit tangents of `curve` and `target`, after elastic matching."""
    rotated, target_values = (
        standardise_curves(fit_curves(curve[None], target, closed)[1][0]),
        standardise_curves(target),
    )
    warped = np.interp(
        compute_elastic_match(rotated, target_values, closed), np.arange(len(curve)), rotated, period=len(curve)
    )
    return float(np.mean(2 - 2 * np.cos(np.angle(np.diff(warped) * np.diff(target_values).conj()))))


def sample_indices(count: int) -> Array:
    return np.unique(np.linspace(0, count - 1, _SAMPLE_SIZE).round().astype(int))


def _build_template(shapes: Array, mirrors: Array, fit: FitFunction, reference: int) -> Array:
    """Return the mean of a subset of `shapes`, each reflected if that matches shape `reference` better."""
    sample = sample_indices(len(shapes))
    errors, matched = fit(np.concatenate([shapes[sample], mirrors[sample]]), shapes[reference])
    return matched[np.arange(len(sample)) + len(sample) * errors.reshape(2, -1).argmin(axis=0)].mean(axis=0)


def compute_chirality_scores(shapes: Array, mirrors: Array, fit: FitFunction, target: Array) -> Array:
    """Return the chirality score of each of `shapes` with respect to `target`."""
    mismatches, mirror_mismatches = fit(np.concatenate([shapes, mirrors]), target)[0].reshape(2, -1)
    return np.log((mirror_mismatches + _MISMATCH_FLOOR) / (mismatches + _MISMATCH_FLOOR))


def _select_minority(scores: Array) -> Array:
    scores = scores if np.count_nonzero(scores < 0) <= len(scores) / 2 else -scores
    median_magnitude = np.median(abs(scores))
    has_gap = (
        median_magnitude > _CHIRAL_SCORE * (1 + _SMALL_COHORT_SIZE / len(scores))
        and np.mean(abs(scores) < _GAP_FRACTION * median_magnitude) < 0.1
    )
    return (scores < 0) & has_gap & (scores.min() < -median_magnitude / 2)


def _fit_without_rotation(clouds: Array, target: Array) -> tuple[Array, Array]:
    fits = map_slices(lambda batch: _fit_batch_without_rotation(clouds[batch], target), len(clouds), _BATCH_SIZE)
    return np.concatenate([errors for errors, _ in fits]), np.concatenate([closest for _, closest in fits])


def _fit_batch_without_rotation(clouds: Array, target: Array) -> tuple[Array, Array]:
    squared_distances = (clouds**2).sum(axis=2)[..., None] + (target**2).sum(axis=1) - 2 * clouds @ target.T
    closest = np.take_along_axis(clouds, squared_distances.argmin(axis=1)[..., None], axis=1)
    return squared_distances.min(axis=1).mean(axis=1) + squared_distances.min(axis=2).mean(axis=1), closest


def fit_clouds(clouds: Array, target: Array) -> tuple[Array, Array]:
    no_landmarks = np.empty((len(clouds), 0, 3))
    rotations, closest, errors = icp.register_clouds(clouds, target, no_landmarks, no_landmarks[0])
    return errors / clouds.shape[1], icp.rotate_clouds(
        np.take_along_axis(clouds, closest[..., None], axis=1), rotations
    )


def fit_curves(points: Array, target: Array, closed: bool) -> tuple[Array, Array]:
    """Register uniformly sampled curves to `target`, from any start point and in either direction."""
    directions = np.stack([points, points[:, ::-1]])
    products = np.concatenate([compute_overlaps(direction, target, closed) for direction in directions], axis=1)
    shape_indices, best = np.arange(len(points)), abs(products).argmax(axis=1)
    direction, start = np.divmod(best, products.shape[1] // 2)
    order = (np.arange(points.shape[1]) + start[:, None]) % points.shape[1]
    rotated = (
        standardise_curves(directions[direction[:, None], shape_indices[:, None], order])
        * np.exp(1j * np.angle(products[shape_indices, best]))[:, None]
    )
    return 1 - abs(products[shape_indices, best]) ** 2, np.stack([rotated.real, rotated.imag], axis=-1)


def fit_corresponded(points: Array, target: Array) -> tuple[Array, Array]:
    points, target = _normalise_size(points), _normalise_size(target)
    rotated = points @ find_nearest_rotations(points.mT @ target)
    return ((rotated - target) ** 2).sum(axis=(1, 2)), rotated


def compute_mean_with_reflection(points: Array) -> Array:
    """Return the mean of corresponded `points` (shapes, points, dim), of which any may be mirror images."""
    (errors, rotated), (mirror_errors, mirrored) = (
        fit_corresponded(variant, points[0]) for variant in (points, reflect_points(points))
    )
    return np.where((errors <= mirror_errors)[:, None, None], rotated, mirrored).mean(axis=0)


def _normalise_size(points: Array) -> Array:
    centred = points - points.mean(axis=-2, keepdims=True)
    return centred / (np.linalg.norm(centred, axis=(-2, -1), keepdims=True) + 1e-300)
