"""A cohort of surfaces on one of the surface domains."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from shapelearn.alignment.procrustes import align_to_target
from shapelearn.compute.progress import check_cancelled
from shapelearn.compute.threads import run_on_ranges
from shapelearn.domains.base import Domain, DomainWarp, Sampling
from shapelearn.domains.surface.atlas import Atlas, build_atlas, interpolate_vertex_values, locate_coords
from shapelearn.domains.surface.coordinates import Periods, blend_coords, compute_determinants, compute_offsets
from shapelearn.domains.surface.decimation import MeshLayer
from shapelearn.domains.surface.landmark_warp import warp_to_targets
from shapelearn.domains.surface.remeshing import equalise_spacing, split_longest_edges
from shapelearn.domains.surface.warp import SurfaceWarp
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.cells import compute_point_weights
from shapelearn.shapes.closest_point import BarycentricPoints, find_closest_points
from shapelearn.shapes.coordinate_systems import convert_ras_lps
from shapelearn.shapes.triangles import find_opposite_corners

_COARSEST_POINT_COUNT = 256
_LEVEL_GROWTH_FACTOR = 3.0
_FINAL_PASS_COUNT = 2
_SWEEPS_PER_PASS = 2
_MAX_AVERAGED_SHAPES = 32
_BOUNDARY_TOLERANCE = 1e-6


class SurfaceDomain(Domain):
    """Surfaces on one domain, whose geometry a subclass defines through the abstract methods.

    `maps` holds the domain coordinates of each surface's vertices. `in_lps` says which surfaces have LPS axes.
    """

    dim = 3
    coord_shape = (3,)
    name: ClassVar[str]
    periods: ClassVar[Periods]
    area: ClassVar[float]
    is_flat: ClassVar[bool] = False
    """Whether the domain is a periodic square (cylinder or torus), as opposed to all or half of the unit sphere."""
    relaxes_initial_map: ClassVar[bool] = True
    """Whether the layer of `build_initial_map` is relaxed before finer layers are inserted."""
    removes_twist: ClassVar[bool] = False
    """Whether `map_surface` applies `remove_twist`, which requires the complete sphere."""

    def __init__(self, surfaces: Sequence[Surface], maps: Sequence[Array], in_lps: Sequence[bool]) -> None:
        self._in_lps = np.array(in_lps, bool)
        self.surfaces, self.maps = surfaces, maps
        self._atlas = build_atlas(self.periods, surfaces, maps)
        self.extents = np.sqrt([surface.area for surface in surfaces])

    @staticmethod
    @abstractmethod
    def build_initial_map(layers: list[MeshLayer]) -> tuple[int, Array]:
        """Return the index of the layer from which mapping starts, and one-to-one coordinates for its vertices."""

    @staticmethod
    @abstractmethod
    def compute_face_areas(coords: Array, faces: Array) -> Array:
        """Return each face's signed area on the domain."""

    @staticmethod
    @abstractmethod
    def get_uniform_coords() -> Array:
        """Return 642 coordinates of uniform density. The first 42 and the first 162 also cover the domain."""

    @abstractmethod
    def build_coarse_mesh(self, shape_index: int, max_point_count: int, seed: int) -> tuple[Array, Array]:
        """Return the coordinates and faces of a regular mesh of the domain, proportioned to suit one shape."""

    @staticmethod
    @abstractmethod
    def apply_best_symmetry(coords: Array, uniform_coords: Array, matches: Array) -> Array:
        """Transform `coords` by each shape's domain symmetry that best maps `uniform_coords` to its `matches`."""

    @staticmethod
    @abstractmethod
    def embed_coords(coords: Array) -> Array:
        """Return the positions in 3D at which `coords` are drawn."""

    @staticmethod
    def compute_boundary_weights(coords: Array) -> Array:
        """Return a weight for each component of `coords`: 0 where changing it would cross a boundary, rising to 1."""
        return np.ones_like(coords)

    @classmethod
    def is_bijective(cls, coords: Array, faces: Array) -> bool:
        """Return whether a mesh is one-to-one on the domain: no face is flipped, and the total areas agree."""
        has_no_flips = (compute_determinants(cls.periods, coords, faces) > 0).all()
        return bool(has_no_flips and abs(cls.compute_face_areas(coords, faces).sum() / cls.area - 1) < 1e-4)

    def compute_uniform_features(self) -> Array:
        """Return every shape's features at the uniform coordinates."""
        return self.compute_features(np.tile(self.get_uniform_coords(), (len(self.extents), 1, 1)))

    def compute_points(self, coords: Array, shape_indices: Sequence[int] | None = None) -> Array:
        atlas = (
            self._atlas if shape_indices is None else self._atlas._replace(grid=self._atlas.grid[list(shape_indices)])
        )
        return _interpolate_values(atlas, atlas.vertices, coords)

    def compute_features(self, coords: Array) -> Array:
        """Return positions in extents and smoothed normals (shapes, points, 6).

        LPS is converted to RAS, because a shape's orientation in the scanner is evidence of its pose and side.
        """
        features = _interpolate_values(self._atlas, self._atlas.features, coords)
        features[self._in_lps] *= np.tile(convert_ras_lps(np.ones(3)), 2)
        return features

    def convert_rotations_to_ras(self, rotations: Array) -> Array:
        """Convert rotations of the shapes' points to the equivalent rotations of their features."""
        return np.where(self._in_lps[:, None, None], convert_ras_lps(rotations.mT).mT, rotations)

    def compute_level_point_counts(self, point_count: int) -> list[int]:
        if point_count <= _COARSEST_POINT_COUNT * 1.5:
            return [point_count]
        level_count = 1 + max(round(np.log(point_count / _COARSEST_POINT_COUNT) / np.log(_LEVEL_GROWTH_FACTOR)), 1)
        return [
            round(level_point_count)
            for level_point_count in np.geomspace(_COARSEST_POINT_COUNT, point_count, level_count)
        ]

    def resample_uniformly(self, sampling: Sampling, point_count: int) -> Sampling:
        faces, coords, mean = sampling.cells.copy(), sampling.domain_coords.transpose(1, 0, 2).copy(), None
        remaining_passes = _FINAL_PASS_COUNT
        while len(coords) < point_count or remaining_passes:
            mean = self._estimate_mean(coords, faces, mean)
            if len(coords) < point_count:
                mean, coords, faces = split_longest_edges(self.periods, mean, coords, faces, point_count - len(coords))
            else:
                remaining_passes -= 1
            for _ in range(_SWEEPS_PER_PASS):
                check_cancelled()
                equalise_spacing(self.periods, mean, coords, faces)
        return Sampling(faces, coords.transpose(1, 0, 2).copy())

    def _estimate_mean(self, coords: Array, faces: Array, estimate: Array | None) -> Array:
        # The mean only guides the spacing, so a large cohort is subsampled uniformly in order of size.
        shape_indices = np.sort(np.argsort(self.extents)[:: -(-len(self.extents) // _MAX_AVERAGED_SHAPES)])
        points = self.compute_points(coords[:, shape_indices].transpose(1, 0, 2), shape_indices.tolist())
        # Without an estimate, start from the first shape and iterate twice to remove its bias.
        for _ in range(2 if estimate is None else 1):
            target = points[0] if estimate is None else estimate
            estimate = (
                align_to_target(points, target, compute_point_weights(target, faces), 1.0).apply(points).mean(axis=0)
            )
        return np.asarray(estimate)

    def build_warp(self, sampling: Sampling, mean: Array, fixed_mask: Array) -> DomainWarp:
        return SurfaceWarp(self._atlas, sampling, mean, fixed_mask)

    def project_points(self, shape_index: int, points: Array) -> Array:
        surface = self.surfaces[shape_index]
        barycentric_points = find_closest_points(surface.vertices, surface.faces, points)
        return blend_coords(
            self.periods, self.maps[shape_index][surface.faces[barycentric_points.cells]], barycentric_points.weights
        )

    def locate_in_cells(self, sampling: Sampling, shape_index: int, coords: Array) -> BarycentricPoints:
        neighbours = find_opposite_corners(sampling.cells, sampling.point_count).reshape(-1, 3) // 3
        sample_coords = np.array(sampling.domain_coords[shape_index])
        return BarycentricPoints(
            *locate_coords(self.periods, sample_coords, np.array(sampling.cells), neighbours, np.array(coords))
        )

    def interpolate_coords(self, sampling: Sampling, barycentric_points: BarycentricPoints) -> Array:
        return blend_coords(
            self.periods,
            sampling.domain_coords[:, sampling.cells[barycentric_points.cells]],
            barycentric_points.weights,
        )

    def find_free_samples(self, sampling: Sampling, shape_index: int, coords: Array, used_indices: Array) -> Array:
        sample_coords, samples = sampling.domain_coords[shape_index], []
        distances = np.linalg.norm(compute_offsets(self.periods, coords[:, None], sample_coords), axis=2)
        # A sample can neither leave a boundary nor move onto one.
        distances += 10 * (self._is_on_boundary(coords)[:, None] != self._is_on_boundary(sample_coords))
        distances[:, used_indices] = np.inf
        for coord_distances in distances:
            samples.append(coord_distances.argmin())
            distances[:, samples[-1]] = np.inf
        return np.array(samples)

    def _is_on_boundary(self, coords: Array) -> Array:
        return np.asarray(self.compute_boundary_weights(coords).min(axis=1) < _BOUNDARY_TOLERANCE)

    def warp_to_targets(self, sampling: Sampling, shape_index: int, samples: Array, targets: Array) -> Array:
        coords = sampling.domain_coords[shape_index]
        boundary_weights = self.compute_boundary_weights(coords)
        return warp_to_targets(
            self.periods,
            coords,
            sampling.cells,
            samples,
            targets,
            boundary_weights * (boundary_weights >= _BOUNDARY_TOLERANCE),
        )

    def find_folded_shapes(self, sampling: Sampling) -> Array:
        return np.array([not self.is_bijective(coords, sampling.cells) for coords in sampling.domain_coords])


def _interpolate_values(atlas: Atlas, values: Array, coords: Array) -> Array:
    result = np.empty((*coords.shape[:2], values.shape[1]))
    run_on_ranges(
        interpolate_vertex_values, coords.shape, atlas, values, np.require(coords, np.float64, ["C", "W"]), result
    )
    return result
