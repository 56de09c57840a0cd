"""Prediction of a complete shape from a partial one."""

from dataclasses import dataclass

import numpy as np

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.model.fit_initialisation import initialise_partial_fit
from shapelearn.model.matching import (
    INDEPENDENT_POINT_COUNT,
    PAIR_COUNT,
    SAMPLE_COUNT,
    ModelMatch,
    ModelMatcher,
    compute_rigid_motions,
)
from shapelearn.model.oriented_points import OrientedPoints, sample_oriented_points
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_cell_sizes, compute_point_normals
from shapelearn.shapes.closest_point import compute_distances_to_mesh

_TRIAL_ITERATIONS, _FINAL_ITERATIONS = 12, 40


@dataclass(frozen=True, eq=False)
class CompletedShape:
    """A predicted complete shape, in the coordinates of the partial shape."""

    points: Array
    observed_mask: Array
    """Whether each point lies on the partial shape."""
    errors: Array
    """The leave-one-out errors (training shapes, points, dim) of predicting each shape from the same region."""
    rms_distance: float
    """The root-mean-square distance from the partial shape to the prediction."""


def complete_partial_shape(
    matcher: ModelMatcher, training_points: Array, points: Array, cells: Array
) -> CompletedShape:
    """Return the most probable complete shape given the partial `points` and `cells`.

    `training_points` (shapes, points, dim) are the model's aligned training shapes.
    """
    model, samples = matcher.model, sample_oriented_points(points, cells, SAMPLE_COUNT, PAIR_COUNT)
    trials = []
    for normal_sign, start in iterate_with_progress(
        "Registering the partial shape", initialise_partial_fit(matcher, samples)
    ):
        oriented_samples = OrientedPoints(samples.points, normal_sign * samples.normals)
        trials.append(
            (matcher.match_shape(oriented_samples, start, _TRIAL_ITERATIONS, is_complete=False), oriented_samples)
        )
    match, oriented_samples = min(trials, key=lambda trial: trial[0].cost)
    match = matcher.match_shape(oriented_samples, match.points, _FINAL_ITERATIONS, is_complete=False)
    residuals, distances = (
        compute_distances_to_mesh(match.points, model.cells, samples.points),
        compute_distances_to_mesh(points, cells, match.points),
    )
    spacing = compute_cell_sizes(match.points, model.cells).mean() ** (1 / (points.shape[1] - 1))
    observed_mask = distances <= max(4 * np.median(residuals), spacing / 2, distances.min())
    errors = _compute_held_out_errors(matcher, training_points - model.mean, observed_mask, match)
    errors = errors @ match.pose.rotations[0].T / match.pose.scales[0]
    return CompletedShape(match.points, observed_mask, errors, float(np.sqrt(np.mean(residuals**2))))


def _compute_held_out_errors(matcher: ModelMatcher, offsets: Array, observed_mask: Array, match: ModelMatch) -> Array:
    """Return the leave-one-out prediction errors, since the posterior of a model of few shapes is overconfident.

    The prediction is a ridge regression, whose leave-one-out residuals all follow from one matrix inverse.
    """
    model, shape_count = matcher.model, len(offsets)
    weights = model.weights * observed_mask / (model.weights @ observed_mask)
    weighted_normals = compute_point_normals(model.mean, model.cells) * np.sqrt(weights)[:, None]
    motions = compute_rigid_motions(model.mean, matcher.radius, model.size is not None)
    pose_jacobian, observed = (motions * weighted_normals).sum(axis=2), (offsets * weighted_normals).sum(axis=2)
    # The pose is also estimated from the observed region alone.
    pose_coefficients = np.linalg.lstsq(pose_jacobian.T, observed.T, rcond=1e-3)[0].T
    offsets, observed = (
        offsets - np.tensordot(pose_coefficients, motions, 1),
        observed - pose_coefficients @ pose_jacobian,
    )
    ridge = (shape_count - 1) * match.noise / INDEPENDENT_POINT_COUNT
    inverse = np.linalg.inv(observed @ observed.T / ridge + np.eye(shape_count)) - 1 / shape_count
    return np.asarray(np.tensordot(inverse / np.diag(inverse)[:, None], offsets, 1))
