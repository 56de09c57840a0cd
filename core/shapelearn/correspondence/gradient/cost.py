"""The cost that the gradient optimiser minimises, as a function of re-parameterisation and pose."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike

from shapelearn.alignment.procrustes import align_shapes
from shapelearn.compute.threads import run_on_ranges
from shapelearn.correspondence.gradient.regularisation import Penalty, Regulariser, RoughnessPenalties
from shapelearn.domains.base import Domain, Sampling
from shapelearn.objectives.low_rank import LowRankLength, is_low_rank_faster
from shapelearn.objectives.smooth import compute_smooth_description_length
from shapelearn.shapes.arrays import Array, make_uniform_weights
from shapelearn.shapes.cells import compute_point_weights


@dataclass(frozen=True)
class CostWeights:
    """The weights of the cost's terms. Lengths are in extents, so that none depends on the data's units."""

    noise: float
    """Modes with a smaller standard deviation than this count as noise."""
    stiffness: float
    """The factor on the roughness penalties."""
    roughness: RoughnessPenalties
    normal_length: float
    resolving_point_count: int = 0
    """Below this point count, `noise` and `normal_length` increase: minor modes trap a coarse sampling in minima."""
    sufficient_shape_count: int = 0
    """Below this shape count, `stiffness` increases: the statistics constrain the correspondence less."""
    objective: Callable[[Array, float, Array], float] = compute_smooth_description_length
    """Evaluates centred, weighted rows (shapes, values) at a noise level, and writes their gradient."""

    def adapt_to_counts(self, shape_count: int, point_count: int) -> CostWeights:
        """Return the weights adjusted for a cohort of `shape_count` shapes with `point_count` points each."""
        factor = max(self.resolving_point_count / point_count, 1)
        stiffness = self.stiffness * max(self.sufficient_shape_count / shape_count, 1) ** 0.5
        return replace(self, noise=self.noise * factor, normal_length=self.normal_length * factor, stiffness=stiffness)


DEFAULT_COST_WEIGHTS = {
    2: CostWeights(1 / 3000, 1, RoughnessPenalties(Penalty(50, 0.1), bending=Penalty(30, 9)), 1 / 20),
    3: CostWeights(
        1 / 800,
        1,
        RoughnessPenalties(Penalty(90, 0.003), stretch=Penalty(1.4, 0.01), misfit=Penalty(25, 2e-6)),
        1 / 110,
        700,
        25,
    ),
}
"""By dimension: 2 for outlines and 3 for surfaces."""

_MAX_POSE_STEP = 0.5
"""In radians, or in the logarithm of the scale. A much longer step would overflow the cost."""
_POSE_GAIN = 0.3
"""The preconditioner scales the broadest warps by about this factor, so the pose gradient is scaled to match."""

Pose = tuple[Array, Array]
"""Each shape's rotation and scale."""


