"""Compute the connectivity of corresponded points that have none."""

import logging

import numpy as np

from shapelearn.compute.progress import iterate_with_progress
from shapelearn.domains.surface.parameterisation import map_surface
from shapelearn.errors import InvalidShapeError
from shapelearn.preparation.repair_options import RepairOptions
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array, compute_principal_axes, normalise_vectors
from shapelearn.shapes.closest_point import find_closest_points
from shapelearn.shapes.file_contents import LabelVolume
from shapelearn.shapes.triangles import compute_signed_volume

_logger = logging.getLogger(__name__)

_RADIUS_FACTORS = (0.8, 1.2, 1.8, 2.7)
"""Envelope radii, as multiples of the points' spacing. Small radii leave holes, and large ones lose detail."""
_VOXELS_PER_RADIUS, _MAX_VOXELS_PER_SIDE = 4, 250
_MAX_FLIPS_PER_FACE = 50


def triangulate_points(points: Array) -> Array:
    """Return the triangles (n_faces, 3) of a closed surface of genus 0 through all `points` (n_points, 3).

    The points are projected onto an envelope and mapped with it to the sphere, where their convex hull is a valid
    triangulation. Of several envelopes, the one that gives the shortest edges is used.
    """
    from scipy.spatial import KDTree

    centred = points - points.mean(axis=0)
    if len(points) < 6 or np.linalg.matrix_rank(centred) < 3:
        raise InvalidShapeError("its points are too few or too flat to be joined into a surface")
    aligned = centred @ compute_principal_axes(centred)
    spacing = np.quantile(KDTree(aligned).query(aligned, 5)[0][:, -1], 0.9)
    candidates = []
    for factor in iterate_with_progress("Joining the points", _RADIUS_FACTORS):
        try:
            candidates.append(
                _flip_to_delaunay(aligned, _triangulate_on_sphere(_build_envelope(aligned, factor * spacing), aligned))
            )
        except InvalidShapeError as error:
            _logger.debug("The envelope of radius %g was rejected: %s", factor * spacing, error.message)
    if not candidates:
        raise InvalidShapeError("its points do not outline a closed surface")
    faces = min(candidates, key=lambda faces: ((points[faces] - points[np.roll(faces, 1, axis=1)]) ** 2).sum())
    return faces if compute_signed_volume(points, faces) > 0 else faces[:, ::-1].copy()


def _build_envelope(points: Array, radius: float) -> Surface:
    """Return the surface of the union of balls of `radius` about `points`, eroded by half the radius."""
    from scipy import ndimage

    from shapelearn.preparation.labels import build_surface_from_labels

    voxel_size = max(radius / _VOXELS_PER_RADIUS, np.ptp(points) / _MAX_VOXELS_PER_SIDE)
    origin = points.min(axis=0) - radius - 2 * voxel_size
    is_empty = np.ones(np.ceil((np.ptp(points, axis=0) + 2 * radius) / voxel_size).astype(int) + 5, bool)
    is_empty[*np.rint((points - origin) / voxel_size).astype(int).T] = False
    solid = ndimage.binary_fill_holes(ndimage.distance_transform_edt(is_empty, voxel_size) <= radius)
    affine = np.diag([voxel_size, voxel_size, voxel_size, 1])
    affine[:3, 3] = origin
    volume = LabelVolume(ndimage.distance_transform_edt(solid, voxel_size) > radius / 2, affine)
    return build_surface_from_labels(volume, options=RepairOptions("largest", seal_holes=True)).shape


def _triangulate_on_sphere(envelope: Surface, points: Array) -> Array:
    from scipy.spatial import ConvexHull

    sphere_points = find_closest_points(envelope.vertices, envelope.faces, points).interpolate_values(
        map_surface(envelope), envelope.faces
    )
    # A small deterministic jitter separates coincident points.
    sphere_points = normalise_vectors(sphere_points + 1e-4 * np.random.default_rng(0).normal(size=sphere_points.shape))
    hull = ConvexHull(sphere_points)
    if len(hull.vertices) < len(points):
        raise InvalidShapeError("some of its points coincide")
    is_outward = np.linalg.det((sphere_points - sphere_points.mean(axis=0))[hull.simplices]) > 0
    return np.where(is_outward[:, None], hull.simplices, hull.simplices[:, ::-1])


def _flip_to_delaunay(points: Array, faces: Array) -> Array:
    """Flip each edge whose two opposite angles sum to over 180 degrees, which undoes the map's distortion."""

    def compute_cosine(apex: int, first: int, second: int) -> float:
        u, v = points[first] - points[apex], points[second] - points[apex]
        return float(u @ v / (np.sqrt((u @ u) * (v @ v)) + 1e-300))

    apexes = {(face[k - 2], face[k - 1]): face[k] for face in faces.tolist() for k in range(3)}
    pending_edges, remaining_flips = [(a, b) for a, b in apexes if a < b], _MAX_FLIPS_PER_FACE * len(faces)
    while pending_edges and remaining_flips:
        a, b = pending_edges.pop()
        if (a, b) in apexes:
            c, d = apexes[a, b], apexes[b, a]
            if (c, d) not in apexes and compute_cosine(c, a, b) + compute_cosine(d, a, b) < -1e-9:
                del apexes[a, b], apexes[b, a]
                apexes |= {(a, d): c, (d, c): a, (c, a): d, (d, b): c, (b, c): d, (c, d): b}
                pending_edges += [(a, d), (d, b), (b, c), (c, a)]
                remaining_flips -= 1
    return np.array([(a, b, c) for (a, b), c in apexes.items() if a < min(b, c)], np.int32)


def order_outline_points(points: Array) -> Array:
    """Return a short closed tour of unordered `points` (n_points, 2), by nearest neighbour and then 2-opt."""
    order, remaining = [0], np.arange(1, len(points))
    while len(remaining):
        nearest = np.linalg.norm(points[remaining] - points[order[-1]], axis=1).argmin()
        order.append(remaining[nearest])
        remaining = np.delete(remaining, nearest)
    tour, has_improved = np.array(order), True
    while has_improved:
        has_improved = False
        for first in range(len(tour) - 2):
            starts, ends = points[tour[first:]], points[np.roll(tour, -1)[first:]]
            edge_lengths = np.linalg.norm(ends - starts, axis=1)
            swapped_lengths = np.linalg.norm(starts - starts[0], axis=1) + np.linalg.norm(ends - ends[0], axis=1)
            gains = (edge_lengths[0] + edge_lengths - swapped_lengths)[2:]
            if gains.max() > 1e-9 * edge_lengths.max():
                last = first + 2 + gains.argmax()
                tour[first + 1 : last + 1], has_improved = tour[last:first:-1].copy(), True
    longest = np.linalg.norm(points[tour] - points[np.roll(tour, 1)], axis=1).argmax()
    return np.roll(tour, -longest)
