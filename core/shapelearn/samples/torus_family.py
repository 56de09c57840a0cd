"""Point clouds of a torus and a sphere, after the synthetic data of Langs et al. 2007."""

import numpy as np

from shapelearn.samples.members import draw_members
from shapelearn.shapes.arrays import Array, normalise_vectors
from shapelearn.shapes.point_set import PointSet

_RING_RADIUS, _TUBE_RADIUS, _SPHERE_RADIUS = 22.0, 7.0, 10.0


def clouds(count: int = 20, seed: int = 0, points: int = 3000) -> dict[str, tuple[PointSet, Array]]:
    """Generate point clouds of a torus and a sphere, about 60 units across.

    One mode bends and stretches the torus, and moves the sphere until the two merge. Each cloud is sampled
    independently, and has no points where one body lies inside the other.

    Parameters
    ----------
    count : int
        The number of shapes.
    seed : int
        The seed of the random number generator.
    points : int
        The number of points per cloud, before the hidden ones are removed.

    Returns
    -------
    shapes : dict of str to (PointSet, ndarray)
        Each cloud and its ground-truth landmarks (200, 3), by name.
    """
    rng, family = np.random.default_rng(seed), {}
    landmark_points = _sample_bodies(200, rng)
    for name, (weight,) in draw_members("cloud", count, 1, rng).items():
        torus, sphere = _sample_bodies(points, rng)
        cloud = _deform_bodies(torus, sphere, weight)
        is_hidden = np.r_[
            np.linalg.norm(cloud[: len(torus)] - _compute_sphere_centre(weight), axis=1) < _SPHERE_RADIUS,
            _is_in_torus(cloud[len(torus) :], weight),
        ]
        family[name] = PointSet(rng.permutation(cloud[~is_hidden])), _deform_bodies(*landmark_points, weight)
    return family


def _sample_bodies(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    sphere_count = round(count * _SPHERE_RADIUS**2 / (_SPHERE_RADIUS**2 + np.pi * _RING_RADIUS * _TUBE_RADIUS))
    ring_angles, tube_angles = rng.uniform(0, 2 * np.pi, (2, 3 * count))
    axis_distances = _RING_RADIUS + _TUBE_RADIUS * np.cos(tube_angles)
    torus = np.column_stack(
        [axis_distances * np.cos(ring_angles), axis_distances * np.sin(ring_angles), _TUBE_RADIUS * np.sin(tube_angles)]
    )
    is_accepted = rng.uniform(0, _RING_RADIUS + _TUBE_RADIUS, len(axis_distances)) < axis_distances
    return torus[is_accepted][: count - sphere_count], _SPHERE_RADIUS * normalise_vectors(
        rng.normal(size=(sphere_count, 3))
    )


def _compute_sphere_centre(weight: float) -> Array:
    return np.array([14 + 4 * weight, 0, 19 - 7 * weight])


def _deform_bodies(torus: Array, sphere: Array, weight: float) -> Array:
    x, y, z = torus.T
    bent = np.column_stack([x * (1 + 0.15 * weight), y * (1 - 0.15 * weight), z + weight * y**2 / 120])
    return np.vstack([bent, sphere + _compute_sphere_centre(weight)])


def _is_in_torus(points: Array, weight: float) -> Array:
    x, y = points[:, 0] / (1 + 0.15 * weight), points[:, 1] / (1 - 0.15 * weight)
    return np.asarray(np.hypot(np.hypot(x, y) - _RING_RADIUS, points[:, 2] - weight * y**2 / 120) < _TUBE_RADIUS)
