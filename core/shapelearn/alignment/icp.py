"""Rigid registration of surfaces without correspondence, by iterative closest points from many initial poses.

A cloud is an array (points, 6): centred positions of unit centroid size, then normals scaled by their weight.
"""

from functools import cache

import numpy as np

from shapelearn.alignment.orientation_prior import compute_rotation_angles, compute_rotation_penalty
from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.threads import run_on_ranges
from shapelearn.shapes.arrays import Array, compute_principal_axes
from shapelearn.shapes.coordinate_systems import make_signed_permutations

_NORMAL_LENGTH = 0.5
_INDEX_MASK, _LANE_COUNT = 1023, 32
_SAME_POSE_ANGLE = np.radians(20)
_ROUNDS = ((42, 2, 10), (162, 4, 3), (642, 5, 1))
"""The point count, iteration count and number of retained poses in each round of the search."""
_PRUNING_RATIO = 2.0
"""A pose with this multiple of the best mismatch skips the last round, which changes mismatches far less."""
_SPACING_MISMATCH = 6.0
"""The mismatch due to point spacing, at any point count. It is absent for a pose whose points happen to coincide."""


def normalise_clouds(features: Array, uniform_features: Array) -> Array:
    """Return `features` (shapes, points, 6) as clouds, using the centroid and size of `uniform_features`."""
    centres = uniform_features[..., :3].mean(axis=1, keepdims=True)
    sizes = np.sqrt(((uniform_features[..., :3] - centres) ** 2).sum(axis=2).mean(axis=1))[:, None, None]
    return np.concatenate([(features[..., :3] - centres) / sizes, features[..., 3:] * _NORMAL_LENGTH], axis=2)


def rotate_clouds(clouds: Array, rotations: Array) -> Array:
    """Return `clouds` with their positions and normals rotated."""
    return np.concatenate([clouds[..., :3] @ rotations, clouds[..., 3:] @ rotations], axis=-1)


def compute_coarse_distances(clouds: Array, target: Array) -> Array:
    """Return each cloud's mismatch with `target` after aligning only their principal axes."""
    starts = compute_signed_axes(clouds)[:, None] @ _get_initial_rotations()[:4] @ compute_signed_axes(target).T
    return _match_points(clouds, target, starts, np.zeros(starts.shape[:-1]), clouds.shape[1])[0].min(axis=1)


def register_clouds(
    clouds: Array, target: Array, landmarks: Array, target_landmarks: Array, prefer_stored: bool = False
) -> tuple[Array, Array, Array]:
    """Return each cloud's best rotation onto `target`, its closest point to each target point, and its mismatch.

    Poses that bring `landmarks` (shapes, landmarks, 3) near `target_landmarks` are preferred; NaN marks a missing one.
    With `prefer_stored`, small rotations are preferred too.
    The first 42 and the first 162 points of every cloud must each cover it, since the search starts with those.
    """
    rotations = compute_signed_axes(clouds)[:, None] @ _get_initial_rotations() @ compute_signed_axes(target).T
    if prefer_stored:
        rotations[:, -1] = np.eye(3)
    return _search_poses(clouds, target, landmarks, target_landmarks, prefer_stored, rotations, _ROUNDS)


def refine_registration(clouds: Array, target: Array, rotations: Array) -> tuple[Array, Array, Array]:
    """Return the result of `register_clouds`, starting only from `rotations` (shapes, 3, 3)."""
    no_landmarks = np.empty((len(clouds), 0, 3))
    return _search_poses(clouds, target, no_landmarks, no_landmarks[0], False, rotations[:, None], _ROUNDS[-1:])


