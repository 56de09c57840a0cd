"""Bowls, tubes and rings with one mode: every point moves along a straight line as one weight grows."""

from collections.abc import Callable

import numpy as np

from shapelearn.alignment.procrustes import find_nearest_rotations
from shapelearn.samples.members import draw_members
from shapelearn.shapes import Surface
from shapelearn.shapes.arrays import Array
from shapelearn.shapes.triangles import make_grid_faces

Formula = Callable[[Array, Array, float], Array]
"""Maps angles, axial fractions and the mode weight to points (count, 3)."""


def bowls(count: int = 10, seed: int = 0, resolution: int = 60) -> dict[str, Surface]:
    """Generate `count` surfaces of disc topology, like the crown of a tooth, whose largest cusp grows."""

    def compute_points(angles: Array, fractions: Array, weight: float) -> Array:
        x, y = (1 - fractions) * np.cos(angles), (1 - fractions) * np.sin(angles)
        cusps = [(0.45, 0.1, 6 + 3 * weight), (-0.3, 0.4, 4), (-0.2, -0.45, 2.5)]
        z = 7 * (1 - (1 - fractions) ** 4) + sum(h * np.exp(-((x - a) ** 2 + (y - b) ** 2) / 0.07) for a, b, h in cusps)
        return np.column_stack([(14 + 2 * weight) * x, 10 * y + 1.5 * x**2, z])

    return _make_family("bowl", compute_points, count, seed, resolution)


def tubes(count: int = 10, seed: int = 0, resolution: int = 60) -> dict[str, Surface]:
    """Generate `count` surfaces of cylinder topology, like a vessel, that bend as a bulge grows."""

    def compute_points(angles: Array, fractions: Array, weight: float) -> Array:
        radius = (
            5
            + 2 * fractions
            + (3 + 1.5 * weight) * _compute_bump(angles, fractions - 0.35, 0.1)
            + 2 * _compute_bump(angles - 2, fractions - 0.75, 0.08)
        )
        bend = (20 + 10 * weight) * (fractions - 0.5) ** 2
        return np.column_stack([radius * np.cos(angles) + bend, 0.8 * radius * np.sin(angles), 45 * fractions])

    return _make_family("tube", compute_points, count, seed, resolution)


def rings(count: int = 10, seed: int = 0, resolution: int = 60) -> dict[str, Surface]:
    """Generate `count` surfaces of torus topology, like a vertebra, that lengthen as a protrusion grows."""

    def compute_points(angles: Array, fractions: Array, weight: float) -> Array:
        ring_angles = 2 * np.pi * fractions
        radius = (
            4.5
            + 1.5 * np.cos(ring_angles)
            + (3 + 1.5 * weight) * _compute_bump(angles - 1, np.sin((ring_angles - 2) / 2), 0.2)
        )
        radius += 2 * _compute_bump(angles + 0.5, np.sin((ring_angles - 4) / 2), 0.15)
        axis_distances = 14 + radius * np.cos(angles)
        return np.column_stack(
            [
                (1.2 + 0.12 * weight) * axis_distances * np.cos(ring_angles),
                axis_distances * np.sin(ring_angles),
                radius * np.sin(angles),
            ]
        )

    return _make_family("ring", compute_points, count, seed, resolution)


def _compute_bump(angles: Array, distances: Array, width: float) -> Array:
    return np.asarray(np.exp(3 * (np.cos(angles) - 1) - (distances / width) ** 2))


def _make_family(name_prefix: str, formula: Formula, count: int, seed: int, resolution: int) -> dict[str, Surface]:
    """Return the surfaces by name. Each has a random mesh and pose, so that neither reveals the correspondence."""
    rng, family = np.random.default_rng(seed), {}
    for name, (weight,) in draw_members(name_prefix, count, 1, rng).items():
        (column_count, row_count), wraps = resolution + rng.integers(resolution // 4, size=2), name_prefix == "ring"
        phase = rng.random()
        row_fractions = np.linspace(0, 1, row_count, endpoint=not wraps) + (phase if wraps else 0)
        column_coords, row_coords = (
            coords.ravel()
            for coords in np.meshgrid(np.arange(column_count) / column_count + rng.random(), row_fractions)
        )
        points, faces = (
            formula(2 * np.pi * column_coords, row_coords, weight),
            make_grid_faces(column_count, row_count, wraps),
        )
        if name_prefix == "bowl":
            points, faces = points[: 1 - column_count], np.minimum(faces, len(points) - column_count)
            faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        family[name] = Surface(points @ find_nearest_rotations(rng.normal(size=(3, 3))) + rng.normal(0, 20, 3), faces)
    return family
