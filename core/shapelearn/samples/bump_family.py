"""A box whose bump slides along its top (Davies 2002, §5.3.2)."""

from itertools import pairwise

import numpy as np

from shapelearn.samples.members import draw_members
from shapelearn.shapes import Curve
from shapelearn.shapes.arrays import Array

WIDTH, HEIGHT, BUMP_RADIUS, TRAVEL = 100.0, 40.0, 12.0, 25.0


def bumps(count: int = 10, seed: int = 0) -> dict[str, Curve]:
    """Generate boxes with a sliding bump, whose ideal correspondence gives exactly one linear mode.

    Parameters
    ----------
    count : int
        The number of shapes.
    seed : int
        The seed of the random number generator.

    Returns
    -------
    shapes : dict of str to Curve
        Closed outlines with random start points, by name.
    """
    rng = np.random.default_rng(seed)
    family = {}
    for name, (position,) in draw_members("bump", count, 1, rng).items():
        points = _make_outline(WIDTH / 2 + TRAVEL * position)
        family[name] = Curve(np.roll(points, rng.integers(len(points)), axis=0), closed=True)
    return family


def _make_outline(centre: float) -> Array:
    angles = np.linspace(0, np.pi, 48, endpoint=False)
    bump = np.column_stack([centre + BUMP_RADIUS * np.cos(angles), HEIGHT + BUMP_RADIUS * np.sin(angles)])
    corners = np.array([(centre - BUMP_RADIUS, HEIGHT), (0, HEIGHT), (0, 0), (WIDTH, 0), (WIDTH, HEIGHT), bump[0]])
    sides = [
        np.linspace(start, end, round(np.linalg.norm(end - start)), endpoint=False) for start, end in pairwise(corners)
    ]
    return np.vstack([bump, *sides])