def _search_poses(
    clouds: Array,
    target: Array,
    landmarks: Array,
    target_landmarks: Array,
    prefer_stored: bool,
    rotations: Array,
    rounds: tuple[tuple[int, int, int], ...],
) -> tuple[Array, Array, Array]:
    shifts, errors = np.zeros(rotations.shape[:-1]), np.zeros(rotations.shape[:-2])
    for point_count, iteration_count, retained_count in rounds:
        is_pruned = (errors > _PRUNING_RATIO * errors[:, :1] + _SPACING_MISMATCH) & (retained_count == 1)
        for _ in range(iteration_count):
            errors, moments, closest = _match_points(clouds, target, rotations, shifts, point_count, is_pruned)
            moving_centres, target_centres = moments[..., :3, 3], moments[..., 3, :3]
            covariances = moments[..., :3, :3] - moving_centres[..., None] * target_centres[..., None, :]
            rotations = find_nearest_rotations(covariances)
            shifts = target_centres - (moving_centres[..., None, :] @ rotations)[..., 0, :]
        if prefer_stored:
            errors *= compute_rotation_penalty(compute_rotation_angles(rotations))
        landmark_residuals = landmarks[:, None] @ rotations + shifts[:, :, None] - target_landmarks
        errors += point_count * np.nansum(landmark_residuals**2, axis=(2, 3))
        best = (
            np.arange(len(clouds))[:, None],
            np.lexsort((errors, _find_duplicate_poses(rotations, errors)))[:, :retained_count],
        )
        rotations, shifts, errors = rotations[best], shifts[best], errors[best]
    return rotations[:, 0], closest[best][:, 0], errors[:, 0]


def _find_duplicate_poses(rotations: Array, errors: Array) -> Array:
    """Return a mask of the poses that converged to a better one, and would displace distinct poses if retained."""
    flat = rotations.reshape(*errors.shape, 9)
    is_near = flat @ flat.mT > 1 + 2 * np.cos(_SAME_POSE_ANGLE)
    return np.asarray((is_near & (errors[:, None] < errors[..., None])).any(axis=2))


def compute_signed_axes(clouds: Array) -> Array:
    """Return right-handed principal axes as columns, shortest first, directed towards positive skewness."""
    axes = compute_principal_axes(clouds[..., :3])
    projections = (clouds[..., :3] @ axes).mT
    axes *= np.where(np.vecdot(projections * projections, projections) < 0, -1, 1)[..., None, :]
    axes[..., 0] *= np.sign(np.linalg.det(axes))[..., None]
    return axes


@cache
def _get_initial_rotations() -> Array:
    """Return the cube's 24 rotations, 180° flips first, and 45° rotations about the axes that may be ill defined."""
    cube = np.array([matrix for matrix in make_signed_permutations(3) if np.linalg.det(matrix) > 0])
    half = np.sqrt(0.5)
    eighth = np.array([[half, half, 0], [-half, half, 0], [0, 0, 1]])
    about_longest = cube[cube[:, 2, 2] != 0] @ eighth
    about_shortest = cube[cube[:, 0, 0] != 0] @ eighth[::-1, ::-1]
    return np.concatenate([cube, about_longest, about_shortest])


def _match_points(
    clouds: Array, target: Array, rotations: Array, shifts: Array, count: int, is_pruned: Array | bool = False
) -> tuple[Array, Array, Array]:
    """Pair the first `count` points with their closest points, in both directions, for poses (shapes, starts, ...).

    The error is infinite where `is_pruned` is True.
    """
    search_count = min(max(count, 162), clouds.shape[1])
    errors = np.where(is_pruned, np.inf, np.zeros(shifts.shape[:2]))
    moments = np.zeros((*errors.shape, 4, 4))
    closest = np.empty((*errors.shape, count), np.int32)
    clouds, target = (np.ascontiguousarray(array[..., :search_count, :].mT, np.float32) for array in (clouds, target))
    run_on_ranges(
        _match_range, (len(clouds), closest[0].size), clouds, target, rotations, shifts, errors, moments, closest
    )
    return errors, moments / (2 * count), closest


