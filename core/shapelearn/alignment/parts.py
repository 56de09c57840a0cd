"""Remove the relative pose of parts: each is moved rigidly to where it lies in the mean."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.procrustes import Poses, align_shapes, align_to_target, compute_centroid_sizes
from shapelearn.shapes.arrays import Array


@dataclass(frozen=True, eq=False)
class PartLayout:
    """The mean relative pose of the parts."""

    mean: Array
    weights: Array
    point_slices: Sequence[slice]
    """Each part's slice of the points."""
    scales_with_size: bool
    """Whether the parts lie further apart in a subject whose parts are larger."""

    @classmethod
    def from_points(
        cls, points: Array, weights: Array, point_slices: Sequence[slice], scales_with_size: bool
    ) -> PartLayout:
        """Return the mean layout of corresponded `points` (shapes, points, dim)."""
        mean = align_shapes(points, weights, scales_with_size).apply(points).mean(axis=0)
        # Averaging differently rotated parts shrinks them, so the mean is recomputed from the arranged parts.
        for _ in range(2):
            arranged = cls(mean, weights, point_slices, scales_with_size).arrange_parts(points)
            poses = align_to_target(
                arranged, mean, weights, float(compute_centroid_sizes(mean, weights)) if scales_with_size else None
            )
            mean = poses.apply(arranged).mean(axis=0)
        return cls(mean, weights, point_slices, scales_with_size)

    def compute_part_poses(self, points: Array) -> list[Poses]:
        """Return each part's rigid transforms to its mean relative pose. Each shape keeps its global pose and size."""
        sizes = (
            self._compute_size(points) / self._compute_size(self.mean)
            if self.scales_with_size
            else np.ones(len(points))
        )
        shape_poses = align_to_target(points, self.mean, self.weights)
        part_poses = []
        for point_slice in self.point_slices:
            weights = self.weights[point_slice] / self.weights[point_slice].sum()
            alignment = align_to_target(points[:, point_slice], self.mean[point_slice], weights)
            rotations = alignment.rotations @ shape_poses.rotations.mT
            targets = shape_poses.undo(
                sizes[:, None, None] * (weights @ self.mean[point_slice] - self.weights @ self.mean)
            )
            part_poses.append(Poses(alignment.centres - (targets @ rotations.mT)[:, 0], rotations, alignment.scales))
        return part_poses

    def arrange_parts(self, points: Array) -> Array:
        """Return `points` (shapes, points, dim) with each part moved to its mean relative pose."""
        return np.concatenate(
            [
                poses.apply(points[:, point_slice])
                for poses, point_slice in zip(self.compute_part_poses(points), self.point_slices, strict=True)
            ],
            axis=1,
        )

    def _compute_size(self, points: Array) -> Array:
        part_weights = [self.weights[point_slice].sum() for point_slice in self.point_slices]
        sizes = [
            compute_centroid_sizes(points[..., point_slice, :], self.weights[point_slice] / part_weight)
            for point_slice, part_weight in zip(self.point_slices, part_weights, strict=True)
        ]
        return np.asarray(np.average(sizes, axis=0, weights=part_weights))
