"""Estimation of the pose and scores that match a model to a shape, by iterative closest points."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from shapelearn.alignment.procrustes import Poses, compute_centroid_sizes, find_nearest_rotations
from shapelearn.compute.progress import check_cancelled
from shapelearn.model.oriented_points import OrientedPoints, sample_oriented_points, sample_systematically
from shapelearn.model.parts import extract_part_model
from shapelearn.model.shape_model import ShapeModel
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.assembly import split_cells
from shapelearn.shapes.cells import compute_point_normals

SAMPLE_COUNT, PAIR_COUNT = 4000, 642
NORMAL_LENGTH = 0.1
"""The weight of normals, in centroid sizes. It prevents pairs across a thin part or a narrow gap."""
INDEPENDENT_POINT_COUNT = 100
"""Neighbouring residuals are correlated, so a complete shape counts as this many observations against the prior."""
_MAX_MODE_COUNT = 80
_DAMPING = 2e-3
_STEP_TOLERANCE = 3e-4
"""The iteration stops after a step shorter than this, in centroid sizes."""
_END_WEIGHT = 0.02
_LOG_SIZE_DEVIATION = 0.2
"""The prior standard deviation of a partial shape's log size about its initial value, if the model removes size."""


@dataclass(frozen=True, eq=False)
class ModelMatch:
    pose: Poses
    """The transform from the shape's coordinates to the model's."""
    scores: Array
    points: Array
    """The fitted model instance, in the shape's coordinates."""
    noise: float
    """The mean squared residual, in the model's frame."""
    cost: float
    """The negative log posterior, by which matches to one shape are ranked."""


def compute_rigid_motions(points: Array, radius: float, includes_scaling: bool) -> Array:
    """Return the displacements (motions, points, dim) under each translation, each rotation and optional scaling."""
    dim = points.shape[1]
    generators = list(_make_rotation_generators(dim))
    if includes_scaling:
        generators.append(np.eye(dim))
    return np.concatenate([np.broadcast_to(np.eye(dim)[:, None], (dim, *points.shape)), points @ generators / radius])


def _make_rotation_generators(dim: int) -> Array:
    axes = np.eye(dim)
    return np.array([np.outer(axes[a], axes[b]) - np.outer(axes[b], axes[a]) for a in range(dim) for b in range(a)])


class ModelMatcher:
    """The precomputed data for matching one model to any number of shapes."""

    def __init__(self, model: ShapeModel) -> None:
        self.model = model.truncate(_MAX_MODE_COUNT)
        self.radius = float(compute_centroid_sizes(model.mean, model.weights))
        self.samples = sample_oriented_points(model.mean, model.cells, SAMPLE_COUNT, PAIR_COUNT)
        self._modes_by_point = np.ascontiguousarray(self.model.modes.transpose(1, 2, 0))
        self._probe_indices = sample_systematically(model.weights, PAIR_COUNT)[0]

    @cached_property
    def parts(self) -> list[ModelMatcher]:
        """An independent matcher for each part of a multi-part model."""
        return [
            ModelMatcher(extract_part_model(self.model, point_slice, cells))
            for point_slice, cells in split_cells(self.model.cells)
        ]

    def match_shape(
        self,
        shape: OrientedPoints,
        start: Array,
        max_iterations: int,
        is_complete: bool,
        end_points: Array | None = None,
    ) -> ModelMatch:
        """Minimise point-to-plane distances by Gauss-Newton, with the model's Gaussian as the prior on the scores.

        `start` (points, dim) is the initial position of the model's points on `shape`. Unless `is_complete`, regions of
        the model may be unmatched, and outliers are downweighted. `end_points` (2, 2) are those of an open outline.
        """
        model = self.model
        pose, scores = model.compute_poses(start[None]), model.project(start)
        normal_length, initial_scale = NORMAL_LENGTH * self.radius, pose.scales[0]
        shape_tree = scipy.spatial.KDTree(shape.to_features(normal_length / initial_scale))
        for _ in range(max_iterations):
            check_cancelled()
            points = model.shape(scores)
            current = OrientedPoints(points, compute_point_normals(points, model.cells))
            posed = OrientedPoints(pose.apply(shape.points[None])[0], shape.normals @ pose.rotations[0])
            shape_indices = np.arange(PAIR_COUNT)
            model_indices = scipy.spatial.KDTree(current.to_features(normal_length), balanced_tree=False).query(
                posed.select_points(shape_indices).to_features(normal_length)
            )[1]
            if is_complete:
                probes = current.select_points(self._probe_indices)
                probes = OrientedPoints(pose.undo(probes.points[None])[0], probes.normals @ pose.rotations[0].T)
                model_indices = np.r_[model_indices, self._probe_indices]
                shape_indices = np.r_[
                    shape_indices, shape_tree.query(probes.to_features(normal_length / initial_scale))[1]
                ]
            targets, normals = (
                posed.points[shape_indices],
                normalise_vectors(current.normals[model_indices] + posed.normals[shape_indices]),
            )
            weights = np.full(len(model_indices), 1 / len(model_indices))
            if end_points is not None:
                model_indices, normals = np.r_[model_indices, 0, 0, -1, -1], np.vstack([normals, np.eye(2), np.eye(2)])
                targets = np.vstack([targets, np.repeat(pose.apply(end_points[None])[0], 2, axis=0)])
                weights = np.r_[weights, [_END_WEIGHT] * 4]
            residuals = np.einsum("pk,pk->p", targets - points[model_indices], normals)
            if not is_complete:
                weights /= 1 + (residuals / (6 * np.median(abs(residuals)) + 1e-6 * self.radius)) ** 2
            noise = float(weights @ residuals**2) + (1e-4 * self.radius) ** 2
            motions = compute_rigid_motions(targets, self.radius, model.size is not None)
            jacobian = np.hstack(
                [(normals[:, None] @ self._modes_by_point[model_indices])[:, 0], -(motions * normals).sum(axis=2).T]
            )
            precisions = np.r_[1 / model.variances, np.zeros(len(motions))]
            offsets = np.r_[scores, np.zeros(len(motions))]
            if model.size is not None and not is_complete:
                precisions[-1] = (_LOG_SIZE_DEVIATION * self.radius) ** -2
                offsets[-1] = self.radius * np.log(pose.scales[0] / initial_scale)
            prior_weights = noise / INDEPENDENT_POINT_COUNT * precisions
            step = np.linalg.solve(
                (jacobian.T * weights) @ jacobian + np.diag(prior_weights + _DAMPING),
                (weights * residuals) @ jacobian - prior_weights * offsets,
            )
            scores, pose = scores + step[: len(scores)], update_pose(pose, step[len(scores) :], self.radius)
            if np.linalg.norm(step) < _STEP_TOLERANCE * self.radius:
                break
        cost = INDEPENDENT_POINT_COUNT * np.log(noise / pose.scales[0] ** 2) + (scores**2 / model.variances).sum()
        return ModelMatch(pose, scores, pose.undo(model.shape(scores)[None])[0], noise, float(cost))


def update_pose(pose: Poses, step: Array, radius: float) -> Poses:
    """Return the single `pose` composed with `step`, which holds coefficients of `compute_rigid_motions`."""
    dim = pose.centres.shape[1]
    generators = _make_rotation_generators(dim)
    rotation = find_nearest_rotations(
        np.eye(dim) + np.tensordot(step[dim : dim + len(generators)], generators, 1) / radius
    )
    rotations, scales = pose.rotations @ rotation, pose.scales * np.exp(step[dim + len(generators) :].sum() / radius)
    return Poses(pose.centres - step[:dim] @ rotations[0].T / scales[0], rotations, scales)
