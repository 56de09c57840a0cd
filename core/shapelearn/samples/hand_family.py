"""Hand-like outlines, open at the wrist."""

from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from shapelearn.samples.members import draw_members
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array

# From the thumb to the little finger.
KNUCKLES = np.array([(-47.0, 52.0), (-30.0, 103.0), (-7.5, 108.0), (14.5, 104.0), (34.0, 93.0)])
DEGREES_FROM_UPRIGHT = np.array([-46.0, -13.0, -2.0, 10.0, 26.0])
LENGTHS = np.array([52.0, 72.0, 80.0, 73.0, 56.0])
HALF_WIDTHS = np.array([12.0, 9.8, 9.8, 9.3, 8.4])

SPREAD_DEGREES = np.array([-6.0, -8.0, -1.0, 6.0, 12.0])
THUMB_DEGREES = np.array([-11.0, 0.0, 0.0, 0.0, 0.0])


def hands(count: int = 20, seed: int = 0) -> dict[str, Curve]:
    """Generate hands that vary in finger spread, finger length and thumb angle.

    Parameters
    ----------
    count : int
        The number of shapes.
    seed : int
        The seed of the random number generator.

    Returns
    -------
    shapes : dict of str to Curve
        Open outlines, by name.
    """
    members = draw_members("hand", count, 3, np.random.default_rng(seed))
    return {name: Curve(_make_outline(*weights), closed=False) for name, weights in members.items()}


def _make_outline(spread: float, length: float, thumb_angle: float) -> Array:
    angles = np.radians(DEGREES_FROM_UPRIGHT + spread * SPREAD_DEGREES + thumb_angle * THUMB_DEGREES)
    thumb, *fingers = map(_make_finger, KNUCKLES, angles, LENGTHS * (1 + 0.11 * length), HALF_WIDTHS, strict=True)
    parts: list[ArrayLike] = [
        [(-29, -22), (-28, -2), (-35, 14), (-47, 29)],
        thumb,
        [(-37, 62), (-38, 80)],
        fingers[0],
    ]
    for finger, next_finger in pairwise(fingers):
        parts += [[(finger[-1] + next_finger[0]) / 2 - (0, 5)], next_finger]
    parts.append([(44, 68), (43, 36), (34, 12), (29, -2), (30, -22)])
    return _round_corners(np.vstack(parts))


def _make_finger(knuckle: Array, angle: float, length: float, half_width: float) -> Array:
    """Return the control points (8, 2) of one finger, in order along its outline."""
    axis, normal = np.array([np.sin(angle), np.cos(angle)]), np.array([np.cos(angle), -np.sin(angle)])
    side = np.array([(0.06, 1.0), (0.45, 0.98), (0.86, 0.86), (1.0, 0.55)]) * (length, half_width)
    return knuckle + np.vstack([side * (1, -1), side[::-1]]) @ np.array([axis, normal])


def _round_corners(points: Array) -> Array:
    """Smooth `points` by Chaikin's corner cutting, which preserves the end points."""
    for _ in range(3):
        cuts = np.stack([3 * points[:-1] + points[1:], points[:-1] + 3 * points[1:]], axis=1) / 4
        points = np.vstack([points[:1], cuts.reshape(-1, 2)[1:-1], points[-1:]])
    return points
