"""Re-parameterisation of surfaces by displacing each sample on its shape's domain."""

from functools import cached_property
from math import ceil

import numpy as np

from shapelearn.compute.banded import BandedSolver
from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.threads import map_slices, run_on_ranges
from shapelearn.domains.base import DomainWarp, Sampling
from shapelearn.domains.surface.atlas import Atlas
from shapelearn.domains.surface.barrier import ONSET_AREA_FRACTION, compute_barrier, limit_steps
from shapelearn.domains.surface.coordinates import compute_determinants
from shapelearn.domains.surface.displacement import compute_stencils, displace_samples, fill_frames
from shapelearn.domains.surface.patches import (
    PATCH_ROW_COUNT,
    add_parameter_gradient,
    find_stale_samples,
    interpolate_features,
    update_patches,
)
from shapelearn.domains.surface.preconditioner import MAX_SMOOTHED_POINT_COUNT, build_smoother
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.topology import find_boundary_neighbours
from shapelearn.shapes.triangles import build_vertex_rings

_SHAPES_PER_SMOOTHING_BATCH = 64


class SurfaceWarp(DomainWarp):
    """A point's two parameters are a tangential step on the mean surface, mapped to each shape's domain.

    Steps measured on the surface remain well conditioned where the map is distorted.
    """

    def __init__(self, atlas: Atlas, sampling: Sampling, mean: Array, fixed_mask: Array) -> None:
        self._atlas, self._origins, self._cells = atlas, sampling.domain_coords, sampling.cells
        shape_count, point_count, _ = sampling.domain_coords.shape
        self.parameter_count = 2 * point_count
        ring_starts, rings = build_vertex_rings(self._cells, point_count)
        stencils, self._tangents = compute_stencils(
            mean, ring_starts, rings, find_boundary_neighbours(self._cells, point_count)
        )
        stencils /= np.repeat(np.sqrt(compute_point_weights(mean, self._cells)), np.diff(ring_starts))[:, None]
        self._mean = mean
        self._frames = np.empty((shape_count, 2 * point_count, 3), np.float32)
        run_on_ranges(
            fill_frames, fixed_mask.shape, atlas.periods, self._origins, ring_starts, rings, stencils, self._frames
        )
        self._frames[np.repeat(fixed_mask, 2, axis=1)] = 0
        mean_determinants = np.mean(
            [compute_determinants(atlas.periods, coords, self._cells) for coords in self._origins], axis=0
        )
        self._onsets = ONSET_AREA_FRACTION * mean_determinants
        self._faces = np.full((shape_count, point_count), -1, np.int32)
        # Pad the rows: with a length that is a power of two they would map to the same cache sets.
        self._patches = np.zeros((shape_count, PATCH_ROW_COUNT, point_count | 16), np.float32)
        self._barrier_gradient = np.empty((shape_count, self.parameter_count), np.float32)

    def sample_features(self, parameters: Array, features: Array) -> Array:
        penalties, self._last_parameters = np.empty(len(features)), parameters
        run_on_ranges(
            _sample_features,
            self._origins.shape,
            self._atlas,
            self._origins,
            self._frames,
            self._cells,
            self._onsets,
            parameters,
            self._faces,
            self._patches,
            features,
            penalties,
            self._barrier_gradient,
        )
        return penalties

    def limit_step(self, parameters: Array, step: Array) -> None:
        periods = self._atlas.periods
        run_on_ranges(
            limit_steps,
            self._origins.shape,
            periods,
            self._origins,
            self._frames,
            self._cells,
            self._onsets,
            parameters,
            step,
        )

    def backpropagate_gradient(self, feature_gradient: Array) -> Array:
        gradient = self._barrier_gradient / np.float32(len(feature_gradient))
        run_on_ranges(
            add_parameter_gradient,
            self._origins.shape,
            self._patches,
            self._last_parameters,
            feature_gradient,
            gradient,
        )
        return gradient

    @cached_property
    def _smoother(self) -> BandedSolver:
        return build_smoother(self._mean, self._cells, self._tangents.reshape(-1, 2, 3))

    def precondition_gradient(self, gradient: Array) -> Array:
        if len(self._mean) > MAX_SMOOTHED_POINT_COUNT:
            return gradient
        solve, shape_count = self._smoother.solve, len(gradient)
        batch_size = ceil(shape_count / ceil(shape_count / _SHAPES_PER_SMOOTHING_BATCH))
        return np.concatenate(map_slices(lambda batch: solve(gradient[batch]), shape_count, batch_size))

    def build_sampling(self, parameters: Array) -> Sampling:
        coords = np.empty_like(self._origins)
        for shape_index, shape_parameters in enumerate(parameters):
            displace_samples(
                self._atlas.periods,
                self._origins[shape_index],
                self._frames[shape_index],
                shape_parameters,
                coords[shape_index],
            )
        return Sampling(self._cells, coords)


@compile_kernel
def _sample_features(
    start: int,
    stop: int,
    atlas: Atlas,
    origins: Array,
    frames: Array,
    cells: Array,
    onsets: Array,
    parameters: Array,
    faces: Array,
    patches: Array,
    features: Array,
    penalties: Array,
    barrier_gradient: Array,
) -> None:
    point_count, periods = origins.shape[1], atlas.periods
    coords, weights, stale_indices = (
        np.empty((point_count, 3)),
        np.empty((3, point_count), parameters.dtype),
        np.empty(point_count, np.uint32),
    )
    for shape_index in range(start, stop):
        origin, frame, shape_parameters = origins[shape_index], frames[shape_index], parameters[shape_index]
        displace_samples(periods, origin, frame, shape_parameters, coords)
        penalties[shape_index] = compute_barrier(
            periods, origin, frame, coords, cells, onsets, barrier_gradient[shape_index]
        )
        if penalties[shape_index] < np.inf:
            stale_count = find_stale_samples(patches[shape_index], shape_parameters, weights, stale_indices)
            update_patches(
                atlas,
                shape_index,
                origin,
                frame,
                coords,
                faces[shape_index],
                stale_indices[:stale_count],
                patches[shape_index],
            )
            interpolate_features(patches[shape_index], shape_parameters, weights, features[shape_index])
