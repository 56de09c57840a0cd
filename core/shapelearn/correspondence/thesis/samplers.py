"""Repeated sampling of one shape at coordinates that change little between calls."""

from abc import ABC, abstractmethod
from math import floor

import numpy as np

from shapelearn.compute.jit import compile_kernel
from shapelearn.compute.vectors import add_scaled, dot, get_row
from shapelearn.domains.curve.warp import compute_steps
from shapelearn.domains.surface.atlas import compute_edge_normals, locate_coords, walk_to_face
from shapelearn.domains.surface.coordinates import SPHERICAL_PERIODS, compute_determinants
from shapelearn.shapes import Curve, Surface
from shapelearn.shapes.arrays import Array, normalise_vectors

_MIN_CELL_FRACTION = 1e-4
"""No cell may shrink below this fraction of the mean cell size on the domain, unless it was initially smaller."""
_CURVE_CONSTRAINT_RADIUS, _SPHERE_CONSTRAINT_RADIUS = 0.05, 0.4
"""A fixed landmark damps displacements within this distance: a fraction of the length, or radians on the sphere."""


class ShapeSampler(ABC):
    _mobility: Array | None = None
    """The fraction of a displacement that each sample takes: 0 at a landmark, rising to 1 at the constraint radius."""

    @abstractmethod
    def sample_points(self, coords: Array) -> Array | None:
        """Return the points (dim, points) at `coords`, or None if the sampling folds.

        A one-to-one map can still flip a triangle, because it is applied only to the corners.
        """

    def constrain_coords(self, coords: Array, moved_coords: Array) -> Array:
        """Return `moved_coords`, damped so that the landmarks stay at `coords`."""
        return moved_coords if self._mobility is None else coords + self._mobility * (moved_coords - coords)


class CurveSampler(ShapeSampler):
    def __init__(self, curve: Curve, coords: Array, fixed_mask: Array) -> None:
        self._path, self._fractions, self._closed = curve.path.copy(), curve.arc_lengths / curve.length, curve.closed
        self._direction = float(np.sign(coords[-1] - coords[0]))
        self._min_step = min(_MIN_CELL_FRACTION / len(coords), compute_steps(coords, curve.closed).min() / 2)
        self._segments = self._fractions.searchsorted(coords % 1).clip(1, len(self._path) - 1) - 1
        if fixed_mask.any():
            offsets = coords[:, None] - coords[fixed_mask]
            if curve.closed:
                offsets = offsets - offsets.round()
            self._mobility = (abs(offsets).min(axis=1) / _CURVE_CONSTRAINT_RADIUS).clip(max=1)

    def sample_points(self, coords: Array) -> Array | None:
        if _compute_min_step(coords, self._direction, self._closed) <= self._min_step:
            return None
        return _interpolate_path(self._path, self._fractions, self._closed, coords, self._segments)


@compile_kernel
def _compute_min_step(coords: Array, direction: float, closed: bool) -> float:
    min_step = 1 - direction * (coords[-1] - coords[0]) if closed else 1.0
    for point in range(1, len(coords)):
        min_step = min(min_step, direction * (coords[point] - coords[point - 1]))
    return min_step


@compile_kernel
def _interpolate_path(path: Array, fractions: Array, closed: bool, coords: Array, segments: Array) -> Array:
    """Return the points (2, points) at `coords`. Each search starts from, and updates, its entry in `segments`."""
    points = np.empty((2, len(coords)))
    for point in range(len(coords)):
        coord, segment = coords[point] - (floor(coords[point]) if closed else 0), segments[point]
        while segment > 0 and coord < fractions[segment]:
            segment -= 1
        while segment < len(path) - 2 and coord > fractions[segment + 1]:
            segment += 1
        segments[point] = segment
        weight = (coord - fractions[segment]) / (fractions[segment + 1] - fractions[segment] + 1e-300)
        for axis in range(2):
            points[axis, point] = path[segment, axis] + weight * (path[segment + 1, axis] - path[segment, axis])
    return points


class SurfaceSampler(ShapeSampler):
    """`vertex_coords` holds the surface's vertices on the sphere, and `cells` joins the samples."""

    def __init__(self, surface: Surface, vertex_coords: Array, cells: Array, coords: Array, fixed_mask: Array) -> None:
        self._mesh = np.array(vertex_coords, float), surface.faces.copy(), surface.opposite.reshape(-1, 3) // 3
        self._vertices, self._cells = surface.vertices, cells
        self._min_determinant = min(
            _MIN_CELL_FRACTION * 8 * np.pi / len(cells),
            compute_determinants(SPHERICAL_PERIODS, coords, cells).min() / 2,
        )
        self._faces = locate_coords(SPHERICAL_PERIODS, *self._mesh, coords)[0]
        if fixed_mask.any():
            landmark_distances = np.linalg.norm(coords[:, None] - coords[fixed_mask], axis=2).min(axis=1, keepdims=True)
            self._mobility = (landmark_distances / _SPHERE_CONSTRAINT_RADIUS).clip(max=1)

    def sample_points(self, coords: Array) -> Array | None:
        if np.minimum.reduce(compute_determinants(SPHERICAL_PERIODS, coords, self._cells)) <= self._min_determinant:
            return None
        return _interpolate_mesh(*self._mesh, self._vertices, coords, self._faces)

    def constrain_coords(self, coords: Array, moved_coords: Array) -> Array:
        return (
            moved_coords
            if self._mobility is None
            else normalise_vectors(super().constrain_coords(coords, moved_coords))
        )


@compile_kernel
def _interpolate_mesh(
    vertex_coords: Array, faces: Array, neighbours: Array, vertices: Array, coords: Array, cached_faces: Array
) -> Array:
    """Return the points (3, points) at `coords` (eq. 11.6). Each search starts from, and updates, `cached_faces`."""
    points = np.empty((3, len(coords)))
    for point in range(len(coords)):
        coord, face = get_row(coords, point), cached_faces[point]
        a, b, c = compute_edge_normals(SPHERICAL_PERIODS, vertex_coords, faces, face, coord)
        if min(dot(coord, a), dot(coord, b), dot(coord, c)) < 0:
            face = cached_faces[point] = walk_to_face(SPHERICAL_PERIODS, vertex_coords, faces, neighbours, coord, face)
            a, b, c = compute_edge_normals(SPHERICAL_PERIODS, vertex_coords, faces, face, coord)
        weights, total = (dot(coord, a), dot(coord, b), dot(coord, c)), (0.0, 0.0, 0.0)
        for corner in range(3):
            total = add_scaled(total, get_row(vertices, faces[face, corner]), weights[corner])
        for axis in range(3):
            points[axis, point] = total[axis] / (weights[0] + weights[1] + weights[2])
    return points
