"""The flat, periodic domains: the cylinder, whose boundaries are v = 0 and v = 1, and the torus."""

from itertools import product

import numpy as np

from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import Periods, compute_determinants, sample_unit_square
from shapelearn.domains.surface.decimation import MeshLayer
from shapelearn.domains.surface.harmonic_map import compute_harmonic_map
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import make_grid_faces

_CYLINDER_PERIODS, _TORUS_PERIODS = (1.0, 0.0), (1.0, 1.0)
_MAX_COARSE_POINT_COUNT = 162
_MIN_GRID_SIDE = 6
_WINDINGS = np.array(list(product(range(-2, 3), repeat=2)))
"""The candidate winding numbers of one coordinate of a shape's torus, per period of each coordinate of another's."""


class FlatDomain(SurfaceDomain):
    area = 1.0
    is_flat = True

    @staticmethod
    def get_uniform_coords() -> Array:
        return _to_homogeneous(sample_unit_square())

    def build_coarse_mesh(self, shape_index: int, max_point_count: int, seed: int) -> tuple[Array, Array]:
        is_v_periodic, point_count = bool(self.periods[1]), min(max_point_count, _MAX_COARSE_POINT_COUNT)
        grid_points = self.compute_points(_build_grid(16, 16, is_v_periodic)[0][None], [shape_index]).reshape(16, 16, 3)
        spacing_v, spacing_u = (np.linalg.norm(np.diff(grid_points, axis=axis), axis=2).mean() for axis in range(2))
        column_count = int(
            np.clip(np.sqrt(point_count * spacing_u / spacing_v), _MIN_GRID_SIDE, point_count // _MIN_GRID_SIDE)
        )
        coords, faces = _build_grid(column_count, point_count // column_count, is_v_periodic)
        return coords + np.random.default_rng(seed).random(3) * (*self.periods, 0), faces


class CylinderDomain(FlatDomain):
    name, periods = "cylinder", _CYLINDER_PERIODS

    @staticmethod
    def build_initial_map(layers: list[MeshLayer]) -> tuple[int, Array]:
        return compute_harmonic_map(_CYLINDER_PERIODS, layers)

    @staticmethod
    def compute_face_areas(coords: Array, faces: Array) -> Array:
        return _compute_areas(_CYLINDER_PERIODS, coords, faces)

    @staticmethod
    def apply_best_symmetry(coords: Array, uniform_coords: Array, matches: Array) -> Array:
        directions = np.where((matches[..., 1] - 0.5) @ (uniform_coords[:, 1] - 0.5) < 0, -1, 1)[:, None]
        shifts = np.angle(np.exp(2j * np.pi * (matches[..., 0] - directions * uniform_coords[:, 0])).sum(axis=1)) / (
            2 * np.pi
        )
        return _to_homogeneous(
            np.stack([directions * coords[:, 0] + shifts[:, None], 0.5 + directions * (coords[:, 1] - 0.5)], axis=2)
        )

    @staticmethod
    def embed_coords(coords: Array) -> Array:
        circle = 0.5 * np.exp(2j * np.pi * coords[:, 0])
        return np.column_stack([circle.imag, 2 * coords[:, 1] - 1, circle.real])

    @staticmethod
    def compute_boundary_weights(coords: Array) -> Array:
        return _to_homogeneous(np.column_stack([np.ones(len(coords)), (3 - 6 * abs(coords[:, 1] - 0.5)).clip(0, 1)]))


class TorusDomain(FlatDomain):
    name, periods = "torus", _TORUS_PERIODS

    @staticmethod
    def build_initial_map(layers: list[MeshLayer]) -> tuple[int, Array]:
        return compute_harmonic_map(_TORUS_PERIODS, layers)

    @staticmethod
    def compute_face_areas(coords: Array, faces: Array) -> Array:
        return _compute_areas(_TORUS_PERIODS, coords, faces)

    @staticmethod
    def apply_best_symmetry(coords: Array, uniform_coords: Array, matches: Array) -> Array:
        """Select, for each shape, the two loops whose winding over `matches` agrees best with the reference's."""
        agreement = np.exp(2j * np.pi * matches[..., :2]).mT @ np.exp(-2j * np.pi * uniform_coords[:, :2] @ _WINDINGS.T)
        preserves_area = np.outer(*_WINDINGS.T) - np.outer(*_WINDINGS.T[::-1]) == 1
        scores = (abs(agreement[:, 0, :, None]) + abs(agreement[:, 1, None])) * preserves_area
        winding_indices = np.column_stack(np.divmod(scores.reshape(len(scores), -1).argmax(axis=1), len(_WINDINGS)))
        shifts = np.angle(np.take_along_axis(agreement, winding_indices[..., None], axis=2)) / (2 * np.pi)
        return _to_homogeneous((_WINDINGS[winding_indices] @ coords[:, :2].T + shifts).mT)

    @staticmethod
    def embed_coords(coords: Array) -> Array:
        tube = 0.3 * np.exp(2j * np.pi * coords[:, 0])
        ring = (0.7 + tube.real) * np.exp(-2j * np.pi * coords[:, 1])
        return np.column_stack([ring.real, ring.imag, tube.imag])


def _to_homogeneous(coordinates: Array) -> Array:
    return np.ascontiguousarray(np.insert(coordinates, 2, 1, axis=-1))


def _compute_areas(periods: Periods, coords: Array, faces: Array) -> Array:
    return np.asarray(compute_determinants(periods, coords, faces) / 2)


def _build_grid(column_count: int, row_count: int, is_v_periodic: bool) -> tuple[Array, Array]:
    coordinates = np.meshgrid(
        np.arange(column_count) / column_count, np.linspace(0, 1, row_count, endpoint=not is_v_periodic)
    )
    return _to_homogeneous(np.stack(coordinates, axis=2).reshape(-1, 2)), make_grid_faces(
        column_count, row_count, is_v_periodic
    )
