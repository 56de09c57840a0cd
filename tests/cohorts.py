"""Small cohorts whose true correspondence is known."""

import numpy as np
from scipy.spatial.transform import Rotation

from shapelearn import Assembly, Cohort, Curve, Surface, prepare, samples
from shapelearn.domains.surface.icosphere import build_icosphere


def make_perturbed_ellipsoids(count=6, seed=0, subdivisions=3):
    """Return asymmetric ellipsoids with small bumps, by name. Vertex k corresponds on all of them."""
    directions, faces = build_icosphere(subdivisions)
    bump_directions = directions[np.random.default_rng(7).choice(162, 9, replace=False)]
    rng, shapes = np.random.default_rng(seed), {}
    for index in range(count):
        length, bend, bulge = rng.uniform(-1, 1, 3)
        radial_offsets = (0.5 + 0.15 * bulge) * np.exp(6 * (directions @ [0.6, 0.64, 0.48] - 1))
        radial_offsets += 0.25 * np.exp(14 * (directions @ bump_directions.T - 1)).sum(axis=1)
        points = directions * (1 + radial_offsets)[:, None] * [20 + 3 * length, 11, 7]
        points[:, 1] += (0.012 + 0.005 * bend) * points[:, 0] ** 2
        shapes[f"potato_{index}"] = Surface(points, faces)
    return shapes


SHAPE_FACTORIES = {
    "open": lambda count=6: samples.hands(count),
    "closed": lambda count=6: {name: Curve(hand.points, True) for name, hand in samples.hands(count).items()},
    "surface": make_perturbed_ellipsoids,
}
POINT_COUNTS = {"open": 128, "closed": 128, "surface": 400}


def make_study(kind, count=6, path=None, shapes=None, **settings):
    """Return a study of `shapes`, or of `count` shapes of `kind`, that has not been run."""
    cohort = Cohort.of(shapes or SHAPE_FACTORIES[kind](count))
    return prepare(cohort, path, **{"points": POINT_COUNTS[kind]} | settings)


def make_random_rotation(dim, rng):
    if dim == 3:
        return Rotation.random(random_state=rng).as_matrix()
    return Rotation.from_rotvec([0, 0, rng.uniform(0, 2 * np.pi)]).as_matrix()[:2, :2]


def replace_points(shape, points):
    return Curve(points, shape.closed) if isinstance(shape, Curve) else Surface(points, shape.faces)


def write_outlines(directory, shapes):
    directory.mkdir(parents=True, exist_ok=True)
    for name, curve in shapes.items():
        np.savetxt(directory / f"{name}.csv", curve.points, delimiter=",", header="x,y", comments="")
    return directory


def rotate_points(points, angle):
    cosine, sine = np.cos(angle), np.sin(angle)
    return np.c_[points[:, :2] @ [[cosine, sine], [-sine, cosine]], points[:, 2:]]


def make_articulated_shapes(dim, count=6, seed=0, bend=0.5):
    """Return two-part subjects in random poses: a large part that varies, and a rigid one that pivots."""
    rng, subjects = np.random.default_rng(seed), {}
    large_parts = samples.hands(count, seed) if dim == 2 else make_perturbed_ellipsoids(count, seed)
    small_part = (
        Curve(samples.hands(1)["hand_01"].points, True) if dim == 2 else samples.bowls(1, resolution=24)["bowl_01"]
    )
    for index, large_part in enumerate(large_parts.values()):
        offset = np.eye(dim)[0] * 1.2 * np.ptp(small_part.points, axis=0).max()
        points = rotate_points(
            0.7 * (small_part.points - small_part.points.mean(axis=0)) + offset, bend * (2 * index / count - 1)
        )
        shape = Assembly(
            {
                "large": large_part.replace_points(large_part.points - large_part.points.mean(axis=0)),
                "small": small_part.replace_points(points),
            }
        )
        subjects[f"s{seed}_{index}"] = shape.replace_points(shape.points @ make_random_rotation(dim, rng) + 50)
    return subjects
