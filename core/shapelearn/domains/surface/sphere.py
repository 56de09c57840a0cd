"""Closed surfaces of genus 0, mapped to the unit sphere."""

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.domains.surface.base import SurfaceDomain
from shapelearn.domains.surface.coordinates import SPHERICAL_PERIODS, compute_determinants
from shapelearn.domains.surface.decimation import MeshLayer
from shapelearn.domains.surface.icosphere import TETRAHEDRON, build_icosphere, compute_spherical_areas
from shapelearn.shapes.arrays import Array


class SphereDomain(SurfaceDomain):
    name, periods, area = "sphere", SPHERICAL_PERIODS, 4 * np.pi
    # The initial map is a regular tetrahedron.
    relaxes_initial_map = False
    removes_twist = True

    @staticmethod
    def build_initial_map(layers: list[MeshLayer]) -> tuple[int, Array]:
        return len(layers) - 1, TETRAHEDRON * np.sign(
            compute_determinants(SPHERICAL_PERIODS, TETRAHEDRON, layers[-1].faces)[0]
        )

    @staticmethod
    def compute_face_areas(coords: Array, faces: Array) -> Array:
        return compute_spherical_areas(coords, faces)

    @staticmethod
    def get_uniform_coords() -> Array:
        return build_icosphere(3)[0]

    def build_coarse_mesh(self, shape_index: int, max_point_count: int, seed: int) -> tuple[Array, Array]:
        coords, faces = build_icosphere(2 if max_point_count >= 162 else 1)
        return coords @ find_nearest_rotations(np.random.default_rng(seed).normal(size=(3, 3))), faces.copy()

    @staticmethod
    def apply_best_symmetry(coords: Array, uniform_coords: Array, matches: Array) -> Array:
        return np.asarray(coords @ find_nearest_rotations(uniform_coords.T @ matches))

    @staticmethod
    def embed_coords(coords: Array) -> Array:
        return coords
