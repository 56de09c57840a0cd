"""The warps of several parts, concatenated in one coordinate frame."""

from collections.abc import Callable, Sequence

import numpy as np

from shapelearn.domains.base import DomainWarp, Sampling
from shapelearn.shapes.arrays import Array, compute_block_slices


class PartWarp:
    """One part's warp, and the transform of its features to the frame and units of the complete shape.

    `extent_ratios` are its extents over the complete shape's, and `centres` are its samples' centroids in that shape.
    """

    def __init__(
        self,
        warp: DomainWarp,
        point_slice: slice,
        size_fraction: float,
        extent_ratios: Array,
        rotations: Array,
        centres: Array,
    ) -> None:
        self.warp, self.point_slice, self.size_fraction = warp, point_slice, float(size_fraction)
        self.gain = float(1 / (np.sqrt(size_fraction) * extent_ratios.mean()))
        """Scales a parameter to give the same root-mean-square displacement as on a single-part shape."""
        shape_count, dim = centres.shape
        self.matrices = np.zeros((shape_count, 2 * dim, 2 * dim), np.float32)
        self.matrices[:, :dim, :dim], self.matrices[:, dim:, dim:] = rotations * extent_ratios[:, None, None], rotations
        self.features = np.empty((shape_count, 2 * dim, point_slice.stop - point_slice.start), np.float32)
        warp.sample_features(np.zeros((shape_count, warp.parameter_count), np.float32), self.features)
        self.shifts = np.zeros((shape_count, 2 * dim, 1), np.float32)
        self.shifts[:, :dim, 0] = centres - (self.matrices.mT @ self.features)[:, :dim].mean(axis=2)


class JointWarp(DomainWarp):
    def __init__(self, parts: Sequence[PartWarp], join_samplings: Callable[[Sequence[Sampling]], Sampling]) -> None:
        columns = compute_block_slices(part.warp.parameter_count for part in parts)
        self._parts, self._join_samplings = list(zip(parts, columns, strict=True)), join_samplings
        self.parameter_count = columns[-1].stop

    def sample_features(self, parameters: Array, features: Array) -> Array:
        penalties = np.zeros(len(features))
        for part, columns in self._parts:
            penalties += part.size_fraction * part.warp.sample_features(
                part.gain * parameters[:, columns], part.features
            )
            features[..., part.point_slice] = part.matrices.mT @ part.features + part.shifts
        return penalties

    def limit_step(self, parameters: Array, step: Array) -> None:
        for part, columns in self._parts:
            part_step = part.gain * step[:, columns]
            part.warp.limit_step(part.gain * parameters[:, columns], part_step)
            step[:, columns] = part_step / part.gain

    def backpropagate_gradient(self, feature_gradient: Array) -> Array:
        # A part's warp adds the gradient of its full penalty, which is weighted here by its size fraction.
        gradients = [
            part.gain
            * part.size_fraction
            * part.warp.backpropagate_gradient(
                part.matrices / part.size_fraction @ feature_gradient[..., part.point_slice]
            )
            for part, _ in self._parts
        ]
        return np.concatenate(gradients, axis=1)

    def precondition_gradient(self, gradient: Array) -> Array:
        return np.concatenate(
            [part.warp.precondition_gradient(gradient[:, columns]) for part, columns in self._parts], axis=1
        )

    def build_sampling(self, parameters: Array) -> Sampling:
        return self._join_samplings(
            [part.warp.build_sampling(part.gain * parameters[:, columns]) for part, columns in self._parts]
        )
