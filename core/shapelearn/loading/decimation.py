"""Decimate dense scans for the optimisation, and project the final points back onto them."""

import numpy as np

from shapelearn.domains.surface.decimation import NOT_MERGED, build_mesh_hierarchy
from shapelearn.domains.surface.parameterisation import split_boundary_chords
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.closest_point import find_closest_points
from shapelearn.shapes.file_contents import Mesh

MAX_UNDECIMATED_VERTEX_COUNT = 150_000
DECIMATED_VERTEX_COUNT = 75_000


def decimate_dense_surface(surface: Surface) -> Surface | None:
    """Return a surface on a uniform subset of the vertices, or None if `surface` needs no decimation."""
    if len(surface.vertices) <= MAX_UNDECIMATED_VERTEX_COUNT:
        return None
    surface = split_boundary_chords(surface)
    vertex_indices = np.arange(len(surface.vertices))
    for level in build_mesh_hierarchy(surface):
        if len(vertex_indices) <= DECIMATED_VERTEX_COUNT:
            break
        vertex_indices = vertex_indices[level.merged_into == NOT_MERGED]
    return Surface(surface.vertices[vertex_indices], level.faces)


def project_onto_scan(points: Array, scan: Mesh) -> Array:
    """Return the closest points on `scan` to `points` (n_points, 3)."""
    return find_closest_points(scan.vertices, scan.faces, points).interpolate_values(scan.vertices, scan.faces)
