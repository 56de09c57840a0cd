"""Re-parameterisation of curves by scaling the steps between their samples."""

from collections.abc import Callable

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.threads import map_slices
from shapelearn.domains.base import DomainWarp, Sampling
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array, normalise_vectors


def compute_directions(coords: Array) -> Array:
    """Return 1 for each shape that is sampled in the direction of its vertices and -1 otherwise, as (shapes, 1)."""
    return np.sign(coords[..., -1:] - coords[..., :1])


def compute_steps(coords: Array, closed: bool) -> Array:
    """Return the fraction of arc length that each segment spans. It is negative where samples are out of order."""
    directions = compute_directions(coords)
    return directions * np.diff(np.concatenate([coords, coords[..., :1] + directions], axis=-1) if closed else coords)


def compute_fractional_indices(sample_coords: Array, coords: Array, closed: bool) -> Array:
    """Return the fractional index of `coords` in one shape's `sample_coords`: 2.5 is midway between samples 2 and 3."""
    arc_positions = (coords - sample_coords[0]) * compute_directions(sample_coords)
    sample_positions = np.r_[0, np.cumsum(compute_steps(sample_coords, closed))]
    return np.asarray(
        np.interp(arc_positions % 1 if closed else arc_positions, sample_positions, np.arange(len(sample_positions)))
    )


_TABLE_STEP_COUNT = 2048
_NORMAL_SIGMA = 0.016
"""The standard deviation of the Gaussian that smooths the normals, as a fraction of the length."""
_FINE_SCALE, _FINEST_SCALE = 0.08, 0.005
"""Warps narrower than these fractions of the length are damped, because strain and bending penalise them most."""
_LONG_STEP, _LONG_STEP_WEIGHT = 4.0, 10.0
"""Steps above this multiple of uniform spacing are penalised, or samples would skip a thin branch of a few shapes."""
_SAMPLES_PER_BATCH = 1 << 16
"""The number of samples in one thread's task."""
_MIN_STEP_FRACTION = 1e-6
"""The minimum step, as a fraction of uniform spacing. The ends of a shorter step would coincide when exported."""


def build_feature_table(curve: Curve) -> Array:
    """Return positions in extents and smoothed normals (steps + 1, 4), at uniform fractions of arc length."""
    sigma = round(_NORMAL_SIGMA * _TABLE_STEP_COUNT)
    window = np.exp(-0.5 * np.linspace(-3, 3, 6 * sigma + 2) ** 2)
    points = curve.interpolate_points(np.linspace(0, 1, _TABLE_STEP_COUNT + 1)) / curve.length
    tangents = np.diff(points, axis=0)
    padding = ((3 * sigma + 1,) * 2, (0, 0))
    tangents = np.pad(tangents, padding, "wrap") if curve.closed else np.pad(tangents, padding)
    x, y = (np.convolve(axis, window, "valid") for axis in tangents.T)
    return np.column_stack([points - points.mean(axis=0), normalise_vectors(np.column_stack([y, -x]))]).astype(
        np.float32
    )


