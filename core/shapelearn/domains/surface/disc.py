"""Surfaces with one boundary loop, mapped to the upper unit hemisphere with the boundary on the equator."""

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import SPHERICAL_PERIODS, sample_unit_square
from shapelearn.domains.surface.decimation import MeshLayer
from shapelearn.domains.surface.icosphere import compute_spherical_areas
from shapelearn.errors import InvalidShapeError
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.triangles import subdivide_mesh

_SPOKE_COUNT = 5


class DiscDomain(SurfaceDomain):
    name, periods, area = "disc", SPHERICAL_PERIODS, 2 * np.pi

    @staticmethod
    def build_initial_map(layers: list[MeshLayer]) -> tuple[int, Array]:
        next_vertices = layers[-1].boundary_links[:, 0]
        if np.count_nonzero(next_vertices < 0) != 1:
            raise InvalidShapeError("no one-to-one map to the disc was found")
        boundary = [int(next_vertices.max())]
        while len(boundary) < len(next_vertices) - 1:
            boundary.append(next_vertices[boundary[-1]])
        coords = np.tile([0.0, 0, 1], (len(next_vertices), 1))
        coords[boundary] = _to_hemisphere_coords(np.arange(len(boundary)) / len(boundary), np.zeros(len(boundary)))
        return len(layers) - 1, coords

    @staticmethod
    def compute_face_areas(coords: Array, faces: Array) -> Array:
        return compute_spherical_areas(coords, faces)

    @staticmethod
    def get_uniform_coords() -> Array:
        return _to_hemisphere_coords(*sample_unit_square().T)

    def build_coarse_mesh(self, shape_index: int, max_point_count: int, seed: int) -> tuple[Array, Array]:
        spokes = np.arange(_SPOKE_COUNT)
        angle_fractions = spokes / _SPOKE_COUNT + np.random.default_rng(seed).random()
        coords = np.vstack([_to_hemisphere_coords(angle_fractions, np.zeros(_SPOKE_COUNT)), [0, 0, 1]])
        faces = np.column_stack([spokes, np.roll(spokes, -1), np.full(_SPOKE_COUNT, _SPOKE_COUNT)])
        for _ in range(2 if max_point_count >= 51 else 1):
            coords, faces = subdivide_mesh(coords, faces)
            coords = normalise_vectors(coords)
        return coords, faces

    @staticmethod
    def apply_best_symmetry(coords: Array, uniform_coords: Array, matches: Array) -> Array:
        rotations = np.tile(np.eye(3), (len(matches), 1, 1))
        rotations[:, :2, :2] = find_nearest_rotations(uniform_coords[:, :2].T @ matches[..., :2])
        return np.asarray(coords @ rotations)

    @staticmethod
    def embed_coords(coords: Array) -> Array:
        """Return Lambert's equal-area projection of `coords`."""
        return np.asarray(coords * [1, 1, 0] / np.sqrt(1 + coords[:, 2:]))

    @staticmethod
    def compute_boundary_weights(coords: Array) -> Array:
        return np.column_stack([np.ones((len(coords), 2)), np.minimum(3 * coords[:, 2], 1)])


def _to_hemisphere_coords(angle_fractions: Array, heights: Array) -> Array:
    xy = np.sqrt(1 - heights**2) * np.exp(2j * np.pi * angle_fractions)
    return np.column_stack([xy.real, xy.imag, heights])
