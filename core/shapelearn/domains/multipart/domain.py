"""A cohort of multipart shapes. A coordinate is that on the part's domain, followed by the part's index."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from shapelearn.alignment.parts import PartLayout
from shapelearn.domains.base import Domain, DomainWarp, Sampling
from shapelearn.domains.multipart.warp import JointWarp, PartWarp
from shapelearn.shapes import Assembly
from shapelearn.shapes.arrays import Array, compute_block_slices
from shapelearn.shapes.assembly import concatenate_cells, find_part_cell_slices, find_part_point_slices, split_cells
from shapelearn.shapes.closest_point import BarycentricPoints, find_closest_points


@dataclass(frozen=True, eq=False)
class PartSampling:
    """One part's sampling, and the slices of the joint sampling's points and cells that it occupies."""

    domain: Domain
    sampling: Sampling
    point_slice: slice
    cell_slice: slice


class JointDomain(Domain):
    """`parts` holds one domain for each part of `shapes`. If `keeps_pose` is False, parts are aligned separately."""

    def __init__(self, shapes: Sequence[Assembly], parts: Sequence[Domain], keeps_pose: bool) -> None:
        self.shapes, self.parts, self.keeps_pose = shapes, parts, keeps_pose
        self.dim, self.coord_shape = parts[0].dim, (int(np.prod(parts[0].coord_shape)) + 1,)
        extents = np.array([part.extents for part in parts])
        sizes = (extents ** (self.dim - 1)).mean(axis=1)
        self._size_fractions = sizes / sizes.sum()
        self.extents = self._size_fractions @ extents

    def allocate_point_counts(self, point_count: int) -> list[int]:
        """Return each part's point count: half of the points by size, and half equally, so small parts keep detail."""
        cumulative_counts = np.cumsum(self._size_fractions + 1 / len(self.parts)) / 2 * point_count
        return np.diff(cumulative_counts.round().astype(int), prepend=0).tolist()

    def split_sampling(self, sampling: Sampling) -> list[PartSampling]:
        part_data = zip(self.parts, split_cells(sampling.cells), find_part_cell_slices(sampling.cells), strict=True)
        return [
            PartSampling(
                part,
                Sampling(local_cells, self._strip_part_index(sampling.domain_coords[:, point_slice])),
                point_slice,
                cell_slice,
            )
            for part, (point_slice, local_cells), cell_slice in part_data
        ]

    def get_part_coords(self, part_index: int, coords: Array) -> Array:
        """Return `coords` (..., k) on the domain of part `part_index`, with NaN for those on other parts."""
        return self._strip_part_index(np.where(coords[..., -1:] == part_index, coords, np.nan))

    def _strip_part_index(self, coords: Array) -> Array:
        return np.ascontiguousarray(coords[..., :-1] if self.parts[0].coord_shape else coords[..., 0])

    def _group_by_part(self, sampling: Sampling, coords: Array) -> Iterator[tuple[PartSampling, Array, Array]]:
        for part_index, part in enumerate(self.split_sampling(sampling)):
            if (part_mask := coords[:, -1] == part_index).any():
                yield part, part_mask, self._strip_part_index(coords[part_mask])

    def compute_points(self, coords: Array, shape_indices: Sequence[int] | None = None) -> Array:
        points = np.empty((*coords.shape[:2], self.dim))
        for part_index, part in enumerate(self.parts):
            part_mask = coords[..., -1] == part_index
            if (column_mask := part_mask.any(axis=0)).any():
                part_mask, column_coords = part_mask[:, column_mask, None], coords[:, column_mask]
                part_points = part.compute_points(
                    self._strip_part_index(np.where(part_mask, column_coords, column_coords[part_mask[..., 0]][0])),
                    shape_indices,
                )
                points[:, column_mask] = np.where(part_mask, part_points, points[:, column_mask])
        return points

    def compute_model_points(self, coords: Array) -> Array:
        points = self.compute_points(coords)
        return points if self.keeps_pose else self._build_layout(coords, points).arrange_parts(points)

    def _build_layout(self, coords: Array, points: Array) -> PartLayout:
        counts = np.bincount(coords[0, :, -1].astype(int), minlength=len(self.parts))
        return PartLayout.from_points(
            points, np.repeat(self._size_fractions / counts, counts), compute_block_slices(counts.tolist()), True
        )

    def compute_level_point_counts(self, point_count: int) -> list[int]:
        part_count = len(self.parts)
        return [
            part_count * level for level in self.parts[0].compute_level_point_counts(point_count // part_count)[:-1]
        ] + [point_count]

    def resample_uniformly(self, sampling: Sampling, point_count: int) -> Sampling:
        allocations = zip(self.split_sampling(sampling), self.allocate_point_counts(point_count), strict=True)
        return join_samplings(
            [part.domain.resample_uniformly(part.sampling, part_point_count) for part, part_point_count in allocations]
        )

    def build_warp(self, sampling: Sampling, mean: Array, fixed_mask: Array) -> DomainWarp:
        points, part_samplings = self.compute_points(sampling.domain_coords), self.split_sampling(sampling)
        rotations = np.broadcast_to(np.eye(self.dim), (len(part_samplings), len(points), self.dim, self.dim))
        if not self.keeps_pose:
            layout = self._build_layout(sampling.domain_coords, points)
            rotations = np.array([pose.rotations for pose in layout.compute_part_poses(points)])
            points = layout.arrange_parts(points)
        points = (points - points.mean(axis=1, keepdims=True)) / self.extents[:, None, None]
        part_warps = []
        for part, part_rotations, size_fraction in zip(part_samplings, rotations, self._size_fractions, strict=True):
            ratios = part.domain.extents / self.extents
            warp = part.domain.build_warp(
                part.sampling, mean[part.point_slice] / ratios.mean(), fixed_mask[:, part.point_slice]
            )
            part_warps.append(
                PartWarp(
                    warp,
                    part.point_slice,
                    size_fraction,
                    ratios,
                    part_rotations,
                    points[:, part.point_slice].mean(axis=1),
                )
            )
        return JointWarp(part_warps, join_samplings)

    def project_points(self, shape_index: int, points: Array) -> Array:
        assembly = self.shapes[shape_index]
        corners = assembly.cells[find_closest_points(assembly.points, assembly.cells, points).cells, 0]
        part_indices = np.searchsorted(
            [point_slice.stop for point_slice in find_part_point_slices(assembly.cells)], corners, side="right"
        )
        coords = np.empty((len(points), *self.coord_shape))
        for part_index in np.unique(part_indices):
            part_coords = self.parts[part_index].project_points(shape_index, points[part_indices == part_index])
            coords[part_indices == part_index] = _append_part_index(part_index, part_coords[None])[0]
        return coords

    def locate_in_cells(self, sampling: Sampling, shape_index: int, coords: Array) -> BarycentricPoints:
        barycentric_points = BarycentricPoints(np.empty(len(coords), int), np.empty((len(coords), self.dim)))
        for part, part_mask, part_coords in self._group_by_part(sampling, coords):
            part_points = part.domain.locate_in_cells(part.sampling, shape_index, part_coords)
            barycentric_points.cells[part_mask] = part_points.cells + part.cell_slice.start
            barycentric_points.weights[part_mask] = part_points.weights
        return barycentric_points

    def interpolate_coords(self, sampling: Sampling, barycentric_points: BarycentricPoints) -> Array:
        coords = np.empty((len(sampling.domain_coords), len(barycentric_points.cells), *self.coord_shape))
        for part_index, part in enumerate(self.split_sampling(sampling)):
            part_mask = (barycentric_points.cells >= part.cell_slice.start) & (
                barycentric_points.cells < part.cell_slice.stop
            )
            part_points = BarycentricPoints(
                barycentric_points.cells[part_mask] - part.cell_slice.start, barycentric_points.weights[part_mask]
            )
            coords[:, part_mask] = _append_part_index(
                part_index, part.domain.interpolate_coords(part.sampling, part_points)
            )
        return coords

    def find_free_samples(self, sampling: Sampling, shape_index: int, coords: Array, used_indices: Array) -> Array:
        samples = np.empty(len(coords), int)
        for part, part_mask, part_coords in self._group_by_part(sampling, coords):
            offset = part.point_slice.start
            part_used_indices = used_indices[
                (used_indices >= part.point_slice.start) & (used_indices < part.point_slice.stop)
            ]
            samples[part_mask] = offset + part.domain.find_free_samples(
                part.sampling, shape_index, part_coords, part_used_indices - offset
            )
        return samples

    def warp_to_targets(self, sampling: Sampling, shape_index: int, samples: Array, targets: Array) -> Array:
        """Warp each part separately, ignoring any target that is on a different part from its sample."""
        coords = sampling.domain_coords[shape_index].copy()
        same_part_mask = coords[samples, -1] == targets[:, -1]
        for part, part_mask, part_targets in self._group_by_part(
            Sampling(sampling.cells, coords[None]), targets[same_part_mask]
        ):
            moved = part.domain.warp_to_targets(
                part.sampling, 0, samples[same_part_mask][part_mask] - part.point_slice.start, part_targets
            )
            coords[part.point_slice, :-1] = moved.reshape(len(moved), -1)
        return coords

    def find_folded_shapes(self, sampling: Sampling) -> Array:
        return np.asarray(
            np.any([part.domain.find_folded_shapes(part.sampling) for part in self.split_sampling(sampling)], axis=0)
        )


def join_samplings(samplings: Sequence[Sampling]) -> Sampling:
    """Return the joint sampling that concatenates the parts' `samplings`."""
    coords = [_append_part_index(part_index, sampling.domain_coords) for part_index, sampling in enumerate(samplings)]
    return Sampling(concatenate_cells([sampling.cells for sampling in samplings]), np.concatenate(coords, axis=1))


def _append_part_index(part_index: int, coords: Array) -> Array:
    coords = np.atleast_3d(coords)
    return np.insert(coords, coords.shape[2], part_index, axis=2)
