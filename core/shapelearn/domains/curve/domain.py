"""A cohort of curves on the line or the circle."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shapelearn.domains.base import Domain, DomainWarp, Sampling
from shapelearn.domains.curve.warp import (
    CurveWarp,
    build_feature_table,
    compute_directions,
    compute_fractional_indices,
    compute_steps,
)
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import BarycentricPoints
from shapelearn.shapes.curve import make_segments

_COARSEST_POINT_COUNT = 64
_END_MARGIN = 1e-5
"""The end samples of an open curve are fixed, so projected coordinates are kept this far from the ends."""


class CurveDomain(Domain):
    """Curves parameterised by arc length: open curves on the line, and closed curves on the circle."""

    dim = 2
    coord_shape = ()

    def __init__(self, curves: Sequence[Curve]) -> None:
        self.curves = curves
        self.closed = curves[0].closed
        self.extents = np.array([curve.length for curve in curves])

    def get_uniform_coords(self, point_count: int) -> Array:
        return np.linspace(0, 1, point_count, endpoint=not self.closed)

    def build_sampling(self, coords: Array) -> Sampling:
        """Return the sampling that joins `coords` (shapes, points) in order."""
        return Sampling(make_segments(coords.shape[1], self.closed), coords)

    def compute_points(self, coords: Array, shape_indices: Sequence[int] | None = None) -> Array:
        curves = self.curves if shape_indices is None else [self.curves[shape_index] for shape_index in shape_indices]
        return np.array([curve.interpolate_points(fractions) for curve, fractions in zip(curves, coords, strict=True)])

    def compute_level_point_counts(self, point_count: int) -> list[int]:
        return [point_count >> k for k in range(max(point_count // _COARSEST_POINT_COUNT, 1).bit_length())][::-1]

    def resample_uniformly(self, sampling: Sampling, point_count: int) -> Sampling:
        steps, uniform_coords = compute_steps(sampling.domain_coords, self.closed), self.get_uniform_coords(point_count)
        cumulative_coords = np.cumsum(
            np.c_[sampling.domain_coords[:, 0], steps * compute_directions(sampling.domain_coords)], axis=1
        )
        mean_cumulative_steps = np.r_[0, np.cumsum(steps.mean(axis=0))]
        return self.build_sampling(
            np.array([np.interp(uniform_coords, mean_cumulative_steps, row) for row in cumulative_coords])
        )

    @cached_property
    def _feature_tables(self) -> Array:
        return np.array([build_feature_table(curve) for curve in self.curves])

    def build_warp(self, sampling: Sampling, mean: Array, fixed_mask: Array) -> DomainWarp:
        return CurveWarp(self._feature_tables, self.closed, sampling, fixed_mask)

    def find_folded_shapes(self, sampling: Sampling) -> Array:
        return ~(compute_steps(sampling.domain_coords, self.closed).min(axis=1) > 0)

    def project_points(self, shape_index: int, points: Array) -> Array:
        fractions = self.curves[shape_index].find_closest_fractions(points)
        return fractions.clip(0.0 if self.closed else _END_MARGIN, 1 - _END_MARGIN)

    def locate_in_cells(self, sampling: Sampling, shape_index: int, coords: Array) -> BarycentricPoints:
        indices = compute_fractional_indices(sampling.domain_coords[shape_index], coords, self.closed)
        cells = np.minimum(indices.astype(int), len(sampling.cells) - 1)
        return BarycentricPoints(cells, np.column_stack([1 - (indices - cells), indices - cells]))

    def interpolate_coords(self, sampling: Sampling, barycentric_points: BarycentricPoints) -> Array:
        steps = compute_steps(sampling.domain_coords, self.closed) * compute_directions(sampling.domain_coords)
        return np.asarray(
            sampling.domain_coords[:, barycentric_points.cells]
            + steps[:, barycentric_points.cells] * barycentric_points.weights[:, 1]
        )

    def find_free_samples(self, sampling: Sampling, shape_index: int, coords: Array, used_indices: Array) -> Array:
        free_indices = np.setdiff1d(np.arange(0 if self.closed else 1, len(sampling.cells)), used_indices)
        indices = compute_fractional_indices(sampling.domain_coords[shape_index], coords, self.closed)
        order, ranks = np.argsort(indices), np.arange(len(coords))
        nearest_ranks = np.interp(indices[order], free_indices, np.arange(len(free_indices))).round().astype(int)
        # Coordinates with the same nearest sample are assigned successive samples, in order.
        distinct_ranks = (
            np.minimum(np.maximum.accumulate(nearest_ranks - ranks), len(free_indices) - len(coords)) + ranks
        )
        return np.asarray(free_indices[distinct_ranks][np.argsort(order)])

    def warp_to_targets(self, sampling: Sampling, shape_index: int, samples: Array, targets: Array) -> Array:
        """Scale each arc between `samples` uniformly. If `targets` are out of order, change nothing."""
        coords, order = sampling.domain_coords[shape_index], np.argsort(samples)
        direction = compute_directions(coords)
        knots, targets = direction * coords[samples[order]], direction * targets[order]
        if self.closed:
            first_target = knots[0] + (targets[0] - knots[0] + 0.5) % 1 - 0.5
            targets = first_target + (targets - targets[0]) % 1
            knots, targets = (np.r_[values[-1] - 1, values, values[0] + 1] for values in (knots, targets))
        else:
            knots, targets = (
                np.r_[direction * coords[0], interior_values, direction * coords[-1]]
                for interior_values in (knots, targets)
            )
        is_ordered = (np.diff(targets) > 0).all()
        return np.asarray(direction * np.interp(direction * coords, knots, targets) if is_ordered else coords)
