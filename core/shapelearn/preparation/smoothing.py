"""Smoothing of surfaces that were meshed on a grid.

vtkWindowedSincPolyDataFilter takes twice as long for 20 passes on 8,000 triangles.
"""

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.vectors import add_scaled, cross, dot, get_row, scale_vector, set_row, subtract_vectors
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.triangles import build_vertex_rings, compute_area_vectors, compute_signed_volume, sum_at_vertices

# Without this fraction of the original, a strand one voxel thick would collapse to a line.
_ORIGINAL_FRACTION = 0.1
_COLLAPSED_AREA_RATIO = 0.3
"""A region that the filter shrinks below this fraction of its area is a thin part, and keeps more of its form."""
_THIN_PART_FRACTION = 0.7


def smooth_surface(surface: Surface, passes: int) -> Array:
    """Return the vertices after Taubin's filter, which removes staircase artefacts with little shrinkage."""
    starts, rings = build_vertex_rings(surface.faces.copy(), len(surface.vertices))
    filtered = _apply_taubin_filter(surface.vertices.copy(), starts, rings[:, 0].copy(), passes)
    ratios = _compute_area_ratios(surface.vertices.copy(), filtered, starts, rings)
    fractions = np.interp(ratios, _COLLAPSED_AREA_RATIO * np.array([0.5, 1]), (_THIN_PART_FRACTION, _ORIGINAL_FRACTION))
    return filtered + fractions[:, None] * (surface.vertices - filtered)


@compile_kernel
def _compute_area_ratios(original: Array, filtered: Array, starts: Array, rings: Array) -> Array:
    """Return the area around each vertex in `filtered`, over that in `original`."""
    areas = np.zeros((len(original), 2))
    for column, vertices in enumerate((original, filtered)):
        for vertex in range(len(vertices)):
            a = get_row(vertices, vertex)
            for entry in range(starts[vertex], starts[vertex + 1]):
                normal = cross(
                    subtract_vectors(get_row(vertices, rings[entry, 0]), a),
                    subtract_vectors(get_row(vertices, rings[entry, 1]), a),
                )
                areas[vertex, column] += np.sqrt(dot(normal, normal))
    # Summing over a wider neighbourhood tells a strand from a single protruding voxel, which is noise.
    for _ in range(2):
        sums = areas.copy()
        for vertex in range(len(areas)):
            for entry in range(starts[vertex], starts[vertex + 1]):
                sums[vertex, 0] += areas[rings[entry, 0], 0]
                sums[vertex, 1] += areas[rings[entry, 0], 1]
        areas = sums
    return areas[:, 1] / areas[:, 0]


def offset_to_volume(vertices: Array, faces: Array, volume: float) -> Array:
    """Return `vertices` offset by one distance along their normals, such that `faces` enclose `volume`."""
    for _ in range(2):
        area_vectors = sum_at_vertices(compute_area_vectors(vertices, faces), faces, len(vertices))
        offset = (volume - compute_signed_volume(vertices, faces)) / np.linalg.norm(area_vectors, axis=1).sum()
        vertices = vertices + offset * normalise_vectors(area_vectors)
    return vertices


@compile_kernel
def _apply_taubin_filter(vertices: Array, starts: Array, neighbours: Array, pass_count: int) -> Array:
    """Return the vertices after `pass_count` pairs of shrinking and inflating steps. `vertices` is overwritten."""
    updated = np.empty(vertices.shape)
    for step in range(2 * pass_count):
        rate = -0.66 if step % 2 else 0.65
        for vertex in range(len(vertices)):
            first, last, total = np.uint32(starts[vertex]), np.uint32(starts[vertex + 1]), (0.0, 0.0, 0.0)
            for entry in range(first, last):
                total = add_scaled(total, get_row(vertices, neighbours[entry]), 1.0)
            set_row(
                updated,
                vertex,
                add_scaled(scale_vector(get_row(vertices, vertex), 1 - rate), total, rate / (last - first)),
            )
        vertices, updated = updated, vertices
    return vertices
