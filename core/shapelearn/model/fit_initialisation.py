"""Initial positions of a model's points on a new shape in an arbitrary pose."""

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shapelearn.alignment import icp
from shapelearn.alignment.curves import compute_elastic_match, compute_overlaps, standardise_curves
from shapelearn.alignment.orientation_prior import compute_rotation_angles, compute_rotation_penalty
from shapelearn.alignment.procrustes import compute_centroid_sizes, find_nearest_rotations
from shapelearn.compute.progress import check_cancelled
from shapelearn.model.matching import NORMAL_LENGTH, PAIR_COUNT, ModelMatcher
from shapelearn.model.oriented_points import OrientedPoints
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array, compute_principal_axes, make_uniform_weights

_CURVE_POINT_COUNT = 128
_LARGE_ROTATION_ANGLE = np.radians(25)
_PARTIAL_POINT_COUNT, _PARTIAL_ITERATIONS, _PARTIAL_START_COUNT = 80, 10, 6


def initialise_surface_fit(
    matcher: ModelMatcher, shape: OrientedPoints, prefer_stored: bool, rotation: Array | None = None
) -> tuple[list[Array], float]:
    """Return copies of the mean registered to a complete surface, and the residual mismatch of the first.

    A nearly symmetric shape can match the mean best when flipped, so with `prefer_stored` its stored pose is tried too.
    `rotation` aligns the shape to the model, if it is known.
    """
    features = np.array(
        [samples.select_points(slice(PAIR_COUNT)).to_features(1) for samples in (shape, matcher.samples)]
    )
    clouds, no_landmarks = icp.normalise_clouds(features, features), np.empty((1, 0, 3))
    if rotation is None:
        rotations, _, errors = icp.register_clouds(clouds[:1], clouds[1], no_landmarks, no_landmarks[0], prefer_stored)
    else:
        rotations, _, errors = icp.refine_registration(clouds[:1], clouds[1], rotation[None])
        prefer_stored = False
    size = compute_centroid_sizes(shape.points, make_uniform_weights(shape.points))
    initial_rotations = [rotations[0].T]
    if prefer_stored and compute_rotation_angles(rotations[0]) > _LARGE_ROTATION_ANGLE:
        initial_rotations.append(np.eye(3))
    scaled_mean = matcher.model.mean * (size / matcher.radius)
    return [scaled_mean @ rotation + shape.points.mean(axis=0) for rotation in initial_rotations], float(errors[0])


def initialise_curve_fit(
    matcher: ModelMatcher, curve: Curve, prefer_stored: bool, rotation: Array | None = None
) -> tuple[list[Array], float]:
    """Return two sets of arc-length fractions on `curve` for the model's points, and the mismatch of the first.

    The first set is spaced as on the mean, and the second is matched elastically by tangents.
    """
    mean = Curve(matcher.model.mean, curve.closed)
    uniform = np.linspace(0, 1, _CURVE_POINT_COUNT, endpoint=not curve.closed)
    target, directions = mean.interpolate_points(uniform), np.array([uniform, 1 - uniform])
    overlap = compute_overlaps(curve.interpolate_points(directions), target, curve.closed)
    mismatch = (1.001 - abs(overlap)) * (compute_rotation_penalty(np.angle(overlap)) if prefer_stored else 1)
    if rotation is not None:
        mismatch = 1 - (overlap * (rotation[0, 0] - 1j * rotation[0, 1])).real
    direction, start_index = np.unravel_index(mismatch.argmin(), mismatch.shape)
    step = directions[direction, 1] - directions[direction, 0]
    rigid_fractions = directions[direction] + start_index * step
    rotated = standardise_curves(curve.interpolate_points(rigid_fractions)) * np.exp(
        1j * np.angle(overlap[direction, start_index])
    )
    elastic_fractions = rigid_fractions[0] + step * compute_elastic_match(
        rotated, standardise_curves(target), curve.closed
    )
    model_fractions, starts = (
        np.r_[0, np.linalg.norm(np.diff(matcher.model.mean, axis=0), axis=1).cumsum()] / mean.length,
        [],
    )
    for fractions in (rigid_fractions, elastic_fractions):
        knots = (
            (np.r_[uniform, 1], np.r_[fractions, fractions[0] + np.sign(step)])
            if curve.closed
            else (uniform, fractions)
        )
        starts.append(np.interp(model_fractions, *knots))
    return starts, float(mismatch.min())


def initialise_partial_fit(matcher: ModelMatcher, partial_shape: OrientedPoints) -> list[tuple[float, Array]]:
    """Return the best few poses of the mean on `partial_shape`, each as (sign of its normals, posed mean).

    The centroid and axes of a partial shape differ from those of the mean, so ICP is started from many poses.
    """
    target, dim, normal_length = (
        matcher.samples.select_points(slice(2 * PAIR_COUNT)),
        partial_shape.points.shape[1],
        NORMAL_LENGTH * matcher.radius,
    )
    centre, tree = partial_shape.points.mean(axis=0), KDTree(target.to_features(normal_length))
    points, normals = partial_shape.points[:_PARTIAL_POINT_COUNT] - centre, partial_shape.normals[:_PARTIAL_POINT_COUNT]
    if dim == 3:
        initial_rotations = Rotation.create_group("O").as_matrix()
    else:
        initial_rotations = Rotation.from_rotvec(np.outer(np.arange(24) * np.pi / 12, [0, 0, 1])).as_matrix()[:, :2, :2]
    axes = _compute_right_handed_axes(matcher.samples.points)
    initial_rotations = np.concatenate(
        [_compute_right_handed_axes(partial_shape.points - centre) @ initial_rotations @ axes.T, [np.eye(dim)]]
    )
    initial_shifts = np.outer([0, -0.4, 0.4, -1, 1], axes[:, -1]) * matcher.radius
    rotation_indices, shift_indices, sign_indices = np.indices(
        (len(initial_rotations), len(initial_shifts), 2)
    ).reshape(3, -1)
    rotations, shifts, normal_signs = (
        initial_rotations[rotation_indices],
        initial_shifts[shift_indices],
        1.0 - 2 * sign_indices,
    )
    for iteration in range(_PARTIAL_ITERATIONS):
        check_cancelled()
        posed = [
            points @ rotations + shifts[:, None],
            normals @ rotations * (normal_length * normal_signs[:, None, None]),
        ]
        distances, closest = tree.query(np.concatenate(posed, axis=2))
        best_indices = np.argsort((distances**2).sum(axis=1))[: None if iteration < 2 else 60]
        matched, normal_signs = target.points[closest[best_indices]], normal_signs[best_indices]
        rotations = find_nearest_rotations((points - points.mean(axis=0)).T @ matched)
        shifts = matched.mean(axis=1) - points.mean(axis=0) @ rotations
    means = (matcher.model.mean - shifts[:, None]) @ rotations.mT + centre
    distinct_indices: list[int] = []
    for index, mean in enumerate(means):
        if all(
            np.linalg.norm(mean - means[other], axis=1).mean() > 0.15 * matcher.radius for other in distinct_indices
        ):
            distinct_indices.append(index)
    return [(float(normal_signs[index]), means[index]) for index in distinct_indices[:_PARTIAL_START_COUNT]]


def _compute_right_handed_axes(centred: Array) -> Array:
    axes = compute_principal_axes(centred)
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    return axes