class CurveWarp(DomainWarp):
    """Scales each step by an exponential, so that samples cannot change order.

    Fixed samples divide a curve into arcs, and the steps are normalised to preserve each arc's length. The last
    parameter moves the origin of a closed curve that has no fixed sample.
    """

    def __init__(self, tables: Array, closed: bool, sampling: Sampling, fixed_mask: Array) -> None:
        self._tables, self._closed, self._cells = tables, closed, sampling.cells
        self._directions = compute_directions(sampling.domain_coords)[:, 0]
        self._initial_steps = compute_steps(sampling.domain_coords, closed)
        shape_count, step_count = self._initial_steps.shape
        self.parameter_count = step_count + 1 if closed else step_count
        arcs, fixed_counts = np.cumsum(fixed_mask, axis=1)[:, :step_count], fixed_mask.sum(axis=1, keepdims=True)
        self._arcs = np.ascontiguousarray(arcs % fixed_counts.clip(1) if closed else arcs, np.uint16)
        self._has_free_origin = closed & (fixed_counts[:, 0] == 0)
        # The origin is the weighted mean of the sample coordinates.
        self._origin_weights = np.where(fixed_counts, fixed_mask, 1) / np.where(
            fixed_counts, fixed_counts, fixed_mask.shape[1]
        )
        if not closed:
            self._origin_weights[:] = np.arange(fixed_mask.shape[1]) == 0
        self._origins = (self._origin_weights * sampling.domain_coords).sum(axis=1)
        # A step's logarithm is the derivative of the displacement; the gains compensate for that at low frequencies.
        frequencies = np.pi * (2 * np.arange(step_count // 2 + 1) if closed else np.arange(step_count + 1))
        self._gains = (
            np.sqrt(step_count)
            * frequencies
            / np.hypot(1, _FINE_SCALE * frequencies)
            / np.hypot(1, _FINEST_SCALE * frequencies)
        )
        self._min_steps = np.minimum(_MIN_STEP_FRACTION / step_count, self._initial_steps / 2)
        self._steps = np.empty_like(self._initial_steps)
        self._slopes = np.empty((shape_count, 4, fixed_mask.shape[1]), np.float32)

    def _map_batches(self, function: Callable[[slice], Array]) -> Array:
        return np.concatenate(
            map_slices(function, len(self._steps), max(_SAMPLES_PER_BATCH // self.parameter_count, 1))
        )

    def _apply_filter(self, values: Array) -> Array:
        values = values[:, : len(self._cells)]
        periodic = values if self._closed else np.concatenate([values, values[:, ::-1]], axis=1)
        spectrum = np.fft.rfft(periodic, norm="ortho")
        spectrum *= self._gains.astype(values.dtype)
        return np.fft.irfft(spectrum, periodic.shape[1], norm="ortho")[:, : values.shape[1]]

    def _compute_coords(self, parameters: Array, batch: slice, steps: Array) -> Array:
        """Return the coordinates of the shapes in `batch`, and write their steps to `steps[batch]`."""
        np.multiply(self._initial_steps[batch], np.exp(self._apply_filter(parameters[batch])), out=steps[batch])
        origins = (
            self._origins[batch]
            + self._directions[batch] * self._has_free_origin[batch] * parameters[batch, self.parameter_count - 1]
        )
        coords = _integrate_steps(
            steps[batch],
            self._initial_steps[batch],
            self._arcs[batch],
            self._origin_weights[batch],
            origins,
            self._directions[batch],
        )
        if not self._closed:
            coords[:, 0] = np.where(self._directions[batch] < 0, 1.0, 0.0)
            coords[:, -1] = np.where(self._directions[batch] > 0, 1.0, 0.0)
        return coords

    def sample_features(self, parameters: Array, features: Array) -> Array:
        def sample_batch(batch: slice) -> Array:
            coords = self._compute_coords(parameters, batch, self._steps)
            if self._closed:
                coords -= np.floor(coords)
            _interpolate_features(
                self._tables[batch], coords, self._directions[batch], features[batch], self._slopes[batch]
            )
            excess = self._compute_step_excess(batch)
            penalties = _LONG_STEP_WEIGHT * len(self._steps) / excess.shape[1] * np.vecdot(excess, excess)
            return np.where((self._steps[batch] > self._min_steps[batch]).all(axis=1), penalties, np.inf)

        return self._map_batches(sample_batch)

    def _compute_step_excess(self, batch: slice) -> Array:
        return np.asarray((self._steps[batch] * (self._steps.shape[1] / _LONG_STEP) - 1).clip(0))

    def limit_step(self, parameters: Array, step: Array) -> None:
        step /= self._map_batches(lambda batch: abs(self._apply_filter(step[batch])).max(axis=1, keepdims=True)).clip(1)

    def backpropagate_gradient(self, feature_gradient: Array) -> Array:
        def backpropagate_batch(batch: slice) -> Array:
            coord_gradient = np.einsum("icp,icp->ip", feature_gradient[batch], self._slopes[batch])
            excess = self._compute_step_excess(batch)
            if excess.any():
                # An open curve has one more sample than steps.
                padding = ((0, 0), (0, 0 if self._closed else 1))
                step_gradient = np.pad(2 * _LONG_STEP_WEIGHT / _LONG_STEP * excess, padding)
                coord_gradient += np.roll(step_gradient, 1, axis=1) - step_gradient
            log_step_gradient = _compute_log_step_gradient(
                coord_gradient, self._steps[batch], self._arcs[batch], self._origin_weights[batch]
            )
            origin_gradient = coord_gradient.sum(axis=1) * self._has_free_origin[batch]
            return np.column_stack([self._apply_filter(log_step_gradient), origin_gradient])[:, : self.parameter_count]

        return self._map_batches(backpropagate_batch)

    def build_sampling(self, parameters: Array) -> Sampling:
        return Sampling(self._cells, self._compute_coords(parameters, slice(None), np.empty_like(self._steps)))


@compile_kernel
def _integrate_steps(
    steps: Array, initial_steps: Array, arcs: Array, origin_weights: Array, origins: Array, directions: Array
) -> Array:
    """Scale `steps` in place to preserve each arc's length, and return the coordinates that their sums give."""
    coords, sums = np.empty(origin_weights.shape), np.empty((2, origin_weights.shape[1] + 1))
    for shape_index in range(len(steps)):
        _sum_over_arcs(initial_steps[shape_index], arcs[shape_index], sums[0])
        _sum_over_arcs(steps[shape_index], arcs[shape_index], sums[1])
        position = origin = 0.0
        for point in range(origin_weights.shape[1]):
            coords[shape_index, point] = position
            origin += origin_weights[shape_index, point] * position
            if point < steps.shape[1]:
                steps[shape_index, point] *= sums[0, arcs[shape_index, point]] / sums[1, arcs[shape_index, point]]
                position += steps[shape_index, point]
        for point in range(origin_weights.shape[1]):
            coords[shape_index, point] = origins[shape_index] + directions[shape_index] * (
                coords[shape_index, point] - origin
            )
    return coords


@compile_kernel
def _compute_log_step_gradient(coord_gradient: Array, steps: Array, arcs: Array, origin_weights: Array) -> Array:
    """Return the gradient with respect to the logarithms of the steps passed to `_integrate_steps`."""
    gradient, unnormalised = np.empty(steps.shape, coord_gradient.dtype), np.empty(steps.shape[1])
    sums = np.empty((2, origin_weights.shape[1] + 1))
    for shape_index in range(len(steps)):
        origin_gradient = step_gradient = 0.0
        for point in range(coord_gradient.shape[1]):
            origin_gradient += coord_gradient[shape_index, point]
        for step in range(len(unnormalised)):
            step_gradient += origin_gradient * origin_weights[shape_index, step] - coord_gradient[shape_index, step]
            unnormalised[step] = step_gradient * steps[shape_index, step]
        _sum_over_arcs(unnormalised, arcs[shape_index], sums[0])
        _sum_over_arcs(steps[shape_index], arcs[shape_index], sums[1])
        for step in range(len(unnormalised)):
            gradient[shape_index, step] = (
                unnormalised[step]
                - steps[shape_index, step] * sums[0, arcs[shape_index, step]] / sums[1, arcs[shape_index, step]]
            )
    return gradient


@compile_inline
def _sum_over_arcs(values: Array, arcs: Array, sums: Array) -> None:
    for arc in range(len(sums)):
        sums[arc] = 0
    partial_sum = 0.0
    for step in range(len(values)):
        partial_sum += values[step]
        if step == len(values) - 1 or arcs[step + 1] != arcs[step]:
            sums[arcs[step]] += partial_sum
            partial_sum = 0.0


@compile_kernel
def _interpolate_features(tables: Array, fractions: Array, directions: Array, features: Array, slopes: Array) -> None:
    """Fill `features` by linear interpolation in `tables`, and `slopes` with derivatives in the sampling direction."""
    point_count = fractions.shape[1]
    indices, weights = np.empty(point_count, np.uint32), np.empty(point_count, features.dtype)
    for shape_index in range(len(tables)):
        for point in range(point_count):
            position = fractions[shape_index, point] * _TABLE_STEP_COUNT
            index = min(max(int(position), 0), _TABLE_STEP_COUNT - 1)
            indices[point], weights[point] = index, position - index
        for channel in range(4):
            sign = np.float32(directions[shape_index] if channel >= 2 else 1)
            slope_factor = np.float32(sign * directions[shape_index] * _TABLE_STEP_COUNT)
            for point in range(point_count):
                base = tables[shape_index, indices[point], channel]
                difference = tables[shape_index, indices[point] + np.uint32(1), channel] - base
                features[shape_index, channel, point], slopes[shape_index, channel, point] = (
                    sign * (base + difference * weights[point]),
                    slope_factor * difference,
                )
