"""Removal of the twist that an elongated shape's map acquires while its mesh is coarse.

Relaxing one vertex at a time would take thousands of sweeps to remove it. Rotating each circle of latitude rigidly
preserves areas, and the optimal twist rate in each band is a weighted mean: Laplace's equation for longitude (Davies
2002, §11.1.2). Residual twist makes the initial correspondence of long bones too poor for the optimiser to correct.
"""

from math import cos, sin

import numpy as np

from shapelearn.compute.jit import compile_inline, compile_kernel
from shapelearn.compute.vectors import add_scaled, get_row, set_row, subtract_vectors
from shapelearn.domains.surface.coordinates import SPHERICAL_PERIODS, compute_determinants
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import get_face_vertices

_BAND_COUNT = 24


def remove_twist(coords: Array, faces: Array, cotangents: Array) -> tuple[Array, float]:
    """Return `coords` rotated band by band to lower the angle distortion, and the measured twist in radians.

    The rotation is reduced if a face would nearly flip. `cotangents` (faces, corners) weights each opposite edge.
    """
    determinants = compute_determinants(SPHERICAL_PERIODS, coords, faces)
    # The poles lie along the coordinate that changes most slowly over the surface.
    axes = np.linalg.eigh(_compute_edge_moments(coords, faces, cotangents, determinants))[1]
    aligned_coords = coords @ axes
    gradients, curvatures = _compute_band_derivatives(aligned_coords, faces, cotangents, determinants)
    # Bound the curvature, which is unreliable in a band at a pole or between the faces of a coarse mesh.
    rates = -gradients / np.maximum(curvatures, 0.05 * abs(curvatures).sum() / _BAND_COUNT)
    angles = np.append(0, rates.cumsum()) * (2 / _BAND_COUNT)
    twist = float(angles.max() - angles.min())
    for fraction in (1, 1 / 2, 1 / 4, 1 / 8):
        trial = _rotate_bands(aligned_coords, fraction * angles) @ axes.T
        if (compute_determinants(SPHERICAL_PERIODS, trial, faces) > 0.1 * determinants).all():
            return trial, twist
    return coords, twist


@compile_kernel
def _compute_edge_moments(coords: Array, faces: Array, cotangents: Array, determinants: Array) -> Array:
    moments = np.zeros((3, 3))
    x = y = z = (0.0, 0.0, 0.0)
    for face in range(len(faces)):
        a, b, c = get_face_vertices(faces, face)
        for corner in range(3):
            edge, weight = (
                subtract_vectors(get_row(coords, c), get_row(coords, b)),
                cotangents[face, corner] / determinants[face],
            )
            x, y, z = (
                add_scaled(x, edge, weight * edge[0]),
                add_scaled(y, edge, weight * edge[1]),
                add_scaled(z, edge, weight * edge[2]),
            )
            a, b, c = b, c, a
    set_row(moments, 0, x)
    set_row(moments, 1, y)
    set_row(moments, 2, z)
    return moments


@compile_kernel
def _rotate_bands(coords: Array, angles: Array) -> Array:
    """Return `coords` rotated about the first axis, interpolating the `angles` at the edges of the bands."""
    rotated = np.empty(coords.shape)
    for vertex in range(len(coords)):
        height, x, y = get_row(coords, vertex)
        band = _find_band(height)
        angle = angles[band] + (angles[band + 1] - angles[band]) * ((height + 1) / 2 * _BAND_COUNT - band)
        set_row(rotated, vertex, (height, x * cos(angle) - y * sin(angle), x * sin(angle) + y * cos(angle)))
    return rotated


@compile_inline
def _find_band(height: float) -> int:
    return min(int((height + 1) / 2 * _BAND_COUNT), _BAND_COUNT - 1)


@compile_kernel
def _compute_band_derivatives(coords: Array, faces: Array, cotangents: Array, determinants: Array) -> Array:
    """Return the first and second derivatives (2, bands) of the edge energy with respect to each band's twist rate."""
    sums = np.zeros((2, _BAND_COUNT))
    for face in range(len(faces)):
        a, b, c = get_face_vertices(faces, face)
        band = _find_band((coords[a, 0] + coords[b, 0] + coords[c, 0]) / 3)
        for corner in range(3):
            tail, head = get_row(coords, b), get_row(coords, c)
            height_change, weight = head[0] - tail[0], cotangents[face, corner] / determinants[face]
            sums[0, band] += weight * height_change * (tail[1] * head[2] - tail[2] * head[1])
            sums[1, band] += weight * height_change * height_change * (tail[1] * head[1] + tail[2] * head[2])
            a, b, c = b, c, a
    return sums