@compile_kernel
def _match_range(
    start: int,
    stop: int,
    clouds: Array,
    target: Array,
    rotations: Array,
    shifts: Array,
    errors: Array,
    moments: Array,
    closest: Array,
) -> None:
    """Fill `errors`, `closest` and `moments`: the pairs' products, with their sums in the last row and column."""
    count, search_count = closest.shape[2], target.shape[1]
    # The posed cloud and the target, padded with distant points to the SIMD width. The last row holds squared norms.
    buffers = np.full((2, 7, -(-search_count // _LANE_COUNT) * _LANE_COUNT), np.float32(1e3))
    posed, keys = buffers[0], np.empty((3, buffers.shape[2]), np.int32)
    for channel in range(6):
        for p in range(search_count):
            buffers[1, channel, p] = target[channel, p]
    _store_squared_norms(buffers[1])
    for shape in range(start, stop):
        moving = clouds[shape]
        for pose in range(rotations.shape[1]):
            if errors[shape, pose] == np.inf:
                continue
            rotation, sums = rotations[shape, pose], moments[shape, pose]
            for channel in range(6):
                axis = channel % 3
                block, shift = channel - axis, shifts[shape, pose, axis] if channel < 3 else 0.0
                for p in range(search_count):
                    posed[channel, p] = (
                        moving[block, p] * rotation[0, axis]
                        + moving[block + 1, p] * rotation[1, axis]
                        + moving[block + 2, p] * rotation[2, axis]
                        + shift
                    )
            _store_squared_norms(posed)
            _find_closest_points(posed, buffers[1], count, keys[0], keys[1])
            if count < search_count:
                _find_closest_points(buffers[1], posed, count, keys[1], keys[2])
            error = 0.0
            for pair in range(2 * count):
                moving_index = target_index = pair // 2
                if pair % 2:
                    moving_index = closest[shape, pose, target_index] = keys[1, target_index] & _INDEX_MASK
                else:
                    target_index = keys[0, moving_index] & _INDEX_MASK
                for a in range(3):
                    error += (posed[a, moving_index] - target[a, target_index]) ** 2 + (
                        posed[3 + a, moving_index] - target[3 + a, target_index]
                    ) ** 2
                    sums[a, 3] += moving[a, moving_index]
                    sums[3, a] += target[a, target_index]
                    for b in range(3):
                        sums[a, b] += (
                            moving[a, moving_index] * target[b, target_index]
                            + moving[3 + a, moving_index] * target[3 + b, target_index]
                        )
            errors[shape, pose] = error


@compile_inline
def _store_squared_norms(points: Array) -> None:
    for p in range(points.shape[1]):
        total = np.float32(0)
        for channel in range(6):
            total += points[channel, p] * points[channel, p]
        points[6, p] = total


@compile_inline
def _find_closest_points(queries: Array, candidates: Array, count: int, keys: Array, reverse_keys: Array) -> None:
    """Fill `keys` for the first `count` queries, and `reverse_keys` for the closest of those to each candidate.

    Brute force is faster than a tree on so few points. Positive floats sort as their bits do, so a key is a squared
    distance with the other point's index in its low bits, and the search vectorises.
    """
    max_key = np.int32(2**31 - 1)
    for p in range(len(reverse_keys)):
        reverse_keys[p] = max_key
    for query in range(count):
        x, y, z = queries[0, query], queries[1, query], queries[2, query]
        nx, ny, nz = queries[3, query], queries[4, query], queries[5, query]
        squared_norm, min_key = queries[6, query], max_key
        for p in range(candidates.shape[1]):
            product = x * candidates[0, p] + y * candidates[1, p] + z * candidates[2, p]
            product += nx * candidates[3, p] + ny * candidates[4, p] + nz * candidates[5, p]
            bits = np.float32(squared_norm + candidates[6, p] - np.float32(2) * product).view(np.int32) & ~_INDEX_MASK
            min_key = min(min_key, np.int32(bits | p))
            reverse_keys[p] = min(reverse_keys[p], np.int32(bits | query))
        keys[query] = min_key
