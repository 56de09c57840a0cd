"""Transfer of cutting planes between shapes, by the affine transform that best matches the retained region.

It needs no parameterisation, so the uncut shapes may have any topology, and may be truncated at different levels.
"""

from collections.abc import Sequence
from operator import itemgetter

import numpy as np
from scipy.spatial import KDTree

from shapelearn.alignment.procrustes import compute_centroid_sizes, find_nearest_rotations
from shapelearn.compute.threads import map_with_progress
from shapelearn.model.matching import NORMAL_LENGTH
from shapelearn.model.oriented_points import OrientedPoints, sample_oriented_points
from shapelearn.model.rigid_registration import register_shapes
from shapelearn.shapes import Shape, Surface
from shapelearn.shapes.arrays import Array, compute_principal_axes, make_uniform_weights, normalise_vectors
from shapelearn.shapes.assembly import get_parts
from shapelearn.shapes.planes import Plane

Affine = tuple[Array, Array]
"""``points @ matrix + shift``."""
_SAMPLE_COUNT, _PAIR_COUNT, _ITERATION_COUNT = 4000, 1000, 15
_DAMPING = 5e-3
_RIGIDITY = 2e-3
"""The weight of the penalty on departure from a similarity transform, which resolves underdetermined fits."""
_DISCARDED_WEIGHT = 0.2
"""The weight of the discarded region, which constrains a retained region that could slide, such as a shaft."""


def transfer_planes(
    source: Shape, cut_source: Shape, planes: Sequence[Plane], targets: Sequence[Shape]
) -> list[tuple[Plane, ...]]:
    """Return `planes` transferred from `source` to each of `targets`.

    `cut_source` is what the planes retain of `source`. An open target may cover little more than that region.
    """
    source_samples, rotations = _SampledShape(source), register_shapes([source, *targets], 0)[1:]
    keep_mask = np.all(
        [plane.compute_heights(source_samples.samples.points + source_samples.centre) > 0 for plane in planes], axis=0
    )
    weights = np.where(keep_mask, 1 / max(keep_mask.mean(), 0.01), _DISCARDED_WEIGHT)

    has_open_target = any(
        isinstance(part, Surface) and part.is_open for shape in targets for part in get_parts(shape).values()
    )
    cut_samples, cut_rotations = (
        (_SampledShape(cut_source), register_shapes([cut_source, *targets], 0)[1:])
        if has_open_target
        else (source_samples, rotations)
    )

    def transfer_to_target(target_index: int) -> tuple[Plane, ...]:
        target = _SampledShape(targets[target_index])
        initial_transforms = _build_initial_transforms(source_samples, target, rotations[target_index].T)
        if has_open_target:
            matrix = cut_rotations[target_index].T * target.size / cut_samples.size
            initial_transforms.append((matrix, (source_samples.centre - cut_samples.centre) @ matrix))
        (matrix, shift), _ = min(
            (_register_affine(source_samples, weights, target, transform) for transform in initial_transforms),
            key=itemgetter(1),
        )
        return tuple(
            Plane.from_point_and_normal(
                (point - source_samples.centre) @ matrix + shift + target.centre, np.linalg.solve(matrix, normal)
            )
            for point, normal in planes
        )

    return map_with_progress("Transferring the planes", transfer_to_target, range(len(targets)))


class _SampledShape:
    def __init__(self, shape: Shape) -> None:
        samples = sample_oriented_points(shape.points, shape.cells, _SAMPLE_COUNT, _PAIR_COUNT)
        points = samples.points
        self.centre = points.mean(axis=0)
        self.size = float(compute_centroid_sizes(points, make_uniform_weights(points)))
        self.samples = OrientedPoints(points - self.centre, samples.normals)
        self._tree = KDTree(self.samples.to_features(NORMAL_LENGTH * self.size))
        self.boundary_mask = np.zeros(_SAMPLE_COUNT, bool)
        for part in get_parts(shape).values():
            if isinstance(part, Surface) and part.is_open:
                self.boundary_mask[KDTree(points).query(part.vertices[part.boundary_edges[0]], 4)[1]] = True

    def find_closest_samples(self, points: Array, normals: Array) -> Array:
        return np.asarray(self._tree.query(OrientedPoints(points, normals).to_features(NORMAL_LENGTH * self.size))[1])


