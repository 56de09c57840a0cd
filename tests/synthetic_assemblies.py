"""Meshes in several pieces with a known correspondence: a ring between two unequal ellipsoids."""

import numpy as np
from scipy.spatial.transform import Rotation

from shapelearn.domains.surface.icosphere import build_icosphere
from shapelearn.shapes.triangles import make_grid_faces

LANDMARK_INDICES = [0, 300, 700, 1500]


def make_assembly_meshes(count):
    """Return the vertices and faces of each mesh, by name. Each is a smooth warp of one mesh, in a random pose."""
    ball, ball_faces = build_icosphere(3)
    tube, around = np.mgrid[:16, :40].reshape(2, -1) * 2 * np.pi / [[16], [40]]
    radii = 18 + 6 * np.cos(tube)
    ring = np.column_stack([radii * np.cos(around), radii * np.sin(around), 6 * np.sin(tube)])
    base = np.vstack([ball * [20, 12, 9] + [46, 6, 8], ball * [9, 11, 19] + [-28, 24, -5], ring])
    faces = np.vstack([ball_faces, ball_faces + len(ball), make_grid_faces(40, 16, True) + 2 * len(ball)])
    rng, meshes = np.random.default_rng(0), {}
    for index in range(count):
        vertices = base + 2 * np.sin(base / 35 + rng.uniform(0, 6, 3)) @ rng.normal(size=(3, 3)) / 1.5
        meshes[f"s{index}"] = Rotation.random(rng=rng).apply(vertices) + rng.normal(0, 50, 3), rng.permutation(faces)
    return meshes