class Cost:
    """The description length of positions and normals, plus the regulariser, plus the warp's barrier against folds.

    A shape's parameters are its warp's, then its rotation's, then its log scale. The point and edge weights are those
    of the initial mean shape. The mean over the shapes is subtracted from the gradient: otherwise the samples would
    move together to where the shapes differ least, or the shapes would shrink.
    """

    def __init__(
        self,
        domain: Domain,
        sampling: Sampling,
        fixed_mask: Array,
        cost_weights: CostWeights,
        pose: Pose | None,
        precision: DTypeLike = np.float32,
    ) -> None:
        points = domain.compute_model_points(sampling.domain_coords) / domain.extents[:, None, None]
        shape_count, point_count, self._dim = points.shape
        if pose is None:
            poses = align_shapes(points, make_uniform_weights(points), remove_size=True)
            pose = poses.rotations, poses.scales
        self._rotations, self._scales = pose
        mean = (points @ (self._rotations * self._scales[:, None, None])).mean(axis=0)
        mean -= mean.mean(axis=0)
        self._weights = compute_point_weights(mean, sampling.cells).astype(precision)
        self._sqrt_weights = np.sqrt(self._weights)
        self._radius = np.sqrt(self._weights @ (mean**2).sum(axis=1))
        self._objective = cost_weights.objective
        if cost_weights.objective is compute_smooth_description_length and is_low_rank_faster(
            shape_count, 2 * self._dim * point_count
        ):
            self._objective = LowRankLength()
        self._cost_weights = cost_weights.adapt_to_counts(shape_count, point_count)
        self._rotation_planes = np.triu_indices(self._dim, 1)
        self._features, self._posed, self._posed_gradient = np.empty(
            (3, shape_count, 2 * self._dim, point_count), precision
        )
        self._regulariser = Regulariser(
            mean, sampling.cells, self._weights, cost_weights.roughness, self._posed_gradient
        )
        self.warp = domain.build_warp(sampling, mean, fixed_mask)
        self.initial_parameters = np.zeros(
            (shape_count, self.warp.parameter_count + len(self._rotation_planes[0]) + 1), precision
        )
        self.evaluation_count = 0

    def compute_pose(self, parameters: Array) -> Pose:
        increments = 2 * self._compute_cayley_inverses(parameters) - np.eye(self._dim)
        return self._rotations @ increments, self._scales * np.exp(parameters[:, -1] / np.float64(self._radius))

    def _compute_cayley_inverses(self, parameters: Array) -> Array:
        """Return the inverse of ``1 - skew`` for each shape's skew-symmetric matrix of rotation parameters."""
        upper, angles = np.zeros((len(parameters), self._dim, self._dim)), parameters[:, self.warp.parameter_count : -1]
        upper[:, *self._rotation_planes] = half_angles = angles / np.float64(2 * self._radius)
        skew = upper - upper.mT
        return np.eye(self._dim) + (skew + skew @ skew) / (1 + np.vecdot(half_angles, half_angles))[:, None, None]

    def limit_step(self, parameters: Array, step: Array) -> None:
        if (pose_step := abs(step[:, self.warp.parameter_count :]).max() / self._radius) > _MAX_POSE_STEP:
            step *= _MAX_POSE_STEP / pose_step
        self.warp.limit_step(parameters, step)

    def precondition_gradient(self, gradient: Array) -> Array:
        return np.concatenate(
            [
                self.warp.precondition_gradient(gradient[:, : self.warp.parameter_count]),
                _POSE_GAIN * gradient[:, self.warp.parameter_count :],
            ],
            axis=1,
        )

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        self.evaluation_count += 1
        features, work_shape = self._features, self._features.shape[::2]
        penalty = float(self.warp.sample_features(parameters, features).mean())
        if penalty == np.inf:
            return penalty, parameters
        rotations, scales = self.compute_pose(parameters)
        feature_scales = np.column_stack([scales, np.full_like(scales, self._cost_weights.normal_length)])[
            ..., None, None
        ]
        matrices = (rotations[:, None] * feature_scales).astype(features.dtype)
        run_on_ranges(self._apply_pose, work_shape, matrices)
        (cost, roughness_gradient), matrix_gradient = self._evaluate_posed_features(), np.empty_like(matrices)
        run_on_ranges(self._backpropagate_pose, work_shape, matrices, roughness_gradient, matrix_gradient)
        pose_gradient = self._compute_pose_gradient(parameters, matrix_gradient * feature_scales, rotations)
        gradient = np.concatenate(
            [self.warp.backpropagate_gradient(self._posed), pose_gradient], axis=1, dtype=features.dtype
        )
        gradient -= gradient.mean(axis=0)
        return cost + penalty, gradient

    def _split_features(self, features: Array) -> Array:
        """Return a view (shapes, 2, dim, points) of `features` that separates positions from normals."""
        return features.reshape(len(features), 2, self._dim, -1)

    def _apply_pose(self, start: int, stop: int, matrices: Array) -> None:
        """Centre the features, and transform them to the common pose."""
        features = self._split_features(self._features[start:stop])
        features[:, 0] -= np.vecdot(features[:, 0], self._weights)[..., None]
        np.matmul(matrices[start:stop].mT, features, out=self._split_features(self._posed[start:stop]))

    def _backpropagate_pose(
        self, start: int, stop: int, matrices: Array, roughness_gradient: Array, matrix_gradient: Array
    ) -> None:
        """Overwrite the posed features with the feature gradient, and fill `matrix_gradient`.

        Centring contributes nothing, because no term changes to first order when a centred shape is translated.
        """
        features = self._split_features(self._features[start:stop])
        posed_gradient = self._split_features(self._posed_gradient[start:stop])
        posed_gradient *= self._sqrt_weights
        posed_gradient[:, 0] += roughness_gradient[start:stop]
        np.matmul(matrices[start:stop], posed_gradient, out=self._split_features(self._posed[start:stop]))
        np.vecdot(features[..., None, :], posed_gradient[:, :, None], out=matrix_gradient[start:stop])

    def _evaluate_posed_features(self) -> tuple[float, Array]:
        """Return the cost and the roughness gradient, and write the objective's gradient to `_posed_gradient`."""
        posed, shape_count, mean = self._posed, len(self._posed), self._posed.mean(axis=0)
        posed -= mean
        roughness, roughness_gradient = self._regulariser(
            posed[:, : self._dim], mean[: self._dim], self._cost_weights.stiffness
        )
        posed *= self._sqrt_weights
        objective_value = self._objective(
            posed.reshape(shape_count, -1), self._cost_weights.noise, self._posed_gradient.reshape(shape_count, -1)
        )
        return objective_value + roughness, roughness_gradient

    def _compute_pose_gradient(self, parameters: Array, rotation_gradient: Array, rotations: Array) -> Array:
        """Return the pose gradient, from `rotation_gradient` (shapes, 2, dim, dim) for the positions and normals."""
        inverses = self._compute_cayley_inverses(parameters)
        skew_gradient = inverses.mT @ self._rotations.mT @ rotation_gradient.sum(axis=1) @ inverses.mT
        scale_gradient = (rotation_gradient[:, 0] * rotations).sum(axis=(1, 2))
        return (
            np.column_stack([(skew_gradient - skew_gradient.mT)[:, *self._rotation_planes], scale_gradient])
            / self._radius
        )