def _build_initial_transforms(source: _SampledShape, target: _SampledShape, rotation: Array) -> list[Affine]:
    """Return a transform that aligns the centroids and, for open shapes, one that aligns each end.

    Open shapes may differ in length, so the latter are scaled by the size of the end region.
    """

    def build_transform(source_centre: Array, target_centre: Array, scale: float) -> Affine:
        return scale * rotation, target_centre - scale * source_centre @ rotation

    transforms = [build_transform(np.zeros(3), np.zeros(3), target.size / source.size)]
    if source.boundary_mask.any() or target.boundary_mask.any():
        source_points, target_points = source.samples.points, target.samples.points @ rotation.T
        axis = compute_principal_axes(source_points)[:, -1]
        for direction in (axis, -axis):
            end_length = np.ptp(source_points @ direction) / 3
            end_points = [
                points[points @ direction > (points @ direction).max() - end_length]
                for points in (source_points, target_points)
            ]
            scale = np.sqrt(end_points[1].var(axis=0).sum() / end_points[0].var(axis=0).sum())
            transforms.append(build_transform(end_points[0].mean(axis=0), end_points[1].mean(axis=0) @ rotation, scale))
    return transforms


def _register_affine(
    source: _SampledShape, weights: Array, target: _SampledShape, initial_transform: Affine
) -> tuple[Affine, float]:
    """Run symmetric point-to-plane ICP, and return the affine transform and its weighted mean squared residual.

    A pair that includes a boundary sample has negligible weight, since the other point may lie beyond the boundary.
    """
    source_samples = source.samples
    target_samples = target.samples
    subset = np.arange(_PAIR_COUNT)
    matrix, shift = initial_transform
    stiffness = np.diag(np.r_[[_RIGIDITY] * 9, 0, 0, 0])
    for _ in range(_ITERATION_COUNT):
        inverse = np.linalg.inv(matrix)
        transformed_normals = normalise_vectors(source_samples.normals @ inverse.T)
        target_indices = np.r_[
            target.find_closest_samples(source_samples.points[subset] @ matrix + shift, transformed_normals[subset]),
            subset,
        ]
        source_indices = np.r_[
            subset,
            source.find_closest_samples(
                (target_samples.points[subset] - shift) @ inverse,
                normalise_vectors(target_samples.normals[subset] @ matrix.T),
            ),
        ]
        pair_weights = weights[source_indices] * (
            1e-6 + ~(source.boundary_mask[source_indices] | target.boundary_mask[target_indices])
        )
        pair_weights /= pair_weights.sum()
        normals = normalise_vectors(transformed_normals[source_indices] + target_samples.normals[target_indices])
        residuals = (
            (target_samples.points[target_indices] - source_samples.points[source_indices] @ matrix - shift) * normals
        ).sum(axis=1)
        jacobian = (
            np.c_[source_samples.points[source_indices] / source.size, np.ones(len(source_indices))][..., None]
            * normals[:, None]
        ).reshape(-1, 12)
        strain = source.size * (matrix - find_nearest_rotations(matrix) * np.cbrt(np.linalg.det(matrix)))
        right_hand_side = (pair_weights * residuals) @ jacobian - stiffness[:, :9] @ strain.ravel()
        step = np.linalg.solve(
            (jacobian.T * pair_weights) @ jacobian + stiffness + _DAMPING * np.eye(12), right_hand_side
        ).reshape(4, 3)
        matrix, shift = matrix + step[:3] / source.size, shift + step[3]
    return (matrix, shift), float(pair_weights @ residuals**2)
